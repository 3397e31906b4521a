//! Runs a program under a time limit and keeps what it wrote.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::Value;

/// Only there to end a hang, so it is far above what a loaded machine needs.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// A command line that has not run yet. Make one with `strata!` or `tool!`.
#[derive(Clone)]
#[must_use = "an invocation does nothing until it is run"]
pub struct Invocation {
    pub(crate) program: OsString,
    pub(crate) arguments: Vec<OsString>,
    pub(crate) variables: Vec<(OsString, OsString)>,
    pub(crate) folder: PathBuf,
    input: Vec<u8>,
    limit: Duration,
}

impl Invocation {
    /// The program runs in the repository's root, so `examples/abs.tril` names that file.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            program: program.as_ref().into(),
            arguments: Vec::new(),
            variables: Vec::new(),
            folder: crate::repository(""),
            input: Vec::new(),
            limit: PATIENCE,
        }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments.push(argument.as_ref().into());
        self
    }

    pub fn args(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    /// Adds `--batch`, and an `-e` for each command of `script`, split at `;` and line ends.
    pub fn batch(self, script: &str) -> Self {
        let commands = script.split([';', '\n']).map(str::trim);
        let options = commands.filter(|c| !c.is_empty()).flat_map(|c| ["-e", c]);
        self.options(["--batch"].into_iter().chain(options))
    }

    /// Adds options ahead of any `--`, so that they do not go to the guest.
    fn options<'a>(mut self, options: impl IntoIterator<Item = &'a str>) -> Self {
        let separator = self.arguments.iter().position(|argument| argument == "--");
        let at = separator.unwrap_or(self.arguments.len());
        let options = options.into_iter().map(OsString::from);
        self.arguments.splice(at..at, options);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.folder = folder.as_ref().into();
        self
    }

    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Runs to the end. Panics if the time limit passes or the program panics.
    #[track_caller]
    pub fn run(&self) -> Outcome {
        self.spawn().wait()
    }

    /// Standard output of a run that must exit with status 0.
    #[track_caller]
    pub fn output(&self) -> String {
        self.run().success().stdout
    }

    /// Adds `--json`; the objects from a run that must exit with status 0, program output included.
    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.options(["--json"]).run().success().json()
    }

    /// Starts the program and leaves it running, as for a server or a target.
    #[track_caller]
    pub fn spawn(&self) -> Background {
        let started = Instant::now();
        let mut child = Command::new(&self.program)
            .args(&self.arguments)
            .env_remove("STRATA_SPEC")
            .envs(self.variables.iter().cloned())
            .current_dir(&self.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {self}: {error}"));
        let (mut stdin, input) = (child.stdin.take().expect("piped"), self.input.clone());
        // A program may exit without reading its input.
        thread::spawn(move || stdin.write_all(&input).ok());
        Background {
            stdout: Capture::start(child.stdout.take().expect("piped")),
            stderr: Capture::start(child.stderr.take().expect("piped")),
            command: self.to_string(),
            limit: self.limit,
            started,
            child,
        }
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.program.display())?;
        self.arguments.iter().try_for_each(|a| write!(f, " {a:?}"))
    }
}

/// Collects a pipe on a thread, so that a full pipe never blocks the program.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut chunk = [0; 1 << 16];
            while let Ok(count @ 1..) = pipe.read(&mut chunk) {
                shared.lock().unwrap().extend_from_slice(&chunk[..count]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

/// A running program. Dropping it kills the program.
pub struct Background {
    child: Child,
    stdout: Capture,
    stderr: Capture,
    command: String,
    started: Instant,
    limit: Duration,
}

impl Background {
    /// Waits until `text` has appeared on either output, and returns both outputs so far.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        let both = || self.stdout.text() + &self.stderr.text();
        poll(|| self.outputs_closed() || both().contains(text));
        let seen = both();
        assert!(seen.contains(text), "{} never printed {text:?}:\n{seen}", self.command);
        seen
    }

    /// Sends a signal by name, such as `INT`.
    pub fn signal(&self, name: &str) {
        send_signal(self.child.id(), name);
    }

    /// Waits for the end. Panics if the time limit passes or the program panics.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let mut peak_memory = 0;
        let status = loop {
            peak_memory = self.resident_peak().unwrap_or(peak_memory);
            let status = self.child.try_wait().expect("the child is ours");
            if let Some(status) = status.filter(|_| self.outputs_closed()) {
                break status;
            }
            let elapsed = self.started.elapsed();
            assert!(
                elapsed < self.limit,
                "{} still ran after {elapsed:.0?}:\n{}{}",
                self.command,
                self.stdout.text(),
                self.stderr.text()
            );
            // Polling overstates a time by at most 1%.
            thread::sleep((elapsed / 100).min(Duration::from_millis(20)));
        };
        let signalled = status.signal().map(|signal| 128 + signal);
        let outcome = Outcome {
            command: self.command.clone(),
            status: status.code().or(signalled).expect("it ended somehow"),
            stdout: self.stdout.text(),
            stderr: self.stderr.text(),
            elapsed: self.started.elapsed(),
            peak_memory,
        };
        assert!(!outcome.stderr.contains("panicked at"), "{outcome}");
        outcome
    }

    fn outputs_closed(&self) -> bool {
        self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
    }

    fn resident_peak(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let field = status.lines().find_map(|l| l.strip_prefix("VmHWM:"))?;
        let kibibytes: u64 = field.trim().trim_end_matches(" kB").parse().ok()?;
        Some(kibibytes * 1024)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // Both fail only if the program has already ended.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// How a program ended and what it wrote.
pub struct Outcome {
    command: String,
    /// The exit status, or 128 + N after signal N, as a shell reports it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    /// Resident bytes at the peak, as last sampled before the end.
    pub peak_memory: u64,
}

impl Outcome {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == status, "expected status {status}\n{self}");
        self
    }

    /// Asserts that standard output contains `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?}\n{self}");
        self
    }

    /// Asserts that standard error contains `text`.
    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?}\n{self}");
        self
    }

    /// Standard output, which must be one JSON value a line.
    #[track_caller]
    pub fn json(&self) -> Vec<Value> {
        let parse = |line| {
            serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}\n{self}"))
        };
        self.stdout.lines().map(parse).collect()
    }

    /// The JSON objects that answer commands, without those that carry the program's output.
    #[track_caller]
    pub fn replies(&self) -> Vec<Value> {
        let mut objects = self.json();
        objects.retain(|object| object.get("command").is_some());
        objects
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "$ {}\nstatus {}", self.command, self.status)?;
        write!(f, "--- stdout\n{}--- stderr\n{}", self.stdout, self.stderr)
    }
}

/// Waits for something that another process brings about, such as a socket appearing.
#[track_caller]
pub fn wait_until(what: &str, ready: impl FnMut() -> bool) {
    assert!(poll(ready), "gave up waiting until {what}");
}

/// Whether `ready` came true in time.
pub(crate) fn poll(mut ready: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !ready() {
        let elapsed = started.elapsed();
        if elapsed > PATIENCE {
            return false;
        }
        thread::sleep((elapsed / 4).clamp(Duration::from_millis(2), Duration::from_millis(200)));
    }
    true
}

pub(crate) fn send_signal(process: u32, name: &str) {
    let script = r#"kill -s "$0" "$1""#;
    crate::tool!["sh", "-c", script, name, process.to_string()].output();
}
