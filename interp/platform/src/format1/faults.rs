//! Turns a trap into a signal, with a cause that a person can act on.

use super::kernel::{Kernel, pack};
use super::signals::{SIGBUS, SIGILL, SIGSEGV, SIGTRAP, Signal};
use crate::traps::{self, describe_trap};
use strata_isa::Ending;
use strata_machine::{Halt, Trap};

const SEGV_MAPERR: i32 = 1;
const SEGV_ACCERR: i32 = 2;
/// `ILL_ILLOPC`, `TRAP_BRKPT` and `BUS_ADRALN` alike.
const FIRST_CODE: i32 = 1;
/// How far below the stack an access is taken for its overflow.
const STACK_GUARD: u64 = 1 << 20;

impl Kernel<'_, '_> {
    pub fn fault(&mut self, trap: Trap) -> Result<(), Halt> {
        let (number, code, address, cause) = match trap.cause {
            traps::ILLEGAL_INSTRUCTION => (SIGILL, FIRST_CODE, self.pc(), self.explain_illegal()),
            traps::BREAKPOINT => {
                (SIGTRAP, FIRST_CODE, self.pc(), "it ran a breakpoint instruction".to_owned())
            }
            traps::FETCH_MISALIGNED | traps::LOAD_MISALIGNED | traps::STORE_MISALIGNED => {
                (SIGBUS, FIRST_CODE, trap.value, describe_trap(trap))
            }
            traps::FETCH_FAULT | traps::FETCH_PAGE_FAULT => {
                self.bad_access(trap.value, "jump to", "executable")
            }
            traps::LOAD_FAULT | traps::LOAD_PAGE_FAULT => {
                self.bad_access(trap.value, "load from", "readable")
            }
            traps::STORE_FAULT | traps::STORE_PAGE_FAULT => {
                self.bad_access(trap.value, "store to", "writable")
            }
            _ => return Err(Halt::Trap(trap)),
        };
        self.deliver(Signal { number, code, fields: pack([(address, self.word())]), cause })
    }

    fn bad_access(&self, address: u64, access: &str, right: &str) -> (u8, i32, u64, String) {
        let memory = &self.guest.machine.memory;
        if memory.region_at(address).is_some() {
            return (
                SIGSEGV,
                SEGV_ACCERR,
                address,
                format!("{access} {address:#x}, which is not {right}"),
            );
        }
        let is_named = |address: u64, name| {
            memory.region_at(address).is_some_and(|region| &*region.name == name)
        };
        let remark =
            match self.process.identity.missing.iter().find(|(stand_in, _)| *stand_in == address) {
                Some((_, name)) => {
                    format!(": it stands for `{name}`, which the file does not define")
                }
                None if is_named(address.wrapping_add(STACK_GUARD), "[stack]") => {
                    ": the stack has overflowed".to_owned()
                }
                None if (1..=8).any(|back| is_named(address.wrapping_sub(back), "[buffer]")) => {
                    ": it is past the end of a buffer".to_owned()
                }
                None => String::new(),
            };
        (
            SIGSEGV,
            SEGV_MAPERR,
            address,
            format!("{access} {address:#x}, which is not mapped{remark}"),
        )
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
