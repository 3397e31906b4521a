//! The rules for integers and addresses, in RV64IM. A register always holds a narrow value extended
//! by its sign, which keeps both the signed and the unsigned order.

use super::Register;
use super::emit::{Code, Form, Test, emit, fits_immediate};
use super::select::Selector;
use super::uses::constant_of;
use crate::ir::{BlockId, Node};
use crate::opcode::{Binary, Condition, Count, Operation, Relation, Shift, Sign, Unary};
use crate::types::Type;

/// The suffix of the instructions that work on 32 bits.
fn word(ty: Type) -> &'static str {
    if ty.bits() <= 32 { "w" } else { "" }
}

fn unsigned(sign: Sign) -> &'static str {
    if sign == Sign::Unsigned { "u" } else { "" }
}

/// A relation as equality or "less": whether to swap the operands, and whether to negate the answer.
fn reduce(relation: Relation) -> (bool, bool) {
    match relation {
        Relation::Equal | Relation::Less => (false, false),
        Relation::NotEqual | Relation::GreaterOrEqual => (false, true),
        Relation::Greater => (true, false),
        Relation::LessOrEqual => (true, true),
    }
}

fn is_equality(relation: Relation) -> bool {
    matches!(relation, Relation::Equal | Relation::NotEqual)
}

impl Selector<'_> {
    pub fn integer(&mut self, node: &Node) {
        let ty = node.opcode.ty;
        match node.operation() {
            Operation::Binary(operation) => self.binary(node, operation, ty),
            Operation::Offset => self.binary(node, Binary::Add, Type::Address),
            Operation::Shift(operation) => self.shift(node, operation),
            Operation::Compare(condition) => self.compare(node, condition),
            Operation::Unary(operation) => {
                let ([a], to) = (self.children(node), self.result());
                self.code.unary(operation, ty, to, a);
            }
            Operation::Count(count) => {
                let ([a], to) = (self.children(node), self.result());
                self.code.count(count, ty, to, a);
            }
            Operation::Convert(target, sign) => {
                let ([a], to) = (self.children(node), self.result());
                if target.bits() < ty.bits() {
                    self.code
                        .rule("narrowing: extend the sign of the low bits")
                        .narrow(to, a, target);
                } else if sign == Sign::Unsigned {
                    self.code.rule("unsigned widening: clear the high bits").zero_extend(to, a, ty);
                } else {
                    self.code
                        .rule("signed widening: the register has that form already")
                        .copy(to, a, ty);
                }
            }
            Operation::Order(_) => {
                let ([a, b], to) = (self.children(node), self.result());
                emit!(self.code.rule("three-way comparison: (a > b) - (a < b)"), "slt t4,{b},{a}");
                emit!(self.code, "slt t5,{a},{b}");
                emit!(self.code, "sub {to},t4,t5");
            }
            Operation::Select => {
                let ([choice, a, b], to) = (self.children(node), self.result());
                emit!(
                    self.code.rule("select: blend by a mask, with no branch"),
                    "snez t4,{choice}"
                );
                self.code.choose(to, a, b);
            }
            other => unreachable!("{other:?} has a rule of its own"),
        }
    }

    /// Gives whether one instruction with an immediate does the operation.
    fn with_immediate(&mut self, node: &Node, operation: Binary, ty: Type) -> bool {
        let commutes = operation != Binary::Subtract && node.operation() != Operation::Offset;
        let constant = |index: usize| {
            Some((node.children[1 - index], constant_of(&self.function[node.children[index]])?))
        };
        let Some((other, value)) = constant(1).or_else(|| constant(0).filter(|_| commutes)) else {
            return false;
        };
        let w = word(ty);
        let (mnemonic, immediate, rule) = match operation {
            Binary::Add => (format!("addi{w}"), value, "add a small constant: immediate form"),
            Binary::Subtract => (
                format!("addi{w}"),
                value.wrapping_neg(),
                "subtract a small constant: add its negation",
            ),
            Binary::And => {
                ("andi".to_owned(), value, "logic with a small constant: immediate form")
            }
            Binary::Or => ("ori".to_owned(), value, "logic with a small constant: immediate form"),
            Binary::Xor => {
                ("xori".to_owned(), value, "logic with a small constant: immediate form")
            }
            Binary::Multiply if value > 0 && value.count_ones() == 1 => {
                (format!("slli{w}"), value.ilog2().into(), "multiply by a power of two: shift")
            }
            _ => return false,
        };
        if !fits_immediate(immediate) {
            return false;
        }
        let (a, to) = (self.operand(other), self.result());
        let immediate = if operation == Binary::Multiply {
            format!("{immediate:#x}")
        } else {
            immediate.to_string()
        };
        emit!(self.code.rule(rule), "{mnemonic} {to},{a},{immediate}");
        if !matches!(operation, Binary::And | Binary::Or | Binary::Xor) {
            self.code.wrap(to, ty);
        }
        true
    }

    fn binary(&mut self, node: &Node, operation: Binary, ty: Type) {
        if self.with_immediate(node, operation, ty) {
            return;
        }
        let ([a, b], to, w) = (self.children(node), self.result(), word(ty));
        let code = self.code.rule("arithmetic on two registers: one instruction");
        let mnemonic = match operation {
            Binary::Add => format!("add{w}"),
            Binary::Subtract => format!("sub{w}"),
            Binary::Multiply => format!("mul{w}"),
            Binary::Divide(sign) => format!("div{}{w}", unsigned(sign)),
            Binary::Remainder(sign) => format!("rem{}{w}", unsigned(sign)),
            Binary::MultiplyHigh(sign) if ty == Type::Int64 => format!("mulh{}", unsigned(sign)),
            Binary::And => return emit!(code, "and {to},{a},{b}"),
            Binary::Or => return emit!(code, "or {to},{a},{b}"),
            Binary::Xor => return emit!(code, "xor {to},{a},{b}"),
            Binary::MultiplyHigh(sign) => return code.high_word(sign, to, a, b),
            Binary::Maximum(sign) | Binary::Minimum(sign) => {
                let (if_less, otherwise) =
                    if operation == Binary::Minimum(sign) { (a, b) } else { (b, a) };
                emit!(
                    code.rule("minimum or maximum: compare, then blend by a mask"),
                    "slt{} t4,{a},{b}",
                    unsigned(sign)
                );
                return code.choose(to, if_less, otherwise);
            }
        };
        emit!(code, "{mnemonic} {to},{a},{b}");
        code.wrap(to, ty);
    }

    fn shift(&mut self, node: &Node, operation: Shift) {
        let (ty, w) = (node.opcode.ty, word(node.opcode.ty));
        let mnemonic = match operation {
            Shift::Left => "sll",
            Shift::Right(Sign::Signed) => "sra",
            Shift::Right(Sign::Unsigned) => "srl",
            Shift::RotateLeft => {
                let ([a, count], to) = (self.children(node), self.result());
                emit!(self.code.rule("rotate: shift both ways and join"), "sll{w} t4,{a},{count}");
                emit!(self.code, "neg t5,{count}");
                emit!(self.code, "srl{w} t5,{a},t5");
                return emit!(self.code, "or {to},t4,t5");
            }
        };
        let [mut a] = self.children(node);
        let (form, count, rule) = match constant_of(&self.function[node.children[1]]) {
            Some(count) => (
                "i",
                format!("{:#x}", count as u32 % ty.widened().bits()),
                "shift by a constant: immediate form",
            ),
            None => (
                "",
                self.operand(node.children[1]).to_string(),
                "shift by a register, which the hardware masks",
            ),
        };
        let to = self.result();
        if ty.bits() < 32 && operation == Shift::Right(Sign::Unsigned) {
            self.code
                .rule("logical shift of a narrow value: clear its high bits first")
                .zero_extend(Register::T4, a, ty);
            a = Register::T4;
        }
        emit!(self.code.rule(rule), "{mnemonic}{form}{w} {to},{a},{count}");
        if operation != Shift::Right(Sign::Signed) {
            self.code.wrap(to, ty);
        }
    }

    fn compare(&mut self, node: &Node, Condition { relation, sign, .. }: Condition) {
        let (swapped, negated) = reduce(relation);
        let (left, right) =
            (node.children[usize::from(swapped)], node.children[usize::from(!swapped)]);
        let a = self.operand(left);
        let (form, b) =
            match constant_of(&self.function[right]).filter(|&value| fits_immediate(value)) {
                Some(value) => ("i", value.to_string()),
                None => ("", self.operand(right).to_string()),
            };
        let to = self.result();
        if is_equality(relation) {
            emit!(
                self.code.rule("equality: test the exclusive or for zero"),
                "xor{form} {to},{a},{b}"
            );
            return emit!(self.code, "{} {to},{to}", if negated { "snez" } else { "seqz" });
        }
        emit!(
            self.code.rule("comparison: set if less, with the operands in that order"),
            "slt{form}{} {to},{a},{b}",
            unsigned(sign)
        );
        if negated {
            emit!(
                self.code.rule("comparison: this relation is the opposite of less"),
                "xori {to},{to},1"
            );
        }
    }

    pub fn branch(
        &mut self,
        node: &Node,
        Condition { relation, sign, .. }: Condition,
        target: BlockId,
    ) {
        let ([a, b], (swapped, negated)) = (self.children(node), reduce(relation));
        let test = match sign {
            _ if is_equality(relation) => Test::EQUAL,
            Sign::Signed => Test::LESS,
            Sign::Unsigned => Test::BELOW,
        };
        let (a, b, rule) = if swapped {
            (b, a, "compare and branch: RISC-V has no > or <=, so the operands are swapped")
        } else {
            (a, b, "compare and branch: one instruction")
        };
        self.code.rule(rule).push(Form::Branch(test.negated_if(negated), a, b, target));
    }

    pub fn overflow_check(&mut self, node: &Node, target: BlockId) {
        let checked = self.function[node.children[0]].opcode;
        let (a, b) = (self.operand(node.children[1]), self.operand(node.children[2]));
        let mnemonic = match checked.operation {
            Operation::Binary(Binary::Add) => "add",
            Operation::Binary(Binary::Subtract) => "sub",
            _ => "mul",
        };
        let code = self.code.rule(match (checked.ty, checked.operation) {
            (Type::Int64, Operation::Binary(Binary::Multiply)) => {
                "overflow check: the high half must be the sign of the low half"
            }
            (Type::Int64, _) => {
                "overflow check: the result must move the way that the operand's sign says"
            }
            _ => "overflow check: the exact result must survive narrowing",
        });
        emit!(code, "{mnemonic} t4,{a},{b}");
        match (checked.ty, checked.operation) {
            (Type::Int64, Operation::Binary(Binary::Multiply)) => {
                emit!(code, "srai t4,t4,0x3f");
                emit!(code, "mulh t5,{a},{b}");
            }
            (Type::Int64, _) => {
                let (low, high) = if checked.operation == Operation::Binary(Binary::Add) {
                    (Register::T4, a)
                } else {
                    (a, Register::T4)
                };
                emit!(code, "slt t4,{low},{high}");
                emit!(code, "sltz t5,{b}");
            }
            (ty, _) => code.narrow(Register::T5, Register::T4, ty),
        }
        code.push(Form::Branch(Test::EQUAL.negated_if(true), Register::T4, Register::T5, target));
    }
}

impl Code {
    /// The 32-bit instructions wrap by themselves; narrower results need help.
    fn wrap(&mut self, register: Register, ty: Type) {
        if ty.bits() < 32 {
            self.rule("wrap the result at 8 or 16 bits").narrow(register, register, ty);
        }
    }

    fn high_word(&mut self, sign: Sign, to: Register, mut a: Register, mut b: Register) {
        self.rule("high half of a 32-bit product: multiply in 64 bits and shift");
        if sign == Sign::Unsigned {
            self.zero_extend(Register::T4, a, Type::Int32);
            self.zero_extend(Register::T5, b, Type::Int32);
            (a, b) = (Register::T4, Register::T5);
        }
        emit!(self, "mul {to},{a},{b}");
        emit!(self, "srai {to},{to},0x20");
    }

    fn unary(&mut self, operation: Unary, ty: Type, to: Register, a: Register) {
        let w = word(ty);
        match operation {
            Unary::Negate => {
                emit!(self.rule("negate: subtract from zero"), "sub{w} {to},zero,{a}");
                self.wrap(to, ty);
            }
            Unary::Absolute => {
                emit!(
                    self.rule("absolute value: flip by the sign and add it back"),
                    "srai t4,{a},0x3f"
                );
                emit!(self, "xor {to},{a},t4");
                emit!(self, "sub{w} {to},{to},t4");
            }
            Unary::ByteSwap => {
                emit!(self.rule("byte swap: move the bytes over one by one"), "andi t4,{a},255");
                for low in (8..ty.bits()).step_by(8) {
                    emit!(self, "srli t5,{a},{low:#x}");
                    emit!(self, "andi t5,t5,255");
                    emit!(self, "slli t4,t4,0x8");
                    emit!(self, "or t4,t4,t5");
                }
                self.narrow(to, Register::T4, ty);
            }
            Unary::SquareRoot => unreachable!("only floats have square roots"),
        }
    }

    /// Turns the bits to be counted into ones, and adds those up in ever wider fields.
    fn count(&mut self, count: Count, ty: Type, to: Register, a: Register) {
        let widths = || (0..ty.bits().ilog2()).map(|power| 1u32 << power);
        self.rule("count bits: mark them, then add neighbouring fields");
        if count == Count::TrailingZeros {
            emit!(self, "addi t4,{a},-1");
            emit!(self, "not t5,{a}");
            emit!(self, "and t4,t4,t5");
        } else {
            self.copy(Register::T4, a, ty);
        }
        if count == Count::LeadingZeros {
            for width in widths() {
                emit!(self, "srli{} t5,t4,{width:#x}", word(ty));
                emit!(self, "or t4,t4,t5");
            }
            emit!(self, "not t4,t4");
        }
        for width in widths() {
            self.integer(Register::T6, ty.truncate(u64::MAX / ((1 << width) + 1)) as i64);
            emit!(self, "srli t5,t4,{width:#x}");
            emit!(self, "and t5,t5,t6");
            emit!(self, "and t4,t4,t6");
            emit!(self, "add {},t4,t5", if 2 * width == ty.bits() { to } else { Register::T4 });
        }
    }
}
