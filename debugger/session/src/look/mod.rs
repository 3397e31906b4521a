//! Reading the present moment. Nothing here moves through time.

mod changes;
mod cursor;
mod disassembly;
mod displays;
mod examine;
mod frames;
mod list;
mod panes;
mod printf;
mod recovery;
mod registers;
mod symbols;
mod types;
mod values;
mod vectors;
mod voice;

pub(crate) use cursor::{Cursor, PerVisit};
pub(crate) use displays::Displays;
pub(crate) use frames::{MOST_INLINED, chosen_frame};
pub(crate) use list::lines_around;
pub(crate) use printf::check_printf;
pub(crate) use values::function_result;

use crate::modes::Modes;
use strata_history::returned_values;
use strata_isa::Hart;
use strata_platform::CallLayout;
use strata_protocol::command::Location;
use strata_protocol::{Error, StopReason};
use strata_subject::{CodeMap, SourceLine};

/// The parts of a session that reading needs.
pub(crate) struct Look<'a> {
    pub code: &'a CodeMap,
    /// Set if the run is a call of one function.
    pub call: Option<&'a CallLayout>,
    pub modes: &'a mut Modes,
    pub cursor: &'a mut Cursor,
}

impl Look<'_> {
    pub fn pc(&mut self) -> u64 {
        self.modes.active().pc()
    }

    /// Whether the function that the session called has come back.
    pub(crate) fn has_returned(&mut self) -> bool {
        self.call.is_some_and(|call| call.return_address == self.modes.active().pc())
    }

    pub fn returned(&mut self) -> StopReason {
        let values = self.call.map(|call| returned_values(call, self.modes.active().machine()));
        StopReason::Returned { result: values.unwrap_or_default().join(", ") }
    }

    /// The address whose source is shown. A function that has returned is still the code to look at.
    pub fn shown_pc(&mut self) -> u64 {
        let pc = self.pc();
        self.call.filter(|call| call.return_address == pc).map_or(pc, |call| call.entry)
    }

    /// The source line to mark for the pc: a statement's first, or below that stratum, the exact one.
    pub fn current_place(&self, pc: u64) -> Option<SourceLine> {
        match &self.cursor.part {
            Some(part) if self.cursor.is_in_source => Some(part.clone()),
            _ if self.cursor.unentered > 0 => {
                Some(self.code.inline_stack(pc)?.place(self.cursor.unentered))
            }
            _ if self.cursor.is_in_source => Some(self.code.statement_at(pc)?.place),
            _ => self.code.place_at(pc),
        }
    }

    /// Above machine code, the inlined function that the user is in.
    pub fn inlined_function(&self, pc: u64) -> Option<String> {
        let calls = self.code.inline_stack(pc).filter(|_| self.cursor.is_in_source)?;
        calls.entered(self.cursor.unentered).last()?.function.clone()
    }

    /// The text of the instruction that runs next; empty if it cannot be read.
    pub fn next_instruction_text(&mut self) -> String {
        let pc = self.pc();
        self.instruction_at(pc).map(|it| self.instruction_text(it)).unwrap_or_default()
    }

    /// The source line that runs next or, where there is none, the instruction.
    pub fn next_line_text(&mut self) -> String {
        let pc = self.pc();
        match self.current_place(pc).and_then(|place| self.code.line_text(&place)) {
            Some(line) => line.trim().to_owned(),
            None => self.next_instruction_text(),
        }
    }

    /// The registers inside an instruction, with what it has written so far.
    fn inner_hart(&self) -> Option<&Hart> {
        self.cursor.overlays.iter().find_map(|overlay| overlay.hart())
    }

    /// The addresses that a location stands for: never none.
    pub(crate) fn locate(&mut self, location: &Location) -> Result<Vec<u64>, Error> {
        match location {
            Location::Here => Ok(vec![self.focus().0]),
            Location::Address(text) => Ok(vec![self.address_of(text)?]),
            _ => {
                let here = self.focus().1;
                self.code.resolve(location, here.as_ref())
            }
        }
    }
}
