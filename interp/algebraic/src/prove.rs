//! Deciding a property, by giving the engines turns of growing length.

use crate::engines::{Algebraic, Exhaustive, Findings, Symbolic, concolic};
use crate::infer::Effort;
use crate::sample::landmarks_of;
use crate::task::{Midway, Task};
use crate::{Report, Verdict, suggest};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use strata_base::{Control, Diagnostic, Source, Undecided};
use strata_isa::Model;
use strata_program::{Function, Program};
use strata_property::{Expression, Goal};
use strata_smt::GaveUp;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The measure of the first round's turns.
pub(crate) const TURN: Duration = Duration::from_millis(800);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Symbolic,
    Algebraic,
}

#[derive(Clone)]
pub struct Request {
    pub program: Arc<Program>,
    /// Loaded for user mode.
    pub model: Arc<Model>,
    pub function: Function,
    pub sysroot: Option<PathBuf>,
    pub requires: Option<Expression>,
    pub goal: Goal,
    /// `None` uses both.
    pub engine: Option<Engine>,
    pub timeout: Duration,
    pub hints: Option<Source>,
    /// `None` starts at the function's entry, with any arguments.
    pub midway: Option<Midway>,
    /// Spends longer on making a proof small, so that another solver can check it.
    pub wants_certificate: bool,
    /// Looks for a precondition that would rule a counterexample out.
    pub wants_suggestion: bool,
    /// Drops from the types what the proof does not need.
    pub wants_short_types: bool,
}

impl Request {
    pub fn new(program: Arc<Program>, model: Arc<Model>, function: Function, goal: Goal) -> Self {
        let (sysroot, requires, engine, hints, midway) = Default::default();
        Self {
            program,
            model,
            function,
            sysroot,
            requires,
            goal,
            engine,
            timeout: DEFAULT_TIMEOUT,
            hints,
            midway,
            wants_certificate: false,
            wants_suggestion: true,
            wants_short_types: true,
        }
    }

    /// The same question, with one more condition on the inputs.
    pub fn also_requiring(&self, condition: &str) -> Result<Self, Diagnostic> {
        let given = self
            .requires
            .iter()
            .flat_map(Expression::conjuncts)
            .map(|part| part.to_string())
            .filter(|part| part != "true");
        let bracketed = |part: String| {
            if part.contains("||") || part.contains('?') { format!("({part})") } else { part }
        };
        let parts: Vec<_> = given.chain([condition.to_owned()]).map(bracketed).collect();
        Ok(Self {
            requires: Some(Expression::parse("precondition", &parts.join(" && "))?),
            ..self.clone()
        })
    }

    fn property(&self) -> String {
        let goal = match &self.goal {
            Goal::Ensures(ensures) => format!("ensures {ensures}"),
            Goal::Terminates => "terminates".to_owned(),
        };
        let requires = self
            .requires
            .as_ref()
            .map(|requires| format!("requires {requires} and "))
            .unwrap_or_default();
        let from = self
            .midway
            .as_ref()
            .map(|midway| format!(", from tick {} of this path,", midway.path.steps))
            .unwrap_or_default();
        format!("{}{from} {requires}{goal}", self.function.name)
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ProveError {
    #[error(transparent)]
    Text(#[from] Diagnostic),
    #[error("{0}")]
    Call(String),
    #[error("no input satisfies the precondition `{0}`, so it would prove anything")]
    Unsatisfiable(String),
    #[error("`valid` needs a pointer parameter, and `{0}` is not one")]
    NotAPointer(String),
    #[error("the size of `{0}`'s buffer may depend only on parameters that have no buffer")]
    BufferSize(String),
    #[error("`{function}` cannot be used in a property, because {reason}")]
    NotReflected { function: String, reason: String },
    /// [`prove`] reports this as `UNKNOWN`.
    #[error("whether any input satisfies the precondition is not known: {0}")]
    Undecided(GaveUp),
}

pub fn prove(request: &Request, control: &Control) -> Result<Report, ProveError> {
    let control = control.with_timeout(request.timeout);
    let mut findings = Findings::default();
    let mut verdict = decide(request, &control, &mut findings)?;
    if let Verdict::Unsafe(counterexample) = &mut verdict
        && request.wants_suggestion
    {
        counterexample.suggestion = suggest::precondition(request, counterexample, &control);
    }
    Ok(Report { verdict, property: request.property(), notes: findings.notes })
}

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

fn take_turns(
    task: &Task,
    request: &Request,
    control: &Control,
    findings: &mut Findings,
) -> Option<Verdict> {
    let mut symbolic =
        (request.engine != Some(Engine::Algebraic)).then(|| Symbolic::new(task, control));
    let verdict = rounds(task, request, control, findings, &mut symbolic).break_value();
    findings.established.extend(symbolic.and_then(|symbolic| symbolic.established()));
    verdict
}

/// Each round gives every engine longer, so a slow machine reaches the same verdict later.
fn rounds(
    task: &Task,
    request: &Request,
    control: &Control,
    findings: &mut Findings,
    symbolic: &mut Option<Symbolic>,
) -> ControlFlow<Verdict> {
    let decided =
        |verdict: Option<Verdict>| verdict.map_or(ControlFlow::Continue(()), ControlFlow::Break);
    let mut explore = |time: Duration, findings: &mut Findings| {
        decided(symbolic.as_mut().and_then(|symbolic| symbolic.run(time, findings)))?;
        ControlFlow::Continue(symbolic.as_ref().is_some_and(Symbolic::has_paths_left))
    };
    // A certificate from the types covers every instruction, and one from paths only the branches.
    if !request.wants_certificate && task.hints.hints.is_empty() {
        explore(TURN / 20, findings)?;
    }
    let mut algebraic = (request.engine != Some(Engine::Symbolic))
        .then(|| Algebraic::new(task, request, control, findings))
        .flatten();
    let landmarks = algebraic.as_ref().map(|a| landmarks_of(task, &a.ml)).unwrap_or_default();
    let may_enumerate = request.engine.is_none() && !request.wants_certificate;
    let (mut turn, mut has_seeds_left, mut exhaustive) = (TURN, true, None);
    while control.check().is_ok() {
        let infer = |algebraic: &mut Option<Algebraic>, effort, findings: &mut Findings| {
            decided(algebraic.as_mut().and_then(|algebraic| algebraic.run(effort, turn, findings)))
        };
        infer(&mut algebraic, Effort::Plain, findings)?;
        infer(&mut algebraic, Effort::Nonlinear, findings)?;
        explore(turn / 4, findings)?;
        if may_enumerate && turn == TURN {
            exhaustive = algebraic.as_ref().and_then(|a| Exhaustive::new(task, &a.ml, control));
        }
        decided(exhaustive.as_mut().and_then(|all| all.run(turn, control)))?;
        infer(&mut algebraic, Effort::Cases, findings)?;
        if has_seeds_left {
            let hunt = control.with_timeout(turn);
            decided(concolic(task, &landmarks, &hunt).map(Verdict::Unsafe))?;
            has_seeds_left = hunt.check().is_err();
        }
        infer(&mut algebraic, Effort::Everything, findings)?;
        let has_more = explore(turn / 2, findings)?
            || has_seeds_left
            || exhaustive.as_ref().is_some_and(Exhaustive::has_inputs_left)
            || algebraic.as_ref().is_some_and(Algebraic::was_hurried);
        if !has_more {
            break;
        }
        turn = turn.saturating_mul(2);
    }
    ControlFlow::Continue(())
}
