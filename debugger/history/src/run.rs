//! A simulated run with its history, started afresh or from a recording.

use crate::recording::Recording;
use crate::{Beginning, Launched, Tap, Timeline, launch};
use strata_platform::CallLayout;
use strata_program::Argument;
use strata_protocol::Error;
use strata_subject::Subject;

pub struct Run {
    pub timeline: Timeline,
    /// Set if the run is a call of one function.
    pub call: Option<CallLayout>,
    pub beginning: Beginning,
}

impl Run {
    /// Stands before the first instruction. A recording brings its branches and bookmarks.
    pub fn start(subject: &Subject, arguments: Vec<Argument>, tap: Tap) -> Result<Self, Error> {
        let Launched { machine, call, beginning } = launch(subject, arguments, Some(&tap))?;
        let mut timeline = Timeline::new(machine, tap, subject.options.history_budget());
        if let Some(sections) = &subject.recording {
            Recording::new(sections, subject).restore(&mut timeline)?;
        }
        Ok(Self { timeline, call, beginning })
    }
}
