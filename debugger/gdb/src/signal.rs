//! Signals, which the protocol numbers in its own way.

/// Each name with Linux's number, in the order of GDB's numbers from 1. Linux lacks those with 0.
#[rustfmt::skip]
const SIGNALS: [(&str, u8); 32] = [
    ("HUP", 1), ("INT", 2), ("QUIT", 3), ("ILL", 4), ("TRAP", 5), ("ABRT", 6), ("EMT", 0), ("FPE", 8),
    ("KILL", 9), ("BUS", 7), ("SEGV", 11), ("SYS", 31), ("PIPE", 13), ("ALRM", 14), ("TERM", 15),
    ("URG", 23), ("STOP", 19), ("TSTP", 20), ("CONT", 18), ("CHLD", 17), ("TTIN", 21), ("TTOU", 22),
    ("IO", 29), ("XCPU", 24), ("XFSZ", 25), ("VTALRM", 26), ("PROF", 27), ("WINCH", 28), ("LOST", 0),
    ("USR1", 10), ("USR2", 12), ("PWR", 30),
];

fn entry(number: u8) -> Option<&'static (&'static str, u8)> {
    SIGNALS.get(usize::from(number).checked_sub(1)?)
}

pub fn name(number: u8) -> String {
    entry(number).map_or(format!("signal {number}"), |(name, _)| format!("SIG{name}"))
}

pub fn to_linux(number: u8) -> i32 {
    entry(number).map_or(number, |entry| entry.1).into()
}

pub fn from_linux(number: i32) -> u8 {
    const UNKNOWN: u8 = 143;
    (1..)
        .zip(SIGNALS)
        .find(|(_, entry)| i32::from(entry.1) == number)
        .map_or(UNKNOWN, |found| found.0)
}

#[test]
fn a_bus_error_has_different_numbers() {
    assert_eq!((from_linux(7), to_linux(10), name(10)), (10, 7, "SIGBUS".into()));
}
