//! The operations on 64-bit words that templates are made of.

use strata_float::Operation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Unary {
    LeadingZeros,
    TrailingZeros,
    CountOnes,
    /// From this many low bits.
    SignExtend(u8),
}

/// Shifts use the low six bits of the amount. No divisor is 0, and no signed one is -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    MulHighSigned,
    MulHighUnsigned,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    RotateRight,
    Equal,
    ULess,
    SLess,
}

/// Widths are of a lane, in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum LaneOp {
    /// The cell of this fixed number, and the next.
    Cells,
    /// Two words, of which the second is zero unless both are constants.
    Join,
    /// The bytes of the first that the bytes of the second number, or zero for those above 127.
    Shuffle,
    /// The second where the first's bytes are all ones, and the third where they are zero.
    Blend,
    /// In each lane. A comparison gives all ones, and a shift takes the whole of its amount.
    Scalar(Binary, u8),
    /// Each lane by the low 64 bits of the second.
    ShiftAll(Binary, u8),
    SignExtend {
        from: u8,
        to: u8,
    },
    /// Rounding to nearest even. It fails on a NaN, and where it would raise a new flag.
    Float(Operation),
}

impl Unary {
    #[inline]
    pub fn apply(self, a: u64) -> u64 {
        match self {
            Self::LeadingZeros => a.leading_zeros().into(),
            Self::TrailingZeros => a.trailing_zeros().into(),
            Self::CountOnes => a.count_ones().into(),
            Self::SignExtend(bits) => ((a << (64 - bits)) as i64 >> (64 - bits)) as u64,
        }
    }
}

impl Binary {
    #[inline(always)]
    pub fn apply(self, a: u64, b: u64) -> u64 {
        let (x, y) = (a as i64, b as i64);
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::MulHighSigned => ((i128::from(x) * i128::from(y)) >> 64) as u64,
            Self::MulHighUnsigned => ((u128::from(a) * u128::from(b)) >> 64) as u64,
            Self::UDiv => a / b,
            Self::SDiv => (x / y) as u64,
            Self::URem => a % b,
            Self::SRem => (x % y) as u64,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a << (b % 64),
            Self::LShr => a >> (b % 64),
            Self::AShr => (x >> (b % 64)) as u64,
            Self::RotateRight => a.rotate_right((b % 64) as u32),
            Self::Equal => (a == b).into(),
            Self::ULess => (a < b).into(),
            Self::SLess => (x < y).into(),
        }
    }
}
