//! `strata serve`, with GDB as its client.

use std::path::{Path, PathBuf};

use crate::control::{Marked, plugin};
use strata_tests::target::{counter, kernel, suspects};
use strata_tests::{Background, Guest, Invocation, Scratch, strata, tool};

struct Server {
    address: String,
    file: PathBuf,
    process: Background,
}

impl Server {
    fn start(file: &Path, listen: impl AsRef<Path>, options: &[&str]) -> Self {
        let process = strata!["serve", file, "--listen", listen.as_ref()].args(options).spawn();
        let address = process.wait_for("\n").trim().trim_start_matches("listening on ").to_owned();
        Self { address, file: file.into(), process }
    }

    fn gdb(&self, script: &str) -> Invocation {
        let connect = format!("target remote {}", self.address);
        let commands = [&*connect]
            .into_iter()
            .chain(script.split([';', '\n']))
            .flat_map(|command| ["-ex", command.trim()]);
        tool!["gdb-multiarch", "-nx", "-batch", self.file].args(commands)
    }
}

/// The values that GDB printed, such as `3` for `$1 = 3`.
fn values(output: &str) -> Vec<&str> {
    output
        .lines()
        .filter(|line| line.starts_with('$'))
        .filter_map(|line| Some(line.split_once(" = ")?.1))
        .collect()
}

#[test]
fn gdb_runs_both_ways_with_breakpoints_watchpoints_and_floats() {
    let server = Server::start(&counter(), ":0", &[]);
    assert!(server.address.starts_with("127.0.0.1:"));
    let script = "break half; continue; print value; print $fa0.double; print $fflags
        watch total; reverse-continue; print total; x/i $pc; reverse-continue; print total; continue; print total
        delete; set $here = $pc; stepi; reverse-stepi; print $pc == $here; monitor trace
        break add; reverse-continue; print amount; delete; set var total = 100; continue; continue";
    let output = server.gdb(script).run().success().complains(".sail:").stdout;
    assert_eq!(values(&output), ["20", "20", "0", "6", "3", "6", "1", "3"], "{output}");
    assert!(output.lines().any(|line| line.starts_with("=>") && line.contains("sd")), "{output}");
    assert!(output.contains("exited with code 0153"), "{output}");
    server.process.wait().success().prints("107 107.0");
}

#[test]
fn gdb_sees_the_start_of_history_and_a_signal() {
    let scratch = Scratch::new();
    let source = Guest::text("null.c", "int main(void) { return *(volatile int *)8; }");
    let server = Server::start(&Guest::linux(source).build(), scratch.path("socket"), &[]);
    let output = server.gdb("continue; reverse-continue; continue; continue").output();
    let expected = [
        "received signal SIGSEGV",
        "No more reverse-execution history",
        "terminated with signal SIGSEGV",
    ];
    assert!(expected.iter().all(|text| output.contains(text)), "{output}");
}

#[test]
fn gdb_reads_and_writes_the_csrs_of_a_bare_machine() {
    for xlen in [32, 64] {
        let scratch = Scratch::new();
        let server = Server::start(&kernel(xlen), scratch.path("socket"), &["--platform", "bare"]);
        let script = "break work; continue; print/x $medeleg; print $priv; set $sscratch = 5; stepi; print $sscratch; print *(int*)0x40000000; kill";
        let output = server.gdb(script).run().success().prints("killed").stdout;
        assert_eq!(values(&output), ["0xa000", "1", "5", "1"], "{output}");
    }
}

#[test]
fn ctrl_c_stops_a_run() {
    let source = r#"int main(void) { __builtin_printf("started\n"); extern int fflush(void *); fflush(0); for (;;) {} }"#;
    let elf = Guest::linux(Guest::text("spin.c", source)).flags("-w").build();
    let scratch = Scratch::new();
    let server = Server::start(&elf, scratch.path("socket"), &[]);
    let gdb =
        server.gdb("continue; set $here = $pc; stepi; reverse-stepi; print $pc == $here").spawn();
    server.process.wait_for("started");
    gdb.signal("INT");
    gdb.wait().prints("received signal SIGINT").prints("$1 = 1");
}

#[test]
fn strata_can_be_its_own_target() {
    let (elf, scratch) = (suspects(), Scratch::new());
    let server = Server::start(&elf, scratch.path("socket"), &[]);
    strata!["lockstep", elf, "--target", server.address, "--steps", "600"]
        .run()
        .success()
        .prints("agreed for 600");
}

/// What GDB prints for a script on one of the marked programs.
fn ask(program: &Marked, options: &[&str], script: &str) -> String {
    let scratch = Scratch::new();
    Server::start(&program.elf, scratch.path("socket"), options)
        .gdb(&program.script(script))
        .output()
}

#[test]
fn gdb_hears_of_handled_signals_and_decides_on_them() {
    let script = "break @last; continue; print sum; signal 0; print sum; continue; print sum; continue; print sum
        tbreak @handler; signal SIGUSR1; print number";
    let output = ask(&Marked::of("signals.c"), &[], script);
    assert_eq!(values(&output), ["27", "27", "67", "1067", "10"], "{output}");
    assert!(
        ["SIGUSR1", "SIG40", "SIGSEGV"]
            .iter()
            .all(|it| output.contains(&format!("received signal {it}"))),
        "{output}"
    );
}

#[test]
fn a_call_in_the_past_keeps_the_future_and_the_users_changes() {
    let script = r#"break @before; break @after; continue; continue; print seed; reverse-continue
        print length("four"); print bump(); continue; print seed; print count
        reverse-continue; set var three.a = 9; print bump(); continue; print three.a + count"#;
    let output = ask(&Marked::of("calls.c"), &[], script);
    let values = values(&output);
    assert_eq!(values[1..], ["4", "1", values[0], "0", "1", "9"], "{output}");
}

#[test]
fn gdb_gets_libraries_and_their_thread_storage_from_the_server() {
    let (program, plugin) = (Marked::new("host.c", Guest::dynamic), plugin());
    let options = ["--sysroot", Guest::SYSROOT, "--", plugin.to_str().unwrap()];
    let output = ask(
        &program,
        &options,
        "set breakpoint pending on; break plugin.c:4; continue; print zone; print depth",
    );
    assert_eq!(values(&output), ["35", "7"], "{output}");
}

#[test]
fn conditions_are_tested_on_the_servers_side_and_the_exit_can_be_undone() {
    let script = "break push if value > 4 && machine.depth == 1; continue; print value
        continue; reverse-continue; print value";
    let output = ask(
        &Marked::of("machine.c"),
        &[],
        &format!("set breakpoint condition-evaluation target; {script}"),
    );
    assert_eq!(values(&output), ["5", "5"], "{output}");
    assert!(output.contains("No more reverse-execution history"), "{output}");
}

/// GDB 13 cannot ask for this on RISC-V.
#[test]
fn lldb_unwinds_and_reads_variables_in_a_program_and_its_libraries() {
    let text = "#include <stdio.h>
        long add(long total, long n) {
            return total + n;
        }
        int main(void) {
            puts(add(40, 2) ? \"yes\" : \"no\");
        }";
    let elf = Guest::dynamic(Guest::text("adds.c", text)).build();
    let server = Server::start(&elf, ":0", &["--sysroot", Guest::SYSROOT]);
    let platform = format!("platform select remote-linux --sysroot {}", Guest::SYSROOT);
    let connect = format!("gdb-remote {}", server.address);
    let script =
        [&*connect, "b adds.c:3", "c", "bt", "b puts", "c", "process plugin packet monitor when"];
    let lldb = tool!["lldb-19", "-x", "-b", "-O", platform, elf];
    let output = lldb.args(script.into_iter().flat_map(|command| ["-o", command])).output();
    for seen in ["`add(total=40, n=2) at adds.c:3", "`main at adds.c:6", "libc.so.6`", "[machine]"]
    {
        assert!(output.contains(seen), "no {seen} in {output}");
    }
}

#[test]
fn a_client_can_catch_system_calls() {
    let (program, scratch) = (Marked::of("machine.c"), Scratch::new());
    let _server = Server::start(&program.elf, scratch.path("socket"), &[]);
    let mut wire = strata_tests::target::Wire::connect(&scratch.path("socket"));
    assert_eq!(wire.request("QCatchSyscalls:1;40").unwrap(), "OK");
    assert!(wire.request("c").unwrap().contains("syscall_entry:40"));
}

#[test]
fn gdb_reads_and_writes_vector_registers() {
    for (isa, lanes) in [("rv64gcv", 4), ("rv64gcv_zvl1024b", 32)] {
        let (scratch, last) = (Scratch::new(), lanes - 1);
        let server =
            Server::start(&crate::vectors::lanes(), scratch.path("socket"), &["--isa", isa]);
        let script = format!(
            "break *masked; continue; print $v1.w[0]; print $vl; print $vlenb; set $v1.w[2] = 11; set $v1.w[{last}] = 5
            stepi; print $v1.w[2]; print $v1.w[{last}]; reverse-stepi; print $v1.w[2]; reverse-stepi; print $v1.w[2]; kill"
        );
        let (output, bytes) = (server.gdb(&script).output(), (4 * lanes).to_string());
        assert_eq!(values(&output), ["7", "3", &bytes, "111", "5", "11", "9"], "{output}");
    }
}

#[test]
fn gdb_watches_a_physical_address_on_a_board() {
    let (scratch, elf) = (Scratch::new(), crate::board::firmware("mapped"));
    let server = Server::start(&elf, scratch.path("socket"), &["--platform", "virt"]);
    let script = "watch *(int*)(0x7000000000000000 + (long)&sums[2]); continue; print sums[2]
        reverse-continue; print sums[2]; x/i $pc; kill";
    let output = server.gdb(script).output();
    assert_eq!(values(&output), ["25", "0"], "{output}");
    assert!(output.contains("New value = 25"), "{output}");
}

#[test]
fn a_read_of_all_memory_is_answered_with_one_packets_worth() {
    let scratch = Scratch::new();
    let _server = Server::start(&kernel(64), scratch.path("socket"), &["--platform", "bare"]);
    let mut wire = strata_tests::target::Wire::connect(&scratch.path("socket"));
    assert!(wire.request("qSupported:swbreak+").unwrap().contains("PacketSize=8000"));
    let whole = wire.request("m80000000,4000").unwrap();
    assert_ne!(whole, wire.request("m80000000,3fff").unwrap());
    for request in ["m80000000,80000000", "m80000000,8xx00000", "m80000000,80000000,8"] {
        assert!(wire.request(request).unwrap() == whole, "{request}");
    }
}
