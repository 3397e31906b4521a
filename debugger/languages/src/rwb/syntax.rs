//! An RWB program, with its names resolved and its threads listed.

use super::expression::{Expression, Span};
use crate::lexer::Name;
use itertools::Itertools;
use std::ops::Range;
use strata_base::Source;

/// Events are numbered from 0 in the order of their declaration, with the last index fastest.
pub type Event = u32;

/// The number of a thread's state, then the values of its variables.
pub type Local = Box<[i64]>;

#[derive(Clone, Debug)]
pub struct Program {
    pub source: Source,
    pub allows_deadlock: bool,
    pub(super) constants: Vec<(Name, i64)>,
    pub(super) families: Vec<EventFamily>,
    pub(super) templates: Vec<Template>,
    pub threads: Vec<Thread>,
}

/// The events of one name.
#[derive(Clone, Debug)]
pub(super) struct EventFamily {
    pub name: Name,
    pub indices: Vec<Range<i64>>,
    pub events: Range<Event>,
}

/// What `thread` declares. Its expressions see its parameters, then its variables, then the names
/// of the clause's `for`.
#[derive(Clone, Debug)]
pub(super) struct Template {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub variables: Vec<Variable>,
    pub states: Vec<State>,
}

#[derive(Clone, Debug)]
pub(super) struct Variable {
    pub name: Name,
    pub range: Span,
    pub first: Expression,
}

#[derive(Clone, Debug)]
pub(super) struct State {
    pub name: Name,
    pub clauses: Vec<Clause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Request,
    Wait,
    Block,
    Bad,
}

#[derive(Clone, Debug)]
pub(super) struct Clause {
    pub verb: Verb,
    pub at: Range<usize>,
    pub events: Vec<Pattern>,
    pub copies: Copies,
    pub arrow: Option<Arrow>,
}

#[derive(Clone, Debug)]
pub(super) enum Pattern {
    Any,
    Of { family: usize, indices: Vec<Index> },
}

#[derive(Clone, Debug)]
pub(super) enum Index {
    All,
    One(Expression),
    Within(Span),
}

/// The `for` and the `if` of a clause or of a `run`.
#[derive(Clone, Debug)]
pub(super) struct Copies {
    pub bindings: Vec<(Name, Span)>,
    pub guard: Option<Expression>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Arrow {
    /// The name, and its number once all the states are read.
    pub state: Option<(Name, usize)>,
    /// Each with the number of its variable.
    pub assignments: Vec<(usize, Expression)>,
}

/// One copy of a `run`.
#[derive(Clone, Debug)]
pub struct Thread {
    /// Such as `Wheel(7, 2)`.
    pub name: String,
    pub(super) template: usize,
    pub(super) arguments: Vec<i64>,
    /// By variable.
    pub(super) ranges: Vec<Range<i64>>,
    pub first: Local,
}

impl Copies {
    /// Visits each binding, with its values pushed on `values`, until `visit` says to stop. A range
    /// that is empty is visited as `false`, so that counting visits bounds the work.
    pub fn bindings(
        &self,
        values: &mut Vec<i64>,
        visit: &mut dyn FnMut(&[i64], bool) -> bool,
    ) -> bool {
        fn from(
            rest: &[(Name, Span)],
            values: &mut Vec<i64>,
            visit: &mut dyn FnMut(&[i64], bool) -> bool,
        ) -> bool {
            let Some(((_, span), rest)) = rest.split_first() else { return visit(values, true) };
            let mut range = span.evaluate(values);
            if range.is_empty() {
                return visit(values, false);
            }
            range.all(|value| {
                values.push(value);
                let goes_on = from(rest, values, visit);
                values.pop();
                goes_on
            })
        }
        from(&self.bindings, values, visit)
    }

    /// Visits each binding whose guard holds.
    pub fn each(&self, values: &mut Vec<i64>, mut visit: impl FnMut(&[i64])) {
        self.bindings(values, &mut |values, is_bound| {
            if is_bound && self.guard.as_ref().is_none_or(|guard| guard.evaluate(values) != 0) {
                visit(values);
            }
            true
        });
    }
}

impl EventFamily {
    /// How far apart two events are that differ by one in this index.
    pub fn stride(&self, position: usize) -> i64 {
        self.indices[position + 1..].iter().map(|range| range.end - range.start).product()
    }

    pub fn event(&self, indices: &[i64]) -> Option<Event> {
        let fits = indices.len() == self.indices.len()
            && indices.iter().zip(&self.indices).all(|(index, range)| range.contains(index));
        let offset = |position: usize| {
            (indices[position] - self.indices[position].start) * self.stride(position)
        };
        fits.then(|| self.events.start + (0..indices.len()).map(offset).sum::<i64>() as Event)
    }
}

impl Program {
    pub fn event_count(&self) -> usize {
        self.families.last().map_or(0, |family| family.events.end as usize)
    }

    /// Such as `take[2][1]`.
    pub fn event_name(&self, event: Event) -> String {
        let family =
            &self.families[self.families.partition_point(|family| family.events.end <= event)];
        let offset = i64::from(event - family.events.start);
        let index = |(position, range): (usize, &Range<i64>)| {
            format!(
                "[{}]",
                range.start + offset / family.stride(position) % (range.end - range.start)
            )
        };
        format!("{}{}", family.name, family.indices.iter().enumerate().map(index).join(""))
    }

    /// Such as `turning, n = 3`.
    pub fn describe(&self, thread: usize, local: &[i64]) -> String {
        let template = &self.templates[self.threads[thread].template];
        let state =
            template.states.get(local[0] as usize).map_or("no state", |state| &state.name.text);
        let values = template
            .variables
            .iter()
            .zip(&local[1..])
            .map(|(own, value)| format!(", {} = {value}", own.name));
        format!("{state}{}", values.format(""))
    }

    /// The line on which a thread's present state is declared.
    pub fn line_of_state(&self, thread: usize, local: &[i64]) -> Option<u32> {
        let state = self.templates[self.threads[thread].template].states.get(local[0] as usize)?;
        Some(crate::lexer::line_of(&self.source, &state.name.at))
    }
}
