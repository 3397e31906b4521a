//! A witness as a sequence of instructions, for a debugger to step through.

use crate::hart::State;
use crate::runner::Runner;
use crate::{WeakError, Witness, error::unplaced};
use strata_base::Control;
use strata_isa::Hart;

/// One instruction of one hart.
#[derive(Clone)]
pub struct Turn {
    pub hart: usize,
    /// Its place in the hart's program order.
    pub index: usize,
    /// The hart's registers before the instruction, and after it, in its own program order.
    pub before: Hart,
    pub after: Hart,
    /// Address, size and value.
    pub load: Option<(u64, u32, u64)>,
    pub store: Option<(u64, u32, u64)>,
    /// For a shared access or a fence: its number in global memory order, and what it does.
    pub note: Option<String>,
    /// Whether it takes effect before an earlier access of its hart.
    pub overtakes: bool,
}

impl Witness {
    /// Shared accesses come in global memory order, each after the private work that leads up to it.
    pub fn schedule(&self, control: &Control) -> Result<Vec<Turn>, WeakError> {
        control.check()?;
        let mut runner = Runner::new(&self.scenario);
        let mut waiting = (0..self.runs.len())
            .map(|hart| self.turns_of(&mut runner, hart))
            .collect::<Result<Vec<_>, _>>()?;
        let mut schedule = Vec::new();
        for event in self.order.iter().map(|&event| &self.events.0[event]) {
            let turns = &mut waiting[event.hart.unwrap_or_default()][..=event.instruction];
            let is_due = |(index, turn): &(usize, &mut Option<Turn>)| {
                *index == event.instruction || turn.as_ref().is_some_and(|turn| turn.note.is_none())
            };
            schedule.extend(
                turns.iter_mut().enumerate().filter(is_due).filter_map(|(_, turn)| turn.take()),
            );
        }
        schedule.extend(waiting.into_iter().flatten().flatten());
        Ok(schedule)
    }

    /// Runs a hart again, as it ran in this execution.
    fn turns_of(&self, runner: &mut Runner, hart: usize) -> Result<Vec<Option<Turn>>, WeakError> {
        let (scenario, (decisions, length)) = (&self.scenario, &self.runs[hart]);
        let mut state = State::new(scenario, hart);
        let registers = |state: &State| {
            let mut registers = scenario.harts[hart].hart.clone();
            scenario
                .model
                .scalar_slots()
                .iter()
                .for_each(|info| registers.set(info.slot, state.registers[info.slot.index()]));
            registers
        };
        let turn = |index: usize| {
            let instruction = runner.instruction(state.pc()).map_err(unplaced)?;
            let decision = decisions
                .binary_search_by_key(&index, |decision| decision.instruction)
                .map(|at| decisions[at])
                .unwrap_or_default();
            decision.prepare(scenario, &mut state);
            let before = registers(&state);
            let touch = state
                .step(scenario, &instruction, decision.loaded, runner.sharing())
                .map_err(unplaced)?;
            let at = |value: Option<u64>| {
                touch
                    .zip(value)
                    .map(|(touch, value)| (touch.location.address, touch.location.size, value))
            };
            let event = self
                .events
                .0
                .iter()
                .position(|event| event.hart == Some(hart) && event.instruction == index);
            let note = event
                .and_then(|event| Some(format!("{}. {}", self.number(event)?, self.note(event))));
            let overtakes = self.reordered().any(|(_, later)| Some(later) == event);
            let (load, store) = (
                at(touch.and_then(|touch| touch.read)),
                at(touch.and_then(|touch| Some(touch.written?.value))),
            );
            Ok(Some(Turn {
                hart,
                index,
                before,
                after: registers(&state),
                load,
                store,
                note,
                overtakes,
            }))
        };
        (0..*length).map(turn).collect()
    }
}
