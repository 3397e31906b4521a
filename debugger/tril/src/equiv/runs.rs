//! Running both sides on known inputs. Nothing is called a difference until it has been seen here.

use super::pair::Pair;
use crate::Input;
use crate::check::concrete::Caller;
use std::collections::BTreeMap;
use strata_base::{Control, Diagnostic};
use strata_machine::{Halt, Memory, Permissions, Region, Stop, Tick, Triggers};
use strata_program::{Argument, Type, format_scalar};
use strata_smt::Sampler;
use strata_smt::{Solution, Tape};
use strata_term::Term;

const MOST_INPUTS: usize = 256;
const ATTEMPTS: usize = 2048;
const LARGEST_BUFFER: u128 = 1 << 12;
/// How many bytes are made up behind a pointer into the heap.
const FILLED_BYTES: u64 = 64;
/// A fault this near the end of the stack says only that the stack was too small.
pub(super) const STACK_MARGIN: u64 = 1 << 16;
const ENVIRONMENT_CALL: u64 = 8;

/// How one side's run ended.
#[derive(Clone, Debug)]
pub(crate) enum Ending {
    /// With what its caller sees in registers, and the bytes outside the stack that have changed.
    Returned(Vec<(&'static str, Term)>, BTreeMap<u64, u8>),
    Trapped(String),
    /// It was still running, or had reached something that is not modelled.
    Open,
}

pub(crate) struct Difference {
    pub solution: Solution,
    pub input: Input,
    /// What each side does.
    pub outcomes: [String; 2],
    pub endings: [Ending; 2],
}

pub(super) enum Compared {
    /// If both return, with the number of instructions on the slower side.
    Same(Option<u64>),
    Different(Box<Difference>),
    Open,
}

pub(super) struct Runner<'a> {
    pair: &'a Pair<'a>,
    callers: [Caller; 2],
}

impl<'a> Runner<'a> {
    pub fn new(pair: &'a Pair<'a>) -> Result<Self, Diagnostic> {
        let caller = |side: usize| Caller::new(&pair.task.model, pair.layouts[side].clone());
        Ok(Self { pair, callers: [caller(0)?, caller(1)?] })
    }

    fn fill(&self, input: &Input, memory: &mut Memory) -> Option<()> {
        let heap = &self.pair.heap;
        memory.map(Region::ram(heap.start, heap.capacity, Permissions::RW, "[heap]"));
        for (index, argument) in input.arguments.iter().enumerate() {
            if let Argument::Buffer { bytes, .. } = argument
                && !bytes.is_empty()
            {
                let start = self.pair.task.layout.buffer_address(index);
                memory.map(Region::ram(start, bytes.len() as u64, Permissions::RW, "[buffer]"));
                memory.poke(start, bytes).ok()?;
            }
        }
        input.memory.iter().try_for_each(|(&address, &byte)| memory.poke(address, &[byte]).ok())
    }

    fn run(
        &mut self,
        side: usize,
        solution: &Solution,
        input: &Input,
        limit: u64,
        control: &Control,
    ) -> Ending {
        let arguments: Vec<_> =
            self.pair.arguments(side).iter().map(|&value| solution.evaluate(value)).collect();
        self.callers[side].enter(&arguments);
        let mut before = self.callers[side].machine.memory().clone();
        if self.fill(input, &mut before).is_none() {
            return Ending::Open;
        }
        let caller = &mut self.callers[side];
        caller.machine.memory_mut().restore(&before);
        let stop = caller.machine.run_to(Tick(limit), &Triggers::default(), control);
        let (machine, layout, model) = (&caller.machine, &caller.layout, &self.pair.task.model);
        if caller.has_returned() {
            let changes = machine.memory().differences(&before).into_iter();
            let changes = changes.filter(|(start, _)| !layout.stack.contains(start));
            let bytes = changes.flat_map(|(start, bytes)| (start..).zip(bytes));
            return Ending::Returned(
                self.pair.observed(side, |slot| machine.hart().term(slot)),
                bytes.collect(),
            );
        }
        let stack_pointer = model.slot("sp").map_or(0, |slot| machine.hart().get(slot));
        let is_artefact = stack_pointer.abs_diff(layout.stack.start) < STACK_MARGIN
            || layout.missing.iter().any(|(address, _)| *address == machine.pc());
        match stop {
            Stop::Halted(Halt::Trap(trap)) if trap.cause != ENVIRONMENT_CALL && !is_artefact => {
                let place = self.pair.sides[side].program.symbols.describe(machine.pc());
                let place = place.unwrap_or_else(|| format!("{:#x}", machine.pc()));
                Ending::Trapped(format!(
                    "traps at {place}, with cause {} and value {:#x}",
                    trap.cause, trap.value
                ))
            }
            _ => Ending::Open,
        }
    }

    /// Each side may run for `limit` instructions.
    pub fn compare(&mut self, solution: &Solution, limit: u64, control: &Control) -> Compared {
        let Some(input) = self.pair.input(solution) else { return Compared::Open };
        let compared = self.compare_on(solution, input, limit, control);
        // Made-up memory only clutters a counterexample that does not need it.
        if let Compared::Different(found) = &compared
            && !found.input.memory.is_empty()
        {
            let bare = Input { memory: BTreeMap::new(), ..found.input.clone() };
            if let simpler @ Compared::Different(_) =
                self.compare_on(solution, bare, limit, control)
            {
                return simpler;
            }
        }
        compared
    }

    fn compare_on(
        &mut self,
        solution: &Solution,
        input: Input,
        limit: u64,
        control: &Control,
    ) -> Compared {
        let left = self.run(0, solution, &input, limit, control);
        if matches!(left, Ending::Open) {
            return Compared::Open;
        }
        let endings = [left, self.run(1, solution, &input, limit, control)];
        let outcomes = match &endings {
            [Ending::Open, _] | [_, Ending::Open] => return Compared::Open,
            [Ending::Trapped(_), Ending::Trapped(_)] => None,
            [Ending::Returned(a, changed_a), Ending::Returned(b, changed_b)] => {
                match a.iter().zip(b).position(|(a, b)| a != b) {
                    Some(index) => Some([0, 1].map(|side| self.show(side, [a, b][side][index]))),
                    None => self.memory_differs([changed_a, changed_b]),
                }
            }
            _ => Some(endings.each_ref().map(|ending| match ending {
                Ending::Trapped(how) => how.clone(),
                _ => "returns".to_owned(),
            })),
        };
        match outcomes {
            Some(outcomes) => Compared::Different(Box::new(Difference {
                solution: solution.clone(),
                input,
                outcomes,
                endings,
            })),
            None => {
                let longer = self.callers.iter().map(|caller| caller.machine.tick().0).max();
                Compared::Same(longer.filter(|_| self.callers[0].has_returned()))
            }
        }
    }

    fn show(&self, side: usize, (name, value): (&str, Term)) -> String {
        let (ty, bits) =
            (&self.pair.layouts[side].signature.result, value.as_constant().unwrap_or_default());
        let is_extended = |(width, signed): (u32, bool)| {
            width >= value.width()
                || value.truncate(width).resize(value.width(), signed || width == 32) == value
        };
        match ty.integer() {
            _ if name != "the result" => format!("leaves {bits:#x} in {name}"),
            _ if value.width() > 64 || !ty.is_scalar() => format!("returns {bits:#x}"),
            Some(integer) if !is_extended(integer) => {
                format!("returns {bits:#x}, which is not an {ty} extended as the psABI says")
            }
            _ => format!("returns {} ({bits:#x})", format_scalar(ty, bits as u64)),
        }
    }

    fn memory_differs(&self, changed: [&BTreeMap<u64, u8>; 2]) -> Option<[String; 2]> {
        let areas = self.pair.areas();
        let differs = |side: usize, address: u64| {
            let (other, name) = match areas.iter().any(|area| area.contains(address)) {
                true => (address, format!("the byte at {address:#x}")),
                false => self.pair.counterpart(side, address)?,
            };
            let byte = |own: usize| {
                self.callers[own]
                    .machine
                    .memory()
                    .peek_value(if own == side { address } else { other }, 1)
                    .ok()
            };
            let bytes = [byte(0)?, byte(1)?];
            (bytes[0] != bytes[1]).then(|| bytes.map(|byte| format!("leaves {byte:#x} in {name}")))
        };
        (0..2).find_map(|side| changed[side].keys().find_map(|&address| differs(side, address)))
    }
}

/// Edge and random inputs that meet the precondition. `known` is one that does.
pub(super) fn inputs(pair: &Pair, known: &Solution, landmarks: Vec<u64>) -> Vec<Solution> {
    let scalars: Vec<_> = pair.task.scalars().collect();
    let types: Vec<Type> = scalars.iter().map(|input| input.ty.clone()).collect();
    let numbers: Vec<_> = types.iter().map(strata_algebraic::number_of).collect();
    let symbols: Vec<Term> = scalars.iter().flat_map(|input| input.value.leaves()).collect();
    let (areas, requires) = (pair.areas(), Tape::new(&[pair.requires]));
    let (mut values, mut edges) = (
        Sampler::new(1, landmarks.into_iter().map(u64::cast_signed)),
        Sampler::edge_cases(&numbers).into_iter(),
    );
    let (mut found, mut seen) = (vec![known.clone()], rustc_hash::FxHashSet::default());
    for seed in 0..ATTEMPTS as u64 {
        // Changing part of an input that met the precondition has a fair chance to meet it again.
        let mut input = found[values.random.usize(..found.len())].clone();
        let (edge, mut key, mut has_memory) = (edges.next(), Vec::new(), areas.len() > 1);
        for (index, (&symbol, ty)) in symbols.iter().zip(&types).enumerate() {
            let mut value =
                edge.as_ref().map_or_else(|| values.any(numbers[index]), |edge| edge[index]);
            if edge.is_none() && seed % 2 == 1 && values.random.bool() {
                value = input.value(symbol) as u64;
            } else if ty.pointee().is_some() && seed % 8 != 7 {
                let offset = pair.heap.capacity / 2
                    + 8 * values.random.u64(..4)
                    + (values.random.u64(..2) << 12);
                (offset..offset + FILLED_BYTES).for_each(|at| {
                    input.set_byte(pair.heap.contents, at, Sampler::byte(seed, at, 8))
                });
                (value, has_memory) = (pair.heap.start + offset, true);
            }
            input.set(symbol, symbol.like(value.into()));
            key.push(value);
        }
        key.extend(has_memory.then_some(seed));
        let sizes: Vec<u128> = areas[1..].iter().map(|area| input.value(area.size)).collect();
        if sizes.iter().any(|&size| size > LARGEST_BUFFER) {
            continue;
        }
        for (area, size) in areas[1..].iter().zip(sizes).filter(|_| seed % 4 != 3) {
            (0..size as u64).for_each(|at| {
                input.set_byte(area.contents, at, Sampler::byte(seed, area.start + at, 8))
            });
        }
        if requires.run(&mut &input)[0].holds() && seen.insert(key) {
            found.push(input);
        }
        if found.len() > MOST_INPUTS {
            break;
        }
    }
    found
}
