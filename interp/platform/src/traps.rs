//! The causes of traps, as the privileged specification numbers them.

use strata_machine::Trap;

pub(crate) const FETCH_MISALIGNED: u64 = 0;
pub(crate) const FETCH_FAULT: u64 = 1;
pub(crate) const ILLEGAL_INSTRUCTION: u64 = 2;
pub(crate) const BREAKPOINT: u64 = 3;
pub(crate) const LOAD_MISALIGNED: u64 = 4;
pub(crate) const LOAD_FAULT: u64 = 5;
pub(crate) const STORE_MISALIGNED: u64 = 6;
pub(crate) const STORE_FAULT: u64 = 7;
pub(crate) const USER_CALL: u64 = 8;
pub(crate) const FETCH_PAGE_FAULT: u64 = 12;
pub(crate) const LOAD_PAGE_FAULT: u64 = 13;
pub(crate) const STORE_PAGE_FAULT: u64 = 15;

/// Such as `load access fault at 0x10`.
pub fn describe_trap(trap: Trap) -> String {
    let name = strata_isa::trap_name(trap.cause);
    match trap.cause {
        FETCH_MISALIGNED
        | FETCH_FAULT
        | LOAD_MISALIGNED..=STORE_FAULT
        | FETCH_PAGE_FAULT..=STORE_PAGE_FAULT => format!("{name} at {:#x}", trap.value),
        _ => name,
    }
}
