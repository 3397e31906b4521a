//! Passes a program's output on as text or JSON, while the program runs.

use std::sync::{Arc, Mutex};

use encoding_rs::{Decoder, UTF_8};
use serde_json::json;
use strata_base::{Control, printable};
use strata_protocol::Stream;

use crate::console::Console;
use crate::status::Failure;

/// Decodes the streams, whose writes may end in the middle of a character.
pub struct Decoders([Decoder; 3]);

impl Default for Decoders {
    fn default() -> Self {
        Self([(); 3].map(|()| UTF_8.new_decoder_without_bom_handling()))
    }
}

impl Decoders {
    pub fn text(&mut self, stream: Stream, bytes: &[u8]) -> String {
        let decoder = &mut self.0[stream as usize];
        let room = decoder.max_utf8_buffer_length(bytes.len()).expect("a write fits in memory");
        let mut text = String::with_capacity(room);
        let _all_read = decoder.decode_to_string(bytes, &mut text, false);
        text
    }
}

/// Stops the run when its output can no longer be written.
#[derive(Clone)]
pub struct Relay {
    console: Console,
    control: Control,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    decoders: Decoders,
    line_is_open: bool,
    /// Whether a carriage return waits for what follows it.
    holds_return: bool,
    failure: Option<Failure>,
}

impl Relay {
    pub fn new(console: &Console, control: &Control) -> Self {
        Self { console: console.clone(), control: control.clone(), state: Arc::default() }
    }

    pub fn listener(&self) -> impl FnMut(Stream, &[u8]) + Send + 'static {
        let relay = self.clone();
        move |stream, bytes| relay.pass_on(stream, bytes)
    }

    /// Ends the program's last line, so that what follows starts its own.
    pub fn finish(&self) -> Result<(), Failure> {
        let mut state = self.state.lock().expect("no listener panics");
        match state.failure.take() {
            Some(failure) => Err(failure),
            None if std::mem::take(&mut state.line_is_open) => self.console.bytes(b"\n"),
            None => Ok(()),
        }
    }

    fn pass_on(&self, stream: Stream, bytes: &[u8]) {
        let mut state = self.state.lock().expect("no listener panics");
        let text = state.decoders.text(stream, bytes);
        let written = match stream {
            _ if text.is_empty() => Ok(()),
            _ if self.console.is_json() => {
                let name = match stream {
                    Stream::Stdout => "stdout",
                    Stream::Stderr => "stderr",
                    Stream::Debugger => "debugger",
                };
                self.console.object(&json!({ "output": text, "stream": name }))
            }
            Stream::Stdout | Stream::Debugger => {
                state.line_is_open = !text.ends_with('\n');
                // A serial console ends its lines with a carriage return, and writes a byte at a time.
                let mut text = if state.holds_return { format!("\r{text}") } else { text };
                state.holds_return = text.ends_with('\r');
                text.truncate(text.len() - usize::from(state.holds_return));
                self.console.bytes(printable(&text.replace("\r\n", "\n")).as_bytes())
            }
            Stream::Stderr => {
                self.console.aside(&text);
                Ok(())
            }
        };
        if let Err(failure) = written {
            state.failure = Some(failure);
            self.control.cancel();
        }
    }
}
