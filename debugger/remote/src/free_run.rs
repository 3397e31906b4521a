//! Moving forwards until a trigger: step by step where ticks must be counted, else at full speed.

use crate::observe::{SIGINT, SIGTRAP, signal_of};
use crate::{ASLEEP, End, Follower, Policy, RemoteError, Stepped};
use strata_base::Control;
use strata_gdb::{Point, PointKind, StopReply, signal};
use strata_isa::Slot;
use strata_machine::{
    Breakpoint, Halt, JournalError, Machine, Stop, Tick, Triggers, Use, Watch, WatchKind,
};
use strata_term::{Op, Term};

impl Follower {
    /// Runs as [`Machine::run`] does. With no limit the target runs freely, in a new segment, once the
    /// trace is used up. Breakpoints at the `hardware` addresses leave the target's memory alone.
    pub fn advance(
        &mut self,
        limit: Tick,
        triggers: &Triggers,
        hardware: &[u64],
        control: &Control,
    ) -> Result<Stop, RemoteError> {
        let mut may_run_freely =
            limit == Tick::MAX && triggers.registers.is_empty() && self.handle.can_run_freely();
        // A counted step leaves a breakpoint or a watchpoint, and delivers a signal.
        let mut is_clear = self.announced_signal.is_none()
            && self.deferred_signals.is_empty()
            && triggers.watches.is_empty()
            && triggers
                .breakpoints
                .iter()
                .all(|breakpoint| breakpoint.address != self.machine.pc());
        while self.tick() < limit.0 {
            if control.check().is_err() {
                return Ok(Stop::Cancelled);
            }
            if may_run_freely && is_clear && self.is_live() && self.tick() == self.last_tick() {
                match self.run_freely(triggers, hardware, control) {
                    Ok(Some(stop)) => return Ok(stop),
                    Ok(None) => {}
                    // With no watchpoints, the only way is to step.
                    Err(RemoteError::Target(error))
                        if error.is_refusal() && !triggers.watches.is_empty() =>
                    {
                        may_run_freely = false
                    }
                    Err(error) => return Err(error),
                }
            }
            if let Some(stop) = self.run_within_stride(limit, triggers, control) {
                return Ok(stop);
            }
            if let Some(stop) = self.step_watching(triggers, control)? {
                return Ok(stop);
            }
            is_clear = true;
            control.report("stepping the target", self.tick(), None);
        }
        Ok(Stop::Limit)
    }

    /// Runs at full speed up to the last instruction of a recorded stride, short of `limit`.
    fn run_within_stride(
        &mut self,
        limit: Tick,
        triggers: &Triggers,
        control: &Control,
    ) -> Option<Stop> {
        let until = {
            let trace = &self.handle.lock().trace;
            trace.steps.get(trace.step_at(self.tick())).filter(|step| step.is_stride)?.until
        };
        let stop = self.machine.run_to(Tick(until.min(limit.0) - 1), triggers, control);
        (stop != Stop::Limit).then_some(stop)
    }

    fn step_watching(
        &mut self,
        triggers: &Triggers,
        control: &Control,
    ) -> Result<Option<Stop>, RemoteError> {
        let registers = |follower: &Self| -> Vec<u64> {
            triggers.registers.iter().map(|&slot| follower.machine.hart().get(slot)).collect()
        };
        let (old_registers, old_contents) = (registers(self), self.watched_contents(triggers));
        match self.step(Policy::default(), control)? {
            Stepped::Agreed(_) | Stepped::Diverged(_) | Stepped::Strayed(_) => {}
            Stepped::Signalled(number) => return Ok(Some(signalled(number))),
            Stepped::Ended(end) => return Ok(Some(ended(end))),
            Stepped::Asleep => {
                return Ok(Some(Stop::Halted(Halt::Unsupported { what: ASLEEP.into() })));
            }
            Stepped::Exhausted => {
                return Ok(Some(Stop::Halted(
                    JournalError::Sealed { tick: Tick(self.tick()) }.into(),
                )));
            }
        }
        let contents = self.watched_contents(triggers);
        let has_changed = |index: usize| {
            old_contents[index].is_some()
                && contents[index].is_some()
                && old_contents[index] != contents[index]
        };
        let watch = triggers
            .watches
            .iter()
            .enumerate()
            .find(|(index, watch)| has_changed(*index) || self.was_touched(watch));
        let register = triggers
            .registers
            .iter()
            .zip(old_registers.iter().zip(registers(self)))
            .find(|(_, (old, new))| *old != new);
        Ok(watch
            .map(|(_, &watch)| Stop::Watch { watch, address: watch.address })
            .or(register.map(|(&slot, _)| Stop::Register { slot }))
            .or_else(|| self.breakpoint(triggers)))
    }

    fn watched_contents(&mut self, triggers: &Triggers) -> Vec<Option<Vec<u8>>> {
        let mut contents = |watch: &Watch| {
            let mut bytes =
                vec![0; if watch.kind == WatchKind::Change { watch.length as usize } else { 0 }];
            self.machine.read_bytes(watch.address, &mut bytes).ok().map(|()| bytes)
        };
        triggers.watches.iter().map(&mut contents).collect()
    }

    fn was_touched(&self, watch: &Watch) -> bool {
        let Some(address) =
            self.machine.physical(watch.address).filter(|_| watch.kind != WatchKind::Change)
        else {
            return false;
        };
        let loads = self.last_effects.loads.iter().map(|&(at, size)| (Use::Read, at, size.into()));
        let stores = self
            .last_effects
            .stores
            .iter()
            .map(|(at, bytes)| (Use::Write, *at, bytes.len() as u64));
        loads.chain(stores).any(|(access, at, size)| {
            watch.kind.concerns(access) && Watch { address, ..*watch }.overlap(at, size).is_some()
        })
    }

    fn breakpoint(&self, triggers: &Triggers) -> Option<Stop> {
        let value = |part: Term| {
            if let Op::Register(slot) = part.op() {
                Some(self.machine.hart().term(Slot(slot)))
            } else {
                None
            }
        };
        let holds = |breakpoint: &Breakpoint| {
            breakpoint.condition.is_none_or(|condition| condition.substitute(value) != Term::FALSE)
        };
        let address = self.machine.pc();
        triggers
            .breakpoints
            .iter()
            .any(|breakpoint| breakpoint.address == address && holds(breakpoint))
            .then_some(Stop::Breakpoint { address })
    }

    /// A breakpoint as a stub wants it, with the length of its instruction.
    pub(crate) fn point_at(&mut self, address: u64, kind: PointKind) -> Point {
        let first = self.machine.load(address, 2).ok().and_then(|parcel| parcel.known());
        let length =
            first.and_then(|first| self.model.instruction_length(first as u16).ok()).unwrap_or(4);
        Point { kind, address, length: length.into() }
    }

    /// `None` if the target stopped for something that does not concern the caller.
    fn run_freely(
        &mut self,
        triggers: &Triggers,
        hardware: &[u64],
        control: &Control,
    ) -> Result<Option<Stop>, RemoteError> {
        let kind = |address| {
            if hardware.contains(&address) { PointKind::Hardware } else { PointKind::Software }
        };
        let mut points: Vec<_> = triggers
            .breakpoints
            .iter()
            .map(|breakpoint| self.point_at(breakpoint.address, kind(breakpoint.address)))
            .collect();
        points.extend(triggers.watches.iter().map(watchpoint));
        let old_contents = self.watched_contents(triggers);
        control.report("running the target", 0, None);
        let reply = self.run_to_points(&points, false, control)?;
        let is_watch = matches!(reply, Ok(StopReply::Signal { watch: Some(_), .. }));
        let number = match signal_of(reply, true)? {
            Ok(number) => number,
            Err(end) => {
                // The trace gets no end, since its last step is not where the program ended.
                self.handle.lock().target = None;
                return Ok(Some(ended(end)));
            }
        };
        self.begin_next_segment()?;
        let at_breakpoint =
            triggers.breakpoints.iter().any(|breakpoint| breakpoint.address == self.machine.pc());
        Ok(match number {
            // QEMU stops before the access, and the next step finds it; other stubs stop after it.
            _ if is_watch => {
                let mut changes = old_contents
                    .into_iter()
                    .zip(self.watched_contents(triggers))
                    .zip(&triggers.watches);
                changes
                    .find(|((old, new), _)| old != new)
                    .map(|(_, &watch)| Stop::Watch { watch, address: watch.address })
            }
            SIGTRAP | SIGINT if at_breakpoint => self.breakpoint(triggers),
            SIGINT if control.check().is_err() => Some(Stop::Cancelled),
            _ => {
                self.announced_signal = self.board.is_process.then_some(number);
                Some(signalled(number))
            }
        })
    }

    /// The points are in the target only while it runs, so none is ever left behind.
    pub(crate) fn run_to_points(
        &self,
        points: &[Point],
        is_alone: bool,
        control: &Control,
    ) -> Result<Result<StopReply, strata_gdb::TargetError>, RemoteError> {
        let mut shared = self.handle.lock();
        let runner = shared.target()?.runner()?;
        if let Err(error) = runner.set_points(points) {
            runner.set_points(&[])?;
            return Err(error.into());
        }
        let mut reply = if is_alone {
            runner.resume_alone(None, control)
        } else {
            runner.resume(None, control)
        };
        // A signal that is not to stop the process costs no new segment.
        while let Ok(StopReply::Signal { number, .. }) = reply
            && self.board.is_process
            && number != SIGTRAP
            && !self.signals.stops(number)
            && control.check().is_ok()
        {
            reply = runner.resume(self.signals.passes(number).then_some(number), control);
        }
        if matches!(reply, Ok(StopReply::Signal { .. })) {
            runner.set_points(&[])?;
        }
        Ok(reply)
    }
}

fn watchpoint(watch: &Watch) -> Point {
    let kind = match watch.kind {
        WatchKind::Change | WatchKind::Write => PointKind::Write,
        WatchKind::Read => PointKind::Read,
        WatchKind::Access => PointKind::Access,
    };
    Point { kind, address: watch.address, length: watch.length }
}

fn signalled(number: u8) -> Stop {
    Stop::Halted(Halt::Signal {
        number: signal::to_linux(number),
        name: signal::name(number),
        detail: "the target reports it".into(),
    })
}

fn ended(end: End) -> Stop {
    match end {
        End::Exited(status) => Stop::Halted(Halt::Exited { status: status.into() }),
        End::Killed(number) => signalled(number),
        End::SwitchedOff | End::Reported(_) => {
            Stop::Halted(Halt::Unsupported { what: end.to_string() })
        }
    }
}
