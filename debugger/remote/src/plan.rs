//! What a lockstep run is asked to do, and how it ended.

use crate::{Adoption, Divergence, End, Interval, RemoteError, Stepped};
use std::collections::BTreeMap;

/// How many adoptions of each kind are listed. All are counted.
const LISTED_ADOPTIONS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub steps: Option<u64>,
    pub stride: bool,
    pub adopts_unknown: bool,
    /// Whether the trace is going to be saved.
    pub is_recorded: bool,
    /// The addresses of a process's system-call instructions.
    pub system_calls: Vec<u64>,
    /// Where a function that was called on the target returns to.
    pub return_address: Option<u64>,
}

#[derive(Debug)]
pub enum Ending {
    StepsDone,
    Cancelled,
    Program(End),
    Returned,
    /// The hart waits for an interrupt, and none has come.
    Asleep,
    /// The recording is over.
    Exhausted,
    Diverged(Divergence),
    Interval(Interval),
    /// What agreed before the failure still did.
    Failed(RemoteError),
}

#[derive(Debug)]
pub struct Summary {
    pub agreed: u64,
    pub ending: Ending,
    /// The position of the hart that it ended on, if there are several.
    pub hart: Option<usize>,
    /// How often each kind was adopted, and the ticks of the first ones.
    pub adopted: BTreeMap<Adoption, (u64, Vec<u64>)>,
}

impl Summary {
    pub(crate) fn new() -> Self {
        Self { agreed: 0, ending: Ending::StepsDone, hart: None, adopted: BTreeMap::new() }
    }

    /// Gives the ending, if the step is one.
    pub(crate) fn note(&mut self, stepped: Stepped, tick: u64) -> Option<Ending> {
        match stepped {
            Stepped::Agreed(Some(adoption)) => {
                let (count, places) = self.adopted.entry(adoption).or_default();
                *count += 1;
                places.extend((places.len() < LISTED_ADOPTIONS).then_some(tick));
                None
            }
            Stepped::Agreed(None) | Stepped::Signalled(_) => None,
            Stepped::Diverged(divergence) => Some(Ending::Diverged(divergence)),
            Stepped::Strayed(interval) => Some(Ending::Interval(interval)),
            Stepped::Ended(end) => Some(Ending::Program(end)),
            Stepped::Asleep => Some(Ending::Asleep),
            Stepped::Exhausted => Some(Ending::Exhausted),
        }
    }
}
