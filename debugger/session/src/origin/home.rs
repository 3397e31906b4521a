//! Where the value of an expression is kept, which is where a chain of origins starts.

use super::Holder;
use crate::travel::{Moved, Travel};
use strata_program::Type;
use strata_property::Place;
use strata_protocol::{Direction, Error};

/// How many instructions of its own function are undone in search of a variable's last home.
const MOST_UNDONE: usize = 512;

impl Travel<'_> {
    /// A caller's register or an optimised variable may be nowhere now. Time then goes back to the
    /// latest moment at which it was somewhere.
    pub(super) fn go_to_holder(&mut self, text: &str) -> Moved<Holder> {
        let place = self.look().evaluate(text)?.place;
        if let Some(holder) = self.holder_of(text) {
            return Ok(holder);
        }
        let refusal = |why: &str| Error::refused(format!("`{text}` has no origin to find: {why}"));
        if !matches!(
            place,
            Place::Register { .. } | Place::Bytes(_) | Place::Pieces(..) | Place::OptimisedOut
        ) {
            let advice = "name a variable, a register or memory, as in `*(u64*)ADDRESS`";
            return Err(refusal(&format!("it is not kept at one known place; {advice}")).into());
        }
        let (began, frame) = (self.modes.active().tick(), self.cursor.frame);
        let (unentered, stops) = (self.cursor.unentered, std::mem::take(self.stops));
        let found = self.undo_until_held(text);
        *self.stops = stops;
        if let Some(holder) = found? {
            let tick = self.modes.active().tick();
            self.cursor.notes.push(format!("{text} is followed from tick {tick}, its last home"));
            return Ok(holder);
        }
        self.seek(began)?;
        (self.cursor.frame, self.cursor.unentered) = (frame, unentered);
        Err(refusal("the compiler kept it nowhere lately; try a register, as in `origin $a0`")
            .into())
    }

    fn undo_until_held(&mut self, text: &str) -> Moved<Option<Holder>> {
        let level = self.cursor.frame;
        let frames = self.look().frames(level + 1);
        let Some((own, callees)) = frames.split_last() else { return Ok(None) };
        if let Some(callee) = callees.iter().rposition(|frame| !frame.inlined) {
            self.leave_frame(callee, Direction::Backward)?;
        }
        for _ in 0..MOST_UNDONE {
            self.cursor.unentered = 0;
            let frames = self.look().frames_at_pc();
            if frames.last().map(|frame| frame.cfa) != Some(own.cfa) {
                break;
            }
            if let Some(level) = frames.iter().position(|frame| frame.function == own.function) {
                self.cursor.frame = level;
                if let Some(holder) = self.holder_of(text) {
                    return Ok(Some(holder));
                }
            }
            if self.modes.active().tick() == self.modes.active().start() {
                break;
            }
            self.step_over(Direction::Backward)?;
        }
        Ok(None)
    }

    fn holder_of(&mut self, text: &str) -> Option<Holder> {
        let value = self.look().evaluate(text).ok()?;
        let length = value.ty.size().max(1);
        match &value.place {
            Place::Register { name, .. }
                if self.cursor.frame < self.look().frames_at_pc().len().max(1) =>
            {
                let slot = self.code.registers.named(name)?.slot()?;
                Some(Holder::Register { slot, offset: 0, length })
            }
            // A whole register stands for its first lane.
            Place::Vector { register, offset, .. } => {
                let length = match &value.ty {
                    Type::Array { element, .. } => element.size(),
                    _ => length,
                };
                let slot =
                    self.code.model.vector_register(*register).get(*offset as usize / 8)?.slot;
                Some(Holder::Register { slot, offset: offset % 8, length })
            }
            Place::Memory { address, .. } => {
                Some(Holder::Memory { address: address.as_u64()?, length })
            }
            _ => None,
        }
    }
}
