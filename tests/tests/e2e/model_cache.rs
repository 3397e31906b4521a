//! Elaborated models and their traces on disk never change what a run does.

use std::fs;
use std::path::PathBuf;
use strata_tests::{Guest, Invocation, Scratch, repository, strata, tool};

/// Runs a program that exits with 40 + 2.
fn run(cache: &Scratch) -> Invocation {
    let text = ".globl _start\n_start: li a0, 40; addi a0, a0, 2; li a7, 93; ecall\n";
    let guest = Guest::bare(Guest::text("sum.S", text)).flags("-march=rv64i -mabi=lp64").build();
    strata!["run", guest].env("XDG_CACHE_HOME", cache.folder())
}

fn files(cache: &Scratch, kind: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(cache.path("strata").join(kind)).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_damaged_file_is_written_again() {
    let cache = Scratch::new();
    run(&cache).run().exits(42);
    for kind in ["models", "traces"] {
        let [file] = &files(&cache, kind)[..] else { panic!("one model makes one file") };
        let whole = fs::read(file).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for damaged in [&[], &whole[..whole.len() - 1], &flipped[..]] {
            fs::write(file, damaged).unwrap();
            run(&cache).run().exits(42);
            assert!(fs::read(file).unwrap() != damaged);
        }
    }
}

#[test]
fn a_second_run_traces_nothing() {
    let cache = Scratch::new();
    run(&cache).arg("--stats").run().exits(42).complains("traces: 3 in");
    run(&cache).arg("--stats").run().exits(42).complains("traces: 0 in");
}

#[test]
fn runs_may_fill_the_cache_together() {
    let cache = Scratch::new();
    let runs: Vec<_> = (0..4).map(|_| run(&cache).spawn()).collect();
    for running in runs {
        running.wait().exits(42);
    }
    assert_eq!(files(&cache, "models").len(), 1);
    assert_eq!(files(&cache, "traces").len(), 1);
    run(&cache).run().exits(42);
}

#[test]
fn a_cache_that_cannot_be_written_is_no_error() {
    let cache = Scratch::new();
    cache.write("strata", "not a folder");
    run(&cache).run().exits(42);
}

#[test]
fn an_edit_to_the_model_takes_effect() {
    let (cache, model) = (Scratch::new(), Scratch::new());
    tool!["cp", "-r", repository("specs/riscv/."), model.folder()].output();
    let edited = run(&cache).arg("--spec").arg(model.folder());
    edited.run().exits(42);
    let name = "instructions/integer.sail";
    let text = fs::read_to_string(model.path(name)).unwrap();
    model.write(name, text.replacen("X(rs1) + sign_extend(imm)", "sign_extend(imm) - X(rs1)", 1));
    edited.run().exits(256 + 2 - 40);
}
