//! Long work that needs no session: runs, proofs, validation, equivalence and synthesis.
//!
//! Each job takes options and a `Control`. One that finds a fault gives a [`FailingRun`] to open.
//!
//! Internal to strata: use the `strata` crate instead.

mod checks;
mod failing_run;
mod interpret;
mod languages;
mod outcome;
pub mod prove;
mod record;
mod rtl;
mod run;

pub use checks::{Aim, Validation, equiv, synth, validate};
pub use failing_run::FailingRun;
pub use languages::{Agreement, equiv_rubevm, run_l1, validate_l1};
pub use outcome::{RunOutcome, RunStratum};
pub use prove::{Answer, Question, prove};
pub use record::{Recorded, record};
pub use rtl::{check_core, core_report};
pub use run::{Streams, run};
pub use strata_algebraic::DEFAULT_TIMEOUT;
pub use strata_tril::{Finding, Round};
