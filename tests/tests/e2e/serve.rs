//! `strata serve`, with GDB as its client.

use std::path::{Path, PathBuf};

use strata_tests::target::{counter, kernel, suspects};
use strata_tests::{Background, Invocation, Scratch, strata, tool};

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
        break add; reverse-continue; print amount; delete; set var total = 100; continue";
    let output = server.gdb(script).run().success().complains(".sail:").stdout;
    assert_eq!(values(&output), ["20", "20", "0", "6", "3", "6", "1", "3"], "{output}");
    assert!(output.lines().any(|line| line.starts_with("=>") && line.contains("sd")), "{output}");
    assert!(output.contains("exited with code 0153"), "{output}");
    server.process.wait().success().prints("107 107.0");
}

#[test]
fn gdb_sees_the_start_of_history_and_a_signal() {
    let scratch = Scratch::new();
    let source =
        strata_tests::Guest::text("null.c", "int main(void) { return *(volatile int *)8; }");
    let server =
        Server::start(&strata_tests::Guest::linux(source).build(), scratch.path("socket"), &[]);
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
    let elf =
        strata_tests::Guest::linux(strata_tests::Guest::text("spin.c", source)).flags("-w").build();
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
