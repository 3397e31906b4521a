//! Guest values in host registers, and the integer operations on them.

use super::{Emitter, offset};
use crate::jit::frame::{FLOAT_WINDOW, cell};
use crate::jit::plan::slot_bit;
use crate::jit::template::{Binary, Unary};
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Type, Value};
use strata_float::flags::INEXACT;

/// 64 bits, in whichever form they came, so that they are converted only when they must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Word {
    Known(u64),
    Integer(Value),
    Double(Value),
    /// A single-precision float in the low half, and this constant in the high half.
    Single(Value, u32),
    /// 1 if the comparison holds, else 0.
    Test(IntCC, Value, Value),
}

/// The guest registers that have a copy, and whether the frame has yet to see it.
#[derive(Clone, Default)]
pub struct Registers(Vec<(u16, Word, bool)>);

impl Registers {
    fn get(&self, slot: u16) -> Option<Word> {
        self.0.iter().find(|entry| entry.0 == slot).map(|entry| entry.1)
    }

    fn set(&mut self, slot: u16, word: Word, dirty: bool) {
        self.0.retain(|entry| entry.0 != slot);
        self.0.push((slot, word, dirty));
    }

    pub fn remember(&mut self, slot: u16, word: Word) {
        self.set(slot, word, false);
    }
}

impl Emitter<'_, '_> {
    pub fn type_of(&self, slot: u16) -> Type {
        if self.plan.doubles & slot_bit(slot) != 0 { F64 } else { I64 }
    }

    pub fn word_of(&self, slot: u16, value: Value) -> Word {
        if self.type_of(slot) == F64 { Word::Double(value) } else { Word::Integer(value) }
    }

    /// The float flags are never copied, because the slow path of an operation changes them.
    pub fn register(&mut self, slot: u16) -> Word {
        if let Some(word) = self.flow.registers.get(slot) {
            return word;
        }
        let (kind, trusted) = (self.type_of(slot), MemFlagsData::trusted());
        let value = self.builder.ins().load(kind, trusted, self.frame, offset(slot.into()));
        let word = self.word_of(slot, value);
        if Some(slot) != self.surroundings.float_flags {
            self.flow.registers.remember(slot, word);
        }
        word
    }

    pub fn register_as_its_type(&mut self, slot: u16) -> Value {
        let word = self.register(slot);
        if self.type_of(slot) == F64 { self.double(word) } else { self.integer(word) }
    }

    pub fn set_register(&mut self, slot: u16, word: Word) {
        if Some(slot) != self.surroundings.float_flags {
            let word = match word {
                Word::Test(..) => Word::Integer(self.integer(word)),
                _ => word,
            };
            return self.flow.registers.set(slot, word, true);
        }
        let flags = self.integer(word);
        self.write_cell(slot.into(), flags);
        let inexact = self.builder.ins().band_imm_u(flags, i64::from(INEXACT));
        let (open, shut) = (self.constant(FLOAT_WINDOW), self.constant(0));
        let window = self.builder.ins().select(inexact, open, shut);
        self.write_cell(cell::WINDOW, window);
    }

    /// Brings the frame up to date.
    pub fn write_back(&mut self) {
        let mut registers = std::mem::take(&mut self.flow.registers);
        for (slot, word, dirty) in &mut registers.0 {
            if std::mem::take(dirty) {
                let value = self.storable(*word);
                self.write_cell((*slot).into(), value);
            }
        }
        self.flow.registers = registers;
    }

    /// Eight bytes, from either kind of host register.
    pub fn storable(&mut self, word: Word) -> Value {
        if let Word::Double(value) = word { value } else { self.integer(word) }
    }

    pub fn cast(&mut self, to: Type, value: Value) -> Value {
        self.builder.ins().bitcast(to, MemFlagsData::new(), value)
    }

    pub fn integer(&mut self, word: Word) -> Value {
        match word {
            Word::Known(value) => self.constant(value),
            Word::Integer(value) => value,
            Word::Double(value) => self.cast(I64, value),
            Word::Single(value, high) => {
                let bits = self.cast(I32, value);
                let low = Word::Integer(self.builder.ins().uextend(I64, bits));
                let whole = self.binary(Binary::Or, low, Word::Known(u64::from(high) << 32));
                self.integer(whole)
            }
            Word::Test(code, a, b) => {
                let test = self.builder.ins().icmp(code, a, b);
                self.builder.ins().uextend(I64, test)
            }
        }
    }

    pub fn double(&mut self, word: Word) -> Value {
        if let Word::Double(value) = word {
            return value;
        }
        let bits = self.integer(word);
        self.cast(F64, bits)
    }

    pub fn single(&mut self, word: Word) -> Value {
        if let Word::Single(value, _) = word {
            return value;
        }
        let bits = self.integer(word);
        let bits = self.builder.ins().ireduce(I32, bits);
        self.cast(F32, bits)
    }

    /// A comparison that holds if the word is not zero.
    pub fn comparison(&mut self, word: Word) -> (IntCC, Value, Value) {
        match word {
            Word::Test(code, a, b) => (code, a, b),
            _ => (IntCC::NotEqual, self.integer(word), self.constant(0)),
        }
    }

    pub fn test(&mut self, word: Word) -> Value {
        let (code, a, b) = self.comparison(word);
        self.builder.ins().icmp(code, a, b)
    }

    pub fn unary(&mut self, op: Unary, word: Word) -> Word {
        if let Word::Known(value) = word {
            return Word::Known(op.apply(value));
        }
        let value = self.integer(word);
        Word::Integer(match op {
            Unary::LeadingZeros => self.builder.ins().clz(value),
            Unary::TrailingZeros => self.builder.ins().ctz(value),
            Unary::CountOnes => self.builder.ins().popcnt(value),
            Unary::SignExtend(bits) => {
                match [I8, I16, I32].iter().find(|it| it.bits() == u32::from(bits)) {
                    Some(&narrow) => {
                        let low = self.builder.ins().ireduce(narrow, value);
                        self.builder.ins().sextend(I64, low)
                    }
                    None => {
                        let spare = i64::from(64 - bits);
                        let raised = self.builder.ins().ishl_imm_u(value, spare);
                        self.builder.ins().sshr_imm_u(raised, spare)
                    }
                }
            }
        })
    }

    /// Operations that the form of their operands makes cheaper.
    fn shortcut(&mut self, op: Binary, a: Word, b: Word) -> Option<Word> {
        use Binary::{Add, And, LShr, Or, Xor};
        const SIGN: u64 = 1 << 63;
        let Word::Known(b) = b else { return None };
        Some(match (op, a, b) {
            (_, Word::Known(a), _) => Word::Known(op.apply(a, b)),
            (Add | Or | Xor, _, 0) => a,
            (Xor, Word::Test(code, x, y), 1) => Word::Test(code.complement(), x, y),
            (Xor, Word::Double(value), SIGN) => Word::Double(self.builder.ins().fneg(value)),
            (And, Word::Double(value), _) if b == !SIGN => {
                Word::Double(self.builder.ins().fabs(value))
            }
            (LShr, Word::Single(_, high), 32) => Word::Known(high.into()),
            (And | Or, Word::Single(value, high), _)
                if op.apply(0x5555_5555, b) as u32 == 0x5555_5555
                    && op.apply(0xaaaa_aaaa, b) as u32 == 0xaaaa_aaaa =>
            {
                Word::Single(value, op.apply(high.into(), b >> 32) as u32)
            }
            (And, Word::Integer(value), 0xff | 0xffff | 0xffff_ffff) => {
                let low = self.builder.ins().ireduce(Type::int(b.count_ones() as u16)?, value);
                Word::Integer(self.builder.ins().uextend(I64, low))
            }
            _ => return None,
        })
    }

    pub fn binary(&mut self, op: Binary, a: Word, b: Word) -> Word {
        if let Some(word) = self.shortcut(op, a, b) {
            return word;
        }
        let (a, b) = (self.integer(a), self.integer(b));
        let ins = self.builder.ins();
        Word::Integer(match op {
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::MulHighSigned => ins.smulhi(a, b),
            Binary::MulHighUnsigned => ins.umulhi(a, b),
            Binary::UDiv => ins.udiv(a, b),
            Binary::SDiv => ins.sdiv(a, b),
            Binary::URem => ins.urem(a, b),
            Binary::SRem => ins.srem(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Shl => ins.ishl(a, b),
            Binary::LShr => ins.ushr(a, b),
            Binary::AShr => ins.sshr(a, b),
            Binary::RotateRight => ins.rotr(a, b),
            Binary::Equal => return Word::Test(IntCC::Equal, a, b),
            Binary::ULess => return Word::Test(IntCC::UnsignedLessThan, a, b),
            Binary::SLess => return Word::Test(IntCC::SignedLessThan, a, b),
        })
    }

    pub fn select(&mut self, condition: Word, a: Word, b: Word) -> Word {
        let (a, b) = (self.integer(a), self.integer(b));
        let test = self.test(condition);
        Word::Integer(self.builder.ins().select(test, a, b))
    }
}
