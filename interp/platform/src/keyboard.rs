//! Keys for a board's console, from a client that reads the terminal itself.

use crate::host::lock;
use std::sync::{Arc, Mutex};

/// Clones share their keys.
#[derive(Clone, Debug, Default)]
pub struct Keyboard(Arc<Mutex<Keys>>);

#[derive(Debug, Default)]
struct Keys {
    typed: Vec<u8>,
    is_attended: bool,
}

impl Keyboard {
    /// The guest gets them when it next runs on from the end of its history.
    pub fn type_in(&self, bytes: &[u8]) {
        lock(&self.0).typed.extend(bytes);
    }

    /// Says whether a person can type while the guest runs, so that it is worth waiting for keys.
    pub fn set_attended(&self, is_attended: bool) {
        lock(&self.0).is_attended = is_attended;
    }

    pub(crate) fn is_attended(&self) -> bool {
        lock(&self.0).is_attended
    }

    pub(crate) fn take(&self) -> Vec<u8> {
        std::mem::take(&mut lock(&self.0).typed)
    }
}
