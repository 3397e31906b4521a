//! Replacing variables of the product by what runs suggest they always equal.
//!
//! Once the right side's variables are written in terms of the left's, what both compute is one term,
//! and little is left to infer. Each tie becomes a claim on every edge into its node, so by induction
//! on the run a wrong one only makes a proof fail. An edge that no run takes becomes a claim likewise.

use super::graph::{Claim, Graph, Node, NodeId, Purpose, Visit, differ};
use super::normal::Normaliser;
use super::world::probe;
use crate::infer::affine::equalities;
use crate::ml::instantiate;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::rc::Rc;
use strata_smt::{Solution, Tape};
use strata_term::{Op, Term, TermMap, TermSet, post_order};

const MOST_STATES: usize = 160;
const MOST_STEADY: usize = 24;
const MOST_LOADS: usize = 12;
const MOST_EARLY_ACCESSES: usize = 6;
/// A pointer moves little, and would be mistaken for a number that has wrapped.
const NEARBY: u64 = 1 << 20;

pub struct Ties<'a> {
    product: &'a Graph,
    inputs: Vec<Term>,
    has_buffers: bool,
    /// By node.
    states: Vec<Vec<Visit>>,
    /// Each is a variable, with a value that could not be shown to be its.
    refuted: FxHashSet<(Term, Term)>,
    /// The edges that a run took, or that could not be shown never to be taken.
    taken: FxHashSet<(NodeId, usize)>,
}

/// The product without its tied variables.
pub struct Tied {
    pub graph: Graph,
    /// Whether the two sides' faults and events agree at each loop, and not just at the end.
    pub agrees_throughout: bool,
}

/// The numbers that a register may hold for a variable.
fn readings(term: Term) -> Vec<Term> {
    match term.width() {
        64 => vec![term],
        32 => vec![term.sign_extend(64), term.zero_extend(64)],
        8..64 => vec![term.zero_extend(64), term.sign_extend(64)],
        _ => Vec::new(),
    }
}

impl<'a> Ties<'a> {
    pub fn new(product: &'a Graph, inputs: &[Term], has_buffers: bool, visits: Vec<Visit>) -> Self {
        let taken = visits.iter().filter_map(|visit| visit.edge).collect();
        let mut states = vec![Vec::new(); product.nodes.len()];
        visits.into_iter().for_each(|visit| states[visit.node].push(visit));
        for own in &mut states {
            *own = own.iter().step_by(own.len().div_ceil(MOST_STATES).max(1)).cloned().collect();
        }
        let inputs =
            inputs.iter().copied().filter(|input| (8..=64).contains(&input.width())).collect();
        Self { product, inputs, has_buffers, states, refuted: FxHashSet::default(), taken }
    }

    /// Gives up a tie whose claim failed, and any other that the state which broke it refutes.
    pub fn refute(&mut self, claim: &Claim, state: Option<&Solution>) {
        if let Purpose::Untaken(node, edge) = claim.purpose {
            self.taken.insert((node, edge));
        }
        let Purpose::Tied { node, variable, value, arrival } = &claim.purpose else { return };
        self.refuted.insert((*variable, *value));
        if let Some(mut state) = state {
            let values = Tape::new(arrival).run(&mut state);
            self.states[*node].insert(
                0,
                Visit { node: *node, edge: None, values, input: Rc::new(state.clone()) },
            );
        }
    }

    /// The product with a claim for each edge that is not known to be taken.
    fn pruned(&self) -> Graph {
        let (mut graph, mut reached) = (self.product.clone(), vec![0]);
        let mut next = 0;
        while let Some(&id) = reached.get(next) {
            let Node { edges, claims, name, .. } = &mut graph.nodes[id];
            for (index, edge) in std::mem::take(edges).into_iter().enumerate() {
                if self.taken.contains(&(id, index)) {
                    reached.extend((!reached.contains(&edge.to)).then_some(edge.to));
                    edges.push(edge);
                } else {
                    let shows = format!("the two sides stay in step from {name}");
                    claims.push(Claim {
                        fails: edge.when,
                        shows,
                        purpose: Purpose::Untaken(id, index),
                    });
                }
            }
            next += 1;
        }
        for (_, node) in graph.nodes.iter_mut().enumerate().filter(|(id, _)| !reached.contains(id))
        {
            (node.edges, node.claims) = Default::default();
        }
        graph
    }

    pub fn apply(&self, normaliser: &mut Normaliser) -> Tied {
        let all: TermSet = self.product.nodes.iter().flat_map(Node::symbols).collect();
        let (mut graph, mut ties, mut agrees_throughout) = (Graph::default(), Vec::new(), true);
        let product = self.pruned();
        for (id, node) in product.nodes.iter().enumerate() {
            let passed =
                graph.nodes.iter().flat_map(|from| &from.edges).filter(|edge| edge.to == id);
            let is_steady = |value: &Term| !value.leaves().iter().any(|leaf| all.contains(leaf));
            let steady = passed.flat_map(|edge| edge.values.iter().copied().enumerate());
            let steady = steady.filter(|(_, value)| is_steady(value)).unique().collect_vec();
            let found = Guesser::new(self, id).ties(&steady);
            let tied = node.with(&found, normaliser);
            let (own, now) = (
                node.watched.split_at(node.watched.len() / 2),
                tied.watched.split_at(node.watched.len() / 2),
            );
            let agrees = |index: usize| {
                let is_fault = own.0[index].width() == 1;
                now.0[index] == now.1[index]
                    || is_fault
                        && [own.0, own.1].iter().any(|side| found.contains_key(&side[index]))
            };
            let is_met = product
                .nodes
                .iter()
                .flat_map(|from| &from.edges)
                .any(|edge| edge.to == id && edge.moves == [true; 2]);
            agrees_throughout &= !is_met || (0..own.0.len()).all(agrees);
            graph.nodes.push(tied);
            ties.push(found);
        }
        for Node { edges, claims, .. } in &mut graph.nodes {
            for edge in edges {
                let (symbols, arrival) =
                    (self.product.nodes[edge.to].symbols(), Rc::from(&edge.values[..]));
                for (&variable, &passed) in symbols.iter().zip(&edge.values) {
                    let Some(&value) = ties[edge.to].get(&variable) else { continue };
                    let [passed, wanted] =
                        [passed, instantiate(&[value], &symbols, &edge.values)[0]]
                            .map(|own| normaliser.of(own));
                    let fails = normaliser.of(edge.when.and(differ(passed, wanted)));
                    let shows = format!("{} keeps its value", crate::text::text(variable));
                    let purpose = Purpose::Tied {
                        node: edge.to,
                        variable,
                        value,
                        arrival: Rc::clone(&arrival),
                    };
                    claims.extend((fails != Term::FALSE).then_some(Claim {
                        fails,
                        shows,
                        purpose,
                    }));
                }
            }
        }
        graph.keep_variables(|symbol| !ties.iter().any(|own| own.contains_key(&symbol)));
        graph.slice();
        Tied { graph, agrees_throughout }
    }
}

/// Finds the ties of one node.
struct Guesser<'a> {
    ties: &'a Ties<'a>,
    id: NodeId,
    node: &'a Node,
    symbols: Vec<Term>,
    states: &'a [Visit],
    /// No value mentions a variable that is tied.
    found: TermMap<Term>,
}

impl<'a> Guesser<'a> {
    fn new(ties: &'a Ties<'a>, id: NodeId) -> Self {
        let node = &ties.product.nodes[id];
        Self {
            ties,
            id,
            node,
            symbols: node.symbols(),
            states: &ties.states[id],
            found: TermMap::default(),
        }
    }

    fn column(&self, term: Term) -> Vec<i64> {
        let tape = Tape::new(&[term]);
        let value = |state: &Visit| {
            state.evaluate(&self.symbols, &tape)[0].term().as_signed().unwrap_or(0) as i64
        };
        self.states.iter().map(value).collect()
    }

    /// Ties the variable to the first of the values that fits every state.
    fn tie(&mut self, variable: Term, values: impl IntoIterator<Item = Term>) -> bool {
        if self.found.contains_key(&variable) {
            return true;
        }
        let fitting = values
            .into_iter()
            .filter(|value| value.width() == variable.width())
            .find_map(|value| {
                let tape = Tape::new(&[variable, value]);
                let fits = |state: &Visit| {
                    state.evaluate(&self.symbols, &tape).iter().map(|own| own.term()).all_equal()
                };
                self.states.iter().all(fits).then_some(())?;
                let value = value.substitute(|part| self.found.get(&part).copied());
                (!self.ties.refuted.contains(&(variable, value))
                    && !value.leaves().contains(&variable))
                .then_some(value)
            });
        let Some(value) = fitting else { return false };
        for old in self.found.values_mut() {
            *old = old.substitute(|part| (part == variable).then_some(value));
        }
        self.found.insert(variable, value);
        true
    }

    /// A number plus what it lacks to be the variable in one state, in each form that a register has.
    fn adjusted(&self, number: Term, variable: Term) -> Vec<Term> {
        let Some(state) = self.states.last().filter(|_| (8..=64).contains(&variable.width()))
        else {
            return Vec::new();
        };
        let lack = variable.sub(number.truncate(variable.width()));
        let lack = state.evaluate(&self.symbols, &Tape::new(&[lack]))[0].term();
        let whole = number.truncate(variable.width()).add(lack);
        let low = (variable.width() == 64)
            .then(|| [true, false].map(|signed| whole.truncate(32).resize(64, signed)));
        [whole].into_iter().chain(low.into_iter().flatten()).collect()
    }

    /// `steady` has the values of no variable that edges pass, each with its variable's index.
    fn ties(mut self, steady: &[(usize, Term)]) -> TermMap<Term> {
        let variables = &self.node.variables;
        for (earlier, later) in variables.iter().tuple_combinations() {
            if earlier.outer.is_some() && earlier.outer == later.outer {
                self.tie(later.symbol, [earlier.symbol]);
            }
        }
        if self.states.is_empty() {
            let (node, id) = (self.node, self.id);
            let rounds = node.edges.iter().filter(|edge| edge.to == id);
            for &(index, value) in steady {
                let variable = self.symbols[index];
                if rounds.clone().all(|edge| edge.values[index] == variable) {
                    self.tie(variable, [value]);
                }
            }
            return self.found;
        }
        // The small ones come first, so that a pointer is written in terms of an index.
        let size = |symbol: &Term| {
            let greatest = self.column(*symbol).into_iter().map(i64::unsigned_abs).max();
            (symbol.width(), greatest.unwrap_or(0).checked_ilog2().map(|bits| bits / 4))
        };
        let order = self.symbols.iter().copied().sorted_by_cached_key(size).collect_vec();
        let parts = post_order(self.node.terms());
        let mut free: Vec<Term> = Vec::new();
        for &variable in &order {
            let passed = steady.iter().filter(|(index, _)| self.symbols[*index] == variable);
            let passed = passed.map(|own| own.1).take(MOST_STEADY).collect_vec();
            let sources = self.ties.inputs.iter().chain(&free).flat_map(|&source| readings(source));
            let moved = sources.flat_map(|source| self.adjusted(source, variable)).collect_vec();
            let is_tied = match variable.width() {
                1 => {
                    let is_in_bounds = [Term::FALSE].into_iter().filter(|_| self.ties.has_buffers);
                    self.tie(
                        variable,
                        is_in_bounds.chain(free.clone()).chain(early_accesses(&order, &parts)),
                    )
                }
                _ => {
                    self.tie(variable, passed)
                        || self.tie(variable, free.clone())
                        || self.tie(variable, moved)
                }
            };
            free.extend((!is_tied).then_some(variable));
        }
        self.tie_sums(&free);
        // Optimised code for `while (*p)` has already loaded what the other side is about to.
        let is_load = |part: &&Term| {
            part.width().is_power_of_two() && part.width() >= 8 && part.as_load().is_some()
        };
        let loads = parts
            .iter()
            .rev()
            .filter(is_load)
            .sorted_by_key(|load| load.size() / load.width() as usize);
        let loads = loads.take(8 * MOST_LOADS).flat_map(|&load| readings(load)).collect_vec();
        for variable in free.into_iter().filter(|own| (8..=64).contains(&own.width())) {
            self.tie(variable, loads.iter().map(|load| load.truncate(variable.width())));
        }
        self.found
    }

    fn tie_sums(&mut self, free: &[Term]) {
        let numbers = self
            .ties
            .inputs
            .iter()
            .chain(free)
            .copied()
            .filter(|own| (8..=64).contains(&own.width()))
            .collect_vec();
        let mut columns =
            numbers.iter().map(|&number| self.column(readings(number)[0])).collect_vec();
        let mut usual = (0..self.states.len()).collect_vec();
        for column in &mut columns {
            let middle = column.iter().copied().sorted().nth(column.len() / 2).unwrap_or(0);
            let is_near = |value: &i64| value.abs_diff(middle) < NEARBY;
            if !is_near(&0) && 2 * column.iter().filter(|own| is_near(own)).count() > column.len() {
                usual.retain(|&row| is_near(&column[row]));
                column.iter_mut().for_each(|value| *value = value.wrapping_sub(middle));
            }
        }
        let rows = usual
            .iter()
            .map(|&row| columns.iter().map(|own| own[row]).collect_vec())
            .unique()
            .collect_vec();
        for equality in equalities(&rows).into_iter().filter(|_| rows.len() > numbers.len() + 2) {
            let Some(subject) = equality.subject().filter(|&at| at >= self.ties.inputs.len())
            else {
                continue;
            };
            let sums = [0, 1].map(|form| {
                let terms = numbers
                    .iter()
                    .map(|&own| *readings(own).iter().cycle().nth(form).unwrap_or(&own));
                self.adjusted(equality.sides(&terms.collect_vec()).1, numbers[subject])
            });
            self.tie(numbers[subject], sums.concat());
        }
    }
}

/// One side may have made accesses that the other is about to: it has then touched those as well.
fn early_accesses(variables: &[Term], parts: &[Term]) -> Vec<Term> {
    let covers = |part: &&Term| {
        matches!(part.op(), Op::ULess | Op::Equal) && part.leaves().contains(&probe())
    };
    let covers = parts.iter().filter(covers).copied().take(MOST_EARLY_ACCESSES).collect_vec();
    let sets = (1..=3).flat_map(|count| covers.iter().copied().combinations(count)).map(Term::any);
    let others = variables.iter().filter(|own| own.width() == 1).collect_vec();
    sets.cartesian_product(others).map(|(early, other)| other.or(early)).collect()
}
