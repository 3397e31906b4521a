//! The template for an instruction word in the present context. Equal templates are one, so code
//! that means the same in two contexts is compiled once.

use super::Roles;
use super::template::Template;
use super::views::View;
use crate::state::State;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::{Duration, Instant};
use strata_isa::Summary;

/// A word with more meanings than this reads a register that keeps changing, such as the address
/// of the last trap. It is left to the evaluator. Rounding modes alone make five.
const MOST_MEANINGS: usize = 6;
/// A word that has had no summary this many times running is tried only once in so many.
const PATIENCE: u32 = 8;
const RETRY_PERIOD: u32 = 64;

/// What a word has come to so far, in any context.
#[derive(Default)]
struct History {
    /// Each with a summary that was lowered to it.
    meanings: SmallVec<[(Arc<Template>, Arc<Summary>); 1]>,
    failures: u32,
}

#[derive(Default)]
pub struct Templates {
    histories: FxHashMap<u32, History>,
    distinct: FxHashSet<Arc<Template>>,
    pub time: Duration,
}

impl Templates {
    pub fn words(&self) -> usize {
        self.histories.len()
    }

    pub fn of_word(
        &mut self,
        state: &State,
        view: &mut View,
        roles: &Roles,
        word: u32,
    ) -> Option<Arc<Template>> {
        if let Some(template) = view.templates.get(&word) {
            return Some(template.clone());
        }
        let history = self.histories.entry(word).or_default();
        history.failures = history.failures.wrapping_add(1);
        if history.meanings.len() > MOST_MEANINGS
            || history.failures > PATIENCE && !history.failures.is_multiple_of(RETRY_PERIOD)
        {
            return None;
        }
        let started = Instant::now();
        let template = history.summarise(&mut self.distinct, state, view, roles, word);
        self.time += started.elapsed();
        view.templates.insert(word, template.clone()?);
        history.failures = 0;
        template
    }
}

impl History {
    fn summarise(
        &mut self,
        distinct: &mut FxHashSet<Arc<Template>>,
        state: &State,
        view: &mut View,
        roles: &Roles,
        word: u32,
    ) -> Option<Arc<Template>> {
        let summary =
            state.model.summarise_within(&state.machine.hart, word, &mut view.context).ok()?;
        if *view.pace.get_or_insert_with(|| summary.counters.clone()) != summary.counters {
            return None;
        } else if let Some(known) = self.meanings.iter().find(|known| known.1 == summary) {
            return Some(known.0.clone());
        }
        let lowered = Arc::new(Template::of_summary(&summary, roles)?);
        let template = distinct.get(&lowered).cloned().unwrap_or(lowered);
        distinct.insert(template.clone());
        self.meanings.push((template.clone(), summary));
        Some(template)
    }
}
