//! What the source looks like from one address, inlined calls included.
//!
//! The first instruction of an inlined call belongs to two lines: the call's, and the first of the
//! function. As in GDB, a step stops there with the call *unentered*, and the next one enters it
//! without running anything.

use crate::atlas::{Atlas, Place, Statement, in_file};
use crate::command::Location;
use strata_program::InlinedCall;

pub(crate) struct Sight {
    pub statement: Statement,
    /// Whether a row of the line table starts here, a statement or not.
    pub starts_row: bool,
    /// Outermost first.
    pub calls: Vec<InlinedCall>,
}

impl Atlas {
    /// None where there is no source.
    pub fn sight(&self, pc: u64) -> Option<Sight> {
        let (statement, image) = (self.statement_at(pc)?, self.image_at(pc)?);
        let starts_row = image.line_at(pc).is_some_and(|row| row.addresses.start == pc);
        Some(Sight { statement, starts_row, calls: image.inlined_calls_at(pc) })
    }
}

impl Sight {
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
            Location::Name(name) => self
                .entered(unentered)
                .last()
                .is_some_and(|call| call.function.as_deref() == Some(in_file(name).1)),
            Location::Here | Location::Address(_) | Location::Offset(_) => true,
        };
        (0..self.starting()).find(is_meant).unwrap_or(self.starting())
    }

    /// The line that the user is on.
    pub fn place(&self, unentered: usize) -> Place {
        let call = self.calls.get(self.entered(unentered).len());
        match call.and_then(|call| call.line.as_ref()) {
            Some(line) => Place { file: line.file.clone(), line: line.line },
            None => self.statement.place.clone(),
        }
    }
}
