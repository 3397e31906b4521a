//! Asks the model where a virtual page is, without disturbing the guest.

use crate::state::State;
use std::ops::Range;
use strata_isa::Environment;
use strata_machine::{MachineError, PAGE_SIZE, Translator};

/// Where a debugger finds a virtual address.
pub fn physical(state: &State, address: u64) -> Option<u64> {
    let (model, hart, memory) = (&*state.model, &state.machine.hart, &state.machine.memory);
    let read = &|address, size| memory.peek_value(address, size).ok();
    Translator { model, hart, memory, read }.physical(address)
}

/// A virtual range as stretches that are each contiguous: the virtual address, the physical one if
/// there is any, and the length.
pub fn stretches(state: &State, mut address: u64, mut length: u64) -> Vec<(u64, Option<u64>, u64)> {
    if state.model.environment() == Environment::User {
        return vec![(address, Some(address), length)];
    }
    let mut stretches = Vec::new();
    while length > 0 {
        let in_page = length.min(PAGE_SIZE - address % PAGE_SIZE);
        stretches.push((address, physical(state, address), in_page));
        (address, length) = (address.wrapping_add(in_page), length - in_page);
    }
    stretches
}

impl State {
    /// The physical address of each part of a buffer that is at a virtual one.
    pub fn parts(
        &self,
        address: u64,
        length: usize,
    ) -> Result<Vec<(u64, Range<usize>)>, MachineError> {
        let stretches = stretches(self, address, length as u64).into_iter();
        let part = |(start, physical, length): (u64, Option<u64>, u64)| {
            let offset = start.wrapping_sub(address) as usize;
            let physical = physical.ok_or(MachineError::Untranslated { address: start })?;
            Ok((physical, offset..offset + length as usize))
        };
        stretches.map(part).collect()
    }

    pub fn read_bytes(&self, address: u64, bytes: &mut [u8]) -> Result<(), MachineError> {
        let mut parts = self.parts(address, bytes.len())?.into_iter();
        Ok(parts.try_for_each(|(at, part)| self.machine.memory.peek(at, &mut bytes[part]))?)
    }
}
