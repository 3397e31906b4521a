//! Operations on 128 bits. Each takes its operands from the frame and leaves its result there.

use super::assembler::Width::{Full, Half};
use super::assembler::*;
use super::block::Emitter;
use super::float::between_banks;
use super::values::{Operand, temporary};
use crate::jit::frame::cell;
use crate::jit::template::{Binary, Id, LaneOp, Node, lane_format};
use strata_float::flags::INEXACT;
use strata_float::{Comparison, Format, Operation};

const RESULT: Reg = Reg(0);
const SECOND: Reg = Reg(1);
const THIRD: Reg = Reg(2);
const NONE: Reg = Reg(0);

pub const LOAD: Vex = Vex { prefix: 2, map: 1, opcode: 0x6f, width: Half };
pub const STORE: Vex = Vex { prefix: 2, map: 1, opcode: 0x7f, width: Half };

/// The host's float status: how it starts, the flags that RISC-V also has, and which is the inexact one.
const QUIET_STATUS: u32 = 0x1f80;
const STATUS_FLAGS: i32 = 0x3d;
const STATUS_INEXACT_BIT: u8 = 5;

fn integer(map: u8, opcode: u8) -> Vex {
    Vex { prefix: 1, map, opcode, width: Half }
}

fn of_floats(format: Format, opcode: u8) -> Vex {
    Vex { prefix: u8::from(format == Format::Double), map: 1, opcode, width: Half }
}

/// For lanes of 8, 16, 32 and 64 bits. [`Binary::SLess`] gives "greater".
fn each_lane(op: Binary, bits: u8) -> Vex {
    let size = (bits / 8).trailing_zeros() as usize;
    let shift = |opcode| Vex { width: if bits == 64 { Full } else { Half }, ..integer(2, opcode) };
    match (op, bits) {
        (Binary::Add, _) => integer(1, [0xfc, 0xfd, 0xfe, 0xd4][size]),
        (Binary::Sub, _) => integer(1, 0xf8 + size as u8),
        (Binary::Mul, 16) => integer(1, 0xd5),
        (Binary::Mul, 32) => integer(2, 0x40),
        (Binary::And, _) => integer(1, 0xdb),
        (Binary::Or, _) => integer(1, 0xeb),
        (Binary::Xor, _) => integer(1, 0xef),
        (Binary::Equal, 64) => integer(2, 0x29),
        (Binary::Equal, _) => integer(1, 0x74 + size as u8),
        (Binary::SLess, 64) => integer(2, 0x37),
        (Binary::SLess, _) => integer(1, 0x64 + size as u8),
        (Binary::LShr, 32 | 64) => shift(0x45),
        (Binary::AShr, 32) => shift(0x46),
        (Binary::Shl, 32 | 64) => shift(0x47),
        _ => unreachable!("the host has no {op:?} on lanes of {bits} bits"),
    }
}

impl Emitter<'_> {
    /// Where a node of 128 bits is. A constant is put among the rare code.
    pub fn lanes_at(&mut self, id: Id) -> Rm {
        match self.step.template.node(id) {
            _ if self.placed[id.index()] => temporary(id),
            Node::Lanes(LaneOp::Cells, [first, ..]) => in_frame(self.step.cell(first)),
            Node::Lanes(LaneOp::Join, [low, high, _])
                if let Some(halves) = self.step.known(low).zip(self.step.known(high)) =>
            {
                let place = Rm::Data(self.cold.here());
                self.cold.raw(<[u64; 2]>::from(halves).map(u64::to_le_bytes).as_flattened());
                place
            }
            node => unreachable!("{node:?} is computed apart"),
        }
    }

    fn fetch_lanes(&mut self, to: Reg, id: Id) {
        let from = self.lanes_at(id);
        self.hot.vex(LOAD, to, NONE, from);
    }

    pub fn copy_lanes(&mut self, to: Rm, id: Id) {
        self.fetch_lanes(RESULT, id);
        self.hot.vex(STORE, RESULT, NONE, to);
    }

    fn combine(&mut self, op: Vex, a: Id, b: Id) {
        self.fetch_lanes(RESULT, a);
        let b = self.lanes_at(b);
        self.hot.vex(op, RESULT, RESULT, b);
    }

    pub fn lanes(&mut self, id: Id, op: LaneOp, [a, b, c]: [Id; 3]) {
        match op {
            LaneOp::Cells => return,
            LaneOp::Join if self.step.known(a).and(self.step.known(b)).is_some() => return,
            LaneOp::Join => {
                assert!(
                    self.operand(b) == Some(Operand::Known(0)),
                    "only constants have an upper half"
                );
                let low = self.in_register(a);
                self.hot.vex(between_banks(0x6e, Full), RESULT, NONE, low);
            }
            LaneOp::Shuffle => self.combine(integer(2, 0x00), a, b),
            LaneOp::Scalar(Binary::SLess, bits) => {
                self.combine(each_lane(Binary::SLess, bits), b, a)
            }
            LaneOp::Scalar(op, bits) => self.combine(each_lane(op, bits), a, b),
            LaneOp::ShiftAll(op, bits) => {
                let group = match op {
                    Binary::Shl => 0xf0,
                    Binary::LShr => 0xd0,
                    _ => 0xe0,
                };
                self.combine(integer(1, group + (bits / 8).trailing_zeros() as u8), a, b);
            }
            LaneOp::SignExtend { from, to } => {
                let pairs = [(8, 16), (8, 32), (8, 64), (16, 32), (16, 64), (32, 64)];
                let number = pairs.iter().position(|&pair| pair == (from, to)).expect("it widens");
                let narrow = self.lanes_at(a);
                self.hot.vex(integer(2, 0x20 + number as u8), RESULT, NONE, narrow);
            }
            LaneOp::Blend => {
                [(THIRD, a), (SECOND, b), (RESULT, c)]
                    .into_iter()
                    .for_each(|(to, id)| self.fetch_lanes(to, id));
                self.hot.vex(integer(3, 0x4c), RESULT, RESULT, SECOND);
                self.hot.raw(&[THIRD.0 << 4]);
            }
            LaneOp::Float(operation) => self.float_lanes(operation, [a, b, c]),
        }
        self.hot.vex(STORE, RESULT, NONE, temporary(id));
        self.placed[id.index()] = true;
    }

    /// The host's NaNs are not RISC-V's, so a result that is one is the interpreter's.
    fn float_lanes(&mut self, operation: Operation, [a, b, c]: [Id; 3]) {
        const COMPARE: u8 = 0xc2;
        const UNORDERED: u8 = 3;
        use Operation::{Add, Compare, Div, Mul, Sqrt, Sub};
        let format = lane_format(operation).expect("only these are put on lanes");
        self.fetch_lanes(RESULT, a);
        self.fetch_lanes(SECOND, b);
        match operation {
            Add(_) => self.hot.vex(of_floats(format, 0x58), RESULT, RESULT, SECOND),
            Mul(_) => self.hot.vex(of_floats(format, 0x59), RESULT, RESULT, SECOND),
            Sub(_) => self.hot.vex(of_floats(format, 0x5c), RESULT, RESULT, SECOND),
            Div(_) => self.hot.vex(of_floats(format, 0x5e), RESULT, RESULT, SECOND),
            Sqrt(_) => self.hot.vex(of_floats(format, 0x51), RESULT, NONE, RESULT),
            Compare { comparison, signalling, .. } => {
                let (predicate, signals) = match comparison {
                    Comparison::Equal => (0, false),
                    Comparison::Less => (1, true),
                    Comparison::LessOrEqual => (2, true),
                };
                self.hot.vex(of_floats(format, COMPARE), RESULT, RESULT, SECOND);
                return self.hot.raw(&[predicate | u8::from(signals != signalling) << 4]);
            }
            _ => {
                let (addend, width) =
                    (self.lanes_at(c), if format == Format::Double { Full } else { Half });
                self.hot.vex(Vex { width, ..integer(2, 0xa8) }, RESULT, SECOND, addend);
            }
        }
        self.hot.vex(of_floats(format, COMPARE), SECOND, RESULT, RESULT);
        self.hot.raw(&[UNORDERED]);
        self.hot.vex(integer(2, 0x17), SECOND, NONE, SECOND);
        let declined = self.decline();
        self.hot.jump_if(Condition::UNEQUAL, declined);
    }

    /// Declines the step unless the host has raised no flag but an inexact one that is set already.
    /// Other code may have raised one, so the host's are then cleared.
    pub fn check_float_status(&mut self) {
        let (flags, saved) = (self.float_flags.expect("flags accrue"), in_frame(cell::FLOAT_CALL));
        let status = Vex { prefix: 0, map: 1, opcode: 0xae, width: Half };
        self.hot.vex(status, Reg(3), NONE, saved);
        self.hot.load(RAX, flags);
        self.hot.alu_constant(Half, Alu::And, RAX, INEXACT.into());
        self.hot.shift(Half, Shift::Left, RAX, STATUS_INEXACT_BIT);
        self.hot.alu_constant(Half, Alu::Xor, RAX, STATUS_FLAGS);
        self.hot.alu(Half, Alu::And, RAX, saved);
        self.hot.jump_if(Condition::UNEQUAL, self.cold.here());
        self.cold.store_constant(saved, QUIET_STATUS as i32, 4);
        self.cold.vex(status, Reg(2), NONE, saved);
        self.decline();
    }

    pub fn signs(&mut self, id: Id, lanes: Id) {
        self.fetch_lanes(RESULT, lanes);
        self.hot.vex(integer(1, 0xd7), RAX, NONE, RESULT);
        self.hot.store(temporary(id), RAX);
        self.placed[id.index()] = true;
    }
}
