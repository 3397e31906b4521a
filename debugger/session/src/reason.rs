//! The commands of the symbolic and algebraic modes.

use crate::command::Reasoning;
use crate::{Error, Reply, Session};
use strata_base::Control;

impl Session {
    pub(crate) fn reason(
        &mut self,
        _command: &Reasoning,
        _control: &Control,
    ) -> Result<Reply, Error> {
        Err(Error::refused("this command needs the symbolic mode"))
    }
}
