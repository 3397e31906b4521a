//! What compiled code has in its registers, its frame and memory, where nothing is known but an invariant.
//!
//! The stack pointer at the function's entry is a symbol. Bytes at a fixed distance from it are
//! cells of their own; every other access goes to one array, and is logged.

use crate::Register;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use strata_algebraic::simulation::{Code, Exit, Lost};
use strata_isa::{Model, Slot, SlotInfo, SlotKind};
use strata_symbolic::{Storage, arbitrary};
use strata_term::Term;

pub(super) fn slot_of(model: &Model, register: Register) -> Option<Slot> {
    let number = (register.0 % 32) as u8;
    model.slot_of_kind(if register.is_float() {
        SlotKind::Float(number)
    } else {
        SlotKind::Integer(number)
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Access {
    pub address: Term,
    pub bytes: u32,
    pub stored: Option<Term>,
}

/// Values by their distance from the entry's stack pointer. They do not overlap.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Cells(Rc<BTreeMap<i64, Term>>);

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
pub(super) struct FrameState {
    /// By [`Slot`].
    pub registers: Vec<Term>,
    pub cells: Cells,
    /// The least range that holds every cell that an instruction has stored to.
    pub written: Option<Range<i64>>,
    pub memory: Term,
    pub accesses: Vec<Access>,
}

/// Where the registers and the cells are in a [`FrameState`].
pub(super) struct Layout<'a> {
    code: Code<'a>,
    /// By [`Register`].
    slots: Vec<Option<Slot>>,
    pub entry_stack_pointer: Term,
    /// The parts of the stack that pointers may reach, which are not cells.
    pub exposed: Vec<Range<i64>>,
}

impl<'a> Layout<'a> {
    pub fn new(code: Code<'a>) -> Self {
        let slots = Register::all().map(|register| slot_of(code.model, register)).collect();
        let entry_stack_pointer = Term::symbol("$sp", code.model.xlen());
        Self { code, slots, entry_stack_pointer, exposed: Vec::new() }
    }

    /// The integer and float registers that the model has, but for `zero`.
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        Register::all().skip(1).filter(|register| self.slots[usize::from(register.0)].is_some())
    }

    /// The state at a function's entry, in which each register holds the symbol of its name.
    /// Nothing is known of the float flags and the like, so the state may also stand for a later one.
    pub fn entry(&self) -> FrameState {
        let value = |info: &SlotInfo| match info.kind {
            SlotKind::Counter | SlotKind::Other => arbitrary(info.width),
            _ => self.code.hart.term(info.slot),
        };
        let registers = self.code.model.scalar_slots().iter().map(value).collect();
        let mut state = FrameState {
            registers,
            cells: Cells::default(),
            written: None,
            memory: Term::memory("$memory"),
            accesses: Vec::new(),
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
    pub fn get(&self, state: &FrameState, register: Register) -> Term {
        let slot = self.slots[usize::from(register.0)];
        slot.map_or_else(|| arbitrary(64), |slot| state.registers[slot.index()])
    }

    pub fn set(&self, state: &mut FrameState, register: Register, value: Term) {
        if let Some(slot) = self.slots[usize::from(register.0)].filter(|_| register.0 != 0) {
            let held = &mut state.registers[slot.index()];
            *held = value.resize(held.width(), false);
        }
    }

    /// What a callee may do to the registers.
    pub fn clobber(&self, state: &mut FrameState) {
        for register in self.registers().filter(|register| !register.survives_calls()) {
            self.set(state, register, arbitrary(64));
        }
    }

    /// How far a value is from the entry's stack pointer, if that is fixed.
    pub fn distance(&self, address: Term) -> Option<i64> {
        let narrow = address.truncate(self.code.model.xlen());
        let (base, offset) = narrow.base_and_offset();
        let offset = i32::try_from(narrow.like(offset).as_signed()?).ok()?;
        (base == Some(self.entry_stack_pointer)).then_some(offset.into())
    }

    /// Every way through the instructions from `start`, for as long as they go forwards and stay below `end`.
    pub fn follow(
        &self,
        state: FrameState,
        start: u64,
        end: u64,
    ) -> Result<Vec<Exit<FrameState>>, Lost> {
        if start == end {
            return Ok(vec![Exit::at(start, state)]);
        }
        // Code with no join has each instruction on one path, and this compiler's has few joins.
        let (stepping, most_steps) = (Stepping { layout: self, state }, end - start);
        let exits =
            self.code.follow(start, stepping, most_steps, |way, to| way.from < to && to < end)?;
        let plain = |Exit { when, guard, from, to, state }: Exit<Stepping>| Exit {
            when,
            guard,
            from,
            to,
            state: state.state,
        };
        Ok(exits.into_iter().map(plain).collect())
    }

    fn cell(&self, address: Term, bytes: u32) -> Option<Range<i64>> {
        let cell = self.distance(address).map(|start| start..start + i64::from(bytes))?;
        let overlaps = |exposed: &Range<i64>| exposed.start < cell.end && cell.start < exposed.end;
        (!self.exposed.iter().any(overlaps)).then_some(cell)
    }
}

#[derive(Clone)]
struct Stepping<'a> {
    layout: &'a Layout<'a>,
    state: FrameState,
}

impl Storage for Stepping<'_> {
    fn register(&mut self, slot: Slot) -> Term {
        self.state.registers[slot.index()]
    }

    fn set_register(&mut self, slot: Slot, value: Term) {
        self.state.registers[slot.index()] = value;
    }

    fn load(&mut self, address: Term, bytes: u32, _: Term) -> Term {
        if let Some(cell) = self.layout.cell(address, bytes) {
            return self.state.cells.load(cell.start, bytes);
        }
        self.state.accesses.push(Access { address, bytes, stored: None });
        self.state.memory.read(address, bytes)
    }

    fn store(&mut self, address: Term, value: Term, _: Term) {
        let (state, bytes) = (&mut self.state, value.width() / 8);
        if let Some(cell) = self.layout.cell(address, bytes) {
            state.cells.store(cell.start, value);
            let old = state.written.take().unwrap_or(cell.clone());
            state.written = Some(old.start.min(cell.start)..old.end.max(cell.end));
        } else {
            state.accesses.push(Access { address, bytes, stored: Some(value) });
            state.memory = state.memory.write(address, value);
        }
    }
}
