//! Runs the `console` blocks of the pages in docs/scenarios, and compares what they show.
//!
//! `$` starts a shell command, and `&` leaves it running until `$ wait`. `(strata)` lines are typed
//! into the strata that the last command started. In output, `…` stands for anything, and the
//! numbers that depend on the toolchain (large ticks, a Sail file's lines) may differ.

use strata_tests::{Background, Scratch, binary, repository, tool, wait_until};

const PROMPT: &str = "(strata) ";

struct Step {
    command: String,
    /// What follows the command on the page, debugger commands included.
    shown: String,
}

fn steps(page: &str) -> Vec<Step> {
    let blocks = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut steps: Vec<Step> = Vec::new();
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push(Step { command: command.into(), shown: String::new() }),
            None => {
                steps.last_mut().expect("a page starts with a command").shown +=
                    &format!("{line}\n")
            }
        }
    }
    steps
}

fn check(name: &str) {
    let page = std::fs::read_to_string(repository(format!("docs/scenarios/{name}.md"))).unwrap();
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(repository("examples"), scratch.path("examples")).unwrap();
    let path =
        format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
    let shell = |command: &str| {
        let script = format!("exec 2>&1; exec {command} \"$@\"");
        tool!["sh", "-c", script, "sh"].env("PATH", &path).current_dir(scratch.folder())
    };
    let mut background: Vec<Background> = Vec::new();
    for Step { command, shown } in steps(&page) {
        let typed: Vec<_> = shown.lines().filter_map(|line| line.strip_prefix(PROMPT)).collect();
        let output = if let Some(command) = command.strip_suffix(" &") {
            background.push(shell(command).spawn());
            wait_until("the target listens", || scratch.path("target.sock").exists());
            String::new()
        } else if command == "wait" {
            background.drain(..).map(|job| job.wait().stdout).collect()
        } else if typed.is_empty() {
            shell(&command).run().stdout
        } else {
            shell(&command).arg("--echo").stdin(typed.join("\n")).run().stdout
        };
        assert!(
            agrees(&shown, &output),
            "$ {command}\n--- the page shows\n{shown}--- it printed\n{output}"
        );
    }
}

fn agrees(shown: &str, output: &str) -> bool {
    let (shown, output) = (without_incidental_numbers(shown), without_incidental_numbers(output));
    let mut pieces = shown.split('…');
    let Some(rest) = output.strip_prefix(pieces.next().unwrap()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    let rest = pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

fn without_incidental_numbers(text: &str) -> String {
    let blank = |text: &str, before: &str, fewest_digits: usize| {
        let mut pieces = text.split(before);
        let first = pieces.next().unwrap().to_owned();
        pieces.fold(first, |text, piece| {
            let rest = piece.trim_start_matches(|digit: char| digit.is_ascii_digit());
            text + before + if piece.len() - rest.len() >= fewest_digits { rest } else { piece }
        })
    };
    blank(&blank(text, "tick ", 4), ".sail:", 1)
}

#[test]
fn from_a_failed_proof_to_the_corrected_contract() {
    check("abs");
}

#[test]
fn who_overwrote_the_pointer() {
    check("overwrite");
}

#[test]
fn from_a_wrong_result_to_the_line_of_the_jit() {
    check("jit");
}

#[test]
fn what_a_page_fault_rolls_back() {
    check("page-fault");
}

#[test]
fn steering_a_target_into_its_error_branch() {
    check("attach");
}
