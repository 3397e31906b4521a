//! Reading a clock without entering the kernel, which is what Linux's vDSO is for.
//!
//! The log gets the same effects as the kernel would give it.

use super::kernel::{A0, CALL_BYTES};
use super::time::counts_processor_time;
use crate::host::sys;
use strata_machine::wire::{Bytes, Effect, Register};
use strata_machine::{Bus, HostAccess, Tick};

const SECOND: u64 = 1_000_000_000;

/// Makes `clock_gettime` and logs it, but for the registers, which are the caller's to change.
/// `None` if that is the kernel's to do, and nothing has changed.
pub(super) fn read_clock(
    bus: &mut Bus,
    number: u64,
    [clock, address]: [u64; 2],
    turn_ends: Tick,
    spare: &mut Vec<u8>,
) -> Option<()> {
    let Bus { memory, journal, tick } = bus;
    let is_new = !journal.is_replaying() && *tick >= journal.known();
    let is_plain = journal.access() == HostAccess::Full && !counts_processor_time(clock as i32);
    if !is_new || !is_plain || tick.after(2) > turn_ends || memory.owes_stores() {
        return None;
    }
    journal.make_room().ok()?;
    let time = sys::nanoseconds(clock as i32).ok()?;
    spare.clear();
    spare.extend_from_slice([time / SECOND, time % SECOND].map(u64::to_le_bytes).as_flattened());
    memory.write_own(address, spare)?;
    let effects = [
        Effect::Write { address, bytes: Bytes(std::mem::take(spare)) },
        Effect::Register(Register::Integer(A0), 0),
        Effect::Advance(CALL_BYTES),
    ];
    journal.record(*tick, number, &effects.as_slice());
    if let [Effect::Write { bytes, .. }, ..] = effects {
        *spare = bytes.0;
    }
    Some(())
}
