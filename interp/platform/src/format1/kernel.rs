//! One entry into the kernel: its access to the guest's registers and memory, and to the host.

use super::errno::{EINTR, Errno, Outcome};
use super::state::Process;
use crate::host::Host;
use serde::Serialize;
use serde::de::DeserializeOwned;
use strata_isa::SlotKind;
use strata_machine::{Guest, Halt, JournalError, SignalRecord, Use};
use strata_program::sign_extend;

pub(super) const RA: u8 = 1;
pub(super) const SP: u8 = 2;
pub(super) const T0: u8 = 5;
pub(super) const A0: u8 = 10;
pub(super) const A7: u8 = 17;

/// The journal's name for what the kernel asks outside any system call.
const OWN_REQUEST: u64 = 0x2_0000;

pub(super) struct Kernel<'a, 'guest> {
    pub process: Process,
    pub host: &'a Host,
    pub guest: &'a mut Guest<'guest>,
    /// The number of the system call, for the journal.
    pub request: u64,
    /// The last handler that this entry has entered.
    pub entered: Option<SignalRecord>,
}

impl<'a, 'guest> Kernel<'a, 'guest> {
    pub fn new(process: Process, host: &'a Host, guest: &'a mut Guest<'guest>) -> Self {
        Self { process, host, guest, request: OWN_REQUEST, entered: None }
    }

    pub fn xlen(&self) -> u32 {
        self.guest.model.xlen()
    }

    /// The size of a `long`.
    pub fn word(&self) -> u64 {
        u64::from(self.xlen() / 8)
    }

    pub fn signed(&self, word: u64) -> i64 {
        sign_extend(word, self.xlen())
    }

    /// A 64-bit argument, which takes two registers on RV32.
    pub fn wide(&self, low: u64, high: u64) -> i64 {
        (if self.xlen() == 32 { high << 32 | low } else { low }) as i64
    }

    /// A register that the model lacks reads as zero.
    pub fn slot(&self, kind: SlotKind) -> u64 {
        self.guest.model.slot_of_kind(kind).map_or(0, |slot| self.guest.machine.hart.get(slot))
    }

    pub fn set_slot(&mut self, kind: SlotKind, value: u64) {
        if let Some(slot) = self.guest.model.slot_of_kind(kind) {
            self.guest.machine.hart.set(slot, value);
        }
    }

    pub fn register(&self, number: u8) -> u64 {
        self.slot(SlotKind::Integer(number))
    }

    pub fn set_register(&mut self, number: u8, value: u64) {
        self.set_slot(SlotKind::Integer(number), value);
    }

    pub fn pc(&self) -> u64 {
        self.guest.machine.hart.get(self.guest.model.pc())
    }

    pub fn set_pc(&mut self, pc: u64) {
        self.guest.machine.hart.set(self.guest.model.pc(), pc);
    }

    pub fn read_bytes(&self, address: u64, length: u64) -> Outcome<Vec<u8>> {
        self.guest.machine.memory.check(address, length, Use::Read)?;
        let mut bytes = vec![0; length as usize];
        self.guest.machine.memory.read(address, &mut bytes)?;
        Ok(bytes)
    }

    pub fn write_bytes(&mut self, address: u64, bytes: &[u8]) -> Outcome<()> {
        Ok(self.guest.machine.memory.write(address, bytes)?)
    }

    /// A structure of `N` fields, each of `size` bytes.
    pub fn read_fields<const N: usize>(&self, address: u64, size: u64) -> Outcome<[u64; N]> {
        let bytes = self.read_bytes(address, N as u64 * size)?;
        Ok(std::array::from_fn(|index| field(&bytes, index as u64 * size, size)))
    }

    pub fn write_fields(&mut self, address: u64, size: u64, values: &[u64]) -> Outcome<()> {
        self.write_bytes(address, &pack(values.iter().map(|&value| (value, size))))
    }

    /// What the host said, which the journal has.
    pub fn recorded<T: Serialize + DeserializeOwned>(&mut self) -> Result<T, Halt> {
        let tick = self.guest.tick;
        let answer = self.guest.journal.try_exchange(tick, self.request, |_| None)?;
        Ok(answer.ok_or(JournalError::Sealed { tick })?)
    }

    /// The same where the host could refuse.
    pub fn answer<T: Serialize + DeserializeOwned>(&mut self) -> Outcome<T> {
        Ok(self.recorded::<Result<T, Errno>>()??)
    }

    /// The same for a question that could block. A timer's signal ends it with `EINTR`.
    pub fn answer_after_waiting<T: Serialize + DeserializeOwned>(&mut self) -> Outcome<T> {
        let answer: Result<T, Errno> = self.recorded()?;
        if answer.as_ref().err() == Some(&EINTR) {
            self.expire_timers()?;
        }
        Ok(answer?)
    }
}

/// The little-endian field of `size` bytes at `offset`.
pub(super) fn field(bytes: &[u8], offset: u64, size: u64) -> u64 {
    bytes[offset as usize..][..size as usize]
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Lays out values one after another, each in so many bytes. A size above eight pads with zeros.
pub(super) fn pack(fields: impl IntoIterator<Item = (u64, u64)>) -> Vec<u8> {
    fields
        .into_iter()
        .flat_map(|(value, size)| {
            value.to_le_bytes().into_iter().chain(std::iter::repeat(0)).take(size as usize)
        })
        .collect()
}
