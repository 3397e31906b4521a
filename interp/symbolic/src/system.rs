//! A path's own copy of the world outside the machine.

use std::sync::{Mutex, PoisonError};
use strata_machine::{Journal, Platform};
use strata_term::Term;

pub(crate) struct System {
    pub platform: Mutex<Box<dyn Platform>>,
    pub journal: Journal,
    /// What is left of standard input, once it has been made symbolic.
    pub input: Option<Vec<Term>>,
    /// What the path has written to standard output and standard error.
    pub output: Vec<Term>,
}

impl System {
    pub fn new(platform: Box<dyn Platform>, journal: Journal) -> Self {
        Self { platform: Mutex::new(platform), journal, input: None, output: Vec::new() }
    }

    fn platform(&self) -> Box<dyn Platform> {
        self.platform.lock().unwrap_or_else(PoisonError::into_inner).snapshot()
    }
}

impl Clone for System {
    fn clone(&self) -> Self {
        let (input, output) = (self.input.clone(), self.output.clone());
        Self { input, output, ..Self::new(self.platform(), self.journal.clone()) }
    }
}
