//! Every way that each hart can run, whatever the others do.
//!
//! A load gets the hart's own latest value or one that another hart can store. What harts can store
//! depends on what they load, so the two grow together to a fixed point. It is finite because a value
//! is dropped if it takes a longer chain of stores than an execution can have.

use crate::event::{Event, Location};
use crate::hart::{Choice, Instruction, Origin, State, Touch};
use crate::loops::{Liveness, Loops};
use crate::{Scenario, WeakError};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use strata_base::Control;

const MOST_TRACES: usize = 200_000;
const MOST_INSTRUCTIONS: usize = 200_000;
/// Until a flag is known to be shared, a hart that waits for it never ends. So short runs come first.
const INSTRUCTIONS_AT_FIRST: usize = 1_000;
/// Each round of a loop compares a hart's outputs, so with more bytes than this it has none.
const MOST_OUTPUTS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Done,
    /// It is back in a state that it was in, and has changed nothing since.
    Spins,
    /// At this jump, or after too many instructions.
    Cut(u64),
    /// At this pc, for this reason.
    Stuck(u64, String),
}

pub(crate) struct Trace {
    pub state: State,
    pub ending: Ending,
    /// At each instruction that had a choice: the value loaded, or whether a reservation was lost.
    pub decisions: Vec<Decision>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Decision {
    pub instruction: usize,
    pub loaded: Choice,
    pub loses_reservation: bool,
}

impl Trace {
    pub fn events(&self) -> &[Event] {
        &self.state.events
    }
}

/// A trace that is still growing.
#[derive(Clone)]
struct Run {
    state: State,
    decisions: Vec<Decision>,
    loops: Loops,
}

/// Which harts, as bits, have read and written one byte.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Users {
    readers: u64,
    writers: u64,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Knowledge {
    users: FxHashMap<u64, Users>,
    /// The harts and values of the stores to each shared location, with the stores behind each.
    values: BTreeMap<Location, BTreeMap<(u64, usize), u32>>,
    /// The most shared stores that each hart makes.
    stores: Vec<u32>,
    live: Vec<Liveness>,
}

pub(crate) struct Tracer<'a> {
    scenario: &'a Scenario,
    instructions: FxHashMap<u64, Result<Rc<Instruction>, String>>,
    known: Knowledge,
    most_instructions: usize,
    /// Of the hart that is being run: the bytes off its stack that it writes and no other touches.
    outputs: BTreeSet<u64>,
}

impl<'a> Tracer<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            instructions: FxHashMap::default(),
            known: Knowledge {
                stores: vec![0; scenario.harts.len()],
                live: vec![Liveness::default(); scenario.harts.len()],
                ..Knowledge::default()
            },
            most_instructions: INSTRUCTIONS_AT_FIRST,
            outputs: BTreeSet::new(),
        }
    }

    /// The traces of each hart.
    pub fn traces(&mut self, control: &Control) -> Result<Vec<Vec<Trace>>, WeakError> {
        loop {
            let mut learnt = self.known.clone();
            let traces: Vec<Vec<Trace>> = (0..self.scenario.harts.len())
                .map(|hart| self.traces_of(hart, &mut learnt, control))
                .collect::<Result<_, _>>()?;
            if learnt == self.known {
                let is_long = |trace: &Trace| trace.state.instructions >= self.most_instructions;
                if self.most_instructions == MOST_INSTRUCTIONS
                    || !traces.iter().flatten().any(is_long)
                {
                    return self.check_sizes().map(|()| traces);
                }
                self.most_instructions = MOST_INSTRUCTIONS;
            }
            self.known = learnt;
        }
    }

    pub fn is_shared(&self, location: Location) -> bool {
        let is_contended =
            |users: &Users| users.writers != 0 && (users.readers | users.writers).count_ones() > 1;
        self.scenario.is_litmus
            || location
                .bytes()
                .any(|address| self.known.users.get(&address).is_some_and(is_contended))
    }

    fn outputs_of(&self, hart: usize) -> BTreeSet<u64> {
        let (own, stack) = (1u64 << hart, &self.scenario.harts[hart].stack);
        let mut outputs = BTreeSet::new();
        for (&address, users) in &self.known.users {
            if users.writers == own && users.readers & !own == 0 && !stack.contains(&address) {
                outputs.insert(address);
            }
        }
        if outputs.len() <= MOST_OUTPUTS { outputs } else { BTreeSet::new() }
    }

    /// Whether a location is part of the hart's own state, as its registers are.
    fn is_private(&self, hart: usize, location: Location) -> bool {
        let is_own = self.scenario.harts[hart].stack.contains(&location.address)
            || location.bytes().any(|address| self.outputs.contains(&address));
        is_own && !self.is_shared(location)
    }

    fn check_sizes(&self) -> Result<(), WeakError> {
        let describe = |location: &Location| {
            format!("{} bytes at {}", location.size, self.scenario.name(location.address))
        };
        let locations: Vec<_> = self.known.values.keys().collect();
        match locations
            .windows(2)
            .find(|pair| pair[1].address - pair[0].address < pair[0].size.into())
        {
            Some(pair) => Err(WeakError::MixedSize(describe(pair[0]), describe(pair[1]))),
            None => Ok(()),
        }
    }

    pub fn instruction(&mut self, pc: u64) -> Result<Rc<Instruction>, String> {
        let Scenario { model, memory, harts, .. } = self.scenario;
        let decode = || {
            memory.check(pc, 2, strata_machine::Use::Execute).map_err(|error| error.to_string())?;
            let word = memory
                .peek_value(pc, 4)
                .or_else(|_| memory.peek_value(pc, 2))
                .map_err(|error| error.to_string())?;
            Instruction::new(model, &harts[0].hart, word as u32).map(Rc::new)
        };
        self.instructions.entry(pc).or_insert_with(decode).clone()
    }

    fn traces_of(
        &mut self,
        hart: usize,
        learnt: &mut Knowledge,
        control: &Control,
    ) -> Result<Vec<Trace>, WeakError> {
        self.outputs = self.outputs_of(hart);
        let (state, mut loops) = (State::new(self.scenario, hart), Loops::default());
        loops.spins(self.scenario, &state, &self.known.live[hart], &mut learnt.live[hart]);
        let mut open = vec![(Run { state, decisions: Vec::new(), loops }, None)];
        let mut traces = Vec::new();
        while let Some((mut run, decision)) = open.pop() {
            control.check()?;
            if traces.len() >= MOST_TRACES {
                return Err(WeakError::TooLarge {
                    what: "the number of ways in which one hart can run",
                    limit: MOST_TRACES,
                });
            }
            let ending = self
                .extend(&mut run, decision, &mut open, learnt)
                .unwrap_or_else(|reason| Ending::Stuck(run.state.pc(), reason));
            let stores = run.state.events.iter().filter(|event| event.written.is_some()).count();
            learnt.stores[hart] = learnt.stores[hart].max(stores as u32);
            traces.push(Trace { state: run.state, ending, decisions: run.decisions });
        }
        Ok(traces)
    }

    /// Runs to an ending, starting with a decision already made. The choices not taken go to `open`.
    fn extend(
        &mut self,
        run: &mut Run,
        mut made: Option<Decision>,
        open: &mut Vec<(Run, Option<Decision>)>,
        learnt: &mut Knowledge,
    ) -> Result<Ending, String> {
        let hart = run.state.number;
        while run.state.pc() != self.scenario.harts[hart].end {
            let pc = run.state.pc();
            let instruction = self.instruction(pc)?;
            let decision = made.take().unwrap_or_else(|| {
                let decisions = self.decisions(&run.state, &instruction);
                open.extend(decisions[1..].iter().map(|&other| (run.clone(), Some(other))));
                decisions[0]
            });
            let overwritten = run
                .state
                .writes_at(&instruction)
                .map(|location| run.state.own_view(self.scenario, location).value);
            let touch = self.perform(&mut run.state, &instruction, decision)?;
            let Run { state, decisions, loops } = run;
            decisions.extend((!instruction.summary.accesses.is_empty()).then_some(decision));
            let private = touch.filter(|touch| self.is_private(hart, touch.location));
            if let Some(touch) = touch {
                self.learn(learnt, hart, touch);
                if private.is_none() && self.changes_memory(state, touch, overwritten) {
                    loops.memory_changed(state);
                }
            }
            let shared_load =
                touch.filter(|touch| touch.read.is_some() && self.is_shared(touch.location));
            if shared_load.is_some() || instruction.stores_conditionally() {
                loops.had_choice(state);
            }
            let live = &mut learnt.live[hart];
            loops.follow(state, &instruction, private, live);
            let closes_loop = instruction.may_close_loop && state.pc() <= pc;
            let is_new_loop = closes_loop && !self.known.live[hart].contains_key(&state.pc());
            if is_new_loop && !self.scenario.is_litmus {
                // Every run is made again, now that this head is known.
                live.entry(state.pc()).or_default();
                return Ok(Ending::Cut(pc));
            }
            if loops.spins(self.scenario, state, &self.known.live[hart], live) {
                return Ok(Ending::Spins);
            }
            if state.instructions >= self.most_instructions
                || closes_loop && loops.is_past_bound(self.scenario, state, pc)
            {
                return Ok(Ending::Cut(pc));
            }
        }
        run.loops.finish(&self.outputs, &mut learnt.live[hart]);
        Ok(Ending::Done)
    }

    /// A store-conditional may always fail, which is modelled as losing the reservation just before it.
    pub fn lose_reservation(&self, state: &mut State, decision: Decision) {
        if decision.loses_reservation
            && let Some(reserved) = self.scenario.model.slot("reserved")
        {
            state.registers[reserved.index()] = 0;
        }
    }

    pub fn perform(
        &self,
        state: &mut State,
        instruction: &Instruction,
        decision: Decision,
    ) -> Result<Option<Touch>, String> {
        self.lose_reservation(state, decision);
        state
            .step(self.scenario, instruction, decision.loaded, &|location| self.is_shared(location))
    }

    /// Never empty.
    fn decisions(&self, state: &State, instruction: &Instruction) -> Vec<Decision> {
        let decide = |loaded, loses_reservation| Decision {
            instruction: state.instructions,
            loaded,
            loses_reservation,
        };
        let Some(location) = state.reads_at(instruction) else {
            let can_succeed = instruction.stores_conditionally()
                && instruction
                    .summary
                    .accesses
                    .iter()
                    .all(|access| state.evaluator(0)(access.condition) == 1);
            return [false, true][..=usize::from(can_succeed)]
                .iter()
                .map(|&fails| decide(Choice::default(), fails))
                .collect();
        };
        let mut choices = vec![state.own_view(self.scenario, location)];
        let longest_chain: u32 = self.known.stores.iter().sum();
        for (&(value, hart), &stores) in self.known.values.get(&location).into_iter().flatten() {
            match choices.iter_mut().find(|choice| choice.value == value) {
                _ if hart == state.number || stores > longest_chain => {}
                Some(same) => same.origin.stores = same.origin.stores.min(stores),
                None => choices.push(Choice { value, origin: Origin { events: 0, stores } }),
            }
        }
        choices.into_iter().map(|choice| decide(choice, false)).collect()
    }

    fn learn(&self, learnt: &mut Knowledge, hart: usize, touch: Touch) {
        for address in touch.location.bytes().filter(|_| !self.scenario.is_litmus) {
            let users = learnt.users.entry(address).or_default();
            *(if touch.written.is_some() { &mut users.writers } else { &mut users.readers }) |=
                1 << hart;
        }
        if self.is_shared(touch.location) {
            let values = learnt.values.entry(touch.location).or_default();
            if let Some(Choice { value, origin }) = touch.written {
                values
                    .entry((value, hart))
                    .and_modify(|stores| *stores = origin.stores.min(*stores))
                    .or_insert(origin.stores);
            }
        }
    }

    /// An AMO or an LR/SC pair that stores what it read changes nothing, nor does a private store
    /// of what was there. A plain shared store may always overwrite another hart's.
    fn changes_memory(&self, state: &State, touch: Touch, overwritten: Option<u64>) -> bool {
        let Some(new) = touch.written else { return false };
        let old = if self.is_shared(touch.location) { state.reserved_value() } else { overwritten };
        touch.read.or(old) != Some(new.value)
    }
}
