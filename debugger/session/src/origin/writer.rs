//! Finding the instruction that last wrote something, and where it took the value from.

use super::Holder;
use crate::instruction::evaluate;
use crate::travel::{Moved, Travel};
use strata_history::{Change, Execution, Found, StopFilter, Viewpoint, last_hit};
use strata_isa::{Slot, SlotKind, Summary};
use strata_machine::{PAGE_SIZE, Stop, Tick, Triggers, WatchKind, in_window};
use strata_subject::hex;
use strata_term::{Op, Term};

/// The engine stops when a register changes, not when it is written with the value that it had.
/// Such a write is looked for by single steps, among this many of the latest instructions.
const STEPPED_WINDOWS: [u64; 2] = [32, 4096];

pub(super) enum Source {
    Copy(Holder),
    Computed {
        value: String,
        operands: Vec<String>,
    },
    /// The instruction writes other lanes of the register.
    Kept,
    Outside,
}

/// Takes each stop for a write that is `wanted`, and rests before the instruction.
pub(super) struct Writes<F> {
    pub triggers: Triggers,
    pub wanted: F,
}

impl<F: FnMut(&mut dyn Execution) -> bool> StopFilter for Writes<F> {
    type Hit = ();

    fn triggers(&self) -> &Triggers {
        &self.triggers
    }

    fn judge(&mut self, execution: &mut dyn Execution, stop: &Stop) -> Option<(Tick, ())> {
        let has_run = !matches!(stop, Stop::SystemCall { .. });
        (self.wanted)(execution).then(|| (Tick(execution.tick().0 - u64::from(has_run)), ()))
    }
}

/// Whether what one thread writes is another's. Before a thread or a process began, it had its parent's.
fn can_write(
    actor: Viewpoint,
    owner: Viewpoint,
    is_register: bool,
    execution: &mut dyn Execution,
) -> bool {
    let is_owner =
        |it: Viewpoint| if is_register { it.hart == owner.hart } else { it.space == owner.space };
    is_owner(actor) || !execution.viewpoints().into_iter().any(is_owner)
}

impl Travel<'_> {
    /// Goes back to just before the last write since `floor`. Says whether there was one.
    pub(super) fn go_to_writer(&mut self, holder: Holder, floor: Tick) -> Moved<bool> {
        self.cursor.leave_instruction();
        self.cursor.frame = 0;
        let (mut triggers, owner) = (Triggers::default(), self.modes.active().viewpoint());
        triggers.watches.extend(
            [WatchKind::Write, WatchKind::Change].into_iter().filter_map(|kind| holder.watch(kind)),
        );
        if let Holder::Register { slot, .. } = holder {
            let witness = self.modes.witness.as_ref();
            if let Some(earlier) = witness.map(|witness| witness.earlier_in_program_order(slot)) {
                return self.go_to_first_writer(slot, earlier);
            }
            for window in STEPPED_WINDOWS {
                if self.step_back_to_writer(slot, owner, window, floor)? {
                    return Ok(true);
                }
            }
            triggers.registers.push(slot);
        }
        let wanted = |execution: &mut dyn Execution| {
            let actor = execution.last_actor();
            can_write(actor, owner, matches!(holder, Holder::Register { .. }), execution)
        };
        let writes = &mut Writes { triggers, wanted };
        let found = last_hit(self.modes.active(), floor, writes, self.control)?;
        self.is_hit(found)
    }

    /// Tries each tick in turn. It comes with whether its instruction changed the register.
    fn go_to_first_writer(&mut self, slot: Slot, ticks: Vec<(Tick, bool)>) -> Moved<bool> {
        for (tick, has_changed) in ticks {
            self.seek(tick)?;
            if has_changed || self.next_summary().is_some_and(|it| it.written.contains(&slot)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn is_hit(&mut self, found: Found<()>) -> Moved<bool> {
        match found {
            Found::Hit(()) => Ok(true),
            Found::Nothing => Ok(false),
            Found::Stopped(stop) => self.check(stop).map(|()| false),
        }
    }

    /// The pc is where a function saves a register for its caller, as millions of calls before it
    /// may have. Goes back to just after the caller last changed it, if that was to the same value.
    pub(super) fn skip_earlier_saves(&mut self, slot: Slot) -> Moved<bool> {
        let Some(callers_stack) = self.look().frames(1).first().and_then(|frame| frame.cfa) else {
            return Ok(false);
        };
        let execution = self.modes.active();
        let (began, value) = (execution.tick(), execution.hart().term(slot));
        let set = execution
            .last_change(&|change| matches!(change, Change::Register(own, _) if *own == slot));
        let writes = &mut Writes {
            triggers: Triggers { registers: vec![slot], ..Triggers::default() },
            wanted: |execution: &mut dyn Execution| {
                self.code.registers.stack_pointer(execution.machine()) >= Some(callers_stack)
            },
        };
        let found = last_hit(execution, set.unwrap_or_default(), writes, self.control)?;
        let after = u64::from(self.is_hit(found)?);
        let after = self.modes.active().tick().after(after);
        self.seek(after)?;
        if self.modes.active().hart().term(slot) == value {
            return Ok(true);
        }
        self.seek(began).map(|()| false)
    }

    /// Goes back to the last write in the latest `window` ticks, or else to the first of them.
    fn step_back_to_writer(
        &mut self,
        slot: Slot,
        owner: Viewpoint,
        window: u64,
        floor: Tick,
    ) -> Moved<bool> {
        let now = self.modes.active().tick();
        let first = Tick(now.0.saturating_sub(window)).max(floor).max(self.modes.active().start());
        self.seek(first)?;
        let mut writer = None;
        for tick in (first.0..now.0).map(Tick) {
            let is_written =
                self.next_summary().is_some_and(|summary| summary.written.contains(&slot));
            let before = self.modes.active().hart().term(slot);
            let actor = self.modes.active().viewpoint();
            let counts = can_write(actor, owner, true, self.modes.active());
            self.seek(tick.next())?;
            let execution = self.modes.active();
            let next = execution.viewpoint();
            execution.show(actor.hart);
            let has_changed =
                execution.viewpoint() == actor && execution.hart().term(slot) != before;
            execution.show(next.hart);
            if counts && (is_written || has_changed) {
                writer = Some(tick);
            }
        }
        self.seek(writer.unwrap_or(first))?;
        Ok(writer.is_some())
    }

    fn next_summary(&mut self) -> Option<std::sync::Arc<Summary>> {
        let pc = self.modes.active().pc();
        self.look().instruction_at(pc)?.summary(self.code, self.modes.active())
    }

    /// Memory that is held by its physical address, at the virtual one that the next instruction uses.
    fn as_stored(&mut self, holder: Holder, summary: &Summary) -> Option<Holder> {
        let Holder::Memory { address, length } = holder else { return None };
        (in_window(address) == Some(address)).then_some(())?;
        summary.accesses.iter().filter(|access| access.value.is_some()).find_map(|store| {
            let first = evaluate(store.address, summary, self.modes.active())?.as_u64()?;
            let ends = [first, first.wrapping_add(u64::from(store.size) - 1)];
            let mut places =
                ends.into_iter().map(|end| end - end % PAGE_SIZE + address % PAGE_SIZE);
            let address = places.find(|&place| self.physically(place) == Some(address))?;
            Some(Holder::Memory { address, length })
        })
    }

    /// Where the next instruction takes what it writes to `holder` from.
    pub(super) fn source_of(&mut self, holder: Holder) -> Source {
        let Some(summary) = self.next_summary() else { return Source::Outside };
        let holder = self.as_stored(holder, &summary).unwrap_or(holder);
        let execution = self.modes.active();
        let mut known = |term: Term| evaluate(term, &summary, execution);
        let model = &self.code.model;
        if summary.uses_vectors(model) {
            return super::lanes::source_of(holder, &summary, model, &mut known)
                .unwrap_or(Source::Outside);
        }
        let (written, offset, length) = match holder {
            Holder::Register { slot, offset, length } => {
                let write =
                    summary.writes.iter().find(|write| write.0 == slot).map(|write| write.1);
                let kept = summary.written.contains(&slot).then(|| model.slot_info(slot).leaf);
                (
                    if slot == model.pc() { Some(summary.next_pc) } else { write.or(kept) },
                    offset,
                    length,
                )
            }
            Holder::Memory { address, length } => {
                let store = summary.accesses.iter().find(|access| access.value.is_some());
                let start =
                    store.and_then(|store| known(store.address)?.as_u64()).unwrap_or(address);
                let (first, size) =
                    (address.max(start), store.map_or(0, |store| store.size.into()));
                let end = address.saturating_add(length).min(start.saturating_add(size));
                // A store to a device may have made the device write there.
                (
                    store.and_then(|store| store.value).filter(|_| first < end),
                    first - start,
                    end.saturating_sub(first),
                )
            }
        };
        let (Some(written), Some(value)) = (written, written.and_then(&mut known)) else {
            return Source::Outside;
        };
        match copied_leaf(written).map(Term::op) {
            Some(Op::Register(slot)) if Slot(slot) != model.pc() => {
                Source::Copy(Holder::Register { slot: Slot(slot), offset, length })
            }
            Some(Op::Loaded(index)) => {
                let access = summary.accesses[usize::from(index)];
                // Bytes that only extend what was loaded come from its last byte.
                let offset = offset.min(u64::from(access.size) - 1);
                let length = length.clamp(1, u64::from(access.size) - offset);
                let address = known(access.address).and_then(Term::as_u64);
                address.map_or(Source::Outside, |address| {
                    Source::Copy(Holder::Memory { address: address.wrapping_add(offset), length })
                })
            }
            _ => {
                let operand = |leaf: Term| {
                    let Op::Register(slot) = leaf.op() else { return None };
                    let info = Some(model.slot_info(Slot(slot)))
                        .filter(|info| info.kind != SlotKind::Other)?;
                    Some(format!("${} = {}", info.name, hex(known(leaf)?)))
                };
                let operands = written.leaves().into_iter().filter_map(operand).collect();
                Source::Computed { value: hex(value), operands }
            }
        }
    }
}

/// The register or load that a term only widens, narrows, boxes or aligns.
fn copied_leaf(term: Term) -> Option<Term> {
    match (term.op(), term.args()) {
        (Op::Register(_) | Op::Loaded(_), _) => Some(term),
        (Op::ZeroExtend | Op::SignExtend | Op::Extract { low: 0 }, &[inner]) => copied_leaf(inner),
        (Op::Concat, &[high, low]) if high.is_constant() => copied_leaf(low),
        // A jump clears the lowest bit of its target, and a byte is zero-extended by a mask.
        (Op::Concat, &[high, low])
            if low == Term::FALSE && high.op() == (Op::Extract { low: 1 }) =>
        {
            copied_leaf(high.args()[0])
        }
        (Op::And, &[inner, mask]) if mask == mask.like(!1) || mask == mask.like(0xff) => {
            copied_leaf(inner)
        }
        // A single that is not properly boxed reads as NaN.
        (Op::Select, &[_, value, otherwise]) if otherwise.is_constant() && value.width() == 32 => {
            copied_leaf(value)
        }
        _ => None,
    }
}
