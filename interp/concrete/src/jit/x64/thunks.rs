//! The code that all blocks share: the way in, the way out, and the ways to ask Rust for help.
//!
//! Compiled code has a stack of its own. A guest's call pushes the guest's return address and then
//! makes a host call, so that the host predicts the return. The stack is emptied at each way out.

use super::assembler::Alu::{Add, And, Compare, Sub};
use super::assembler::Width::{Full, Half};
use super::assembler::*;
use super::float::{FIRST_COPY, between_banks};
use crate::jit::frame::cell;
use crate::jit::template::Class;
use strata_machine::PAGE_SIZE;

/// The host registers that hold guest registers, the most valuable first.
pub const PINS: [Reg; 10] =
    [Reg(3), RSI, RDI, Reg(8), Reg(9), Reg(10), Reg(11), Reg(12), Reg(13), Reg(14)];
const KEPT_FOR_CALLER: [Reg; 6] = [Reg(3), FRAME, Reg(12), Reg(13), Reg(14), FUEL];
const CLOBBERED_BY_CALLEE: [Reg; 6] = [RSI, RDI, Reg(8), Reg(9), Reg(10), Reg(11)];
/// Pairs of a guest address and the code for it.
pub const JUMPS: usize = 1 << 16;
/// Beside the size of an access that missed: the block holds other host addresses.
pub const HOLDS_ADDRESSES: u32 = 1 << 15;
pub const IS_SPAN: u32 = 1 << 14;

/// The Rust functions that compiled code calls.
pub struct Helpers {
    pub reach: u64,
    pub soft_float: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Thunks {
    /// A C function of the frame, the fuel, the code and the top of the stack. It gives the number
    /// of the exit, and the fuel that is left.
    pub enter: u32,
    /// With the number of the exit in `RCX`.
    pub leave: u32,
    /// Leaves by exit 0, for the guest address in `RAX`.
    pub not_found: u32,
    /// The same by exit 1.
    pub changed: u32,
    /// Goes to the guest address in `RAX`.
    pub look_up: u32,
    /// For each class. It takes the index in `RAX`, the size in `RCX` and the address less its tag
    /// in `RDX`, where it leaves the host address. If there is none, it sets the zero flag.
    pub miss: [u32; 3],
    /// It takes the number of the operation in `RCX`, and gives the result and, in `RDX`, the flags.
    pub soft_float: u32,
}

/// Gives the place that holds the code for the guest address in `RAX`, or leaves for `not_found`.
pub fn look_up(code: &mut Assembler, not_found: u32) -> Rm {
    let entry = |offset| Rm::Memory { base: RDX, index: Some((RCX, 3)), offset };
    code.extend(RCX, RAX, 4, false);
    code.alu_constant(Half, And, RCX, 2 * (JUMPS as i32 - 1));
    code.load(RDX, in_frame(cell::JUMP_TABLE));
    code.alu(Full, Compare, RAX, entry(0));
    code.jump_if(Condition::UNEQUAL, not_found);
    entry(8)
}

impl Thunks {
    /// `pinned` is the cell for each of the first pins, and `base` the address of the arena.
    pub fn write(
        code: &mut Assembler,
        pinned: &[u16],
        pc: u16,
        base: u64,
        helpers: &Helpers,
    ) -> Self {
        let pins = || PINS.into_iter().zip(pinned.iter().map(|&cell| in_frame(cell.into())));
        let not_found = code.here();
        code.constant(RCX, 0);
        let with_address = code.here();
        code.store(in_frame(pc.into()), RAX);
        let leave = code.here();
        pins().for_each(|(reg, cell)| code.store(cell, reg));
        code.load(RSP, in_frame(cell::HOST_STACK));
        code.load(RAX, RCX);
        code.load(RDX, FUEL);
        KEPT_FOR_CALLER.into_iter().rev().for_each(|reg| code.pop(reg));
        code.return_dropping(0);

        let changed = code.here();
        code.constant(RCX, 1);
        code.jump(with_address);

        let enter = code.here();
        KEPT_FOR_CALLER.into_iter().for_each(|reg| code.push(reg));
        code.address(FRAME, at(RDI, 8 * FRAME_BIAS as i32));
        code.store(in_frame(cell::HOST_STACK), RSP);
        code.load(RSP, RCX);
        code.load(FUEL, RSI);
        pins().for_each(|(reg, cell)| code.load(reg, cell));
        // What a return finds when there has been no call.
        for word in [u64::MAX, base + u64::from(not_found)] {
            code.constant(RAX, word);
            code.push(RAX);
        }
        code.jump_through(RDX);

        let found = code.here();
        let entry = look_up(code, not_found);
        code.jump_through(entry);
        let miss = Class::ALL.map(|class| write_miss(code, class, helpers.reach));

        let soft_float = code.here();
        call_helper(code, helpers.soft_float, |code| code.address(RDX, in_frame(cell::FLOAT_CALL)));
        code.return_dropping(0);
        Self { enter, leave, not_found, changed, look_up: found, miss, soft_float }
    }
}

/// Its arguments are the caller, what was in `RCX`, `RDX`, and then `RCX`.
fn call_helper(code: &mut Assembler, helper: u64, prepare: impl FnOnce(&mut Assembler)) {
    CLOBBERED_BY_CALLEE.into_iter().chain([RAX]).for_each(|reg| code.push(reg));
    code.load(RDI, in_frame(cell::CALLER));
    code.load(RSI, RCX);
    prepare(code);
    // An even number of words, which keeps the stack aligned.
    let (room, copies) = (8 * 16, (FIRST_COPY..16).map(|it| (Reg(it), at(RSP, 8 * i32::from(it)))));
    code.alu_constant(Full, Sub, RSP, room);
    copies.clone().for_each(|(reg, place)| code.vex(between_banks(0x7e, Full), reg, Reg(0), place));
    code.constant(RAX, helper);
    code.call_through(RAX);
    copies.for_each(|(reg, place)| code.vex(between_banks(0x6e, Full), reg, Reg(0), place));
    code.alu_constant(Full, Add, RSP, room);
    [RCX].into_iter().chain(CLOBBERED_BY_CALLEE.into_iter().rev()).for_each(|reg| code.pop(reg));
}

/// An access that crosses a page, or that passes its page's hole by, needs no help.
fn write_miss(code: &mut Assembler, class: Class, helper: u64) -> u32 {
    let start = code.here();
    code.alu(Full, Add, RDX, in_column(cell::tag(class), 0));
    let saved = [RSI, RDI];
    saved.into_iter().for_each(|reg| code.push(reg));
    let restore = |code: &mut Assembler| saved.into_iter().rev().for_each(|reg| code.pop(reg));
    // The access is from offset RSI to offset RDI.
    code.load(RSI, RDX);
    code.alu_constant(Half, And, RSI, PAGE_SIZE as i32 - 1);
    code.load(RDI, RCX);
    code.alu_constant(Half, And, RDI, IS_SPAN as i32 - 1);
    code.alu(Half, Add, RDI, RSI);
    code.alu_constant(Half, Compare, RDI, PAGE_SIZE as i32);
    let crosses = code.skip_if(Condition::ABOVE);
    code.alu(Full, Sub, RDX, RSI);
    code.alu(Full, Compare, RDX, in_column(cell::holed_tag(class), 0));
    code.address(RDX, Rm::Memory { base: RDX, index: Some((RSI, 0)), offset: 0 });
    let is_absent = code.skip_if(Condition::UNEQUAL);
    code.alu(Half, Compare, RSI, in_column(cell::hole(class), 4));
    let is_above = code.skip_if(Condition::NOT_BELOW);
    code.alu(Half, Compare, RDI, in_column(cell::hole(class), 0));
    let touches = code.skip_if(Condition::ABOVE);
    code.arrive(is_above);
    code.load(RDX, in_column(cell::HOST, 0));
    code.alu(Full, Add, RDX, RSI);
    restore(code);
    code.return_dropping(0);

    code.arrive(crosses);
    restore(code);
    code.alu(Half, Sub, RDX, RDX);
    code.return_dropping(0);

    code.arrive(is_absent);
    code.arrive(touches);
    restore(code);
    call_helper(code, helper, |code| code.constant(RCX, class as u64));
    code.load(RDX, RAX);
    // The index is wanted again for a physical address.
    code.load(RAX, RCX);
    code.test(RDX);
    code.return_dropping(0);
    start
}
