//! The names that a session on an RWB program can print and watch.

use super::layout::{Header, WORD};
use super::syntax::{Event, Program, Template};
use crate::lexer::Name;
use crate::lowering::{Home, Variable, enumeration, record};
use itertools::Itertools;
use std::ops::Range;
use strata_program::Type;

/// The TRIL symbol that points at a thread's record. As a reserved word it hides no name.
pub(super) const RECORD: &str = "thread";

/// The words of a thread's record, in order.
fn fields(template: &Template) -> Vec<(String, Type)> {
    let states =
        template.states.iter().zip(0..).map(|(state, index)| (state.name.text.clone(), index));
    let names =
        template.variables.iter().map(|variable| &variable.name).chain(&template.parameters);
    let values = names.map(|name| (name.text.clone(), Type::signed(64)));
    [("state".to_owned(), enumeration(states))].into_iter().chain(values).collect()
}

pub(super) fn of_binding(name: &Name, lines: Range<u32>) -> Variable {
    Variable {
        name: name.text.clone(),
        ty: Type::signed(64),
        home: Home::Symbol(name.text.clone()),
        scope: Some(lines),
    }
}

/// What a thread's own code sees, on these lines of TRIL.
pub(super) fn of_thread(template: &Template, lines: Range<u32>) -> Vec<Variable> {
    let variable = |((name, ty), index): ((String, Type), u64)| {
        let home = Home::Behind { symbol: RECORD.to_owned(), offset: index * WORD };
        Variable { name, ty, home, scope: Some(lines.clone()) }
    };
    fields(template).into_iter().zip(0..).map(variable).collect()
}

/// The threads of each declaration, as one record or an array; a variable that only one thread has,
/// by its bare name; the constants; and the header's `step` and `event`.
pub(super) fn of_program(program: &Program) -> Vec<Variable> {
    let global = |name: &str, ty, home| Variable { name: name.to_owned(), ty, home, scope: None };
    let at = |offset| Home::Buffer { parameter: 0, offset };
    let (mut all, mut bare) = (Vec::new(), Vec::new());
    let template_of = |&(thread, _): &(usize, usize)| program.threads[thread].template;
    for records in program.records().chunk_by(|a, b| template_of(a) == template_of(b)) {
        let (template, start) =
            (&program.templates[template_of(&records[0])], records[0].1 as u64 * WORD);
        let (ty, count) = (record(&template.name.text, fields(template)), records.len() as u64);
        let ty =
            if count == 1 { ty } else { Type::Array { element: ty.into(), count: Some(count) } };
        all.push(global(&template.name.text, ty, at(start)));
        for (variable, index) in template.variables.iter().zip(1..) {
            let own = global(&variable.name.text, Type::signed(64), at(start + index * WORD));
            bare.extend(std::iter::repeat_n(own, records.len().min(2)));
        }
    }
    let counts = bare.iter().counts_by(|variable| variable.name.clone());
    all.extend(bare.into_iter().filter(|variable| counts[&variable.name] == 1));
    all.extend(
        program.constants.iter().map(|(name, value)| {
            global(&name.text, Type::signed(64), Home::Constant(*value as u64))
        }),
    );
    let events =
        (0..program.event_count() as Event).map(|event| (program.event_name(event), event.into()));
    all.push(global("step", Type::unsigned(64), at(Header::Step.offset())));
    all.push(global(
        "event",
        enumeration(events.chain([("none".to_owned(), u64::MAX)])),
        at(Header::Last.offset()),
    ));
    all
}
