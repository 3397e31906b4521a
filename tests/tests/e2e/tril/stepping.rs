//! Stepping by node, moving between TRIL and its code, and `why`.

use strata_tests::{Invocation, debug, strata};

fn session(name: &str, arguments: &str, script: &str) -> Invocation {
    debug(format!("tests/tril/{name}.tril"), script).args(["--args", arguments])
}

/// The lines that give a node's value.
fn values(transcript: &str) -> Vec<&str> {
    transcript.lines().filter(|line| line.starts_with('N') && line.contains(" = ")).collect()
}

#[test]
fn each_node_shows_its_value() {
    let transcript = session("checked_add", "20,22", &"stepn;".repeat(5)).output();
    assert_eq!(
        values(&transcript),
        ["N002 iload a = 20", "N003 iload b = 22", "N004 iadd = 42", "N006 i2l = 42"]
    );
    let again =
        session("checked_add", "20,22", "stepn; stepn; stepn; reverse-stepn; reverse-stepn; stepn")
            .output();
    assert_eq!(values(&again).last(), Some(&"N003 iload b = 22"));
}

#[test]
fn symbolic_nodes_show_formulas_and_a_branch_forks() {
    let script = format!("symbolize x; {} paths; descend; print $a0", "stepn;".repeat(6));
    let outcome = debug("examples/abs.tril", &script).args(["--args", "-5"]).run().success();
    outcome.prints("N013 lsub = -x").prints("x > 0").prints("$a0 = -x");
}

#[test]
fn state_is_carried_down_and_up_again() {
    let script = "step; set x = 100; descend; print $a3; set $a1 = 75; ascend; stepn; finish";
    let outcome = session("gcd", "12,18", script).run().success();
    outcome.prints("$a3 = 100").prints("N004 lload b = 75").prints("returned 25");
}

#[test]
fn recursion_has_a_backtrace() {
    let outcome = session("fact_rec", "3", "step; step; step; backtrace; finish").run().success();
    outcome.prints("in fact_rec (n=2)").prints("in fact_rec (n=3)").prints("returned 2");
}

#[test]
fn why_gives_the_phase_the_nodes_the_rule_and_the_register() {
    session("byte_sum", "5,3", "step; step; descend; why")
        .run()
        .success()
        .prints("phase: instruction selection")
        .prints("nodes: N009 bstorei > N006 aladd > N004 loadaddr buf")
        .prints("rule: address of a symbol")
        .prints("is in t0: it was the first free register");
    let reasons = strata!["compile", "tests/tril/spill36.tril", "--why"].run().success();
    reasons
        .prints("phase: register allocation")
        .prints("no register is free, and of the values in them it is needed last");
}
