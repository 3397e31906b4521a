//! Cores in Verilog: reading them, checking them, and running programs on them.

mod checking;
mod operators;
mod packaged;
mod reading;
mod stepping;

use std::path::PathBuf;
use strata_tests::{Guest, Invocation, Scratch, repository, strata};

/// A copy of one of the example cores, which a test may spoil.
struct Core {
    scratch: Scratch,
    options: Vec<&'static str>,
}

impl Core {
    fn copy(verilog: &str, binding: &str, options: &[&'static str]) -> Self {
        let scratch = Scratch::new();
        scratch.write("core.v", std::fs::read(repository(verilog)).unwrap());
        scratch.write("core.toml", std::fs::read(repository(binding)).unwrap());
        Self { scratch, options: options.into() }
    }

    fn tiny() -> Self {
        Self::copy(
            "examples/tiny/tiny.v",
            "examples/tiny/core.toml",
            &["--top", "tiny", "--spec", "examples/tiny"],
        )
    }

    fn riscv() -> Self {
        Self::copy("examples/core/core.v", "examples/core/core.toml", &["--top", "core"])
    }

    #[track_caller]
    fn edit(self, file: &str, old: &str, new: &str) -> Self {
        let text = std::fs::read_to_string(self.scratch.path(file)).unwrap();
        assert!(text.contains(old), "{file} has no `{old}`");
        self.scratch.write(file, text.replacen(old, new, 1));
        self
    }

    #[track_caller]
    fn spoilt(self, old: &str, new: &str) -> Self {
        self.edit("core.v", old, new)
    }

    fn bound(&self, invocation: Invocation) -> Invocation {
        invocation
            .arg(self.scratch.path("core.v"))
            .args(&self.options)
            .arg("--binding")
            .arg(self.scratch.path("core.toml"))
    }

    fn check(&self) -> Invocation {
        self.bound(strata!["rtl", "check"])
    }

    fn runs(&self, command: &str, program: &PathBuf) -> Invocation {
        self.bound(strata![command, program, "--rtl"])
    }

    /// On a Tiny CPU.
    fn runs_words(&self, command: &str, words: &[u8]) -> Invocation {
        self.runs(command, &self.scratch.write("image", words)).args(["--load-address", "0"])
    }
}

/// The upper half of ACC ORs the carry in, where it should add it.
fn tiny_that_loses_a_carry() -> Core {
    Core::tiny().spoilt("r2[3:2] + r1[3:2] + {1'b0, carry}", "(r2[3:2] + r1[3:2]) | {1'b0, carry}")
}

fn built(source: impl AsRef<std::path::Path>) -> PathBuf {
    Guest::bare(source)
        .flags("-ffreestanding")
        .flags(
            "-march=rv32i_zicsr -mabi=ilp32 -O1 -mno-relax -Wl,-N,-Ttext=0,--no-warn-rwx-segments",
        )
        .build()
}

/// The instructions, and then the store that exits with 0.
fn assembled(code: &str) -> PathBuf {
    let text = format!(
        ".globl _start, tohost\n_start:\n{code}\nli t0, 1\nla t1, tohost\nsw t0, 0(t1)\nsw zero, 4(t1)\n1: j 1b\n.data\n.balign 8\ntohost: .dword 0\n"
    );
    built(Guest::text("core.S", &text))
}
