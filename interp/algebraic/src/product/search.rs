//! Deciding one comparison, by giving runs, products and unrollings turns of growing length.

use super::align::{Aligner, Plan};
use super::fuse::fused;
use super::graph::Graph;
use super::image::contents_of;
use super::inputs::{self, Maker};
use super::normal::Normaliser;
use super::pair::{Comparison, Pair, heap};
use super::proof::{Attempt, Prover, Question, STEPS_IN_A_SAMPLE};
use super::recursion;
use super::replay::{Compared, Difference, Replayer};
use super::sides::{Assumed, Sides};
use super::weave::Weaver;
use super::world::{extended, probe};
use crate::engines::{Findings, TURN};
use crate::infer::Effort;
use crate::ml::Block;
use crate::sample::landmarks;
use crate::task::Task;
use crate::text::counted;
use crate::{ProveError, Request};
use itertools::Itertools;
use std::cmp::Ordering;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;
use std::time::{Duration, Instant};
use strata_base::{Control, Undecided};
use strata_property::Goal;
use strata_smt::{GaveUp, Solution, Solver, conjuncts};
use strata_term::{Term, post_order};

/// The instructions that each input gets at first, and then if it has not finished.
const SHORT_RUN: u64 = 1 << 13;
const LONG_RUNS: [(u64, usize); 2] = [(1 << 20, 96), (1 << 25, 12)];
/// The same for an input that a failed proof points to, and how many more for each unit of its size.
const SUSPECT_RUN: u64 = 1 << 20;
const INSTRUCTIONS_PER_UNIT: u64 = 400;
const SUSPECT_SIZES: [u64; 5] = [1 << 3, 1 << 8, 1 << 14, 1 << 18, 1 << 22];
/// So many inputs are run before the first try at a proof.
const FIRST_INPUTS: usize = 64;
const SAMPLES: usize = 32;
const FIRST_DEPTH: usize = 4;
const GREATEST_DEPTH: usize = 1 << 12;
/// How many turns one try at a proof may take.
const TURNS_PER_TRY: u32 = 4;

pub struct Equivalence {
    pub method: String,
    pub assumptions: Vec<String>,
    /// The bytes of each side's image on which the proof rests, unless they are not known.
    pub(super) footprint: Option<[Vec<Range<u64>>; 2]>,
}

pub type Verdict = strata_base::Verdict<Equivalence, Box<Difference>>;

/// With `assumed`, this is one step of an induction on the depth of recursion.
pub fn decide(
    pair: &Pair,
    assumed: Option<&Assumed>,
    control: &Control,
) -> Result<Verdict, ProveError> {
    let mut solver = Solver::new(control);
    let wishes = [inputs::placed(pair).and(typical(pair)), inputs::placed(pair), Term::TRUE];
    let known = match wishes
        .into_iter()
        .find_map(|wish| solver.solve(&[pair.requires, wish]).transpose())
    {
        Some(Ok(known)) => known,
        Some(Err(why)) => return Ok(Verdict::unknown(why)),
        None => return Err(ProveError::Unsatisfiable(pair.comparison.requires.iter().join(""))),
    };
    let plain =
        Maker::new(pair, &[], false, Vec::new()).inputs(pair.requires, &known, Some(SAMPLES));
    let lifted = Sides::lift(pair, assumed.unwrap_or(&Assumed::default()), &plain, control);
    let sides = lifted.as_ref().ok();
    let mut search = Search {
        pair,
        sides,
        control,
        replayer: Replayer::new(pair, sides)?,
        findings: Findings::default(),
        returning: Vec::new(),
        unfinished: Vec::new(),
        agreed: 0,
        bound: 0,
    };
    search.findings.reasons.extend(lifted.as_ref().err().cloned());
    Ok(search.run(known, assumed.is_some()).break_value().unwrap_or_else(|| search.undecided()))
}

/// Counts are small and positive, so that an address made from one lies inside its object.
fn typical(pair: &Pair) -> Term {
    let is_small = |count: Term| count.sub(count.like(2)).ule(count.like(3));
    Term::all(inputs::counts(pair).into_iter().filter(|count| count.maximum() > 1).map(is_small))
}

struct Search<'a> {
    pair: &'a Pair,
    sides: Option<&'a Sides>,
    control: &'a Control,
    replayer: Replayer<'a>,
    findings: Findings,
    /// The inputs on which both sides soon return, and those on which one runs on.
    returning: Vec<Rc<Solution>>,
    unfinished: Vec<Rc<Solution>>,
    agreed: usize,
    /// The sides agree on every run of at most this many steps from loop to loop.
    bound: usize,
}

/// One way to look for a proof.
struct Try<'a> {
    graphs: &'a [Graph; 2],
    /// It has the functions that the graphs may call.
    task: &'a Task,
    plan: Plan,
    effort: Effort,
}

/// Why a try gave no verdict.
#[derive(PartialEq)]
enum Setback {
    /// The only thing wrong is that its plan leaves some runs out.
    Uncovered,
    Hurried,
    Failed,
}

/// What all tries have in common.
struct Workbench {
    question: Question,
    normaliser: Normaliser,
    solver: Solver,
}

impl<'a> Search<'a> {
    fn run(&mut self, mut known: Solution, is_step: bool) -> ControlFlow<Verdict> {
        let (pair, lifted) = (self.pair, self.sides.into_iter().flat_map(|sides| &sides.lifted));
        let globals = self.sides.map_or(&[][..], |sides| &sides.globals);
        // The precondition speaks of a global's bytes, and the programs of its cells.
        let mut requires = pair.requires;
        for global in globals
            .iter()
            .filter(|own| pair.required_objects.iter().any(|object| object.name == own.object.name))
        {
            let Some(bytes) = &global.bytes else { continue };
            let held = contents_of(&global.object.name)
                .read(Term::word(bytes.start), global.symbol().width() / 8);
            known.set(global.symbol(), known.evaluate(held));
            requires = requires.and(global.symbol().equal(held));
        }
        let terms =
            lifted.clone().flat_map(|own| &own.ml.blocks).flat_map(Block::terms).chain([requires]);
        let has_calls = is_step || lifted.clone().any(|own| !own.findings.outside_calls.is_empty());
        let inputs = Maker::new(pair, globals, has_calls, landmarks(terms).into_iter().collect())
            .inputs(requires, &known, None);
        let (first, rest) = inputs.split_at(inputs.len().min(FIRST_INPUTS));
        self.control.report("running both sides", 0, None);
        self.try_inputs(first, SHORT_RUN, &self.control.with_timeout(4 * TURN))?;
        let flaw = self.sides.and_then(|sides| sides.flaw(pair));
        self.findings.reasons.extend(flaw.clone());
        match self.sides.filter(|_| flaw.is_none()) {
            Some(sides) => {
                self.take_turns(sides, self.workbench(sides, requires), rest, is_step)?
            }
            None => self.try_inputs(rest, SHORT_RUN, self.control)?,
        }
        LONG_RUNS.into_iter().try_for_each(|runs| self.run_longer(runs, self.control))
    }

    fn take_turns(
        &mut self,
        sides: &Sides,
        mut bench: Workbench,
        mut inputs: &[Rc<Solution>],
        is_step: bool,
    ) -> ControlFlow<Verdict> {
        let is_recursive = sides.lifted.iter().any(|own| own.ml.procedures.len() > 1);
        if is_recursive && !is_step {
            self.try_inputs(
                std::mem::take(&mut inputs),
                SHORT_RUN,
                &self.control.with_timeout(2 * TURN),
            )?;
            self.induce_on_recursion(sides)?;
        }
        bench.solver.set_query_limit(TURN);
        let loops = sides.lifted.each_ref().map(|own| {
            Graph::of_side(&own.ml)
                .or_else(|| recursion::as_loop(own, &mut bench.normaliser, &mut bench.solver))
        });
        let reflected =
            (0..2).find_map(|side| self.reflect(sides, side, loops[1 - side].as_ref()?));
        let loops = loops[0].clone().zip(loops[1].clone()).map(<[_; 2]>::from);
        let has_events = sides.lifted.iter().any(|own| own.findings.has_events());
        let merged = loops.as_ref().filter(|_| !has_events).and_then(|[left, right]| {
            match left.end().cmp(&right.end()) {
                Ordering::Greater => Some([fused(left)?, right.clone()]),
                Ordering::Less => Some([left.clone(), fused(right)?]),
                Ordering::Equal => None,
            }
        });
        let mut plans = Vec::new();
        if let Some(graphs) =
            loops.as_ref().filter(|graphs| graphs.iter().any(|graph| graph.end() > 1))
        {
            plans.extend(
                self.plans(&bench, graphs)
                    .into_iter()
                    .map(|plan| (graphs, &self.pair.tasks[0], plan)),
            );
        }
        if let Some(graphs) = &merged {
            plans.insert(1, (graphs, &self.pair.tasks[0], self.plans(&bench, graphs).remove(0)));
        }
        if let Some((graphs, task)) = &reflected {
            plans.insert(plans.len().min(1), (graphs, task, Plan::in_turn(graphs)));
        }
        let mut depth = Some(if plans.is_empty() && !is_recursive { 1 } else { FIRST_DEPTH });
        let tries = Effort::ALL.into_iter().cartesian_product(plans);
        let mut tries = tries
            .map(|(effort, (graphs, task, plan))| Try { graphs, task, plan, effort })
            .collect_vec();
        let (mut turn, mut long_runs) = (TURN, LONG_RUNS.into_iter());
        while self.control.check().is_ok() && (!tries.is_empty() || depth.is_some()) {
            let (mut plain, rich): (Vec<_>, Vec<_>) =
                tries.drain(..).partition(|own| own.effort <= Effort::Nonlinear);
            let others = plain.split_off(plain.len().min(1));
            tries.extend(self.try_all(&mut bench, plain, turn)?);
            let is_all_left = tries.is_empty() && others.is_empty() && rich.is_empty();
            let share =
                if is_all_left && inputs.is_empty() { 8 * turn } else { turn / TURNS_PER_TRY };
            depth = self.unroll(&mut bench, sides, depth, share)?;
            self.try_inputs(
                std::mem::take(&mut inputs),
                SHORT_RUN,
                &self.control.with_timeout(2 * TURN),
            )?;
            tries.extend(self.try_all(&mut bench, others, turn)?);
            long_runs
                .next()
                .into_iter()
                .try_for_each(|runs| self.run_longer(runs, &self.control.with_timeout(turn)))?;
            tries.extend(self.try_all(&mut bench, rich, turn)?);
            turn = turn.saturating_mul(2);
        }
        ControlFlow::Continue(())
    }

    fn run_longer(
        &mut self,
        (limit, most): (u64, usize),
        control: &Control,
    ) -> ControlFlow<Verdict> {
        let inputs = self.unfinished.drain(..most.min(self.unfinished.len())).collect_vec();
        self.try_inputs(&inputs, limit, control)
    }

    /// Both sides, where one is a pure recursive function that the other's invariants may then call.
    fn reflect(&self, sides: &Sides, side: usize, other: &Graph) -> Option<([Graph; 2], Task)> {
        let (own, lifted) = (&self.pair.tasks[side], &sides.lifted[side]);
        (lifted.ml.procedures.len() > 1 && other.end() > 1).then_some(())?;
        let request = Request::new(
            own.program.clone(),
            own.model.clone(),
            own.function.clone(),
            Goal::Terminates,
        );
        let (request, control) = (
            Request { sysroot: own.sysroot.clone(), ..request },
            self.control.with_timeout(2 * TURN),
        );
        let (mut task, name) = (Task::new(&request, &control).ok()?, &own.function.name);
        crate::prepare::reflect::function(&mut task.definitions, name, &request, &control).ok()?;
        let signature = &own.function.signature;
        let arguments = self.pair.arguments(side).into_iter().zip(&signature.parameters);
        let arguments = arguments.map(|(value, own)| Some(value.resize(64, own.ty.integer()?.1)));
        let result = task.definitions.call(name, &arguments.collect::<Option<Vec<_>>>()?).ok()?;
        let graph = recursion::as_function(
            lifted,
            extended(result.truncate(own.model.xlen()), &signature.result),
        )?;
        Some((if side == 0 { [graph, other.clone()] } else { [other.clone(), graph] }, task))
    }

    fn try_inputs(
        &mut self,
        inputs: &[Rc<Solution>],
        limit: u64,
        control: &Control,
    ) -> ControlFlow<Verdict> {
        for input in inputs {
            if control.check().is_err() {
                self.unfinished.push(input.clone());
                continue;
            }
            match self.replayer.compare(input, limit, control) {
                Compared::Different(found) => return ControlFlow::Break(Verdict::Unsafe(found)),
                Compared::Same(returns) => {
                    self.agreed += 1;
                    self.returning.extend(returns.then(|| input.clone()));
                }
                Compared::Open => self.unfinished.push(input.clone()),
            }
        }
        ControlFlow::Continue(())
    }

    fn workbench(&self, sides: &Sides, requires: Term) -> Workbench {
        let pair = self.pair;
        // Code that never mentions an address of its own cannot tell whether a pointer is near one.
        let parts =
            post_order(sides.lifted.iter().flat_map(|own| &own.ml.blocks).flat_map(Block::terms));
        let has_addresses = parts
            .iter()
            .filter_map(|part| part.as_u64())
            .any(|at| pair.images.iter().any(|own| own.contains(at)));
        let requires = Term::all(
            conjuncts(requires)
                .into_iter()
                .filter(|part| has_addresses || !pair.apartness.contains(part)),
        );
        let arguments = pair.inputs.iter().flat_map(|input| input.value.leaves());
        let inputs =
            arguments.chain(sides.globals.iter().map(|global| global.symbol())).chain([heap()]);
        let others = self.unfinished.iter().take(SAMPLES / 8);
        let question = Question {
            requires,
            of_probe: Term::all(pair.buffers.iter().map(|buffer| buffer.contains(probe()).not())),
            inputs: inputs.collect(),
            samples: self.returning.iter().take(2 * SAMPLES).chain(others).cloned().collect(),
        };
        Workbench { question, normaliser: Normaliser::default(), solver: Solver::new(self.control) }
    }

    fn plans(&self, bench: &Workbench, graphs: &[Graph; 2]) -> Vec<Plan> {
        let samples = &bench.question.samples;
        let traces = graphs
            .each_ref()
            .map(|graph| graph.run(&samples[..samples.len().min(SAMPLES)], STEPS_IN_A_SAMPLE));
        Aligner::new(graphs, &traces, &inputs::counts(self.pair)).plans()
    }

    /// Gives the tries that ran out of time.
    fn try_all<'b>(
        &mut self,
        bench: &mut Workbench,
        tries: Vec<Try<'b>>,
        turn: Duration,
    ) -> ControlFlow<Verdict, Vec<Try<'b>>> {
        let mut hurried = Vec::new();
        for one in tries {
            self.control.report("looking for an invariant", 0, None);
            let timeouts = bench.solver.timeouts();
            let setback = self.try_one(bench, &one, turn)?;
            if setback == Setback::Uncovered {
                self.findings.doubt("no way was found to keep the loops of the two sides in step");
            }
            hurried.extend(
                (setback == Setback::Hurried || bench.solver.timeouts() > timeouts).then_some(one),
            );
        }
        ControlFlow::Continue(hurried)
    }

    /// Unrolls further for as long as that is quick. Gives the depth to go on with, if there is any use.
    fn unroll(
        &mut self,
        bench: &mut Workbench,
        sides: &Sides,
        mut next: Option<usize>,
        turn: Duration,
    ) -> ControlFlow<Verdict, Option<usize>> {
        let started = Instant::now();
        while let Some(depth) = next.filter(|_| started.elapsed() < 2 * turn) {
            self.control.report("unrolling", depth as u64, None);
            let [Some(left), Some(right)] = sides
                .lifted
                .each_ref()
                .map(|own| recursion::inlined(&own.ml, depth, &mut bench.normaliser))
            else {
                return ControlFlow::Continue(None);
            };
            let (graphs, task, plan) =
                (&[left, right], &self.pair.tasks[0], Plan::unrolling(depth));
            next = match self.try_one(
                bench,
                &Try { graphs, task, plan, effort: Effort::Plain },
                turn,
            )? {
                Setback::Uncovered => {
                    self.bound = depth;
                    (depth < GREATEST_DEPTH).then_some(2 * depth + 1)
                }
                Setback::Failed => None,
                Setback::Hurried => break,
            };
        }
        ControlFlow::Continue(next)
    }

    fn try_one(
        &mut self,
        bench: &mut Workbench,
        one: &Try,
        turn: Duration,
    ) -> ControlFlow<Verdict, Setback> {
        let (Workbench { question, normaliser, solver }, &Try { graphs, task, ref plan, effort }) =
            (bench, one);
        let control = &self.control.with_timeout(turn * TURNS_PER_TRY);
        solver.set_control(control);
        let observables = self
            .sides
            .into_iter()
            .flat_map(|sides| &sides.lifted)
            .map(|own| &own.findings.observables[..]);
        let observables = observables.max_by_key(|own| own.len()).unwrap_or_default();
        let product = Weaver {
            sides: graphs,
            observables,
            plan,
            normaliser,
            solver,
            requires: question.requires,
        }
        .product();
        let attempt = product.map_err(GaveUp::from).and_then(|product| {
            let mut prover = Prover { task, question, normaliser, solver, effort, turn };
            let attempt = prover.prove(&product, &mut |question, state, solver| {
                self.pursue(question, state, solver, turn)
            })?;
            Ok((attempt, product.nodes.len() - 1))
        });
        ControlFlow::Continue(match attempt {
            Ok((Attempt::Proved, loops)) => {
                let method = match loops {
                    0 if plan.depths == [1, 1] => "comparing every path".to_owned(),
                    0 => "following every path".to_owned(),
                    _ => format!(
                        "an invariant that relates the two sides, at {}",
                        counted(loops, "loop", "loops")
                    ),
                };
                let footprint = self.sides.map(|sides| {
                    sides.lifted.each_ref().map(|own| {
                        own.findings.footprint.iter().map(|&(start, end)| start..end).collect()
                    })
                });
                return ControlFlow::Break(Verdict::Safe(Equivalence {
                    method,
                    assumptions: self.assumptions(),
                    footprint,
                }));
            }
            Ok((Attempt::Refuted(found), _)) => return ControlFlow::Break(Verdict::Unsafe(found)),
            Ok((Attempt::Uncovered, _)) => Setback::Uncovered,
            Ok((Attempt::Open(claim), _)) => {
                if !claim.is_empty() {
                    self.findings
                        .doubt(format!("no run differs, but it could not be shown that {claim}"));
                }
                Setback::Failed
            }
            Err(GaveUp::Timeout | GaveUp::Cancelled) => Setback::Hurried,
            Err(why) => {
                self.findings.doubt(why);
                Setback::Failed
            }
        })
    }

    /// Runs inputs that solve a question about a failed claim, one that reads well first.
    fn pursue(
        &mut self,
        question: &[Term],
        state: &Solution,
        solver: &mut Solver,
        turn: Duration,
    ) -> Option<Box<Difference>> {
        let pair = self.pair;
        let placed =
            inputs::placed(pair).and(pair.requires).and(inputs::accesses_placed(pair, question));
        solver.set_query_limit(turn / 4);
        let mut solve = |wish: Term| match state.holds(wish) {
            true => Some(state.clone()),
            false => solver.solve(&[question, &[wish]].concat()).ok()?,
        };
        let small = SUSPECT_SIZES
            .into_iter()
            .find_map(|size| Some((solve(placed.and(inputs::within(pair, size)))?, size)));
        let nicer = small.or_else(|| Some((solve(placed)?, 0)));
        nicer.into_iter().chain([(state.clone(), 0)]).find_map(|(input, size)| {
            match self.replayer.compare(
                &input,
                SUSPECT_RUN + INSTRUCTIONS_PER_UNIT * size,
                self.control,
            ) {
                Compared::Different(found) => Some(found),
                _ => None,
            }
        })
    }

    /// Takes each recursive call to do the same on both sides, and proves that of each function's body.
    fn induce_on_recursion(&mut self, sides: &Sides) -> ControlFlow<Verdict> {
        let pair = self.pair;
        let roots = pair.tasks.each_ref().map(|task| &task.function);
        let [left, right] = [0, 1].map(|side| {
            let ml = &sides.lifted[side].ml;
            let entries = (1..ml.procedures.len()).map(|id| ml.entry_of(id).address);
            let function = |entry| match entry == roots[side].address {
                true => Some(roots[side].clone()),
                false => pair.images[side].program.function_at(entry),
            };
            entries
                .filter_map(function)
                .sorted_by_key(|own| (own.address != roots[side].address, own.name.clone()))
                .collect_vec()
        });
        let assumed: Assumed =
            [&left, &right].map(|own| own.iter().map(|function| function.address).collect());
        let control = self
            .control
            .with_timeout(self.control.remaining().map_or(Duration::MAX, |left| left / 4));
        let step = |functions: [&strata_program::Function; 2]| {
            let mut comparison =
                Comparison { requires: None, initial_memory: false, ..pair.comparison.clone() };
            comparison
                .sides
                .iter_mut()
                .zip(functions)
                .for_each(|(side, own)| side.function = own.clone());
            decide(&Pair::new(&comparison, &control).ok()?, Some(&assumed), &control).ok()
        };
        let are_paired =
            left.len() == right.len() && left.len() + 1 == sides.lifted[0].ml.procedures.len();
        let mut assumptions = self.assumptions();
        let mut holds = |verdict: Option<Verdict>| {
            let Some(Verdict::Safe(proof)) = verdict else { return false };
            assumptions.extend(proof.assumptions);
            true
        };
        let is_root_assumed =
            (0..2).all(|side| assumed[side].first() == Some(&roots[side].address));
        if are_paired
            && left.iter().zip(&right).all(|(a, b)| holds(step([a, b])))
            && (is_root_assumed || holds(decide(pair, Some(&assumed), &control).ok()))
        {
            let (method, assumptions) = (
                "induction on the depth of recursion".to_owned(),
                assumptions.into_iter().unique().collect(),
            );
            return ControlFlow::Break(Verdict::Safe(Equivalence {
                method,
                assumptions,
                footprint: None,
            }));
        }
        self.findings.doubt("the recursive calls of the two sides could not be matched");
        ControlFlow::Continue(())
    }

    fn assumptions(&self) -> Vec<String> {
        let (pair, model) = (self.pair, self.pair.model());
        let findings =
            || self.sides.into_iter().flat_map(|sides| &sides.lifted).map(|own| &own.findings);
        let mut all = pair.comparison.requires.iter().map(ToString::to_string).collect_vec();
        all.extend(pair.assumptions.iter().cloned());
        let outside = findings().flat_map(|own| &own.outside_calls).unique();
        all.extend(outside.map(|name| {
            format!(
                "`{name}`, which is not defined here, keeps to the psABI and is the same for both"
            )
        }));
        if findings().any(|own| !own.addresses.is_empty()) {
            all.push("no other pointer that they are given reaches their own stack, code or data, and memory that can be read can be written".to_owned());
        }
        if findings().any(|own| own.has_pointers_to_data) {
            all.push(
                "functions of one name are the same, and a constant with no name is a text"
                    .to_owned(),
            );
        }
        all.extend(pair.images.iter().flat_map(|image| &image.layout.skipped).unique().cloned());
        let globals = if pair.comparison.initial_memory {
            "its globals as its file has them"
        } else {
            "the same in its globals"
        };
        all.extend([
            format!(
                "each is entered as the psABI says, with floats rounding to nearest and {globals}"
            ),
            "the stack is large enough and apart from other memory".to_owned(),
            format!(
                "instructions do what the model {} {} says, in user mode",
                model.name(),
                model.version()
            ),
        ]);
        all
    }

    fn undecided(&mut self) -> Verdict {
        let mut reasons = std::mem::take(&mut self.findings.reasons);
        reasons.extend(self.control.check().err().map(|why| why.to_string()));
        let rounds = (self.bound > 1).then(|| {
            format!("they agree on every input on which each comes to the head of a loop, or recurses, fewer than {} times", self.bound)
        });
        let inputs = format!(
            "they agree on {}",
            counted(self.agreed, "edge and random input", "edge and random inputs")
        );
        Verdict::Unknown(Undecided {
            reasons,
            established: rounds.into_iter().chain([inputs]).collect(),
        })
    }
}
