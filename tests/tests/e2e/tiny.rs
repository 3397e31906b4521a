//! Other architectures, each of which is Sail and a binding and no Rust.

use strata_tests::{Invocation, Scratch, debug, strata};

const IMAGE: &str = "examples/tiny/triangle.bin";

fn on_tiny(invocation: Invocation) -> Invocation {
    invocation.args(["--spec", "examples/tiny", "--load-address", "0"])
}

fn printed(script: &str) -> Vec<String> {
    let replies = on_tiny(debug(IMAGE, script)).json();
    replies.iter().filter_map(|reply| Some(reply.get("value")?.as_str()?.to_owned())).collect()
}

#[test]
fn steps_and_reverses() {
    let script = "stepi 8; print/x $R2; reverse-stepi 2; print/x $R2; print/x $R1; print/x $pc";
    assert_eq!(printed(script), ["0xa", "0x6", "0x3", "0x6"]);
}

#[test]
fn steps_into_its_sail() {
    let replies = on_tiny(debug(IMAGE, "descend")).json();
    assert!(replies[0]["file"].as_str().unwrap().ends_with("tiny.sail"), "{replies:?}");
}

#[test]
fn runs_symbolically() {
    assert_eq!(printed("mode symbolic; symbolize $R1 a; stepi 2; print $R2"), ["a + 1"]);
}

#[test]
fn pc_and_registers_wrap_at_four_bits() {
    let scratch = Scratch::new();
    let counting = debug(scratch.write("image", [0; 16]), "stepi 35; print/x $R1; print/x $pc");
    let replies = on_tiny(counting).json();
    assert_eq!([&replies[1]["value"], &replies[2]["value"]], ["0x3", "0x3"]);
}

#[test]
fn any_other_word_is_illegal() {
    let scratch = Scratch::new();
    let image = scratch.write("image", [0, 1, 7]);
    on_tiny(strata!["run", image]).run().exits(2).complains("illegal instruction");
    on_tiny(debug(&image, "continue; why")).run().success().prints("tiny.sail:");
}

#[test]
fn its_instructions_are_explained() {
    let explain = strata!["explain", "add R2, R1", "--spec", "examples/tiny"];
    explain.run().success().prints("R2 = R2 + R1");
}

#[test]
fn an_image_must_be_where_the_pc_can_reach() {
    let run = strata!["run", IMAGE, "--spec", "examples/tiny", "--load-address", "16"].run();
    run.exits(2).complains("pc of 4 bits");
}

#[test]
fn an_architecture_with_memory_and_branches_runs() {
    // lda 1; bank; lda 3; tax; sta 0x10; again: add 0x10; loop again; spread; invalid
    let code = [0x80, 1, 2, 0x80, 3, 1, 0x82, 0x10, 0x81, 0x10, 0x83, 8, 3, 0];
    let scratch = Scratch::new();
    let image = scratch.write("image", code);
    let session = |script| {
        let model = ["--spec", "tests/programs/accumulator", "--load-address", "0"];
        debug(&image, script).args(model).run().success()
    };
    let ended = session("continue; x/1xb 0x110; reverse-stepi; print/x $A");
    ended.prints("tick 12").prints("illegal instruction").prints("0x03").prints("$A = 0xc");
    session("stepi 11; set $A = 6; stepi; print/x $A").prints("$A = 0xaa");
    session("stepi 4; symbolize $A a; stepi 2; print $A").prints("$A = a + a");
}
