//! One signal, as the guest and the user are shown it.

use crate::linux::kernel::{field, pack};
use crate::linux::tables::Signal;
use strata_machine::Halt;

pub(in crate::linux) const SIGINFO_BYTES: u64 = 128;
const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG",
    "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

/// The place of a signal in a set.
pub(super) fn bit(number: impl Into<i32>) -> u64 {
    1 << ((number.into() - 1) & 63)
}

pub(in crate::linux) trait Shown {
    /// The end of a run that it kills.
    fn fatal(self) -> Halt;

    /// Its `siginfo_t`.
    fn information(&self, word: u64) -> Vec<u8>;

    /// Its `signalfd_siginfo`.
    fn record(&self, word: u64) -> Vec<u8>;
}

impl Shown for Signal {
    fn fatal(self) -> Halt {
        let name = NAMES.get(usize::from(self.number).wrapping_sub(1));
        let name = name.map_or(format!("SIG{}", self.number), |name| format!("SIG{name}"));
        Halt::Signal { number: self.number.into(), name, detail: self.cause }
    }

    fn information(&self, word: u64) -> Vec<u8> {
        let mut bytes = pack([(self.number.into(), 8), (u64::from(self.code as u32), word)]);
        bytes.extend(&self.fields.0);
        bytes.resize(SIGINFO_BYTES as usize, 0);
        bytes
    }

    fn record(&self, word: u64) -> Vec<u8> {
        let union = &self.information(word)[8 + word as usize..];
        let ([first, second], value) =
            ([0, 4].map(|at| field(union, at, 4)), field(union, 8, word));
        let (sender, timer) = if self.code == libc::SI_TIMER {
            ([0, 0], [first, second])
        } else {
            ([first, second], [0, 0])
        };
        let (status, value) =
            if i32::from(self.number) == libc::SIGCHLD { (value, 0) } else { (0, value) };
        let head = [
            self.number.into(),
            0,
            self.code as u64,
            sender[0],
            sender[1],
            0,
            timer[0],
            0,
            timer[1],
            0,
            status,
            value,
        ];
        pack(head.into_iter().map(|value| (value, 4)).chain([(value, SIGINFO_BYTES - 48)]))
    }
}
