//! `strata explain`, and `why` after a trap.

use std::path::PathBuf;

use expect_test::expect;
use strata_tests::{Guest, Invocation, debug, outside, strata, tool};

fn effects(instruction: &str) -> String {
    let text = strata!["explain", instruction].output();
    let effects = text.split_once("Effect:\n").expect("an explanation has effects").1;
    effects.lines().map(str::trim).collect::<Vec<_>>().join("; ")
}

#[test]
fn shows_the_fields_the_clause_and_the_effect() {
    let text = strata!["explain", "sraiw a0,a1,3"].output();
    let without_line_numbers = text.lines().map(|line| match line.split_once(" | ") {
        Some((_, sail)) => sail,
        None => line.split(".sail:").next().unwrap(),
    });
    expect![[r#"
        0x4035d51b  sraiw a0, a1, 0x3  (built-in 0.1.0, XLEN 64)

        Fields: SRAIW(0b01010, 0b01011, 0b00011)
          31..25  0100000  fixed
          24..20  00011    shamt = 0b00011 (0x3)
          19..15  01011    rs1 = 0b01011 (a1)
          14..12  101      fixed
           11..7  01010    rd = 0b01010 (a0)
            6..0  0011011  fixed

        Sail: riscv/instructions/integer
        function clause execute SRAIW(rd, rs1, shamt) =
          W(rd) = W(rs1) >>_s shamt

        Effect:
          a0 = (i32)(a1[31:0] >> 3)
          pc = pc + 4"#]]
    .assert_eq(&without_line_numbers.collect::<Vec<_>>().join("\n"));
}

#[test]
fn any_spelling_gives_the_same_instruction() {
    let expected = strata!["explain", "sraiw a0,a1,3"].output();
    for spelling in ["0x4035d51b", "4035D51B", "\u{feff}\tSRAIW  x10 , A1, 0x3\r\n"] {
        assert_eq!(strata!["explain", spelling].output(), expected, "{spelling}");
    }
    assert_eq!(strata!["explain", "sraiw", "a0,", "a1,", "3"].output(), expected);
    assert_eq!(strata!["explain", "ret"].json()[0]["word"], "0x00008067");
}

#[test]
fn assembly_is_read_as_the_gnu_assembler_reads_it() {
    let lines = ["add sp,sp,-16", "sraw a0,a1,3", "lw a0,(a1)", "lr.w a0,0(a1)", "fsflags a0 # x"];
    let source = Guest::text("spellings.s", &(lines.join("\n") + "\n"));
    let object = Guest::bare(source).flags("-c -march=rv64g -mabi=lp64d").build();
    let listing = tool!["riscv64-unknown-elf-objdump", "-d", object].output();
    let words =
        listing.lines().filter_map(|row| Some(row.split_once(":\t")?.1.get(..8)?.to_owned()));
    let ours = lines.map(|line| strata!["explain", line].output()[2..10].to_owned());
    assert_eq!(words.collect::<Vec<_>>(), ours);
}

#[test]
fn effects_read_as_formulas() {
    let instructions = [
        "c.addi sp,-16",
        "bltu a0,a1,-8",
        "jalr ra,4(ra)",
        "lh a0,6(sp)",
        "amoadd.d.aq a0,a1,(a2)",
        "divu a0,a1,a2",
        "fadd.d fa0,fa1,fa2,rtz",
        "csrrw a0,mscratch,a1",
        "cpopw a0,a1",
        "mret",
        "wfi",
        "ecall",
    ];
    let lines =
        instructions.map(|instruction| format!("{instruction}: {}\n", effects(instruction)));
    expect![[r#"
        c.addi sp,-16: sp = sp - 16; pc = pc + 2
        bltu a0,a1,-8: pc = a0 <u a1 ? pc - 8 : pc + 4
        jalr ra,4(ra): ra = pc + 4; pc = (ra + 4) & -2
        lh a0,6(sp): loaded = *(u16*)(sp + 6); a0 = (i16)loaded; pc = pc + 4
        amoadd.d.aq a0,a1,(a2): loaded = *(u64*)(a2)  (atomic, acquire); *(u64*)(a2) = loaded + a1  (atomic, acquire); a0 = loaded; pc = pc + 4; it traps unless (a2 & 7) == 0
        divu a0,a1,a2: a0 = a2 == 0 ? -1 : a1 /u a2; pc = pc + 4
        fadd.d fa0,fa1,fa2,rtz: fa0 = f64_add(fa1, fa2); fflags = fflags | f64_add_flags(fa1, fa2); pc = pc + 4
        csrrw a0,mscratch,a1: a0 = mscratch; pc = pc + 4; mscratch = a1
        cpopw a0,a1: a0 = (u32)popcount(a1[31:0]); pc = pc + 4
        mret: reserved = false; pc = mepc; privilege = mstatus[12:11]; mstatus.MPRV = mstatus[12:11] == 3 && mstatus[17]; mstatus.MPP = 0; mstatus.MPIE = true; mstatus.MIE = mstatus[7]; it traps unless privilege == 3
        wfi: it waits for an interrupt
        ecall: on a hart just out of reset, it traps: environment call from machine mode
    "#]].assert_eq(&lines.concat());
}

#[test]
fn what_is_no_instruction_is_refused() {
    let refused = |text| strata!["explain", text].run().exits(2);
    refused("frobnicate a0").complains("neither an instruction");
    refused("addi a0,a1,4096").complains("do not fit addi");
    refused("0x12345678").complains("16 bits");
    strata!["explain", "mul a0,a1,a2", "--isa", "rv32i"].run().exits(2);
    strata!["explain", "0x0"].run().success().prints("illegal");
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_explanations_quote_its_own_source() {
    for (instruction, clause) in [("sraiw a0,a1,3", "SHIFTIWOP"), ("c.addi a0,1", "C_ADDI")] {
        let explain = strata!["explain", instruction, "--spec", outside("SAIL_RISCV")];
        let outcome = explain.run().success().prints("base_insts.sail:").prints(clause);
        outcome.prints(effects(instruction).split(';').next().unwrap());
    }
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_formulas_have_no_needless_condition() {
    for instruction in ["fmin.d fa0,fa1,fa2", "beq a0,a1,-8", "cpop a0,a1"] {
        let text = strata!["explain", instruction, "--spec", outside("SAIL_RISCV")].output();
        assert!(!text.contains("traps unless"), "{text}");
    }
}

fn trapping(case: &str) -> PathBuf {
    let guest = Guest::bare("tests/programs/traps/traps.S");
    guest.flags(&format!("-D{case} -march=rv64gc -mabi=lp64d -Wl,-Ttext=0x80000000")).build()
}

fn check_traps(on_model: impl Fn(Invocation) -> Invocation) {
    for (case, trap, check) in [
        ("PMP", "store access fault", "PMP"),
        ("UNMAPPED", "load page fault", "page-table entry"),
        ("READ_ONLY", "store page fault", "page-table entry"),
        ("MISALIGNED", "load", "alignment"),
        ("PRIVILEGED_CSR", "illegal instruction", "privilege"),
        ("PRIVILEGED_RETURN", "illegal instruction", "privilege"),
    ] {
        let why = on_model(debug(trapping(case), "break handler; continue; why")).run().success();
        let why = why.prints(trap).prints(&format!("check: {check}")).prints(".sail:");
        why.prints("mepc: ").prints("mcause").prints("unchanged: every integer register");
    }
}

#[test]
fn why_names_the_check_behind_a_trap() {
    check_traps(|debug| debug);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_why_names_the_check_behind_a_trap() {
    check_traps(|debug| debug.arg("--spec").arg(outside("SAIL_RISCV")));
}

#[test]
fn why_explains_a_fault_in_a_process() {
    let program = Guest::linux(Guest::text("null.S", ".globl _start\n_start: ld a0, 8(zero)\n"));
    let why = debug(program.build(), "continue; why").run().success();
    why.prints("load access fault").prints("check: memory map").prints("changed: nothing");
}
