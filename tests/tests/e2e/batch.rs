//! What scripts rely on: the objects, streams and statuses of `debug --batch` and `run`.

use std::path::PathBuf;

use serde_json::{Value, json};
use strata_tests::{Guest, Invocation, Scratch, binary, debug, strata, tool};

fn abs() -> Invocation {
    strata!["examples/abs.tril", "--args", "-5"]
}

/// Writes `hi` and an escape with no line end, then exits with status 7.
fn greeter() -> PathBuf {
    let code = ".globl _start\n_start: li a0,1\nlla a1,1f\nli a2,3\nli a7,64\necall\nli a0,7\nli a7,93\necall\n1: .ascii \"hi\\033\"\n";
    Guest::linux(Guest::text("greeter.S", code)).build()
}

fn fields(object: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| object[key].clone()).collect()
}

#[test]
fn each_command_gives_one_object() {
    let objects = abs().batch("stepi; print $a0; info registers; stratum sail; when").json();
    let [moved, printed, registers, _, sail] = &objects[..] else { panic!("{objects:?}") };
    assert_eq!(fields(moved, &["command", "ok", "segment", "tick"]), json!(["stepi", true, 0, 1]));
    assert_eq!(printed["value"], "-5");
    assert_eq!(registers["registers"]["a0"], "0xfffffffffffffffb");
    assert!(moved["pc"].is_string() && registers["registers"]["pc"].is_string());
    assert_eq!(sail["stratum"], "sail");
    assert!(sail["file"].as_str().unwrap().ends_with(".sail") && sail["line"].is_u64());
}

#[test]
fn a_description_has_its_data_beside_its_text() {
    let program = Guest::linux("examples/overwrite.c").flags("-g").build();
    let replies = debug(program, "ptype histogram; info line sum; info symbol sum").json();
    assert_eq!(
        replies[0]["members"][1],
        json!({ "offset": "64", "type": "i64*", "name": "total" })
    );
    assert_eq!(replies[1]["line"], 31);
    assert_eq!(replies[1]["start"]["symbol"], "sum");
    assert_eq!(fields(&replies[2], &["symbol", "title"]), json!(["sum", "sum"]));
}

#[test]
fn a_failed_command_fails_the_batch_and_the_rest_still_run() {
    let replies = abs().batch("stpe; print nothing; when").arg("--json").run().exits(1).replies();
    assert_eq!(
        replies.iter().map(|reply| reply["ok"].clone()).collect::<Value>(),
        json!([false, false, true])
    );
    assert!(replies[0]["error"].as_str().unwrap().contains("`step`"));
}

#[test]
fn commands_and_scripts_run_in_the_order_given() {
    let scratch = Scratch::new();
    let script = scratch.write("script", "\u{feff}# a comment\r\n\r\n\t  PRINT 2\r\nnonsense\r\n");
    let outcome =
        abs().args(["--batch", "-e", "print 1", "-x"]).arg(script).args(["-e", "print 3"]).run();
    assert_eq!(
        outcome.exits(1).complains("script:4: unknown command").stdout,
        "1 = 1\n2 = 2\n3 = 3\n"
    );
}

#[test]
fn commands_can_come_from_a_pipe() {
    assert_eq!(abs().stdin("print x\n\nquit\nprint 2\n").output(), "x = -5\n");
}

#[test]
fn the_programs_output_is_text_and_its_status_does_not_fail_a_batch() {
    let objects = debug(greeter(), "continue").json();
    assert_eq!(objects[0]["output"], "hi\x1b");
    assert_eq!(fields(&objects[1], &["ok", "status"]), json!([true, 7]));
    assert!(debug(greeter(), "continue").output().starts_with("hi\\u{1b}\ntick "));
}

#[test]
fn run_passes_output_and_status_through() {
    let outcome = strata!["run", greeter(), "--stats"].run();
    assert_eq!(outcome.exits(7).complains("instructions: ").stdout, "hi\x1b");
}

#[test]
fn run_prints_a_functions_result_alone() {
    for stratum in ["tril", "machine"] {
        assert_eq!(
            strata!["run", "examples/abs.tril", "--args", "-5", "--stratum", stratum].output(),
            "5\n"
        );
    }
}

#[test]
fn with_no_terminal_make_demo_prints_a_transcript() {
    let strata = format!("STRATA={}", binary().display());
    let demo = tool!["make", "--silent", "--assume-old=build", "demo", strata].env("MAKEFLAGS", "");
    let outcome = demo.run().success().prints("[sail]").prints("\nUNSAFE\n").prints("\nSAFE\n");
    assert_eq!(outcome.prints("x = 0x8000000000000000 (MININT)").stderr, "");
}

#[test]
fn a_missing_file_is_bad_input() {
    strata!["missing.tril"].run().exits(2).complains("missing.tril");
    abs().args(["-x", "missing.script"]).run().exits(2).complains("missing.script");
}
