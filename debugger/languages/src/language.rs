//! What a session needs of a language, and what a user may say about a run in one.

use crate::lowering::Lowered;
use serde::{Deserialize, Serialize};
use std::any::Any;
use strata_base::{Control, Diagnostic};
use strata_program::{Argument, Type};

/// Each is for one language, and the others refuse it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// L1: how many steps to run, in place of the core's count.
    pub steps: Option<u64>,
    /// L1: what `input` takes.
    pub inputs: Option<Vec<u64>>,
    /// RubeVM: the width of an integer.
    pub bits: Option<u32>,
    /// RWB: the events that a session starts with.
    pub trace: Option<Course>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Course {
    /// As a trace is written.
    Events(String),
    /// The one that `prove` finds, for when that is too long to write.
    Counterexample,
}

impl Options {
    /// Refuses any that is not for files with this ending.
    pub fn require_only(&self, ending: &str) -> Result<(), Diagnostic> {
        let given = [
            ("--steps", "l1", self.steps.is_some()),
            ("--inputs", "l1", self.inputs.is_some()),
            ("--bits", "rubevm", self.bits.is_some()),
            ("--trace", "rwb", self.trace.is_some()),
        ];
        let stray = given.into_iter().find(|&(_, own, is_given)| is_given && own != ending);
        stray.map_or(Ok(()), |(option, own, _)| {
            Err(Diagnostic::unplaced(format!("{option} is only for .{own} files")))
        })
    }
}

/// The words in the buffer that was passed as a parameter, as they are now.
pub type Buffers<'a> = &'a mut dyn FnMut(usize) -> Vec<u64>;

/// A program that has been read and lowered.
pub trait Language: Any + Send + Sync {
    fn lowered(&self) -> &Lowered;

    /// What the first function of the TRIL is called with, unless that is the user's to say.
    fn arguments(&self, _control: &Control) -> Option<Result<Vec<Argument>, Diagnostic>> {
        None
    }

    /// How its result is shown, if not as TRIL's.
    fn result_type(&self) -> Option<Type> {
        None
    }

    /// What a call that has returned came to, if its result alone does not say.
    fn outcome(&self, _result: u64, _buffers: Buffers) -> Option<String> {
        None
    }
}
