//! RISC-V's conventions: the roles that the psABI gives to registers and jumps, and the numbers
//! that the privileged specification gives to traps.

use crate::{Model, Slot, SlotKind, Summary};
use strata_term::Op;

/// Integer registers, by number. DWARF numbers them in the same way.
pub const RA: u8 = 1;
pub const SP: u8 = 2;
/// The other link register, through which millicode returns.
pub const T0: u8 = 5;
pub const A0: u8 = 10;
/// The number of a system call.
pub const A7: u8 = 17;

/// Registers by the names that a model gives them.
pub mod name {
    pub const RA: &str = "ra";
    pub const SP: &str = "sp";
    pub const GP: &str = "gp";
    pub const TP: &str = "tp";
    /// They hold the same in every function.
    pub const FIXED: [&str; 3] = ["zero", GP, TP];
    /// The first two also hold results.
    pub const ARGUMENTS: [&str; 8] = ["a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7"];

    /// Whether a callee may leave anything in the integer or float register of this name.
    pub fn is_scratch(name: &str) -> bool {
        name != TP && name.strip_prefix('f').unwrap_or(name).starts_with(['a', 't'])
    }
}

pub mod cause {
    pub const FETCH_MISALIGNED: u64 = 0;
    pub const FETCH_FAULT: u64 = 1;
    pub const ILLEGAL_INSTRUCTION: u64 = 2;
    pub const BREAKPOINT: u64 = 3;
    pub const LOAD_MISALIGNED: u64 = 4;
    pub const LOAD_FAULT: u64 = 5;
    pub const STORE_MISALIGNED: u64 = 6;
    pub const STORE_FAULT: u64 = 7;
    /// `ecall` in user mode: a system call.
    pub const USER_CALL: u64 = 8;
    pub const FETCH_PAGE_FAULT: u64 = 12;
    pub const LOAD_PAGE_FAULT: u64 = 13;
    pub const STORE_PAGE_FAULT: u64 = 15;
}

/// What an instruction does to the call stack. It is a convention, so no verdict may rest on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// A jump that leaves the next address in `ra`.
    Call,
    /// The same with `t0`. Millicode saves registers for its caller, and returns with another `sp`.
    MillicodeCall,
    /// A jump through one of those that saves no address.
    Return,
    Other,
}

impl Flow {
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call | Self::MillicodeCall)
    }
}

pub fn flow(model: &Model, summary: &Summary) -> Flow {
    let pc = model.slot_info(model.pc()).leaf;
    let following = pc.add(pc.like(summary.length.into()));
    if summary.next_pc == following {
        return Flow::Other;
    }
    let kind = |slot| model.slot_info(slot).kind;
    let link = summary.writes.iter().find(|(_, value)| *value == following);
    let is_link = |op| matches!(op, Op::Register(slot) if matches!(kind(Slot(slot)), SlotKind::Integer(RA | T0)));
    match link.map(|&(slot, _)| kind(slot)) {
        Some(SlotKind::Integer(RA)) => Flow::Call,
        Some(SlotKind::Integer(T0)) => Flow::MillicodeCall,
        None if matches!(summary.next_pc.leaves()[..], [leaf] if is_link(leaf.op())) => {
            Flow::Return
        }
        _ => Flow::Other,
    }
}
