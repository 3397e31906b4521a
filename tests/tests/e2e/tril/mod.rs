//! TRIL: reading it, running it in three ways, stepping it, and the three commands that prove.

mod equiv;
mod equiv_lengths;
mod equiv_mutants;
mod generate;
mod omr;
mod reading;
mod running;
mod stepping;
mod synth;
mod validate;
mod vectors;

use std::path::{Path, PathBuf};
use strata_tests::{Guest, repository, strata, tool};

/// Far more than any proof here needs, so that no verdict depends on the machine's load.
const PATIENT: [&str; 2] = ["--timeout", "110"];

/// A method named `f`, on one line.
fn method(result: &str, parameters: &str, blocks: &str) -> String {
    format!("(method name=f return={result} args=[{parameters}] {blocks})\n")
}

/// The project's own programs, in the order of their names.
fn own_programs() -> Vec<PathBuf> {
    let entries = std::fs::read_dir(repository("tests/tril")).expect("the folder exists");
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "tril"));
    files.sort();
    files
}

/// Compiles `file` to an object beside it, links that with a C program, and runs the result on QEMU.
fn linked_output(file: &Path, main: &str) -> String {
    let object = file.with_extension("o");
    strata!["compile", file, "-o", object].output();
    let program = Guest::dynamic(Guest::text("main.c", main)).arg(&object).build();
    tool!["qemu-riscv64", "-L", Guest::SYSROOT, program].output()
}
