//! A session on one execution of several harts.

use super::Session;
use crate::modes::Interleaving;
use strata_base::Control;
use strata_concrete::{ConcreteMachine, Engine};
use strata_history::{Execution, Tap, Timeline};
use strata_machine::{Journal, NoPlatform};
use strata_protocol::{Command, Error};
use strata_subject::{DEFAULT_BUDGET, OpenOptions, Subject};
use strata_weak::Witness;

impl Session {
    /// Stands before the first instruction of a witness.
    pub fn of_witness(
        witness: &Witness,
        options: OpenOptions,
        control: &Control,
    ) -> Result<Self, Error> {
        let scenario = &witness.scenario;
        let mut interleaving = Interleaving::new(witness, control)?;
        let idle = ConcreteMachine::new(
            scenario.model.clone(),
            interleaving.hart().clone(),
            scenario.memory.clone(),
            Box::new(NoPlatform),
            Journal::new(),
            Engine::Sail,
        );
        let subject = Subject {
            program: scenario.program.clone(),
            model: scenario.model.clone(),
            function: None,
            recording: None,
            preparations: Vec::new(),
            tril: None,
            language: None,
            source_maps: Vec::new(),
            options,
        };
        let mut session = Self::new(subject, Timeline::new(idle, Tap::default(), DEFAULT_BUDGET));
        session.modes.witness = Some(interleaving);
        Ok(session)
    }

    /// Refuses the commands that need the history of a single hart.
    pub(super) fn admit_on_witness(&self, command: &Command) -> Result<(), Error> {
        use Command::{Bookmark, Branch, Mode, Reason, Save};
        match command {
            Bookmark(_) | Branch(_) | Mode(Some(_)) | Reason(_) | Save(_)
                if self.modes.witness.is_some() =>
            {
                Err(Error::refused(
                    "a witness is one fixed execution of several harts: it can only be stepped and looked at",
                ))
            }
            _ => Ok(()),
        }
    }
}
