//! k-induction: if the claims hold in any k cycles in a row, they hold in the next.
//!
//! Two things make the hypothesis stronger. Lemmas are proved along with the claims, and dropped
//! where that fails. And a shortest run to a failure never repeats a state, so a run that does is
//! ruled out (Sheeran, Singh and Stålmarck, FMCAD 2000).

use super::search::Board;
use super::system::{System, symbols};
use crate::sat::gates::Bit;
use crate::sat::unroll::{Answer, Frame, Latch, Template, Unrolling};
use itertools::Itertools;
use std::sync::Arc;
use strata_smt::Certificate;
use strata_term::{Term, TermMap};

/// A real core's step is refuted by an unreachable state again and again, so the effort is capped.
const CONFLICTS: i32 = 300_000;
const MOST_GATES: usize = 150_000;

/// It is a proof once the claims are known to hold in the first `depth` cycles.
#[derive(Clone, Debug)]
pub struct Induction {
    pub depth: u32,
    lemmas: Vec<Term>,
    /// Pairs of cycles whose states are taken to differ.
    distinct: Vec<(u32, u32)>,
}

fn claims_hold(system: &System) -> Term {
    Term::any(system.claims.iter().map(|claim| claim.fails)).not()
}

/// The latches that the claims and lemmas depend on.
fn state(system: &System) -> Vec<Latch> {
    system.cone(
        system.claims.iter().flat_map(|claim| claim.lemmas.iter().copied().chain([claim.fails])),
    )
}

pub fn prove(
    system: &System,
    template: &Arc<Template>,
    board: &Arc<Board>,
    deepest: u32,
) -> Option<Induction> {
    let unrolling = |first| {
        let board = board.clone();
        let should_stop = move || board.must_stop() || board.has_counterexample();
        Unrolling::new(template, first, Box::new(should_stop))
    };
    let (mut base, step) = (unrolling(Frame::Reset), unrolling(Frame::Cycle(0)));
    let mut prover = Prover { system, state: state(system), step, distinct: Vec::new() };
    let mut lemmas: Vec<_> =
        system.claims.iter().flat_map(|claim| claim.lemmas.iter().copied()).unique().collect();
    // Nothing is proved by cycles in which no instruction gets through the core.
    let can_retire = base.word(Frame::Cycle(deepest + 1), system.retired)[0] != Bit::FALSE;
    if system.design.xlen().is_some() && !can_retire {
        return None;
    }
    for depth in 1..=deepest {
        if prover.step.gates.all.len() > MOST_GATES || board.has_counterexample() {
            break;
        }
        weed(&mut base, &mut lemmas, depth - 1)?;
        for claim in &system.claims {
            let fails = prover.step.bit(depth - 1, claim.fails);
            prover.step.require(!fails);
        }
        if let Some(lemmas) = prover.attempt(depth, lemmas.clone())? {
            board.lower_horizon(depth - 1);
            return Some(Induction { depth, lemmas, distinct: prover.distinct });
        }
    }
    None
}

/// Drops the lemmas that can be false in this cycle after reset. `None` if the solver gives up.
fn weed(base: &mut Unrolling, lemmas: &mut Vec<Term>, cycle: u32) -> Option<()> {
    loop {
        let bits: Vec<_> = lemmas.iter().map(|&lemma| base.bit(cycle, lemma)).collect();
        let all = base.gates.all(&bits);
        match base.solve(&[!all], CONFLICTS) {
            Answer::Impossible => return Some(()),
            Answer::Undecided => return None,
            Answer::Possible => lemmas.retain(|&lemma| base.value(Frame::Cycle(cycle), lemma) == 1),
        }
    }
}

struct Prover<'a> {
    system: &'a System<'a>,
    state: Vec<Latch>,
    step: Unrolling,
    distinct: Vec<(u32, u32)>,
}

impl Prover<'_> {
    /// The lemmas with which the step goes through, if it does. The outer `None` is for giving up.
    fn attempt(&mut self, depth: u32, mut lemmas: Vec<Term>) -> Option<Option<Vec<Term>>> {
        // What has been shown under the present lemmas.
        let mut shown = 0;
        loop {
            let assumed = (0..depth)
                .cartesian_product(&lemmas)
                .map(|(cycle, &lemma)| self.step.bit(cycle, lemma));
            let mut question: Vec<Bit> = assumed.collect();
            question.push(match shown {
                0 => {
                    let hold: Vec<_> =
                        lemmas.iter().map(|&lemma| self.step.bit(depth, lemma)).collect();
                    !self.step.gates.all(&hold)
                }
                // The last claims are the likeliest to need a deeper induction.
                _ => match self.system.claims.iter().rev().nth(shown - 1) {
                    Some(claim) => self.step.bit(depth, claim.fails),
                    None => return Some(Some(lemmas)),
                },
            });
            match self.step.solve(&question, CONFLICTS) {
                Answer::Undecided => return None,
                Answer::Impossible => shown += 1,
                Answer::Possible if self.forbid_repeats(depth) => {}
                Answer::Possible if shown > 0 => return Some(None),
                Answer::Possible => {
                    lemmas.retain(|&lemma| self.step.value(Frame::Cycle(depth), lemma) == 1)
                }
            }
        }
    }

    /// Whether the latest solution repeats a state, which it then no longer can.
    fn forbid_repeats(&mut self, depth: u32) -> bool {
        let bits = |cycle| {
            self.state
                .iter()
                .flat_map(|it| self.step.word(Frame::Cycle(cycle), it.symbol))
                .collect()
        };
        let states: Vec<Vec<Bit>> = (0..=depth).map(bits).collect();
        let values: Vec<Vec<bool>> = states
            .iter()
            .map(|bits| bits.iter().map(|&bit| self.step.holds(bit)).collect())
            .collect();
        let repeats: Vec<(usize, usize)> = (0..values.len())
            .tuple_combinations()
            .filter(|&(a, b): &(usize, usize)| values[a] == values[b])
            .collect();
        for &(a, b) in &repeats {
            let same = self.step.gates.equal(&states[a], &states[b]);
            self.step.require(!same);
            self.distinct.push((a as u32, b as u32));
        }
        !repeats.is_empty()
    }
}

impl Induction {
    /// The base case and the step, on words, for a solver that shares nothing with this one.
    pub fn certificate(&self, system: &System, title: &str) -> Certificate {
        let (mut certificate, state) = (Certificate::new(title), state(system));
        let primed: Vec<_> = state
            .iter()
            .enumerate()
            .map(|(at, it)| Term::symbol(&format!("next{at}@certificate"), it.symbol.width()))
            .collect();
        let becomes = |value: fn(&Latch) -> Term| {
            Term::all(state.iter().zip(&primed).map(|(it, new)| new.equal(value(it))))
        };
        let reset = certificate.define(
            "reset",
            "the state that reset leaves, from any at all",
            becomes(|it| it.start),
        );
        let edge = certificate.define(
            "edge",
            "one clock edge of the core, and of what watches it",
            becomes(|it| it.next),
        );
        let right = claims_hold(system).and(Term::all(self.lemmas.iter().copied()));
        let right = certificate.define(
            "right",
            "no claim fails in this cycle, and each lemma holds",
            right,
        );

        // Frame 0 is that of reset.
        let timed =
            |symbol: Term, frame: u32| Term::symbol(&format!("c{frame}_{symbol}"), symbol.width());
        let at = |term: Term, frame: u32| {
            let mut names: TermMap<Term> =
                symbols([term]).into_iter().map(|it| (it, timed(it, frame))).collect();
            names.extend(
                primed
                    .iter()
                    .zip(&state)
                    .map(|(&new, latch)| (new, timed(latch.symbol, frame + 1))),
            );
            term.substitute(|part| names.get(&part).copied())
        };
        let run =
            |cycles: u32| (1..=cycles).flat_map(move |frame| [at(right, frame), at(edge, frame)]);
        for cycle in 0..self.depth {
            let question: Vec<_> =
                run(cycle).chain([at(reset, 0), at(right, cycle + 1).not()]).collect();
            certificate
                .add(&format!("nothing first fails in cycle {cycle} after reset"), &question);
        }
        let differ = |&(a, b): &(u32, u32)| {
            Term::any(
                state.iter().map(|it| timed(it.symbol, a + 1).not_equal(timed(it.symbol, b + 1))),
            )
        };
        let question: Vec<_> = run(self.depth)
            .chain(self.distinct.iter().map(differ))
            .chain([at(right, self.depth + 1).not()])
            .collect();
        let shows = format!(
            "nothing fails after {} right cycles in a row, on a run that repeats no state",
            self.depth
        );
        certificate.add(&shows, &question);
        certificate
    }
}
