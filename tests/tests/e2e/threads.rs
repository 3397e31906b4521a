//! Stepping, stopping and searching among threads and processes.

use strata_tests::{Guest, Outcome, debug};

fn tasks(script: &str, options: &[&str], arguments: &[&str]) -> Outcome {
    let program = Guest::linux("tests/programs/linux/tasks.c").flags("-O1 -w -pthread").build();
    debug(program, script).args(options).arg("--").args(arguments).run().success()
}

#[test]
fn races_are_listed_with_both_backtraces() {
    let outcome = tasks("history races", &[], &["race", "20"]);
    let outcome = outcome
        .prints("race 1: thread 2 writes")
        .prints("race 1: thread 3 reads")
        .prints("<loose>")
        .prints("count at tasks.c");
    assert!(!outcome.stdout.contains("<guarded>"), "{}", outcome.stdout);
}

#[test]
fn a_race_in_a_library_that_is_not_yet_loaded_is_listed() {
    let library =
        Guest::text("tally.c", "int total; void *tally(void *unused) { total++; return 0; }");
    let library = Guest::dynamic(library).flags("-shared -fPIC").build();
    let main = "#include <pthread.h>
        void *tally(void *);
        int main(void) { pthread_t other; pthread_create(&other, 0, tally, 0); tally(0); return pthread_join(other, 0); }";
    let program =
        Guest::dynamic(Guest::text("two.c", main)).flags("-Wl,--no-as-needed").arg(library).build();
    debug(program, "history races").run().success().prints("<total>").prints("tally at tally.c:1");
}

#[test]
fn mutexes_atomics_and_joins_order_accesses() {
    for (name, seed) in [("guarded", "1"), ("guarded", "2"), ("atomic", "1"), ("atomic", "2")] {
        let outcome = tasks("history races", &["--chaos", seed], &[name, "20"]);
        assert!(!outcome.stdout.contains("race 1"), "{name} {seed}: {}", outcome.stdout);
    }
}

#[test]
fn steps_stay_in_the_thread_that_a_breakpoint_was_for() {
    let steps = [["nexti; print $tp"; 40], ["reverse-stepi; print $tp"; 40]].concat().join("; ");
    let script = format!("tbreak count thread 3; continue; info threads; {steps}");
    for seed in ["1", "2", "3"] {
        let outcome = tasks(&script, &["--chaos", seed], &["race", "200"]).prints("* 3");
        let values = outcome
            .stdout
            .lines()
            .filter(|line| line.starts_with('$'))
            .filter_map(|line| line.split_once(" = "));
        let pointers: std::collections::BTreeSet<_> = values.map(|(_, value)| value).collect();
        assert_eq!(pointers.len(), 1, "{}", outcome.stdout);
    }
}

#[test]
fn threads_and_inferiors_are_data_in_json() {
    let script = "tbreak count thread 3; continue; info threads; info inferiors";
    let outcome = tasks(script, &["--json"], &["race", "20"]);
    let rows = |key: &str| {
        let replies = outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap());
        replies.filter_map(|reply: serde_json::Value| reply.get(key).cloned()).next_back().unwrap()
    };
    let (threads, inferiors) = (rows("threads"), rows("inferiors"));
    let shown = threads.as_array().unwrap().iter().find(|row| row["current"] == true).unwrap();
    assert_eq!((shown["id"].as_u64(), shown["function"].as_str()), (Some(3), Some("count")));
    assert_eq!(shown["task"]["pid"].as_u64().unwrap(), inferiors[0]["pid"]);
}

#[test]
fn a_watchpoint_is_its_own_processs() {
    let outcome = tasks(
        "break main; continue; watch received; continue; print received + 1000",
        &[],
        &["pipe"],
    );
    outcome.prints("= 1014");
}

#[test]
fn origin_follows_a_value_through_a_pipe() {
    for calls in ["pipe", "lists"] {
        let outcome = tasks("break done; continue; origin received", &[], &[calls]);
        outcome
            .prints("from a pipe")
            .prints("to that pipe, in thread 2")
            .prints("compose at tasks.c");
    }
}

#[test]
fn processes_race_in_the_memory_that_they_share() {
    let outcome = tasks("history races", &[], &["processes", "1"]).prints("race 1: thread 2");
    let mut rows = outcome.stdout.lines().filter(|line| line.contains(": thread "));
    assert!(rows.all(|row| row.contains("010 ")), "only the third word races: {}", outcome.stdout);
    let outcome = tasks("history races", &[], &["processes"]);
    assert!(!outcome.stdout.contains("race 1"), "{}", outcome.stdout);
}

#[test]
fn a_program_that_comes_by_execve_has_its_own_symbols() {
    let source = "__attribute__((noinline)) int other(int n) { return n + 1; }\nint main(int n) { return other(n); }";
    let other = Guest::linux(Guest::text("other.c", source)).build();
    let script = "catch syscall execve; continue; stepi; break other; continue; backtrace";
    tasks(script, &[], &["become", other.to_str().unwrap()]).prints("other.c:1");
}
