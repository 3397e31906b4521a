//! Moving through time: any walk reaches the state that running straight there did.

use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};
use strata_tests::{Guest, Invocation, Outcome, Scratch, binary, debug, outside, strata, tool};

/// Both guests run eight rounds of so many steps, and a step takes more than this many ticks.
const TICKS_PER_STEP: u64 = 8 * 22;
/// Long enough for compiled code and for several checkpoints on the grid.
pub const LONG: u64 = 20_000;
/// Short enough for the evaluator.
pub const SHORT: u64 = 150;

/// A process with system calls, signals, timers and code that it rewrites. It exits with 7.
pub fn wanderer(steps: u64) -> PathBuf {
    let flags = format!("-O1 -nostdlib -DSTEPS={steps}");
    Guest::linux("tests/programs/travel/wander.c").flags(&flags).build()
}

/// A bare RV32 machine with timer interrupts and code that it rewrites.
pub fn ticker(steps: u64) -> PathBuf {
    let machine = "-march=rv32imac_zicsr_zifencei -mabi=ilp32 -Wl,-Ttext=0x80000000,--no-relax";
    let flags = format!("-O1 -DSTEPS={steps} {machine}");
    Guest::bare("tests/programs/travel/ticker.c").flags(&flags).build()
}

/// A session in a folder that has the wanderer's input.
pub fn session(program: &Path, folder: &Scratch, script: &str) -> Invocation {
    folder.write("input", "some input text");
    debug(program, script).current_dir(folder.folder()).stdin("typed in\n").arg("--json")
}

/// All that the program printed.
pub fn printed(outcome: &Outcome) -> String {
    let objects = outcome.json().into_iter().filter(|object| object["stream"] == "stdout");
    objects.filter_map(|object| object["output"].as_str().map(str::to_owned)).collect()
}

const OBSERVE: &str = "when; info all-registers; print/x state";

/// The tick, registers and memory that each [`OBSERVE`] saw.
fn observations(outcome: &Outcome) -> Vec<Value> {
    let replies = outcome.replies();
    let seen = replies.windows(3).filter(|three| three[0]["command"] == "when");
    let state = |it: &[Value]| json!([it[0]["tick"], it[1]["registers"], it[2]["value"]]);
    let states: Vec<_> = seen.map(state).collect();
    assert!(states.iter().all(|state| state[1].is_object() && state[2].is_string()), "{outcome}");
    states
}

/// Stops at random ticks on the first way through, and then visits them in a random order, by each
/// means of moving. Each of `replays` is the options of a further session, on the recording.
#[track_caller]
fn check_walk(program: &Path, steps: u64, options: &[&str], setup: &str, replays: &[&[&str]]) {
    let random = &mut fastrand::Rng::with_seed(steps + setup.len() as u64);
    let mut ticks: Vec<_> = (0..8).map(|_| random.u64(40..steps * TICKS_PER_STEP)).collect();
    ticks.extend(ticks.clone().iter().map(|tick| tick - random.u64(1..40)));
    ticks.sort_unstable();
    let walk: Vec<_> = (0..24).map(|_| random.usize(..ticks.len())).collect();
    let mut visit = |now: &mut Option<u64>, &place: &usize| {
        let tick = ticks[place];
        let command = match now.replace(tick).filter(|_| random.bool()) {
            Some(from) if from < tick => format!("stepi {}", tick - from),
            Some(from) if from > tick => format!("reverse-stepi {}", from - tick),
            _ => format!("goto {tick}"),
        };
        Some(format!("{command}; {OBSERVE};"))
    };
    let straight: String = ticks.iter().map(|tick| format!("goto {tick}; {OBSERVE};")).collect();
    let wandering: String = walk.iter().scan(None, &mut visit).collect();

    let folder = Scratch::new();
    let script = format!("{setup}; {straight} continue; {wandering} save run.strata");
    let outcome = session(program, &folder, &script).args(options).run().success();
    let seen = observations(&outcome);
    let (first, later) = seen.split_at(ticks.len());
    assert!(first.iter().map(|state| &state[0]).eq(&ticks), "{outcome}");
    let expected: Vec<_> = walk.iter().map(|&place| first[place].clone()).collect();
    assert_eq!(later, expected);
    for options in replays {
        let replay = debug(folder.path("run.strata"), &wandering).arg("--json").args(*options);
        let replay = replay.run().success();
        assert_eq!(observations(&replay), expected, "{options:?}");
        assert!(!replay.stdout.contains("departs"), "{replay}");
    }
}

const SAIL: &[&str] = &["--engine", "sail"];

#[test]
fn a_walk_crosses_system_calls_signals_and_rewritten_code() {
    check_walk(&wanderer(LONG), LONG, &[], "", &[&[]]);
}

#[test]
fn a_walk_crosses_timer_interrupts() {
    check_walk(&ticker(LONG), LONG, &[], "", &[&[]]);
}

#[test]
fn a_walk_needs_no_budget() {
    check_walk(&wanderer(LONG), LONG, &[], "set budget 1", &[]);
}

#[test]
fn the_engines_agree_at_every_tick_of_a_walk() {
    check_walk(&wanderer(SHORT), SHORT, &[], "", &[SAIL]);
    check_walk(&ticker(SHORT), SHORT, SAIL, "", &[&[]]);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_walks_reach_the_same_states() {
    let spec = outside("SAIL_RISCV");
    let options = ["--spec", spec.to_str().unwrap()];
    check_walk(&wanderer(LONG), LONG, &options, "", &[&options]);
    check_walk(&ticker(LONG), LONG, &options, "", &[&options]);
    check_walk(&ticker(SHORT), SHORT, &options, "", &[&[&options, SAIL].concat()]);
}

/// Why each move ended, with what was printed after it.
fn reasons(outcome: &Outcome) -> Vec<String> {
    let describe = |reply: Value| match [&reply["reason"], &reply["value"], &reply["old"]] {
        [_, _, Value::String(old)] => Some(format!("{old} to {}", reply["new"].as_str()?)),
        [Value::String(text), ..] | [_, Value::String(text), _] => Some(text.clone()),
        _ => None,
    };
    outcome.replies().into_iter().filter_map(describe).collect()
}

#[track_caller]
fn check_stops(program: &Path, script: &str, expected: &str) {
    let outcome = session(program, &Scratch::new(), script).run().success();
    assert_eq!(reasons(&outcome).join(", "), expected, "{outcome}");
}

#[test]
fn both_ends_of_history_are_stops() {
    check_stops(
        &wanderer(SHORT),
        "reverse-stepi; continue; continue; stepi; reverse-continue; goto 99999999; reverse-stepi",
        "start-of-history, exited, exited, exited, start-of-history, exited, arrived",
    );
}

#[test]
fn watchpoints_on_memory_work_in_both_directions() {
    check_stops(
        &wanderer(LONG),
        "watch state.round; c; c 3; rc; rc; delete; c; watch started; rc; rc; c; delete;
         watch state.round if state.round == 6; c; delete; rwatch state.text[0]; rc; p state.round",
        "0 to 1, 3 to 4, 4 to 3, 3 to 2, exited, 1 to 0, start-of-history, 0 to 1, 5 to 6, \
         8462385097623301487 to 8462385097623301487, 4",
    );
}

#[test]
fn a_watchpoint_sees_what_a_system_call_writes() {
    check_stops(
        &wanderer(SHORT),
        "continue; watch state.text[1]; reverse-continue; print $a7; print $a0",
        "exited, 7955925832297380212 to 0, 63, 0",
    );
}

#[test]
fn watchpoints_on_registers_work_in_both_directions() {
    check_stops(
        &wanderer(LONG),
        "watch $fflags; c; c; rc; delete; watch $a7 if $a7 == 93; c; delete; watch $a7; rc",
        "0 to 1, exited, 1 to 0, 64 to 93, 93 to 64",
    );
    check_stops(
        &ticker(LONG),
        "goto 2000000; watch $mstatus & 8; c; c; rc; rc",
        "arrived, 8 to 0, 0 to 8, 8 to 0, 0 to 8",
    );
}

#[test]
fn conditions_on_hot_code_work_in_both_directions() {
    check_stops(
        &wanderer(LONG),
        "break wander.c:71 if state.round % 3 == 0 && i == 12345; c; p i; c; p state.round; c;
         rc; p state.round; rc; p state.round; rc",
        "breakpoint, 12345, breakpoint, 6, exited, breakpoint, 6, breakpoint, 3, start-of-history",
    );
}

#[test]
fn a_replay_repeats_no_side_effect() {
    let folder = Scratch::new();
    let script = "continue; goto start; continue; goto 1000; continue; run";
    let outcome = session(&wanderer(SHORT), &folder, script).run().success();
    assert_eq!(printed(&outcome).lines().count(), 8);
    assert_eq!(fs::read_to_string(folder.path("log")).unwrap(), printed(&outcome));
}

#[test]
fn a_change_in_the_past_starts_a_branch_that_can_be_left() {
    let script = "break one_round if round == 7; c; bookmark late; delete; c; p state.sum;
        goto late; set state.cells[3] = 5; c; p state.sum; bookmark other; info branches;
        branch 0; c; p state.sum; goto other; p state.sum; goto late; p state.cells[3] == 5";
    let folder = Scratch::new();
    let outcome = session(&wanderer(LONG), &folder, script).run().success();
    let outcome = outcome.prints("branch 1 starts at tick");
    let replies = outcome.replies();
    let values = replies.iter().filter(|reply| reply["command"].as_str().unwrap().starts_with('p'));
    let values: Vec<_> = values.map(|reply| &reply["value"]).collect();
    assert_ne!(values[0], values[1]);
    assert_eq!(values[2..], [values[0], values[1], &json!("0")]);
    assert_eq!(printed(&outcome).lines().count(), 8 + 2);
    assert_eq!(fs::read_to_string(folder.path("log")).unwrap().lines().count(), 8);
}

#[test]
fn a_branch_writes_host_files_once_that_is_allowed() {
    let script = "break one_round if round == 7; c; delete; bookmark late; c;
        set branch-writes on; goto late; set state.sum = 5; c";
    let folder = Scratch::new();
    let outcome = session(&wanderer(SHORT), &folder, script).run().success();
    assert_eq!(printed(&outcome).lines().count(), 8 + 2);
    assert_eq!(fs::read_to_string(folder.path("log")).unwrap(), printed(&outcome));
}

fn unruly() -> PathBuf {
    Guest::linux("tests/programs/travel/unruly.c").flags("-O1 -w").build()
}

#[test]
fn checkpoints_stay_within_the_budget() {
    let script = "set budget 100M; continue; info checkpoints; goto 6000000; print progress";
    let outcome = debug(unruly(), script).args(["--json", "--", "scribble"]).run().success();
    let replies = outcome.replies();
    let figure = |name: &str| replies[2][name].as_str().unwrap().parse::<u64>().unwrap();
    assert!((40 << 20..=100 << 20).contains(&figure("held")), "{outcome}");
    assert!(outcome.peak_memory < figure("guest") + figure("budget") + (256 << 20));
    assert_eq!(replies[3]["tick"], 6_000_000);
}

/// A session on the unruly guest, with 600 MB of address space.
fn capped(mischief: &str, script: &str) -> Outcome {
    let cap = "ulimit -v 600000; exec \"$@\"";
    let run = tool!["sh", "-c", cap, "sh", binary(), unruly()];
    run.batch(script).args(["--", mischief]).run().success()
}

#[test]
fn a_guest_that_fills_a_terabyte_stops_before_the_host_runs_out() {
    let outcome = capped("map", "continue; reverse-stepi 1000; print progress > 20000");
    outcome.prints("past its limit of").prints("> 20000 = 1");
}

#[test]
fn a_guest_that_splits_a_mapping_without_end_is_refused_as_by_linux() {
    capped("divide", "continue; print progress > 30000").prints("status 2").prints("> 30000 = 1");
}

#[test]
fn a_budget_is_cut_to_what_the_host_can_spare() {
    let outcome = capped("scribble", "set budget 100G; continue; goto 6000000");
    outcome.prints("all that this host can spare").prints("status 0").prints("tick 6000000 ");
}

#[test]
fn a_guest_that_recurses_for_ever_stops_at_the_overflow() {
    let outcome = capped("recurse", "continue; backtrace; reverse-finish; print progress > 100000");
    outcome.prints("the stack has overflowed").prints("more frames follow").prints("> 100000 = 1");
}

#[test]
fn a_log_that_outgrows_memory_goes_to_disk() {
    let outcome = capped("gulp", "set budget 1M; goto 200000; print progress > 3000; goto 100000");
    outcome.prints("> 3000 = 1").prints("tick 100000 ");
}

#[test]
fn a_guest_that_floods_or_never_ends_can_be_interrupted() {
    for (engine, mischief, sign) in
        [("jit", "flood", "...."), ("jit", "endless", "spinning"), ("sail", "endless", "spinning")]
    {
        let run = strata![unruly(), "--engine", engine].batch("continue").args(["--", mischief]);
        let running = run.spawn();
        running.wait_for(sign);
        running.signal("INT");
        running.wait().exits(130).prints(": interrupted");
    }
}

#[test]
fn steps_by_line_pass_over_interrupts() {
    let script = format!("until run; {}{}", "next; ".repeat(150), "reverse-next; ".repeat(140));
    let replies = debug(ticker(20), &script).json();
    let functions: Vec<_> =
        replies.iter().filter_map(|reply| reply["function"].as_str()?.split('+').next()).collect();
    assert_eq!(functions, ["run"; 291]);

    let script = format!("until run; {}print state.interrupts != 0", "next; ".repeat(150));
    debug(ticker(20), &script).run().success().prints("!= 0 = 1");
}

/// A search skips the intervals that left a watched page alone, and must skip no other.
#[test]
fn a_search_back_finds_rare_writes_by_the_program_and_by_the_kernel() {
    let text = r"#include <unistd.h>
        volatile long rare[1024] __attribute__((aligned(4096)));
        static void spin(void) { for (volatile int i = 0; i < 10000000; i++); }
        int main(void) {
            rare[0] = 1; spin();
            rare[0] = 2; rare[0] = 1; spin();
            rare[1] = 9; spin();
            read(0, (void *)rare, 1); spin();
        }";
    let program = Guest::linux(Guest::text("rare.c", text)).flags("-g -O1").build();
    let back = "reverse-continue; stepi; print rare[0]; reverse-stepi;".repeat(4);
    let outcome = debug(program, &format!("continue; watch rare[0]; {back}"));
    let outcome = outcome.stdin("A").arg("--json").run().success();
    let printed = outcome.replies().into_iter().filter(|it| it["command"] == "print rare[0]");
    let values: Vec<_> = printed.map(|reply| reply["value"].clone()).collect();
    assert_eq!(values, ["65", "1", "2", "1"], "{outcome}");
}
