//! Proofs from a session, and the runs that refute them.

use super::{Lent, Session};
use crate::modes::value_of;
use crate::scope::FrameScope;
use crate::strata::{CoreMl, Trees};
use strata_algebraic::{Midway, Reading, Request};
use strata_base::Control;
use strata_history::Run;
use strata_isa::Environment;
use strata_jobs::prove::{in_user_mode, request};
use strata_jobs::{Answer, FailingRun, Question};
use strata_machine::Tick;
use strata_program::{Argument, Parameter};
use strata_property::{Expression, Value};
use strata_protocol::view::ProofView;
use strata_protocol::{Error, Mode, Reply, Report, StratumName};
use strata_subject::Subject;
use strata_term::Term;

impl Session {
    /// Stands at the moment at which a job found a run to go wrong.
    pub fn of_failing_run(run: FailingRun) -> Result<Self, Error> {
        let mut session = Self::start(run.subject, run.arguments)?;
        session.journey(&Control::default(), |strata, travel| {
            travel.seek(run.tick)?;
            match strata.find::<Trees>().zip(run.node) {
                Some((trees, node)) => trees.stand_before(node, travel),
                None => Ok(()),
            }
        })?;
        Ok(session)
    }

    /// Stands at the start of the run that refutes a proof, if there is one.
    pub fn of_counterexample(answer: &Answer) -> Result<Option<Self>, Error> {
        let Some(run) = answer.failing_run() else { return Ok(None) };
        let mut session = Self::start(run.subject, run.arguments)?;
        session.kept.proof = Some(answer.clone());
        Ok(Some(session))
    }

    /// The function that was called, or else the one that the pc is in, ready for a proof.
    pub(super) fn subject_of_proof(&mut self) -> Result<Subject, Error> {
        let pc = self.modes.active().pc();
        let nowhere = || {
            Error::refused(format!("a proof is about one function, and none is known at {pc:#x}"))
        };
        let function = self
            .subject
            .function
            .clone()
            .or_else(|| self.code.program().function_at(pc))
            .ok_or_else(nowhere)?;
        let subject = match self.subject.model.environment() {
            Environment::User => self.subject.clone(),
            Environment::Bare => {
                Subject::of(self.subject.contents(), &in_user_mode(&self.subject.options))?
            }
        };
        Ok(Subject { function: Some(function), ..subject })
    }

    pub(super) fn prove(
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
        let request = self.with_midway(request(&subject, &question)?, control)?;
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
        self.kept.proof = Some(answer);
        if self.mode() == Mode::Algebraic {
            self.read_core_ml(control)?;
        }
        Ok(report.lines(has_counterexample.then_some("`counterexample` opens this run")).into())
    }

    /// Breakpoints and displayed expressions stay.
    pub(super) fn open_counterexample(&mut self, control: &Control) -> Result<Reply, Error> {
        let none = || Error::refused("there is no counterexample; `prove P` looks for one");
        let answer = self.kept.proof.clone().ok_or_else(none)?;
        let FailingRun { subject, arguments, .. } = answer.failing_run().ok_or_else(none)?;
        if let Some((edits, tick)) = &answer.edits {
            self.strata.remove::<CoreMl>();
            return self.journey(control, |_, travel| travel.run_with(edits, *tick));
        }
        let tap = self.modes.concrete.tap.clone();
        tap.forget();
        let args = subject.options.args.clone().unwrap_or_default();
        let run = Run::start(&subject, arguments, tap)?;
        let earlier = std::mem::replace(self, Self::of_run(subject, run));
        self.stops = earlier.stops;
        self.kept.displays = earlier.kept.displays;
        self.cursor.notes.push(format!("this run is {}({args})", answer.request.function.name));
        self.kept.proof = Some(answer);
        self.journey(control, |_, _| Ok(()))
    }

    /// Compiles the function, with the types of the last contract that was proved of it.
    pub(super) fn read_core_ml(&mut self, control: &Control) -> Result<Report, Error> {
        let requires = self.buffers_given();
        let question =
            Question { ensures: "terminates".to_owned(), requires, ..Question::default() };
        let subject = self.subject_of_proof()?;
        let mut request = self.with_midway(request(&subject, &question)?, control)?;
        if request.midway.is_some() {
            request.requires = None;
        }
        let contract: Option<(Option<Expression>, _)> = self
            .kept
            .proof
            .as_ref()
            .filter(|proof| proof.is_about(&request))
            .and_then(strata_jobs::Answer::contract);
        if let Some(contract) = contract {
            (request.requires, request.goal) = contract;
        }
        let reading = Reading::new(&request, control).map_err(Error::part)?;

        let (arguments, begins) = match (&request.midway, &self.call) {
            (None, Some(_)) => (self.arguments_at_entry(), Tick(0)),
            _ => (Vec::new(), self.modes.active().tick()),
        };
        let way_out = self.call.is_none().then(|| self.travel(control).1.way_out(0)).flatten();
        let has_source = self.code.statement_at(request.function.address).is_some();
        let replaces = if has_source { StratumName::Source } else { StratumName::Machine };
        let core_ml = CoreMl {
            reading,
            replaces,
            file: format!("{}.ml", request.function.name),
            arguments,
            begins,
            way_out,
        };
        let listing = core_ml.listing();
        let Lent { mut look, strata, .. } = self.lend();
        strata.put_on_top(core_ml, &mut look);
        Ok(listing)
    }

    /// A `valid` for each buffer that the function was called with.
    fn buffers_given(&self) -> Option<String> {
        let valid = |(parameter, argument): (&Parameter, &Argument)| match argument {
            Argument::Buffer { bytes, .. } => {
                Some(format!("valid({}, {})", parameter.name, bytes.len()))
            }
            Argument::Scalar { .. } => None,
        };
        let given = self
            .call
            .as_ref()?
            .signature
            .parameters
            .iter()
            .zip(&self.beginning.as_ref()?.arguments);
        given.filter_map(valid).reduce(|all, next| format!("{all} && {next}"))
    }

    /// Makes the present path the start of a proof, if it has symbols.
    fn with_midway(&mut self, mut request: Request, control: &Control) -> Result<Request, Error> {
        let machine = self.modes.symbolic.as_ref().map(|symbolic| &symbolic.machine);
        let Some(machine) = machine.filter(|machine| !machine.symbols().is_empty()) else {
            return Ok(request);
        };
        let symbols: Vec<Term> =
            machine.symbols().iter().flat_map(|(_, parts)| parts.clone()).collect();
        let own =
            machine.symbols().iter().map(|(name, parts)| (name.clone(), value_of(name, parts)));
        let (path, mut names): (_, Vec<_>) = (machine.path().clone(), own.collect());
        let Some(layout) = self.call.clone() else {
            let unknown = || Error::refused("it is not known where this call returns to");
            let way_out = self.travel(control).1.way_out(0).ok_or_else(unknown)?;
            names.extend(self.scalars_in_frame());
            request.program = self.code.program().clone();
            let midway = Midway::in_process(&request, &path, way_out.address, way_out.least_stack)
                .map_err(Error::part)?;
            return Ok(Request { midway: Some(Midway { symbols, names, ..midway }), ..request });
        };
        let parameters = layout.signature.parameters.iter().zip(self.arguments_at_entry());
        names.extend(
            parameters.map(|(own, value)| (own.name.clone(), Value::new(own.ty.clone(), value))),
        );
        Ok(Request { midway: Some(Midway { path, layout, symbols, names }), ..request })
    }

    /// The innermost frame's numbers and pointers, as they are now.
    fn scalars_in_frame(&mut self) -> Vec<(String, Value)> {
        let scope = &mut FrameScope::new(&self.code, self.modes.active());
        let scalars = scope.variables().into_iter().filter(|variable| variable.ty.is_scalar());
        let read = |variable: strata_program::Variable| {
            let bits = scope.value_of(&variable).bits(scope).ok()?;
            Some((variable.name, Value::new(variable.ty, bits)))
        };
        scalars.filter_map(read).collect()
    }

    /// What the called function was given, with any symbol that was put in its place at the start.
    fn arguments_at_entry(&self) -> Vec<Term> {
        let (Some(layout), Some(beginning)) = (&self.call, &self.beginning) else {
            return Vec::new();
        };
        let first = self
            .modes
            .symbolic
            .as_ref()
            .map(|symbolic| symbolic.machine.first_state())
            .filter(|path| path.steps == 0);
        let hart = first.map_or(&beginning.machine.hart, |path| &path.hart);
        let register =
            |name: &str| self.code.model.slot(name).map_or(Term::word(0), |slot| hart.term(slot));
        let load = |address, size| match first {
            Some(path) => path.memory.load(address, size).ok(),
            None => Some(Term::constant(
                8 * size,
                beginning.machine.memory.peek_value(address, size).ok()?.into(),
            )),
        };
        layout.arguments(register, load)
    }
}
