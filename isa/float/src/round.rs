//! The one place where precision is lost.

use crate::format::Real;
use crate::{Flagged, Format, flags};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Rounding {
    NearestEven = 0,
    TowardZero = 1,
    Down = 2,
    Up = 3,
    NearestAway = 4,
    /// Toward zero, with the last bit set if any was lost. No `rm` field names it: a model asks for
    /// it by this number, in a conversion to a narrower format.
    Odd = 6,
}

impl Rounding {
    /// Those that an `rm` field can name, in the order of their encodings.
    pub const ALL: [Self; 5] =
        [Self::NearestEven, Self::TowardZero, Self::Down, Self::Up, Self::NearestAway];

    /// Reads an `rm` field. The reserved and dynamic encodings are no rounding mode.
    pub fn from_bits(bits: u8) -> Option<Self> {
        Self::ALL.get(usize::from(bits)).copied()
    }

    pub const fn bits(self) -> u8 {
        self as u8
    }

    /// The name in RISC-V assembly.
    pub const fn name(self) -> &'static str {
        ["rne", "rtz", "rdn", "rup", "rmm", "", "rod"][self as usize]
    }

    /// Drops the low `shift` bits of a significand below 2^127. Also says if any of them was set.
    #[inline(always)]
    pub(crate) fn shift_right(self, real: Real, shift: u32) -> (u128, bool) {
        let (kept, lost) = match shift {
            0 => (real.significand, 0),
            1..128 => (real.significand >> shift, real.significand << (128 - shift)),
            _ => (0, real.significand.min(1)),
        };
        const HALF: u128 = 1 << 127;
        let away = match self {
            Self::NearestEven => lost > HALF || (lost == HALF && kept & 1 == 1),
            Self::NearestAway => lost >= HALF,
            Self::TowardZero => false,
            Self::Odd => lost != 0 && kept & 1 == 0,
            Self::Down => lost != 0 && real.negative,
            Self::Up => lost != 0 && !real.negative,
        };
        (kept + u128::from(away), lost != 0)
    }

    fn overflows_to_infinity(self, negative: bool) -> bool {
        match self {
            Self::NearestEven | Self::NearestAway => true,
            Self::TowardZero | Self::Odd => false,
            Self::Down => negative,
            Self::Up => !negative,
        }
    }
}

/// The number of `format` that `real` rounds to. An inexact `real` must have at least two bits more
/// than the format's precision, the last of them set.
#[inline(always)]
pub(crate) fn round(format: Format, rounding: Rounding, real: Real) -> Flagged {
    const TOP: u32 = 126;
    let sign = format.sign(real.negative);
    if real.is_zero() {
        return (0, sign);
    }
    let real = real.normalised(TOP);
    let excess = TOP - format.fraction_bits();
    let binades = real.exponent + excess as i32 - format.least_exponent();
    if binades < 0 {
        return round_subnormal(format, rounding, real, excess, binades.unsigned_abs());
    }
    let (significand, inexact) = rounding.shift_right(real, excess);
    // The hidden bit, and a carry out of it, add to the exponent field.
    let magnitude = ((binades as u128) << format.fraction_bits()) + significand;
    if magnitude >= u128::from(format.infinity()) {
        let finite = !rounding.overflows_to_infinity(real.negative);
        let magnitude = format.infinity() - u64::from(finite);
        return (flags::OVERFLOW | flags::INEXACT, sign | magnitude);
    }
    (u8::from(inexact) * flags::INEXACT, sign | magnitude as u64)
}

/// `real` has `excess` bits more than the precision, and is `below` binades under the normal range.
#[cold]
fn round_subnormal(
    format: Format,
    rounding: Rounding,
    real: Real,
    excess: u32,
    below: u32,
) -> Flagged {
    let (magnitude, inexact) = rounding.shift_right(real, excess + below);
    // Tininess is judged on the result that an unbounded exponent would give.
    let (unbounded, _) = rounding.shift_right(real, excess);
    let tiny = below > 1 || unbounded >> (format.fraction_bits() + 1) == 0;
    let raised = match (inexact, tiny) {
        (false, _) => 0,
        (true, false) => flags::INEXACT,
        (true, true) => flags::INEXACT | flags::UNDERFLOW,
    };
    (raised, format.sign(real.negative) | magnitude as u64)
}
