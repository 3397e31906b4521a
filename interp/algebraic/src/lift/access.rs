//! Loads and stores. Bytes at known addresses are cells; a computed address is guessed to point
//! into one arena, which is an array. Checks then show that it does, and keeps off the cells.

use super::flow::Walker;
use super::{FRAME_TOP, Lifter};
use crate::ml::{Arena, ArenaId, Cell, Location, MAIN, Probe, ProcedureId};
use crate::task::scope::State;
use std::ops::Range;
use strata_isa::Slot;
use strata_machine::Use;
use strata_program::SymbolKind;
use strata_symbolic::{Ghost, Storage, Unknown, Unreadable};
use strata_term::{Forall, Term};

/// An index may start a little outside its buffer, as in `a[i - 1]`.
const NEAR: u64 = 4096;
/// Larger tables are left unknown, which is safe.
const LARGEST_TABLE: u64 = 1 << 20;
const MOST_DISTINCT_VALUES: usize = 1024;

/// An access to an array, which must not be to a byte that a cell stands for.
pub(super) struct Computed {
    pub when: Term,
    pub calls: usize,
    pub pc: u64,
    pub arena: ArenaId,
    pub address: Term,
    pub size: u32,
    pub is_store: bool,
}

enum Target {
    Cells(Vec<Cell>),
    Array(ArenaId),
    Constant(Term),
    Nowhere,
}

impl Lifter<'_> {
    /// The cells that make up these bytes, which are made or split as needed.
    pub(super) fn cells_of(&mut self, frame: Option<ProcedureId>, bytes: Range<u64>) -> Vec<Cell> {
        let cell = |from: u64, to: u64| Cell { frame, address: from, size: (to - from) as u32 };
        let near = cell(bytes.start.saturating_sub(8), bytes.start.saturating_sub(8))
            ..cell(bytes.end, bytes.end);
        for edge in [bytes.start, bytes.end] {
            let crosses = |whole: &&Cell| whole.address < edge && edge < whole.bytes().end;
            if let Some(&whole) = self.cells.range(near.clone()).map(|entry| entry.0).find(crosses)
            {
                self.cells.remove(&whole);
                self.cells.extend([
                    (cell(whole.address, edge), false),
                    (cell(edge, whole.bytes().end), false),
                ]);
                self.start_over();
            }
        }
        let (mut found, mut at) = (Vec::new(), bytes.start);
        while at < bytes.end {
            let next = self.cells.range(cell(at, at)..near.end).next().map(|entry| *entry.0);
            let part = next.filter(|next| next.address == at).unwrap_or_else(|| {
                // Calls that were compiled before this cell existed did not overwrite it.
                self.learnt = true;
                cell(at, next.map_or(bytes.end, |next| next.address))
            });
            self.cells.entry(part).or_default();
            found.push(part);
            at = part.bytes().end;
        }
        found
    }

    fn arena_at(&mut self, address: u64) -> Option<ArenaId> {
        let (memory, layout) = (&self.task.start.memory, &self.task.layout);
        let near = |unknown: &&Unknown| {
            unknown.contains(address) || unknown.contains(address.wrapping_add(NEAR))
        };
        let arena = match memory.unknown().iter().find(near).or_else(|| memory.global_at(address)) {
            Some(area) => {
                let is_stack = layout.stack.contains(&area.start);
                let bytes = if is_stack { area.start..layout.stack_pointer } else { area.bytes() };
                Arena {
                    name: area.name.to_string(),
                    size: if is_stack { Term::word(bytes.end - bytes.start) } else { area.size },
                    bytes,
                    contents: area.contents,
                    is_known: false,
                    is_writable: true,
                    shift: area.shift,
                }
            }
            None => self.object_at(address)?,
        };
        let overlaps = |other: &Arena| {
            other.bytes.start < arena.bytes.end && arena.bytes.start < other.bytes.end
        };
        // Two arrays may never stand for one byte that can change.
        let known = self
            .arenas
            .iter()
            .position(|other| other.bytes == arena.bytes || other.is_writable && overlaps(other));
        Some(known.unwrap_or_else(|| {
            // Calls that were compiled before this array existed did not change it.
            self.learnt = true;
            self.arenas.push(arena);
            self.arenas.len() - 1
        }))
    }

    fn object_at(&self, address: u64) -> Option<Arena> {
        let region = self
            .task
            .start
            .memory
            .base()
            .region_at(address)
            .filter(|region| region.permissions.read)?;
        let mut whole = region.start..region.start.checked_add(region.size)?;
        for open in self.task.start.memory.globals().iter().map(Unknown::bytes) {
            whole = if open.end <= address {
                whole.start.max(open.end)..whole.end
            } else {
                whole.start..whole.end.min(open.start)
            };
        }
        let object = self.task.program.symbols.at(address).filter(|(symbol, offset)| {
            let fits = whole.start <= symbol.address
                && symbol.address.saturating_add(symbol.size) <= whole.end;
            symbol.kind == SymbolKind::Object && *offset < symbol.size && fits
        });
        let (name, bytes) = match object {
            Some((symbol, _)) => {
                (symbol.name.clone(), symbol.address..symbol.address + symbol.size)
            }
            None if region.permissions.write => ("data".to_owned(), whole),
            None => ("table".to_owned(), address.max(whole.start)..whole.end.min(address + 1024)),
        };
        let (size, contents) = (
            Term::word(bytes.end - bytes.start),
            Term::memory(&format!("{name}@{:x}", bytes.start)),
        );
        Some(Arena {
            name,
            bytes,
            size,
            contents,
            is_known: true,
            is_writable: region.permissions.write,
            shift: Term::word(0),
        })
    }

    fn guess_arena(&mut self, address: Term) -> Option<ArenaId> {
        let narrow = address.truncate(self.task.model.xlen());
        let (example, base) =
            (self.examples.value(address) as u64, narrow.base_and_offset().1 as u64);
        let memory = &self.task.start.memory;
        let is_data = |at| memory.base().check(at, 1, Use::Write).is_ok();
        let is_object = |at| {
            self.task
                .program
                .symbols
                .at(at)
                .is_some_and(|(s, offset)| s.kind == SymbolKind::Object && offset < s.size)
        };
        // Code often reaches several objects from one base, so a nearby example is better evidence.
        let prefers_example = example.abs_diff(base) < 1 << 20
            && is_data(example)
            && is_object(example)
            && !is_object(base);
        let order = if prefers_example || base < NEAR { [example, base] } else { [base, example] };
        order.into_iter().find_map(|guess| self.arena_at(guess))
    }

    /// What an aligned access within the arena finds in the program's image.
    pub(super) fn table(&self, arena: ArenaId, address: Term, size: u32) -> Option<Term> {
        let Arena { bytes, is_known: true, .. } = &self.arenas[arena] else { return None };
        let memory = &self.task.start.memory;
        if let Some(address) = address.as_u64() {
            return memory.load(address, size).ok();
        } else if bytes.end - bytes.start > LARGEST_TABLE {
            return None;
        }
        let mut runs: Vec<(u64, Term)> = Vec::new();
        for at in (bytes.start.next_multiple_of(size.into())
            ..=bytes.end.checked_sub(size.into())?)
            .step_by(size as usize)
        {
            let value = memory.load(at, size).ok()?;
            if runs.last().is_none_or(|run| run.1 != value) {
                runs.push((at, value));
            }
        }
        (1..=MOST_DISTINCT_VALUES)
            .contains(&runs.len())
            .then(|| strata_symbolic::choose_run(address, &runs))
    }
}

impl Arena {
    pub fn index(&self, address: Term) -> Term {
        address.sub(Term::word(self.bytes.start))
    }

    /// Whether an access is inside its first `room` bytes. A table is known only where it is aligned.
    pub fn admits(&self, address: Term, size: u32, room: Term) -> Term {
        let is_known = is_aligned(address, size).or(Term::bool(!self.is_known));
        let size = Term::word(size.into());
        Term::all([size.ule(room), self.index(address).ule(room.sub(size)), is_known])
    }
}

fn is_aligned(address: Term, size: u32) -> Term {
    address.and(Term::word(u64::from(size) - 1)).nonzero().not()
}

impl Walker<'_, '_> {
    /// Where an access goes, and its home address.
    fn target(&mut self, address: Term, size: u32, wanted: Use) -> (Target, Term) {
        let (task, length) = (self.lifter.task, u64::from(size));
        if let Some(at) = self.lifter.in_frame(self.id, address) {
            let is_own = at + length <= FRAME_TOP && at.is_multiple_of(length);
            let cells = is_own.then(|| self.lifter.cells_of(Some(self.id), at..at + length));
            return (cells.map_or(Target::Nowhere, Target::Cells), address);
        }
        let split = self.lifter.shifts.split(address.truncate(task.model.xlen()));
        let known = split.rest.as_u64().filter(|&home| {
            let area = task.start.memory.unknown_at(home);
            area.map(|area| area.shift).filter(|shift| !shift.is_zero()) == split.shift
        });
        if let Some(home) = known {
            return (self.known_target(home, size, wanted), Term::word(home));
        }
        let target = self.array(address, wanted, None);
        let Target::Array(arena) = target else { return (target, address) };
        let shift = self.lifter.arenas[arena].shift;
        let home = address.truncate(shift.width()).sub(shift).zero_extend(64);
        (target, self.lifter.shifts.cancel(home))
    }

    fn known_target(&mut self, at: u64, size: u32, wanted: Use) -> Target {
        let (task, length) = (self.lifter.task, u64::from(size));
        let memory = &task.start.memory;
        let in_another_frame = self.id != MAIN && task.layout.stack.contains(&at);
        let is_shared = |shared: &Range<u64>| shared.start < at + length && at < shared.end;
        if memory.base().check(at, length, wanted).is_err() || in_another_frame {
            Target::Nowhere
        } else if memory.base().check(at, 1, Use::Write).is_err() {
            memory.load(at, size).map_or(Target::Nowhere, Target::Constant)
        } else if self.lifter.shared.iter().any(is_shared) {
            self.array(Term::word(at), wanted, Some(at))
        } else {
            Target::Cells(self.lifter.cells_of(None, at..at + length))
        }
    }

    fn array(&mut self, address: Term, wanted: Use, known: Option<u64>) -> Target {
        let arena = match known {
            Some(at) => self.lifter.arena_at(at),
            None => self.lifter.guess_arena(address),
        };
        let usable = |&arena: &ArenaId| {
            let Arena { bytes, is_writable, .. } = &self.lifter.arenas[arena];
            // Procedures' frames are not in the stack's array.
            let has_frames =
                self.lifter.units.len() > 1 && self.lifter.task.layout.stack.contains(&bytes.start);
            !has_frames && (*is_writable || wanted == Use::Read)
        };
        arena.filter(usable).map_or(Target::Nowhere, Target::Array)
    }

    fn permitted(&mut self, target: &Target, home: Term, size: u32) -> Term {
        let (task, stack) = (self.lifter.task, &self.lifter.task.layout.stack);
        let buffer_at =
            |at| task.start.memory.unknown_at(at).filter(|area| !stack.contains(&area.start));
        match target {
            Target::Array(arena) => {
                let room = buffer_at(self.lifter.arenas[*arena].bytes.start)
                    .map(|area| self.get(Location::Ghost(Ghost::Size(area.start))));
                let arena = &self.lifter.arenas[*arena];
                arena.admits(home, size, room.unwrap_or(arena.size))
            }
            Target::Nowhere => Term::FALSE,
            _ => home.as_u64().and_then(buffer_at).map_or(Term::TRUE, |area| {
                let room = self.get(Location::Ghost(Ghost::Size(area.start)));
                Unknown { size: room, ..area.clone() }.holds(home, size)
            }),
        }
    }

    /// A procedure's frame is aligned because its caller's is.
    fn check_alignment(&mut self, address: Term, size: u32, when: Term) {
        if self.needs_alignment && self.lifter.in_frame(self.id, address).is_none() {
            self.require(when.implies(is_aligned(address, size)), "is aligned");
        }
    }

    fn check(&mut self, target: &Target, address: Term, size: u32, when: Term) {
        let shows = match target {
            Target::Array(arena) => {
                format!("stays inside {}", self.lifter.arenas[*arena].name)
            }
            _ => "accesses only memory that the proof can account for".to_owned(),
        };
        let permitted = self.permitted(target, address, size);
        self.require(when.implies(permitted), &shows);
    }

    fn note_computed(
        &mut self,
        arena: ArenaId,
        address: Term,
        size: u32,
        when: Term,
        is_store: bool,
    ) {
        let (when, calls) = (self.when().and(when), self.draft.calls.len());
        self.draft.computed.push(Computed {
            when,
            calls,
            pc: self.place.pc,
            arena,
            address,
            size,
            is_store,
        });
    }

    /// What a permitted access reads.
    pub(super) fn read(
        &mut self,
        address: Term,
        size: u32,
        when: Term,
        checked: bool,
    ) -> (Term, Term) {
        let (target, address) = self.target(address, size, Use::Read);
        if checked {
            self.check(&target, address, size, when);
        }
        let permitted = self.permitted(&target, address, size);
        let value = match target {
            Target::Constant(value) => value,
            Target::Nowhere => Term::zero(8 * size),
            Target::Cells(cells) => {
                let parts: Vec<Term> =
                    cells.into_iter().map(|cell| self.get(Location::Cell(cell))).collect();
                parts[1..].iter().fold(parts[0], |low, high| high.concat(low))
            }
            Target::Array(arena) => {
                self.note_computed(
                    arena,
                    address,
                    size,
                    when.and(if checked { when } else { permitted }),
                    false,
                );
                self.read_array(arena, address, size, permitted)
            }
        };
        (value, permitted)
    }

    fn read_array(&mut self, arena: ArenaId, address: Term, size: u32, permitted: Term) -> Term {
        let array = self.get(Location::Array(arena));
        let (index, contents) =
            (self.lifter.arenas[arena].index(address), self.lifter.arenas[arena].contents);
        match self.lifter.table(arena, address, size) {
            Some(value) if array == contents => return value,
            Some(value) => {
                self.draft.facts.push(permitted.implies(contents.read(index, size).equal(value)))
            }
            None => {}
        }
        let probe = Probe { arena, address, size };
        if self.id == MAIN
            && self.lifter.is_steady(address)
            && !self.lifter.probes.contains(&probe)
            && !address.leaves().into_iter().any(Forall::is_variable)
        {
            self.lifter.probes.push(probe);
        }
        array.read(index, size)
    }
}

impl Storage for Walker<'_, '_> {
    fn register(&mut self, slot: Slot) -> Term {
        self.get(Location::Register(slot))
    }

    fn load(&mut self, address: Term, size: u32, when: Term) -> Term {
        self.check_alignment(address, size, when);
        self.read(address, size, when, true).0
    }

    fn store(&mut self, address: Term, value: Term, when: Term) {
        let size = value.width() / 8;
        self.check_alignment(address, size, when);
        let (target, address) = self.target(address, size, Use::Write);
        self.check(&target, address, size, when);
        let mut changes = Vec::new();
        match target {
            Target::Cells(cells) => {
                for &cell in &cells {
                    let low = 8 * (cell.address - cells[0].address) as u32;
                    changes
                        .push((Location::Cell(cell), value.extract(low + 8 * cell.size - 1, low)));
                    self.lifter.cells.insert(cell, true);
                }
            }
            Target::Array(arena) => {
                self.note_computed(arena, address, size, when, true);
                let (array, index) =
                    (Location::Array(arena), self.lifter.arenas[arena].index(address));
                changes.push((array, self.get(array).write(index, value)));
            }
            Target::Constant(_) | Target::Nowhere => {}
        }
        for (location, new) in changes {
            let new = when.select(new, self.get(location));
            self.flow.state.insert(location, new);
        }
    }

    fn set_register(&mut self, slot: Slot, value: Term) {
        self.flow.state.insert(Location::Register(slot), value);
    }
}

/// A property reads any value at all where the program could not have read.
impl State for Walker<'_, '_> {
    fn slot(&mut self, slot: Slot) -> Term {
        self.get(Location::Register(slot))
    }

    fn inspect(&mut self, address: Term, size: u32) -> Result<Term, Unreadable> {
        let (value, permitted) = self.read(address, size, Term::TRUE, false);
        let anything = strata_symbolic::arbitrary(8 * size);
        self.lifter.transient.insert(anything);
        Ok(permitted.select(value, anything))
    }
}
