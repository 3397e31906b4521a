//! Turns a trap into a signal, with a cause that a person can act on.

use crate::linux::errno::{Outcome, stuck};
use crate::linux::kernel::{Kernel, pack};
use crate::linux::tables::Signal;
use crate::traps::{self, describe_trap};
use libc::{SIGBUS, SIGILL, SIGSEGV, SIGTRAP};
use strata_isa::Ending;
use strata_machine::{Halt, MemoryError, Trap, Use};

const SEGV_MAPERR: i32 = 1;
const SEGV_ACCERR: i32 = 2;
/// `ILL_ILLOPC`, `TRAP_BRKPT` and `BUS_ADRALN` alike.
const FIRST_CODE: i32 = 1;
/// How far below the stack an access is taken for its overflow.
const STACK_GUARD: u64 = 1 << 20;
const WIDEST_ACCESS: u64 = 8;

impl Kernel<'_, '_> {
    pub fn fault(&mut self, trap: Trap) -> Outcome<()> {
        if Some(self.pc()) == self.system().return_address {
            return Err(Halt::Returned.into());
        }
        let signal = match trap.cause {
            traps::ILLEGAL_INSTRUCTION => {
                self.fault_at(SIGILL, FIRST_CODE, self.pc(), self.explain_illegal())
            }
            traps::BREAKPOINT => self.fault_at(
                SIGTRAP,
                FIRST_CODE,
                self.pc(),
                "it ran a breakpoint instruction".to_owned(),
            ),
            traps::FETCH_MISALIGNED | traps::LOAD_MISALIGNED | traps::STORE_MISALIGNED => {
                self.fault_at(SIGBUS, FIRST_CODE, trap.value, describe_trap(trap))
            }
            traps::FETCH_FAULT | traps::FETCH_PAGE_FAULT => {
                self.bad_access(trap.value, Use::Execute)?
            }
            traps::LOAD_FAULT
            | traps::LOAD_PAGE_FAULT
            | traps::STORE_FAULT
            | traps::STORE_PAGE_FAULT
                if self.grow_to(trap.value)? =>
            {
                return self.leave();
            }
            traps::LOAD_FAULT | traps::LOAD_PAGE_FAULT => self.bad_access(trap.value, Use::Read)?,
            traps::STORE_FAULT | traps::STORE_PAGE_FAULT => {
                self.bad_access(trap.value, Use::Write)?
            }
            _ => return Err(Halt::Trap(trap).into()),
        };
        self.deliver(signal)?;
        self.leave()
    }

    fn fault_at(&self, number: i32, code: i32, address: u64, cause: String) -> Signal {
        Signal::new(number, code, pack([(address, self.word())]), cause)
    }

    fn bad_access(&self, address: u64, wanted: Use) -> Outcome<Signal> {
        let (access, right) = match wanted {
            Use::Execute => ("jump to", "executable"),
            Use::Read => ("load from", "readable"),
            Use::Write => ("store to", "writable"),
        };
        let (memory, mut undefined) = (self.memory(), self.system().undefined.iter());
        if let Some((_, _, name)) =
            undefined.find(|(start, size, _)| address.wrapping_sub(*start) < *size)
        {
            return Err(stuck(format!(
                "{access} {address:#x}: it stands for `{name}`, which the file does not define"
            )));
        }
        let is_named = |address: u64, name| {
            memory.region_at(address).is_some_and(|region| &*region.name == name)
        };
        let (number, code, why) = match memory.check(address, WIDEST_ACCESS, wanted) {
            Err(MemoryError::Absent { .. }) => {
                (SIGBUS, libc::BUS_ADRERR, "past the end of its file".to_owned())
            }
            _ if memory.region_at(address).is_some() => {
                (SIGSEGV, SEGV_ACCERR, format!("not {right}"))
            }
            _ if is_named(address.wrapping_add(STACK_GUARD), "[stack]") => {
                (SIGSEGV, SEGV_MAPERR, "not mapped: the stack has overflowed".to_owned())
            }
            _ if (1..=WIDEST_ACCESS)
                .any(|back| is_named(address.wrapping_sub(back), "[buffer]")) =>
            {
                (SIGSEGV, SEGV_MAPERR, "not mapped: it is past the end of a buffer".to_owned())
            }
            _ => (SIGSEGV, SEGV_MAPERR, "not mapped".to_owned()),
        };
        Ok(self.fault_at(number, code, address, format!("{access} {address:#x}, which is {why}")))
    }

    fn explain_illegal(&self) -> String {
        let (model, pc) = (self.guest.model, self.pc());
        let fetch = |bytes| self.guest.machine.memory.peek_value(pc, bytes).ok();
        let Some(word) = fetch(2)
            .and_then(|first| model.instruction_length(first as u16).ok())
            .and_then(|length| fetch(length.min(4).into()))
        else {
            return "illegal instruction".to_owned();
        };
        match model.disassemble(word as u32) {
            Ok(text) if model.awaits_vector_type(&self.guest.machine.hart, word as u32) => {
                format!("`{text}` is illegal until a vsetvl has chosen a supported type")
            }
            Ok(text) if self.is_legal_in_machine_mode(word as u32) => format!(
                "`{text}` is a privileged instruction; if this is firmware, run it with --platform bare"
            ),
            _ => format!(
                "illegal instruction {word:#x}, says the model {} {}",
                model.name(),
                model.version()
            ),
        }
    }

    /// Asks the model, so that no list of privileged instructions is needed.
    fn is_legal_in_machine_mode(&self, word: u32) -> bool {
        let mut hart = self.guest.machine.hart.clone();
        self.guest.model.set_privilege(&mut hart, 3).is_ok()
            && self.guest.model.try_alone(&hart, word) != Ending::Traps(traps::ILLEGAL_INSTRUCTION)
    }
}
