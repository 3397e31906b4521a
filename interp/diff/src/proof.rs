//! Proves that two models do the same for one encoding.
//!
//! Register numbers are known and immediates are symbols. Each model's summary becomes a list of
//! named terms over shared symbols. Equal terms are one node, so the solver sees only what the
//! models say in different ways, and with registers renamed in order of use it sees that once.

use std::collections::{BTreeMap, BTreeSet};

use strata_isa::{AccessKind, NoSummary, Slot, SlotKind, Summary};
use strata_smt::{Solution, Solver};
use strata_term::{Op, Substitution, Term, TermMap, post_order};

use crate::form::Form;
use crate::{Difference, Outcome, Pair, Side};

/// Whether an instruction completes, and what it does if so.
struct Behaviour {
    completes: Term,
    effects: BTreeMap<String, Term>,
    /// The condition under which the comparison is meant.
    assumed: Term,
    /// Where the model needs known values, so that not completing is no sign of a trap.
    undecided: Term,
}

pub(crate) fn compare(pair: &Pair, form: &Form, solver: &mut Solver) -> Outcome {
    let outcome = |word| {
        compare_word(
            pair,
            with_unknown_bits(word, form.immediate_bits()),
            form.encoding.length,
            solver,
        )
    };
    let mut outcomes = form.variants().into_iter().map(outcome);
    outcomes.find(|outcome| !matches!(outcome, Outcome::Proved)).unwrap_or(Outcome::Proved)
}

fn with_unknown_bits(word: u32, unknown: u32) -> Term {
    let bits: Vec<_> = (0..32).rev().collect();
    let piece = |run: &[u32]| {
        let source = if unknown >> run[0] & 1 == 1 {
            Term::symbol("word", 32)
        } else {
            Term::constant(32, word.into())
        };
        source.extract(run[0], run[run.len() - 1])
    };
    let pieces = bits.chunk_by(|a, b| unknown >> a & 1 == unknown >> b & 1).map(piece);
    pieces.reduce(Term::concat).expect("a word has bits")
}

fn compare_word(pair: &Pair, word: Term, length: u8, solver: &mut Solver) -> Outcome {
    let [ours, theirs] = match pair.each_ref().map(|side| Behaviour::of(side, word, length)) {
        [Ok(ours), Ok(theirs)] => [ours, theirs],
        [Err(reason), _] | [_, Err(reason)] => {
            return Outcome::Unknown(format!("there is no summary: {reason}"));
        }
    };
    let outputs = outputs(&pair[0], &ours, &theirs);
    let differs = |(_, a, b): &(String, Option<Term>, Option<Term>)| match a.zip(*b) {
        Some((a, b)) if a.width() == b.width() => a.not_equal(b),
        _ => Term::TRUE,
    };
    let effects_differ = ours.completes.and(Term::any(outputs.iter().map(differs)));
    let question =
        sliced_early(ours.assumed.and(ours.completes.xor(theirs.completes).or(effects_differ)));
    let answer = match solver.solve(&[renamed(question)]) {
        Ok(Some(_)) => solver.solve(&[question]),
        other => other,
    };
    match answer {
        Ok(None) => Outcome::Proved,
        Ok(Some(solution)) if solution.holds(ours.undecided.or(theirs.undecided)) => {
            Outcome::Unknown("a model needs to know the operands".into())
        }
        Ok(Some(solution)) => {
            Outcome::Differs(counterexample(&pair[0], word, [&ours, &theirs], &outputs, &solution))
        }
        Err(reason) => Outcome::Unknown(reason.to_string()),
    }
}

/// Each effect of either model. A register that only one of them writes keeps its value in the other.
fn outputs(
    side: &Side,
    ours: &Behaviour,
    theirs: &Behaviour,
) -> Vec<(String, Option<Term>, Option<Term>)> {
    let names: BTreeSet<_> = ours.effects.keys().chain(theirs.effects.keys()).collect();
    let output = |name: &String| {
        let kept = side.model.slot(name).map(|slot| input(side, slot));
        (
            name.clone(),
            ours.effects.get(name).copied().or(kept),
            theirs.effects.get(name).copied().or(kept),
        )
    };
    names.into_iter().map(output).collect()
}

/// Takes bits from the parts of each choice and exclusive or, and not from the whole. Z3 would do that
/// itself, without sharing, and so never get through the rows of a carry-less product.
fn sliced_early(question: Term) -> Term {
    question.substitute(|part| {
        let (Op::Extract { low }, &[whole]) = (part.op(), part.args()) else { return None };
        let mut slices = TermMap::<Term>::default();
        for term in post_order([whole]).into_iter().filter(|it| it.width() == whole.width()) {
            let slice = match (term.op(), term.args()) {
                (Op::Select, &[condition, a, b]) => condition.select(slices[&a], slices[&b]),
                (Op::Xor, &[a, b]) => slices[&a].xor(slices[&b]),
                _ => term.extract(low + part.width() - 1, low),
            };
            slices.insert(term, slice);
        }
        Some(slices[&whole])
    })
}

/// Symbols numbered as they are met, so that other registers ask a question that is already answered.
fn renamed(question: Term) -> Term {
    let names: TermMap<usize> = question.leaves().into_iter().zip(0..).collect();
    question.substitute(|part| Some(Term::symbol(&format!("v{}", names.get(&part)?), part.width())))
}

fn counterexample(
    side: &Side,
    word: Term,
    both: [&Behaviour; 2],
    outputs: &[(String, Option<Term>, Option<Term>)],
    solution: &Solution,
) -> Difference {
    let show = |term: Option<Term>| {
        term.map_or("absent".into(), |term| format!("{:#x}", solution.value(term)))
    };
    let mut difference = Difference::at(side, solution.value(word) as u32);
    let mut involved = Vec::new();
    let [ours, theirs] = both
        .map(|behaviour| if solution.holds(behaviour.completes) { "completes" } else { "traps" });
    if ours == theirs {
        for (name, ours, theirs) in
            outputs.iter().filter(|(_, ours, theirs)| show(*ours) != show(*theirs))
        {
            involved.extend(ours.iter().chain(theirs));
            difference.outputs.push((name.clone(), show(*ours), show(*theirs)));
        }
    } else {
        involved.extend(both.map(|behaviour| behaviour.completes));
        difference.outputs.push(("the instruction".into(), ours.into(), theirs.into()));
    }
    let named = |part: Term| match part.op() {
        Op::Symbol(name) if name != "word" => Some((
            name.into(),
            show(Some(side.model.slot(name).map_or(part, |slot| input(side, slot)))),
        )),
        _ => None,
    };
    difference.inputs = post_order(involved).into_iter().filter_map(named).collect();
    difference
}

/// The reservation is the address of 8 aligned bytes, whatever a model keeps in the low bits.
fn significant(name: &str, value: Term) -> Term {
    if name == "reservation" { value.zero_extend(64).and(Term::word(!7)) } else { value }
}

fn input(side: &Side, slot: Slot) -> Term {
    let info = side.model.slot_info(slot);
    match info.kind {
        SlotKind::Pc => Term::symbol("pc", info.width).and(Term::constant(info.width, !1)),
        _ if info.name == "reservation" => {
            significant(&info.name, Term::symbol(&info.name, side.model.xlen()))
        }
        _ => Term::symbol(&info.name, info.width),
    }
}

impl Behaviour {
    fn of(side: &Side, word: Term, length: u8) -> Result<Self, NoSummary> {
        let (summary, undecided) = match side.model.summarise_traps(&side.hart, word, length) {
            Err(NoSummary::Traps) => {
                return Ok(Self {
                    completes: Term::FALSE,
                    effects: BTreeMap::new(),
                    assumed: Term::TRUE,
                    undecided: Term::FALSE,
                });
            }
            other => other?,
        };
        let mut shared = Substitution::new(|part: Term| match part.op() {
            Op::Register(slot) => Some(input(side, Slot(slot)).resize(part.width(), false)),
            Op::Loaded(index) => {
                Some(Term::symbol(&format!("value of access {}", index + 1), part.width()))
            }
            _ => None,
        });
        let effects = effects(side, &summary)
            .into_iter()
            .map(|(name, term)| (name, shared.apply(term)))
            .collect();
        let atomics = summary
            .accesses
            .iter()
            .filter(|access| !matches!(access.kind, AccessKind::Load | AccessKind::Store));
        let aligned = atomics.map(|access| {
            access.address.and(Term::word((access.size - 1).into())).equal(Term::word(0))
        });
        Ok(Self {
            completes: shared.apply(summary.guard),
            effects,
            assumed: shared.apply(Term::all(aligned)),
            undecided: shared.apply(undecided),
        })
    }
}

fn effects(side: &Side, summary: &Summary) -> Vec<(String, Term)> {
    let name = |slot| side.model.slot_info(slot).name.clone();
    let mut effects = vec![("pc".to_owned(), summary.next_pc)];
    effects.extend(
        summary.writes.iter().map(|&(slot, value)| (name(slot), significant(&name(slot), value))),
    );
    let retired = summary.counters.iter().find(|counter| name(counter.0) == "instret");
    effects
        .push(("instructions retired".into(), Term::word(retired.map_or(0, |counter| counter.1))));
    for (number, access) in (1..).zip(&summary.accesses) {
        let happens = summary.guard.implies(access.condition);
        let parts = [
            ("address", Some(access.address)),
            ("size", Some(Term::word(access.size.into()))),
            ("value stored", access.value),
        ];
        for (what, value) in parts {
            effects.extend(value.map(|value| {
                (format!("{what} of access {number}"), happens.select(value, value.like(0)))
            }));
        }
    }
    effects.push(("pairs of accesses ordered".into(), Term::word(ordered_pairs(summary))));
    effects
}

/// A bit for each of write-write, write-read, read-write and read-read that a fence orders.
fn ordered_pairs(summary: &Summary) -> u64 {
    let pairs = summary.fences.iter().map(|fence| {
        let after = u64::from(fence.after & 3);
        u64::from(fence.before & 1) * after + u64::from(fence.before & 2) * 2 * after
    });
    pairs.fold(0, |all, pairs| all | pairs)
}
