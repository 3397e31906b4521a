//! Runs one hart an instruction at a time, with the values of its loads given, until it ends.

use crate::Scenario;
use crate::error::Stuck;
use crate::event::{Event, Location};
use crate::hart::{Choice, Instruction, State, Touch};
use crate::loops::{Liveness, Loops};
use crate::sharing::Sharing;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::rc::Rc;
use strata_machine::Use;

const MOST_INSTRUCTIONS: usize = 200_000;
/// Until a flag is known to be shared, a hart that waits for it never ends. So short runs come first.
const INSTRUCTIONS_AT_FIRST: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Done,
    /// It is back in a state that it was in, and has changed nothing since.
    Spins,
    /// At this jump, or after too many instructions.
    Cut(u64),
    /// At this pc, for this reason.
    Stuck(u64, Stuck),
}

/// What an instruction loads, or whether it loses its reservation.
#[derive(Clone, Copy, Default)]
pub(crate) struct Decision {
    pub instruction: usize,
    pub loaded: Choice,
    pub loses_reservation: bool,
}

impl Decision {
    /// A store-conditional may always fail, which is modelled as losing the reservation just before it.
    pub fn prepare(self, scenario: &Scenario, state: &mut State) {
        if self.loses_reservation
            && let Some(reserved) = scenario.model.slot("reserved")
        {
            state.registers[reserved.index()] = 0;
        }
    }
}

/// One way that a hart has run so far.
#[derive(Clone)]
pub(crate) struct Run {
    pub state: State,
    /// One for each instruction that has an access.
    pub decisions: Vec<Decision>,
    loops: Loops,
}

impl Run {
    pub fn events(&self) -> &[Event] {
        &self.state.events
    }

    /// Whether it has made a shared load, and changed nothing that others can see since.
    pub fn has_only_looked(&self) -> bool {
        let last_access = self.events().iter().rfind(|event| event.location.is_some());
        let mut since_change =
            self.events().iter().filter(|event| event.instruction >= self.loops.changed_at);
        last_access.is_some_and(|access| access.written.is_none())
            || since_change.any(|event| event.read.is_some())
    }

    /// Drops what only a run that goes on needs.
    pub fn ended(self) -> Self {
        Self { loops: Loops::default(), ..self }
    }
}

#[derive(Clone, PartialEq, Eq)]
struct Knowledge {
    sharing: Sharing,
    live: Vec<Liveness>,
    most_instructions: usize,
}

pub(crate) struct Runner<'a> {
    pub scenario: &'a Scenario,
    instructions: FxHashMap<u64, Result<Rc<Instruction>, Stuck>>,
    /// What the present runs rest on, and that together with what they have shown.
    known: Knowledge,
    learnt: Knowledge,
    outputs: Vec<BTreeSet<u64>>,
    /// Whether a run was cut at [`INSTRUCTIONS_AT_FIRST`].
    was_too_short: bool,
}

impl<'a> Runner<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let known = Knowledge {
            sharing: Sharing::default(),
            live: vec![Liveness::default(); scenario.harts.len()],
            most_instructions: INSTRUCTIONS_AT_FIRST,
        };
        Self {
            scenario,
            instructions: FxHashMap::default(),
            learnt: known.clone(),
            known,
            outputs: vec![BTreeSet::new(); scenario.harts.len()],
            was_too_short: false,
        }
    }

    pub fn sharing(&self) -> &Sharing {
        &self.known.sharing
    }

    /// Whether the runs so far have contradicted what they rest on.
    pub fn is_stale(&self) -> bool {
        self.known != self.learnt
    }

    /// Takes in what has been learnt. If that is anything, every run so far must be made again.
    pub fn take_in(&mut self) -> bool {
        if std::mem::take(&mut self.was_too_short) && !self.is_stale() {
            self.learnt.most_instructions = MOST_INSTRUCTIONS;
        }
        let was_stale = self.is_stale();
        self.known = self.learnt.clone();
        let outputs = |hart| self.known.sharing.outputs(self.scenario, hart);
        self.outputs = (0..self.outputs.len()).map(outputs).collect();
        was_stale
    }

    pub fn instruction(&mut self, pc: u64) -> Result<Rc<Instruction>, Stuck> {
        let Scenario { model, memory, harts, .. } = self.scenario;
        let decode = || {
            memory.check(pc, 2, Use::Execute)?;
            let fetched = model.fetch(|size| memory.peek_value(pc, size).ok());
            let word = fetched.ok_or(Stuck::CutShort)?.word;
            Instruction::new(model, &harts[0].hart, word).map(Rc::new)
        };
        self.instructions.entry(pc).or_insert_with(decode).clone()
    }

    pub fn start(&mut self, hart: usize) -> Run {
        let (state, mut loops) = (State::new(self.scenario, hart), Loops::default());
        loops.spins(self.scenario, &state, &self.known.live[hart], &mut self.learnt.live[hart]);
        Run { state, decisions: Vec::new(), loops }
    }

    /// The run's next instruction, unless it ends here.
    pub fn next(&mut self, run: &Run) -> Result<Rc<Instruction>, Ending> {
        let (hart, pc) = (run.state.number, run.state.pc());
        if pc == self.scenario.harts[hart].end {
            run.loops.finish(&self.outputs[hart], &mut self.learnt.live[hart]);
            return Err(Ending::Done);
        }
        self.instruction(pc).map_err(|reason| Ending::Stuck(pc, reason))
    }

    /// The next instruction's decision if no other hart interferes.
    pub fn undisturbed(&self, state: &State, instruction: &Instruction) -> Decision {
        let view = state.reads_at(instruction).map(|at| state.own_view(self.scenario, at));
        Decision {
            instruction: state.instructions,
            loaded: view.unwrap_or_default(),
            loses_reservation: false,
        }
    }

    /// Whether a location is part of the hart's own state, as its registers are.
    fn is_private(&self, hart: usize, location: Location) -> bool {
        self.scenario.harts[hart].stack.contains(&location.address)
            || location.bytes().any(|address| self.outputs[hart].contains(&address))
    }

    /// Runs one instruction, and says if the run ends with it.
    pub fn step(
        &mut self,
        run: &mut Run,
        instruction: &Instruction,
        decision: Decision,
    ) -> Result<(), Ending> {
        let Run { state, decisions, loops } = run;
        let (scenario, hart, pc) = (self.scenario, state.number, state.pc());
        let overwritten = state.writes_at(instruction).map(|at| state.own_view(scenario, at).value);
        decision.prepare(scenario, state);
        let touch = state
            .step(scenario, instruction, decision.loaded, &self.known.sharing)
            .map_err(|reason| Ending::Stuck(pc, reason))?;
        decisions.extend((!instruction.summary.accesses.is_empty()).then_some(decision));
        let private = touch.filter(|it| !it.is_event && self.is_private(hart, it.location));
        if let Some(touch) = touch {
            let access = if touch.written.is_some() { Use::Write } else { Use::Read };
            self.learnt.sharing.learn(scenario, hart, touch.location, access, touch.is_event);
            if private.is_none() && changes_memory(state, touch, overwritten) {
                loops.memory_changed(state);
            }
        }
        let is_shared_load = touch.is_some_and(|touch| touch.read.is_some() && touch.is_event);
        if is_shared_load || instruction.stores_conditionally() {
            loops.had_choice(state);
        }
        let (known, live) = (&self.known.live[hart], &mut self.learnt.live[hart]);
        loops.follow(state, instruction, private, live);
        let closes_loop = instruction.may_close_loop && state.pc() <= pc;
        if closes_loop && !known.contains_key(&state.pc()) && !scenario.is_litmus {
            // Every run is made again, now that this head is known.
            live.entry(state.pc()).or_default();
            return Err(Ending::Cut(pc));
        }
        // A value that is not known yet may turn out to differ from one round to the next.
        if loops.spins(scenario, state, known, live) && state.unknown == 0 {
            return Err(Ending::Spins);
        }
        let is_long = state.instructions >= self.known.most_instructions;
        self.was_too_short |= is_long;
        if is_long || closes_loop && loops.is_past_bound(scenario, state, pc) {
            return Err(Ending::Cut(pc));
        }
        Ok(())
    }
}

/// An AMO or an LR/SC pair that stores what it read changes nothing, nor does a private store of
/// what was there. A plain shared store may always overwrite another hart's.
fn changes_memory(state: &State, touch: Touch, overwritten: Option<u64>) -> bool {
    match (touch.written, touch.read) {
        (None, _) => false,
        (Some(new), Some(old)) => new.value != old,
        (Some(_), None) if touch.is_event => !state.has_restored_reserved_value(),
        (Some(new), None) => overwritten != Some(new.value),
    }
}
