//! A request's verdict, without what only makes it nicer to read.

use crate::engines::{Findings, take_turns};
use crate::task::Task;
use crate::{ProveError, Request, Verdict};
use strata_base::{Control, Undecided};

pub(crate) fn decide(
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
        Verdict::Unknown(Undecided {
            reasons: findings.reasons.clone(),
            established: findings.established.clone(),
        })
    }))
}
