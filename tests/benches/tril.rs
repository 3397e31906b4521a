//! How compiling scales, beside GCC on the same function in C; and the times of proofs and syntheses.

use std::fmt::Write;

use strata_tests::bench::{Comparison, median_run, print_header, print_row, seconds, selected};
use strata_tests::{Scratch, repository, strata, tool};

const RUNS: usize = 3;
const VARIABLES: usize = 40;
const NODES_IN_A_BLOCK: usize = 10;

fn main() {
    let parts: [(&str, fn()); 3] =
        [("compile", compiling), ("validate", validating), ("synth", synthesising)];
    parts.into_iter().filter(|(name, _)| selected(name)).for_each(|(_, part)| part());
}

/// One function in TRIL and in C. Each block stores to a variable, and may skip the next block.
fn twins(nodes: usize) -> (String, String) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut tril = "(method name=f return=Int64 args=[Int64] (block\n".to_owned();
    let mut c = "unsigned long f(unsigned long x) {\n".to_owned();
    for variable in 0..VARIABLES {
        writeln!(tril, "(lstore temp=v{variable} (lload parm=0))").unwrap();
        writeln!(c, "unsigned long v{variable} = x;").unwrap();
    }
    let blocks = (nodes - 2 * VARIABLES) / NODES_IN_A_BLOCK;
    for block in 0..blocks {
        let [to, a, b] = [(); 3].map(|()| random.usize(..VARIABLES));
        let (constant, target) = (random.u32(..1 << 20), blocks.min(block + 2));
        let value =
            format!("(ladd (lxor (lload temp=v{a}) (lconst {constant})) (lneg (lload temp=v{b})))");
        let branch = format!("(iflucmplt target=b{target} (lload temp=v{a}) (lload temp=v{to}))");
        writeln!(tril, ") (block name=b{block} (lstore temp=v{to} {value}) {branch}").unwrap();
        writeln!(
            c,
            "b{block}: v{to} = (v{a} ^ {constant}) + -v{b}; if (v{a} < v{to}) goto b{target};"
        )
        .unwrap();
    }
    (
        format!("{tril}) (block name=b{blocks} (lreturn (lload temp=v0))))\n"),
        format!("{c}b{blocks}: return v0; }}\n"),
    )
}

fn compiling() {
    print_header(&["Nodes compiled to an object", "strata", "GCC -O0, on the same in C", "Ratio"]);
    let scratch = Scratch::new();
    let [_, small, large] = [100, 10_000, 100_000].map(|nodes| {
        let (tril, c) = twins(nodes);
        let ours = strata!["compile", scratch.write("f.tril", tril), "-o", scratch.path("ours.o")];
        let peer = tool![
            "riscv64-linux-gnu-gcc",
            "-c",
            scratch.write("f.c", c),
            "-o",
            scratch.path("peer.o")
        ];
        let comparison = Comparison::measure(&ours, &peer, RUNS);
        comparison.print_row(&nodes.to_string());
        let results = ["ours.o", "peer.o"].map(|name| {
            strata!["run", scratch.path(name), "--function", "f", "--args", "12345"].output()
        });
        assert_eq!(results[0], results[1]);
        comparison.ours.elapsed
    });
    println!("\nTen times the nodes take {:.1} times as long.", large.div_duration_f64(small));
}

fn validating() {
    print_header(&["Program", "validate", "cvc5, on its certificate"]);
    let scratch = Scratch::new();
    let entries = repository("tests/tril").read_dir().expect("the folder exists");
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.sort();
    for file in files.iter().filter(|file| file.extension().is_some_and(|own| own == "tril")) {
        let certificate = scratch.path("proof.smt2");
        let ours = median_run(&strata!["validate", file, "--certificate", certificate], 0, RUNS);
        let peer = median_run(&tool!["cvc5", certificate], 0, 1);
        assert!(peer.stdout.lines().all(|line| line == "unsat"), "{peer}");
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        print_row(&[&name, &seconds(ours.elapsed), &seconds(peer.elapsed)]);
    }
}

fn synthesising() {
    print_header(&["Sketch", "Rounds", "synth"]);
    for (name, aim, status) in [
        ("abs", ["--like", "examples/abs.tril"], 0),
        ("round", ["--ensures", "(result & 15) == 0 && result - x <u 16"], 0),
        ("divide", ["--ensures", "result == (u16)a0 / 10"], 0),
        ("line", ["--like", "examples/abs.tril"], 1),
    ] {
        let outcome = median_run(
            &strata!["synth", format!("examples/holes/{name}.tril")].args(aim),
            status,
            RUNS,
        );
        let rounds = outcome.stdout.lines().filter(|line| line.starts_with("round ")).count();
        print_row(&[name, &rounds.to_string(), &seconds(outcome.elapsed)]);
    }
}
