//! The call stack and its variables, for TRIL and for C alike.

use crate::atlas::{Atlas, Place};
use crate::command::FrameChoice;
use crate::inspect::Present;
use crate::modes::Execution;
use crate::view::FrameRow;
use crate::{Error, Reply, Report, Session, Stratum};
use std::ops::Range;
use strata_program::{Frame, FrameRule, Target, Variable, call_depth, unwind};
use strata_property::{Radix, Value};

/// The most frames that `backtrace` shows unless it is given a number.
pub(super) const MOST_FRAMES: usize = 1000;
/// More inlined calls than one address is ever inside.
pub(crate) const MOST_INLINED: usize = 64;

/// A machine as the unwinder sees it.
pub(crate) struct Stopped<'a> {
    atlas: &'a Atlas,
    execution: &'a mut dyn Execution,
}

impl<'a> Stopped<'a> {
    pub fn new(atlas: &'a Atlas, execution: &'a mut dyn Execution) -> Self {
        Self { atlas, execution }
    }

    /// Innermost first.
    pub fn frames(&mut self, limit: usize) -> Vec<Frame> {
        unwind(&self.atlas.images, self, limit)
    }

    pub fn call_depth(&mut self, limit: usize) -> usize {
        call_depth(&self.atlas.images, self, limit)
    }
}

impl Atlas {
    pub fn variables(&self, frame: &Frame, target: &mut dyn Target) -> Vec<Variable> {
        match self.spot(frame.pc) {
            Some(spot) => spot.symbols(frame, target),
            None => frame.variables(target),
        }
    }

    pub fn variable(&self, frame: &Frame, name: &str, target: &mut dyn Target) -> Option<Variable> {
        match self.spot(frame.pc) {
            Some(spot) => spot.named(name, frame, target),
            None => frame.variable(name, target),
        }
    }
}

impl Target for Stopped<'_> {
    fn pc(&mut self) -> u64 {
        self.execution.pc()
    }

    fn register(&mut self, dwarf: u16) -> Option<u64> {
        self.execution
            .machine()
            .register(self.atlas.registers.by_dwarf_number(dwarf)?)
            .ok()?
            .known()
    }

    fn read(&mut self, address: u64, out: &mut [u8]) -> bool {
        self.execution.machine().read_bytes(address, out).is_ok()
    }

    fn frame_rule(&mut self, pc: u64, function: Option<Range<u64>>) -> Option<FrameRule> {
        if let Some(rule) = self.atlas.spot(pc).and_then(|spot| spot.frame_rule()) {
            return Some(rule);
        }
        let (model, hart) = (&self.atlas.model, self.execution.hart().clone());
        strata_platform::frame_rule(model, &hart, pc, function, &mut |address, out| {
            self.read(address, out)
        })
    }
}

impl Atlas {
    pub fn function_of(&self, frame: &Frame) -> Option<String> {
        let symbol = || Some(self.symbol_at(frame.pc)?.0.display_name().into_owned());
        frame.function.clone().or_else(symbol)
    }

    /// Where frame number `level` is in its source.
    pub fn place_of(&self, frame: &Frame, level: usize) -> Option<Place> {
        match &frame.line {
            Some(line) => Some(Place { file: line.file.clone(), line: line.line }),
            None => self.place_at(if level == 0 { frame.pc } else { frame.pc.wrapping_sub(4) }),
        }
    }
}

impl Session {
    pub(crate) fn frames(&mut self, limit: usize) -> Vec<Frame> {
        let unentered = self.cursor.unentered;
        let mut stopped = Stopped::new(&self.atlas, self.modes.active());
        stopped.frames(limit.saturating_add(unentered)).into_iter().skip(unentered).collect()
    }

    /// The frames that share the machine's registers: the inlined calls at the pc, and their function.
    pub(crate) fn frames_at_pc(&mut self) -> Vec<Frame> {
        let inlined =
            self.atlas.sight(self.modes.active().pc()).map_or(0, |sight| sight.calls.len());
        self.frames(inlined.saturating_sub(self.cursor.unentered) + 1)
    }

    /// The selected frame's pc, and its source line if it has one.
    pub(crate) fn focus(&mut self) -> (u64, Option<Place>) {
        let level = self.cursor.frame;
        match (level > 0).then(|| self.frames(level + 1).into_iter().nth(level)).flatten() {
            Some(frame) => (frame.pc, self.atlas.place_of(&frame, level)),
            None => {
                let pc = self.modes.active().pc();
                (pc, self.current_place(pc))
            }
        }
    }

    pub(crate) fn frame_rows(&mut self, limit: usize) -> Vec<FrameRow> {
        let frames = self.frames(limit);
        let row = |(level, frame): (usize, &Frame)| FrameRow {
            function: self.call_text(frame, level),
            pc: Some(frame.pc),
            place: self.atlas.place_of(frame, level).map(|place| place.to_string()),
            inlined: frame.inlined,
            selected: level == self.cursor.frame,
        };
        frames.iter().enumerate().map(row).collect()
    }

    /// Such as `factorial (n=3)`. As in GDB, an argument that is not a number is left out.
    fn call_text(&mut self, frame: &Frame, level: usize) -> String {
        let name = self.atlas.function_of(frame).unwrap_or_else(|| "??".to_owned());
        let level = level + self.cursor.unentered;
        let scope = &mut Present::new(&self.atlas, self.modes.active()).with_frame(level, frame);
        let parameters = scope.variables().into_iter().filter(|variable| variable.is_parameter);
        let argument = |parameter: Variable| {
            let value =
                Value::of_variable(&parameter, scope).ok().filter(|value| value.ty.is_scalar());
            let shown = value.and_then(|value| value.format(scope, Radix::Natural).ok());
            format!("{}={}", parameter.name, shown.as_deref().unwrap_or("..."))
        };
        match parameters.map(argument).collect::<Vec<_>>().join(", ") {
            arguments if arguments.is_empty() => name,
            arguments => format!("{name} ({arguments})"),
        }
    }

    /// The frames of the present stratum: Sail's calls, or the program's.
    fn stack(&mut self, limit: usize) -> Result<Vec<FrameRow>, Error> {
        if self.stratum() != Stratum::Sail {
            return Ok(self.frame_rows(limit));
        }
        Ok(self.inside()?.stack.iter().take(limit).cloned().collect())
    }

    pub(crate) fn backtrace(&mut self, limit: Option<usize>, full: bool) -> Result<Report, Error> {
        let limit = limit.unwrap_or(MOST_FRAMES);
        let (rows, selected) = (self.stack(limit.saturating_add(1))?, self.cursor.frame);
        let mut report = Report::default();
        for (level, row) in rows.iter().take(limit).enumerate() {
            report = report.line(frame_line(level, row));
            if full && self.stratum() != Stratum::Sail {
                self.cursor.frame = level;
                let locals = self.variables(|variable| !variable.is_parameter);
                report = report.lines(
                    locals.iter().map(|local| format!("      {} = {}", local.name, local.value)),
                );
            }
        }
        self.cursor.frame = selected;
        let more =
            (rows.len() > limit).then_some("more frames follow; `backtrace N` shows N of them");
        Ok(report.lines(more))
    }

    pub(crate) fn select_frame(&mut self, choice: FrameChoice) -> Result<Reply, Error> {
        let in_sail = self.stratum() == Stratum::Sail;
        let selected = if in_sail { self.cursor.sail_frame } else { self.cursor.frame };
        let wanted = match choice {
            FrameChoice::Current => selected,
            FrameChoice::Number(level) => level,
            FrameChoice::Up(count) => selected.saturating_add(count),
            FrameChoice::Down(_) if selected == 0 => {
                return Err(Error::refused("the innermost frame is selected"));
            }
            FrameChoice::Down(count) => selected.saturating_sub(count),
        };
        let rows = self.stack(wanted.saturating_add(1))?;
        let level = match (choice, rows.len().checked_sub(1)) {
            (_, Some(last)) if last == wanted => wanted,
            (FrameChoice::Up(_), Some(last)) if last > selected => last,
            (FrameChoice::Up(_), _) => {
                return Err(Error::refused("the outermost frame is selected"));
            }
            _ => return Err(Error::not_found("frame", wanted, [])),
        };
        let report = Report::titled(frame_line(level, &rows[level]));
        if in_sail {
            self.cursor.sail_frame = level;
            return Ok(report.into());
        }
        self.cursor.frame = level;
        let text = self
            .focus()
            .1
            .and_then(|place| Some(format!("{}\t{}", place.line, self.atlas.line_text(&place)?)));
        Ok(report.lines(text).into())
    }
}

pub(crate) fn frame_line(level: usize, row: &FrameRow) -> String {
    let pc = row.pc.map(|pc| format!("{pc:#x} in ")).unwrap_or_default();
    let place = row.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
    format!(
        "#{level:<2} {pc}{}{place}{}",
        row.function,
        if row.inlined { " (inlined)" } else { "" }
    )
}
