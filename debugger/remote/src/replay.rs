//! Replaying a recording against a live target.
//!
//! The target is given the recording's state, and from then on the recording's input: wherever the
//! run depended on the outside, the recorded result overwrites the target's own. In between, the
//! target is in lockstep with the model, and the model's registers must be the recording's.

use crate::divergence::Mismatch;
use crate::predict::Forbidden;
use crate::register::Register;
use crate::stride::Strider;
use crate::trace::Edit;
use crate::{
    Adoption, Divergence, Ending, Fetching, Follower, Plan, Policy, RemoteError, Stepped, Summary,
};
use strata_base::Control;
use strata_concrete::ConcreteMachine;
use strata_machine::{Backing, Machine, PAGE_SIZE, Permissions};

/// What a recorded tick was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Instruction,
    /// An instruction whose result came from outside.
    Input,
    Interrupt,
    /// The instruction that ends the program, which is not counted.
    Exit,
}

/// A run that can be stepped through from its start.
pub trait Recorded {
    fn machine(&self) -> &ConcreteMachine;

    /// The address and length of each stretch of memory that the recording holds now.
    fn extents(&self) -> Vec<(u64, usize)>;

    /// Makes one step. `None` at the end.
    fn step(&mut self, control: &Control) -> Result<Option<Event>, RemoteError>;

    /// How many ticks from here are known to hold neither an interrupt nor the end.
    fn quiet_ticks(&mut self) -> u64;

    /// Goes on by some of the quiet ticks.
    fn skip(&mut self, ticks: u64, control: &Control) -> Result<(), RemoteError>;
}

impl Recorded for Follower {
    fn machine(&self) -> &ConcreteMachine {
        &self.machine
    }

    fn extents(&self) -> Vec<(u64, usize)> {
        let own: Vec<_> = self.machine.memory().image().extents().collect();
        let trace = &self.handle.lock().trace;
        let fetched = trace.epochs.get(trace.epoch_at(self.tick())).map(|epoch| &epoch.fetched);
        fetched
            .into_iter()
            .flatten()
            .map(|(start, bytes)| (*start, bytes.len()))
            .chain(own)
            .collect()
    }

    fn step(&mut self, control: &Control) -> Result<Option<Event>, RemoteError> {
        Ok(match Follower::step(self, Policy::default(), control)? {
            Stepped::Agreed(Some(Adoption::Interrupt)) => Some(Event::Interrupt),
            Stepped::Agreed(Some(_)) => Some(Event::Input),
            Stepped::Agreed(None) => Some(Event::Instruction),
            Stepped::Ended(_) => Some(Event::Exit),
            _ => None,
        })
    }

    fn quiet_ticks(&mut self) -> u64 {
        let trace = &self.handle.lock().trace;
        let ahead = &trace.steps[trace.step_at(self.tick())..];
        let quiet = ahead.iter().take_while(|step| !step.is_interrupt).last();
        quiet.map_or(0, |step| step.until - self.tick())
    }

    fn skip(&mut self, ticks: u64, control: &Control) -> Result<(), RemoteError> {
        self.seek(self.tick() + ticks, control)
    }
}

impl Follower {
    /// The target must be at tick 0 of a segment, and is changed.
    pub fn replay_against(
        &mut self,
        recorded: &mut dyn Recorded,
        plan: &Plan,
        control: &Control,
    ) -> Summary {
        let mut summary = Summary::new();
        self.prepare_to_run();
        summary.ending =
            self.replay_steps(recorded, plan, &mut summary, control).unwrap_or_else(Ending::Failed);
        self.set_fetching(Fetching::Exact);
        summary.agreed = self.tick();
        summary
    }

    fn replay_steps(
        &mut self,
        recorded: &mut dyn Recorded,
        plan: &Plan,
        summary: &mut Summary,
        control: &Control,
    ) -> Result<Ending, RemoteError> {
        let limit = plan.steps.unwrap_or(u64::MAX);
        let (mut strider, mut quiet_until) = (Strider::for_plan(self, plan), 0);
        self.impose(recorded, plan)?;
        while self.tick() < limit {
            if control.check().is_err() {
                let mismatch = strider.as_mut().and_then(|it| it.unresolved("it was interrupted"));
                return Ok(mismatch.unwrap_or(Ending::Cancelled));
            }
            let tick = self.tick();
            control.report("replaying", tick, plan.steps);
            let Some(event) = recorded.step(control)? else { return Ok(Ending::Exhausted) };
            let stepped = self.replay_step(event, recorded, plan, control)?;
            let has_adopted = matches!(stepped, Stepped::Agreed(Some(_)));
            if let Some(ending) = summary.note(stepped, tick) {
                return Ok(ending);
            } else if event == Event::Exit {
                return Ok(Ending::Exhausted);
            }
            if let Some(strider) = &mut strider {
                if self.tick() >= quiet_until || has_adopted {
                    quiet_until = self.tick() + recorded.quiet_ticks();
                }
                if let Some(ending) =
                    strider.stride(self, limit.min(quiet_until), has_adopted, control)?
                {
                    return Ok(ending);
                }
                recorded.skip(self.tick() - (tick + 1), control)?;
            }
        }
        Ok(Ending::StepsDone)
    }

    /// The recording has just made this step.
    fn replay_step(
        &mut self,
        event: Event,
        recorded: &dyn Recorded,
        plan: &Plan,
        control: &Control,
    ) -> Result<Stepped, RemoteError> {
        let before = self.machine.snapshot();
        // The recording has the interrupt that ended a wait, so the target need not have one.
        let waits = !self.board.is_process
            && self.predict(before.hart(), Forbidden::Nothing)?.effects.waits;
        let stepped = if event == Event::Interrupt || waits {
            self.pass_interrupt()?
        } else {
            self.step(Policy { checks: true, adopts_unknown: plan.adopts_unknown }, control)?
        };
        let Stepped::Agreed(adoption) = stepped else { return Ok(stepped) };
        if event == Event::Exit {
            return Ok(stepped);
        } else if adoption.is_some() || event == Event::Input {
            self.impose(recorded, plan)?;
        }
        let mismatches = self.departures(recorded.machine());
        if mismatches.is_empty() {
            return Ok(stepped);
        }
        self.machine.restore(&before);
        let divergence = self.divergence(self.last_effects.word, Forbidden::Nothing, &mismatches);
        Ok(Stepped::Diverged(Divergence { is_with_recording: true, ..divergence }))
    }

    /// The general registers in which the target is not as the recording is.
    fn departures(&self, recorded: &ConcreteMachine) -> Vec<Mismatch> {
        let departure = |register: Register| {
            let model = register.get(recorded.model(), recorded.hart())?;
            let target = register.get(&self.model, self.machine.hart())?;
            (model != target).then_some(Mismatch::Register { register, model, target })
        };
        Register::general().filter_map(departure).collect()
    }

    /// Gives the target the recording's registers, and all of its memory that the recording holds.
    fn impose(&mut self, recorded: &dyn Recorded, plan: &Plan) -> Result<(), RemoteError> {
        let machine = recorded.machine();
        if self.board.is_process {
            let mapped =
                machine.memory().regions().filter(|region| region.backing == Backing::Zero);
            for region in mapped {
                self.provide(region.start, region.last(), region.permissions, plan)?;
            }
        }
        for (address, length) in recorded.extents() {
            let (mut bytes, mut present) = (vec![0; length], vec![0; length]);
            machine.memory().peek(address, &mut bytes)?;
            if self.board.is_process {
                self.provide(address, address + (length as u64 - 1), Permissions::RW, plan)?;
            } else if self.board.may_be_device(address) && self.board.is_complete {
                continue;
            }
            self.machine.memory().peek(address, &mut present)?;
            if present == bytes {
                continue;
            }
            match self.edit(Edit::Memory(address, bytes.clone())) {
                // Loaders differ in what they leave in the rest of a page.
                Err(RemoteError::Target(error)) if error.is_refusal() => {
                    let pairs = (address..=u64::MAX).zip(present.iter().zip(&bytes));
                    let mut differing = pairs.filter(|(_, (a, b))| a != b).map(|(at, _)| at);
                    if let Some(at) = differing.find(|&at| self.board.area(at).is_some()) {
                        return Err(RemoteError::OtherProgram(at));
                    }
                }
                written => written?,
            }
        }
        let registers = self.handle.lock().target()?.state_registers();
        for register in registers {
            let wanted = register.get(machine.model(), machine.hart());
            if let Some(value) =
                wanted.filter(|_| wanted != register.get(&self.model, self.machine.hart()))
            {
                self.edit(Edit::Register(register, value))?;
            }
        }
        Ok(())
    }

    /// Has a process map the pages of a range that it lacks: no two kernels choose the same addresses.
    fn provide(
        &mut self,
        start: u64,
        last: u64,
        permissions: Permissions,
        plan: &Plan,
    ) -> Result<(), RemoteError> {
        const MMAP: u64 = 222;
        const PRIVATE_FIXED_ANONYMOUS: u64 = 0x32;
        let is_there = |page: u64| self.machine.memory().peek(page * PAGE_SIZE, &mut [0]).is_ok();
        let (mut low, mut high) = (start / PAGE_SIZE, last / PAGE_SIZE);
        let Some(&call) = plan.system_calls.first().filter(|_| !is_there(high)) else {
            return Ok(());
        };
        // A mapping grows at its end.
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if is_there(middle) { (middle + 1, high) } else { (low, middle) };
        }
        let (from, size) = (low * PAGE_SIZE, (last / PAGE_SIZE - low + 1) * PAGE_SIZE);
        let protection = if permissions.execute { 7 } else { 3 };
        let arguments = [from, size, protection, PRIVATE_FIXED_ANONYMOUS, u64::MAX, 0, 0, MMAP];
        let mut shared = self.handle.lock();
        let target = shared.target()?;
        let before = target.general_registers()?;
        for (register, value) in
            (10..).map(Register::Integer).zip(arguments).chain([(Register::Pc, call)])
        {
            target.set_register(register, value)?;
        }
        target.step(None, &Control::default())?;
        before
            .into_iter()
            .try_for_each(|(register, value)| target.set_register(register, value))?;
        // Those pages were refused, not fetched, so the epoch can go on.
        shared.trace.epochs.last_mut().into_iter().for_each(|epoch| epoch.refused.clear());
        Ok(())
    }
}
