//! Visiting and rebuilding terms of any depth, without recursion.

use crate::{Op, Term};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// Keys hash by address, so the order of iteration differs from run to run.
pub type TermMap<V> = FxHashMap<Term, V>;
pub type TermSet = FxHashSet<Term>;

/// Every distinct part of the roots, each after its arguments.
pub fn post_order(roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
    // Room for an instruction's summary, of which a run makes thousands.
    let (mut order, mut stack) = (Vec::with_capacity(16), Vec::with_capacity(16));
    let mut seen = TermSet::with_capacity_and_hasher(16, Default::default());
    for root in roots {
        stack.push((root, false));
        while let Some((term, expanded)) = stack.pop() {
            if expanded {
                order.push(term);
            } else if seen.insert(term) {
                stack.push((term, true));
                stack.extend(term.args().iter().rev().map(|&arg| (arg, false)));
            }
        }
    }
    order
}

/// Replaces parts of terms, remembering its work from one term to the next.
pub struct Substitution<F> {
    replacement: F,
    done: TermMap<Term>,
    stack: Vec<(Term, bool)>,
}

impl<F: FnMut(Term) -> Option<Term>> Substitution<F> {
    /// `replacement` is asked about each part but constants, outermost first. What it gives is final.
    pub fn new(replacement: F) -> Self {
        Self { replacement, done: TermMap::default(), stack: Vec::new() }
    }

    pub fn apply(&mut self, root: Term) -> Term {
        self.stack.push((root, false));
        while let Some((term, expanded)) = self.stack.pop() {
            if expanded {
                let args: SmallVec<[Term; 4]> =
                    term.args().iter().map(|&arg| self.result(arg)).collect();
                self.done.insert(term, term.with_args(&args));
            } else if term.is_constant() || self.done.contains_key(&term) {
                continue;
            } else if let Some(replaced) = (self.replacement)(term) {
                self.done.insert(term, replaced);
            } else {
                self.stack.push((term, true));
                self.stack.extend(term.args().iter().map(|&arg| (arg, false)));
            }
        }
        self.result(root)
    }

    fn result(&self, term: Term) -> Term {
        if term.is_constant() { term } else { self.done[&term] }
    }
}

impl Term {
    /// See [`Substitution`]. Giving every leaf a constant evaluates the term.
    pub fn substitute(self, replacement: impl FnMut(Term) -> Option<Term>) -> Term {
        Substitution::new(replacement).apply(self)
    }

    /// The symbols, registers and loaded values in this term, leftmost first.
    pub fn leaves(self) -> Vec<Term> {
        let mut parts = post_order([self]);
        parts.retain(|part| matches!(part.op(), Op::Symbol(_) | Op::Register(_) | Op::Loaded(_)));
        parts
    }

    /// The same operation on other arguments.
    pub fn with_args(self, args: &[Term]) -> Term {
        if args == self.args() { self } else { Term::build(self.op(), self.width(), args) }
    }

    /// Calls the constructor of `op`.
    pub fn build(op: Op, width: u32, args: &[Term]) -> Term {
        match (op, args) {
            (Op::Constant(value), _) => Term::constant(width, value),
            (Op::Not, &[a]) => a.not(),
            (Op::Negate, &[a]) => a.neg(),
            (Op::Add, &[a, b]) => a.add(b),
            (Op::Sub, &[a, b]) => a.sub(b),
            (Op::Mul, &[a, b]) => a.mul(b),
            (Op::MulHighSigned, &[a, b]) => a.mul_high_signed(b),
            (Op::MulHighUnsigned, &[a, b]) => a.mul_high_unsigned(b),
            (Op::UDiv, &[a, b]) => a.udiv(b),
            (Op::SDiv, &[a, b]) => a.sdiv(b),
            (Op::URem, &[a, b]) => a.urem(b),
            (Op::SRem, &[a, b]) => a.srem(b),
            (Op::And, &[a, b]) => a.and(b),
            (Op::Or, &[a, b]) => a.or(b),
            (Op::Xor, &[a, b]) => a.xor(b),
            (Op::Shl, &[a, b]) => a.shl(b),
            (Op::LShr, &[a, b]) => a.lshr(b),
            (Op::AShr, &[a, b]) => a.ashr(b),
            (Op::Equal, &[a, b]) => a.equal(b),
            (Op::ULess, &[a, b]) => a.ult(b),
            (Op::SLess, &[a, b]) => a.slt(b),
            (Op::Select, &[c, a, b]) => c.select(a, b),
            (Op::Extract { low }, &[a]) => a.extract(low + width - 1, low),
            (Op::ZeroExtend, &[a]) => a.zero_extend(width),
            (Op::SignExtend, &[a]) => a.sign_extend(width),
            (Op::Concat, &[a, b]) => a.concat(b),
            (Op::Read, &[memory, address]) => memory.read_byte(address),
            _ => Term::node(op, width, args),
        }
    }
}
