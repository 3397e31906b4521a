//! The binary's account of itself. Having a test here also makes `cargo test --workspace` build the
//! binary, which the end-to-end tests need.

use std::process::Command;

use clap::Subcommand;

fn check_examples(command: &clap::Command, path: &[&str]) {
    let mut strata = Command::new(env!("CARGO_BIN_EXE_strata"));
    let output = strata.args(path).arg("--help").output().unwrap();
    let help = String::from_utf8(output.stdout).unwrap();
    let (_, examples) = help.split_once("\nExample").unwrap_or_default();
    let usage = format!("strata {}", path.join(" "));
    assert!(examples.contains(&usage), "no example of {usage}:\n{help}");
    for child in command.get_subcommands() {
        check_examples(child, &[path, &[child.get_name()]].concat());
    }
}

#[test]
fn every_help_has_an_example() {
    let root = strata_cli::commands::Command::augment_subcommands(clap::Command::new("strata"));
    check_examples(&root, &[]);
}
