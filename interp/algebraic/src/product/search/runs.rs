//! Looking for a difference by running both sides: on made-up inputs, and on those of failed claims.

use crate::ProveError;
use crate::ml::Block;
use crate::product::image::contents_of;
use crate::product::inputs::{self, Maker};
use crate::product::pair::Pair;
use crate::product::replay::{Compared, Difference, Replayer};
use crate::product::sides::Sides;
use crate::product::verdict::Verdict;
use crate::sample::landmarks;
use itertools::Itertools;
use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::rc::Rc;
use strata_base::Control;
use strata_smt::{Solution, Solver};
use strata_term::Term;

/// The instructions that each input gets at first, and then how many more so many of them get.
pub const SHORT_RUN: u64 = 1 << 13;
pub const LONG_RUNS: [(u64, usize); 2] = [(1 << 23, 48), (1 << 26, 8)];
/// The same for an input that a failed claim points to, and how many more for each unit of its size.
const SUSPECT_RUN: u64 = 1 << 20;
const INSTRUCTIONS_PER_UNIT: u64 = 400;
const SUSPECT_SIZES: [u64; 5] = [1 << 3, 1 << 8, 1 << 14, 1 << 18, 1 << 22];

pub struct Runs<'a> {
    pair: &'a Pair,
    pub replayer: Replayer<'a>,
    /// The precondition, which speaks of a global's bytes, with what that says of its cells.
    pub requires: Term,
    untried: VecDeque<Rc<Solution>>,
    /// The inputs on which both sides return, and those on which one runs on.
    pub returning: Vec<Rc<Solution>>,
    pub unfinished: Vec<Rc<Solution>>,
    pub agreed: usize,
    /// Inputs that make loops go round each small number of times. They are not run here.
    pub sweep: Vec<Rc<Solution>>,
}

impl<'a> Runs<'a> {
    /// With no inputs of its own.
    pub fn empty(
        pair: &'a Pair,
        sides: Option<&'a Sides>,
        typical: &mut Solution,
    ) -> Result<Self, ProveError> {
        let (globals, mut requires) =
            (sides.map_or(&[][..], |sides| &sides.globals), pair.requires);
        for global in globals {
            let is_required =
                pair.required_objects.iter().any(|own| own.name == global.object.name);
            let (Some(bytes), true, symbol) = (&global.bytes, is_required, global.symbol()) else {
                continue;
            };
            let held =
                contents_of(&global.object.name).read(Term::word(bytes.start), symbol.width() / 8);
            typical.set(symbol, typical.evaluate(held));
            requires = requires.and(symbol.equal(held));
        }
        let (untried, returning, unfinished, agreed, sweep) = Default::default();
        let replayer = Replayer::new(pair, sides)?;
        Ok(Self { pair, replayer, requires, untried, returning, unfinished, agreed, sweep })
    }

    pub fn new(
        pair: &'a Pair,
        sides: Option<&'a Sides>,
        mut typical: Solution,
    ) -> Result<Self, ProveError> {
        let empty = Self::empty(pair, sides, &mut typical)?;
        let (globals, requires) = (sides.map_or(&[][..], |sides| &sides.globals), empty.requires);
        let lifted = sides.into_iter().flat_map(|sides| &sides.lifted);
        let terms =
            lifted.clone().flat_map(|own| &own.ml.blocks).flat_map(Block::terms).chain([requires]);
        let has_calls = lifted.clone().any(|own| own.findings.has_events());
        let landmarks = landmarks(terms);
        let maker = || Maker::new(pair, globals, has_calls, landmarks.iter().copied().collect());
        Ok(Self {
            sweep: maker().sweep(requires, &typical),
            untried: maker().inputs(requires, &typical, None).into(),
            ..empty
        })
    }

    pub fn try_next(&mut self, count: usize, control: &Control) -> ControlFlow<Verdict> {
        for _ in (0..count).take_while(|_| control.check().is_ok()) {
            let Some(input) = self.untried.pop_front() else { break };
            self.try_input(input, SHORT_RUN, control)?;
        }
        ControlFlow::Continue(())
    }

    /// Gives the smallest of the unfinished inputs one of the [`LONG_RUNS`].
    pub fn run_longer(&mut self, stage: usize, control: &Control) -> ControlFlow<Verdict> {
        let Some(&(limit, most)) = LONG_RUNS.get(stage) else { return ControlFlow::Continue(()) };
        self.unfinished.sort_by_cached_key(|input| inputs::magnitude(self.pair, input));
        let inputs = self.unfinished.drain(..most.min(self.unfinished.len())).collect_vec();
        inputs.into_iter().try_for_each(|input| self.try_input(input, limit, control))
    }

    fn try_input(
        &mut self,
        input: Rc<Solution>,
        limit: u64,
        control: &Control,
    ) -> ControlFlow<Verdict> {
        control.report("running both sides", self.agreed as u64, None);
        match self.replayer.compare(&input, limit, control) {
            Compared::Different(found) => return ControlFlow::Break(Verdict::Unsafe(found)),
            Compared::Same(returns) => {
                self.agreed += 1;
                self.returning.extend(returns.then_some(input));
            }
            Compared::Open => self.unfinished.push(input),
        }
        ControlFlow::Continue(())
    }

    /// Runs inputs that solve a question about a failed claim, one that reads well first.
    pub fn pursue(
        &mut self,
        question: &[Term],
        state: &Solution,
        solver: &mut Solver,
    ) -> Option<Box<Difference>> {
        let (pair, control) = (self.pair, solver.control().clone());
        let placed = Term::all([
            pair.requires,
            Term::all(pair.tasks[0].definitions.lemmas(&[pair.requires], inputs::UNFOLDINGS)),
            inputs::placed(pair),
            inputs::accesses_placed(pair, question),
        ]);
        let mut solve = |wish: Term| match state.holds(wish) {
            true => Some(state.clone()),
            false => solver.solve(&[question, &[wish]].concat()).ok()?,
        };
        let of_size = |size| Some((solve(placed.and(inputs::within(pair, size)))?, size));
        let nicer =
            SUSPECT_SIZES.into_iter().find_map(of_size).or_else(|| Some((solve(placed)?, 0)));
        nicer.into_iter().chain([(state.clone(), 0)]).find_map(|(input, size)| {
            match self.replayer.compare(
                &input,
                SUSPECT_RUN + INSTRUCTIONS_PER_UNIT * size,
                &control,
            ) {
                Compared::Different(found) => Some(found),
                _ => None,
            }
        })
    }
}
