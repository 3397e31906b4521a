//! The containers, strings and smart pointers of GCC's C++ library.

use super::cpp::*;
use super::{Contents, Failure, Found, Label, Probe, Style, argument, damaged};
use crate::Value;
use strata_program::{Spelling, Type};

/// The size of one block of a deque, unless an element is larger.
const DEQUE_BLOCK_BYTES: u64 = 512;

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
        // That of libc++ has this one member.
        "tuple" if probe.field(value, "__base_").is_err() => {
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
        "_Rb_tree_iterator" | "_Rb_tree_const_iterator" => iterator(value, "_M_node", 4, probe),
        "_List_iterator" | "_List_const_iterator" => iterator(value, "_M_node", 2, probe),
        "__detail::_Node_iterator" | "__detail::_Node_const_iterator" => {
            iterator(value, "_M_cur", 1, probe)
        }
        "_Deque_iterator" => link("", probe.field(value, "_M_cur")?),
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

fn vector(value: &Value, probe: &mut Probe) -> Found {
    let parts = probe.field(value, "_M_impl")?;
    let start = probe.field(&parts, "_M_start")?;
    if start.ty.pointee().is_none() {
        return bits(&parts, probe);
    }
    let ends = [probe.number(&parts, "_M_finish")?, probe.number(&parts, "_M_end_of_storage")?];
    vector_between(&start, ends, probe)
}

/// `vector<bool>`.
fn bits(parts: &Value, probe: &mut Probe) -> Found {
    let start = probe.number(parts, "_M_start._M_p")?;
    let bytes = probe.number(parts, "_M_finish._M_p")?.checked_sub(start).ok_or_else(damaged)?;
    let length =
        bytes.saturating_mul(8).saturating_add(probe.number(parts, "_M_finish._M_offset")?);
    bit_vector(start, length, probe)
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
    let whole_blocks = last.checked_sub(table).ok_or_else(damaged)? / word;
    let length = whole_blocks
        .saturating_mul(per_block)
        .saturating_add(used)
        .checked_sub(skipped)
        .ok_or_else(damaged)?;
    blocks(table, per_block, skipped, length, &element, probe)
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
    let next = |node, probe: &mut Probe| next_in_tree(node, [parent, left, right], probe);
    walk(template, (first, length), 4, &argument(tree, 1)?, next, probe)
}

/// Lists nodes that each have an element after `links` words.
fn walk(
    template: &str,
    (first, length): (u64, u64),
    links: u64,
    element: &(Type, Spelling),
    next: impl Fn(u64, &mut Probe) -> Found<u64>,
    probe: &mut Probe,
) -> Found {
    let nodes = listed_nodes(first, length, next, probe)?;
    let elements = nodes.into_iter().map(|node| in_node(node, links, element, probe)).collect();
    let pair = template.ends_with("map").then_some(["first", "second"]);
    probe.group(with_elements(template, length), length, elements, pair)
}

fn in_node(node: u64, links: u64, element: &(Type, Spelling), probe: &Probe) -> Value {
    let offset = (links * probe.word()).next_multiple_of(element.0.alignment());
    probe.at(element, node.wrapping_add(offset))
}

/// An iterator that is the address of a node.
fn iterator(value: &Value, member: &str, links: u64, probe: &mut Probe) -> Found {
    // GCC leaves out some template arguments, but not the typedef that `*` gives.
    let declared = |probe: &mut Probe| {
        let class = value.ty.record()?.name.as_ref()?;
        let (reference, spelling) = probe.scope.named_type(&format!("{class}::reference"))?;
        let Type::Reference { to, .. } = reference else { return None };
        Some((Type::clone(&to), spelling.element()?))
    };
    let ty = argument(value, 0).or_else(|unknown| declared(probe).ok_or(unknown))?;
    let element = in_node(probe.number(value, member)?, links, &ty, probe);
    link("", element.pointer(probe.scope.xlen()).ok_or(Failure::Unknown)?)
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
    let is_engaged = probe.number(value, "_M_payload._M_engaged")?;
    optional_of(is_engaged, value, "_M_payload._M_payload._M_value", probe)
}

fn variant(value: &Value, probe: &mut Probe) -> Found {
    let (index, mut rest) = (probe.number(value, "_M_index")?, probe.field(value, "_M_u")?);
    for _ in 0..index {
        rest = probe.field(&rest, "_M_rest").map_err(|_| damaged())?;
    }
    let storage = probe.field(&rest, "_M_first").map_err(|_| damaged())?;
    let (ty, spelling) = argument(&storage, 0)?;
    Ok(variant_of(index, storage.part(0, ty).spelt(Some(spelling))))
}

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
    owned(template, pointer, uses, weak)
}
