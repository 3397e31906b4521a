//! L1, RubeVM and RWB: the tables in `tests/languages`, and sessions.

mod l1;
mod rubevm;
mod rwb;

use serde_json::Value;
use std::collections::HashMap;
use strata_tests::{Invocation, Outcome, repository};

type Row = HashMap<String, String>;

/// The rows of a language's table, with `file` as a path from the repository's root.
fn rows(language: &str) -> Vec<Row> {
    let folder = format!("tests/languages/{language}");
    let table = std::fs::read_to_string(repository(&folder).join("expected.tsv")).unwrap();
    let (heading, lines) = table.split_once('\n').unwrap();
    let row = |line: &str| {
        let line = format!("{folder}/{line}");
        heading.split('\t').map(str::to_owned).zip(line.split('\t').map(str::to_owned)).collect()
    };
    lines.lines().map(row).collect()
}

/// The last object that a command prints, which must end with this status.
#[track_caller]
fn answer(command: Invocation, status: i32) -> Value {
    command.arg("--json").run().exits(status).json().pop().unwrap()
}

/// Asserts that these texts are printed, in this order.
#[track_caller]
fn prints_in_order(outcome: &Outcome, texts: &[&str]) {
    texts.iter().fold(outcome.stdout.as_str(), |rest, text| match rest.split_once(text) {
        Some((_, rest)) => rest,
        None => {
            panic!("`{text}` is missing or out of order in:\n{}{}", outcome.stdout, outcome.stderr)
        }
    });
}
