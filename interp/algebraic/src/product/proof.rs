//! Putting one product to the prover: types that rule out every claim's failure, and rankings for the
//! loops in which a side goes round alone.

use super::graph::{Claim, Graph, Node, Purpose};
use super::normal::Normaliser;
use super::ties::{Tied, Ties};
use super::world::probe;
use crate::horn::{Clauses, Point, Types};
use crate::infer::rank::rank;
use crate::infer::{Effort, Inference};
use crate::ml::Ml;
use crate::obligation::{Arithmetic, Gap, settle};
use crate::run::Scene;
use crate::sample::Samples;
use crate::task::Task;
use itertools::Itertools;
use std::rc::Rc;
use std::time::Duration;
use strata_smt::{Answer, GaveUp, Solution, Solver, opaque};
use strata_term::{Term, TermSet, post_order};

pub const STEPS_IN_A_SAMPLE: usize = 160;
const MOST_RETYINGS: usize = 7;
const MOST_GAPS: usize = 6;
const KEPT_VISITS: usize = 6;
/// For the claims with no types at all, which often do.
const GLANCE: Duration = Duration::from_millis(300);

pub enum Attempt<Found> {
    Proved,
    Refuted(Found),
    /// Every claim holds but that the product's edges cover all runs.
    Uncovered,
    /// The effort could guess nothing that a lesser one cannot.
    Futile,
    /// With what was not shown, and the loops of the product's node at which it was not.
    Open(String, Vec<Option<u64>>),
}

/// What all the products of one comparison have in common.
pub struct Question {
    pub requires: Term,
    /// What is also known of [`probe`].
    pub of_probe: Term,
    /// The symbols that stay as they are throughout a run, the likeliest to matter first.
    pub inputs: Vec<Term>,
    /// Those of them that are pointers.
    pub pointers: Vec<Term>,
    pub samples: Vec<Rc<Solution>>,
}

/// Is given a question that has this solution, and looks for a real difference by it.
pub type Suspect<'a, Found> = &'a mut dyn FnMut(&[Term], &Solution, &mut Solver) -> Option<Found>;

pub struct Prover<'a> {
    /// It has the functions that the product may call.
    pub task: &'a Task,
    pub question: &'a Question,
    pub normaliser: &'a mut Normaliser,
    pub solver: &'a mut Solver,
    pub effort: Effort,
    /// For one question about a guess. One about a claim gets longer.
    pub turn: Duration,
}

fn claims_of(graph: &Graph) -> impl DoubleEndedIterator<Item = (&Claim, Point)> {
    let claims = graph
        .nodes
        .iter()
        .enumerate()
        .flat_map(|(block, node)| node.claims.iter().map(move |claim| (block, claim)));
    claims.map(|(block, claim)| (claim, Point { block, calls: 0, when: claim.fails }))
}

impl Prover<'_> {
    pub fn prove<Found>(
        &mut self,
        product: &Graph,
        suspect: Suspect<Found>,
    ) -> Result<Attempt<Found>, GaveUp> {
        let Question { inputs, samples, requires, of_probe, .. } = self.question;
        let (has_loops, has_buffers) = (product.nodes.len() > 1, *of_probe != Term::TRUE);
        let traces = product.run(if has_loops { samples } else { &[] }, STEPS_IN_A_SAMPLE);
        let mut ties = Ties::new(product, inputs, has_buffers, traces.concat());
        let mut is_lean = self.effort == Effort::Plain && has_loops;
        for _ in 0..MOST_RETYINGS {
            let tied = ties.apply(self.normaliser);
            let (typed, ml) = self.program_to_type(&tied.graph, is_lean);
            let has_probe = post_order(tied.graph.terms()).contains(&probe());
            let clauses = Clauses::new(
                self.task,
                &ml,
                if has_probe { requires.and(*of_probe) } else { *requires },
            );
            let (mut types, mut seen) = (vec![Vec::new(); clauses.sites()], Samples::new(&ml));
            if has_loops {
                if self.holds_at_a_glance(&tied, &clauses, &types) {
                    return Ok(Attempt::Proved);
                }
                self.observe(&typed, &mut seen);
                self.solver.set_query_limit(self.turn);
                let inference = Inference::new(&clauses, &seen, self.effort);
                let inferred =
                    inference.map(|mut own| own.run(&clauses, &[], self.solver)).transpose()?;
                let Some(inferred) = inferred.flatten() else { return Ok(Attempt::Futile) };
                types = inferred;
            }
            let gaps =
                self.gaps(&tied.graph, &clauses, &types, if is_lean { 1 } else { MOST_GAPS })?;
            if std::mem::take(&mut is_lean) {
                if gaps.is_empty()
                    && let proved @ Attempt::Proved =
                        self.end_together(&tied, clauses, &types, &seen)?
                {
                    return Ok(proved);
                }
                continue;
            }
            for Gap { about: claim, question, state } in &gaps {
                let is_bound = matches!(claim.purpose, Purpose::Covered) && ml.is_loop_free();
                if let (Ok(state), false) = (state, is_bound)
                    && let Some(found) = suspect(question, state, self.solver)
                {
                    return Ok(Attempt::Refuted(found));
                }
                ties.refute(claim, state.as_ref().ok());
            }
            match gaps.first().map(|gap| (&gap.about.purpose, gap)) {
                None => return self.end_together(&tied, clauses, &types, &seen),
                Some((Purpose::Tied { .. } | Purpose::Untaken(..), _)) => {}
                Some((Purpose::Covered, _)) => return Ok(Attempt::Uncovered),
                Some((_, Gap { state: Err(why), .. })) => return Err(why.clone()),
                Some((_, gap)) => {
                    let has_it =
                        |node: &&Node| node.claims.iter().any(|own| std::ptr::eq(own, gap.about));
                    let loops = tied.graph.nodes.iter().find(has_it).map(|node| node.loops.clone());
                    return Ok(Attempt::Open(gap.about.shows.clone(), loops.unwrap_or_default()));
                }
            }
        }
        let claim = "the variables of one side follow from those of the other";
        Ok(Attempt::Open(claim.to_owned(), Vec::new()))
    }

    /// What the prover is to infer types for. A lean one has only what decides which edges are taken,
    /// which is quicker and mostly enough. From richer efforts it takes its guesses from the claims too.
    fn program_to_type(&self, graph: &Graph, is_lean: bool) -> (Graph, Ml) {
        let mut graph = graph.clone();
        if is_lean {
            graph.nodes.iter_mut().for_each(|node| node.claims.clear());
            graph.slice();
        }
        let parts: TermSet = post_order(graph.terms()).into_iter().collect();
        let Question { inputs, pointers, .. } = self.question;
        let is_used =
            |input: &Term| parts.contains(input) && !(is_lean && pointers.contains(input));
        let is_check = |claim: &Claim| {
            self.effort > Effort::Plain || matches!(claim.purpose, Purpose::Covered)
        };
        let ml = graph.to_ml(&inputs.iter().copied().filter(is_used).collect_vec(), is_check);
        (graph, ml)
    }

    fn holds_at_a_glance(&mut self, tied: &Tied, clauses: &Clauses, types: &Types) -> bool {
        let mut edges = tied.graph.nodes.iter().flat_map(|node| &node.edges);
        self.solver.set_query_limit(GLANCE);
        let is_ruled_out = |(_, point): (&Claim, Point)| {
            matches!(
                self.solver.check(&opaque(&clauses.question(types, point, Term::TRUE))),
                Answer::Unsat
            )
        };
        let is_in_step = tied.agrees_throughout && edges.all(|edge| edge.moves == [true; 2]);
        // Those of the loops are the likelier to need types.
        is_in_step && claims_of(&tied.graph).rev().all(is_ruled_out)
    }

    fn observe(&self, graph: &Graph, seen: &mut Samples) {
        for trace in graph.run(&self.question.samples, STEPS_IN_A_SAMPLE) {
            let start = Scene::new(Solution::clone(&trace[0].input));
            for (node, visits) in trace.iter().into_group_map_by(|visit| visit.node) {
                let is_kept = |index: usize| {
                    index < KEPT_VISITS || index.is_power_of_two() || index + 1 == visits.len()
                };
                for visit in
                    (0..visits.len()).filter(|&index| is_kept(index)).map(|index| visits[index])
                {
                    let mut scene = start.clone();
                    scene.bind(graph.nodes[node].symbols(), visit.values.clone());
                    seen.arrivals[node].push(scene);
                }
            }
        }
        seen.completions.clone_from(&seen.arrivals);
    }

    /// The first kind of claim that has any: a wrong tie makes the others meaningless.
    fn gaps<'a>(
        &mut self,
        graph: &'a Graph,
        clauses: &Clauses,
        types: &Types,
        most: usize,
    ) -> Result<Vec<Gap<&'a Claim>>, GaveUp> {
        let urgency = |claim: &Claim| match claim.purpose {
            Purpose::Tied { .. } | Purpose::Untaken(..) => 0,
            Purpose::Faithful(_) | Purpose::Alike => 1,
            Purpose::Covered => 2,
        };
        let mut gaps: Vec<Gap<&Claim>> = Vec::new();
        for (claim, point) in claims_of(graph).sorted_by_key(|(claim, _)| urgency(claim)) {
            if gaps.len() == most
                || gaps.first().is_some_and(|gap| urgency(gap.about) < urgency(claim))
            {
                break;
            }
            self.solver.time_left()?;
            self.solver.set_query_limit(if graph.nodes.len() == 1 {
                Duration::MAX
            } else {
                4 * self.turn
            });
            let question = clauses.question(types, point, Term::TRUE);
            gaps.extend(settle(claim, question, Arithmetic::OpaqueFirst, self.solver));
        }
        Ok(gaps)
    }

    /// A run of the product that never ends must be one in which neither side does. So no side may go
    /// round alone for ever; nor may both, if they were not shown to do the same on the way.
    fn end_together<Found>(
        &mut self,
        tied: &Tied,
        mut clauses: Clauses,
        types: &Types,
        seen: &Samples,
    ) -> Result<Attempt<Found>, GaveUp> {
        let mut edges = tied.graph.nodes.iter().flat_map(|node| &node.edges);
        clauses.flows.retain(|_| {
            edges.next().is_some_and(|edge| edge.moves != [true; 2] || !tied.agrees_throughout)
        });
        if !clauses.flows.is_empty()
            && let Err(cycle) = rank(&clauses, types, seen, self.solver)?
        {
            let Node { name, loops, .. } = &tied.graph.nodes[cycle.block];
            return Ok(Attempt::Open(format!("the loop at {name} ends"), loops.clone()));
        }
        Ok(Attempt::Proved)
    }
}
