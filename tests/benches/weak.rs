//! The public litmus sample beside herd7, if it is installed, the three races, and lock-free structures.

use std::fs;

use strata_tests::bench::{median_run, print_header, print_row, seconds};
use strata_tests::{Guest, Invocation, installed, outside, strata, tool};

const RUNS: usize = 3;

fn main() {
    if std::env::var_os("STRATA_SHARED").is_some() {
        litmus();
    }
    races();
    structures();
}

/// Both sides get one core, so that elapsed time is CPU time.
fn litmus() {
    let folder = outside("STRATA_SHARED").join("litmus");
    let table = fs::read_to_string(folder.join("expected.tsv")).expect("the sample has a table");
    let names = table.lines().skip(1).filter_map(|row| row.split('\t').next());
    let files: Vec<_> = names.map(|name| folder.join(name)).collect();
    let time = |name: &str, command: Invocation| {
        let outcome = median_run(&command.env("RAYON_NUM_THREADS", "1").args(&files), 0, RUNS);
        assert_eq!(outcome.stdout.matches("\nObservation ").count(), files.len());
        print_row(&[name, &seconds(outcome.elapsed)]);
    };
    print_header(&["The litmus sample on one core", "Time"]);
    time("strata, our RVWMO", strata!["litmus"]);
    if std::env::var_os("HERDTOOLS").is_some() {
        let model = outside("HERDTOOLS").join("herd/libdir/riscv.cat");
        time("strata, herd's riscv.cat", strata!["litmus", "--cat", model]);
    }
    if installed("herd7") {
        time("herd7", tool!["herd7", "-model", "riscv.cat"]);
    }
}

fn races() {
    print_header(&["Race", "UNSAFE, with its repair", "SAFE, with -DFIXED"]);
    for (name, forbidden) in [
        ("publish", "seen_object == 1 && (seen_class != 42 || seen_length != 3)"),
        ("safepoint", "mutator_ran == 1 && collector_ran == 1"),
        ("spinlock", "block0 == block1"),
    ] {
        let time = |flags: &str, status: i32| {
            let guest = Guest::linux(format!("tests/programs/races/{name}.c"));
            let file = guest.flags("-O2 -nostdlib -fno-pie -no-pie -Wl,-e,0").flags(flags).build();
            let threads = ["--thread", "thread0", "--thread", "thread1"];
            let race = strata!["race", file, "--forbid", forbidden].args(threads);
            seconds(median_run(&race, status, RUNS).elapsed)
        };
        print_row(&[name, &time("", 1), &time("-DFIXED", 0)]);
    }
}

fn structures() {
    print_header(&["Structure", "Threads", "SAFE", "UNSAFE and repaired, with -DBUG"]);
    let all: [(&str, &[&str], &str); 4] = [
        (
            "deque",
            &["owner", "thief0", "thief1"],
            "(taken & (stolen0 | stolen1)) | (stolen0 & stolen1)",
        ),
        ("seqlock", &["writer", "reader0", "reader1"], "gap0 || gap1"),
        ("ticket", &["worker"; 4], "count != 4"),
        ("treiber", &["pusher0", "pusher1", "popper"], "!first || !second"),
    ];
    for (name, threads, forbidden) in all {
        let time = |flags: &str, status: i32| {
            let guest = Guest::linux(format!("tests/programs/races/{name}.c"));
            let file = guest.flags("-O2 -nostdlib -Wl,-e,0").flags(flags).build();
            let threads = threads.iter().flat_map(|thread| ["--thread", thread]);
            let race = strata!["race", file, "--forbid", forbidden].args(threads);
            seconds(median_run(&race, status, RUNS).elapsed)
        };
        print_row(&[name, &threads.len().to_string(), &time("", 0), &time("-DBUG", 1)]);
    }
}
