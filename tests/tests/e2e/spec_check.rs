//! `strata spec check`, and configuring a model: what loads, and what is said about what does not.

use std::fs;

use strata_tests::{Guest, Outcome, Scratch, outside, repository, strata, tool};

use crate::spec_diff::with_fault;

fn check_tiny_with(fault: [&str; 3]) -> Outcome {
    let scratch = Scratch::new();
    with_fault(&scratch, &[repository("examples/tiny/.")], fault);
    strata!["spec", "check", scratch.folder()].run()
}

fn check_sail_riscv_with(fault: [&str; 3]) -> Outcome {
    let (scratch, original) = (Scratch::new(), outside("SAIL_RISCV"));
    with_fault(&scratch, &["model", "config", "cmake"].map(|part| original.join(part)), fault);
    strata!["spec", "check", scratch.folder()].run()
}

#[test]
fn the_built_in_model_is_checked_for_both_widths() {
    let reports = strata!["spec", "check"].json();
    assert_eq!(reports.iter().map(|report| &report["xlen"]).collect::<Vec<_>>(), [64, 32]);
    assert!(reports.iter().all(|report| report["ok"] == true && report["model"] == "built-in"));
    assert_eq!(strata!["spec", "check", "--isa", "rv32imac"].json().len(), 1);
}

#[test]
fn a_models_own_tests_run() {
    let with_test = |body: &str| {
        let test = format!("$[test]\nfunction wraps() -> unit = assert({body})\n\nfunction step()");
        check_tiny_with(["tiny.sail", "function step()", &test])
    };
    with_test("0xf + 1 == 0x0").success().prints("tests passed: 1\n    wraps");
    with_test("0xf + 1 == 0x1")
        .exits(1)
        .complains("the test `wraps` fails")
        .complains("tiny.sail:47:");
}

#[test]
fn each_mistake_has_its_place() {
    let in_model = |right, wrong| check_tiny_with(["tiny.sail", right, wrong]).exits(2);
    in_model("R2 + R1;", "R2 + ;").complains("tiny.sail:37:").complains("R2 = R2 + ;");
    in_model("R2 + R1;", "R2 + R3;").complains("tiny.sail:37:").complains("`R3`");
    in_model("R2 + R1;", "true;").complains("tiny.sail:37:").complains("bool");
    in_model("R2 + R1;", "0x00;").complains("tiny.sail:37:").complains("bits(8)");
    in_model("<option.sail>", "\"absent.sail\"").complains("tiny.sail:5:").complains("absent.sail");
    let in_binding = |right, wrong| check_tiny_with(["binding.toml", right, wrong]).exits(2);
    in_binding("execute =", "exceute =").complains("binding.toml:6:").complains("exceute");
    in_binding("\"R2\"", "\"R9\"").complains("binding.toml:15:").complains("`R9`");
    in_binding("fetch = ", "fetched = ").complains("binding.toml:18:").complains("`fetched`");
    in_binding("\"summary_fetch\"", "\"summary_illegal\"").complains("`fetch` has the type");
}

#[test]
fn a_function_without_a_body_is_a_problem() {
    let declared = "val lost : unit -> unit\nfunction step() -> unit = lost()\nfunction unused()";
    check_tiny_with(["tiny.sail", "function step()", declared]).exits(1).complains("`lost`");
}

#[test]
fn a_model_loads_as_windows_saves_it() {
    let scratch = Scratch::new();
    for name in ["tiny.sail", "adapter.sail", "binding.toml"] {
        let text = fs::read_to_string(repository("examples/tiny").join(name)).unwrap();
        scratch.write(name, format!("\u{feff}{}", text.replace('\n', "\r\n").replace("  ", "\t")));
    }
    let expected = strata!["spec", "check", "examples/tiny"].output();
    assert_eq!(strata!["spec", "check", scratch.folder()].output(), expected);
}

fn check_configuration(model: &[&std::ffi::OsStr]) {
    let source = ".globl _start\n_start: li a0, 6; mul a0, a0, a0; li a7, 93; ecall\n";
    let program = Guest::bare(Guest::text("square.S", source));
    let (program, scratch) = (program.flags("-march=rv32im -mabi=ilp32").build(), Scratch::new());
    tool!["qemu-riscv32", program].run().exits(36);
    let run = || strata!["run", program].args(model);
    run().args(["--isa", "RV32IM"]).run().exits(36);
    run().args(["--isa", "rv32i"]).run().exits(132);
    run().args(["--isa", "rv64im"]).run().exits(2).complains("RV32");
    run().args(["--isa", "rv32im_zfoo"]).run().exits(2).complains("`zfoo`");
    let configured = |json: &str| run().arg("--config").arg(scratch.write("chip.json", json)).run();
    configured("\u{feff}// A comment.\r\n{ \"extensions\": { \"M\": { \"supported\": true } } }")
        .exits(36);
    configured(r#"{ "extensions": { "Em": {} } }"#).exits(2).complains("extensions.Em");
    configured(r#"{ "extensions": { "F": { "supported": false } } }"#)
        .exits(2)
        .complains("refuses");
    configured(r#"{ "extensions": { "M": { "supported": 7 } } }"#)
        .exits(2)
        .complains("M.supported");
    configured("{ ] }").exits(2).complains("chip.json:1:");
}

#[test]
fn an_isa_string_or_a_file_configures_the_model() {
    check_configuration(&[]);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_model_is_configured_in_the_same_way() {
    check_configuration(&["--spec".as_ref(), outside("SAIL_RISCV").as_os_str()]);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_model_loads_and_passes_its_tests() {
    for report in strata!["spec", "check", outside("SAIL_RISCV")].json() {
        assert_eq!(report["version"], "0.13");
        assert_eq!(report["instructions"], 401);
        assert_eq!(report["tests"].as_array().unwrap().len(), 2);
    }
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_model_with_other_cut_points_is_refused_by_name() {
    let fault =
        ["model/sys/sys_control.sail", "function set_pc_reset_address", "function set_entry"];
    check_sail_riscv_with(fault).exits(2).complains("cut points").complains("set_pc_reset_address");
}
