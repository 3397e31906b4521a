//! Verdicts, and how they read.

use crate::setup::Setup;
use crate::task::Task;
use serde_json::{Value, json};
use strata_program::{Argument, Type, format_scalar};
use strata_smt::Certificate;

#[derive(Clone, Debug)]
pub struct Report {
    pub verdict: Verdict,
    /// The question, with any phrase as its formula.
    pub property: String,
    /// Hints that did not hold or did not apply.
    pub notes: Vec<String>,
    /// If the verdict is unknown, what to put in a hints file.
    pub hint: Option<String>,
}

pub type Verdict = strata_base::Verdict<Proof, Counterexample>;

#[derive(Clone, Debug)]
pub struct Proof {
    pub method: &'static str,
    /// The function's refinement type, then those of its loops and recursive callees.
    pub types: Vec<String>,
    pub assumptions: Vec<String>,
    /// `None` for a proof that asked no solver.
    pub certificate: Option<Certificate>,
}

#[derive(Clone, Debug)]
pub enum Failure {
    Postcondition {
        result: Option<String>,
    },
    Trap {
        place: String,
        what: String,
    },
    /// With the types of the states that the run never leaves.
    Diverges {
        states: Vec<String>,
        certificate: Certificate,
    },
}

/// It has been replayed on the concrete machine.
#[derive(Clone, Debug)]
pub struct Counterexample {
    pub names: Vec<String>,
    pub arguments: Vec<Argument>,
    pub setup: Setup,
    pub failure: Failure,
    /// How long the replay ran.
    pub instructions: u64,
    /// With this added to the precondition, the property has been proved.
    pub suggestion: Option<String>,
}

impl Counterexample {
    pub(crate) fn new(
        task: &Task,
        arguments: Vec<Argument>,
        setup: Setup,
        failure: Failure,
        instructions: u64,
    ) -> Self {
        let names = task.inputs.iter().map(|input| input.name.clone()).collect();
        Self { names, arguments, setup, failure, instructions, suggestion: None }
    }

    /// As `--args` takes them.
    pub fn args(&self) -> String {
        self.arguments.iter().map(Argument::to_string).collect::<Vec<_>>().join(",")
    }

    fn lines(&self) -> Vec<String> {
        let mut lines: Vec<_> = self
            .names
            .iter()
            .zip(&self.arguments)
            .map(|(name, value)| format!("{name} = {}", explained(value)))
            .collect();
        lines.extend(self.setup.facts.iter().map(|(name, value)| format!("{name} = {value}")));
        lines.push(format!("replayed: {}", self.outcome()));
        if !self.setup.globals.is_empty() {
            lines.push(format!(
                "depends on: {}, which a call may find changed; bound it in --requires, or take it from the file with --initial-memory",
                self.setup.globals.join(", ")
            ));
        }
        if let Failure::Diverges { states, .. } = &self.failure {
            lines.extend(states.iter().map(|state| format!("never leaves: {state}")));
        }
        lines.extend(
            self.suggestion
                .iter()
                .map(|suggestion| format!("proved if you also require: {suggestion}")),
        );
        lines
    }

    fn outcome(&self) -> String {
        let after = format!(
            "after {} instruction{}",
            self.instructions,
            if self.instructions == 1 { "" } else { "s" }
        );
        match &self.failure {
            Failure::Postcondition { result: Some(result) } => format!("returns {result} {after}"),
            Failure::Postcondition { result: None } => format!("returns {after}"),
            Failure::Trap { place, what } => format!("{place} traps {after}: {what}"),
            Failure::Diverges { .. } => format!("has not returned {after}"),
        }
    }
}

pub(crate) fn limit_name(ty: &Type, bits: u64) -> Option<&'static str> {
    let (width, true) = ty.integer()? else { return None };
    let least = 1 << (width - 1);
    [(least, "MININT"), (least - 1, "MAXINT")]
        .into_iter()
        .find(|limit| limit.0 == bits)
        .map(|limit| limit.1)
}

/// An input in hexadecimal, or as `--args` takes a buffer.
pub fn spelt(argument: &Argument) -> String {
    match argument {
        Argument::Scalar { bits, .. } => format!("{bits:#x}"),
        Argument::Buffer { .. } => argument.to_string(),
    }
}

/// The same, followed by its reading where that helps.
pub fn explained(argument: &Argument) -> String {
    match argument {
        Argument::Scalar { ty, bits } if *bits > 9 || ty.integer().is_none() => {
            let reading = match ty.integer() {
                Some((_, false)) => bits.to_string(),
                _ => limit_name(ty, *bits).map_or_else(|| format_scalar(ty, *bits), str::to_owned),
            };
            format!("{} ({reading})", spelt(argument))
        }
        _ => spelt(argument),
    }
}

fn labelled(label: &str, items: &[String]) -> Vec<String> {
    items.iter().map(|item| format!("{label}: {item}")).collect()
}

impl Report {
    /// The obligations of a proof of the property, or of a run that never ends.
    pub fn certificate(&self) -> Option<&Certificate> {
        match &self.verdict {
            Verdict::Safe(Proof { certificate, .. }) => certificate.as_ref(),
            Verdict::Unsafe(Counterexample {
                failure: Failure::Diverges { certificate, .. },
                ..
            }) => Some(certificate),
            _ => None,
        }
    }

    /// The verdict comes first, then any counterexample's inputs.
    pub fn lines(&self) -> Vec<String> {
        let property = vec![format!("property: {}", self.property)];
        let body = match &self.verdict {
            Verdict::Safe(proof) => {
                let method = vec![format!("proved by: {}", proof.method)];
                [
                    property,
                    method,
                    labelled("type", &proof.types),
                    labelled("assumes", &proof.assumptions),
                ]
                .concat()
            }
            Verdict::Unsafe(counterexample) => {
                let mut lines = counterexample.lines();
                let inputs = counterexample.names.len() + counterexample.setup.facts.len();
                lines.splice(inputs..inputs, property);
                lines
            }
            Verdict::Unknown(open) => [
                property,
                labelled("reason", &open.reasons),
                labelled("established", &open.established),
                labelled("hint", self.hint.as_slice()),
            ]
            .concat(),
        };
        [vec![self.verdict.word().to_owned()], body, labelled("note", &self.notes)].concat()
    }

    pub fn json(&self) -> Value {
        let mut object = json!({ "verdict": self.verdict.word(), "property": self.property });
        let details = match &self.verdict {
            Verdict::Safe(proof) => {
                json!({ "method": proof.method, "types": proof.types, "assumptions": proof.assumptions })
            }
            Verdict::Unsafe(found) => {
                let inputs = found
                    .names
                    .iter()
                    .cloned()
                    .zip(found.arguments.iter().map(|value| spelt(value).into()));
                let states = if let Failure::Diverges { states, .. } = &found.failure {
                    Some(states)
                } else {
                    None
                };
                json!({
                    "counterexample": inputs.collect::<serde_json::Map<_, _>>(),
                    "args": found.args(),
                    "state": found.setup.facts.iter().map(|(name, value)| (name.clone(), json!(value))).collect::<serde_json::Map<_, _>>(),
                    "depends_on": found.setup.globals,
                    "replayed": found.outcome(),
                    "never_leaves": states,
                    "suggestion": found.suggestion,
                })
            }
            Verdict::Unknown(open) => {
                json!({ "reasons": open.reasons, "established": open.established, "hint": self.hint })
            }
        };
        for (key, value) in details.as_object().into_iter().flatten() {
            object[key] = value.clone();
        }
        object["notes"] = json!(self.notes);
        object
    }
}
