//! How a bare program marks a call of its debugger, by "RISC-V Semihosting", version 1.0.

/// The words before and after the breakpoint instruction. Both do nothing.
const MARKS: [(i64, u64); 2] = [(-4, 0x01f0_1013), (4, 0x4070_5013)];

/// Whether the breakpoint instruction at `pc` is such a call. `word_at` reads 32 bits.
pub fn is_semihosting_call(pc: u64, word_at: impl Fn(u64) -> Option<u64>) -> bool {
    MARKS.iter().all(|&(offset, mark)| word_at(pc.wrapping_add_signed(offset)) == Some(mark))
}
