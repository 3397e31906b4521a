//! The symbolic and algebraic modes of a session, and the ways into and out of them.

use std::path::{Path, PathBuf};
use strata_tests::proofs::compiled;
use strata_tests::target::Qemu;
use strata_tests::{Guest, Outcome, debug, repository, strata};

fn gate() -> PathBuf {
    Guest::linux("tests/programs/symbolic/gate.c").flags("-O1 -fno-inline").build()
}

fn abs() -> PathBuf {
    repository("examples/abs.tril")
}

fn call(program: &Path, function: &str, args: &str, script: &str) -> Outcome {
    let options = ["--function", function, "--args", args, "--timeout", "600"];
    debug(program, script).args(options).run().success()
}

#[test]
fn an_instruction_computes_on_a_symbol_in_the_machine_and_in_sail() {
    let source =
        Guest::text("increment.S", ".globl _start\n_start: addi x1,x1,1\n addi x1,x1,1\n ebreak\n");
    let script = "symbolize $x1 a; stepi; print $x1; stratum sail; step; step; step; finish; finish; print $x1";
    let outcome = debug(Guest::linux(source).build(), script).run().success();
    outcome.prints("$x1 = a + 1\n").prints(".sail:").prints("$x1 = a + 2\n");
}

#[test]
fn a_branch_forks_and_either_side_can_be_followed() {
    let script =
        "symbolize $a0 x; continue; paths; fork; assume x > 5; continue; concretize; print $a0 > 5";
    let outcome = call(&abs(), "abs", "-5", script);
    outcome
        .prints("returned -x  x <= 0")
        .prints("x > 0")
        .prints("returned x\n")
        .prints("$a0 > 5 = 1");
    call(&abs(), "abs", "-5", "symbolize $a0 x; stepi; path 1; continue").prints("returned x\n");
}

#[test]
fn an_assumption_that_the_path_excludes_is_refused() {
    let outcome = debug(abs(), "symbolize $a0 x; stepi; assume x > 0").args(["--args", "-5"]).run();
    assert!(outcome.exits(1).to_string().contains("no input on this path"));
}

#[test]
fn an_address_can_be_symbolic_and_a_trap_is_an_outcome() {
    let table = call(
        &gate(),
        "digit",
        "1",
        "symbolize $a0 k; assume k <u 4; continue; assume $a0 == 5; concretize",
    );
    table.prints("k = 0x3");
    call(&gate(), "digit", "1", "symbolize $a0 k; assume k == 1 || k == 1 << 50; explore; paths")
        .prints("returned 1")
        .prints("trapped: it may not read");
}

#[test]
fn a_jump_target_can_be_symbolic() {
    let outcome = call(&gate(), "dispatch", "0", "symbolize $a0 k; explore; paths");
    outcome.prints("all 2 paths").prints("returned 1").prints("returned 2");
}

#[test]
fn floats_are_solved_for() {
    let script =
        "symbolize $fa0 v; continue; fork; assume $fa0 == 5.0; continue; concretize; print $fa0";
    call(&gate(), "halve", "1.0", script).prints("f64_mul(v, ").prints("$fa0 = 2.5");
}

#[test]
fn a_buffer_can_be_symbolic() {
    let script = "symbolize header h 3; assume h[0] == 0x7f; continue; assume $a0 == 1; concretize";
    call(&gate(), "is_magic", "u8[0,0,0]", script).prints("h = \"\\x7f").prints("returned 1");
}

#[test]
fn an_input_that_reaches_a_place_is_found_and_run() {
    let script =
        "break main; continue; symbolize stdin typed 4; reach open_gate; concretize; continue";
    debug(gate(), script).run().success().prints("typed = \"s").prints("open\n");
}

#[test]
fn a_solved_value_is_carried_back_to_a_target() {
    let (elf, script) = (
        gate(),
        "break *try_code; continue; symbolize $a0 c; assume c <u 999; reach open_gate; concretize; writeback; detach",
    );
    let qemu = Qemu::user(&[&elf]);
    strata!["attach", qemu.socket, elf].batch(script).run().success().prints("c = 0x2a");
    qemu.wait().prints("open\n");
}

#[test]
fn a_thousand_paths_are_told_apart() {
    let program = Guest::linux("tests/programs/symbolic/work.c").flags("-O1 -fwrapv").build();
    call(&program, "branches", "0", "symbolize $a0 v; explore").prints("all 1024 paths");
}

#[test]
fn a_counterexample_opens_in_every_stratum() {
    let script = "prove output nonnegative; counterexample; step; descend; descend; continue";
    let refuted = debug(abs(), script).args(["--args", "-5"]).run();
    refuted
        .prints("sub a0,zero,a0")
        .prints("X(rs1) - X(rs2)")
        .prints("returned -9223372036854775808");
}

#[test]
fn a_path_is_the_precondition_of_a_proof() {
    let outcome = call(&abs(), "abs", "5", "symbolize $a0 x; stepi; prove result > 0");
    outcome.prints("SAFE\nproperty: abs, from tick 1").prints("assumes: x > 0");
}

#[test]
fn the_core_ml_is_shown_with_its_types_and_stepped_both_ways() {
    let script = "mode algebraic; step; step; reverse-step; print sum";
    call(&compiled("proofs.c", "-O0"), "twice", "3", script)
        .prints("let rec twice (n) =")
        .prints("val twice_loop1 : (")
        .prints("sum == i * 2")
        .prints("sum = 2")
        .prints("\nsum = 0\n");
}

#[test]
fn loops_and_recursion_fold_into_rounds() {
    let program = compiled("proofs.c", "-O0");
    call(&program, "twice", "40", "fold")
        .prints("40 rounds")
        .prints("sum' = sum + 2")
        .prints("i' = i + 1");
    call(&program, "depth", "7", "fold").prints("8 calls deep").prints("a0' = a0 - 1");
}

#[test]
fn a_proof_from_a_stop_has_the_live_heap() {
    let source = "#include <stdlib.h>
        struct node { struct node *next; long value; };
        long total(struct node *node) { return node ? node->value + total(node->next) : 0; }
        int main(void) {
            struct node *list = 0;
            for (long value = 1; value <= 4; value++) {
                struct node *node = malloc(sizeof *node);
                *node = (struct node){list, value};
                list = node;
            }
            return total(list);
        }";
    let program = Guest::linux(Guest::text("list.c", source)).flags("-O0").build();
    // The second call returns to the same address as the deeper ones.
    let ask = |commands: &str| {
        let script = format!(
            "break total; continue; continue; delete; symbolize node->next->value x; {commands}"
        );
        debug(&program, &script).args(["--timeout", "600"]).run()
    };
    ask("prove result == x + 4 && node->next->value == x")
        .prints("SAFE\nproperty: total, from tick");
    ask("prove result == 0 || result == 1 || result == x + 1").prints("UNSAFE");
    ask("prove result != 99; counterexample; finish")
        .prints("UNSAFE\nx = 0x5f")
        .prints("returned 99");
}
