//! The stratum of the algebraic mode: the function as core ML. A step runs the machine, concrete or
//! symbolic, to the next call of an ML function, so every stratum stays at the same moment.

use super::Stratum;
use crate::look::Look;
use crate::stops::Waypoint;
use crate::travel::{Calls, Moved, Travel};
use strata_algebraic::{Arrival, Reading};
use strata_machine::Tick;
use strata_protocol::view::{Language, SourceView};
use strata_protocol::{Direction, Error, Mode, Position, Report, StratumName, View};
use strata_term::Term;

pub(crate) struct CoreMl {
    pub reading: Reading,
    /// The stratum that it stands in for: the highest that the function has.
    pub replaces: StratumName,
    /// What the text is called on the screen.
    pub file: String,
    /// The values of the ML's inputs, as far as they are known.
    pub arguments: Vec<Term>,
    /// When the ML's first function is called.
    pub begins: Tick,
    /// Where the function returns to, in a run of a whole program.
    pub way_out: Option<Waypoint>,
}

impl CoreMl {
    /// The text, with each function's type above it.
    pub fn listing(&self) -> Report {
        let mut report = Report::default();
        for (number, line) in (1..).zip(&self.reading.lines) {
            let ty = self.reading.types.iter().find(|(defined, _)| *defined == number);
            report = report.lines(ty.map(|(_, ty)| format!("val {ty}"))).line(line);
        }
        report
    }

    fn arrival(&self, look: &mut Look) -> Option<Arrival> {
        let execution = look.modes.active();
        let has_begun = execution.tick() != self.begins;
        self.reading.arrival(execution.machine(), &self.arguments, has_begun)
    }
}

impl Stratum for CoreMl {
    fn name(&self) -> StratumName {
        self.replaces
    }

    fn exists(&self, _: &mut Look) -> bool {
        true
    }

    fn step(&mut self, _: Calls, direction: Direction, travel: &mut Travel) -> Moved {
        let calls = self.reading.addresses().map(Waypoint::at);
        travel.run_on(direction, &calls.chain(self.way_out).collect::<Vec<_>>())
    }

    fn next_text(&mut self, look: &mut Look) -> Result<String, Error> {
        Ok(match self.arrival(look) {
            Some(Arrival { call, next: Some(next), .. }) => format!("{call}\n= {next}"),
            Some(arrival) => arrival.call,
            None => look.next_line_text(),
        })
    }

    fn add_to_position(&mut self, position: &mut Position, _: bool, _: &mut Look) {
        position.mode = Mode::Algebraic;
    }

    fn add_to_view(&mut self, view: &mut View, _: bool, look: &mut Look) {
        let arrival = self.arrival(look);
        let mut notes = self.reading.types.clone();
        if let Some(Arrival { line, next: Some(next), .. }) = &arrival {
            notes.push((*line, format!("= {next}")));
        }
        view.core_ml = Some(SourceView {
            file: self.file.clone(),
            language: Language::CoreMl,
            lines: self.reading.lines.clone().into(),
            current: arrival.map(|arrival| arrival.line),
            notes,
            ..SourceView::default()
        });
    }
}
