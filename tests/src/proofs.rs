//! The tables of proof tasks in `tests/programs/proofs`.

use std::path::{Path, PathBuf};

use crate::{Guest, Invocation, repository, strata};

pub const LEVELS: [&str; 3] = ["-O0", "-O1", "-O2"];

/// One row of a table.
#[derive(Debug)]
pub struct ProofTask {
    pub function: String,
    pub requires: String,
    /// A property, or `terminates`.
    pub ensures: String,
    pub verdict: String,
    /// Whether writable globals start as the file has them.
    pub initial_memory: bool,
}

impl ProofTask {
    pub fn all_in(table: &str) -> Vec<Self> {
        let text = std::fs::read_to_string(file(table)).expect("the table is in the repository");
        let task = |line: &str| {
            let mut cells = line.split('\t').map(str::to_owned);
            let [function, requires, ensures, verdict] =
                [(); 4].map(|()| cells.next().expect("a row has four cells"));
            let initial_memory = !["tasks.tsv", "starts.tsv"].contains(&table);
            Self { function, requires, ensures, verdict, initial_memory }
        };
        text.lines().skip(1).map(task).collect()
    }

    pub fn invocation(&self, program: &Path, seconds: &str) -> Invocation {
        let asked = strata!["prove", program, "--function", self.function, "--timeout", seconds];
        let asked = asked.args(["--requires", &self.requires]);
        let asked = asked.args(self.initial_memory.then_some("--initial-memory"));
        match &*self.ensures {
            "terminates" => asked.arg("--terminates"),
            property => asked.args(["--ensures", property]),
        }
    }
}

pub fn file(name: &str) -> PathBuf {
    repository("tests/programs/proofs").join(name)
}

pub fn compiled(source: &str, level: &str) -> PathBuf {
    Guest::linux(file(source)).flags("-fwrapv").flags(level).build()
}
