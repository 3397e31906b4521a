//! Orders and cycles of small directed graphs, whose nodes are `0..successors.len()`.

use std::collections::BTreeMap;

/// What a depth-first search from node 0 finds.
pub struct Traversal {
    /// Each node's place in reverse postorder. Only edges into `heads` go backwards in it.
    pub rank: Vec<usize>,
    /// Every cycle passes through one of these.
    pub heads: Vec<usize>,
}

pub fn traverse(successors: &[Vec<usize>]) -> Traversal {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        New,
        Open,
        Done,
    }
    let mut marks = vec![Mark::New; successors.len()];
    let mut found = Traversal { rank: vec![usize::MAX; successors.len()], heads: Vec::new() };
    let mut next_rank = successors.len();
    let mut stack = vec![(0, successors[0].iter())];
    marks[0] = Mark::Open;
    while let Some((node, rest)) = stack.last_mut() {
        match rest.next() {
            Some(&next) if marks[next] == Mark::New => {
                marks[next] = Mark::Open;
                stack.push((next, successors[next].iter()));
            }
            Some(&next) if marks[next] == Mark::Open => found.heads.push(next),
            Some(_) => {}
            None => {
                next_rank -= 1;
                found.rank[*node] = next_rank;
                marks[*node] = Mark::Done;
                stack.pop();
            }
        }
    }
    found.heads.sort_by_key(|&head| found.rank[head]);
    found.heads.dedup();
    found
}

fn reversed(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (from, all) in successors.iter().enumerate() {
        all.iter().for_each(|&to| predecessors[to].push(from));
    }
    predecessors
}

/// The nodes at the end of a path of one edge or more.
fn reached(edges: &[Vec<usize>], start: usize, avoided: &dyn Fn(usize) -> bool) -> Vec<bool> {
    let (mut seen, mut open) = (vec![false; edges.len()], vec![start]);
    while let Some(node) = open.pop() {
        let next = edges[node].iter().copied();
        open.extend(
            next.filter(|&next| !avoided(next) && !std::mem::replace(&mut seen[next], true)),
        );
    }
    seen
}

/// For each node, the first of `heads` with which it lies on a cycle.
pub fn outermost_loops(successors: &[Vec<usize>], heads: &[usize]) -> Vec<Option<usize>> {
    let (predecessors, mut found) = (reversed(successors), vec![None; successors.len()]);
    for &head in heads.iter().rev() {
        let [after, before] =
            [successors, &predecessors].map(|edges| reached(edges, head, &|_| false));
        (0..found.len())
            .filter(|&node| after[node] && before[node])
            .for_each(|node| found[node] = Some(head));
    }
    found
}

/// For each of `heads`, the others in whose loop it lies, in the same order. Every way to a node of a loop
/// passes the loop's head.
pub fn enclosing(successors: &[Vec<usize>], heads: &[usize]) -> BTreeMap<usize, Vec<usize>> {
    let predecessors = reversed(successors);
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for &outer in heads {
        let outside = reached(successors, 0, &|node| node == outer);
        let body =
            reached(&predecessors, outer, &|node| node == outer || node == 0 || outside[node]);
        heads
            .iter()
            .filter(|&&inner| body[inner])
            .for_each(|&inner| found.entry(inner).or_default().push(outer));
    }
    found
}

/// The indices of the edges that lie on cycles, grouped by strongly connected component.
/// Quadratic, for graphs of loops and not of instructions.
pub fn cyclic_groups(edges: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let reaches = |from: usize, to: usize| {
        let mut seen = vec![from];
        let mut next = 0;
        while let Some(&node) = seen.get(next) {
            for &(_, target) in edges.iter().filter(|edge| edge.0 == node) {
                if !seen.contains(&target) {
                    seen.push(target);
                }
            }
            next += 1;
        }
        seen.contains(&to)
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, &(from, _)) in edges.iter().enumerate().filter(|(_, e)| reaches(e.1, e.0)) {
        let together = |other| reaches(from, other) && reaches(other, from);
        match groups.iter_mut().find(|group| together(edges[group[0]].0)) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_comes_after_both_arms_and_a_loop_has_one_head() {
        let found = traverse(&[vec![1], vec![2, 3], vec![4], vec![4], vec![1]]);
        assert_eq!(found.heads, [1]);
        assert!(found.rank[4] > found.rank[2].max(found.rank[3]));
    }

    #[test]
    fn a_loop_encloses_those_inside_it_and_none_after_it() {
        let successors = [vec![1], vec![2, 4], vec![2, 3], vec![1], vec![4]];
        assert_eq!(enclosing(&successors, &[1, 2, 4]), [(2, vec![1])].into());
    }

    #[test]
    fn edges_between_cycles_are_in_no_group() {
        assert_eq!(cyclic_groups(&[(0, 0), (0, 1), (1, 2), (2, 1)]), [vec![0], vec![2, 3]]);
    }
}
