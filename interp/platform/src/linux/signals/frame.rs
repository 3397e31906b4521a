//! The frame that a handler finds on its stack: a `siginfo_t`, then a `ucontext_t`.

use super::actions::Disposition;
use super::record::Shown;
use super::record::{SIGINFO_BYTES, bit};
use super::vectors::{HEADER_BYTES, state_bytes};
use crate::linux::errno::{Failure, Outcome};
use crate::linux::kernel::{A0, Kernel, RA, SP, field, pack};
use crate::linux::stack::trampoline_address;
use crate::linux::table::pair;
use crate::linux::tables::{Action, Signal};
use strata_isa::vectors::VSTART;
use strata_isa::{Hart, Model, SlotKind};
use strata_machine::wire::{Effect, Register};
use strata_program::FrameRule;

/// The size of the union of float states, and the place of `fcsr` in the one for doubles.
const FLOAT_STATE_BYTES: u64 = 528;
const FCSR_OFFSET: u64 = 256;
const FCSR: u16 = 3;

/// Offsets from the start of the frame.
struct Layout {
    word: u64,
    mask: u64,
    /// The pc, then `x1` to `x31`.
    integers: u64,
    floats: u64,
    size: u64,
}

impl Layout {
    fn new(xlen: u32) -> Self {
        let word = u64::from(xlen / 8);
        let mask = SIGINFO_BYTES + 5 * word;
        let integers = (mask + 128).next_multiple_of(16);
        let floats = integers + 32 * word;
        Self { word, mask, integers, floats, size: floats + FLOAT_STATE_BYTES }
    }
}

pub(in crate::linux) fn float_status_of(model: &Model, hart: &Hart) -> Option<u64> {
    model.csr("fcsr")?;
    model.read_csr(hart, FCSR).ok()?.as_u64()
}

/// `AT_MINSIGSTKSZ`.
pub(in crate::linux) fn largest_frame(model: &Model) -> u64 {
    (Layout::new(model.xlen()).size + state_bytes(model)).next_multiple_of(16)
}

/// How to unwind from the trampoline to the code that was interrupted.
pub(crate) fn signal_frame_rule(xlen: u32) -> FrameRule {
    let layout = Layout::new(xlen);
    let integers = (0..32).map(|number| {
        (
            if number == 0 { FrameRule::INTERRUPTED_PC } else { number },
            layout.integers + u64::from(number) * layout.word,
        )
    });
    let floats = (0..32).map(|number| (32 + number, layout.floats + u64::from(number) * 8));
    let saved = integers.chain(floats).map(|(column, offset)| (column, offset as i64)).collect();
    FrameRule { saved, return_column: FrameRule::INTERRUPTED_PC, ..FrameRule::leaf() }
}

impl Kernel<'_, '_> {
    /// Enters the handler, or ends the process if it has none that may run.
    pub(super) fn deliver(&mut self, signal: Signal) -> Outcome<()> {
        let (pid, number, mask) = (self.pid(), signal.number, self.mask_of(self.hart()));
        let action = match self.disposition(pid, number.into()) {
            Disposition::Handle(action) if mask.blocked & bit(number) == 0 => action,
            _ => return self.end_by_signal(pid, signal),
        };
        match self.push_frame(&signal, action, mask.suspended.unwrap_or(mask.blocked)) {
            Err(Failure::Errno(_)) => {
                let cause = format!("{}, and the stack has no room for the handler", signal.cause);
                return self
                    .end_by_signal(pid, Signal { number: libc::SIGSEGV as u8, cause, ..signal });
            }
            pushed => pushed?,
        }
        let has = |flag: i32| action.flags as i32 & flag != 0;
        self.set_mask(
            mask.blocked | action.mask | if has(libc::SA_NODEFER) { 0 } else { bit(number) },
            None,
        );
        if has(libc::SA_RESETHAND) {
            self.tables.actions.remove(pair(pid, number.into()));
        }
        Ok(())
    }

    /// `mask` is what is blocked again when the handler returns.
    fn push_frame(&mut self, signal: &Signal, action: Action, mask: u64) -> Outcome<()> {
        let (layout, pointer, thread) =
            (Layout::new(self.xlen()), self.register(SP), self.thread());
        let switches =
            action.flags & libc::SA_ONSTACK as u64 != 0 && !thread.is_on_alternate_stack(pointer);
        let top = thread
            .alternate_stack
            .filter(|_| switches)
            .map_or(pointer, |(base, size)| base.wrapping_add(size));
        let has_vectors = self.has_used_vectors();
        let size = if has_vectors { largest_frame(self.guest.model) } else { layout.size };
        let frame = top.wrapping_sub(size) & !15;

        let header =
            [0, 0].into_iter().chain(super::actions::describe_alternate_stack(thread, pointer));
        let integers =
            (0..32).map(|number| if number == 0 { self.pc() } else { self.register(number) });
        let mut context = pack(
            (header.map(|value| (value, layout.word)))
                .chain([(mask, layout.integers - layout.mask)])
                .chain(integers.map(|value| (value, layout.word)))
                .chain((0..32).map(|number| (self.slot(SlotKind::Float(number)), 8)))
                .chain([(self.float_status().unwrap_or(0), FLOAT_STATE_BYTES - FCSR_OFFSET)]),
        );
        if has_vectors {
            context.truncate(context.len() - HEADER_BYTES as usize);
            context.extend(self.vector_state(frame.wrapping_add(layout.size - HEADER_BYTES)));
        }
        self.write_bytes(frame, [signal.information(layout.word), context].concat())?;

        self.defer(Effect::Handler(signal.number));
        let arguments =
            [(A0, signal.number.into()), (A0 + 1, frame), (A0 + 2, frame + SIGINFO_BYTES)];
        for (register, value) in
            [(RA, trampoline_address(self.xlen())), (SP, frame)].into_iter().chain(arguments)
        {
            self.set_register(register, value);
        }
        if has_vectors {
            // The handler does not go on with a load or store that trapped.
            self.restore_csr(VSTART, 0);
        }
        self.set_pc(action.handler & !1);
        Ok(())
    }

    /// `rt_sigreturn`.
    pub fn return_from_signal(&mut self) -> Outcome {
        let layout = Layout::new(self.xlen());
        let pointer = self.register(SP);
        let frame = self.read_bytes(pointer, layout.size).and_then(|frame| {
            self.restore_vectors(pointer.wrapping_add(layout.size - HEADER_BYTES)).map(|()| frame)
        });
        let frame = match frame {
            Err(Failure::Errno(_)) => {
                let cause = "a signal handler returned with a bad stack pointer";
                self.end_by_signal(self.pid(), Signal::new(libc::SIGSEGV, 0, Vec::new(), cause))?;
                return Err(Failure::NoResult);
            }
            frame => frame?,
        };
        self.set_mask(field(&frame, layout.mask, 8), None);
        let integer = |number: u8| {
            field(&frame, layout.integers + u64::from(number) * layout.word, layout.word)
        };
        self.set_pc(integer(0) & !1);
        (1..32)
            .for_each(|number| self.restore_register(Register::Integer(number), integer(number)));
        for number in 0..32 {
            self.restore_register(
                Register::Float(number),
                field(&frame, layout.floats + u64::from(number) * 8, 8),
            );
        }
        self.set_float_status(field(&frame, layout.floats + FCSR_OFFSET, 4));
        Err(Failure::NoResult)
    }

    fn float_status(&self) -> Option<u64> {
        float_status_of(self.guest.model, &self.guest.machine.hart)
    }

    pub fn set_float_status(&mut self, value: u64) {
        if self.float_status().is_some_and(|present| present != value) {
            self.defer(Effect::Register(Register::Csr(FCSR), value));
        }
    }
}
