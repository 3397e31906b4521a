//! Lockstep in strides: both sides run to a breakpoint that the model picks, and compare there.
//!
//! After a mismatch the target is put back, and the same ground is covered in shorter strides, and
//! at last step by step.

use crate::divergence::Mismatch;
use crate::observe::{Observer, is_asynchronous, signal_of};
use crate::register::{Register, csr};
use crate::scout::{Goal, Scout};
use crate::trace::Step;
use crate::{End, Ending, Follower, Interval, Plan, RemoteError, Target};
use std::time::Duration;
use strata_base::Control;
use strata_concrete::Snapshot;
use strata_gdb::{Point, PointKind, StopReply, TargetError};
use strata_machine::{Memory, PAGE_SIZE};

/// A stride costs about as much as stepping this many instructions, and each hit `HIT_COST` more.
const STRIDE_COST: u64 = 8;
const HIT_COST: u64 = 2;
/// The slowest target runs this many instructions a millisecond; one that is later has strayed.
const SLOWEST_RATE: u64 = 200;
const LEAST_PATIENCE: Duration = Duration::from_secs(10);

/// A step or a run.
type Proceed = fn(&mut (dyn Target + 'static), &Control) -> Result<StopReply, TargetError>;
const STEP: Proceed = |target, control| target.step(None, control);
const RUN: Proceed = |target, control| target.runner()?.resume_alone(None, control);

/// A stride that ended in a mismatch.
struct Suspect {
    interval: Interval,
    /// Whether something inside it has been adopted since, which would explain the mismatch.
    is_explained: bool,
}

pub(crate) struct Strider {
    /// Breakpoints at which a process that strays stops before it does any harm.
    fences: Vec<Point>,
    scout: Scout,
    suspect: Option<Suspect>,
    /// No stride is tried before this tick.
    stepping_until: u64,
}

impl Strider {
    /// `None` unless the plan asks for strides and the target can make them.
    pub fn for_plan(follower: &Follower, plan: &Plan) -> Option<Self> {
        // What looks like a system call may be data, which a breakpoint must then leave alone.
        let are_free = follower.handle.habits().has_free_breakpoints;
        let fences = plan.system_calls.iter().copied().filter(|_| are_free).map(fence_at).collect();
        let scout = Scout::new(plan.return_address);
        (plan.stride && follower.handle.can_run_freely()).then_some(Self {
            fences,
            scout,
            suspect: None,
            stepping_until: 0,
        })
    }

    /// The mismatch that is being narrowed down, if there is one.
    pub fn unresolved(&mut self, reason: &str) -> Option<Ending> {
        let suspect = self.suspect.take().filter(|suspect| !suspect.is_explained)?;
        Some(Ending::Interval(Interval { reason: reason.into(), ..suspect.interval }))
    }

    /// Makes one stride, if one is worth making from here.
    pub fn stride(
        &mut self,
        follower: &mut Follower,
        limit: u64,
        has_adopted: bool,
        control: &Control,
    ) -> Result<Option<Ending>, RemoteError> {
        let now = follower.tick();
        self.suspect.iter_mut().for_each(|suspect| suspect.is_explained |= has_adopted);
        if self.suspect.as_ref().is_some_and(|suspect| now >= suspect.interval.ticks.end)
            && let Some(ending) = self.unresolved("it did not happen again")
        {
            return Ok(Some(ending));
        } else if now < self.stepping_until || now >= limit {
            return Ok(None);
        }
        let start = follower.machine.snapshot();
        let room =
            self.suspect.as_ref().map_or(limit - now, |it| (it.interval.ticks.end - now) / 2);
        let goal = self.scout.search(follower, room, control);
        follower.machine.restore(&start);
        let is_worthwhile = |goal: &Goal| goal.ticks >= STRIDE_COST + HIT_COST * goal.hits;
        match goal.filter(|goal| is_worthwhile(goal) && goal.reach(follower, control)) {
            Some(goal) => self.compare_at(goal, follower, &start),
            None => {
                follower.machine.restore(&start);
                self.stepping_until = now + goal.map_or(0, |goal| goal.ticks);
                Ok(None)
            }
        }
    }

    /// The model is at the goal, and the target at the start.
    fn compare_at(
        &mut self,
        goal: Goal,
        follower: &mut Follower,
        start: &Snapshot,
    ) -> Result<Option<Ending>, RemoteError> {
        let changes = merged(follower.machine.memory(), start.memory());
        let outcome = self.run_target(goal, follower, start, &changes);
        let seen = outcome.iter().flatten();
        let mismatches: Vec<_> = seen.flat_map(|step| follower.stride_mismatches(step)).collect();
        if let (Ok(Ok(step)), []) = (&outcome, &mismatches[..]) {
            // Memory is left out of the trace: the model can work it out, and there may be gigabytes.
            let step = Step {
                memory: Vec::new(),
                registers: step.registers.clone(),
                signal: None,
                ..*step
            };
            follower.handle.lock().trace.steps.push(step.clone());
            return follower.arrive(&step).map(|()| None);
        }
        let interval = follower.interval(start.tick().0..follower.tick(), &mismatches, "");
        follower.machine.restore(start);
        let reason = match outcome {
            Ok(Ok(_)) => match follower.put_target_back() {
                Ok(()) => {
                    self.suspect = Some(Suspect { interval, is_explained: false });
                    return Ok(None);
                }
                Err(RemoteError::Target(error)) if error.is_refusal() => error.to_string(),
                Err(error) => return Err(error),
            },
            Ok(Err(end)) => format!("{end}, on the target alone"),
            Err(RemoteError::Target(TargetError::Unstoppable)) => {
                "the target never came to the end of the stride, and cannot be stopped".into()
            }
            Err(error) => return Err(error),
        };
        // The target is no longer where the trace ends.
        follower.handle.lock().target = None;
        Ok(Some(Ending::Interval(Interval { reason, ..interval })))
    }

    /// Runs the target after the model, and reads what the model has changed.
    fn run_target(
        &self,
        goal: Goal,
        follower: &mut Follower,
        start: &Snapshot,
        changes: &[(u64, usize)],
    ) -> Result<Result<Step, End>, RemoteError> {
        for &(address, length) in changes {
            // The old contents are needed to put the target back, and this is the last chance.
            start.memory().peek(address, &mut vec![0; length])?;
        }
        if let Err(end) = self.run_to_goal(goal, follower, start)? {
            return Ok(Err(end));
        }
        let step = Step { until: follower.tick(), is_stride: true, ..Step::default() };
        let mut observer = Observer { handle: follower.handle.clone(), step, is_live: true };
        observer.read_general(|_| None)?;
        let has_changed = |register: &Register| {
            let value = |hart| register.get(&follower.model, hart);
            value(start.hart()) != value(follower.machine.hart())
        };
        for register in Register::floats()
            .chain(Register::vectors(&follower.model))
            .filter(has_changed)
            .chain([csr::FCSR])
        {
            observer.register(register)?;
        }
        for &(address, length) in changes {
            let bytes = follower.handle.lock().target()?.read_memory(address, length)?;
            observer.step.memory.push((address, bytes));
        }
        Ok(Ok(observer.step))
    }

    /// A stop anywhere else ends the run, and the registers will then differ.
    fn run_to_goal(
        &self,
        goal: Goal,
        follower: &mut Follower,
        start: &Snapshot,
    ) -> Result<Result<(), End>, RemoteError> {
        let handlers = follower.trap_fences().into_iter().map(fence_at);
        let fences = self.fences.iter().copied().chain(handlers);
        let others = fences.filter(|fence| fence.address != goal.address);
        let points: Vec<_> =
            others.chain([follower.point_at(goal.address, PointKind::Software)]).collect();
        // The user cannot cancel this: a stride that is cut short would look like a mismatch.
        let allowance = LEAST_PATIENCE + Duration::from_millis(goal.ticks / SLOWEST_RATE);
        let (is_process, deferred) = (follower.board.is_process, &mut follower.deferred_signals);
        let mut shared = follower.handle.lock();
        let target = shared.target()?;
        let enabled = target.register(csr::MIE)?.filter(|&enabled| enabled != 0);
        enabled.map_or(Ok(()), |_| target.set_register(csr::MIE, 0))?;
        // A process cannot have its signals masked, so they are held back.
        let mut proceed = |target: &mut (dyn Target + 'static), how: Proceed| loop {
            let patience = Control::default().with_timeout(allowance);
            match signal_of(how(target, &patience), true) {
                Ok(Ok(number))
                    if is_process && is_asynchronous(number) && patience.check().is_ok() =>
                {
                    deferred.extend((!deferred.contains(&number)).then_some(number))
                }
                stopped => break stopped,
            }
        };
        let mut pc = start.hart().get(follower.model.pc());
        for _ in 0..goal.hits {
            if pc == goal.address {
                // QEMU steps off a breakpoint, but a stub that patches memory does not.
                if !target.habits().has_free_breakpoints {
                    target.runner()?.set_points(&[])?;
                }
                if let Err(end) = proceed(target, STEP)? {
                    return Ok(Err(end));
                }
            }
            target.runner()?.set_points(&points)?;
            if let Err(end) = proceed(target, RUN)? {
                return Ok(Err(end));
            }
            pc = target.register(Register::Pc)?.unwrap_or(goal.address);
            if pc != goal.address {
                break;
            }
        }
        target.runner()?.set_points(&self.fences)?;
        enabled.map_or(Ok(()), |enabled| target.set_register(csr::MIE, enabled))?;
        Ok(Ok(()))
    }
}

fn fence_at(address: u64) -> Point {
    Point { kind: PointKind::Software, address, length: 4 }
}

/// The ranges in which memory has changed, joined within a page so that each takes few requests.
fn merged(later: &Memory, earlier: &Memory) -> Vec<(u64, usize)> {
    let mut ranges: Vec<(u64, usize)> = Vec::new();
    for (address, bytes) in later.differences(earlier) {
        let is_beside = |start: u64, length: usize| {
            let end = start + length as u64;
            (end - 1) / PAGE_SIZE == address / PAGE_SIZE
                && later.check(end, address - end, strata_machine::Use::Read).is_ok()
        };
        match ranges.last_mut() {
            Some((start, length)) if is_beside(*start, *length) => {
                *length = (address - *start) as usize + bytes.len()
            }
            _ => ranges.push((address, bytes.len())),
        }
    }
    ranges
}

impl Follower {
    pub(crate) fn stride_mismatches(&self, step: &Step) -> Vec<Mismatch> {
        /// More than this many would only bury the first.
        const MOST_REPORTED: usize = 8;
        let registers = step.registers.iter().filter_map(|&(register, target)| {
            let model = register.get(&self.model, self.machine.hart())?;
            let target = self.as_held(register, target);
            register.differs(model, target).then_some(Mismatch::Register {
                register,
                model,
                target,
            })
        });
        let memory = step.memory.iter().filter_map(|(start, target)| {
            let mut model = vec![0; target.len()];
            self.machine.memory().peek(*start, &mut model).ok()?;
            let at = model.iter().zip(target).position(|(model, target)| model != target)?;
            let (address, model, target) = (start + at as u64, vec![model[at]], vec![target[at]]);
            Some(Mismatch::Memory { address, model, target })
        });
        registers.chain(memory).take(MOST_REPORTED).collect()
    }

    /// Gives the target the model's registers, and the model's memory wherever the model has been.
    fn put_target_back(&mut self) -> Result<(), RemoteError> {
        let shared = self.handle.lock();
        let fetched = shared.trace.epochs.last().into_iter().flat_map(|epoch| &epoch.fetched);
        let fetched: Vec<_> = fetched.map(|(start, bytes)| (*start, bytes.len())).collect();
        drop(shared);
        for (address, length) in fetched {
            let mut agreed = vec![0; length];
            self.machine.memory().peek(address, &mut agreed)?;
            let mut shared = self.handle.lock();
            let target = shared.target()?;
            if target.read_memory(address, length)? != agreed {
                target.write_memory(address, &agreed)?;
            }
        }
        self.write_registers(self.machine.hart()).map(drop)
    }
}
