//! What the containers of the two C++ libraries have in common. They are shown alike.

use super::{Contents, Failure, Found, Label, MOST_NODES, Probe, Style, damaged};
use crate::Value;
use strata_program::{Spelling, Type};
use strata_term::Term;

/// No balanced tree is deeper.
pub(super) const MOST_LEVELS: usize = 128;

pub(super) fn with_elements(template: &str, length: u64) -> String {
    format!("{template} with {length} element{}", if length == 1 { "" } else { "s" })
}

pub(super) fn link(heading: &str, pointer: Value) -> Found {
    pointer.ty.pointee().ok_or(Failure::Unknown)?;
    Ok(Contents::Link { heading: heading.to_owned(), pointer })
}

pub(super) fn text(value: &Value, start: &str, length: &str, probe: &mut Probe) -> Found {
    let first = probe.field(value, start)?.target(probe.scope);
    Ok(Contents::Text { first, length: probe.number(value, length)? })
}

pub(super) fn counted(
    template: &str,
    value: &Value,
    start: &str,
    length: &str,
    probe: &mut Probe,
) -> Found {
    let (first, length) =
        (probe.field(value, start)?.target(probe.scope), probe.number(value, length)?);
    Ok(Contents::run(format!("{template} of length {length}"), first, length))
}

pub(super) fn chain_length(mut node: u64, probe: &mut Probe) -> Found<u64> {
    for length in 0..MOST_NODES {
        if node == 0 {
            return Ok(length);
        }
        node = probe.load_word(node)?;
    }
    Err(damaged())
}

/// `ends` are those of its elements and of its room.
pub(super) fn vector_between(start: &Value, ends: [u64; 2], probe: &mut Probe) -> Found {
    let (base, size) = (start.known(probe.scope)?, start.ty.pointee().map_or(0, Type::size));
    let count = |end: u64| {
        let bytes = end.checked_sub(base).ok_or_else(damaged)?;
        let count = bytes.checked_div(size).ok_or(Failure::Unknown)?;
        (count * size == bytes).then_some(count).ok_or_else(damaged)
    };
    let (length, capacity) = (count(ends[0])?, count(ends[1])?);
    (length <= capacity).then_some(()).ok_or_else(damaged)?;
    let heading = format!("std::vector of length {length}, capacity {capacity}");
    Ok(Contents::run(heading, start.target(probe.scope), length))
}

pub(super) fn bit_vector(start: u64, length: u64, probe: &mut Probe) -> Found {
    let listed = probe.listed(length);
    let bit = |index: u64| {
        let byte = probe.load(start.wrapping_add(index / 8), Type::unsigned(8))?;
        Ok(Value::new(Type::Bool, Term::word(byte >> (index % 8) & 1)))
    };
    let elements = listed.map(bit).collect::<Found<_>>()?;
    probe.group(format!("std::vector<bool> of length {length}"), length, elements, None)
}

/// A deque: a table of the addresses of blocks, whose first few elements are not in use.
pub(super) fn blocks(
    table: u64,
    per_block: u64,
    skipped: u64,
    length: u64,
    element: &(Type, Spelling),
    probe: &mut Probe,
) -> Found {
    let (word, mut elements) = (probe.word(), Vec::new());
    for index in probe.listed(length).map(|index| index.wrapping_add(skipped)) {
        let block = probe.load_word(table.wrapping_add((index / per_block).wrapping_mul(word)))?;
        elements.push(probe.at(element, block).later(index % per_block));
    }
    probe.group(with_elements("std::deque", length), length, elements, None)
}

/// The addresses of the nodes that are to be listed.
pub(super) fn listed_nodes(
    mut node: u64,
    length: u64,
    next: impl Fn(u64, &mut Probe) -> Found<u64>,
    probe: &mut Probe,
) -> Found<Vec<u64>> {
    let (listed, mut nodes) = (probe.listed(length), Vec::new());
    for index in 0..listed.end {
        if index > 0 {
            node = next(node, probe)?;
        }
        nodes.extend(listed.contains(&index).then_some(node));
    }
    Ok(nodes)
}

/// The next node in order. The three are the offsets of a node's links.
pub(super) fn next_in_tree(
    mut node: u64,
    [parent, left, right]: [u64; 3],
    probe: &mut Probe,
) -> Found<u64> {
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
}

pub(super) fn optional_of(is_engaged: u64, value: &Value, path: &str, probe: &mut Probe) -> Found {
    match is_engaged {
        0 => Ok(Contents::of_items("std::nullopt", Style::Tuple, Vec::new())),
        1 => {
            let held = (Label::Index(0), probe.field(value, path)?);
            Ok(Contents::of_items("std::optional", Style::Tuple, vec![held]))
        }
        _ => Err(damaged()),
    }
}

pub(super) fn variant_of(index: u64, held: Value) -> Contents {
    let heading = format!("std::variant [index {index}] ");
    Contents::of_items(heading, Style::Tuple, vec![(Label::Index(0), held)])
}

/// A shared or a weak pointer. The owners together hold one weak reference.
pub(super) fn owned(template: &str, pointer: Value, uses: u64, weak: u64) -> Found {
    if uses == 0 {
        return Ok(Contents::of_items(format!("{template} (expired)"), Style::Tuple, Vec::new()));
    }
    link(&format!("{template} (use count {uses}, weak count {})", weak.saturating_sub(1)), pointer)
}
