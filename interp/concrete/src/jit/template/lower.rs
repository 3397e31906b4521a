//! From terms to nodes.
//!
//! A term of `w` bits becomes a node whose low `w` bits are right and whose others are arbitrary,
//! until an operation needs them extended. So a narrow addition costs one host addition.

use super::builder::{Builder, MOST_NODES, ones};
use super::{Accrual, Binary, Class, FloatCall, Id, Node, Place, Relative, Template, Unary};
use crate::jit::Roles;
use strata_float::flags::INEXACT;
use strata_isa::{AccessKind, Summary};
use strata_machine::Breakpoint;
use strata_term::{Op, Term, TermMap, post_order};

/// Bounds the recursion over a term.
const MOST_TERMS: usize = 600;

pub struct Lowering<'a> {
    pub nodes: Builder,
    roles: &'a Roles,
    loaded: Vec<Option<Id>>,
    done: TermMap<Id>,
    pub done_wide: TermMap<(Id, Id)>,
}

impl Template {
    /// `None` leaves the instruction to the evaluator.
    pub fn of_summary(summary: &Summary, roles: &Roles) -> Option<Self> {
        let accesses: Vec<_> = summary.accesses.iter().enumerate().collect();
        let roots = (accesses.iter().flat_map(|(_, it)| [it.address, it.condition]))
            .chain(accesses.iter().filter_map(|(_, it)| it.value))
            .chain(summary.writes.iter().map(|&(_, value)| value))
            .chain([summary.guard, summary.next_pc]);
        let parts = post_order(roots);
        if parts.len() > MOST_TERMS {
            return None;
        }
        let mut lowering = Lowering::new(roles);
        // An access that does not happen, as in a failed store-conditional, is the evaluator's.
        let mut guard = summary.guard;
        let mut store = None;
        for (index, access) in accesses {
            let class = match access.kind {
                AccessKind::Load => Class::Load,
                AccessKind::Store => Class::Store,
                _ => Class::Atomic,
            };
            if store.is_some() {
                return None;
            }
            guard = guard.and(access.condition);
            if class == Class::Atomic || !roles.allows_misaligned {
                guard = guard.and(is_aligned(access.address, access.size));
            }
            let place = lowering.place(access.address, access.size, class)?;
            match access.value {
                Some(value) if class != Class::Load => store = Some((place, lowering.low(value)?)),
                Some(_) => return None,
                None => lowering.load(index, place),
            }
        }
        let writes =
            summary.writes.iter().map(|&(slot, it)| Some((slot.0, lowering.unsigned(it)?)));
        let template = Self {
            writes: writes.collect::<Option<_>>()?,
            displacement: summary
                .writes
                .iter()
                .find_map(|&(slot, value)| Some((slot.0, lowering.relative(value)?))),
            guard: lowering.unsigned(guard)?,
            next_pc: lowering.next_pc(summary.next_pc)?,
            accrual: lowering.accrual(summary, &parts),
            store,
            nodes: lowering.nodes.nodes,
        };
        (!guard.is_zero()).then(|| template.pruned())
    }

    /// A template that does nothing, and whose guard is that `condition` is false.
    pub fn unless(condition: Term, roles: &Roles) -> Option<Self> {
        let parts = post_order([condition]);
        let reads_counter = |part: &Term| match part.op() {
            Op::Register(slot) => roles.counters.contains(&slot),
            _ => false,
        };
        if condition.width() != 1 || parts.len() > MOST_TERMS || parts.iter().any(reads_counter) {
            return None;
        }
        let mut lowering = Lowering::new(roles);
        for &part in &parts {
            if let Some((address, size)) = Breakpoint::loaded(part) {
                let place = lowering.place(address, size, Class::Load)?;
                let loaded = lowering.nodes.node(Node::Load(place), ones(8 * size));
                lowering.done.insert(part, loaded);
            }
        }
        let guard = lowering.unsigned(condition.not())?;
        let nodes = lowering.nodes.nodes;
        let (store, writes, displacement, accrual) = Default::default();
        Some(Self { nodes, guard, store, writes, displacement, next_pc: guard, accrual }.pruned())
    }
}

fn is_aligned(address: Term, size: u32) -> Term {
    address.and(address.like((size - 1).into())).equal(address.like(0))
}

impl<'a> Lowering<'a> {
    fn new(roles: &'a Roles) -> Self {
        let (nodes, loaded, done, done_wide) = Default::default();
        Self { nodes, roles, loaded, done, done_wide }
    }

    fn place(&mut self, address: Term, size: u32, class: Class) -> Option<Place> {
        let narrow = if address.op() == Op::ZeroExtend { address.args()[0] } else { address };
        let (relative, size) =
            (self.relative(narrow), [1, 2, 4, 8].into_iter().find(|&it| u32::from(it) == size)?);
        Some(Place { address: self.unsigned(address)?, relative, size, class })
    }

    /// A sum that wraps within a page is not taken for one.
    fn relative(&self, term: Term) -> Option<Relative> {
        let (base, offset) = term.base_and_offset();
        let Op::Register(slot) = base?.op() else { return None };
        let offset = term.like(offset).as_signed()?.try_into().ok()?;
        (slot != self.roles.pc && term.width() >= 16).then_some(Relative { slot, offset })
    }

    fn load(&mut self, access: usize, place: Place) {
        self.loaded.resize(access, None);
        self.loaded.push(Some(self.nodes.node(Node::Load(place), ones(8 * u32::from(place.size)))));
    }

    /// Keeps a choice outermost, where the compiler makes a branch of it.
    fn next_pc(&mut self, term: Term) -> Option<Id> {
        match (term.op(), term.args()) {
            (Op::Select, &[condition, a, b]) => {
                let (a, b) = (self.unsigned(a)?, self.unsigned(b)?);
                let condition = self.unsigned(condition)?;
                Some(self.nodes.select(condition, a, b))
            }
            _ => self.unsigned(term),
        }
    }

    /// Tries the flags' one write on every value that the register can hold.
    fn accrual(&mut self, summary: &Summary, parts: &[Term]) -> Option<Accrual> {
        let slot = self.roles.float_flags?;
        let &(_, write) = summary.writes.iter().find(|(written, _)| written.0 == slot)?;
        let is_flags = |part: &Term| matches!(part.op(), Op::FloatFlags(_));
        let is_float = |part: &Term| is_flags(part) || matches!(part.op(), Op::Float(_));
        let flags = parts.iter().copied().find(is_flags)?;
        let others = summary.writes.iter().filter(|(written, _)| written.0 != slot);
        let alone = self.nodes.nodes.iter().filter(|it| matches!(it, Node::Float(_))).count() == 1
            && summary.accesses.is_empty()
            && !post_order([summary.guard, summary.next_pc]).iter().any(is_float)
            && !post_order(others.map(|&(_, value)| value))
                .iter()
                .any(|part| is_flags(part) || part.op() == Op::Register(slot));
        let keeps = |old: u128, raised: u8| {
            let new = write.substitute(|part| match part.op() {
                Op::Register(read) if read == slot => Some(part.like(old)),
                _ => (part == flags).then(|| part.like(raised.into())),
            });
            new.as_constant() == Some(old)
        };
        let sticky = |old| keeps(old, 0) && (old as u8 & INEXACT == 0 || keeps(old, INEXACT));
        if !alone || write.width() > 8 || !(0..1 << write.width()).all(sticky) {
            return None;
        }
        Some(Accrual { float: self.float(flags)?, slot, value: self.unsigned(write)? })
    }

    pub fn unsigned(&mut self, term: Term) -> Option<Id> {
        let id = self.low(term)?;
        Some(self.nodes.zero_extend(id, term.width()))
    }

    pub fn signed(&mut self, term: Term) -> Option<Id> {
        let id = self.low(term)?;
        Some(self.nodes.sign_extend(id, term.width()))
    }

    /// For a term of at most 64 bits.
    pub fn low(&mut self, term: Term) -> Option<Id> {
        if let Some(&id) = self.done.get(&term) {
            return Some(id);
        }
        if !(1..=64).contains(&term.width()) || self.is_full() {
            return None;
        }
        let id = self.operation(term).filter(|_| !self.is_full())?;
        self.done.insert(term, id);
        Some(id)
    }

    pub fn is_full(&self) -> bool {
        self.nodes.nodes.len() > MOST_NODES
    }

    fn operation(&mut self, term: Term) -> Option<Id> {
        let width = term.width();
        match (term.op(), term.args()) {
            (Op::Constant(value), _) => Some(self.nodes.constant(value as u64)),
            (Op::Register(slot), _) => self.register(slot, width),
            (Op::Loaded(access), _) => *self.loaded.get(usize::from(access))?,
            (Op::Not, &[a]) => {
                let (a, all) = (self.low(a)?, if width == 1 { 1 } else { u64::MAX });
                Some(self.nodes.with_constant(Binary::Xor, a, all))
            }
            (Op::Negate, &[a]) => self.low(a).map(|a| self.nodes.negate(a)),
            (Op::Add, &[a, b]) => self.binary(Binary::Add, a, b, Self::low),
            (Op::Sub, &[a, b]) => self.binary(Binary::Sub, a, b, Self::low),
            (Op::Mul, &[a, b]) => self.binary(Binary::Mul, a, b, Self::low),
            (Op::And, &[a, b]) => self.binary(Binary::And, a, b, Self::low),
            (Op::Or, &[a, b]) => self.binary(Binary::Or, a, b, Self::low),
            (Op::Xor, &[a, b]) => self.binary(Binary::Xor, a, b, Self::low),
            (Op::MulHighSigned, &[a, b]) => self.high_product(a, b, true),
            (Op::MulHighUnsigned, &[a, b]) => self.high_product(a, b, false),
            (op @ (Op::UDiv | Op::URem), &[a, b]) => self.unsigned_division(op, a, b),
            (op @ (Op::SDiv | Op::SRem), &[a, b]) => self.signed_division(op, a, b),
            (op @ (Op::Shl | Op::LShr | Op::AShr), &[a, b]) => self.shift(op, a, b),
            (op @ (Op::Equal | Op::ULess | Op::SLess), &[a, b]) if a.width() > 64 => {
                self.wide_comparison(op, a, b)
            }
            (Op::Equal, &[a, b]) => self.binary(Binary::Equal, a, b, Self::unsigned),
            (Op::ULess, &[a, b]) => self.binary(Binary::ULess, a, b, Self::unsigned),
            (Op::SLess, &[a, b]) => self.binary(Binary::SLess, a, b, Self::signed),
            (Op::Select, &[condition, a, b]) => {
                let (condition, a, b) = (self.unsigned(condition)?, self.low(a)?, self.low(b)?);
                Some(self.nodes.select(condition, a, b))
            }
            (Op::Extract { low }, &[a]) => {
                let halves = self.halves(a)?;
                Some(self.shifted_right(halves, low).0)
            }
            (Op::ZeroExtend, &[a]) => self.unsigned(a),
            (Op::SignExtend, &[a]) => self.signed(a),
            (Op::Concat, &[high, low]) => self.concatenation(high, low),
            (op @ (Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes), &[a]) => {
                self.count(op, a)
            }
            (Op::Float(_), _) => self.float(term),
            (Op::FloatFlags(_), _) => {
                self.float(term).map(|float| self.nodes.node(Node::Flags(float), ones(width)))
            }
            _ => None,
        }
    }

    fn register(&mut self, slot: u16, width: u32) -> Option<Id> {
        let held = *self.roles.widths.get(usize::from(slot)).filter(|&&held| held >= width)?;
        let node = if slot == self.roles.pc { Node::Pc } else { Node::Register(slot) };
        Some(self.nodes.node(node, ones(held)))
    }

    fn binary(
        &mut self,
        op: Binary,
        a: Term,
        b: Term,
        operand: fn(&mut Self, Term) -> Option<Id>,
    ) -> Option<Id> {
        let (a, b) = (operand(self, a)?, operand(self, b)?);
        Some(self.nodes.binary(op, a, b))
    }

    fn concatenation(&mut self, high: Term, low: Term) -> Option<Id> {
        if let Some(id) = self.with_top_bit_changed(high, low) {
            return Some(id);
        }
        let (top, bottom) = (self.low(high)?, self.unsigned(low)?);
        let top = self.nodes.with_constant(Binary::Shl, top, low.width().into());
        Some(self.nodes.binary(Binary::Or, top, bottom))
    }

    /// A value with its top bit flipped is one operation, which the compiler can do on a float.
    fn with_top_bit_changed(&mut self, high: Term, low: Term) -> Option<Id> {
        let (Op::Extract { low: 0 }, &[whole]) = (low.op(), low.args()) else { return None };
        if high != whole.bit(low.width()).not() {
            return None;
        }
        let whole = self.low(whole)?;
        Some(self.nodes.with_constant(Binary::Xor, whole, 1 << low.width()))
    }

    fn high_product(&mut self, a: Term, b: Term, signed: bool) -> Option<Id> {
        let (op, operand): (_, fn(&mut Self, Term) -> Option<Id>) = if signed {
            (Binary::MulHighSigned, Self::signed)
        } else {
            (Binary::MulHighUnsigned, Self::unsigned)
        };
        let low = self.binary(Binary::Mul, a, b, operand)?;
        let high = if a.width() <= 32 { low } else { self.binary(op, a, b, operand)? };
        Some(self.shifted_right((low, high), a.width()).0)
    }

    fn unsigned_division(&mut self, op: Op, a: Term, b: Term) -> Option<Id> {
        let (a, b) = (self.unsigned(a)?, self.unsigned(b)?);
        let by_zero = self.nodes.with_constant(Binary::Equal, b, 0);
        let divisor = self.nodes.binary(Binary::Or, b, by_zero);
        let (op, otherwise) = match op {
            Op::UDiv => (Binary::UDiv, self.nodes.constant(u64::MAX)),
            _ => (Binary::URem, a),
        };
        let result = self.nodes.binary(op, a, divisor);
        Some(self.nodes.select(by_zero, otherwise, result))
    }

    fn signed_division(&mut self, op: Op, a: Term, b: Term) -> Option<Id> {
        let (a, b) = (self.signed(a)?, self.signed(b)?);
        let nodes = &mut self.nodes;
        let by_zero = nodes.with_constant(Binary::Equal, b, 0);
        let successor = nodes.with_constant(Binary::Add, b, 1);
        let would_trap = nodes.with_constant(Binary::ULess, successor, 2);
        let one = nodes.constant(1);
        let divisor = nodes.select(would_trap, one, b);
        if op == Op::SRem {
            let remainder = nodes.binary(Binary::SRem, a, divisor);
            return Some(nodes.select(by_zero, a, remainder));
        }
        let sign = nodes.with_constant(Binary::AShr, a, 63);
        let sign = nodes.binary(Binary::Or, sign, one);
        let negated = nodes.select(by_zero, sign, a);
        let special = nodes.negate(negated);
        let quotient = nodes.binary(Binary::SDiv, a, divisor);
        Some(nodes.select(would_trap, special, quotient))
    }

    fn shift(&mut self, op: Op, a: Term, amount: Term) -> Option<Id> {
        let (op, value) = match op {
            Op::Shl => (Binary::Shl, self.low(a)?),
            Op::LShr => (Binary::LShr, self.unsigned(a)?),
            _ => (Binary::AShr, self.signed(a)?),
        };
        let by = self.unsigned(amount)?;
        let shifted = self.nodes.binary(op, value, by);
        if amount.maximum() < 64 {
            return Some(shifted);
        }
        let beyond = match op {
            Binary::AShr => self.nodes.with_constant(op, value, 63),
            _ => self.nodes.constant(0),
        };
        let within = self.nodes.with_constant(Binary::ULess, by, 64);
        Some(self.nodes.select(within, shifted, beyond))
    }

    fn count(&mut self, op: Op, a: Term) -> Option<Id> {
        let (value, width) = (self.unsigned(a)?, a.width());
        let nodes = &mut self.nodes;
        Some(match op {
            Op::LeadingZeros => {
                let zeros = nodes.unary(Unary::LeadingZeros, value);
                nodes.with_constant(Binary::Sub, zeros, (64 - width).into())
            }
            Op::TrailingZeros => {
                let bounded = nodes.with_constant(Binary::Or, value, !ones(width));
                nodes.unary(Unary::TrailingZeros, bounded)
            }
            _ => nodes.unary(Unary::CountOnes, value),
        })
    }

    /// The node that both a result and its flags come from.
    fn float(&mut self, term: Term) -> Option<Id> {
        let (Op::Float(operation) | Op::FloatFlags(operation)) = term.op() else { return None };
        let (&rounding, args) = term.args().split_first()?;
        let rounding = self.unsigned(rounding)?;
        let mut operands = [self.low(*args.last()?)?; 3];
        for (operand, &arg) in operands.iter_mut().zip(args) {
            *operand = self.low(arg)?;
        }
        let call = FloatCall { operation, rounding, operands };
        Some(self.nodes.node(Node::Float(call), ones(operation.result_width())))
    }
}
