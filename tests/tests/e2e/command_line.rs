//! What every command shares: usage errors, pipes, completions and the manual.

use strata_tests::{Scratch, Screen, binary, strata, tool};

#[test]
fn a_misspelt_command_gets_a_suggestion() {
    let outcome = strata!["manaul"].run();
    outcome.exits(2).complains("'manual'");
}

#[test]
fn a_closed_pipe_is_quiet() {
    // The pipe's only reader is closed before strata starts.
    let script = r#"mkfifo "$0"; exec 3<>"$0" 4>"$0" 3<&-; "$@" >&4"#;
    for command in [
        "manual",
        "completions bash",
        "explain ret",
        "compile examples/abs.tril",
        "validate examples/abs.tril",
        "run examples/abs.tril --args 1",
        "run examples/abs.tril --args 1 --json",
        "prove examples/abs.tril --ensures true",
        "litmus examples/message.litmus",
        "debug examples/abs.tril --batch -e step -e help",
    ] {
        let scratch = Scratch::new();
        let shell = tool!["sh", "-c", script, scratch.path("pipe"), binary()];
        assert_eq!(shell.args(command.split(' ')).run().exits(141).stderr, "", "{command}");
    }
}

#[test]
fn bash_accepts_the_completions() {
    let script = strata!["completions", "bash"].output() + "complete -p strata";
    let bash = tool!["bash"].stdin(script).run();
    bash.success().prints("-F _strata strata");
}

#[test]
fn the_manual_has_a_page_for_each_command() {
    let scratch = Scratch::new();
    strata!["manual", "-o", scratch.folder()].output();
    assert!(scratch.path("strata.1").is_file());
    assert!(scratch.path("strata-completions.1").is_file());
}

#[test]
fn no_arguments_show_the_help() {
    let screen = Screen::start(&strata![], 110, 60);
    screen.wait_for("Usage: strata FILE").wait_for_exit(2);
}
