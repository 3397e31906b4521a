//! Running two loops that follow each other as one, so that they can meet a loop that does both.
//!
//! The second loop may begin early if nothing that it computes depends on what the first one does.
//! It runs on variables of its own, which it takes over when the side really comes to it.

use super::graph::{Claim, Edge, Graph, Node, NodeId, Variable};
use super::world::HAS_TOUCHED;
use crate::ml::instantiate;
use itertools::Itertools;
use strata_term::{Term, post_order};

/// The side with one pair of its loops fused. It must have no events.
pub fn fused(side: &Graph) -> Option<Graph> {
    (1..side.end()).tuple_combinations().find_map(|(first, second)| fuse(side, first, second))
}

fn only_edge(node: &Node, to: NodeId) -> Option<&Edge> {
    node.edges.iter().filter(|edge| edge.to == to).exactly_one().ok()
}

fn fuse(side: &Graph, first: NodeId, second: NodeId) -> Option<Graph> {
    let (one, two) = (&side.nodes[first], &side.nodes[second]);
    let (again, onward, later) =
        (only_edge(one, first)?, only_edge(one, second)?, only_edge(two, second)?);
    let (own, symbols) = (one.symbols(), two.symbols());
    let changing = own
        .iter()
        .zip(&again.values)
        .filter(|(symbol, value)| symbol != value)
        .map(|own| *own.0)
        .collect_vec();
    let is_touched = |index: usize| two.variables[index].outer == Some(HAS_TOUCHED);
    let is_free =
        |index: usize| !onward.values[index].leaves().iter().any(|leaf| changing.contains(leaf));
    let (early, waiting): (Vec<_>, Vec<_>) =
        (0..symbols.len()).partition(|&index| is_touched(index) || is_free(index));
    let used = post_order(
        early
            .iter()
            .map(|&index| later.values[index])
            .chain([later.when])
            .chain(two.claims.iter().map(|own| own.fails)),
    );
    waiting
        .iter()
        .all(|&index| later.values[index] == symbols[index] && !used.contains(&symbols[index]))
        .then_some(())?;

    let copy = |&index: &usize| {
        Term::symbol(
            &format!("{}@early{second}", crate::text::text(symbols[index]) + &index.to_string()),
            symbols[index].width(),
        )
    };
    let (originals, copies) = (
        early.iter().map(|&index| symbols[index]).collect_vec(),
        early.iter().map(copy).collect_vec(),
    );
    let on_copies = |term: Term| instantiate(&[term], &originals, &copies)[0];
    let (alone, end) = (side.end(), side.end() + 1);
    let mut nodes = side.nodes[..side.end()].to_vec();
    for (id, edge) in nodes
        .iter_mut()
        .enumerate()
        .flat_map(|(id, node)| node.edges.iter_mut().map(move |edge| (id, edge)))
    {
        if edge.to == side.end() {
            edge.to = end;
        } else if edge.to == first && id != first {
            let start =
                |&index: &usize| if is_touched(index) { Term::FALSE } else { onward.values[index] };
            let starts = instantiate(&early.iter().map(start).collect_vec(), &own, &edge.values);
            edge.values.extend(starts);
        }
    }
    // The first loop alone, once the second has come to its last round.
    let mut rest = nodes[first].clone();
    rest.variables.extend(copies.iter().map(|&symbol| Variable { symbol, outer: None }));
    for edge in &mut rest.edges {
        if edge.to == first {
            edge.to = alone;
            edge.values.extend(&copies);
        } else if edge.to == second {
            for (&index, &copy) in early.iter().zip(&copies) {
                edge.values[index] =
                    if is_touched(index) { edge.values[index].or(copy) } else { copy };
            }
        }
    }
    let (mut both, goes_on) = (rest.clone(), on_copies(later.when));
    both.edges
        .iter_mut()
        .filter(|edge| edge.to == alone)
        .for_each(|edge| edge.when = edge.when.and(goes_on.not()));
    let values = again
        .values
        .iter()
        .copied()
        .chain(early.iter().map(|&index| on_copies(later.values[index])));
    both.edges.push(Edge {
        when: again.when.and(goes_on),
        values: values.collect(),
        ..again.clone()
    });
    both.claims.extend(
        two.claims
            .iter()
            .map(|claim| Claim { fails: again.when.and(on_copies(claim.fails)), ..claim.clone() }),
    );
    nodes[first] = both;
    nodes.push(rest);
    Some(Graph::ending(nodes))
}
