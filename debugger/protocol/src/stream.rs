//! The program's output.

use serde::{Deserialize, Serialize};

/// Where a piece of output was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    /// The program's standard output, or a board's console.
    Stdout,
    /// The program's standard error, and the platform's notices.
    Stderr,
    /// What a script or `dprintf` prints while it runs. It is never recorded.
    Debugger,
}
