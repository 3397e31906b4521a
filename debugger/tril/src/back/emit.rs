//! The instructions of one function before they have addresses, and the idioms that every rule uses.

use super::{Origin, Phase, Register};
use crate::ir::BlockId;
use crate::types::Type;

/// Emits assembly text, which the model encodes later.
macro_rules! emit {
    ($code:expr, $($text:tt)*) => {{
        let text = format!($($text)*);
        $code.push($crate::back::emit::Form::Plain(text))
    }};
}
pub(super) use emit;

/// A comparison that a branch can make.
#[derive(Clone, Copy)]
pub(super) struct Test {
    pub mnemonic: &'static str,
    pub opposite: &'static str,
}

impl Test {
    pub const EQUAL: Self = Self { mnemonic: "beq", opposite: "bne" };
    pub const LESS: Self = Self { mnemonic: "blt", opposite: "bge" };
    pub const BELOW: Self = Self { mnemonic: "bltu", opposite: "bgeu" };

    pub fn negated_if(self, negated: bool) -> Self {
        if negated { Self { mnemonic: self.opposite, opposite: self.mnemonic } } else { self }
    }
}

pub(super) enum Form {
    Plain(String),
    Branch(Test, Register, Register, BlockId),
    Jump(BlockId),
    Call(String),
    /// Puts a function's address in the register.
    Address(Register, String),
}

pub(super) struct Code {
    pub items: Vec<(Form, Origin)>,
    /// That of whatever is emitted next.
    pub origin: Origin,
}

pub(super) fn fits_immediate(value: i64) -> bool {
    (-2048..2048).contains(&value)
}

/// The 20 upper bits and the signed 12 lower bits that add up to `value`.
pub(super) fn split_immediate(value: i64) -> (i64, i64) {
    let low = value << 52 >> 52;
    (value.wrapping_sub(low) >> 12 & 0xf_ffff, low)
}

/// The letter of a float type in arithmetic, and in moves and accesses.
pub(super) fn float_letters(ty: Type) -> (char, char) {
    if ty == Type::Float { ('s', 'w') } else { ('d', 'd') }
}

fn access(ty: Type, register: Register, direction: char) -> String {
    let size = ['b', 'h', 'w', 'd'][ty.bytes().ilog2() as usize];
    format!("{}{direction}{size}", if register.is_float() { "f" } else { "" })
}

impl Code {
    pub fn new() -> Self {
        let origin = Origin {
            phase: Phase::Prologue,
            block: BlockId(0),
            node: None,
            rule: "",
            reason: None,
        };
        Self { items: Vec::new(), origin }
    }

    /// The position of the next item, which stands for its address until the function is laid out.
    pub fn here(&self) -> u64 {
        self.items.len() as u64
    }

    pub fn push(&mut self, form: Form) {
        self.items.push((form, self.origin.clone()));
    }

    pub fn rule(&mut self, rule: &'static str) -> &mut Self {
        self.origin.rule = rule;
        self
    }

    /// Emits something on behalf of another rule, and goes back to the present one.
    pub fn aside(
        &mut self,
        phase: Phase,
        rule: &'static str,
        reason: String,
        emit: impl FnOnce(&mut Self),
    ) {
        let aside = Origin { phase, rule, reason: Some(reason), ..self.origin };
        let outer = std::mem::replace(&mut self.origin, aside);
        emit(self);
        self.origin = outer;
    }

    pub fn integer(&mut self, to: Register, value: i64) {
        let (high, low) = split_immediate(value);
        if fits_immediate(value) {
            emit!(self, "li {to},{value}");
        } else if i32::try_from(value).is_ok() {
            emit!(self, "lui {to},{high:#x}");
            if low != 0 {
                emit!(self, "addiw {to},{to},{low}");
            }
        } else {
            let rest = value.wrapping_sub(low);
            let zeros = rest.trailing_zeros();
            self.integer(to, rest >> zeros);
            emit!(self, "slli {to},{to},{zeros:#x}");
            if low != 0 {
                emit!(self, "addi {to},{to},{low}");
            }
        }
    }

    /// A float goes through `t4`.
    pub fn constant(&mut self, to: Register, ty: Type, bits: u64) {
        match ty.sign_extend(bits) {
            value if !to.is_float() => self.integer(to, value),
            0 => self.copy(to, Register::ZERO, ty),
            value => {
                self.integer(Register::T4, value);
                self.copy(to, Register::T4, ty);
            }
        }
    }

    /// Moves a value between any two registers.
    pub fn copy(&mut self, to: Register, from: Register, ty: Type) {
        let (_, size) = float_letters(ty);
        match (to.is_float(), from.is_float()) {
            _ if to == from => {}
            (false, false) => emit!(self, "mv {to},{from}"),
            (true, true) => emit!(self, "fmv.d {to},{from}"),
            (true, false) => emit!(self, "fmv.{size}.x {to},{from}"),
            (false, true) => emit!(self, "fmv.x.{size} {to},{from}"),
        }
    }

    /// Brings the low bits of a register back to the form that a value of this type has.
    pub fn narrow(&mut self, to: Register, from: Register, ty: Type) {
        match 64 - ty.bits() {
            0 => self.copy(to, from, ty),
            32 => emit!(self, "sext.w {to},{from}"),
            spare => {
                emit!(self, "slli {to},{from},{spare:#x}");
                emit!(self, "srai {to},{to},{spare:#x}");
            }
        }
    }

    pub fn zero_extend(&mut self, to: Register, from: Register, ty: Type) {
        match 64 - ty.bits() {
            0 => self.copy(to, from, ty),
            56 => emit!(self, "andi {to},{from},255"),
            spare => {
                emit!(self, "slli {to},{from},{spare:#x}");
                emit!(self, "srli {to},{to},{spare:#x}");
            }
        }
    }

    /// A large offset goes through `t6`.
    pub fn add(&mut self, to: Register, base: Register, offset: i64) {
        if fits_immediate(offset) {
            emit!(self, "addi {to},{base},{offset}");
        } else {
            self.integer(Register::T6, offset);
            emit!(self, "add {to},{base},t6");
        }
    }

    fn transfer(&mut self, mnemonic: &str, register: Register, base: Register, offset: i64) {
        if fits_immediate(offset) {
            emit!(self, "{mnemonic} {register},{offset}({base})");
        } else {
            self.add(Register::T6, base, offset);
            emit!(self, "{mnemonic} {register},0(t6)");
        }
    }

    pub fn load(&mut self, to: Register, ty: Type, base: Register, offset: i64) {
        self.transfer(&access(ty, to, 'l'), to, base, offset);
    }

    pub fn store(&mut self, from: Register, ty: Type, base: Register, offset: i64) {
        self.transfer(&access(ty, from, 's'), from, base, offset);
    }

    pub fn load_slot(&mut self, to: Register, ty: Type, offset: u64) {
        self.load(to, ty, Register::SP, offset as i64);
    }

    pub fn store_slot(&mut self, from: Register, ty: Type, offset: u64) {
        self.store(from, ty, Register::SP, offset as i64);
    }

    /// `to` becomes `chosen` where `t4` is 1, and `otherwise` where it is 0. It uses `t5`, which
    /// `otherwise` may not be.
    pub fn choose(&mut self, to: Register, chosen: Register, otherwise: Register) {
        emit!(self, "neg t4,t4");
        emit!(self, "xor t5,{chosen},{otherwise}");
        emit!(self, "and t5,t5,t4");
        emit!(self, "xor {to},t5,{otherwise}");
    }
}
