//! Float operations: on the host where its answer is provably the exact one, else in software.
//!
//! The host rounds to nearest even as IEEE 754 says, so only its NaNs and its flags are in doubt.
//! A finite result rules out NaNs and the invalid, divide-by-zero and overflow flags. A result of
//! at least twice the least normal rules out underflow, as does an operation that is exact when it
//! is tiny. That leaves the inexact flag, which does not matter once it is set and is sticky.

use super::assembler::Width::{Full, Half};
use super::assembler::*;
use super::block::Emitter;
use super::values::{Operand, flags_of, temporary};
use crate::jit::frame::cell;
use crate::jit::template::{Accrual, FloatCall, Id};
use strata_float::flags::INEXACT;
use strata_float::{Comparison, Format, Integer, Operation, Rounding};

/// The first of the host's float registers, where results are made.
const RESULT: Reg = Reg(0);

/// The float registers from this one on hold copies of cells, which spares a chain of operations the
/// wait for memory. They last to the end of the block.
pub const FIRST_COPY: u8 = 3;

/// The cell that each of those registers holds, and the one to use next.
#[derive(Default)]
pub struct Copies([Option<Rm>; 16 - FIRST_COPY as usize], usize);

impl Copies {
    pub fn forget(&mut self, home: Rm) {
        self.0.iter_mut().filter(|it| **it == Some(home)).for_each(|it| *it = None);
    }

    fn of(&self, operand: Operand) -> Option<Reg> {
        let place = self.0.iter().position(|it| it.map(Operand::At) == Some(operand))?;
        Some(Reg(FIRST_COPY + place as u8))
    }

    fn add(&mut self, home: Rm) -> Reg {
        self.1 = (self.1 + 1) % self.0.len();
        self.0[self.1] = Some(home);
        Reg(FIRST_COPY + self.1 as u8)
    }
}

/// How a result that was made on the host is held.
enum Made {
    Float(Format),
    InRax,
}

fn is_native(format: Format) -> bool {
    matches!(format, Format::Single | Format::Double)
}

fn width_of(format: Format) -> Width {
    if format == Format::Double { Full } else { Half }
}

/// An operation on one float, in the two-byte map.
fn scalar(format: Format, opcode: u8, width: Width) -> Vex {
    Vex { prefix: if format == Format::Double { 3 } else { 2 }, map: 1, opcode, width }
}

const COPY: Vex = Vex { prefix: 0, map: 1, opcode: 0x28, width: Half };

pub fn between_banks(opcode: u8, width: Width) -> Vex {
    Vex { prefix: 1, map: 1, opcode, width }
}

impl Emitter<'_> {
    /// The result goes to `to`, which is written last.
    pub fn float(&mut self, id: Id, call: FloatCall, to: Option<Rm>) {
        let rounding = self.settled(call.rounding);
        let operands = call.operands.map(|operand| self.settled(operand));
        let (slow, home) = (self.cold.here(), to.unwrap_or(temporary(id)));
        let mode = match rounding {
            Operand::Known(bits) => Rounding::from_bits(bits as u8),
            Operand::At(_) => None,
        };
        let made = self.exact(call.operation, operands, slow);
        let made = made.or_else(|| self.perhaps_inexact(call.operation, mode?, operands, slow));
        let mut copy = None;
        self.copies.forget(home);
        match made {
            Some(Made::Float(Format::Double)) => {
                self.hot.vex(between_banks(0x7e, Full), RESULT, Reg(0), home);
                copy = to.map(|home| self.copies.add(home));
                copy.inspect(|&copy| self.hot.vex(COPY, copy, Reg(0), RESULT));
            }
            Some(Made::Float(_)) => {
                self.hot.vex(between_banks(0x7e, Half), RESULT, Reg(0), RAX);
                self.hot.store(home, RAX);
            }
            Some(Made::InRax) => self.hot.store(home, RAX),
            None => self.hot.jump(slow),
        }
        let accrues = matches!(self.step.template.accrual, Accrual::Plain { .. });
        if !accrues {
            self.hot.store_constant(flags_of(id), 0, 8);
        }
        self.placed[id.index()] = true;
        self.span_in_rdx = None;

        for (cell, operand) in (cell::FLOAT_CALL..).zip([rounding].into_iter().chain(operands)) {
            match operand {
                Operand::Known(value) => self.cold.constant(RAX, value),
                Operand::At(place) => self.cold.load(RAX, place),
            }
            self.cold.store(in_frame(cell), RAX);
        }
        let number = self.tables.number_of(call.operation);
        self.cold.constant(RCX, number);
        self.cold.call(self.thunks.soft_float);
        self.cold.store(home, RAX);
        copy.inspect(|&copy| self.cold.vex(between_banks(0x6e, Full), copy, Reg(0), RAX));
        match self.float_flags.filter(|_| accrues) {
            Some(flags) => self.cold.alu_into(Alu::Or, flags, RDX),
            None => self.cold.store(flags_of(id), RDX),
        }
        self.cold.jump(self.hot.here());
    }

    fn float_register(&mut self, to: Reg, operand: Operand) -> Rm {
        if let Some(copy) = self.copies.of(operand) {
            self.hot.vex(COPY, to, Reg(0), copy);
            return to.into();
        }
        let from = if let Operand::At(place) = operand {
            place
        } else {
            self.fetch(RAX, operand);
            RAX.into()
        };
        self.hot.vex(between_banks(0x6e, Full), to, Reg(0), from);
        to.into()
    }

    /// As a float instruction takes it: in memory, or else in `spare`.
    fn float_source(&mut self, spare: Reg, operand: Operand) -> Rm {
        match operand {
            _ if let Some(copy) = self.copies.of(operand) => copy.into(),
            Operand::At(place @ Rm::Memory { .. }) => place,
            _ => self.float_register(spare, operand),
        }
    }

    fn compare_floats(&mut self, format: Format, a: Operand, b: Operand, slow: u32) {
        self.float_register(RESULT, a);
        let (b, prefix) = (self.float_source(Reg(1), b), u8::from(format == Format::Double));
        self.hot.vex(Vex { prefix, map: 1, opcode: 0x2e, width: Half }, RESULT, Reg(0), b);
        self.hot.jump_if(Condition::UNORDERED, slow);
    }

    /// Operations that raise no flag at all, in any rounding mode, unless they are given a NaN.
    fn exact(&mut self, operation: Operation, [a, b, _]: [Operand; 3], slow: u32) -> Option<Made> {
        match operation {
            Operation::Compare { format, comparison, .. } if is_native(format) => {
                self.compare_floats(format, b, a, slow);
                let condition = match comparison {
                    Comparison::Equal => Condition::EQUAL,
                    Comparison::Less => Condition::ABOVE,
                    Comparison::LessOrEqual => Condition::NOT_BELOW,
                };
                self.hot.set_if(condition, RAX);
                Some(Made::InRax)
            }
            Operation::Convert { from: Format::Single, to: Format::Double } => {
                self.compare_floats(Format::Single, a, a, slow);
                self.hot.vex(scalar(Format::Single, 0x5a, Half), RESULT, RESULT, RESULT);
                Some(Made::Float(Format::Double))
            }
            Operation::FromInteger { from, to: Format::Double } if from.width() == 32 => {
                self.convert_integer(from, Format::Double, a, slow);
                Some(Made::Float(Format::Double))
            }
            _ => None,
        }
    }

    fn convert_integer(&mut self, from: Integer, to: Format, operand: Operand, slow: u32) {
        self.fetch(RAX, operand);
        self.hot.extend(RAX, RAX, from.width() as u8 / 8, from.is_signed());
        if from == Integer::U64 {
            self.hot.test(RAX);
            self.hot.jump_if(Condition::NEGATIVE, slow);
        }
        self.hot.vex(between_banks(0xef, Half), RESULT, RESULT, RESULT);
        self.hot.vex(scalar(to, 0x2a, Full), RESULT, RESULT, RAX);
    }

    fn perhaps_inexact(
        &mut self,
        operation: Operation,
        rounding: Rounding,
        [a, b, c]: [Operand; 3],
        slow: u32,
    ) -> Option<Made> {
        use Operation::{Add, Convert, Div, FromInteger, Mul, MulAdd, Sqrt, Sub, ToInteger};
        let flags = self.float_flags.filter(|_| self.step.template.accrual != Accrual::Unknown)?;
        let format = match operation {
            ToInteger { from, to } if is_native(from) && to.width() >= 32 => {
                return self.whole((from, to), rounding, a, (flags, slow));
            }
            Add(to) | Sub(to) | Mul(to) | Div(to) | MulAdd(to) | Sqrt(to) => to,
            Convert { from: Format::Double, to } => to,
            FromInteger { from, to } if from.width() >= 32 => to,
            _ => return None,
        };
        (is_native(format) && rounding == Rounding::NearestEven).then_some(())?;
        self.require_inexact(flags, slow);
        if let FromInteger { from, .. } = operation {
            self.convert_integer(from, format, a, slow);
            return Some(Made::Float(format));
        }
        self.float_register(RESULT, a);
        let plain = |opcode| scalar(format, opcode, Half);
        let (instruction, other, last) = match operation {
            Add(_) => (plain(0x58), RESULT, self.float_source(Reg(1), b)),
            Mul(_) => (plain(0x59), RESULT, self.float_source(Reg(1), b)),
            Sub(_) => (plain(0x5c), RESULT, self.float_source(Reg(1), b)),
            Div(_) => (plain(0x5e), RESULT, self.float_source(Reg(1), b)),
            Sqrt(_) => (plain(0x51), RESULT, RESULT.into()),
            MulAdd(_) => {
                self.float_register(Reg(1), b);
                let fused = Vex { prefix: 1, map: 2, opcode: 0xa9, width: width_of(format) };
                (fused, Reg(1), self.float_source(Reg(2), c))
            }
            _ => (scalar(Format::Double, 0x5a, Half), RESULT, RESULT.into()),
        };
        self.hot.vex(instruction, RESULT, other, last);

        // The exponent goes to the top of 32 bits.
        self.hot.vex(between_banks(0x7e, width_of(format)), RESULT, Reg(0), RAX);
        self.hot.rotate_right(Full, RAX, RAX, if format == Format::Double { 31 } else { 63 });
        let unit = 1u32 << (32 - format.exponent_bits());
        let least = if matches!(operation, Add(_) | Sub(_) | Sqrt(_)) { 0 } else { 2 * unit };
        if least != 0 {
            self.hot.alu_constant(Half, Alu::Sub, RAX, least as i32);
        }
        self.hot.alu_constant(Half, Alu::Compare, RAX, (unit.wrapping_neg() - least) as i32);
        self.hot.jump_if(Condition::NOT_BELOW, slow);
        Some(Made::Float(format))
    }

    fn require_inexact(&mut self, flags: Rm, slow: u32) {
        self.hot.test_bits(flags, INEXACT);
        self.hot.jump_if(Condition::EQUAL, slow);
    }

    /// The host gives the least integer for a NaN and for whatever does not fit.
    fn whole(
        &mut self,
        (from, to): (Format, Integer),
        rounding: Rounding,
        operand: Operand,
        (flags, slow): (Rm, u32),
    ) -> Option<Made> {
        let modes = [Rounding::NearestEven, Rounding::Down, Rounding::Up, Rounding::TowardZero];
        let mode = modes.iter().position(|&mode| mode == rounding)?;
        self.require_inexact(flags, slow);
        self.float_register(RESULT, operand);
        if rounding != Rounding::TowardZero {
            let opcode = if from == Format::Double { 0x0b } else { 0x0a };
            self.hot.vex(Vex { prefix: 1, map: 3, opcode, width: Half }, RESULT, RESULT, RESULT);
            self.hot.raw(&[mode as u8]);
        }
        self.hot.vex(scalar(from, 0x2c, Full), RAX, Reg(0), RESULT);
        if to.width() == 32 {
            self.hot.extend(RCX, RAX, 4, to.is_signed());
            self.hot.alu(Full, Alu::Compare, RCX, RAX);
            self.hot.jump_if(Condition::UNEQUAL, slow);
            self.hot.extend(RAX, RAX, 4, false);
        } else if to.is_signed() {
            self.hot.alu_constant(Full, Alu::Compare, RAX, 1);
            self.hot.jump_if(Condition::OVERFLOW, slow);
        } else {
            self.hot.test(RAX);
            self.hot.jump_if(Condition::NEGATIVE, slow);
        }
        Some(Made::InRax)
    }
}
