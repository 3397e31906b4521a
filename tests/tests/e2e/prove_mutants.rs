//! Small programs with a token changed at random. What `prove` calls SAFE must hold when QEMU runs
//! it, with the property checked by the C compiler. `STRATA_MUTANTS=SEED` tries other mutants.

use std::fmt::Write;
use strata_tests::proofs::{LEVELS, ProofTask};
use strata_tests::{Guest, tool};

/// The body of `long f(long a, long b)`, a precondition and a postcondition, with spaces between
/// tokens. `ROUND` bounds a run under QEMU.
const ORIGINALS: &[[&str; 3]] = &[
    [
        "long s = 0; for (long i= 0 ; (i) < a; i++) { ROUND s = s + 2 ; } return s;",
        "a >= 0",
        "result == 2 * a",
    ],
    [
        "while ( a >= b ) { ROUND a = a - b ; } return a ;",
        "a >= 0 && b > 0",
        "result >= 0 && result < b",
    ],
    [
        "while ( a != b ) { ROUND if ( a > b ) a = a - b ; else b = b - a ; } return 0;",
        "a > 0 && b > 0 && a < 99 && b < 99",
        "terminates",
    ],
    [
        "ROUND if ( a <= 0 ) return b ; return SELF( a - 1 , b + 1 ) + 0 ;",
        "a >= 0 && a < 9999",
        "result == a + b",
    ],
    [
        "for (long i= 0 ; (i) < a; i++) { ROUND cells[ i ] = b; } return cells[ 8 ];",
        "a <= 8",
        "result == 0",
    ],
    [
        "volatile char *p = malloc(8); if (!p) return 0; p[a& 7 ] = 1 ; long seen = p[a&7]; free((void *)p); return seen - 1 ;",
        "1",
        "result == 0",
    ],
    [
        "char from[8] = {3,3,3,3,3,3,3,3}, to[16] = {0}; memcpy(to, from, a& 7 ); return strlen(to) + 0 ;",
        "1",
        "result == (a & 7)",
    ],
    ["int m = a < b ? a : b ; return ( m & 7 ) + ( b > 0 );", "1", "result >= 0 && result <= 8"],
    [
        "for (long i= 0 ; (i) < (a&15); i++) { ROUND cells[ i ] = b + 0 ; } return 0;",
        "a >= 0 && a <= 8",
        "forall(k, 0, a, cells[k] == b)",
    ],
    [
        "for (long i= 0 ; (i) < (a&15); i++) { ROUND if ( cells[ i ] == b ) return 1 ; } return 0 ;",
        "a >= 0 && a <= 8",
        "result == 1 || forall(k, 0, a, cells[k] != b)",
    ],
    [
        "long s = 1 , seen = 0 ; for (long i=0; (i) < a; i++) { ROUND if ( s == 1 ) s = 7 ; else if ( s == 7 ) s = (b>>(i&63)&1) ? 3 : 2 ; else if ( s == 3 ) seen = 1 , s = 8 ; else if ( s == 2 ) s = 1 ; else if ( seen == 0 ) return 1; } return 0;",
        "1",
        "result == 0",
    ],
    [
        "cells[ a &7] = b ; cells[ 8 ] = 1 ; return 0;",
        "1",
        "exists(k, 0, 8, cells[k] == b) && forall(k, 9, 64, cells[k] == 0)",
    ],
    [
        "long s = 0 ; for (long i= 0 ; (i) < a ; i++) for (long j= 0 ; j < 2 ; j++) { ROUND s = s + 1 ; } assert( s >= a ); return s;",
        "a >= 0 && a < 9999",
        "result == 2 * a",
    ],
    [
        "long volatile *volatile *p = malloc(8); if (!p) return b; if (!(*p = calloc(8, 8))) return b; (*p)[a& 7 ] = b ; return (*p)[a& 7 ] + (*p)[(a+ 1 )&7];",
        "1",
        "result == b",
    ],
    [
        "long n = 0 ; while ( n < 7 && __VERIFIER_nondet_long() > 0 ) { ROUND n = n + 1 ; } if ( n > 7 ) reach_error(); return n;",
        "1",
        "result >= 0 && result < 8",
    ],
    [
        "long old = ( a & 1 ) + 1 ; volatile double x = 1; SWAP_ROUNDING(old); x = x / 3; SWAP_ROUNDING(old); return x > 1.0/3;",
        "1",
        "result == 0",
    ],
];
const ALTERNATIVES: [&[&str]; 5] = [
    &["<", "<=", ">", ">=", "!="],
    &["+", "-", "&"],
    &["0", "1", "2", "7", "8"],
    &["a", "b"],
    &["i", "(i+1)", "(i&7)", "(i/2)"],
];
const MUTANTS_EACH: usize = 2;

const PRELUDE: &str = "
#include <setjmp.h>
#include <stdio.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
volatile long cells[64];
#define SWAP_ROUNDING(mode) __asm__ volatile(\"fsrm %0,%0\" : \"+r\"(mode) : : \"memory\")
__attribute__((noipa)) long __VERIFIER_nondet_long(void) { return rand() % 8; }
#ifdef CHECKING
#define reach_error() (has_failed = 1)
#define assert(holds) (has_failed |= !(holds))
#define forall(k, low, high, holds) ({ int all = 1; for (long k = low; k < high; k++) all &= (holds); all; })
#define exists(k, low, high, holds) !forall(k, low, high, !(holds))
static int has_failed;
static long fuel;
static jmp_buf out_of_fuel;
#define ROUND if (--fuel < 0) longjmp(out_of_fuel, 1);
static const long inputs[] = {LONG_MIN, -9, -1, 0, 1, 2, 3, 5, 7, 8, 9, 40, 98, 1L << 32, LONG_MAX};
/* Only a run that must end fails by going on: its inputs are small, so it has fuel to spare. */
#define CHECK(f, requires, ensures, must_end) \\
    for (volatile int n = 0; n < 15 * 15; n++) { \\
        long a = inputs[n / 15], b = inputs[n % 15]; \\
        for (int i = 0; i < 64; i++) cells[i] = 0; \\
        fuel = 5000, has_failed = 0; \\
        if (!(requires)) continue; \\
        if (setjmp(out_of_fuel)) { if (must_end) puts(#f); continue; } \\
        long result = f(a, b); \\
        if (has_failed || !(ensures)) puts(#f); \\
    }
#else
#include <assert.h>
__attribute__((noipa)) void reach_error(void) { abort(); }
#define ROUND __asm__ volatile(\"\");
#define CHECK(...)
#endif
";

fn mutate(body: &str, random: &mut fastrand::Rng) -> String {
    let mut tokens: Vec<&str> = body.split(' ').collect();
    loop {
        let at = random.usize(..tokens.len());
        let Some(kind) = ALTERNATIVES.iter().find(|kind| kind.contains(&tokens[at])) else {
            continue;
        };
        let replacement = kind[random.usize(..kind.len())];
        // An index that ran on for ever would overwrite the checker.
        let frees_index = body.contains("cells") && tokens[at] == "<" && replacement != "<=";
        if replacement != tokens[at] && !frees_index {
            tokens[at] = replacement;
            return tokens.join(" ");
        }
    }
}

#[test]
fn no_safe_mutant_is_contradicted_by_a_run() {
    let seed = std::env::var("STRATA_MUTANTS").map_or(1, |seed| seed.parse().expect("a number"));
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut source, mut checks, mut tasks) = (PRELUDE.to_owned(), String::new(), Vec::new());
    for [body, requires, ensures] in
        ORIGINALS.iter().copied().cycle().take(MUTANTS_EACH * ORIGINALS.len())
    {
        let function = format!("mutant{}", tasks.len());
        let body = mutate(body, &mut random).replace("SELF", &function);
        writeln!(source, "__attribute__((noipa)) long {function}(long a, long b) {{ {body} }}")
            .unwrap();
        let (holds, must_end) = if ensures == "terminates" { ("1", 1) } else { (ensures, 0) };
        writeln!(checks, "CHECK({function}, {requires}, {holds}, {must_end})").unwrap();
        let [requires, ensures] = [requires, ensures].map(str::to_owned);
        tasks.push((
            ProofTask { function, requires, ensures, verdict: String::new(), initial_memory: true },
            body,
        ));
    }
    let source = Guest::text("mutants.c", &format!("{source}int main(void) {{\n{checks}}}\n"));
    let build = |flags| Guest::linux(&source).flags("-fwrapv").flags(flags).build();
    let broken = tool!["qemu-riscv64", build("-DCHECKING -O0")].output();
    let programs = LEVELS.map(build);
    let (mut proved, mut refuted, mut contradictable) = (0, 0, 0);
    for (task, body) in &tasks {
        let is_broken = broken.lines().any(|name| name == task.function);
        let outcome = task.invocation(&programs[random.usize(..3)], "10").arg("--quick").run();
        assert!([0, 1, 3].contains(&outcome.status), "{outcome}");
        assert!(outcome.status != 0 || !is_broken, "{body}\n{outcome}");
        proved += usize::from(outcome.status == 0);
        refuted += usize::from(outcome.status == 1 && is_broken);
        contradictable += usize::from(is_broken);
    }
    println!("{} mutants: {proved} proved, {contradictable} broken under QEMU", tasks.len());
    assert!(contradictable > 0 && contradictable < tasks.len(), "the mutants test nothing");
    assert!(2 * proved > tasks.len() - contradictable, "too few of the sound mutants are proved");
    assert!(2 * refuted > contradictable, "too few of the broken mutants are refuted");
}
