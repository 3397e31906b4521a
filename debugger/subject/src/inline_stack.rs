//! What the source looks like from one address, inlined calls included.
//!
//! The first instruction of an inlined call belongs to two lines: the call's, and the first of the
//! function. As in GDB, a step stops there with the call *unentered*, and the next one enters it
//! without running anything.

use crate::{SourceLine, Statement};
use strata_program::InlinedCall;
use strata_protocol::command::Location;

pub struct InlineStack {
    pub statement: Statement,
    /// Whether a row of the line table starts here, a statement or not.
    pub starts_row: bool,
    /// Outermost first.
    pub calls: Vec<InlinedCall>,
}

impl InlineStack {
    /// How many calls can count as unentered here.
    pub fn starting(&self) -> usize {
        self.calls.iter().rev().take_while(|call| call.starts_here).count()
    }

    pub fn entered(&self, unentered: usize) -> &[InlinedCall] {
        &self.calls[..self.calls.len().saturating_sub(unentered)]
    }

    /// Names the frame that the user is in, among those of one function.
    pub fn frame(&self, unentered: usize) -> Vec<usize> {
        self.entered(unentered).iter().map(|call| call.id).collect()
    }

    /// How many calls deep inside `frame` this is, if it is inside.
    pub fn depth_in(&self, frame: &[usize]) -> Option<usize> {
        self.frame(0).starts_with(frame).then(|| self.calls.len() - frame.len())
    }

    /// How many calls to leave unentered, so that a stop here is where the user asked for.
    pub fn unentered_for(&self, location: &Location) -> usize {
        let is_meant = |&unentered: &usize| match location {
            Location::Line(_, line) => self.place(unentered).line == *line,
            Location::Name(name) => {
                self.entered(unentered).last().is_some_and(|call| call.is_named(in_file(name).1))
            }
            Location::Here | Location::Address(_) | Location::Offset(_) => true,
        };
        (0..self.starting()).find(is_meant).unwrap_or(self.starting())
    }

    /// The line that the user is on.
    pub fn place(&self, unentered: usize) -> SourceLine {
        let call = self.calls.get(self.entered(unentered).len());
        match call.and_then(|call| call.line.as_ref()) {
            Some(line) => SourceLine { file: line.file.clone(), line: line.line },
            None => self.statement.place.clone(),
        }
    }
}
/// Splits `FILE:FUNCTION`. The `::` of a qualified name is no such colon.
pub fn in_file(name: &str) -> (Option<&str>, &str) {
    match name.split_once(':') {
        Some((file, function)) if !function.starts_with(':') => (Some(file), function),
        _ => (None, name),
    }
}
