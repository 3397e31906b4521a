//! Self-checking programs on both models: riscv-tests, the edge cases and the benchmarks.

use std::fs;
use std::path::{Path, PathBuf};

use strata_tests::{Guest, Invocation, outside, repository, strata};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|e| e.unwrap().path()).collect();
    files.sort();
    files
}

fn run(engine: &str) -> Invocation {
    strata!["run", "--engine", engine]
}

fn run_on_sail_riscv(engine: &str) -> Invocation {
    run(engine).arg("--spec").arg(outside("SAIL_RISCV"))
}

fn check_riscv_tests(run: Invocation) {
    let mut programs = files_in(&outside("RISCV_TESTS"));
    programs.retain(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("rv") && path.extension().is_none()
    });
    assert!(programs.len() >= 510, "RISCV_TESTS holds only {} programs", programs.len());
    let outcomes = programs.iter().map(|program| run.clone().arg(program).run());
    let failures: Vec<_> =
        outcomes.filter(|outcome| outcome.status != 0).map(|outcome| outcome.to_string()).collect();
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.concat());
}

#[test]
#[ignore = "needs RISCV_TESTS"]
fn riscv_tests_pass() {
    check_riscv_tests(run("jit"));
}

#[test]
#[ignore = "needs RISCV_TESTS"]
fn riscv_tests_pass_in_the_evaluator() {
    check_riscv_tests(run("sail"));
}

#[test]
#[ignore = "needs RISCV_TESTS and SAIL_RISCV"]
fn normative_riscv_tests_pass() {
    check_riscv_tests(run_on_sail_riscv("jit"));
}

#[test]
#[ignore = "needs RISCV_TESTS and SAIL_RISCV"]
fn normative_riscv_tests_pass_in_the_evaluator() {
    check_riscv_tests(run_on_sail_riscv("sail"));
}

fn check_edges(run: fn(&str) -> Invocation) {
    let mut sources = files_in(&repository("tests/programs/edges"));
    sources.retain(|source| source.extension().is_some_and(|extension| extension == "S"));
    assert!(!sources.is_empty());
    for program in sources.iter().map(|source| Guest::linux(source).build()) {
        for engine in ["jit", "sail"] {
            run(engine).arg(&program).run().success();
        }
    }
}

#[test]
fn the_edge_programs_pass() {
    check_edges(run);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_edge_programs_pass() {
    check_edges(run_on_sail_riscv);
}

fn check_reservations(run: fn(&str) -> Invocation) {
    let guest = Guest::bare("tests/programs/bare/reservation.S");
    let program = guest.flags("-march=rv64gc -mabi=lp64d -Wl,-Ttext=0x80000000").build();
    for engine in ["jit", "sail"] {
        run(engine).arg(&program).run().success();
    }
}

#[test]
fn a_reservation_is_of_physical_memory() {
    check_reservations(run);
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_reservation_is_of_physical_memory() {
    check_reservations(run_on_sail_riscv);
}

/// The small scales and their checksums are those in the table of the programs' README.
fn check_benchmarks(run: Invocation) {
    let readme = fs::read_to_string(repository("tests/programs/bench/README.md")).unwrap();
    let rows = readme
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|line| line.split('|').map(|cell| cell.trim().trim_matches('`')).collect::<Vec<_>>());
    let rows: Vec<_> = rows.filter(|cells| cells.len() == 9).collect();
    assert_eq!(rows.len(), 6);
    for (name, scale, checksum) in rows.iter().map(|cells| (cells[1], cells[5], cells[6])) {
        let source = format!("tests/programs/bench/{name}.c");
        for guest in [Guest::linux(&source), Guest::dynamic(&source)] {
            let program = guest.flags("-O2 -ffp-contract=off -lm").build();
            let printed = run.clone().arg(program).args(["--", scale]).output();
            assert_eq!(printed, format!("{name} {checksum}\n"));
        }
    }
}

#[test]
fn the_benchmarks_print_their_checksums() {
    check_benchmarks(run("jit"));
}

#[test]
#[ignore = "needs SAIL_RISCV"]
fn normative_benchmarks_print_their_checksums() {
    check_benchmarks(run_on_sail_riscv("jit"));
}
