//! Signals and system calls: their names, and which of them stop a run.

use std::collections::BTreeMap;
use strata_gdb::signal::{self, Handling};
use strata_machine::{Stop, Tick, Triggers};
use strata_platform::SystemCall;
use strata_protocol::reply::listing::SignalRow;
use strata_protocol::{Error, Listing};

/// What a catchpoint waits for, if that is not a call of some function.
pub(crate) enum Caught {
    /// Any, if the list is empty.
    SystemCalls(Vec<u64>),
    /// Bit 0 is signal 1.
    Signals(u64),
    /// Libraries whose path matches.
    Loads(regex_lite::Regex),
}

impl Caught {
    pub fn system_calls(words: &[String]) -> Result<Self, Error> {
        /// Above the number of every call.
        const NUMBERS: u64 = 1024;
        let mut numbers = Vec::new();
        for word in words {
            let named = || SystemCall::numbers_of(&word.to_lowercase());
            let own = word.parse().map_or_else(|_| named(), |number| vec![number]);
            if own.is_empty() {
                let names = (0..NUMBERS).filter_map(SystemCall::numbered).map(|call| call.name);
                return Err(Error::not_found("system call", word, names));
            }
            numbers.extend(own);
        }
        Ok(Self::SystemCalls(numbers))
    }

    pub fn signals(words: &[String]) -> Result<Self, Error> {
        let mask = if words.is_empty() { u64::MAX } else { mask_of(signals_named(words)?) };
        Ok(Self::Signals(mask))
    }

    pub fn add_to(&self, triggers: &mut Triggers) {
        match (self, &mut triggers.system_calls) {
            (Self::SystemCalls(own), Some(others)) if own.is_empty() => others.clear(),
            (Self::SystemCalls(_), Some(others)) if others.is_empty() => {}
            (Self::SystemCalls(own), others) => others.get_or_insert_default().extend(own),
            (Self::Signals(mask), _) => triggers.signals |= mask,
            (Self::Loads(_), _) => {}
        }
    }

    /// None unless the stop is one that it waits for.
    pub fn describe(&self, stop: &Stop) -> Option<String> {
        let mut triggers = Triggers::default();
        self.add_to(&mut triggers);
        match *stop {
            _ if !triggers.wants_event(stop) => None,
            Stop::SystemCall { number } => {
                Some(format!("the program calls {}", system_call_name(number)))
            }
            Stop::Signal { number, .. } => {
                Some(format!("the program receives {}", signal_name(number)))
            }
            _ => None,
        }
    }
}

pub(crate) fn system_call_name(number: u64) -> String {
    SystemCall::numbered(number).map_or(format!("system call {number}"), |it| it.name.to_owned())
}

fn signal_name(number: u8) -> String {
    signal::name(signal::from_linux(number.into()))
}

/// Linux's number for a name or a number.
pub(crate) fn signal_named(word: &str) -> Result<u8, Error> {
    let names: Vec<_> = signal::all().map(signal::name).collect();
    let missing = || Error::not_found("signal", word, names.iter().map(String::as_str));
    Ok(signal::to_linux(signal::named(word).ok_or_else(missing)?) as u8)
}

fn signals_named(words: &[String]) -> Result<Vec<u8>, Error> {
    if words.iter().any(|word| word.eq_ignore_ascii_case("all")) {
        return Ok(signal::all().map(|number| signal::to_linux(number) as u8).collect());
    }
    words.iter().map(|word| signal_named(word)).collect()
}

/// Bit 0 is signal 1.
pub(crate) fn mask_of(signals: impl IntoIterator<Item = u8>) -> u64 {
    signals.into_iter().fold(0, |mask, number| mask | 1 << (number.wrapping_sub(1) % 64))
}

/// What `handle` has said, by Linux's numbers.
///
/// Unless it has, a simulated program takes every signal that it has a handler for with no stop,
/// since one can go back to it. A target's signals do as under GDB.
#[derive(Default)]
pub(crate) struct Signals {
    stops: BTreeMap<u8, bool>,
    passes: BTreeMap<u8, bool>,
    /// The tick at which a stop last told of a signal.
    pub announced: Option<Tick>,
}

impl Signals {
    /// Gives the signals that the words name.
    pub fn set(
        &mut self,
        words: &[String],
        stops: Option<bool>,
        passes: Option<bool>,
    ) -> Result<Vec<u8>, Error> {
        let numbers = signals_named(words)?;
        for &number in &numbers {
            self.stops.extend(stops.map(|stops| (number, stops)));
            self.passes.extend(passes.map(|passes| (number, passes)));
        }
        Ok(numbers)
    }

    pub fn stopping(&self) -> u64 {
        mask_of(self.stops.iter().filter(|(_, stops)| **stops).map(|(number, _)| *number))
    }

    pub fn withheld(&self) -> u64 {
        mask_of(self.passes.iter().filter(|(_, passes)| !**passes).map(|(number, _)| *number))
    }

    pub fn on_target(&self) -> Handling {
        let mut handling = Handling::default();
        for (wishes, set) in
            [(&self.stops, &mut handling.routine), (&self.passes, &mut handling.withheld)]
        {
            for (&number, &is_wanted) in wishes {
                let number = signal::from_linux(number.into());
                if is_wanted {
                    set.remove(&number)
                } else {
                    set.insert(number)
                };
            }
        }
        handling
    }

    pub fn table(&self, numbers: impl IntoIterator<Item = u8>, is_on_target: bool) -> Listing {
        let target = self.on_target();
        let row = |number: u8| {
            let (name, in_gdb) = (signal_name(number), signal::from_linux(number.into()));
            if is_on_target {
                SignalRow { name, stops: Some(target.stops(in_gdb)), passes: target.passes(in_gdb) }
            } else {
                let stops = self.stops.get(&number).copied().filter(|&stops| stops);
                SignalRow { name, stops, passes: self.passes.get(&number) != Some(&false) }
            }
        };
        let is_named = |number: &u8| {
            signal::to_linux(signal::from_linux((*number).into())) == i32::from(*number)
        };
        Listing::Signals { signals: numbers.into_iter().filter(is_named).map(row).collect() }
    }
}
