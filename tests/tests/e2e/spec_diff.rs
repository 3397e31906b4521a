//! `strata spec diff`: no difference from a faithful model, and a counterexample for each seeded fault.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use strata_tests::{Outcome, Scratch, outside, repository, strata, tool};

/// A copy of a model in which the first `right` in `file` has become `wrong`.
pub fn with_fault(scratch: &Scratch, parts: &[PathBuf], [file, right, wrong]: [&str; 3]) {
    tool!["cp", "-r"].args(parts).arg(scratch.folder()).output();
    let text = fs::read_to_string(scratch.path(file)).unwrap();
    assert!(text.contains(right), "{file} lacks {right}");
    scratch.write(file, text.replacen(right, wrong, 1));
}

fn diff(folder: &Path, only: &str) -> Outcome {
    strata!["spec", "diff", folder, "--isa", "rv64gc", "--only", only].run()
}

#[track_caller]
fn finds(only: &str, fault: [&str; 3]) -> Outcome {
    let scratch = Scratch::new();
    with_fault(&scratch, &[repository("specs/riscv/.")], fault);
    diff(scratch.folder(), only).exits(1)
}

#[test]
fn says_what_was_proved_and_what_was_tested() {
    let outcome = diff(&repository("specs/riscv"), "mulh,c.lw,fadd.s").success();
    let outcome = outcome.prints("proved to decode the same words");
    outcome.prints("immediates (2):\n    mulh c.lw\n").prints("cases each (1):\n    fadd.s\n");
}

#[test]
fn a_fault_on_one_operand_value_is_found() {
    let wrong = "X(rd) = if X(rs1) == wrap(123456789) then X(rs2) else X(rs1) - X(rs2)";
    let fault = ["instructions/integer.sail", "X(rd) = X(rs1) - X(rs2)", wrong];
    finds("sub", fault).prints("sub differs").prints("= 0x75bcd15");
}

#[test]
fn a_fault_on_one_immediate_is_found() {
    let wrong = "X(rd) = if imm == 0x4d2 then X(rs1) else X(rs1) ^ sign_extend(imm)";
    let fault = ["instructions/integer.sail", "X(rd) = X(rs1) ^ sign_extend(imm)", wrong];
    finds("xori", fault).prints("xori differs").prints(", 1234");
}

#[test]
fn a_fault_that_prevents_a_proof_is_found_by_a_test() {
    let wrong = "{ mepc = mepc + 4; X(rd) = X(rs1) - X(rs2) }";
    let fault = ["instructions/integer.sail", "X(rd) = X(rs1) - X(rs2)", wrong];
    finds("sub", fault).prints("sub differs").prints("mepc");
}

#[test]
fn a_fault_in_decoding_is_found() {
    let fault = ["instructions/compressed.sail", "@ 0b10 when rd != zero", "@ 0b10"];
    finds("add", fault).prints("decoding differs").prints("c.lwsp zero");
}

#[test]
fn a_fault_in_a_float_instruction_is_found() {
    let fault = ["instructions/double.sail", "f64Add(rounding(rm)", "f64Add(0b000"];
    finds("fadd.d", fault).prints("fadd.d differs");
}

#[test]
fn a_time_limit_leaves_the_rest_undecided() {
    let hurried = strata!["spec", "diff", "specs/riscv", "--timeout", "0.001"].run().exits(3);
    hurried.prints("UNKNOWN").prints("undecided, as the time limit was reached");
}

#[test]
fn what_cannot_be_compared_is_refused() {
    diff(&repository("specs/riscv"), "frobnicate").exits(2).complains("frobnicate");
    diff(&repository("docs"), "add").exits(2).complains("holds no Sail model");
    strata!["spec", "diff", "examples/tiny"].run().exits(2).complains("another architecture");
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_model_does_not_differ() {
    let diff = strata!["spec", "diff", outside("SAIL_RISCV")].limit(Duration::from_secs(1800));
    diff.run().success().prints("no difference found").prints("rv32").prints(" mulhsu ");
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_model_with_a_fault_differs() {
    let (scratch, original) = (Scratch::new(), outside("SAIL_RISCV"));
    let fault = ["model/extensions/I/base_insts.sail", ") ^ X(rs2)", ") | X(rs2)"];
    with_fault(&scratch, &[original.join("model"), original.join("config")], fault);
    diff(scratch.folder(), "xor").exits(1).prints("xor differs");
}
