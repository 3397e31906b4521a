//! Following a value from the call that read it from a pipe to the call that wrote it there.

use super::Holder;
use super::writer::Writes;
use crate::travel::{Moved, Travel};
use strata_history::{Execution, last_hit};
use strata_machine::{PipePlace, Tick, Triggers, integer_slot};
use strata_platform::{Buffers, CallRole};

/// As in Linux.
const MOST_BUFFERS: u64 = 1024;

/// A call on a pipe that a thread is about to make.
struct Transfer {
    is_write: bool,
    start: PipePlace,
    /// Each buffer's position in the pipe, address and length.
    parts: Vec<(u64, u64, u64)>,
}

impl Transfer {
    fn next_in(execution: &mut dyn Execution) -> Option<Self> {
        let model = execution.machine().model().clone();
        let mut register = |number| execution.hart().term(integer_slot(&model, number)?).as_u64();
        let [descriptor, address, count, number] =
            [register(10)?, register(11)?, register(12)?, register(17)?];
        let (is_write, buffers) = match CallRole::of(number)? {
            CallRole::Sends(buffers) => (true, buffers?),
            CallRole::Receives(buffers) => (false, buffers?),
            _ => return None,
        };
        let (start, word) = (execution.pipe_place(descriptor as u32)?, model.xlen() / 8);
        let mut listed = |index: u64| {
            execution
                .machine()
                .load(address.wrapping_add(index * u64::from(word)), word)
                .ok()?
                .known()
        };
        let (mut parts, mut position) = (Vec::new(), start.position);
        for index in 0..if buffers == Buffers::One { 1 } else { count.min(MOST_BUFFERS) } {
            let (address, length) = match buffers {
                Buffers::One => (address, count),
                Buffers::Listed => (listed(2 * index)?, listed(2 * index + 1)?),
            };
            parts.push((position, address, length));
            position = position.saturating_add(length);
        }
        Some(Self { is_write, start, parts })
    }
}

impl Travel<'_> {
    /// If the next instruction reads `holder` from a pipe, goes back to the call that wrote those bytes
    /// to it, and says where they are there.
    pub(super) fn go_through_pipe(&mut self, holder: Holder) -> Moved<Option<Holder>> {
        let began = self.modes.active().tick();
        let read = Transfer::next_in(self.modes.active()).filter(|it| !it.is_write);
        let (Holder::Memory { address, length }, Some(read)) = (holder, read) else {
            return Ok(None);
        };
        let overlaps = |&&(_, start, size): &&(u64, u64, u64)| {
            start < address.saturating_add(length) && address < start.saturating_add(size)
        };
        let Some(&(first, start, _)) = read.parts.iter().find(overlaps) else { return Ok(None) };
        let position = first + address.saturating_sub(start);
        let source = |execution: &mut dyn Execution| {
            let written = Transfer::next_in(execution)
                .filter(|it| it.is_write && it.start.pipe == read.start.pipe)?;
            written.parts.into_iter().find_map(|(first, start, size)| {
                let offset = position.checked_sub(first).filter(|&offset| offset < size)?;
                Some(Holder::Memory {
                    address: start.wrapping_add(offset),
                    length: length.min(size - offset),
                })
            })
        };
        let writes = CallRole::numbers(|role| matches!(role, CallRole::Sends(Some(_))));
        let calls = &mut Writes {
            triggers: Triggers { system_calls: Some(writes), ..Triggers::default() },
            wanted: |execution: &mut dyn Execution| source(execution).is_some(),
        };
        let found = last_hit(self.modes.active(), Tick(0), calls, self.control)?;
        if !self.is_hit(found)? {
            return self.seek(began).map(|()| None);
        }
        self.learn_of_new_code();
        Ok(source(self.modes.active()))
    }
}
