//! Steps machine code on terms from the middle of a function, where nothing is known but an
//! invariant. Each instruction means what its summary says, and no solver is asked.
//!
//! The stack pointer at the function's entry is a symbol. Bytes at a fixed distance from it are
//! cells of their own; every other access goes to one array, and is logged.

use crate::Register;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use strata_isa::{Hart, Model, Slot, SlotInfo, SlotKind};
use strata_program::Segment;
use strata_symbolic::{Storage, Unfollowable, apply, arbitrary, successors};
use strata_term::Term;

pub(crate) fn slot_of(model: &Model, register: Register) -> Option<Slot> {
    let number = (register.0 % 32) as u8;
    model.slot_of_kind(if register.is_float() {
        SlotKind::Float(number)
    } else {
        SlotKind::Integer(number)
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub address: Term,
    pub bytes: u32,
    pub stored: Option<Term>,
}

/// Values by their distance from the entry's stack pointer. They do not overlap.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Cells(Rc<BTreeMap<i64, Term>>);

fn bytes_of(value: Term) -> i64 {
    (value.width() / 8).into()
}

impl Cells {
    fn part(&self, offset: i64, bytes: u32) -> Option<Term> {
        let (start, value) = self.0.range(..=offset).next_back()?;
        let (low, high) = (offset - start, offset - start + i64::from(bytes));
        (high <= bytes_of(*value)).then(|| value.extract(8 * high as u32 - 1, 8 * low as u32))
    }

    /// What nothing has stored may be anything.
    pub fn load(&self, offset: i64, bytes: u32) -> Term {
        self.part(offset, bytes).unwrap_or_else(|| {
            let byte = |index| self.part(offset + index, 1).unwrap_or_else(|| arbitrary(8));
            Term::from_bytes(&(0..bytes.into()).map(byte).collect::<Vec<_>>())
        })
    }

    pub fn store(&mut self, offset: i64, value: Term) {
        self.forget(offset..offset + bytes_of(value));
        Rc::make_mut(&mut self.0).insert(offset, value);
    }

    pub fn forget(&mut self, bytes: Range<i64>) {
        let before = self.0.range(..bytes.end).rev().map(|(&start, &value)| (start, value));
        let hit: Vec<_> =
            before.take_while(|&(start, value)| start + bytes_of(value) > bytes.start).collect();
        for (start, value) in hit {
            let cells = Rc::make_mut(&mut self.0);
            cells.remove(&start);
            cells.extend((start..).zip(value.to_bytes()).filter(|(at, _)| !bytes.contains(at)));
        }
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct State {
    /// By [`Slot`].
    pub registers: Vec<Term>,
    pub cells: Cells,
    /// The least range that holds every cell that an instruction has stored to.
    pub written: Option<Range<i64>>,
    pub memory: Term,
    pub accesses: Vec<Access>,
    /// Unless this holds, some instruction trapped, and the state means nothing.
    pub guard: Term,
}

pub(crate) struct Walker<'a> {
    pub model: &'a Model,
    image: &'a [Segment],
    hart: Hart,
    /// By [`Register`].
    slots: Vec<Option<Slot>>,
    pub entry_stack_pointer: Term,
    /// The parts of the stack that pointers may reach, which are not cells.
    pub exposed: Vec<Range<i64>>,
}

impl<'a> Walker<'a> {
    /// `hart` gives the registers that have no slot, such as the privilege level. Code is read from
    /// `image`, whatever has been stored.
    pub fn new(model: &'a Model, image: &'a [Segment], hart: Hart) -> Self {
        let slots = Register::all().map(|register| slot_of(model, register)).collect();
        let entry_stack_pointer = Term::symbol("$sp", model.xlen());
        Self { model, image, hart, slots, entry_stack_pointer, exposed: Vec::new() }
    }

    /// The integer and float registers that the model has, but for `zero`.
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        Register::all().skip(1).filter(|register| self.slots[usize::from(register.0)].is_some())
    }

    /// The state at a function's entry, in which each register holds the symbol of its name.
    /// Nothing is known of the float flags and the like, so the state may also stand for a later one.
    pub fn entry(&self) -> State {
        let value = |info: &SlotInfo| match info.kind {
            SlotKind::Counter | SlotKind::Other => arbitrary(info.width),
            _ => self.hart.term(info.slot),
        };
        let registers = self.model.scalar_slots().iter().map(value).collect();
        let mut state = State {
            registers,
            cells: Cells::default(),
            written: None,
            memory: Term::memory("$memory"),
            accesses: Vec::new(),
            guard: Term::TRUE,
        };
        for register in self.registers() {
            let width = self.get(&state, register).width();
            let symbol = Term::symbol(&format!("${register}"), width);
            let aligned = symbol.and(symbol.like(3).not());
            self.set(&mut state, register, if register == Register::RA { aligned } else { symbol });
        }
        state
    }

    /// A register that the model lacks may hold anything.
    pub fn get(&self, state: &State, register: Register) -> Term {
        let slot = self.slots[usize::from(register.0)];
        slot.map_or_else(|| arbitrary(64), |slot| state.registers[slot.index()])
    }

    pub fn set(&self, state: &mut State, register: Register, value: Term) {
        if let Some(slot) = self.slots[usize::from(register.0)].filter(|_| register.0 != 0) {
            let held = &mut state.registers[slot.index()];
            *held = value.resize(held.width(), false);
        }
    }

    /// What a callee may do to the registers.
    pub fn clobber(&self, state: &mut State) {
        for register in self.registers().filter(|register| !register.survives_calls()) {
            self.set(state, register, arbitrary(64));
        }
    }

    /// How far a value is from the entry's stack pointer, if that is fixed.
    pub fn distance(&self, address: Term) -> Option<i64> {
        let narrow = address.truncate(self.model.xlen());
        let (base, offset) = narrow.base_and_offset();
        let offset = i32::try_from(narrow.like(offset).as_signed()?).ok()?;
        (base == Some(self.entry_stack_pointer)).then_some(offset.into())
    }

    /// Runs one instruction, and gives each place that it can go to with its condition.
    pub fn step(&self, state: &mut State, pc: u64) -> Result<Vec<(Term, Term)>, Unfollowable> {
        let is_code = |segment: &&Segment| segment.executable;
        let byte = |at| self.image.iter().filter(is_code).find_map(|code| code.byte(at));
        let bytes: Vec<u8> = (0..4).map_while(|index| byte(pc.wrapping_add(index))).collect();
        let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        let summary = self.model.summarise(&self.hart, word)?;
        if bytes.len() < summary.length.into() {
            return Err(Unfollowable::NoCode);
        } else if summary.uses_vectors(self.model) {
            return Err(Unfollowable::UsesVectors);
        } else if summary.accesses.iter().any(|access| access.condition != Term::TRUE) {
            return Err(Unfollowable::ConditionalAccess);
        }
        let effect = apply(self.model, &summary, pc, &mut Stepping { walker: self, state });
        state.guard = state.guard.and(effect.guard);
        Ok(successors(effect.next_pc))
    }

    fn cell(&self, address: Term, bytes: u32) -> Option<Range<i64>> {
        let cell = self.distance(address).map(|start| start..start + i64::from(bytes))?;
        let overlaps = |exposed: &Range<i64>| exposed.start < cell.end && cell.start < exposed.end;
        (!self.exposed.iter().any(overlaps)).then_some(cell)
    }
}

struct Stepping<'a> {
    walker: &'a Walker<'a>,
    state: &'a mut State,
}

impl Storage for Stepping<'_> {
    fn register(&mut self, slot: Slot) -> Term {
        self.state.registers[slot.index()]
    }

    fn set_register(&mut self, slot: Slot, value: Term) {
        self.state.registers[slot.index()] = value;
    }

    fn load(&mut self, address: Term, bytes: u32, _: Term) -> Term {
        if let Some(cell) = self.walker.cell(address, bytes) {
            return self.state.cells.load(cell.start, bytes);
        }
        self.state.accesses.push(Access { address, bytes, stored: None });
        self.state.memory.read(address, bytes)
    }

    fn store(&mut self, address: Term, value: Term, _: Term) {
        let (state, bytes) = (&mut *self.state, value.width() / 8);
        if let Some(cell) = self.walker.cell(address, bytes) {
            state.cells.store(cell.start, value);
            let old = state.written.take().unwrap_or(cell.clone());
            state.written = Some(old.start.min(cell.start)..old.end.max(cell.end));
        } else {
            state.accesses.push(Access { address, bytes, stored: Some(value) });
            state.memory = state.memory.write(address, value);
        }
    }
}
