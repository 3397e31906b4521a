//! The log of everything that came from outside the guest.
//!
//! A run is a function of its first state and this log. Each exchange with the host happens once,
//! at the end of the log; when time passes the same way again, the answer is read back instead.

use crate::Tick;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How far new exchanges may reach into the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Full,
    /// On a branch: the platform must write no host file.
    ReadOnly,
    /// From a recording: there are no new exchanges.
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
}

/// A chunk takes no more entries once it is this long. A clone copies at most one.
const CHUNK_BYTES: usize = 1 << 18;

#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    tick: Tick,
    request: u64,
    answer: &'a [u8],
}

/// Whole entries, encoded one after another, so that a system call costs about ten bytes.
#[derive(Clone, Debug)]
struct Chunk {
    /// The length of all the chunks before it.
    start: usize,
    entries: Arc<Vec<u8>>,
}

/// Clones share their entries. One that is read from a file is [`Reach::Sealed`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Journal {
    chunks: Arc<Vec<Chunk>>,
    position: usize,
    reach: Reach,
    forgets: bool,
    /// What stands in for the host's standard input, with the position of its first byte once read.
    input: Option<(Arc<[u8]>, Option<u64>)>,
}

#[derive(Serialize, Deserialize)]
struct Stored(Vec<Arc<Vec<u8>>>);

impl From<Stored> for Journal {
    fn from(Stored(stored): Stored) -> Self {
        let mut end = 0;
        let chunk = |entries: Arc<Vec<u8>>| {
            end += entries.len();
            Chunk { start: end - entries.len(), entries }
        };
        let chunks = Arc::new(stored.into_iter().map(chunk).collect());
        Self { chunks, reach: Reach::Sealed, ..Self::default() }
    }
}

impl From<Journal> for Stored {
    fn from(journal: Journal) -> Self {
        Self(journal.chunks.iter().map(|chunk| chunk.entries.clone()).collect())
    }
}

impl Journal {
    pub fn new() -> Self {
        Self::default()
    }

    /// One that keeps nothing, for a run that never goes back.
    pub fn forgetful() -> Self {
        Self { forgets: true, ..Self::default() }
    }

    /// The recorded answer if there is one; else asks the host and records its answer. `request`
    /// names the question, such as a system call's number, so that a replay that strays is noticed.
    pub fn exchange<T: Serialize + DeserializeOwned>(
        &mut self,
        tick: Tick,
        request: u64,
        ask_host: impl FnOnce(Reach) -> T,
    ) -> Result<T, JournalError> {
        let answer = self.try_exchange(tick, request, |reach| Some(ask_host(reach)))?;
        answer.ok_or(JournalError::Corrupt { tick })
    }

    /// The same for a question that can be abandoned, which leaves no entry.
    pub fn try_exchange<T: Serialize + DeserializeOwned>(
        &mut self,
        tick: Tick,
        request: u64,
        ask_host: impl FnOnce(Reach) -> Option<T>,
    ) -> Result<Option<T>, JournalError> {
        let corrupt = |_| JournalError::Corrupt { tick };
        if self.is_replaying() {
            let chunk = &self.chunks[self.chunks_begun(self.position + 1) - 1];
            let ahead = &chunk.entries[self.position - chunk.start..];
            let (entry, rest): (Entry, _) = postcard::take_from_bytes(ahead).map_err(corrupt)?;
            if (entry.tick, entry.request) != (tick, request) {
                let (recorded_tick, recorded_request) = (entry.tick, entry.request);
                return Err(JournalError::Departed {
                    tick,
                    request,
                    recorded_tick,
                    recorded_request,
                });
            }
            let answer = postcard::from_bytes(entry.answer).map_err(corrupt)?;
            self.position += ahead.len() - rest.len();
            return Ok(Some(answer));
        }
        if self.reach == Reach::Sealed {
            return Err(JournalError::Sealed { tick });
        }
        let Some(answer) = ask_host(self.reach) else { return Ok(None) };
        if !self.forgets {
            let answer = &postcard::to_stdvec(&answer).map_err(corrupt)?;
            self.append(postcard::to_stdvec(&Entry { tick, request, answer }).map_err(corrupt)?);
        }
        Ok(Some(answer))
    }

    fn append(&mut self, mut entry: Vec<u8>) {
        let (start, chunks) = (self.position, Arc::make_mut(&mut self.chunks));
        self.position += entry.len();
        match chunks.last_mut() {
            Some(last) if last.entries.len() + entry.len() <= CHUNK_BYTES => {
                Arc::make_mut(&mut last.entries).extend(entry)
            }
            last => {
                if let Some(full) = last.and_then(|last| Arc::get_mut(&mut last.entries)) {
                    full.shrink_to_fit();
                }
                entry.shrink_to_fit();
                chunks.push(Chunk { start, entries: entry.into() });
            }
        }
    }

    /// How many chunks start before a position.
    fn chunks_begun(&self, position: usize) -> usize {
        self.chunks.partition_point(|chunk| chunk.start < position)
    }

    /// New reads of standard input get these bytes, and then its end.
    pub fn give_input(&mut self, bytes: Vec<u8>) {
        self.input = Some((bytes.into(), None));
    }

    /// What a new read of standard input gets, if [`Journal::give_input`] has said.
    pub fn given_input(&mut self, position: u64, length: u64) -> Option<Vec<u8>> {
        let is_new = !self.is_replaying();
        let (bytes, origin) = self.input.as_mut().filter(|_| is_new)?;
        let skipped = position.checked_sub(*origin.get_or_insert(position))?;
        Some(bytes.iter().copied().skip(skipped as usize).take(length as usize).collect())
    }

    pub fn reach(&self) -> Reach {
        self.reach
    }

    pub fn set_reach(&mut self, reach: Reach) {
        self.reach = reach;
    }

    /// Whether the next exchange is answered from the record.
    pub fn is_replaying(&self) -> bool {
        self.position < self.end()
    }

    /// How much of the record lies in the past.
    pub fn position(&self) -> usize {
        self.position
    }

    /// To a position that this journal, or one that it was cloned from, has had.
    pub fn seek(&mut self, position: usize) {
        self.position = position.min(self.end());
    }

    /// Forgets the future, as the start of a branch does.
    pub fn truncate(&mut self) {
        if self.is_replaying() {
            let mut chunks = self.chunks[..self.chunks_begun(self.position)].to_vec();
            if let Some(last) = chunks.last_mut() {
                last.entries = last.entries[..self.position - last.start].to_vec().into();
            }
            self.chunks = chunks.into();
        }
    }

    fn end(&self) -> usize {
        self.chunks.last().map_or(0, |last| last.start + last.entries.len())
    }

    /// The memory that the entries take.
    pub fn bytes(&self) -> u64 {
        self.end() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_one_entry() -> Journal {
        let mut journal = Journal::new();
        assert_eq!(journal.exchange(Tick(5), 63, |_| 7u8), Ok(7));
        journal.seek(0);
        journal
    }

    #[test]
    fn replay_does_not_ask_the_host_again() {
        assert_eq!(with_one_entry().exchange(Tick(5), 63, |_| 8u8), Ok(7));
    }

    #[test]
    fn a_replay_that_strays_is_noticed() {
        for (tick, request) in [(6, 63), (5, 64)] {
            let answer = with_one_entry().exchange(Tick(tick), request, |_| 8u8);
            assert!(matches!(answer, Err(JournalError::Departed { .. })));
        }
    }

    #[test]
    fn a_stored_journal_replays_and_then_refuses() {
        let stored = postcard::to_stdvec(&with_one_entry()).unwrap();
        let mut journal: Journal = postcard::from_bytes(&stored).unwrap();
        assert_eq!(journal.exchange(Tick(5), 63, |_| 8u8), Ok(7));
        let refused = journal.exchange(Tick(9), 63, |_| 8u8);
        assert_eq!(refused, Err(JournalError::Sealed { tick: Tick(9) }));
    }

    #[test]
    fn a_long_journal_can_be_cut_at_any_entry() {
        let answer = |tick: u64| vec![tick as u8; tick as usize % 4 * CHUNK_BYTES / 3];
        let mut journal = Journal::new();
        let record = |tick| {
            let position = journal.position();
            journal.exchange(Tick(tick), 0, |_| answer(tick)).map(|_| position).unwrap()
        };
        let positions: Vec<_> = (0..10).map(record).collect();
        for (cut, &position) in (0..).zip(&positions) {
            let mut branch = journal.clone();
            branch.seek(position);
            branch.truncate();
            branch.seek(0);
            for tick in 0..10 {
                let expected = if tick < cut { answer(tick) } else { vec![99] };
                assert!(branch.exchange(Tick(tick), 0, |_| vec![99]) == Ok(expected));
            }
        }
    }

    #[test]
    fn a_branch_leaves_its_parent_alone() {
        let mut parent = with_one_entry();
        let mut branch = parent.clone();
        branch.truncate();
        assert_eq!(branch.exchange(Tick(5), 63, |_| 8u8), Ok(8));
        assert_eq!(parent.exchange(Tick(5), 63, |_| 9u8), Ok(7));
    }
}
