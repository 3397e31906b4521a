//! Lockstep in strides: both sides run to a breakpoint that the model picks, and compare there.
//!
//! The protocol cannot run a number of instructions, so the model scouts ahead for an address that
//! it reaches late and seldom. After a mismatch the target is put back, and the same ground is
//! covered in shorter strides, and at last step by step.

use crate::divergence::Mismatch;
use crate::observe::{Observer, signal_of};
use crate::register::{Register, csr};
use crate::trace::Step;
use crate::{Ending, Follower, RemoteError};
use rustc_hash::FxHashMap;
use std::time::Duration;
use strata_base::Control;
use strata_concrete::Snapshot;
use strata_gdb::{Point, PointKind};
use strata_machine::{Breakpoint, Machine, PAGE_SIZE, Stop, Tick, Triggers};

/// A stride costs about as much as stepping this many instructions, and each hit a tenth of it.
const SHORTEST: u64 = 64;
const FIRST_WINDOW: u64 = 1 << 10;
const LONGEST_WINDOW: u64 = 1 << 18;
/// A breakpoint is good enough when the target runs this far between hits.
const GOOD_RUN: u64 = 4096;
const MOST_HITS: u64 = 64;
/// The slowest target runs this many instructions a millisecond; one that is later has strayed.
const SLOWEST_RATE: u64 = 200;

/// The `hits`th arrival at `address`, which the model makes after `ticks`.
#[derive(Clone, Copy)]
struct Goal {
    address: u64,
    hits: u64,
    ticks: u64,
}

/// A stride that ended in a mismatch.
struct Suspect {
    from: u64,
    to: u64,
    mismatches: Vec<Mismatch>,
    /// Whether something inside it has been adopted since, which would explain the mismatch.
    is_explained: bool,
}

pub(crate) struct Strider {
    fences: Vec<Point>,
    window: u64,
    suspect: Option<Suspect>,
    /// No stride is tried before this tick.
    stepping_until: u64,
}

impl Strider {
    pub fn new(follower: &Follower, fences: &[u64]) -> Self {
        let fence = |&address| Point { kind: PointKind::Software, address, length: 4 };
        let fences = fences.iter().filter(|_| follower.board.is_process).map(fence).collect();
        Self { fences, window: FIRST_WINDOW, suspect: None, stepping_until: 0 }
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
        if let Some(suspect) = self.suspect.take_if(|suspect| now >= suspect.to)
            && !suspect.is_explained
        {
            return Ok(Some(suspect.interval(follower, "it did not happen again")));
        }
        if now < self.stepping_until || now >= limit {
            return Ok(None);
        }
        let start = follower.machine.snapshot();
        let room = self.suspect.as_ref().map_or(limit - now, |suspect| (suspect.to - now) / 4);
        let goal = self.scout(follower, room, control);
        follower.machine.restore(&start);
        let Some(Goal { address, hits, .. }) =
            goal.filter(|goal| goal.ticks >= SHORTEST + 4 * goal.hits)
        else {
            self.stepping_until = now + goal.map_or(0, |goal| goal.ticks);
            return Ok(None);
        };
        if !arrives(follower, address, hits, goal.map_or(0, |goal| goal.ticks), control) {
            follower.machine.restore(&start);
            self.stepping_until = now + SHORTEST;
            return Ok(None);
        }
        let outcome = self.run_target(follower, &start, address, hits, control);
        self.judge(follower, &start, outcome, control)
    }

    /// Runs the model ahead, to the best place for a breakpoint within about `room` ticks.
    fn scout(&mut self, follower: &mut Follower, room: u64, control: &Control) -> Option<Goal> {
        let start = follower.tick();
        let mut visits = FxHashMap::<u64, u64>::default();
        let mut best: Option<Goal> = None;
        let merit = |goal: &Goal| goal.ticks / (goal.hits + 3);
        // Interrupts are masked in a stride, so a loop that waits for one must not be run to its end.
        let may_leave_loop = self.suspect.is_none()
            && csr::MIE
                .get(&follower.model, follower.machine.hart())
                .is_none_or(|enabled| enabled == 0);
        let mut horizon = self.window.min(room);
        let mut has_leapt = false;
        loop {
            let (address, ticks) = (follower.machine.pc(), follower.tick() - start);
            let is_new = !visits.contains_key(&address);
            let hits =
                visits.entry(address).and_modify(|hits| *hits += 1).or_insert(u64::from(ticks > 0));
            let goal = Goal { address, hits: *hits, ticks };
            if ticks > 0
                && goal.hits <= MOST_HITS
                && (is_new || !has_leapt)
                && best.is_none_or(|best| merit(&goal) >= merit(&best))
            {
                best = Some(goal);
            }
            if (is_new && (has_leapt || follower.ends_stride())) || control.check().is_err() {
                break;
            }
            if ticks >= horizon {
                let is_good =
                    best.is_some_and(|best| best.ticks / best.hits >= GOOD_RUN.min(room / 4));
                if is_good
                    || has_leapt
                    || (!may_leave_loop && ticks >= room.min(GOOD_RUN))
                    || (ticks >= room && room < LONGEST_WINDOW)
                {
                    break;
                } else if ticks < LONGEST_WINDOW / 4 {
                    horizon = (2 * ticks).min(room);
                } else {
                    leap(follower, &visits, control);
                    (has_leapt, horizon) = (true, follower.tick() - start + LONGEST_WINDOW);
                    continue;
                }
            }
            if follower.machine.run_to(Tick(start + ticks + 1), &Triggers::default(), control)
                != Stop::Limit
            {
                break;
            }
        }
        self.window =
            best.map_or(FIRST_WINDOW, |best| 2 * best.ticks).clamp(FIRST_WINDOW, LONGEST_WINDOW);
        best
    }

    /// Runs the target after the model, and reads what the model has changed.
    fn run_target(
        &self,
        follower: &mut Follower,
        start: &Snapshot,
        address: u64,
        hits: u64,
        control: &Control,
    ) -> Result<Result<Step, Ending>, RemoteError> {
        let changes = merged(follower.machine.memory().differences(start.memory()));
        for &(address, length) in &changes {
            // The old contents are needed to put the target back, and this is the last chance.
            start.memory().peek(address, &mut vec![0; length])?;
            follower.machine.memory().peek(address, &mut vec![0; length])?;
        }
        let points: Vec<_> = self
            .fences
            .iter()
            .copied()
            .filter(|fence| fence.address != address)
            .chain([follower.point_at(address, PointKind::Software)])
            .collect();
        let step = Step { until: follower.tick(), is_stride: true, ..Step::default() };
        let patience = control.with_timeout(Duration::from_millis(
            2000 + (step.until - start.tick().0) / SLOWEST_RATE,
        ));
        if let Err(end) = self.run_to_hit(follower, &points, hits, &patience)? {
            follower.end(end);
            return Ok(Err(Ending::Interval {
                from: start.tick().0,
                to: step.until,
                differences: Vec::new(),
                reason: format!("{end} on the target alone"),
            }));
        }
        let mut observer = Observer { handle: follower.handle.clone(), step, is_live: true };
        observer.read_general(|_| None)?;
        let has_changed = |register: &Register| {
            register.get(&follower.model, start.hart())
                != register.get(&follower.model, follower.machine.hart())
        };
        Register::floats()
            .filter(has_changed)
            .try_for_each(|register| observer.register(register).map(drop))?;
        for (address, length) in changes {
            let bytes = follower.handle.lock().connection()?.client.read_memory(address, length)?;
            observer.step.memory.push((address, bytes));
        }
        Ok(Ok(observer.step))
    }

    /// The last point is the goal. A stop anywhere else ends the run, and the registers will differ.
    fn run_to_hit(
        &self,
        follower: &Follower,
        points: &[Point],
        hits: u64,
        control: &Control,
    ) -> Result<Result<(), crate::End>, RemoteError> {
        let mut shared = follower.handle.lock();
        let connection = shared.connection()?;
        let enabled = connection.register(csr::MIE)?.filter(|&enabled| enabled != 0);
        enabled.map_or(Ok(()), |_| connection.set_register(csr::MIE, 0))?;
        for _ in 0..hits {
            let goal = points.last().map(|point| point.address);
            if connection.register(Register::Pc)? == goal {
                // QEMU steps off a breakpoint, but a stub that patches memory does not.
                if !connection.client.is_qemu() {
                    connection.client.set_points(&self.fences)?;
                }
                connection.client.step(None, control)?;
            }
            connection.client.set_points(points)?;
            if let Err(end) = signal_of(connection.client.resume(None, control), true)? {
                return Ok(Err(end));
            } else if connection.register(Register::Pc)? != goal {
                break;
            }
        }
        connection.client.set_points(&self.fences)?;
        enabled.map_or(Ok(()), |enabled| connection.set_register(csr::MIE, enabled)).map(Ok)
    }

    fn judge(
        &mut self,
        follower: &mut Follower,
        start: &Snapshot,
        outcome: Result<Result<Step, Ending>, RemoteError>,
        control: &Control,
    ) -> Result<Option<Ending>, RemoteError> {
        let mismatches = outcome
            .iter()
            .flatten()
            .flat_map(|step| follower.stride_mismatches(step))
            .collect::<Vec<_>>();
        if let Ok(Ok(step)) = &outcome
            && mismatches.is_empty()
        {
            // Memory is left out of the trace: the model can work it out, and there may be gigabytes.
            let step = Step { memory: Vec::new(), ..step.clone() };
            follower.handle.lock().trace.steps.push(step.clone());
            return follower.arrive(&step).map(|()| None);
        }
        let (from, to, ahead) =
            (start.tick().0, follower.tick(), follower.machine.memory().clone());
        follower.machine.restore(start);
        if let Err(ending) = outcome? {
            return Ok(Some(ending));
        }
        let suspect = Suspect { from, to, mismatches, is_explained: false };
        match follower.put_target_back(&ahead) {
            Err(RemoteError::Target(error)) if error.is_refusal() => {
                return Ok(Some(suspect.interval(follower, &error.to_string())));
            }
            restored => restored?,
        }
        self.suspect = Some(suspect).filter(|_| control.check().is_ok());
        Ok(None)
    }
}

impl Suspect {
    fn interval(self, follower: &Follower, reason: &str) -> Ending {
        let differences =
            self.mismatches.iter().map(|mismatch| mismatch.describe(&follower.model)).collect();
        Ending::Interval { from: self.from, to: self.to, differences, reason: reason.into() }
    }
}

/// Runs at full speed for as long as the model stays among known addresses, and stops a little
/// before it leaves them. It may pass others on the way, so a goal found later is checked again.
fn leap(follower: &mut Follower, known: &FxHashMap<u64, u64>, control: &Control) {
    let mut length = LONGEST_WINDOW / 2;
    let mut may_grow = true;
    while length >= GOOD_RUN {
        let before = follower.machine.snapshot();
        let stop =
            follower.machine.run_to(before.tick().after(length), &Triggers::default(), control);
        if stop != Stop::Limit || !known.contains_key(&follower.machine.pc()) {
            follower.machine.restore(&before);
            (length, may_grow) = (length / 2, false);
        } else if may_grow {
            length = length.saturating_mul(2);
        }
    }
}

/// Runs the model to its `hits`th arrival at an address, which the scout saw after `ticks`.
fn arrives(
    follower: &mut Follower,
    address: u64,
    hits: u64,
    ticks: u64,
    control: &Control,
) -> bool {
    let limit = follower.machine.tick().after(ticks);
    if ticks <= LONGEST_WINDOW / 4 {
        return follower.machine.run_to(limit, &Triggers::default(), control) == Stop::Limit;
    }
    let triggers = Triggers { breakpoints: vec![Breakpoint::at(address)], ..Triggers::default() };
    (0..hits)
        .all(|_| follower.machine.run_to(limit, &triggers, control) == Stop::Breakpoint { address })
}

/// Joins changes within a page, so that each page takes few requests.
fn merged(changes: Vec<(u64, Vec<u8>)>) -> Vec<(u64, usize)> {
    let mut ranges: Vec<(u64, usize)> = Vec::new();
    for (address, bytes) in changes {
        match ranges.last_mut() {
            Some((start, length))
                if (*start + *length as u64 - 1) / PAGE_SIZE == address / PAGE_SIZE =>
            {
                *length = (address - *start) as usize + bytes.len()
            }
            _ => ranges.push((address, bytes.len())),
        }
    }
    ranges
}

impl Follower {
    /// Whether the next instruction needs the target's word: it is no plain computation.
    fn ends_stride(&mut self) -> bool {
        let pc = self.machine.pc();
        let Some(word) =
            [4, 2].into_iter().find_map(|size| self.machine.load(pc, size).ok()?.known())
        else {
            return true;
        };
        let length = self.model.instruction_length(word as u16).unwrap_or(4);
        let word = (u128::from(word) & strata_term::mask(8 * u32::from(length))) as u32;
        let is_float_csr = |csr| matches!(csr, Register::Csr(1..=3));
        self.named_csr(word).is_some_and(|csr| !is_float_csr(csr))
            || (!self.board.is_process && self.model.summarise(self.machine.hart(), word).is_err())
    }

    pub(crate) fn stride_mismatches(&self, step: &Step) -> Vec<Mismatch> {
        /// More than this many would only bury the first.
        const MOST_REPORTED: usize = 8;
        let registers = step.registers.iter().filter_map(|&(register, target)| {
            let model = register.get(&self.model, self.machine.hart())?;
            let target = if matches!(register, Register::Float(_)) {
                target & self.float_mask
            } else {
                target
            };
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
            Some(Mismatch::Memory {
                address: start + at as u64,
                model: vec![model[at]],
                target: vec![target[at]],
            })
        });
        registers.chain(memory).take(MOST_REPORTED).collect()
    }

    /// Gives the target the model's registers, and the model's memory wherever either has been.
    /// `ahead` is the model's memory at the end of the stride.
    fn put_target_back(&mut self, ahead: &strata_machine::Memory) -> Result<(), RemoteError> {
        let fetched = self.handle.lock().trace.epochs.last().map(|epoch| {
            epoch.fetched.iter().map(|(start, bytes)| (*start, bytes.len())).collect()
        });
        let fetched: Vec<_> = fetched.unwrap_or_default();
        for (address, length) in
            fetched.into_iter().chain(merged(ahead.differences(self.machine.memory())))
        {
            let mut agreed = vec![0; length];
            self.machine.memory().peek(address, &mut agreed)?;
            let mut shared = self.handle.lock();
            let client = &mut shared.connection()?.client;
            if client.read_memory(address, length)? != agreed {
                client.write_memory(address, &agreed)?;
            }
        }
        self.write_registers(self.machine.hart()).map(drop)
    }
}
