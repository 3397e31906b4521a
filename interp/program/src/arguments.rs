//! The text of `--args`, and results and buffers spelt the same way.

use crate::bytes::little_endian;
use crate::{Function, Type, low_bits, parse_float, parse_unsigned, sign_extend};
use std::fmt;
use std::ops::Range;
use strata_base::{Diagnostic, Source, counted};

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// `bits` is zero-extended from the width of `ty`.
    Scalar {
        ty: Type,
        bits: u64,
    },
    Buffer {
        element: Type,
        bytes: Vec<u8>,
    },
}

impl fmt::Display for Argument {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&match self {
            Self::Scalar { ty, bits } => format_scalar(ty, *bits),
            Self::Buffer { element, bytes } => format_buffer(element, bytes),
        })
    }
}

/// A function's result: signed decimal, the shortest float that reads back, or `void`.
///
/// A value is extended to 64 bits by its type, as in a property, and those bits are read as signed.
pub fn format_scalar(ty: &Type, bits: u64) -> String {
    match (ty, ty.integer()) {
        (Type::Void, _) => "void".to_owned(),
        (Type::Float { bits: 32 }, _) => with_point(format!("{:?}", f32::from_bits(bits as u32))),
        (Type::Float { .. }, _) => with_point(format!("{:?}", f64::from_bits(bits))),
        (_, Some((width, true))) => sign_extend(bits, width).to_string(),
        _ => (low_bits(bits, ty.bits()) as i64).to_string(),
    }
}

/// Rust writes `1e300`, and a float in `--args` has a point.
fn with_point(float: String) -> String {
    if float.contains('.') { float } else { float.to_ascii_lowercase().replacen('e', ".0e", 1) }
}

/// Such as `i32[1,2,3]`.
pub fn format_buffer(element: &Type, bytes: &[u8]) -> String {
    let format = |bytes| match element {
        Type::Int { signed: false, .. } => little_endian(bytes).to_string(),
        _ => format_scalar(element, little_endian(bytes)),
    };
    let elements: Vec<String> =
        bytes.chunks_exact(element.size().max(1) as usize).map(format).collect();
    format!("{element}[{}]", elements.join(","))
}

/// Reads one argument for each parameter of `function`. If its signature is not declared, any number
/// will do: integers are `xlen` bits wide, and floats are doubles.
pub fn parse_arguments(
    text: &str,
    function: &Function,
    xlen: u32,
) -> Result<Vec<Argument>, Diagnostic> {
    let source = Source::new("--args", text);
    let reader = ArgumentReader { source: &source, xlen };
    let items = reader.split(0..source.text().len())?;
    let signature = &function.signature;
    if signature.declared && items.len() != signature.parameters.len() {
        return Err(wrong_count(function, items.len()));
    }
    let declared = |index: usize| signature.declared.then(|| &signature.parameters[index].ty);
    items.into_iter().enumerate().map(|(index, at)| reader.argument(at, declared(index))).collect()
}

fn wrong_count(function: &Function, given: usize) -> Diagnostic {
    let parameters = &function.signature.parameters;
    let list: Vec<String> =
        parameters.iter().map(|parameter| format!("{} {}", parameter.ty, parameter.name)).collect();
    let (name, list, takes) =
        (&function.name, list.join(", "), counted(parameters.len(), "argument"));
    Diagnostic::unplaced(format!("{name}({list}) takes {takes}, but --args gives {given}"))
}

struct ArgumentReader<'a> {
    source: &'a Source,
    xlen: u32,
}

impl ArgumentReader<'_> {
    fn text(&self, at: &Range<usize>) -> &str {
        &self.source.text()[at.clone()]
    }

    fn trim(&self, at: Range<usize>) -> Range<usize> {
        let text = self.text(&at);
        let start = at.end - text.trim_start().len();
        start..start + text.trim().len()
    }

    /// The items between the commas that are outside brackets.
    fn split(&self, at: Range<usize>) -> Result<Vec<Range<usize>>, Diagnostic> {
        if self.text(&at).trim().is_empty() {
            return Ok(Vec::new());
        }
        let (mut items, mut start, mut open) = (Vec::new(), at.start, None);
        for (offset, byte) in (at.start..).zip(self.text(&at).bytes()) {
            match (byte, open) {
                (b'[', None) => open = Some(offset),
                (b']', Some(_)) => open = None,
                (b'[' | b']', _) => {
                    return Err(self.source.error(offset..offset + 1, "unexpected bracket"));
                }
                (b',', None) => {
                    items.push(self.trim(std::mem::replace(&mut start, offset + 1)..offset))
                }
                _ => {}
            }
        }
        items.push(self.trim(start..at.end));
        open.map_or(Ok(items), |offset| {
            Err(self.source.error(offset..offset + 1, "this `[` is never closed"))
        })
    }

    fn argument(&self, at: Range<usize>, declared: Option<&Type>) -> Result<Argument, Diagnostic> {
        let text = self.text(&at);
        if let Some(bracket) = text.find('[') {
            return match declared {
                Some(ty) if ty.integer().is_none_or(|(bits, _)| bits < self.xlen) => {
                    Err(self.source.error(
                        at,
                        format!("a buffer is passed as a pointer, but this parameter is {ty}"),
                    ))
                }
                _ => self.buffer(at, bracket),
            };
        }
        let is_float = integer(text).is_none() && parse_float(text, 64).is_some();
        let ty = declared.cloned().unwrap_or(if is_float {
            Type::Float { bits: 64 }
        } else {
            Type::signed(self.xlen)
        });
        Ok(Argument::Scalar { bits: self.scalar(at, &ty)?, ty })
    }

    fn buffer(&self, at: Range<usize>, bracket: usize) -> Result<Argument, Diagnostic> {
        let name = at.start..at.start + bracket;
        let element = Type::from_short_name(&self.text(&name).trim().to_ascii_lowercase()).ok_or_else(|| {
            let error = self.source.error(name.clone(), "expected the type of the buffer's elements");
            error.with_help("the types are i8, i16, i32, i64, u8, u16, u32, u64, f32 and f64, as in i32[1,2,3]")
        })?;
        if !self.text(&at).ends_with(']') {
            return Err(self.source.error(at, "expected a comma after the buffer"));
        }
        let mut bytes = Vec::new();
        for item in self.split(name.end + 1..at.end - 1)? {
            bytes.extend(&self.scalar(item, &element)?.to_le_bytes()[..element.size() as usize]);
        }
        Ok(Argument::Buffer { element, bytes })
    }

    fn scalar(&self, at: Range<usize>, ty: &Type) -> Result<u64, Diagnostic> {
        let text = self.text(&at);
        let bits = match (ty, ty.integer()) {
            _ if text.is_empty() => Err(Misfit::Missing),
            (Type::Float { bits: bits @ (32 | 64) }, _) => parse_float(text, *bits)
                .or_else(|| parse_float(&integer(text)?.to_string(), *bits))
                .ok_or(Misfit::NotFloat(text, ty)),
            (_, Some((bits @ ..=64, signed))) => integer_bits(text, ty, bits, signed),
            _ => Err(Misfit::Unsupported(ty)),
        };
        bits.map_err(|cause| self.source.error(at, cause.to_string()))
    }
}

/// Why a word is no value of its parameter's type.
#[derive(Debug, thiserror::Error)]
enum Misfit<'a> {
    #[error("expected a value")]
    Missing,
    #[error("a parameter of type {0} cannot be given in --args")]
    Unsupported(&'a Type),
    #[error("expected a float for {1}, such as 1.5, but found `{0}`")]
    NotFloat(&'a str, &'a Type),
    #[error("expected an integer for {1} (decimal, 0x, MININT or MAXINT), but found `{0}`")]
    NotInteger(&'a str, &'a Type),
    #[error("expected an address or a buffer such as i32[1,2,3], but found `{0}`")]
    NotPointer(&'a str),
    #[error("{0} does not fit in {1}")]
    OutOfRange(&'a str, &'a Type),
}

fn integer(text: &str) -> Option<i128> {
    let magnitude =
        |digits: &str| parse_unsigned(digits).and_then(|value| i128::try_from(value).ok());
    match text.strip_prefix('-') {
        Some(digits) => magnitude(digits).map(|value| -value),
        None => magnitude(text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Both readings of the bits are accepted: -1 and 0xffffffff are the same `i32`.
fn integer_bits<'a>(
    text: &'a str,
    ty: &'a Type,
    bits: u32,
    signed: bool,
) -> Result<u64, Misfit<'a>> {
    let (lowest, highest) =
        if *ty == Type::Bool { (0, 1) } else { (-(1i128 << (bits - 1)), (1i128 << bits) - 1) };
    let enumerator = || match ty {
        Type::Enum(enumeration) => enumeration
            .enumerators
            .iter()
            .find(|(name, _)| name == text || name.rsplit("::").next() == Some(text))
            .map(|&(_, bits)| i128::from(bits)),
        _ => None,
    };
    let value = match text.to_ascii_lowercase().as_str() {
        "minint" => Some(if signed { lowest } else { 0 }),
        "maxint" => Some(if signed { highest >> 1 } else { highest }),
        "true" => Some(1),
        "false" | "null" => Some(0),
        _ => integer(text).or_else(enumerator),
    };
    match value {
        Some(value) if (lowest..=highest).contains(&value) => Ok(low_bits(value as u64, bits)),
        Some(_) => Err(Misfit::OutOfRange(text, ty)),
        None if ty.pointee().is_some() => Err(Misfit::NotPointer(text)),
        None => Err(Misfit::NotInteger(text, ty)),
    }
}
