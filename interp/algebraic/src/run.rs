//! The interpreter of the core ML, on known values.

use crate::ml::{BlockId, MAIN, Ml, ProcedureId};
use crate::task::Task;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use strata_smt::{Datum, Solution, Tape, Valuation};
use strata_term::{Term, TermMap};

/// The values of a block's symbols.
#[derive(Clone)]
pub struct Scene {
    pub input: Rc<Solution>,
    values: TermMap<Datum>,
}

impl Scene {
    pub fn new(input: Solution) -> Self {
        Self { input: Rc::new(input), values: TermMap::default() }
    }

    pub fn bind(&mut self, symbols: impl IntoIterator<Item = Term>, values: Vec<Datum>) {
        self.values.extend(symbols.into_iter().zip(values));
    }

    /// `None` if a reflected function takes too long.
    pub fn evaluate(&self, task: &Task, ml: &Ml, tape: &Tape) -> Option<Vec<Datum>> {
        let mut reading = Reading { scene: self, task, ml, is_complete: true };
        Some(tape.run(&mut reading)).filter(|_| reading.is_complete)
    }
}

struct Reading<'a> {
    scene: &'a Scene,
    task: &'a Task,
    ml: &'a Ml,
    is_complete: bool,
}

impl Valuation for Reading<'_> {
    fn open(&mut self, term: Term, arguments: &[Term]) -> Datum {
        if arguments.is_empty() {
            return self
                .scene
                .values
                .get(&term)
                .cloned()
                .unwrap_or_else(|| (&*self.scene.input).open(term, &[]));
        }
        let is_small = arguments
            .iter()
            .all(|argument| argument.as_signed().is_some_and(|value| value.abs() < 1 << 12));
        let value =
            is_small.then(|| self.task.definitions.value(term.with_args(arguments))).flatten();
        self.is_complete &= value.is_some();
        value.map_or_else(|| Datum::blank(term), Datum::Bits)
    }

    fn byte(&mut self, base: Term, index: u64) -> u8 {
        match self.ml.arenas.iter().find(|arena| arena.is_known && arena.contents == base) {
            Some(arena) => {
                let byte = self.task.start.memory.load(arena.bytes.start.wrapping_add(index), 1);
                byte.map_or(0, |byte| self.scene.input.value(byte) as u8)
            }
            None => self.scene.input.get_byte(base, index).unwrap_or_default(),
        }
    }
}

/// What one step did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The present block has just been called, or jumped to.
    Entered,
    /// The caller's block is present again.
    Resumed,
    /// With whether the postcondition holds.
    Finished(bool),
    /// The program has ended without a return.
    Exited,
    /// The present block's check of this index fails.
    Failed(usize),
    /// The run cannot be evaluated.
    Stuck,
}

pub struct Frame {
    pub block: BlockId,
    pub scene: Scene,
    next_call: usize,
    /// Set if its results are to be remembered.
    call: Option<KnownCall>,
}

type KnownCall = (ProcedureId, Vec<Term>);

/// The results of finished calls. They hold for every input only if no procedure mentions one.
pub type Remembered = FxHashMap<KnownCall, Vec<Datum>>;

const MOST_REMEMBERED_CALLS: usize = 1 << 20;

/// For each call its condition and arguments; then the checks, and each exit with its arguments.
struct Tapes {
    calls: Vec<Tape>,
    rest: Tape,
}

pub struct Interpreter<'a> {
    task: &'a Task,
    ml: &'a Ml,
    tapes: Vec<Tapes>,
    /// Set if each call is to be run only once.
    pub remembered: Option<Remembered>,
    pub stack: Vec<Frame>,
    /// The operations evaluated since the start.
    pub work: usize,
    /// The block that the last step completed, with the results of its calls.
    pub completed: Option<(BlockId, Scene)>,
    /// The procedure that the last step returned from, with its results.
    pub returned: Option<(ProcedureId, Scene)>,
}

impl<'a> Interpreter<'a> {
    pub fn new(task: &'a Task, ml: &'a Ml) -> Self {
        let tapes = ml.blocks.iter().map(|block| {
            let calls = block
                .calls
                .iter()
                .map(|call| Tape::new(&[&[call.when], &call.arguments[..]].concat()))
                .collect();
            let exits = block
                .exits
                .iter()
                .flat_map(|exit| [exit.when].into_iter().chain(exit.arguments.iter().copied()));
            Tapes {
                calls,
                rest: Tape::new(
                    &block.checks.iter().map(|check| check.fails).chain(exits).collect::<Vec<_>>(),
                ),
            }
        });
        Self {
            task,
            ml,
            tapes: tapes.collect(),
            remembered: None,
            stack: Vec::new(),
            work: 0,
            completed: None,
            returned: None,
        }
    }

    /// The operations in the whole program.
    pub fn size(&self) -> usize {
        self.tapes
            .iter()
            .flat_map(|block| block.calls.iter().chain([&block.rest]))
            .map(Tape::cost)
            .sum()
    }

    pub fn start(&mut self, input: &Solution) {
        self.start_at(0, Scene::new(input.clone()));
    }

    pub fn start_at(&mut self, block: BlockId, scene: Scene) {
        self.stack = vec![Frame { block, scene, next_call: 0, call: None }];
        self.work = 0;
    }

    /// Runs the present block up to its next call or its exit.
    pub fn step(&mut self) -> Event {
        (self.completed, self.returned) = (None, None);
        self.try_step().unwrap_or(Event::Stuck)
    }

    fn try_step(&mut self) -> Option<Event> {
        let (task, ml) = (self.task, self.ml);
        let frame = self.stack.last_mut()?;
        let (block, tapes) = (&ml.blocks[frame.block], &self.tapes[frame.block]);
        while let Some((call, tape)) = block.calls.iter().zip(&tapes.calls).nth(frame.next_call) {
            frame.next_call += 1;
            self.work += tape.cost() + 1;
            let mut values = frame.scene.evaluate(task, ml, tape)?;
            if !values.remove(0).holds() {
                continue;
            }
            let known = (self.remembered.is_some()
                && values.iter().all(|v| v.term().is_constant()))
            .then(|| (call.callee, values.iter().map(Datum::term).collect()));
            if let Some(results) = known.as_ref().and_then(|key| self.remembered.as_ref()?.get(key))
            {
                frame.scene.bind(call.results.iter().copied(), results.clone());
                continue;
            }
            let mut scene = Scene { input: frame.scene.input.clone(), values: TermMap::default() };
            scene.bind(ml.entry_of(call.callee).symbols(), values);
            let block = ml.procedures[call.callee].entry;
            self.stack.push(Frame { block, scene, next_call: 0, call: known });
            return Some(Event::Entered);
        }
        self.work += tapes.rest.cost() + 1;
        let mut values = frame.scene.evaluate(task, ml, &tapes.rest)?.into_iter();
        if let Some(check) =
            values.by_ref().take(block.checks.len()).position(|fails| fails.holds())
        {
            return Some(Event::Failed(check));
        }
        let taken = block.exits.iter().find_map(|exit| {
            let (taken, arguments) = (
                values.next()?.holds(),
                values.by_ref().take(exit.arguments.len()).collect::<Vec<_>>(),
            );
            taken.then_some((exit, arguments))
        });
        let Some((exit, arguments)) = taken else {
            return ml.can_exit.then_some(Event::Exited);
        };
        self.completed = Some((frame.block, frame.scene.clone()));
        if let Some(next) = exit.to {
            frame.scene.bind(ml.blocks[next].symbols(), arguments);
            (frame.block, frame.next_call) = (next, 0);
            return Some(Event::Entered);
        } else if block.procedure == MAIN {
            return Some(Event::Finished(arguments.last()?.holds()));
        }
        let Frame { scene: mut finished, call, .. } = self.stack.pop()?;
        if let Some(remembered) =
            self.remembered.as_mut().filter(|r| r.len() < MOST_REMEMBERED_CALLS)
        {
            remembered.extend(call.map(|call| (call, arguments.clone())));
        }
        finished.bind(ml.procedures[block.procedure].results.iter().copied(), arguments.clone());
        self.returned = Some((block.procedure, finished));
        let caller = self.stack.last_mut()?;
        caller.scene.bind(
            ml.blocks[caller.block].calls[caller.next_call - 1].results.iter().copied(),
            arguments,
        );
        Some(Event::Resumed)
    }
}
