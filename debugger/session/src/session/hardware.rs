//! A session with a core: opening one, and running it beside the model.

use super::Session;
use crate::strata::Rtl;
use crate::travel::Cut;
use strata_base::Control;
use strata_machine::Tick;
use strata_protocol::{Agreement, Error, Lockstep, StopReason, StratumName};
use strata_rtl::Counterexample;
use strata_subject::Subject;

impl Session {
    /// Puts the subject's core, if it has one, under the other strata. The session is at its start.
    pub(super) fn add_core(&mut self) -> Result<(), Error> {
        let Subject { options, model, program, .. } = &self.subject;
        let Some(hardware) = &options.hardware else { return Ok(()) };
        if self.call.is_some() || model.environment() != strata_isa::Environment::Bare {
            return Err(Error::refused(
                "a core runs a whole program for bare metal, from its entry point",
            ));
        }
        let memory = self.modes.concrete.concrete().memory();
        self.strata.put_at_bottom(Rtl::new(
            hardware,
            model,
            memory,
            program.entry,
            options.history_budget(),
        )?);
        Ok(())
    }

    /// Stands in the cycle in which a core's counterexample goes wrong.
    pub fn of_core_counterexample(
        subject: Subject,
        run: &Counterexample,
        control: &Control,
    ) -> Result<Self, Error> {
        let mut session = Self::start(subject, Vec::new())?;
        let (strata, mut travel) = session.travel(control);
        if let Err(Cut::Failed(error)) = Rtl::of(strata).replay(run, &mut travel) {
            return Err(error);
        }
        strata.choose(StratumName::Rtl, &mut travel.look())?;
        Ok(session)
    }

    /// Runs core and model together, from the present tick. Also gives how the program stopped.
    pub fn lockstep_with_core(
        &mut self,
        steps: Option<u64>,
        control: &Control,
    ) -> Result<(Lockstep, StopReason), Error> {
        self.modes.need_concrete("cores")?;
        let before = self.modes.active().hart().clone();
        let (strata, mut travel) = self.travel(control);
        let core =
            strata.find::<Rtl>().ok_or_else(|| Error::refused("this session has no core"))?;
        let (mut outcome, stop) = core.run_in_lockstep(steps, Tick(0), &mut travel);
        if outcome.outcome == Agreement::Diverged {
            strata.choose(StratumName::Rtl, &mut travel.look())?;
        }
        self.cursor.moved_from(before);
        self.cursor.reason = StopReason::Arrived;
        outcome.position = self.position();
        Ok((outcome, stop))
    }
}
