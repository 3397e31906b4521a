//! Lockstep beside a bare step-and-`g` loop on the same stub, strides beside steps, and the wait
//! from a breakpoint to the first line of Sail.

use std::path::Path;
use std::time::{Duration, Instant};

use strata_tests::bench::{print_header, print_row, seconds, selected};
use strata_tests::target::{Qemu, Wire, kernel};
use strata_tests::{Guest, strata};

const STEPS: u64 = 30_000;
const SMALL_SCALES: [(&str, &str); 6] = [
    ("hash", "75"),
    ("sort", "1"),
    ("chase", "10"),
    ("vm", "100"),
    ("recurse", "2"),
    ("nbody", "160"),
];

fn bare_rate(qemu: &Qemu) -> f64 {
    let (mut wire, started) = (Wire::connect(&qemu.socket), Instant::now());
    for _ in 0..STEPS {
        assert!(wire.request("s").unwrap().starts_with("T05"));
        assert_eq!(wire.request("g").unwrap().len(), 528);
    }
    STEPS as f64 / started.elapsed().as_secs_f64()
}

/// Instructions a second, for the whole process.
fn lockstep_rate(elf: &Path, qemu: &Qemu, options: &[&str]) -> f64 {
    let outcome =
        strata!["lockstep", elf, "--target", qemu.socket, "--json"].args(options).run().success();
    outcome.json()[0]["agreed"].as_f64().unwrap() / outcome.elapsed.as_secs_f64()
}

fn rates() {
    print_header(&[
        "Program",
        "Bare loop /s",
        "Lockstep /s",
        "Share",
        "Strides /s",
        "Over lockstep",
    ]);
    for (name, scale) in SMALL_SCALES.into_iter().filter(|(name, _)| selected(name)) {
        let source = format!("tests/programs/bench/{name}.c");
        let elf = Guest::linux(source).flags("-O2 -march=rv64gc -ffp-contract=off -lm").build();
        let start = || Qemu::user(&[&elf, &scale]);
        let bare = bare_rate(&start());
        let steps = lockstep_rate(&elf, &start(), &["--steps", &STEPS.to_string()]);
        let strides = lockstep_rate(&elf, &start(), &["--stride"]);
        let cells = [
            format!("{bare:.0}"),
            format!("{steps:.0}"),
            format!("{:.0}%", 100.0 * steps / bare),
            format!("{strides:.0}"),
            format!("{:.0}x", strides / steps),
        ];
        print_row(&[name].into_iter().chain(cells.iter().map(String::as_str)).collect::<Vec<_>>());
    }
}

/// From the target's stop to the first Sail line. The run up to the breakpoint is another client's.
fn descent(elf: &Path, memory: &str) -> Duration {
    let qemu = Qemu::system(64, &[&"-kernel", &elf, &"-m", &memory]);
    strata!["attach", qemu.socket, elf].batch("break work; continue").output();
    strata!["attach", qemu.socket, elf]
        .batch("stratum sail")
        .run()
        .success()
        .prints(".sail:")
        .elapsed
}

fn main() {
    rates();
    if selected("descent") {
        print_header(&["Guest memory", "Start, attach and descend at a breakpoint"]);
        for memory in ["128M", "4G"] {
            print_row(&[memory, &seconds(descent(&kernel(64), memory))]);
        }
    }
}
