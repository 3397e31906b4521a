//! What the debugger prints in the middle of a command, in its place among the program's output.

use std::sync::{Arc, Mutex, PoisonError};
use strata_history::Listener;
use strata_protocol::Stream;

#[derive(Clone, Default)]
pub(crate) struct Voice(Arc<Mutex<Option<Listener>>>);

impl Voice {
    pub fn listen(&self, listener: Listener) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(listener);
    }

    pub fn pass_on(&self, stream: Stream, bytes: &[u8]) {
        if let Some(listener) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            listener(stream, bytes);
        }
    }

    pub fn say(&self, text: &str) {
        self.pass_on(Stream::Debugger, text.as_bytes());
    }
}
