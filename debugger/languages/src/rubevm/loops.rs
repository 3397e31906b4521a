//! Closed forms of loops that only count: each round adds the same amount to each register.
//!
//! The number of rounds is guessed from the loop's comparisons, and the solver checks the guess for
//! all values of the registers. So a loop of 2^64 rounds costs no more than one of 2.

use super::pass::{Call, Ends, Frontier, State, Value};
use super::syntax::{Register, Tag};
use strata_smt::{Answer, Solution, Solver};
use strata_term::{Op, Term, post_order};

pub(super) struct ClosedForm {
    /// The last instruction that jumps back to the head.
    pub tail: usize,
    /// Each register that is live at the head, the symbol for it, and what a round adds to it.
    strides: Vec<(Register, Term, Term)>,
    /// When the loop is never left.
    endless: Term,
    /// Otherwise, how many whole rounds it makes.
    rounds: Term,
}

impl ClosedForm {
    /// `live` says which registers are live at `head`.
    pub fn find(call: &Call, head: usize, live: &[bool], solver: &mut Solver) -> Option<Self> {
        let (width, code) = (call.width(), &call.function.code);
        let tail = code
            .iter()
            .rposition(|jump| jump.target() == Some(head))
            .filter(|&tail| tail >= head)?;
        let symbol = |register: usize| Term::symbol(&format!("register {register}"), width);
        let at_head = |(register, &is_live): (usize, &bool)| {
            if is_live {
                Value::integer(symbol(register))
            } else {
                Value::tagged(Tag::UNSET, width)
            }
        };
        let before =
            State { guard: Term::TRUE, registers: live.iter().enumerate().map(at_head).collect() };
        let mut again = Frontier::default();
        for (_, to, state) in call.pass(head, tail, before.clone(), &mut Ends::none(width)) {
            again.add(to, state);
        }
        let State { guard: stays, registers: after } = again.0.remove(&head)?;

        let live = (0..live.len()).filter(|&register| live[register]);
        let changed: Vec<Term> =
            live.clone().filter(|&own| after[own] != before.registers[own]).map(symbol).collect();
        let stride = |register: usize| match changed.contains(&symbol(register)) {
            true => after[register]
                .bits
                .substitute(|part| changed.contains(&part).then(|| part.like(0))),
            false => Term::zero(width),
        };
        let strides = live.map(|register| (register, symbol(register), stride(register))).collect();
        let mut form = Self { tail, strides, endless: Term::FALSE, rounds: Term::zero(width) };
        let strays = |&(register, symbol, stride): &(Register, Term, Term)| {
            after[register].equal(Value::integer(symbol.add(stride))).not()
        };
        let mut is_impossible = |question: &[Term]| matches!(solver.check(question), Answer::Unsat);
        is_impossible(&[stays, Term::any(form.strides.iter().map(strays))]).then_some(())?;

        let round = Term::symbol("round", width);
        (form.endless, form.rounds) =
            form.guesses(stays).into_iter().find(|&(endless, rounds)| {
                is_impossible(&[endless.not(), form.after(rounds, stays)])
                    && is_impossible(&[
                        endless.or(round.ult(rounds)),
                        form.after(round, stays).not(),
                    ])
            })?;
        Some(form)
    }

    /// What a term in the registers' symbols comes to after so many rounds.
    fn after(&self, rounds: Term, term: Term) -> Term {
        term.substitute(|part| {
            let (_, symbol, stride) = self.strides.iter().find(|(_, symbol, _)| *symbol == part)?;
            Some(symbol.add(stride.mul(rounds)))
        })
    }

    /// For each comparison, the rounds until its sides are equal, and when they never are.
    fn guesses(&self, stays: Term) -> Vec<(Term, Term)> {
        let (width, mut guesses) = (self.rounds.width(), Vec::new());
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
            guesses.push((endless, rounds));
            // An ordering may fail at once, and may still hold when its sides are equal.
            guesses.extend([0, 1].map(|more| {
                (endless.and(stays), stays.select(rounds.add(gap.like(more)), gap.like(0)))
            }));
        }
        guesses
    }

    /// Moves a state at the head on to the round that leaves the loop, and gives the guard of the
    /// runs that have none. Does nothing if a live register may hold anything but an integer.
    pub fn skip(&self, state: &mut State) -> Option<Term> {
        let held = state.registers.clone();
        self.strides
            .iter()
            .all(|&(register, ..)| held[register].tag == Tag::INTEGER.term())
            .then_some(())?;
        let here = |term: Term| {
            term.substitute(|part| {
                Some(held[self.strides.iter().find(|stride| stride.1 == part)?.0].bits)
            })
        };
        for &(register, symbol, _) in &self.strides {
            state.registers[register].bits = here(self.after(self.rounds, symbol));
        }
        Some(state.split_off(here(self.endless)))
    }
}

/// Modulo 2^64, by Newton's method: each round doubles the bits that are right, from three.
fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))))
}
