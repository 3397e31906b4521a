//! Closed forms of loops that only count: each round adds the same amount to each register.
//!
//! The number of rounds is guessed from the loop's comparisons, and the solver checks the guess for
//! all values of the registers. So a loop of 2^64 rounds costs no more than one of 2.

use super::pass::{Call, Ends, Frontier, State, Value};
use super::syntax::{Function, Register, Tag};
use strata_smt::{Answer, Solution, Solver};
use strata_term::{Op, Term, post_order};

/// A loop, and what is taken as known on entering it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Entry {
    head: usize,
    /// The last instruction that jumps back to the head.
    pub tail: usize,
    /// A symbol stands for each live integer, but for constants that the loop never sets.
    registers: Vec<Value>,
}

pub(super) struct ClosedForm {
    /// Each register that has a symbol, the symbol, and what a round adds to it.
    strides: Vec<(Register, Term, Term)>,
    /// Under this, the loop is never left.
    endless: Term,
    /// Otherwise, how many whole rounds it makes, if that is known.
    pub rounds: Option<Term>,
}

fn symbol(register: Register, width: u32) -> Term {
    Term::symbol(&format!("register {register}"), width)
}

impl Entry {
    /// Gives nothing unless a loop starts at `head`, and each register that is `live` there is
    /// known to hold an integer or a constant.
    pub fn of(function: &Function, head: usize, live: &[bool], state: &State) -> Option<Self> {
        let tail =
            head + function.code[head..].iter().rposition(|jump| jump.target() == Some(head))?;
        let is_set =
            |register| function.code[head..=tail].iter().any(|it| it.writes() == Some(register));
        let general = |(register, &held): (usize, &Value)| match live[register] {
            false => Some(Value::tagged(Tag::UNSET, held.bits.width())),
            true if held.tag.is_constant() && held.bits.is_constant() && !is_set(register) => {
                Some(held)
            }
            true => (held.tag == Tag::INTEGER.term())
                .then(|| Value::integer(symbol(register, held.bits.width()))),
        };
        Some(Self {
            head,
            tail,
            registers: state.registers.iter().enumerate().map(general).collect::<Option<_>>()?,
        })
    }
}

impl ClosedForm {
    pub fn find(call: &Call, entry: &Entry, solver: &mut Solver) -> Option<Self> {
        let (width, before) = (call.width(), &entry.registers);
        let (start, mut again) =
            (State { guard: Term::TRUE, registers: before.clone() }, Frontier::default());
        for (_, to, state) in call.pass(entry.head, entry.tail, start, &mut Ends::none(width)) {
            again.add(to, state);
        }
        let State { guard: stays, registers: after } = again.0.remove(&entry.head)?;

        let unknown = (0..before.len()).filter(|&register| !before[register].bits.is_constant());
        let changed: Vec<Term> = unknown
            .clone()
            .filter(|&own| after[own] != before[own])
            .map(|own| before[own].bits)
            .collect();
        let stride = |register: usize| match changed.contains(&before[register].bits) {
            true => after[register]
                .bits
                .substitute(|part| changed.contains(&part).then(|| part.like(0))),
            false => Term::zero(width),
        };
        let strides: Vec<_> =
            unknown.map(|register| (register, before[register].bits, stride(register))).collect();
        let strays = |&(register, symbol, stride): &(Register, Term, Term)| {
            after[register].equal(Value::integer(symbol.add(stride))).not()
        };
        let mut is_impossible = |question: &[Term]| matches!(solver.check(question), Answer::Unsat);
        is_impossible(&[stays, Term::any(strides.iter().map(strays))]).then_some(())?;

        // Whatever else is known, a loop never ends if it changes nothing that it tests.
        let tested = stays.leaves();
        let are_still = strides
            .iter()
            .filter(|(_, symbol, _)| tested.contains(symbol))
            .map(|(.., stride)| stride.nonzero().not());
        let form = Self { endless: stays.and(Term::all(are_still)), strides, rounds: None };
        let round = Term::symbol("round", width);
        let is_exact = |&(endless, rounds): &(Term, Term)| {
            is_impossible(&[endless.not(), form.after(rounds, stays)])
                && is_impossible(&[endless.or(round.ult(rounds)), form.after(round, stays).not()])
        };
        Some(match form.guesses(stays, width).into_iter().find(is_exact) {
            Some((endless, rounds)) => Self { endless, rounds: Some(rounds), ..form },
            None => form,
        })
    }

    /// What a term in the registers' symbols comes to after so many rounds.
    fn after(&self, rounds: Term, term: Term) -> Term {
        term.substitute(|part| {
            let (_, symbol, stride) = self.strides.iter().find(|(_, symbol, _)| *symbol == part)?;
            Some(symbol.add(stride.mul(rounds)))
        })
    }

    /// For each comparison, when its sides are never equal, and otherwise the rounds until they are.
    fn guesses(&self, stays: Term, width: u32) -> Vec<(Term, Term)> {
        let mut guesses = Vec::new();
        for part in post_order([stays]) {
            let (Op::Equal | Op::ULess, &[x, y]) = (part.op(), part.args()) else { continue };
            let shrinks =
                |gap: Term| Solution::default().evaluate(gap.sub(self.after(gap.like(1), gap)));
            if x.width() != width || shrinks(x.sub(y)).is_zero() {
                continue;
            }
            let gap = if shrinks(x.sub(y)).as_signed() > Some(0) { x.sub(y) } else { y.sub(x) };
            let by = shrinks(gap).as_u64().unwrap_or(1);
            let twos = by.trailing_zeros();
            let endless = gap.and(gap.like((1 << twos) - 1)).nonzero();
            let quotient =
                gap.lshr(gap.like(twos.into())).mul(gap.like(inverse(by >> twos).into()));
            let rounds = quotient.and(gap.like(strata_term::mask(width - twos)));
            guesses.extend((part.op() == Op::Equal).then_some((endless, rounds)));
            // An ordering may fail at once, and may still hold when its sides are equal.
            guesses.extend([0, 1].map(|more| {
                (endless.and(stays), stays.select(rounds.add(gap.like(more)), gap.like(0)))
            }));
        }
        guesses
    }

    /// Takes out the runs that never leave the loop, and gives their guard. If the rounds are known,
    /// it moves the rest on to the round that leaves.
    pub fn skip(&self, state: &mut State) -> Term {
        let held = state.registers.clone();
        let here = |term: Term| {
            term.substitute(|part| {
                Some(held[self.strides.iter().find(|stride| stride.1 == part)?.0].bits)
            })
        };
        if let Some(rounds) = self.rounds {
            for &(register, symbol, _) in &self.strides {
                state.registers[register].bits = here(self.after(rounds, symbol));
            }
        }
        state.split_off(here(self.endless))
    }
}

/// Modulo 2^64, by Newton's method: each round doubles the bits that are right, from three.
fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))))
}
