//! Signals, which the protocol numbers in its own way.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// Each name with Linux's number, in the order of GDB's numbers from 1. Linux lacks those with 0.
#[rustfmt::skip]
const SIGNALS: [(&str, u8); 32] = [
    ("HUP", 1), ("INT", 2), ("QUIT", 3), ("ILL", 4), ("TRAP", 5), ("ABRT", 6), ("EMT", 0), ("FPE", 8),
    ("KILL", 9), ("BUS", 7), ("SEGV", 11), ("SYS", 31), ("PIPE", 13), ("ALRM", 14), ("TERM", 15),
    ("URG", 23), ("STOP", 19), ("TSTP", 20), ("CONT", 18), ("CHLD", 17), ("TTIN", 21), ("TTOU", 22),
    ("IO", 29), ("XCPU", 24), ("XFSZ", 25), ("VTALRM", 26), ("PROF", 27), ("WINCH", 28), ("LOST", 0),
    ("USR1", 10), ("USR2", 12), ("PWR", 30),
];

/// Linux's real-time signals, in stretches: GDB's number for the first of each, and Linux's numbers.
const REAL_TIME: [(u8, RangeInclusive<u8>); 3] = [(77, 32..=32), (45, 33..=63), (78, 64..=64)];
const UNKNOWN: u8 = 143;

/// Each signal that Linux has: GDB's number, then Linux's.
fn numbers() -> impl Iterator<Item = (u8, u8)> {
    let named = (1..).zip(SIGNALS.map(|(_, linux)| linux)).filter(|pair| pair.1 != 0);
    named.chain(REAL_TIME.into_iter().flat_map(|(first, linux)| (first..).zip(linux)))
}

/// All that Linux has, by GDB's numbers.
pub fn all() -> impl Iterator<Item = u8> {
    numbers().map(|pair| pair.0)
}

pub fn name(number: u8) -> String {
    match usize::from(number).checked_sub(1).and_then(|index| SIGNALS.get(index)) {
        Some((name, _)) => format!("SIG{name}"),
        None if all().any(|known| known == number) => format!("SIG{}", to_linux(number)),
        None => format!("signal {number}"),
    }
}

/// GDB's number for `SIGUSR1`, `usr1` or `SIG40`, or for Linux's number.
pub fn named(word: &str) -> Option<u8> {
    let word = word.to_ascii_uppercase();
    let bare = word.strip_prefix("SIG").unwrap_or(&word);
    all().find(|&number| name(number)[3..] == *bare || bare.parse() == Ok(to_linux(number)))
}

pub fn to_linux(number: u8) -> i32 {
    numbers().find(|pair| pair.0 == number).map_or(number, |pair| pair.1).into()
}

pub fn from_linux(number: i32) -> u8 {
    numbers().find(|pair| i32::from(pair.1) == number).map_or(UNKNOWN, |pair| pair.0)
}

/// Which signals stop a run and which reach the program, by GDB's numbers. The default is GDB's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Handling {
    /// These do not stop it.
    pub routine: BTreeSet<u8>,
    /// These do not reach it.
    pub withheld: BTreeSet<u8>,
}

impl Default for Handling {
    fn default() -> Self {
        let set = |names: &[&str]| names.iter().copied().filter_map(named).collect();
        Self {
            routine: set(&["ALRM", "URG", "IO", "VTALRM", "PROF", "CHLD", "WINCH", "32", "33"]),
            withheld: set(&["INT", "TRAP"]),
        }
    }
}

impl Handling {
    pub fn stops(&self, number: u8) -> bool {
        !self.routine.contains(&number)
    }

    pub fn passes(&self, number: u8) -> bool {
        !self.withheld.contains(&number)
    }
}

#[test]
fn gdb_and_linux_number_signals_differently() {
    assert_eq!((from_linux(7), to_linux(10), name(10)), (10, 7, "SIGBUS".into()));
    assert_eq!([32, 33, 40, 63, 64].map(from_linux), [77, 45, 52, 75, 78]);
    assert_eq!(
        (name(52), named("sig40"), named("USR1"), named("10")),
        ("SIG40".into(), Some(52), Some(30), Some(30))
    );
}
