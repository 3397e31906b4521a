//! The ELF loader, and the debug information behind it.

use crate::{accepted, in_project};
use std::process::Command;
use std::sync::Arc;
use strata_program::{Program, Target, unwind};

/// Stopped at an address, with every register pointing there too.
struct Stopped<'a>(&'a Program, u64);

impl Target for Stopped<'_> {
    fn pc(&mut self) -> u64 {
        self.1
    }

    fn register(&mut self, _: u16) -> Option<u64> {
        Some(self.1)
    }

    fn read(&mut self, address: u64, out: &mut [u8]) -> bool {
        self.0.read(address, out)
    }
}

pub fn load(input: &[u8]) -> bool {
    let Some(program) = accepted(Program::from_elf("input", input.to_vec())) else { return false };
    let program = Arc::new(program);
    for symbol in program.symbols.iter().take(24) {
        let name = symbol.display_name();
        accepted(program.function(&name));
        program.global(&name).map(|global| global.ty.to_string());
        for pc in program.function_breakpoints(&name) {
            let stopped = &mut Stopped(&program, pc);
            program.line_at(pc);
            for frame in unwind(std::slice::from_ref(&program), stopped, 8) {
                frame.variables(stopped);
            }
        }
    }
    program.source_files();
    true
}

/// `seeds/subject.c`, built with these flags.
pub fn build(flags: &str) -> Vec<u8> {
    let output = tempfile::NamedTempFile::new().expect("a temporary file");
    let mut gcc = Command::new("riscv64-linux-gnu-gcc");
    gcc.args(["-nostdlib", "-Wl,-e,walk,-z,max-page-size=16", "-o"]).arg(output.path());
    let status = gcc.args(flags.split(' ')).arg(in_project("tests/fuzz/seeds/subject.c")).status();
    assert!(status.expect("the cross compiler is installed").success());
    std::fs::read(output.path()).expect("GCC wrote its output")
}

pub fn seeds() -> Vec<Vec<u8>> {
    let rv32 = "-static -Os -g -march=rv32imac -mabi=ilp32";
    ["-static -O0 -gdwarf-4", "-static -O2 -g", "-pie -O2", "-shared -fPIC -O1", "-c -O2 -g", rv32]
        .map(build)
        .into()
}

/// The name of a function of C++ or Rust.
pub fn name(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let name = strata_program::QualifiedName::parse(&text);
    name.template();
    name.matches(&name)
}
