//! Lockstep with a core, and the RTL stratum. On the Tiny CPU, INC takes three cycles and ACC four.

use super::{Core, assembled, built, tiny_that_loses_a_carry};
use strata_tests::{Screen, debug};

/// The sixth instruction adds 3 to 6, with a carry.
const WORDS: [u8; 16] = [0, 0, 0, 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];

fn cycles(script: &str) -> Vec<u64> {
    let replies = Core::tiny().runs_words("debug", &WORDS).batch(script).json();
    replies.iter().filter_map(|reply| reply["cycle"].as_u64()).collect()
}

#[test]
fn lockstep_agrees_with_a_right_core() {
    Core::tiny()
        .runs_words("lockstep", &WORDS)
        .args(["--steps", "40"])
        .run()
        .success()
        .prints("agreed for 40 instructions");
    Core::tiny()
        .runs_words("lockstep", &[0, 7])
        .run()
        .success()
        .prints("the core halts")
        .prints("agreed for 2");
    Core::riscv()
        .runs("lockstep", &built("examples/core/least.c"))
        .run()
        .success()
        .prints("exited with status 0");
}

#[test]
fn a_difference_is_followed_back_to_its_line_and_cycle() {
    let session = tiny_that_loses_a_carry()
        .runs_words("lockstep", &WORDS)
        .batch("origin $rtl.r2")
        .run()
        .exits(1);
    let session = session
        .prints("diverged at tick 5")
        .prints("origin of $rtl.r2[2]")
        .prints("tick 5, cycle 19 [rtl]");
    session.prints("core.v:55  if (word[0]) r2 <= sum;").prints("core.v:51  sum[3:2] <= (r2[3:2]");
}

#[test]
fn lockstep_sees_a_hang() {
    let core = Core::tiny().spoilt("phase    <= WRITE;", "");
    core.runs_words("lockstep", &WORDS)
        .run()
        .exits(1)
        .prints("diverged at tick 3")
        .prints("retirement");
}

#[test]
fn a_step_is_a_cycle_in_both_directions() {
    assert_eq!(
        cycles(
            "stratum rtl; step; step 9000; reverse-step; reverse-step 8990; finish; stepi; reverse-finish"
        ),
        [0, 1, 9001, 9000, 10, 13, 14, 13]
    );
    let core = Core::tiny();
    let session = core
        .runs_words("debug", &WORDS)
        .batch("stepi 4; print $rtl.r2; print $rtl.r2[1] + $rtl.imem[3]; print $rtl.imem");
    session
        .run()
        .success()
        .prints("$rtl.r2 = 3")
        .prints("$rtl.imem[3] = 2")
        .prints("{0, 0, 0, 1, 1, 1, 0, 1");
}

#[test]
fn signals_can_be_watched_and_stopped_on() {
    assert_eq!(
        cycles("watch $rtl.r2; continue; continue; reverse-continue; reverse-continue"),
        [13, 17, 16, 12]
    );
    assert_eq!(
        cycles("break if $rtl.phase == 2 && $rtl.r2 > 0; continue; continue; reverse-continue"),
        [15, 19, 15]
    );
    assert_eq!(cycles("break *5 if $rtl.phase == 2; continue"), [19]);
    let core = Core::tiny();
    let both = core.runs_words("debug", &WORDS).batch("watch $rtl.r2; break *2; continue");
    both.run().success().prints("tick 2 [machine] 0x2: breakpoint 2");
}

#[test]
fn a_cycle_shows_the_assignments_that_fire() {
    let trace = Core::tiny()
        .runs_words("debug", &WORDS)
        .batch("stratum rtl; trace; step 11; trace")
        .run()
        .success();
    trace.prints("core.v:36  phase <= EXECUTE;").prints("core.v:52  phase    <= WRITE;");
}

#[test]
fn a_negated_condition_marks_the_arm_that_is_taken() {
    let core = Core::tiny().spoilt(
        "if (word[0]) r2 <= sum;\n          else r1 <= sum;",
        "if (!word[0]) r1 <= 9;\n else r1 <= 8;",
    );
    let trace = core.runs_words("debug", &WORDS).batch("stratum rtl; step 2; trace").run();
    trace.success().prints("core.v:55  if (!word[0]) r1 <= 9;");
}

#[test]
fn the_store_that_ends_a_program_is_compared() {
    let core = Core::riscv()
        .spoilt("rvfi_mem_wdata = d_wdata", "rvfi_mem_wdata = d_wdata == 0 ? 2 : d_wdata");
    core.runs("lockstep", &assembled("")).run().exits(1).prints("the store at");
}

#[test]
fn a_session_on_a_core_is_saved_with_its_design() {
    let (core, elsewhere) = (tiny_that_loses_a_carry(), strata_tests::Scratch::new());
    let recording = elsewhere.path("run.strata");
    core.runs_words("lockstep", &WORDS).arg("--record").arg(&recording).run().exits(1);
    drop(core);
    let opened = debug(&recording, "goto end; stratum rtl; finish; print $rtl.r2; list")
        .args(["--spec", "examples/tiny"]);
    opened
        .env("PATH", "")
        .run()
        .success()
        .prints("cycle 21")
        .prints("$rtl.r2 = 5")
        .prints("word  <= imem[pc];");
}

#[test]
fn a_core_runs_a_program_that_polls_the_uart() {
    let program = assembled(
        "li a0, 0x10000000\n1: lbu a1, 5(a0)\nandi a1, a1, 0x20\nbeqz a1, 1b\nli a1, 'k'\nsb a1, 0(a0)",
    );
    assert_eq!(Core::riscv().runs("run", &program).output(), "k\n");
    let faulty =
        Core::riscv().runs("run", &built("examples/core/least.c")).args(["-D", "FAULT"]).run();
    faulty.exits(1).complains("diverged").complains("slt");
}

#[test]
fn the_screen_shows_verilog_and_waves() {
    let core = tiny_that_loses_a_carry();
    let screen = Screen::start(&core.runs_words("lockstep", &WORDS).arg("--debug"), 140, 40);
    screen.wait_for("cycle 21").wait_for("Waves").enter("origin $rtl.r2");
    screen.wait_for("Verilog core.v:51").wait_for("phase ← 3").wait_for("▔▔▔");
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_model_can_have_machine_mode_alone() {
    // `addi a0, a0, 3`, twice.
    let words = [0x0035_0513u32; 2].map(u32::to_le_bytes).concat();
    let core = Core::riscv();
    let lockstep = core.runs_words("lockstep", &words).args(["--steps", "2", "--spec"]);
    lockstep.arg(strata_tests::outside("SAIL_RISCV")).run().success().prints("agreed for 2");
}
