//! The containers, strings and smart pointers of GCC's C++ library.

use super::{Contents, Failure, Found, Label, MOST_NODES, Probe, Style, argument, damaged};
use crate::Value;
use strata_program::{Spelling, Type};
use strata_term::Term;

/// The size of one block of a deque, unless an element is larger.
const DEQUE_BLOCK_BYTES: u64 = 512;
/// No balanced tree is deeper.
const MOST_LEVELS: usize = 128;

pub(super) fn contents(template: &str, value: &Value, probe: &mut Probe) -> Found {
    match template.strip_prefix("std::").unwrap_or(template) {
        _ if !template.starts_with("std::") && !template.starts_with("__gnu_cxx::") => {
            Err(Failure::Unknown)
        }
        "basic_string" => text(value, "_M_dataplus._M_p", "_M_string_length", probe),
        "basic_string_view" => text(value, "_M_str", "_M_len", probe),
        "vector" => vector(value, probe),
        "array" => Ok(Contents::Same(probe.field(value, "_M_elems")?)),
        "span" => counted(template, value, "_M_ptr", "_M_extent._M_extent_value", probe),
        "initializer_list" => counted(template, value, "_M_array", "_M_len", probe),
        "deque" => deque(value, probe),
        "stack" | "queue" | "priority_queue" => Ok(Contents::Same(probe.field(value, "c")?)),
        "list" => {
            let head = probe.field(value, "_M_impl._M_node")?;
            let (first, length) =
                (probe.number(&head, "_M_next")?, probe.number(&head, "_M_size")?);
            chain(template, first, length, 2, argument(value, 0)?, probe)
        }
        "forward_list" => {
            let first = probe.number(value, "_M_impl._M_head._M_next")?;
            let length = chain_length(first, probe)?;
            chain(template, first, length, 1, argument(value, 0)?, probe)
        }
        "map" | "multimap" | "set" | "multiset" => {
            tree(template, &probe.field(value, "_M_t")?, probe)
        }
        "unordered_map" | "unordered_multimap" | "unordered_set" | "unordered_multiset" => {
            let table = probe.field(value, "_M_h")?;
            let first = probe.number(&table, "_M_before_begin._M_nxt")?;
            let length = probe.number(&table, "_M_element_count")?;
            chain(template, first, length, 1, argument(&table, 1)?, probe)
        }
        "tuple" => {
            let items = (0..).map(Label::Index).zip(tuple(value, probe)?);
            Ok(Contents::of_items(template, Style::Elements, items.collect()))
        }
        "optional" => optional(value, probe),
        "variant" => variant(value, probe),
        "unique_ptr" => {
            let parts = probe.field(value, "_M_t._M_t")?;
            link(template, tuple(&parts, probe)?.into_iter().next().ok_or(Failure::Unknown)?)
        }
        "shared_ptr" | "weak_ptr" => shared(template, value, probe),
        "reference_wrapper" => link("", probe.field(value, "_M_data")?),
        "__gnu_cxx::__normal_iterator" => link("", probe.field(value, "_M_current")?),
        "atomic" => {
            let mut paths = ["_M_i", "_M_b._M_p", "_M_base._M_i"].into_iter();
            paths
                .find_map(|path| probe.field(value, path).ok())
                .map(Contents::Same)
                .ok_or(Failure::Unknown)
        }
        _ => Err(Failure::Unknown),
    }
}

fn with_elements(template: &str, length: u64) -> String {
    format!("{template} with {length} element{}", if length == 1 { "" } else { "s" })
}

fn link(heading: &str, pointer: Value) -> Found {
    pointer.ty.pointee().ok_or(Failure::Unknown)?;
    Ok(Contents::Link { heading: heading.to_owned(), pointer })
}

fn text(value: &Value, start: &str, length: &str, probe: &mut Probe) -> Found {
    let first = probe.field(value, start)?.target(probe.scope);
    Ok(Contents::Text { first, length: probe.number(value, length)? })
}

fn counted(template: &str, value: &Value, start: &str, length: &str, probe: &mut Probe) -> Found {
    let (first, length) =
        (probe.field(value, start)?.target(probe.scope), probe.number(value, length)?);
    Ok(Contents::run(format!("{template} of length {length}"), first, length))
}

fn vector(value: &Value, probe: &mut Probe) -> Found {
    let parts = probe.field(value, "_M_impl")?;
    let start = probe.field(&parts, "_M_start")?;
    let Some(size) = start.ty.pointee().map(Type::size) else { return bits(&parts, probe) };
    let base = start.known(probe.scope)?;
    let mut count = |end| {
        let bytes = probe.number(&parts, end)?.checked_sub(base).ok_or_else(damaged)?;
        let count = bytes.checked_div(size).ok_or(Failure::Unknown)?;
        (count * size == bytes).then_some(count).ok_or_else(damaged)
    };
    let (length, capacity) = (count("_M_finish")?, count("_M_end_of_storage")?);
    (length <= capacity).then_some(()).ok_or_else(damaged)?;
    let heading = format!("std::vector of length {length}, capacity {capacity}");
    Ok(Contents::run(heading, start.target(probe.scope), length))
}

/// `vector<bool>`.
fn bits(parts: &Value, probe: &mut Probe) -> Found {
    let start = probe.number(parts, "_M_start._M_p")?;
    let bytes = probe.number(parts, "_M_finish._M_p")?.checked_sub(start).ok_or_else(damaged)?;
    let length =
        bytes.saturating_mul(8).saturating_add(probe.number(parts, "_M_finish._M_offset")?);
    let listed = probe.listed(length);
    let bit = |index: u64| {
        let byte = probe.load(start.wrapping_add(index / 8), Type::unsigned(8))?;
        Ok(Value::new(Type::Bool, Term::word(byte >> (index % 8) & 1)))
    };
    let elements = listed.map(bit).collect::<Found<_>>()?;
    probe.group(format!("std::vector<bool> of length {length}"), length, elements, None)
}

fn deque(value: &Value, probe: &mut Probe) -> Found {
    let (element, word) = (argument(value, 0)?, probe.word());
    let size = element.0.size().max(1);
    let per_block = (DEQUE_BLOCK_BYTES / size).max(1);
    // An end is a place in the table of blocks, and an index into that block.
    let mut end = |path| {
        let end = probe.field(value, path)?;
        let inside =
            probe.number(&end, "_M_cur")?.wrapping_sub(probe.number(&end, "_M_first")?) / size;
        (inside < per_block).then_some((probe.number(&end, "_M_node")?, inside)).ok_or_else(damaged)
    };
    let ((table, skipped), (last, used)) = (end("_M_impl._M_start")?, end("_M_impl._M_finish")?);
    let blocks = last.checked_sub(table).ok_or_else(damaged)? / word;
    let length = blocks
        .saturating_mul(per_block)
        .saturating_add(used)
        .checked_sub(skipped)
        .ok_or_else(damaged)?;
    let mut elements = Vec::new();
    for index in probe.listed(length).map(|index| index + skipped) {
        let block = probe.load_word(table.wrapping_add(index / per_block * word))?;
        elements.push(probe.at(&element, block.wrapping_add(index % per_block * size)));
    }
    probe.group(with_elements("std::deque", length), length, elements, None)
}

fn chain_length(mut node: u64, probe: &mut Probe) -> Found<u64> {
    for length in 0..MOST_NODES {
        if node == 0 {
            return Ok(length);
        }
        node = probe.load_word(node)?;
    }
    Err(damaged())
}

/// Nodes that start with the address of the next.
fn chain(
    template: &str,
    first: u64,
    length: u64,
    links: u64,
    element: (Type, Spelling),
    probe: &mut Probe,
) -> Found {
    let next = |node, probe: &mut Probe| probe.load_word(node);
    walk(template, (first, length), links, &element, next, probe)
}

/// A node of the red-black tree has a colour, then its parent, its left child and its right child.
fn tree(template: &str, tree: &Value, probe: &mut Probe) -> Found {
    let (first, length) = (
        probe.number(tree, "_M_impl._M_header._M_left")?,
        probe.number(tree, "_M_impl._M_node_count")?,
    );
    let [parent, left, right] = [1, 2, 3].map(|words| words * probe.word());
    let next = |mut node: u64, probe: &mut Probe| {
        let mut below = probe.load_word(node.wrapping_add(right))?;
        let goes_down = below != 0;
        for _ in 0..MOST_LEVELS {
            if goes_down {
                node = below;
                below = probe.load_word(node.wrapping_add(left))?;
                if below == 0 {
                    return Ok(node);
                }
            } else {
                (below, node) = (node, probe.load_word(node.wrapping_add(parent))?);
                if probe.load_word(node.wrapping_add(right))? != below {
                    return Ok(node);
                }
            }
        }
        Err(damaged())
    };
    walk(template, (first, length), 4, &argument(tree, 1)?, next, probe)
}

/// Lists nodes that each have an element after `links` words.
fn walk(
    template: &str,
    (mut node, length): (u64, u64),
    links: u64,
    element: &(Type, Spelling),
    next: impl Fn(u64, &mut Probe) -> Found<u64>,
    probe: &mut Probe,
) -> Found {
    let offset = (links * probe.word()).next_multiple_of(element.0.alignment());
    let (listed, mut elements) = (probe.listed(length), Vec::new());
    for index in 0..listed.end {
        if index > 0 {
            node = next(node, probe)?;
        }
        if listed.contains(&index) {
            elements.push(probe.at(element, node.wrapping_add(offset)));
        }
    }
    let pair = template.ends_with("map").then_some(["first", "second"]);
    probe.group(with_elements(template, length), length, elements, pair)
}

/// Each layer of a tuple derives from the layer for its other elements, and last from its own element.
fn tuple(value: &Value, probe: &mut Probe) -> Found<Vec<Value>> {
    let mut bases = |value: &Value| -> Vec<Value> {
        let members = value.ty.record().map_or(&[][..], |record| record.members());
        members.iter().map(|member| value.member(member, probe.scope)).collect()
    };
    let (mut elements, mut layer) = (Vec::new(), bases(value).pop());
    while let Some(mut parts) =
        layer.as_ref().filter(|_| elements.len() < MOST_LEVELS).map(&mut bases)
    {
        elements.push(bases(&parts.pop().ok_or(Failure::Unknown)?).pop().ok_or(Failure::Unknown)?);
        layer = parts.pop();
    }
    Ok(elements)
}

fn optional(value: &Value, probe: &mut Probe) -> Found {
    match probe.number(value, "_M_payload._M_engaged")? {
        0 => Ok(Contents::of_items("std::nullopt", Style::Tuple, Vec::new())),
        1 => {
            let held = probe.field(value, "_M_payload._M_payload._M_value")?;
            Ok(Contents::of_items("std::optional", Style::Tuple, vec![(Label::Index(0), held)]))
        }
        _ => Err(damaged()),
    }
}

fn variant(value: &Value, probe: &mut Probe) -> Found {
    let (index, mut rest) = (probe.number(value, "_M_index")?, probe.field(value, "_M_u")?);
    for _ in 0..index {
        rest = probe.field(&rest, "_M_rest").map_err(|_| damaged())?;
    }
    let storage = probe.field(&rest, "_M_first").map_err(|_| damaged())?;
    let (ty, spelling) = argument(&storage, 0)?;
    let held = storage.part(0, ty).spelt(Some(spelling));
    Ok(Contents::of_items(
        format!("std::variant [index {index}] "),
        Style::Tuple,
        vec![(Label::Index(0), held)],
    ))
}

/// The owners together hold one weak reference.
fn shared(template: &str, value: &Value, probe: &mut Probe) -> Found {
    let (pointer, counts) =
        (probe.field(value, "_M_ptr")?, probe.field(value, "_M_refcount._M_pi")?);
    let is_declared_only = counts.ty.pointee().is_some_and(|to| !to.has_size());
    if counts.known(probe.scope)? == 0 || (is_declared_only && template == "std::shared_ptr") {
        return link(template, pointer);
    }
    let counts = counts.target(probe.scope);
    let (uses, weak) =
        (probe.number(&counts, "_M_use_count")?, probe.number(&counts, "_M_weak_count")?);
    match uses {
        0 => Ok(Contents::of_items(format!("{template} (expired)"), Style::Tuple, Vec::new())),
        _ => link(
            &format!("{template} (use count {uses}, weak count {})", weak.saturating_sub(1)),
            pointer,
        ),
    }
}
