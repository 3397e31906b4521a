//! `strata rtl check`. The Tiny CPU's figures were confirmed with ABC and CaDiCaL, on a separate
//! statement of its architecture.

use super::{Core, tiny_that_loses_a_carry};
use serde_json::Value;
use strata_tests::{Invocation, tool};

#[track_caller]
fn refuted(check: Invocation) -> Value {
    let answer = check.arg("--json").run().exits(1).json().pop().unwrap();
    assert_eq!(answer["verdict"], "UNSAFE");
    answer
}

#[track_caller]
fn fails_at(core: &Core, instruction: u64, cycle: u64, subject: &str) {
    let answer = refuted(core.check());
    assert_eq!([&answer["instruction"], &answer["cycle"]], [instruction, cycle], "{answer}");
    assert!(answer["differences"][0]["subject"].as_str().unwrap().contains(subject), "{answer}");
}

#[test]
fn a_right_core_is_safe_and_cvc5_agrees() {
    let core = Core::tiny();
    let certificate = core.scratch.path("proof.smt2");
    core.check()
        .arg("--certificate")
        .arg(&certificate)
        .run()
        .success()
        .prints("SAFE\n")
        .prints("for all time");
    let answers = tool!["cvc5", certificate].output();
    assert!(
        answers.lines().count() > 1 && answers.lines().all(|line| line == "unsat"),
        "{answers}"
    );
}

#[test]
fn a_wrong_result_is_found_at_its_earliest_with_a_waveform() {
    let core = tiny_that_loses_a_carry();
    fails_at(&core, 6, 21, "R2");
    let vcd = core.scratch.path("fault.vcd");
    core.check()
        .arg("--vcd")
        .arg(&vcd)
        .run()
        .exits(1)
        .prints("add R2, R1")
        .prints("nothing can sooner");
    let vcd = std::fs::read_to_string(vcd).unwrap();
    let code =
        vcd.lines().find(|line| line.ends_with(" r2 $end")).unwrap().split(' ').nth(3).unwrap();
    assert!(vcd.split("#210\n").nth(1).unwrap().contains(&format!("b100 {code}\n")), "{vcd}");
}

#[test]
fn a_bound_is_never_a_proof() {
    let answer =
        tiny_that_loses_a_carry().check().args(["--depth", "20", "--json"]).run().exits(3).json();
    assert_eq!([&answer[0]["verdict"], &answer[0]["depth"]], [&Value::from("UNKNOWN"), &20.into()]);
}

#[test]
fn a_missing_trap_is_found_unless_it_is_left_out() {
    let core = Core::tiny().spoilt("word == ACC)", "word[2:0] == ACC[2:0])");
    fails_at(&core, 1, 4, "trap");
    let skipping = core.edit("core.toml", "retire =", "skip = [\"ILL*\"]\nretire =");
    skipping.check().run().success().prints("not judged, as the binding skips it: illegal");
}

#[test]
fn a_register_that_reset_forgets_is_found() {
    fails_at(&Core::tiny().spoilt("r2    <= 0;", ""), 1, 2, "R2");
}

#[test]
fn a_hang_is_found_and_a_slow_core_is_no_hang() {
    let hanging = Core::tiny().spoilt("phase    <= WRITE;", "if (r1 != 1) phase <= WRITE;");
    assert_eq!(refuted(hanging.check())["instruction"], 2);
    let wait = "reg carry; reg [3:0] waited; always @(posedge clk) waited <= phase == UPPER ? waited + 1 : 0;";
    let slow = Core::tiny()
        .spoilt("reg       carry;", wait)
        .spoilt("phase    <= WRITE;", "if (waited == 9) phase <= WRITE;");
    assert_ne!(slow.check().args(["--depth", "18"]).run().status, 1);
    fails_at(&slow.edit("core.toml", "retire =", "patience = 6\nretire ="), 1, 6, "retirement");
}

#[test]
fn the_designs_own_assertions_and_assumptions_count() {
    let asserting =
        Core::tiny().spoilt("endmodule", "always @* if (!rst) assert (r1 != 2);\nendmodule");
    fails_at(&asserting, 2, 6, "assertion");
    let assuming = tiny_that_loses_a_carry()
        .spoilt("endmodule", "always @* assume (rst || phase != UPPER);\nendmodule");
    assuming.check().run().success().prints("the design's own `assume`s hold");
}

#[test]
fn a_counterexample_opens_in_its_cycle() {
    let core = tiny_that_loses_a_carry();
    let opened = core.check().arg("--open").batch("when; print $rtl.r2; stepi; print $R2");
    opened.run().exits(1).prints("tick 5, cycle 21 [rtl]").prints("$rtl.r2 = 4").prints("$R2 = 8");
}

#[test]
fn the_example_core_is_right_as_far_as_it_is_checked() {
    let check = Core::riscv().check().args(["--depth", "1", "--timeout", "60"]).run();
    check.exits(3).prints("goes wrong within 1 cycles").prints("(memory)");
}

#[test]
fn each_kind_of_fault_in_a_riscv_core_is_found() {
    for (old, new, only, subject) in [
        ("a ^ operand", "a ^ operand ^ {31'd0, &a}", "xori", ""),
        ("{address[31:1], 1'b0}", "address", "jalr", "the next pc"),
        ("|| misaligned || next_pc[1]", "|| misaligned", "beq", "trap"),
        ("opcode == 7'h33 && has_funct7", "opcode == 7'h33", "illegal", "trap"),
        ("regs[rd] <= result", "regs[rd] <= result ^ {31'd0, rd == 9}", "addi", "s1 as read"),
        ("{next_pc[31:2], 2'd0}", "{1'b0, next_pc[30:2], 2'd0}", "jal", "pc"),
        ("i_addr  = pc", "i_addr  = pc & ~32'd4", "addi", "the instruction"),
        ("is_store ? lanes : 4'd0", "is_store ? lanes | 4'd1 : 4'd0", "sb", "a further store"),
        (
            "rvfi_mem_wdata = d_wdata;",
            "rvfi_mem_wdata = d_wdata & 32'h7fffffff;",
            "sw",
            "the store",
        ),
        (
            "rvfi_rs2_addr  = rs2;\n  assign rvfi_rs1_rdata = a;\n  assign rvfi_rs2_rdata = b",
            "rvfi_rs2_addr = 0, rvfi_rs1_rdata = a, rvfi_rs2_rdata = 0",
            "and",
            "the registers read",
        ),
    ] {
        let answer =
            refuted(Core::riscv().spoilt(old, new).check().args(["--only", only, "--depth", "7"]));
        assert!(
            answer["differences"][0]["subject"].as_str().unwrap().contains(subject),
            "{new}: {answer}"
        );
    }
}

#[test]
fn a_store_that_is_only_reported_is_found_by_a_load() {
    let core = Core::riscv()
        .spoilt("is_store ? lanes : 4'd0", "4'd0")
        .spoilt("wmask = d_wstrb", "wmask = is_store ? lanes : 4'd0");
    let answer = refuted(core.check().args(["--only", "sw", "--depth", "5"]));
    assert_eq!(
        [&answer["instruction"], &answer["differences"][0]["signal"]],
        [&Value::from(2), &"rvfi_mem_rdata".into()]
    );
}

#[test]
fn what_cannot_be_judged_is_never_called_safe() {
    let check = Core::riscv().check().args(["--only", "csrrw", "--depth", "1"]).run();
    check.exits(3).prints("UNKNOWN").prints("not judged, as it reads or sets a counter: csrrw");
}

#[test]
fn a_claim_that_ties_instructions_together_can_be_asked_for_or_skipped() {
    let core = Core::riscv().spoilt("regs[rd] <= result", "regs[rd] <= result ^ {31'd0, rd == 9}");
    let only = |core: &Core, name: &str| core.check().args(["--only", name, "--depth", "4"]).run();
    only(&core, "(registers)").exits(1).prints("s1 as read");
    only(&core, "(pc)").success().prints("not judged, as --only does not name it");
    only(&core, "(regs)").exits(2).complains("it has (progress), (registers), (pc), (memory)");
    let skipping = core.edit("core.toml", "skip = [", "skip = [\"(registers)\", ");
    only(&skipping, "addi").success().prints("mret, wfi, (registers)");
}

#[test]
fn a_core_has_only_the_privilege_modes_that_its_isa_names() {
    let check = |core: Core| core.check().args(["--only", "sfence.vma", "--depth", "2"]).run();
    check(Core::riscv()).exits(2).complains("no instruction called `sfence.vma`");
    check(Core::riscv().edit("core.toml", "rv32i", "rv32i:msu")).exits(1).prints("sfence.vma");
}
