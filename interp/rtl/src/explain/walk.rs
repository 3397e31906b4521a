//! Follows a bit back through wiring and multiplexers, inside one cycle.

use crate::read::netlist::{Binary, Operator, Unary};
use crate::{Netlist, NodeId, Values};

/// One bit of a node. For an array it is a bit of one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wire {
    pub node: NodeId,
    pub word: Option<usize>,
    pub bit: u32,
}

pub struct Walk {
    /// Where the bit is computed or stored, or has a name.
    pub end: Wire,
    /// How many bits, from this one up, take the same way.
    pub run: u32,
    /// The multiplexers on the way, outermost first, each with whether its condition holds.
    pub choices: Vec<(NodeId, bool)>,
}

/// With `stops_at_names`, a named wire ends the walk: it is assigned somewhere else.
pub fn walk(netlist: &Netlist, values: &mut Values, from: Wire, stops_at_names: bool) -> Walk {
    let mut walk =
        Walk { end: from, run: netlist.node(from.node).sort.width - from.bit, choices: Vec::new() };
    loop {
        let Wire { node: id, word, bit } = walk.end;
        let (node, width) = (netlist.node(id), |id| netlist.node(id).sort.width);
        walk.run = walk.run.min(node.sort.width - bit);
        if stops_at_names
            && node.name.is_some()
            && (node.operator == Operator::State || !node.sort.is_array())
        {
            return walk;
        }
        let same = |node| Wire { node, word, bit };
        let mut index = |node| usize::try_from(values.of_node(node)).ok();
        let is_constant = |id| matches!(netlist.node(id).operator, Operator::Constant(_));
        walk.end = match (&node.operator, &node.args[..]) {
            (Operator::Extend { .. }, &[inner]) if bit < width(inner) => same(inner),
            (Operator::Extend { signed: true }, &[inner]) => {
                walk.run = 1;
                Wire { bit: width(inner) - 1, ..same(inner) }
            }
            (Operator::Slice { low }, &[whole]) => Wire { bit: bit + low, ..same(whole) },
            (Operator::Concat, &[_, low]) if bit < width(low) => same(low),
            (Operator::Concat, &[high, low]) => Wire { bit: bit - width(low), ..same(high) },
            (Operator::Read, &[array, at]) => Wire { word: index(at), ..same(array) },
            (Operator::Write, &[_, at, value]) if index(at) == word => {
                Wire { word: None, ..same(value) }
            }
            (Operator::Write, &[earlier, ..]) => same(earlier),
            (Operator::Choose, &[condition, a, b]) => {
                let holds = index(condition) == Some(1);
                walk.choices.push((id, holds));
                same(if holds { a } else { b })
            }
            // Yosys writes to a memory as `(data & mask) | (old & ~mask)`.
            (Operator::Binary(Binary::Or), &[a, b])
                if let Some((data, mask, old)) = merge(netlist, a, b) =>
            {
                let mask = values.of_node(mask);
                let is_new = |at: u32| mask.bit((bit + at).into());
                walk.run = (0..walk.run).take_while(|&at| is_new(at) == is_new(0)).count() as u32;
                same(if is_new(0) { data } else { old })
            }
            (Operator::Binary(Binary::And), &[a, mask])
                if !stops_at_names && is_constant(mask) && values.of_node(mask).bit(bit.into()) =>
            {
                same(a)
            }
            _ => return walk,
        };
    }
}

fn merge(netlist: &Netlist, a: NodeId, b: NodeId) -> Option<(NodeId, NodeId, NodeId)> {
    let (a, b, and) = (netlist.node(a), netlist.node(b), Operator::Binary(Binary::And));
    let inverse = netlist.node(*b.args.get(1)?);
    let fits =
        a.operator == and && b.operator == and && inverse.operator == Operator::Unary(Unary::Not);
    (fits && inverse.args[0] == a.args[1]).then(|| (a.args[0], a.args[1], b.args[0]))
}
