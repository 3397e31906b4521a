//! Finding the instruction that last wrote something, and where it took the value from.

use super::Holder;
use crate::Session;
use crate::code::evaluate;
use crate::inspect::registers::hex;
use crate::modes::Execution;
use crate::motion::{Found, Moved, Sentry, last_hit};
use strata_base::Control;
use strata_isa::{Slot, Summary};
use strata_machine::{Stop, Tick, Triggers, WatchKind};
use strata_term::{Op, Term};

/// The engine stops when a register changes, not when it is written with the value that it had.
/// Such a write is looked for by single steps, among this many of the latest instructions.
const STEPPED_WINDOWS: [u64; 2] = [32, 4096];

pub(super) enum Source {
    Copy(Holder),
    /// With the result.
    Computed(String),
    Outside,
}

/// Takes every stop for a write, and rests before the instruction.
struct AnyWrite(Triggers);

impl Sentry for AnyWrite {
    type Hit = ();

    fn triggers(&self) -> &Triggers {
        &self.0
    }

    fn judge(&mut self, execution: &mut dyn Execution, _stop: &Stop) -> Option<(Tick, ())> {
        Some((Tick(execution.tick().0 - 1), ()))
    }
}

impl Session {
    /// Goes back to just before the last write since `floor`. Says whether there was one.
    pub(super) fn go_to_writer(
        &mut self,
        holder: Holder,
        floor: Tick,
        control: &Control,
    ) -> Moved<bool> {
        self.cursor.leave_instruction();
        self.cursor.frame = 0;
        let mut triggers = Triggers::default();
        triggers.watches.extend(
            [WatchKind::Write, WatchKind::Change].into_iter().filter_map(|kind| holder.watch(kind)),
        );
        if let Holder::Register(slot) = holder {
            for window in STEPPED_WINDOWS {
                if self.step_back_to_writer(slot, window, floor, control)? {
                    return Ok(true);
                }
            }
            triggers.registers.push(slot);
        }
        match last_hit(self.modes.active(), floor, &mut AnyWrite(triggers), control)? {
            Found::Hit(()) => Ok(true),
            Found::Nothing => Ok(false),
            Found::Stopped(stop) => self.check(stop).map(|()| false),
        }
    }

    /// Goes back to the last write in the latest `window` ticks, or else to the first of them.
    fn step_back_to_writer(
        &mut self,
        slot: Slot,
        window: u64,
        floor: Tick,
        control: &Control,
    ) -> Moved<bool> {
        let now = self.modes.active().tick();
        let first = Tick(now.0.saturating_sub(window)).max(floor).max(self.modes.active().start());
        self.seek(first, control)?;
        let mut writer = None;
        for tick in (first.0..now.0).map(Tick) {
            let is_written =
                self.next_summary().is_some_and(|summary| summary.written.contains(&slot));
            let before = self.modes.active().hart().term(slot);
            self.seek(tick.next(), control)?;
            if is_written || self.modes.active().hart().term(slot) != before {
                writer = Some(tick);
            }
        }
        self.seek(writer.unwrap_or(first), control)?;
        Ok(writer.is_some())
    }

    fn next_summary(&mut self) -> Option<std::sync::Arc<Summary>> {
        let pc = self.modes.active().pc();
        self.instruction_at(pc)?.summary(&self.atlas, self.modes.active())
    }

    /// Where the next instruction takes what it writes to `holder` from.
    pub(super) fn source_of(&mut self, holder: Holder) -> Source {
        let Some(summary) = self.next_summary() else { return Source::Outside };
        let execution = self.modes.active();
        let mut known = |term: Term| evaluate(term, &summary, execution);
        let written = match holder {
            Holder::Register(slot) if slot == self.atlas.model.pc() => Some(summary.next_pc),
            Holder::Register(slot) => {
                let write =
                    summary.writes.iter().find(|write| write.0 == slot).map(|write| write.1);
                write.or(summary
                    .written
                    .contains(&slot)
                    .then(|| self.atlas.model.slot_info(slot).leaf))
            }
            Holder::Memory { .. } => summary.accesses.iter().find_map(|access| access.value),
        };
        let (Some(written), Some(value)) = (written, written.and_then(&mut known)) else {
            return Source::Outside;
        };
        let copied = copied_leaf(written)
            .filter(|leaf| *leaf != self.atlas.model.slot_info(self.atlas.model.pc()).leaf);
        match copied.map(Term::op) {
            Some(Op::Register(slot)) => Source::Copy(Holder::Register(Slot(slot))),
            Some(Op::Loaded(index)) => {
                let access = summary.accesses[usize::from(index)];
                let address = known(access.address).and_then(Term::as_u64);
                address.map_or(Source::Outside, |address| {
                    Source::Copy(Holder::Memory { address, length: access.size.into() })
                })
            }
            _ => Source::Computed(hex(value)),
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
