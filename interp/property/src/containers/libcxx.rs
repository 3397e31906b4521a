//! The containers, strings and smart pointers of LLVM's C++ library.
//!
//! Its members have changed their names over the years. Up to version 19, many are the first half
//! of a `__compressed_pair`.

use super::cpp::*;
use super::{Contents, Failure, Found, Items, Label, Probe, Style, argument, damaged};
use crate::Value;
use strata_program::QualifiedName;

/// The size of one block of a deque, which has at least so many elements.
const DEQUE_BLOCK_BYTES: u64 = 4096;
const DEQUE_BLOCK_ELEMENTS: u64 = 16;

pub(super) fn contents(template: &str, value: &Value, probe: &mut Probe) -> Found {
    let word = probe.word();
    let after = |offset: u64| {
        move |node: u64, probe: &mut Probe| probe.load_word(node.wrapping_add(offset))
    };
    match template.strip_prefix("std::").ok_or(Failure::Unknown)? {
        "basic_string" => string(&member(value, &["__rep_", "__r_"], probe)?, probe),
        "basic_string_view" => text(value, "__data_", "__size_", probe)
            .or_else(|_| text(value, "__data", "__size", probe)),
        "vector" => vector(value, probe),
        "array" => Ok(Contents::Same(probe.field(value, "__elems_")?)),
        "span" => counted(template, value, "__data_", "__size_", probe)
            .or_else(|_| counted(template, value, "__data", "__size", probe)),
        "initializer_list" => counted(template, value, "__begin_", "__size_", probe),
        "deque" => deque(value, probe),
        "list" => {
            let first = probe.number(value, "__end_.__next_")?;
            let length = number(value, &["__size_", "__size_alloc_"], probe)?;
            nodes(template, value, (first, length), 2 * word, after(word), probe)
        }
        "forward_list" => {
            let head = member(value, &["__before_begin_"], probe)?;
            let first = probe.number(&head, "__next_")?;
            nodes(template, value, (first, chain_length(first, probe)?), word, after(0), probe)
        }
        "map" | "multimap" | "set" | "multiset" => {
            let tree = probe.field(value, "__tree_")?;
            let first = probe.number(&tree, "__begin_node_")?;
            let length = number(&tree, &["__size_", "__pair3_"], probe)?;
            // A node has its left child, its right child, its parent and a byte for its colour.
            let next = |node, probe: &mut Probe| next_in_tree(node, [2 * word, 0, word], probe);
            nodes(template, value, (first, length), 3 * word + 1, next, probe)
        }
        "unordered_map" | "unordered_multimap" | "unordered_set" | "unordered_multiset" => {
            let table = probe.field(value, "__table_")?;
            let head = member(&table, &["__first_node_", "__p1_"], probe)?;
            let first = probe.number(&head, "__next_")?;
            let length = number(&table, &["__size_", "__p2_"], probe)?;
            nodes(template, value, (first, length), 2 * word, after(0), probe)
        }
        "tuple" => tuple(template, &probe.field(value, "__base_")?, probe),
        "optional" => optional_of(probe.number(value, "__engaged_")?, value, "__val_", probe),
        "variant" => variant(&member(value, &["__impl_", "__impl"], probe)?, probe),
        "unique_ptr" => link(template, member(value, &["__ptr_"], probe)?),
        "shared_ptr" | "weak_ptr" => shared(template, value, probe),
        "reference_wrapper" => link("", probe.field(value, "__f_")?),
        "__wrap_iter" => link("", member(value, &["__i_", "__i"], probe)?),
        "atomic" => Ok(Contents::Same(probe.field(value, "__a_.__a_value")?)),
        _ => Err(Failure::Unknown),
    }
}

/// The member that has one of these names; of a compressed pair, its first half.
fn member(holder: &Value, names: &[&str], probe: &mut Probe) -> Found<Value> {
    let found = names.iter().find_map(|name| probe.field(holder, name).ok());
    let found = found.ok_or(Failure::Unknown)?;
    let is_pair = |name: &str| QualifiedName::parse(name).last() == "__compressed_pair";
    let Some(pair) = found.ty.record().filter(|it| it.name.as_deref().is_some_and(is_pair)) else {
        return Ok(found);
    };
    let first = found.member(pair.members().first().ok_or(Failure::Unknown)?, probe.scope);
    probe.field(&first, "__value_")
}

fn number(holder: &Value, names: &[&str], probe: &mut Probe) -> Found<u64> {
    Ok(member(holder, names, probe)?.known(probe.scope)?)
}

/// A short string is inside the object. Up to version 14, the lowest bit of its size says which it is.
fn string(both: &Value, probe: &mut Probe) -> Found {
    let size = probe.number(both, "__s.__size_")?;
    let (is_long, length) = match probe.number(both, "__s.__is_long_") {
        Ok(is_long) => (is_long, size),
        Err(_) => (size & 1, size >> 1),
    };
    if is_long == 1 {
        return text(both, "__l.__data_", "__l.__size_", probe);
    }
    let characters = probe.field(both, "__s.__data_")?;
    let first = characters.first_element().ok_or(Failure::Unknown)?;
    (length * first.ty.size() < characters.ty.size()).then_some(()).ok_or_else(damaged)?;
    Ok(Contents::Text { first, length })
}

fn vector(value: &Value, probe: &mut Probe) -> Found {
    let start = probe.field(value, "__begin_")?;
    let Ok(end) = probe.number(value, "__end_") else {
        return bit_vector(start.known(probe.scope)?, probe.number(value, "__size_")?, probe);
    };
    vector_between(&start, [end, number(value, &["__cap_", "__end_cap_"], probe)?], probe)
}

fn deque(value: &Value, probe: &mut Probe) -> Found {
    let (table, skipped) =
        (probe.number(value, "__map_.__begin_")?, probe.number(value, "__start_")?);
    let (element, length) = (argument(value, 0)?, number(value, &["__size_"], probe)?);
    let size = element.0.size().max(1);
    let per_block = (DEQUE_BLOCK_BYTES / size).max(DEQUE_BLOCK_ELEMENTS);
    blocks(table, per_block, skipped, length, &element, probe)
}

/// Lists nodes whose element comes after `header` bytes. A map's is a key and then a value.
fn nodes(
    template: &str,
    container: &Value,
    (first, length): (u64, u64),
    header: u64,
    next: impl Fn(u64, &mut Probe) -> Found<u64>,
    probe: &mut Probe,
) -> Found {
    let key = argument(container, 0)?;
    let mapped = template.ends_with("map").then(|| argument(container, 1)).transpose()?;
    let mapped_alignment = mapped.as_ref().map_or(1, |mapped| mapped.0.alignment());
    let offset = header.next_multiple_of(key.0.alignment().max(mapped_alignment));
    let gap = key.0.size().checked_next_multiple_of(mapped_alignment).ok_or_else(damaged)?;
    let (start, nodes) = (probe.listed(length).start, listed_nodes(first, length, next, probe)?);
    let item = |(index, node): (u64, u64)| {
        let address = node.wrapping_add(offset);
        match &mapped {
            Some(it) => {
                (Label::Key(probe.at(&key, address)), probe.at(it, address.wrapping_add(gap)))
            }
            None => (Label::Index(index), probe.at(&key, address)),
        }
    };
    let items = Items::Listed(start, (start..).zip(nodes).map(item).collect());
    let style = if mapped.is_some() { Style::Entries } else { Style::Elements };
    Ok(Contents::Group { heading: with_elements(template, length), style, length, items })
}

/// Each element is in a base class of its own, or is that class's base if it is empty.
fn tuple(template: &str, leaves: &Value, probe: &mut Probe) -> Found {
    let mut items = Vec::new();
    for (index, leaf) in (0..).zip(leaves.ty.record().ok_or(Failure::Unknown)?.members()) {
        let element =
            leaf.ty.record().and_then(|it| it.members().first()).ok_or(Failure::Unknown)?;
        let leaf = leaves.member(leaf, probe.scope);
        items.push((Label::Index(index), leaf.member(element, probe.scope)));
    }
    Ok(Contents::of_items(template, Style::Elements, items))
}

fn variant(parts: &Value, probe: &mut Probe) -> Found {
    let (index, mut rest) = (probe.number(parts, "__index")?, probe.field(parts, "__data")?);
    for _ in 0..index.min(MOST_LEVELS as u64) {
        rest = probe.field(&rest, "__tail").map_err(|_| damaged())?;
    }
    Ok(variant_of(index, probe.field(&rest, "__head.__value").map_err(|_| damaged())?))
}

/// After its vtable, the control block has the two counts, each less one.
fn shared(template: &str, value: &Value, probe: &mut Probe) -> Found {
    let (pointer, counts) = (probe.field(value, "__ptr_")?, probe.number(value, "__cntrl_")?);
    if counts == 0 {
        return link(template, pointer);
    }
    let (word, xlen) = (probe.word(), probe.scope.xlen());
    let mut count = |index: u64| {
        let less_one = probe.load_word(counts.wrapping_add(index * word))?;
        Found::Ok(strata_program::low_bits(less_one.wrapping_add(1), xlen))
    };
    owned(template, pointer, count(1)?, count(2)?)
}
