//! Bare metal: the hart takes its own traps, and has a few devices where QEMU's `virt` board has them.

/// Converts between a device and the type of the same name in the recording format.
macro_rules! stored {
    ($device:ident { $($field:ident),* }) => {
        impl From<$device> for strata_machine::wire::bare::$device {
            fn from($device { $($field),* }: $device) -> Self {
                Self { $($field),* }
            }
        }

        impl From<strata_machine::wire::bare::$device> for $device {
            fn from(stored: strata_machine::wire::bare::$device) -> Self {
                Self { $($field: stored.$field),* }
            }
        }
    };
}

mod clint;
mod htif;
mod map;
mod semihosting;
mod uart;

pub(crate) use clint::{csr, model_failed};
pub(crate) use map::{load, start};
pub(crate) use semihosting::{Files, Semihost};

use crate::host::Host;
use crate::traps::{self, describe_trap};
use clint::Clint;
use htif::Htif;
use std::sync::Arc;
use strata_machine::wire::{self, Bytes, PlatformState};
use strata_machine::{Bus, Guest, Halt, Journal, MemoryError, Platform, Tick, Trap, Use};
use uart::Uart;

/// A word written here ends the run: SiFive's test finisher.
const FINISHER: u64 = 0x10_0000;
const FINISHER_PASS: u64 = 0x5555;
const FINISHER_FAIL: u64 = 0x3333;
const MACHINE_MODE: u8 = 3;

/// What a bare machine asks of the journal. Linux uses the numbers of its system calls.
#[derive(Clone, Copy)]
enum Request {
    Output = 0x1_0000,
    Input,
    Notice,
    Semihosting,
}

/// What a recording calls this platform. A change to what a device does needs a new name.
pub(crate) const NAME: &str = "bare-1";

/// All the state of the devices.
#[derive(Clone, Default)]
pub(crate) struct Board {
    htif: Option<Htif>,
    clint: Clint,
    uart: Uart,
    input: Input,
    return_address: Option<u64>,
    /// With the user's own map, the first access to a hole is pointed out: it may be a device.
    reports_hole: bool,
    /// The host's, and so in no recording.
    files: semihosting::Files,
}

#[derive(Clone)]
pub(crate) struct Bare {
    pub board: Board,
    pub host: Arc<Host>,
}

impl Bare {
    pub fn resume(bytes: &[u8], host: Host) -> postcard::Result<Self> {
        let wire::bare::Board { htif, clint, uart, input, return_address, reports_hole } =
            postcard::from_bytes(bytes)?;
        let (htif, clint, uart, input) =
            (htif.map(Htif::from), clint.into(), uart.into(), input.into());
        let files = Files::default();
        let board = Board { htif, clint, uart, input, return_address, reports_hole, files };
        Ok(Self { board, host: host.into() })
    }
}

impl Platform for Bare {
    fn snapshot(&self) -> Box<dyn Platform> {
        Box::new(self.clone())
    }

    fn save(&self) -> Option<PlatformState> {
        let Board { htif, clint, uart, input, return_address, reports_hole, .. } =
            self.board.clone();
        let (htif, clint, uart, input) =
            (htif.map(Into::into), clint.into(), uart.into(), input.into());
        let stored = wire::bare::Board { htif, clint, uart, input, return_address, reports_hole };
        Some(PlatformState {
            name: NAME.to_owned(),
            bytes: Bytes(postcard::to_stdvec(&stored).ok()?),
        })
    }

    fn trap(&mut self, guest: &mut Guest, trap: Trap) -> Result<(), Halt> {
        if trap.cause == traps::FETCH_FAULT && Some(trap.value) == self.board.return_address {
            return Err(Halt::Returned);
        }
        if let Some(what) = dead_end(guest, trap) {
            return Err(Halt::Unsupported { what });
        }
        let is_access = matches!(trap.cause, traps::LOAD_FAULT | traps::STORE_FAULT);
        if self.board.reports_hole
            && is_access
            && guest.machine.memory.region_at(trap.value).is_none()
        {
            let text = format!(
                "{}, which is in no --memory region; the program's trap handler runs",
                describe_trap(trap)
            );
            guest.journal.exchange(guest.tick, Request::Notice as u64, |_| {
                self.host.notice(guest.tick, &text);
            })?;
            self.host.echo_notice(guest.tick, &text);
            self.board.reports_hole = false;
        }
        Ok(())
    }

    fn semihost(&mut self, guest: &mut Guest) -> Result<bool, Halt> {
        let Board { files, input, .. } = &mut self.board;
        Semihost { host: &self.host, files, input }.serve_call(guest)
    }

    fn device_read(&mut self, bus: &mut Bus, address: u64, size: u32) -> Result<u64, Halt> {
        let Board { htif, clint, uart, input, .. } = &mut self.board;
        if let Some(htif) = htif.as_ref().filter(|htif| htif.covers(address)) {
            return Ok(htif.read(address));
        }
        let value = match address {
            uart::BASE..uart::END => Some(
                uart.read(address - uart::BASE, &mut Terminal { host: &self.host, bus, input })?
                    .into(),
            ),
            clint::BASE..clint::END => clint.read(address - clint::BASE, size, bus.tick),
            FINISHER => Some(0),
            _ => None,
        };
        value.ok_or(Halt::UnmodelledDevice { address })
    }

    fn device_write(
        &mut self,
        bus: &mut Bus,
        address: u64,
        size: u32,
        value: u64,
    ) -> Result<(), Halt> {
        let Board { htif, clint, uart, input, .. } = &mut self.board;
        let terminal = &mut Terminal { host: &self.host, bus, input };
        if let Some(htif) = htif.as_mut().filter(|htif| htif.covers(address)) {
            return htif.write(address, size, value, terminal);
        }
        match (address, value & 0xffff) {
            (uart::BASE..uart::END, _) => uart.write(address - uart::BASE, value as u8, terminal),
            (clint::BASE..clint::END, _) => clint
                .write(address - clint::BASE, size, value, terminal.bus.tick)
                .ok_or(Halt::UnmodelledDevice { address }),
            (FINISHER, FINISHER_PASS) => Err(exit(0)),
            (FINISHER, FINISHER_FAIL) => Err(exit(value >> 16 & 0xffff)),
            _ => Err(Halt::UnmodelledDevice { address }),
        }
    }

    fn deadline(&self, _: &Journal) -> Option<Tick> {
        [self.board.clint.deadline(), self.board.htif.as_ref().and_then(Htif::deadline)]
            .into_iter()
            .flatten()
            .min()
    }

    fn service(&mut self, guest: &mut Guest, waiting: bool) -> Result<(), Halt> {
        let mut board = self.board.clone();
        if let Some(htif) = &mut board.htif {
            let bus = &mut Bus {
                memory: &mut guest.machine.memory,
                journal: guest.journal,
                tick: guest.tick,
            };
            htif.service(
                waiting,
                &mut Terminal { host: &self.host, bus, input: &mut board.input },
            )?;
        }
        board.clint.service(guest, waiting)?;
        self.board = board;
        Ok(())
    }
}

/// A failure never looks like success, though a status has only eight bits.
pub(crate) fn exit(code: u64) -> Halt {
    Halt::Exited { status: if code != 0 && code as u8 == 0 { 255 } else { (code as u8).into() } }
}

pub(crate) fn closed_output() -> Halt {
    let (name, detail) = ("SIGPIPE".to_owned(), "its output is closed".to_owned());
    Halt::Signal { number: 13, name, detail }
}

/// Why the trap that was just taken can only lead to itself, if that is so.
pub(crate) fn dead_end(guest: &Guest, trap: Trap) -> Option<String> {
    let (model, hart) = (guest.model, &guest.machine.hart);
    (model.privilege(hart).ok()? == MACHINE_MODE).then_some(())?;
    let (handler, from) =
        (hart.get(model.pc()), model.read_csr(hart, model.csr("mepc")?.number).ok()?.as_u64()?);
    let problem = match guest.machine.memory.check(handler, 2, Use::Execute) {
        Err(MemoryError::Unmapped { .. } | MemoryError::Denied { .. }) => {
            format!("there is no trap handler: mtvec points to {handler:#x}")
        }
        _ if trap.is_interrupt() => return None,
        _ if handler == from => "that is the first instruction of the trap handler".to_owned(),
        _ if spins(guest) => format!("the trap handler at {handler:#x} only jumps to itself"),
        _ => return None,
    };
    Some(format!("{} (pc {from:#x}), and {problem}", describe_trap(trap)))
}

/// Whether the next instruction goes on to itself and does nothing else.
fn spins(guest: &Guest) -> bool {
    let (model, pc) = (guest.model, guest.machine.hart.get(guest.model.pc()));
    let fetched = model.fetch(|size| guest.machine.memory.peek_value(pc, size).ok());
    let summary = fetched.and_then(|it| model.summarise(&guest.machine.hart, it.word).ok());
    summary.is_some_and(|summary| {
        summary.next_pc == model.slot_info(model.pc()).leaf && summary.writes.is_empty()
    })
}

/// How far the guest has read standard input.
#[derive(Clone, Default)]
pub(crate) struct Input {
    pub position: u64,
    has_ended: bool,
    /// A guest that polls is not let fill the journal: after a miss, the host is left alone until then.
    next_poll: Tick,
}

stored!(Input { position, has_ended, next_poll });

impl Input {
    pub fn at(position: u64) -> Self {
        Self { position, ..Self::default() }
    }
}

const POLL_INTERVAL: u64 = 10_000;

/// The console, as a device sees it.
struct Terminal<'a, 'bus> {
    host: &'a Host,
    bus: &'a mut Bus<'bus>,
    input: &'a mut Input,
}

impl Terminal<'_, '_> {
    fn print(&mut self, stream: u32, bytes: &[u8]) -> Result<(), Halt> {
        let tick = self.bus.tick;
        if self.bus.journal.is_replaying() {
            self.host.echo(tick, stream, bytes);
        }
        let written = self.bus.journal.exchange(tick, Request::Output as u64, |_| {
            self.host.write_output(tick, stream, bytes).is_ok()
        })?;
        if written { Ok(()) } else { Err(closed_output()) }
    }

    /// The next byte of input, if it has arrived.
    fn poll(&mut self) -> Result<Option<u8>, Halt> {
        let (tick, position) = (self.bus.tick, self.input.position);
        if self.input.has_ended || tick < self.input.next_poll {
            return Ok(None);
        }
        let read = |_| {
            self.host.input_is_ready(position).then(|| {
                self.host.read_input(position, 1).ok().and_then(|bytes| bytes.first().copied())
            })
        };
        let answer = self.bus.journal.exchange(tick, Request::Input as u64, read)?;
        match answer {
            None => self.input.next_poll = tick.after(POLL_INTERVAL),
            Some(None) => self.input.has_ended = true,
            Some(Some(_)) => self.input.position += 1,
        }
        Ok(answer.flatten())
    }
}

/// `register` with `size` bytes of `value` written at byte `offset`.
pub(crate) fn merge(register: u64, offset: u64, size: u32, value: u64) -> u64 {
    let mask = strata_program::low_bits(u64::MAX, 8 * size) << (8 * offset);
    register & !mask | value << (8 * offset) & mask
}
