//! The log of everything that came from outside the guest.
//!
//! A run is a function of its first state and this log. Each event happens once, at the end of the
//! log; when time passes the same way again, it is read back instead. A long log spills to disk.

mod chunk;
#[cfg(test)]
mod tests;

pub use chunk::{Chunk, Stored};

use crate::Tick;
use crate::wire::Entry;
use chunk::Spill;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A chunk takes no more entries once it is this long. A clone copies at most one.
const CHUNK_BYTES: usize = 1 << 18;
/// Chunks past this much go to disk.
const MOST_HELD_BYTES: usize = 16 << 20;

/// How far new events may reach into the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum HostAccess {
    #[default]
    Full,
    /// On a branch: the platform must change nothing on the host.
    ReadOnly,
    /// From a recording: the platform must ask the host nothing.
    Sealed,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JournalError {
    #[error(
        "the replay departs from the record: at tick {tick} it makes request {request}, \
         where the record has request {recorded_request} at tick {recorded_tick}"
    )]
    Departed { tick: Tick, request: u64, recorded_tick: Tick, recorded_request: u64 },
    #[error("the recording ends at tick {tick}, and a replay never asks the outside world")]
    Sealed { tick: Tick },
    #[error("the recorded input at tick {tick} cannot be decoded")]
    Corrupt { tick: Tick },
    #[error("the log of the program's input cannot be kept in the temporary folder: {cause}")]
    Unwritable { cause: String },
}

/// Names one line of history. The first run's is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Line(u64);

/// Clones share their entries.
#[derive(Clone, Debug, Default)]
pub struct Journal {
    /// Each with the length of all before it.
    chunks: Arc<Vec<(usize, Chunk)>>,
    /// The entries after those, which begin at `tail_start`.
    tail: Arc<Vec<u8>>,
    tail_start: usize,
    /// The chunk that `position` is in, with its start.
    loaded: Option<(usize, Arc<Vec<u8>>)>,
    position: usize,
    held_bytes: usize,
    spill: Spill,
    /// The log is complete up to this tick, so that a gap in it means that nothing happened.
    known: Tick,
    access: HostAccess,
    forgets: bool,
    /// This line of history, and then each that it parted from, but for the first run's.
    lines: Vec<Line>,
    /// What stands in for the host's standard input, with the position of its first byte once read.
    input: Option<(Arc<[u8]>, Option<u64>)>,
}

/// postcard's own writers go through a layer for each byte.
struct Appender<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Appender<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most are numbers of a few bytes, for which a call of `memcpy` costs more than it saves.
        if bytes.len() <= 10 {
            bytes.iter().for_each(|&byte| self.0.push(byte));
        } else {
            self.0.extend_from_slice(bytes);
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

fn append(entries: &mut Vec<u8>, value: &impl Serialize) {
    postcard::serialize_with_flavor(value, Appender(entries)).expect("it is plain data");
}

impl Journal {
    pub fn new() -> Self {
        Self::default()
    }

    /// One that keeps nothing, for a run that never goes back.
    pub fn forgetful() -> Self {
        Self { forgets: true, ..Self::default() }
    }

    pub fn is_forgetful(&self) -> bool {
        self.forgets
    }

    /// The recorded answer if there is one; else asks the host and records its answer. `request`
    /// names the question, so that a replay that strays is noticed.
    pub fn exchange<T: Serialize + DeserializeOwned>(
        &mut self,
        tick: Tick,
        request: u64,
        ask_host: impl FnOnce(HostAccess) -> T,
    ) -> Result<T, JournalError> {
        let answer = self.try_exchange(tick, request, |access| Some(ask_host(access)))?;
        answer.ok_or(JournalError::Corrupt { tick })
    }

    /// The same for a question that can be abandoned, which leaves no entry.
    pub fn try_exchange<T: Serialize + DeserializeOwned>(
        &mut self,
        tick: Tick,
        request: u64,
        ask_host: impl FnOnce(HostAccess) -> Option<T>,
    ) -> Result<Option<T>, JournalError> {
        if self.is_replaying() {
            return self.replay(tick, request).map(Some);
        } else if self.access == HostAccess::Sealed {
            return Err(JournalError::Sealed { tick });
        }
        self.make_room()?;
        Ok(ask_host(self.access).inspect(|answer| self.record(tick, request, answer)))
    }

    /// The entries from the present to the end of their chunk.
    #[inline]
    fn ahead(&self) -> &[u8] {
        match (self.position.checked_sub(self.tail_start), &self.loaded) {
            (Some(offset), _) => &self.tail[offset..],
            (None, Some((start, entries))) => &entries[self.position - start..],
            (None, None) => &[],
        }
    }

    /// The tick and request of the next entry.
    #[inline]
    pub fn upcoming(&self) -> Option<(Tick, u64)> {
        let ahead = self.is_replaying().then(|| self.ahead())?;
        let ((tick, request), _) = postcard::take_from_bytes(ahead).ok()?;
        Some((Tick(tick), request))
    }

    /// Reads the next entry, which must be of this tick and request.
    pub fn replay<T: DeserializeOwned>(
        &mut self,
        tick: Tick,
        request: u64,
    ) -> Result<T, JournalError> {
        let (ahead, corrupt) = (self.ahead(), |_| JournalError::Corrupt { tick });
        let (entry, rest): (Entry, _) = postcard::take_from_bytes(ahead).map_err(corrupt)?;
        if (entry.tick, entry.request) != (tick.0, request) {
            let (recorded_tick, recorded_request) = (Tick(entry.tick), entry.request);
            return Err(JournalError::Departed { tick, request, recorded_tick, recorded_request });
        }
        let answer = postcard::from_bytes(entry.answer).map_err(corrupt)?;
        self.seek(self.position + ahead.len() - rest.len());
        Ok(answer)
    }

    /// To be called before the host is asked anything, since [`Journal::record`] cannot fail.
    #[inline]
    pub fn make_room(&mut self) -> Result<(), JournalError> {
        if self.tail.len() < CHUNK_BYTES { Ok(()) } else { self.put_tail_away() }
    }

    fn put_tail_away(&mut self) -> Result<(), JournalError> {
        let chunk = if self.held_bytes + self.tail.len() > MOST_HELD_BYTES {
            let stored = self.spill.store(&self.tail);
            stored.map_err(|cause| JournalError::Unwritable { cause: cause.to_string() })?
        } else {
            self.held_bytes += self.tail.len();
            Arc::get_mut(&mut self.tail).into_iter().for_each(Vec::shrink_to_fit);
            Chunk::Held(self.tail.clone())
        };
        // With room for the entry that will fill it.
        self.tail = Vec::with_capacity(2 * CHUNK_BYTES).into();
        self.push(chunk);
        Ok(())
    }

    /// Adds an entry at the end, which must be where the journal stands.
    pub fn record(&mut self, tick: Tick, request: u64, answer: &impl Serialize) {
        if self.forgets {
            return;
        }
        // The same bytes as an `Entry`, without a copy of the answer.
        let tail = Arc::make_mut(&mut self.tail);
        append(tail, &(tick.0, request, 0u8));
        let start = tail.len();
        append(tail, answer);
        match tail.len() - start {
            short @ ..0x80 => tail[start - 1] = short as u8,
            long => {
                let room = &mut [0; 10];
                let length = postcard::to_slice(&long, room).expect("a number fits");
                tail.splice(start - 1..start, length.iter().copied());
            }
        }
        self.position = self.end();
    }

    /// Adds a chunk of a recording. The journal must have had no entry recorded.
    pub fn push(&mut self, chunk: Chunk) {
        let start = self.tail_start;
        self.tail_start += chunk.length();
        Arc::make_mut(&mut self.chunks).push((start, chunk));
    }

    /// Shows the entries from a position on, in pieces that each hold whole entries.
    pub fn visit_entries(
        &self,
        position: usize,
        mut visit: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let tail = (self.tail_start, Chunk::Held(self.tail.clone()));
        let chunks = self.chunks.iter().chain([&tail]);
        chunks
            .filter(|(start, chunk)| start + chunk.length() > position.max(*start))
            .try_for_each(|(start, chunk)| visit(&chunk.load()?[position.saturating_sub(*start)..]))
    }

    /// Drops all entries, for a run that has saved them and never goes back.
    pub fn forget_entries(&mut self) {
        (self.chunks, self.tail, self.loaded, self.held_bytes, self.spill) = Default::default();
        self.tail_start = self.position;
    }

    /// New reads of standard input get these bytes, and then its end.
    pub fn give_input(&mut self, bytes: Vec<u8>) {
        self.input = Some((bytes.into(), None));
    }

    pub fn has_given_input(&self) -> bool {
        self.input.is_some()
    }

    /// What a new read of standard input gets, if [`Journal::give_input`] has said.
    pub fn given_input(&mut self, position: u64, length: u64) -> Option<Vec<u8>> {
        let is_new = !self.is_replaying();
        let (bytes, origin) = self.input.as_mut().filter(|_| is_new)?;
        let skipped = position.checked_sub(*origin.get_or_insert(position))?;
        Some(bytes.iter().copied().skip(skipped as usize).take(length as usize).collect())
    }

    pub fn access(&self) -> HostAccess {
        self.access
    }

    pub fn set_access(&mut self, access: HostAccess) {
        self.access = access;
    }

    /// This line of history, and then each that it descends from.
    pub fn lines(&self) -> impl Iterator<Item = Line> {
        self.lines.iter().copied().chain([Line::default()])
    }

    /// Whether there is an entry ahead.
    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.position < self.end()
    }

    /// The latest tick that has been reached before. Until then nothing new may happen.
    #[inline]
    pub fn known(&self) -> Tick {
        self.known
    }

    #[inline]
    pub fn note_reached(&mut self, tick: Tick) {
        self.known = self.known.max(tick);
    }

    /// How much of the log lies in the past.
    #[inline]
    pub fn position(&self) -> usize {
        self.position
    }

    /// To a position that this journal, or one that it was cloned from, has had. If the disk fails
    /// to give the entries there, that is reported when they are read.
    pub fn seek(&mut self, position: usize) {
        self.position = position.min(self.end());
        let covers = |(start, entries): &(usize, Arc<Vec<u8>>)| {
            (*start..start + entries.len()).contains(&position)
        };
        if position < self.tail_start && !self.loaded.as_ref().is_some_and(covers) {
            let begun = &self.chunks[..self.chunks.partition_point(|chunk| chunk.0 <= position)];
            self.loaded =
                begun.last().and_then(|(start, chunk)| Some((*start, chunk.load().ok()?)));
        }
    }

    /// Forgets what comes after the present, which is at `tick`.
    pub fn truncate(&mut self, tick: Tick) {
        self.known = tick;
        if self.position < self.tail_start {
            let (start, entries) = self.loaded.take().unwrap_or((self.position, Arc::default()));
            Arc::make_mut(&mut self.chunks).retain(|chunk| chunk.0 < start);
            (self.tail_start, self.tail) = (start, entries);
        }
        if self.is_replaying() {
            self.tail = self.tail[..self.position - self.tail_start].to_vec().into();
        }
    }

    /// The same, as the start of a new line of history.
    pub fn branch_off(&mut self, tick: Tick, access: HostAccess) {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        self.lines.insert(0, Line(NEXT.fetch_add(1, Ordering::Relaxed)));
        self.access = access;
        self.truncate(tick);
    }

    /// Makes what has been recorded so far whole chunks, so that more can be [pushed](Self::push).
    pub fn close_chunk(&mut self) {
        let tail = std::mem::take(&mut self.tail);
        if !tail.is_empty() {
            self.push(Chunk::Held(tail));
        }
    }

    #[inline]
    fn end(&self) -> usize {
        self.tail_start + self.tail.len()
    }

    /// The length of all entries, in memory or on disk.
    pub fn bytes(&self) -> u64 {
        self.end() as u64
    }

    pub fn held_bytes(&self) -> u64 {
        (self.held_bytes + self.tail.len()) as u64
    }
}
