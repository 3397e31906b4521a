//! Inputs that meet the precondition, and the states that short runs on them pass through.

use crate::ml::{Block, BlockId, Ml};
use crate::run::{Event, Interpreter, Scene};
use crate::task::{Buffer, Task};
use std::collections::BTreeSet;
use std::ops::Range;
use strata_program::Type;
use strata_smt::{Number, Sampler, Solution, Solver, Tape};
use strata_symbolic::is_shift_symbol;
use strata_term::{Op, Term, post_order};

const INPUTS: usize = 48;
const ATTEMPTS: usize = 1500;
const FILLED_BYTES: u64 = 256;
/// A run may evaluate this many operations, and so many more for each one in the program.
const WORK_PER_RUN: usize = 4000;
const WORK_PER_OPERATION: usize = 30;

/// The kind of number to sample for a value of this type.
pub fn number_of(ty: &Type) -> Number {
    if let Type::Float { bits } = *ty { Number::Float(bits) } else { Number::Integer(ty.bits()) }
}

/// The signed values of the constants that the terms compare with, and their neighbours.
pub fn landmarks(terms: impl IntoIterator<Item = Term>) -> BTreeSet<i64> {
    let comparisons = post_order(terms)
        .into_iter()
        .filter(|part| matches!(part.op(), Op::Equal | Op::ULess | Op::SLess));
    let mut found = BTreeSet::from([-1, 0, 1]);
    for comparison in comparisons {
        let (a, b) = (comparison.args()[0], comparison.args()[1]);
        if comparison.leaves().into_iter().any(is_shift_symbol) {
            continue;
        }
        for (limit, other) in
            [(a, b), (b, a)].into_iter().filter(|pair| pair.0.is_constant() && pair.0.width() <= 64)
        {
            let shifted = limit.sub(limit.like(other.base_and_offset().1));
            for value in [limit, shifted].iter().filter_map(|term| term.as_signed()) {
                found.extend([-1, 0, 1].map(|by| (value as i64).wrapping_add(by)));
            }
        }
    }
    found
}

pub fn landmarks_of(task: &Task, ml: &Ml) -> BTreeSet<i64> {
    landmarks(ml.blocks.iter().flat_map(Block::terms).chain([task.requires]))
}

/// The greatest magnitude among an input's numbers.
pub fn magnitude(task: &Task, input: &Solution) -> u128 {
    let integers = task.scalars().filter_map(|scalar| input.evaluate(scalar.value).as_signed());
    integers.map(i128::unsigned_abs).max().unwrap_or(0)
}

/// Every number lies within `limit` of zero, and no buffer is much larger.
pub fn within(task: &Task, limit: u64) -> Term {
    let integers = task
        .scalars()
        .filter(|scalar| scalar.ty.integer().is_some())
        .map(|scalar| scalar.value.resize(64, true));
    let near =
        integers.map(|value| Term::word(limit).neg().sle(value).and(value.sle(Term::word(limit))));
    Term::all(near).and(task.buffers_within(16 * limit))
}

/// An input in the thick of things: small and positive where that is allowed.
pub fn typical(task: &Task, solver: &mut Solver) -> Solution {
    let (mut wishes, mut best) = (vec![task.requires], task.start.witness().clone());
    for (scalar, least) in
        task.scalars().filter(|scalar| scalar.value.width() > 4).zip((2..6).cycle())
    {
        let value = scalar.value;
        wishes.push(value.like(least).ule(value).and(value.ule(value.like(least + 4))));
        match solver.solve(&wishes) {
            Ok(Some(found)) => best = found,
            _ => drop(wishes.pop()),
        }
    }
    best
}

/// Varied inputs, smallest first. The same task always gets the same ones.
pub fn inputs(task: &Task, typical: &Solution, landmarks: &BTreeSet<i64>) -> Vec<Solution> {
    let mut sampler = Sampler::new(1, landmarks.iter().copied());
    let symbols: Vec<Term> = task.scalars().flat_map(|scalar| scalar.value.leaves()).collect();
    let requires = Tape::new(&[task.requires]);
    let key = |input: &Solution| task.fingerprint(input);
    let mut found = vec![typical.clone(), task.start.witness().clone()];
    let mut keys: Vec<_> = found.iter().map(key).collect();
    for attempt in 0..ATTEMPTS {
        let mut input = found[sampler.random.usize(..found.len())].clone();
        for &symbol in &symbols {
            if sampler.random.u8(..6) != 0 {
                input.set(symbol, symbol.like(sampler.any(Number::Integer(symbol.width())).into()));
            }
        }
        if attempt % 4 != 2 {
            fill_memory(task, &mut input, &mut sampler, attempt as u64);
        }
        let is_small = task.buffers.iter().all(|buffer| input.value(buffer.area.size) <= 1 << 16);
        if is_small && requires.run(&mut &input)[0].holds() && !keys.contains(&key(&input)) {
            keys.push(key(&input));
            found.push(input);
        }
        if found.len() == INPUTS {
            break;
        }
    }
    found.sort_by_cached_key(|input| magnitude(task, input));
    found
}

/// Fills the first bytes of the buffers, of the arrays among the globals and of what stubs give, and
/// moves the buffers a little.
fn fill_memory(task: &Task, input: &mut Solution, sampler: &mut Sampler, seed: u64) {
    let element = |buffer: &Buffer| buffer.element.as_ref().map_or(1, |ty| ty.size().clamp(1, 8));
    let buffers = task
        .buffers
        .iter()
        .map(|it| (it.area.contents, input.value(it.area.size) as u64, element(it)));
    let globals =
        task.start.memory.globals().iter().filter(|global| task.mentions(global.contents));
    let results = task.results().into_iter().filter(|result| result.is_memory());
    let arrays: Vec<_> = buffers
        .chain(globals.map(|global| (global.contents, global.capacity, 4 << (seed / 2 % 2))))
        .chain(results.map(|results| (results, FILLED_BYTES, 8)))
        .collect();
    // A precondition may fix some bytes, or want all to be positive, alike or in order.
    let (keeps_witness, style) = (sampler.random.bool(), sampler.random.u8(..12));
    for (index, (array, size, element)) in (0..).zip(arrays) {
        let mut previous = sampler.random.u8(..3);
        for at in 0..FILLED_BYTES.min(size) {
            let byte = match style {
                0..=2 if at % element != 0 => 0,
                0 => sampler.random.u8(1..10),
                1 => sampler.random.u8(..2),
                2 => {
                    previous = previous.saturating_add(sampler.random.u8(..3));
                    previous
                }
                _ => Sampler::byte(seed, index * FILLED_BYTES + at, element),
            };
            let fixed = task.start.witness().get_byte(array, at).filter(|_| keeps_witness);
            input.set_byte(array, at, fixed.unwrap_or(byte));
        }
    }
    for shift in task
        .buffers
        .iter()
        .flat_map(|buffer| buffer.area.shift.leaves())
        .filter(|&shift| task.mentions(shift))
    {
        input.set(shift, shift.like(sampler.random.u128(..16)));
    }
}

#[derive(Default)]
pub struct Samples {
    /// For each block, states on arrival.
    pub arrivals: Vec<Vec<Scene>>,
    /// For each block, states in which it has been run to its end.
    pub completions: Vec<Vec<Scene>>,
    /// For each procedure.
    pub returns: Vec<Vec<Scene>>,
    /// Inputs that broke the postcondition or a check.
    pub suspects: Vec<Solution>,
    pub unfinished: Vec<Solution>,
    pub has_returned: bool,
    /// Cells that a computed access touched.
    pub shared: Vec<Range<u64>>,
}

pub fn observe(task: &Task, ml: &Ml, inputs: &[Solution]) -> Samples {
    let (mut samples, mut interpreter) = (Samples::new(ml), Interpreter::new(task, ml));
    for input in inputs {
        samples.run(task, ml, &mut interpreter, 0, Scene::new(input.clone()));
    }
    samples
}

impl Samples {
    pub fn new(ml: &Ml) -> Self {
        let per_block = vec![Vec::new(); ml.blocks.len()];
        let returns = vec![Vec::new(); ml.procedures.len()];
        Self { arrivals: per_block.clone(), completions: per_block, returns, ..Self::default() }
    }

    /// The states seen at each site.
    pub fn by_site(&self) -> impl Iterator<Item = &Vec<Scene>> {
        self.arrivals.iter().chain(&self.returns)
    }

    /// Adds the states of a short run from the start of a block.
    pub fn run(
        &mut self,
        task: &Task,
        ml: &Ml,
        interpreter: &mut Interpreter,
        from: BlockId,
        scene: Scene,
    ) {
        let input = &*scene.input.clone();
        let mut visits = vec![[0u32; 3]; ml.blocks.len()];
        let mut keep = |into: &mut Vec<Scene>, index: usize, kind: usize, scene: &Scene| {
            visits[index][kind] += 1;
            if visits[index][kind] < 6 || visits[index][kind].is_power_of_two() {
                into.push(scene.clone());
            }
        };
        interpreter.start_at(from, scene);
        let mut event = Event::Entered;
        let allowed = WORK_PER_RUN + WORK_PER_OPERATION * interpreter.size().min(WORK_PER_RUN);
        while interpreter.work < allowed {
            let Some(frame) = interpreter.stack.last() else { return };
            match event {
                Event::Entered => {
                    keep(&mut self.arrivals[frame.block], frame.block, 0, &frame.scene)
                }
                Event::Resumed => {}
                Event::Finished(true) | Event::Exited | Event::Stuck => return,
                Event::Finished(false) => return self.suspects.push(input.clone()),
                Event::Failed(check) => {
                    let Some((address, size)) = ml.blocks[frame.block].checks[check].stray else {
                        return self.suspects.push(input.clone());
                    };
                    let address = frame
                        .scene
                        .evaluate(task, ml, &Tape::new(&[address]))
                        .and_then(|value| value[0].term().as_u64());
                    return self.shared.extend(
                        address.map(|address| address..address.saturating_add(size.into())),
                    );
                }
            }
            event = interpreter.step();
            self.has_returned |= matches!(event, Event::Finished(_));
            if let Some((block, scene)) = &interpreter.completed {
                let goes_on = event == Event::Entered
                    && interpreter.stack.last().is_some_and(|frame| frame.block == *block);
                keep(&mut self.completions[*block], *block, 1, scene);
                // The last round of a loop is where its bounds are tight.
                if !goes_on && self.arrivals[*block].len() < 16 * INPUTS {
                    self.arrivals[*block].push(scene.clone());
                }
            }
            if let Some((procedure, scene)) = &interpreter.returned {
                keep(&mut self.returns[*procedure], *procedure, 2, scene);
            }
        }
        self.unfinished.push(input.clone());
    }
}
