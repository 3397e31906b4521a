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

use strata_subject::Tag;
use strata_subject::libraries::LOG;

const DIFFERENCES: Tag = *b"DIFF";
const FILE_PAGES: Tag = *b"PAGE";
const STATE: Tag = *b"STAT";
const BRANCH: Tag = *b"BRAN";
const BOOKMARKS: Tag = *b"MARK";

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
