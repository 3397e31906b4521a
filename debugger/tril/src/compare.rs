//! Whether two functions do the same, where either may be TRIL.
//!
//! The prover compares machine code. TRIL is compiled, and a verdict counts only once its code is
//! proved to simulate it.

use crate::check::refusal;
use crate::{Compiled, Finding, Input, validate};
use std::path::PathBuf;
use std::sync::Arc;
use strata_algebraic::ProveError;
use strata_algebraic::product::{self, Difference, Pair, Report, Verdict};
use strata_base::{Control, Diagnostic};
use strata_isa::Model;
use strata_program::{Function, Program};
use strata_property::Expression;

#[derive(Clone)]
pub struct Side {
    /// As the user would spell it.
    pub name: String,
    pub program: Arc<Program>,
    pub function: Function,
    pub tril: Option<Arc<Compiled>>,
}

impl Side {
    pub(crate) fn of_tril(compiled: Compiled) -> Self {
        let (function, program) =
            (compiled.declaration(compiled.unit.entry()), Arc::new(compiled.program()));
        Self {
            name: compiled.unit.name().to_owned(),
            program,
            function,
            tril: Some(Arc::new(compiled)),
        }
    }
}

pub struct Comparison {
    pub sides: [Side; 2],
    pub model: Arc<Model>,
    pub requires: Option<Expression>,
    pub sysroot: Option<PathBuf>,
    /// Globals start as each file has them, and do not hold anything.
    pub initial_memory: bool,
}

impl Comparison {
    fn trils(&self) -> impl Iterator<Item = &Compiled> {
        self.sides.iter().filter_map(|side| side.tril.as_deref())
    }

    /// The headings of the TRIL functions whose signatures were inferred.
    fn inferred(&self) -> Vec<String> {
        let functions = self.trils().map(|compiled| &compiled.unit[compiled.unit.entry()]);
        functions.filter(|function| function.inferred).map(|function| function.heading()).collect()
    }

    pub(crate) fn decide(&self, control: &Control) -> Result<(Pair, Report), Diagnostic> {
        let Self { sides, model, requires, sysroot, initial_memory } = self;
        let comparison = product::Comparison {
            sides: sides.clone().map(|Side { name, program, function, .. }| product::Side {
                name,
                program,
                function,
            }),
            model: model.clone(),
            requires: requires.clone(),
            sysroot: sysroot.clone(),
            initial_memory: *initial_memory,
        };
        let explain = |error| match error {
            ProveError::Text(diagnostic) => diagnostic,
            ProveError::Signatures(_) if !self.inferred().is_empty() => refusal(error)
                .with_help("a listing's signature is inferred: state another with --signature"),
            _ => refusal(error),
        };
        let pair = Pair::new(&comparison, control).map_err(explain)?;
        let mut report = product::compare(&pair, control).map_err(explain)?;
        if !matches!(report.verdict, Verdict::Unknown(_))
            && let Some(why) =
                self.trils().find_map(|compiled| validate::prove(compiled, model, control).err())
        {
            report.verdict = Verdict::unknown(format!(
                "the code compiled from the TRIL is not proved to be right: {why}"
            ));
        }
        Ok((pair, report))
    }
}

impl From<&Difference> for Input {
    fn from(found: &Difference) -> Self {
        Self {
            names: found.names.clone(),
            arguments: found.arguments.clone(),
            memory: found.memory.clone(),
            circumstances: found.circumstances.clone(),
        }
    }
}

pub fn equiv(comparison: &Comparison, control: &Control) -> Result<Finding, Diagnostic> {
    let (pair, Report { verdict, hint }) = match (comparison.decide(control), control.check()) {
        (Err(_), Err(why)) => {
            let mut finding = Finding::new(Verdict::unknown(why.to_string()).bare());
            finding.list("reason", [why.to_string()]);
            finding.list("established", []);
            finding.list("function", comparison.inferred());
            return Ok(finding);
        }
        (decided, _) => decided?,
    };
    let [left, right] = comparison.sides.each_ref().map(|side| &side.name);
    let mut finding = Finding::new(verdict.bare());
    match verdict {
        Verdict::Safe(proof) => {
            finding.say(
                "equivalent",
                format!("{left} and {right} return the same and leave the same memory"),
            );
            finding.say("method", proof.method);
            finding.list("assumes", proof.assumptions);
        }
        Verdict::Unsafe(found) => {
            finding.input = Some(Input::from(&*found));
            finding.say("left", format!("{left} {}", found.outcomes[0]));
            finding.say("right", format!("{right} {}", found.outcomes[1]));
            if !pair.layout(0).signature.declared {
                finding.say("note", product::UNDECLARED);
            }
        }
        Verdict::Unknown(open) => {
            finding.list("reason", open.reasons);
            finding.list("established", open.established);
            hint.into_iter().for_each(|hint| finding.say("hint", hint));
        }
    }
    finding.list("function", comparison.inferred());
    Ok(finding)
}
