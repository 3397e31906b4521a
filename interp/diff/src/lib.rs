//! Compares the built-in model with another model of RISC-V.
//!
//! Both are configured for the same extensions. One query shows that they decode the same words.
//! Then each encoding of the built-in model is compared: by proof if it is an unprivileged integer
//! instruction, and otherwise by seeded tests.
//!
//! Internal to strata: use the `strata` crate instead.

mod decoding;
mod form;
mod proof;
mod report;
mod side;
mod trial;
mod vectors;

use side::{Pair, Side};
use std::path::PathBuf;

use strata_base::Control;
use strata_isa::{Model, ModelRequest};
use strata_smt::Solver;

pub use report::{Comparison, Difference, Finding, Outcome, Report};
pub use side::DiffError;

const LONGEST_QUESTION: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub spec: PathBuf,
    /// By default, the built-in model's own, on RV64 and then on RV32.
    pub isa: Option<String>,
    /// Compare only these mnemonics, if there are any.
    pub only: Vec<String>,
}

pub fn compare(request: &Request, control: &Control) -> Result<Report, DiffError> {
    let default = |xlen| {
        Model::load(&ModelRequest { xlen: Some(xlen), ..Default::default() }).map(|it| it.isa())
    };
    let isas = match &request.isa {
        Some(isa) => vec![isa.clone()],
        None => vec![default(64)?, default(32)?],
    };
    let mut report = Report::default();
    for isa in isas {
        let pair = [Side::load(None, &isa)?, Side::load(Some(&request.spec), &isa)?];
        report.other = format!("{} {}", pair[1].model.name(), pair[1].model.version());
        report.comparisons.push(compare_pair(&pair, isa, &request.only, control)?);
    }
    let findings = || report.comparisons.iter().flat_map(|comparison| &comparison.instructions);
    match request
        .only
        .iter()
        .find(|name| !findings().any(|found| found.subject.eq_ignore_ascii_case(name)))
    {
        Some(name) => Err(DiffError::Mnemonic(name.clone())),
        None => Ok(report),
    }
}

fn compare_pair(
    pair: &Pair,
    isa: String,
    only: &[String],
    control: &Control,
) -> Result<Comparison, DiffError> {
    let mut solver = Solver::new(control);
    control.report(&format!("comparing the decoders for {isa}"), 0, None);
    let decoding = decoding::compare(pair, &mut solver);
    let mut forms = form::all(pair)?;
    forms.retain(|form| {
        only.is_empty() || only.iter().any(|name| name.eq_ignore_ascii_case(&form.mnemonic))
    });
    let mut instructions: Vec<Finding> = Vec::new();
    for (done, form) in (0..).zip(&forms) {
        control.report(&format!("comparing {isa}"), done, Some(forms.len() as u64));
        let outcome = match control.check() {
            Err(interruption) => Outcome::Unknown(interruption.to_string()),
            Ok(()) if form.is_integer => prove_or_refute(pair, form, &mut solver),
            Ok(()) => trial::compare(pair, form),
        };
        // An instruction may have several encodings. The worst outcome stands for them all.
        match instructions.iter_mut().find(|finding| finding.subject == form.mnemonic) {
            Some(finding)
                if outcome.verdict().severity() > finding.outcome.verdict().severity() =>
            {
                finding.outcome = outcome
            }
            Some(_) => {}
            None => instructions.push(Finding { subject: form.mnemonic.clone(), outcome }),
        }
    }
    Ok(Comparison { isa, decoding, instructions })
}

/// Where there is no proof either way, as for two forms of a carry-less product, there are tests.
fn prove_or_refute(pair: &Pair, form: &form::Form, solver: &mut Solver) -> Outcome {
    solver.set_query_limit(LONGEST_QUESTION);
    match proof::compare(pair, form, solver) {
        Outcome::Unknown(_) if solver.time_left().is_ok() => trial::compare(pair, form),
        proof => proof,
    }
}
