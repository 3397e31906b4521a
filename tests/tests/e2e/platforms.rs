//! Linux user mode and bare metal, against QEMU where it has the same thing.

use std::fs;
use std::path::{Path, PathBuf};
use strata_tests::{Guest, Invocation, Outcome, Scratch, debug, strata, tool};

fn linux(name: &str) -> Guest {
    Guest::linux(format!("tests/programs/linux/{name}.c")).flags("-O1 -w -lm")
}

fn dynamic(name: &str) -> Guest {
    Guest::dynamic(format!("tests/programs/linux/{name}.c")).flags("-O1 -w -lm")
}

/// Runs the program under both, each in an empty folder, and returns strata's outcome and folder.
#[track_caller]
fn agrees_with_qemu(
    program: &Path,
    prepare: impl Fn(Invocation) -> Invocation,
) -> (Outcome, Scratch) {
    let (ours, theirs) = (Scratch::new(), Scratch::new());
    let qemu = tool![
        "sh",
        "-c",
        "ulimit -c 0; \"$@\"; exit $?",
        "sh",
        "qemu-riscv64",
        "-L",
        Guest::SYSROOT,
        program
    ];
    let expected = prepare(qemu).current_dir(theirs.folder()).run();
    let actual = prepare(strata!["run", program, "--"]).current_dir(ours.folder()).run();
    assert_eq!(actual.stdout, expected.stdout, "{}", actual.stderr);
    assert_eq!(actual.status, expected.status, "{}", actual.stderr);
    (actual, ours)
}

#[test]
fn a_process_gets_arguments_environment_input_time_and_randomness() {
    for program in [linux("process"), dynamic("process"), dynamic("process").flags("-no-pie")] {
        let prepare = |run: Invocation| {
            run.args(["one", "two words", ""]).env("GREETING", "hi").stdin("typed\n")
        };
        agrees_with_qemu(&program.build(), prepare)
            .0
            .exits(3)
            .prints("1 1 1\ntyped\n")
            .complains("done\n");
    }
}

#[test]
fn files_folders_mappings_and_pipes() {
    let (outcome, folder) = agrees_with_qemu(&linux("files").build(), |run| run);
    outcome.success().prints("worldJello");
    assert_eq!(fs::read_to_string(folder.path("folder/kept")).unwrap(), "Jeswx world!");
}

#[test]
fn handlers_see_and_change_the_context() {
    let (outcome, _) = agrees_with_qemu(&linux("signals").build(), |run| run);
    outcome.exits(134).prints("stored 5, kept 5, rounding 0").prints("a0 77").complains("SIGABRT");
}

#[test]
fn rewritten_code_is_never_run_stale() {
    agrees_with_qemu(&linux("generated_code").build(), |run| run).0.success().prints("63000\n");
}

#[test]
fn code_can_be_written_through_another_view() {
    assert_eq!(strata!["run", linux("two_views").build()].output(), "123");
}

#[test]
fn the_c_library_works() {
    for program in [linux("library"), dynamic("library")] {
        let (outcome, _) = agrees_with_qemu(&program.flags("-pthread").build(), |run| run);
        assert_eq!(outcome.success().prints("farewell").stderr, "");
    }
}

#[test]
fn rv32_has_its_own_system_calls() {
    let program =
        Guest::bare("tests/programs/linux/rv32.c").flags("-O1 -march=rv32imac -mabi=ilp32").build();
    tool!["qemu-riscv32", program, "abc"].run().success().prints("abc");
    strata!["run", program, "--", "abc"].run().success().prints("abc");
}

#[test]
fn what_is_not_supported_is_named() {
    let program = linux("refused").build();
    let run = |what| strata!["run", program, "--", what].run();
    let unknown = run("unknown").success().prints("1\n1\n");
    assert_eq!(unknown.stderr.matches("quotactl (60) is not supported").count(), 1, "{unknown}");
    run("privileged").exits(132).complains("--platform bare");
    run("pipe").exits(2).complains("an empty pipe, and nothing can end that wait");
}

#[test]
fn a_guest_cannot_open_the_memory_of_its_debugger() {
    let (program, scratch) = (linux("refused").build(), Scratch::new());
    std::os::unix::fs::symlink("/proc/self/mem", scratch.path("link")).unwrap();
    for path in ["/proc/self/mem".into(), scratch.path("link")] {
        assert_eq!(strata!["run", program, "--", "open", path].output(), "1\n");
    }
}

#[test]
fn replay_and_branches_leave_host_files_alone() {
    let source = "#include <stdio.h>\nint value = 'a';\nvoid mark(void) {}\n\
        int main(void) { int c = getchar(); FILE *log = fopen(\"log\", \"a\"); fputc(value, log); fclose(log); printf(\"%c%c\\n\", c, value); }";
    let (program, scratch) =
        (Guest::linux(Guest::text("append.c", source)).build(), Scratch::new());
    let script = "break main; continue; continue; reverse-continue; continue; reverse-continue; set value = 98; continue";
    debug(&program, script)
        .stdin("x")
        .current_dir(scratch.folder())
        .run()
        .success()
        .prints("xa")
        .prints("xb");
    assert_eq!(fs::read_to_string(scratch.path("log")).unwrap(), "a");
}

#[test]
fn files_that_cannot_run_say_why() {
    let (bytes, scratch) = (fs::read(dynamic("process").build()).unwrap(), Scratch::new());
    let fails = |name, contents: &[u8], cause| {
        strata!["run", scratch.write(name, contents)].run().exits(2).complains(cause)
    };
    fails("cut", &bytes[..2000], "truncated");
    fails("other", &[&bytes[..18], &[62, 0], &bytes[20..]].concat(), "x86-64");
    strata!["run", scratch.write("whole", &bytes), "--sysroot", scratch.folder()]
        .run()
        .exits(2)
        .complains("ld-linux-riscv64");
}

const BOARD: [&str; 4] = ["--memory", "rom:0x20000000:64K", "--memory", "ram:0x80000000:16K"];
const FIRMWARE_OUTPUT: &str = "booted\ntimer\nsoftware\ntimer\necho\n";

fn firmware(flags: &str) -> PathBuf {
    let guest = Guest::bare("tests/programs/bare/firmware.c")
        .flags("-O1 -march=rv32imac_zicsr -mabi=ilp32");
    guest.flags("-T tests/programs/bare/firmware.ld").flags(flags).build()
}

#[test]
fn firmware_runs_from_rom_as_an_elf_and_as_a_raw_image() {
    let (program, scratch) = (firmware(""), Scratch::new());
    let loader = format!("loader,file={},cpu-num=0", program.display());
    let qemu = tool![
        "qemu-system-riscv32",
        "-M",
        "virt",
        "-bios",
        "none",
        "-display",
        "none",
        "-serial",
        "stdio",
        "-device",
        loader
    ];
    assert_eq!(qemu.stdin("echo\n").output(), FIRMWARE_OUTPUT);
    assert_eq!(strata!["run", program].args(BOARD).stdin("echo\n").output(), FIRMWARE_OUTPUT);
    tool!["riscv64-unknown-elf-objcopy", "-O", "binary", program, scratch.path("image")].output();
    let raw = strata![
        "run",
        scratch.path("image"),
        "--load-address",
        "0x20000000",
        "--isa",
        "rv32imac_zicsr"
    ];
    assert_eq!(raw.args(BOARD).stdin("echo\n").output(), FIRMWARE_OUTPUT);
}

#[test]
fn a_bad_access_on_bare_metal_stops_and_names_its_address() {
    let program = firmware("-DTOUCH=0x40000010");
    let device = strata!["run", program, "--memory", "device:0x40000000:4K"].args(BOARD).run();
    assert_ne!(device.prints("booted").complains("0x40000010, a device").status, 0);
    strata!["run", program].args(BOARD).run().complains("store access fault at 0x40000010");
    strata!["run", firmware("-DTOUCH=0x20000000")]
        .args(BOARD)
        .run()
        .complains("store access fault at 0x20000000");
    strata!["run", program, "--memory", "ram:0x80000000:16K"]
        .run()
        .exits(2)
        .complains("0x20000000");
}

#[test]
fn htif_prints_and_gives_the_status() {
    for (target, status) in [
        ("-march=rv64gc -mabi=lp64d", 0),
        ("-march=rv32imac -mabi=ilp32", 0),
        ("-march=rv32imac -mabi=ilp32", 5),
    ] {
        let flags = format!("-O1 {target} -DSTATUS={status} -Wl,-Ttext=0x80000000,--no-relax");
        let program = Guest::bare("tests/programs/bare/htif.c").flags(&flags).build();
        strata!["run", program].run().exits(status).prints(">proxied\n");
    }
}
