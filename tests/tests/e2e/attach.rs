//! `strata attach` on QEMU: moving a target, and carrying its state between modes.

use crate::control::Marked;
use serde_json::Value;
use strata_tests::target::{Qemu, Wire, counter, for_virt, kernel, suspects};
use strata_tests::{Guest, strata};

fn replies(qemu: &Qemu, file: impl AsRef<std::ffi::OsStr>, script: &str) -> Vec<Value> {
    strata!["attach", qemu.socket, file, "--json"].batch(script).run().success().replies()
}

fn values(replies: &[Value]) -> Vec<&str> {
    replies.iter().filter_map(|reply| reply["value"].as_str()).collect()
}

fn moment(reply: &Value) -> (u64, u64) {
    (reply["segment"].as_u64().unwrap(), reply["tick"].as_u64().unwrap())
}

#[test]
fn a_free_run_starts_a_segment_and_steps_can_be_reversed() {
    let elf = counter();
    let script = "break add; continue; continue; next; next; print total; reverse-continue; print total; goto end; print total";
    let replies = replies(&Qemu::user(&[&elf, &"1000000"]), &elf, script);
    assert_eq!([1, 2, 6].map(|index| moment(&replies[index])), [(1, 0), (2, 0), (2, 0)]);
    assert_eq!(values(&replies), ["3", "1", "3"]);
}

#[test]
fn a_breakpoint_on_a_library_function_is_hit() {
    let text = "#include <stdio.h>\nint main(void) { return puts(\"hello\") < 0; }\n";
    let elf = Guest::dynamic(Guest::text("hello.c", text)).build();
    let qemu = Qemu::user(&[&"-L", &Guest::SYSROOT, &elf]);
    assert_eq!(replies(&qemu, &elf, "break puts; continue")[1]["reason"], "breakpoint");
}

#[test]
fn source_steps_conditions_and_watches_work_on_a_process() {
    let elf = counter();
    let script = "break add if amount == 3; continue; finish; watch total; continue; delete; tbreak half; continue; print value; continue";
    let qemu = Qemu::user(&[&elf]);
    let replies = replies(&qemu, &elf, script);
    assert_eq!(replies[2]["notes"][0], "returned 6");
    assert_eq!([&replies[4]["old"], &replies[4]["new"]], ["6", "10"]);
    let end = replies.last().unwrap();
    assert_eq!(end["status"], 10);
    assert!(end["notes"][0].as_str().unwrap().contains("last state that was seen"));
}

#[test]
fn sail_has_the_targets_values() {
    let elf = counter();
    let replies = replies(
        &Qemu::user(&[&elf]),
        &elf,
        "break *half; continue; stratum sail; print $fa0; trace",
    );
    assert_eq!(replies[2]["stratum"], "sail");
    assert!(values(&replies)[0].starts_with("20"), "{replies:?}");
    assert!(replies[4].to_string().contains(".sail:"), "{replies:?}");
}

#[test]
fn the_concrete_mode_carries_on_and_leaves_the_target_alone() {
    let elf = counter();
    let qemu = Qemu::user(&[&elf]);
    let script = "break add; continue; delete; mode concrete; set total = 5; continue; mode remote; print total; detach";
    // The file says that `setting` is 1, and the target that it is 2.
    strata!["attach", qemu.socket, elf]
        .batch(script)
        .run()
        .success()
        .prints("15 15.0\n")
        .prints("status 15")
        .prints("total = 0");
    qemu.wait().exits(10).prints("10 10.0");
}

#[test]
fn a_simulated_state_is_written_back() {
    let elf = counter();
    let qemu = Qemu::user(&[&elf]);
    let script = "break *add; continue; stepi 20; reverse-stepi 20; delete; mode concrete; set $a0 = 21; finish; writeback; print total; continue";
    assert_eq!(values(&replies(&qemu, &elf, script)), ["21"]);
    qemu.wait().exits(30);
}

#[test]
fn a_state_that_the_target_has_left_is_not_written_back() {
    let elf = counter();
    let (qemu, script) = (
        Qemu::user(&[&elf]),
        "break add; continue; mode concrete; mode remote; continue; writeback",
    );
    strata!["attach", qemu.socket, elf].batch(script).run().exits(1).complains("has run on");
}

#[test]
fn an_input_that_is_found_symbolically_steers_the_target() {
    let elf = counter();
    let qemu = Qemu::user(&[&elf]);
    let script = "break *add; continue; delete; mode symbolic; symbolize $a0 n; assume n * 3 == 33; concretize; writeback; continue";
    replies(&qemu, &elf, script);
    qemu.wait().exits(20);
}

#[test]
fn memory_that_was_not_fetched_in_time_is_unavailable() {
    let elf = suspects();
    let qemu = Qemu::user(&[&elf]);
    let outcome =
        strata!["attach", qemu.socket, elf].batch("stepi 8; x/1xg $sp; goto 2; x/1xg $sp").run();
    outcome.exits(1).prints("0x0000000000000001").complains("unavailable");
}

#[test]
fn a_signal_stops_the_target_before_the_instruction() {
    let elf = suspects();
    let replies = replies(&Qemu::user(&[&elf]), &elf, "continue; why; continue");
    assert_eq!((&replies[0]["signal"], &replies[2]["status"]), (&11.into(), &7.into()));
}

#[test]
fn a_position_independent_program_is_found_where_the_target_put_it() {
    let elf = Guest::dynamic("tests/programs/targets/counter.c").flags("-O1 -fPIE -pie").build();
    let qemu = Qemu::user(&[&"-L", &Guest::SYSROOT, &elf]);
    assert_eq!(values(&replies(&qemu, &elf, "break half; continue; print total")), ["10"]);
}

#[test]
fn a_machine_is_loaded_run_and_reset() {
    for xlen in [32, 64] {
        let (qemu, elf) = (Qemu::system(xlen, &[]), kernel(xlen));
        let script =
            "load; hbreak work; continue; print *(i32*)0x40000000; print/x $medeleg; delete
            watch total; continue; print $misa >> 7 & 1; monitor info status; reset";
        let replies = replies(&qemu, &elf, script);
        // The model has no hypervisor extension, so the last value can only be the target's.
        assert_eq!(values(&replies), ["1", "0xa000", "1"]);
        assert_eq!(
            (&replies[7]["reason"], &replies[7]["old"]),
            (&"watchpoint".into(), &"0".into())
        );
        assert!(replies[9]["message"].as_str().unwrap().contains("paused"));
        assert_eq!(replies[10]["pc"], "0x1000");
    }
}

#[test]
fn a_refused_reset_keeps_the_history() {
    let elf = suspects();
    let qemu = Qemu::user(&[&elf]);
    let invocation = strata!["attach", qemu.socket, elf, "--json"];
    let replies = invocation.batch("stepi 3; reset; reverse-stepi").run().exits(1).replies();
    assert!(replies[1]["error"].as_str().unwrap().contains("it is a process"));
    assert_eq!(moment(&replies[2]), (0, 2));
}

#[test]
fn a_device_is_not_read() {
    let qemu = Qemu::system(64, &[]);
    strata!["attach", qemu.socket].batch("x/1xb 0x10000000").run().exits(1).complains("device");
}

#[test]
fn leaving_takes_every_breakpoint_along() {
    let elf = kernel(64);
    let qemu = Qemu::system(64, &[&"-kernel", &elf]);
    replies(&qemu, &elf, "break work; break page_fault; continue");
    assert_eq!(Wire::connect(&qemu.socket).request("c"), None, "it ran until it was switched off");
    qemu.wait().prints("kernel ok");
}

#[test]
fn a_tril_function_runs_in_a_targets_ram_in_every_stratum() {
    let qemu = Qemu::system(64, &[]);
    let invocation = strata!["attach", qemu.socket, "tests/tril/gcd.tril", "--args", "84,-1764"];
    let replies = invocation.batch("load; step; descend; step; descend; step; continue").json();
    assert_eq!(
        [1, 3, 5].map(|index| replies[index]["stratum"].as_str().unwrap()),
        ["source", "machine", "sail"]
    );
    assert!(replies[0]["pc"].as_str().unwrap().starts_with("0x8000"));
    let simulated = strata!["run", "tests/tril/gcd.tril", "--args", "84,-1764"].output();
    assert_eq!(replies[6]["result"], simulated.trim());
}

#[test]
fn a_function_with_a_buffer_and_a_float_is_called_in_lockstep() {
    let source =
        Guest::text("scale.c", "int scale(int *v, double by) { return v[1] = v[0] * by; }");
    let elf = Guest::bare(source)
        .flags("-O1 -march=rv64gc -mabi=lp64d -e scale -Ttext=0x80000000")
        .build();
    let qemu = Qemu::system(64, &[]);
    let outcome = strata![
        "lockstep",
        elf,
        "--function",
        "scale",
        "--args",
        "i32[4,0],2.5",
        "--target",
        qemu.socket
    ]
    .run();
    outcome.success().prints("returned 10, i32[4,10]").prints("agreed for");
}

#[test]
fn a_process_gets_its_own_signals_and_routine_ones_do_not_stop_it() {
    let program = Marked::of("signals.c");
    let check = |script: &str, expected: &str| {
        let replies = replies(&Qemu::user(&[&program.elf]), &program.elf, &program.script(script));
        assert_eq!(program.story(&replies), expected, "{script}");
    };
    check(
        "break @last; handle 40 nostop; handle USR1 nostop; continue; continue; print sum",
        "faults last 1077",
    );
    check(
        "handle all nostop; handle USR1 nopass; tbreak @raises; break @last; c; next; p sum; c; p sum",
        "raises after 27 last 1067",
    );
}

#[test]
fn semihosting_is_answered_and_is_no_divergence() {
    let elf = for_virt("semihosted.S", 64);
    let qemu = |target: &str| {
        Qemu::system(
            64,
            &[&"-kernel", &elf, &"-semihosting-config", &format!("enable=on,target={target}")],
        )
    };
    let (asking, serving) = (qemu("gdb"), qemu("native"));
    strata!["attach", asking.socket, elf]
        .batch("continue")
        .run()
        .success()
        .prints("hello")
        .prints("exited with status 7");
    strata!["lockstep", elf, "--target", serving.socket]
        .run()
        .success()
        .prints("adopted 1 x semihosting call");
    assert_eq!(strata!["run", elf, "--platform", "bare"].run().exits(7).stdout, "hello\n");
    let again = strata!["debug", elf, "--platform", "bare"]
        .batch("continue; goto start; continue")
        .output();
    assert_eq!(
        (again.matches("hello").count(), again.matches("status 7").count()),
        (1, 2),
        "{again}"
    );
}

#[test]
fn each_hart_is_a_thread_that_can_be_read_and_changed() {
    let elf = for_virt("harts.S", 64);
    let qemu = Qemu::system(64, &[&"-kernel", &elf, &"-smp", &"3"]);
    let script = "break *last_one; continue; info threads; p $s2; thread 3; set $s2 = 9; thread 1; p $s2; thread 3; p $s2";
    let replies = replies(&qemu, &elf, script);
    assert_eq!(values(&replies), ["501", "500", "9"]);
    assert_eq!(replies[2]["blocks"][0]["rows"][1][0], "* 2");
}
