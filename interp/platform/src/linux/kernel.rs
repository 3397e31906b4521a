//! One entry into the kernel: its view of the guest, and the effects that it has decided on.
//!
//! The kernel changes the machine only by effects, which are what the log holds. Stores and writes
//! to registers wait until the entry is over, so an entry that halts the machine leaves none.

use super::errno::{Outcome, fail, stuck};
use super::tables::{Nanoseconds, Pid, Process, System, Tables, Thread, Wait};
use super::world::{World, Worlds};
use crate::host::{Host, sys};
use std::ffi::CString;
use strata_isa::SlotKind;
use strata_machine::wire::{Bytes, Effect, Register};
use strata_machine::{Guest, HartId, HostAccess, JournalError, Line, Memory, MemoryError};
use strata_machine::{PAGE_SIZE, Tick, Use, integer_slot};
use strata_program::sign_extend;

pub(super) use strata_isa::abi::{RA, SP};
pub(super) const TP: u8 = 4;
pub(super) const T0: u8 = 5;
pub(super) const A0: u8 = 10;
pub(super) const A7: u8 = 17;
/// The length of `ecall`.
pub(super) const CALL_BYTES: u8 = 4;
pub(super) const PATH_MAX: usize = 4096;

pub(super) struct Kernel<'a, 'guest> {
    pub tables: &'a mut Tables,
    pub host: &'a Host,
    pub worlds: &'a mut Worlds,
    /// `None` in the first run.
    pub branch: Option<(Line, HostAccess)>,
    pub guest: &'a mut Guest<'guest>,
    /// When the running thread's turn is over.
    pub turn_ends: &'a mut Tick,
    pub effects: &'a mut Vec<Effect>,
    /// An empty buffer from an earlier entry.
    pub spare: &'a mut Vec<u8>,
    /// How many of the effects the machine has had.
    pub applied: usize,
    /// The wait that this system call comes back from.
    pub resumed: Option<Wait>,
    /// The harts of threads that have ended, which go once another runs.
    pub ended: Vec<HartId>,
}

impl Kernel<'_, '_> {
    /// Decides on an effect, which is applied with the next that cannot wait.
    pub fn defer(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Applies an effect now, after all that came before it.
    pub fn apply(&mut self, effect: Effect) -> Outcome<()> {
        self.defer(effect);
        self.catch_up()
    }

    pub fn catch_up(&mut self) -> Outcome<()> {
        while let Some(effect) = self.effects.get(self.applied) {
            self.applied += 1;
            self.guest.machine.apply(self.guest.model, effect)?;
        }
        Ok(())
    }

    pub fn system(&self) -> &System {
        self.tables.system.get(0u64).expect("the kernel is entered only with its tables")
    }

    pub fn hart(&self) -> u32 {
        self.guest.machine.running().0
    }

    pub fn space(&self) -> u32 {
        self.guest.machine.space().0
    }

    pub fn memory(&self) -> &Memory {
        &self.guest.machine.memory
    }

    /// The running thread, which must not have ended.
    pub fn thread(&self) -> &Thread {
        self.tables.threads.get(self.hart()).expect("a hart that runs is a thread")
    }

    pub fn thread_mut(&mut self) -> &mut Thread {
        let hart = self.hart();
        self.tables.threads.get_mut(hart).expect("a hart that runs is a thread")
    }

    pub fn pid(&self) -> Pid {
        self.thread().process
    }

    pub fn process(&self) -> &Process {
        self.tables.processes.get(self.pid()).expect("a thread has a process")
    }

    pub fn process_mut(&mut self) -> &mut Process {
        let pid = self.pid();
        self.tables.processes.get_mut(pid).expect("a thread has a process")
    }

    /// The harts of a process's threads.
    pub fn harts_of(&self, pid: Pid) -> Vec<u32> {
        let harts = self.tables.threads.keys_where(|thread| thread.process == pid);
        harts.into_iter().map(|hart| hart as u32).collect()
    }

    pub fn hart_with_id(&self, id: Pid) -> Option<u32> {
        self.tables.threads.iter().find(|(_, thread)| thread.id == id).map(|(hart, _)| hart as u32)
    }

    pub fn is_sealed(&self) -> bool {
        self.guest.journal.access() == HostAccess::Sealed
    }

    /// To be called before the host is asked anything.
    pub fn require_host(&self) -> Outcome<()> {
        if self.is_sealed() {
            Err(JournalError::Sealed { tick: self.guest.tick }.into())
        } else {
            Ok(())
        }
    }

    /// To be called before anything that a branch must never do.
    pub fn require_first_run(&self, what: &str) -> Outcome<()> {
        self.require_host()?;
        match self.branch {
            Some(_) => {
                Err(stuck(format!("the program {what}, which a branch of history cannot do")))
            }
            None => Ok(()),
        }
    }

    pub fn world(&mut self) -> &mut World {
        self.worlds.of(self.branch)
    }

    pub fn now(&self) -> Outcome<Nanoseconds> {
        self.require_host()?;
        Ok(sys::nanoseconds(libc::CLOCK_MONOTONIC)?)
    }

    /// Tells the user something, once.
    pub fn notice(&mut self, text: &str) {
        if let Some(line) = self.host.notice(self.guest.tick, text) {
            self.defer(Effect::Output { stream: 0, bytes: Bytes(line.into_bytes()) });
        }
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

    pub fn register(&self, number: u8) -> u64 {
        integer_slot(self.guest.model, number).map_or(0, |slot| self.guest.machine.hart.get(slot))
    }

    pub fn pc(&self) -> u64 {
        self.guest.machine.hart.get(self.guest.model.pc())
    }

    pub fn set_register(&mut self, number: u8, value: u64) {
        self.defer(Effect::Register(Register::Integer(number), value));
    }

    /// Sets a register if the model has it, and it holds something else.
    pub fn restore_register(&mut self, register: Register, value: u64) {
        let slot = register.slot(self.guest.model);
        if slot.is_some_and(|slot| self.guest.machine.hart.get(slot) != value) {
            self.defer(Effect::Register(register, value));
        }
    }

    pub fn set_pc(&mut self, pc: u64) {
        self.defer(Effect::Register(Register::Pc, pc));
    }

    /// How many bytes from `address` the guest may use in this way. Absent pages are brought in,
    /// and so is what other processes have stored.
    pub fn usable(&mut self, address: u64, length: u64, wanted: Use) -> Outcome {
        let usable = self.present(address, length, wanted)?;
        if usable == 0 || !self.memory().has_links() {
            return Ok(usable);
        }
        self.take_in(address, usable)?;
        self.present(address, usable, wanted)
    }

    fn present(&mut self, address: u64, length: u64, wanted: Use) -> Outcome {
        let mut done = 0;
        loop {
            match self.memory().check(address.wrapping_add(done), length - done, wanted) {
                Ok(()) => return Ok(length),
                Err(MemoryError::Absent { address: absent }) if self.page_in(absent)? => {
                    done = absent - address;
                }
                Err(error) => return Ok(error.address().saturating_sub(address)),
            }
        }
    }

    pub fn require_usable(&mut self, address: u64, length: u64, wanted: Use) -> Outcome<()> {
        if self.usable(address, length, wanted)? < length { fail(libc::EFAULT) } else { Ok(()) }
    }

    pub fn read_bytes(&mut self, address: u64, length: u64) -> Outcome<Vec<u8>> {
        self.require_usable(address, length, Use::Read)?;
        let mut bytes = vec![0; length as usize];
        self.memory().peek(address, &mut bytes)?;
        Ok(bytes)
    }

    /// Zeros, in a buffer that is rarely a new one.
    pub fn buffer(&mut self, length: usize) -> Vec<u8> {
        if length > self.spare.capacity() {
            return vec![0; length];
        }
        let mut bytes = std::mem::take(self.spare);
        bytes.clear();
        bytes.resize(length, 0);
        bytes
    }

    pub fn write_bytes(&mut self, address: u64, bytes: impl Into<Vec<u8>>) -> Outcome<()> {
        let bytes = Bytes(bytes.into());
        if !bytes.0.is_empty() {
            self.require_usable(address, bytes.0.len() as u64, Use::Write)?;
            self.defer(Effect::Write { address, bytes });
        }
        Ok(())
    }

    /// A structure of `N` fields, each of `size` bytes.
    pub fn read_fields<const N: usize>(&mut self, address: u64, size: u64) -> Outcome<[u64; N]> {
        let (mut room, length) = ([[0; 8]; N], N as u64 * size);
        let bytes = &mut room.as_flattened_mut()[..length as usize];
        self.require_usable(address, length, Use::Read)?;
        self.memory().peek(address, bytes)?;
        Ok(std::array::from_fn(|index| field(bytes, index as u64 * size, size)))
    }

    /// Gives 0, which is what most calls then return.
    pub fn write_fields(&mut self, address: u64, size: u64, values: &[u64]) -> Outcome {
        let mut bytes = self.buffer(values.len() * size as usize);
        for (field, value) in bytes.chunks_exact_mut(size as usize).zip(values) {
            match field.first_chunk_mut() {
                Some(word) => *word = value.to_le_bytes(),
                None => field.copy_from_slice(&value.to_le_bytes()[..size as usize]),
            }
        }
        self.write_bytes(address, bytes).map(|()| 0)
    }

    /// The same where a null address means that the result is not wanted.
    pub fn offer_fields(&mut self, address: u64, size: u64, values: &[u64]) -> Outcome {
        if address == 0 { Ok(0) } else { self.write_fields(address, size, values) }
    }

    /// Fails with `too_long` if there is no end within `most` bytes.
    pub fn read_text(&mut self, address: u64, most: usize, too_long: i32) -> Outcome<CString> {
        let mut text = Vec::new();
        while text.len() < most {
            let next = address.wrapping_add(text.len() as u64);
            let piece = &mut [0; 128][..(PAGE_SIZE - next % PAGE_SIZE).min(128) as usize];
            self.require_usable(next, piece.len() as u64, Use::Read)?;
            self.memory().peek(next, piece)?;
            let end = piece.iter().position(|&byte| byte == 0);
            let piece = &piece[..end.unwrap_or(piece.len())];
            // With room for the zero, the text is allocated once.
            text.reserve(piece.len() + 1);
            text.extend_from_slice(piece);
            if end.is_some() && text.len() < most {
                return Ok(CString::new(text).expect("it ends before the first zero"));
            }
        }
        fail(too_long)
    }

    pub fn read_path(&mut self, address: u64) -> Outcome<CString> {
        self.read_text(address, PATH_MAX, libc::ENAMETOOLONG)
    }
}

/// The little-endian field of `size` bytes at `offset`.
#[inline]
pub(super) fn field(bytes: &[u8], offset: u64, size: u64) -> u64 {
    let mut value = [0; 8];
    value[..size as usize].copy_from_slice(&bytes[offset as usize..][..size as usize]);
    u64::from_le_bytes(value)
}

/// Lays out values one after another, each in so many bytes. A size above eight pads with zeros.
pub(super) fn pack(fields: impl IntoIterator<Item = (u64, u64)>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(128);
    for (value, size) in fields {
        let end = bytes.len() + size as usize;
        bytes.extend(value.to_le_bytes());
        bytes.resize(end, 0);
    }
    bytes
}
