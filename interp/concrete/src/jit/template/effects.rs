//! From the effects of a trace to a template: its accesses, its writes and its guard.

use super::accrual::accrual;
use super::builder::ones;
use super::lower::{Lowering, Traits};
use super::{Accrual, Class, Id, Node, Place, Template};
use strata_isa::trace::Effects;
use strata_isa::{Access, AccessKind};
use strata_machine::Breakpoint;
use strata_term::{Op, Term, TermMap, post_order};

impl Template {
    /// `None` leaves it to the evaluator.
    pub fn new(effects: &Effects, traits: &Traits) -> Option<Self> {
        Self::lowered(effects, traits, false)
    }

    /// For the compiler alone: the same, with 128 bits at a time wherever that can be done.
    pub fn with_lanes(effects: &Effects, traits: &Traits) -> Option<Self> {
        Self::lowered(effects, traits, true)
    }

    fn lowered(effects: &Effects, traits: &Traits, uses_lanes: bool) -> Option<Self> {
        let demand = |access: &Access| match class_of(access.kind) {
            _ if access.kind == AccessKind::StoreConditional => is_aligned(access),
            Class::Atomic => access.condition.and(is_aligned(access)),
            _ if traits.allows_misaligned || access.kind == AccessKind::Walk => Term::TRUE,
            _ => access.condition.implies(is_aligned(access)),
        };
        let guard = effects.accesses.iter().map(demand).fold(effects.guard, Term::and);
        let accrual = match accrual(effects, traits, guard) {
            Accrual::Plain { .. } if uses_lanes => Accrual::Sticky,
            accrual => accrual,
        };
        let mut lowering = Lowering::new(traits, uses_lanes, accrual);
        let (stores, writes) =
            (lowering.accesses(&effects.accesses)?, lowering.writes(&effects.writes)?);
        let mut value = |term| lowering.root(term, Lowering::unsigned);
        let template = Self {
            trap: match effects.trap {
                Some((cause, detail)) => Some([value(cause)?, value(detail)?]),
                None => None,
            },
            fits: value(effects.fits)?,
            guard: value(guard)?,
            result: lowering.result(effects.result)?,
            accrual,
            stores,
            writes,
            nodes: lowering.nodes.nodes,
            fixed: 0,
            constants: Vec::new(),
            apart: Vec::new(),
        };
        Some(template.arranged()).filter(|it| it.fits.index() < it.fixed)
    }

    /// A template that does nothing, and whose guard is that a breakpoint's `condition` is false.
    pub fn unless(condition: Term, traits: &Traits) -> Option<Self> {
        let mut accesses = Vec::new();
        let mut loaded = TermMap::default();
        for part in post_order([condition]) {
            if let Some((address, size)) = Breakpoint::loaded(part) {
                let address = address.substitute(|it| loaded.get(&it).copied());
                loaded.insert(part, Term::loaded(accesses.len() as u16, 8 * size));
                let (kind, value, condition) = (AccessKind::Load, None, Term::TRUE);
                accesses.push(Access {
                    kind,
                    address,
                    size,
                    value,
                    condition,
                    acquire: false,
                    release: false,
                });
            }
        }
        let holds = condition.substitute(|it| loaded.get(&it).copied());
        Self::new(&Effects { guard: holds.not(), accesses, ..Effects::giving(Term::TRUE) }, traits)
    }
}

fn class_of(kind: AccessKind) -> Class {
    match kind {
        AccessKind::Load | AccessKind::Walk => Class::Load,
        AccessKind::Store => Class::Store,
        _ => Class::Atomic,
    }
}

fn is_aligned(Access { address, size, .. }: &Access) -> Term {
    address.and(address.like((size - 1).into())).equal(address.like(0))
}

/// Whether two accesses are the halves of one of 16 bytes.
fn are_halves(low: &Access, high: &Access) -> bool {
    let narrow = |term: Term| if term.op() == Op::ZeroExtend { term.args()[0] } else { term };
    let is_plain = |it: &Access| it.size == 8 && it.condition == Term::TRUE && it.kind == low.kind;
    let start = narrow(low.address);
    is_plain(low)
        && is_plain(high)
        && class_of(low.kind) != Class::Atomic
        && narrow(high.address) == start.add(start.like(8))
}

impl Lowering<'_> {
    /// Makes the loads, and gives the stores. No load may follow one of those.
    fn accesses(&mut self, mut rest: &[Access]) -> Option<Vec<(Place, Id)>> {
        let mut stores = Vec::new();
        while let [access, others @ ..] = rest {
            let (class, second) = (class_of(access.kind), others.first());
            let second = second.filter(|it| {
                self.uses_lanes && self.traits.allows_misaligned && are_halves(access, it)
            });
            let may_fail = access.kind == AccessKind::StoreConditional;
            let condition =
                if class == Class::Atomic && !may_fail { Term::TRUE } else { access.condition };
            let place = self.place(access.address, condition, access.size, class)?;
            if may_fail {
                // It can fault even so.
                self.nodes.node(Node::Physical(place.address), u64::MAX);
            }
            let wide = Place { size: 16, ..place };
            let halves = access.value.zip(second.and_then(|it| it.value));
            match access.value {
                _ if let Some(both) = halves.and_then(|it| self.packed(&<[_; 2]>::from(it))) => {
                    stores.push((wide, both));
                    self.loaded.extend([None; 2]);
                }
                Some(value) if class != Class::Load => {
                    stores.push((place, self.root(value, Self::low)?));
                    self.loaded.push(None);
                }
                None if stores.is_empty() && second.is_some() => {
                    let both = self.nodes.node(Node::Load(wide), u64::MAX);
                    let halves =
                        [0, 1].map(|half| Some(self.nodes.node(Node::Half(both, half), u64::MAX)));
                    self.loaded.extend(halves);
                }
                None if stores.is_empty() => {
                    let loaded = self.nodes.node(Node::Load(place), ones(8 * access.size));
                    self.loaded.push(Some(loaded));
                }
                _ => return None,
            }
            let is_wide = second.is_some() && stores.last().is_none_or(|last| last.0.size == 16);
            rest = &others[usize::from(is_wide)..];
        }
        Some(stores)
    }

    /// Those of vector cells come first, since packing floats settles their flags.
    fn writes(&mut self, writes: &[(Term, Term)]) -> Option<Vec<(Id, Id)>> {
        let cells = self.traits.vector_cells.clone();
        let part_of = |write: &(Term, Term)| {
            let cell = write.0.as_u64().map(|cell| cell as u16).filter(|cell| cells.contains(cell));
            cell.map(|cell| cell - cells.start)
        };
        let mut ordered: Vec<_> = writes.iter().collect();
        if self.uses_lanes {
            ordered.sort_by_key(|write| part_of(write).unwrap_or(u16::MAX));
        }
        let (mut rest, mut lowered) = (&ordered[..], Vec::new());
        while let [write, others @ ..] = rest {
            let first = part_of(write).filter(|part| self.uses_lanes && part % 2 == 0);
            let second =
                others.first().filter(|it| first.is_some_and(|part| part_of(it) == Some(part + 1)));
            let both = second.and_then(|second| self.packed(&[write.1, second.1]));
            lowered.push((
                self.unsigned(write.0)?,
                both.or_else(|| self.root(write.1, Self::unsigned))?,
            ));
            rest = &others[usize::from(both.is_some())..];
        }
        Some(lowered)
    }

    fn place(&mut self, address: Term, condition: Term, size: u32, class: Class) -> Option<Place> {
        let size = [1, 2, 4, 8].into_iter().find(|&it| u32::from(it) == size)?;
        let condition = self.root(condition, Self::unsigned)?;
        Some(Place { address: self.root(address, Self::unsigned)?, condition, size, class })
    }

    /// Keeps a choice outermost, where the compiler makes a branch of it.
    fn result(&mut self, term: Term) -> Option<Id> {
        match (term.op(), term.args()) {
            (Op::Select, &[condition, a, b]) => {
                let (a, b) = (self.unsigned(a)?, self.unsigned(b)?);
                let condition = self.unsigned(condition)?;
                Some(self.nodes.select(condition, a, b))
            }
            _ => self.unsigned(term),
        }
    }
}
