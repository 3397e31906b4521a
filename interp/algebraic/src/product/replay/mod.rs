//! Running both sides on the concrete machine. Nothing is called a difference until it is seen here.
//!
//! An outside function is a stand-in that changes no memory and returns what the input says.

mod contrast;
mod start;

use super::image::Pointee;
use super::library;
use super::pair::Pair;
use super::sides::Sides;
use super::world::{FAILURES, answers, extended};
use crate::ProveError;
use crate::caller::Caller;
use start::Start;
use std::collections::BTreeMap;
use strata_base::Control;
use strata_machine::{Breakpoint, Halt, Memory, Stop, Tick, Triggers};
use strata_program::{Argument, Outside, Type};
use strata_smt::{Solution, Tape};
use strata_term::Term;

/// A fault this near the end of the stack, or past it, says only that the stack was too small.
const STACK_MARGIN: u64 = 1 << 16;
const LARGEST_FRAME: u64 = 1 << 30;
const ILLEGAL_INSTRUCTION: u64 = 2;
const MOST_EVENTS: usize = 200;

/// A word that someone else can see, with what it points to if that is the side's own.
#[derive(Clone, Debug)]
struct Word {
    bits: u64,
    is_own: bool,
    /// Whether its type says that it is a pointer.
    is_pointer: bool,
    pointee: Option<Pointee>,
}

#[derive(Clone, Debug)]
enum Event {
    Call { name: String, arguments: Vec<Word>, answer: Option<u64> },
    Fence(String),
}

#[derive(Clone, Debug)]
enum End {
    Returned,
    /// With how.
    Stopped(String),
    /// It has had too many events to go on.
    Cut,
}

struct Run {
    /// Each with the words behind pointers that have changed by then.
    events: Vec<(Event, BTreeMap<u64, Word>)>,
    end: End,
    /// The bytes outside the side's own frames that have changed.
    changed: BTreeMap<u64, u8>,
}

/// An input on which the two sides were run, and differed.
pub struct Difference {
    pub names: Vec<String>,
    pub arguments: Vec<Argument>,
    /// The bytes behind pointers that have no buffer, where they are not zero.
    pub memory: BTreeMap<u64, u8>,
    /// What else the runs need, such as the values of globals and the results of outside calls.
    pub circumstances: Vec<(String, String)>,
    /// What each side does.
    pub outcomes: [String; 2],
    pub solution: Solution,
    /// If the right side returns: its result, and the bytes that it has changed.
    pub right_returns: Option<(Option<Term>, BTreeMap<u64, u8>)>,
}

pub enum Compared {
    /// With whether both return.
    Same(bool),
    Different(Box<Difference>),
    Open,
}

pub struct Replayer<'a> {
    pair: &'a Pair,
    sides: Option<&'a Sides>,
    callers: [Caller; 2],
    triggers: [Triggers; 2],
    requires: Tape,
}

impl<'a> Replayer<'a> {
    /// Without `sides`, globals stay as the files have them and fences go unseen.
    pub fn new(pair: &'a Pair, sides: Option<&'a Sides>) -> Result<Self, ProveError> {
        let caller = |side: usize| Caller::new(pair.model(), pair.images[side].layout.clone());
        let triggers = [0, 1].map(|side| {
            let image = &pair.images[side];
            let fences =
                sides.into_iter().flat_map(|own| own.lifted[side].findings.fences.keys().copied());
            let failures =
                FAILURES.iter().filter_map(|name| image.program.symbols.address_of(name));
            let all =
                image.layout.outside.iter().map(|own| own.address).chain(fences).chain(failures);
            let breakpoints = all.map(|address| Breakpoint { address, condition: None }).collect();
            Triggers { breakpoints, ..Triggers::default() }
        });
        Ok(Self {
            pair,
            sides,
            callers: [caller(0)?, caller(1)?],
            triggers,
            requires: Tape::new(&[pair.requires]),
        })
    }

    /// Each side may run for `limit` instructions.
    pub fn compare(&mut self, solution: &Solution, limit: u64, control: &Control) -> Compared {
        let Some(mut start) = self.start(solution) else { return Compared::Open };
        let mut compared = self.compare_from(&start, solution, limit, control);
        if matches!(compared, Compared::Different(_)) {
            for simplify in start.simplifications(self.pair) {
                let mut simpler = start.clone();
                simplify(&mut simpler);
                if let found @ Compared::Different(_) =
                    self.compare_from(&simpler, solution, limit, control)
                {
                    (compared, start) = (found, simpler);
                }
            }
        }
        compared
    }

    fn compare_from(
        &mut self,
        start: &Start,
        solution: &Solution,
        limit: u64,
        control: &Control,
    ) -> Compared {
        let mut run = |side| self.run(side, start, solution, limit, control);
        let Some(runs) = run(0).and_then(|left| Some([left, run(1)?])) else {
            return Compared::Open;
        };
        let outcomes = match self.contrast(&runs) {
            Ok(Some(outcomes)) => outcomes,
            Ok(None) => return Compared::Same(matches!(runs[0].end, End::Returned)),
            Err(contrast::Doubtful) => return Compared::Open,
        };
        let mut found = self.difference(start, solution, outcomes);
        let longer = &runs[usize::from(runs[1].events.len() > runs[0].events.len())];
        for (number, (event, _)) in (1..).zip(&longer.events) {
            if let Event::Call { name, answer: Some(answer), .. } = event {
                let name = format!("the result of call {number}, of {name}");
                found.circumstances.push((name, format!("{answer:#x}")));
            }
        }
        let [_, right] = runs;
        found.right_returns =
            matches!(right.end, End::Returned).then(|| (self.result(1), right.changed));
        Compared::Different(found)
    }

    fn difference(
        &self,
        start: &Start,
        solution: &Solution,
        outcomes: [String; 2],
    ) -> Box<Difference> {
        let pair = self.pair;
        Box::new(Difference {
            names: pair.inputs.iter().map(|input| input.name.clone()).collect(),
            arguments: pair
                .inputs
                .iter()
                .map(|input| start.argument(pair, input, solution))
                .collect(),
            memory: start.memory.clone(),
            circumstances: start.circumstances(pair),
            outcomes,
            solution: solution.clone(),
            right_returns: None,
        })
    }

    fn start(&self, solution: &Solution) -> Option<Start> {
        let globals = self.sides.map_or(&[][..], |sides| &sides.globals);
        Start::new(self.pair, globals, solution)
            .filter(|_| self.pair.admits(&self.requires, solution))
    }

    /// For each side, whether it returns within `limit` instructions.
    pub fn returns(
        &mut self,
        solution: &Solution,
        limit: u64,
        control: &Control,
    ) -> Option<[bool; 2]> {
        let start = self.start(solution)?;
        Some([0, 1].map(|side| {
            self.run(side, &start, solution, limit, control)
                .is_some_and(|run| matches!(run.end, End::Returned))
        }))
    }

    /// A difference that has been proved, since no run can show it.
    pub fn proved_difference(
        &self,
        solution: &Solution,
        outcomes: [String; 2],
    ) -> Option<Box<Difference>> {
        Some(self.difference(&self.start(solution)?, solution, outcomes))
    }

    fn register(&self, side: usize, name: &str) -> Term {
        let slot = self.pair.model().slot(name);
        slot.map_or(Term::word(0), |slot| self.callers[side].machine.hart().term(slot))
    }

    fn result(&self, side: usize) -> Option<Term> {
        self.pair.result(side, |name| self.register(side, name))
    }

    fn word(&self, side: usize, bits: u64) -> Word {
        let image = &self.pair.images[side];
        Word { bits, is_own: image.contains(bits), is_pointer: false, pointee: image.pointee(bits) }
    }

    /// The aligned word that holds a byte.
    fn word_at(&self, side: usize, address: u64) -> Word {
        let (size, memory) =
            (u64::from(self.pair.model().xlen() / 8), self.callers[side].machine.memory());
        let byte = |at| memory.peek_value(address / size * size + at, 1).unwrap_or(0);
        self.word(side, (0..size).rev().fold(0, |word, at| word << 8 | byte(at)))
    }

    fn changes(&self, side: usize, before: &Memory) -> impl Iterator<Item = (u64, u8)> {
        let changes = self.callers[side].machine.memory().differences(before).into_iter();
        let bytes = changes.flat_map(|(start, bytes)| (start..).zip(bytes));
        bytes.filter(move |(address, _)| !self.pair.images[side].is_in_own_frames(*address))
    }

    /// `None` if it is still running, or has reached something that is not modelled.
    fn run(
        &mut self,
        side: usize,
        start: &Start,
        solution: &Solution,
        limit: u64,
        control: &Control,
    ) -> Option<Run> {
        let (pair, image) = (self.pair, &self.pair.images[side]);
        let arguments: Vec<_> =
            pair.arguments(side).iter().map(|&value| solution.evaluate(value)).collect();
        self.callers[side].enter(&arguments);
        let mut before = self.callers[side].machine.memory().clone();
        start.set_up(pair, side, self.sides.is_some_and(|own| own.reads_words), &mut before)?;
        self.callers[side].machine.memory_mut().restore(&before);
        let mut events = Vec::new();
        let end = loop {
            let pc = self.callers[side].machine.pc();
            let outside = image.layout.outside_at(pc).filter(|outside| outside.address == pc);
            let is_here = |name: &&&str| {
                outside.map_or(image.program.symbols.address_of(name) == Some(pc), |own| {
                    own.name == **name
                })
            };
            if let Some(name) = FAILURES.iter().find(is_here) {
                break End::Stopped(format!("calls `{name}`"));
            }
            let fence = self.sides.and_then(|sides| sides.lifted[side].findings.fences.get(&pc));
            if outside.is_some() || fence.is_some() {
                if events.len() == MOST_EVENTS {
                    break End::Cut;
                }
                let has_pointers = self.sides.is_none_or(|own| {
                    own.lifted.iter().any(|own| !own.findings.addresses.is_empty())
                });
                let changes =
                    has_pointers.then(|| self.changes(side, &before)).into_iter().flatten();
                let shared = changes.filter(|(address, _)| !image.contains(*address));
                let memory =
                    shared.map(|(address, _)| (address, self.word_at(side, address))).collect();
                let answer =
                    solution.value(answers().read(Term::word(8 * events.len() as u64), 8)) as u64;
                let Some(outside) = outside else {
                    events.push((Event::Fence(fence?.clone()), memory));
                    match self.run_on(side, limit, control)? {
                        Some(end) => break end,
                        None => continue,
                    }
                };
                let (event, returns) = self.stand_in(side, outside, answer)?;
                events.push((event, memory));
                if !returns {
                    break End::Stopped(format!("ends in `{}`", outside.name));
                }
            } else if let Some(end) = self.run_on(side, limit, control)? {
                break end;
            }
        };
        Some(Run { events, end, changed: self.changes(side, &before).collect() })
    }

    /// Runs to the next breakpoint, or gives the end.
    fn run_on(&mut self, side: usize, limit: u64, control: &Control) -> Option<Option<End>> {
        let (caller, image) = (&mut self.callers[side], &self.pair.images[side]);
        let stop = caller.machine.run_to(Tick(limit), &self.triggers[side], control);
        let (pc, bottom) = (caller.machine.pc(), image.layout.stack.start);
        let trap = match stop {
            _ if caller.has_returned() => return Some(Some(End::Returned)),
            Stop::Breakpoint { .. } => return Some(None),
            Stop::Halted(Halt::Trap(trap)) if trap.cause != strata_isa::abi::cause::USER_CALL => {
                trap
            }
            _ => return None,
        };
        let word =
            image.read(pc, 4).or(image.read(pc, 2)).filter(|_| trap.cause == ILLEGAL_INSTRUCTION);
        let is_lacking = word.is_some_and(|word| self.pair.model().lacks(word as u32).is_some());
        let is_out_of_stack = (bottom.saturating_sub(LARGEST_FRAME)..bottom + STACK_MARGIN)
            .contains(&self.register(side, "sp").as_u64()?);
        let place = image.program.symbols.describe(pc).unwrap_or_else(|| format!("{pc:#x}"));
        let how =
            format!("traps at {place}, with cause {} and value {:#x}", trap.cause, trap.value);
        // A made-up pointer to a function has no function behind it.
        let has_left = !image.contains(pc);
        (!is_lacking && !is_out_of_stack && !has_left).then_some(Some(End::Stopped(how)))
    }

    /// Does what an outside function might, and gives whether it returns.
    fn stand_in(&mut self, side: usize, outside: &Outside, answer: u64) -> Option<(Event, bool)> {
        let (model, image) = (self.pair.model(), &self.pair.images[side]);
        strata_symbolic::irregularity(&outside.name).is_none().then_some(())?;
        let declaration = library::declaration(&image.program, &outside.name);
        let signature = declaration.as_ref().map(|own| &own.signature);
        let (mut arguments, mut used) = (Vec::new(), [0, 0]);
        for ty in signature.into_iter().flat_map(|own| &own.parameters).map(|own| &own.ty) {
            let is_float =
                matches!(ty, Type::Float { bits } if *bits <= image.program.float_abi.bits());
            let number = &mut used[usize::from(is_float)];
            (ty.is_scalar() && ty.bits() <= model.xlen() || is_float).then_some(())?;
            let value =
                self.register(side, &format!("{}a{number}", if is_float { "f" } else { "" }));
            let word = self.word(side, value.truncate(ty.bits()).as_u64().filter(|_| *number < 8)?);
            arguments.push(Word { is_pointer: ty.pointee().is_some(), ..word });
            *number += 1;
        }
        // What it would write through a pointer into the frame is not known.
        let mut passed =
            (0..8).filter_map(|number| self.register(side, &format!("a{number}")).as_u64());
        let counted =
            if declaration.as_ref().is_some_and(|own| !own.is_variadic) { used[0] } else { 8 };
        (!passed.by_ref().take(counted).any(|word| image.is_in_own_frames(word))).then_some(())?;
        let result = signature.map_or(Type::signed(model.xlen()), |own| own.result.clone());
        (result.is_scalar() || result == Type::Void).then_some(())?;
        let (back, whole) =
            (self.register(side, "ra").as_u64()?, Term::word(answer).truncate(model.xlen()));
        let is_float =
            matches!(result, Type::Float { bits } if bits <= image.program.float_abi.bits());
        let (name, value) = match result {
            Type::Float { bits: 32 } if is_float => ("fa0", answer | u64::MAX << 32),
            _ if is_float => ("fa0", answer),
            _ => ("a0", extended(whole, &result).as_u64()?),
        };
        let (slot, returns) =
            (model.slot(name)?, declaration.as_ref().is_none_or(|own| own.returns));
        // With no declaration, a call at the very end of a function may be one that never returns.
        let is_last =
            image.program.symbols.at(back - 1).is_some_and(|(own, offset)| offset + 1 == own.size);
        (!is_last || !returns).then_some(())?;
        let hart = self.callers[side].machine.hart_mut();
        hart.set(slot, strata_program::low_bits(value, model.slot_info(slot).width));
        hart.set(model.pc(), back);
        let answer = (result != Type::Void).then_some(value);
        Some((Event::Call { name: outside.name.clone(), arguments, answer }, returns))
    }
}
