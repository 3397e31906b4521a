//! The time and memory that a large program takes to open and to break in, beside GDB.
//!
//! `LARGE_PROGRAM` is the executable, `LARGE_FUNCTION` one of its functions, and `RV64_ROOT` the
//! sysroot that holds its separate debug file, if it has one.

use std::time::Duration;

use strata_tests::bench::{Comparison, print_header, print_row, seconds};
use strata_tests::{Outcome, outside, strata, tool};

const RUNS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(600);

fn main() {
    let Ok(function) = std::env::var("LARGE_FUNCTION") else {
        return println!("Set LARGE_PROGRAM, LARGE_FUNCTION and RV64_ROOT.");
    };
    let (program, root) = (outside("LARGE_PROGRAM"), outside("RV64_ROOT"));
    let debug_files = format!("set debug-file-directory {}", root.join("usr/lib/debug").display());
    let cost = |run: &Outcome| format!("{}, {} MiB", seconds(run.elapsed), run.peak_memory >> 20);

    print_header(&["A whole process", "strata", "GDB"]);
    let set_breakpoint = format!("break {function}");
    for (name, command, answer) in [
        ("To the first prompt", "print 6 * 7", "42"),
        ("To the first `break`", &set_breakpoint, "Breakpoint 1"),
    ] {
        let ours = strata![program, "--sysroot", root].batch(command);
        let gdb =
            tool!["gdb-multiarch", "-nx", "-batch", "-iex", debug_files, program, "-ex", command];
        let Comparison { ours, peer } =
            Comparison::measure(&ours.limit(PATIENCE), &gdb.limit(PATIENCE), RUNS);
        print_row(&[
            name,
            &cost(&ours.success().prints(answer)),
            &cost(&peer.success().prints(answer)),
        ]);
    }
}
