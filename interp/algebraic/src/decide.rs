//! A request's verdict, without what only makes it nicer to read.

use crate::engines::{Findings, take_turns};
use crate::task::Task;
use crate::{ProveError, Request, Verdict};
use itertools::Itertools;
use strata_base::{Control, Undecided};

/// A weak symbol may be defined or not, so past this many there are too many programs to prove.
const MOST_WEAK_SYMBOLS: usize = 4;

pub(crate) fn decide(
    request: &Request,
    control: &Control,
    findings: &mut Findings,
) -> Result<Verdict, ProveError> {
    let mut verdict = decide_as_linked(request, control, findings)?;
    let weak = if request.midway.is_none() { request.program.weak_imports() } else { Vec::new() };
    if weak.len() > MOST_WEAK_SYMBOLS && verdict.is_safe() {
        let reasons =
            vec![format!("more than {MOST_WEAK_SYMBOLS} weak symbols may each be defined or not")];
        let established = vec!["it holds if none of them is".to_owned()];
        return Ok(Verdict::Unknown(Undecided { reasons, established }));
    }
    for defined in weak.into_iter().powerset().skip(1) {
        if !verdict.is_safe() {
            break;
        }
        let program = request
            .program
            .with_defined(&defined)
            .map_err(|error| ProveError::Call(error.to_string()))?;
        let function = program
            .function(&request.function.name)
            .map_err(|error| ProveError::Call(error.to_string()))?;
        verdict = decide_as_linked(
            &Request { program: program.into(), function, ..request.clone() },
            control,
            findings,
        )?;
        if let Verdict::Unsafe(found) = &mut verdict {
            found
                .setup
                .facts
                .extend(defined.iter().map(|name| (format!("&{name}"), "not null".to_owned())));
        }
    }
    Ok(verdict)
}

fn decide_as_linked(
    request: &Request,
    control: &Control,
    findings: &mut Findings,
) -> Result<Verdict, ProveError> {
    let verdict = match Task::new(request, control) {
        Ok(task) => take_turns(&task, request, control, findings),
        Err(error @ ProveError::Undecided(_)) => {
            findings.doubt(error);
            None
        }
        Err(error) => return Err(error),
    };
    Ok(verdict.unwrap_or_else(|| {
        if let Err(reason) = control.check() {
            findings.doubt(reason);
        }
        findings
            .reasons
            .extend(findings.advice.iter().map(|advice| format!("{} resisted", advice.place)));
        Verdict::Unknown(Undecided {
            reasons: findings.reasons.clone(),
            established: findings.established.clone(),
        })
    }))
}
