//! Standard output and error for commands: safe text, JSON lines, progress and Ctrl-C.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::{Arc, Once, mpsc};
use std::thread;
use std::time::Duration;

use indicatif::{HumanCount, MultiProgress, ProgressBar};
use serde_json::Value;
use signal_hook::consts::SIGINT;
use strata_base::{Control, Progress, printable};

use crate::status::Failure;

/// Work that ends sooner than this shows no progress, and later work redraws it this often.
const PROGRESS_PERIOD: Duration = Duration::from_millis(250);

/// Everything that a command prints goes through here, so that no input can steer the terminal.
#[derive(Clone)]
pub struct Console {
    json: bool,
    shows_progress: bool,
    control: Control,
    catch_interrupt: Arc<Once>,
    progress: MultiProgress,
}

impl Console {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            shows_progress: io::stderr().is_terminal(),
            control: Control::default(),
            catch_interrupt: Arc::new(Once::new()),
            progress: MultiProgress::new(),
        }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Prints `object` under `--json`, and otherwise `text`.
    pub fn emit(&self, text: impl Display, object: Value) -> Result<(), Failure> {
        if self.json { self.object(&object) } else { self.line(text) }
    }

    /// Prints one or more lines of text, ending the last if need be.
    pub fn line(&self, text: impl Display) -> Result<(), Failure> {
        let text = text.to_string();
        let text = printable(text.strip_suffix('\n').unwrap_or(&text));
        self.bytes(format!("{text}\n").as_bytes())
    }

    pub fn object(&self, object: &Value) -> Result<(), Failure> {
        self.bytes(json_line(object).as_bytes())
    }

    /// Writes to standard output unchanged: for generated files, never for someone else's text.
    pub fn bytes(&self, bytes: &[u8]) -> Result<(), Failure> {
        let written = self.progress.suspend(|| {
            let mut stdout = io::stdout().lock();
            stdout.write_all(bytes).and_then(|()| stdout.flush())
        });
        written.map_err(|error| match error.kind() {
            ErrorKind::BrokenPipe => Failure::ClosedPipe,
            _ => format!("cannot write to standard output: {error}").into(),
        })
    }

    /// Prints a remark on standard error.
    pub fn note(&self, text: impl Display) {
        self.aside(&format!("{}\n", text.to_string().trim_end()));
    }

    /// Prints text on standard error, and adds no line ending.
    pub fn aside(&self, text: &str) {
        // If standard error fails there is nowhere left to say so.
        self.progress.suspend(|| io::stderr().write_all(printable(text).as_bytes()).ok());
    }

    /// Prints `error: ...` on standard error, for a command that carries on afterwards.
    pub fn error(&self, error: impl Display) {
        self.note(format_args!("error: {error}"));
    }

    /// From now on Ctrl-C cancels this control. If it is already cancelled, Ctrl-C ends the process.
    pub fn control(&self) -> &Control {
        self.catch_interrupt.call_once(|| {
            let flag = self.control.cancel_flag();
            signal_hook::flag::register_conditional_default(SIGINT, flag.clone())
                .and_then(|_| signal_hook::flag::register(SIGINT, flag))
                .expect("SIGINT can be caught");
        });
        &self.control
    }

    /// Does long work under [`Self::control`], and shows its progress if there is a terminal.
    pub fn work<T>(&self, timeout: Option<Duration>, job: impl FnOnce(&Control) -> T) -> T {
        let control = self.control();
        let control = timeout.map_or_else(|| control.clone(), |limit| control.with_timeout(limit));
        if !self.shows_progress {
            return job(&control);
        }
        thread::scope(|scope| {
            let (_working, finished) = mpsc::channel();
            scope.spawn(|| self.show_progress(finished));
            job(&control)
        })
    }

    fn show_progress(&self, finished: mpsc::Receiver<()>) {
        let mut spinner = None;
        while finished.recv_timeout(PROGRESS_PERIOD) == Err(mpsc::RecvTimeoutError::Timeout) {
            let new = || self.progress.add(ProgressBar::new_spinner());
            let spinner = spinner.get_or_insert_with(new);
            let doing = describe_progress(self.control.progress());
            spinner.set_message(format!("{} (Ctrl-C stops it)", printable(&doing)));
            spinner.tick();
        }
        if let Some(spinner) = spinner {
            spinner.finish_and_clear();
            self.progress.remove(&spinner);
        }
    }
}

pub(crate) fn describe_progress(progress: Option<Progress>) -> String {
    let Some(progress) = progress else {
        return "working".into();
    };
    let (activity, done) = (progress.activity, HumanCount(progress.done));
    match progress.total {
        Some(total) => format!("{activity}: {done} of {}", HumanCount(total)),
        None if done.0 == 0 => activity,
        None => format!("{activity}: {done}"),
    }
}

/// JSON need only escape the first 32 characters, but a terminal obeys some later ones too.
fn json_line(object: &Value) -> String {
    let (plain, mut line) = (object.to_string(), String::new());
    if printable(&plain) == plain {
        return plain + "\n";
    }
    for character in plain.chars() {
        let mut buffer = [0; 4];
        let text = &*character.encode_utf8(&mut buffer);
        if printable(text) == text {
            line.push(character);
        } else {
            line.push_str(&format!("\\u{:04x}", u32::from(character)));
        }
    }
    line + "\n"
}

#[test]
fn json_holds_no_control_character_and_still_reads_back() {
    let object = serde_json::json!({ "output": "\x1b\u{9b}\x7f\né" });
    let line = json_line(&object);
    assert_eq!(line, "{\"output\":\"\\u001b\\u009b\\u007f\\né\"}\n");
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), object);
}
