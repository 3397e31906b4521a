//! Asks the model where a virtual page is, without disturbing the guest.

use crate::state::State;
use strata_isa::{AccessKind, Environment, Host, HostStop, Request};
use strata_machine::{Memory, PAGE_SIZE};
use strata_term::Term;

/// Permits everything: the caller checks the memory's own map, byte by byte.
struct ProbeHost<'a> {
    memory: &'a Memory,
    has_walked: bool,
}

impl Host for ProbeHost<'_> {
    fn permits(&mut self, _: &Request) -> Result<Term, HostStop> {
        Ok(Term::TRUE)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let (address, size) = (request.address.as_u64().ok_or(HostStop)?, request.size);
        let mut bytes = [0; 8];
        self.has_walked = true;
        self.memory.read(address, &mut bytes[..size as usize]).map_err(|_| HostStop)?;
        Ok(Term::constant(8 * size, u64::from_le_bytes(bytes).into()))
    }

    fn write(&mut self, _: &Request, _: Term) -> Result<(), HostStop> {
        Err(HostStop)
    }

    fn trap(&mut self, _: Term, _: Term) -> Result<(), HostStop> {
        Err(HostStop)
    }
}

/// Where a debugger finds a virtual address. Where the model refuses without walking a page table,
/// the refusal is about protection, and addresses are physical.
pub fn physical(state: &State, address: u64) -> Option<u64> {
    if state.model.environment() == Environment::User {
        return Some(address);
    }
    let (offset, mut host) =
        (address % PAGE_SIZE, ProbeHost { memory: &state.machine.memory, has_walked: false });
    let found = [AccessKind::Load, AccessKind::Fetch].into_iter().find_map(|kind| {
        let answer = state.model.probe_page(&state.machine.hart, &mut host, address - offset, kind);
        answer.ok().flatten().filter(|page| page.is_multiple_of(PAGE_SIZE))
    });
    found.map(|page| page + offset).or((!host.has_walked).then_some(address))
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
