//! Deciding a property, and looking for a precondition that would mend a failure.

use crate::decide::decide;
use crate::engines::Findings;
use crate::{ProveError, Report, Request, Verdict, suggest};
use strata_base::Control;

pub fn prove(request: &Request, control: &Control) -> Result<Report, ProveError> {
    let control = control.with_timeout(request.timeout);
    let mut findings = Findings::default();
    let mut verdict = decide(request, &control, &mut findings)?;
    if let Verdict::Unsafe(counterexample) = &mut verdict
        && request.wants_suggestion
    {
        counterexample.suggestion = suggest::precondition(request, counterexample, &control);
    }
    let advice = findings.advice.filter(|_| matches!(verdict, Verdict::Unknown(_)));
    Ok(Report {
        verdict,
        property: request.property(),
        hint: advice.map(|advice| advice.hint),
        notes: findings.notes,
    })
}
