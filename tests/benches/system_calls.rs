//! What a system call costs while it is recorded, beside `qemu-riscv64`.

use strata_tests::bench::{Comparison, print_header};
use strata_tests::{Guest, Scratch, strata, tool};

const CALLS: &str = "2000000";
const RUNS: usize = 3;

fn main() {
    let (program, scratch) =
        (Guest::linux("tests/programs/linux/call_cost.c").build(), Scratch::new());
    print_header(&["Two million calls", "strata record", "qemu-riscv64", "Ratio"]);
    for call in ["getppid", "pread", "stat", "clock_gettime"] {
        let ours = strata!["record", program, "-o", scratch.path("run.strata"), "--", call, CALLS];
        let times = Comparison::measure(&ours, &tool!["qemu-riscv64", program, call, CALLS], RUNS);
        assert_eq!((times.ours.status, times.peer.status), (0, 0), "{call}");
        times.print_row(call);
    }
}
