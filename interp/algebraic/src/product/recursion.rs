//! Three ways to rid a side of its recursive calls, so that it can go into a product.

use super::graph::{Claim, Edge, Graph, Node, Purpose, Variable};
use super::normal::Normaliser;
use super::sides::Lifted;
use super::world::{HAS_TOUCHED, Observable};
use crate::ml::{Block, Call, Location, MAIN, Ml, ProcedureId, instantiate};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use strata_smt::{Solver, conjuncts};
use strata_term::{Op, Term, TermMap};

const MOST_EXPANSIONS: usize = 1 << 12;
const DEEPEST_EXPANSION: usize = 200;

fn main_blocks(ml: &Ml) -> &[Block] {
    &ml.blocks[..ml.blocks.iter().take_while(|block| block.procedure == MAIN).count()]
}

/// Whether no procedure has a loop of its own.
fn has_plain_procedures(ml: &Ml) -> bool {
    ml.blocks.len() == main_blocks(ml).len() + ml.procedures.len() - 1
}

/// What a node with only returns gives.
fn results_of(node: &Node) -> Option<Vec<Term>> {
    let (last, others) = node.edges.split_last()?;
    let choose = |rest: Vec<Term>, edge: &Edge| {
        edge.values.iter().zip(rest).map(|(&own, rest)| edge.when.select(own, rest)).collect()
    };
    Some(others.iter().fold(last.values.clone(), choose))
}

/// The side with its calls written out, `depth` deep. A run that goes deeper takes no edge.
pub fn inlined(ml: &Ml, depth: usize, normaliser: &mut Normaliser) -> Option<Graph> {
    has_plain_procedures(ml).then_some(())?;
    let (mut inliner, blocks) =
        (Inliner { ml, normaliser, done: FxHashMap::default() }, main_blocks(ml));
    let expand = |block| {
        Some(
            inliner
                .expand(block, blocks.len(), TermMap::default(), depth.min(DEEPEST_EXPANSION))?
                .0,
        )
    };
    Some(Graph::ending(blocks.iter().map(expand).collect::<Option<_>>()?))
}

#[derive(Clone)]
struct Expansion {
    results: Option<Vec<Term>>,
    fails: Term,
    is_too_deep: Term,
}

struct Inliner<'a> {
    ml: &'a Ml,
    normaliser: &'a mut Normaliser,
    done: FxHashMap<(ProcedureId, Vec<Term>, usize), Expansion>,
}

impl Inliner<'_> {
    /// The block on these values, and when it calls too deep.
    fn expand(
        &mut self,
        block: &Block,
        end: usize,
        mut values: TermMap<Term>,
        depth: usize,
    ) -> Option<(Node, Term)> {
        let (mut fails, mut is_too_deep) = (Term::FALSE, Term::FALSE);
        for call in &block.calls {
            let mut known = |term: &Term| {
                self.normaliser.of(term.substitute(|part| values.get(&part).copied()))
            };
            let (when, arguments) = (known(&call.when), call.arguments.iter().map(known).collect());
            if when != Term::FALSE {
                let callee = self.call(call.callee, arguments, depth)?;
                fails = fails.or(when.and(callee.fails).and(is_too_deep.not()));
                is_too_deep = is_too_deep.or(when.and(callee.is_too_deep));
                values.extend(call.results.iter().copied().zip(callee.results.unwrap_or_default()));
            }
        }
        let mut node = Node::of_block(block, end).with(&values, self.normaliser);
        node.edges.iter_mut().for_each(|edge| edge.when = edge.when.and(is_too_deep.not()));
        node.claims.iter_mut().for_each(|claim| claim.fails = claim.fails.and(is_too_deep.not()));
        let shows = "each recursive call does only what the proof can account for".to_owned();
        node.claims.push(Claim { fails, shows, purpose: Purpose::Faithful(None) });
        Some((node, is_too_deep))
    }

    fn call(
        &mut self,
        callee: ProcedureId,
        arguments: Vec<Term>,
        depth: usize,
    ) -> Option<Expansion> {
        let (entry, key) = (self.ml.entry_of(callee), (callee, arguments, depth));
        if depth == 0 {
            return Some(Expansion { results: None, fails: Term::FALSE, is_too_deep: Term::TRUE });
        } else if !self.done.contains_key(&key) {
            (self.done.len() < MOST_EXPANSIONS).then_some(())?;
            let values = entry.symbols().into_iter().zip(key.1.iter().copied()).collect();
            let (node, is_too_deep) = self.expand(entry, 0, values, depth - 1)?;
            let fails = Term::any(node.claims.iter().map(|claim| claim.fails));
            self.done
                .insert(key.clone(), Expansion { results: results_of(&node), fails, is_too_deep });
        }
        self.done.get(&key).cloned()
    }
}

/// The side as one step that gives `result`, if it is a recursive function that does nothing else.
pub fn as_function(Lifted { ml, findings }: &Lifted, result: Term) -> Option<Graph> {
    let [main] = main_blocks(ml) else { return None };
    let ([call], mut node) = (&main.calls[..], Node::of_block(main, 1)) else { return None };
    let is_outer = |own: &crate::ml::Variable| matches!(own.location, Location::Outer(_));
    let is_pure = !ml.blocks.iter().flat_map(|block| &block.parameters).any(is_outer);
    let ([edge], true) = (&mut node.edges[..], is_pure && call.when == Term::TRUE) else {
        return None;
    };
    let index = findings.observables.iter().position(|own| *own == Observable::Result)?;
    (call.results == [edge.values[index]] && result.width() == edge.values[index].width())
        .then_some(())?;
    edge.values[index] = result;
    let is_closed = !node.terms().any(|term| term.leaves().contains(&call.results[0]));
    is_closed.then(|| Graph::ending(vec![node]))
}

/// What a call does to one result of the call that it makes: nothing, or an operation with a value.
#[derive(Clone, Copy)]
enum Pending {
    Nothing,
    /// `factor * result + term`, in as many bits as those have, and then extended by the sign.
    Affine {
        factor: Term,
        term: Term,
    },
    Bitwise(Op, Term),
}

impl Pending {
    /// The ways in which `whole` might be made of `result`.
    fn guesses(whole: Term, result: Term, normaliser: &mut Normaliser) -> Vec<Self> {
        if result.is_memory() {
            return vec![Self::Nothing];
        }
        let [zero, one, ones] = [0, 1, u128::MAX]
            .map(|value| instantiate(&[whole], &[result], &[result.like(value)])[0]);
        let mut affine = |width: u32| {
            let [factor, term] =
                [one.sub(zero), zero].map(|own| normaliser.of(own.truncate(width)));
            Self::Affine { factor, term }
        };
        let widths =
            [result.width(), 32].into_iter().filter(|&width| (8..=result.width()).contains(&width));
        let bitwise = [(Op::Or, zero), (Op::Xor, zero), (Op::And, ones)]
            .map(|(op, with)| Self::Bitwise(op, with));
        [Self::Nothing].into_iter().chain(widths.map(&mut affine)).chain(bitwise).collect()
    }

    fn apply(self, result: Term) -> Term {
        match self {
            Self::Nothing => result,
            Self::Affine { factor, term } => {
                factor.mul(result.truncate(term.width())).add(term).sign_extend(result.width())
            }
            Self::Bitwise(op, with) => Term::build(op, with.width(), &[result, with]),
        }
    }

    fn parts(self) -> Vec<Term> {
        match self {
            Self::Nothing => Vec::new(),
            Self::Affine { factor, term } => vec![factor, term],
            Self::Bitwise(_, with) => vec![with],
        }
    }

    /// The same kind of operation with each of its parts changed. They come with their neutral values.
    fn map(self, mut change: impl FnMut(Term) -> Term) -> Self {
        match self {
            Self::Nothing => self,
            Self::Affine { factor, term } => {
                Self::Affine { factor: change(factor.like(1)), term: change(term.like(0)) }
            }
            Self::Bitwise(op, with) => {
                Self::Bitwise(op, change(with.like(if op == Op::And { u128::MAX } else { 0 })))
            }
        }
    }

    /// The operation that does `inner`, which is of the same kind, and then this.
    fn after(self, inner: Self) -> Self {
        match (self, inner) {
            (Self::Affine { factor, term }, Self::Affine { factor: by, term: plus }) => {
                Self::Affine { factor: factor.mul(by), term: term.add(factor.mul(plus)) }
            }
            (Self::Bitwise(op, _), Self::Bitwise(_, with)) => Self::Bitwise(op, self.apply(with)),
            _ => self,
        }
    }
}

/// A procedure that calls itself at most once, as a loop that gathers what is left to do after the call.
struct Descent<'a> {
    entry: &'a Block,
    /// When it calls itself, and on what.
    call: Call,
    /// By result: what one call has left to do, and the variables for what all of them have.
    pending: Vec<(Pending, Pending)>,
    /// What it returns if it makes no call.
    last_results: Vec<Term>,
    claims: Vec<Claim>,
}

/// The side with its recursion as a loop, as a compiler would make it.
pub fn as_loop(
    Lifted { ml, findings }: &Lifted,
    normaliser: &mut Normaliser,
    solver: &mut Solver,
) -> Option<Graph> {
    (ml.procedures.len() == 2 && has_plain_procedures(ml) && !findings.has_events())
        .then_some(())?;
    let (blocks, descent) = (main_blocks(ml), Descent::new(ml.entry_of(1), normaliser, solver)?);
    let end = blocks.len() + blocks.iter().filter(|block| !block.calls.is_empty()).count();
    let (mut nodes, mut loops) = (Vec::new(), Vec::new());
    for block in blocks {
        let mut node = Node::of_block(block, end);
        if let Some(call) = block.calls.iter().at_most_one().ok()? {
            let id = blocks.len() + loops.len();
            loops.push(descent.node(id, &node, call));
            node = node.with(&assuming(call.when.not()), normaliser);
            let early = block
                .checks
                .iter()
                .zip(Node::of_block(block, end).claims)
                .filter(|own| own.0.calls == 0);
            node.edges.iter_mut().for_each(|edge| edge.when = edge.when.and(call.when.not()));
            node.claims.iter_mut().for_each(|claim| claim.fails = claim.fails.and(call.when.not()));
            node.claims.extend(early.map(|own| own.1));
            let neutral =
                descent.pending.iter().flat_map(|own| own.0.map(|neutral| neutral).parts());
            let values =
                call.arguments.iter().copied().chain(neutral).chain(node.symbols()).collect();
            node.edges.push(Edge { when: call.when, to: id, values, moves: [true; 2] });
        }
        nodes.push(node);
    }
    Some(Graph::ending(nodes.into_iter().chain(loops).collect()))
}

/// The truth values that follow at once from a condition.
fn assuming(condition: Term) -> TermMap<Term> {
    conjuncts(condition)
        .into_iter()
        .flat_map(|part| [(part, Term::TRUE), (part.not(), Term::FALSE)])
        .collect()
}

impl<'a> Descent<'a> {
    fn new(entry: &'a Block, normaliser: &mut Normaliser, solver: &mut Solver) -> Option<Self> {
        let ([call], node) = (&entry.calls[..], Node::of_block(entry, 0)) else { return None };
        let (mut call, mut pending) = (call.clone(), Vec::new());
        let [deeper, last] =
            [call.when, call.when.not()].map(|when| node.with(&assuming(when), normaliser));
        let mentions_results =
            |term: Term, call: &Call| term.leaves().iter().any(|leaf| call.results.contains(leaf));
        (!node.claims.iter().any(|claim| mentions_results(claim.fails, &call))).then_some(())?;
        let touched =
            entry.parameters.iter().position(|own| own.location == Location::Outer(HAS_TOUCHED));
        for (index, (whole, result)) in
            results_of(&deeper)?.into_iter().zip(call.results.clone()).enumerate()
        {
            let guesses = Pending::guesses(whole, result, normaliser);
            let mut one = guesses.into_iter().find(|guess| {
                let differs = normaliser.of(super::graph::differ(whole, guess.apply(result)));
                !guess.parts().into_iter().any(|part| mentions_results(part, &call))
                    && matches!(solver.solve_abstractly(&[call.when, differs]), Ok(None))
            })?;
            // The order in which memory is touched does not matter, so that need not wait.
            if let (Some(at), Pending::Bitwise(Op::Or, later), 1) = (touched, one, result.width())
                && call.results.iter().filter(|own| own.width() == 1).count() == 1
            {
                (call.arguments[at], one) = (call.arguments[at].or(later), Pending::Nothing);
            }
            let mut names = ["factor", "pending"].into_iter().skip(2 - one.parts().len());
            let all = one.map(|like| {
                Term::symbol(&format!("{}@{index}", names.next().unwrap_or_default()), like.width())
            });
            pending.push((one, all));
        }
        let (last_results, mut claims) = (results_of(&last)?, node.claims);
        for ((one, _), &result) in pending.iter().zip(&last_results) {
            let fails = call
                .when
                .not()
                .and(super::graph::differ(one.map(|neutral| neutral).apply(result), result));
            let shows = format!("{} returns as the psABI says", entry.name);
            claims.push(Claim { fails, shows, purpose: Purpose::Faithful(None) });
        }
        Some(Self { entry, call, pending, last_results, claims })
    }

    /// The loop for one call, which ends by doing the rest of the caller's node.
    fn node(&self, id: usize, caller: &Node, call: &Call) -> Node {
        let results = self
            .pending
            .iter()
            .zip(&self.last_results)
            .map(|(own, &last)| own.1.apply(last))
            .collect_vec();
        let (mut rest, is_last) = (caller.clone(), self.call.when.not());
        let finish = |term: &mut Term| *term = instantiate(&[*term], &call.results, &results)[0];
        for edge in &mut rest.edges {
            edge.values.iter_mut().chain([&mut edge.when]).for_each(finish);
            edge.when =
                is_last.and(edge.when.substitute(|part| assuming(call.when).get(&part).copied()));
        }
        for claim in &mut rest.claims {
            finish(&mut claim.fails);
            claim.fails = Term::all([is_last, call.when, claim.fails]);
        }
        let own = Node::of_block(self.entry, id);
        let gathered = self
            .pending
            .iter()
            .flat_map(|own| own.1.parts())
            .map(|symbol| Variable { symbol, outer: None });
        let carried = caller.variables.iter().map(|own| Variable { outer: None, ..*own });
        let next = self.pending.iter().flat_map(|(one, all)| all.after(*one).parts());
        let values =
            self.call.arguments.iter().copied().chain(next).chain(caller.symbols()).collect();
        let touched =
            own.variables.iter().find(|own| own.outer == Some(HAS_TOUCHED)).map(|own| own.symbol);
        Node {
            loops: own.loops,
            watched: vec![
                touched.or(caller.watched.first().copied()).unwrap_or(Term::FALSE),
                Term::word(0),
            ],
            variables: own.variables.into_iter().chain(gathered).chain(carried).collect(),
            edges: [Edge { when: self.call.when, to: id, values, moves: [true; 2] }]
                .into_iter()
                .chain(rest.edges)
                .collect(),
            claims: self.claims.iter().cloned().chain(rest.claims).collect(),
            name: own.name,
        }
    }
}
