//! One instruction's summary, applied to a state that the caller keeps.

use strata_isa::{AccessKind, Model, Slot, Summary, Value};
use strata_term::{Op, Term, TermMap, post_order};

/// Addresses have 64 bits, and `when` says whether the access happens.
pub trait Storage {
    fn register(&mut self, slot: Slot) -> Term;
    fn load(&mut self, address: Term, size: u32, when: Term) -> Term;
    fn store(&mut self, address: Term, value: Term, when: Term);
    fn set_register(&mut self, slot: Slot, value: Term);
}

pub struct Effect {
    /// Unless this holds, and every access is aligned and permitted, the effect means nothing.
    pub guard: Term,
    pub next_pc: Term,
}

/// A summary with its parts numbered, so that applying it needs no hashing.
pub(crate) struct Plan {
    pc: Term,
    parts: Vec<(Term, Vec<usize>)>,
    /// Where each of [`Summary::terms`] is among the parts.
    roots: Vec<usize>,
}

impl Plan {
    pub fn new(model: &Model, summary: &Summary) -> Self {
        let roots: Vec<Term> = summary.terms().collect();
        let mut index = TermMap::default();
        let mut parts = Vec::new();
        for part in post_order(roots.iter().copied()) {
            index.insert(part, parts.len());
            parts.push((part, part.args().iter().map(|arg| index[arg]).collect()));
        }
        Self {
            pc: model.slot_info(model.pc()).leaf,
            parts,
            roots: roots.iter().map(|root| index[root]).collect(),
        }
    }

    /// Every register is read before any is written.
    pub fn apply(&self, summary: &Summary, pc: u64, storage: &mut dyn Storage) -> Effect {
        let mut values: Vec<Term> = Vec::with_capacity(self.parts.len());
        let mut loaded = Vec::new();
        let mut roots = self.roots.iter();
        let mut args = Vec::with_capacity(4);
        let mut next = |storage: &mut dyn Storage, loaded: &[Term]| {
            let root = *roots.next().expect("a plan has a root for each term of its summary");
            while let Some((part, operands)) =
                self.parts.get(values.len()).filter(|_| values.len() <= root)
            {
                args.clear();
                args.extend(operands.iter().map(|&operand| values[operand]));
                values.push(match part.op() {
                    Op::Register(_) if *part == self.pc => part.like(pc.into()),
                    Op::Register(slot) => storage.register(Slot(slot)),
                    Op::Loaded(access) => loaded[usize::from(access)],
                    _ => part.with_args(&args),
                });
            }
            values[root]
        };
        let guard = next(storage, &[]);
        for access in &summary.accesses {
            let (when, address) = (next(storage, &loaded), next(storage, &loaded));
            let mut value = Term::zero(8 * access.size);
            if access.value.is_some() {
                value = next(storage, &loaded);
            }
            match (when, access.value) {
                (Term::FALSE, _) => {}
                (_, Some(_)) => storage.store(address, value, when),
                (_, None) => value = storage.load(address, access.size, when),
            }
            loaded.push(value);
        }
        let written: Vec<Term> = summary.writes.iter().map(|_| next(storage, &loaded)).collect();
        let next_pc = next(storage, &loaded);
        for (write, value) in summary.writes.iter().zip(written) {
            storage.set_register(write.0, value);
        }
        Effect { guard, next_pc }
    }
}

pub fn apply(model: &Model, summary: &Summary, pc: u64, storage: &mut dyn Storage) -> Effect {
    Plan::new(model, summary).apply(summary, pc, storage)
}

/// The places that an instruction can go to, each with its condition.
pub fn successors(next_pc: Term) -> Vec<(Term, Term)> {
    let mut found = Vec::new();
    let mut open = vec![(Term::TRUE, next_pc)];
    while let Some((when, target)) = open.pop() {
        match (target.op(), target.args()) {
            (Op::Select, &[choice, yes, no]) => {
                open.extend([(when.and(choice.not()), no), (when.and(choice), yes)])
            }
            _ => found.push((when, target)),
        }
    }
    found
}

/// Whether a misaligned load or store does what its summary says, unless it [`is_atomic`].
pub fn allows_misaligned(model: &Model) -> bool {
    matches!(model.call("strata_allows_misaligned", &[]), Ok(Value::Bool(true)))
}

pub fn is_atomic(summary: &Summary) -> bool {
    summary
        .accesses
        .iter()
        .any(|access| !matches!(access.kind, AccessKind::Load | AccessKind::Store))
}
