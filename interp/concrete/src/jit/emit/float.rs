//! Float operations: on the host where its answer is provably the exact one, else in software.
//!
//! The host rounds to nearest even as IEEE 754 says, so only its NaNs and its flags are in doubt.
//! A finite result rules out NaNs and the invalid, divide-by-zero and overflow flags. A result of
//! at least twice the least normal rules out underflow, as does an operation that is exact when it
//! is tiny. That leaves the inexact flag, which does not matter once it is set and is sticky.

use super::Emitter;
use super::instruction::Scope;
use super::values::Word;
use crate::jit::frame::cell;
use crate::jit::template::{Binary, FloatCall, Id, Node};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I8, I32, I64};
use cranelift_codegen::ir::{BlockArg, InstBuilder, Type, Value};
use strata_float::{Comparison, Format, Integer, Operation, Rounding};

/// The host's result, and a test that it can be used.
struct Attempt {
    result: Word,
    usable: Value,
}

fn host_type(format: Format) -> Option<Type> {
    match format {
        Format::Single => Some(F32),
        Format::Double => Some(F64),
        _ => None,
    }
}

impl Emitter<'_, '_> {
    pub fn float(&mut self, scope: &mut Scope, id: Id, call: FloatCall) -> Word {
        let rounding = self.word(scope, call.rounding);
        let operands = call.operands.map(|operand| self.word(scope, operand));
        let mode = match rounding {
            Word::Known(bits) => Rounding::from_bits(bits as u8),
            _ => None,
        };
        let attempt = self.exact(call.operation, operands).or_else(|| {
            scope.accrual?;
            self.perhaps_inexact(call.operation, mode?, operands)
        });
        let Some(Attempt { result, usable }) = attempt else {
            let (flags, result) = self.in_software(scope, id, rounding, operands);
            scope.define_flags(id, Word::Integer(flags));
            return Word::Integer(result);
        };
        let (value, kind) = match result {
            Word::Double(value) => (value, F64),
            Word::Single(value, _) => (value, F32),
            _ => (self.integer(result), I64),
        };
        let (slow, join) = (self.cold_block(), self.builder.create_block());
        let joined = self.builder.append_block_param(join, kind);
        let mut fast = vec![BlockArg::Value(value)];
        if scope.accrual.is_none() {
            scope.define_flags(id, Word::Integer(self.builder.append_block_param(join, I64)));
            fast.push(self.constant(0).into());
        }
        self.builder.ins().brif(usable, join, &fast, slow, &[]);

        self.builder.switch_to_block(slow);
        if let Some(is_exact) = self.is_exact_zero(call.operation, operands, value) {
            let slower = self.cold_block();
            self.builder.ins().brif(is_exact, join, &fast, slower, &[]);
            self.builder.switch_to_block(slower);
        }
        let (flags, bits) = self.in_software(scope, id, rounding, operands);
        let (value, word) = match result {
            Word::Double(_) => (self.double(Word::Integer(bits)), Word::Double(joined)),
            Word::Single(..) => (self.single(Word::Integer(bits)), Word::Single(joined, 0)),
            _ => (bits, Word::Integer(joined)),
        };
        self.builder.ins().jump(join, &[value.into(), flags.into()][..fast.len()]);
        self.builder.switch_to_block(join);
        word
    }

    /// A product or quotient that is zero because a factor or the dividend is, which raises no flag.
    fn is_exact_zero(
        &mut self,
        operation: Operation,
        operands: [Word; 3],
        result: Value,
    ) -> Option<Value> {
        let (format, factors) = match operation {
            Operation::Mul(format) | Operation::MulAdd(format) => (format, &operands[..2]),
            Operation::Div(format) => (format, &operands[..1]),
            _ => return None,
        };
        let zero = self.operand(format, Word::Known(0))?;
        let mut has_zero = self.builder.ins().iconst(I8, 0);
        for &factor in factors {
            let factor = self.operand(format, factor)?;
            let is_zero = self.builder.ins().fcmp(FloatCC::Equal, factor, zero);
            has_zero = self.builder.ins().bor(has_zero, is_zero);
        }
        let is_zero = self.builder.ins().fcmp(FloatCC::Equal, result, zero);
        Some(self.builder.ins().band(has_zero, is_zero))
    }

    /// Gives the flags and the result, and accrues the flags if that is all that they are for.
    fn in_software(
        &mut self,
        scope: &Scope,
        id: Id,
        rounding: Word,
        operands: [Word; 3],
    ) -> (Value, Value) {
        for (cell, word) in (cell::FLOAT_CALL..).zip([rounding].into_iter().chain(operands)) {
            let value = self.storable(word);
            self.write_cell(cell, value);
        }
        // The region keeps its templates, so the node outlives the code.
        let node: *const Node = &scope.template.nodes[id.index()];
        let node = self.constant(node.expose_provenance() as u64);
        let routine = self.constant(self.surroundings.soft_float);
        let signature = self.surroundings.soft_float_signature;
        self.builder.ins().call_indirect(signature, routine, &[self.frame, node]);
        let (flags, result) =
            (self.read_cell(cell::FLOAT_CALL), self.read_cell(cell::FLOAT_CALL + 1));
        if let Some(accrual) = scope.accrual {
            let mut scope = scope.clone();
            scope.define_flags(id, Word::Integer(flags));
            let accrued = self.word(&mut scope, accrual.value);
            self.set_register(accrual.slot, accrued);
        }
        (flags, result)
    }

    fn operand(&mut self, format: Format, word: Word) -> Option<Value> {
        Some(if host_type(format)? == F64 { self.double(word) } else { self.single(word) })
    }

    /// Operations that raise no flag at all, in any rounding mode, unless they are given a NaN.
    fn exact(&mut self, operation: Operation, [a, b, _]: [Word; 3]) -> Option<Attempt> {
        match operation {
            Operation::Compare { format, comparison, .. } => {
                let (a, b) = (self.operand(format, a)?, self.operand(format, b)?);
                let code = match comparison {
                    Comparison::Equal => FloatCC::Equal,
                    Comparison::Less => FloatCC::LessThan,
                    Comparison::LessOrEqual => FloatCC::LessThanOrEqual,
                };
                let holds = self.builder.ins().fcmp(code, a, b);
                let result = Word::Integer(self.builder.ins().uextend(I64, holds));
                Some(Attempt { result, usable: self.builder.ins().fcmp(FloatCC::Ordered, a, b) })
            }
            Operation::Convert { from: Format::Single, to: Format::Double } => {
                let a = self.single(a);
                let result = Word::Double(self.builder.ins().fpromote(F64, a));
                Some(Attempt { result, usable: self.builder.ins().fcmp(FloatCC::Ordered, a, a) })
            }
            Operation::FromInteger { from, to: Format::Double } if from.width() == 32 => {
                let result = Word::Double(self.converted(from, F64, a));
                Some(Attempt { result, usable: self.constant(1) })
            }
            _ => None,
        }
    }

    fn converted(&mut self, from: Integer, to: Type, word: Word) -> Value {
        let value = self.integer(word);
        let value = if from.width() == 32 { self.builder.ins().ireduce(I32, value) } else { value };
        if from.is_signed() {
            self.builder.ins().fcvt_from_sint(to, value)
        } else {
            self.builder.ins().fcvt_from_uint(to, value)
        }
    }

    fn perhaps_inexact(
        &mut self,
        operation: Operation,
        rounding: Rounding,
        [a, b, c]: [Word; 3],
    ) -> Option<Attempt> {
        use Operation::{Add, Convert, Div, FromInteger, Mul, MulAdd, Sqrt, Sub, ToInteger};
        let (format, value) = match (operation, rounding) {
            (ToInteger { from, to }, _) => return self.whole(from, to, rounding, a),
            (Add(format) | Sub(format) | Mul(format) | Div(format), Rounding::NearestEven) => {
                let (a, b) = (self.operand(format, a)?, self.operand(format, b)?);
                let ins = self.builder.ins();
                let value = match operation {
                    Add(_) => ins.fadd(a, b),
                    Sub(_) => ins.fsub(a, b),
                    Mul(_) => ins.fmul(a, b),
                    _ => ins.fdiv(a, b),
                };
                (format, value)
            }
            (MulAdd(format), Rounding::NearestEven) if self.surroundings.has_fused_multiply_add => {
                let [a, b, c] = [a, b, c].map(|word| self.operand(format, word));
                (format, self.builder.ins().fma(a?, b?, c?))
            }
            (Sqrt(format), Rounding::NearestEven) => {
                let a = self.operand(format, a)?;
                (format, self.builder.ins().sqrt(a))
            }
            (Convert { from: Format::Double, to: Format::Single }, Rounding::NearestEven) => {
                let a = self.double(a);
                (Format::Single, self.builder.ins().fdemote(F32, a))
            }
            (FromInteger { from, to }, Rounding::NearestEven) => {
                (to, self.converted(from, host_type(to)?, a))
            }
            _ => return None,
        };
        let result =
            if format == Format::Double { Word::Double(value) } else { Word::Single(value, 0) };
        let can_underflow = matches!(operation, Mul(_) | Div(_) | MulAdd(_) | Convert { .. });
        let least = if can_underflow { 2 << (64 - format.exponent_bits()) } else { 0 };
        let magnitude = self.binary(Binary::Shl, result, Word::Known((65 - format.width()).into()));
        let above = self.binary(Binary::Add, magnitude, Word::Known(0u64.wrapping_sub(least)));
        let (above, window) = (self.integer(above), self.read_cell(cell::WINDOW));
        let usable = self.builder.ins().icmp(IntCC::UnsignedLessThan, above, window);
        Some(Attempt { result, usable })
    }

    /// Usable for a magnitude that fits the signed type, and for an unsigned one no minus sign.
    fn whole(
        &mut self,
        from: Format,
        to: Integer,
        rounding: Rounding,
        operand: Word,
    ) -> Option<Attempt> {
        let value = self.operand(from, operand)?;
        let value = match rounding {
            Rounding::TowardZero => value,
            _ if !self.surroundings.has_rounding => return None,
            Rounding::NearestEven => self.builder.ins().nearest(value),
            Rounding::Down => self.builder.ins().floor(value),
            Rounding::Up => self.builder.ins().ceil(value),
            _ => return None,
        };
        let operand =
            if from == Format::Double { Word::Double(value) } else { Word::Single(value, 0) };
        let whole = Word::Integer(self.builder.ins().fcvt_to_sint_sat(I64, value));
        let result = self.binary(Binary::And, whole, Word::Known(u64::MAX >> (64 - to.width())));
        let bias = (1 << (from.exponent_bits() - 1)) - 1;
        let bound = (bias + u64::from(to.width()) - 1) << from.fraction_bits();
        let ignored = if to.is_signed() { from.sign_bit() } else { 0 };
        let considered = Word::Known(u64::MAX >> (64 - from.width()) & !ignored);
        let bits = self.binary(Binary::And, operand, considered);
        let (bits, window) = (self.integer(bits), self.read_cell(cell::WINDOW));
        let (bound, nothing) = (self.constant(bound), self.constant(0));
        let bound = self.builder.ins().select(window, bound, nothing);
        let usable = self.builder.ins().icmp(IntCC::UnsignedLessThan, bits, bound);
        Some(Attempt { result, usable })
    }
}
