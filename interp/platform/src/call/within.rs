//! A call on a real target, which has only so much RAM and no way to map more.

use super::process::{STACK_BYTES, THREAD_CONTROL_BYTES};
use super::{CallLayout, EntryState};
use crate::{Call, LaunchError};
use std::ops::Range;
use strata_program::Program;
use strata_term::Term;

const ALIGNMENT: u64 = 64;
const LEAST_STACK: u64 = 256;

impl CallLayout {
    /// The layout for given arguments, with all but the program itself in `room`.
    pub fn within(program: &Program, call: &Call, room: Range<u64>) -> Result<Self, LaunchError> {
        let mut layout = Self::unlinked(program, call)?;
        let mut next = room.start;
        let mut claim = |size: u64| {
            let start = next.saturating_add(ALIGNMENT - 1) & !(ALIGNMENT - 1);
            next = start.saturating_add(size);
            start
        };
        layout.return_address = claim(ALIGNMENT);
        // The image ends with thread storage and then the buffers.
        let storage = layout.image.len() - layout.buffers.len() - 1;
        if program.tls.is_none() {
            layout.image[storage] = strata_program::Segment::data(0, Vec::new());
        }
        for segment in &mut layout.image[storage..] {
            segment.address = claim(segment.size);
            segment.physical = segment.address;
        }
        layout.thread_pointer =
            program.tls.map_or(0, |_| layout.image[storage].address + THREAD_CONTROL_BYTES);
        for (buffer, segment) in layout.buffers.iter_mut().zip(&layout.image[storage + 1..]) {
            buffer.address = segment.address;
            layout.arguments[buffer.parameter] =
                Term::word(segment.address).truncate(layout.arguments[buffer.parameter].width());
        }
        let passed = layout.given_state().stack.len() as u64 * 8 + ALIGNMENT;
        let bottom = claim(0);
        if room.end.saturating_sub(bottom) < passed + LEAST_STACK {
            return Err(LaunchError::NoRoom {
                file: program.name.clone(),
                what: "a stack in the target's RAM",
            });
        }
        layout.stack = bottom.max(room.end.saturating_sub(STACK_BYTES))..room.end;
        layout.stack_pointer = (room.end - passed) & !15;
        Ok(layout)
    }

    /// What the caller sets up, for the arguments that the layout was made for.
    pub fn given_state(&self) -> EntryState {
        self.entry_state(&self.arguments)
    }
}
