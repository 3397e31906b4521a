//! The call stack and its variables, for TRIL and for C alike.

use crate::look::Look;
use crate::scope::{FrameScope, Unwound};
use strata_program::Frame;
use strata_property::Radix;
use strata_protocol::Error;
use strata_protocol::command::FrameChoice;
use strata_protocol::view::{FrameRow, Variable};
use strata_subject::SourceLine;

/// More inlined calls than one address is ever inside.
pub(crate) const MOST_INLINED: usize = 64;

impl Look<'_> {
    pub(crate) fn frames(&mut self, limit: usize) -> Vec<Frame> {
        let unentered = self.cursor.unentered;
        let mut stopped = Unwound::new(self.code, self.modes.active());
        stopped.frames(limit.saturating_add(unentered)).into_iter().skip(unentered).collect()
    }

    /// The frames that share the machine's registers: the inlined calls at the pc, and their function.
    pub(crate) fn frames_at_pc(&mut self) -> Vec<Frame> {
        let inlined = self
            .code
            .inline_stack(self.modes.active().pc())
            .map_or(0, |calls_here| calls_here.calls.len());
        self.frames(inlined.saturating_sub(self.cursor.unentered) + 1)
    }

    /// The selected frame's pc, and its source line if it has one.
    pub(crate) fn focus(&mut self) -> (u64, Option<SourceLine>) {
        let level = self.cursor.frame;
        match (level > 0).then(|| self.frames(level + 1).into_iter().nth(level)).flatten() {
            Some(frame) => (frame.pc, self.code.place_of(&frame, level)),
            None => {
                let pc = self.modes.active().pc();
                (pc, self.current_place(pc))
            }
        }
    }

    pub(crate) fn frame_rows(&mut self, limit: usize) -> Vec<FrameRow> {
        let frames = self.frames(limit);
        frames.iter().enumerate().map(|(level, frame)| self.frame_row(frame, level)).collect()
    }

    fn frame_row(&mut self, frame: &Frame, level: usize) -> FrameRow {
        let scope = FrameScope::new(self.code, self.modes.active());
        let scope = &mut scope.with_frame(level + self.cursor.unentered, frame);
        let parameters = scope.variables().into_iter().filter(|variable| variable.is_parameter);
        let argument = |parameter: strata_program::Variable| {
            let value = scope.value_of(&parameter);
            Variable::new(parameter.name, scope.reader(Radix::Natural).with_budget(1).tree(&value))
        };
        let place = self.code.place_of(frame, level).filter(|_| !frame.is_interruption());
        FrameRow {
            function: self.code.function_of(frame).unwrap_or_else(|| FrameRow::NAMELESS.to_owned()),
            arguments: parameters.map(argument).collect(),
            locals: Vec::new(),
            pc: Some(frame.pc),
            place: place.as_ref().map(SourceLine::to_string),
            line: place.as_ref().map(|place| place.line),
            file: place.map(|place| place.file),
            inlined: frame.inlined,
            selected: level == self.cursor.frame,
        }
    }

    /// The locals of a frame that need not be the selected one.
    pub(crate) fn locals_of(&mut self, level: usize) -> Vec<Variable> {
        let selected = std::mem::replace(&mut self.cursor.frame, level);
        let locals = self.variables(|variable| !variable.is_parameter);
        self.cursor.frame = selected;
        locals
    }
}

/// The number and row of the frame that a choice leads to. `stack` gives at most so many frames.
pub(crate) fn chosen_frame(
    choice: FrameChoice,
    selected: usize,
    stack: impl FnOnce(usize) -> Vec<FrameRow>,
) -> Result<(usize, FrameRow), Error> {
    let wanted = match choice {
        FrameChoice::Current => selected,
        FrameChoice::Number(level) => level,
        FrameChoice::Up(count) => selected.saturating_add(count),
        FrameChoice::Down(_) if selected == 0 => {
            return Err(Error::refused("the innermost frame is selected"));
        }
        FrameChoice::Down(count) => selected.saturating_sub(count),
    };
    let last = stack(wanted.saturating_add(1)).into_iter().enumerate().next_back();
    match (choice, last) {
        (_, Some((level, row))) if level == wanted => Ok((level, row)),
        (FrameChoice::Up(_), Some((level, row))) if level > selected => Ok((level, row)),
        (FrameChoice::Up(_), _) => Err(Error::refused("the outermost frame is selected")),
        _ => Err(Error::not_found("frame", wanted, [])),
    }
}
