//! Where the user is looking: the stratum, the frame and the place inside the instruction.

use crate::atlas::Place;
use crate::reply::Position;
use crate::sail::{Inside, Trace};
use crate::{Error, Session, Stop, StopReason, Stratum};
use strata_isa::Hart;

pub(crate) struct Cursor {
    /// The stratum that the user chose. Source stands for the highest that exists.
    chosen: Stratum,
    /// The selected frame of the program, and of Sail.
    pub frame: usize,
    pub sail_frame: usize,
    pub substep: usize,
    /// How many of the inlined calls that start at the pc count as not yet entered.
    pub unentered: usize,
    /// Set while a TRIL tree is being stepped by node.
    pub tree_run: Option<crate::tril::TreeRun>,
    /// The present instruction's rehearsal, and its state at a sub-step and frame, once needed.
    pub trace: Option<Trace>,
    pub inside: Option<((usize, usize), Inside)>,
    /// The hart before the last move or change.
    pub previous: Option<Hart>,
    /// Why the last move ended.
    pub reason: StopReason,
    /// What the move under way has to tell the user.
    pub notes: Vec<String>,
    /// The first line that `list` showed, and how many.
    pub listed: Option<(Place, u32)>,
}

impl Cursor {
    pub fn new() -> Self {
        Self {
            chosen: Stratum::Source,
            frame: 0,
            sail_frame: 0,
            substep: 0,
            unentered: 0,
            tree_run: None,
            trace: None,
            inside: None,
            previous: None,
            reason: StopReason::Arrived,
            notes: Vec::new(),
            listed: None,
        }
    }

    pub fn is_at_top(&self) -> bool {
        self.chosen == Stratum::Source
    }

    pub fn go_to_top(&mut self) {
        self.chosen = Stratum::Source;
    }

    /// Call this whenever the machine is about to move or change.
    pub fn leave_instruction(&mut self) {
        self.tree_run = None;
        (self.substep, self.unentered, self.trace, self.inside) = (0, 0, None, None);
    }

    /// The selected frame's number among those that the unwinder finds.
    pub fn level(&self) -> usize {
        self.frame + self.unentered
    }

    pub fn moved_from(&mut self, before: Hart) {
        (self.frame, self.sail_frame, self.listed, self.previous) = (0, 0, None, Some(before));
    }
}

impl Session {
    fn has_source(&mut self) -> bool {
        let entry =
            self.has_returned().then_some(self.call.as_ref()).flatten().map(|call| call.entry);
        self.atlas.statement_at(entry.unwrap_or_else(|| self.modes.active().pc())).is_some()
    }

    pub(crate) fn stratum(&mut self) -> Stratum {
        let exists = match self.cursor.chosen {
            Stratum::Source => self.has_source(),
            Stratum::Machine => true,
            Stratum::Sail => !self.modes.witness.as_ref().is_some_and(|it| it.has_finished()),
        };
        if exists { self.cursor.chosen } else { Stratum::Machine }
    }

    /// The source line to mark for the pc: a TRIL tree's root, or below that stratum, the node.
    pub(crate) fn current_place(&mut self, pc: u64) -> Option<Place> {
        match self.cursor.chosen {
            Stratum::Source if let Some(place) = self.next_nodes_place(pc) => Some(place),
            _ if self.cursor.unentered > 0 => {
                Some(self.atlas.sight(pc)?.place(self.cursor.unentered))
            }
            Stratum::Source => self.atlas.statement_at(pc).map(|statement| statement.place),

            _ => self.atlas.place_at(pc),
        }
    }

    /// In the source stratum, the inlined function that the user is in.
    fn inlined_function(&self, pc: u64) -> Option<String> {
        let sight = self.atlas.sight(pc).filter(|_| self.cursor.chosen == Stratum::Source)?;
        sight.entered(self.cursor.unentered).last()?.function.clone()
    }

    pub(crate) fn choose_stratum(&mut self, stratum: Stratum) -> Result<Stop, Error> {
        self.cursor.chosen = match stratum {
            Stratum::Source if !self.has_source() => {
                let pc = self.modes.active().pc();
                return Err(Error::refused(format!(
                    "there is no source at {}, so machine code is the highest stratum here",
                    self.atlas.address(pc)
                )));
            }
            Stratum::Sail => self.inside().map(|_| stratum)?,
            _ => stratum,
        };
        self.stop(StopReason::Arrived)
    }

    pub(crate) fn descend(&mut self) -> Result<Stop, Error> {
        match self.stratum() {
            Stratum::Source => self.choose_stratum(Stratum::Machine),
            Stratum::Machine => self.choose_stratum(Stratum::Sail),
            Stratum::Sail => {
                Err(Error::refused("Sail is the lowest stratum; `step` goes into its calls"))
            }
        }
    }

    pub(crate) fn ascend(&mut self) -> Result<Stop, Error> {
        match self.stratum() {
            Stratum::Source => Err(Error::refused("source is the highest stratum")),
            Stratum::Machine => self.choose_stratum(Stratum::Source),
            Stratum::Sail => {
                self.cursor.chosen =
                    if self.has_source() { Stratum::Machine } else { Stratum::Source };
                self.stop(StopReason::Arrived)
            }
        }
    }

    /// Where the session stands.
    pub fn position(&mut self) -> Position {
        let execution = self.modes.active();
        let (pc, moment, hart) =
            (execution.pc(), execution.machine().moment(), execution.machine().current_hart());
        let stratum = self.stratum();
        let sail = (stratum == Stratum::Sail)
            .then(|| self.inside().ok().map(|inside| (inside.function.clone(), inside.span)))
            .flatten();
        let (function, place) = match sail {
            Some((function, span)) => (Some(function), Some(self.sail_place(span))),
            None => (
                self.inlined_function(pc).or_else(|| self.atlas.describe(pc)),
                self.current_place(pc).map(|place| (place.file_name().to_owned(), place.line)),
            ),
        };
        let (file, line) = place.unzip();
        Position {
            branch: if self.modes.current() == crate::Mode::Remote {
                0
            } else {
                self.modes.concrete.present_branch().0
            },
            segment: moment.segment.0,
            tick: moment.tick.0,
            substep: self.cursor.substep,
            hart: hart.0,
            pc,
            stratum,
            mode: self.modes.current(),
            function,
            file,
            line,
        }
    }

    /// The reply of a command that moves.
    pub(crate) fn stop(&mut self, reason: StopReason) -> Result<Stop, Error> {
        let position = self.position();
        let source = self.current_place(position.pc).and_then(|place| self.atlas.line_text(&place));
        let text = match (position.stratum, source) {
            (Stratum::Sail, _) => {
                let span = self.inside()?.span;
                self.marked_sail_line(span)
            }
            (Stratum::Source, Some(line)) => line.trim().to_owned(),
            _ => self
                .instruction_at(position.pc)
                .map(|instruction| self.instruction_text(instruction))
                .unwrap_or_default(),
        };
        let mut notes = std::mem::take(&mut self.cursor.notes);
        notes.extend(self.modes.witness.as_ref().and_then(|witness| witness.remark()));
        notes.extend(
            self.displayed().into_iter().map(|shown| format!("{} = {}", shown.name, shown.value)),
        );
        notes.extend(self.modes.concrete.departure().map(|tick| {
            format!("warning: the replay departs from the recording, at or before tick {tick}")
        }));
        let mut stop = Stop { position, reason, text, notes };
        self.annotate(&mut stop);
        self.cursor.reason = stop.reason.clone();
        Ok(stop)
    }
}
