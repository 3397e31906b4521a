//! The source stratum of ELF files, against GDB on QEMU.

use std::path::{Path, PathBuf};

use serde_json::Value;
use strata_tests::target::Qemu;
use strata_tests::{Guest, Scratch, debug, strata, tool};

const SHAPES: &str = "tests/programs/debug/shapes.c";

fn gcc(flags: &str) -> PathBuf {
    Guest::linux(SHAPES).flags(flags).build()
}

/// What GDB prints for each command of a script.
fn ask_gdb(elf: &Path, script: &str) -> Vec<String> {
    let qemu = Qemu::user(&[&elf]);
    let connect = format!("target remote {}", qemu.socket.display());
    let commands = script.split(';').flat_map(|command| ["-ex", "echo @@", "-ex", command.trim()]);
    let gdb = tool!["gdb-multiarch", "-nx", "-batch", elf, "-ex", "set width 0", "-ex", connect];
    gdb.args(commands).run().stdout.split("@@").skip(1).map(str::to_owned).collect()
}

/// The same of strata, without the program's own output.
fn ask_strata(elf: &Path, script: &str) -> Vec<Value> {
    debug(elf, script).arg("--json").run().success().replies()
}

fn lines(reply: &Value) -> Vec<&str> {
    reply["blocks"].as_array().unwrap().iter().map(|line| line.as_str().unwrap()).collect()
}

/// A line of either's backtrace as `function file:line`.
fn frame(line: &str) -> String {
    let line = line.trim_end_matches(" (inlined)");
    let mut words = line.split_whitespace().skip(1);
    let function = words.find(|word| !word.starts_with("0x") && *word != "in").unwrap();
    let place = line.rsplit_once(" at ").map_or("", |(_, place)| place.rsplit('/').next().unwrap());
    format!("{function} {place}")
}

/// Makes each move in both, and compares the pc and the backtrace after it. Gives how many stops
/// there were up to the first that has no source.
#[track_caller]
fn compare_moves(elf: &Path, start: &str, moves: &[&str]) -> usize {
    let moves: String = moves.iter().map(|it| format!("; {it}; print/x $pc; backtrace")).collect();
    let script = format!("break {start}; continue; delete{moves}");
    let (theirs, ours) = (ask_gdb(elf, &script), ask_strata(elf, &script));
    let stops = theirs.chunks(3).zip(ours.chunks(3)).skip(1);
    let mut count = 0;
    for (theirs, ours) in stops.take_while(|(_, ours)| ours[0]["stratum"] == "source") {
        count += 1;
        let expected: Vec<_> = theirs[2].lines().map(frame).collect();
        let found: Vec<_> = lines(&ours[2]).into_iter().map(frame).collect();
        let pc = theirs[1].split_whitespace().last();
        assert_eq!((ours[1]["value"].as_str(), found), (pc, expected), "stop {count} in {elf:?}");
    }
    count
}

#[test]
fn steps_stop_where_gdbs_do_with_the_same_backtrace() {
    let builds = [
        gcc("-O0 -gdwarf-4"),
        gcc("-O2 -gdwarf-5"),
        Guest::clang(SHAPES, "-O0 -gdwarf-5").build(),
        Guest::clang(SHAPES, "-O2 -gdwarf-4").build(),
    ];
    for elf in builds {
        assert!(compare_moves(&elf, "main", &["step"; 115]) > 70);
    }
}

#[test]
fn next_finish_and_until_stop_where_gdbs_do() {
    assert_eq!(compare_moves(&gcc("-O2 -gdwarf-4"), "main", &["next"; 14]), 14);
    let moves = ["finish", "finish", "next", "finish", "until", "until", "advance 46", "next"];
    assert_eq!(compare_moves(&gcc("-O0 -gdwarf-5"), "clamp", &moves), moves.len());
}

#[test]
fn values_print_as_in_gdb() {
    let expressions = [
        "values",
        "*values@3",
        "grid",
        "grid[1][2]",
        "zeros",
        "fl",
        "s.color",
        "s.size",
        "/x s.size",
        "head->next->key",
        "head->name[1]",
        "*greeting",
        "greeting",
        "uw.u",
        "sizeof(struct shape)",
        "f * 2 - 5",
        "counter",
        "&values[3] - values",
        "(unsigned)s.size.w << 4",
        "BLUE",
    ];
    let prints: String = expressions.iter().map(|it| format!("; print {it}")).collect();
    let script = format!("break shapes.c:86; continue{prints}");
    for elf in [gcc("-O0 -gdwarf-5"), Guest::clang(SHAPES, "-O0 -gdwarf-4").build()] {
        let (theirs, ours) = (ask_gdb(&elf, &script), ask_strata(&elf, &script));
        assert_eq!(theirs.len(), ours.len());
        for (theirs, ours) in theirs.iter().zip(&ours).skip(2) {
            let expected = theirs.split_once(" = ").unwrap().1.trim();
            assert_eq!(ours["value"], expected, "{}", ours["command"]);
        }
    }
}

#[test]
fn optimised_variables_come_from_registers_callers_and_call_sites() {
    let script = "break scale; continue; backtrace; print v; up; print key; delete; \
                  break 68; continue; print result; print factor";
    let replies = ask_strata(&gcc("-O2 -gdwarf-5"), script);
    assert!(lines(&replies[2])[0].ends_with("scale (v=<optimized out>) at shapes.c:29 (inlined)"));
    let values = [3, 5, 9, 10].map(|index| replies[index]["value"].as_str().unwrap());
    assert_eq!(values, ["<optimized out>", "1", "18.0", "1.5"]);
}

#[test]
fn steps_back_pass_through_every_stop_of_the_steps_forwards() {
    for elf in [gcc("-O0 -gdwarf-5"), gcc("-O2 -gdwarf-5")] {
        for (motion, count) in [("step", 50), ("next", 12)] {
            let there = format!("; {motion}").repeat(count);
            let back = format!("; reverse-{motion}").repeat(count + 10);
            let replies = ask_strata(&elf, &format!("start{there}{back}"));
            let stop = |reply: &Value| (reply["tick"].as_u64(), reply["line"].as_u64());
            let mut back = replies[count + 1..].iter().map(stop);
            for forwards in replies[1..count].iter().rev().map(stop) {
                assert!(back.any(|it| it == forwards), "{motion} missed {forwards:?} in {elf:?}");
            }
        }
    }
}

#[test]
fn locations_frames_and_listings_are_spelt_as_in_gdb() {
    let script = "break shapes.c:fib if n == 1; continue; backtrace full 2; frame 2; print n; \
                  list; list -; tbreak +2; delete 1; continue; x/2gd &grid; x; print s = 0";
    let replies = debug(gcc("-O0 -gdwarf-5"), script).arg("--json").run().exits(1).replies();
    let frames = lines(&replies[2]);
    assert!(frames[0].contains("fib (n=1)") && frames[1].starts_with("      a = "), "{frames:?}");
    assert_eq!(replies[4]["value"], "3");
    assert!(
        lines(&replies[5])[5].starts_with("=> 45") && lines(&replies[6])[9].starts_with("   39")
    );
    assert_eq!(replies[9]["line"], 47);
    assert!(lines(&replies[11])[0].ends_with(&format!("<grid+16>:  {}", 6u64 << 32 | 5)));
    assert!(replies[12]["error"].as_str().unwrap().contains("`s`"));
}

#[test]
fn a_callers_variables_types_and_mixed_listings_can_be_asked_for() {
    let script = "break clamp; continue; print main::values[2]; set v <<= 2; print v; \
                  ptype enum color; disassemble/rs add; info variables greet; info source";
    let replies = ask_strata(&gcc("-O0 -gdwarf-5"), script);
    assert_eq!([&replies[2]["value"], &replies[4]["value"]], ["7", "12"]);
    assert_eq!(replies[5]["blocks"][0]["rows"][2], serde_json::json!(["BLUE", "6"]));
    let listing = lines(&replies[6]);
    assert!(listing[0].starts_with("shapes.c:18  static int add"), "{listing:?}");
    assert!(listing.last().unwrap().ends_with("ret  # 8082"), "{listing:?}");
    assert_eq!(replies[7]["blocks"][0]["rows"][0][1], "greeting");
    assert!(replies[8]["title"].as_str().unwrap().ends_with(SHAPES));
}

#[test]
fn a_program_with_shared_libraries_steps_over_them() {
    let elf = Guest::dynamic(SHAPES).build();
    let script = "break push; continue; step; step; break compare; delete 1; continue; backtrace";
    let replies = strata![elf, "--sysroot", Guest::SYSROOT].batch(script).json();
    assert_eq!([&replies[2]["line"], &replies[3]["line"]], [36, 29]);
    assert_eq!(frame(lines(&replies[7]).last().unwrap()), "main shapes.c:83");
}

#[test]
fn names_are_demangled() {
    let code = "namespace geometry { struct Box { int side; int area(); };\n\
                int Box::area() {\nreturn side * side;\n} }\n\
                int main() { geometry::Box box = {3}; return box.area(); }\n";
    let elf = Guest::clang(Guest::text("box.cpp", code), "-fno-exceptions").build();
    let replies = ask_strata(&elf, "break geometry::Box::area; continue; backtrace; print *this");
    assert_eq!(frame(lines(&replies[2])[0]), "geometry::Box::area box.cpp:3");
    assert_eq!(replies[3]["value"], "{side = 3}");
}

#[test]
fn a_stripped_program_is_debugged_at_the_machine_stratum() {
    let (elf, scratch) = (gcc("-O2 -gdwarf-5"), Scratch::new());
    let stripped = scratch.path("stripped");
    tool!["riscv64-linux-gnu-strip", elf, "-o", stripped].output();
    let named = ask_strata(&elf, "break fib; continue; delete; finish");
    let (entry, back) = (named[1]["pc"].as_str().unwrap(), named[3]["pc"].as_str().unwrap());
    let script = format!("break *{entry}; continue; delete; finish; reverse-next; step");
    let replies = ask_strata(&stripped, &script);
    assert_eq!(
        [&replies[1]["stratum"], &replies[3]["pc"], &replies[5]["pc"]],
        ["machine", back, entry]
    );
}

#[test]
fn a_watchpoint_follows_a_pointer_that_is_null_at_first() {
    let text = "struct node { long v; } one = {7}, two = {1}, *head;\n\
                int main(void) { head = &one; head->v = 8; head = &two; head->v = 9; }\n";
    let elf = Guest::linux(Guest::text("pointee.c", text)).build();
    let replies = ask_strata(&elf, "watch head->v; continue; continue; continue; continue");
    let values = [1, 2, 3, 4].map(|index| replies[index]["new"].as_str().unwrap());
    assert_eq!(values, ["7", "8", "1", "9"]);

    let replies = ask_strata(&elf, "watch head; continue; delete; watch head->v > 8; continue");
    assert_eq!(replies[4]["new"], "1");
}

#[test]
fn a_function_that_left_by_a_tail_call_is_in_the_backtrace() {
    let text = "volatile int sink;\n\
                __attribute__((noipa)) void emit(int w) { sink = w; }\n\
                __attribute__((noipa)) void load(int v) { emit(v * 3); }\n\
                int main(int argc, char **argv) { load(argc);\n return 0; }\n";
    for flags in ["-O2 -gdwarf-4", "-O2 -gdwarf-5"] {
        let elf = Guest::linux(Guest::text("tail.c", text)).flags(flags).build();
        let replies = ask_strata(&elf, "break emit; continue; backtrace; finish");
        let frames: Vec<_> = lines(&replies[2]).into_iter().map(frame).collect();
        assert_eq!(frames, ["emit tail.c:2", "load tail.c:3", "main tail.c:4"]);
        assert_eq!(replies[3]["line"], 5);
    }
}

#[test]
fn finish_leaves_a_trap_handler_for_the_code_that_it_interrupted() {
    let text = ".globl _start\n_start: la t0, handler\n csrw mtvec, t0\n jal idle\n\
                trapping: ecall\nafter: nop\n ebreak\nidle: ret\n.balign 4\n\
                .type handler, @function\nhandler: csrr t1, mepc\n addi t1, t1, 4\n\
                csrw mepc, t1\n mret\n.size handler, . - handler\n";
    let flags = "-nostdlib -march=rv64g -mabi=lp64d -Wl,-Ttext=0x80000000";
    let elf =
        Guest::with("riscv64-unknown-elf-gcc", Guest::text("handler.S", text)).flags(flags).build();
    for (motion, place) in [("finish", "after"), ("reverse-finish", "trapping")] {
        let script = format!("break handler; continue; stepi; delete; {motion}");
        let replies = debug(&elf, &script).args(["--platform", "bare"]).json();
        assert_eq!(replies[4]["function"], place);
    }
}
