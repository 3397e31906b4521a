//! `strata synth`, on the examples and on sketches with loops and memory.

use super::{PATIENT, method};
use strata_tests::{Invocation, Scratch, strata};

fn example(name: &str, aim: [&str; 2]) -> Invocation {
    strata!["synth", format!("examples/holes/{name}.tril")].args(aim).args(PATIENT)
}

/// The values of the holes, once it is checked that each round was shown.
#[track_caller]
fn solution<const N: usize>(synth: Invocation, holes: [&str; N]) -> [u64; N] {
    let mut rounds = synth.json();
    let found = rounds.pop().unwrap();
    assert_eq!(found["verdict"], "SOLVED");
    assert_eq!(rounds.last().unwrap()["holes"], found["solution"]);
    assert!((1..).zip(&rounds).all(|(number, round)| round["round"] == number));
    holes.map(|hole| {
        u64::from_str_radix(&found["solution"][hole].as_str().unwrap()[2..], 16).unwrap()
    })
}

#[test]
fn the_mask_and_shift_of_abs() {
    let scratch = Scratch::new();
    let filled = scratch.path("filled.tril");
    let synth = example("abs", ["--like", "examples/abs.tril"]).arg("-o").arg(&filled);
    assert_eq!(solution(synth, ["shift", "mask"]), [63, u64::MAX]);
    assert_eq!(strata!["run", filled, "--args", "-5"].output(), "5\n");
}

#[test]
fn the_bias_and_mask_of_rounding_up() {
    let synth = example("round", ["--ensures", "(result & 15) == 0 && result - x <u 16"]);
    assert_eq!(solution(synth, ["bias", "mask"]), [15, !15]);
}

#[test]
fn the_multiplier_and_shift_of_dividing_by_ten() {
    let synth = example("divide", ["--ensures", "result == (u16)a0 / 10"]);
    let [multiplier, shift] = solution(synth, ["multiplier", "shift"]);
    assert!((0..1u32 << 16).all(|x| x.wrapping_mul(multiplier as u32) >> shift == x / 10));
}

#[test]
fn no_line_is_the_absolute_value() {
    example("line", ["--like", "examples/abs.tril"])
        .run()
        .exits(1)
        .prints("round 1: ")
        .prints("\nNO SOLUTION\n");
    let above_zero = example("line", ["--like", "examples/abs.tril"]).args(["--requires", "x > 0"]);
    assert_eq!(solution(above_zero, ["slope", "offset"]), [1, 0]);
}

#[test]
fn one_name_is_one_value() {
    let scratch = Scratch::new();
    let body = "(block (lreturn (ladd (lmul (lload parm=0) (lconst ?h)) (lconst ?h))))";
    let file = scratch.write("f.tril", method("Int64", "Int64", body));
    let synth = |property: &str| strata!["synth", file, "--ensures", property].args(PATIENT);
    assert_eq!(solution(synth("result == 7 * a0 + 7"), ["h"]), [7]);
    synth("result == 7 * a0 + 8").run().exits(1).prints("NO SOLUTION");
}

#[test]
fn holes_in_loops_and_addresses() {
    let scratch = Scratch::new();
    let reference = "tests/tril/collatz.tril";
    let text = std::fs::read_to_string(strata_tests::repository(reference)).unwrap();
    let file = scratch.write(
        "loop.tril",
        text.replace(
            "(iload temp=\"steps\") (iconst 1)))",
            "(iload temp=\"steps\") (iconst ?step)))",
        ),
    );
    assert_eq!(solution(strata!["synth", file, "--like", reference].args(PATIENT), ["step"]), [1]);

    let body = "(block (ireturn (iloadi (aladd (aload parm=0) (lconst ?offset)))))";
    let file = scratch.write("load.tril", method("Int32", "Address", body));
    let synth = strata![
        "synth",
        file,
        "--requires",
        "valid(a0, 16)",
        "--ensures",
        "result == ((i32*)a0)[2]"
    ];
    assert_eq!(solution(synth.args(PATIENT), ["offset"]), [8]);
}

#[test]
fn holes_are_for_synth_alone() {
    strata!["synth", "examples/abs.tril", "--ensures", "true"]
        .run()
        .exits(2)
        .complains("has no hole");
    strata!["compile", "examples/holes/abs.tril"].run().exits(2).complains("`?shift` is a hole");
}
