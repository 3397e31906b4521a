//! Making a task of a request. A function that a property calls takes a proof of its own first.

pub mod reflect;

use crate::hints::Hints;
use crate::reflect::Definitions;
use crate::task::Task;
use crate::{ProveError, Request};
use strata_base::Control;
use strata_property::{Expression, Goal};

impl Task {
    pub fn new(request: &Request, control: &Control) -> Result<Self, ProveError> {
        let Request { program, function, requires: precondition, goal, .. } = request;
        let hints = request
            .hints
            .as_ref()
            .map(|source| Hints::parse(source, program, function))
            .transpose()?
            .unwrap_or_default();
        let mut definitions = Definitions::new(&hints, program, control)?;
        let ensures = if let Goal::Ensures(ensures) = goal { Some(ensures) } else { None };
        for name in precondition
            .iter()
            .chain(ensures)
            .chain(hints.hints.iter().map(|hint| &hint.expression))
            .flat_map(Expression::calls)
        {
            reflect::function(&mut definitions, name, request, control)?;
        }
        Self::with_definitions(request, hints, definitions, control)
    }
}
