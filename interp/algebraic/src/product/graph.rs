//! A program with no calls, as a graph of loop-free steps. Each side is one, and so is their product.

use super::normal::Normaliser;
use super::world::is_interference;
use crate::ml::{self, Block, Check, Exit, Hint, Location, MAIN, Ml, Procedure};
use std::hash::BuildHasher;
use std::rc::Rc;
use strata_smt::{Datum, Solution, Tape, Valuation};
use strata_term::{Substitution, Term, TermMap, TermSet, post_order};

pub type NodeId = usize;

#[derive(Clone)]
pub struct Variable {
    pub symbol: Term,
    /// The part of the surroundings that it stands for, if any.
    pub outer: Option<usize>,
}

#[derive(Clone)]
pub struct Edge {
    pub when: Term,
    pub to: NodeId,
    pub values: Vec<Term>,
    /// Which sides run along it.
    pub moves: [bool; 2],
}

/// What a claim is there for.
#[derive(Clone)]
pub enum Purpose {
    /// The program means what the code does. With the access, if it must keep off a frame's cells.
    Faithful(Option<(Term, u32)>),
    /// The two sides end alike.
    Alike,
    /// Some edge of the product is taken.
    Covered,
    /// An edge, by its node and index, is never taken and has been left out.
    Untaken(NodeId, usize),
    /// A variable of `node` is the `value` that stands for it. `arrival` has all the variables.
    Tied { node: NodeId, variable: Term, value: Term, arrival: Rc<[Term]> },
}

#[derive(Clone)]
pub struct Claim {
    pub fails: Term,
    pub shows: String,
    pub purpose: Purpose,
}

#[derive(Clone, Default)]
pub struct Node {
    pub name: String,
    /// For each side that it stands for, the address of the loop that the side is at.
    pub loops: Vec<Option<u64>>,
    pub variables: Vec<Variable>,
    /// Their conditions are disjoint.
    pub edges: Vec<Edge>,
    pub claims: Vec<Claim>,
    /// What matters even if the run never ends. In a product, the left side's and then the right's.
    pub watched: Vec<Term>,
}

/// It starts at node 0, which has no variables. A side's last node is its end, and has its outcome.
#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
}

impl Node {
    pub fn symbols(&self) -> Vec<Term> {
        self.variables.iter().map(|variable| variable.symbol).collect()
    }

    fn conditions(&self) -> impl Iterator<Item = Term> {
        self.claims.iter().map(|claim| claim.fails).chain(self.edges.iter().map(|edge| edge.when))
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.conditions().chain(self.edges.iter().flat_map(|edge| edge.values.iter().copied()))
    }

    /// The node with these values for some symbols, less the edges and claims that they rule out.
    pub fn with(&self, values: &TermMap<Term>, normaliser: &mut Normaliser) -> Self {
        let (mut node, mut substitution) =
            (self.clone(), Substitution::new(|part| values.get(&part).copied()));
        let mut change = |term: &mut Term| *term = normaliser.of(substitution.apply(*term));
        node.edges.iter_mut().for_each(|edge| change(&mut edge.when));
        node.edges.retain(|edge| edge.when != Term::FALSE);
        node.edges.iter_mut().flat_map(|edge| &mut edge.values).for_each(&mut change);
        node.claims.iter_mut().for_each(|claim| change(&mut claim.fails));
        node.claims.retain(|claim| claim.fails != Term::FALSE);
        node.watched.iter_mut().for_each(&mut change);
        node
    }

    /// A block's variables, checks and jumps. A return goes to `end`.
    pub fn of_block(block: &Block, end: NodeId) -> Self {
        let variable = |own: &ml::Variable| Variable {
            symbol: own.symbol,
            outer: if let Location::Outer(part) = own.location { Some(part) } else { None },
        };
        let edge = |exit: &Exit| Edge {
            when: exit.when,
            to: exit.to.unwrap_or(end),
            values: exit.arguments.clone(),
            moves: [true; 2],
        };
        let claim = |check: &Check| Claim {
            fails: check.fails,
            shows: check.shows.clone(),
            purpose: Purpose::Faithful(check.stray),
        };
        Self {
            name: block.name.clone(),
            loops: vec![block.is_loop.then_some(block.address)],
            variables: block.parameters.iter().map(variable).collect(),
            edges: block.exits.iter().map(edge).collect(),
            claims: block.checks.iter().map(claim).collect(),
            watched: block.hints.iter().map(|hint| hint.term).collect(),
        }
    }
}

/// When two values differ. Memories do if they do at some index.
pub fn differ(a: Term, b: Term) -> Term {
    let index = Term::symbol("index@any", 64);
    match a.is_memory() {
        true => a.read_byte(index).not_equal(b.read_byte(index)),
        false => a.not_equal(b),
    }
}

impl Graph {
    /// `None` if the program has recursive procedures.
    pub fn of_side(ml: &Ml) -> Option<Self> {
        let end = (ml.procedures.len() == 1).then_some(ml.blocks.len())?;
        Some(Self::ending(ml.blocks.iter().map(|block| Node::of_block(block, end)).collect()))
    }

    /// A side, from all its nodes but the end.
    pub fn ending(mut nodes: Vec<Node>) -> Self {
        let last = nodes.iter().flat_map(|node| &node.edges).find(|edge| edge.to == nodes.len());
        let variable = |(index, value): (usize, &Term)| Variable {
            symbol: Term::symbol(&format!("outcome{index}@end"), value.width()),
            outer: None,
        };
        let variables =
            last.iter().flat_map(|edge| &edge.values).enumerate().map(variable).collect();
        nodes.push(Node { name: "the end".to_owned(), variables, ..Node::default() });
        Self { nodes }
    }

    pub fn end(&self) -> NodeId {
        self.nodes.len() - 1
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.nodes.iter().flat_map(Node::terms)
    }

    /// Drops the variables on which no claim and no choice of an edge depends.
    pub fn slice(&mut self) {
        let mut live: TermSet =
            post_order(self.nodes.iter().flat_map(Node::conditions)).into_iter().collect();
        let mut count = 0;
        while std::mem::replace(&mut count, live.len()) != live.len() {
            for edge in self.nodes.iter().flat_map(|node| &node.edges) {
                let passed = self.nodes[edge.to].variables.iter().zip(&edge.values);
                let needed = passed
                    .filter(|(own, value)| live.contains(&own.symbol) && !live.contains(value));
                live.extend(post_order(needed.map(|(_, value)| *value).collect::<Vec<_>>()));
            }
        }
        self.keep_variables(|symbol| live.contains(&symbol));
    }

    pub fn keep_variables(&mut self, is_kept: impl Fn(Term) -> bool) {
        let symbols: Vec<_> = self.nodes.iter().map(Node::symbols).collect();
        for node in &mut self.nodes {
            node.variables.retain(|variable| is_kept(variable.symbol));
            for edge in &mut node.edges {
                let mut kept = symbols[edge.to].iter().map(|&symbol| is_kept(symbol));
                edge.values.retain(|_| kept.next() == Some(true));
            }
        }
    }

    /// The program as the prover takes it: `inputs` are what types may mention, and some claims are
    /// checks, from which it takes its guesses.
    pub fn to_ml(&self, inputs: &[Term], is_check: impl Fn(&Claim) -> bool) -> Ml {
        let block = |(id, node): (NodeId, &Node)| {
            let symbols = if id == 0 { inputs.to_vec() } else { node.symbols() };
            let truths = node.symbols().into_iter().filter(|symbol| symbol.width() == 1);
            let parameter =
                |(index, symbol)| ml::Variable { location: Location::Outer(index), symbol };
            let check = |claim: &Claim| Check {
                fails: claim.fails,
                calls: 0,
                shows: claim.shows.clone(),
                is_failure: false,
                stray: None,
            };
            let exit = |edge: &Edge| Exit {
                when: edge.when,
                to: Some(edge.to),
                arguments: edge.values.clone(),
            };
            Block {
                goals: Vec::new(),
                name: node.name.clone(),
                address: 0,
                procedure: MAIN,
                is_loop: id != 0,
                enclosing: Vec::new(),
                stack_pointer: None,
                parameters: symbols.into_iter().enumerate().map(parameter).collect(),
                fixed: Default::default(),
                facts: Vec::new(),
                calls: Vec::new(),
                checks: node.claims.iter().filter(|claim| is_check(claim)).map(check).collect(),
                exits: node.edges.iter().map(exit).collect(),
                hints: truths
                    .flat_map(|own| [own, own.not()])
                    .map(|term| Hint { term, claim: None })
                    .collect(),
            }
        };
        let name = "both".to_owned();
        Ml {
            can_exit: false,
            procedures: vec![Procedure { name, entry: 0, results: Vec::new(), hints: Vec::new() }],
            blocks: self.nodes.iter().enumerate().map(block).collect(),
            arenas: Vec::new(),
            probes: Vec::new(),
        }
    }

    /// Runs on each input, for at most so many steps, or until a claim fails.
    pub fn run(&self, inputs: &[Rc<Solution>], steps: usize) -> Vec<Trace> {
        let tape = |node: &Node| (node.symbols(), Tape::new(&node.terms().collect::<Vec<_>>()));
        let tapes: Vec<_> = self.nodes.iter().map(tape).collect();
        let run = |input: &Rc<Solution>| {
            let mut visits =
                vec![Visit { node: 0, edge: None, values: Vec::new(), input: input.clone() }];
            while let Some(visit) = visits.last().filter(|_| visits.len() <= steps) {
                let (node, (symbols, tape)) = (&self.nodes[visit.node], &tapes[visit.node]);
                let values = visit.evaluate(symbols, tape);
                let (fails, rest) = values.split_at(node.claims.len());
                let (taken, passed) = rest.split_at(node.edges.len());
                let Some(index) =
                    taken.iter().position(Datum::holds).filter(|_| !fails.iter().any(Datum::holds))
                else {
                    break;
                };
                let first: usize = node.edges[..index].iter().map(|edge| edge.values.len()).sum();
                let Edge { to, values, .. } = &node.edges[index];
                let values = passed[first..first + values.len()].to_vec();
                visits.push(Visit {
                    node: *to,
                    edge: Some((visit.node, index)),
                    values,
                    input: input.clone(),
                });
            }
            visits
        };
        inputs.iter().map(run).collect()
    }
}

pub type Trace = Vec<Visit>;

/// A run's state on arrival at a node.
#[derive(Clone)]
pub struct Visit {
    pub node: NodeId,
    /// The edge that it came by, as its node and index.
    pub edge: Option<(NodeId, usize)>,
    pub values: Vec<Datum>,
    pub input: Rc<Solution>,
}

impl Visit {
    /// `symbols` are the node's.
    pub fn evaluate(&self, symbols: &[Term], tape: &Tape) -> Vec<Datum> {
        tape.run(&mut Reading(self, symbols))
    }
}

/// In a run no event changes memory, and any other unknown function is a hash.
struct Reading<'a>(&'a Visit, &'a [Term]);

impl Valuation for Reading<'_> {
    fn open(&mut self, term: Term, arguments: &[Term]) -> Datum {
        let Self(visit, symbols) = self;
        match symbols.iter().position(|&symbol| symbol == term) {
            Some(index) => visit.values[index].clone(),
            None if arguments.is_empty() || is_interference(term) => {
                (&*visit.input).open(term, arguments)
            }
            None => {
                let values: Vec<_> =
                    arguments.iter().map(|argument| argument.as_constant()).collect();
                let strata_term::Op::Apply(name) = term.op() else { return Datum::blank(term) };
                Datum::Bits(term.like(rustc_hash::FxBuildHasher.hash_one((name, values)).into()))
            }
        }
    }

    fn byte(&mut self, base: Term, address: u64) -> u8 {
        self.0.input.get_byte(base, address).unwrap_or_default()
    }
}
