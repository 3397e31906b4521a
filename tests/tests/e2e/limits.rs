//! Each limit of docs/limits.md on what is read, tried with a gigabyte of address space.

use std::ffi::OsStr;
use std::fs::File;
use strata_tests::{Guest, Invocation, Outcome, Scratch, binary, repository, tool};

const ABS: &str = "examples/abs.tril";
const MESSAGE: &str = "examples/message.litmus";

fn capped(words: &[&dyn AsRef<OsStr>]) -> Outcome {
    let shell: Invocation = tool!["sh", "-c", "ulimit -v 1000000; exec \"$@\"", "sh", binary()];
    shell.args(words).env("RAYON_NUM_THREADS", "2").run()
}

fn nested(open: &str, core: &str) -> String {
    format!("{}{core}{}", open.repeat(100_000), ")".repeat(100_000))
}

#[test]
fn a_vast_file_is_refused() {
    let folder = Scratch::new();
    for (name, size, limit) in [("text.tril", 65 << 20, "64 MiB"), ("image", 9 << 30, "8192 MiB")] {
        File::create(folder.path(name)).unwrap().set_len(size).unwrap();
        capped(&[&"run", &folder.path(name)]).exits(2).complains(limit);
    }
    capped(&[&"run", &"/dev/zero"]).exits(2).complains("64 MiB");
    capped(&[&"litmus", &"/dev/zero"]).exits(2).complains("64 MiB");
}

#[test]
fn a_mistake_in_a_vast_line_is_shown_briefly() {
    let folder = Scratch::new();
    let file = folder.write("line.tril", format!("(method {}", "?".repeat(8 << 20)));
    let outcome = capped(&[&"compile", &file]).exits(2).complains("line.tril:1:2");
    assert!(outcome.stderr.len() < 10_000);
}

#[test]
fn deep_text_is_refused() {
    let folder = Scratch::new();
    let tree = nested("(lneg ", "(lconst 1)");
    let tril = folder.write("f.tril", format!("(method return=Int64 (block (lreturn {tree})))"));
    capped(&[&"compile", &tril]).exits(2).complains("4096");

    let cat = folder.write("deep.cat", format!("let a = {}", nested("(", "po")));
    capped(&[&"litmus", &MESSAGE, &"--cat", &cat]).exits(2).complains("200 levels deep");

    let test = format!("RISCV T\n{{}}\nP0;\nli x5,1;\nexists {}\n", nested("(", "0:x5=1"));
    capped(&[&"litmus", &folder.write("deep.litmus", test)]).exits(2).complains("200");

    let model = folder.path("model");
    tool!["cp", "-r", repository("examples/tiny"), model].output();
    folder.write("model/tiny.sail", format!("let deep : int = {}", nested("(", "1")));
    capped(&[&"spec", &"check", &model]).exits(2).complains("400 levels");
}

#[test]
fn endless_recursion_in_a_cat_model_is_refused() {
    let folder = Scratch::new();
    for (name, text, cause) in [
        ("call.cat", "let rec f x = f x\nacyclic f po\n", "depth of recursion"),
        ("nest.cat", "let rec f x = f {x}\nacyclic f {}\n", "depth of recursion"),
    ] {
        let outcome = capped(&[&"litmus", &MESSAGE, &"--cat", &folder.write(name, text)]);
        assert!(
            matches!(outcome.status, 2 | 3) && outcome.to_string().contains(cause),
            "{outcome}"
        );
    }
}

#[test]
fn a_litmus_test_that_is_too_large_is_refused() {
    let folder = Scratch::new();
    let row = |cell: fn(usize) -> String| (0..17).map(cell).collect::<Vec<_>>().join("|");
    let harts = format!("{{}}\n{};\n{};\n", row(|n| format!("P{n}")), row(|_| "li x5,1".into()));
    let events = format!("{{0:x6=x;}}\nP0;\n{}", "sw x5,0(x6);\n".repeat(200));
    for (body, limit) in [(harts, "16"), (events, "128")] {
        let file = folder.write("large.litmus", format!("RISCV T\n{body}exists 0:x5=1\n"));
        let outcome = capped(&[&"litmus", &file]);
        let said = outcome.stdout.clone() + &outcome.stderr;
        assert!(matches!(outcome.status, 2 | 3) && said.contains(limit), "{outcome}");
    }
}

#[test]
fn a_command_past_its_limit_is_refused_and_the_session_goes_on() {
    let refused = [
        (format!("print {}", nested("(", "1")), "128 levels deep"),
        (format!("print {}1", "1+".repeat(600_000)), "1 MiB for an expression"),
        ("x/100000000g $sp".into(), "limit of 65536"),
        ("watch *(u8*)$sp@2000000".into(), "over 1 MiB"),
        ("symbolize *(u8*)$sp b 100000000".into(), "65536 bytes"),
    ];
    let script: String = refused.iter().map(|(command, _)| format!("{command}\n")).collect();
    let folder = Scratch::new();
    let script = folder.write("script", script + "continue\n");
    let outcome = capped(&[&ABS, &"--args", &"-5", &"--batch", &"-x", &script]);
    refused.iter().fold(outcome.exits(1).prints("returned 5"), |all, (_, why)| all.complains(why));
}

#[test]
fn too_many_hints_are_refused() {
    let folder = Scratch::new();
    let hints = folder.write("many.hints", "qualifier x > 0\n".repeat(1001));
    let outcome = capped(&[&"prove", &ABS, &"--ensures", &"true", &"--hints", &hints]);
    outcome.exits(2).complains("at most 1000 hints");
}

#[test]
fn ordinary_work_fits() {
    capped(&[&"prove", &ABS, &"--ensures", &"result >= 0"]).exits(1).prints("MININT");
    capped(&[&"validate", &ABS]).success();
    capped(&[&"litmus", &MESSAGE, &MESSAGE]).success().prints("Observation");
}

#[test]
fn the_zeros_of_an_object_file_take_no_memory() {
    let source = "char vast[1500 << 20]; int seven = 7;\n\
        int last(void) { return ++vast[sizeof vast - 1] + seven; }";
    let object = Guest::linux(Guest::text("vast.c", source)).flags("-c -fPIC").build();
    capped(&[&"run", &object, &"--function", &"last"]).success().prints("8\n");
}
