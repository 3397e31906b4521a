//! Soundness: small programs are mutated at random, and no SAFE may be contradicted by QEMU.
//!
//! `STRATA_MUTANTS` and `STRATA_SEED` make a longer or a different run.

use std::fmt::Write;

use strata_tests::{Guest, strata, tool};

/// The body of `long f(long a, long b)`, a precondition, and a postcondition that reads the same in
/// C. `ROUND` marks each loop and recursion. With no postcondition the claim is termination, and the
/// state has 16 bits, so a run that outlasts the oracle's fuel never ends.
const ORIGINALS: [(&str, &str, Option<&str>); 10] = [
    (
        "long s = 0 ; for ( long i = 0 ; i < a ; i += 1 ) { s += 2 ; ROUND(s) ; } return s ;",
        "a >= 0",
        Some("result >= 0 || a > 1000"),
    ),
    (
        "while ( a > 0 ) { a -= 1 ; b += 1 ; ROUND(b) ; } return b ;",
        "a >= 0",
        Some("result == a + b"),
    ),
    (
        "long k = 0 ; for ( ; a > 0 ; a -= 1 ) { k = k >= 7 ? 0 : k + 1 ; ROUND(k) ; } return k ;",
        "1",
        Some("0 <= result && result <= 8"),
    ),
    (
        "while ( a >= b ) { a -= b ; ROUND(a) ; } return a ;",
        "a >= 0 && b > 0",
        Some("result <= b"),
    ),
    (
        "if ( a <= 0 ) return 0 ; ROUND(a) ; long r = SELF( a - 1 , b ) ; ROUND(r) ; return r + 1 ;",
        "0 <= a && a <= 1000",
        Some("0 <= result && result <= a + 1"),
    ),
    (
        "for ( long i = 0 ; i < a ; i += 1 ) { CELL( i ) = b ; ROUND(i) ; } return CELL( 24 ) ;",
        "a <= 23",
        Some("result == 0"),
    ),
    (
        "CELL( a & 7 ) = 5 ; CELL( 8 + ( b & 7 ) ) = 6 ; CELL( 9 ) = 1 ; return CELL( a & 7 ) ;",
        "1",
        Some("result >= 5"),
    ),
    (
        "int s = a ; for ( int i = 0 ; i <= b ; i += 1 ) { if ( s < i ) s = i ; ROUND(s) ; } return s ;",
        "-50 <= a && a <= 1000 && 0 <= b && b <= 1000",
        Some("result >= a && result + 1 >= b"),
    ),
    (
        "unsigned char i = a , n = b ; while ( i < n ) { i += 1 ; ROUND(i) ; } return i ;",
        "1",
        None,
    ),
    (
        "unsigned char x = a , y = b ; while ( x > 0 ) { if ( y > 0 ) y -= 1 ; else x -= 1 , y = 3 ; ROUND(y) ; } return x ;",
        "1",
        None,
    ),
];

const ALTERNATIVES: [&[&str]; 4] = [
    &["<", "<=", ">", ">=", "!=", "=="],
    &["+", "-", "&", "|"],
    &["+=", "-=", "^="],
    &["0", "1", "2", "3", "5", "6", "7", "8", "9", "24"],
];

/// The oracle runs each function on a grid of inputs, with fuel, and prints those that it refutes.
const PRELUDE: &str = r#"
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
static jmp_buf out;
static long fuel;
long cells[64];
#ifdef ORACLE
#define ROUND(v) if (--fuel < 0) longjmp(out, 1)
#define CELL(i) cells[(unsigned long)(i) < 64 ? (i) : (longjmp(out, 1), 0)]
#else
#define ROUND(v) __asm__ volatile("" : "+r"(v))
#define CELL(i) ((volatile long *)cells)[i]
#endif
static const long inputs[] = {-3, -1, 0, 1, 2, 3, 4, 6, 7, 8, 9, 14, 22, 23, 255, 1000};
#define TRY(f, requires, ensures, must_end) \
    for (volatile int n = 0; n < 256; n++) { \
        long a = inputs[n / 16], b = inputs[n % 16]; \
        if (!(requires)) continue; \
        memset(cells, 0, sizeof cells); \
        fuel = must_end ? 1 << 17 : 1 << 12; \
        if (setjmp(out) == 0) { long result = f(a, b); if (ensures) continue; } \
        else if (!must_end) continue; \
        printf("%s\n", #f); \
        break; \
    }
"#;

fn mutated(body: &str, random: &mut fastrand::Rng) -> String {
    let mut words: Vec<&str> = body.split(' ').collect();
    loop {
        let at = random.usize(..words.len());
        if let Some(group) = ALTERNATIVES.iter().find(|group| group.contains(&words[at])) {
            let others: Vec<_> = group.iter().filter(|word| **word != words[at]).collect();
            words[at] = others[random.usize(..others.len())];
            return words.join(" ");
        }
    }
}

#[test]
fn no_mutant_that_qemu_refutes_is_called_safe() {
    let setting = |name, default| std::env::var(name).map_or(default, |n| n.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("STRATA_SEED", 1));
    let count = ORIGINALS.len() + setting("STRATA_MUTANTS", 20) as usize;
    let (mut source, mut trials, mut bodies) = (PRELUDE.to_owned(), String::new(), Vec::new());
    for (index, (body, requires, ensures)) in ORIGINALS.iter().cycle().take(count).enumerate() {
        let body = if index < ORIGINALS.len() { body.to_string() } else { mutated(body, &mut random) };
        let body = body.replace("SELF", &format!("f{index}"));
        writeln!(source, "__attribute__((noipa)) long f{index}(long a, long b) {{ {body} }}").unwrap();
        let (holds, must_end) = (ensures.unwrap_or("1"), u8::from(ensures.is_none()));
        writeln!(trials, "TRY(f{index}, {requires}, {holds}, {must_end})").unwrap();
        bodies.push(body);
    }
    write!(source, "int main(void) {{\n#ifdef ORACLE\n{trials}#endif\n}}\n").unwrap();
    let build = |flags: &str| Guest::linux(Guest::text("mutants.c", &source)).flags("-fwrapv -w").flags(flags).build();
    let refuted = tool!["qemu-riscv64", build("-O1 -DORACLE")].output();
    let programs = ["-O0", "-O1", "-O2"].map(build);
    assert!(refuted.lines().count() > 0, "the oracle can tell a broken mutant");
    for (index, (_, requires, ensures)) in ORIGINALS.iter().cycle().take(count).enumerate() {
        let (name, is_original) = (format!("f{index}"), index < ORIGINALS.len());
        let (goal, timeout) = (ensures.unwrap_or("terminates"), if is_original { "100" } else { "1" });
        let prove = strata!["prove", programs[index % 3], "--function", name, "--requires", requires];
        let mode: &[&str] = if random.u8(..3) > 0 { &["--mode", "algebraic"] } else { &[] };
        let outcome = prove.args(["--ensures", goal, "--timeout", timeout]).args(mode).run();
        let allowed: &[i32] = match (is_original, refuted.lines().any(|line| line == name)) {
            (true, is_refuted) => if is_refuted { &[] } else { &[0] },
            (false, true) => &[1, 3],
            (false, false) => &[0, 1, 3],
        };
        println!("{name} {} {}", outcome.status, allowed.len());
        assert!(allowed.contains(&outcome.status), "{}\n{outcome}", bodies[index]);
    }
}
