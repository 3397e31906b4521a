//! Leaving a call without returning from it: by `longjmp`, or by an exception.
//!
//! Such a jump ends in a return instruction of one of a few library functions, which by then has the
//! stack pointer of the frame that it lands in. So one waypoint there catches the jumps that leave a
//! call, and costs nothing for those that stay inside it.

use super::{Cut, Moved, Travel};
use crate::instruction::{Flow, Instruction, flow, sweep};
use crate::stops::Waypoint;
use std::collections::BTreeSet;
use strata_isa::Environment;
use strata_protocol::{Direction, Mode, StopReason};
use strata_subject::STACK_POINTER;
use strata_term::Op;

const JUMPERS: [&str; 10] = [
    "longjmp",
    "_longjmp",
    "siglongjmp",
    "__longjmp_chk",
    "__libc_longjmp",
    "__libc_siglongjmp",
    "_Unwind_RaiseException",
    "_Unwind_Resume",
    "_Unwind_Resume_or_Rethrow",
    "_Unwind_ForcedUnwind",
];
/// How many instructions of one are read; fewer where no symbol says how long it is.
const LONGEST_JUMPER: usize = 2048;
const LONGEST_NAMELESS: usize = 96;

impl Travel<'_> {
    /// Runs forwards until one of the waypoints is reached, or a jump lands with its stack pointer at
    /// `least_stack` or above. That ends the move.
    pub(crate) fn run_or_escape(&mut self, waypoints: &[Waypoint], least_stack: u64) -> Moved {
        loop {
            let jumpers = self.jumpers();
            // Reading a jumper takes a while, so it is put off until the program is in one.
            let inside = self.code.symbol_at(self.modes.active().pc()).map(|it| it.0.address);
            inside
                .filter(|it| jumpers.contains(it))
                .into_iter()
                .for_each(|it| self.read_jumper(it));
            let mut all = waypoints.to_vec();
            for &entry in &jumpers {
                match self.stops.escapes.get(&entry) {
                    Some(exits) => {
                        all.extend(exits.iter().map(|&address| Waypoint { address, least_stack }))
                    }
                    None => all.push(Waypoint::at(entry)),
                }
            }
            self.run_on(Direction::Forward, &all)?;
            if self.is_at_any(waypoints) {
                return Ok(());
            } else if self.is_escaping() {
                self.step_instructions(Direction::Forward, 1)?;
                self.cursor.notes.push("the call was left by longjmp or an exception".to_owned());
                return Err(Cut::Stopped(StopReason::Arrived));
            }
            let pc = self.modes.active().pc();
            self.read_jumper(pc);
        }
    }

    fn is_at_any(&mut self, waypoints: &[Waypoint]) -> bool {
        waypoints.iter().any(|waypoint| waypoint.is_reached(self.code, self.modes.active()))
    }

    fn is_escaping(&mut self) -> bool {
        let pc = self.modes.active().pc();
        self.stops.escapes.values().flatten().any(|&exit| exit == pc)
    }

    /// Whether the instruction at the pc is the end of such a jump. It may read all the jumpers.
    pub(super) fn ends_a_jump(&mut self) -> bool {
        self.jumpers().into_iter().for_each(|entry| self.read_jumper(entry));
        self.is_escaping()
    }

    fn read_jumper(&mut self, entry: u64) {
        if !self.stops.escapes.contains_key(&entry) {
            let exits = self.exits_of_jumper(entry, 1);
            self.stops.escapes.insert(entry, exits);
        }
    }

    /// Their entries. A real board has too few breakpoints to spare any for them.
    fn jumpers(&self) -> BTreeSet<u64> {
        let is_board = self.modes.current() == Mode::Remote
            && self.code.model.environment() == Environment::Bare;
        let images = self.code.images().iter().filter(|_| !is_board);
        images
            .flat_map(|image| JUMPERS.iter().filter_map(|name| image.symbols.address_of(name)))
            .collect()
    }

    /// The returns that follow a change of stack, in the function at `entry` and in those that it calls.
    fn exits_of_jumper(&mut self, entry: u64, depth: usize) -> Vec<u64> {
        let symbol = self
            .code
            .symbol_at(entry)
            .filter(|(it, offset)| *offset == 0 && it.size > 0)
            .map(|(it, _)| it.size);
        let (end, most) = symbol.map_or((u64::MAX, LONGEST_NAMELESS), |size| {
            (entry.saturating_add(size), LONGEST_JUMPER)
        });
        let (mut exits, mut callees, mut has_switched) = (Vec::new(), BTreeSet::new(), false);
        for instruction in sweep(self.code, self.modes.active(), entry..end, most) {
            let execution = self.modes.active();
            match flow(self.code, execution, instruction.address) {
                Flow::Return => {
                    exits.extend(std::mem::take(&mut has_switched).then_some(instruction.address));
                    if symbol.is_none() {
                        break;
                    }
                }
                Flow::Call { .. } => {
                    let summary = instruction.summary(self.code, execution);
                    callees
                        .extend(summary.and_then(|it| instruction.successors(&it, self.code)[0]));
                }
                _ => has_switched |= self.switches_stack(instruction),
            }
        }
        if exits.is_empty() && depth > 0 {
            exits.extend(
                callees.into_iter().flat_map(|callee| self.exits_of_jumper(callee, depth - 1)),
            );
        }
        exits
    }

    /// Whether it gives the stack pointer a value that is not a constant step from its own.
    fn switches_stack(&mut self, instruction: Instruction) -> bool {
        let stack = self.code.registers.by_dwarf_number(STACK_POINTER);
        let summary = instruction.summary(self.code, self.modes.active());
        let writes =
            summary.iter().flat_map(|it| &it.writes).filter(|write| Some(write.0) == stack);
        let is_own =
            |leaf: &strata_term::Term| Some(leaf.op()) == stack.map(|slot| Op::Register(slot.0));
        writes.into_iter().any(|(_, value)| !value.leaves().iter().all(is_own))
    }

    /// From the end of a jump, goes back to the call that it left.
    pub(super) fn undo_escape(&mut self, landing: u64) -> Moved {
        let least_stack = self.stack_pointer();
        let Some((symbol, _)) = self.code.symbol_at(landing) else { return Ok(()) };
        let function = symbol.address..symbol.address.saturating_add(symbol.size);
        let mut calls = sweep(self.code, self.modes.active(), function, usize::MAX);
        calls.retain(|it| {
            matches!(flow(self.code, self.modes.active(), it.address), Flow::Call { .. })
        });
        let calls: Vec<_> =
            calls.iter().map(|it| Waypoint { address: it.address, least_stack }).collect();
        self.run_on(Direction::Backward, &calls)
    }
}
