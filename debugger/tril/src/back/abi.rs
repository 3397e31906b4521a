//! RV64's registers, and the parts that the psABI and this back end give them.

use crate::types::Type;
use std::fmt;

/// By DWARF number: 0 to 31 are the integer registers, and 32 to 63 the float ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register(pub u16);

const NAMES: [&str; 64] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4",
    "a5", "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4",
    "t5", "t6", "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1",
    "fa2", "fa3", "fa4", "fa5", "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8",
    "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
];
const FIRST_FLOAT: u16 = 32;
pub(crate) const SLOT_BYTES: u64 = 8;
pub(crate) const STACK_ALIGNMENT: u64 = 16;

impl Register {
    pub const ZERO: Self = Self(0);
    pub const RA: Self = Self(strata_isa::abi::RA as _);
    pub const SP: Self = Self(strata_isa::abi::SP as _);
    /// The last of the registers that hold no values of a function's own.
    pub const TP: Self = Self(4);
    /// No node is ever given `t4`, `t5`, `t6` or `ft11`: a rule may use them as it likes.
    pub(super) const T4: Self = Self(29);
    pub(super) const T5: Self = Self(30);
    pub(super) const T6: Self = Self(31);
    pub(super) const FT11: Self = Self(63);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..NAMES.len() as u16).map(Self)
    }

    pub fn name(self) -> &'static str {
        NAMES[usize::from(self.0)]
    }

    pub fn is_float(self) -> bool {
        self.0 >= FIRST_FLOAT
    }

    /// Whether a callee must leave it as it found it. `gp` and `tp` are never touched at all.
    pub fn survives_calls(self) -> bool {
        matches!(self.0 % FIRST_FLOAT, 8 | 9 | 18..=27) || matches!(self.0, 0 | 2..=4)
    }

    fn numbered(ty: Type, numbers: impl IntoIterator<Item = u16>) -> impl Iterator<Item = Self> {
        numbers
            .into_iter()
            .map(move |number| Self(number + if ty.is_float() { FIRST_FLOAT } else { 0 }))
    }

    pub(super) fn temporaries(ty: Type) -> impl Iterator<Item = Self> {
        let numbers: &[u16] =
            if ty.is_float() { &[0, 1, 2, 3, 4, 5, 6, 7, 28, 29, 30] } else { &[5, 6, 7, 28] };
        Self::numbered(ty, numbers.iter().copied())
    }

    pub(super) fn arguments(ty: Type) -> impl Iterator<Item = Self> {
        Self::numbered(ty, 10..=17)
    }

    pub(super) fn saved(ty: Type) -> impl Iterator<Item = Self> {
        Self::numbered(ty, [8, 9].into_iter().chain(18..=27))
    }

    pub fn result(ty: Type) -> Self {
        Self(if ty.is_float() { FIRST_FLOAT + 10 } else { 10 })
    }
}

impl fmt::Display for Register {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passed {
    In(Register),
    /// At this offset from the caller's stack pointer.
    OnStack(u64),
}

/// Where each argument goes. Floats take integer registers once their own have run out.
pub(crate) fn passing(types: impl IntoIterator<Item = Type>) -> Vec<Passed> {
    let (mut integers, mut floats) =
        (Register::arguments(Type::Int64), Register::arguments(Type::Double));
    let mut slots = 0;
    let place = |ty: Type| {
        let register = ty.is_float().then(|| floats.next()).flatten().or_else(|| integers.next());
        register.map(Passed::In).unwrap_or_else(|| {
            slots += 1;
            Passed::OnStack((slots - 1) * SLOT_BYTES)
        })
    };
    types.into_iter().map(place).collect()
}
