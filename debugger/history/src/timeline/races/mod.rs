//! Finding data races in a Linux program: a replay in the evaluator, which tells of every access.
//! While no two threads share memory, it runs at full speed instead.

mod order;

pub use order::{Race, RacingAccess};

use super::Timeline;
use crate::Execution;
use order::{Order, Place};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use strata_base::Control;
use strata_concrete::{ConcreteMachine, StepRecord};
use strata_isa::abi::cause;
use strata_isa::{AccessKind, SlotKind, Summary};
use strata_machine::{HartId, SpaceId, Stop, Tick, Triggers, Use};
use strata_protocol::Error;

/// Linux's numbers for the system calls that order something.
const CLONES: [u64; 2] = [220, 435];
const EXIT: u64 = 93;
const FUTEXES: [u64; 2] = [98, 422];
/// `munmap`, `mremap` and `madvise`.
const UNMAPPINGS: [u64; 3] = [215, 216, 233];
/// `epoll_ctl`, `close`, the writes, the kills and the sends.
const SENDS: [u64; 9] = [21, 57, 64, 66, 129, 130, 131, 206, 211];
/// `epoll_pwait`, the reads, `pselect6`, `ppoll`, the waits for a signal, `accept` and the receives.
const RECEIPTS: [u64; 11] = [22, 63, 65, 72, 73, 133, 137, 202, 207, 212, 242];
const CLONE_VFORK: u64 = 0x4000;
/// Stands for all the pipes, sockets and signals of a process.
const KERNEL: u64 = u64::MAX;

const TICKS_BETWEEN_LOOKS: u64 = 4096;

#[derive(Default)]
struct Observer {
    order: Order,
    threads: BTreeMap<HartId, usize>,
    /// The word that is cleared as each thread ends, which is what a join waits for.
    cleared_at_exit: BTreeMap<HartId, u64>,
    /// The threads whose accesses may still race, though they are gone.
    ended: Vec<(SpaceId, usize)>,
}

/// What is known of a tick before it runs.
struct Step {
    tick: Tick,
    hart: HartId,
    space: SpaceId,
    is_fence: bool,
    /// `a0` to `a7`.
    arguments: [u64; 8],
}

impl Timeline {
    /// Looks through all that has been run. If it is interrupted, it gives what it has found.
    pub fn races(&mut self, control: &Control) -> Result<Vec<Race>, Error> {
        let (end, mut observer) = (self.end(), Observer::default());
        let mut scout = self.scout(self.start());
        let clones = Triggers { system_calls: Some(CLONES.into()), ..Triggers::default() };
        while scout.tick() < end && !control.is_cancelled() {
            // A run would not stop for a `clone` that it starts at, and a system call has no summary.
            let is_at_call = next_summary(&scout.machine).is_none();
            if !is_at_call && observer.is_all_ordered(&scout.machine) {
                observer.start_afresh();
                if !matches!(scout.advance(end, &clones, control)?, Stop::SystemCall { .. }) {
                    break;
                }
            }
            control.report("looking for races", scout.tick().0, Some(end.0));
            for _ in 0..TICKS_BETWEEN_LOOKS.min(end.0 - scout.tick().0) {
                if observer.step(&mut scout.machine, control).is_none() {
                    return Ok(observer.order.into_races());
                }
                scout.make_changes_due()?;
            }
        }
        Ok(observer.order.into_races())
    }
}

fn next_summary(machine: &ConcreteMachine) -> Option<Arc<Summary>> {
    let model = strata_machine::Machine::model(machine);
    let fetched = model.fetch(|size| machine.memory().peek_value(machine.pc(), size).ok())?;
    model.summarise(machine.hart(), fetched.word).ok()
}

impl Observer {
    fn is_all_ordered(&self, machine: &ConcreteMachine) -> bool {
        let mut spaces = BTreeSet::new();
        machine.state().harts().into_iter().all(|(hart, space)| {
            let has_joined = |&(own, ended): &(SpaceId, usize)| {
                own != space
                    || self.threads.get(&hart).is_some_and(|&it| self.order.has_joined(it, ended))
            };
            spaces.insert(space) && self.ended.iter().all(has_joined)
        })
    }

    fn start_afresh(&mut self) {
        self.order.start_afresh();
        (self.threads, self.ended) = Default::default();
    }

    /// Nothing if the machine halts.
    fn step(&mut self, machine: &mut ConcreteMachine, control: &Control) -> Option<()> {
        let (state, model) = (machine.state(), strata_machine::Machine::model(&*machine));
        let argument = |index: usize| {
            model
                .slot_of_kind(SlotKind::Integer((10 + index) as _))
                .map_or(0, |slot| state.hart.get(slot))
        };
        let step = Step {
            tick: machine.tick(),
            hart: state.running(),
            space: state.space(),
            is_fence: next_summary(machine).is_some_and(|summary| !summary.fences.is_empty()),
            arguments: std::array::from_fn(argument),
        };
        let thread = *self.threads.entry(step.hart).or_insert_with(|| self.order.add_thread(None));
        let record = machine.replay_tick(control).ok()?;
        if record.trap.is_some_and(|trap| trap.cause == cause::USER_CALL) {
            self.note_call(thread, &step, machine);
        } else if step.is_fence {
            self.order.fence(thread);
        }
        self.note_accesses(thread, &step, &record);
        Some(())
    }

    fn note_accesses(&mut self, thread: usize, step: &Step, record: &StepRecord) {
        for access in &record.accesses {
            let (place, is_write) = ((step.space, access.address), access.kind == Use::Write);
            match access.purpose {
                AccessKind::Fetch | AccessKind::Walk => {}
                AccessKind::Load | AccessKind::Store => {
                    let racing =
                        RacingAccess { tick: step.tick, hart: step.hart, pc: record.pc, is_write };
                    self.order.plain_access(thread, place, access.size.into(), racing);
                }
                _ => self.order.atomic_access(thread, place),
            }
        }
    }

    /// A call that has had to wait is made again, and then acquires what has woken it.
    fn note_call(&mut self, thread: usize, step: &Step, machine: &mut ConcreteMachine) {
        let [first, second, .., number] = step.arguments;
        let at = |address| -> Place { (step.space, address) };
        match number {
            _ if CLONES.contains(&number) => self.note_clone(thread, step, machine),
            EXIT => {
                self.order
                    .release(thread, at(self.cleared_at_exit.remove(&step.hart).unwrap_or(0)));
                self.ended.push((step.space, thread));
            }
            _ if FUTEXES.contains(&number) => self.order.atomic_access(thread, at(first)),
            _ if UNMAPPINGS.contains(&number) => {
                self.order.forget(step.space, first..first.saturating_add(second))
            }
            _ if SENDS.contains(&number) => self.order.release(thread, at(KERNEL)),
            _ if RECEIPTS.contains(&number) => self.order.acquire(thread, at(KERNEL)),
            _ => {}
        }
    }

    fn note_clone(&mut self, parent: usize, step: &Step, machine: &mut ConcreteMachine) {
        let newest = machine.state().harts().pop();
        let Some((child, _)) =
            newest.filter(|(hart, space)| *space == step.space && !self.threads.contains_key(hart))
        else {
            return;
        };
        let [mut flags, _, _, _, mut cleared, _, _, number] = step.arguments;
        if number == CLONES[1] {
            machine.look_at(child);
            let field = |index: u64| {
                machine
                    .memory()
                    .peek_value(step.arguments[0].wrapping_add(8 * index), 8)
                    .unwrap_or(0)
            };
            (flags, cleared) = (field(0), field(2));
            machine.look_at(machine.scheduled());
        }
        // The parent of a `vfork` waits, so the two are as one thread.
        let thread =
            if flags & CLONE_VFORK != 0 { parent } else { self.order.add_thread(Some(parent)) };
        self.threads.insert(child, thread);
        self.cleared_at_exit.insert(child, cleared);
    }
}
