//! How many proof tasks `strata prove` decides within ten seconds each, with no hints.
//!
//! By default it runs `tasks.tsv`. The words `more`, `pitfalls`, `varied` and `kinds` ask for those tables.

use std::time::Duration;

use strata_tests::bench::{print_header, print_row, seconds, selected};
use strata_tests::proofs::{LEVELS, ProofTask, compiled};

const LIMIT: Duration = Duration::from_secs(10);
const SETS: [(&str, &str); 5] = [
    ("tasks", "proofs.c"),
    ("more", "more.c"),
    ("pitfalls", "pitfalls.c"),
    ("varied", "varied.c"),
    ("kinds", "kinds.c"),
];

fn main() {
    let is_default = selected("\0");
    let (mut undecided, mut refuted) = (Vec::new(), Vec::new());
    print_header(&[
        "Table",
        "Level",
        "Tasks",
        "Decided in 10 s",
        "Wrong",
        "Median",
        "Slowest decided",
    ]);
    for (table, source) in
        SETS.into_iter().filter(|set| selected(set.0) && (!is_default || set == &SETS[0]))
    {
        let tasks = ProofTask::all_in(&format!("{table}.tsv"));
        for level in LEVELS {
            let (program, mut times, mut wrong) = (compiled(source, level), Vec::new(), 0);
            for task in &tasks {
                let outcome = task.invocation(&program, &LIMIT.as_secs().to_string()).run();
                match outcome.stdout.lines().next().unwrap_or_default() {
                    verdict if verdict == task.verdict && outcome.elapsed <= LIMIT => {
                        times.push(outcome.elapsed)
                    }
                    verdict @ ("SAFE" | "UNSAFE") if verdict != task.verdict => {
                        wrong += 1;
                        refuted.push(format!("{level} {task:?}"));
                    }
                    _ => undecided.push(format!("{} {level}: {}", task.function, task.ensures)),
                }
            }
            times.sort();
            let [all, decided, wrong] = [tasks.len(), times.len(), wrong].map(|n| n.to_string());
            let [median, slowest] = [times[times.len() / 2], times[times.len() - 1]].map(seconds);
            print_row(&[table, level, &all, &decided, &wrong, &median, &slowest]);
        }
    }
    assert!(refuted.is_empty(), "wrong verdicts: {refuted:#?}");
    for task in undecided {
        println!("\nUndecided: `{task}`");
    }
}
