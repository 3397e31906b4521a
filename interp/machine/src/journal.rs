//! The log of everything that came from outside the guest.
//!
//! A run is a function of its first state and this log. Each exchange with the host happens once,
//! at the end of the log; when time passes the same way again, the answer is read back instead.

use crate::Tick;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How far new exchanges may reach into the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    #[error("the recording ends at tick {tick}, where the program needs the outside world")]
    Sealed { tick: Tick },
    #[error("the recorded input at tick {tick} cannot be decoded")]
    Corrupt { tick: Tick },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    tick: Tick,
    request: u64,
    answer: Arc<[u8]>,
}

impl Entry {
    fn bytes(&self) -> u64 {
        (size_of::<Self>() + self.answer.len()) as u64
    }
}

/// Clones share their entries until one of them records.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Journal {
    entries: Arc<Vec<Entry>>,
    position: usize,
    reach: Reach,
    bytes: u64,
    /// What stands in for the host's standard input, with the position of its first byte once read.
    input: Option<(Arc<[u8]>, Option<u64>)>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    entries: Arc<Vec<Entry>>,
    position: usize,
    reach: Reach,
}

impl From<Stored> for Journal {
    fn from(Stored { entries, position, reach }: Stored) -> Self {
        let bytes = entries.iter().map(Entry::bytes).sum();
        Self { position: position.min(entries.len()), entries, reach, bytes, input: None }
    }
}

impl From<Journal> for Stored {
    fn from(Journal { entries, position, reach, .. }: Journal) -> Self {
        Self { entries, position, reach }
    }
}

impl Journal {
    pub fn new() -> Self {
        Self::default()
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
        if let Some(entry) = self.entries.get(self.position) {
            if (entry.tick, entry.request) != (tick, request) {
                let (recorded_tick, recorded_request) = (entry.tick, entry.request);
                return Err(JournalError::Departed {
                    tick,
                    request,
                    recorded_tick,
                    recorded_request,
                });
            }
            let answer = postcard::from_bytes(&entry.answer).map_err(corrupt)?;
            self.position += 1;
            return Ok(Some(answer));
        }
        if self.reach == Reach::Sealed {
            return Err(JournalError::Sealed { tick });
        }
        let Some(answer) = ask_host(self.reach) else { return Ok(None) };
        let encoded = postcard::to_stdvec(&answer).map_err(corrupt)?;
        let entry = Entry { tick, request, answer: encoded.into() };
        self.bytes += entry.bytes();
        Arc::make_mut(&mut self.entries).push(entry);
        self.position += 1;
        Ok(Some(answer))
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
        self.position < self.entries.len()
    }

    /// How many entries lie in the past.
    pub fn position(&self) -> usize {
        self.position
    }

    pub fn seek(&mut self, position: usize) {
        self.position = position.min(self.entries.len());
    }

    /// Forgets the future, as the start of a branch does.
    pub fn truncate(&mut self) {
        if self.is_replaying() {
            self.entries = Arc::new(self.entries[..self.position].to_vec());
            self.bytes = self.entries.iter().map(Entry::bytes).sum();
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The memory that the entries take.
    pub fn bytes(&self) -> u64 {
        self.bytes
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
    fn a_sealed_journal_replays_and_then_refuses() {
        let stored = postcard::to_stdvec(&with_one_entry()).unwrap();
        let mut journal: Journal = postcard::from_bytes(&stored).unwrap();
        journal.set_reach(Reach::Sealed);
        assert_eq!(journal.exchange(Tick(5), 63, |_| 8u8), Ok(7));
        let refused = journal.exchange(Tick(9), 63, |_| 8u8);
        assert_eq!(refused, Err(JournalError::Sealed { tick: Tick(9) }));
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
