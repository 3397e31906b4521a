//! The algebraic mode: the function as core ML. A step runs the machine, concrete or symbolic, to
//! the next call of an ML function, so every stratum stays at the same moment.

use crate::motion::Moved;
use crate::stops::Waypoint;
use crate::view::{Language, SourceView};
use crate::{Direction, Error, Question, Report, Session};
use strata_algebraic::{Arrival, Reading, Request};
use strata_base::Control;
use strata_machine::Tick;
use strata_program::{Argument, Parameter};
use strata_property::Expression;
use strata_term::Term;

pub(crate) struct Algebraic {
    reading: Reading,
    name: String,
    /// The values of the ML's inputs, as far as they are known.
    arguments: Vec<Term>,
    /// When the ML's first function is called.
    begins: Tick,
    /// Where the function returns to, in a run of a whole program.
    way_out: Option<Waypoint>,
}

impl Session {
    /// Compiles the function, with the types of the last contract that was proved of it.
    pub(crate) fn read_core_ml(&mut self, control: &Control) -> Result<Report, Error> {
        let requires = self.buffers_given();
        let question =
            Question { ensures: "terminates".to_owned(), requires, ..Question::default() };
        let mut request = Request {
            midway: self.midway(),
            ..crate::prove::request(&self.subject_of_proof()?, &question)?
        };
        if request.midway.is_some() {
            request.requires = None;
        }
        let contract: Option<(Option<Expression>, _)> = self
            .proof
            .as_ref()
            .filter(|proof| proof.is_about(&request))
            .and_then(crate::Answer::contract);
        if let Some(contract) = contract {
            (request.requires, request.goal) = contract;
        }
        let reading = Reading::new(&request, control).map_err(Error::part)?;
        let mut report = Report::default();
        for (number, line) in (1..).zip(&reading.lines) {
            let ty = reading.types.iter().find(|(defined, _)| *defined == number);
            report = report.lines(ty.map(|(_, ty)| format!("val {ty}"))).line(line);
        }
        let (arguments, begins) = match (&request.midway, &self.call) {
            (None, Some(_)) => (self.arguments_at_entry(), Tick(0)),
            _ => (Vec::new(), self.modes.active().tick()),
        };
        let way_out = self.call.is_none().then(|| self.way_out(0)).flatten();
        self.modes.algebraic = Some(Algebraic {
            reading,
            name: format!("{}.ml", request.function.name),
            arguments,
            begins,
            way_out,
        });
        Ok(report)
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

    /// Whether `step` and `next` mean a call in the core ML. `descend` gives them back to the machine.
    pub(crate) fn steps_core_ml(&self) -> bool {
        self.modes.algebraic.is_some() && self.cursor.is_at_top()
    }

    pub(crate) fn step_core_ml(&mut self, direction: Direction, control: &Control) -> Moved {
        let Some(Algebraic { reading, way_out, .. }) = &self.modes.algebraic else { return Ok(()) };
        let calls = reading.addresses().map(|address| Waypoint { address, least_stack: 0 });
        let waypoints: Vec<_> = calls.chain(*way_out).collect();
        self.run_on(direction, &waypoints, control)
    }

    pub(super) fn arrival(&mut self) -> Option<Arrival> {
        let algebraic = self.modes.algebraic.take()?;
        let execution = self.modes.active();
        let has_begun = execution.tick() != algebraic.begins;
        let arrival =
            algebraic.reading.arrival(execution.machine(), &algebraic.arguments, has_begun);
        self.modes.algebraic = Some(algebraic);
        arrival
    }

    pub(super) fn core_ml_view(&mut self) -> Option<SourceView> {
        let arrival = self.arrival();
        let Algebraic { reading, name, .. } = self.modes.algebraic.as_ref()?;
        let mut notes = reading.types.clone();
        notes.extend(
            arrival
                .as_ref()
                .and_then(|arrival| Some((arrival.line, format!("= {}", arrival.next.as_ref()?)))),
        );
        Some(SourceView {
            file: name.clone(),
            language: Language::CoreMl,
            lines: reading.lines.clone().into(),
            current: arrival.map(|arrival| arrival.line),
            notes,
            ..SourceView::default()
        })
    }
}
