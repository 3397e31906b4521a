//! The expressions that are shown at every stop.

use crate::look::Look;
use strata_protocol::command::Format;
use strata_protocol::values::{Printed, Variable};
use strata_protocol::{Confirmation, Error, Reply};

/// An expression that is shown at every stop.
struct Display {
    id: u32,
    format: Format,
    text: String,
}

#[derive(Default)]
pub(crate) struct Displays(Vec<Display>);

impl Displays {
    pub fn add(&mut self, format: Format, text: &str, look: &mut Look) -> Result<Reply, Error> {
        let reply = Reply::Value(Printed(Variable::new(text, look.shown(format, text)?)));
        let id = self.0.last().map_or(1, |last| last.id + 1);
        self.0.push(Display { id, format, text: text.to_owned() });
        Ok(reply)
    }

    /// Removes all if none is named.
    pub fn remove(&mut self, ids: &[u32]) -> Result<Reply, Error> {
        if let Some(id) = ids.iter().find(|id| self.0.iter().all(|display| display.id != **id)) {
            return Err(Error::not_found("display", id, []));
        }
        self.0.retain(|display| !ids.is_empty() && !ids.contains(&display.id));
        Ok(Confirmation::Undisplayed { displays: self.0.len() }.into())
    }

    pub fn values(&self, look: &mut Look) -> Vec<Variable> {
        let cause = |error: Error| format!("<{}>", error.summary()).into();
        let row = |display: &Display| Variable {
            name: display.text.clone(),
            value: look.shown(display.format, &display.text).unwrap_or_else(cause),
        };
        self.0.iter().map(row).collect()
    }

    /// The same, each with its number before its name.
    pub fn numbered_values(&self, look: &mut Look) -> Vec<Variable> {
        let numbered = |(row, display): (Variable, &Display)| Variable {
            name: format!("{}: {}", display.id, row.name),
            ..row
        };
        self.values(look).into_iter().zip(&self.0).map(numbered).collect()
    }
}
