//! Proofs, on their own or in a session, and the runs that refute them.

use crate::subject::Launched;
use crate::timeline::Timeline;
use crate::view::ProofView;
use crate::{Error, Mode, OpenOptions, Platform, Reply, Report, Session, Subject};
use std::path::PathBuf;
use strata_algebraic::{Counterexample, DEFAULT_TIMEOUT, Engine, Request};
use strata_base::{Control, Source, Verdict};
use strata_isa::Environment;
use strata_machine::Tick;
use strata_program::Argument;
use strata_property::{Expression, Goal, parse_goal};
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
}

/// A verdict with its evidence.
#[derive(Clone)]
pub struct Answer {
    report: strata_algebraic::Report,
    request: Request,
    subject: Subject,
    /// For a proof from a symbolic path: how to make the refuting run, and the tick to stop at.
    pub(crate) edits: Option<(Vec<(Tick, Edit)>, Tick)>,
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

fn in_user_mode(options: &OpenOptions) -> OpenOptions {
    OpenOptions { platform: Some(Platform::Linux), memory: Vec::new(), ..options.clone() }
}

pub(crate) fn request(subject: &Subject, question: &Question) -> Result<Request, Error> {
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
        wants_certificate: question.wants_certificate,
        wants_suggestion: !question.quick,
        wants_short_types: !question.quick,
        ..Request::new(subject.program.clone(), subject.model.clone(), function, goal)
    })
}

impl Answer {
    fn of(request: Request, subject: Subject, control: &Control) -> Result<Self, Error> {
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

    /// A session that stands at the start of the refuting run, if there is one.
    pub fn open_counterexample(&self) -> Result<Option<Session>, Error> {
        let Some(found) = self.counterexample() else { return Ok(None) };
        let mut session = Session::start(self.subject_of(found), found.arguments.clone())?;
        session.proof = Some(self.clone());
        Ok(Some(session))
    }

    fn counterexample(&self) -> Option<&Counterexample> {
        self.report.verdict.counterexample()
    }

    fn subject_of(&self, found: &Counterexample) -> Subject {
        let function = Some(self.request.function.name.clone());
        let options =
            OpenOptions { function, args: Some(found.args()), ..self.subject.options.clone() };
        Subject { options, recording: None, ..self.subject.clone() }
    }

    /// The contract that is known to hold: the one asked about, with any suggested precondition.
    pub(crate) fn contract(&self) -> Option<(Option<Expression>, Goal)> {
        let proved = match self.verdict() {
            Verdict::Safe(()) => self.request.clone(),
            _ => self.request.also_requiring(self.counterexample()?.suggestion.as_ref()?).ok()?,
        };
        Some((proved.requires, proved.goal))
    }

    pub(crate) fn is_about(&self, request: &Request) -> bool {
        self.request.function.address == request.function.address
            && self.request.midway.is_some() == request.midway.is_some()
    }

    pub(crate) fn view(&self) -> ProofView {
        let mut lines = self.lines().into_iter();
        let verdict = lines.next().unwrap_or_default();
        let mut report = Report::titled(&verdict).lines(lines).field("verdict", verdict);
        report.failed = !self.verdict().is_safe();
        report.fields.extend(self.counterexample().map(|found| ("args", found.args())));
        ProofView { report, has_counterexample: self.counterexample().is_some() }
    }
}

impl Session {
    /// The function that was called, or else the one that the pc is in, ready for a proof.
    pub(crate) fn subject_of_proof(&mut self) -> Result<Subject, Error> {
        let pc = self.modes.active().pc();
        let nowhere = || {
            Error::refused(format!("a proof is about one function, and none is known at {pc:#x}"))
        };
        let function = self
            .subject
            .function
            .clone()
            .or_else(|| self.atlas.program().function_at(pc))
            .ok_or_else(nowhere)?;
        let subject = match self.subject.model.environment() {
            Environment::User => self.subject.clone(),
            Environment::Bare => {
                Subject::of(self.subject.contents(), &in_user_mode(&self.subject.options))?
            }
        };
        Ok(Subject { function: Some(function), ..subject })
    }

    pub(crate) fn prove(
        &mut self,
        ensures: &str,
        requires: Option<&str>,
        control: &Control,
    ) -> Result<Reply, Error> {
        let question = Question {
            ensures: ensures.to_owned(),
            requires: requires.map(str::to_owned),
            ..Question::default()
        };
        let subject = self.subject_of_proof()?;
        let request = Request { midway: self.midway(), ..request(&subject, &question)? };
        let mut answer = Answer::of(request, subject, control)?;
        if let (Some(midway), Some(found), Some(symbolic)) =
            (&answer.request.midway, answer.counterexample(), &self.modes.symbolic)
        {
            let mut input = midway.path.witness().clone();
            for (&symbol, argument) in midway.symbols.iter().zip(&found.arguments) {
                if let Argument::Scalar { bits, .. } = argument {
                    input.set(symbol, symbol.like((*bits).into()));
                }
            }
            answer.edits = Some((symbolic.machine.edits_for(&input), Tick(midway.path.steps)));
        }
        let ProofView { report, has_counterexample } = answer.view();
        self.proof = Some(answer);
        if self.modes.algebraic.is_some() {
            self.read_core_ml(control)?;
        }
        Ok(report.lines(has_counterexample.then_some("`counterexample` opens this run")).into())
    }

    /// Breakpoints and displayed expressions stay.
    pub(crate) fn open_counterexample(&mut self, control: &Control) -> Result<Reply, Error> {
        let none = || Error::refused("there is no counterexample; `prove P` looks for one");
        let answer = self.proof.clone().ok_or_else(none)?;
        let found = answer.counterexample().ok_or_else(none)?;
        if let Some((edits, tick)) = &answer.edits {
            return Ok(self.travel(|session| session.run_with(edits, *tick, control))?.into());
        }
        let (subject, tap) = (answer.subject_of(found), self.modes.concrete.tap.clone());
        let Launched { machine, call, beginning } =
            subject.launch(found.arguments.clone(), Some(&tap))?;
        tap.forget();
        let timeline = Timeline::new(machine, tap, subject.options.history_budget());
        let (stops, displays) =
            (std::mem::take(&mut self.stops), std::mem::take(&mut self.displays));
        let note = format!("this run is {}({})", answer.request.function.name, found.args());
        *self = Self {
            beginning: Some(beginning),
            call,
            stops,
            displays,
            proof: Some(answer),
            ..Self::new(subject, timeline)
        };
        self.cursor.notes.push(note);
        Ok(self.travel(|_| Ok(()))?.into())
    }
}
