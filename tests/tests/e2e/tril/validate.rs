//! `strata validate`: proofs, their certificates, and faults seeded in the emitted code.

use super::{PATIENT, generate, method, own_programs};
use std::path::Path;
use strata_tests::{Invocation, Scratch, outside, repository, strata, tool};

/// Proves a file, and has cvc5 check the certificate.
#[track_caller]
fn certify(file: &Path) {
    let scratch = Scratch::new();
    let certificate = scratch.path("proof.smt2");
    let report = strata!["validate", file, "--certificate", certificate].args(PATIENT).output();
    assert!(report.starts_with("SAFE\n"), "{report}");
    for topic in ["trace", "structure", "exploration", "proof"] {
        assert!(report.contains(&format!("\n{topic}: ")), "{report}");
    }
    let questions = std::fs::read_to_string(&certificate).unwrap().matches("(check-sat)").count();
    assert!(report.contains(&format!("({questions} obligations)")), "{report}");
    assert_eq!(
        tool!["cvc5", certificate].output(),
        "unsat\n".repeat(questions),
        "{}",
        file.display()
    );
}

#[test]
fn every_program_is_proved_and_cvc5_agrees() {
    own_programs().iter().for_each(|file| certify(file));
}

#[test]
#[ignore = "needs STRATA_SHARED"]
fn shared_programs_are_proved_and_cvc5_agrees() {
    let is_own = |file: &Path| {
        let own = repository("tests/tril").join(file.file_name().unwrap());
        std::fs::read(own).ok() == std::fs::read(file).ok()
    };
    let folders = ["tril/cases", "tril/public"].map(|name| outside("STRATA_SHARED").join(name));
    let files = folders
        .iter()
        .flat_map(|folder| folder.read_dir().unwrap())
        .map(|entry| entry.unwrap().path());
    let others: Vec<_> = files
        .filter(|file| file.extension().is_some_and(|own| own == "tril") && !is_own(file))
        .collect();
    assert!(others.len() >= 2);
    others.iter().for_each(|file| certify(file));
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_model_proves_the_code_too() {
    for name in ["fact_rec", "narrow", "newton"] {
        let validate =
            strata!["validate", format!("tests/tril/{name}.tril"), "--spec", outside("SAIL_RISCV")];
        validate.args(PATIENT).run().success();
    }
}

#[test]
fn a_random_program_is_proved() {
    let scratch = Scratch::new();
    let file = scratch.write("random.tril", generate::program(7, 2).0);
    strata!["validate", file, "--function", "all"].args(PATIENT).run().success();
}

/// `validate`, with each instruction that has an old text made to have the new one.
#[track_caller]
fn seeded(file: &Path, changes: &[(&str, &str)]) -> Invocation {
    let listing = strata!["compile", file].json();
    let mut validate = strata!["validate", file].args(PATIENT);
    for (old, new) in changes {
        let mut instructions = listing[0]["instructions"].as_array().unwrap().iter();
        let found = instructions.find(|own| own["text"] == *old);
        let offset = found.unwrap_or_else(|| panic!("no `{old}` in {listing:?}"))["offset"]
            .as_u64()
            .unwrap();
        validate = validate.args(["--patch", &format!("+{offset:x}={new}")]);
    }
    validate
}

/// The fault must be caught with an input, and blamed on the node with this opcode.
#[track_caller]
fn catch(text: &str, changes: &[(&str, &str)], opcode: &str) -> String {
    let scratch = Scratch::new();
    let report = seeded(&scratch.write("f.tril", text), changes).run().exits(1).stdout;
    assert!(report.starts_with("UNSAFE\na0 = "), "{report}");
    let blamed =
        report.split_once("the first difference is at N").map(|(_, rest)| rest.split(' ').nth(1));
    assert_eq!(blamed.flatten(), Some(opcode), "{report}");
    report
}

#[test]
fn tinyrossas_miscompilations_are_caught() {
    let of_integers =
        |tree: &str| method("Int64", "Int32,Int32", &format!("(block (lreturn (i2l {tree})))"));
    for (opcode, operand, old, new) in [
        ("isub", "(iconst 1)", "addiw t0,a0,-1", "addi t0,a0,-1"),
        ("ishl", "(iconst 3)", "slliw t0,a0,0x3", "slli t0,a0,3"),
        ("imul", "(iconst -1)", "mulw t0,a0,t0", "sub t0,zero,a0"),
        ("idiv", "(iconst -1)", "divw t0,a0,t0", "sub t0,zero,a0"),
        ("ishl", "(iload parm=1)", "sllw t0,a0,a1", "mv t0,a0"),
        ("ishr", "(iload parm=1)", "sraw t0,a0,a1", "mv t0,a0"),
    ] {
        let report = catch(
            &of_integers(&format!("({opcode} (iload parm=0) {operand})")),
            &[(old, new)],
            opcode,
        );
        assert!(report.contains("results: the TRIL returns"), "{report}");
    }
    let of_addresses = |blocks: &str| method("Int32", "Address,Address", blocks);
    let returning = |tree: &str| of_addresses(&format!("(block (ireturn {tree}))"));
    catch(
        &returning("(acmplt (aload parm=0) (aload parm=1))"),
        &[("sltu a0,a0,a1", "slt a0,a0,a1")],
        "acmplt",
    );
    let branch = "(block (ifacmplt target=b (aload parm=0) (aload parm=1)) (ireturn (iconst 0))) (block name=b (ireturn (iconst 1)))";
    catch(&of_addresses(branch), &[("bltu a0,a1,+12", "blt a0,a1,12")], "ifacmplt");
    catch(&returning("(a2i (aload parm=0))"), &[("sext.w a0,a0", "nop")], "a2i");
    catch(
        &returning("(s2i (a2s (aload parm=0)))"),
        &[("slli t0,a0,0x30", "mv t0,a0"), ("srai t0,t0,0x30", "nop")],
        "a2s",
    );
    catch(
        &returning("(b2i (a2b (aload parm=0)))"),
        &[("slli t0,a0,0x38", "mv t0,a0"), ("srai t0,t0,0x38", "nop")],
        "a2b",
    );

    let scratch = Scratch::new();
    let file = scratch.write("f.tril", of_integers("(iand (iload parm=0) (iload parm=1))"));
    seeded(&file, &[("and t0,a0,a1", "andw t0,a0,a1")]).run().exits(2).complains("andw");
}

#[test]
fn a_fault_that_no_random_input_reaches_is_found() {
    let body = "(block (iflcmpne target=out (lmul (lload parm=0) (lconst 12345)) (lconst 987654321)) (lreturn (ladd (lload parm=0) (lconst 1))))
                (block name=out (lreturn (lconst 0)))";
    catch(&method("Int64", "Int64", body), &[("addi a0,a0,1", "addi a0,a0,2")], "ladd");
}

#[test]
fn a_fault_that_no_run_reaches_is_not_called_safe() {
    let body = "(block (lstore temp=i (lconst 0)))
                (block name=top (lstore temp=i (ladd (lload temp=i) (lconst 1))) (iflcmplt target=top (lload temp=i) (lload parm=0)))
                (block (lreturn (lload temp=i)))";
    let scratch = Scratch::new();
    let file = scratch.write("f.tril", method("Int64", "Int64", body));
    seeded(&file, &[("addi a1,a1,1", "addiw a1,a1,1")])
        .run()
        .exits(3)
        .prints("it cannot be shown that a1 holds the value of");
}

#[test]
fn faults_in_frames_calls_and_stores_are_caught() {
    let file = repository("tests/tril/fact_rec.tril");
    let listing = strata!["compile", file].output();
    assert!(listing.contains("ld s0,0(sp)"), "{listing}");
    for (changes, complaint) in [
        (&[("ld s0,0(sp)", "nop")][..], "s0 is as the caller left it"),
        (&[("addi sp,sp,16", "addi sp,sp,8")], "sp is as the caller left it"),
        (&[("sd s0,0(sp)", "sd s0,16(sp)")], "its stores to the stack stay in the frame"),
    ] {
        seeded(&file, changes).run().exits(1).prints(complaint);
    }
    let store = method(
        "NoType",
        "Address,Int32",
        "(block (istorei offset=4 (aload parm=0) (iload parm=1)) (return))",
    );
    catch(&store, &[("sw a1,4(a0)", "sh a1,4(a0)")], "istorei");
    catch(&store, &[("sw a1,4(a0)", "sw a1,8(a0)")], "istorei");
    let call =
        method("NoType", "Int32", "(block (call name=outside (iconst 5) (iload parm=0)) (return))");
    catch(&call, &[("mv a1,s0", "mv a2,s0")], "call");
}

#[test]
fn other_code_for_the_same_values_is_proved() {
    let scratch = Scratch::new();
    let file = scratch.write(
        "f.tril",
        method("Int64", "Int64", "(block (lreturn (lmul (lload parm=0) (lconst 2))))"),
    );
    seeded(&file, &[("slli a0,a0,0x1", "add a0,a0,a0")]).run().success();
}

#[test]
fn a_failure_opens_at_the_first_node_that_differs() {
    let validate =
        seeded(&repository("examples/abs.tril"), &[("sub a0,zero,a0", "subw a0,zero,a0")]);
    validate
        .arg("--open")
        .batch("stepn")
        .run()
        .exits(1)
        .prints("N013 lsub = ")
        .prints("warning: the code differs here");
}

#[test]
fn exploration_tells_dead_blocks_from_rare_ones() {
    let body = "(block (ificmplt target=small (iload parm=0) (iconst 10)))
                (block (ificmplt target=never (iload parm=0) (iconst 5)))
                (block (ificmpeq target=rare (imul (iload parm=0) (iconst 7)) (iconst 864197523)))
                (block name=small (ireturn (iconst 0)))
                (block name=rare (ireturn (iconst 1)))
                (block name=never (ireturn (iconst 2)))";
    let scratch = Scratch::new();
    let file = scratch.write("f.tril", method("Int32", "Int32", body));
    let report = &strata!["validate", file].args(PATIENT).json()[0];
    assert_eq!(report["exploration"], "5 of 6 blocks and 5 of 6 branches are reachable");
    assert_eq!(report["dead"][1], "block never of f");
}
