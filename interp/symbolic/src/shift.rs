//! Buffers and the stack may lie anywhere, yet the engines work on fixed addresses.
//!
//! Each has a *home* address, and the program sees it at `home + shift`, where the shift is a symbol.
//! An access subtracts the shift again. [`Shifts`] cancels what it can by identities alone, so a
//! shift is left in a question only where the code depends on where something lies.

use strata_term::{Op, Term, TermMap, mask};

const SUFFIX: &str = "@shift";

/// Any multiple of `alignment`, a power of two.
pub fn shift(name: &str, xlen: u32, alignment: u64) -> Term {
    let zeros = alignment.trailing_zeros();
    let symbol = Term::symbol(&format!("{name}_shift{SUFFIX}"), xlen - zeros);
    if zeros == 0 { symbol } else { symbol.concat(Term::zero(zeros)) }
}

pub fn is_shift_symbol(term: Term) -> bool {
    matches!(term.op(), Op::Symbol(name) if name.ends_with(SUFFIX))
}

pub(crate) fn is_shift(term: Term) -> bool {
    is_shift_symbol(term)
        || matches!((term.op(), term.args()), (Op::Concat, &[high, low]) if is_shift_symbol(high) && low.is_zero())
}

/// A term as `rest + shift`.
#[derive(Clone, Copy)]
pub struct Split {
    pub rest: Term,
    pub shift: Option<Term>,
}

impl Split {
    fn whole(self) -> Term {
        self.shift.map_or(self.rest, |shift| self.rest.add(shift))
    }
}

/// Remembers its work from one term to the next.
#[derive(Default)]
pub struct Shifts(TermMap<Split>);

impl Shifts {
    /// An equal term.
    pub fn cancel(&mut self, term: Term) -> Term {
        self.split(term).whole()
    }

    pub fn split(&mut self, root: Term) -> Split {
        let mut open = vec![root];
        while let Some(&term) = open.last() {
            if self.known(term).is_some() {
                open.pop();
            } else if let Some(args) =
                term.args().iter().map(|&arg| self.known(arg)).collect::<Option<Vec<_>>>()
            {
                self.0.insert(term, combine(term, &args));
            } else {
                open.extend(term.args());
            }
        }
        self.known(root).expect("the loop ends once the root is split")
    }

    fn known(&self, term: Term) -> Option<Split> {
        match term {
            _ if is_shift(term) => Some(Split { rest: term.like(0), shift: Some(term) }),
            _ if term.args().is_empty() => Some(Split { rest: term, shift: None }),
            _ => self.0.get(&term).copied(),
        }
    }
}

fn combine(term: Term, args: &[Split]) -> Split {
    let plain = |rest| Split { rest, shift: None };
    let low_zeros =
        |part: Split| mask(part.shift.map_or(0, |shift| shift.maximum().trailing_zeros()));
    match (term.op(), args) {
        _ if args.iter().all(|arg| arg.shift.is_none()) => {}
        (Op::Add, &[a, b]) if a.shift.is_none() || b.shift.is_none() => {
            return Split { rest: a.rest.add(b.rest), shift: a.shift.or(b.shift) };
        }
        (Op::Sub, &[a, b]) if a.shift == b.shift => return plain(a.rest.sub(b.rest)),
        (Op::Sub, &[a, b]) if b.shift.is_none() => return Split { rest: a.rest.sub(b.rest), ..a },
        (Op::Select, &[choice, a, b]) if a.shift == b.shift => {
            return Split { rest: choice.whole().select(a.rest, b.rest), ..a };
        }
        (Op::Equal, &[a, b]) if a.shift == b.shift => return plain(a.rest.equal(b.rest)),
        // Adding the same to both sides keeps their order, unless just one of them wraps round.
        (Op::ULess, &[a, b]) if let Some(shift) = a.shift.filter(|_| a.shift == b.shift) => {
            let wraps = |part: Split| shift.not().ult(part.rest);
            return plain(a.rest.ult(b.rest).xor(wraps(a).xor(wraps(b))));
        }
        (Op::And, &[a, Split { rest: bits, shift: None }])
            if let Some(kept) = bits.as_constant() =>
        {
            if kept & !low_zeros(a) == 0 {
                return plain(a.rest.and(bits));
            } else if kept | low_zeros(a) == mask(term.width()) {
                return Split { rest: a.rest.and(bits), ..a };
            }
        }
        (Op::Extract { low }, &[a]) if mask(low + term.width()) <= low_zeros(a) => {
            return plain(term.with_args(&[a.rest]));
        }
        _ => {}
    }
    plain(term.with_args(&args.iter().map(|arg| arg.whole()).collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use strata_smt::Solution;

    #[test]
    fn cancelling_keeps_every_value() {
        let mut random = fastrand::Rng::with_seed(1);
        let shifts = [shift("p", 64, 8), shift("q", 64, 1)];
        let mut terms = vec![Term::symbol("i", 64), Term::word(7), Term::word(!7), Term::word(!15)];
        terms.extend(shifts.map(|shift| shift.add(Term::word(1 << 40))));
        let (leaves, mut cancelling) =
            (Term::all(terms.iter().map(|t| t.nonzero())).leaves(), Shifts::default());
        for _ in 0..3000 {
            let [a, b, c] = [(); 3].map(|()| terms[random.usize(..terms.len())]);
            let made = [
                a.add(b),
                a.sub(b),
                a.and(b),
                a.ult(b).select(c, a),
                a.equal(b).select(c, b),
                a.truncate(3).zero_extend(64),
            ];
            let term = made[random.usize(..made.len())];
            let mut input = Solution::default();
            leaves.iter().for_each(|&leaf| {
                input.set(leaf, leaf.like((random.i64(..) >> random.u32(..64)) as u128))
            });
            assert_eq!(input.evaluate(cancelling.cancel(term)), input.evaluate(term), "{term}");
            terms.extend((term.size() < 8 && terms.len() < 60).then_some(term));
        }
    }
}
