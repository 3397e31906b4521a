//! A time-travel debugger and prover for RISC-V, driven by Sail, as a library.
//!
//! [`Options`] opens a [`Session`] on TRIL, an ELF file or a recording. A session takes the commands
//! that the `strata` prompt takes, so whatever the debugger can do, proofs included, a program can.
//!
//! ```no_run
//! # fn main() -> Result<(), strata::Error> {
//! let mut session = strata::Options::new("crash.elf").open()?;
//! session.execute("continue")?;
//! session.execute("watch account.balance")?;
//! session.execute("reverse-continue")?;
//! println!("tick {}: {}", session.position().tick, session.execute("backtrace")?);
//! # Ok(()) }
//! ```
//!
//! This crate is the only stable one. The `strata-*` crates behind it may change in any release.
//!
//! Nothing here prints. A program under a session reaches the host's files as it would under
//! `strata debug`, and has an empty standard input unless [`Options::inherit_stdin`] says otherwise.
//! Input that nests close to strata's limits needs more stack than a thread has by default: give a
//! thread that opens untrusted files 64 MiB.
#![deny(missing_docs)]

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;
use strata_base::Control;
use strata_protocol::Command;
use strata_subject::OpenOptions;

/// What to open, and how. Each method is the command-line option of the same name.
#[derive(Clone, Debug)]
#[must_use = "options do nothing until they are opened"]
pub struct Options(OpenOptions);

impl Options {
    /// TRIL, an ELF file or a recording, told apart by content.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self(OpenOptions { detach_stdin: true, ..OpenOptions::new(file) })
    }

    /// Calls this function, instead of a TRIL file's first or an ELF's entry point.
    pub fn function(self, name: impl Into<String>) -> Self {
        Self(OpenOptions { function: Some(name.into()), ..self.0 })
    }

    /// The function's arguments, such as `-5,i32[1,2,3]`.
    pub fn args(self, text: impl Into<String>) -> Self {
        Self(OpenOptions { args: Some(text.into()), ..self.0 })
    }

    /// The program's own arguments, after its name.
    pub fn program_args(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self(OpenOptions {
            program_args: arguments.into_iter().map(Into::into).collect(),
            ..self.0
        })
    }

    /// Gives the program a variable beside the usual few: `NAME` from this process, or `NAME=VALUE`.
    pub fn env(mut self, variable: impl Into<OsString>) -> Self {
        self.0.env.push(variable.into());
        self
    }

    /// Gives the program every variable of this process. A recording then holds them all.
    pub fn env_all(self) -> Self {
        Self(OpenOptions { env_all: true, ..self.0 })
    }

    /// Lets the program read this process's standard input.
    pub fn inherit_stdin(self) -> Self {
        Self(OpenOptions { detach_stdin: false, ..self.0 })
    }

    /// Where a dynamically linked program's libraries are.
    pub fn sysroot(self, folder: impl Into<PathBuf>) -> Self {
        Self(OpenOptions { sysroot: Some(folder.into()), ..self.0 })
    }

    /// Uses the Sail model in this folder, instead of the built-in one.
    pub fn spec(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.model.spec = Some(folder.into());
        self
    }

    /// Configures the model for an ISA string, such as `rv32imac`.
    pub fn isa(mut self, isa: impl Into<String>) -> Self {
        self.0.model.isa = Some(isa.into());
        self
    }

    /// How long a proof may take before its verdict is `UNKNOWN`.
    pub fn timeout(self, limit: Duration) -> Self {
        Self(OpenOptions { timeout: Some(limit), ..self.0 })
    }

    /// Loads the file and the model, and stands before the first instruction.
    pub fn open(&self) -> Result<Session, Error> {
        let control = Control::default();
        let inner = strata_session::Session::open(&self.0, &control).map_err(Error::new)?;
        Ok(Session { inner, control })
    }
}

/// A program at one moment of its history.
pub struct Session {
    inner: strata_session::Session,
    control: Control,
}

impl Session {
    /// Carries out one debugger command, such as `reverse-step` or `prove result >= 0`.
    ///
    /// A program that crashes or exits is a [`Reply`], and so is a proof that fails. After an
    /// [`Error`] the session can still be used.
    pub fn execute(&mut self, command: &str) -> Result<Reply, Error> {
        let command = Command::read(command).map_err(Error::new)?;
        self.control.reset();
        self.inner.execute(&command, &self.control).map(Reply).map_err(Error::new)
    }

    /// The present value of an integer expression, such as `$a0` or `list->next->key`.
    pub fn integer(&mut self, expression: &str) -> Result<i64, Error> {
        self.inner.integer(expression).map_err(Error::new)
    }

    /// Where the session stands.
    pub fn position(&mut self) -> Position {
        let strata_protocol::Position { branch, tick, pc, file, line, .. } = self.inner.position();
        Position { branch, tick, pc, file, line }
    }

    /// Has `listener` given what the program writes to its standard output and error, in order.
    /// Going over the same stretch of history again writes nothing.
    pub fn on_output(&mut self, mut listener: impl FnMut(&[u8]) + Send + 'static) {
        self.inner.on_output(move |_, bytes| listener(bytes));
    }

    /// A handle by which another thread can interrupt this session's commands.
    pub fn interrupter(&self) -> Interrupter {
        Interrupter(self.control.clone())
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Session").finish_non_exhaustive()
    }
}

/// Does what Ctrl-C does at the prompt.
#[derive(Clone, Debug)]
pub struct Interrupter(Control);

impl Interrupter {
    /// Ends the command that is under way, if there is one. Later commands are not affected.
    pub fn interrupt(&self) {
        self.0.cancel();
    }
}

/// A moment of a session.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The branch of history; 0 is the original run.
    pub branch: u32,
    /// How many instructions came before.
    pub tick: u64,
    /// The address of the instruction that runs next.
    pub pc: u64,
    /// The source file, or in the Sail stratum the Sail file, where it is known.
    pub file: Option<String>,
    /// The line of that file, from 1.
    pub line: Option<u32>,
}

/// The answer to a command.
///
/// It displays as the text that the prompt prints, which is for people and may change. That text can
/// hold a program's control characters, so escape it before it goes to a terminal.
#[derive(Clone, Debug)]
pub struct Reply(strata_protocol::Reply);

impl Reply {
    /// False if a property was not proved, or two sides differ.
    pub fn is_ok(&self) -> bool {
        self.0.is_ok()
    }

    /// The JSON object that `--batch --json` prints, without its `command` and `ok`.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.0).expect("a reply is plain data with text for keys")
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// Why a file could not be opened, or a command carried out. Its text says what to try.
#[derive(Debug)]
pub struct Error(Box<strata_protocol::Error>);

impl Error {
    fn new(cause: impl Into<strata_protocol::Error>) -> Self {
        Self(Box::new(cause.into()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl std::error::Error for Error {}
