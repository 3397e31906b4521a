//! `mode`, and the commands of the symbolic and algebraic modes.

use super::Session;
use crate::strata::CoreMl;
use strata_base::Control;
use strata_jobs::DEFAULT_TIMEOUT;
use strata_protocol::command::Reasoning;
use strata_protocol::{Confirmation, Error, Mode, Reply};

impl Session {
    /// The algebraic mode is the concrete or the symbolic one with the core ML stratum on top.
    pub(super) fn mode(&mut self) -> Mode {
        if self.strata.find::<CoreMl>().is_some() { Mode::Algebraic } else { self.modes.current() }
    }

    /// Carries the present state into another mode. With none, says which this is.
    pub(super) fn enter_mode(
        &mut self,
        mode: Option<Mode>,
        control: &Control,
    ) -> Result<Reply, Error> {
        let present = self.mode();
        match mode.filter(|&mode| mode != present) {
            None => Ok(Confirmation::Mode { mode: present }.into()),
            Some(Mode::Remote) => self.enter_remote_mode(control),
            Some(Mode::Concrete) if present == Mode::Remote => self.off_target(Self::arrived),
            Some(mode) => self.off_target(|session| session.enter_simulated_mode(mode, control)),
        }
    }

    /// Carries the state between the concrete, symbolic and algebraic modes.
    pub(super) fn enter_simulated_mode(
        &mut self,
        mode: Mode,
        control: &Control,
    ) -> Result<Reply, Error> {
        match mode {
            Mode::Algebraic => return Ok(self.read_core_ml(control)?.into()),
            Mode::Symbolic => _ = self.look().symbolic()?,
            _ if self.modes.symbolic.is_some() => return self.concretize(control),
            _ => {}
        }
        self.strata.remove::<CoreMl>();
        Ok(Confirmation::Mode { mode }.into())
    }

    /// Leaves the symbolic and algebraic modes, and carries nothing over.
    pub(super) fn drop_symbols(&mut self) {
        self.modes.symbolic = None;
        self.strata.remove::<CoreMl>();
    }

    fn concretize(&mut self, control: &Control) -> Result<Reply, Error> {
        self.modes.paths()?;
        self.strata.remove::<CoreMl>();
        self.journey(control, |_, travel| travel.concretize())
    }

    pub(super) fn reason(
        &mut self,
        command: &Reasoning,
        control: &Control,
    ) -> Result<Reply, Error> {
        let timed = control.with_timeout(self.subject.options.timeout.unwrap_or(DEFAULT_TIMEOUT));
        match command {
            Reasoning::Symbolize { place, name, bytes } => {
                self.off_target(|session| session.look().symbolize(place, name.as_deref(), *bytes))
            }
            Reasoning::Assume(condition) => self.look().assume(condition, &timed),
            Reasoning::Paths => self.look().list_paths().map(Reply::from),
            Reasoning::Path(number) => {
                self.journey(control, |_, travel| travel.select_path(*number))
            }
            Reasoning::Fork => self.journey(control, |_, travel| travel.back_to_fork()),
            Reasoning::Explore => self.travel(&timed).1.explore().map(Reply::from),
            Reasoning::Reach(location) => self.journey(&timed, |_, travel| travel.reach(location)),
            Reasoning::Concretize => self.concretize(control),
            Reasoning::Prove { ensures, requires } => {
                self.prove(ensures, requires.as_deref(), control)
            }
            Reasoning::Counterexample => self.open_counterexample(control),
            Reasoning::Fold => self.look().fold(control).map(Reply::from),
        }
    }
}
