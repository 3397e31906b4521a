use super::{answer, prints_in_order, rows};
use strata_tests::{Scratch, debug, strata, tool};

const PATIENT: [&str; 2] = ["--timeout", "110"];

fn case(name: &str) -> String {
    format!("tests/languages/rubevm/{name}.rubevm")
}

#[test]
fn every_row_holds() {
    for row in rows("rubevm") {
        let command = strata![if row["mode"] == "synth" { "synth" } else { "equiv" }, row["file"]]
            .args(PATIENT);
        if row["result"] == "Error" {
            command.run().exits(2).complains(&format!("{}:", row["file"]));
            continue;
        }
        let answer = answer(command, ["Neq", "Unsat"].contains(&&*row["result"]).into());
        if row["count"] != "0" {
            let values =
                answer.get("solution").unwrap_or(&answer["counterexample"]).as_object().unwrap();
            let digits: String =
                values.values().map(|value| &value.as_str().unwrap()[2..]).collect();
            tool!["grep", "-xE", row["answers"]].stdin(digits).output();
        }
    }
}

#[test]
fn loops_are_decided_at_64_bits() {
    let equiv = |name| strata!["equiv", case(name), "--bits", "64"].args(PATIENT).run();
    equiv("verif_multiply_loop").success().prints("closed form");
    equiv("verif_both_endless").success();
    equiv("verif_divide_loop")
        .exits(1)
        .prints("b = 0x0")
        .prints("divides by zero")
        .prints("main: never ends");
}

#[test]
fn a_loop_that_does_more_than_count_is_left_to_the_prover() {
    let function = |doubling: &str| {
        format!(
            "rd_glob r0, a\nrd_glob r1, b\nconst r3, 1\nconst r4, 2\nif_zero r1, 3\n{doubling}\nsub r1, r1, r3\njmp -4\nret r0"
        )
    };
    let text =
        format!("harness:\n{}\nmain:\n{}", function("add r0, r0, r0"), function("mul r0, r0, r4"));
    let scratch = Scratch::new();
    strata!["equiv", scratch.write("f.rubevm", text), "--bits", "64"]
        .run()
        .success()
        .prints("invariant");
}

#[test]
fn a_solution_is_written_and_is_then_equivalent() {
    let (scratch, file) = (Scratch::new(), "examples/languages/double.rubevm");
    let filled = scratch.path("filled.rubevm");
    let rounds = strata!["synth", file, "--bits", "32", "-o", filled].run().success();
    prints_in_order(&rounds, &["round 1: try", "SOLVED\nh1 = 2\nh2 = 0\nh3 = 0"]);
    strata!["equiv", filled, "--bits", "32"].run().success();
    strata!["run", file, "--args", "1,2,3"].run().exits(2).complains("is a hole");
}

#[test]
fn every_stratum_gives_the_result_or_names_the_fault() {
    for stratum in ["source", "tril", "machine"] {
        let run = |arguments| {
            strata![
                "run",
                case("verif_divide_loop"),
                "--function",
                "harness",
                "--args",
                arguments,
                "--stratum",
                stratum
            ]
        };
        assert_eq!(run("-1,2,0").args(["--bits", "64"]).output(), "9223372036854775807\n");
        run("5,8,0").run().exits(139).complains("line 5: it divides by zero");
    }
}

#[test]
fn a_session_names_every_kind_of_value() {
    let session = debug(
        case("verif_kinds"),
        "print r0; watch r0; continue; continue; delete; reverse-step; descend; continue",
    );
    let wanted = [
        "r0 = unset",
        "was unset, is 0",
        "was 0, is \"zero\"",
        "const r0, \"zero\"",
        "[tril]",
        "returned 1",
    ];
    prints_in_order(&session.args(["--args", "0,1,2"]).run().success(), &wanted);
    let opened = strata!["equiv", case("verif_needle"), "--open"]
        .batch("info args; continue")
        .run()
        .exits(1);
    prints_in_order(&opened, &["a = 0x5", "a = 5\nb = 6\nc = 3", "returned 7"]);
}
