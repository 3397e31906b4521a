//! Prints values by their type, in GDB's notation.

use crate::value::OPTIMISED_OUT;
use crate::{Moment, Place, Scope, Value};
use std::ascii::escape_default;
use strata_program::{Record, Type, format_scalar};
use strata_term::{Op, Term, to_signed};

/// How many elements or characters of one array or string are shown.
const MAX_ELEMENTS: u64 = 200;
/// How many values are shown in all, and how deep they nest.
const MAX_VALUES: usize = 4096;
const MAX_DEPTH: usize = 20;
/// The shortest run of equal elements that is folded.
const REPEAT_THRESHOLD: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Radix {
    /// As the type suggests.
    #[default]
    Natural,
    Hex,
    Signed,
    Unsigned,
    Binary,
    Octal,
    Character,
    Float,
    /// In hexadecimal, with the symbol there.
    Address,
}

impl Value {
    /// The text holds no control characters from the guest. Long arrays and strings end in `...`.
    pub fn format(&self, scope: &mut dyn Scope, radix: Radix) -> Result<String, String> {
        Printer { scope, radix, remaining: MAX_VALUES, depth: 0 }.value(self)
    }
}

struct Printer<'a> {
    scope: &'a mut dyn Scope,
    radix: Radix,
    remaining: usize,
    depth: usize,
}

impl Printer<'_> {
    fn value(&mut self, value: &Value) -> Result<String, String> {
        self.remaining = self.remaining.saturating_sub(1);
        let shown = match (&value.ty, &value.place) {
            (_, Place::OptimisedOut) => Err(OPTIMISED_OUT.to_owned()),
            (Type::Void, _) => Ok("void".to_owned()),
            (Type::Function, Place::Memory { address, .. })
            | (Type::Array { count: None, .. }, Place::Memory { address, .. }) => {
                let to = if let Type::Array { element, .. } = &value.ty {
                    Type::clone(element)
                } else {
                    Type::Function
                };
                Ok(self.scalar(&Type::pointer(to, address.width()), *address))
            }
            (Type::Record(_) | Type::Array { .. }, _) if self.depth >= MAX_DEPTH => {
                Ok("{...}".to_owned())
            }
            (Type::Record(record), _) => self.inside(|printer| printer.record(value, record)),
            (Type::Array { element, count }, _) => {
                self.inside(|printer| printer.array(value, element, count.unwrap_or(0)))
            }
            (ty, _) => value.bits(self.scope).map(|bits| self.scalar(ty, bits)),
        };
        shown.or_else(|cause| {
            if cause == OPTIMISED_OUT { Ok("<optimized out>".to_owned()) } else { Err(cause) }
        })
    }

    fn inside(
        &mut self,
        print: impl FnOnce(&mut Self) -> Result<String, String>,
    ) -> Result<String, String> {
        self.depth += 1;
        let shown = print(self);
        self.depth -= 1;
        shown
    }

    fn record(&mut self, value: &Value, record: &Record) -> Result<String, String> {
        let mut parts = Vec::new();
        for member in record.members() {
            if self.remaining == 0 {
                parts.push("...".to_owned());
                break;
            }
            let inner = match value.member(member, self.scope) {
                Err(cause) if cause == OPTIMISED_OUT => {
                    Value { ty: member.ty.clone(), place: Place::OptimisedOut }
                }
                other => other?,
            };
            let shown = self.value(&inner)?;
            parts.push(member.name.as_ref().map_or(shown.clone(), |name| {
                format!("{} = {shown}", strata_base::printable(name))
            }));
        }
        Ok(format!("{{{}}}", parts.join(", ")))
    }

    fn array(&mut self, value: &Value, element: &Type, count: u64) -> Result<String, String> {
        if self.radix == Radix::Natural
            && matches!(element, Type::Char { .. })
            && let Some(text) = self.characters(value, count, false)
        {
            return Ok(text);
        }
        let (mut runs, mut listed, mut index) = (Vec::<(String, usize)>::new(), 0, 0);
        while index < count && listed < MAX_ELEMENTS && self.remaining > 0 {
            let shown =
                self.value(&value.part(index.wrapping_mul(element.size()), element.clone()))?;
            match runs.last_mut() {
                Some((last, length)) if *last == shown => *length += 1,
                _ => runs.push((shown, 1)),
            }
            listed += u64::from(runs.last().is_some_and(|(_, length)| *length <= REPEAT_THRESHOLD));
            index += 1;
        }
        let spell = |(shown, length): (String, usize)| {
            if length < REPEAT_THRESHOLD {
                vec![shown; length].join(", ")
            } else {
                format!("{shown} <repeats {length} times>")
            }
        };
        let parts: Vec<String> = runs.into_iter().map(spell).collect();
        Ok(format!("{{{}{}}}", parts.join(", "), if index < count { "..." } else { "" }))
    }

    /// A quoted string, if its bytes are known. A C string ends at its first zero; an array only
    /// loses those at its end.
    fn characters(&mut self, start: &Value, count: u64, is_c_string: bool) -> Option<String> {
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < count.min(MAX_ELEMENTS)
            && !(is_c_string && bytes.last() == Some(&0))
        {
            bytes.push(
                start.part(bytes.len() as u64, Type::unsigned(8)).bits(self.scope).ok()?.as_u64()?
                    as u8,
            );
        }
        let is_cut = (bytes.len() as u64) < count && bytes.last() != Some(&0);
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Some(format!(
            "\"{}\"{}",
            bytes.escape_ascii().to_string().replace("\\'", "'"),
            if is_cut { "..." } else { "" }
        ))
    }

    fn scalar(&mut self, ty: &Type, term: Term) -> String {
        let Some(bits) = term.as_constant() else {
            // A register of an odd width is padded to fit its type, which is no part of its value.
            let is_padded =
                term.op() == Op::ZeroExtend && term.args()[0].width() < 8 && term.width() == 8;
            return if is_padded { term.args()[0] } else { term }.to_string();
        };
        let signed = if term.width() == 1 { bits as i128 } else { to_signed(term.width(), bits) };
        let decimal = if ty.integer().is_some_and(|(_, signed)| signed) {
            signed.to_string()
        } else {
            bits.to_string()
        };
        match (self.radix, ty) {
            (Radix::Hex, _) => format!("{bits:#x}"),
            (Radix::Binary, _) => format!("{bits:b}"),
            (Radix::Octal, _) => {
                if bits == 0 {
                    "0".to_owned()
                } else {
                    format!("0{bits:o}")
                }
            }
            (Radix::Signed, _) => signed.to_string(),
            (Radix::Unsigned, _) => bits.to_string(),
            (Radix::Address, _) => self.address(bits as u64),
            (Radix::Character, _) | (Radix::Natural, Type::Char { .. }) => {
                format!("{decimal} '{}'", escape_default(bits as u8))
            }
            (_, Type::Float { bits: 128 }) => {
                format_scalar(&Type::Float { bits: 64 }, quad_to_double(bits).to_bits())
            }
            (_, Type::Float { bits: 16 }) => format!("{bits:#06x}"),
            (_, Type::Float { .. }) => format_scalar(ty, bits as u64),
            (Radix::Float, _) if matches!(term.width(), 32 | 64) => {
                format_scalar(&Type::Float { bits: term.width() }, bits as u64)
            }
            (_, Type::Bool) if bits <= 1 => (bits == 1).to_string(),
            (_, Type::Enum(enumeration)) => {
                let found =
                    enumeration.enumerators.iter().find(|(_, value)| u128::from(*value) == bits);
                found.map_or(decimal, |(name, _)| strata_base::printable(name).into_owned())
            }
            (_, Type::Pointer { to, .. }) => self.pointer(to, term, bits as u64),
            _ => decimal,
        }
    }

    /// A pointer on its own is only a number, which a script can read back.
    fn pointer(&mut self, to: &Type, address: Term, known: u64) -> String {
        let start = Value { ty: to.clone(), place: Place::Memory { address, at: Moment::Now } };
        match (matches!(to, Type::Char { .. }) && known != 0)
            .then(|| self.characters(&start, u64::MAX, true))
            .flatten()
        {
            Some(text) => format!("{known:#x} {text}"),
            None if self.depth == 0 => format!("{known:#x}"),
            None => self.address(known),
        }
    }

    fn address(&self, address: u64) -> String {
        match self
            .scope
            .program()
            .filter(|program| program.contains(address))
            .and_then(|program| program.symbols.describe(address))
        {
            Some(name) => format!("{address:#x} <{}>", strata_base::printable(&name)),
            None => format!("{address:#x}"),
        }
    }
}

/// A `long double` to the precision of a double.
fn quad_to_double(bits: u128) -> f64 {
    let (exponent, fraction) = ((bits >> 112) as i32 & 0x7fff, bits & ((1 << 112) - 1));
    let magnitude = match exponent {
        0 => 0.0,
        0x7fff if fraction != 0 => f64::NAN,
        _ => (fraction | 1 << 112) as f64 * 2f64.powi(-112) * 2f64.powi(exponent - 16383),
    };
    if bits >> 127 == 1 { -magnitude } else { magnitude }
}
