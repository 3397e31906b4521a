//! Outputs replace no input, and a recording holds and shows nothing that it should not.

use std::fs;
use std::path::PathBuf;
use strata_tests::{Invocation, Scratch, debug, repository, strata, tool};

fn compile(scratch: &Scratch, text: &str) -> PathBuf {
    let (source, program) = (scratch.write("p.c", text), scratch.path("p"));
    tool!["riscv64-linux-gnu-gcc", "-g", "-static", source, "-o", program].output();
    program
}

#[track_caller]
fn spares(scratch: &Scratch, file: &str, command: Invocation, cause: &str) {
    let before = fs::read(scratch.path(file)).unwrap();
    let outcome = command.current_dir(scratch.folder()).run();
    assert_eq!(fs::read(scratch.path(file)).unwrap(), before, "{file} was replaced");
    let said = outcome.stdout + &outcome.stderr;
    assert!(outcome.status != 0 && said.contains(cause), "{said}");
}

#[test]
fn no_output_replaces_an_input_under_any_name() {
    let scratch = Scratch::new();
    let input = scratch.write("input", fs::read(repository("examples/abs.tril")).unwrap());
    fs::hard_link(&input, scratch.path("hard")).unwrap();
    std::os::unix::fs::symlink("input", scratch.path("soft")).unwrap();
    for name in ["./input", "hard", "soft"] {
        for command in [
            strata!["compile", "input", "-o", name],
            strata!["prove", "input", "--ensures", "true", "--certificate", name],
            debug("input", &format!("save {name}")),
            debug("input", &format!("break *$pc; save breakpoints {name}")),
        ] {
            spares(&scratch, "input", command, "is an input");
        }
    }
}

#[test]
fn no_output_replaces_source_or_a_program_that_it_never_read() {
    let scratch = Scratch::new();
    compile(&scratch, "int main(void) { return 0; }");
    scratch.write("notes.txt", "mine");
    let abs = repository("examples/abs.tril");
    spares(&scratch, "p.c", strata!["compile", abs, "-o", "p.c"], "is source code");
    spares(&scratch, "p", strata!["compile", abs, "-o", "p"], "is a program");
    spares(&scratch, "notes.txt", debug(&abs, "save notes.txt"), "is not a recording");
    for _ in 0..2 {
        strata!["compile", abs, "-o", scratch.path("abs.o")].output();
        debug(&abs, "save run.strata").current_dir(scratch.folder()).output();
    }
}

#[test]
fn a_debugged_program_gets_only_the_usual_variables_and_those_named() {
    let scratch = Scratch::new();
    let program = compile(
        &scratch,
        "#include <stdio.h>\nint main(int n, char **a, char **e) { while (*e) puts(*e++); }",
    );
    let seen = |command: Invocation| command.env("TOKEN", "secret").env("TZ", "UTC").output();
    let plain = seen(debug(&program, "continue"));
    assert!(plain.contains("TZ=UTC") && !plain.contains("TOKEN"), "{plain}");
    assert!(seen(debug(&program, "continue").args(["--env", "TOKEN"])).contains("TOKEN=secret"));
    assert!(seen(debug(&program, "continue").arg("--env-all")).contains("TOKEN=secret"));
    assert!(seen(strata!["run", program]).contains("TOKEN=secret"));
}

#[test]
fn a_recording_takes_only_source_and_shows_only_what_it_took() {
    let scratch = Scratch::new();
    let notes = scratch.write("notes.txt", "private\n");
    std::os::unix::fs::symlink(&notes, scratch.path("link.h")).unwrap();
    let folder = scratch.folder().display();
    let text = format!(
        "int main(void) {{ return 0; }} // public\n#line 1 \"{folder}/notes.txt\"\nvoid f(void) {{}}\n\
         #line 1 \"{folder}/link.h\"\nvoid g(void) {{}}\n"
    );
    let program = compile(&scratch, &text);
    let saved = debug(program, "save ~/run.strata").env("HOME", scratch.folder()).output();
    assert!(saved.contains(&format!("source files: {folder}/p.c\n")), "{saved}");
    let list = |what| debug(scratch.path("run.strata"), &format!("list {what}")).run().stdout;
    assert!(list("main").contains("public"));
    assert!(!list("f").contains("private") && !list("g").contains("private"));
}

#[test]
fn saved_breakpoints_set_themselves_again() {
    let scratch = Scratch::new();
    let program =
        compile(&scratch, "int g;\nvoid f(int n) {\n  g = n;\n}\nint main(void) { f(1); f(2); }");
    let script = "break f if n == 2; tbreak 3; disable 2; watch g; save breakpoints b.txt";
    debug(&program, script).current_dir(scratch.folder()).output();
    let saved = fs::read_to_string(scratch.path("b.txt")).unwrap();
    assert_eq!(saved, "break f if n == 2\ntbreak p.c:3\ndisable $bpnum\nwatch g\n");
    let stops = debug(&program, &format!("{saved}continue; continue")).json();
    assert_eq!((&stops[4]["id"], &stops[5]["id"]), (&3.into(), &1.into()));
}
