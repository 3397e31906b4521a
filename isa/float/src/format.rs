//! The number formats, and what a bit pattern means in each.

use crate::{Flagged, flags};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Format {
    Half,
    BFloat,
    Single,
    Double,
}

/// The integer side of a conversion.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Integer {
    I32,
    U32,
    I64,
    U64,
}

/// The real number `±significand × 2^exponent`.
#[derive(Clone, Copy)]
pub(crate) struct Real {
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Finite(Real),
    Infinite { negative: bool },
    Nan,
}

impl Format {
    pub const fn width(self) -> u32 {
        1 + self.exponent_bits() + self.fraction_bits()
    }

    pub const fn exponent_bits(self) -> u32 {
        match self {
            Self::Half => 5,
            Self::BFloat | Self::Single => 8,
            Self::Double => 11,
        }
    }

    /// Stored bits of the significand, without the hidden one.
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::Half => 10,
            Self::BFloat => 7,
            Self::Single => 23,
            Self::Double => 52,
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Half => "f16",
            Self::BFloat => "bf16",
            Self::Single => "f32",
            Self::Double => "f64",
        }
    }

    pub const fn canonical_nan(self) -> u64 {
        self.infinity() | self.quiet_bit()
    }

    pub const fn infinity(self) -> u64 {
        ((1 << self.exponent_bits()) - 1) << self.fraction_bits()
    }

    pub const fn sign_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    pub const fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.infinity()
    }

    pub const fn is_signalling(self, bits: u64) -> bool {
        self.is_nan(bits) && bits & self.quiet_bit() == 0
    }

    const fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits() - 1)
    }

    pub(crate) const fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign_bit() - 1)
    }

    pub(crate) const fn sign(self, negative: bool) -> u64 {
        if negative { self.sign_bit() } else { 0 }
    }

    /// The exponent of a subnormal number's last place.
    pub(crate) const fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits() - 1)) - self.fraction_bits() as i32
    }

    #[inline(always)]
    pub(crate) fn unpack(self, bits: u64) -> Number {
        let negative = bits & self.sign_bit() != 0;
        let magnitude = self.magnitude(bits);
        if magnitude > self.infinity() {
            return Number::Nan;
        }
        if magnitude == self.infinity() {
            return Number::Infinite { negative };
        }
        let binades = (magnitude >> self.fraction_bits()).saturating_sub(1);
        Number::Finite(Real {
            negative,
            significand: u128::from(magnitude - (binades << self.fraction_bits())),
            exponent: self.least_exponent() + binades as i32,
        })
    }

    pub(crate) fn invalid(self) -> Flagged {
        (flags::INVALID, self.canonical_nan())
    }

    /// The result of an operation that has a NaN among its operands.
    pub(crate) fn propagate_nan(self, operands: &[u64]) -> Flagged {
        if operands.iter().any(|&bits| self.is_signalling(bits)) {
            self.invalid()
        } else {
            (0, self.canonical_nan())
        }
    }
}

impl Integer {
    pub const fn width(self) -> u32 {
        match self {
            Self::I32 | Self::U32 => 32,
            Self::I64 | Self::U64 => 64,
        }
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::I64 => "i64",
            Self::U64 => "u64",
        }
    }

    /// The least and the greatest value.
    pub const fn bounds(self) -> (i128, i128) {
        if self.is_signed() {
            let half = 1 << (self.width() - 1);
            (-half, half - 1)
        } else {
            (0, (1 << self.width()) - 1)
        }
    }
}

impl Real {
    pub fn is_zero(self) -> bool {
        self.significand == 0
    }

    /// The same number with its leading one at bit `top`, which must not be below that one.
    #[inline(always)]
    pub fn normalised(self, top: u32) -> Self {
        let shift = top - self.significand.ilog2();
        Self {
            significand: self.significand << shift,
            exponent: self.exponent - shift as i32,
            ..self
        }
    }
}

impl Number {
    pub fn is_negative(self) -> bool {
        match self {
            Self::Finite(Real { negative, .. }) | Self::Infinite { negative } => negative,
            Self::Nan => false,
        }
    }
}
