//! `strata race`: verdicts, repairs, and stepping through a witness.

use std::path::{Path, PathBuf};

use expect_test::expect;
use strata_tests::{Guest, Invocation, outside, strata};

const FREESTANDING: &str = "-ffreestanding -nostdlib -fno-pie -no-pie -mcmodel=medany -Wl,-e,0";

/// Each program, what must not happen, and the smallest repair.
const RACES: [(&str, &str, &[&str]); 3] = [
    (
        "publish",
        "seen_object == 1 && (seen_class != 42 || seen_length != 3)",
        &["fence w,w before the store to root"],
    ),
    (
        "safepoint",
        "mutator_ran == 1 && collector_ran == 1",
        &[
            "fence w,r before the load of safepoint_requested",
            "fence w,r before the load of mutator_state",
        ],
    ),
    ("spinlock", "block0 == block1", &["fence w,w before the store to heap_lock"]),
];

fn build(name: &str, flags: &str) -> PathBuf {
    Guest::linux(format!("tests/programs/races/{name}.c")).flags(FREESTANDING).flags(flags).build()
}

fn race(file: &Path, [first, second]: [&str; 2], forbidden: &str) -> Invocation {
    strata!["race", file, "--thread", first, "--thread", second, "--forbid", forbidden]
}

fn check_races(level: &str, options: &[&Path]) {
    for (name, forbidden, repair) in RACES {
        let ask = |flags: &str| {
            let file = build(name, &format!("{level} {flags}"));
            race(&file, ["thread0", "thread1"], forbidden).args(options).arg("--json").run()
        };
        let found = ask("").exits(1).json().remove(0);
        let describe = |fence: &serde_json::Value| {
            let [fence, access] = ["fence", "access"].map(|key| fence[key].as_str().unwrap());
            format!("{fence} before {access}")
        };
        let mut fences: Vec<_> = found["fences"].as_array().unwrap().iter().map(describe).collect();
        // Each thread has its own copy of an inlined function.
        fences.dedup();
        assert_eq!(fences, repair, "{name} {level}");
        assert_eq!(ask("-DFIXED").success().json()[0]["verdict"], "SAFE", "{name} {level}");
    }
}

#[test]
fn each_race_is_found_and_its_fix_is_safe() {
    check_races("-O2", &[]);
    check_races("-O0", &[]);
    check_races("-O2 -march=rv32imac -mabi=ilp32", &[]);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_model_finds_the_same_races() {
    check_races("-O2", &["--spec".as_ref(), &outside("SAIL_RISCV")]);
}

#[test]
fn sequential_consistency_shows_no_race() {
    for (name, forbidden, _) in RACES {
        let asked = race(&build(name, "-O2"), ["thread0", "thread1"], forbidden);
        asked.args(["--cat", "sc"]).run().success().prints("SAFE");
    }
}

#[test]
fn threads_may_call_use_stacks_mix_sizes_and_spin() {
    for level in ["-O0", "-O2"] {
        race(&build("threads", level), ["writer", "reader"], "!seen").run().exits(1);
        let fixed = build("threads", &format!("{level} -DFIXED"));
        race(&fixed, ["writer", "reader"], "!seen").run().success();
    }
}

#[test]
fn a_cut_loop_that_counts_is_unknown_until_the_bound_reaches_the_race() {
    let asked = || race(&build("threads", "-O2"), ["writer", "counting_reader"], "rounds == 7");
    asked().args(["--unroll", "2"]).run().exits(3).prints("UNKNOWN").prints("was cut");
    asked().run().exits(1).prints("rounds = 0x7");
    race(&build("threads", "-O2"), ["writer", "counting_reader"], "rounds == 99").run().exits(3);
}

#[test]
fn locks_and_sequence_locks_need_their_orderings() {
    for level in ["-O0", "-O2"] {
        let [relaxed, fixed] =
            ["", "-DFIXED"].map(|fix| build("idioms", &format!("{level} {fix}")));
        for (threads, forbidden) in [
            (["peterson0", "peterson1"], "total != 2"),
            (["ticket"; 2], "total != 2"),
            (["test_then_swap"; 2], "total != 2"),
            (["reserve_then_set"; 2], "total != 2"),
            (["sequence_writer", "sequence_reader"], "torn"),
            (["sequence_writer", "copying_reader"], "seen_left != seen_right"),
        ] {
            race(&relaxed, threads, forbidden).run().exits(1).prints("the fewest fences");
            race(&fixed, threads, forbidden).run().success();
        }
        race(&fixed, ["sequence_writer", "noting_reader"], "has_waited").run().exits(1);
    }
}

#[test]
fn a_lost_update_needs_an_atomic_and_no_fence_helps() {
    let file = build("threads", "-O2");
    let lost = race(&file, ["add_plainly"; 2], "data != 2").run().exits(1);
    lost.prints("nothing is reordered").prints("no fence removes");
    race(&file, ["add_by_exchange"; 2], "counter != 2").run().success();
}

#[test]
fn steps_by_line_stop_at_every_access_of_a_witness() {
    let (name, forbidden, _) = RACES[2];
    for (start, step) in [("goto 0", "; step"), ("continue", "; reverse-step")] {
        let asked = race(&build(name, "-O2"), ["thread0", "thread1"], forbidden);
        let outcome = asked.batch(&[start, step.repeat(40).as_str()].concat()).run().exits(1);
        (1..=8).fold(outcome, |outcome, number| outcome.prints(&format!("): {number}. ")));
    }
}

#[test]
fn mistakes_are_refused() {
    let file = build("threads", "-O2");
    race(&file, ["writer", "raeder"], "data").run().exits(2).complains("raeder");
    race(&file, ["writer", "reader"], "data && dat").run().exits(2).complains("`dat`");
}

#[test]
fn an_origin_in_a_witness_stays_with_its_hart() {
    let (name, forbidden, _) = RACES[1];
    let asked = race(&build(name, "-O2"), ["thread0", "thread1"], forbidden).arg("--json");
    let replies = asked.batch("continue; origin mutator_state").run().exits(1).replies();
    let last = replies.last().unwrap();
    assert_eq!([&last["hart"], &last["tick"]], [0, 0], "{last}");
}

#[test]
fn a_witness_is_stepped_both_ways_and_down_into_sail() {
    let (name, forbidden, _) = RACES[1];
    let script = "watch collector_ran; continue; reverse-stepi 3; print mutator_state; \
        descend; descend; step; ascend; delete; continue; reverse-continue; set $a0 = 1";
    let asked = race(&build(name, "-O2"), ["thread0", "thread1"], forbidden);
    expect![[r#"
        UNSAFE
        mutator_ran = 0x1
        collector_ran = 0x1
        in global memory order:
          1. thread0: load safepoint_requested = 0, the initial value [reordered before 4], at thread0+10 (safepoint.c:32)
          2. thread1: store safepoint_requested = 1, at thread1+6 (safepoint.c:38)
          3. thread1: load mutator_state = 0, the initial value, at thread1+10 (safepoint.c:40)
          4. thread0: store mutator_state = 1, at thread0+2 (safepoint.c:30)
        reordered: thread0: store mutator_state = 1, and the later load safepoint_requested = 0
          no rule orders them: their addresses differ; no fence between them covers the pair; the first is no acquire and the second no release; the second does not depend on the first
        the fewest fences that remove this outcome, verified by searching again with them:
          fence w,r before the load of safepoint_requested, at thread0+10 (safepoint.c:32)
          fence w,r before the load of mutator_state, at thread1+10 (safepoint.c:40)
        watchpoint 1: collector_ran
        tick 15 [source] 0x101ae in thread1+24 at safepoint.c:42: watchpoint 1: collector_ran was 0, is 1
            }
        hart 1 (thread1)
        tick 14 [source] 0x101aa in thread1+20 at safepoint.c:41: watchpoint 1: collector_ran was 1, is 0
            collector_ran = 1;
        hart 1 (thread1)
        mutator_state = 1
        tick 14 [machine] 0x101aa in thread1+20 at safepoint.c:41
            sw a5,10(a4)
        hart 1 (thread1)
        tick 14 [sail] 0x101aa in execute at riscv/instructions/load_store.sail:68
            store(X(rs1) + sign_extend(offset), 4, X(rs2)[31..0])
                  ^^^^^^
        hart 1 (thread1)
        tick 14.1 [sail] 0x101aa in read_x at riscv/state.sail:17
            function read_x(r : reg) -> xbits = if r == zero then zeros() else xs[unsigned(r)]
                                                   ^^^^^^^^^
        hart 1 (thread1)
        tick 14.1 [machine] 0x101aa in thread1+20 at safepoint.c:41
            sw a5,10(a4)
        hart 1 (thread1)
        deleted 1 breakpoint
        tick 16 [machine] 0x3ffe7ff000: returned
        tick 0 [machine] 0x1017c in thread0 at safepoint.c:30: start of history
            li a5,1
        hart 0 (thread0)
    "#]].assert_eq(&asked.batch(script).run().exits(1).stdout);
}

#[test]
fn lock_free_structures_are_decided_with_three_threads_and_more() {
    let structures: [(&str, &[&str], &str); 5] = [
        (
            "deque",
            &["owner", "thief0", "thief1"],
            "(taken & stolen0) | (taken & stolen1) | (stolen0 & stolen1)",
        ),
        ("ring", &["producer", "consumer"], "digits != 1234"),
        ("seqlock", &["writer", "reader0", "reader1"], "gap0 != 0 || gap1 != 0"),
        ("ticket", &["worker"; 4], "count != 4"),
        (
            "treiber",
            &["pusher0", "pusher1", "popper"],
            "!first || !second || (first > 0 && first == second)",
        ),
    ];
    for (name, threads, forbidden) in structures {
        let ask = |flags| {
            let threads = threads.iter().flat_map(|thread| ["--thread", thread]);
            strata!["race", build(name, flags), "--forbid", forbidden].args(threads).run()
        };
        ask("-O2").success();
        ask("-O2 -DBUG").exits(1).prints("the fewest fences");
    }
}

/// Under strata's own model, and under the same one as a file, which is searched in the other way.
fn under_both_searches(threads: [&str; 2], forbidden: &str) -> [strata_tests::Outcome; 2] {
    ["rvwmo".into(), strata_tests::repository("specs/cat/rvwmo.cat")].map(|model: PathBuf| {
        race(&build("threads", "-O2"), threads, forbidden).arg("--cat").arg(model).run()
    })
}

#[test]
fn a_deadlock_proves_nothing() {
    for outcome in under_both_searches(["wait_for_ever"; 2], "abandoned == 7") {
        outcome.exits(3).prints("no execution ends");
    }
}

#[test]
fn an_atomic_access_sees_a_plain_store_to_an_unshared_variable() {
    for outcome in under_both_searches(["swap_own", "add_plainly"], "own_before == 5") {
        outcome.exits(1);
    }
}

#[test]
fn a_byte_store_races_with_an_update_of_its_word() {
    let threads = ["add_plainly", "write_one_byte"];
    for outcome in under_both_searches(threads, "data == 2") {
        outcome.exits(1).prints("load data = 1, from store 1 and the initial value");
    }
    for outcome in under_both_searches(threads, "data != 1 && data != 2") {
        outcome.success();
    }
}
