//! Proofs, on their own or in a session, and the runs that refute them.

use crate::FailingRun;
use std::path::PathBuf;
use strata_algebraic::{Counterexample, DEFAULT_TIMEOUT, Engine, Request};
use strata_base::{Control, Source, Verdict};
use strata_machine::Tick;
use strata_property::{Expression, Goal, parse_goal};
use strata_protocol::view::ProofView;
use strata_protocol::{Error, Mode, Report};
use strata_subject::{OpenOptions, PlatformKind, Subject};
use strata_symbolic::Edit;

/// What to prove of a function.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// A formula or a phrase, `terminates` among them.
    pub ensures: String,
    /// What may be assumed of the inputs.
    pub requires: Option<String>,
    /// Uses only the symbolic mode, or only the algebraic one. Default: both.
    pub mode: Option<Mode>,
    /// Default: `FILE.hints` beside the program, if there is one.
    pub hints: Option<PathBuf>,
    /// Spends longer on making the proof easy for another solver to check.
    pub wants_certificate: bool,
    /// Neither shortens the types of a proof nor looks for a precondition that would be enough.
    pub quick: bool,
    /// Writable globals start as the file has them. Default: they hold anything.
    pub initial_memory: bool,
}

/// A verdict with its evidence.
#[derive(Clone)]
pub struct Answer {
    report: strata_algebraic::Report,
    pub request: Request,
    subject: Subject,
    /// For a proof from a symbolic path: how to make the refuting run, and the tick to stop at.
    pub edits: Option<(Vec<(Tick, Edit)>, Tick)>,
}

/// Decides a property of the function that the options name, for all its inputs.
pub fn prove(
    options: &OpenOptions,
    question: &Question,
    control: &Control,
) -> Result<Answer, Error> {
    control.report("loading", 0, None);
    let subject = Subject::load(&in_user_mode(options))?;
    Answer::of(request(&subject, question)?, subject, control)
}

pub fn in_user_mode(options: &OpenOptions) -> OpenOptions {
    OpenOptions { platform: Some(PlatformKind::Linux), memory: Vec::new(), ..options.clone() }
}

pub fn request(subject: &Subject, question: &Question) -> Result<Request, Error> {
    let unnamed = || Error::refused("a proof is about one function; name it with --function");
    let function = subject.function.clone().ok_or_else(unnamed)?;
    let goal = parse_goal("the property", &question.ensures)?;
    let requires =
        question.requires.as_ref().map(|text| Expression::parse("the precondition", text));
    let beside =
        Some(subject.options.file.with_added_extension("hints")).filter(|file| file.is_file());
    let engine = match question.mode {
        None => None,
        Some(Mode::Symbolic) => Some(Engine::Symbolic),
        Some(Mode::Algebraic) => Some(Engine::Algebraic),
        Some(mode) => return Err(Error::refused(format!("the {mode} mode proves nothing"))),
    };
    Ok(Request {
        requires: requires.transpose()?,
        engine,
        hints: question.hints.clone().or(beside).map(|file| Source::read(&file)).transpose()?,
        sysroot: subject.options.sysroot.clone(),
        timeout: subject.options.timeout.unwrap_or(DEFAULT_TIMEOUT),
        initial_memory: question.initial_memory,
        wants_certificate: question.wants_certificate,
        wants_suggestion: !question.quick,
        wants_short_types: !question.quick,
        ..Request::new(subject.program.clone(), subject.model.clone(), function, goal)
    })
}

impl Answer {
    pub fn of(request: Request, subject: Subject, control: &Control) -> Result<Self, Error> {
        let report = strata_algebraic::prove(&request, control).map_err(Error::part)?;
        Ok(Self { report, request, subject, edits: None })
    }

    /// Whether the property holds.
    pub fn verdict(&self) -> Verdict {
        self.report.verdict.bare()
    }

    /// The verdict, then one line for each input of a counterexample, then the evidence.
    pub fn lines(&self) -> Vec<String> {
        self.report.lines()
    }

    /// The same as one object.
    pub fn json(&self) -> serde_json::Value {
        self.report.json()
    }

    /// The obligations in SMT-LIB, for a proof of the property or of a run that never ends.
    pub fn certificate(&self) -> Option<String> {
        self.report.certificate().map(ToString::to_string)
    }

    /// The run that refutes the property, if there is one.
    pub fn failing_run(&self) -> Option<FailingRun> {
        let found = self.counterexample()?;
        let function = self.request.function.clone();
        let mut run =
            FailingRun::new(&self.subject, function, found.arguments.clone(), found.args());
        run.subject.preparations.clone_from(&found.setup.changes);
        Some(run)
    }

    pub fn counterexample(&self) -> Option<&Counterexample> {
        self.report.verdict.counterexample()
    }

    /// The contract that is known to hold: the one asked about, with any suggested precondition.
    pub fn contract(&self) -> Option<(Option<Expression>, Goal)> {
        let proved = match self.verdict() {
            Verdict::Safe(()) => self.request.clone(),
            _ => self.request.also_requiring(self.counterexample()?.suggestion.as_ref()?).ok()?,
        };
        Some((proved.requires, proved.goal))
    }

    pub fn is_about(&self, request: &Request) -> bool {
        self.request.function.address == request.function.address
            && self.request.midway.is_some() == request.midway.is_some()
    }

    pub fn view(&self) -> ProofView {
        let evidence = self.lines().into_iter().skip(1);
        let mut report = Report::of_verdict(self.verdict()).lines(evidence);
        report.fields.extend(self.counterexample().map(|found| ("args", found.args())));
        ProofView { report, has_counterexample: self.counterexample().is_some() }
    }
}
