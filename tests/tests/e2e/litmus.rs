//! `strata litmus`: herd7's results, each ordering rule, and damaged input.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use expect_test::expect;
use strata_tests::{Invocation, Scratch, outside, repository, strata};

fn message() -> PathBuf {
    repository("examples/message.litmus")
}

fn observation(command: Invocation) -> String {
    command.json()[0]["observation"].as_str().unwrap().to_owned()
}

#[test]
fn the_log_is_in_herds_format() {
    expect![[r#"
        Test message Allowed
        States 4
        1:x5=0; 1:x6=0;
        1:x5=0; 1:x6=1;
        1:x5=42; 1:x6=0;
        1:x5=42; 1:x6=1;
        Ok
        Witnesses
        Positive: 1 Negative: 3
        Condition exists (1:t1=1 /\ 1:t0=0)
        Observation message Sometimes 1 3

    "#]]
    .assert_eq(&strata!["litmus", message()].output());
}

#[test]
fn stronger_models_forbid_the_outcome_and_show_the_cycle() {
    assert_eq!(observation(strata!["litmus", message(), "--cat", "sc"]), "Never");
    let explained = strata!["litmus", message(), "--cat", "tso", "--explain"].output();
    expect![[r#"
        an execution that ends so fails the check `global-memory-order`:
          P0: store data = 42
            --not-store-to-load--> P0: store flag = 1
            --rfe--> P1: load flag = 1
            --not-store-to-load--> P1: load data = 0
            --fr--> P0: store data = 42

    "#]]
    .assert_eq(explained.split_once("Never 0 3\n").unwrap().1);
}

#[test]
fn a_witness_is_explained_repaired_and_drawn() {
    let scratch = Scratch::new();
    let graph = scratch.path("witness.dot");
    let explained = strata!["litmus", message(), "--graph", graph].output();
    expect![[r#"
        in global memory order:
          1. P1: load data = 0, the initial value [reordered before 5], at P1+4
          2. P0: store data = 42, at P0+4
          3. P0: fence w,w, at P0+8
          4. P0: store flag = 1, at P0+16
          5. P1: load flag = 1, from store 4, at P1
        reordered: P1: load flag = 1, and the later load data = 0
          no rule orders them: their addresses differ; no fence between them covers the pair; the first is no acquire and the second no release; the second does not depend on the first
        the fewest fences that remove this outcome, verified by searching again with them:
          fence r,r before the load of data, at P1+4

    "#]].assert_eq(explained.split_once("Sometimes 1 3\n").unwrap().1);
    let graph = fs::read_to_string(graph).unwrap();
    assert!(["label=rf", "label=fr", "label=reordered"].iter().all(|edge| graph.contains(edge)));
}

/// Rules 1, 2 and 8 follow from the others, as docs/weak-memory.md shows. Rule 7 does not.
#[test]
fn the_rules_that_the_public_sample_leaves_untested_hold() {
    let model = fs::read_to_string(repository("specs/cat/rvwmo.cat")).unwrap();
    let rules = [
        (1, "overwrites | ", "Never"),
        (2, "reads-another-store | ", "Never"),
        (7, " | both-rcsc", "Sometimes"),
        (8, "| reserved-pair", "Never"),
    ];
    let scratch = Scratch::new();
    for (rule, mention, without) in rules {
        let test = repository(format!("tests/litmus/rule-{rule}.litmus"));
        assert_eq!(observation(strata!["litmus", test]), "Never", "rule {rule}");
        assert!(model.contains(mention));
        let weaker = scratch.write("weaker.cat", model.replace(mention, ""));
        assert_eq!(observation(strata!["litmus", test, "--cat", weaker]), without, "rule {rule}");
        // With the orders that imply the rule cut down to other harts, the test needs it.
        let external =
            model.replace("acyclic rfe | co | fr | ppo", "acyclic rfe | coe | fre | ppo");
        let implied = ["overwrites | ", "| reserved-pair"];
        if implied.contains(&mention) {
            let neither = implied.iter().fold(external, |text, rule| text.replace(rule, ""));
            let neither = scratch.write("neither.cat", neither);
            assert_eq!(observation(strata!["litmus", test, "--cat", neither]), "Sometimes");
        }
    }
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    let (scratch, text) = (Scratch::new(), fs::read_to_string(message()).unwrap());
    let indented: String = text.lines().map(|line| format!("\t {line}  \r\n\r\n")).collect();
    let saved = format!("\u{feff}{}", indented.replace("sw t", "SW\tT").replace("RISCV", "riscv"));
    let saved = scratch.write("saved.litmus", saved);
    assert_eq!(strata!["litmus", saved].output(), strata!["litmus", message()].output());
}

#[test]
fn a_damaged_file_gets_its_line_and_the_others_still_run() {
    let (scratch, text) = (Scratch::new(), fs::read_to_string(message()).unwrap());
    let damaged = scratch.write("damaged.litmus", text.replace("fence w,w", "fince w,w"));
    let outcome = strata!["litmus", damaged, scratch.path("absent.litmus"), message()].run();
    let outcome = outcome.exits(2).complains("damaged.litmus:10:").complains("absent.litmus");
    outcome.prints("Observation message Sometimes");

    let model = scratch.write("damaged.cat", "let hb = po | rf\nacyclic hb | cu as order\n");
    let outcome = strata!["litmus", message(), "--cat", model].run().exits(2);
    outcome.complains("damaged.cat:2:14").complains("`cu`");
}

#[test]
fn a_search_that_explodes_is_unknown() {
    let row = |instruction: &str| format!("{};\n", [instruction; 4].join(" | "));
    let registers: String = (0..4).map(|hart| format!("{hart}:a0=x; {hart}:t0=1;")).collect();
    let rows = (row("amoadd.w t1,t0,(a0)") + &row("lw t2,0(a0)")).repeat(4);
    let text = format!("RISCV big\n{{{registers}}}\nP0|P1|P2|P3;\n{rows}exists (x=0)\n");
    let scratch = Scratch::new();
    let outcome = strata!["litmus", scratch.write("big.litmus", text), "--timeout", "0.5"].run();
    outcome.exits(3).prints("UNKNOWN");
}

/// Compares every test's states with those that herd7 found.
fn check_public_sample(options: &[&Path]) {
    let folder = outside("STRATA_SHARED").join("litmus");
    let recorded = fs::read_to_string(folder.join("states.txt")).unwrap();
    let mut expected = Vec::new();
    for block in format!("\n{recorded}").split("\ntest ").skip(1) {
        let mut lines = block.lines().map(|line| line.split_whitespace());
        let file = lines.next().unwrap().next().unwrap().to_owned();
        let keys: Vec<_> = lines.next().unwrap().skip(1).collect();
        let state = |values: std::str::SplitWhitespace| -> BTreeSet<_> {
            keys.iter().zip(values.skip(1)).map(|(key, value)| format!("{key}={value};")).collect()
        };
        expected.push((file, lines.map(state).collect::<BTreeSet<_>>()));
    }
    let files = expected.iter().map(|(file, _)| folder.join(file));
    let logs = strata!["litmus"].args(options).args(files).json();
    assert_eq!((logs.len(), expected.len()), (397, 397));
    let differing = logs.iter().zip(&expected).filter(|(log, (_, states))| {
        let state = |state: &serde_json::Value| -> BTreeSet<_> {
            state
                .as_str()
                .unwrap()
                .split_whitespace()
                .map(|entry| entry.replace(['[', ']'], ""))
                .collect()
        };
        log["states"].as_array().unwrap().iter().map(state).collect::<BTreeSet<_>>() != *states
    });
    assert_eq!(differing.map(|(_, (file, _))| file).collect::<Vec<_>>(), [""; 0]);
}

fn herds_model() -> PathBuf {
    outside("HERDTOOLS").join("herd/libdir/riscv.cat")
}

#[test]
#[ignore = "needs STRATA_SHARED"]
fn shared_sample_has_the_recorded_states() {
    check_public_sample(&[]);
}

#[test]
#[ignore = "needs STRATA_SHARED and HERDTOOLS"]
fn shared_sample_has_them_under_the_herd_model() {
    check_public_sample(&["--cat".as_ref(), &herds_model()]);
}

#[test]
#[ignore = "needs STRATA_SHARED and SAIL_RISCV"]
fn shared_sample_has_them_on_the_normative_model() {
    check_public_sample(&["--spec".as_ref(), &outside("SAIL_RISCV")]);
}

#[test]
#[ignore = "needs STRATA_SHARED, SAIL_RISCV and HERDTOOLS"]
fn shared_sample_has_them_on_the_normative_model_under_the_herd_model() {
    let spec = outside("SAIL_RISCV");
    check_public_sample(&["--spec".as_ref(), &spec, "--cat".as_ref(), &herds_model()]);
}
