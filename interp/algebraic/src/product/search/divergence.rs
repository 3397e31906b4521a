//! Looking for an input on which one side ends and the other never does. No run can show that, so
//! it is put to the prover, of each side by itself with the arguments filled in.

use super::bench::Bench;
use super::runs::{Runs, SHORT_RUN};
use crate::engines::TURN;
use crate::infer::Effort;
use crate::product::graph::{Claim, Graph, Purpose};
use crate::product::inputs;
use crate::product::proof::{Attempt, Prover, Question};
use crate::product::verdict::Verdict;
use itertools::Itertools;
use std::ops::ControlFlow;
use std::rc::Rc;
use strata_base::Control;
use strata_smt::Solution;
use strata_term::{Term, TermMap};

/// Of the smallest unfinished inputs, and of those with a count at the edge of its type.
const CANDIDATES: usize = 3;

pub fn find(bench: &mut Bench, runs: &mut Runs, control: &Control) -> ControlFlow<Verdict> {
    let (pair, lifted) = (bench.pair, &bench.sides.lifted);
    let graphs =
        lifted.each_ref().map(|own| Graph::of_side(&own.ml).filter(|_| !own.findings.has_events()));
    let [Some(left), Some(right)] = graphs else { return ControlFlow::Continue(()) };
    let (graphs, counts) = ([left, right], inputs::counts(pair));
    let extremes = |input: &Rc<Solution>| {
        let is_extreme = |count: &&Term| {
            let value = input.evaluate(**count);
            [value, value.not()].contains(&value.like(1 << (value.width() - 1))) || value.is_ones()
        };
        counts.iter().filter(is_extreme).count()
    };
    let smallest = runs
        .unfinished
        .iter()
        .sorted_by_key(|input| inputs::magnitude(pair, input))
        .take(CANDIDATES);
    let extreme = runs.unfinished.iter().filter(|input| extremes(input) > 0).take(CANDIDATES);
    bench.solver.set_control(control);
    for input in smallest.chain(extreme).cloned().collect_vec() {
        let Some(returns) = runs.replayer.returns(&input, SHORT_RUN, control) else { continue };
        for endless in (0..2).filter(|&side| !returns[side] && control.check().is_ok()) {
            // An access may fault, and then both might end with a trap.
            let other = 1 - endless;
            let may_differ = returns[other] || lifted[endless].findings.addresses.is_empty();
            if may_differ
                && holds(bench, &graphs[endless], &input, Fate::NeverEnds)
                && (returns[other] || holds(bench, &graphs[other], &input, Fate::Ends))
            {
                let mut outcomes = [
                    "is proved never to return",
                    if returns[other] { "returns" } else { "is proved to end" },
                ];
                outcomes.swap(0, endless);
                let found = runs.replayer.proved_difference(&input, outcomes.map(str::to_owned));
                found.map_or(ControlFlow::Continue(()), |found| {
                    ControlFlow::Break(Verdict::Unsafe(found))
                })?;
            }
        }
    }
    ControlFlow::Continue(())
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Ends,
    NeverEnds,
}

/// Whether a side meets this fate on the input's arguments, whatever memory holds.
fn holds(bench: &mut Bench, side: &Graph, input: &Rc<Solution>, fate: Fate) -> bool {
    let arguments = bench.pair.inputs.iter().flat_map(|own| own.value.leaves());
    let values: TermMap<Term> = arguments.map(|symbol| (symbol, input.evaluate(symbol))).collect();
    let mut graph = Graph::default();
    for node in &side.nodes[..side.end()] {
        let mut node = node.with(&values, &mut bench.normaliser);
        let endings = node.edges.extract_if(.., |edge| edge.to == side.end()).collect_vec();
        let claim =
            |fails| Claim { fails, shows: "it never returns".to_owned(), purpose: Purpose::Alike };
        node.claims.extend(
            endings.iter().filter(|_| fate == Fate::NeverEnds).map(|edge| claim(edge.when)),
        );
        // The prover ranks the loops in which only one side moves.
        node.edges.iter_mut().for_each(|edge| edge.moves = [true, fate == Fate::NeverEnds]);
        node.watched.clear();
        graph.nodes.push(node);
    }
    let samples = vec![input.clone()];
    let question = Question {
        requires: Term::TRUE,
        of_probe: Term::TRUE,
        inputs: Vec::new(),
        pointers: Vec::new(),
        samples,
    };
    let (task, Bench { normaliser, solver, .. }) = (&bench.pair.tasks[0], bench);
    let mut prover =
        Prover { task, question: &question, normaliser, solver, effort: Effort::Plain, turn: TURN };
    matches!(prover.prove::<()>(&graph, &mut |_, _, _| None), Ok(Attempt::Proved))
}
