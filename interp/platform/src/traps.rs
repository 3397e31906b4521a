//! Traps in words.

pub(crate) use strata_isa::abi::cause::*;
use strata_machine::Trap;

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
