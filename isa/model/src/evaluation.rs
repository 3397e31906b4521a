//! One tick, an expression at a time: what the Sail stratum steps through.

use crate::thread::{Activation, Progress, Thread, World};
use crate::{Hart, Host, Model, SailError, Value};
use std::sync::Arc;
use strata_base::Span;
use strata_term::Term;

/// A tick in progress. To follow both sides of a branch, clone it along with its hart and host.
#[derive(Clone)]
pub struct Evaluation {
    model: Arc<Model>,
    thread: Thread,
}

/// A call in progress.
#[derive(Clone, Debug)]
pub struct Frame<'a> {
    pub function: &'a str,
    /// The whole clause.
    pub clause: Span,
    /// The expression that runs next, or the call that is running.
    pub span: Span,
    /// Those in scope, oldest first. [`Model::show`] prints them.
    pub variables: Vec<(&'a str, &'a Value)>,
}

impl Evaluation {
    pub fn new(model: &Arc<Model>) -> Result<Self, SailError> {
        Ok(Self { model: model.clone(), thread: Thread::start(model, model.step_function, &[])? })
    }

    /// Runs up to the next expression at which a person would stop, in whatever file.
    pub fn step(&mut self, hart: &mut Hart, host: &mut dyn Host) -> Result<Progress, SailError> {
        let mut world = World { model: &self.model, hart, host };
        loop {
            let progress = self.thread.run(&mut world, true)?;
            let top = self.thread.stack.last();
            let stops = top
                .and_then(|top| top.clause(&self.model).places.get(top.next as usize))
                .is_none_or(|place| place.stop);
            if stops || progress != Progress::Running {
                return Ok(progress);
            }
        }
    }

    /// Runs to the end of the tick, or to a branch.
    pub fn finish(&mut self, hart: &mut Hart, host: &mut dyn Host) -> Result<Progress, SailError> {
        self.thread.run(&mut World { model: &self.model, hart, host }, false)
    }

    /// Answers a [`Progress::Branch`], with its condition or the negation.
    pub fn assume(&mut self, condition: Term) {
        self.thread.assume(condition);
    }

    /// The number of calls in progress.
    pub fn depth(&self) -> usize {
        self.thread.stack.len()
    }

    /// What runs next; `None` once the tick is over.
    pub fn span(&self) -> Option<Span> {
        self.thread.stack.last().map(|top| top.span(&self.model))
    }

    /// The name of the function that is running.
    pub fn function(&self) -> Option<&str> {
        self.thread
            .stack
            .last()
            .map(|top| &*self.model.program.functions[top.function.index()].name)
    }

    /// Whether the function that is running is the one with a clause for each instruction.
    pub fn is_in_execute(&self) -> bool {
        self.function() == Some(&self.model.binding.execute)
    }

    /// Innermost first.
    pub fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        self.thread.stack.iter().rev().map(|active| active.frame(&self.model, &self.thread))
    }
}

impl Activation {
    pub fn frame<'a>(&self, model: &'a Model, thread: &'a Thread) -> Frame<'a> {
        let clause = self.clause(model);
        let mut variables: Vec<(&str, &Value)> = Vec::new();
        for variable in
            clause.variables.iter().filter(|variable| variable.live.contains(&self.next))
        {
            variables.retain(|(shadowed, _)| *shadowed != variable.name);
            variables
                .push((&variable.name, &thread.locals[(self.base + variable.local.0) as usize]));
        }
        let function = &model.program.functions[self.function.index()].name;
        Frame { function, clause: clause.span, span: self.span(model), variables }
    }
}
