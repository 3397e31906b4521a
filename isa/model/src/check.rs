//! Whether a model fits its binding, and what it holds.

use crate::binding::Binding;
use crate::thread::Target;
use crate::{Model, SailError};
use std::collections::BTreeSet;
use strata_base::{Diagnostic, FileId};
use strata_sail::ir::{Function, FunctionId, Instruction};

/// The types of the adapter's functions, as parameters and then the result.
const REQUIRED: [(&str, &[&str]); 5] = [
    ("strata_reset", &["bits(64)", "unit"]),
    ("strata_step", &["unit"]),
    ("strata_length", &["bits(16)", "int"]),
    ("strata_disassemble", &["bits(32)", "string"]),
    ("strata_assemble", &["string", "option(bits(32))"]),
];

#[derive(Clone, Debug, serde::Serialize)]
pub struct Inventory {
    /// These two count the model's own text, and neither the library nor the adapter.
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
    /// Also runs the model's own tests, and looks for calls of functions that have no body.
    pub fn inventory(&self) -> Inventory {
        let all = (0..).map(FileId).zip(self.sources().iter());
        let own: Vec<_> =
            all.filter(|(file, _)| !self.is_plumbing(*file)).map(|(_, source)| source).collect();
        let functions =
            self.program.functions.iter().filter(|function| !function.signature.is_empty());
        let (mut tests, mut problems) = (Vec::new(), self.missing_bodies());
        for test in functions
            .clone()
            .filter(|function| function.attributes.iter().any(|name| name == "test"))
        {
            match self.call(&test.name, &[]) {
                Ok(_) => tests.push(test.name.clone()),
                Err(SailError::Failed(mut problem) | SailError::Symbolic(mut problem)) => {
                    problem.message =
                        format!("the test `{}` fails: {}", test.name, problem.message);
                    problems.push(problem);
                }
                Err(SailError::Host) => {
                    problems.push(
                        self.sources()
                            .error(test.span, format!("the test `{}` needs memory", test.name)),
                    );
                }
            }
        }
        Inventory {
            files: own.len(),
            lines: own.iter().map(|source| source.text().lines().count()).sum(),
            functions: functions.filter(|function| !self.is_plumbing(function.span.file)).count(),
            registers: self.registers().count(),
            instructions: self
                .definition(&self.binding.execute)
                .map_or(0, |execute| execute.clauses.len()),
            tests,
            problems,
        }
    }

    fn missing_bodies(&self) -> Vec<Diagnostic> {
        let (mut reached, mut waiting) =
            (BTreeSet::new(), vec![(self.step_function, self.step_function)]);
        let mut problems = Vec::new();
        while let Some((caller, id)) = waiting.pop() {
            let [original, replaced, _] = self.targets[id.index()];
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

    fn definition(&self, name: &str) -> Option<&Function> {
        self.functions.get(name).map(|id| &self.program.functions[id.index()])
    }

    /// The functions that the binding names and the model lacks, or has with another type.
    pub(crate) fn cut_point_problems(&self) -> Vec<Diagnostic> {
        let Binding { execute, decode, replace, .. } = &self.binding;
        let replacements = || {
            [&replace.always, &replace.user, &replace.bare, &replace.summary].into_iter().flatten()
        };
        let named = replacements().flat_map(|(name, replacement)| [name, replacement]);
        let named = named
            .chain(&replace.ignore)
            .chain(decode.values())
            .chain([execute])
            .map(String::as_str);
        let missing: BTreeSet<_> = named
            .chain(REQUIRED.map(|required| required.0))
            .filter(|name| self.definition(name).is_none())
            .collect();
        let lacks = |name| {
            Diagnostic::unplaced(format!(
                "the binding needs a function `{name}`, which the model lacks"
            ))
        };
        let mut problems: Vec<_> = missing.into_iter().map(lacks).collect();

        let mut require = |name: &str, wanted: &[&str], who: String| {
            let Some(Function { signature, span, .. }) = self.definition(name) else { return };
            let own: Vec<&str> = signature.iter().map(String::as_str).collect();
            if own.len() != wanted.len()
                || own.iter().zip(wanted).any(|(a, b)| a != b && ![a, b].contains(&&"_"))
            {
                let message =
                    format!("`{name}` has the type {}, but {who} {}", arrow(&own), arrow(wanted));
                problems.push(self.sources().error(*span, message));
            }
        };
        for (name, wanted) in REQUIRED {
            require(name, wanted, "strata needs".into());
        }
        for (name, replacement) in
            replacements().filter_map(|(name, new)| Some((name, self.definition(new)?)))
        {
            let wanted: Vec<&str> = replacement.signature.iter().map(String::as_str).collect();
            require(
                name,
                &wanted,
                format!("the binding replaces it with `{}`, of type", replacement.name),
            );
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

fn arrow(signature: &[&str]) -> String {
    let (result, parameters) = signature.split_last().unwrap_or((&"unit", &[]));
    format!("({}) -> {result}", parameters.join(", "))
}
