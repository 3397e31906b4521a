//! The machine's side of a step: its instructions, followed on terms from the middle of a function.
//! Each means what its summary says, and no solver is asked.

use strata_isa::{Hart, Model};
use strata_program::Segment;
use strata_symbolic::{Storage, Unfollowable, apply, successors};
use strata_term::Term;

/// Code that is never written to.
pub struct Code<'a> {
    pub model: &'a Model,
    /// It gives the registers that have no slot, such as the privilege level.
    pub hart: Hart,
    pub segments: &'a [Segment],
}

/// One way through some instructions.
#[derive(Clone)]
pub struct Exit<S> {
    /// The conditions of the branches that it takes.
    pub when: Term,
    /// Unless this holds, some instruction trapped, and the state means nothing.
    pub guard: Term,
    /// The last instruction.
    pub from: u64,
    pub to: Term,
    pub state: S,
}

/// The instruction that cannot be followed.
pub struct Lost {
    pub pc: u64,
    pub why: Unfollowable,
}

impl<S> Exit<S> {
    /// The way through no instruction.
    pub fn at(pc: u64, state: S) -> Self {
        Self { when: Term::TRUE, guard: Term::TRUE, from: pc, to: Term::word(pc), state }
    }
}

impl Code<'_> {
    /// Every way from `start`, which together have at most `most_steps` instructions. A way ends where
    /// it goes to an unknown address, or to one at which `goes_on` says no.
    pub fn follow<S: Storage + Clone>(
        &self,
        start: u64,
        state: S,
        most_steps: u64,
        goes_on: impl Fn(&Exit<S>, u64) -> bool,
    ) -> Result<Vec<Exit<S>>, Lost> {
        let (mut open, mut exits) = (vec![(start, Exit::at(start, state))], Vec::new());
        for _ in 0..most_steps {
            let Some((pc, mut way)) = open.pop() else { break };
            let next_pc = self.step(pc, &mut way).map_err(|why| Lost { pc, why })?;
            let places = successors(next_pc);
            for (way, (taken, to)) in std::iter::repeat_n(way, places.len()).zip(places) {
                let way = Exit { when: way.when.and(taken), from: pc, to, ..way };
                match to.as_u64().filter(|&to| goes_on(&way, to)) {
                    Some(to) => open.push((to, way)),
                    None => exits.push(way),
                }
            }
        }
        open.pop().map_or(Ok(exits), |(pc, _)| Err(Lost { pc, why: Unfollowable::TooManyPaths }))
    }

    /// Gives the next pc.
    fn step<S: Storage>(&self, pc: u64, way: &mut Exit<S>) -> Result<Term, Unfollowable> {
        let fetched = self.model.fetch(|size| self.read(pc, size)).ok_or(Unfollowable::NoCode)?;
        let summary = self.model.summarise(&self.hart, fetched.word)?;
        if summary.uses_vectors(self.model) {
            return Err(Unfollowable::UsesVectors);
        } else if summary.accesses.iter().any(|access| access.condition != Term::TRUE) {
            return Err(Unfollowable::ConditionalAccess);
        }
        let effect = apply(self.model, &summary, pc, &mut way.state);
        way.guard = way.guard.and(effect.guard);
        Ok(effect.next_pc)
    }

    fn read(&self, address: u64, size: u32) -> Option<u64> {
        let code = || self.segments.iter().filter(|segment| segment.executable);
        (0..size).rev().try_fold(0, |value, index| {
            let byte = code().find_map(|code| code.byte(address.wrapping_add(index.into())))?;
            Some(value << 8 | u64::from(byte))
        })
    }
}
