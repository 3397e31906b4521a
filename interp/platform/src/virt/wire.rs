//! All the state of the board, as a checkpoint and a recording hold it.
//!
//! A change to these types, or to what a device does with them, needs a new [`NAME`].

use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use strata_machine::Tick;
use strata_machine::wire::Bytes;

/// What a recording calls this platform.
pub(crate) const NAME: &str = "virt-1";

pub const MOST_HARTS: usize = 8;
pub(super) const VIRTIO_SLOTS: usize = 8;
/// Interrupt sources, of which 0 stands for none.
pub(super) const SOURCES: usize = 32;

/// What the board asks of the journal. Semihosting's requests are the bare machine's.
#[derive(Clone, Copy)]
pub(super) enum Request {
    /// Answered by [`Typed`]. It is logged only when there is some.
    Input = 0x2_0000,
    /// Answered by the bytes of a drive's file, or by nothing if it failed.
    DriveRead,
    /// Answered by whether it succeeded.
    DriveWrite,
    /// Answered by bytes.
    Entropy,
    /// Answered by [`Boot`]. A reset with no such entry ended the run.
    Reset,
}

/// What the board is given again at a reset.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Boot {
    /// The start and size of each range that becomes zeros, before the pages are stored.
    pub cleared: Vec<(u64, u64)>,
    pub pages: Vec<(u64, Bytes)>,
    /// Where every hart starts, and where the device tree is.
    pub entry: u64,
    pub tree: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Typed {
    pub bytes: Vec<u8>,
    /// Whether they count as read from standard input.
    pub is_from_stream: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Board {
    pub schedule: Schedule,
    pub clint: Clint,
    pub plic: Plic,
    pub uart: Uart,
    pub rtc: Rtc,
    /// The first of the slots; the rest are empty.
    pub virtio: Vec<Virtio>,
    /// How much of standard input has been read.
    pub input_position: u64,
    /// Whether the present instruction has touched a device.
    pub is_touched: bool,
    /// When the next turn ends or the next timer is due.
    pub deadline: Tick,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Schedule {
    pub hart_count: u8,
    pub harts: [Seat; MOST_HARTS],
    pub turn_ends: Tick,
    pub chaos: Option<u64>,
}

/// What the board knows of a hart. Sets of interrupts have the bits of `mip`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Seat {
    /// While it waits, the interrupts that wake it.
    pub waits_for: Option<u16>,
    /// Its lines as it has been told of them, if it has.
    pub driven: Option<u16>,
    /// Its `stimecmp`, while Sstc is on.
    pub supervisor_timer: Option<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Clint {
    pub software: [bool; MOST_HARTS],
    pub compare: [u64; MOST_HARTS],
    /// `mtime` less the tick.
    pub offset: u64,
}

/// Sets of sources have a bit for each.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Plic {
    pub priorities: [u8; SOURCES],
    pub pending: u32,
    /// Claimed, and not yet completed.
    pub claimed: u32,
    /// Two contexts for each hart: machine mode's, then the supervisor's.
    pub enabled: [u32; 2 * MOST_HARTS],
    pub thresholds: [u8; 2 * MOST_HARTS],
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Uart {
    pub interrupt_enable: u8,
    pub has_fifos: bool,
    pub line_control: u8,
    pub modem_control: u8,
    pub scratch: u8,
    pub divisor: [u8; 2],
    /// Input that the guest has not taken.
    pub waiting: VecDeque<u8>,
    /// A byte that was sent in loopback mode.
    pub looped: Option<u8>,
    /// A byte that was sent, until the instruction is over.
    pub sent: Option<u8>,
    /// Whether the last byte that was sent left a line unfinished.
    pub is_mid_line: bool,
    /// Whether the transmitter has become empty since the guest was last told so.
    pub has_emptied: bool,
    /// Whether that is to be announced to the interrupt controller.
    pub has_news: bool,
    /// Whether the last access was a look at the line status.
    pub has_looked: bool,
    /// Whether the guest has ever polled for input.
    pub is_polled: bool,
    /// Whether polling has shown it the first waiting byte.
    pub has_offered: bool,
}

/// Times are nanoseconds since 1970.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Rtc {
    /// The time when `mtime` is 0.
    pub origin: u64,
    /// The upper half of the time, held between the accesses to the two halves.
    pub high: u32,
    pub alarm: u64,
    pub is_armed: bool,
    pub has_rung: bool,
    pub may_interrupt: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Virtio {
    pub kind: VirtioKind,
    pub status: u32,
    pub feature_page: u32,
    pub selected_queue: u32,
    pub interrupts: u32,
    pub queue: Queue,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) enum VirtioKind {
    #[default]
    Empty,
    /// The pages that the guest has written are in the memory object of the drive's number.
    Drive {
        number: u8,
        sectors: u64,
    },
    Entropy,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Queue {
    pub size: u16,
    pub is_ready: bool,
    /// Whether the driver has announced requests that are not yet served.
    pub is_notified: bool,
    /// The addresses of the descriptor table, the driver's ring and the device's ring.
    pub areas: [u64; 3],
    /// How many requests have been served.
    pub served: u16,
}
