//! Follows single bits through the operations that only move or mask them.

use rustc_hash::FxHashSet;
use strata_term::{Op, Term, TermMap, mask};

/// The term and place from which a bit is copied. A bit that is known comes from a constant.
pub fn source_of_bit(mut term: Term, mut index: u32) -> (Term, u32) {
    loop {
        let is_one = |term: Term| term.minimum() >> index & 1 == 1;
        let is_zero = |term: Term| term.maximum() >> index & 1 == 0;
        if is_one(term) || is_zero(term) {
            return (Term::bool(is_one(term)), 0);
        }
        (term, index) = match (term.op(), term.args()) {
            (Op::Extract { low }, &[whole]) => (whole, index + low),
            (Op::ZeroExtend, &[narrow]) => (narrow, index),
            (Op::SignExtend, &[narrow]) => (narrow, index.min(narrow.width() - 1)),
            (Op::Concat, &[_, low]) if index < low.width() => (low, index),
            (Op::Concat, &[high, low]) => (high, index - low.width()),
            (Op::And, &[a, b]) if is_one(a) || is_one(b) => (if is_one(a) { b } else { a }, index),
            (Op::Or, &[a, b]) if is_zero(a) || is_zero(b) => {
                (if is_zero(a) { b } else { a }, index)
            }
            _ => return (term, index),
        };
    }
}

/// Each leaf of the terms, with those of its bits that may matter.
pub fn demanded(roots: impl IntoIterator<Item = Term>) -> Vec<(Term, u64)> {
    let mut open: Vec<_> = roots.into_iter().map(|root| (root, u128::MAX)).collect();
    let (mut seen, mut leaves) = (TermMap::<u128>::default(), Vec::new());
    while let Some((term, wanted)) = open.pop() {
        let wanted = wanted & mask(term.width()) & term.maximum() & !term.minimum();
        if wanted == 0 {
            continue;
        }
        let known = seen.entry(term).or_default();
        if *known == 0 && term.args().is_empty() {
            leaves.push(term);
        }
        let new = wanted & !*known;
        *known |= new;
        match (term.op(), term.args()) {
            _ if new == 0 => {}
            (Op::Extract { low }, &[whole]) => open.push((whole, new << low)),
            (Op::Concat, &[high, low]) => open.extend([(high, new >> low.width()), (low, new)]),
            (Op::ZeroExtend | Op::Not | Op::And | Op::Or | Op::Xor, args) => {
                open.extend(args.iter().map(|&arg| (arg, new)));
            }
            (_, args) => open.extend(args.iter().map(|&arg| (arg, u128::MAX))),
        }
    }
    leaves.into_iter().map(|leaf| (leaf, seen[&leaf] as u64)).collect()
}

/// If writing `new` over `leaf`, which holds `present`, changes nothing: the bits that must be as
/// they are for that.
pub(super) fn kept_by(new: Term, leaf: Term, present: u64) -> Option<u64> {
    let (mut needed, mut seen) = (0, FxHashSet::default());
    for bit in 0..leaf.width() {
        let mut open = vec![(new, bit)];
        seen.clear();
        while let Some((term, index)) = open.pop() {
            let (source, index) = source_of_bit(term, index);
            match (source.as_u64(), source.op(), source.args()) {
                (Some(known), ..) if known == present >> bit & 1 => needed |= 1 << bit,
                _ if (source, index) == (leaf, bit) => {}
                (_, Op::Select, &[_, a, b]) if seen.insert((source, index)) => {
                    open.extend([(a, index), (b, index)])
                }
                (_, Op::Select, _) => {}
                _ => return None,
            }
        }
    }
    Some(needed)
}
