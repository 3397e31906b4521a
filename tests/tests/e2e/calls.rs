//! `strata run --function`: the calling convention, in each kind of file.

use std::path::Path;
use strata_tests::{Guest, strata};

const SOURCE: &str = "tests/programs/calls/calls.c";

#[track_caller]
fn check(program: &Path, function: &str, arguments: &str, expected: &str) {
    let printed = strata!["run", program, "--function", function, "--args", arguments].output();
    assert_eq!(printed.trim_end(), expected, "{function} in {}", program.display());
}

fn check_convention(program: &Path) {
    check(program, "choose", "0", "36");
    check(program, "widened", "MAXINT,-3,0xffff", "65533");
    check(program, "mixed", "-1, 0.5, 2.5", "0.25");
    check(program, "many", "1,1,1,1,1,1,1,0x100000000,-2,0x200000000", "12884901695");
    check(program, "spilled", "1,1,1,1,1,1,1,1,0.5,0.25", "308.0");
    check(program, "scale", "i32[1,-2,3],2,f64[2.0,1.5]", "void\ni32[2,-3,3]\nf64[2.0,1.5]");
}

#[test]
fn rv64_static_and_dynamic() {
    for program in [Guest::linux(SOURCE).flags("-O2").build(), Guest::dynamic(SOURCE).build()] {
        check_convention(&program);
        check(&program, "thread_storage", "2", "42");
        check(&program, "through_libc", "100", "100");
    }
}

#[test]
fn rv32_with_hard_and_soft_floats() {
    for target in ["-march=rv32imafdc -mabi=ilp32d", "-march=rv32imac -mabi=ilp32"] {
        check_convention(
            &Guest::bare(SOURCE).flags(target).flags("-O2 -ffreestanding -e globals -lgcc").build(),
        );
    }
}

#[test]
fn an_object_file_needs_no_linker() {
    check_convention(&Guest::dynamic(SOURCE).flags("-c -O1 -fPIC -ffreestanding").build());
    check_convention(
        &Guest::with("riscv64-unknown-elf-gcc", SOURCE).flags("-c -g -ffreestanding").build(),
    );
}

#[test]
fn without_debug_information_the_arguments_give_the_types() {
    let program = Guest::dynamic(SOURCE).flags("-O2 -g0").build();
    check(&program, "choose", "2", "7");
    check(&program, "spilled", "1.0,2.0", "3.0");
}

#[test]
fn mistakes_in_a_call_are_explained() {
    let program = Guest::dynamic(SOURCE).build();
    let run = |function, arguments| {
        strata!["run", program, "--function", function, "--args", arguments].run()
    };
    run("chose", "1").exits(2).complains("did you mean `choose`?");
    run("choose", "1,2").exits(2).complains("choose(i32 which) takes 1 argument");
    run("widened", "1,300,1").exits(2).complains("--args:1:3");
    run("scale", "i32[1],2,f64[1.0,1.0]").exits(139).complains("past the end of a buffer");
}
