//! TRIL's types.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int8,
    Int16,
    Int32,
    Int64,
    Address,
    Float,
    Double,
}

use Type::{Address, Double, Float, Int8, Int16, Int32, Int64};

impl Type {
    pub const ALL: [Type; 7] = [Int8, Int16, Int32, Int64, Address, Float, Double];

    pub fn bits(self) -> u32 {
        match self {
            Int8 => 8,
            Int16 => 16,
            Int32 | Float => 32,
            Int64 | Address | Double => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits() / 8
    }

    pub fn is_float(self) -> bool {
        matches!(self, Float | Double)
    }

    /// Int8 and Int16 have no return opcode, and travel as Int32.
    pub fn widened(self) -> Type {
        if matches!(self, Int8 | Int16) { Int32 } else { self }
    }

    pub fn prefix(self) -> char {
        ['b', 's', 'i', 'l', 'a', 'f', 'd'][self as usize]
    }

    pub fn truncate(self, bits: u64) -> u64 {
        bits & (u64::MAX >> (64 - self.bits()))
    }

    pub fn sign_extend(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        (bits << spare) as i64 >> spare
    }

    /// A value as a listing spells it.
    pub fn format(self, bits: u64) -> String {
        match self {
            Address => format!("{bits:#x}"),
            Float => format!("{:?}", f32::from_bits(bits as u32)),
            Double => format!("{:?}", f64::from_bits(bits)),
            _ => self.sign_extend(bits).to_string(),
        }
    }

    /// The inner `None` is the type of a function that returns nothing.
    pub(crate) fn named(name: &str) -> Option<Option<Type>> {
        Some(Some(match name.to_ascii_lowercase().as_str() {
            "int8" | "i8" => Int8,
            "int16" | "i16" => Int16,
            "int32" | "i32" => Int32,
            "int64" | "i64" => Int64,
            "address" => Address,
            "float" | "f32" => Float,
            "double" | "f64" => Double,
            "notype" | "void" => return Some(None),
            _ => return None,
        }))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}
