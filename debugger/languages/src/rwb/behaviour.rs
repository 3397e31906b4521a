//! What a thread does in one local state. This is the language's reference semantics.

use super::syntax::{Event, EventFamily, Index, Local, Pattern, Program, Verb};
use fixedbitset::FixedBitSet;

pub type Events = FixedBitSet;

pub struct Behaviour {
    pub requests: Events,
    pub blocks: Events,
    pub is_bad: bool,
    /// No event is in two of these. One that is in none leaves the thread as it is.
    pub moves: Vec<(Events, Local)>,
}

/// The threads that request one event, and those that block it.
pub struct Offer {
    pub event: Event,
    pub requesters: Vec<usize>,
    pub blockers: Vec<usize>,
}

impl Offer {
    pub fn is_enabled(&self) -> bool {
        !self.requesters.is_empty() && self.blockers.is_empty()
    }
}

impl Program {
    /// One for each event, in a composite state.
    pub fn offers(&self, locals: &[Local]) -> Vec<Offer> {
        let none = |event| Offer { event, requesters: Vec::new(), blockers: Vec::new() };
        let mut offers: Vec<_> = (0..self.event_count() as Event).map(none).collect();
        for (thread, local) in locals.iter().enumerate() {
            let behaviour = self.behaviour(thread, local);
            behaviour.requests.ones().for_each(|event| offers[event].requesters.push(thread));
            behaviour.blocks.ones().for_each(|event| offers[event].blockers.push(thread));
        }
        offers
    }

    pub(super) fn no_events(&self) -> Events {
        Events::with_capacity(self.event_count())
    }

    pub fn behaviour(&self, thread: usize, local: &[i64]) -> Behaviour {
        let (thread, none) = (&self.threads[thread], self.no_events());
        let mut behaviour = Behaviour {
            requests: none.clone(),
            blocks: none.clone(),
            is_bad: false,
            moves: Vec::new(),
        };
        let is_in_range =
            thread.ranges.iter().zip(&local[1..]).all(|(range, value)| range.contains(value));
        let Some(state) =
            self.templates[thread.template].states.get(local[0] as usize).filter(|_| is_in_range)
        else {
            return Behaviour { is_bad: true, ..behaviour };
        };
        let (mut values, mut taken, mut named) =
            ([&thread.arguments, &local[1..]].concat(), none.clone(), none);
        for clause in &state.clauses {
            clause.copies.each(&mut values, |values| {
                named.clear();
                clause
                    .events
                    .iter()
                    .for_each(|pattern| self.add_events(pattern, values, &mut named));
                match clause.verb {
                    Verb::Request => behaviour.requests.union_with(&named),
                    Verb::Block => behaviour.blocks.union_with(&named),
                    Verb::Bad => behaviour.is_bad = true,
                    Verb::Wait => {}
                }
                named.difference_with(&taken);
                if let Some(arrow) = clause.arrow.as_ref().filter(|_| !named.is_clear()) {
                    let mut next = Local::from(local);
                    next[0] = arrow.state.as_ref().map_or(local[0], |&(_, index)| index as i64);
                    for (variable, value) in &arrow.assignments {
                        next[1 + variable] = value.evaluate(values);
                    }
                    taken.union_with(&named);
                    behaviour.moves.push((named.clone(), next));
                }
            });
        }
        behaviour
    }

    fn add_events(&self, pattern: &Pattern, values: &[i64], events: &mut Events) {
        match pattern {
            Pattern::Any => events.insert_range(..),
            Pattern::Of { family, indices } => {
                let family = &self.families[*family];
                add_from(family, indices, values, family.events.start.into(), events);
            }
        }
    }
}

/// `first` is the event that the indices before these lead to.
fn add_from(
    family: &EventFamily,
    indices: &[Index],
    values: &[i64],
    first: i64,
    events: &mut Events,
) {
    let Some((index, rest)) = indices.split_first() else { return events.insert(first as usize) };
    let position = family.indices.len() - indices.len();
    let (declared, stride) = (&family.indices[position], family.stride(position));
    let wanted = match index {
        Index::All => declared.clone(),
        Index::One(value) => value.evaluate(values)..value.evaluate(values).saturating_add(1),
        Index::Within(span) => span.evaluate(values),
    };
    for value in wanted.start.max(declared.start)..wanted.end.min(declared.end) {
        add_from(family, rest, values, first + (value - declared.start) * stride, events);
    }
}
