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
    let script = r#"mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; "$0" manual >&4"#;
    let scratch = Scratch::new();
    let shell = tool!["sh", "-c", script, binary()].current_dir(scratch.folder());
    assert_eq!(shell.run().exits(141).stderr, "");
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
