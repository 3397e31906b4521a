//! The cheap tier: runs templates as they are. It also serves every access that compiled code
//! declines, and is where watches are hit.

use super::blocks::Code;
use super::frame::{FLOAT_WINDOW, Hit, cell};
use super::template::{Node, Place, Template};
use super::{Jit, Pause};
use crate::state::State;
use strata_float::flags::INEXACT;
use strata_isa::Slot;
use strata_machine::{Stop, Use, WatchKind};

impl Jit {
    /// Runs a block to its end, unless there is a reason to pause.
    pub fn interpret(
        &mut self,
        state: &mut State,
        code: &Code,
        has_breakpoint: bool,
    ) -> Option<Pause> {
        for instruction in &code.instructions {
            if self.done == self.ticks {
                return Some(Pause::Look);
            }
            if has_breakpoint && self.done > 0 && self.may_break(state, instruction.pc) {
                return Some(Pause::Look);
            }
            if self.execute(state, &instruction.template, instruction.pc).is_none() {
                self.hit = None;
                return Some(Pause::Evaluate);
            }
            self.done += 1;
            self.statistics.interpreted += 1;
            if self.hit.is_some() {
                return self.hit.take().map(|(_, stop)| Pause::Hit(stop));
            }
        }
        None
    }

    fn may_break(&mut self, state: &mut State, pc: u64) -> bool {
        let Some(unless) = self.breakpoints.get(&pc).cloned() else { return false };
        self.evaluate(state, &unless, pc).is_none()
    }

    /// Gives every node its value. Fails if the guard does, or a load.
    #[inline]
    fn evaluate(&mut self, state: &mut State, template: &Template, pc: u64) -> Option<()> {
        if self.values.len() < template.nodes.len() {
            self.values.resize(template.nodes.len(), 0);
            self.flags.resize(template.nodes.len(), 0);
        }
        for (index, node) in template.nodes.iter().enumerate() {
            let values = &self.values;
            self.values[index] = match *node {
                Node::Constant(value) => value,
                Node::Pc => pc,
                Node::Register(slot) => self.frame.cells[usize::from(slot)],
                Node::Unary(op, a) => op.apply(values[a.index()]),
                Node::Binary(op, a, b) => op.apply(values[a.index()], values[b.index()]),
                Node::Select(c, a, b) => values[if values[c.index()] != 0 { a } else { b }.index()],
                Node::Load(place) => self.reach(state, place, pc, None)?.read(),
                Node::Float(call) => {
                    let operands = call.operands.map(|operand| values[operand.index()]);
                    let rounding = values[call.rounding.index()] as u8;
                    let (flags, result) = call.operation.apply(rounding, &operands);
                    self.flags[index] = flags;
                    result
                }
                Node::Flags(float) => self.flags[float.index()].into(),
            };
        }
        (self.values[template.guard.index()] != 0).then_some(())
    }

    /// Does all of the instruction, or none of it.
    #[inline]
    fn execute(&mut self, state: &mut State, template: &Template, pc: u64) -> Option<()> {
        self.evaluate(state, template, pc)?;
        if let Some((place, value)) = template.store {
            let value = self.values[value.index()];
            self.reach(state, place, pc, Some(value))?.write(value);
        }
        for &(slot, value) in &template.writes {
            let new = self.values[value.index()];
            let old = std::mem::replace(&mut self.frame.cells[usize::from(slot)], new);
            if !self.watched_registers.is_empty() && old != new {
                self.register_changed(slot);
            }
        }
        self.frame.cells[cell::PC] = self.values[template.next_pc.index()];
        Some(())
    }

    /// Tells compiled code whether the inexact flag is set.
    pub fn open_float_window(&mut self) {
        let flags = self.roles.float_flags.map_or(0, |slot| self.frame.cells[usize::from(slot)]);
        self.frame.cells[cell::WINDOW] = if flags as u8 & INEXACT == 0 { 0 } else { FLOAT_WINDOW };
    }

    #[inline]
    fn reach(
        &mut self,
        state: &mut State,
        place: Place,
        pc: u64,
        stored: Option<u64>,
    ) -> Option<Hit> {
        let address = self.values[place.address.index()];
        match self.frame.look_up(address, place.size, place.class) {
            Some(hit) if !hit.page_has_hole => Some(hit),
            found => self.reach_slowly(state, address, place, pc, stored, found),
        }
    }

    #[cold]
    fn reach_slowly(
        &mut self,
        state: &mut State,
        address: u64,
        Place { size, class, .. }: Place,
        pc: u64,
        stored: Option<u64>,
        found: Option<Hit>,
    ) -> Option<Hit> {
        let hit = match found {
            Some(hit) if !hit.in_hole => hit,
            _ => self.mmu.resolve(state, &mut self.frame, address, size, class)?,
        };
        if hit.in_hole {
            self.accessed(address, size, hit.read(), stored);
        }
        if hit.page_has_hole {
            self.careful.insert(pc);
        }
        Some(hit)
    }

    fn accessed(&mut self, address: u64, size: u8, old: u64, stored: Option<u64>) {
        let access = if stored.is_some() { Use::Write } else { Use::Read };
        let changed = (old ^ stored.unwrap_or(old)).to_le_bytes();
        let found = self.mmu.watches().iter().enumerate().find_map(|(rank, &watch)| {
            let counts = |&offset: &u8| {
                watch.overlap(address + u64::from(offset), 1).is_some()
                    && (watch.kind != WatchKind::Change || changed[usize::from(offset)] != 0)
            };
            let offset = (0..size).find(counts).filter(|_| watch.kind.concerns(access))?;
            Some((rank, Stop::Watch { watch, address: address + u64::from(offset) }))
        });
        if let Some((rank, stop)) = found {
            self.note_hit(rank, stop);
        }
    }

    fn register_changed(&mut self, slot: u16) {
        if let Some(place) = self.watched_registers.iter().position(|&watched| watched == slot) {
            self.note_hit(self.mmu.watches().len() + place, Stop::Register { slot: Slot(slot) });
        }
    }

    /// Of several hits in one tick, the one that comes first among the triggers is reported.
    fn note_hit(&mut self, rank: usize, stop: Stop) {
        if self.hit.as_ref().is_none_or(|(best, _)| rank < *best) {
            self.hit = Some((rank, stop));
        }
    }
}
