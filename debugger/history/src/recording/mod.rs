//! Recordings: a session's program, first state, log, branches and bookmarks in one file.
//!
//! The types of its sections are in [`strata_machine::wire`]. Registers are stored by name, so that
//! a recording can be replayed on another model.

mod format1;
mod read;
mod recorder;
mod states;
mod write;

pub use read::Recording;
pub use recorder::Recorder;
pub use write::put_history;

use strata_machine::MachineState;
use strata_machine::wire::PlatformState;
use strata_program::Argument;
use strata_subject::Tag;
use strata_subject::libraries::LOG;

const DIFFERENCES: Tag = *b"DIFF";
const FILE_PAGES: Tag = *b"PAGE";
const STATE: Tag = *b"STAT";
const BRANCH: Tag = *b"BRAN";
const BOOKMARKS: Tag = *b"MARK";

/// The state in which a run begins.
#[derive(Clone)]
pub struct Beginning {
    pub machine: MachineState,
    /// As the platform saved itself.
    pub platform: PlatformState,
    pub arguments: Vec<Argument>,
    /// See [`strata_subject::Subject::recorded_file`].
    pub file: strata_program::Bytes,
}

/// Whether a section holds history, and so is written anew when a recording is saved again.
pub fn is_history(tag: Tag) -> bool {
    [
        DIFFERENCES,
        FILE_PAGES,
        STATE,
        LOG,
        BRANCH,
        BOOKMARKS,
        format1::STATE,
        format1::HISTORY,
        strata_subject::LIVE,
    ]
    .contains(&tag)
}
