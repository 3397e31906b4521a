//! Where moves stop, scripts, calls, and questions about all of history.

use std::path::{Path, PathBuf};

use serde_json::Value;
use strata_tests::{Guest, Scratch, debug, repository, strata, tool};

/// A program of tests/programs/control. In a script, `@NAME` is its line that ends with `// NAME`.
pub struct Marked {
    pub elf: PathBuf,
    name: &'static str,
    text: String,
}

impl Marked {
    pub fn new(name: &'static str, build: impl FnOnce(PathBuf) -> Guest) -> Self {
        let source = repository("tests/programs/control").join(name);
        let text = std::fs::read_to_string(&source).unwrap();
        Self { elf: build(source).build(), name, text }
    }

    pub fn of(name: &'static str) -> Self {
        Self::new(name, Guest::linux)
    }

    fn marks(&self) -> impl Iterator<Item = (u64, &str)> {
        (1..)
            .zip(self.text.lines())
            .filter_map(|(line, text)| Some((line, text.rsplit_once("// ")?.1)))
    }

    pub fn script(&self, script: &str) -> String {
        let place = |script: String, (line, mark)| {
            script.replace(&format!("@{mark}"), &format!("{}:{line}", self.name))
        };
        self.marks().fold(script.to_owned(), place)
    }

    fn replies(&self, script: &str) -> Vec<Value> {
        debug(&self.elf, &self.script(script))
            .args(["--json", "--sysroot", Guest::SYSROOT])
            .run()
            .success()
            .replies()
    }

    /// Each value that is printed, and the mark, function or reason of each stop.
    pub fn story(&self, replies: &[Value]) -> String {
        let word = |reply: &Value| {
            let mark =
                self.marks().find(|mark| reply["file"] == self.name && reply["line"] == mark.0);
            let function =
                reply["function"].as_str().and_then(|name| name.split(['+', '(']).next());
            match reply["reason"].as_str() {
                Some("exited") => Some("exit".to_owned()),
                Some(_) => Some(mark.map(|mark| mark.1).or(function).unwrap_or("?").to_owned()),
                None => reply["value"].as_str().map(str::to_owned),
            }
        };
        replies.iter().filter_map(word).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn check(&self, script: &str, expected: &str) -> Vec<Value> {
        let replies = self.replies(script);
        assert_eq!(self.story(&replies), expected, "{script}");
        replies
    }

    fn transcript(&self, script: &str) -> String {
        debug(&self.elf, &self.script(script)).output()
    }
}

pub fn plugin() -> PathBuf {
    Guest::dynamic("tests/programs/control/plugin.c").flags("-shared -fPIC").build()
}

/// What stands between `<` and `>` on lines that begin so.
fn bracketed(text: &str) -> String {
    let lines = text.lines().filter_map(|line| line.strip_prefix('<')?.strip_suffix('>'));
    lines.collect::<Vec<_>>().join(", ")
}

#[test]
fn next_and_finish_stop_where_a_longjmp_lands() {
    for program in [Marked::of("leaving.c"), Marked::new("leaving.c", Guest::dynamic)] {
        program.check(
            "tbreak @jumps; c; next; next; reverse-next; reverse-next",
            "jumps landing summing landing jumps",
        );
        let replies = program.check(
            "tbreak @inside; c; finish; tbreak parse; c; finish",
            "inside landing parse landing",
        );
        assert_eq!(replies[2]["notes"][0], "returned 5");
        assert_eq!(
            replies[5]["notes"],
            serde_json::json!(["the call was left by longjmp or an exception"])
        );
    }
}

#[test]
fn next_stops_where_an_exception_lands_and_catchpoints_see_both_its_ends() {
    let program = Marked::new("throwing.cc", |source| {
        Guest::with("riscv64-linux-gnu-g++", source).flags("-g")
    });
    program.check("tbreak @inside; c; next; next; p stage", "inside throws landing 2");
    program.check(
        "catch throw; catch catch; c; p stage; c; p stage",
        "__cxa_throw 1 __cxa_begin_catch 2",
    );
}

#[test]
fn finish_leaves_generated_code_in_both_directions() {
    let start = "tbreak @generated; c; tbreak *(long)code + 16; c";
    let program = Marked::of("leaving.c");
    program.check(&format!("{start}; finish; p $a0"), "generated ? last 4021");
    program.check(&format!("{start}; reverse-finish; p $a0"), "generated ? generated 21");
}

#[test]
fn a_watchpoint_ends_with_its_variable() {
    let program = Marked::of("leaving.c");
    let replies = program
        .check("tbreak @live; break @last; c; watch total; c; c; c", "live changed main last");
    assert_eq!(replies[5]["reason"], "watchpoint-ended");
    program.check("tbreak @live; c; watch -l total; c; c", "live changed other");
    program.check("tbreak @changed; c; watch n; rc; rc", "changed sum summing");
}

#[test]
fn until_passes_deeper_calls_and_advance_does_not() {
    let program = Marked::of("leaving.c");
    program.check("tbreak @descending; c; until @ascending; p depth", "descending ascending 3");
    program.check("tbreak @descending; c; advance @ascending; p depth", "descending ascending 0");
}

#[test]
fn steps_pass_over_signal_handlers_in_both_directions() {
    let program = Marked::of("signals.c");
    program
        .check("tbreak @raises; c; next; p sum; reverse-next; p sum", "raises after 27 raises 0");
    program
        .check("tbreak @faults; c; step; p sum; reverse-step; p sum", "faults last 1077 faults 77");
    program.check(
        "tbreak @raises; c; tbreak add; next; reverse-finish; p sum",
        "raises handler raises 0",
    );
}

#[test]
fn signals_stop_and_pass_as_they_are_told() {
    let program = Marked::of("signals.c");
    let script = "handle SIGPROF stop; handle USR1 nopass; catch signal SIGSEGV; break @last; c; p sum; c; p sum; c; p sum; rc; rc";
    program.check(script, "raises 0 faults 67 last 1067 faults raises");
    program.check("tbreak @raises; break @last; c; signal SIGUSR1; p sum", "raises last 1087");
    program.check("tcatch signal PROF; break @last; c; signal 0; p sum", "raises last 1050");
}

#[test]
fn a_system_call_is_caught_before_its_effect() {
    let program = Marked::of("calls.c");
    let script = "catch syscall getrandom if $a1 == 8 && $a0 == &seed; c; p seed; c; rc; p seed";
    program.check(script, "getrandom 4 exit getrandom 4");
}

#[test]
fn a_breakpoint_waits_for_dlopen() {
    let (program, plugin) = (Marked::new("host.c", Guest::dynamic), plugin());
    let script = "set breakpoint pending on; break primitive; break plugin.c:4; catch load plugin; c; c; c; run";
    let replies =
        strata!["debug", program.elf, "--sysroot", Guest::SYSROOT, "--", plugin].batch(script);
    let text = replies.output();
    let stops: Vec<_> = text.lines().filter(|line| line.starts_with("tick")).collect();
    let expected = [
        "catchpoint 3: loaded",
        "plugin.c:3: breakpoint 1",
        "plugin.c:4: breakpoint 2",
        "catchpoint 3",
    ];
    assert!(
        stops.len() == 4 && stops.iter().zip(expected).all(|(stop, it)| stop.contains(it)),
        "{text}"
    );
}

#[test]
fn hits_can_be_ignored_printed_and_scripted() {
    let program = Marked::of("machine.c");
    program.check("break push; ignore 1 2; c; p value; c; p value", "pushing 7 pushing 5");
    program.check("rbreak ^p(ush|op)$; ignore 2 9; c; c", "pop pop");
    let script = r#"break push if value < 7; commands; silent; printf "<%ld>\n", value; continue; end
        dprintf pop,"<pop %d>\n", machine.depth; tbreak @finished; commands; echo <done>\n; end; continue"#;
    assert_eq!(bracketed(&program.transcript(script)), "3, 4, pop 2, pop 1, 5, pop 2, pop 1, done");
    let over = program.transcript(r#"dprintf push,"<%ld>\n", value; tbreak @dispatch; c; next"#);
    assert!(bracketed(&over) == "3" && over.contains("pc < 5"), "{over}");
}

#[test]
fn scripts_have_loops_conditions_and_commands_of_their_own() {
    let (program, folder) = (Marked::of("machine.c"), Scratch::new());
    let script = "\u{feff}define ops\n\tset $i = 0\n  while 1\n    if $i == $arg0\n      loop_break\n    else\n      # a comment\n\n      \
        printf \"<%d of %d>\\n\", program[$i].operand, $argc\n    end\n    set $i = $i + 1\n  end\nend\n\
        document ops\nif in doubt\nend\nops (1 + 1)\n";
    let file = folder.write("script", script.replace('\n', "\r\n"));
    assert_eq!(
        bracketed(&program.transcript(&format!("source {}; ops 1 x", file.display()))),
        "3 of 1, 4 of 1, 3 of 2"
    );
    for (script, cause) in [
        ("while 1; echo x", "`end` is missing"),
        ("define again; again; end; again", "nested more than"),
        ("define step; end", "strata's own"),
        (r#"printf "%d %d", 1"#, "takes 2 arguments"),
        (r#"printf "%n", 1"#, "not a format"),
        ("loop_break", "not inside"),
    ] {
        debug(&program.elf, script).run().exits(1).complains(cause);
    }
}

#[test]
fn printf_prints_what_the_c_library_does() {
    let format = r#""<%5d|%-5d|%05d|%+d|%.3d|%u|%hhd|%lx|%#x|%#o|%X|%c|%8.2s|%%|%f|%08.2f|%e|%g|%g|%g|%G>\n""#;
    let arguments = r#"42, 42, -42, 7, 7, -1, 200, -1L, 255, 8, 255, 65, "abc", 0.1, -1.125, 12345.678, 100000.0, 1000000.0, 0.00001234, 0.5"#;
    let source = Guest::text(
        "formats.c",
        &format!(
            "#include <stdio.h>\nint main(void) {{ printf({format}, {arguments}); return 0; }}"
        ),
    );
    let elf = Guest::linux(source).build();
    let expected = tool!["qemu-riscv64", elf].output();
    assert_eq!(
        debug(&elf, &format!("printf {format}, {}", arguments.replace('L', ""))).output(),
        expected
    );
}

#[test]
fn a_call_has_a_result_and_leaves_no_trace() {
    let program = Marked::of("calls.c");
    let script = r#"break @after; c; p scale(1.5, 3); p turn(three).c; p many(1,2,3,4,5,6,7,8,9,10); p length("four"); p bump() + bump(); p count; when"#;
    let replies = program.check(script, "after 4.5 1 1091 4 3 0 after");
    assert_eq!(
        (&replies[1]["tick"], &replies[8]["branch"]),
        (&replies[8]["tick"], &Value::from(0))
    );
    program.check(r#"break length if (int)strlen(text) == 3; c; p text[0] + 0"#, "length 98");
    debug(&program.elf, "start; call crash(); continue")
        .run()
        .exits(1)
        .complains("SIGSEGV")
        .prints("exited with status 0");
}

fn column(reply: &Value, key: &str) -> String {
    let rows = reply["rows"].as_array().unwrap().iter();
    rows.map(|row| row[key].as_str().unwrap_or("-")).collect::<Vec<_>>().join(" ")
}

#[test]
fn history_lists_the_whole_run_and_does_not_move() {
    let script = "tbreak pop; c; history calls pop; history calls push if value > 4; history writes top
        history writes machine.stack[0]; history @dispatch pc * 2; history syscalls write exit_group; when";
    let replies = Marked::of("machine.c").replies(script);
    assert_eq!(column(&replies[2], "value"), "4 3 5 7");
    assert_eq!(column(&replies[3], "what"), "push(value=7) push(value=5) push(value=35)");
    assert_eq!(column(&replies[4], "value"), "3 4 7 5 35");
    assert_eq!(column(&replies[5], "what"), ["push at machine.c:14"; 3].join(" "));
    assert_eq!(column(&replies[6], "value"), "0 2 4 6 8");
    assert_eq!(column(&replies[7], "what"), r#"write(1, "result 35\n", 10) exit_group(35)"#);
    assert_eq!(column(&replies[7], "value"), "10 -");
    assert_eq!(replies[1]["tick"], replies[8]["tick"]);
    assert_eq!(
        column(&Marked::of("leaving.c").replies("history calls walk")[0], "value"),
        "4 3 2 1"
    );
}

#[test]
fn a_long_history_is_searched_in_two_halves_with_no_seam() {
    let text = "volatile long spins;
        long work(long n) { for (long i = 0; i < 8000000; i++) spins++; return n * n; }
        int main(void) { for (long n = 1; n <= 7; n++) work(n); }";
    let elf = Guest::linux(Guest::text("halves.c", text)).flags("-Og").build();
    let replies = debug(&elf, "continue; history calls work").json();
    assert!(replies[0]["tick"].as_u64() > Some(1 << 28));
    assert_eq!(column(&replies[1], "value"), "1 4 9 16 25 36 49");
}

#[test]
fn two_machines_find_each_of_many_rows_once() {
    let text = "volatile long spins, last;
        long work(long n) { for (long i = 0; i < 2000; i++) spins++; last = n; return n + 1; }
        long all(long n) { for (long i = 0; i < n; i++) work(i); return n; }
        int main(void) { all(6000); }";
    let elf = Guest::linux(Guest::text("many.c", text)).flags("-Og").build();
    let replies = debug(&elf, "continue; history calls work; history writes last").json();
    let counted = |from: u64| Vec::from_iter((from..from + 6000).map(|n| n.to_string())).join(" ");
    assert!(column(&replies[1], "value") == counted(1));
    assert!(column(&replies[2], "value") == counted(0));
}

/// A run with no end, in which `work` is called three times.
pub fn endless_after_three_calls() -> PathBuf {
    let text = "long work(long n) { return n * 111; }
        int main(void) { for (long n = 1; n <= 3; n++) work(n); for (;;); }";
    Guest::linux(Guest::text("endless.c", text)).build()
}

#[test]
fn rows_are_printed_while_the_search_goes_on() {
    let search = debug(endless_after_three_calls(), "history calls work").spawn();
    search.wait_for("333");
    search.signal("INT");
    let output = search.wait().stdout;
    assert_eq!(output.matches("work(n=").count(), 3, "{output}");
    assert!(output.ends_with("interrupted: there may be more\n"), "{output}");
}

#[test]
fn system_calls_show_their_paths_and_what_was_read() {
    let text = r#"#include <fcntl.h>
        #include <unistd.h>
        int main(void) { char text[99]; read(0, text, 99); return open("/no/such", O_RDONLY) > 0; }"#;
    let (elf, scratch) = (Guest::linux(Guest::text("reads.c", text)).build(), Scratch::new());
    let session = debug(&elf, "history syscalls read openat");
    let replies = session.arg("--stdin").arg(scratch.write("input", "hi\n")).json();
    let calls = r#"read(0, "hi\n", 99) openat(AT_FDCWD, "/no/such", 0, 0)"#;
    assert_eq!(column(&replies[0], "what"), calls);
    assert_eq!(column(&replies[0], "value"), "3 -2 ENOENT");
}

#[test]
fn confirmations_and_lists_have_their_data_beside_their_text() {
    let script =
        "break push if value > 4; ignore 1 2; info breakpoints; bookmark here; info bookmarks
        list @dispatch; x/2dw &top; x/i main; info branches";
    let program = Marked::of("machine.c");
    let replies = program.replies(script);
    assert_eq!(replies[0]["breakpoint"]["condition"], "value > 4");
    assert!(replies[0]["message"].as_str().unwrap().starts_with("breakpoint 1: "));
    assert_eq!(replies[2]["breakpoints"][0]["ignored"], 2);
    assert_eq!(replies[2]["blocks"][0]["rows"][0][0], "1");
    assert_eq!(replies[4]["bookmarks"][0]["name"], "here");
    let line = &replies[5]["lines"][5];
    assert!(line["text"].as_str().unwrap().ends_with("// dispatch"), "{line}");
    assert_eq!(replies[6]["memory"][0]["symbol"], "top");
    assert_eq!(replies[6]["memory"][0]["values"][0], "0");
    assert_eq!(replies[7]["memory"][0]["symbol"], "main");
    assert_eq!(replies[8]["branches"][0]["current"], true);
}

fn incbin(name: &str, path: &Path) -> String {
    format!(r#".balign 8; {name}: .incbin \"{}\"; {name}_end:"#, path.display())
}

#[test]
fn code_that_is_registered_through_the_jit_interface_has_source() {
    let method = "long method(long (*runtime)(long), long receiver) {\nvolatile long spill[40];\nspill[0] = receiver;\nreturn runtime(receiver) + spill[0];\n}";
    let method = Guest::linux(Guest::text("method.c", method))
        .flags("-O1 -nostdlib -Wl,-Ttext=0x20000000,-e,0")
        .build();
    let code = method.with_extension("bin");
    tool!["riscv64-linux-gnu-objcopy", "-O", "binary", "-j", ".text", method, code].output();
    let host = format!(
        r#"#include <string.h>
        #include <sys/mman.h>
        __asm__(".data; {} {} .text");
        extern char elf[], elf_end[], code[], code_end[];
        struct entry {{ struct entry *next, *previous; char *file; unsigned long size; }} entry;
        struct {{ unsigned version, action; struct entry *relevant, *first; }} __jit_debug_descriptor = {{1}};
        void __jit_debug_register_code(void) {{}}
        long allocate(long size) {{ return size * 2; }}
        int main(void) {{
            char *zone = mmap((void *)0x20000000, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
            memcpy(zone, code, code_end - code);
            entry = (struct entry){{.file = elf, .size = elf_end - elf}};
            __jit_debug_descriptor.first = &entry;
            __jit_debug_register_code();
            return ((long (*)(void *, long))zone)(allocate, 20);
        }}"#,
        incbin("elf", &method),
        incbin("code", &code)
    );
    let elf = Guest::linux(Guest::text("jit.c", &host)).build();
    let script =
        "set breakpoint pending on; break method; break allocate; c; c; up; p spill[0]; up";
    debug(&elf, script)
        .run()
        .success()
        .prints("breakpoint 1\n")
        .prints("method.c:4")
        .prints("spill[0] = 20")
        .prints("in main");
}

#[test]
fn a_backtrace_passes_through_generated_code_that_nothing_describes() {
    let program = Marked::of("leaving.c");
    for (stop, generated) in [("@parsed", 1), ("*(long)code + 16", 0)] {
        let text =
            program.transcript(&format!("tbreak @generated; c; tbreak {stop}; c; backtrace"));
        let frames: Vec<_> = text.lines().filter(|line| line.starts_with('#')).collect();
        assert!(
            frames.len() == generated + 2
                && frames[generated + 1].contains(&program.script("main at @generated")),
            "{text}"
        );
    }
}

#[test]
fn generated_code_has_the_names_of_a_jitdump() {
    let text = r#"#include <fcntl.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            unsigned *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), header[10] = {0x4A695444, 1, 40};
            struct { unsigned kind, size; long time, ids, mapping, address, length, index; char name[8]; unsigned code[2]; }
                load = {0, sizeof load, 0, 0, (long)code, (long)code, 8, 0, "method"};
            int file = open("jit-1.dump", O_CREAT | O_RDWR, 0600);
            write(file, header, 40), mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0), write(file, &load, sizeof load);
            ((void (*)(void))code)();
        }"#;
    let (elf, folder) = (Guest::linux(Guest::text("dumping.c", text)).build(), Scratch::new());
    debug(elf, "continue").current_dir(folder.folder()).run().success().prints(" in method: ");
}
