//! Vector loops with history on, beside `qemu-riscv64`. The figures are for QEMU 10, so put that first
//! on the PATH.

use std::time::Duration;
use strata_tests::bench::{Comparison, print_header, selected};
use strata_tests::{Guest, debug, tool};

const LIMIT: Duration = Duration::from_secs(600);
const KERNELS: &str = "tests/programs/vectors/kernels.c";
const WORKLOADS: [(&str, &str, &[&str]); 4] = [
    ("memcpy", KERNELS, &["copy", "20000"]),
    ("dot product", KERNELS, &["dot", "5000"]),
    ("masked filter", KERNELS, &["filter", "2000"]),
    ("image, matrix and search", "tests/cases/vector/bench.c", &["550"]),
];

fn main() {
    print_header(&["Workload", "strata", "qemu-riscv64", "Ratio"]);
    for (name, source, arguments) in WORKLOADS.into_iter().filter(|it| selected(it.0)) {
        let elf = Guest::linux(source).flags("-O2 -march=rv64gcv -ffp-contract=off").build();
        let ours = debug(&elf, "continue").arg("--").args(arguments).limit(LIMIT);
        let peer = tool!["qemu-riscv64", "-cpu", "rv64,v=true,vlen=128", elf].args(arguments);
        let both = Comparison::measure(&ours, &peer.limit(LIMIT), 3);
        assert!(
            both.peer.status == 0 && both.ours.stdout.contains(&both.peer.stdout),
            "{}",
            both.ours
        );
        both.print_row(name);
    }
}
