//! What unwinding needs of a stopped program. Registers have their DWARF numbers: 0 to 31 for `x0` to
//! `x31`, 32 to 63 for `f0` to `f31`.

const RA: u16 = 1;
pub(crate) const SP: u16 = 2;

/// A stopped program.
pub trait Target {
    fn pc(&mut self) -> u64;

    /// Absent if the value is symbolic or unavailable.
    fn register(&mut self, dwarf: u16) -> Option<u64>;

    fn read(&mut self, address: u64, out: &mut [u8]) -> bool;

    /// Where the thread has the variables of the library that is loaded with this bias.
    fn thread_storage(&mut self, _bias: u64) -> Option<u64> {
        None
    }

    /// How to leave the frame at `pc`, which has no call-frame information. `function` is the code of
    /// the symbol around it.
    fn frame_rule(
        &mut self,
        _pc: u64,
        _function: Option<std::ops::Range<u64>>,
    ) -> Option<FrameRule> {
        None
    }

    /// The trap that the frame at `pc`, with this stack pointer, is the handler of.
    fn interruption(&mut self, _pc: u64, _stack: u64) -> Option<Interruption> {
        None
    }
}

/// What a hart was doing when it took a trap.
#[derive(Clone, Debug)]
pub struct Interruption {
    /// What a backtrace calls the trap.
    pub label: String,
    pub pc: u64,
    /// `x0` to `x31`.
    pub registers: [u64; 32],
}

/// How to get from a frame to its caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameRule {
    /// The canonical frame address is this register plus `offset`.
    pub base: u16,
    pub offset: i64,
    /// The registers that are in memory, at offsets from the canonical frame address.
    pub saved: Vec<(u16, i64)>,
    /// The registers that are in another register, or lost.
    pub moved: Vec<(u16, Option<u16>)>,
    pub return_column: u16,
}

impl FrameRule {
    /// The return column of a signal frame, whose caller was interrupted and made no call.
    pub const INTERRUPTED_PC: u16 = 64;

    /// A function that has not touched the stack.
    pub fn leaf() -> Self {
        Self { base: SP, offset: 0, saved: Vec::new(), moved: Vec::new(), return_column: RA }
    }
}
