//! The time and memory that loading each model takes, beside the start of QEMU.

use std::ffi::OsString;

use strata_tests::bench::{median_run, print_header, print_row, seconds};
use strata_tests::{Guest, Invocation, strata, tool};

const RUNS: usize = 9;

fn main() {
    let source = Guest::text("exit.S", ".globl _start\n_start: li a0, 0; li a7, 93; ecall\n");
    let build = |target| Guest::bare(&source).flags(target).build();
    let rv64 = build("-march=rv64imac -mabi=lp64");
    let rv32 = build("-march=rv32imac -mabi=ilp32");

    print_header(&["A whole process that runs three instructions", "Time", "Peak memory"]);
    measure("qemu-riscv64", tool!["qemu-riscv64", rv64]);
    let mut models = vec![("the built-in model", Vec::new())];
    if let Some(checkout) = std::env::var_os("SAIL_RISCV") {
        models.push(("sail-riscv", vec![OsString::from("--spec"), checkout]));
    }
    for (model, options) in models {
        for (width, program) in [("RV64", &rv64), ("RV32", &rv32)] {
            measure(&format!("strata, {model}, {width}"), strata!["run", program].args(&options));
        }
    }
}

fn measure(name: &str, command: Invocation) {
    let outcome = median_run(&command, 0, RUNS);
    print_row(&[name, &seconds(outcome.elapsed), &format!("{} MiB", outcome.peak_memory >> 20)]);
}
