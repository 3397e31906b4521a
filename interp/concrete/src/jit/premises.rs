//! What compiled code takes for granted of the control registers. Few premises differ, so each has
//! a number.

use rustc_hash::FxHashMap;
use strata_isa::trace::Assumption;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PremiseId(pub u32);

/// Numbers what each tick adds to each counter. Compiled code only counts ticks, and the counters
/// are brought up to date from that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PaceId(usize);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Premise {
    pub assumptions: Vec<Assumption>,
    pub pace: PaceId,
}

#[derive(Default)]
pub struct Premises {
    all: Vec<Premise>,
    ids: FxHashMap<Premise, PremiseId>,
    unions: FxHashMap<(PremiseId, PremiseId), PremiseId>,
    paces: Vec<Vec<(u16, u64)>>,
}

impl std::ops::Index<PremiseId> for Premises {
    type Output = Premise;

    fn index(&self, id: PremiseId) -> &Premise {
        &self.all[id.0 as usize]
    }
}

impl Premises {
    pub fn of(&mut self, assumptions: Vec<Assumption>, pace: Vec<(u16, u64)>) -> PremiseId {
        let pace = self.paces.iter().position(|known| *known == pace).unwrap_or_else(|| {
            self.paces.push(pace);
            self.paces.len() - 1
        });
        self.number(Premise { assumptions, pace: PaceId(pace) })
    }

    fn number(&mut self, premise: Premise) -> PremiseId {
        *self.ids.entry(premise).or_insert_with_key(|premise| {
            self.all.push(premise.clone());
            PremiseId(self.all.len() as u32 - 1)
        })
    }

    /// Each counter's cell, and its step.
    pub fn pace(&self, id: PaceId) -> &[(u16, u64)] {
        &self.paces[id.0]
    }

    pub fn implies(&self, a: PremiseId, b: PremiseId) -> bool {
        let is_known = |wanted: &Assumption| {
            let covers =
                |it: &Assumption| it.cell == wanted.cell && it.mask & wanted.mask == wanted.mask;
            self[a]
                .assumptions
                .iter()
                .any(|it| covers(it) && it.value & wanted.mask == wanted.value)
        };
        a == b || self[a].pace == self[b].pace && self[b].assumptions.iter().all(is_known)
    }

    /// Of two that hold together.
    pub fn union(&mut self, a: PremiseId, b: PremiseId) -> PremiseId {
        if a == b {
            return a;
        } else if let Some(&known) = self.unions.get(&(a, b)) {
            return known;
        }
        let mut both = self[a].clone();
        self[b].assumptions.iter().for_each(|it| it.add_to(&mut both.assumptions));
        let id = self.number(both);
        self.unions.insert((a, b), id);
        id
    }
}
