//! A reset. As on QEMU the images are loaded again, and the rest of RAM and the drives stay.

use super::device::RAM_BASE;
use super::wire::{Board, Boot, Request, Schedule, Uart, Virtio};
use crate::LaunchError;
use std::ops::Range;
use strata_isa::{Hart, Model, SlotKind};
use strata_machine::wire::Bytes;
use strata_machine::{Guest, Halt, HartId, Memory, PAGE_SIZE};

/// Where OpenSBI's `fw_dynamic` is told what to start.
pub(super) const BOOT_INFO: u64 = 0x1028;
/// In `menvcfg`: the hart sets the A and D bits of page-table entries, as QEMU's does after a reset.
const MARKS_ENTRIES: u64 = 1 << 61;
/// In `mseccfg`, whose reset value is the board's to choose: the supervisor may read Zkr's `seed`.
/// Linux does if the tree lists it, and older firmware does not know to allow that.
const SUPERVISOR_SEED: u64 = 1 << 9;

/// The board as it was switched on. Its memory shares the pages that the guest has not changed.
pub(super) struct PowerOn {
    pub memory: Memory,
    /// What the images and the device tree take of RAM.
    pub loaded: Vec<Range<u64>>,
    pub entry: u64,
    pub tree: u64,
}

impl PowerOn {
    fn boot(&self) -> Boot {
        let whole_pages = |range: &Range<u64>| {
            let start = range.start - range.start % PAGE_SIZE;
            (start, range.end.next_multiple_of(PAGE_SIZE) - start)
        };
        let pages = self.memory.pages().filter(|(address, _)| *address >= RAM_BASE);
        Boot {
            cleared: self.loaded.iter().map(whole_pages).collect(),
            pages: pages.map(|(address, bytes)| (address, Bytes(bytes.to_vec()))).collect(),
            entry: self.entry,
            tree: self.tree,
        }
    }
}

pub(super) fn reset_hart(
    model: &Model,
    entry: u64,
    number: u32,
    tree: u64,
) -> Result<Hart, LaunchError> {
    let mut hart = model.reset(entry)?;
    for (register, value) in [(10, number.into()), (11, tree), (12, BOOT_INFO)] {
        let slot = model.slot_of_kind(SlotKind::Integer(register));
        hart.set(slot.ok_or_else(|| LaunchError::MissingRegister(format!("x{register}")))?, value);
    }
    let environment = if model.xlen() == 32 {
        ("menvcfgh", MARKS_ENTRIES >> 32)
    } else {
        ("menvcfg", MARKS_ENTRIES)
    };
    for (name, value) in [("mhartid", number.into()), ("mseccfg", SUPERVISOR_SEED), environment] {
        model.csr(name).map(|csr| model.write_csr(&mut hart, csr.number, value)).transpose()?;
    }
    Ok(hart)
}

/// The images come through the journal, so a recording holds them only if its guest does reset.
pub(super) fn reset(
    board: &mut Board,
    guest: &mut Guest,
    first: Option<&PowerOn>,
) -> Result<(), Halt> {
    let ask = |_| first.map(PowerOn::boot).unwrap_or_default();
    let boot: Boot = guest.journal.exchange(guest.tick, Request::Reset as u64, ask)?;
    let machine = &mut *guest.machine;
    for (start, size) in boot.cleared {
        machine.memory.check(start, size, strata_machine::Use::Write)?;
        machine.memory.discard(start, size);
    }
    boot.pages.iter().try_for_each(|(address, bytes)| machine.memory.poke(*address, &bytes.0))?;
    machine.switch_to(HartId(0));
    for (id, _) in machine.harts() {
        let fresh = reset_hart(guest.model, boot.entry, id.0, boot.tree).map_err(|cause| {
            Halt::Unsupported { what: format!("a hart cannot be reset: {cause}") }
        })?;
        if let Some(hart) = machine.hart_of_mut(id) {
            *hart = fresh;
        }
    }

    // The clocks go on, and what has been typed is still to be read.
    let old = std::mem::take(board);
    let Schedule { hart_count, chaos, .. } = old.schedule;
    let Uart { waiting, is_mid_line, .. } = old.uart;
    board.schedule = Schedule { hart_count, chaos, ..Schedule::default() };
    board.uart = Uart { waiting, is_mid_line, ..Uart::default() };
    board.virtio =
        old.virtio.iter().map(|it| Virtio { kind: it.kind, ..Virtio::default() }).collect();
    (board.clint.offset, board.rtc.origin) = (old.clint.offset, old.rtc.origin);
    board.input_position = old.input_position;
    board.schedule.start_turn(guest.tick);
    Ok(())
}
