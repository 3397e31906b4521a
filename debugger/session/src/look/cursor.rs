//! Where the user is looking, and what they have been shown.

use super::examine::Examined;
use super::voice::Voice;
use crate::scope::Overlay;
use std::sync::Arc;
use strata_isa::Hart;
use strata_protocol::StopReason;
use strata_subject::SourceLine;

pub(crate) struct Cursor {
    /// Whether the user chose a stratum above machine code.
    pub is_in_source: bool,
    /// The selected frame of the program, and of a stratum inside the instruction.
    pub frame: usize,
    pub inner_frame: usize,
    /// How many of the inlined calls that start at the pc count as not yet entered.
    pub unentered: usize,
    /// The line of the part that runs next, while a statement is stepped by its parts.
    pub part: Option<SourceLine>,
    /// What the strata inside the present instruction add to the machine's state.
    pub overlays: Vec<Arc<dyn Overlay>>,
    /// The hart before the last move or change.
    pub previous: Option<Hart>,
    /// Why the last move ended.
    pub reason: StopReason,
    /// What the move under way has to tell the user.
    pub notes: Vec<String>,
    /// The first line that `list` showed, and how many.
    pub listed: Option<(SourceLine, u32)>,
    /// What `open` put in the source pane.
    pub opened: Option<SourceLine>,
    pub examined: Option<Examined>,
    pub voice: Voice,
    /// Counts the stays at an instruction.
    visit: u64,
}

impl Cursor {
    pub fn new() -> Self {
        Self {
            is_in_source: true,
            frame: 0,
            inner_frame: 0,
            unentered: 0,
            part: None,
            overlays: Vec::new(),
            previous: None,
            reason: StopReason::Arrived,
            notes: Vec::new(),
            listed: None,
            opened: None,
            examined: None,
            voice: Voice::default(),
            visit: 0,
        }
    }

    /// Call this whenever the machine is about to move or change.
    pub fn leave_instruction(&mut self) {
        self.visit += 1;
        self.unentered = 0;
        self.part = None;
        self.overlays.clear();
    }

    /// The selected frame's number among those that the unwinder finds.
    pub fn level(&self) -> usize {
        self.frame + self.unentered
    }

    pub fn moved_from(&mut self, before: Hart) {
        self.frame = 0;
        self.inner_frame = 0;
        self.listed = None;
        self.opened = None;
        self.previous = Some(before);
    }
}

/// A stratum's sub-step: state that starts afresh whenever the machine moves or changes.
#[derive(Default)]
pub(crate) struct PerVisit<T> {
    visit: u64,
    state: T,
}

impl<T: Default> PerVisit<T> {
    pub fn at(&mut self, cursor: &Cursor) -> &mut T {
        if self.visit != cursor.visit {
            *self = Self { visit: cursor.visit, state: T::default() };
        }
        &mut self.state
    }
}
