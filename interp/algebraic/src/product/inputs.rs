//! Inputs for both sides: made up, or picked from the solutions of a question.

use super::globals::{Global, is_first_call};
use super::image::contents_of;
use super::pair::{Input, Pair, alignment_of, heap};
use super::world::{answers, probe};
use crate::sample::number_of;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::ops::Range;
use std::rc::Rc;
use strata_program::Type;
use strata_smt::{GaveUp, Number, Sampler, Solution, Solver, Tape};
use strata_term::{Op, Term, post_order};

const MOST_INPUTS: usize = 256;
/// A precondition that fewer than one input in so many meets is narrow.
const ATTEMPTS_FOR_ONE: u64 = 8;
const ATTEMPTS: u64 = 2048;
const LARGEST_BUFFER: u128 = 1 << 12;
/// How many bytes are made up behind a pointer with no buffer, in a global, and for outside results.
const FILLED_BYTES: u64 = 160;
const MOST_LINKED_OBJECTS: u64 = 8;
const LARGEST_RECORD: u64 = 1 << 10;
/// One input in so many has counts that keep a loop going for a while.
const LONG_EVERY: u64 = 4;
/// The same for counts in the thousands or more.
const DEEP_EVERY: u64 = 14;
/// How deep the functions that the precondition calls are unfolded, to find an input that meets it.
pub const UNFOLDINGS: usize = 8;
/// A loop that is unrolled eight times is then seen with each remainder, both with and without full rounds.
const LENGTHS: [Range<u128>; 2] = [0..9, 16..25];
const MOST_SWEPT: usize = 3;

/// Every pointer is where a replay has memory, and every buffer where `--args` would put it.
pub fn placed(pair: &Pair) -> Term {
    let layout = &pair.images[0].layout;
    let place = |(index, input): (usize, &Input)| {
        let pointer = input.value.zero_extend(64);
        match pair.buffer_of(input) {
            Some(_) => pointer.equal(Term::word(layout.buffer_address(index))),
            None if input.ty.pointee().is_some() => is_in_window(pair, pointer),
            None => Term::TRUE,
        }
    };
    Term::all(pair.inputs.iter().enumerate().filter(|own| own.1.ty.bits() <= 64).map(place))
}

fn is_in_window(pair: &Pair, address: Term) -> Term {
    let quarter = (pair.window.end - pair.window.start) / 4;
    address.sub(Term::word(pair.window.start + quarter)).ule(Term::word(2 * quarter))
}

/// Every access through a pointer that the question mentions is to memory that a replay has.
pub fn accesses_placed(pair: &Pair, question: &[Term]) -> Term {
    let is_shared = |mut memory: Term| {
        while let Some(&inner) = memory.args().iter().find(|arg| arg.is_memory()) {
            memory = inner;
        }
        memory == heap()
    };
    let accesses = post_order(question.iter().copied()).into_iter();
    let accesses = accesses
        .filter(|part| matches!(part.op(), Op::Read | Op::Write) && is_shared(part.args()[0]));
    let addresses =
        accesses.map(|part| part.args()[1]).unique_by(|address| address.base_and_offset().0);
    let is_mapped = |address: Term| {
        Term::any(pair.buffers.iter().map(|own| own.contains(address)))
            .or(is_in_window(pair, address))
    };
    Term::all(addresses.map(is_mapped))
}

/// The inputs that are integers, and may so say how long a loop runs.
pub fn counts(pair: &Pair) -> Vec<Term> {
    let is_count = |input: &&Input| {
        input.ty.integer().is_some() && input.ty.pointee().is_none() && input.ty.bits() <= 64
    };
    pair.inputs
        .iter()
        .filter(is_count)
        .filter(|input| pair.buffer_of(input).is_none())
        .map(|input| input.value)
        .collect()
}

/// Every count lies within `limit` of zero, and no buffer is much larger.
pub fn within(pair: &Pair, limit: u64) -> Term {
    let is_near =
        |count: Term| count.resize(64, true).add(Term::word(limit)).ule(Term::word(2 * limit));
    Term::all(counts(pair).into_iter().map(is_near)).and(pair.buffers_within(16 * limit))
}

/// The greatest magnitude among an input's counts.
pub fn magnitude(pair: &Pair, input: &Solution) -> u128 {
    let counts = counts(pair).into_iter().filter_map(|count| input.evaluate(count).as_signed());
    counts.map(i128::unsigned_abs).max().unwrap_or(0)
}

/// An input that meets the precondition. If it may, it has small positive counts, so that an address
/// made from one lies inside its object.
pub fn typical(pair: &Pair, solver: &mut Solver) -> Result<Option<Solution>, GaveUp> {
    let is_small = |count: Term| count.sub(count.like(2)).ule(count.like(3));
    let are_small =
        Term::all(counts(pair).into_iter().filter(|count| count.maximum() > 1).map(is_small));
    let mut wishes = [placed(pair).and(are_small), placed(pair), Term::TRUE].into_iter();
    let lemmas = Term::all(pair.tasks[0].definitions.lemmas(&[pair.requires], UNFOLDINGS));
    wishes.find_map(|wish| solver.solve(&[pair.requires, lemmas, wish]).transpose()).transpose()
}

pub struct Maker<'a> {
    pair: &'a Pair,
    globals: &'a [Global],
    has_outside_calls: bool,
    sampler: Sampler,
    seed: u64,
}

impl<'a> Maker<'a> {
    pub fn new(
        pair: &'a Pair,
        globals: &'a [Global],
        has_outside_calls: bool,
        landmarks: Vec<i64>,
    ) -> Self {
        Self { pair, globals, has_outside_calls, sampler: Sampler::new(1, landmarks), seed: 0 }
    }

    /// Edge and random inputs that meet `requires`. `known` is one that does.
    pub fn inputs(
        mut self,
        requires: Term,
        known: &Solution,
        most: Option<usize>,
    ) -> Vec<Rc<Solution>> {
        let numbers = self.pair.inputs.iter().map(|input| number_of(&input.ty)).collect_vec();
        let (requires, mut edges) =
            (Tape::new(&[requires]), Sampler::edge_cases(&numbers).into_iter());
        let (mut found, mut seen) = (vec![Rc::new(known.clone())], FxHashSet::default());
        while self.seed < ATTEMPTS && found.len() < most.unwrap_or(MOST_INPUTS) {
            self.seed += 1;
            // Changing part of an input that met the precondition has a fair chance to meet it again.
            let parent = found[self.sampler.random.usize(..found.len())].clone();
            let mut input = if self.seed.is_multiple_of(5) {
                Solution::clone(&parent)
            } else {
                Solution::default()
            };
            let edge = self.seed.is_multiple_of(3).then(|| edges.next()).flatten();
            let mut key = self.choose_arguments(&mut input, edge, &parent);
            // Where the precondition is narrow, most of the new values have to give way. Elsewhere that
            // would fill the list with copies, and a loop would be seen with too few lengths.
            let is_narrow = self.seed > ATTEMPTS_FOR_ONE * (found.len() as u64 + 1);
            let leaves = self.pair.inputs.iter().flat_map(|own| own.value.leaves());
            let mut symbols = leaves.enumerate().filter(|_| is_narrow).collect_vec();
            self.sampler.random.shuffle(&mut symbols);
            for (index, symbol) in symbols.into_iter().skip(1) {
                if !self.pair.admits(&requires, &input) {
                    input.set(symbol, parent.evaluate(symbol));
                    key[index] = parent.value(symbol) as u64;
                }
            }
            let has_memory = self.fill(&mut input);
            key.extend(has_memory.filter(|&has| has).map(|_| self.seed));
            if has_memory.is_some() && self.pair.admits(&requires, &input) && seen.insert(key) {
                found.push(Rc::new(input));
            }
        }
        found
    }

    /// Inputs like `typical` in which one count takes each of the [`LENGTHS`], so that how loops are
    /// aligned does not rest on which lengths chance has picked.
    pub fn sweep(mut self, requires: Term, typical: &Solution) -> Vec<Rc<Solution>> {
        let (requires, mut found) = (Tape::new(&[requires]), Vec::new());
        let symbols = counts(self.pair)
            .into_iter()
            .flat_map(Term::leaves)
            .filter(|symbol| symbol.width() >= 8);
        for (symbol, length) in
            symbols.take(MOST_SWEPT).cartesian_product(LENGTHS.into_iter().flatten())
        {
            // With such a seed memory has small numbers, and globals are made up.
            self.seed += 4;
            self.seed |= 3;
            let mut input = typical.clone();
            input.set(symbol, symbol.like(length));
            if self.fill(&mut input).is_some() && self.pair.admits(&requires, &input) {
                found.push(Rc::new(input));
            }
        }
        found
    }

    fn choose_arguments(
        &mut self,
        input: &mut Solution,
        edge: Option<Vec<u64>>,
        parent: &Solution,
    ) -> Vec<u64> {
        let (pair, mut values) = (self.pair, Vec::new());
        for (index, own) in pair.inputs.iter().enumerate() {
            let (number, random) = (number_of(&own.ty), &mut self.sampler.random);
            let alignment = own.ty.pointee().map_or(1, alignment_of);
            let value = if pair.buffer_of(own).is_some() {
                let offset = if self.seed < 24 && self.seed.is_multiple_of(2) {
                    0
                } else {
                    alignment * random.u64(..8)
                };
                pair.images[0].layout.buffer_address(index) + offset
            } else if own.ty.pointee().is_some() && self.seed % 8 != 7 {
                self.place_in_window()
            } else if let Some(edge) = &edge {
                edge[index]
            } else if self.seed % LONG_EVERY == 1 && matches!(number, Number::Integer(_)) {
                random.u64(1..if self.seed % 8 == 1 { 44 } else { 12 })
            } else if self.seed.is_multiple_of(DEEP_EVERY)
                && matches!(number, Number::Integer(32..))
            {
                (1 << [10, 13, 16, 17, 20][random.usize(..5)]) + random.u64(..16)
            } else if self.seed.is_multiple_of(2) && random.u8(..3) == 0 {
                parent.value(own.value) as u64
            } else {
                self.sampler.any(number)
            };
            own.value
                .leaves()
                .into_iter()
                .for_each(|symbol| input.set(symbol, symbol.like(value.into())));
            values.push(value);
        }
        values
    }

    /// Two pointers sometimes come near each other.
    fn place_in_window(&mut self) -> u64 {
        let (window, random) = (&self.pair.window, &mut self.sampler.random);
        window.start.midpoint(window.end) + 8 * random.u64(..4) + (random.u64(..3) << 12)
    }

    /// Makes up memory, and gives whether there was any. `None` if a buffer is too large.
    fn fill(&mut self, input: &mut Solution) -> Option<bool> {
        let (pair, seed) = (self.pair, self.seed);
        let mut pointers = Vec::new();
        for buffer in &pair.buffers {
            let (start, size) = (input.value(buffer.start) as u64, input.value(buffer.size));
            (size <= LARGEST_BUFFER).then_some(())?;
            let owner = pair
                .inputs
                .iter()
                .find(|own| own.value.width() <= 64 && own.value.zero_extend(64) == buffer.start);
            let element = owner.and_then(|own| own.ty.pointee()).unwrap_or(&Type::Void);
            self.fill_elements(input, start..start.saturating_add(size as u64), element);
        }
        for own in pair.inputs.iter().filter(|own| pair.buffer_of(own).is_none()) {
            let address = input.value(own.value) as u64;
            if let Some(ty) = own.ty.pointee().filter(|_| pair.window.contains(&address)) {
                self.fill_object(input, address, ty, &mut { MOST_LINKED_OBJECTS });
                pointers.push(address);
            }
        }
        let near = self.sampler.random.choice(&pointers).copied().unwrap_or(0);
        input.set(probe(), Term::word(near.wrapping_add(self.sampler.random.u64(..12))));
        if self.has_outside_calls {
            self.fill_bytes(input, answers(), 0..FILLED_BYTES, 8);
        }
        input.set(is_first_call(), Term::bool(seed % 4 == 2));
        self.globals
            .iter()
            .filter(|_| seed % 4 != 2)
            .for_each(|global| self.fill_global(input, global));
        Some(
            pointers.len() + pair.buffers.len() > 0
                || self.has_outside_calls
                || !self.globals.is_empty(),
        )
    }

    fn fill_bytes(&self, input: &mut Solution, memory: Term, bytes: Range<u64>, element: u64) {
        // Texts and searches end at a zero, so in some inputs those are rare.
        let is_text = element == 1 && self.seed % 4 == 1;
        let byte = |at| Sampler::byte(self.seed, at, element);
        let byte = |at| {
            if is_text && (at + self.seed) % 37 != 36 {
                byte(at).wrapping_add(b'd')
            } else {
                byte(at)
            }
        };
        bytes.for_each(|at| input.set_byte(memory, at, byte(at)));
    }

    fn fill_elements(&mut self, input: &mut Solution, bytes: Range<u64>, ty: &Type) {
        let Type::Float { bits: 32 | 64 } = ty else {
            return self.fill_bytes(input, heap(), bytes, alignment_of(ty));
        };
        for element in &bytes.chunks(ty.size() as usize) {
            let value = self.sampler.any(number_of(ty)).to_le_bytes();
            element.zip(value).for_each(|(at, byte)| input.set_byte(heap(), at, byte));
        }
    }

    /// The pointers of a record lead to further records, while `objects` last.
    fn fill_object(&mut self, input: &mut Solution, address: u64, ty: &Type, objects: &mut u64) {
        let size = ty.size().clamp(FILLED_BYTES, LARGEST_RECORD);
        self.fill_elements(input, address..address + size, ty);
        let members = match ty {
            Type::Record(record) => {
                record.members().iter().map(|own| (own.offset, &own.ty)).collect()
            }
            _ => vec![(0, ty)],
        };
        for (offset, ty) in members.into_iter().filter(|member| member.0 < size) {
            let Some(pointee) = ty.pointee() else { continue };
            let mut next = 0;
            if *objects > 0 && self.sampler.random.u8(..6) > 0 {
                *objects -= 1;
                next = (address & !0xffff)
                    + ((MOST_LINKED_OBJECTS - *objects) << 16)
                    + (address & 0xffff);
                self.fill_object(input, next, pointee, objects);
            }
            (address + offset..)
                .zip(&next.to_le_bytes()[..ty.size() as usize])
                .for_each(|(at, &byte)| input.set_byte(heap(), at, byte));
        }
    }

    fn fill_global(&mut self, input: &mut Solution, global: &Global) {
        let (contents, object) = (contents_of(&global.object.name), &global.object);
        let Some(bytes) = global.bytes.clone() else {
            return self.fill_bytes(
                input,
                contents,
                0..FILLED_BYTES.min(object.bytes.end - object.bytes.start),
                4,
            );
        };
        let (symbol, ty) =
            (global.symbol(), self.pair.images[0].program.global(&object.name).map(|own| own.ty));
        let value = match ty.as_ref().map(|ty| (ty.pointee(), ty)) {
            _ if self.seed.is_multiple_of(5) && input.get(symbol).is_some() => return,
            Some((Some(pointee), _)) => {
                let address = self.place_in_window();
                self.fill_object(input, address, pointee, &mut { MOST_LINKED_OBJECTS });
                address
            }
            Some((_, ty)) if ty.is_scalar() => self.sampler.any(number_of(ty)),
            _ => self.sampler.any(Number::Integer(symbol.width())),
        };
        input.set(symbol, symbol.like(value.into()));
        bytes.zip(value.to_le_bytes()).for_each(|(at, byte)| input.set_byte(contents, at, byte));
    }
}
