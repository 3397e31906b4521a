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
const MACHINE_CALL: u64 = 11;
pub(crate) const FETCH_PAGE_FAULT: u64 = 12;
pub(crate) const LOAD_PAGE_FAULT: u64 = 13;
pub(crate) const STORE_PAGE_FAULT: u64 = 15;

pub(crate) fn is_interrupt(trap: Trap) -> bool {
    trap.cause >> 63 == 1
}

/// Such as `load access fault at 0x10`.
pub fn describe_trap(trap: Trap) -> String {
    let at_address = match trap.cause {
        FETCH_MISALIGNED => "misaligned jump",
        FETCH_FAULT => "instruction access fault",
        LOAD_MISALIGNED => "misaligned load",
        LOAD_FAULT => "load access fault",
        STORE_MISALIGNED => "misaligned store or atomic",
        STORE_FAULT => "store access fault",
        FETCH_PAGE_FAULT => "instruction page fault",
        LOAD_PAGE_FAULT => "load page fault",
        STORE_PAGE_FAULT => "store page fault",
        ILLEGAL_INSTRUCTION => return "illegal instruction".to_owned(),
        BREAKPOINT => return "breakpoint".to_owned(),
        USER_CALL..=MACHINE_CALL => return "environment call".to_owned(),
        cause if is_interrupt(trap) => return format!("interrupt {}", cause << 1 >> 1),
        cause => return format!("exception {cause}"),
    };
    format!("{at_address} at {:#x}", trap.value)
}
