//! Finding data races in a Linux program: a replay that tells of every access. While no two threads
//! share memory, it runs at full speed instead.

mod accesses;
mod order;

pub use order::{Race, RacingAccess};

use super::Timeline;
use crate::Execution;
use order::{Area, Order, Place};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use strata_base::Control;
use strata_concrete::{ConcreteMachine, TrapRecord};
use strata_isa::abi::cause;
use strata_isa::{AccessKind, Summary};
use strata_machine::{HartId, Machine, MachineState, Memory, ObjectId, Sharing, SpaceId};
use strata_machine::{Stop, Tick, Triggers, integer_slot};
use strata_platform::CallRole;
use strata_protocol::Error;

const CLONE_VFORK: u64 = 0x4000;
/// Stands for all pipes, sockets, signals and locks.
const KERNEL: Place = (Area::Kernel, 0);
/// Stands for the ends of processes.
const ENDS: Place = (Area::Kernel, 8);

const TICKS_BETWEEN_LOOKS: u64 = 4096;

#[derive(Default)]
struct Observer {
    order: Order,
    threads: BTreeMap<HartId, (usize, SpaceId)>,
    /// The word that is cleared as each thread ends, which is what a join waits for.
    cleared_at_exit: BTreeMap<HartId, u64>,
    /// The threads whose accesses may still race, though they are gone.
    ended: Vec<(SpaceId, usize)>,
    /// The threads that have touched memory which processes share.
    sharers: BTreeSet<usize>,
    /// Those of the latest tick.
    accesses: Vec<accesses::Access>,
}

/// What is known of a tick before it runs.
struct Step {
    tick: Tick,
    hart: HartId,
    space: SpaceId,
    /// The number of the system call that it might be, and `a0` to `a4`.
    call: Option<(u64, [u64; 5])>,
    pc: u64,
    summary: Option<Arc<Summary>>,
}

impl Step {
    fn next(machine: &ConcreteMachine) -> Self {
        let (state, model, pc) = (machine.state(), machine.model(), machine.pc());
        let fetched = model.fetch(|size| state.memory.peek_value(pc, size).ok());
        let summary = fetched.and_then(|fetched| model.summarise(&state.hart, fetched.word).ok());
        let register = |number| integer_slot(model, number).map_or(0, |slot| state.hart.get(slot));
        // A system call has no summary.
        let call = summary.is_none().then(|| (register(17), [10, 11, 12, 13, 14].map(register)));
        Self {
            tick: machine.tick(),
            hart: state.running(),
            space: state.space(),
            call,
            pc,
            summary,
        }
    }
}

impl Timeline {
    /// Looks through all that has been run. If it is interrupted, it gives what it has found.
    pub fn races(&mut self, control: &Control) -> Result<Vec<Race>, Error> {
        let (end, mut observer) = (self.end(), Observer::default());
        let mut scout = self.scout(self.start());
        while scout.tick() < end && !control.is_cancelled() {
            let mut ticks = TICKS_BETWEEN_LOOKS;
            // A run would not stop for a call that it starts at.
            if Step::next(&scout.machine).call.is_none()
                && observer.is_all_ordered(scout.machine.state())
            {
                observer.start_afresh();
                let is_alone = scout.machine.state().harts().len() == 1;
                let may_share =
                    |role| role == CallRole::Starts || role == CallRole::Maps && !is_alone;
                let calls = Triggers {
                    system_calls: Some(CallRole::numbers(may_share)),
                    ..Triggers::default()
                };
                if !matches!(scout.advance(end, &calls, control)?, Stop::SystemCall { .. }) {
                    break;
                }
                ticks = 1;
            }
            control.report("looking for races", scout.tick().0, Some(end.0));
            for _ in 0..ticks.min(end.0 - scout.tick().0) {
                if observer.step(&mut scout.machine, control).is_none() {
                    return Ok(observer.order.into_races());
                }
                scout.make_changes_due()?;
            }
        }
        Ok(observer.order.into_races())
    }
}

/// Each object that a space shares, and whether it may write there.
fn shared_objects(memory: &Memory) -> impl Iterator<Item = (ObjectId, bool)> {
    memory.regions().filter_map(|region| {
        let view = region.view().filter(|view| view.sharing != Sharing::Private)?;
        Some((view.object, region.permissions.write))
    })
}

fn place_of(state: &MachineState, space: SpaceId, address: u64) -> Place {
    let memory = state.spaces().find(|(own, _)| *own == space);
    match memory.and_then(|(_, memory)| memory.region_at(address)?.view()) {
        Some(view) if view.sharing != Sharing::Private => {
            (Area::Object(view.object), view.offset(address))
        }
        _ => (Area::Space(space), address),
    }
}

impl Observer {
    fn is_all_ordered(&self, state: &MachineState) -> bool {
        let mut viewers: BTreeMap<ObjectId, (BTreeSet<SpaceId>, bool)> = BTreeMap::new();
        for (space, memory) in state.spaces() {
            for (object, writes) in shared_objects(memory) {
                let (spaces, is_written) = viewers.entry(object).or_default();
                spaces.insert(space);
                *is_written |= writes;
            }
        }
        let mut spaces = BTreeSet::new();
        let is_ordered = |(hart, space): (HartId, SpaceId)| {
            let shares = viewers.values().any(|(spaces, _)| spaces.contains(&space));
            let has_joined = |&(own, ended): &(SpaceId, usize)| {
                own != space && !(shares && self.sharers.contains(&ended))
                    || self.threads.get(&hart).is_some_and(|it| self.order.has_joined(it.0, ended))
            };
            spaces.insert(space) && self.ended.iter().all(has_joined)
        };
        state.harts().into_iter().all(is_ordered)
            && viewers.values().all(|(spaces, is_written)| spaces.len() == 1 || !is_written)
    }

    fn start_afresh(&mut self) {
        self.order.start_afresh();
        (self.threads, self.ended, self.sharers) = Default::default();
    }

    /// Nothing if the machine stops.
    fn step(&mut self, machine: &mut ConcreteMachine, control: &Control) -> Option<()> {
        let step = Step::next(machine);
        let known = self
            .threads
            .entry(step.hart)
            .or_insert_with(|| (self.order.add_thread(None), step.space));
        known.1 = step.space;
        let thread = known.0;
        accesses::replay(machine, step.summary.as_deref(), &mut self.accesses, control)?;
        let is_call =
            |last: TrapRecord| last.tick == step.tick && last.trap.cause == cause::USER_CALL;
        if let Some(call) = step.call.filter(|_| machine.last_trap().is_some_and(is_call)) {
            self.note_call(thread, &step, call, machine);
        } else if step.summary.as_ref().is_some_and(|summary| !summary.fences.is_empty()) {
            self.order.fence(thread);
        }
        self.note_accesses(thread, &step, machine.state());
        Some(())
    }

    fn note_accesses(&mut self, thread: usize, step: &Step, state: &MachineState) {
        for &accesses::Access { kind, address, size, is_write } in &self.accesses {
            let place = place_of(state, step.space, address);
            self.sharers.extend(matches!(place.0, Area::Object(_)).then_some(thread));
            if matches!(kind, AccessKind::Load | AccessKind::Store) {
                let racing = RacingAccess {
                    tick: step.tick,
                    hart: step.hart,
                    pc: step.pc,
                    address,
                    is_write,
                };
                self.order.plain_access(thread, place, size.into(), racing);
            } else {
                self.order.atomic_access(thread, place);
            }
        }
    }

    /// A call that has had to wait is made again, and then acquires what has woken it.
    fn note_call(
        &mut self,
        thread: usize,
        step: &Step,
        call: (u64, [u64; 5]),
        machine: &ConcreteMachine,
    ) {
        let state = machine.state();
        let (role, [first, second, .., fifth]) = (CallRole::of(call.0), call.1);
        let at = |address| place_of(state, step.space, address);
        if role == Some(CallRole::EndsThread) {
            self.order.release(thread, at(self.cleared_at_exit.remove(&step.hart).unwrap_or(0)));
        }
        self.note_ends(state);
        match role {
            Some(CallRole::Starts) => {
                let newest =
                    state.harts().pop().filter(|(hart, _)| !self.threads.contains_key(hart));
                let Some((child, space)) = newest else { return };
                // The parent of a `vfork` waits, so the two are as one thread.
                let own = if first & CLONE_VFORK != 0 {
                    thread
                } else {
                    self.order.add_thread(Some(thread))
                };
                self.threads.insert(child, (own, space));
                self.cleared_at_exit.insert(child, fifth);
            }
            Some(CallRole::Futex) => self.order.atomic_access(thread, at(first)),
            Some(CallRole::Unmaps) => {
                self.order.forget(step.space, first..first.saturating_add(second))
            }
            Some(CallRole::Sends(_)) => self.order.release(thread, KERNEL),
            Some(CallRole::Receives(buffers)) => {
                self.order.acquire(thread, KERNEL);
                // A read tells of the writer's end only by giving nothing.
                let result = integer_slot(machine.model(), 10).zip(state.hart_of(step.hart));
                if buffers.is_none() || result.is_some_and(|(slot, hart)| hart.get(slot) == 0) {
                    self.order.acquire(thread, ENDS);
                }
            }
            Some(CallRole::Exchanges) => {
                self.order.acquire(thread, ENDS);
                self.order.atomic_access(thread, KERNEL);
            }
            Some(CallRole::EndsThread | CallRole::Maps) | None => {}
        }
    }

    /// Whoever waits for a process learns of all that it did, however it ended.
    fn note_ends(&mut self, state: &MachineState) {
        let is_gone = |hart: &HartId, _: &mut _| state.space_of(*hart).is_none();
        let gone: Vec<_> = self.threads.extract_if(.., is_gone).collect();
        for (_, (thread, space)) in gone {
            if self.threads.values().any(|(other, _)| *other == thread) {
                continue;
            } else if state.spaces().all(|(own, _)| own != space) {
                self.order.release(thread, ENDS);
            }
            self.ended.push((space, thread));
        }
    }
}
