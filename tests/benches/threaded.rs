//! Programs with threads and processes under `strata record`, beside `qemu-riscv64` held to one core,
//! in processor time. It needs RV64_ROOT. QEMU_10 names a second QEMU, and the faster one counts.

use std::path::PathBuf;
use std::time::Duration;
use strata_tests::bench::{childrens_time, print_header, print_row, selected};
use strata_tests::threaded::WORKLOADS;
use strata_tests::{Invocation, strata};

const RUNS: usize = 3;

/// The median time, and the output.
fn time(invocation: Invocation) -> (f64, String) {
    let invocation = invocation.limit(Duration::from_secs(600));
    let once = |_| {
        let (before, output) = (childrens_time(), invocation.output());
        (childrens_time() - before, output)
    };
    let mut runs: Vec<_> = (0..RUNS).map(once).collect();
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    runs.swap_remove(RUNS / 2)
}

fn main() {
    let Some(root) = std::env::var_os("RV64_ROOT").map(PathBuf::from) else {
        return println!("threaded: skipped, since it needs RV64_ROOT");
    };
    print_header(&["Program", "QEMU", "strata record", "Ratio"]);
    for workload in WORKLOADS.iter().filter(|workload| selected(workload.name)) {
        let folder = workload.prepare();
        let input = std::fs::read(folder.path("input")).expect("it was prepared");
        let record = workload.give_to(strata!["record", "-o", "run.strata"], &root);
        let (ours, output) = time(record.current_dir(folder.folder()));
        let peers = ["qemu-riscv64".to_owned()].into_iter().chain(std::env::var("QEMU_10"));
        let peer = peers.map(|qemu| {
            let run = workload.under(&qemu, &root).stdin(input.clone());
            let (seconds, expected) = time(run.current_dir(folder.folder()));
            assert_eq!(output, expected, "{}", workload.name);
            seconds
        });
        let peer = peer.fold(f64::INFINITY, f64::min);
        let [theirs, own] = [peer, ours].map(|seconds| format!("{seconds:.2} s"));
        print_row(&[workload.name, &theirs, &own, &format!("{:.2}", ours / peer)]);
    }
}
