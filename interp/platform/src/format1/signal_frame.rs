//! The frame that a handler finds on its stack: a `siginfo_t`, then a `ucontext_t`.

use super::errno::{Failure, Outcome};
use super::kernel::{A0, Kernel, RA, SP, field, pack};
use super::mappings::address_limit;
use super::signals::{Action, SA_ONSTACK, SIGINFO_BYTES, SIGSEGV, Signal};
use strata_isa::SlotKind;
use strata_machine::{Halt, PAGE_SIZE};

/// The size of the union of float states, and the place of `fcsr` in the one for doubles.
const FLOAT_STATE_BYTES: u64 = 528;
const FCSR_OFFSET: u64 = 256;

fn trampoline_address(xlen: u32) -> u64 {
    address_limit(xlen) - PAGE_SIZE
}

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

impl Kernel<'_, '_> {
    /// `mask` is what is blocked again when the handler returns.
    pub fn push_frame(&mut self, signal: &Signal, action: Action, mask: u64) -> Outcome<()> {
        let (layout, pointer, signals) =
            (Layout::new(self.xlen()), self.register(SP), &self.process.signals);
        let switches = action.flags & SA_ONSTACK != 0 && !signals.is_on_alternate_stack(pointer);
        let top = signals
            .alternate_stack
            .filter(|_| switches)
            .map_or(pointer, |(base, size)| base.wrapping_add(size));
        let frame = top.wrapping_sub(layout.size) & !15;

        let header = [0, 0]
            .into_iter()
            .chain(signals.describe_alternate_stack(pointer))
            .map(|value| (value, layout.word));
        let integers = (0..32).map(|number| {
            (if number == 0 { self.pc() } else { self.register(number) }, layout.word)
        });
        let floats = (0..32).map(|number| (self.slot(SlotKind::Float(number)), 8));
        let status = (self.float_status()?, FLOAT_STATE_BYTES - FCSR_OFFSET);
        let context = pack(
            header
                .chain([(mask, layout.integers - layout.mask)])
                .chain(integers)
                .chain(floats)
                .chain([status]),
        );
        self.write_bytes(frame, &[signal.information(layout.word), context].concat())?;

        let arguments =
            [(A0, signal.number.into()), (A0 + 1, frame), (A0 + 2, frame + SIGINFO_BYTES)];
        for (register, value) in
            [(RA, trampoline_address(self.xlen())), (SP, frame)].into_iter().chain(arguments)
        {
            self.set_register(register, value);
        }
        self.set_pc(action.handler & !1);
        Ok(())
    }

    /// `rt_sigreturn`. Its result is the interrupted code's `a0`.
    pub fn return_from_signal(&mut self) -> Outcome {
        let layout = Layout::new(self.xlen());
        let frame =
            self.read_bytes(self.register(SP), layout.size).map_err(|failure| match failure {
                Failure::Errno(_) => Signal {
                    number: SIGSEGV,
                    code: 0,
                    fields: Vec::new(),
                    cause: "a signal handler returned with a bad stack pointer".to_owned(),
                }
                .fatal()
                .into(),
                halt => halt,
            })?;
        self.process.signals.block(field(&frame, layout.mask, 8));
        self.set_pc(field(&frame, layout.integers, layout.word) & !1);
        for number in 0..32 {
            self.set_register(
                number,
                field(&frame, layout.integers + u64::from(number) * layout.word, layout.word),
            );
            self.set_slot(
                SlotKind::Float(number),
                field(&frame, layout.floats + u64::from(number) * 8, 8),
            );
        }
        if let Some(fcsr) = self.guest.model.csr("fcsr") {
            self.guest
                .model
                .write_csr(
                    &mut self.guest.machine.hart,
                    fcsr.number,
                    field(&frame, layout.floats + FCSR_OFFSET, 4),
                )
                .map_err(model_failed)?;
        }
        Ok(self.register(A0))
    }

    fn float_status(&self) -> Outcome {
        let Some(fcsr) = self.guest.model.csr("fcsr") else { return Ok(0) };
        Ok(self
            .guest
            .model
            .read_csr(&self.guest.machine.hart, fcsr.number)
            .map_err(model_failed)?
            .as_u64()
            .unwrap_or(0))
    }
}

fn model_failed(error: strata_isa::SailError) -> Halt {
    Halt::Model { message: error.to_string() }
}
