//! The one place where a value becomes text: GDB's notation, and `Debug`'s for Rust's records.

use crate::reader::REPEAT_THRESHOLD;
use crate::tree::{Child, Radix, Shape, Text, Tree};
use crate::{Label, Missing, Style, Value};
use std::ascii::escape_default;
use std::fmt::{self, Write};
use strata_base::printable;
use strata_program::{Enumeration, Type, format_scalar};
use strata_term::{Op, Term, to_signed};

/// The alternate form, `{:#}`, gives a pointer its symbol. Without that, a pointer on its own is only
/// a number, which a script can read back.
impl fmt::Display for Tree {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            Shape::Void => out.write_str("void"),
            Shape::Scalar { bits, radix } => out.write_str(&scalar(&self.value, *bits, *radix)),
            Shape::Pointer { address, text: Some(text), .. } => write!(out, "{address:#x} {text}"),
            Shape::Pointer { address, symbol: Some(symbol), .. } if out.alternate() => {
                write!(out, "{address:#x} <{}>", printable(symbol))
            }
            Shape::Address { address, symbol: Some(symbol) } => {
                write!(out, "{address:#x} <{}>", printable(symbol))
            }
            Shape::Pointer { address, .. } | Shape::Address { address, .. } => {
                write!(out, "{address:#x}")
            }
            Shape::Text(text) => text.fmt(out),
            Shape::Link { heading, address, target } => {
                let is_reference = matches!(self.value.ty, Type::Reference { .. });
                let (before, after) = if is_reference { ("@", ": ") } else { ("", " -> ") };
                let space = if heading.is_empty() { "" } else { " " };
                match address {
                    Some(address) => write!(out, "{heading}{space}{before}{address:#x}"),
                    None => Missing::Synthetic.fmt(out),
                }?;
                target.iter().try_for_each(|target| write!(out, "{after}{target:#}"))
            }
            Shape::Group { heading, style, length, children } => {
                group(&printable(heading), *style, *length, children, out)
            }
            Shape::Missing(missing) => missing.fmt(out),
        }?;
        self.as_of.iter().try_for_each(|tick| write!(out, " <as of tick {tick}>"))
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OptimisedOut => out.write_str("<optimized out>"),
            Self::Synthetic => out.write_str("<synthetic pointer>"),
            Self::Incomplete => out.write_str("<incomplete type>"),
            Self::Unreadable(cause) => write!(out, "<unreadable: {}>", printable(cause)),
        }
    }
}

impl fmt::Display for Label<Box<Tree>> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => out.write_str(&printable(name)),
            Self::Base(name) => write!(out, "<{}>", printable(name)),
            Self::Index(index) => write!(out, "[{index}]"),
            Self::Key(key) => write!(out, "[{key:#}]"),
            Self::Anonymous => out.write_str("<anonymous>"),
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_char('"')?;
        for chunk in self.bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    '\'' => out.write_char(character),
                    _ if character.is_ascii() => write!(out, "{}", escape_default(character as u8)),
                    _ => out.write_str(&printable(character.encode_utf8(&mut [0; 4]))),
                }?;
            }
            write!(out, "{}", chunk.invalid().escape_ascii())?;
        }
        out.write_str(if self.is_cut { "\"..." } else { "\"" })
    }
}

fn group(
    heading: &str,
    style: Style,
    length: u64,
    children: &[Child],
    out: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let part = |Child { label, tree, repeats }: &Child| match (style, label) {
        _ if *repeats >= REPEAT_THRESHOLD => format!("{tree:#} <repeats {repeats} times>"),
        (Style::Elements | Style::Tuple, _) | (_, Label::Anonymous) => {
            vec![format!("{tree:#}"); *repeats as usize].join(", ")
        }
        (Style::RustFields, _) => format!("{label}: {tree:#}"),
        (Style::Fields | Style::Entries, _) => format!("{label} = {tree:#}"),
    };
    let parts = children.iter().map(part).collect::<Vec<_>>().join(", ");
    let is_cut = children.iter().map(|child| child.repeats).sum::<u64>() < length;
    let rest = match (is_cut, style) {
        (false, _) => "",
        (true, Style::Elements | Style::Entries) => "...",
        (true, _) => {
            if children.is_empty() {
                "..."
            } else {
                ", ..."
            }
        }
    };
    match style {
        Style::Tuple | Style::Elements | Style::Entries if length == 0 && !heading.is_empty() => {
            out.write_str(heading)
        }
        Style::Tuple => write!(out, "{heading}({parts}{rest})"),
        _ if heading.is_empty() => write!(out, "{{{parts}{rest}}}"),
        Style::Elements | Style::Entries => write!(out, "{heading} = {{{parts}{rest}}}"),
        Style::Fields | Style::RustFields => write!(out, "{heading} {{{parts}{rest}}}"),
    }
}

fn scalar(value: &Value, term: Term, radix: Radix) -> String {
    let Some(bits) = term.as_constant() else {
        // A register of an odd width is padded to fit its type, which is no part of its value.
        let is_padded =
            term.op() == Op::ZeroExtend && term.args()[0].width() < 8 && term.width() == 8;
        return if is_padded { term.args()[0] } else { term }.to_string();
    };
    let ty = &value.ty;
    let signed = if term.width() == 1 { bits as i128 } else { to_signed(term.width(), bits) };
    let is_signed = ty.integer().is_some_and(|(_, signed)| signed);
    let decimal = if is_signed { signed.to_string() } else { bits.to_string() };
    match (radix, ty) {
        (Radix::Hex | Radix::Address, _) => format!("{bits:#x}"),
        (Radix::PaddedHex, _) => format!("0x{bits:00$x}", term.width() as usize / 4),
        (Radix::Binary, _) => format!("{bits:b}"),
        (Radix::Octal, _) if bits == 0 => "0".to_owned(),
        (Radix::Octal, _) => format!("0{bits:o}"),
        (Radix::Signed, _) => signed.to_string(),
        (Radix::Unsigned, _) => bits.to_string(),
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
        (_, Type::Enum(enumeration)) => enumerator(enumeration, bits as u64)
            .map_or(decimal, |name| printable(&name).into_owned()),
        (_, Type::Int { bits: 16 | 32, .. }) if is_wide_character(value) => {
            match char::from_u32(bits as u32) {
                Some(character) => format!("{decimal} '{}'", character.escape_debug()),
                None => decimal,
            }
        }
        _ => decimal,
    }
}

fn is_wide_character(value: &Value) -> bool {
    let mut names = value.spelling.iter().flat_map(|spelling| spelling.names());
    names.any(|name| matches!(name, "char" | "wchar_t" | "char16_t" | "char32_t"))
}

/// As in GDB, an enum whose enumerators are all single bits is a set of flags.
fn enumerator(enumeration: &Enumeration, bits: u64) -> Option<String> {
    let all = &enumeration.enumerators;
    if let Some((name, _)) = all.iter().find(|(_, own)| *own == bits) {
        return Some(name.clone());
    }
    all.iter().all(|(_, own)| own.count_ones() <= 1).then_some(())?;
    let set = all.iter().filter(|(_, own)| own & bits != 0);
    let covered = set.clone().fold(0, |covered, (_, own)| covered | own);
    let names: Vec<&str> = set.map(|(name, _)| name.as_str()).collect();
    (covered == bits && bits != 0).then(|| format!("({})", names.join(" | ")))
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
