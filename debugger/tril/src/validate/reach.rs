//! Bounded exploration: which blocks and branches some input reaches, and which none does.

use super::claims::Doubt;
use super::trial::Trial;
use crate::check::paths::{Call, End, Turn, unknown};
use crate::{
    BlockId, Edge, Event, Function, FunctionId, Interpreter, NodeId, Type, Unit, semantics,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use strata_base::counted;
use strata_smt::{Solution, Solver};
use strata_term::{Term, TermMap};

pub(super) const MOST_DECISIONS: usize = 64;
pub(super) const MOST_NODES: usize = 1 << 14;
const MOST_QUESTIONS: usize = 256;
/// How many runs through a doubted node are asked whether they can break it.
const TRIES_PER_DOUBT: usize = 24;

/// One way that a branching node can go: to a block, or else on.
type Way = (FunctionId, NodeId, Option<BlockId>);

fn branches_of(function: &Function, node: NodeId) -> Vec<Option<BlockId>> {
    let own = &function[node];
    let mut ways: Vec<_> = own.targets().into_iter().map(Some).collect();
    ways.extend((!own.opcode.ends_block()).then_some(None));
    ways.sort_unstable();
    ways.dedup();
    if own.targets().is_empty() || ways.len() < 2 { Vec::new() } else { ways }
}

#[derive(Default)]
pub(super) struct Coverage {
    blocks: FxHashSet<(FunctionId, BlockId)>,
    branches: FxHashSet<Way>,
    /// The branches that no state at all takes, and those that only such a branch leads to.
    dead_blocks: FxHashSet<(FunctionId, BlockId)>,
    dead_branches: FxHashSet<Way>,
    /// The branching nodes that have a way which is neither reached nor dead.
    open: FxHashMap<(FunctionId, NodeId), usize>,
    /// Whether some path was not followed to its end.
    pub is_partial: bool,
    roots: FxHashMap<(FunctionId, crate::TreeId), NodeId>,
}

impl Coverage {
    pub fn new(unit: &Unit) -> Self {
        let mut coverage = Self::default();
        for id in unit.function_ids() {
            for (tree, index) in unit[id].trees.iter().zip(0..) {
                if let ways @ 1.. = branches_of(&unit[id], tree.root).len() {
                    coverage.open.insert((id, tree.root), ways);
                    coverage.roots.insert((id, crate::TreeId(index)), tree.root);
                }
            }
        }
        coverage
    }

    pub fn enter(&mut self, function: FunctionId) {
        self.blocks.insert((function, BlockId(0)));
    }

    fn settle(&mut self, (function, node, _): Way) {
        if let Some(ways) = self.open.get_mut(&(function, node)) {
            *ways -= 1;
            if *ways == 0 {
                self.open.remove(&(function, node));
            }
        }
    }

    /// `function` is the one in which the step began.
    pub fn note(&mut self, interpreter: &Interpreter, function: FunctionId, event: Event) {
        let branch = match event {
            Event::Entered => return self.enter(interpreter.top().function),
            Event::Went(Edge { jump, to, .. }) => {
                self.blocks.insert((function, to));
                jump.and_then(|tree| self.roots.get(&(function, tree)))
                    .map(|&node| (function, node, Some(to)))
            }
            Event::Evaluated(node) => {
                self.open.contains_key(&(function, node)).then_some((function, node, None))
            }
            Event::Resumed(_) | Event::Finished(_) => None,
        };
        if let Some(branch) = branch.filter(|&branch| self.branches.insert(branch)) {
            self.settle(branch);
        }
    }

    /// Finds what is dead whatever the symbols and memory hold at the start of a block.
    pub fn find_dead(&mut self, unit: &Unit, id: FunctionId, solver: &mut Solver) {
        let function = &unit[id];
        let mut values = vec![Term::FALSE; function.nodes.len()];
        let (mut symbols, mut known) = (FxHashMap::default(), Vec::new());
        let mut successors = vec![Vec::new(); function.blocks.len()];
        for block in function.block_ids() {
            if !function[block].extends_previous {
                (symbols, known) = Default::default();
            }
            let mut goes_on = true;
            for index in function[block].tree_ids().flat_map(|tree| function[tree].node_ids()) {
                let node = &function[index];
                let children: Vec<_> =
                    node.children.iter().map(|child| values[child.index()]).collect();
                values[index.index()] = match node.operand {
                    crate::Operand::Symbol(symbol) if !function[symbol].address_taken => {
                        symbols.extend(children.first().map(|&stored| (symbol, stored)));
                        *symbols.entry(symbol).or_insert_with(|| unknown(node.ty))
                    }
                    _ => semantics::value(node, &children).unwrap_or_else(|| unknown(node.ty)),
                };
                let mut ways: FxHashMap<Option<BlockId>, Term> = FxHashMap::default();
                let mut otherwise = Term::TRUE;
                for (when, to) in semantics::jumps(function, node, &children) {
                    let way = ways.entry(Some(to)).or_insert(Term::FALSE);
                    (*way, otherwise) = (way.or(otherwise.and(when)), otherwise.and(when.not()));
                }
                ways.insert(None, otherwise);
                for way in branches_of(function, index) {
                    let question = || {
                        [&known[known.len().saturating_sub(MOST_DECISIONS)..], &[ways[&way]]]
                            .concat()
                    };
                    let is_open = !self.branches.contains(&(id, index, way));
                    if is_open
                        && (!goes_on || matches!(solver.solve_abstractly(&question()), Ok(None)))
                    {
                        self.dead_branches.insert((id, index, way));
                        self.settle((id, index, way));
                    }
                }
                let is_alive = |way| goes_on && !self.dead_branches.contains(&(id, index, way));
                successors[block.index()]
                    .extend(node.targets().into_iter().filter(|&to| is_alive(Some(to))));
                goes_on = is_alive(None);
                known.extend((otherwise != Term::TRUE).then_some(otherwise));
            }
            successors[block.index()].extend(function[block].next.filter(|_| goes_on));
        }
        let mut dead: FxHashSet<BlockId> = function.block_ids().collect();
        let mut pending = vec![BlockId(0)];
        while let Some(block) = pending.pop() {
            pending.extend(
                dead.remove(&block).then(|| &successors[block.index()]).into_iter().flatten(),
            );
        }
        self.open.retain(|&(own, node), _| {
            own != id || !dead.contains(&function[function[node].tree].block)
        });
        self.dead_blocks.extend(dead.into_iter().map(|block| (id, block)));
    }

    /// A summary, what is dead, and what is neither that nor reached. Branches are named only if
    /// their block is reached.
    pub fn report(
        &self,
        unit: &Unit,
        functions: &[FunctionId],
    ) -> (String, Vec<String>, Vec<String>) {
        let (mut dead, mut unreached) = (Vec::new(), Vec::new());
        let (mut blocks, mut branches) = ([0, 0], [0, 0]);
        for &id in functions {
            let function = &unit[id];
            for block in function.block_ids() {
                let is_reached = self.blocks.contains(&(id, block));
                let is_dead = !self.is_partial || self.dead_blocks.contains(&(id, block));
                blocks[usize::from(is_reached)] += 1;
                if !is_reached {
                    let text = format!("block {} of {}", function[block].name, function.name);
                    if is_dead { &mut dead } else { &mut unreached }.push(text);
                }
                for node in function[block].tree_ids().map(|tree| function[tree].root) {
                    for way in branches_of(function, node) {
                        let is_taken = self.branches.contains(&(id, node, way));
                        branches[usize::from(is_taken)] += 1;
                        if is_reached && !is_taken {
                            let to = way.map_or("not taken".to_owned(), |to| {
                                format!("to {}", function[to].name)
                            });
                            let text = format!(
                                "the branch {} {} of {}, {to}",
                                function[node].label, function[node].opcode.name, function.name
                            );
                            let is_dead = is_dead || self.dead_branches.contains(&(id, node, way));
                            if is_dead { &mut dead } else { &mut unreached }.push(text);
                        }
                    }
                }
            }
        }
        let part = |[no, yes]: [usize; 2], noun| format!("{yes} of {}", counted(no + yes, noun));
        let bound = if unreached.is_empty() {
            String::new()
        } else {
            format!(", in a search of paths of up to {MOST_DECISIONS} decisions")
        };
        (
            format!(
                "{} and {} are reachable{bound}",
                part(blocks, "block"),
                part(branches, "branch")
            ),
            dead,
            unreached,
        )
    }
}

/// Where a turn is taken: a function, and the node if there is one.
type Site = (FunctionId, Option<NodeId>);

/// The search from one function's entry.
pub(super) struct Exploration<'a> {
    call: Call<'a>,
    /// What each pointer is, unless a path needs it to be something else.
    pointers: Vec<(Term, u64)>,
    /// The turns at nodes that were open when they were found come first.
    waiting: [VecDeque<(Turn, Site)>; 2],
    is_begun: bool,
    questions: usize,
    doubts: Vec<(&'a Doubt<'a>, usize)>,
    /// Whether some path was cut short, or the solver gave up on one.
    has_gaps: bool,
}

impl<'a> Exploration<'a> {
    pub fn new(
        call: Call<'a>,
        buffer_address: impl Fn(usize) -> u64,
        doubts: &'a [Doubt<'a>],
    ) -> Self {
        let types = call.unit[call.function].parameter_types().into_iter().enumerate();
        let pointers = types.filter(|(_, ty)| *ty == Type::Address);
        let pointers =
            pointers.map(|(index, _)| (call.arguments[index], buffer_address(index))).collect();
        let doubts = doubts.iter().map(|doubt| (doubt, TRIES_PER_DOUBT)).collect();
        Self {
            call,
            pointers,
            waiting: Default::default(),
            is_begun: false,
            questions: 0,
            doubts,
            has_gaps: false,
        }
    }

    pub fn is_exhaustive(&self) -> bool {
        self.is_begun && !self.has_gaps && self.waiting.iter().all(VecDeque::is_empty)
    }

    fn ask(&mut self, question: &[Term], solver: &mut Solver) -> Option<Solution> {
        self.questions += 1;
        let wish =
            Term::all(self.pointers.iter().map(|&(pointer, at)| pointer.equal(Term::word(at))));
        let answer = match solver.solve(&[&[wish], question].concat()) {
            Ok(None) if wish != Term::TRUE => solver.solve(question),
            answer => answer,
        };
        self.has_gaps |= answer.is_err();
        answer.ok()?
    }

    /// Follows one more path, and gives inputs that are worth running. `None` ends the search.
    pub fn next(&mut self, coverage: &mut Coverage, solver: &mut Solver) -> Option<Vec<Trial>> {
        let is_wanted = !coverage.open.is_empty() || !self.doubts.is_empty();
        if !is_wanted || self.questions >= MOST_QUESTIONS || solver.time_left().is_err() {
            return None;
        }
        let is_open = |coverage: &Coverage, (function, node): (FunctionId, Option<NodeId>)| {
            node.is_some_and(|node| coverage.open.contains_key(&(function, node)))
        };
        let turn = match (std::mem::replace(&mut self.is_begun, true), self.waiting[0].pop_front())
        {
            (false, _) => None,
            (_, Some((turn, place))) if !is_open(coverage, place) => {
                self.waiting[1].push_back((turn, place));
                return Some(Vec::new());
            }
            (_, first) => Some(first.or_else(|| self.waiting[1].pop_front())?.0),
        };
        let question = turn.as_ref().map(Turn::question).unwrap_or_default();
        let Some(witness) = self.ask(&question, solver) else { return Some(Vec::new()) };
        let (mut suspicions, doubts) = (Vec::new(), &mut self.doubts);
        coverage.enter(self.call.function);
        let run = self.call.follow(&witness, |interpreter, function, event, conditions| {
            coverage.note(interpreter, function, event);
            let top = interpreter.top();
            for (doubt, tries) in doubts.iter_mut().filter(|(_, tries)| *tries > 0) {
                let (site, agreement) = doubt.about;
                if top.function == site.function && top.next_node() == site.node {
                    *tries -= 1;
                    let operands = site.operands.iter();
                    let values: TermMap<Term> = operands
                        .map(|&(symbol, node)| (symbol, top.values[node.index()]))
                        .collect();
                    let broken =
                        agreement.is_broken().substitute(|part| values.get(&part).copied());
                    suspicions.push([conditions, &[broken]].concat());
                }
            }
        });
        self.doubts.retain(|(_, tries)| *tries > 0);
        self.has_gaps |= matches!(run.end, End::Cut);
        for turn in run.turns(turn.as_ref()) {
            let place = run.places[turn.index];
            self.waiting[usize::from(!is_open(coverage, place))].push_back((turn, place));
        }
        let mut inputs = vec![witness];
        inputs.extend(suspicions.iter().filter_map(|question| self.ask(question, solver)));
        let trial = |input: &Solution| Trial {
            arguments: self
                .call
                .arguments
                .iter()
                .map(|&argument| input.value(argument) as u64)
                .collect(),
            memory: input.bytes_of(self.call.memory).into_iter().collect(),
            seed: 0,
        };
        Some(inputs.iter().map(trial).collect())
    }
}
