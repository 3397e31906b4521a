//! Where the machine code of a program keeps its state: a header, and then a record for each thread.
//!
//! A record has the thread's state, its variables and its parameters. Those of one `thread`
//! declaration lie side by side, as an array.

use super::syntax::{Event, Local, Program};
use super::trace::Window;
use itertools::Itertools;

pub(super) const WORD: u64 = 8;

/// The words of the header.
#[derive(Clone, Copy)]
pub enum Header {
    /// How many steps the run has taken.
    Step,
    /// The event of the last step, or -1.
    Last,
    /// The event to take next in place of the trace's, or -1.
    Chosen,
    /// How many steps this call has taken, and so the place in its list of events.
    Taken,
    /// The length of that list, or 0 once the run has left it.
    Listed,
    /// Whether the trace goes on after the list.
    HasMore,
}

const HEADER_WORDS: usize = Header::HasMore as usize + 1;

/// Why the code returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Bad,
    NothingEnabled,
    NotEnabled,
    EndOfList,
}

/// What the memory says at one moment.
pub struct Moment {
    pub step: u64,
    pub last: Option<Event>,
    pub locals: Vec<Local>,
    /// The step at which this call began.
    pub first_step: u64,
    /// The steps that follow the trace in this call: none once the run has left it.
    pub listed: u64,
    pub has_more: bool,
}

impl Header {
    pub fn offset(self) -> u64 {
        self as u64 * WORD
    }
}

impl Program {
    pub(super) fn record_words(&self, template: usize) -> usize {
        1 + self.templates[template].variables.len() + self.templates[template].parameters.len()
    }

    /// Each thread with the word at which its record starts, in the order of the records.
    pub(super) fn records(&self) -> Vec<(usize, usize)> {
        let threads =
            (0..self.threads.len()).sorted_by_key(|&thread| self.threads[thread].template);
        let place = |next: &mut usize, thread: usize| {
            Some((
                thread,
                std::mem::replace(next, *next + self.record_words(self.threads[thread].template)),
            ))
        };
        threads.scan(HEADER_WORDS, place).collect()
    }

    pub fn memory_words(&self) -> usize {
        HEADER_WORDS
            + self.threads.iter().map(|thread| self.record_words(thread.template)).sum::<usize>()
    }

    pub(super) fn memory(&self, window: &Window, has_more: bool) -> Vec<u64> {
        let mut words = vec![
            window.start as u64,
            u64::MAX,
            u64::MAX,
            0,
            window.events.len() as u64,
            has_more.into(),
        ];
        for (thread, _) in self.records() {
            words.extend(
                window.locals[thread]
                    .iter()
                    .chain(&self.threads[thread].arguments)
                    .map(|&value| value as u64),
            );
        }
        words
    }

    pub fn moment(&self, memory: &[u64]) -> Moment {
        let local = |(thread, start): (usize, usize)| {
            memory[start..][..self.threads[thread].first.len()]
                .iter()
                .map(|&word| word as i64)
                .collect()
        };
        let word = |field: Header| memory[field as usize];
        Moment {
            step: word(Header::Step),
            last: word(Header::Last)
                .try_into()
                .ok()
                .filter(|&event| (event as usize) < self.event_count()),
            locals: self.records().into_iter().sorted().map(local).collect(),
            first_step: word(Header::Step).saturating_sub(word(Header::Taken)),
            listed: word(Header::Listed),
            has_more: word(Header::HasMore) != 0,
        }
    }
}
