//! What `*`, `[]`, `.` and `->` mean for containers and smart pointers, whose operators cannot be called.

use crate::containers::{self, Contents, Items};
use crate::{Label, Place, Problem, Scope, Style, Value};
use std::ops::Range;
use strata_program::{MemberKind, Type, sign_extend};
use strata_term::Term;

/// How many entries of a map are searched for a key.
const MOST_SEARCHED: u64 = 1 << 16;
/// How many pointers `.` passes through. Rust's references come in layers.
const MOST_LAYERS: usize = 4;

fn contents(
    value: &Value,
    wanted: Range<u64>,
    scope: &mut dyn Scope,
) -> Result<Option<Contents>, Problem> {
    let mut value = value.clone();
    for _ in 0..MOST_LAYERS {
        value = match containers::of_library(&value, wanted.clone(), scope)? {
            Some(Contents::Same(inner)) => inner,
            // Rust's `v[0]` and `v.len()` look through a reference.
            Some(Contents::Link { pointer, .. }) if pointer == value => pointer.target(scope),
            Some(contents) => return Ok(Some(contents)),
            None => break,
        };
    }
    let Type::Array { count: Some(length), .. } = value.ty else { return Ok(None) };
    Ok(value.first_element().map(|first| Contents::run(String::new(), first, length)))
}

/// What a smart pointer points to, or an optional value holds.
pub(crate) fn held(value: &Value, scope: &mut dyn Scope) -> Result<Option<Value>, Problem> {
    Ok(match containers::of_library(value, 0..1, scope)? {
        Some(Contents::Link { pointer, .. }) => Some(pointer.target(scope)),
        Some(Contents::Same(inner)) if inner.ty.pointee().is_some() => Some(inner.target(scope)),
        Some(Contents::Group { heading, style: Style::Tuple, items, .. }) => {
            Some(items.get(0).ok_or_else(|| format!("it is {heading}, which holds nothing"))?.1)
        }
        _ => None,
    })
}

/// `container[key]`. Nothing if the value is no container.
pub(crate) fn item(
    container: &Value,
    key: &Value,
    scope: &mut dyn Scope,
) -> Result<Option<Value>, Problem> {
    if matches!(container.ty, Type::Array { .. }) {
        return Ok(None);
    }
    let index = |scope: &mut dyn Scope| {
        let (width, signed) = key.ty.integer().ok_or("an index must be an integer")?;
        let bits = key.known(scope)?;
        Ok::<_, Problem>(if signed { sign_extend(bits, width) as u64 } else { bits })
    };
    let length = match contents(container, 0..0, scope)? {
        Some(Contents::Group { style: Style::Entries, length, .. }) => {
            return entry(container, length, key, scope).map(Some);
        }
        Some(Contents::Group { length, .. } | Contents::Text { length, .. }) => length,
        Some(Contents::Link { pointer, .. }) => {
            return Ok(Some(pointer.target(scope).later(index(scope)?)));
        }
        Some(Contents::Same(_)) | None => return Ok(None),
    };
    let index = index(scope)?;
    if index >= length {
        return Err(format!("there is no element {}: the length is {length}", index as i64).into());
    }
    let found = match contents(container, index..index + 1, scope)? {
        Some(Contents::Group { items, .. }) => items.get(index),
        Some(Contents::Text { first, .. }) => Items::Run(first).get(index),
        _ => None,
    };
    Ok(Some(found.ok_or("the element is too far into its container")?.1))
}

fn entry(
    map: &Value,
    length: u64,
    wanted: &Value,
    scope: &mut dyn Scope,
) -> Result<Value, Problem> {
    let Some(Contents::Group { items: Items::Listed(_, entries), .. }) =
        contents(map, 0..MOST_SEARCHED, scope)?
    else {
        return Err("its entries cannot be listed".into());
    };
    for (label, value) in entries {
        let Label::Key(key) = label else { continue };
        let is_same = match (key.ty.integer(), wanted.ty.integer()) {
            (Some((_, own)), Some((_, other))) => {
                let mut widened = |value: &Value, signed| {
                    value
                        .constant(scope)
                        .map(|bits| Term::constant(value.ty.bits(), bits).resize(128, signed))
                };
                widened(&key, own)? == widened(wanted, other)?
            }
            _ => key.text(scope)? == wanted.text(scope)?,
        };
        if is_same {
            return Ok(value);
        }
    }
    Err(match length > MOST_SEARCHED {
        true => format!("the key is not among the first {MOST_SEARCHED} entries"),
        false => "the map has no such key".to_owned(),
    }
    .into())
}

/// `holder.name`, through any pointers, and in the class that an object was made as.
pub(crate) fn member(
    holder: &Value,
    name: &str,
    scope: &mut dyn Scope,
) -> Result<Option<Value>, Problem> {
    let mut holder = holder.clone();
    for _ in 0..=MOST_LAYERS {
        if let Some(found) = holder.field(name, scope)? {
            return Ok(Some(found));
        }
        if let Some(whole) = holder.most_derived(scope) {
            return whole.field(name, scope);
        }
        holder = match &holder.ty {
            Type::Pointer { .. } => holder.target(scope),
            Type::Array { element, .. } => holder.part(0, Type::clone(element)),
            _ => match held(&holder, scope)? {
                Some(held) => held,
                None => break,
            },
        };
    }
    Ok(None)
}

impl Value {
    /// The names that can follow it and `.` or `->`.
    pub fn member_names(&self, scope: &mut dyn Scope) -> Vec<String> {
        let mut object = self.clone();
        for _ in 0..MOST_LAYERS {
            object = held(&object, scope).ok().flatten().unwrap_or_else(|| object.target(scope));
        }
        let object =
            object.most_derived(scope).or_else(|| object.variant(scope).ok()?).unwrap_or(object);
        let (mut pending, mut names) = (vec![object.ty], Vec::new());
        for _ in 0..MOST_SEARCHED {
            let Some(ty) = pending.pop() else { break };
            for member in ty.record().map_or(&[][..], |record| record.members()) {
                match &member.name {
                    Some(name) if member.kind == MemberKind::Field => names.push(name.clone()),
                    Some(_) => {}
                    None => pending.push(member.ty.clone()),
                }
            }
        }
        names
    }

    /// An expression that means the same memory in any frame.
    pub fn by_address(&self) -> Option<String> {
        let Place::Memory { address, .. } = self.place else { return None };
        let address = address.as_u64()?;
        Some(match (&self.ty, self.ty.integer()) {
            (Type::Bool | Type::Float { bits: 32 | 64 }, _) => {
                format!("*({}*){address:#x}", self.ty)
            }
            (Type::Pointer { .. }, _) => format!("*(void**){address:#x}"),
            (_, Some((bits @ ..=64, signed))) => {
                format!("*({}*){address:#x}", Type::Int { bits, signed })
            }
            _ => format!("*(u8*){address:#x}@{}", self.ty.size()),
        })
    }
}

/// The methods that only look at a container. Nothing if this is not one of them.
pub(crate) fn method(
    holder: &Value,
    name: &str,
    scope: &mut dyn Scope,
) -> Result<Option<Value>, Problem> {
    let is_pointer = holder.ty.pointee().is_some_and(|to| to.record().is_some());
    let holder = if is_pointer { holder.target(scope) } else { holder.clone() };
    let (length, is_sequence) = match contents(&holder, 0..0, scope)? {
        Some(Contents::Link { pointer, .. }) => return Ok((name == "get").then_some(pointer)),
        Some(Contents::Group { length, style, .. }) => (length, style == Style::Elements),
        Some(Contents::Text { length, .. }) => (length, true),
        _ => return Ok(None),
    };
    let index = |index| Value::new(Type::signed(64), Term::word(index));
    Ok(match name {
        "size" | "length" | "len" => {
            Some(Value::new(Type::unsigned(scope.xlen()), Term::word(length)))
        }
        "empty" | "is_empty" => Some(Value::new(Type::Bool, Term::word((length == 0).into()))),
        "front" if is_sequence => item(&holder, &index(0), scope)?,
        "back" if is_sequence => item(&holder, &index(length.wrapping_sub(1)), scope)?,
        _ => None,
    })
}
