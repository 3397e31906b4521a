//! `config a.b.c`: JSON read as a Sail value of the type that its place expects.

use std::io::Read;

use num_bigint::{BigInt, BigUint};
use serde_json::Value;
use strata_base::{Diagnostic, Source, Span};

use crate::elaborate::{Environment, Shape};
use crate::error::{Error, Result};
use crate::ir::Constant;
use crate::limits::MAX_LENGTH;
use crate::syntax::ast::Name;
use crate::types::{Head, Type};

/// Reads JSON that may have comments.
pub fn parse_json(source: &Source) -> std::result::Result<Value, Diagnostic> {
    let mut text = String::new();
    json_comments::StripComments::new(source.text().as_bytes()).read_to_string(&mut text).map_err(
        |_| {
            let end = source.text().trim_end().len();
            source.error(
                end..end,
                "this JSON has a stray `/`, or a comment or string that is never closed",
            )
        },
    )?;
    serde_json::from_str(&text).map_err(|error| {
        let line = source.line_range(error.line()).unwrap_or_default();
        let at = line.start + error.column().saturating_sub(1);
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        source.error(at..at + 1, format!("invalid JSON: {cause}"))
    })
}

impl Environment<'_> {
    fn setting(&self, path: &[Name], span: Span) -> Result<&Value> {
        let missing = || Error::new(span, format!("the configuration has no `{}`", path.join(".")));
        path.iter().try_fold(self.config, |value, key| value.get(key)).ok_or_else(missing)
    }

    pub(crate) fn config_size(&self, path: &[Name], span: Span) -> Result<Type> {
        let value = self.setting(path, span)?;
        let size =
            value.as_bool().map(Type::Truth).or(value.as_i64().map(|n| Type::Number(n.into())));
        size.ok_or_else(|| mismatch(&path.join("."), value, "an integer or a bool", span))
    }

    pub(crate) fn config_value(&self, path: &[Name], ty: &Type, span: Span) -> Result<Constant> {
        self.decode(self.setting(path, span)?, ty, &path.join("."), span)
    }

    fn decode(&self, value: &Value, ty: &Type, key: &str, span: Span) -> Result<Constant> {
        let each = |items: &[Value], types: &mut dyn Iterator<Item = &Type>| {
            let decode = |(i, (item, ty))| self.decode(item, ty, &format!("{key}[{i}]"), span);
            items.iter().zip(types).enumerate().map(decode).collect::<Result<Vec<_>>>()
        };
        let constant = match (value, ty.head(), ty.items()) {
            (Value::Null, ..) if *ty == Type::Unit => Some(Constant::Unit),
            (Value::Bool(value), ..) if *ty == Type::Bool => Some(Constant::Bool(*value)),
            (Value::String(text), ..) if *ty == Type::String => {
                Some(Constant::String(text.clone()))
            }
            (Value::Number(n), Some(Head::Int), _) => {
                n.as_i128().map(BigInt::from).map(Constant::Int)
            }
            (_, Some(Head::Bits), [width]) => self.decode_bits(value, width),
            (Value::Array(items), Some(Head::List), [element]) => {
                Some(Constant::List(each(items, &mut std::iter::repeat(element))?))
            }
            (Value::Array(items), Some(Head::Vector), [length, element])
                if *length == Type::count(items.len()) =>
            {
                Some(Constant::Vector(
                    each(items, &mut std::iter::repeat(element))?.into_iter().rev().collect(),
                ))
            }
            (Value::Array(items), Some(Head::Tuple), types) if items.len() == types.len() => {
                Some(Constant::Tuple(each(items, &mut types.iter())?))
            }
            (_, Some(Head::Named(id)), arguments) => {
                self.decode_named(value, &self.types[id.0].shape, arguments, key, span)?
            }
            _ => None,
        };
        constant.ok_or_else(|| {
            mismatch(key, value, &format!("a value of type {}", self.show(ty)), span)
        })
    }

    fn decode_named(
        &self,
        value: &Value,
        shape: &Shape,
        arguments: &[Type],
        key: &str,
        span: Span,
    ) -> Result<Option<Constant>> {
        let member = |name: &str, ty: &Type| {
            let key = format!("{key}.{name}");
            let missing = || Error::new(span, format!("the configuration has no `{key}`"));
            self.decode(value.get(name).ok_or_else(missing)?, &ty.substitute(arguments), &key, span)
        };
        Ok(match shape {
            Shape::Bitfield { width, .. } => {
                self.decode_bits(value, &Type::Number((*width).into()))
            }
            Shape::Enum(members) => {
                let named = members.iter().find(|tag| *value == self.program.tags[tag.index()]);
                named.map(|tag| Constant::Enum(*tag))
            }
            Shape::Struct(id, fields) => {
                let fields = fields.iter().map(|(name, ty)| member(name, ty));
                Some(Constant::Struct(*id, fields.collect::<Result<_>>()?))
            }
            Shape::Union { variants, .. } => {
                let name = |tag: &crate::ir::Tag| self.program.tags[tag.index()].as_str();
                let one_key = value.as_object().is_some_and(|object| object.len() == 1);
                match variants.iter().find(|(tag, _)| one_key && value.get(name(tag)).is_some()) {
                    Some((tag, ty)) => {
                        Some(Constant::Union(*tag, Box::new(member(name(tag), ty)?)))
                    }
                    None => None,
                }
            }
        })
    }

    /// `{"len": 64, "value": "0x12"}`, where the length may name a type, or the value alone.
    fn decode_bits(&self, json: &Value, expected: &Type) -> Option<Constant> {
        let width = match json.get("len") {
            Some(Value::String(name)) => self.constant_type(name)?,
            Some(length) => Type::Number(length.as_u64()?.into()),
            None => expected.clone(),
        };
        let Type::Number(width @ 0..=MAX_LENGTH) = width else { return None };
        let value = match json.get("value").unwrap_or(json) {
            Value::String(text) => match text.split_at_checked(2) {
                Some(("0x", digits)) => {
                    BigUint::parse_bytes(digits.trim_start_matches('_').as_bytes(), 16)
                }
                Some(("0b", digits)) => {
                    BigUint::parse_bytes(digits.trim_start_matches('_').as_bytes(), 2)
                }
                _ => BigUint::parse_bytes(text.as_bytes(), 10),
            },
            number => number.as_u64().map(BigUint::from),
        }?;
        let agrees = !matches!(expected, Type::Number(other) if *other != width);
        (agrees && i128::from(value.bits()) <= width)
            .then_some(Constant::Bits { width: width as u32, value })
    }
}

fn mismatch(key: &str, value: &Value, wanted: &str, span: Span) -> Error {
    let shown: String = value.to_string().chars().take(80).collect();
    Error::new(
        span,
        format!("the configuration gives `{key}` as {shown}, but the model needs {wanted}"),
    )
}
