//! What a value holds, one level deep. The standard libraries' types are known by their contents, and
//! not by their private members.

mod cpp;
mod libcxx;
mod libstdcxx;
mod rust;

use crate::{Missing, Scope, Value};
use std::ops::Range;
use strata_program::{Language, Member, QualifiedName, Record, Spelling, Type};

/// How many nodes of a list or a tree are passed. One that is damaged can go round.
const MOST_NODES: u64 = 1 << 20;
/// No container is this long, so one that says so is not initialised.
const IMPOSSIBLE_LENGTH: u64 = 1 << 40;

/// How the parts of a value are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `{x = 1, y = 2}`
    Fields,
    /// `Point {x: 1, y: 2}`
    RustFields,
    /// `Some(1)`
    Tuple,
    /// `{1, 2}`
    Elements,
    /// `{[1] = 2}`
    Entries,
}

/// What a part is known by. `K` is a map's key.
#[derive(Clone, Debug, PartialEq)]
pub enum Label<K> {
    Name(String),
    /// The name of a base class.
    Base(String),
    Index(u64),
    Key(K),
    Anonymous,
}

pub(crate) type Item = (Label<Value>, Value);

pub(crate) enum Contents {
    Text {
        first: Value,
        length: u64,
    },
    /// A pointer that owns or borrows its object.
    Link {
        heading: String,
        pointer: Value,
    },
    Group {
        heading: String,
        style: Style,
        length: u64,
        items: Items,
    },
    /// A wrapper, which is shown as what it wraps.
    Same(Value),
}

pub(crate) enum Items {
    /// The first of elements that lie one after the other.
    Run(Value),
    /// Those that were asked for, from the one with this index on.
    Listed(u64, Vec<Item>),
}

impl Items {
    pub fn get(&self, index: u64) -> Option<Item> {
        match self {
            Self::Run(first) => Some((Label::Index(index), first.later(index))),
            Self::Listed(start, items) => items.get(index.checked_sub(*start)? as usize).cloned(),
        }
    }
}

impl Contents {
    pub fn of_items(heading: impl Into<String>, style: Style, items: Vec<Item>) -> Self {
        Self::Group {
            heading: heading.into(),
            style,
            length: items.len() as u64,
            items: Items::Listed(0, items),
        }
    }

    pub fn run(heading: String, first: Value, length: u64) -> Self {
        Self::Group { heading, style: Style::Elements, length, items: Items::Run(first) }
    }
}

/// Why a value is not shown as a container.
enum Failure {
    /// It is not one, or not of a version that is known, so its members are shown.
    Unknown,
    Missing(Missing),
}

impl From<Missing> for Failure {
    fn from(missing: Missing) -> Self {
        Self::Missing(missing)
    }
}

type Found<T = Contents> = Result<T, Failure>;

fn or_try(found: Found, other: impl FnOnce() -> Found) -> Found {
    if matches!(found, Err(Failure::Unknown)) { other() } else { found }
}

fn damaged() -> Failure {
    Failure::Missing("it is not initialised, or it is damaged".into())
}

/// Reads one container.
struct Probe<'a> {
    scope: &'a mut dyn Scope,
    /// The items that must be listed.
    wanted: Range<u64>,
}

/// The contents of a value whose type is a library's.
pub(crate) fn of_library(
    value: &Value,
    wanted: Range<u64>,
    scope: &mut dyn Scope,
) -> Result<Option<Contents>, Missing> {
    let Some(record) = value.ty.record() else { return Ok(rust::borrowed(value)) };
    let (name, probe) = (record.name.as_deref().unwrap_or_default(), &mut Probe { scope, wanted });
    let template = || QualifiedName::parse(name).template();
    let found = match record.language {
        Language::Cpp => {
            let template = template();
            or_try(libstdcxx::contents(&template, value, probe), || {
                libcxx::contents(&template, value, probe)
            })
        }
        Language::Rust => or_try(rust::wide_pointer(name, value, probe), || {
            rust::contents(&template(), value, probe)
        }),
        Language::C => Err(Failure::Unknown),
    };
    match found {
        Ok(Contents::Group { length, .. } | Contents::Text { length, .. })
            if length >= IMPOSSIBLE_LENGTH =>
        {
            Err("it is not initialised, or it is damaged".into())
        }
        Ok(contents) => Ok(Some(contents)),
        Err(Failure::Unknown) => Ok(None),
        Err(Failure::Missing(missing)) => Err(missing),
    }
}

/// A record's members as they are declared; for a Rust enum, those of its present variant.
pub(crate) fn of_record(
    value: &Value,
    record: &Record,
    scope: &mut dyn Scope,
) -> Result<Contents, Missing> {
    if record.layout().is_none() {
        return Err(Missing::Incomplete);
    }
    if record.language == Language::Rust {
        return rust::record(value, record, scope);
    }
    let item = |member: &Member| {
        let label = match (&member.name, member.ty.record()) {
            (Some(name), _) => Label::Name(name.clone()),
            (_, Some(base)) if member.is_base() => {
                Label::Base(base.name.clone().unwrap_or_default())
            }
            _ => Label::Anonymous,
        };
        (label, value.member(member, scope))
    };
    let shown = record.members().iter().filter(|member| !is_empty_base(member, 0));
    Ok(Contents::of_items("", Style::Fields, shown.map(item).collect()))
}

fn is_empty_base(member: &Member, depth: u32) -> bool {
    let layout =
        member.ty.record().filter(|_| member.is_base() && depth < 8).and_then(|it| it.layout());
    layout.is_some_and(|it| {
        it.size <= 1 && it.members.iter().all(|inner| is_empty_base(inner, depth + 1))
    })
}

impl Probe<'_> {
    fn word(&self) -> u64 {
        u64::from(self.scope.xlen() / 8)
    }

    /// Follows members, as in `a.b.c`.
    fn field(&mut self, value: &Value, path: &str) -> Found<Value> {
        path.split('.').try_fold(value.clone(), |holder, name| {
            holder.field(name, self.scope).ok().flatten().ok_or(Failure::Unknown)
        })
    }

    fn number(&mut self, value: &Value, path: &str) -> Found<u64> {
        Ok(self.field(value, path)?.known(self.scope)?)
    }

    fn load(&mut self, address: u64, ty: Type) -> Found<u64> {
        Ok(Value::in_memory(ty, address, self.scope.xlen()).known(self.scope)?)
    }

    fn load_word(&mut self, address: u64) -> Found<u64> {
        self.load(address, Type::unsigned(self.scope.xlen()))
    }

    fn at(&self, (ty, spelling): &(Type, Spelling), address: u64) -> Value {
        Value::in_memory(ty.clone(), address, self.scope.xlen()).spelt(Some(spelling.clone()))
    }

    /// The indices to list, of a container of this length.
    fn listed(&self, length: u64) -> Range<u64> {
        self.wanted.start.min(length)..self.wanted.end.min(length).min(MOST_NODES)
    }

    /// A group of the `elements` that were listed. Each of a map's is a pair of these members.
    fn group(
        &mut self,
        heading: String,
        length: u64,
        elements: Vec<Value>,
        pair: Option<[&str; 2]>,
    ) -> Found {
        let start = self.listed(length).start;
        let item = |(index, element): (u64, Value)| match pair {
            Some([key, value]) => {
                Ok((Label::Key(self.field(&element, key)?), self.field(&element, value)?))
            }
            None => Ok((Label::Index(index), element)),
        };
        let items = Items::Listed(start, (start..).zip(elements).map(item).collect::<Found<_>>()?);
        let style = if pair.is_some() { Style::Entries } else { Style::Elements };
        Ok(Contents::Group { heading, style, length, items })
    }
}

/// A type among a value's template arguments.
fn argument(value: &Value, index: usize) -> Found<(Type, Spelling)> {
    let found = value.ty.record().and_then(|record| record.layout()?.arguments.get(index).cloned());
    found.filter(|(ty, _)| ty.has_size()).ok_or(Failure::Unknown)
}
