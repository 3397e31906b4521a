//! The cheap tier, which runs routines. It also serves every access that compiled code declines,
//! and is where watches are hit.

use super::blocks::BlockId;
use super::frame::cell;
use super::mmu::Mmu;
use super::routine::{Action, Next, Operand, Routine, Step};
use super::{Jit, Pause};
use crate::state::State;
use smallvec::SmallVec;
use strata_isa::Slot;
use strata_machine::Stop;

impl Mmu {
    /// Fails with the place of the step that did. Without a `pc`, it only uses pages that are in
    /// the TLB and have no hole, and so needs to know nothing of instructions.
    #[inline(always)]
    fn run(
        &mut self,
        state: &mut State,
        routine: &Routine,
        steps: &[Step],
        pc: Option<u64>,
    ) -> Result<(), usize> {
        for (place, step) in steps.iter().enumerate() {
            let frame = &mut self.views.present.frame;
            let (a, b) = (frame.values()[usize::from(step.a)], frame.values()[usize::from(step.b)]);
            let value = match step.action {
                Action::Binary(op) => op.apply(a, b.wrapping_add(step.constant)),
                Action::Unary(op) => op.apply(a),
                Action::Select if frame.values()[usize::from(step.constant as u16)] != 0 => a,
                Action::Select => b,
                Action::Load(size, class) => {
                    let address = a.wrapping_add(step.constant);
                    let hit = frame.look_up(address, size, class);
                    let slowly = || self.reach(state, pc?, (address, size, class), None);
                    hit.or_else(slowly).ok_or(place)?.read()
                }
                Action::Store(size, class) => {
                    let address = a.wrapping_add(step.constant);
                    let hit = frame.look_up(address, size, class);
                    let slowly = || self.reach(state, pc?, (address, size, class), Some(b));
                    hit.or_else(slowly).ok_or(place)?.write(b);
                    continue;
                }
                Action::Require if a == 0 => return Err(place),
                Action::Require => continue,
                Action::Float => {
                    let (operation, cells) = routine.floats[step.constant as usize];
                    let [rounding, operands @ ..] =
                        cells.map(|cell| frame.values()[usize::from(cell)]);
                    let (flags, result) = operation.apply(rounding as u8, &operands);
                    frame.values_mut()[usize::from(step.b)] = flags.into();
                    result
                }
            };
            self.views.present.frame.values_mut()[usize::from(step.to)] = value;
        }
        Ok(())
    }

    /// Does all of one instruction or none of it, and says which.
    #[inline(never)]
    fn run_one(&mut self, state: &mut State, routine: &Routine, index: usize, pc: u64) -> bool {
        let start = index.checked_sub(1).map_or(0, |before| routine.ends[before]);
        let steps = &routine.steps[start as usize..routine.ends[index] as usize];
        self.hit = None;
        self.run(state, routine, steps, Some(pc)).is_ok()
    }
}

impl Jit {
    /// Runs a block to its end, unless there is a reason to pause.
    #[inline]
    pub fn interpret(&mut self, state: &mut State, id: BlockId) -> Option<Pause> {
        let block = &self.blocks[id];
        let (routine, length) = (&block.routine, block.routine.ends.len());
        let is_plain = !block.has_breakpoint
            && self.watched_registers.is_empty()
            && length as u64 <= self.ticks - self.done;
        let done = match is_plain.then(|| self.mmu.run(state, routine, &routine.steps, None)) {
            Some(Ok(())) => length,
            Some(Err(step)) => routine.ends.partition_point(|&end| end as usize <= step),
            None => 0,
        };
        self.done += done as u64;
        let (done, pause) =
            if done < length { self.interpret_closely(state, id, done) } else { (done, None) };
        let (block, cells) = (&self.blocks[id], self.mmu.views.present.frame.values_mut());
        cells[cell::PC] = match block.routine.next {
            _ if done < length => block.code.instructions[done].pc,
            Next::Jump(Operand(base, offset)) => cells[usize::from(base)].wrapping_add(offset),
            Next::Branch(condition, taken, _) if cells[usize::from(condition)] != 0 => taken,
            Next::Branch(_, _, otherwise) => otherwise,
        };
        pause
    }

    /// An instruction at a time from `first`. Also gives how many of the block's are then done.
    #[inline(never)]
    fn interpret_closely(
        &mut self,
        state: &mut State,
        id: BlockId,
        first: usize,
    ) -> (usize, Option<Pause>) {
        let block = &self.blocks[id];
        for (index, instruction) in block.code.instructions.iter().enumerate().skip(first) {
            let pc = instruction.pc;
            let heeds = block.has_breakpoint && self.done > 0;
            let breakpoint = heeds.then(|| self.breakpoints.get(&pc)).flatten();
            if self.done == self.ticks
                || breakpoint.is_some_and(|it| !self.mmu.run_one(state, &it.routine, 0, pc))
            {
                return (index, Some(Pause::Look));
            }
            let value = |mmu: &Mmu, slot: u16| mmu.views.present.frame.values()[usize::from(slot)];
            let before: SmallVec<[_; 4]> =
                self.watched_registers.iter().map(|&slot| (slot, value(&self.mmu, slot))).collect();
            let mut writes = instruction.template.writes.iter();
            if writes.any(|write| self.behind_csrs.contains(&write.0))
                || !self.mmu.run_one(state, &block.routine, index, pc)
            {
                return (index, Some(Pause::Evaluate));
            }
            self.done += 1;
            let changed = before.into_iter().find(|&(slot, old)| value(&self.mmu, slot) != old);
            let changed = changed.map(|(slot, _)| Stop::Register { slot: Slot(slot) });
            if let Some(stop) = self.mmu.hit.take().map(|(_, stop)| stop).or(changed) {
                return (index + 1, Some(Pause::Hit(stop)));
            }
        }
        (block.code.instructions.len(), None)
    }
}
