//! Where a hart gets to, given an answer at each point where it has a choice.
//!
//! The answer to a load may be that its value is not known yet. The hart then runs ahead for as long
//! as a later store could still overtake the load. Up to there, which accesses it makes does not
//! depend on the value, so its events keep their numbers when the true answer replaces that one.

use crate::event::Event;
use crate::relation::members;
use crate::runner::{Decision, Ending, Run, Runner};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Each holds a hart's registers and events.
const MOST_REMEMBERED: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Answer {
    Value(u64),
    Unknown,
    Succeeds,
    Fails,
}

#[derive(PartialEq, Eq)]
pub(super) enum Next {
    SharedLoad,
    StoreConditional,
    /// It can go on once a load has its value.
    Waits,
    Ends(Ending),
    /// A store-conditional was to succeed, and cannot.
    Impossible,
}

pub(super) struct Position {
    number: usize,
    pub run: Run,
    pub next: Next,
}

/// A run depends only on its answers, so each step from a position is made once.
pub(super) struct Positions<'a> {
    pub runner: Runner<'a>,
    /// Whether harts run ahead even where fences and acquires leave nothing to overtake.
    ignores_fences: bool,
    starts: Vec<Rc<Position>>,
    steps: FxHashMap<(usize, Answer), Rc<Position>>,
    /// How many positions have been made.
    pub count: usize,
}

impl<'a> Positions<'a> {
    pub fn new(runner: Runner<'a>) -> Self {
        let (starts, steps) = Default::default();
        Self { runner, ignores_fences: false, starts, steps, count: 0 }
    }

    /// Forgets every position, and gives each hart's first.
    pub fn start(&mut self, ignores_fences: bool) -> Vec<Rc<Position>> {
        self.ignores_fences = ignores_fences;
        self.steps.clear();
        self.starts = (0..self.runner.scenario.harts.len())
            .map(|hart| {
                let run = self.runner.start(hart);
                self.run_on(run, None)
            })
            .collect();
        self.starts.clone()
    }

    pub fn after(&mut self, position: &Position, answer: Answer) -> Rc<Position> {
        if let Some(known) = self.steps.get(&(position.number, answer)) {
            return known.clone();
        }
        if self.steps.len() >= MOST_REMEMBERED {
            self.steps.clear();
        }
        let reached = self.run_on(position.run.clone(), Some(answer));
        self.steps.insert((position.number, answer), reached.clone());
        reached
    }

    /// The position after all the answers, or the one at which the hart stops before they run out.
    pub fn after_all(
        &mut self,
        hart: usize,
        answers: impl Iterator<Item = Answer>,
    ) -> Result<Rc<Position>, Rc<Position>> {
        let mut position = self.starts[hart].clone();
        for answer in answers {
            position = match position.next {
                Next::SharedLoad | Next::StoreConditional => self.after(&position, answer),
                Next::Waits | Next::Ends(_) | Next::Impossible => return Err(position),
            };
        }
        Ok(position)
    }

    fn run_on(&mut self, mut run: Run, answer: Option<Answer>) -> Rc<Position> {
        let next = match self.run_to_choice(&mut run, answer) {
            Ok(next) => next,
            // Whether it really ends so shows once its loads are known.
            Err(ending) if ending != Ending::Done && run.state.unknown != 0 => Next::Waits,
            Err(ending) => Next::Ends(ending),
        };
        self.count += 1;
        Rc::new(Position { number: self.count, run, next })
    }

    fn run_to_choice(&mut self, run: &mut Run, mut answer: Option<Answer>) -> Result<Next, Ending> {
        loop {
            let instruction = self.runner.next(run)?;
            let state = &run.state;
            let given = answer.take();
            if !self.ignores_fences && holds_stores_back(run) {
                return Ok(Next::Waits);
            } else if instruction.stores_conditionally() && given.is_none() {
                return Ok(Next::StoreConditional);
            }
            // A store-conditional that fails makes no access, so its address orders nothing.
            if state.must_wait(&instruction) && given != Some(Answer::Fails) {
                return Ok(Next::Waits);
            }
            let is_shared =
                |location| self.runner.sharing().is_shared(self.runner.scenario, location);
            let mut decision = self.runner.undisturbed(state, &instruction);
            match given {
                Some(Answer::Value(value)) => decision.loaded.value = value,
                Some(Answer::Unknown) => decision.loaded.value = 0,
                Some(Answer::Fails) => decision = Decision { loses_reservation: true, ..decision },
                Some(Answer::Succeeds) if state.may_store_conditionally(&instruction) => {}
                Some(Answer::Succeeds) => return Ok(Next::Impossible),
                None if state.reads_at(&instruction).is_some_and(is_shared) => {
                    return Ok(Next::SharedLoad);
                }
                None => {}
            }
            let earlier = run.events().len();
            let stepped = self.runner.step(run, &instruction, decision);
            if given == Some(Answer::Unknown) {
                (earlier..run.events().len()).for_each(|event| run.state.unknown |= 1 << event);
            }
            stepped?;
        }
    }
}

/// Whether every later store is ordered after a load whose value is not known.
fn holds_stores_back(run: &Run) -> bool {
    let is_fenced = |event: &Event| event.barrier.orders_reads_before_writes();
    members(run.state.unknown).any(|load| run.events()[load].acquire)
        || (run.state.unknown != 0 && run.events().last().is_some_and(is_fenced))
}
