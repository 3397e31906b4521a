//! The products that are worth trying: ways to write the two sides as graphs, each with its plans.

use super::bench::{Bench, Form};
use crate::Request;
use crate::engines::TURN;
use crate::product::align::{Aligner, Plan};
use crate::product::fuse::fused;
use crate::product::graph::{Graph, Trace};
use crate::product::proof::STEPS_IN_A_SAMPLE;
use crate::product::world::extended;
use crate::product::{inputs, recursion};
use crate::task::Task;
use itertools::Itertools;
use std::cmp::Ordering;
use std::rc::Rc;
use strata_property::Goal;
use strata_smt::Solution;

const SAMPLES_TO_ALIGN: usize = 24;
const MOST_SWEPT: usize = 24;

/// The likeliest come first.
pub fn plans(bench: &mut Bench, sweep: &[Rc<Solution>]) -> Vec<(Rc<Form>, Plan)> {
    bench.solver.set_query_limit(TURN);
    let loops = bench.sides.lifted.each_ref().map(|own| {
        Graph::of_side(&own.ml)
            .or_else(|| recursion::as_loop(own, &mut bench.normaliser, &mut bench.solver))
    });
    let mut plans = Vec::new();
    if let Some(form) = (0..2).find_map(|side| reflected(bench, side, loops[1 - side].as_ref()?)) {
        let plan = Plan::in_turn(&form.graphs);
        plans.push((Rc::new(form), plan));
    }
    let [Some(left), Some(right)] = loops else { return plans };
    if left.end() == 1 && right.end() == 1 {
        return plans;
    }
    let lengths = [&left, &right].map(|graph| graph.run(sweep, STEPS_IN_A_SAMPLE));
    let telling =
        (0..sweep.len()).unique_by(|&index| [0, 1].map(|side| lengths[side][index].len()));
    let swept = telling.map(|index| sweep[index].clone()).take(MOST_SWEPT).collect_vec();
    let count = swept.len();
    bench.question.samples.splice(0..0, swept);
    let merged = match left.end().cmp(&right.end()) {
        _ if bench.sides.lifted.iter().any(|own| own.findings.has_events()) => None,
        Ordering::Greater => fused(&left).map(|left| [left, right.clone()]),
        Ordering::Less => fused(&right).map(|right| [left.clone(), right]),
        Ordering::Equal => None,
    };
    let (mut own, merged) = (
        aligned(bench, [left, right], count),
        merged.map(|graphs| aligned(bench, graphs, count).remove(0)),
    );
    own.splice(1..1, merged.into_iter().chain(plans));
    own
}

/// The first `swept` samples are always used.
fn aligned(bench: &Bench, graphs: [Graph; 2], swept: usize) -> Vec<(Rc<Form>, Plan)> {
    let [left, right] =
        graphs.each_ref().map(|graph| graph.run(&bench.question.samples, STEPS_IN_A_SAMPLE));
    // Runs that go where few others do say most.
    let places = |runs: &(Trace, Trace)| {
        let of_side = |side: usize, trace: &Trace| {
            trace.iter().filter_map(|visit| Some((side, visit.edge?))).unique().collect_vec()
        };
        [of_side(0, &runs.0), of_side(1, &runs.1)].concat()
    };
    let mut runs = left.into_iter().zip(right).collect_vec();
    let popularity = runs.iter().flat_map(places).counts();
    let rarity = |runs: &(Trace, Trace)| places(runs).iter().map(|place| popularity[place]).min();
    runs[swept..].sort_by_cached_key(rarity);
    let chosen = runs.into_iter().take(swept + SAMPLES_TO_ALIGN);
    let traces = <[_; 2]>::from(chosen.unzip::<_, _, Vec<_>, Vec<_>>());
    let plans = Aligner::new(&graphs, &traces, &inputs::counts(bench.pair)).plans();
    let form = Rc::new(Form { graphs, task: None });
    plans.into_iter().map(|plan| (form.clone(), plan)).collect()
}

/// Both sides, where one is a pure recursive function that the other's invariants may then call.
fn reflected(bench: &Bench, side: usize, other: &Graph) -> Option<Form> {
    let (Task { program, model, function, sysroot, .. }, lifted) =
        (&bench.pair.tasks[side], &bench.sides.lifted[side]);
    (lifted.ml.procedures.len() > 1 && other.end() > 1).then_some(())?;
    // The precondition may call the other side's function of this name, and one name has one definition.
    let mut called = bench.pair.comparison.requires.iter().flat_map(|own| own.calls());
    called.all(|name| name != function.name).then_some(())?;
    let request = Request::new(program.clone(), model.clone(), function.clone(), Goal::Terminates);
    let request = Request { sysroot: sysroot.clone(), ..request };
    let control = bench.control.with_timeout(4 * TURN);
    let mut task = Task::new(&request, &control).ok()?;
    crate::prepare::reflect::function(&mut task.definitions, &function.name, &request, &control)
        .ok()?;
    let arguments = bench.pair.arguments(side).into_iter().zip(&function.signature.parameters);
    let arguments: Option<Vec<_>> =
        arguments.map(|(value, own)| Some(value.resize(64, own.ty.integer()?.1))).collect();
    let result = task.definitions.call(&function.name, &arguments?).ok()?.truncate(model.xlen());
    let graph = recursion::as_function(lifted, extended(result, &function.signature.result))?;
    let graphs = if side == 0 { [graph, other.clone()] } else { [other.clone(), graph] };
    Some(Form { graphs, task: Some(task) })
}
