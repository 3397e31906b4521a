//! Shows a question the executions of a scenario, in one of two ways.
//!
//! [`explore`] grows executions one event at a time and abandons each as soon as the model objects.
//! That is right only for a model that keeps every order that RVWMO gives to dependencies and
//! fences, and whose objections more events cannot lift. Ours are such. For any other,
//! [`enumerate`] makes every candidate whole, and has the model judge it.

mod enumerate;
mod explore;
mod partial;
mod positions;
mod traces;

use crate::execution::ExtraFence;
use crate::question::{Coverage, Question};
use crate::{CatModel, Scenario, WeakError};
use enumerate::Enumerator;
use explore::{Explorer, Pruning};
use strata_base::Control;

pub(crate) struct Search<'a> {
    pub scenario: &'a Scenario,
    pub cat: &'a CatModel,
    pub control: &'a Control,
    engine: Engine<'a>,
}

enum Engine<'a> {
    Explorer(Box<Explorer<'a>>),
    Enumerator(Enumerator<'a>),
}

impl<'a> Search<'a> {
    /// The faster way that is right for the model.
    pub fn new(
        scenario: &'a Scenario,
        cat: &'a CatModel,
        control: &'a Control,
    ) -> Result<Self, WeakError> {
        if !cat.is_own {
            return Self::of_all_candidates(scenario, cat, control);
        }
        let engine = Engine::Explorer(Box::new(Explorer::new(scenario, cat, control)));
        Ok(Self { scenario, cat, control, engine })
    }

    /// A search that also shows every candidate that the model rejects.
    pub fn of_all_candidates(
        scenario: &'a Scenario,
        cat: &'a CatModel,
        control: &'a Control,
    ) -> Result<Self, WeakError> {
        let engine = Engine::Enumerator(Enumerator::new(scenario, cat, control)?);
        Ok(Self { scenario, cat, control, engine })
    }

    /// Shows the question every allowed execution, and perhaps others.
    pub fn ask(
        &mut self,
        extra: &[ExtraFence],
        question: &mut dyn Question,
    ) -> Result<Coverage, WeakError> {
        match &mut self.engine {
            Engine::Explorer(explorer) => explorer.ask(extra, Pruning::Exact, question),
            Engine::Enumerator(enumerator) => enumerator.ask(extra, question),
        }
    }

    /// Spends a little time on showing the question rejected executions, nearly allowed ones first.
    pub fn show_rejected(&mut self, question: &mut dyn Question) -> Result<(), WeakError> {
        if let Engine::Explorer(explorer) = &mut self.engine
            && !explorer.ask(&[], Pruning::IgnoringOrder, question)?.was_stopped
        {
            explorer.ask(&[], Pruning::None, question)?;
        }
        Ok(())
    }
}
