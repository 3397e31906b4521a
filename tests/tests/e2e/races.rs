//! `strata race`: verdicts, repairs, and stepping through a witness.

use std::path::{Path, PathBuf};

use expect_test::expect;
use strata_tests::{Guest, Invocation, outside, strata};

const FREESTANDING: &str = "-ffreestanding -nostdlib -fno-pie -no-pie -mcmodel=medany -Wl,-e,0";

/// Each program, what must not happen, and the smallest repair.
const RACES: [(&str, &str, &[&str]); 3] = [
    ("publish", "seen_object == 1 && (seen_class != 42 || seen_length != 3)", &["fence w,w"]),
    ("safepoint", "mutator_ran == 1 && collector_ran == 1", &["fence w,r", "fence w,r"]),
    ("spinlock", "block0 == block1", &["fence w,w"]),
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
        let fences = found["fences"].as_array().unwrap().iter().map(|fence| &fence["fence"]);
        assert_eq!(fences.collect::<Vec<_>>(), repair, "{name} {level}");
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
    asked().run().exits(3).prints("UNKNOWN").prints("was cut");
    asked().args(["--unroll", "8"]).run().exits(1).prints("rounds = 0x7");
}

#[test]
fn a_lost_update_needs_an_atomic_and_no_fence_helps() {
    let file = build("threads", "-O2");
    let lost = race(&file, ["add_plainly"; 2], "data != 2").run().exits(1);
    lost.prints("nothing is reordered").prints("no fence removes");
    race(&file, ["add_by_exchange"; 2], "counter != 2").run().success();
}

#[test]
fn overlapping_sizes_and_mistakes_are_refused() {
    let file = build("threads", "-O2");
    race(&file, ["add_plainly", "write_one_byte"], "data").run().exits(2).complains("overlap");
    race(&file, ["writer", "raeder"], "data").run().exits(2).complains("raeder");
    race(&file, ["writer", "reader"], "0 && dat").run().exits(2).complains("`dat`");
}

#[test]
fn a_witness_is_stepped_both_ways_and_down_into_sail() {
    let (name, forbidden, _) = RACES[1];
    let script = "watch collector_ran; continue; reverse-stepi 3; print mutator_state; \
        descend; descend; step; ascend; delete; continue; reverse-continue; set $a0 = 1";
    let asked = race(&build(name, "-O2"), ["thread0", "thread1"], forbidden);
    expect![[r#""#]].assert_eq(&asked.batch(script).run().exits(1).stdout);
}
