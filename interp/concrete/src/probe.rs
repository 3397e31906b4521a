//! Asks the model where a virtual page is, without disturbing the guest.

use crate::state::State;
use strata_isa::ir::GlobalId;
use strata_isa::{AccessKind, Environment, Host, HostStop, Request, Value};
use strata_machine::{Memory, PAGE_SIZE};
use strata_term::Term;

/// The model's answer, and all that it depends on.
#[derive(Default)]
pub struct Probe {
    pub page: Option<u64>,
    /// The address and bytes of each page-table entry that it read.
    pub walk: Vec<(u64, Vec<u8>)>,
    pub consulted: Vec<GlobalId>,
}

/// Permits everything: the caller checks the memory's own map, byte by byte.
struct ProbeHost<'a> {
    memory: &'a Memory,
    probe: Probe,
}

impl Host for ProbeHost<'_> {
    fn permits(&mut self, _: &Request) -> Result<Term, HostStop> {
        Ok(Term::TRUE)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let (address, size) = (request.address.as_u64().ok_or(HostStop)?, request.size);
        let mut bytes = [0; 8];
        let read = self.memory.read(address, &mut bytes[..size as usize]);
        self.probe.walk.push((address, bytes[..size as usize].to_vec()));
        read.map_err(|_| HostStop)?;
        Ok(Term::constant(8 * size, u64::from_le_bytes(bytes).into()))
    }

    fn write(&mut self, _: &Request, _: Term) -> Result<(), HostStop> {
        Err(HostStop)
    }

    fn trap(&mut self, _: Term, _: Term) -> Result<(), HostStop> {
        Err(HostStop)
    }

    fn register_read(&mut self, register: GlobalId, _: Option<u32>, _: &mut Value) {
        if !self.probe.consulted.contains(&register) {
            self.probe.consulted.push(register);
        }
    }
}

pub fn page(state: &State, page: u64, kind: AccessKind) -> Probe {
    let mut host = ProbeHost { memory: &state.machine.memory, probe: Probe::default() };
    let answer = state.model.probe_page(&state.machine.hart, &mut host, page, kind);
    let page = answer.ok().flatten().filter(|page| page.is_multiple_of(PAGE_SIZE));
    Probe { page, ..host.probe }
}

/// Where a debugger finds a virtual address. Where the model refuses without walking a page table,
/// the refusal is about protection, and addresses are physical.
pub fn physical(state: &State, address: u64, made: &mut dyn FnMut(Probe)) -> Option<u64> {
    if state.model.environment() == Environment::User {
        return Some(address);
    }
    let (offset, mut walked) = (address % PAGE_SIZE, false);
    let memory = &state.machine.memory;
    let read = &|address, size| memory.peek_value(address, size).ok();
    let answer =
        strata_machine::Translator { model: &state.model, hart: &state.machine.hart, memory, read }
            .physical(address);
    for kind in [AccessKind::Load, AccessKind::Fetch] {
        let probe = page(state, address - offset, kind);
        let found = probe.page;
        walked |= !probe.walk.is_empty();
        made(probe);
        if found.is_some() {
            return answer;
        }
    }
    let _ = walked;
    answer
}

/// A virtual range as stretches that are each contiguous: the virtual address, the physical one if
/// there is any, and the length. `made` is given each probe that this took.
pub fn stretches(
    state: &State,
    mut address: u64,
    mut length: u64,
    made: &mut dyn FnMut(Probe),
) -> Vec<(u64, Option<u64>, u64)> {
    if state.model.environment() == Environment::User {
        return vec![(address, Some(address), length)];
    }
    let mut stretches = Vec::new();
    while length > 0 {
        let in_page = length.min(PAGE_SIZE - address % PAGE_SIZE);
        stretches.push((address, physical(state, address, made), in_page));
        (address, length) = (address.wrapping_add(in_page), length - in_page);
    }
    stretches
}
