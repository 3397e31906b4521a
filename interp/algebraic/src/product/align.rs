//! Guessing from runs which rounds of the two sides' loops belong together.
//!
//! A plan names meetings: a loop of each side, and perhaps a number that must be equal in both, such
//! as a counter or the address being read. From one meeting both sides run to the earliest next one.
//! So a loop meets its unrolled twin every eighth round. No plan can make a proof wrong.

use super::graph::{Graph, Node, NodeId, Trace};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use strata_smt::Tape;
use strata_term::{Op, Term, post_order};

/// The most steps of both sides together between two meetings.
const FARTHEST: usize = 48;
/// A loop with no partner is unrolled if it was never seen to go round more often than this, or if it
/// always goes round equally often and at most the second number of times.
const FEW_ROUNDS: usize = 9;
const MOST_FIXED_ROUNDS: usize = 66;
const MOST_ADDRESSES: usize = 3;
const MOST_ANCHORS: usize = 4;
const MOST_IMPROVEMENTS: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Meeting {
    pub nodes: [NodeId; 2],
    /// A term of each node. They meet only where the two are equal, in the narrower's bits.
    pub anchor: Option<[Term; 2]>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub meetings: Vec<Meeting>,
    /// The side that takes more steps, where two meetings are equally near.
    pub leader: usize,
    /// For each side, the loops that go round while the other side waits.
    pub alone: [Vec<NodeId>; 2],
    /// Whether one side may go round any loop after the other has ended.
    pub has_tails: bool,
    /// The most steps that each side takes along one edge of the product.
    pub depths: [usize; 2],
}

impl Plan {
    /// No loop is cut, so this covers only runs of so many steps.
    pub fn unrolling(depth: usize) -> Self {
        Self { depths: [depth; 2], ..Self::default() }
    }

    /// The left side runs to its end, and then the right.
    pub fn in_turn(sides: &[Graph; 2]) -> Self {
        Self { alone: sides.each_ref().map(|side| (1..side.end()).collect()), ..Self::unrolling(1) }
    }
}

/// A visit to a node, with the low bits of each of the node's features.
struct Point {
    node: NodeId,
    features: Vec<u32>,
}

/// A meeting, with its anchor as the index of a feature on each side.
type Choice = ([NodeId; 2], Option<[usize; 2]>);

/// The positions in the two runs at which they meet, from the start on, each with its choice.
type Matching = Vec<([usize; 2], usize)>;

pub struct Aligner<'a> {
    sides: &'a [Graph; 2],
    /// By side and node.
    features: [Vec<Vec<Term>>; 2],
    runs: Vec<[Vec<Point>; 2]>,
}

/// The node's numbers, and the first address of each stretch of memory that it accesses.
fn features_of(node: &Node, inputs: &[Term]) -> Vec<Term> {
    let numbers = node.symbols().into_iter().filter(|symbol| (32..=64).contains(&symbol.width()));
    let accesses = post_order(node.terms())
        .into_iter()
        .filter(|part| matches!(part.op(), Op::Read | Op::Write));
    let addresses =
        accesses.map(|access| access.args()[1]).filter(|address| !address.is_constant());
    let addresses = addresses.collect_vec();
    let bases = addresses.iter().map(|address| address.base_and_offset().0).unique();
    let lowest = |base| {
        let own = addresses.iter().filter(|address| address.base_and_offset().0 == base);
        own.min_by_key(|address| address.base_and_offset().1 as i64).copied()
    };
    // One side may count up to an input while the other counts down from it.
    let bounds = inputs.iter().filter(|input| input.width() >= 32).take(2);
    let rests = bounds.cartesian_product(numbers.clone().take(4).collect_vec());
    let rests = rests.map(|(bound, count)| bound.resize(count.width(), true).sub(count));
    numbers.chain(bases.filter_map(lowest).take(MOST_ADDRESSES)).chain(rests).unique().collect()
}

impl<'a> Aligner<'a> {
    /// `traces` has each side's runs on the same inputs, and `counts` the inputs that are integers.
    pub fn new(sides: &'a [Graph; 2], traces: &[Vec<Trace>; 2], counts: &[Term]) -> Self {
        let features = [0, 1].map(|side| {
            let counts = if side == 0 { counts } else { &[] };
            sides[side].nodes.iter().map(|node| features_of(node, counts)).collect_vec()
        });
        let [left, right] = [0, 1].map(|side| {
            let symbols = sides[side].nodes.iter().map(Node::symbols).collect_vec();
            let tapes = features[side].iter().map(|terms| Tape::new(terms)).collect_vec();
            let point = |visit: &super::graph::Visit| {
                let values = visit.evaluate(&symbols[visit.node], &tapes[visit.node]);
                let low =
                    |value: &strata_smt::Datum| value.term().as_u64().unwrap_or_default() as u32;
                Point { node: visit.node, features: values.iter().map(low).collect() }
            };
            traces[side].iter().map(|trace| trace.iter().map(point).collect_vec()).collect_vec()
        });
        Self { sides, features, runs: left.into_iter().zip(right).map(<[_; 2]>::from).collect() }
    }

    /// Plans to try, the likeliest first.
    pub fn plans(&self) -> Vec<Plan> {
        let (choices, leader) = self.best_choices();
        let mut plans = vec![self.plan(&choices, leader, false), self.plan(&choices, leader, true)];
        let in_turn = Plan::in_turn(self.sides);
        plans.retain(|plan| !plan.meetings.is_empty() || plan.alone != in_turn.alone);
        plans.push(in_turn);
        plans.dedup();
        plans
    }

    /// Makes the change that improves the score most, until none does.
    fn best_choices(&self) -> (Vec<Choice>, usize) {
        let loops = (1..self.sides[0].end()).cartesian_product(1..self.sides[1].end());
        let options = loops.flat_map(|(left, right)| self.options([left, right])).collect_vec();
        let (mut best, mut best_score) = ((Vec::<Choice>::new(), 0), self.score(&[], 0));
        for _ in 0..MOST_IMPROVEMENTS {
            let (choices, leader) = best.clone();
            let without = |nodes| choices.iter().copied().filter(move |own| own.0 != nodes);
            let added =
                options.iter().map(|&option| (without(option.0).chain([option]).collect(), leader));
            let removed = choices.iter().map(|own| (without(own.0).collect(), leader));
            for changed in added.chain(removed).chain([(choices.clone(), 1 - leader)]) {
                let score = self.score(&changed.0, changed.1);
                if score > best_score {
                    (best, best_score) = (changed, score);
                }
            }
            if best == (choices, leader) {
                break;
            }
        }
        best
    }

    fn values(
        &self,
        run: usize,
        side: usize,
        node: NodeId,
        feature: usize,
    ) -> impl Iterator<Item = u32> {
        self.runs[run][side]
            .iter()
            .filter(move |point| point.node == node)
            .map(move |point| point.features[feature])
    }

    /// Whether a feature mostly moves by one amount, so that no value comes twice in a loop.
    fn is_counter(&self, side: usize, node: NodeId, feature: usize) -> bool {
        let rounds = self.runs.iter().flat_map(|run| run[side].iter().tuple_windows());
        let rounds = rounds.filter(|(a, b)| a.node == node && b.node == node);
        let strides =
            rounds.map(|(a, b)| b.features[feature].wrapping_sub(a.features[feature])).counts();
        let usual = strides.iter().filter(|own| *own.0 != 0).map(|own| *own.1).max().unwrap_or(0);
        4 * usual > 3 * strides.values().sum::<usize>()
    }

    /// The meetings of two loops: with no anchor, or by features that take the same values.
    fn options(&self, nodes: [NodeId; 2]) -> Vec<Choice> {
        let [left, right] = [0, 1].map(|side| {
            let sets = |feature| {
                let of_run =
                    |run| self.values(run, side, nodes[side], feature).collect::<FxHashSet<_>>();
                (
                    self.is_counter(side, nodes[side], feature),
                    (0..self.runs.len()).map(of_run).collect_vec(),
                )
            };
            (0..self.features[side][nodes[side]].len()).map(sets).collect_vec()
        });
        /// Whether a feature is a counter, and the values that it takes in each run.
        type Seen = (bool, Vec<FxHashSet<u32>>);
        let rate = |((f, a), (g, b)): ((usize, &Seen), (usize, &Seen))| {
            let runs = a.1.iter().zip(&b.1).filter(|(a, b)| a.len().max(b.len()) > 1);
            let (common, most) = runs.fold((0, 0), |(common, most), (a, b)| {
                (common + a.intersection(b).count(), most + a.len().min(b.len()))
            });
            (4 * common > 3 * most).then_some(([f, g], (a.0 && b.0, common)))
        };
        let rated =
            left.iter().enumerate().cartesian_product(right.iter().enumerate()).filter_map(rate);
        let anchors =
            rated.sorted_by_key(|own| Reverse(own.1)).take(MOST_ANCHORS).map(|own| Some(own.0));
        let are_seen = (0..2).all(|side| {
            self.runs.iter().flat_map(|run| &run[side]).any(|at| at.node == nodes[side])
        });
        [None]
            .into_iter()
            .chain(anchors)
            .filter(|_| are_seen)
            .map(|anchor| (nodes, anchor))
            .collect()
    }

    /// The same rule as the product's.
    fn matching(run: &[Vec<Point>; 2], choices: &[Choice], leader: usize) -> Matching {
        let (mut found, mut at) = (Vec::new(), [0, 0]);
        let meets = |to: [usize; 2]| {
            let (a, b) = (run[0].get(to[0])?, run[1].get(to[1])?);
            let fits = |(nodes, anchor): &Choice| {
                nodes[0] == a.node
                    && nodes[1] == b.node
                    && anchor.is_none_or(|[f, g]| a.features[f] == b.features[g])
            };
            Some((to, choices.iter().position(fits)?))
        };
        'run: while !choices.is_empty() {
            let left = [0, 1].map(|side| run[side].len() - 1 - at[side]);
            for total in 2..=FARTHEST.min(left[0] + left[1]) {
                for fewer in
                    total.saturating_sub(left[leader]).max(1)..total.min(left[1 - leader] + 1)
                {
                    let mut to = at;
                    (to[leader], to[1 - leader]) =
                        (at[leader] + total - fewer, at[1 - leader] + fewer);
                    if let Some(meeting) = meets(to) {
                        found.push(meeting);
                        at = to;
                        continue 'run;
                    }
                }
            }
            break;
        }
        found
    }

    /// Meetings count for more if the sides hold the same numbers there. Anchors count against.
    fn score(&self, choices: &[Choice], leader: usize) -> (usize, Reverse<usize>) {
        let mut met = vec![Vec::new(); choices.len()];
        for run in &self.runs {
            for ([left, right], choice) in Self::matching(run, choices, leader) {
                met[choice].push([&run[0][left].features, &run[1][right].features]);
            }
        }
        let worth = |met: &Vec<[&Vec<u32>; 2]>| {
            let Some(first) = met.first() else { return 0 };
            let has_twin = |&g: &usize| {
                let varies = met.iter().any(|own| own[1][g] != first[1][g]);
                varies && (0..first[0].len()).any(|f| met.iter().all(|own| own[0][f] == own[1][g]))
            };
            met.len() * (1 + 8 * (0..first[1].len()).filter(has_twin).count())
        };
        let burden = choices.iter().map(|choice| 1 + usize::from(choice.1.is_some())).sum();
        (met.iter().map(worth).sum(), Reverse(burden))
    }

    /// A wary plan allows for runs that are longer or more uneven than those seen.
    fn plan(&self, choices: &[Choice], leader: usize, is_wary: bool) -> Plan {
        let meeting = |&(nodes, anchor): &Choice| Meeting {
            nodes,
            anchor: anchor
                .map(|own| [0, 1].map(|side| self.features[side][nodes[side]][own[side]])),
        };
        let meetings = choices.iter().map(meeting).collect();
        let mut plan = Plan { meetings, leader, has_tails: true, ..Plan::unrolling(1) };
        let matchings =
            self.runs.iter().map(|run| Self::matching(run, choices, leader)).collect_vec();
        for side in 0..2 {
            // The nodes that the side visits after each meeting, up to the next or its end.
            let mut gaps: Vec<&[Point]> = Vec::new();
            for (run, matching) in self.runs.iter().zip(&matchings) {
                let has_ended = (0..2)
                    .all(|own| run[own].last().is_some_and(|at| at.node == self.sides[own].end()));
                let stops = matching
                    .iter()
                    .map(|(at, _)| at[side])
                    .chain(has_ended.then(|| run[side].len() - 1));
                gaps.extend(
                    [0].into_iter()
                        .chain(stops)
                        .tuple_windows()
                        .map(|(from, to)| &run[side][from + 1..=to]),
                );
            }
            let is_bounded = |node: NodeId| {
                let rounds = gaps.iter().map(|gap| gap.iter().filter(|at| at.node == node).count());
                let rounds = rounds.filter(|&count| count > 0).collect_vec();
                let most = rounds.iter().copied().max().unwrap_or(usize::MAX);
                let is_fixed = rounds.iter().all_equal() && most <= MOST_FIXED_ROUNDS;
                is_fixed || most <= FEW_ROUNDS && !is_wary
            };
            let unpaired = (1..self.sides[side].end())
                .filter(|&node| choices.iter().all(|own| own.0[side] != node));
            plan.alone[side] = unpaired.filter(|&node| !is_bounded(node)).collect();
            let stretches = gaps
                .iter()
                .flat_map(|gap| gap.split_inclusive(|at| plan.alone[side].contains(&at.node)));
            let paired = |stretch: &[Point]| {
                stretch.iter().filter(|at| choices.iter().any(|own| own.0[side] == at.node)).count()
            };
            let is_last = |stretch: &[Point]| {
                stretch.last().is_some_and(|at| at.node == self.sides[side].end())
            };
            // A last stretch that is far longer than the others is a tail.
            let usual =
                stretches.clone().filter(|own| !is_last(own)).map(paired).max().unwrap_or(0);
            let longest =
                stretches.filter(|own| paired(own) <= 2 * usual + 1).map(<[_]>::len).max();
            plan.depths[side] = longest.unwrap_or(1) + usize::from(is_wary);
        }
        plan
    }
}
