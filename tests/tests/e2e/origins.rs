//! `origin`: from a value to the instruction that made it, and from generated code to its generator.

use std::path::PathBuf;

use serde_json::Value;
use strata_tests::{Guest, debug, strata};

const OVERFLOW: &str = "tests/programs/debug/overflow.c";

fn generator() -> PathBuf {
    Guest::linux("tests/programs/debug/generator.c").build()
}

/// Asserts that these pieces come in this order among the notes of a reply.
#[track_caller]
fn assert_chain(reply: &Value, pieces: &[&str]) {
    let notes = reply["notes"].to_string();
    let rest = pieces.iter().try_fold(&*notes, |rest, piece| Some(rest.split_once(piece)?.1));
    assert!(rest.is_some(), "no {pieces:?} in {reply:#}");
}

#[test]
fn a_bad_pointer_leads_through_the_library_to_the_line_that_called_it() {
    let builds = [
        Guest::linux(OVERFLOW),
        Guest::linux(OVERFLOW).flags("-O2"),
        Guest::clang(OVERFLOW, "-O2 -gdwarf-4"),
    ];
    for elf in builds.map(Guest::build) {
        let replies = debug(&elf, "continue; origin slot").json();
        assert_eq!((&replies[0]["signal"], &replies[0]["line"]), (&11.into(), &23.into()));
        let culprit = "memcpy under rename_to at overflow.c:12";
        assert_chain(&replies[1], &["main at overflow.c:33", "0x4343434343434343", culprit]);
    }
}

#[test]
fn a_wild_jump_leads_to_the_write_of_its_target() {
    let elf = Guest::linux(OVERFLOW).build();
    let replies = strata![elf, "--", "call"].batch("continue; origin $pc").json();
    assert_eq!(replies[0]["pc"], "0x4242424242424242");
    assert_chain(&replies[1], &["main at overflow.c:32", "to $pc", "overflow.c:12"]);
}

#[test]
fn a_variable_that_is_optimised_out_is_followed_from_its_last_home() {
    let elf = Guest::linux(OVERFLOW).flags("-O2").build();
    let replies = debug(elf, "break use; continue; up; print argv; origin argv").json();
    assert!(replies[3]["as_of"].is_u64(), "{}", replies[3]);
    assert_chain(&replies[4], &["its last home", "_start"]);
}

#[test]
fn a_chain_is_walked_link_by_link() {
    let script = "continue; origin slot; origin; origin; origin";
    let replies = debug(Guest::linux(OVERFLOW).build(), script).json();
    let ticks: Vec<_> = replies.iter().map(|reply| reply["tick"].as_u64().unwrap()).collect();
    assert!(ticks[0] > ticks[2] && ticks[2] > ticks[3] && ticks[3] > ticks[4], "{ticks:?}");
    assert!(ticks[4] > ticks[1], "{ticks:?}");
    assert_chain(&replies[4], &["link 3 of"]);
}

#[test]
fn generated_code_is_named_by_its_perf_map_and_leads_to_its_generator() {
    let script = "break 28; continue; break answer; continue; backtrace; delete; finish; next; \
                  origin result; continue";
    let replies = debug(generator(), script).json();
    assert_eq!(
        (&replies[3]["function"], &replies[3]["stratum"]),
        (&"answer".into(), &"machine".into())
    );
    assert!(replies[4]["blocks"][1].as_str().unwrap().ends_with("at generator.c:28"));
    let pieces = [
        "answer",
        "emitted `li a0,42`",
        "assemble",
        "value=42) at generator.c:13",
        "generator.c:20",
    ];
    assert_chain(&replies[8], &pieces);
    assert_eq!(replies[8]["line"], 13);
}

#[test]
fn input_and_changes_by_the_user_end_a_chain() {
    let script = "continue; origin input[1]; set result = 5; stepi; origin result";
    let replies = debug(generator(), script).stdin("hi").json();
    assert_chain(&replies[1], &["generator.c:30", "ecall", "in from outside"]);
    assert_chain(&replies[4], &["given this value by `set`"]);
}

#[test]
fn a_refusal_moves_nothing() {
    let script = "break assemble; continue; up; origin 1 + 1; print argc";
    let replies = debug(generator(), script).arg("--json").run().exits(1).replies();
    assert!(replies[3]["error"].as_str().unwrap().contains("not kept at one known place"));
    assert_eq!(replies[4]["value"], "1");
}
