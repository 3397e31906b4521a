//! What is refused in a design or a binding, and what stays text.

use super::Core;
use strata_tests::{Scratch, repository, strata};

#[test]
fn a_bad_design_is_refused_with_its_place() {
    for (old, new, message, place) in [
        ("retire <= 0;", "retire <= ;", "Yosys refuses the design: syntax error", "core.v:25"),
        (
            "always @(posedge clk) if",
            "always @(posedge load) if",
            "a second clock, `load`",
            "core.v:5",
        ),
        ("always @(posedge clk) if", "always @(negedge clk) if", "both edges of `clk`", "core.v:3"),
        (
            "output reg [3:0] r2",
            "output reg [4:0] r2",
            "`r2` has 5 bits, but the model's `R2` has 4",
            "core.v:12",
        ),
        ("output reg       retire", "output reg [1:0] retire", "`retire` has 2 bits", "core.v:8"),
    ] {
        Core::tiny().spoilt(old, new).check().run().exits(2).complains(message).complains(place);
    }
}

#[test]
fn a_bad_binding_is_refused_with_its_place() {
    for (old, new, message, place) in [
        ("\"retire\"", "\"retired\"", "no signal `retired`", "core.toml:3"),
        ("R2 =", "R3 =", "no register `R3`", "core.toml:5"),
        ("trap =", "trip =", "unknown field `trip`", "core.toml:4"),
        ("\"imem\"", "\"word\"", "must be a memory", "core.toml:2"),
    ] {
        Core::tiny()
            .edit("core.toml", old, new)
            .check()
            .run()
            .exits(2)
            .complains(message)
            .complains(place);
    }
    Core::tiny()
        .check()
        .args(["--only", "mul"])
        .run()
        .exits(2)
        .complains("no instruction called `mul`");
}

#[test]
fn names_and_defines_stay_text() {
    let scratch = Scratch::new();
    let verilog = std::fs::read_to_string(repository("examples/tiny/tiny.v"))
        .unwrap()
        .replace("r1 + 4'd1", "r1 + `STEP");
    let file = scratch.write(
        "a \"b\"; c/-x y; write_json made #.v",
        format!("\u{feff}{}", verilog.replace('\n', "\r\n")),
    );
    let check = |top: &str, define: &str| {
        let (binding, spec) = (repository("examples/tiny/core.toml"), repository("examples/tiny"));
        strata![
            "rtl",
            "check",
            file,
            "--top",
            top,
            "-D",
            define,
            "--binding",
            binding,
            "--spec",
            spec
        ]
        .current_dir(scratch.folder())
        .run()
    };
    check("tiny", "STEP=(3 - 2)").success();
    check("tiny", "STEP=2").exits(1);
    check("tiny", "STEP=1; write_json made").exits(2).complains("write_json made #.v:40");
    check("tiny", "STEP=1\n`include \"made\"").exits(2).complains("is not NAME or NAME=VALUE");
    check("tiny; write_json made", "STEP=1").exits(2).complains("not the name of a Verilog module");
    assert!(!scratch.path("made").exists());
}

#[test]
fn without_yosys_it_says_how_to_get_it() {
    let core = Core::tiny();
    core.check().env("PATH", core.scratch.folder()).run().exits(2).complains("apt install yosys");
}

#[test]
fn bad_btor_is_refused_with_its_line() {
    let scratch = Scratch::new();
    for (last, message) in [
        ("4 add 1 3 9", "9 is not an earlier node"),
        ("4 add 2 3 3", "expected 1 bit, and found 8 bits"),
        ("4 slice 1 3 1 1", "has no bits 1 to 1"),
        ("4 constd 2 256", "no number of 8 bits"),
        ("4 frob 1 3", "no BTOR2 keyword"),
    ] {
        let file = scratch.write(
            "core.btor",
            format!("1 sort bitvec 1\n2 sort bitvec 8\n3 input 1 rst\n{last}\n"),
        );
        let check = strata!["rtl", "check", file, "--binding", "examples/tiny/core.toml"];
        check.run().exits(2).complains(message).complains("core.btor:4");
    }
}
