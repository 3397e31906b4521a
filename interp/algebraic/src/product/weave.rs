//! The product of two sides: one program that runs both, in the order that a plan gives.
//!
//! Each edge takes each side some steps along its own run, and a claim says that an edge is always
//! taken until both have ended. So whatever the plan, the product's runs are pairs of the sides' runs.

use super::align::Plan;
use super::graph::{Claim, Edge, Graph, Node, NodeId, Purpose, Variable, differ};
use super::normal::Normaliser;
use super::world::Observable;
use crate::ml::instantiate;
use itertools::Itertools;
use std::collections::BTreeMap;
use strata_base::Interruption;
use strata_smt::{Answer, Solver};
use strata_term::{Op, Term};

/// Past so many pairs of ways to end, the solver is asked which can happen together.
const FEW_ENDINGS: usize = 12;
/// Past so many of those, each side's ways are merged into one.
const MOST_ENDINGS: usize = 160;

/// Where a side is after some steps.
#[derive(Clone)]
struct Arrival {
    node: NodeId,
    steps: usize,
    when: Term,
    values: Vec<Term>,
}

impl Arrival {
    /// The two never happen together.
    fn merged(self, other: Self) -> Self {
        let values =
            self.values.iter().zip(other.values).map(|(&own, other)| self.when.select(own, other));
        Self { when: self.when.or(other.when), values: values.collect(), ..self }
    }
}

pub struct Weaver<'a> {
    pub sides: &'a [Graph; 2],
    pub observables: &'a [Observable],
    pub plan: &'a Plan,
    pub normaliser: &'a mut Normaliser,
    pub solver: &'a mut Solver,
    pub requires: Term,
}

/// A node under construction.
struct Draft {
    node: Node,
    /// When an edge that comes earlier is taken.
    is_taken: Term,
}

impl Draft {
    fn take(&mut self, when: Term) -> Term {
        let first = when.and(self.is_taken.not());
        self.is_taken = self.is_taken.or(when);
        first
    }
}

impl Weaver<'_> {
    pub fn product(&mut self) -> Result<Graph, Interruption> {
        let (mut places, mut product) = (vec![[0, 0]], Graph::default());
        while let Some(&place) = places.get(product.nodes.len()) {
            let node = self.node(place, &mut places)?;
            product.nodes.push(node.with(&Default::default(), self.normaliser));
        }
        Ok(product)
    }

    /// A side's variables, under names of their own at this place of the product.
    fn variables(&self, side: usize, place: [NodeId; 2]) -> Vec<Variable> {
        let rename = |(index, own): (usize, &Variable)| {
            let name = if let Op::Symbol(name) = own.symbol.op() { name } else { "" };
            let (shown, mark) = (name.split('@').next().unwrap_or_default(), ["<", ">"][side]);
            let symbol =
                Term::symbol(&format!("{shown}{mark}@{place:?}.{index}"), own.symbol.width());
            Variable { symbol, ..*own }
        };
        self.sides[side].nodes[place[side]].variables.iter().enumerate().map(rename).collect()
    }

    fn node(
        &mut self,
        place: [NodeId; 2],
        places: &mut Vec<[NodeId; 2]>,
    ) -> Result<Node, Interruption> {
        let (sides, plan) = (self.sides, self.plan);
        let (ends, own) =
            (sides.each_ref().map(Graph::end), [0, 1].map(|side| &sides[side].nodes[place[side]]));
        let variables = [0, 1].map(|side| self.variables(side, place));
        let here = [0, 1].map(|side| {
            let values = variables[side].iter().map(|variable| variable.symbol).collect();
            Arrival { node: place[side], steps: 0, when: Term::TRUE, values }
        });
        let watched = (0..2).flat_map(|side| {
            instantiate(&own[side].watched, &own[side].symbols(), &here[side].values)
        });
        let node = Node {
            name: format!("{} with {}", own[0].name, own[1].name),
            loops: own.iter().map(|own| own.loops.first().copied().flatten()).collect(),
            variables: variables.concat(),
            watched: watched.filter(|_| own.iter().all(|own| !own.watched.is_empty())).collect(),
            ..Node::default()
        };
        let mut draft = Draft { node, is_taken: Term::FALSE };
        let ahead = [self.unroll(0, &here[0], &mut draft)?, self.unroll(1, &here[1], &mut draft)?];
        let mut go = |draft: &mut Draft, to: [&Arrival; 2], also: Term| {
            let (when, place) =
                (draft.take(to[0].when.and(to[1].when).and(also)), to.map(|own| own.node));
            if when != Term::FALSE {
                places.extend((!places.contains(&place)).then_some(place));
                draft.node.edges.push(Edge {
                    when,
                    to: places.iter().position(|&own| own == place).unwrap_or_default(),
                    values: [&to[0].values[..], &to[1].values].concat(),
                    moves: to.map(|own| own.steps > 0),
                });
            }
        };

        let both = ahead[0].iter().cartesian_product(&ahead[1]).map(<[_; 2]>::from);
        let meeting = |to: [&Arrival; 2]| {
            plan.meetings.iter().find(|own| own.nodes == to.map(|own| own.node))
        };
        let meetings = both.filter_map(|to| Some((to, meeting(to)?)));
        for (to, meeting) in
            meetings.sorted_by_key(|(to, _)| (to[0].steps + to[1].steps, to[1 - plan.leader].steps))
        {
            let agree = meeting.anchor.map_or(Term::TRUE, |anchor| {
                let width = anchor[0].width().min(anchor[1].width());
                let [a, b] = [0, 1].map(|side| {
                    let symbols = sides[side].nodes[to[side].node].symbols();
                    instantiate(&[anchor[side].truncate(width)], &symbols, &to[side].values)[0]
                });
                self.normaliser.of(a.equal(b))
            });
            go(&mut draft, to, agree);
        }

        let endings =
            [0, 1].map(|side| ahead[side].iter().filter(|to| to.node == ends[side]).collect_vec());
        let ended =
            endings.each_ref().map(|own| own.iter().copied().cloned().reduce(Arrival::merged));
        let pairs = self
            .possible_pairs(&endings)
            .unwrap_or_else(|| ended[0].iter().zip(&ended[1]).collect());
        let goes_on = draft.is_taken;
        for (left, right) in pairs {
            let when = left.when.and(right.when).and(goes_on.not());
            draft.node.claims.extend(self.end_alike(when, &left.values, &right.values));
        }
        if let [Some(left), Some(right)] = &ended {
            draft.take(left.when.and(right.when));
        }

        for (side, steps) in ahead.iter().enumerate() {
            let other = 1 - side;
            let both = |own, other| if side == 0 { [own, other] } else { [other, own] };
            // Once the left side has gone round on its own, it need not wait for the right.
            let may_end = side == 1 && plan.alone[0].contains(&place[0]);
            for to in steps.iter().filter(|to| plan.alone[side].contains(&to.node)) {
                let waits = ended[other].iter().filter(|_| may_end).chain([&here[other]]);
                waits.for_each(|waiting| go(&mut draft, both(to, waiting), Term::TRUE));
            }
        }
        for side in (0..2).filter(|_| plan.has_tails) {
            for to in ahead[side].iter().filter(|to| to.steps == 1 && to.node != ends[side]) {
                if let Some(other) = &ended[1 - side] {
                    go(&mut draft, if side == 0 { [to, other] } else { [other, to] }, Term::TRUE);
                }
            }
        }
        let shows = format!("the two sides stay in step from {}", draft.node.name);
        draft.node.claims.push(Claim {
            fails: draft.is_taken.not(),
            shows,
            purpose: Purpose::Covered,
        });
        Ok(draft.node)
    }

    /// The ways in which the two sides can end on one input, unless they are many or hard to find.
    fn possible_pairs<'b>(
        &mut self,
        [left, right]: &[Vec<&'b Arrival>; 2],
    ) -> Option<Vec<(&'b Arrival, &'b Arrival)>> {
        if left.len() * right.len() <= FEW_ENDINGS
            || left.len().min(right.len()) == 1 && left.len().max(right.len()) <= MOST_ENDINGS
        {
            return Some(left.iter().copied().cartesian_product(right.iter().copied()).collect());
        }
        let mut pairs = Vec::new();
        for &one in left.iter().filter(|_| left.len() <= MOST_ENDINGS) {
            let mut others = right.clone();
            loop {
                let question =
                    [self.requires, one.when, Term::any(others.iter().map(|other| other.when))];
                let state = match self.solver.check_quickly(&question) {
                    Answer::Unsat => break,
                    Answer::Sat(state) if pairs.len() < MOST_ENDINGS => state,
                    _ => return None,
                };
                pairs.push((
                    one,
                    others.remove(others.iter().position(|other| state.holds(other.when))?),
                ));
            }
        }
        (left.len() <= MOST_ENDINGS).then_some(pairs)
    }

    /// Where a side can be after each number of steps. It only leaves a loop that goes round alone, and
    /// takes one step more to see if it does, so that such a loop has a round to make when it is met.
    fn unroll(
        &mut self,
        side: usize,
        from: &Arrival,
        draft: &mut Draft,
    ) -> Result<Vec<Arrival>, Interruption> {
        let graph = &self.sides[side];
        if from.node == graph.end() {
            return Ok(vec![from.clone()]);
        }
        let (mut all, mut layer) = (Vec::new(), vec![from.clone()]);
        let alone = &self.plan.alone[side];
        for steps in 1..=self.plan.depths[side] + usize::from(!alone.is_empty()) {
            self.solver.control().check()?;
            let mut next = BTreeMap::<NodeId, Arrival>::new();
            for Arrival { node, when, values, .. } in layer {
                let is_cut = |to: NodeId| steps > 1 && alone.contains(&node) && alone.contains(&to);
                let node = &graph.nodes[node];
                let node =
                    node.with(&node.symbols().into_iter().zip(values).collect(), self.normaliser);
                let reached = |claim: Claim| Claim { fails: when.and(claim.fails), ..claim };
                draft.node.claims.extend(node.claims.into_iter().map(reached));
                for edge in node
                    .edges
                    .into_iter()
                    .filter(|edge| !is_cut(edge.to) && when.and(edge.when) != Term::FALSE)
                {
                    let mut arrival = Arrival {
                        node: edge.to,
                        steps,
                        when: when.and(edge.when),
                        values: edge.values,
                    };
                    if let Some(other) = next.remove(&edge.to) {
                        arrival = arrival.merged(other);
                    }
                    next.insert(edge.to, arrival);
                }
            }
            all.extend(next.values().cloned());
            let goes_on = |to: &Arrival| to.node != graph.end();
            layer = next.into_values().filter(goes_on).collect();
        }
        Ok(all)
    }

    fn end_alike(&self, when: Term, left: &[Term], right: &[Term]) -> Vec<Claim> {
        let outcomes = self.observables.iter().zip(left.iter().zip(right));
        let of = |wanted: Observable| {
            let found = outcomes.clone().find(|(own, _)| **own == wanted);
            found.map_or([Term::FALSE; 2], |(_, (a, b))| [*a, *b])
        };
        let (trapped, touched) = (of(Observable::HasTrapped), of(Observable::HasTouched));
        let returns = trapped[0].or(trapped[1]).not();
        let claim = |(observable, (&a, &b)): (&Observable, (&Term, &Term))| {
            let (differs, shows) = match observable {
                Observable::HasTrapped => {
                    (a.not_equal(b), "one traps only if the other does".to_owned())
                }
                Observable::HasTouched => (
                    returns.and(differ(touched[0], touched[1])),
                    "both access the same memory".to_owned(),
                ),
                Observable::History => {
                    (differ(a, b), "both make the same calls and fences".to_owned())
                }
                Observable::Result => {
                    (returns.and(differ(a, b)), "both return the same".to_owned())
                }
                Observable::OnReturn(what) => {
                    (returns.and(differ(a, b)), format!("both leave the same in {what}"))
                }
            };
            Claim { fails: when.and(differs), shows, purpose: Purpose::Alike }
        };
        outcomes.clone().map(claim).collect()
    }
}
