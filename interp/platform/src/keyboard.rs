//! Keys for a board's console, from a client that reads the terminal itself.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Clones share their keys.
#[derive(Clone, Debug, Default)]
pub struct Keyboard(Arc<Mutex<Keys>>);

#[derive(Debug, Default)]
struct Keys {
    typed: Vec<u8>,
    is_attended: bool,
}

impl Keyboard {
    fn keys(&self) -> MutexGuard<'_, Keys> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The guest gets them when it next runs on from the end of its history.
    pub fn type_in(&self, bytes: &[u8]) {
        self.keys().typed.extend(bytes);
    }

    /// Says whether a person can type while the guest runs, so that it is worth waiting for keys.
    pub fn set_attended(&self, is_attended: bool) {
        self.keys().is_attended = is_attended;
    }

    pub(crate) fn is_attended(&self) -> bool {
        self.keys().is_attended
    }

    pub(crate) fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.keys().typed)
    }
}
