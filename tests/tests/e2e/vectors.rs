//! Vectors and the rest of RVA23: beside QEMU, in the debugger, in recordings and in proofs.

use std::path::PathBuf;
use std::time::Duration;

use strata_tests::target::Qemu;
use strata_tests::{Guest, Scratch, Screen, binary, debug, outside, strata, tool};

fn build(source: &str) -> PathBuf {
    Guest::linux(source).flags("-O1 -march=rv64gcv").build()
}

pub fn lanes() -> PathBuf {
    build("examples/lanes.S")
}

/// Gives how many words both ran. Which reserved encodings trap differs among versions of QEMU.
fn compare_words(qemu: PathBuf, vlen: u32, arguments: [&str; 2]) -> usize {
    let words = build("tests/programs/vectors/words.c");
    let theirs = tool![qemu, "-cpu", format!("max,vlen={vlen}"), words].args(arguments).output();
    let isa = format!("rva23u64_zbc_zbkb_zbkx_zfh_zvfh_zvl{vlen}b");
    let ours = strata!["run", words, "--isa", isa, "--"].args(arguments);
    let ours = ours.limit(Duration::from_secs(300)).output();
    assert_eq!(ours.lines().count(), theirs.lines().count());
    let ran = |line: &str| !line.ends_with("illegal");
    let both = ours.lines().zip(theirs.lines()).filter(|(ours, theirs)| ran(ours) && ran(theirs));
    both.inspect(|(ours, theirs)| assert_eq!(ours, theirs)).count()
}

#[test]
#[ignore = "needs QEMU10"]
fn qemu10_gives_the_same_results_for_seeded_words() {
    let qemu = || outside("QEMU10").join("qemu-riscv64");
    assert!(compare_words(qemu(), 128, ["scalar", "2500"]) > 1900);
    assert!(compare_words(qemu(), 128, ["vector", "7000"]) > 2500);
    assert!(compare_words(qemu(), 512, ["vector", "1000"]) > 300);
}

#[test]
#[ignore = "needs QEMU10"]
fn qemu10_pushes_pops_and_jumps_through_tables_alike() {
    for (xlen, abi) in [(64, "lp64"), (32, "ilp32")] {
        let flags = format!("-march=rv{xlen}imac_zicsr -mabi={abi} -Wl,--no-relax");
        let program = Guest::bare("tests/programs/vectors/embedded.S").flags(&flags).build();
        let dump = || tool!["bash", "-c", "set -o pipefail; \"$@\" | od -x", "dump"];
        let cpu = format!("rv{xlen},c=false,d=false,zfa=false,zca=true,zcmp=true,zcmt=true");
        let qemu =
            dump().arg(outside("QEMU10").join(format!("qemu-riscv{xlen}"))).args(["-cpu", &cpu]);
        let ours = dump().arg(binary()).args(["run", "--isa", &format!("rv{xlen}imac_zcmp_zcmt")]);
        assert_eq!(ours.arg(&program).output(), qemu.arg(&program).output());
    }
}

/// Some of these have exponentially many paths through its shared parts.
#[test]
fn every_seeded_word_can_be_compiled() {
    let words = build("tests/programs/vectors/words.c");
    for vlen in [128, 512] {
        let isa = format!("rva23u64_zbc_zbkb_zbkx_zfh_zvfh_zvl{vlen}b");
        let printed = strata!["run", words, "--isa", isa, "--", "vector", "1000"].output();
        assert_eq!(printed.lines().count(), 1000);
    }
}

#[test]
fn programs_hold_for_every_vlen() {
    let program = build("tests/cases/vector/memory.c");
    for vlen in [256, 1024] {
        strata!["run", program, "--isa", format!("rva23u64_zvl{vlen}b")]
            .run()
            .success()
            .prints("ok");
    }
}

#[test]
fn a_reciprocal_that_overflows_rounds_as_frm_says() {
    let source = r#"#include <stdio.h>
        int main(void) {
            for (long mode = 2; mode <= 3; mode++) {
                int tiny[2] = {1, 0x80000001};
                asm volatile("fsrm %1; vsetivli zero, 2, e32, m1, ta, ma; vle32.v v1, (%0); vfrec7.v v1, v1;"
                    "vse32.v v1, (%0)" :: "r"(tiny), "r"(mode) : "memory");
                printf("%x %x ", tiny[0], tiny[1]);
            }
        }"#;
    let program = Guest::linux(Guest::text("tiny.c", source)).flags("-march=rv64gcv").build();
    assert_eq!(strata!["run", program].output(), "7f7fffff ff800000 7f800000 ff7fffff ");
}

#[test]
fn lanes_are_printed_set_and_marked() {
    let script = "break masked; continue; print $v1; print $v1_u64; info registers v1 vtype; set $v1[2] = 11; stepi; print $v1";
    let outcome = debug(lanes(), script).run().success().prints("$v1 = {7, 1, 9, 0}");
    let outcome = outcome.prints("{4294967303, 9}").prints("7 (1) 9 | 0").prints("e32, m1, ta, mu");
    outcome.prints("$v1 = {107, 1, 111, 0}");
}

#[test]
fn the_screen_marks_masked_and_tail_lanes() {
    let screen = Screen::start(&strata![lanes(), "-e", "break masked", "-e", "continue"], 160, 50);
    screen.wait_for("7 (1) 9 | 0");
}

#[test]
fn origin_follows_one_lane() {
    let origin =
        |place| debug(lanes(), &format!("break stored; continue; origin {place}")).run().success();
    let unchanged = origin("*(int*)$a1").prints("from $v2[0]").prints("from $v1[1] to $v2[0]");
    assert!(!unchanged.prints("vle32.v").stdout.contains("vadd.vx"));
    origin("$v2[1]").prints("computed $v1[2] = 0x6d from $a2 = 0x64, $v1[2] = 0x9");
}

#[test]
fn explain_gives_each_lane() {
    let outcome = strata!["explain", "vadd.vv v1, v2, v3"].run().success();
    outcome.prints("0x022180d7").prints("foreach").prints("v1[1] = v2[1] + v3[1]");
}

#[test]
fn a_recording_keeps_its_vlen() {
    let (folder, isa) = (Scratch::new(), "rv64gcv_zvl256b");
    debug(lanes(), "continue; save run").args(["--isa", isa]).current_dir(folder.folder()).output();
    debug(folder.path("run"), "print $vlenb").run().success().prints("$vlenb = 32");
}

#[test]
fn a_recording_that_names_no_isa_has_no_vectors() {
    let sample = "tests/recordings/branches-v1.strata";
    debug(sample, "print/x $misa").run().success().prints("0x800000000014112f");
}

#[test]
fn a_targets_lanes_are_read_set_and_stepped_back() {
    let elf = lanes();
    let qemu = Qemu::user(&[&"-cpu", &"rv64,v=true,vlen=256", &elf]);
    let script = "break masked; continue; print $v1; print $vl; set $v1[2] = 11; stepi; print $v1; reverse-stepi; print $v1[2]
        goto end; break stored; continue; print *(int*)($a1 + 4)";
    let outcome = strata!["attach", qemu.socket, elf].batch(script).run().success();
    let outcome = outcome.prints("$v1 = {7, 1, 9, 0, 0, 0, 0, 0}").prints("$vl = 3");
    outcome.prints("$v1 = {107, 1, 111, 0, 0, 0, 0, 0}").prints("$v1[2] = 11").prints("4) = 111");
}

#[test]
fn agnostic_elements_are_no_difference_in_lockstep() {
    let (elf, cpu) = (lanes(), "rv64,v=true,vlen=256,rvv_ta_all_1s=true");
    let qemu = Qemu::user(&[&"-cpu", &cpu, &elf]);
    let outcome = strata!["lockstep", elf, "--target", qemu.socket].run().success();
    outcome.prints("agnostic vector element");
}

#[test]
fn agnostic_elements_are_unknown_in_a_proof() {
    let program = build("tests/programs/vectors/proofs.c");
    let prove = |function, ensures| {
        strata!["prove", program, "--function", function, "--ensures", ensures, "--timeout", "3"]
    };
    for function in ["kept_tail", "kept_lane"] {
        prove(function, "result == 5").run().success().prints("VLEN is 128");
    }
    for function in ["agnostic_tail", "agnostic_lane"] {
        prove(function, "result == 5").run().exits(3);
    }
    prove("unwritten", "result == 0").run().exits(3);
    prove("count_ones", "result == n").args(["--requires", "n <=u 20"]).run().success();
}
