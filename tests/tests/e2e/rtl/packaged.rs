//! PicoRV32 and SERV, from the folder of their PyPI packages that `CORES` names.

use super::built;
use std::path::PathBuf;
use strata_tests::{Invocation, Scratch, outside, repository, strata};

fn sources(name: &str, folder: &str, prefix: &str) -> Vec<PathBuf> {
    let folder = outside("CORES").join(format!("pythondata_cpu_{name}/verilog")).join(folder);
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let own = files.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with(prefix));
    own.chain([repository(format!("tests/programs/cores/{name}.v"))]).collect()
}

fn bound(invocation: Invocation, name: &str) -> Invocation {
    invocation.args(["--top", "core", "--binding", &format!("tests/programs/cores/{name}.toml")])
}

#[test]
#[ignore = "needs CORES"]
fn cores_agree_with_the_model_on_a_sieve() {
    for (name, folder, prefix) in [("picorv32", "", "picorv32.v"), ("serv", "rtl", "serv_")] {
        let lockstep = strata!["lockstep", built("tests/programs/cores/sieve.c")];
        let lockstep = sources(name, folder, prefix)
            .iter()
            .fold(lockstep, |all, file| all.arg("--rtl").arg(file));
        bound(lockstep, name).run().success().prints("exited with status 0");
    }
}

#[test]
#[ignore = "needs CORES"]
fn cores_show_the_faults_that_picorv32_can_plant() {
    let check = || {
        bound(strata!["rtl", "check"].args(sources("picorv32", "", "picorv32.v")), "picorv32")
            .args(["--only", "addi", "--depth", "10"])
    };
    for number in 1..=5 {
        check().args(["-D", &format!("PICORV32_TESTBUG_00{number}")]).run().exits(1);
    }
    check().run().exits(3).prints("within 10 cycles");
}

/// Each fault takes a rare value or a rare path, where a wrong lemma about the usual one would hide it.
#[test]
#[ignore = "needs CORES"]
fn cores_show_faults_in_how_words_are_moved_and_compared() {
    let [core, wrapper] = &sources("picorv32", "", "picorv32.v")[..] else { panic!("two files") };
    let text = std::fs::read_to_string(core).unwrap();
    for (only, signal, spoilt) in [
        (
            "add",
            "alu_add_sub",
            "instr_sub ? reg_op1 - reg_op2 : reg_op1 + (reg_op2 == 77 ? 0 : reg_op2)",
        ),
        ("sub", "alu_add_sub", "instr_sub ? reg_op2 - reg_op1 : reg_op1 + reg_op2"),
        ("bltu", "alu_ltu", "reg_op2 < reg_op1"),
        ("beq", "alu_eq", "reg_op1[30:0] == reg_op2[30:0]"),
    ] {
        let (before, rest) = text.split_once(&format!("\t{signal} = ")).unwrap();
        let (_, after) = rest.split_once(';').unwrap();
        let scratch = Scratch::new();
        let file = scratch.write("spoilt.v", format!("{before} {signal} = {spoilt};{after}"));
        let check = bound(strata!["rtl", "check", file, wrapper], "picorv32");
        check
            .args(["--only", only, "--depth", "10"])
            .run()
            .exits(1)
            .prints("instruction 1 goes wrong");
    }
}
