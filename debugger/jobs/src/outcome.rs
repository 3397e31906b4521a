//! How a run with no history ended.

/// The status of a run that could not be taken to its end, as for bad input.
pub const STUCK: i32 = 2;

/// The status of a run that ran out of time, as for `UNKNOWN`.
pub const GAVE_UP: i32 = 3;

/// A shell adds this to the number of the signal that ended a process.
pub const SIGNALLED: i32 = 128;

pub const SIGSEGV: i32 = 11;

/// How a run ended.
#[derive(Clone, Debug, Default)]
pub struct RunOutcome {
    /// The program's exit status, or 128 plus the signal that ended it.
    pub status: i32,
    /// A function's result, then each of its buffers.
    pub result: Vec<String>,
    /// Why the run ended, if not by the program's own choice.
    pub messages: Vec<String>,
    /// How many were attempted.
    pub instructions: u64,
    /// Figures about the engine, by name.
    pub stats: Vec<(String, String)>,
}

/// What `run` executes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunStratum {
    /// The file's own language, in its reference interpreter.
    Source,
    /// TRIL's trees, in the interpreter.
    Tril,
    /// Machine code.
    #[default]
    Machine,
}

impl RunOutcome {
    /// Whether it was cancelled or ran out of time. A guest's own exit with that status has no message.
    pub fn has_given_up(&self) -> bool {
        self.status == GAVE_UP && !self.messages.is_empty()
    }
}
