//! Runs the `console` blocks of the pages in docs/scenarios, and compares what they show.
//!
//! `$` starts a shell command, and `&` leaves it running until `$ wait` or `$ kill %1`. `(strata)` lines are typed
//! into the strata that the last command started. In output, `…` stands for anything, and the
//! numbers that depend on the toolchain (addresses, large ticks, a Sail file's lines) may differ.

use strata_tests::target::wait_for_listener;
use strata_tests::{Background, Scratch, binary, repository, tool};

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
            let name = command.split([' ', ':', ',']).find(|word| word.ends_with(".sock")).unwrap();
            let socket = scratch.path(name);
            let command = command.replace(name, &socket.to_string_lossy());
            background.push(shell(&command).spawn());
            wait_for_listener(&socket);
            String::new()
        } else if command == "kill %1" {
            background.clear();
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
    let mut kept = String::new();
    for piece in text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let is_number = word.parse::<u64>().is_ok();
        let is_tick =
            is_number && word.len() > 3 && (kept.ends_with("tick ") || kept.ends_with('\n'));
        let is_offset = is_number && (kept.ends_with('+') || kept.ends_with(".sail:"));
        let is_address = word.starts_with("0x3ff") || word.starts_with("0x") && word.len() == 7;
        if is_tick || is_offset || is_address {
            kept += &piece[word.len()..];
        } else if piece != " " || !kept.ends_with(' ') {
            kept += piece;
        }
    }
    kept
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
fn back_from_a_kernel_panic() {
    check("panic");
}

#[test]
fn steering_a_target_into_its_error_branch() {
    check("attach");
}

#[test]
fn from_a_line_of_c_to_a_line_of_verilog() {
    check("core");
}

#[test]
fn the_manual_of_targets() {
    check("../targets");
}

#[test]
fn the_manuals_of_tril_and_the_languages_above_it() {
    check("../tril");
    check("../languages");
}
