//! Scripts that were written for the first release still find every key, and the same statuses.

use serde_json::Value;
use strata_tests::{Guest, Invocation, Scratch, strata};

const POSITION: &str = "branch segment tick substep hart pc stratum mode reason text";
const VALUE: &str = "expression value";

fn abs() -> Invocation {
    strata!["examples/abs.tril", "--args", "-5"]
}

#[track_caller]
fn assert_keys(object: &Value, keys: &str) {
    let missing = Vec::from_iter(keys.split(' ').filter(|key| object.get(key).is_none()));
    assert!(missing.is_empty(), "{missing:?} are missing from {object}");
}

#[test]
fn debugger_commands_keep_their_keys() {
    let scratch = Scratch::new();
    let save = format!("save {}", scratch.path("run.strata").display());
    let groups = [
        ("step; reverse-step; next; rn; stepi; rsi; nexti; rni; stepn; rsn; when", POSITION),
        ("descend; descend; ascend; stratum source; start; starti; goto 1", POSITION),
        ("when", "function file line"),
        ("print x; print/x $a0; display x; info address abs", VALUE),
        ("print $pc", "symbol"),
        ("info registers; info registers a0; info all-registers", "registers"),
        ("break abs; condition 1 x > 0; disable; enable; clear abs; watch $a0", "message"),
        ("bookmark b; delete bookmark b; set budget 256M; set plumbing off; echo a", "message"),
        ("info breakpoints; backtrace; frame; list; x/2gx $sp; disassemble; trace", "blocks"),
        ("info locals; info args; info display; info bookmarks; info branches; help", "blocks"),
        ("info functions; info line; info source; info model; ptype x", "blocks"),
        ("info checkpoints", "blocks budget checkpoints guest held journal spacing"),
        ("why", "title blocks nodes phase rule"),
        ("continue", "id expression old new notes"),
        ("undisplay; delete", "message"),
        ("origin $a0", "notes"),
        ("continue", "result"),
        (&save, "message"),
        ("prove output nonnegative requires x != MININT", "title blocks verdict"),
        ("goto 0", POSITION),
        ("symbolize $a0 x", "message"),
        ("explore", "title blocks paths"),
    ];
    let replies = abs().batch(&groups.map(|(script, _)| script).join(";")).json();
    let keys = groups.iter().flat_map(|(script, keys)| script.split(';').map(move |_| keys));
    assert_eq!(replies.len(), keys.clone().count());
    replies.iter().zip(keys).for_each(|(reply, keys)| assert_keys(reply, keys));
}

#[test]
fn subcommands_keep_their_keys_and_statuses() {
    // ABS stands for a file.
    let cases = [
        ("run ABS --args -5 --stats", 0, "status instructions result buffers stats"),
        ("prove ABS --ensures result>=0", 1, "verdict property counterexample args replayed"),
        ("prove ABS --terminates", 0, "verdict property method types assumptions notes"),
        ("compile ABS", 0, "function signature inferred instructions"),
        ("validate ABS", 0, "verdict trace structure exploration dead unreached proof assumes"),
        ("equiv ABS ABS", 0, "verdict equivalent method assumes function"),
        ("synth examples/holes/abs.tril --like ABS", 0, "verdict solution proof assumes reason"),
        ("synth examples/holes/line.tril --like ABS", 1, "verdict proof reason"),
        ("explain 0x00a13023", 0, "word assembly model decoded fields clauses notes effects"),
        ("spec check examples/tiny", 0, "model version xlen files instructions tests problems"),
        ("litmus examples/message.litmus", 0, "file test states observation positive negative"),
    ];
    for (line, status, keys) in cases {
        let line = line.replace("ABS", "examples/abs.tril");
        let objects = strata!["--json"].args(line.split(' ')).run().exits(status).json();
        assert_keys(objects.last().unwrap(), keys);
    }
}

#[test]
fn the_figures_of_a_run_keep_their_keys() {
    let run = strata!["run", "examples/abs.tril", "--args", "-5", "--stats"].json();
    for key in [
        "ticks evaluated",
        "ticks interpreted",
        "ticks compiled",
        "summaries",
        "regions",
        "host code",
        "TLB fills",
    ] {
        assert!(run[0]["stats"][key].is_string(), "{key} is missing from {}", run[0]);
    }
}

#[test]
fn a_frame_numbers_the_line_that_it_shows() {
    assert_eq!(abs().batch("stepi; frame").json()[1]["blocks"][0], "12\tN014    lreturn");
}

#[test]
fn listing_backwards_stays_in_sail() {
    let replies = abs().batch("stratum sail; list; list -").json();
    assert_eq!(replies[2]["blocks"], replies[1]["blocks"]);
}

#[test]
fn a_comparison_that_runs_out_of_time_before_it_begins_is_unknown() {
    let program = Guest::linux("examples/packet.c").flags("-g").build();
    let reject = format!("{}:reject", program.display());
    let equiv = strata!["equiv", "examples/abs.tril", reject, "--timeout", "0.001"];
    equiv.run().exits(3).prints("the time limit was reached");
}
