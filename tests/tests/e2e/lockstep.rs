//! `strata lockstep` against QEMU, and against recordings of it.

use std::fs;
use std::path::{Path, PathBuf};

use strata_tests::target::{Qemu, counter, for_virt, kernel, suspects};
use strata_tests::{Guest, Invocation, Outcome, Scratch, debug, outside, repository, strata};

const WAYS: [&[&str]; 2] = [&[], &["--stride"]];

fn lockstep(file: &Path, qemu: &Qemu) -> Invocation {
    strata!["lockstep", file, "--target", qemu.socket]
}

#[track_caller]
fn agreed(outcome: Outcome) -> u64 {
    let outcome = outcome.success();
    let count = outcome
        .stdout
        .lines()
        .last()
        .and_then(|line| line.strip_prefix("agreed for ")?.strip_suffix(" instructions"));
    count.unwrap_or_else(|| panic!("{outcome}")).parse().unwrap()
}

fn normative() -> [String; 2] {
    ["--spec".into(), outside("SAIL_RISCV").display().to_string()]
}

fn check_edges(model: &[String]) {
    let files = fs::read_dir(repository("tests/programs/edges"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let sources: Vec<_> = files.filter(|path| path.extension().unwrap() == "S").collect();
    assert!(!sources.is_empty());
    for elf in sources.into_iter().map(|source| Guest::linux(source).build()) {
        let counts = WAYS.map(|way| {
            let outcome = lockstep(&elf, &Qemu::user(&[&elf])).args(way).args(model).run();
            agreed(outcome.prints("exited with status 0"))
        });
        assert_eq!(counts[0], counts[1], "{}", elf.display());
    }
}

fn check_kernels(model: &[String]) {
    for (xlen, way) in [32, 64].into_iter().flat_map(|xlen| WAYS.map(|way| (xlen, way))) {
        let elf = kernel(xlen);
        let qemu = Qemu::system(xlen, &[&"-kernel", &elf]);
        let outcome = lockstep(&elf, &qemu).args(way).args(model).run();
        agreed(outcome.prints("3 x interrupt").prints("device read").prints("counter read"));
        qemu.wait().prints("kernel ok");
    }
}

fn check_faults(xlen: u32, options: &[String]) -> Outcome {
    let elf = for_virt("faults.c", xlen);
    let qemu = Qemu::system(xlen, &[&"-kernel", &elf]);
    let outcome = lockstep(&elf, &qemu).args(options).run().success();
    qemu.wait().prints("!");
    outcome.prints("3 x interrupt").prints("implementation-defined CSR field")
}

fn check_benchmarks(programs: &[(&str, &str, &str)], model: &[String]) {
    for (name, scale, checksum) in programs {
        let elf = Guest::linux(format!("tests/programs/bench/{name}.c"))
            .flags("-O2 -march=rv64gc -ffp-contract=off -lm")
            .build();
        let qemu = Qemu::user(&[&elf, scale]);
        assert!(agreed(lockstep(&elf, &qemu).arg("--stride").args(model).run()) > 800_000);
        qemu.wait().success().prints(checksum);
    }
}

const BENCHMARKS: [(&str, &str, &str); 6] = [
    ("nbody", "160", "7321dca7b02fae17"),
    ("hash", "75", "d615c762db59d00f"),
    ("sort", "1", "c53a9b69624acd67"),
    ("vm", "100", "dcdffab6aad13c3c"),
    ("recurse", "2", "04f565a33267dc8a"),
    ("chase", "10", "3e0d88d3931e306f"),
];

#[test]
fn the_edge_cases_agree() {
    check_edges(&[]);
}

#[test]
fn a_kernel_with_paging_traps_a_timer_and_a_uart_agrees() {
    check_kernels(&[]);
}

#[test]
fn every_kind_of_trap_agrees() {
    check_faults(64, &[]);
    check_faults(32, &["--stride".into()]);
}

/// The last one reads 64 MiB through the stub, and is left to `make bench`.
#[test]
fn the_benchmarks_agree_in_strides() {
    check_benchmarks(&BENCHMARKS[..5], &[]);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_model_agrees_with_qemu() {
    check_edges(&normative());
    check_kernels(&normative());
    for xlen in [32, 64] {
        check_faults(xlen, &normative()).prints("kind of fault").prints("store-conditional");
    }
    check_benchmarks(&BENCHMARKS, &normative());
}

#[test]
fn what_is_open_is_adopted_and_counted() {
    let elf = suspects();
    let result = &lockstep(&elf, &Qemu::user(&[&elf])).json()[0];
    let adopted = result["adopted"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["what"], it["ticks"]));
    let expected =
        [r#""counter read" [816]"#, r#""system call" [6]"#, r#""signal delivery" [817]"#];
    assert_eq!(adopted.collect::<Vec<_>>(), expected);
    assert_eq!(result["outcome"], "agreed");
}

#[test]
fn steps_are_exact_with_several_harts() {
    let text =
        "_start: li a0, 400\n1: addi a0, a0, -1\nbnez a0, 1b\n.rept 20\nnop\n.endr\nj _start\n";
    let elf = Guest::bare(Guest::text("harts.S", text)).flags("-Ttext=0x80000000").build();
    for way in WAYS {
        let qemu = Qemu::system(64, &[&"-smp", &"2", &"-kernel", &elf]);
        assert_eq!(agreed(lockstep(&elf, &qemu).args(["--steps", "900"]).args(way).run()), 900);
    }
}

#[test]
fn steps_are_exact() {
    let elf = suspects();
    for way in WAYS {
        assert_eq!(
            agreed(lockstep(&elf, &Qemu::user(&[&elf])).args(["--steps", "333"]).args(way).run()),
            333
        );
    }
}

#[test]
fn an_instruction_that_the_target_lacks_is_a_divergence() {
    let elf = suspects();
    for way in WAYS {
        let outcome =
            lockstep(&elf, &Qemu::user(&[&"-cpu", &"rv64,zba=false", &elf])).args(way).run();
        outcome
            .exits(1)
            .prints("diverged at tick 514\n")
            .prints("sh1add s4, s1, s2")
            .prints("SIGILL");
    }
}

#[test]
fn a_stride_stops_where_a_machine_traps_alone() {
    let text = "_start: li a0, 40\n1: addi a0, a0, -1\nbnez a0, 1b\nmul a1, a0, a0\n\
        .rept 200\naddi a2, a2, 1\n.endr\n2: j 2b\n";
    let elf = Guest::bare(Guest::text("multiply.S", text)).flags("-Ttext=0x80000000").build();
    let qemu = Qemu::system(64, &[&"-cpu", &"rv64,m=false", &"-kernel", &elf]);
    let outcome = lockstep(&elf, &qemu).args(["--stride", "--steps", "280"]).run();
    outcome.exits(1).prints("diverged at tick 87\n");
}

#[test]
fn an_instruction_that_the_model_lacks_can_be_adopted() {
    let elf = suspects();
    let run = |options: &[&str]| {
        lockstep(&elf, &Qemu::user(&[&elf])).args(["--isa", "rv64gc"]).args(options).run()
    };
    run(&[]).exits(1).prints("diverged at tick 514\n");
    agreed(
        run(&["--adopt", "--stride"])
            .prints("1 x instruction or CSR that the model lacks, at tick 514"),
    );
}

#[test]
fn a_csr_that_the_model_lacks_can_be_adopted() {
    let text = "_start: li a0, 5\ncsrw 0x240, a0\ncsrr a1, 0x240\n1: j 1b\n";
    let elf = Guest::bare(Guest::text("hypervisor.S", text)).flags("-Ttext=0x80000000").build();
    let run = |options: &[&str]| {
        let qemu = Qemu::system(64, &[&"-kernel", &elf]);
        lockstep(&elf, &qemu).args(["--steps", "12"]).args(options).run()
    };
    run(&[]).exits(1).prints("diverged at tick 7\n").prints("illegal instruction");
    agreed(run(&["--adopt"]).prints("2 x instruction or CSR that the model lacks"));
}

#[test]
fn a_target_may_ignore_a_trap_vector_with_a_reserved_mode() {
    let text = "_start: li a0, -1\ncsrw mtvec, a0\ncsrr a1, mtvec\n1: j 1b\n";
    let elf = Guest::bare(Guest::text("vector.S", text)).flags("-Ttext=0x80000000").build();
    let qemu = Qemu::system(64, &[&"-kernel", &elf]);
    agreed(lockstep(&elf, &qemu).args(["--steps", "12"]).run().prints("CSR field"));
}

/// A copy of the built-in model in which the first `right` after `place` is `wrong`.
fn seeded(scratch: &Scratch, (place, right, wrong): (&str, &str, &str)) -> PathBuf {
    let copy = scratch.path("model");
    strata_tests::tool!["cp", "-r", repository("specs/riscv"), copy].output();
    let files = [copy.clone(), copy.join("instructions")]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    let mut texts = files
        .map(|entry| entry.unwrap().path())
        .filter_map(|path| Some((fs::read_to_string(&path).ok()?, path)));
    let (text, path) = texts.find(|(text, _)| text.contains(place)).expect(place);
    let (before, after) = text.split_at(text.find(place).unwrap());
    assert!(after.contains(right));
    fs::write(path, [before, &after.replacen(right, wrong, 1)].concat()).unwrap();
    copy
}

const WRONG_RESULT: (&str, &str, &str) = ("execute SUB(", "X(rs1) - X(rs2)", "X(rs1) - X(rs2) + 1");

fn check_seeded(fault: (&str, &str, &str), expected: &[&str]) {
    let (elf, scratch) = (suspects(), Scratch::new());
    let model = seeded(&scratch, fault);
    for way in WAYS {
        let outcome =
            lockstep(&elf, &Qemu::user(&[&elf])).arg("--spec").arg(&model).args(way).run();
        expected.iter().fold(outcome.exits(1), |outcome, text| outcome.prints(text));
    }
}

#[test]
fn a_wrong_result_is_found_with_its_line() {
    check_seeded(
        WRONG_RESULT,
        &["diverged at tick 510\n", "s3  0x12c   0x12d", "X(rs1) - X(rs2) + 1"],
    );
}

#[test]
fn the_line_that_is_named_is_the_one_that_gave_the_value() {
    let wrong = "match rs1 {\n0b00000 => zeros(),\n_ => X(rs1) + 1\n}";
    check_seeded(("execute SUB(", "X(rs1) - X(rs2)", wrong), &[": _ => X(rs1) + 1"]);
}

#[test]
fn a_wrong_store_is_found() {
    let fault = ("execute SH(", "X(rs2)[15..0]", "X(rs2)[16..1]");
    check_seeded(fault, &["diverged at tick 511\n", "0x012c  0x0096", "X(rs2)[16..1]"]);
}

#[test]
fn a_store_that_the_model_leaves_out_is_found() {
    let fault = ("execute SH(", "store(X(rs1) + sign_extend(offset), 2, X(rs2)[15..0])", "()");
    check_seeded(fault, &["diverged at tick 511\n", "0x012c  0x0000"]);
}

#[test]
fn a_wrong_flag_is_found() {
    let fault = ("function accrue(", "fflags | raised", "fflags | (raised & 0b11110)");
    check_seeded(fault, &["diverged at tick 513\n", "fcsr  0x1     0x0"]);
}

#[test]
fn a_destination_written_despite_a_fault_is_found() {
    let load = "X(rd) = zero_extend(load(X(rs1) + sign_extend(offset), 2))";
    let fault = ("execute LHU(", load, &*format!("{{ X(rd) = zeros(); {load} }}"));
    check_seeded(fault, &["diverged at tick 817\n", "s5  0x64    0x0"]);
}

#[test]
fn the_debugger_opens_at_a_divergence() {
    let elf = suspects();
    let qemu = Qemu::user(&[&"-cpu", &"rv64,zba=false", &elf]);
    let replies = lockstep(&elf, &qemu)
        .arg("--json")
        .batch("stratum sail; reverse-stepi 4")
        .run()
        .exits(1)
        .replies();
    assert_eq!([&replies[0]["tick"], &replies[1]["tick"]], [514, 510]);
    assert!(replies[0]["text"].as_str().unwrap().contains("X(rs1)"), "{replies:?}");
}

#[test]
fn a_target_with_another_program_is_refused() {
    let elf = kernel(64);
    lockstep(&elf, &Qemu::system(64, &[])).run().exits(2).complains("does not hold");
    lockstep(&elf, &Qemu::system(32, &[])).run().exits(2).complains("the target is RV32");
    strata!["lockstep", elf].run().exits(2).complains("--target");
}

#[test]
fn a_recording_is_checked_again_against_any_model() {
    let (elf, scratch) = (suspects(), Scratch::new());
    let (recording, model) = (scratch.path("run"), seeded(&scratch, WRONG_RESULT));
    for (way, verdict) in WAYS.into_iter().zip(["diverged at tick 510\n", "diverged between ticks"])
    {
        let count = agreed(
            lockstep(&elf, &Qemu::user(&[&elf])).args(way).arg("--record").arg(&recording).run(),
        );
        assert_eq!(agreed(strata!["lockstep", recording].run()), count);
        strata!["lockstep", recording, "--spec", model].run().exits(1).prints(verdict);
    }
}

#[test]
fn a_recording_can_be_travelled_through_and_replayed_on_a_target() {
    let (elf, scratch) = (counter(), Scratch::new());
    let recording = scratch.path("run");
    let count = agreed(
        lockstep(&elf, &Qemu::user(&[&elf])).args(["--stride", "--record"]).arg(&recording).run(),
    );
    let replies =
        debug(&recording, "continue; watch total; reverse-continue; print total; backtrace").json();
    assert_eq!((&replies[0]["tick"], &replies[0]["status"]), (&count.into(), &10.into()));
    assert_eq!(replies[3]["value"], "6");
    // The recording has no argument, so the target must not spin.
    let qemu = Qemu::user(&[&elf, &"-1"]);
    assert_eq!(agreed(lockstep(&recording, &qemu).arg("--stride").run()), count);
    qemu.wait().exits(10).prints("10 10.0");
}

#[test]
fn a_simulated_run_is_replayed_on_a_target() {
    let (elf, scratch) = (counter(), Scratch::new());
    let recording = scratch.path("run");
    let end = debug(&elf, &format!("continue; save {}", recording.display()))
        .arg("--json")
        .run()
        .success()
        .replies();
    let qemu = Qemu::user(&[&elf]);
    assert_eq!(end[0]["tick"], agreed(lockstep(&recording, &qemu).arg("--stride").run()));
    qemu.wait().exits(10).prints("10 10.0");
}

#[test]
fn a_kernel_is_replayed_with_its_interrupts_where_they_were() {
    let (elf, scratch) = (kernel(64), Scratch::new());
    let (recording, start) = (scratch.path("run"), || Qemu::system(64, &[&"-kernel", &elf]));
    let count =
        agreed(lockstep(&elf, &start()).args(["--stride", "--record"]).arg(&recording).run());
    assert_eq!(agreed(strata!["lockstep", recording].run()), count);
    let qemu = start();
    assert_eq!(agreed(lockstep(&recording, &qemu).run()), count);
    qemu.wait().prints("kernel ok");
}
