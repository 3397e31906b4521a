//! A function that is called on its own finds what a linker, a loader and the C library would have
//! set up. Where the program can run whole, QEMU confirms the value.

use std::path::{Path, PathBuf};
use strata_tests::{Guest, strata, tool};

fn build(name: &str, text: &str, flags: &str) -> PathBuf {
    Guest::dynamic(Guest::text(name, text)).flags("-O1").flags(flags).build()
}

#[track_caller]
fn returns(program: &Path, function: &str, arguments: &str, expected: i32) {
    let printed = strata!["run", program, "--function", function, "--args", arguments].output();
    assert_eq!(printed.trim_end(), expected.to_string(), "{function} in {}", program.display());
}

#[track_caller]
fn exits_under_qemu(program: &Path, status: i32) {
    tool!["qemu-riscv64", "-L", Guest::SYSROOT, program].run().exits(status);
}

const INDIRECT: &str = r#"
static long by_shift(long x) { return x << 1; }
void *choose(void) { return by_shift; }
long doubled(long);
__asm__(".globl doubled; .type doubled, %gnu_indirect_function; .set doubled, choose");
__attribute__((noipa)) long odd(long x) { return doubled(x) | 1; }
int main(void) { return odd(20); }
"#;

#[test]
fn an_ifunc_is_the_function_that_its_chooser_picks() {
    for linking in ["-pie", "-static", "-shared -fPIC", "-c", "-static -nostdlib -e main"] {
        let program = build("indirect.c", INDIRECT, linking);
        returns(&program, "odd", "20", 41);
        returns(&program, "doubled", "20", 40);
    }
    exits_under_qemu(&build("indirect.c", INDIRECT, "-pie"), 41);
}

#[test]
fn the_c_library_and_constructors_have_started() {
    let text = r#"
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static char *greeting;
__attribute__((constructor)) static void greet(void) { puts("unseen"); greeting = strdup("hello"); }
__attribute__((noipa)) int uses_libc(int letter) {
    char *text = malloc(1 << 20), *more = malloc(200);
    errno = 0;
    strtol("99999999999999999999", 0, 10);
    sprintf(text, "%s %.1f", greeting, 2.5);
    return !!isalpha(letter) + toupper(letter) + strlen(strcpy(more, text)) + errno;
}
int main(void) { return uses_libc('a'); }
"#;
    for linking in ["-pie", "-no-pie -fno-pie", "-static"] {
        let program = build("started.c", text, linking);
        exits_under_qemu(&program, 109);
        returns(&program, "uses_libc", "97", 109);
    }
    returns(&build("started.c", text, "-shared -fPIC"), "uses_libc", "97", 109);
}

#[test]
fn thread_storage_works_in_every_access_model() {
    let text = "
__thread volatile long first = 5, second;
static __thread volatile int third = 7, fourth;
long both(long x) { second += x; fourth += 100; return first + second + third + fourth; }";
    for flags in [
        "-shared -fPIC",
        "-shared -fPIC -nostdlib",
        "-shared -fPIC -ftls-model=initial-exec",
        "-c",
        "-c -fPIC",
        "-c -fPIC -ftls-model=initial-exec",
        "-c -fPIC -march=rv32imac -mabi=ilp32",
    ] {
        returns(&build("slots.c", text, flags), "both", "30", 142);
    }
}

#[test]
fn packed_relocations_are_applied() {
    // More pointers than one bitmap covers, with a gap among them.
    let names: String =
        (0..150).map(|n| if n == 70 { "0,".into() } else { format!("\"{n}\",") }).collect();
    let text = format!(
        "static const char *const names[] = {{ {names} }};
        int last(int i) {{ return names[i] ? names[i][i < 10 ? 0 : i < 100 ? 1 : 2] - '0' : -1; }}"
    );
    let object = build("names.c", &text, "-c -fPIC -mno-relax");
    let library = Guest::with("ld.lld", object).flags("-shared --pack-dyn-relocs=relr").build();
    for (index, digit) in [("0", 0), ("63", 3), ("64", 4), ("70", -1), ("71", 1), ("149", 9)] {
        returns(&library, "last", index, digit);
    }
}

#[test]
fn alignment_padding_is_trimmed_as_the_linker_does() {
    let text = "
    .globl main
main:
    li a0, 1
    .balign 8
    addi a0, a0, 1
    j 1f
    .balign 16
first:
    add a0, a1, a2
    .balign 32
1:  lla a1, 1b
    lla a2, first
    sub a1, a1, a2
    add a0, a0, a1
    ret
";
    exits_under_qemu(&build("padded.s", text, "-pie"), 18);
    returns(&build("padded.s", text, "-c"), "main", "", 18);
}

const OUTSIDE: &str = "
extern long limit, table[];
extern __thread long own;
extern void hook(void) __attribute__((weak));
long sample(long);
long calls(long x) { return sample(x) + 1; }
long reads(long i) { return table[i] + limit; }
long reads_own(long x) { return own + x; }
long is_hooked(long x) { if (hook) hook(); return hook != 0; }";

#[test]
fn what_nothing_defines_is_named_or_null() {
    for flags in ["-c", "-c -fno-pic", "-shared -fPIC"] {
        let file = build("outside.c", OUTSIDE, flags);
        returns(&file, "is_hooked", "0", 0);
        for (function, name) in
            [("calls", "`sample`"), ("reads", "`table`"), ("reads_own", "`own`")]
        {
            let outcome = strata!["run", file, "--function", function, "--args", "0"].run();
            outcome.complains(name).complains("does not define");
        }
    }
}
