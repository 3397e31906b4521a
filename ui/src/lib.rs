//! What the person sees: the command line, the screens, and text and JSON rendering.
//!
//! This crate holds no debugging logic, and no other crate prints.
//! Internal to strata: use the `strata` crate instead.

pub mod commands;
pub mod console;
mod dap;
pub mod frontend;
mod heap;
mod languages;
pub mod options;
pub mod serial;
mod status;
mod weak;

mod cli;

use std::process::ExitCode;
use std::thread;

/// The stack of every thread that runs a command. Front ends recurse up to their nesting limits,
/// which must not depend on the user's `ulimit -s`. Untouched pages cost nothing.
const STACK_BYTES: usize = 64 << 20;

pub fn main() -> ExitCode {
    heap::keep_freed_memory();
    let runner = thread::Builder::new().name("strata".into());
    let running = runner.stack_size(STACK_BYTES).spawn(|| {
        heap::prefer_huge_pages();
        cli::run()
    });
    // A handler that ran on this thread could be late, and the guest would see events out of order.
    nix::sys::signal::SigSet::all().thread_block().expect("the set is valid");
    match running.expect("a thread can be started").join() {
        Ok(status) => status.code().into(),
        Err(panic) => std::panic::resume_unwind(panic),
    }
}
