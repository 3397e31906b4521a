//! `strata equiv`: GCC's code against itself and against TRIL.

use super::{PATIENT, method};
use std::path::{Path, PathBuf};
use strata_tests::{Guest, Invocation, Scratch, strata};

fn build(name: &str, flags: &str) -> PathBuf {
    let guest = Guest::linux(format!("tests/programs/equiv/{name}.c"));
    guest.flags("-nostdlib -fno-pie -no-pie -Wl,-e,0").flags(flags).build()
}

fn function(file: &Path, name: &str) -> String {
    format!("{}:{name}", file.display())
}

fn levels(name: &str) -> Invocation {
    let [slow, fast] = ["-O0", "-O2"].map(|level| function(&build("same", level), name));
    strata!["equiv", slow, fast].args(PATIENT)
}

fn near_miss(name: &str) -> Invocation {
    let [one, other] = ["-O1", "-O1 -DOTHER"].map(|flags| function(&build("near", flags), name));
    strata!["equiv", one, other]
}

#[test]
fn code_without_loops_is_equal_at_two_levels() {
    for name in [
        "blend",
        "tenth_argument",
        "swap",
        "bump",
        "absolute",
        "clamp",
        "third",
        "times_ten",
        "narrow_sum",
        "checked_add",
        "calc",
    ] {
        levels(name).run().success();
    }
}

#[test]
fn loops_are_equal_at_two_levels_for_any_number_of_rounds() {
    for name in
        ["collatz", "hash", "gcd", "triangle", "ones", "power", "fibonacci", "largest", "grid"]
    {
        levels(name).run().success().prints("method: an invariant");
    }
    for (name, requires) in [("sum", "n >= 0 && valid(p, 8 * n)"), ("scale", "n <u 1000000")] {
        levels(name).args(["--requires", requires]).run().success();
    }
}

#[test]
fn tril_is_equal_to_its_twin_in_c() {
    let twins = build("same", "-O2");
    for name in ["gcd", "calc", "checked_add"] {
        strata!["equiv", format!("tests/tril/{name}.tril"), function(&twins, name)]
            .args(PATIENT)
            .run()
            .success();
    }
    let recursive =
        strata!["equiv", function(&build("same", "-O0"), "fact_rec"), "tests/tril/fact_rec.tril"];
    recursive.args(PATIENT).run().success().prints("the depth of recursion");
}

#[test]
fn near_misses_come_with_an_input() {
    let cases = [
        ("one_input", "returns 2"),
        ("aliased", "leaves 0x1 in"),
        ("extra_store", "x = 0x123456789"),
        ("table_at_a_distance", "returns 2"),
        ("late", "n = 0x"),
        ("float_flags", "returns 16"),
        ("rounding", "returns -"),
        ("not_a_number", "returns 1"),
        ("negative_zero", "returns -0.0"),
        ("only_one_faults", "traps at"),
        ("global_store", "of `global`"),
        ("table_by_distance", "returns 2"),
        ("recursive", "n = 0x"),
    ];
    for (name, evidence) in cases {
        near_miss(name).args(PATIENT).run().exits(1).prints(evidence);
    }
}

/// A slower machine reaches a lower bound, and the verdict is still not SAFE.
#[test]
fn differences_out_of_reach_are_not_called_equal() {
    for name in ["very_late", "system_call", "narrow_counter", "stale_load"] {
        let outcome = near_miss(name).args(["--timeout", "2"]).run();
        assert!([1, 3].contains(&outcome.status), "{outcome}");
    }
}

#[test]
fn a_precondition_can_rule_a_difference_out() {
    near_miss("rounding")
        .args(PATIENT)
        .args(["--requires", "x >= 0"])
        .run()
        .success()
        .prints("assumes: x >= 0");

    near_miss("rounding").args(["--requires", "x < x"]).run().exits(2);
}

#[test]
fn mistakes_in_a_comparison_are_explained() {
    let (scratch, program) = (Scratch::new(), build("same", "-O1"));
    let float =
        scratch.write("f.tril", method("Double", "Double", "(block (dreturn (dload parm=0)))"));
    strata!["equiv", float, "examples/abs.tril"].run().exits(2).complains("the signatures differ");
    strata!["equiv", program, "examples/abs.tril"]
        .run()
        .exits(2)
        .complains("name a function in it");
    strata!["equiv", "examples/holes/abs.tril", "examples/abs.tril"]
        .run()
        .exits(2)
        .complains("is a hole");
}

fn object(name: &str, flags: &str) -> PathBuf {
    Guest::linux(format!("tests/programs/equiv/{name}.c")).flags("-c -fwrapv").flags(flags).build()
}

fn in_world(name: &str) -> Invocation {
    let [one, other] = ["-O1", "-O1 -DOTHER"].map(|flags| function(&object("world", flags), name));
    strata!["equiv", one, other]
}

#[test]
fn the_world_outside_is_the_same_for_both_sides() {
    let calls = ["call", "report", "polling", "server", "outside_variable", "fence", "trap"];
    for name in calls.into_iter().chain([
        "callback",
        "setting",
        "text",
        "day",
        "global_address",
        "local_table",
    ]) {
        in_world(&format!("same_{name}")).args(PATIENT).run().success();
    }
}

#[test]
fn a_difference_need_not_be_in_the_bits_of_the_result() {
    let cases = [
        ("other_result", "the result of call 1, of sample = "),
        ("other_argument", "calls sample(0x1093)"),
        ("other_order", "calls reset()"),
        ("other_report", "a pointer to \"off\""),
        ("store_after_call", "unchanged"),
        ("other_status", "calls stop(0x2)"),
        ("other_outside_variable", "shared = 0x"),
        ("other_text", "returns a pointer to \"aye\""),
        ("other_day", "returns a pointer to \"Thr\""),
        ("other_global_address", "a pointer to `second`"),
        ("other_later", "calls = 0x"),
        ("other_first_value", "returns 6"),
        ("other_frame", "the caller's frame"),
        ("other_fence", "fence w,w"),
        ("store_after_fence", "unchanged"),
        ("other_ordering", "an acquire"),
        ("other_rounding", "leaves 0x1 in frm"),
        ("other_trap", "traps at other_trap"),
        ("other_if_linked", "hook defined"),
    ];
    for (name, evidence) in cases {
        in_world(name).args(PATIENT).run().exits(1).prints(evidence);
    }
    for name in ["load_after_call", "other_callback", "other_stored_text", "other_server"] {
        let outcome = in_world(name).args(["--timeout", "3"]).run();
        assert!([1, 3].contains(&outcome.status), "{outcome}");
    }
}

#[test]
fn globals_can_start_as_the_files_have_them() {
    in_world("other_later").args(PATIENT).arg("--initial-memory").run().success();
    in_world("other_later").args(PATIENT).args(["--requires", "calls == 0"]).run().success();
    in_world("other_first_value").args(PATIENT).arg("--initial-memory").run().exits(1);
}

const ARRAY: &str = "0 <= n && valid(p, 4 * n)";

fn reshaped([one, other]: [(&str, &str); 2], requires: &str) {
    let [one, other] = [one, other].map(|(flags, name)| function(&object("reshaped", flags), name));
    strata!["equiv", one, other, "--requires", requires].args(PATIENT).run().success();
}

#[test]
fn a_compiler_may_reshape_loops() {
    let cases = [
        ("stride", "-O2", "true"),
        ("checker", "-O2", "true"),
        ("wait_for", "-O2", "true"),
        ("histogram", "-O2", "true"),
        ("total", "-O2", "true"),
        ("factorial", "-O2", "true"),
        ("two_passes", "-O2", ARRAY),
        ("sum", "-O2 -funroll-loops", ARRAY),
    ];
    for (name, flags, requires) in cases {
        reshaped([("-O0", name), (flags, name)], requires);
    }
}

#[test]
fn a_person_may_reshape_loops() {
    let cases = [
        ("sum", "by_pairs", ARRAY),
        ("two_passes", "merged", ARRAY),
        ("contains", "to_the_end", ARRAY),
        ("wait_for", "at_once", "true"),
        ("has_seven", "by_flag", "true"),
        ("crc", "by_table", "0 <= n && valid(p, n)"),
    ];
    for (name, suffix, requires) in cases {
        reshaped([("-O0", name), ("-O0", &format!("{name}_{suffix}"))], requires);
    }
}

#[test]
fn a_recursion_may_equal_a_loop() {
    let cases = [
        ("factorial", "downwards", "true"),
        ("fibonacci", "by_loop", "true"),
        ("total", "recursive", "true"),
        ("sum", "recursive", ARRAY),
    ];
    for (name, suffix, requires) in cases {
        reshaped([("-O0", name), ("-O0", &format!("{name}_{suffix}"))], requires);
    }
}

#[test]
fn a_side_that_never_ends_differs_from_one_that_does() {
    near_miss("never_returns")
        .args(PATIENT)
        .run()
        .exits(1)
        .prints("x = 0x4d")
        .prints("never to return");
}

fn paths(name: &str, flags: &str) -> Invocation {
    let [one, other] = ["-O0", flags].map(|flags| function(&build("paths", flags), name));
    strata!["equiv", one, other].args(PATIENT)
}

#[test]
fn pointers_into_frames_are_followed_path_by_path() {
    for name in ["local_calls", "into_caller", "local_or_global", "local_list"] {
        paths(name, "-O2").run().success();
        paths(name, "-O2 -DOTHER").run().exits(1).prints("x = 0x6117228");
    }
}

#[test]
fn the_rounding_mode_can_be_saved_and_restored() {
    paths("rounded_up", "-O2").run().success();
    paths("rounded_up", "-O2 -DOTHER").run().exits(1);
    paths("restored", "-O2").run().success();
    paths("restored", "-O2 -DOTHER").run().exits(1).prints("in frm");
}

#[test]
fn an_outside_function_may_change_the_rounding_mode() {
    let source = Guest::text("rounding.c", "int fesetround(int);
        double before(double a, double b) { volatile double sum = a + b; fesetround(3); return sum; }
        double after(double a, double b) { fesetround(3); volatile double sum = a + b; return sum; }");
    let file = Guest::linux(source).flags("-O0 -c").build();
    let outcome =
        strata!["equiv", function(&file, "before"), function(&file, "after")].args(PATIENT).run();
    outcome.exits(3).prints("may change the rounding mode");
}

#[test]
fn a_precondition_can_call_the_programs_functions() {
    let file = build("paths", "-O1");
    let ask = |requires| {
        let question = strata!["equiv", function(&file, "halved"), function(&file, "shifted")];
        question.args(["--requires", requires]).args(PATIENT).run()
    };
    ask("is_even(n)").success();
    ask("!is_even(n)").exits(1);
    ask("digits(n) < 9 && n >= 0").success();
    ask("digits(n) == 64").exits(1).prints("n = 0x");
    ask("unheard_of(n)").exits(2).complains("no function `unheard_of`");
}
