//! Small programs against an optimised twin with a token changed at random. QEMU must see no difference
//! where `equiv` says SAFE, and must see the one that UNSAFE gives. `STRATA_MUTANTS=SEED` tries others.

use serde_json::Value;
use std::path::Path;
use strata_tests::{Guest, strata, tool};

/// Bodies of `long f(int *p, long n, long k)`. Tokens that may change stand between spaces.
const ORIGINALS: [[&str; 2]; 7] = [
    [
        "long s=0; for (long i=0; i<n; i++) s+=p[i]; return s;",
        "long s= 0 ,i= 0 ; for (; i+ 1 < n; i+= 2 ) s+=(long)p[i] + p[i+ 1 ]; return i < n ? s + p[i] : s;",
    ],
    ["long s=k; for (long i=0; i<n; i++) s+=3; return s;", "return n > 0 ? k + 3 *n : k ;"],
    [
        "long s=0; for (long i=0; i<n; i++) for (long j=0; j<i; j++) s=2*s^(j+k); return s;",
        "long s= 0 ; for (long i= 1 ; i < n; i++) for (long j= 0 ; j < i; j++) s=(s + s) ^ (j + k ); return s;",
    ],
    [
        "for (long i=0; i<n; i++) if (p[i]>k) total++; return 0;",
        "long c= 0 ; for (long i= 0 ; i < n; i++) c+= p[i] > k ; total=total + c; return 0 ;",
    ],
    [
        "long s=0; for (long i=0; i<n; i++) s^=table[p[i]&3]; return s;",
        "long s= 0 ; for (long i= 0 ; i < n; i++) s=s ^ ( 1 <<(p[i]& 3 )); return s;",
    ],
    [
        "return n<=0 ? k : *p+2*f(p+1,n-1,k);",
        "long s= 0 ,m= 1 ; for (long i= 0 ; i < n; i++) s=s + m*p[i], m*= 2 ; return s + m* k ;",
    ],
    [
        "for (long i=0; i<n; i++) p[i]+=k; return n;",
        "for (int *q=p; q < p+n; q++) *q=*q + k ; return n ;",
    ],
];
const ALTERNATIVES: [&[&str]; 4] =
    [&["<", "<=", ">", "!="], &["+", "-", "^", "|"], &["0", "1", "2", "3"], &["k", "n"]];
const MUTANTS_EACH: usize = 2;
const PRELUDE: &str = "long total; static const int table[4] = {1, 2, 4, 8};";

/// Prints what `f` does with `k`, `total` and the elements that it is given, or else with many inputs.
/// The array ends where its page does, as a buffer's memory does in a proof.
const DRIVER: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
extern long total;
long f(int *p, long n, long k);
static void show(int *p, long n, long k) {
    printf("%ld", f(p, n, k));
    for (long i = 0; i < n; i++) printf(" %d", p[i]);
    printf(" %ld\n", total);
}
int main(int count, char **words) {
    int *end = (int *)((char *)mmap(0, 2 << 16, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + (1 << 16));
    mprotect(end, 1 << 16, PROT_NONE);
    alarm(20);
    for (int i = 3; i < count; i++) end[i - count] = strtoull(words[i], 0, 0);
    if (count > 1) total = strtoull(words[2], 0, 0), show(end - (count - 3), count - 3, strtoull(words[1], 0, 0));
    for (int round = 0; count == 1 && round < 400; round++) {
        for (int i = 1; i <= 20; i++) end[-i] = rand() % 13 - 4;
        show(end - round % 20, round % 20, rand() % 13 - 4);
    }
}"#;

pub fn mutate(body: &str, alternatives: &[&[&str]], random: &mut fastrand::Rng) -> String {
    let mut tokens: Vec<&str> = body.split(' ').collect();
    let kind = |token: &str| alternatives.iter().find(|kind| kind.contains(&token));
    let places: Vec<usize> = (0..tokens.len()).filter(|&at| kind(tokens[at]).is_some()).collect();
    let at = places[random.usize(..places.len())];
    let others: Vec<_> =
        kind(tokens[at]).unwrap().iter().filter(|own| **own != tokens[at]).collect();
    tokens[at] = random.choice(others).unwrap();
    tokens.join(" ")
}

fn compile(body: &str, level: &str) -> std::path::PathBuf {
    let source =
        Guest::text("f.c", &format!("{PRELUDE}\nlong f(int *p, long n, long k) {{ {body} }}\n"));
    Guest::linux(source).flags("-c -fwrapv").flags(level).build()
}

fn behaviour(object: &Path, arguments: &[String]) -> (i32, String) {
    let program = Guest::linux(Guest::text("driver.c", DRIVER)).arg(object).build();
    let outcome = tool!["qemu-riscv64", program].args(arguments).run();
    (outcome.status, outcome.stdout)
}

/// `k`, `total` and the elements of a counterexample.
fn arguments_of(reply: &Value) -> Vec<String> {
    let text = |name: &str| reply["counterexample"][name].as_str().unwrap_or("0");
    let elements = text("p").split(['[', ',', ']']).skip(1).filter(|element| !element.is_empty());
    [text("k"), text("total")].into_iter().chain(elements).map(str::to_owned).collect()
}

#[test]
fn no_mutant_gets_a_wrong_verdict() {
    let seed = std::env::var("STRATA_MUTANTS").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut refuted) = (fastrand::Rng::with_seed(seed), 0);
    for [original, twin] in ORIGINALS {
        let mutants: Vec<_> =
            (0..MUTANTS_EACH).map(|_| mutate(twin, &ALTERNATIVES, &mut random)).collect();
        for body in [twin].into_iter().chain(mutants.iter().map(String::as_str)) {
            let objects = [compile(original, "-O0"), compile(body, "-O2")];
            let [left, right] = objects.each_ref().map(|object| format!("{}:f", object.display()));
            let seconds = if body == twin { "110" } else { "10" };
            let outcome = strata!["equiv", left, right, "--json", "--timeout", seconds]
                .args(["--requires", "0 <= n && valid(p, 4 * n)"])
                .run();
            let reply = outcome.json().remove(0);
            let agree = |arguments: &[String]| {
                behaviour(&objects[0], arguments) == behaviour(&objects[1], arguments)
            };
            match outcome.status {
                0 => assert!(agree(&[]), "{body}\n{outcome}"),
                1 => assert!(!agree(&arguments_of(&reply)), "{body}\n{outcome}"),
                status => assert_eq!(status, 3, "{outcome}"),
            }
            assert!(body != twin || outcome.status == 0, "{body}\n{outcome}");
            refuted += usize::from(outcome.status == 1);
        }
    }
    assert!(2 * refuted > MUTANTS_EACH * ORIGINALS.len(), "only {refuted} mutants were refuted");
}
