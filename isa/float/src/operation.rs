//! One operation with its formats, as a value that terms can hold.

use crate::{Comparison, Format, Integer, Rounding, arithmetic, convert};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Operation {
    Add(Format),
    Sub(Format),
    Mul(Format),
    Div(Format),
    /// `a × b + c`, rounded once.
    MulAdd(Format),
    Sqrt(Format),
    /// Rounds to a whole number of the same format. The second operand is one bit, which says
    /// whether a change raises the inexact flag.
    RoundToInt(Format),
    Convert {
        from: Format,
        to: Format,
    },
    /// Saturates, and takes NaN for the greatest integer.
    ToInteger {
        from: Format,
        to: Integer,
    },
    FromInteger {
        from: Integer,
        to: Format,
    },
    /// A signalling comparison is invalid on any NaN, a quiet one only on a signalling NaN.
    Compare {
        format: Format,
        comparison: Comparison,
        signalling: bool,
    },
}

/// Evaluates `$body` with `$format` a constant.
macro_rules! for_format {
    ($format:ident, $body:expr) => {
        match $format {
            Format::Double => {
                let $format = Format::Double;
                $body
            }
            Format::Single => {
                let $format = Format::Single;
                $body
            }
            _ => $body,
        }
    };
}

impl Operation {
    /// The operation behind a soft-float extern of a Sail model, such as `riscv_f64Add`.
    pub fn from_extern_name(name: &str) -> Option<Self> {
        let name = name.strip_prefix("riscv_")?;
        let (source, action) = name.split_at_checked(name.find(char::is_numeric)? + 2)?;
        if let Some(target) = action.strip_prefix("To") {
            return Self::conversion(source, &target.to_ascii_lowercase());
        }
        let format = format_named(source)?;
        let compare = |comparison, signalling| Self::Compare { format, comparison, signalling };
        Some(match action {
            "Add" => Self::Add(format),
            "Sub" => Self::Sub(format),
            "Mul" => Self::Mul(format),
            "Div" => Self::Div(format),
            "MulAdd" => Self::MulAdd(format),
            "Sqrt" => Self::Sqrt(format),
            "roundToInt" => Self::RoundToInt(format),
            "Eq" => compare(Comparison::Equal, false),
            "Lt" => compare(Comparison::Less, true),
            "Le" => compare(Comparison::LessOrEqual, true),
            "Lt_quiet" => compare(Comparison::Less, false),
            "Le_quiet" => compare(Comparison::LessOrEqual, false),
            _ => return None,
        })
    }

    fn conversion(source: &str, target: &str) -> Option<Self> {
        Some(match (format_named(source), format_named(target)) {
            (Some(from), Some(to)) => Self::Convert { from, to },
            (Some(from), None) => Self::ToInteger { from, to: integer_named(target)? },
            (None, to) => Self::FromInteger { from: integer_named(source)?, to: to? },
        })
    }

    /// A name for formulas, such as `f64_add` or `f32_to_i64`.
    pub fn name(self) -> String {
        let (format, action) = match self {
            Self::Add(format) => (format, "add"),
            Self::Sub(format) => (format, "sub"),
            Self::Mul(format) => (format, "mul"),
            Self::Div(format) => (format, "div"),
            Self::MulAdd(format) => (format, "fma"),
            Self::Sqrt(format) => (format, "sqrt"),
            Self::RoundToInt(format) => (format, "round"),
            Self::Convert { from, to } => return format!("{}_to_{}", from.name(), to.name()),
            Self::ToInteger { from, to } => return format!("{}_to_{}", from.name(), to.name()),
            Self::FromInteger { from, to } => return format!("{}_to_{}", from.name(), to.name()),
            Self::Compare { format, comparison, signalling } => {
                let action = match (comparison, signalling) {
                    (Comparison::Equal, false) => "eq",
                    (Comparison::Equal, true) => "eq_signalling",
                    (Comparison::Less, true) => "lt",
                    (Comparison::Less, false) => "lt_quiet",
                    (Comparison::LessOrEqual, true) => "le",
                    (Comparison::LessOrEqual, false) => "le_quiet",
                };
                (format, action)
            }
        };
        format!("{}_{action}", format.name())
    }

    /// The width of each operand, without the rounding mode.
    pub fn operand_widths(self) -> Vec<u32> {
        match self {
            Self::Add(format)
            | Self::Sub(format)
            | Self::Mul(format)
            | Self::Div(format)
            | Self::Compare { format, .. } => vec![format.width(); 2],
            Self::MulAdd(format) => vec![format.width(); 3],
            Self::RoundToInt(format) => vec![format.width(), 1],
            Self::Sqrt(from) | Self::Convert { from, .. } | Self::ToInteger { from, .. } => {
                vec![from.width()]
            }
            Self::FromInteger { from, .. } => vec![from.width()],
        }
    }

    /// One bit for a comparison.
    pub fn result_width(self) -> u32 {
        match self {
            Self::Add(to)
            | Self::Sub(to)
            | Self::Mul(to)
            | Self::Div(to)
            | Self::MulAdd(to)
            | Self::Sqrt(to)
            | Self::RoundToInt(to)
            | Self::Convert { to, .. }
            | Self::FromInteger { to, .. } => to.width(),
            Self::ToInteger { to, .. } => to.width(),
            Self::Compare { .. } => 1,
        }
    }

    /// Whether the extern takes a rounding mode before its operands.
    pub fn rounds(self) -> bool {
        !matches!(self, Self::Compare { .. })
    }

    /// Gives the flags raised and the zero-extended result.
    ///
    /// Bits above an operand's width are ignored. A reserved rounding mode, which a model rejects
    /// before it uses the result, rounds to nearest even. Only a conversion has [`Rounding::Odd`].
    ///
    /// # Panics
    /// If there are fewer operands than [`Self::operand_widths`] lists.
    pub fn apply(self, rounding_bits: u8, operands: &[u64]) -> (u8, u64) {
        use arithmetic::{add, compare, divide, multiply, multiply_add, square_root};
        let rounding = match self {
            Self::Convert { .. } if rounding_bits == Rounding::Odd.bits() => Rounding::Odd,
            _ => Rounding::from_bits(rounding_bits).unwrap_or(Rounding::NearestEven),
        };
        let a = operands[0];
        match self {
            Self::Add(format) => for_format!(format, add(format, rounding, a, operands[1])),
            Self::Sub(format) => {
                for_format!(format, add(format, rounding, a, operands[1] ^ format.sign_bit()))
            }
            Self::Mul(format) => for_format!(format, multiply(format, rounding, a, operands[1])),
            Self::Div(format) => for_format!(format, divide(format, rounding, a, operands[1])),
            Self::MulAdd(format) => {
                for_format!(format, multiply_add(format, rounding, a, operands[1], operands[2]))
            }
            Self::Sqrt(format) => for_format!(format, square_root(format, rounding, a)),
            Self::RoundToInt(format) => {
                convert::to_integral(format, rounding, operands[1] & 1 == 1, a)
            }
            Self::Convert { from, to } => convert::to_format(from, to, rounding, a),
            Self::ToInteger { from, to } => convert::to_integer(from, to, rounding, a),
            Self::FromInteger { from, to } => convert::from_integer(from, to, rounding, a),
            Self::Compare { format, comparison, signalling } => {
                for_format!(format, compare(format, comparison, signalling, a, operands[1]))
            }
        }
    }
}

fn format_named(name: &str) -> Option<Format> {
    [Format::Half, Format::BFloat, Format::Single, Format::Double]
        .into_iter()
        .find(|format| format.name() == name)
}

fn integer_named(name: &str) -> Option<Integer> {
    match name {
        "i32" => Some(Integer::I32),
        "ui32" => Some(Integer::U32),
        "i64" => Some(Integer::I64),
        "ui64" => Some(Integer::U64),
        _ => None,
    }
}
