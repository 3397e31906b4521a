//! Where arguments and results go: the psABI's integer and hardware floating-point conventions.

use strata_program::{Program, Type};
use strata_term::Term;

const INTEGER_REGISTERS: [&str; 8] = ["a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7"];
const FLOAT_REGISTERS: [&str; 8] = ["fa0", "fa1", "fa2", "fa3", "fa4", "fa5", "fa6", "fa7"];

/// The place of a float, or of XLEN bits of anything else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Integer(&'static str),
    Float(&'static str),
    /// At this offset from the stack pointer.
    Stack(u64),
}

/// Hands out the homes of one call's arguments, in order.
pub struct Convention {
    xlen: u32,
    flen: u32,
    integers: std::slice::Iter<'static, &'static str>,
    floats: std::slice::Iter<'static, &'static str>,
    pub stack_bytes: u64,
}

impl Convention {
    pub fn new(program: &Program) -> Self {
        let integers = INTEGER_REGISTERS[..if program.embedded_abi { 6 } else { 8 }].iter();
        Self {
            xlen: program.xlen,
            flen: program.float_abi.bits(),
            integers,
            floats: FLOAT_REGISTERS.iter(),
            stack_bytes: 0,
        }
    }

    /// The homes of the next value, low part first. Values that go by reference, and records that
    /// may be split between the two register files, have none.
    pub fn place(&mut self, ty: &Type) -> Option<Vec<Home>> {
        let bits = ty.bits();
        if matches!(ty, Type::Float { .. })
            && bits <= self.flen.min(64)
            && let Some(register) = self.floats.next()
        {
            return Some(vec![Home::Float(register)]);
        }
        let is_plain = ty.is_scalar()
            || (matches!(ty, Type::Record(_)) && (self.flen == 0 || is_all_integers(ty, 0)));
        if !is_plain || !(1..=2 * self.xlen).contains(&bits) {
            return None;
        }
        if self.integers.len() == 0 && ty.is_scalar() {
            self.stack_bytes = self.stack_bytes.next_multiple_of(ty.size());
        }
        Some((0..bits.div_ceil(self.xlen)).map(|_| self.next_word()).collect())
    }

    fn next_word(&mut self) -> Home {
        self.integers.next().map(|register| Home::Integer(register)).unwrap_or_else(|| {
            let offset = self.stack_bytes;
            self.stack_bytes += u64::from(self.xlen / 8);
            Home::Stack(offset)
        })
    }
}

fn is_all_integers(ty: &Type, depth: u32) -> bool {
    match ty {
        Type::Record(record) => {
            depth < 4
                && record.members().len() <= 128
                && record.members().iter().all(|member| is_all_integers(&member.ty, depth + 1))
        }
        Type::Array { element, .. } => is_all_integers(element, depth),
        _ => ty.integer().is_some(),
    }
}

/// What the `index`th home of a value holds. A float register has 64 bits.
pub fn contents(value: Term, ty: &Type, home: Home, index: u32, xlen: u32) -> Term {
    match home {
        Home::Float(_) if value.width() < 64 => Term::ones(64 - value.width()).concat(value),
        Home::Float(_) => value,
        // A narrow integer is widened to 32 bits by its type, and from there always by its sign.
        _ => {
            let word =
                value.resize(value.width().max(32), ty.integer().is_some_and(|(_, signed)| signed));
            word.resize(word.width().next_multiple_of(xlen), true)
                .extract((index + 1) * xlen - 1, index * xlen)
        }
    }
}
