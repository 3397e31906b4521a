//! Where a program lies on a target, and putting it there.

use std::ops::Range;
use std::sync::Arc;
use strata_isa::{Environment, Model};
use strata_machine::PAGE_SIZE;
use strata_platform::{Call, CallLayout};
use strata_program::{Program, Segment};
use strata_protocol::Error;
use strata_remote::{Area, AreaKind, Board, Follower, Register};
use strata_subject::Subject;

/// In `mstatus`: the float registers are usable.
const FLOATS_ON: u64 = 3 << 13;

#[derive(Clone, Debug, Default)]
pub(crate) struct Placement {
    /// Where the entry point of a position-independent program is in a process.
    pub entry: Option<u64>,
    /// The RAM for a function's code, buffers and stack.
    pub ram: Option<Range<u64>>,
}

impl Placement {
    /// The last RAM that the user gave, or else the target's largest.
    pub fn choose_ram(board: &Board, given: &[Area]) -> Option<Range<u64>> {
        let is_ram = |area: &&Area| area.kind == AreaKind::Ram;
        let largest = || board.areas.iter().filter(is_ram).max_by_key(|area| area.size);
        let area = given.iter().rfind(is_ram).or_else(largest)?;
        Some(area.start..area.start.saturating_add(area.size))
    }

    /// The subject at the target's addresses, and the layout of its call if it is a function.
    pub fn apply(&self, mut subject: Subject) -> Result<(Subject, Option<CallLayout>), Error> {
        let program = &subject.program;
        if let Some(entry) = self.entry.filter(|_| program.bias != 0) {
            let bias = entry.wrapping_sub(program.entry.wrapping_sub(program.bias));
            let moved = Program::from_elf_at(&program.name, program.file().clone(), bias);
            subject.program = Arc::new(moved.map_err(Error::part)?);
        }
        if subject.function.is_none() {
            return subject.arguments().map(|_| (subject, None));
        }
        let ram = self.ram.clone().ok_or_else(|| {
            Error::refused("a function needs RAM, and the target does not say where it has any; give --memory ram:BASE:SIZE")
        })?;
        let subject = subject.placed_at(ram.start);
        let ends = subject.program.segments.iter().map(Segment::end);
        let free = ends.filter(|end| ram.contains(end)).max().unwrap_or(ram.start)..ram.end;
        let arguments = subject.arguments_or_zeros()?;
        let call = subject.function.clone().map(|function| Call { function, arguments });
        let layout = call.map(|call| CallLayout::within(&subject.program, &call, free));
        Ok((subject, layout.transpose().map_err(Error::part)?))
    }
}

/// The memory that a program's file and its call account for.
pub(crate) fn areas(program: &Program, call: Option<&CallLayout>) -> Vec<Area> {
    let area = |segment: &Segment| {
        let Segment { writable, executable, .. } = *segment;
        let start = segment.address + header_bytes(program, segment);
        Area {
            kind: AreaKind::Program { writable, executable },
            start,
            size: segment.end() - start,
        }
    };
    let segments = call.map_or(&program.segments, |call| &call.image);
    segments.iter().map(area).filter(|area| area.size > 0).collect()
}

/// A linker often starts the first segment with a page of ELF headers, below the memory.
fn header_bytes(program: &Program, segment: &Segment) -> u64 {
    let table = program.headers;
    let end =
        table.address.wrapping_add(table.count * table.entry_size).wrapping_sub(segment.address);
    let padding = segment.data.get(end as usize..PAGE_SIZE as usize);
    let is_only_headers = padding.is_some_and(|padding| padding.iter().all(|&byte| byte == 0));
    if strata_program::is_elf(&segment.data) && is_only_headers { PAGE_SIZE } else { 0 }
}

/// Writes a program to the target and points the pc at it. Gives the number of bytes.
pub(crate) fn load(
    follower: &mut Follower,
    subject: &Subject,
    call: Option<&CallLayout>,
) -> Result<usize, Error> {
    let (program, model) = (&subject.program, &subject.model);
    let mut parts = Vec::new();
    let mut registers = vec![(Register::Pc, call.map_or(program.entry, |call| call.entry))];
    if let Some(call) = call {
        // The start-up code that would copy data into place and clear the rest does not run.
        for segment in &call.image {
            let mut bytes = segment.data.to_vec();
            bytes.resize(segment.size as usize, 0);
            let skipped = header_bytes(program, segment);
            parts.push((segment.address + skipped, bytes.split_off(skipped as usize)));
        }
        let state = call.given_state();
        let known = |value: strata_term::Term| value.as_u64().unwrap_or_default();
        let word = |value| known(value).to_le_bytes()[..program.xlen as usize / 8].to_vec();
        parts.extend(state.stack.into_iter().map(|(address, value)| (address, word(value))));
        for (name, value) in state.registers {
            let register = model.slot(name).and_then(|slot| Register::of_slot(model, slot));
            registers.push((
                register.ok_or_else(|| Error::not_found("register", name, []))?,
                known(value),
            ));
        }
        registers.splice(0..0, float_switch(follower, model));
    } else {
        parts.extend(program.segments.iter().map(|segment| {
            let skipped = header_bytes(program, segment);
            (segment.physical + skipped, segment.data[skipped as usize..].to_vec())
        }));
    }
    parts.retain(|(_, bytes)| !bytes.is_empty());
    if parts.is_empty() {
        return Err(Error::refused("there is no program to load; name one, as in `load FILE`"));
    }
    let board = follower.board();
    let outside = |(start, bytes): &(u64, Vec<u8>)| {
        let ends = [*start, start.saturating_add(bytes.len() as u64 - 1)];
        ends.into_iter().find(|&address| board.is_complete && board.area(address).is_none())
    };
    if let Some(address) = parts.iter().find_map(outside) {
        let name = &program.name;
        return Err(Error::refused(format!(
            "{name} has contents at {address:#x}, where the target has no memory"
        )));
    }
    let borrowed: Vec<_> = parts.iter().map(|(address, bytes)| (*address, &bytes[..])).collect();
    follower.load(&borrowed, &registers, areas(program, call))?;
    Ok(parts.iter().map(|(_, bytes)| bytes.len()).sum())
}

fn float_switch(follower: &Follower, model: &Model) -> Option<(Register, u64)> {
    let status = model.csr("mstatus").filter(|_| model.environment() == Environment::Bare)?.number;
    let present = model.read_csr(follower.machine().hart(), status).ok()?.as_u64()?;
    Some((Register::Csr(status), present | FLOATS_ON))
}

/// Every place in a process's code that may be a system call.
pub(crate) fn system_calls(subject: &Subject) -> Vec<u64> {
    let Ok(Some(word)) = subject.model.assemble("ecall") else { return Vec::new() };
    let mut addresses = Vec::new();
    for segment in subject.program.segments.iter().filter(|segment| segment.executable) {
        let places = (segment.address..).zip(segment.data.windows(4)).step_by(2);
        addresses
            .extend(places.filter(|(_, bytes)| *bytes == word.to_le_bytes()).map(|place| place.0));
    }
    addresses
}
