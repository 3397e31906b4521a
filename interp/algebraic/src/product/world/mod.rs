//! What a function can do to the world outside its frames, in terms that both sides share.
//!
//! - Memory behind pointers is one array, and globals go by name ([`memory`]).
//! - Whether an access faults is not known. So one address, [`probe`], stands for any, and each side
//!   notes whether it has touched it. Sides that touch the same bytes fault alike.
//! - A call of an outside function and a fence are events ([`events`]). Each side folds its events
//!   into a history by unknown functions, so equal histories mean equal events.

mod events;
mod memory;

use events::fence_in;
pub use events::{FAILURES, answers, extended, is_interference};

use super::globals::Globals;
use super::image::{Image, Object};
use super::pair::{Pair, heap};
use super::placement::Placement;
use crate::caller::Caller;
use crate::lift::Unrolling;
use crate::lift::surroundings::{Callee, Here, Surroundings};
use crate::ml::Location;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use strata_base::Control;
use strata_isa::{NoSummary, Summary};
use strata_machine::{Halt, Stop, Tick, Triggers};
use strata_term::{Term, TermMap};

/// The outer locations. Those of globals follow.
const HEAP: usize = 0;
pub const HAS_TOUCHED: usize = 1;
const EVENTS: usize = 2;
const HISTORY: usize = 3;
const FIRST_GLOBAL: usize = 4;

const ILLEGAL_INSTRUCTION: u64 = 2;
const BREAKPOINT: u64 = 3;

/// Any address. What is proved of it is true of every address.
pub fn probe() -> Term {
    Term::symbol("probe@any", 64)
}

/// What a run gives at its end, in the order of [`Surroundings::outcome`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observable {
    HasTrapped,
    HasTouched,
    History,
    Result,
    /// Anything else that matters only if the run returns.
    OnReturn(String),
}

/// What lifting one side has shown, besides its program.
#[derive(Default)]
pub struct Findings {
    pub observables: Vec<Observable>,
    /// The addresses that were taken to lie behind pointers.
    pub addresses: Vec<Term>,
    /// The values that left the function as they were.
    pub exposed: Vec<Term>,
    /// The instructions that order memory, by address.
    pub fences: BTreeMap<u64, String>,
    pub outside_calls: BTreeSet<String>,
    /// Whether it calls through a pointer, or calls a function that an induction assumes.
    has_other_calls: bool,
    pub has_pointers_to_data: bool,
    /// Whether it stopped at a vector instruction.
    pub lacks_vectors: bool,
    /// The start and end of each instruction and object that was used.
    pub footprint: BTreeSet<(u64, u64)>,
    guessed_objects: TermMap<Option<Object>>,
}

impl Findings {
    pub fn has_events(&self) -> bool {
        self.has_other_calls || !self.outside_calls.is_empty() || !self.fences.is_empty()
    }
}

/// What lifting both sides path by path takes.
pub struct Unrolled {
    pub sides: [Unrolling; 2],
    pub placement: RefCell<Placement>,
    pub reads_words: bool,
}

pub struct World<'a> {
    pub pair: &'a Pair,
    pub side: usize,
    pub globals: &'a RefCell<Globals>,
    /// The entries of recursive functions that are taken to equal the other side's, in its order.
    pub assumed: &'a [u64],
    pub control: &'a Control,
    pub unrolled: Option<&'a Unrolled>,
    /// Whether a load counts as one of the aligned words that it lies in.
    pub reads_words: bool,
    pub findings: RefCell<Findings>,
}

impl World<'_> {
    fn image(&self) -> &Image {
        &self.pair.images[self.side]
    }

    fn register(&self, here: &mut dyn Here, name: &str) -> Term {
        let slot = self.pair.model().slot(name);
        slot.map_or(Term::word(0), |slot| here.get(Location::Register(slot)))
    }

    /// The induction takes a recursive call to keep to the psABI, so each return must.
    fn require_abi(&self, here: &mut dyn Here) {
        let (task, result) = (&self.pair.tasks[self.side], self.register(here, "a0"));
        let kept = self.pair.saved_registers().map(|info| {
            here.get(Location::Register(info.slot)).equal(task.start.hart.term(info.slot))
        });
        let kept = Term::all(kept.collect::<Vec<_>>());
        let is_extended = extended(result, &task.layout.signature.result).equal(result);
        let rounds_to_nearest = here.rounding_mode().nonzero().not();
        here.require(
            Term::all([kept, is_extended, rounds_to_nearest]),
            "returns as the psABI says",
        );
    }
}

impl Surroundings for World<'_> {
    fn part(&self, part: usize) -> (String, Term) {
        match part {
            HEAP => ("memory".to_owned(), heap()),
            HAS_TOUCHED => ("has_touched".to_owned(), Term::FALSE),
            EVENTS => ("events".to_owned(), Term::word(0)),
            HISTORY => ("history".to_owned(), Term::word(0)),
            _ => {
                let global = &self.globals.borrow().all[part - FIRST_GLOBAL];
                (global.name(), global.initial(self.pair, self.side))
            }
        }
    }

    fn watched(&self) -> &[usize] {
        &[HAS_TOUCHED, HISTORY]
    }

    fn unrolling(&self) -> Option<&Unrolling> {
        self.unrolled.map(|own| &own.sides[self.side])
    }

    fn simplify(&self, term: Term) -> Term {
        self.unrolled.map_or(term, |own| own.placement.borrow_mut().simplify(term))
    }

    fn load(&self, here: &mut dyn Here, address: Term, size: u32, when: Term) -> Option<Term> {
        self.access(here, self.simplify(address), size, None, when)
    }

    fn store(&self, here: &mut dyn Here, address: Term, value: Term, when: Term) -> Option<()> {
        self.access(here, self.simplify(address), value.width() / 8, Some(value), when).map(drop)
    }

    fn observe(&self, here: &mut dyn Here, summary: &Summary) {
        self.findings
            .borrow_mut()
            .footprint
            .insert((here.pc(), here.pc() + u64::from(summary.length)));
        if let Some(fence) = fence_in(summary) {
            self.record_event(here, &fence, &[]);
            self.findings.borrow_mut().fences.insert(here.pc(), fence);
        }
    }

    fn traps(&self, pc: u64) -> bool {
        let (model, mut layout) = (self.pair.model(), self.image().layout.clone());
        let word = self.image().read(pc, 4).or(self.image().read(pc, 2));
        if word.is_some_and(|word| model.vlen().is_some() && model.concerns_vectors(word as u32)) {
            self.findings.borrow_mut().lacks_vectors |= self.unrolled.is_none();
            return false;
        }
        let start = &self.pair.tasks[self.side].start.hart;
        let always_traps =
            |&word: &u32| matches!(model.summarise(start, word), Err(NoSummary::Traps));
        let Some(word) = word.map(|word| word as u32).filter(always_traps) else { return false };
        layout.entry = pc;
        let Ok(mut caller) = Caller::new(model, layout) else { return false };
        match caller.machine.run_to(Tick(1), &Triggers::default(), self.control) {
            Stop::Halted(Halt::Trap(trap)) if trap.cause == ILLEGAL_INSTRUCTION => {
                model.lacks(word).is_none()
            }
            Stop::Halted(Halt::Trap(trap)) => trap.cause == BREAKPOINT,
            _ => false,
        }
    }

    fn jump(&self, here: &mut dyn Here, target: Term, is_call: bool) -> Callee {
        match target.as_u64() {
            Some(target) => self.call(here, target, is_call),
            None => self.call_back(here, target),
        }
    }

    fn outcome(&self, here: &mut dyn Here, has_trapped: bool) -> Vec<Term> {
        let mut seen = vec![
            (Observable::HasTrapped, Term::bool(has_trapped)),
            (Observable::HasTouched, here.get(Location::Outer(HAS_TOUCHED))),
            (Observable::History, here.get(Location::Outer(HISTORY))),
        ];
        let is_declared = self.image().layout.signature.declared;
        if let Some(result) = self.pair.result(self.side, |name| self.register(here, name)) {
            let is_pointer = self.pair.returns_pointer() || !is_declared;
            let result = match has_trapped {
                true => result.like(0),
                false => self.expose(here, result, is_pointer),
            };
            seen.push((Observable::Result, result));
        }
        let mut add = |what: &str, value| seen.push((Observable::OnReturn(what.to_owned()), value));
        if !is_declared {
            add("fa0, which may be the result", self.register(here, "fa0"));
        }
        for info in self.pair.saved_registers() {
            let at_entry = self.pair.tasks[self.side].start.hart.term(info.slot);
            add(&info.name, here.get(Location::Register(info.slot)).xor(at_entry));
        }
        add("frm, the rounding mode", here.rounding_mode());
        add("memory", here.get(Location::Outer(HEAP)));
        let globals = self.globals.borrow_mut().current();
        for part in globals.into_iter().map(|number| FIRST_GLOBAL + number) {
            add(&format!("`{}`", self.part(part).0), here.get(Location::Outer(part)));
        }
        if !has_trapped && self.assumed.contains(&self.image().layout.entry) {
            self.require_abi(here);
        }
        let (observables, values) = seen.into_iter().unzip();
        self.findings.borrow_mut().observables = observables;
        values
    }
}
