//! The devices of the platform `bare-1`. Format 1 holds the same bytes.

use crate::Tick;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Board {
    pub htif: Option<Htif>,
    pub clint: Clint,
    pub uart: Uart,
    pub input: Input,
    /// Where a called function returns to.
    pub return_address: Option<u64>,
    /// Whether the next access outside every region is pointed out.
    pub reports_hole: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Htif {
    /// These two are addresses.
    pub tohost: u64,
    pub fromhost: Option<u64>,
    pub command: u64,
    /// One bit for each byte of the command that has been written.
    pub written: u8,
    /// When a command that is half written is carried out.
    pub deadline: Option<Tick>,
}

#[derive(Serialize, Deserialize)]
pub struct Clint {
    /// `msip` and `mtimecmp`.
    pub software: bool,
    pub compare: u64,
    /// `mtime` less the tick.
    pub offset: u64,
    /// When the timer's line next rises.
    pub deadline: Option<Tick>,
}

#[derive(Serialize, Deserialize)]
pub struct Uart {
    /// What was last written to each register.
    pub written: [u8; 8],
    pub divisor: [u8; 2],
    pub received: Option<u8>,
    /// Whether the status was read since a byte was last sent.
    pub is_polling: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Input {
    /// How much of standard input has been read.
    pub position: u64,
    pub has_ended: bool,
    /// When the host is next asked.
    pub next_poll: Tick,
}
