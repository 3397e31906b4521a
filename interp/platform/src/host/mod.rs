//! The world outside the guest. All snapshots of a platform share one [`Host`], and time travel does
//! not roll it back, so it is used only inside a journal exchange.

mod files;
pub(crate) mod sys;

pub(crate) use files::{FileHandle, OpenRequest};

use crate::Options;
use serde::{Deserialize, Serialize};
use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use strata_base::Control;
use strata_machine::Tick;

/// Takes a guest's output: the tick, the stream and the bytes. Streams 1 and 2 are standard output
/// and standard error. Stream 0 is a whole line from the platform itself, without a line end.
pub type Console = Arc<dyn Fn(Tick, u32, &[u8]) + Send + Sync>;

/// How long a wait goes on before it looks for a cancellation.
const WAIT_SLICE: Duration = Duration::from_millis(20);
/// The most that one read of a pipe or terminal takes.
const STREAM_CHUNK: u64 = 1 << 16;
/// How much of a piped standard input is kept for branches.
const INPUT_KEPT: usize = 63 << 20;

/// Bytes that the journal stores in one piece.
#[derive(Clone, Debug, Default)]
pub(crate) struct Blob(pub Vec<u8>);

impl Serialize for Blob {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(bytes.to_vec()))
    }
}

/// How long a call may block.
#[derive(Clone, Copy)]
pub(crate) struct Patience<'a> {
    pub control: &'a Control,
    /// On the host's monotonic clock.
    pub until: Option<Duration>,
}

/// Why a wait ended without what it waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GaveUp {
    Cancelled,
    TimeIsUp,
}

pub(crate) struct Host {
    console: Option<Console>,
    has_input: bool,
    started: Instant,
    streams: [OnceLock<Option<Arc<File>>>; 3],
    input: Mutex<Input>,
    files: Mutex<files::Table>,
    notices: Mutex<HashSet<String>>,
}

#[derive(Default)]
struct Input {
    /// Where a standard input that is a regular file stood at first.
    origin: Option<u64>,
    /// The latest that was read from any other kind, so that a branch in the past can read it again.
    seen: VecDeque<u8>,
    /// How many bytes came before those.
    forgotten: u64,
}

impl Input {
    fn end(&self) -> u64 {
        self.forgotten + self.seen.len() as u64
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Host {
    pub fn new(options: &Options) -> Self {
        let (streams, input, files, notices) = Default::default();
        Self {
            console: options.console.clone(),
            has_input: !options.no_stdin,
            started: Instant::now(),
            streams,
            input,
            files,
            notices,
        }
    }

    /// The time on a clock that never goes back.
    pub fn monotonic(&self) -> Duration {
        // Programs take a time of zero for none.
        self.started.elapsed() + Duration::from_secs(1000)
    }

    /// Standard input, output or error, unbuffered.
    pub fn stream(&self, number: u32) -> io::Result<Arc<File>> {
        let open = || match number {
            0 if !self.has_input => File::open("/dev/null"),
            0 => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            1 => io::stdout().as_fd().try_clone_to_owned().map(File::from),
            _ => io::stderr().as_fd().try_clone_to_owned().map(File::from),
        };
        let stream = self.streams[number.min(2) as usize].get_or_init(|| open().ok().map(Arc::new));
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

    /// Tells the user something, once.
    pub fn notice(&self, tick: Tick, text: &str) {
        if lock(&self.notices).insert(text.to_owned()) {
            let text = strata_base::printable(text);
            match &self.console {
                Some(console) => console(tick, 0, text.as_bytes()),
                None => _ = self.write_output(tick, 2, format!("strata: {text}\n").as_bytes()),
            }
        }
    }

    /// Waits until `is_done`, which may itself block for the time that it is given.
    pub fn wait(
        &self,
        patience: Patience,
        mut is_done: impl FnMut(Duration) -> bool,
    ) -> Result<(), GaveUp> {
        loop {
            let left = patience.until.map(|until| until.saturating_sub(self.monotonic()));
            if is_done(left.map_or(WAIT_SLICE, |left| left.min(WAIT_SLICE))) {
                return Ok(());
            }
            patience.control.check().map_err(|_| GaveUp::Cancelled)?;
            if left == Some(Duration::ZERO) {
                return Err(GaveUp::TimeIsUp);
            }
        }
    }

    /// Whether standard input has something at `position`, or has ended. It waits at most `patience`.
    pub fn input_is_ready(&self, position: u64, patience: Duration) -> bool {
        position < lock(&self.input).end()
            || self
                .stream(0)
                .ok()
                .is_none_or(|stream| sys::is_ready(stream.as_fd(), false, patience))
    }

    /// At most `length` bytes of standard input, counting `position` from where it began.
    pub fn read_input(&self, position: u64, length: u64) -> io::Result<Vec<u8>> {
        let (mut stream, mut input) = (self.stream(0)?, lock(&self.input));
        if stream.metadata()?.is_file() {
            let origin = *input.origin.get_or_insert(stream.stream_position()?);
            let bytes = read_at(&stream, origin.saturating_add(position), length)?;
            // The next process to read this input goes on from here.
            stream
                .seek(io::SeekFrom::Start(origin.saturating_add(position + bytes.len() as u64)))?;
            return Ok(bytes);
        }
        if position < input.end() {
            let start = position.checked_sub(input.forgotten);
            let start = start.ok_or(io::Error::from_raw_os_error(libc::EIO))?;
            return Ok(input.seen.range(start as usize..).copied().take(length as usize).collect());
        }
        let bytes = read_stream(&stream, length)?;
        input.seen.extend(&bytes);
        let excess = input.seen.len().saturating_sub(INPUT_KEPT);
        input.seen.drain(..excess);
        input.forgotten += excess as u64;
        Ok(bytes)
    }
}

/// Reads until `length` bytes or the end of the file, without trusting `length` for memory.
pub(crate) fn read_at(file: &File, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while (bytes.len() as u64) < length {
        let start = bytes.len();
        bytes.resize(
            start + (length - start as u64).min(STREAM_CHUNK.max(start as u64)) as usize,
            0,
        );
        let count = file.read_at(&mut bytes[start..], offset.saturating_add(start as u64))?;
        bytes.truncate(start + count);
        if count == 0 {
            break;
        }
    }
    Ok(bytes)
}

/// One read of a pipe or a device.
pub(crate) fn read_stream(mut file: &File, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length.min(STREAM_CHUNK) as usize];
    let count = file.read(&mut bytes)?;
    bytes.truncate(count);
    Ok(bytes)
}
