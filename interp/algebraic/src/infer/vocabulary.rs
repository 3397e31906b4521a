//! What a site's refinement may talk about. All of it comes from the code, the contract or the hints.

use super::counters::{behind, on_the_way, past_the_start};
use super::ranges::over_ranges;
use super::sight::{Sight, as_if_readable, narrowest, widen};
use super::states::{StateVariable, state_variables};
use crate::horn::{Clauses, Site};
use crate::ml::{Block, Location, MAIN};
use crate::sample::landmarks;
use itertools::Itertools;
use strata_smt::{conjuncts, has_quantifier, is_linear};
use strata_symbolic::{Stub, is_shift_symbol};
use strata_term::{Forall, Op, Term, post_order};

const MOST_NUMBERS: usize = 18;
const MOST_GUARDS: usize = 8;
const MOST_ATOMS: usize = 160;
const LARGEST_ATOM: usize = 120;

/// A richer vocabulary proves more, and takes longer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// Only which values the variables of a state machine have together.
    #[default]
    States,
    /// What [`Self::Plain`] has, but with the guesses about stretches of arrays taken one at a time.
    Ranges,
    /// Linear equalities alone, for loops with too many variables to compare in pairs.
    Equalities,
    /// Conjunctions of linear facts.
    Plain,
    /// Also products, remainders and shifts by a variable.
    Nonlinear,
    /// Linear facts that hold on one side of a comparison, and bounds by a sum or a multiple.
    Cases,
    Everything,
}

impl Effort {
    /// Those that no lesser one covers.
    pub const ALL: [Self; 4] = [Self::Plain, Self::Nonlinear, Self::Cases, Self::Everything];

    pub fn is_nonlinear(self) -> bool {
        matches!(self, Self::Nonlinear | Self::Everything)
    }
}

#[derive(Default)]
pub struct Vocabulary {
    pub effort: Effort,
    /// Of 64 bits. The first `steady` do not change while the block's loop runs.
    pub numbers: Vec<Term>,
    pub steady: usize,
    /// Whether the steady numbers are those of enclosing loops, whose own types speak of them.
    pub is_enclosed: bool,
    /// More numbers, which are used only in equalities. The steady ones come first here too.
    pub derived: Vec<Term>,
    pub steady_derived: usize,
    /// Whole guesses.
    pub atoms: Vec<Term>,
    /// Where the atoms about shifts begin.
    pub shifts: usize,
    pub states: Vec<StateVariable>,
    /// Conditions to split on.
    pub guards: Vec<Term>,
    /// The constants that bounds are rounded out to, in order.
    pub thresholds: Vec<i64>,
}

fn is_comparison(term: &Term) -> bool {
    matches!(term.op(), Op::Equal | Op::ULess | Op::SLess) && term.args()[0].width() > 1
}

/// The comparisons that a site's procedure makes and that can be stated at the site.
pub fn comparisons(clauses: &Clauses, site: Site, sight: &Sight) -> Vec<Term> {
    let blocks = clauses.ml.blocks.get(site).into_iter().chain(&clauses.ml.blocks);
    let parts = post_order(blocks.flat_map(Block::terms)).into_iter().filter(is_comparison);
    // Of where a buffer lies, only its alignment can matter to an invariant.
    let is_about_place = |part: &Term| {
        part.leaves().into_iter().any(is_shift_symbol)
            && !matches!(part.args()[0].op(), Op::And | Op::Extract { .. })
    };
    let is_free = |part: &Term| !part.leaves().into_iter().any(Forall::is_variable);
    // The loops around it have types of their own.
    let is_theirs = |part: &Term| {
        sight.is_steady(*part) && part.leaves().iter().any(|leaf| sight.enclosing.contains(leaf))
    };
    parts
        .filter(|part| {
            part.size() < LARGEST_ATOM
                && !is_theirs(part)
                && sight.sees(*part)
                && is_free(part)
                && !is_about_place(part)
        })
        .collect()
}

impl Vocabulary {
    pub fn new(clauses: &Clauses, site: Site, effort: Effort) -> Self {
        let has_states = effort == Effort::States || effort >= Effort::Cases;
        let states = if has_states { state_variables(clauses, site) } else { Vec::new() };
        if effort == Effort::States {
            return Self { effort, states, ..Self::default() };
        }
        let sight = Sight::new(clauses, site);
        let compared = comparisons(clauses, site, &sight);
        let block = clauses.ml.blocks.get(site);
        let is_number = |term: &Term| (8..=64).contains(&term.width()) && !term.is_constant();
        let limits = compared
            .iter()
            .flat_map(|comparison| comparison.args())
            .filter_map(|side| side.base_and_offset().0.map(|_| *side));
        let limits = limits
            .filter(|side| block.is_some() && sight.is_steady(*side) && !is_offset_symbol(*side))
            .filter(|side| is_linear(*side))
            .take(4);
        // Of the loops around it, it is compared with what its variables start from.
        let entries =
            clauses.flows.iter().filter(|flow| flow.to == site && flow.from.block != site);
        let sources =
            entries.flat_map(|flow| &flow.values).flat_map(|value| value.leaves()).collect_vec();
        let is_enclosed = !sight.enclosing.is_empty();
        let own_parts = compared
            .iter()
            .filter(|own| !sight.is_steady(**own))
            .flat_map(|own| own.leaves())
            .collect_vec();
        let is_near = |symbol: &Term| {
            !is_enclosed
                || sources.contains(symbol)
                || own_parts.contains(symbol) && !sight.enclosing.contains(symbol)
        };
        let limits = limits
            .filter(|limit| !limit.leaves().iter().any(|leaf| sight.enclosing.contains(leaf)));
        let steady = sight
            .outer
            .iter()
            .chain(&sight.enclosing)
            .copied()
            .filter(is_near)
            .chain(limits)
            .filter(is_number)
            .map(widen)
            .unique()
            .collect_vec();
        let elements = block.map(|block| elements(clauses, block)).unwrap_or_default();
        let own = sight
            .own
            .iter()
            .copied()
            .chain(elements.iter().copied().filter(|element| sight.sees(*element)));
        let own = own
            .filter(is_number)
            .map(widen)
            .filter(|number| !steady.contains(number))
            .unique()
            .collect_vec();
        let steady = &steady[..steady.len().min(MOST_NUMBERS / 2)];
        let numbers = steady.iter().chain(&own).copied().take(MOST_NUMBERS).collect_vec();
        let atoms = atoms(clauses, site, &sight, &compared, effort != Effort::Ranges);
        let mut derived = calls(clauses, &numbers, steady.len());
        if effort.is_nonlinear() {
            derived.extend(quotients(clauses, &sight));
        }
        let (steady_derived, moving_derived): (Vec<_>, Vec<_>) =
            derived.into_iter().unique().partition(|number| sight.is_steady(*number));
        let mut vocabulary = Self {
            effort,
            steady_derived: steady_derived.len(),
            derived: [steady_derived, moving_derived].concat(),
            shifts: atoms.len(),
            atoms,
            states,
            guards: Vec::new(),
            thresholds: thresholds(clauses, effort),
            steady: steady.len(),
            is_enclosed,
            numbers,
        };
        if effort >= Effort::Cases {
            let splits = probe_guards(clauses, &sight).into_iter().filter(|_| !elements.is_empty());
            let (fixed, moving): (Vec<_>, Vec<_>) =
                compared.iter().partition(|comparison| sight.is_steady(**comparison));
            let started = clauses
                .flows
                .iter()
                .filter(|flow| flow.to == site && flow.from.block == 0)
                .flat_map(|flow| {
                    let pairs =
                        sight.own.iter().zip(&flow.values).filter(|(own, first)| {
                            own.width() == first.width() && first.is_constant()
                        });
                    pairs.map(|(own, first)| own.equal(*first))
                });
            let twins = clauses
                .flows
                .iter()
                .filter(|flow| flow.to == site && flow.from.block != site)
                .flat_map(|flow| {
                    let pairs = sight.own.iter().zip(&flow.values).tuple_combinations();
                    pairs
                        .filter(|(a, b)| a.1 == b.1 && !a.1.is_constant() && !a.1.is_memory())
                        .map(|(a, b)| a.0.equal(*b.0))
                });
            let splits = splits.chain(twins.take(2));
            let all = splits.chain(fixed.into_iter().interleave(moving).interleave(started));
            vocabulary.guards = all
                .filter(|guard| !guard.is_constant() && is_linear(*guard))
                .unique()
                .take(MOST_GUARDS)
                .collect();
        }
        if effort.is_nonlinear() {
            vocabulary.atoms.extend(shifts(clauses, site, &vocabulary));
        }
        vocabulary
    }

    /// In the order that a row of values has.
    pub fn terms(&self) -> Vec<Term> {
        let states = self.states.iter().map(|own| own.symbol).collect_vec();
        [&states[..], &self.numbers, &self.derived, &self.atoms, &self.guards].concat()
    }
}

/// Orders already allow for a small offset. A large one makes an address of a length.
fn is_offset_symbol(term: Term) -> bool {
    let (base, offset) = term.base_and_offset();
    let is_small = term.like(offset).as_signed().is_some_and(|offset| offset.abs() < 1 << 16);
    is_small && base.is_some_and(|base| base.args().is_empty())
}

/// The array elements at fixed places that the program or the postcondition reads, now and at first.
fn elements(clauses: &Clauses, block: &Block) -> Vec<Term> {
    let of_probe = |probe: &crate::ml::Probe| {
        let arena = &clauses.ml.arenas[probe.arena];
        let varying = block
            .parameters
            .iter()
            .find(|parameter| parameter.location == Location::Array(probe.arena));
        let arrays = varying.map(|parameter| parameter.symbol).into_iter().chain([arena.contents]);
        arrays.map(|array| array.read(arena.index(probe.address), probe.size)).collect_vec()
    };
    clauses.ml.probes.iter().take(4).flat_map(of_probe).collect()
}

/// Whether a loop's index or pointer has passed each of those elements.
fn probe_guards(clauses: &Clauses, sight: &Sight) -> Vec<Term> {
    let mut guards = Vec::new();
    // A stub counts bytes, where the program counts elements.
    let uses_stubs = clauses
        .task
        .start
        .stubs
        .used()
        .iter()
        .any(|used| matches!(used.1, Stub::String(_) | Stub::Allocate { .. }));
    for probe in clauses.ml.probes.iter().take(2) {
        let arena = &clauses.ml.arenas[probe.arena];
        let constant_index = probe
            .address
            .is_constant()
            .then(|| arena.index(probe.address).udiv(Term::word(probe.size.into())));
        let indices = probe
            .address
            .leaves()
            .into_iter()
            .filter(|leaf| !leaf.is_memory())
            .map(widen)
            .chain(constant_index)
            .chain((probe.size > 1 && uses_stubs).then(|| arena.index(probe.address)))
            .collect_vec();
        for own in sight.own.iter().filter(|own| own.width() >= 32) {
            let is_pointer = clauses.flows.iter().any(|flow| {
                let first = clauses
                    .variables(flow.to)
                    .iter()
                    .position(|symbol| symbol == own)
                    .map(|index| flow.values[index]);
                first.is_some_and(|first| {
                    (first.base_and_offset().1 as u64)
                        .wrapping_add(64)
                        .wrapping_sub(arena.bytes.start)
                        < arena.bytes.end - arena.bytes.start
                })
            });
            match is_pointer {
                true => guards.push(probe.address.ult(own.resize(64, false))),
                false => guards.extend(indices.iter().map(|index| index.ult(widen(*own)))),
            }
        }
    }
    guards.retain(|guard| sight.sees(*guard));
    guards
}

/// The reflected functions on the numbers, and on a counter that is one round ahead or behind.
fn calls(clauses: &Clauses, numbers: &[Term], steady: usize) -> Vec<Term> {
    let (mut found, definitions) = (Vec::new(), &clauses.task.definitions);
    for (name, count) in definitions.signatures().filter(|signature| signature.1 <= 3) {
        let neighbours = numbers[steady..].iter().cartesian_product([u64::MAX, 1]);
        let neighbours = neighbours.map(|(number, by)| number.add(Term::word(by)));
        let arguments = numbers.iter().copied().chain(neighbours.filter(|_| count == 1));
        let lists = arguments.permutations(count).take(24);
        found.extend(lists.filter_map(|list| definitions.call(name, &list).ok()));
    }
    found
}

/// Each quotient or remainder of the inputs that the postcondition names, and the same of a variable
/// in place of its dividend: what is still to be computed.
fn quotients(clauses: &Clauses, sight: &Sight) -> Vec<Term> {
    let returns = clauses.returns("", |holds| holds);
    let named = post_order(returns.iter().map(|exit| exit.at.when)).into_iter().filter(|part| {
        let divides = matches!(part.op(), Op::SDiv | Op::UDiv | Op::SRem | Op::URem);
        divides && part.width() == 64 && !is_linear(*part) && sight.is_steady(*part)
    });
    let dividends = sight.own.iter().filter(|own| (8..=64).contains(&own.width())).take(4);
    let with_variants = |whole: Term| {
        let rest =
            dividends.clone().map(move |&own| whole.with_args(&[widen(own), whole.args()[1]]));
        [whole].into_iter().chain(rest)
    };
    named.take(2).flat_map(with_variants).collect()
}

/// The hints, what the block itself needs, and either side of each comparison.
fn atoms(
    clauses: &Clauses,
    site: Site,
    sight: &Sight,
    compared: &[Term],
    has_ranges: bool,
) -> Vec<Term> {
    let ml = clauses.ml;
    let (hints, needs) = match ml.blocks.get(site) {
        Some(block) => {
            let returns =
                block.exits.iter().filter(|exit| exit.to.is_none() && block.procedure == MAIN);
            let promises = returns.filter_map(|exit| Some((exit.when, *exit.arguments.last()?)));
            let promises = promises.flat_map(|(when, holds)| {
                conjuncts(as_if_readable(holds, sight))
                    .into_iter()
                    .flat_map(move |part| [part, when.implies(part)])
            });
            (
                &block.hints,
                promises.chain(block.checks.iter().map(|check| check.fails.not())).collect_vec(),
            )
        }
        None => (&ml.procedures[site - ml.blocks.len()].hints, contract_as_summary(clauses, site)),
    };
    let hinted =
        hints.iter().filter(|hint| hint.term.width() == 1).flat_map(|hint| conjuncts(hint.term));
    let earlier =
        compared.iter().flat_map(|&comparison| of_neighbours(comparison, sight)).collect_vec();
    let inferred = needs
        .into_iter()
        .chain(on_the_way(clauses, site, sight, compared))
        .chain(behind(clauses, site, sight))
        .chain(past_the_start(clauses, site, sight))
        .chain(
            compared.iter().chain(&earlier).flat_map(|&comparison| [comparison, comparison.not()]),
        );
    let inferred = inferred.filter(|atom| atom.size() < LARGEST_ATOM).take(MOST_ATOMS);
    let inferred = inferred.filter(|&atom| !has_quantifier(&[atom]));
    let ranged = ml
        .blocks
        .get(site)
        .filter(|_| has_ranges)
        .map(|block| over_ranges(clauses, block, sight))
        .unwrap_or_default();
    hinted
        .chain(inferred)
        .chain(ranged)
        .filter(|atom| !atom.is_constant() && sight.can_state(clauses, *atom))
        .unique()
        .collect()
}

/// A comparison of an element at a moving place, said of the elements beside it: what the last round found.
fn of_neighbours(comparison: Term, sight: &Sight) -> Vec<Term> {
    let moved = |element: Term| {
        let (array, at) = element
            .as_load()
            .filter(|(array, at)| !sight.is_steady(*array) && !sight.is_steady(*at))?;
        let size = element.width() / 8;
        let beside = [at.add(Term::word(size.into())), at.sub(Term::word(size.into()))];
        Some(beside.map(|at| {
            comparison.substitute(|part| (part == element).then(|| array.read(at, size)))
        }))
    };
    comparison.args().iter().copied().map(narrowest).filter_map(moved).flatten().collect()
}

/// When the whole run is one call, its contract said of any call.
fn contract_as_summary(clauses: &Clauses, site: Site) -> Vec<Term> {
    let main = &clauses.ml.blocks[0];
    let ([call], [exit]) = (&main.calls[..], &main.exits[..]) else { return Vec::new() };
    let (Some(&holds), true) = (exit.arguments.last(), clauses.result_site(call.callee) == site)
    else {
        return Vec::new();
    };
    let passed = call
        .arguments
        .iter()
        .chain(&call.results)
        .map(|&term| narrowest(term))
        .zip(clauses.variables(site));
    let (from, to): (Vec<_>, Vec<_>) = passed
        .filter(|(term, _)| matches!(term.op(), Op::Symbol(_)) && !term.is_memory())
        .map(|(term, own)| (term, own.truncate(term.width())))
        .unzip();
    let promises = conjuncts(holds)
        .into_iter()
        .flat_map(|part| [part, clauses.task.requires.implies(part)])
        .collect_vec();
    crate::ml::instantiate(&promises, &from, &to)
}

fn thresholds(clauses: &Clauses, effort: Effort) -> Vec<i64> {
    let terms = || clauses.ml.blocks.iter().flat_map(Block::terms).chain([clauses.requires]);
    let mut found = landmarks(terms());
    let passed = clauses.flows.iter().flat_map(|flow| &flow.values);
    found.extend(passed.filter_map(|value| value.as_signed()).map(|value| value as i64));
    // A sum of products grows each round by at most the square of a bound on their factors.
    let multiplies = |part: &Term| part.op() == Op::Mul && !part.args()[1].is_constant();
    if effort >= Effort::Cases && post_order(terms()).iter().any(multiplies) {
        let greatest = landmarks([clauses.requires]).into_iter().max();
        found.extend(greatest.and_then(|bound| bound.checked_mul(bound)));
    }
    // Each threshold that a bound passes costs a question, so only the widths in use add theirs.
    let widths = post_order(terms()).into_iter().map(Term::width).unique();
    for width in widths.filter(|width| [8, 16, 32, 64].contains(width)) {
        let greatest = i64::MAX >> (64 - width);
        found.extend(match width {
            64 => vec![-greatest, greatest - 1],
            32 => vec![!greatest, greatest - 1, greatest, 2 * greatest + 1],
            _ => vec![!greatest, greatest, 2 * greatest + 1],
        });
        found.extend(effort.is_nonlinear().then_some(i64::from(width)));
    }
    found.into_iter().collect()
}

/// What a loop or a recursion that moves or clears one bit a round keeps.
fn shifts(clauses: &Clauses, site: Site, vocabulary: &Vocabulary) -> Vec<Term> {
    let moves_bits = |part: &Term| match part.op() {
        Op::Add => part.args()[0] == part.args()[1],
        Op::Shl | Op::LShr | Op::AShr | Op::And | Op::Mul | Op::UDiv | Op::SDiv => part.width() > 1,
        _ => false,
    };
    let (steady, own) = vocabulary.numbers.split_at(vocabulary.steady);
    let is_moved = |value: &&Term| {
        let flows = clauses.flows.iter().filter(|flow| flow.to == site);
        post_order(flows.map(|flow| clauses.after(flow, &[**value])[0])).iter().any(moves_bits)
    };
    let (mut found, ones) = (Vec::new(), Term::ones(64));
    for &value in own.iter().filter(is_moved).take(4) {
        let low = value.truncate(32).zero_extend(64);
        for &count in own.iter().filter(|&&count| count != value).take(4) {
            found.extend([
                value.and(ones.shl(count).not()).nonzero().not(),
                value.ule(ones.lshr(count)),
                value.ule(Term::word(u64::MAX >> 1).lshr(count)),
                low.ule(Term::word(u32::MAX.into()).lshr(count)),
                value.equal(Term::word(1).shl(count)),
            ]);
            found.extend(steady.iter().take(3).flat_map(|first| {
                [first.lshr(count), first.shl(count)].map(|moved| value.equal(moved))
            }));
        }
    }
    // A recursion counts bits on its way back, so its result is at most its argument's length.
    if let Some(procedure) = site.checked_sub(clauses.ml.blocks.len()) {
        let calls = clauses.ml.blocks.iter().flat_map(|block| &block.calls);
        let passed = calls.filter(|call| call.callee == procedure).flat_map(|call| &call.arguments);
        if post_order(passed.copied()).iter().any(moves_bits) {
            let pairs = steady.iter().take(3).cartesian_product(own.iter().take(2));
            found.extend(pairs.map(|(&argument, &count)| ones.shl(count).not().ule(argument)));
        }
    }
    found
}
