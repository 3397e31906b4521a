//! The world outside the guest. All snapshots of a platform share one [`Host`], and time travel does
//! not roll it back, so it is used only at the end of the journal.

mod memory;
pub(crate) mod sys;

pub(crate) use memory::SharedMemory;

use crate::Options;
use std::collections::{HashSet, VecDeque};
use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use strata_machine::Tick;

/// Takes a guest's output: the tick, the stream and the bytes. Streams 1 and 2 are standard output
/// and standard error. Stream 0 is a whole line from the platform itself, without a line end.
pub type Console = Arc<dyn Fn(Tick, u32, &[u8]) + Send + Sync>;

/// The most that one read of a pipe or terminal takes.
const STREAM_CHUNK: u64 = 1 << 16;
/// How much of standard input is kept for branches.
const INPUT_KEPT: usize = 63 << 20;

pub(crate) struct Host {
    console: Option<Console>,
    echo: Option<Console>,
    /// What stands in for strata's standard input.
    input_file: Option<PathBuf>,
    streams: [OnceLock<Option<Arc<File>>>; 3],
    input: Mutex<Input>,
    notices: Mutex<HashSet<String>>,
}

/// The latest that was read from standard input, so that a branch in the past can read it again.
#[derive(Default)]
struct Input {
    seen: VecDeque<u8>,
    /// How many bytes came before those.
    forgotten: u64,
}

impl Input {
    fn end(&self) -> u64 {
        self.forgotten + self.seen.len() as u64
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Which of these `poll` events the file has now.
pub(crate) fn events_now(file: &File, events: i16) -> i16 {
    let mut request = [sys::pollfd { fd: file.as_raw_fd(), events, revents: 0 }];
    sys::ppoll(&mut request, &mut [0, 0], sys::Null).map_or(0, |_| request[0].revents)
}

/// A path by which an open file can be reached, even if it has been renamed or removed.
pub(crate) fn link_to(file: &File) -> PathBuf {
    PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

/// Where an open file is now. Every `open` asks, so the folder of descriptors is kept open.
pub(crate) fn path_of_open(file: &File) -> io::Result<Vec<u8>> {
    static DESCRIPTORS: OnceLock<File> = OnceLock::new();
    let folder = match DESCRIPTORS.get() {
        Some(folder) => folder,
        None => File::open("/proc/self/fd").map(|folder| DESCRIPTORS.get_or_init(|| folder))?,
    };
    let (name, mut path) = (CString::new(file.as_raw_fd().to_string())?, [0; 4096]);
    let length = sys::readlinkat(Some(folder), &name, &mut path)?;
    Ok(path[..length as usize].to_vec())
}

impl Host {
    pub fn new(options: &Options) -> Self {
        let (streams, input, notices) = Default::default();
        let input_file = options.stdin.clone().or(options.no_stdin.then(|| "/dev/null".into()));
        Self {
            console: options.console.clone(),
            echo: options.echo.clone(),
            input_file,
            streams,
            input,
            notices,
        }
    }

    /// A new descriptor for standard input, output or error.
    pub fn open_stream(&self, number: u32) -> io::Result<File> {
        match (number, &self.input_file) {
            (0, Some(path)) => File::open(path),
            (0, None) => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            (1, _) => io::stdout().as_fd().try_clone_to_owned().map(File::from),
            _ => io::stderr().as_fd().try_clone_to_owned().map(File::from),
        }
    }

    /// The same, kept open.
    pub fn stream(&self, number: u32) -> io::Result<Arc<File>> {
        let open = || self.open_stream(number).ok().map(Arc::new);
        let stream = self.streams[number.min(2) as usize].get_or_init(open);
        stream.clone().ok_or_else(|| io::Error::from_raw_os_error(libc::EBADF))
    }

    pub fn has_console(&self) -> bool {
        self.console.is_some()
    }

    pub fn write_output(&self, tick: Tick, stream: u32, bytes: &[u8]) -> io::Result<()> {
        match &self.console {
            Some(console) => console(tick, stream, bytes),
            None => self.stream(stream)?.write_all(bytes)?,
        }
        Ok(())
    }

    /// Output that a replay makes again, which never reaches the host's own streams.
    pub fn echo(&self, tick: Tick, stream: u32, bytes: &[u8]) {
        self.echo.iter().for_each(|echo| echo(tick, stream, bytes));
    }

    /// The same for a notice that the log does not hold.
    pub fn echo_notice(&self, tick: Tick, text: &str) {
        if lock(&self.notices).insert(text.to_owned()) {
            self.echo(tick, 0, text.as_bytes());
        }
    }

    /// Tells the user something, once. Gives the line if this was the time.
    pub fn notice(&self, tick: Tick, text: &str) -> Option<String> {
        lock(&self.notices).insert(text.to_owned()).then(|| {
            let text = strata_base::printable(text).to_string();
            match &self.console {
                Some(console) => console(tick, 0, text.as_bytes()),
                None => _ = self.write_output(tick, 2, format!("strata: {text}\n").as_bytes()),
            }
            text
        })
    }

    /// Whether standard input has something at `position`, or has ended.
    pub fn input_is_ready(&self, position: u64) -> bool {
        position < lock(&self.input).end()
            || self.stream(0).ok().is_none_or(|stream| events_now(&stream, libc::POLLIN) != 0)
    }

    /// At most `length` bytes of standard input, counting `position` from where it began.
    pub fn read_input(&self, position: u64, length: u64) -> io::Result<Vec<u8>> {
        let (mut stream, mut input) = (self.stream(0)?, lock(&self.input));
        if position < input.end() {
            let start = position.checked_sub(input.forgotten);
            let start = start.ok_or(io::Error::from_raw_os_error(libc::EIO))?;
            return Ok(input.seen.range(start as usize..).copied().take(length as usize).collect());
        }
        let mut bytes = vec![0; length.min(STREAM_CHUNK) as usize];
        let count = stream.read(&mut bytes)?;
        bytes.truncate(count);
        input.seen.extend(&bytes);
        let excess = input.seen.len().saturating_sub(INPUT_KEPT);
        input.seen.drain(..excess);
        input.forgotten += excess as u64;
        Ok(bytes)
    }
}
