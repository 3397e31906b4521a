//! An RWB program as something to run. A call holds only a window of a long trace.

use super::layout::Ending;
use super::lemmas::congruence::Time;
use super::parser::read;
use super::prove::prove;
use super::syntax::Program;
use super::to_tril::to_tril;
use super::trace::Trace;
use crate::language::{Buffers, Course, Language, Options};
use crate::lowering::Lowered;
use crate::native::buffer;
use std::sync::OnceLock;
use strata_base::{Control, Diagnostic, Source, Verdict};
use strata_program::Argument;

/// The most events in one call's list.
const WINDOW: Time = 1 << 16;

pub struct Rwb {
    pub program: Program,
    course: Option<Course>,
    /// Found when it is first needed, since a recording may never need it.
    trace: OnceLock<Trace>,
    lowered: Lowered,
}

impl Rwb {
    pub fn open(source: &Source, options: &Options) -> Result<Self, Diagnostic> {
        let program = read(source)?;
        Ok(Self {
            lowered: to_tril(&program),
            program,
            course: options.trace.clone(),
            trace: OnceLock::new(),
        })
    }

    pub fn trace(&self, control: &Control) -> Result<&Trace, Diagnostic> {
        if let Some(trace) = self.trace.get() {
            return Ok(trace);
        }
        let trace = match &self.course {
            None => Trace::default(),
            Some(Course::Events(text)) => self.program.read_trace(text)?,
            Some(Course::Counterexample) => match prove(&self.program, true, control).verdict {
                Verdict::Unsafe(found) => found.trace,
                other => {
                    return Err(Diagnostic::unplaced(format!(
                        "there is no trace to open: the program is {}",
                        other.word()
                    )));
                }
            },
        };
        if trace.steps() > i64::MAX as Time {
            return Err(Diagnostic::unplaced("a session's trace has a limit of 2^63 - 1 steps"));
        }
        trace.window(&self.program, trace.steps(), 0, control)?;
        Ok(self.trace.get_or_init(|| trace))
    }

    /// The arguments of a call that starts at this step of the trace.
    pub fn arguments_from(
        &self,
        step: u64,
        control: &Control,
    ) -> Result<Vec<Argument>, Diagnostic> {
        let trace = self.trace(control)?;
        let window = trace.window(&self.program, step.into(), WINDOW, control)?;
        let events: Vec<u64> = window.events.iter().map(|&event| event.into()).collect();
        Ok(vec![
            buffer(&self.program.memory(&window, window.start + WINDOW < trace.steps())),
            buffer(&events),
        ])
    }
}

impl Language for Rwb {
    fn lowered(&self) -> &Lowered {
        &self.lowered
    }

    fn arguments(&self, control: &Control) -> Option<Result<Vec<Argument>, Diagnostic>> {
        Some(self.arguments_from(0, control))
    }

    fn outcome(&self, result: u64, buffers: Buffers) -> Option<String> {
        let endings = [
            (Ending::Bad, "a bad state"),
            (
                Ending::NothingEnabled,
                if self.program.allows_deadlock { "no event enabled" } else { "a deadlock" },
            ),
            (Ending::NotEnabled, "an event that is not enabled"),
            (Ending::EndOfList, "the end of this part of the trace"),
        ];
        let (_, why) = endings.into_iter().find(|&(ending, _)| ending as u64 == result)?;
        Some(format!("{why}, after {} steps", self.program.moment(&buffers(0)).step))
    }
}
