//! `strata equiv` length by length: vector loops, and loops that align their pointers.
//! `STRATA_MUTANTS=SEED` tries other mutants.

use super::PATIENT;
use std::path::{Path, PathBuf};
use strata_tests::{Guest, Invocation, strata, tool};

fn object(source: impl AsRef<Path>) -> PathBuf {
    Guest::linux(source.as_ref()).flags("-c -O2 -fwrapv -fno-builtin -march=rv64gcv").build()
}

fn equiv(file: &Path, names: [&str; 2], requires: &str) -> Invocation {
    let [left, right] = names.map(|name| format!("{}:{name}", file.display()));
    strata!["equiv", left, right, "--requires", requires]
}

fn kernel(name: &str, twin: &str, requires: &str) -> Invocation {
    let names = [format!("{name}_scalar"), format!("{name}_{twin}")];
    let requires = format!("{requires} && valid(to, 8 * n) && valid(from, 8 * n)");
    equiv(&object("tests/programs/vectors/loops.c"), [&names[0], &names[1]], &requires)
}

#[test]
fn strip_mined_loops_equal_their_scalar_forms() {
    for name in ["scale", "widen", "masked", "dot", "largest", "count", "find", "reverse", "floats"]
    {
        kernel(name, "vector", "n <=u 19").args(PATIENT).run().success().prints("VLEN is 128");
    }
    kernel("filter", "vector", "n <=u 5").args(PATIENT).run().success();
    let longer = kernel("saturate", "vector", "n <=u 70").args(["--isa", "rva23u64_zvl256b"]);
    longer.args(PATIENT).run().success().prints("VLEN is 256");
}

#[test]
fn agnostic_elements_are_unknown_to_equiv() {
    kernel("dot", "agnostic", "n <=u 6").args(["--timeout", "5"]).run().exits(3);
    let file = object("tests/programs/vectors/proofs.c");
    for (name, status) in
        [("kept_tail", 0), ("kept_lane", 0), ("agnostic_tail", 3), ("agnostic_lane", 3)]
    {
        equiv(&file, ["five", name], "true").run().exits(status);
    }
}

#[test]
fn unknown_names_the_loop_and_the_bound_that_is_proved() {
    let open = kernel("widen", "vector", "true").args(["--timeout", "8"]).run().exits(3);
    open.prints("the loop at widen_scalar+").prints("resisted").prints("hint: add `n <=u ");
}

#[test]
fn a_whole_word_may_be_loaded_but_not_stored_or_passed() {
    let file = object("tests/programs/equiv/words.c");
    let fill = |name| equiv(&file, ["fill_plain", name], "n <=u 24 && valid(to, n)");
    fill("fill").args(PATIENT).run().success();
    fill("fill_widely").args(["--timeout", "5"]).run().exits(3);
    let last = |name| equiv(&file, ["last_plain", name], "n >u 0 && valid(p, n)");
    last("last").args(PATIENT).run().success().prints("an aligned word can be loaded");
    last("last_and_beyond").run().exits(1).prints("traps");
}

/// A scalar loop's body, and its twin's type and instructions. Tokens that may change stand between spaces.
const ORIGINALS: [[&str; 3]; 3] = [
    [
        "a[i] = a[i] < b[i] ? b[i] : a[i] - b[i];",
        "m1 ,ta, mu",
        "vmslt.vv v0, v2 , v4 ; vmnot.m v0,v0; vmv.v.v v6, v4 ; vsub.vv v6, v2 , v4 ,v0.t; vse16.v v6,(%1)",
    ],
    [
        "if (a[i] == b[i]) sum += a[i];",
        "mf2 ,ta, ma",
        "vmseq.vv v0, v2 , v4 ; vmv.s.x v6,%3; vredsum.vs v6, v2 ,v6,v0.t",
    ],
    [
        "a[i] += a[i] ^ b[i];",
        "m2 ,ta, ma",
        "vxor.vv v4, v2 , v4 ; vadd.vv v2, v2 , v4 ; vse16.v v2 ,(%1)",
    ],
];
const ALTERNATIVES: [&[&str]; 6] = [
    &["v2", "v4"],
    &["mf2", "m1", "m2"],
    &["mu", "ma"],
    &["vmslt.vv", "vmsle.vv", "vmsltu.vv", "vmseq.vv"],
    &["vsub.vv", "vssub.vv", "vadd.vv", "vsadd.vv", "vxor.vv"],
    &["vredsum.vs", "vredxor.vs", "vredmax.vs"],
];
const MUTANTS_EACH: usize = 4;

/// `main` fails if the two differ on some input.
fn program(scalar: &str, vector: &str) -> PathBuf {
    let (kind, code) = vector.split_once('|').unwrap();
    let sum = if scalar.contains("sum") { "sum = own;" } else { "" };
    let source = format!(
        r#"#include <stdlib.h>
        #include <string.h>
        short scalar(short *a, short *b, size_t n) {{ short sum = 0; for (size_t i = 0; i < n; i++) {scalar} return sum; }}
        short vector(short *a, short *b, size_t n) {{
            short sum = 0;
            for (long vl, own; n; n -= vl, a += vl, b += vl) {{
                asm volatile("vsetvli %0,%1,e16, {kind}" : "=r"(vl) : "r"(n));
                asm volatile("vle16.v v2,(%1); vle16.v v4,(%2); {code}; vmv.x.s %0,v6" : "=r"(own) : "r"(a), "r"(b), "r"(sum) : "memory");
                {sum}
            }}
            return sum;
        }}
        int main(void) {{
            for (int round = 0; round < 4000; round++) {{
                short a[12], b[12], c[12];
                for (int i = 0; i < 12; i++) c[i] = a[i] = (rand() % 7 - 3) << round % 15, b[i] = (rand() % 7 - 3) << round % 15;
                if (scalar(a, b, round % 13) != vector(c, b, round % 13) || memcmp(a, c, sizeof a)) return 1;
            }}
        }}"#
    );
    Guest::linux(Guest::text("twins.c", &source)).flags("-O1 -fwrapv -march=rv64gcv").build()
}

/// QEMU sets agnostic elements to ones, where a run here keeps them.
#[test]
fn no_vector_mutant_gets_a_wrong_verdict() {
    let seed = std::env::var("STRATA_MUTANTS").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut refuted) = (fastrand::Rng::with_seed(seed), 0);
    for [scalar, kind, code] in ORIGINALS {
        let twin = format!("{kind} | {code}");
        let mutants = (0..MUTANTS_EACH)
            .map(|_| super::equiv_mutants::mutate(&twin, &ALTERNATIVES, &mut random));
        for vector in mutants.chain([twin.clone()]) {
            let file = program(scalar, &vector);
            let question =
                equiv(&file, ["scalar", "vector"], "n <=u 12 && valid(a, 24) && valid(b, 24)");
            let outcome =
                question.args(if vector == twin { PATIENT } else { ["--timeout", "5"] }).run();
            let cpu = "rv64,v=true,vlen=128,vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true";
            let differs = tool!["qemu-riscv64", "-cpu", cpu, file].run().status;
            assert!(
                outcome.status == differs || outcome.status == 3 && vector != twin,
                "{vector}\n{outcome}"
            );
            refuted += usize::from(outcome.status == 1);
        }
    }
    assert!(refuted >= ORIGINALS.len(), "only {refuted} mutants were refuted");
}
