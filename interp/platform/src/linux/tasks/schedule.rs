//! Which thread runs, and waiting when none can.
//!
//! Threads take turns, each until it blocks or its ticks are used up. Nothing blocks on the host
//! while a thread can run: a call that cannot finish is made again once something has happened.

use crate::host::sys;
use crate::linux::describe::awaited;
use crate::linux::errno::{Failure, Outcome, stuck};
use crate::linux::kernel::{A0, CALL_BYTES, Kernel};
use crate::linux::memory::Occasion;
use crate::linux::tables::{Awaited, Kind, Nanoseconds, ProcessState, Wait, WaitState};
use std::os::fd::AsRawFd;
use strata_machine::wire::Effect;
use strata_machine::{Halt, HartId};

/// A turn takes about a millisecond of compiled code.
const TURN: u64 = 1 << 20;
/// With one thread and no timer, a turn ends only to look for signals and at shared files.
const LONG_TURN: u64 = 1 << 22;
/// While threads can run, one that blocks looks for news for the others once in so many ticks.
const LOOK_PERIOD: u64 = 1 << 14;
/// How long a wait goes on before it looks for a cancellation.
const WAIT_SLICE: Nanoseconds = 50_000_000;
/// How often the host is asked again for what it cannot announce.
const RETRY_PERIOD: Nanoseconds = 2_000_000;
/// Under `--chaos`, priorities are drawn again after this many ticks.
const CHAOS_EPOCH: u64 = 1 << 18;

/// What becomes of a wait that a signal's handler interrupts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::linux) enum Restart {
    /// It starts again if the handler has `SA_RESTART`.
    IfAsked,
    /// It fails with `EINTR`.
    Never,
}

/// A random number that depends on nothing but its inputs.
fn draw(seed: u64, a: u64, b: u64) -> fastrand::Rng {
    let mix = |state: u64, input: u64| fastrand::Rng::with_seed(state ^ input).u64(..);
    fastrand::Rng::with_seed(mix(mix(mix(0, seed), a), b))
}

/// Whether the host cannot announce the end of a wait.
fn is_retried(wait: &Wait) -> bool {
    matches!(wait.on, Awaited::Lock | Awaited::Peer | Awaited::Ipc)
}

impl Kernel<'_, '_> {
    pub fn system_call(&mut self, number: u64) -> Outcome<()> {
        let hart = self.hart();
        let arguments = std::array::from_fn(|index| self.register(A0 + index as u8));
        let mut has_waited = false;
        self.pass_on_outside_signals(false)?;
        if self.tables.threads.get(hart).is_none() {
            return self.leave();
        }
        loop {
            self.resumed = self.tables.waits.remove(hart);
            let result = match self.dispatch(number, arguments) {
                Ok(result) => result,
                Err(Failure::Errno(errno)) => i64::from(-errno) as u64,
                Err(Failure::NoResult) => break,
                Err(Failure::Blocked(wait)) => {
                    let is_new = has_waited || self.resumed.as_ref() != Some(&wait);
                    self.tables.waits.insert(hart, *wait);
                    has_waited = true;
                    match self.await_runnable(is_new)? {
                        Some(next) if next == hart => continue,
                        Some(next) => return self.run_next(next),
                        None => return Ok(()),
                    }
                }
                Err(halt) => return Err(halt),
            };
            // A signal that was sent before what the call found must not be seen after it.
            self.pass_on_outside_signals(false)?;
            self.set_register(A0, result);
            self.defer(Effect::Advance(CALL_BYTES));
            break;
        }
        self.leave()
    }

    /// Ends an entry in which the running thread may have ended, been stopped or been sent a signal.
    pub fn leave(&mut self) -> Outcome<()> {
        let hart = self.hart();
        if self.is_runnable(hart) {
            self.settle_signals()?;
        }
        if !self.is_runnable(hart) {
            let next = match self.choose() {
                Some(next) => Some(next),
                // A thread that is blocked makes its call again, and waits there.
                None if !self.tables.waits.is_empty() => {
                    self.tables.waits.iter().next().map(|it| it.0 as u32)
                }
                None => self.await_runnable(true)?,
            };
            let any = self.tables.threads.iter().next().map_or(hart, |(hart, _)| hart as u32);
            return self.run_next(next.unwrap_or(any));
        }
        // The end of a turn never shares a tick with an entry, which could not be taken back.
        if self.guest.tick.after(2) > *self.turn_ends {
            *self.turn_ends = self.guest.tick.after(2);
        }
        self.remove_ended()
    }

    /// Between two instructions, once the running thread has had its ticks.
    pub fn end_turn(&mut self) -> Outcome<()> {
        if !self.is_sealed() {
            self.look_outside(0)?;
            self.refresh_shared(Occasion::Turn)?;
        }
        match self.choose() {
            Some(next) => self.run_next(next),
            None => {
                self.start_turn();
                self.leave()
            }
        }
    }

    /// `sched_yield`. Even under `--chaos` the next in turn runs, since the caller may be spinning.
    pub fn give_way(&mut self) -> Outcome {
        self.refresh_shared(Occasion::Turn)?;
        self.set_register(A0, 0);
        self.defer(Effect::Advance(CALL_BYTES));
        let other = self.runnable().next().filter(|&next| next != self.hart());
        if self.is_look_due(other) {
            self.look_outside(0)?;
        }
        let next = self.runnable().next();
        next.map_or(Ok(()), |next| self.run_next(next)).and(Err(Failure::NoResult))
    }

    /// Has the turn end soon, since there is now another thread or a timer to look after.
    pub fn shorten_turn(&mut self) {
        let before = *self.turn_ends;
        self.start_turn();
        *self.turn_ends = before.min(*self.turn_ends);
    }

    pub fn start_turn(&mut self) {
        let tick = self.guest.tick;
        let is_alone = self.tables.threads.len() == 1;
        let length = match self.system().chaos {
            Some(seed) if !is_alone => {
                let mut random = draw(seed, tick.0, u64::MAX);
                // Every order of magnitude is as likely, from a few instructions to a long loop.
                let longest = 1 << random.u32(4..=17);
                random.u64(2..longest)
            }
            _ if is_alone && self.tables.timers.is_empty() => LONG_TURN,
            _ => TURN,
        };
        *self.turn_ends = tick.after(length);
    }

    fn run_next(&mut self, next: u32) -> Outcome<()> {
        if next != self.hart() {
            self.charge_running_thread();
            self.defer(Effect::SignalDue(None));
            self.apply(Effect::Switch { hart: next })?;
        }
        self.start_turn();
        if self.is_runnable(next) { self.leave() } else { self.remove_ended() }
    }

    fn remove_ended(&mut self) -> Outcome<()> {
        if !self.ended.is_empty() {
            for HartId(hart) in std::mem::take(&mut self.ended) {
                self.apply(Effect::Remove { hart })?;
            }
            self.forget_unused_spaces()?;
        }
        self.ring_signal_files()
    }

    fn is_runnable(&self, hart: u32) -> bool {
        let process =
            self.tables.threads.get(hart).and_then(|it| self.tables.processes.get(it.process));
        process.is_some_and(|process| process.state == ProcessState::Running)
            && self.tables.waits.get(hart).is_none_or(|wait| wait.state != WaitState::Blocked)
    }

    /// In turn, so the running thread comes last.
    fn runnable(&self) -> impl Iterator<Item = u32> {
        let (running, threads) = (u64::from(self.hart()), &self.tables.threads);
        let in_turn = threads.range(running + 1..).chain(threads.range(..=running));
        in_turn.map(|(hart, _)| hart as u32).filter(|&hart| self.is_runnable(hart))
    }

    /// The next in turn. Under `--chaos`, any, but some threads are passed over for long spells.
    fn choose(&self) -> Option<u32> {
        let (running, mut runnable) = (u64::from(self.hart()), self.runnable());
        let (Some(seed), tick) = (self.system().chaos, self.guest.tick.0) else {
            return runnable.next();
        };
        let is_low = |hart: &u32| draw(seed, tick / CHAOS_EPOCH, (*hart).into()).u8(..4) == 0;
        let (low, high): (Vec<u32>, Vec<u32>) = runnable.partition(is_low);
        draw(seed, tick, running).choice(if high.is_empty() { low } else { high })
    }

    /// The failure of a call that has to wait, unless a signal's handler is to run.
    pub fn block(&self, on: Awaited, until: Option<Nanoseconds>, restart: Restart) -> Failure {
        match self.interrupting_action() {
            Some(action)
                if restart == Restart::IfAsked && action.flags & libc::SA_RESTART as u64 != 0 =>
            {
                Failure::NoResult
            }
            Some(_) => Failure::Errno(libc::EINTR),
            None => self.block_firmly(on, until, 0),
        }
    }

    /// The same for a wait that no handler interrupts.
    pub fn block_firmly(&self, on: Awaited, until: Option<Nanoseconds>, progress: u64) -> Failure {
        let since = self.resumed.as_ref().map_or(self.guest.tick.0, |wait| wait.since);
        Failure::Blocked(Box::new(Wait { on, until, progress, since, state: WaitState::Blocked }))
    }

    /// What the call had done when it last had to wait.
    pub fn progress(&self) -> u64 {
        self.resumed.as_ref().map_or(0, |wait| wait.progress)
    }

    /// When a wait of this length ends, counted from the first time that the call was made.
    pub fn deadline(&self, length: Option<Nanoseconds>) -> Outcome<Option<Nanoseconds>> {
        match (self.resumed.as_ref().and_then(|wait| wait.until), length) {
            (None, Some(0)) => Ok(Some(0)),
            (None, Some(length)) => Ok(Some(self.now()?.saturating_add(length))),
            (until, _) => Ok(until),
        }
    }

    pub fn has_passed(&self, deadline: Option<Nanoseconds>) -> Outcome<bool> {
        deadline.map_or(Ok(false), |deadline| Ok(deadline == 0 || deadline <= self.now()?))
    }

    /// Has a blocked thread make its call again.
    pub fn stir(&mut self, hart: impl Into<u64> + Copy) {
        if self.tables.waits.get(hart).is_some_and(|wait| wait.state == WaitState::Blocked)
            && let Some(wait) = self.tables.waits.get_mut(hart)
        {
            wait.state = WaitState::Stirred;
        }
    }

    pub fn stir_all(&mut self, wanted: impl Fn(&Wait) -> bool) {
        self.tables.waits.keys_where(wanted).into_iter().for_each(|hart| self.stir(hart));
    }

    /// A thread that can run, once there is one. `None` if the user cancels the wait, and `is_new`
    /// says that the entry has something to log all the same.
    fn await_runnable(&mut self, is_new: bool) -> Outcome<Option<u32>> {
        let (mut patience, effects) = (0, self.effects.len());
        loop {
            let other = self.runnable().next();
            if self.is_look_due(other) {
                self.look_outside(patience)?;
            }
            if let Some(next) = self.choose() {
                return Ok(Some(next));
            } else if self.tables.threads.get(self.hart()).is_none()
                && !self.tables.waits.is_empty()
            {
                return Ok(self.tables.waits.iter().next().map(|(hart, _)| hart as u32));
            } else if !self.can_be_woken() {
                return Err(stuck(self.describe_deadlock()));
            }
            self.require_host()?;
            if self.guest.control.check().is_err() {
                self.start_turn();
                let is_new = is_new
                    || self.effects.len() > effects
                    || self.tables.has_changed_besides_waits();
                return if is_new { Ok(None) } else { Err(Halt::Interrupted.into()) };
            }
            patience = WAIT_SLICE;
        }
    }

    /// Threads that hand a lock to and fro need not ask the host each time.
    fn is_look_due(&mut self, runnable: Option<u32>) -> bool {
        let period = self.guest.tick.0 / LOOK_PERIOD;
        let is_new_period = std::mem::replace(&mut self.worlds.last_look, period) != period;
        !self.is_sealed() && (runnable.is_none() || is_new_period || self.system().chaos.is_some())
    }

    /// Whether anything outside the guests could end a wait.
    fn can_be_woken(&self) -> bool {
        let takes_signals = self.worlds.signals.is_some() && self.branch.is_none();
        let is_outside = |&(file, _): &(u32, i16)| {
            self.tables.files.get(file).is_some_and(|file| !matches!(file.kind, Kind::Pipe(_)))
        };
        let is_open = |(_, wait): (u64, &Wait)| match &wait.on {
            _ if wait.until.is_some() => true,
            Awaited::Files(files) => {
                files.iter().any(is_outside) || files.is_empty() && takes_signals
            }
            Awaited::Signal(_) => takes_signals,
            Awaited::HostProgram => self.branch.is_none(),
            Awaited::Time | Awaited::Lock | Awaited::Peer | Awaited::Ipc => true,
            Awaited::Futex { .. } | Awaited::Child | Awaited::Vfork(_) => false,
        };
        self.tables.waits.iter().any(is_open)
            || self.next_expiry().is_some()
            || takes_signals && self.handles_outside_signals()
    }

    fn describe_deadlock(&mut self) -> String {
        let waits: Vec<(u64, Wait)> =
            self.tables.waits.iter().map(|(hart, wait)| (hart, wait.clone())).collect();
        if let [(_, wait)] = &waits[..] {
            let what = awaited(self.tables, wait);
            return format!("the program waits for {what}, and nothing can end that wait");
        }
        let describe = |(hart, wait): &(u64, Wait)| {
            let holder =
                self.holder_of(wait).map(|holder| format!(", which thread {} holds", holder + 1));
            format!(
                "thread {} waits for {}{}",
                hart + 1,
                awaited(self.tables, wait),
                holder.unwrap_or_default()
            )
        };
        format!("deadlock: {}", waits.iter().map(describe).collect::<Vec<_>>().join("; "))
    }

    /// Waits at most `patience` for something to happen on the host, and acts on all that has.
    fn look_outside(&mut self, mut patience: Nanoseconds) -> Outcome<()> {
        self.ring_signal_files()?;
        let (mut wanted, mut next_time, mut retries) = (Vec::new(), self.next_expiry(), false);
        for (hart, wait) in self.tables.waits.iter().filter(|it| it.1.state == WaitState::Blocked) {
            next_time = next_time.into_iter().chain(wait.until).min();
            retries |= is_retried(wait);
            if let Awaited::Files(files) = &wait.on {
                wanted.extend(files.iter().map(|&(file, events)| (hart, file, events)));
            }
        }
        let (mut harts, mut polled) = (Vec::new(), Vec::new());
        for (hart, file, events) in wanted {
            match self.pollable(file, events)? {
                Some(file) => (harts.push(hart), polled.push((file, events))),
                None => (self.stir(hart), patience = 0),
            };
        }
        let bell = self.worlds.signals.as_ref().map(|signals| signals.bell.clone());
        let world = self.world();
        let relays = world.relays.values().map(|[reader, _]| reader);
        let own =
            world.programs.values().chain(relays).cloned().chain(bell.filter(|_| patience > 0));
        polled.extend(own.map(|file| (file, libc::POLLIN)));
        if let Some(time) = next_time.filter(|_| patience > 0) {
            patience = patience.min(time.saturating_sub(self.now()?));
        }
        patience = if retries { patience.min(RETRY_PERIOD) } else { patience };
        let request = |(file, events): &(std::sync::Arc<std::fs::File>, i16)| sys::pollfd {
            fd: file.as_raw_fd(),
            events: *events,
            revents: 0,
        };
        let mut requests: Vec<_> = polled.iter().map(request).collect();
        if patience > 0 || !requests.is_empty() {
            // A signal interrupts this, which is as good as an answer.
            sys::ppoll(&mut requests, &mut [0, patience], sys::Null).ok();
        }
        let is_ready = |request: &sys::pollfd| request.revents != 0;
        let ready = harts.iter().zip(&requests).filter(|(_, request)| is_ready(request));
        ready.for_each(|(hart, _)| self.stir(*hart));
        if retries && self.now()? >= self.worlds.next_retry {
            self.worlds.next_retry = self.now()? + RETRY_PERIOD;
            self.stir_all(is_retried);
        }
        if next_time.is_some() {
            let now = self.now()?;
            self.stir_all(|wait| wait.until.is_some_and(|until| until <= now));
            self.expire_timers(now)?;
        }
        let has_news = requests[harts.len()..].iter().any(is_ready);
        if has_news {
            self.follow_host_programs()?;
        }
        self.pass_on_outside_signals(has_news)
    }
}
