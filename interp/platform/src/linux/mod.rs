//! Linux user mode. The ABI is that of Linux 6.12 on RISC-V.
//!
//! A thread is a hart, and a process is an address space. The host's kernel does the work on files
//! and sockets; this one keeps what the host cannot: threads, processes, signals and mappings. It
//! runs only at the end of the journal, and logs its effects, which are all that a replay needs.

mod calls;
mod describe;
mod errno;
mod files;
mod hardware;
mod ipc;
mod kernel;
mod memory;
mod overlay;
mod platform;
mod quick;
mod roles;
mod signals;
mod stack;
mod start;
mod system;
mod table;
mod tables;
mod tasks;
mod time;
mod world;

pub use calls::SystemCall;
pub(crate) use platform::{Linux, NAME};
pub use roles::{Buffers, CallRole};
pub(crate) use signals::signal_frame_rule;
pub(crate) use stack::trampoline_address;
pub(crate) use start::start;

use std::path::PathBuf;

/// Where a guest's JIT names its code for `perf`. The first process has the number of strata itself.
pub fn perf_map_path() -> PathBuf {
    PathBuf::from(format!("/tmp/perf-{}.map", std::process::id()))
}
