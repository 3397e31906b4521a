//! Trying one product after another on the same two sides.

use super::runs::Runs;
use crate::engines::Findings;
use crate::infer::Effort;
use crate::ml::Block;
use crate::product::align::Plan;
use crate::product::graph::Graph;
use crate::product::normal::Normaliser;
use crate::product::pair::{Input, Pair, heap};
use crate::product::proof::{Attempt, Prover, Question};
use crate::product::recursion;
use crate::product::sides::Sides;
use crate::product::verdict::{Equivalence, Verdict};
use crate::product::weave::Weaver;
use crate::product::world::probe;
use crate::task::Task;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::{Duration, Instant};
use strata_base::{Control, Undecided};
use strata_smt::{GaveUp, Solver, conjuncts};
use strata_term::{Term, post_order};

const RETURNING_SAMPLES: usize = 52;
const UNFINISHED_SAMPLES: usize = 4;
const FIRST_DEPTH: usize = 4;
const GREATEST_DEPTH: usize = 1 << 12;
/// How many turns one try may take.
const TURNS_PER_TRY: u32 = 4;

/// The two sides, each written as a graph in one of the ways that it can be.
pub struct Form {
    pub graphs: [Graph; 2],
    /// If the graphs call functions, the task that defines those.
    pub task: Option<Task>,
}

pub struct Try {
    pub form: Rc<Form>,
    pub plan: Plan,
    pub effort: Effort,
}

/// Why a try gave no verdict.
#[derive(PartialEq)]
pub enum Setback {
    /// The only thing wrong is that its plan leaves some runs out.
    Uncovered,
    Hurried,
    Failed,
}

pub struct Bench<'a> {
    pub pair: &'a Pair,
    pub sides: &'a Sides,
    pub control: &'a Control,
    pub question: Question,
    pub normaliser: Normaliser,
    pub solver: Solver,
    pub findings: Findings,
    /// For each side, the loop at which a claim was first not shown.
    pub resisted: Vec<Option<u64>>,
    /// The sides agree on every run of at most this many steps.
    bound: usize,
    /// How far to unroll next, if there is any use.
    depth: Option<usize>,
}

impl<'a> Bench<'a> {
    pub fn new(pair: &'a Pair, sides: &'a Sides, runs: &Runs, control: &'a Control) -> Self {
        // Code that never mentions an address of its own cannot tell whether a pointer is near one.
        let blocks = sides.lifted.iter().flat_map(|own| &own.ml.blocks);
        let mut constants =
            post_order(blocks.clone().flat_map(Block::terms)).into_iter().filter_map(Term::as_u64);
        let has_addresses = constants.any(|at| pair.images.iter().any(|own| own.contains(at)));
        let is_needed = |part: &Term| has_addresses || !pair.apartness.contains(part);
        let symbols = |input: &Input| input.value.leaves();
        let globals = sides.globals.iter().map(|global| global.symbol());
        let unfinished = runs.unfinished.iter().take(UNFINISHED_SAMPLES);
        let question = Question {
            requires: Term::all(conjuncts(runs.requires).into_iter().filter(is_needed)),
            of_probe: Term::all(pair.buffers.iter().map(|buffer| buffer.contains(probe()).not())),
            inputs: pair.inputs.iter().flat_map(symbols).chain(globals).chain([heap()]).collect(),
            pointers: pair
                .inputs
                .iter()
                .filter(|own| own.ty.pointee().is_some())
                .flat_map(symbols)
                .collect(),
            samples: runs
                .returning
                .iter()
                .take(RETURNING_SAMPLES)
                .chain(unfinished)
                .cloned()
                .collect(),
        };
        let depth = Some(if blocks.count() == 2 { 1 } else { FIRST_DEPTH });
        let (normaliser, findings) = Default::default();
        Self {
            pair,
            sides,
            control,
            question,
            normaliser,
            solver: Solver::new(control),
            findings,
            resisted: Vec::new(),
            bound: 0,
            depth,
        }
    }

    /// Gives the tries that ran out of time.
    pub fn try_all(
        &mut self,
        tries: Vec<Try>,
        runs: &mut Runs,
        turn: Duration,
    ) -> ControlFlow<Verdict, Vec<Try>> {
        let mut hurried = Vec::new();
        for one in tries.into_iter().take_while(|_| self.control.check().is_ok()) {
            self.control.report("looking for an invariant", 0, None);
            let timeouts = self.solver.timeouts();
            let setback = self.try_one(&one, runs, turn)?;
            if setback == Setback::Uncovered {
                self.findings.doubt("no way was found to keep the loops of the two sides in step");
            }
            hurried.extend(
                (setback == Setback::Hurried || self.solver.timeouts() > timeouts).then_some(one),
            );
        }
        ControlFlow::Continue(hurried)
    }

    pub fn can_unroll(&self) -> bool {
        self.depth.is_some()
    }

    /// Unrolls further for as long as that is quick.
    pub fn unroll(&mut self, runs: &mut Runs, turn: Duration) -> ControlFlow<Verdict> {
        let started = Instant::now();
        while let Some(depth) = self.depth.take_if(|_| started.elapsed() < 2 * turn) {
            self.control.report("unrolling", depth as u64, None);
            let inlined = self
                .sides
                .lifted
                .each_ref()
                .map(|own| recursion::inlined(&own.ml, depth, &mut self.normaliser));
            let [Some(left), Some(right)] = inlined else { break };
            let form = Rc::new(Form { graphs: [left, right], task: None });
            match self.try_one(
                &Try { form, plan: Plan::unrolling(depth), effort: Effort::Plain },
                runs,
                turn,
            )? {
                Setback::Uncovered => {
                    (self.bound, self.depth) =
                        (depth, (depth < GREATEST_DEPTH).then_some(2 * depth + 1))
                }
                Setback::Hurried => {
                    self.depth = Some(depth);
                    break;
                }
                Setback::Failed => {}
            }
        }
        ControlFlow::Continue(())
    }

    fn try_one(
        &mut self,
        Try { form, plan, effort }: &Try,
        runs: &mut Runs,
        turn: Duration,
    ) -> ControlFlow<Verdict, Setback> {
        let Self { question, normaliser, solver, .. } = self;
        solver.set_control(&self.control.with_timeout(turn * TURNS_PER_TRY));
        let (sides, observables) = (&form.graphs, self.sides.observables());
        let product =
            Weaver { sides, observables, plan, normaliser, solver, requires: question.requires }
                .product();
        let has_loops = product.as_ref().is_ok_and(|product| product.nodes.len() > 1);
        let attempt = product.map_err(GaveUp::from).and_then(|product| {
            let task = form.task.as_ref().unwrap_or(&self.pair.tasks[0]);
            let mut prover = Prover { task, question, normaliser, solver, effort: *effort, turn };
            prover.prove(&product, &mut |question, state, solver| {
                solver.set_query_limit(turn / 2);
                runs.pursue(question, state, solver)
            })
        });
        match attempt {
            Ok(Attempt::Proved) => {
                let method = match plan.depths {
                    _ if has_loops => "an invariant that relates the two sides",
                    [1, 1] => "comparing every path",
                    _ => "following every path",
                };
                return ControlFlow::Break(Verdict::Safe(Equivalence::new(
                    method, self.pair, self.sides,
                )));
            }
            Ok(Attempt::Refuted(found)) => return ControlFlow::Break(Verdict::Unsafe(found)),
            Ok(Attempt::Uncovered) => return ControlFlow::Continue(Setback::Uncovered),
            Err(GaveUp::Timeout | GaveUp::Cancelled) => {
                return ControlFlow::Continue(Setback::Hurried);
            }
            Ok(Attempt::Futile) => {}
            Ok(Attempt::Open(claim, loops)) => {
                self.findings
                    .doubt(format!("no run differs, but it could not be shown that {claim}"));
                if self.resisted.iter().all(Option::is_none) {
                    self.resisted = loops;
                }
            }
            Err(why) => self.findings.doubt(why),
        }
        ControlFlow::Continue(Setback::Failed)
    }

    /// For sides that have no loop.
    pub fn compare_paths(
        &mut self,
        graphs: [Graph; 2],
        runs: &mut Runs,
        turn: Duration,
    ) -> ControlFlow<Verdict, Setback> {
        let form = Rc::new(Form { graphs, task: None });
        self.try_one(&Try { form, plan: Plan::unrolling(2), effort: Effort::Plain }, runs, turn)
    }

    pub fn undecided(self) -> Undecided {
        let bound = self.bound;
        let rounds = format!(
            "they agree on every input on which each comes to the head of a loop, or recurses, fewer than {bound} times"
        );
        Undecided {
            reasons: self.findings.reasons,
            established: (bound > 1).then_some(rounds).into_iter().collect(),
        }
    }
}
