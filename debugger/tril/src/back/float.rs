//! The rules for Float and Double. Every instruction names its rounding mode, so `frm` has no say.

use super::Register;
use super::emit::{Code, Form, Test, emit, float_letters};
use super::select::Selector;
use crate::ir::{BlockId, Node};
use crate::opcode::{Binary, Condition, Operation, Relation, Sign, Unary};
use crate::types::Type;
use strata_float::Format;

impl Selector<'_> {
    pub fn float(&mut self, node: &Node) {
        let (ty, (f, _)) = (node.opcode.ty, float_letters(node.opcode.ty));
        let operands: Vec<_> = node.children.iter().map(|&child| self.operand(child)).collect();
        let to = self.result();
        let code = self.code.rule("float arithmetic: one instruction, rounding to nearest even");
        match (node.operation(), &operands[..]) {
            (Operation::Binary(Binary::Add), [a, b]) => emit!(code, "fadd.{f} {to},{a},{b},rne"),
            (Operation::Binary(Binary::Subtract), [a, b]) => {
                emit!(code, "fsub.{f} {to},{a},{b},rne")
            }
            (Operation::Binary(Binary::Multiply), [a, b]) => {
                emit!(code, "fmul.{f} {to},{a},{b},rne")
            }
            (Operation::Binary(Binary::Divide(_)), [a, b]) => {
                emit!(code, "fdiv.{f} {to},{a},{b},rne")
            }
            (Operation::Binary(Binary::Maximum(_)), &[a, b]) => code.extreme("fmax", ty, to, a, b),
            (Operation::Binary(Binary::Minimum(_)), &[a, b]) => code.extreme("fmin", ty, to, a, b),
            (Operation::FusedMultiplyAdd, [a, b, c]) => {
                emit!(code, "fmadd.{f} {to},{a},{b},{c},rne")
            }
            (Operation::Unary(Unary::SquareRoot), [a]) => emit!(code, "fsqrt.{f} {to},{a},rne"),
            (Operation::Unary(Unary::Negate), [a]) => {
                emit!(code.rule("negate: flip the sign bit"), "fneg.{f} {to},{a}")
            }
            (Operation::Unary(Unary::Absolute), [a]) => {
                emit!(code.rule("absolute value: clear the sign bit"), "fabs.{f} {to},{a}")
            }
            (Operation::Convert(target, sign), &[a]) => code.convert(ty, target, sign, to, a),
            (Operation::Compare(condition), &[a, b]) => {
                if code.ordered_test(condition, ty, to, a, b) {
                    emit!(code, "xori {to},{to},1");
                }
            }
            (Operation::Order(if_unordered), &[a, b]) => {
                let (low, high) = if if_unordered < 0 { (b, a) } else { (a, b) };
                emit!(
                    code.rule("three-way comparison: add two tests, which a NaN both fails"),
                    "flt.{f} t4,{low},{high}"
                );
                emit!(code, "fle.{f} t5,{low},{high}");
                emit!(code, "add t4,t4,t5");
                emit!(code, "addi {to},t4,-1");
                if if_unordered > 0 {
                    emit!(code, "neg {to},{to}");
                }
            }
            (Operation::Select, &[choice, a, b]) => {
                emit!(
                    code.rule("select: blend the bits by a mask, with no branch"),
                    "snez t4,{choice}"
                );
                code.copy(Register::T5, a, ty);
                code.copy(Register::T6, b, ty);
                code.choose(Register::T5, Register::T5, Register::T6);
                code.copy(to, Register::T5, ty);
            }
            (other, _) => unreachable!("no float opcode is {other:?}"),
        }
    }

    pub fn float_branch(&mut self, node: &Node, condition: Condition, target: BlockId) {
        let [a, b] = self.children(node);
        let is_opposite = self.code.ordered_test(condition, node.opcode.ty, Register::T4, a, b);
        self.code.push(Form::Branch(
            Test::EQUAL.negated_if(!is_opposite),
            Register::T4,
            Register::ZERO,
            target,
        ));
    }
}

impl Code {
    /// Sets `to` by a test that a NaN fails. Gives whether that is the opposite of the condition.
    fn ordered_test(
        &mut self,
        condition: Condition,
        ty: Type,
        to: Register,
        a: Register,
        b: Register,
    ) -> bool {
        use Relation::*;
        let ((f, _), is_opposite) = (float_letters(ty), condition.if_unordered);
        self.rule(if is_opposite {
            "float comparison that a NaN passes: test the opposite, which a NaN fails"
        } else {
            "float comparison, which a NaN fails"
        });
        match (condition.relation, is_opposite) {
            (Equal, false) | (NotEqual, true) => emit!(self, "feq.{f} {to},{a},{b}"),
            (Less, false) | (GreaterOrEqual, true) => emit!(self, "flt.{f} {to},{a},{b}"),
            (LessOrEqual, false) | (Greater, true) => emit!(self, "fle.{f} {to},{a},{b}"),
            (Greater, false) | (LessOrEqual, true) => emit!(self, "flt.{f} {to},{b},{a}"),
            (GreaterOrEqual, false) | (Less, true) => emit!(self, "fle.{f} {to},{b},{a}"),
            (NotEqual, false) | (Equal, true) => {
                emit!(self, "flt.{f} t4,{a},{b}");
                emit!(self, "flt.{f} t5,{b},{a}");
                emit!(self, "or {to},t4,t5");
            }
        }
        is_opposite
    }

    fn extreme(&mut self, mnemonic: &str, ty: Type, to: Register, a: Register, b: Register) {
        let (f, _) = float_letters(ty);
        let format = if ty == Type::Float { Format::Single } else { Format::Double };
        emit!(
            self.rule("minimum or maximum: RISC-V's ignores a NaN, so one is blended back in"),
            "feq.{f} t4,{a},{a}"
        );
        emit!(self, "feq.{f} t5,{b},{b}");
        emit!(self, "and t4,t4,t5");
        emit!(self, "{mnemonic}.{f} ft11,{a},{b}");
        self.copy(Register::T5, Register::FT11, ty);
        self.integer(Register::T6, format.canonical_nan() as i64);
        self.choose(Register::T5, Register::T5, Register::T6);
        self.copy(to, Register::T5, ty);
    }

    fn convert(&mut self, from: Type, target: Type, sign: Sign, to: Register, mut a: Register) {
        let name = |ty: Type| match (ty.bits(), sign) {
            _ if ty.is_float() => float_letters(ty).0.to_string(),
            (64, Sign::Signed) => "l".to_owned(),
            (64, Sign::Unsigned) => "lu".to_owned(),
            (_, Sign::Signed) => "w".to_owned(),
            (_, Sign::Unsigned) => "wu".to_owned(),
        };
        let mnemonic = format!("fcvt.{}.{}", name(target), name(from));
        if target.is_float() {
            self.rule("conversion to a float: round to nearest even");
            if from.bits() < 32 && sign == Sign::Unsigned {
                self.zero_extend(Register::T4, a, from);
                a = Register::T4;
            }
            let is_exact = target == Type::Double && from.bits() <= 32;
            return emit!(self, "{mnemonic} {to},{a}{}", if is_exact { "" } else { ",rne" });
        }
        self.rule("conversion to an integer: truncate, and mask away what RISC-V makes of a NaN");
        emit!(self, "feq.{} t4,{a},{a}", name(from));
        emit!(self, "neg t4,t4");
        emit!(self, "{mnemonic} {to},{a},rtz");
        emit!(self, "and {to},{to},t4");
        if target.bits() < 32 {
            self.narrow(to, to, target);
        }
    }
}
