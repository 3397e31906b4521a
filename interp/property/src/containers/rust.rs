//! Rust's enums, tuples and slices, and the collections of its standard library.

use super::{Contents, Failure, Found, Items, Label, MOST_NODES, Probe, Style, argument, damaged};
use crate::{Missing, Scope, Value};
use strata_program::{Member, QualifiedName, Record, Spelling, Type};

/// No B-tree is higher, and no wrapper has more layers.
const MOST_LEVELS: u64 = 32;

/// A struct, a tuple or an enum, as `Debug` would write it.
pub(super) fn record(
    value: &Value,
    record: &Record,
    scope: &mut dyn Scope,
) -> Result<Contents, Missing> {
    let short = |record: &Record| match record.name.as_deref().unwrap_or_default() {
        tuple if tuple.starts_with('(') => String::new(),
        name if name.starts_with(['&', '*']) => name.to_owned(),
        name => QualifiedName::parse(name).last().to_owned(),
    };
    let variant = value.variant(scope)?;
    let (value, heading) = match variant.as_ref().and_then(|it| Some((it, it.ty.record()?))) {
        Some((value, variant)) => match short(record).as_str() {
            "Option" | "Result" => (value, short(variant)),
            name => (value, format!("{name}::{}", short(variant))),
        },
        None => (value, short(record)),
    };
    let members = value.ty.record().map_or(&[][..], |record| record.members());
    let position = |member: &Member| member.name.as_deref()?.strip_prefix("__")?.parse().ok();
    let item = |member: &Member| {
        let named = || Label::Name(member.name.clone().unwrap_or_default());
        (position(member).map_or_else(named, Label::Index), value.member(member, scope))
    };
    let is_tuple = members.iter().all(|member| position(member).is_some());
    let style = if is_tuple { Style::Tuple } else { Style::RustFields };
    Ok(Contents::of_items(heading, style, members.iter().map(item).collect()))
}

/// A reference or a `Box`, which always has an object.
pub(super) fn borrowed(value: &Value) -> Option<Contents> {
    let name = value.spelling.as_ref()?.names().next()?;
    (value.ty.pointee().is_some()
        && (name.starts_with('&') || name.starts_with("alloc::boxed::Box<")))
    .then(|| Contents::Link { heading: String::new(), pointer: value.clone() })
}

/// The object of a pointer to `dyn Trait`, which lies after a header of so many bytes.
fn trait_object(wide: &Value, header: u64, probe: &mut Probe) -> Found<Value> {
    let (address, vtable) = (probe.number(wide, "pointer")?, probe.number(wide, "vtable")?);
    let owner = probe.scope.image_at(vtable).and_then(|image| image.vtable_owner(vtable));
    let owner = owner.ok_or(Failure::Unknown)?;
    let object =
        probe.at(&owner, address.wrapping_add(header.next_multiple_of(owner.0.alignment())));
    object.pointer(probe.scope.xlen()).ok_or(Failure::Unknown)
}

/// A pointer with a length, or with a vtable.
pub(super) fn wide_pointer(name: &str, value: &Value, probe: &mut Probe) -> Found {
    let kinds = ["&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<"];
    let to = kinds.iter().find_map(|kind| name.strip_prefix(kind)).ok_or(Failure::Unknown)?;
    if is_dyn(to) {
        return Ok(Contents::Link {
            heading: String::new(),
            pointer: trait_object(value, 0, probe)?,
        });
    }
    let (first, length) =
        (probe.field(value, "data_ptr")?.target(probe.scope), probe.number(value, "length")?);
    match to.split([',', '>']).next() {
        Some("str" | "std::path::Path" | "std::ffi::os_str::OsStr") => {
            Ok(Contents::Text { first: first.part(0, Type::unsigned(8)), length })
        }
        _ if to.starts_with('[') => {
            Ok(Contents::run(format!("&[_](size={length})"), first, length))
        }
        _ => Err(Failure::Unknown),
    }
}

fn is_dyn(type_name: &str) -> bool {
    type_name.trim_start_matches('(').starts_with("dyn ")
}

pub(super) fn contents(template: &str, value: &Value, probe: &mut Probe) -> Found {
    let (path, name) = template.rsplit_once("::").ok_or(Failure::Unknown)?;
    let sized = |length| format!("{name}(size={length})");
    match (path, name) {
        ("alloc::string", "String") => text(&probe.field(value, "vec")?, probe),
        ("std::path", "PathBuf") => Ok(Contents::Same(probe.field(value, "inner")?)),
        ("std::ffi::os_str", "OsString") => text(&probe.field(value, "inner.inner")?, probe),
        ("alloc::vec", "Vec") => {
            let (start, length, _) = buffer(value, probe)?;
            Ok(Contents::run(sized(length), probe.at(&argument(value, 0)?, start), length))
        }
        ("alloc::collections::vec_deque", "VecDeque") => {
            let (start, length, capacity) = buffer(value, probe)?;
            let (first, head) =
                (probe.at(&argument(value, 0)?, start), probe.number(value, "head")?);
            let element = |index: u64| first.later(head.wrapping_add(index) % capacity.max(1));
            probe.group(sized(length), length, probe.listed(length).map(element).collect(), None)
        }
        ("std::collections::hash::map", "HashMap") => {
            table(name, &probe.field(value, "base.table")?, probe)
        }
        ("std::collections::hash::set", "HashSet") => {
            table(name, &probe.field(value, "base.map.table")?, probe)
        }
        ("hashbrown::map", "HashMap") => table(name, &probe.field(value, "table")?, probe),
        ("alloc::collections::btree::map", "BTreeMap") => tree(name, value, probe),
        ("alloc::collections::btree::set", "BTreeSet") => {
            tree(name, &probe.field(value, "map")?, probe)
        }
        ("alloc::rc", "Rc") => counted(name, "value", value, probe),
        ("alloc::sync", "Arc") => counted(name, "data", value, probe),
        ("core::cell", "UnsafeCell") => Ok(Contents::Same(probe.field(value, "value")?)),
        ("core::sync::atomic", _) if name.starts_with("Atomic") => {
            Ok(Contents::Same(innermost(value.clone(), probe)))
        }
        ("core::num::nonzero", "NonZero") | ("core::ptr::non_null", "NonNull") => {
            Ok(Contents::Same(innermost(value.clone(), probe)))
        }
        _ => Err(Failure::Unknown),
    }
}

/// What the library has wrapped in layers that change from version to version.
fn innermost(mut value: Value, probe: &mut Probe) -> Value {
    for _ in 0..MOST_LEVELS {
        let members = value.ty.record().map_or(&[][..], |record| record.members());
        let mut sized = members.iter().filter(|member| member.ty.size() > 0);
        let (Some(only), None) = (sized.next(), sized.next()) else { break };
        value = value.member(only, probe.scope);
    }
    value
}

fn wrapped_number(value: &Value, path: &str, probe: &mut Probe) -> Found<u64> {
    let inner = innermost(probe.field(value, path)?, probe);
    inner.ty.integer().ok_or(Failure::Unknown)?;
    Ok(inner.known(probe.scope)?)
}

/// The address, length and capacity of a `Vec` or a `VecDeque`.
fn buffer(value: &Value, probe: &mut Probe) -> Found<(u64, u64, u64)> {
    let raw = probe.field(value, "buf.inner").or_else(|_| probe.field(value, "buf"))?;
    let (start, length) = (wrapped_number(&raw, "ptr", probe)?, probe.number(value, "len")?);
    let capacity = wrapped_number(&raw, "cap", probe)?;
    let fits = length <= capacity || argument(value, 0)?.0.size() == 0;
    fits.then_some((start, length, capacity)).ok_or_else(damaged)
}

fn text(vector: &Value, probe: &mut Probe) -> Found {
    let (start, length, _) = buffer(vector, probe)?;
    Ok(Contents::Text {
        first: Value::in_memory(Type::unsigned(8), start, probe.scope.xlen()),
        length,
    })
}

/// A hash table has a byte for each bucket, whose top bit is clear if it is full. The buckets lie
/// below those bytes, in reverse.
fn table(name: &str, table: &Value, probe: &mut Probe) -> Found {
    let (pair, control) = (argument(table, 0)?, wrapped_number(table, "table.ctrl", probe)?);
    let (buckets, length) = (
        probe.number(table, "table.bucket_mask")?.wrapping_add(1),
        probe.number(table, "table.items")?,
    );
    (buckets.is_power_of_two() && length <= buckets).then_some(()).ok_or_else(damaged)?;
    let (listed, mut full) = (probe.listed(length), Vec::new());
    for bucket in 0..buckets.min(MOST_NODES) {
        if full.len() as u64 >= listed.end {
            break;
        }
        if probe.load(control.wrapping_add(bucket), Type::unsigned(8))? & 0x80 == 0 {
            full.push(control.wrapping_sub((bucket + 1).wrapping_mul(pair.0.size())));
        }
    }
    let is_set = name == "HashSet";
    let element = |address| match probe.at(&pair, address) {
        pair if is_set => probe.field(&pair, "__0"),
        pair => Ok(pair),
    };
    let elements =
        full.into_iter().skip(listed.start as usize).map(element).collect::<Found<_>>()?;
    probe.group(
        format!("{name}(size={length})"),
        length,
        elements,
        (!is_set).then_some(["__0", "__1"]),
    )
}

fn tree(name: &str, map: &Value, probe: &mut Probe) -> Found {
    let (length, mut entries) = (probe.number(map, "length")?, Vec::new());
    let listed = probe.listed(length);
    if length > 0 {
        let root = probe.field(map, "root.__0")?;
        let height = Some(probe.number(&root, "height")?).filter(|&height| height < MOST_LEVELS);
        let node = probe.field(&root, "node.pointer")?.target(probe.scope);
        let types = [argument(map, 0)?, argument(map, 1)?];
        visit(&node, height.ok_or_else(damaged)?, &types, listed.end, &mut entries, probe)?;
    }
    let is_set = name == "BTreeSet";
    let item = |(index, [key, value]): (u64, [Value; 2])| {
        if is_set { (Label::Index(index), key) } else { (Label::Key(key), value) }
    };
    let items = (0..listed.end).zip(entries).skip(listed.start as usize).map(item).collect();
    let (heading, style) =
        (format!("{name}(size={length})"), if is_set { Style::Elements } else { Style::Entries });
    Ok(Contents::Group { heading, style, length, items: Items::Listed(listed.start, items) })
}

/// An inner node of a B-tree is a leaf followed by its edges.
fn visit(
    node: &Value,
    height: u64,
    types: &[(Type, Spelling); 2],
    wanted: u64,
    entries: &mut Vec<[Value; 2]>,
    probe: &mut Probe,
) -> Found<()> {
    let (count, arrays) =
        (probe.number(node, "len")?, [probe.field(node, "keys")?, probe.field(node, "vals")?]);
    let Type::Array { count: Some(room), .. } = arrays[0].ty else { return Err(Failure::Unknown) };
    (1..=room).contains(&count).then_some(()).ok_or_else(damaged)?;
    let edges = node.part(node.ty.size(), Type::pointer(node.ty.clone(), probe.scope.xlen()));
    for index in 0..=count {
        if height > 0 && (entries.len() as u64) < wanted {
            visit(
                &edges.later(index).target(probe.scope),
                height - 1,
                types,
                wanted,
                entries,
                probe,
            )?;
        }
        let element = |side: usize| {
            let (ty, spelling) = types[side].clone();
            arrays[side].part(index * ty.size(), ty).spelt(Some(spelling))
        };
        entries.extend((index < count).then(|| [element(0), element(1)]));
    }
    Ok(())
}

/// `Rc` and `Arc`. The owners together hold one weak reference.
fn counted(name: &str, member: &str, value: &Value, probe: &mut Probe) -> Found {
    let pointer = probe.field(value, "ptr.pointer")?;
    let is_wide = pointer.ty.pointee().is_none();
    let of = value.ty.record().and_then(|it| Some(it.name.as_deref()?.split_once('<')?.1));
    let of = of.unwrap_or_default();
    let thin = if is_dyn(of) { "pointer" } else { "data_ptr" };
    let shared =
        if is_wide { probe.field(&pointer, thin)? } else { pointer.clone() }.target(probe.scope);
    let (strong, weak) =
        (wrapped_number(&shared, "strong", probe)?, wrapped_number(&shared, "weak", probe)?);
    let heading = format!("{name}(strong={strong}, weak={})", weak.saturating_sub(1));
    if is_dyn(of) {
        return Ok(Contents::Link {
            heading,
            pointer: trait_object(&pointer, 2 * probe.word(), probe)?,
        });
    }
    let held = probe.field(&shared, member)?;
    if is_wide {
        let length = probe.number(&pointer, "length")?;
        return Ok(if of.starts_with("str,") {
            Contents::Text { first: held, length }
        } else {
            Contents::run(heading, held, length)
        });
    }
    Ok(Contents::Link {
        heading,
        pointer: held.pointer(probe.scope.xlen()).ok_or(Failure::Unknown)?,
    })
}
