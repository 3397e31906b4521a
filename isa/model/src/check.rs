//! What `strata spec check` reports: what a model holds, and whether its own tests pass.

use crate::model::{FileRole, Target};
use crate::{Model, ModelError, ModelRequest, SailError};
use std::collections::BTreeSet;
use std::fmt;
use strata_base::{Diagnostic, FileId};
use strata_sail::ir::{Function, FunctionId, Instruction};

/// One configuration of a model that has loaded.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Inventory {
    pub model: String,
    pub version: String,
    /// The width of pc.
    pub xlen: u32,
    /// These three count the model's own text, and neither the library nor the adapter.
    pub files: usize,
    pub lines: usize,
    pub functions: usize,
    pub registers: usize,
    /// The clauses of the binding's `execute`.
    pub instructions: usize,
    /// The functions marked `$[test]` that passed.
    pub tests: Vec<String>,
    #[serde(skip)]
    pub problems: Vec<Diagnostic>,
}

impl Model {
    /// Loads a model under each XLEN that the request leaves open. Also runs the model's own tests,
    /// and looks for calls of functions that have no body.
    pub fn check(request: &ModelRequest) -> Result<Vec<Inventory>, ModelError> {
        let first = Model::load(request)?;
        let mut inventories = vec![first.inventory()];
        let is_open = request.xlen.is_none() && request.isa.is_none() && request.config.is_none();
        if is_open && first.is_riscv() && first.binding.config.template.is_some() {
            let second = Model::load(&ModelRequest { xlen: Some(32), ..request.clone() })?;
            inventories.push(second.inventory());
        }
        Ok(inventories)
    }

    fn inventory(&self) -> Inventory {
        let is_own = |file: FileId| {
            matches!(self.file_roles[file.0 as usize], FileRole::Model | FileRole::Helpers)
        };
        let all = (0..).map(FileId).zip(self.sources().iter());
        let own: Vec<_> = all.filter(|(file, _)| is_own(*file)).map(|(_, source)| source).collect();
        let functions = self
            .program
            .functions
            .iter()
            .filter(|function| !function.signature.is_empty() && is_own(function.span.file));
        let is_test = |function: &&Function| function.attributes.iter().any(|name| name == "test");
        let (mut tests, mut problems) = (Vec::new(), self.missing_bodies());
        for test in functions.clone().filter(is_test) {
            match self.run_test(test) {
                Ok(()) => tests.push(test.name.clone()),
                Err(problem) => problems.push(problem),
            }
        }
        let execute = self.definition(&self.binding.execute);
        Inventory {
            model: self.name().into(),
            version: self.version().into(),
            xlen: self.xlen(),
            files: own.len(),
            lines: own.iter().map(|source| source.text().lines().count()).sum(),
            functions: functions.count(),
            registers: self.registers().count(),
            instructions: execute.map_or(0, |execute| execute.clauses.len()),
            tests,
            problems,
        }
    }

    fn run_test(&self, test: &Function) -> Result<(), Diagnostic> {
        let mut problem = match self.call(&test.name, &[]) {
            Ok(crate::Value::Bool(false)) => self.sources().error(test.span, "it returns false"),
            Ok(_) => return Ok(()),
            Err(SailError::Failed(problem) | SailError::Symbolic(problem)) => problem,
            Err(SailError::Host) => self.sources().error(test.span, "it needs memory"),
        };
        let (name, xlen) = (&test.name, self.xlen());
        problem.message = format!("the test `{name}` fails with XLEN {xlen}: {}", problem.message);
        Err(problem)
    }

    fn missing_bodies(&self) -> Vec<Diagnostic> {
        let (mut reached, mut waiting) =
            (BTreeSet::new(), vec![(self.step_function, self.step_function)]);
        let mut problems = Vec::new();
        while let Some((caller, id)) = waiting.pop() {
            let [original, replaced, ..] = self.targets[id.index()];
            match if replaced == Target::Sail(caller) { original } else { replaced } {
                Target::Sail(callee) if reached.insert(callee) => {
                    waiting.extend(
                        calls(&self.program.functions[callee.index()]).map(|next| (callee, next)),
                    );
                }
                Target::Missing if reached.insert(id) => {
                    let Function { name, span, .. } = &self.program.functions[id.index()];
                    let message = format!(
                        "a step may call `{name}`, which has no body, and the binding gives it none"
                    );
                    problems.push(self.sources().error(*span, message));
                }
                _ => {}
            }
        }
        problems
    }
}

fn calls(function: &Function) -> impl Iterator<Item = FunctionId> {
    function.clauses.iter().flat_map(|clause| &clause.code).filter_map(|instruction| {
        match instruction {
            Instruction::Call { function, .. } => Some(*function),
            _ => None,
        }
    })
}

impl fmt::Display for Inventory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { model, version, xlen, files, lines, functions, registers, instructions, .. } =
            self;
        let state = if self.problems.is_empty() { "ok" } else { "loaded, but with problems" };
        writeln!(out, "{model} {version}, XLEN {xlen}: {state}")?;
        writeln!(out, "  files: {files}, of {lines} lines")?;
        writeln!(out, "  functions: {functions}\n  registers: {registers}")?;
        writeln!(out, "  instruction clauses: {instructions}")?;
        write!(out, "  tests passed: {}", self.tests.len())?;
        self.tests.iter().try_for_each(|test| write!(out, "\n    {test}"))
    }
}
