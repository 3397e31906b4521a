//! Clocks, sleeping and timers.
//!
//! Real time is the host's. Processor time is one nanosecond for each tick.

use super::errno::{Failure, Outcome, fail, quietly, require};
use super::kernel::{Kernel, pack};
use super::memory::Occasion;
use super::signals::Recipient;
use super::table::pair;
use super::tables::{Awaited, Nanoseconds, Pid, Signal, Timer};
use super::tasks::Account;
use super::tasks::Restart;
use crate::host::sys;
use libc::{CLOCK_MONOTONIC, CLOCK_REALTIME, EINVAL};

const SECOND: Nanoseconds = 1_000_000_000;
const MICROSECOND: Nanoseconds = 1000;
/// The signals of the interval timers, which have a process's first three timer numbers. All timers
/// count real time.
const INTERVAL_SIGNALS: [i32; 3] = [libc::SIGALRM, libc::SIGVTALRM, libc::SIGPROF];
const FIRST_POSIX_TIMER: u32 = INTERVAL_SIGNALS.len() as u32;
const MOST_TIMERS: u32 = 4096;

fn split(time: Nanoseconds, unit: Nanoseconds) -> [u64; 2] {
    [time / SECOND, time % SECOND / unit]
}

fn join([seconds, fraction]: [i64; 2], unit: Nanoseconds) -> Outcome<Nanoseconds> {
    require(seconds >= 0 && (0..(SECOND / unit) as i64).contains(&fraction), EINVAL)?;
    Ok((seconds as u64).saturating_mul(SECOND).saturating_add(fraction as u64 * unit))
}

/// A `struct rusage`.
pub(super) fn usage_of(time: Nanoseconds, resident_bytes: u64) -> [u64; 18] {
    let mut usage = [0; 18];
    usage[..2].copy_from_slice(&split(time, MICROSECOND));
    usage[4] = resident_bytes >> 10;
    usage
}

pub(super) fn counts_processor_time(clock: i32) -> bool {
    matches!(clock, ..0 | libc::CLOCK_PROCESS_CPUTIME_ID | libc::CLOCK_THREAD_CPUTIME_ID)
}

impl Kernel<'_, '_> {
    pub fn clock(&self, clock: i32) -> Outcome<Nanoseconds> {
        if counts_processor_time(clock) {
            return self.processor_clock(clock);
        }
        self.require_host().and_then(|()| Ok(sys::nanoseconds(clock)?))
    }

    /// A `timespec`, which has 64-bit fields on RV32 too.
    fn read_time(&mut self, address: u64) -> Outcome<Nanoseconds> {
        let [seconds, nanoseconds] = self.read_fields(address, 8)?;
        join([seconds as i64, self.signed(nanoseconds)], 1)
    }

    pub fn optional_time(&mut self, address: u64) -> Outcome<Option<Nanoseconds>> {
        (address != 0).then(|| self.read_time(address)).transpose()
    }

    /// How long it is until the time at `address`, if there is one.
    pub fn time_until(&mut self, clock: i32, address: u64) -> Outcome<Option<Nanoseconds>> {
        self.optional_time(address)?
            .map(|time| Ok(time.saturating_sub(self.clock(clock)?)))
            .transpose()
    }

    pub fn write_time(&mut self, address: u64, time: Nanoseconds) -> Outcome {
        self.write_fields(address, 8, &split(time, 1))
    }

    pub fn get_time(&mut self, clock: i32, address: u64) -> Outcome {
        self.write_time(address, self.clock(clock)?)
    }

    pub fn time_of_day(&mut self, time: u64, zone: u64) -> Outcome {
        self.offer_fields(time, self.word(), &split(self.clock(CLOCK_REALTIME)?, MICROSECOND))?;
        self.offer_fields(zone, 4, &[0, 0])
    }

    pub fn process_times(&mut self, address: u64) -> Outcome {
        const HUNDREDTH: Nanoseconds = SECOND / 100;
        let accounts = [Account::Process(self.pid()), Account::Children(self.pid())];
        let [own, children] = accounts.map(|account| self.time_used(account) / HUNDREDTH);
        self.offer_fields(address, self.word(), &[own, 0, children, 0])?;
        Ok(self.now()? / HUNDREDTH)
    }

    pub fn resource_usage(&mut self, who: i32, address: u64) -> Outcome {
        let (account, resident) = match who {
            libc::RUSAGE_SELF => (Account::Process(self.pid()), self.memory().resident_bytes()),
            libc::RUSAGE_THREAD => {
                (Account::Thread(self.thread().id), self.memory().resident_bytes())
            }
            libc::RUSAGE_CHILDREN => (Account::Children(self.pid()), 0),
            _ => return Err(EINVAL.into()),
        };
        let usage = usage_of(self.time_used(account), resident);
        self.write_fields(address, self.word(), &usage)
    }

    pub fn sleep(&mut self, clock: i32, flags: u64, request: u64, remainder: u64) -> Outcome {
        let is_absolute = flags & libc::TIMER_ABSTIME as u64 != 0;
        require(clock != libc::CLOCK_THREAD_CPUTIME_ID, EINVAL)?;
        let (asked, now) = (self.read_time(request)?, self.clock(clock)?);
        let until =
            self.deadline(Some(if is_absolute { asked.saturating_sub(now) } else { asked }))?;
        if self.has_passed(until)? {
            return self.refresh_shared(Occasion::Input).map(|()| 0);
        }
        let failure = self.block(Awaited::Time, until, Restart::Never);
        if matches!(failure, Failure::Errno(_)) && remainder != 0 && !is_absolute {
            self.write_time(remainder, until.unwrap_or_default().saturating_sub(self.now()?))?;
        }
        Err(failure)
    }

    pub fn next_expiry(&self) -> Option<Nanoseconds> {
        self.tables.timers.iter().filter_map(|(_, timer)| timer.signal.and(timer.expiry)).min()
    }

    pub fn expire_timers(&mut self, now: Nanoseconds) -> Outcome<()> {
        for key in
            self.tables.timers.keys_where(|timer| timer.expiry.is_some_and(|expiry| expiry <= now))
        {
            let Some(timer) = self.tables.timers.get_mut(key) else { continue };
            let (pid, number, expiry) =
                ((key >> 32) as Pid, key as u32, timer.expiry.unwrap_or(now));
            let missed = (now - expiry).checked_div(timer.interval);
            timer.expiry = missed
                .map(|missed| expiry.saturating_add((missed + 1).saturating_mul(timer.interval)));
            timer.overruns = missed.unwrap_or(0).min(i32::MAX as u64) as u32;
            let (Timer { signal: Some(signal), value, thread, overruns, .. }, word) =
                (*timer, self.word())
            else {
                continue;
            };
            let (code, fields) = match number.checked_sub(FIRST_POSIX_TIMER) {
                Some(id) => {
                    (libc::SI_TIMER, pack([(id.into(), 4), (overruns.into(), 4), (value, word)]))
                }
                None => (libc::SI_KERNEL, Vec::new()),
            };
            let signal = Signal::new(signal.into(), code, fields, "its timer ran out");
            // A timer has at most one signal pending.
            let is_its = |(_, other): (u32, &Signal)| {
                other.code == code
                    && other.fields.0.get(..4) == signal.fields.0.get(..4)
                    && other.number == signal.number
            };
            if !self.tables.pending.of(thread.unwrap_or(pid)).any(is_its) {
                let recipient = thread
                    .and_then(|id| self.hart_with_id(id))
                    .map_or(Recipient::Process(pid), Recipient::Thread);
                quietly(self.send_signal(recipient, signal))?;
            }
        }
        Ok(())
    }

    /// Gives the interval and the time that was left. A `new` time of zero stops the timer.
    fn exchange_timer(
        &mut self,
        number: u32,
        new: Option<[Nanoseconds; 2]>,
    ) -> Outcome<[Nanoseconds; 2]> {
        let (key, now) = (pair(self.pid(), number), self.now()?);
        let timer = self.tables.timers.get_mut(key).ok_or(EINVAL)?;
        let old = [
            timer.interval,
            timer.expiry.map_or(0, |expiry| expiry.saturating_sub(now).max(MICROSECOND)),
        ];
        if let Some([interval, time]) = new {
            (timer.interval, timer.expiry, timer.overruns) =
                (interval, (time > 0).then(|| now.saturating_add(time)), 0);
            self.shorten_turn();
        }
        Ok(old)
    }

    /// `setitimer`, or `getitimer` if there is no new value.
    pub fn set_interval_timer(&mut self, which: u64, new: Option<u64>, old: u64) -> Outcome {
        let (signal, word) = (*INTERVAL_SIGNALS.get(which as usize).ok_or(EINVAL)?, self.word());
        let new = new
            .map(|address| if address == 0 { Ok([0; 4]) } else { self.read_fields(address, word) })
            .transpose()?;
        let times = |[a, b, c, d]: [u64; 4]| {
            [[a, b], [c, d]].map(|time| join(time.map(|it| self.signed(it)), MICROSECOND))
        };
        let new = new
            .map(times)
            .map(|[interval, time]| interval.and_then(|interval| Ok([interval, time?])))
            .transpose()?;
        let key = pair(self.pid(), which as u32);
        if self.tables.timers.get(key).is_none() {
            let (clock, signal) = (CLOCK_MONOTONIC, Some(signal as u8));
            self.tables.timers.insert(
                key,
                Timer {
                    clock,
                    expiry: None,
                    interval: 0,
                    signal,
                    value: 0,
                    thread: None,
                    overruns: 0,
                },
            );
        }
        let previous = self.exchange_timer(which as u32, new)?;
        self.offer_fields(old, word, previous.map(|time| split(time, MICROSECOND)).as_flattened())
    }

    pub fn create_timer(&mut self, clock: i32, event: u64, address: u64) -> Outcome {
        let (pid, word) = (self.pid(), self.word());
        self.clock(clock)?;
        let free = (0..MOST_TIMERS)
            .find(|id| self.tables.timers.get(pair(pid, FIRST_POSIX_TIMER + id)).is_none());
        let id = free.ok_or(libc::EAGAIN)?;
        let ([value], [signal, how, thread]) = match event {
            0 => ([id.into()], [libc::SIGALRM as u64, libc::SIGEV_SIGNAL as u64, 0]),
            _ => (self.read_fields(event, word)?, self.read_fields(event + word, 4)?),
        };
        let (signal, thread) = match (how as i32, signal) {
            (libc::SIGEV_NONE, _) => (None, None),
            (libc::SIGEV_SIGNAL | libc::SIGEV_THREAD, 1..=64) => (Some(signal as u8), None),
            (libc::SIGEV_THREAD_ID, 1..=64) if self.hart_with_id(thread as Pid).is_some() => {
                (Some(signal as u8), Some(thread as Pid))
            }
            _ => return fail(EINVAL),
        };
        self.write_fields(address, 4, &[id.into()])?;
        let timer = Timer { clock, expiry: None, interval: 0, signal, value, thread, overruns: 0 };
        self.tables.timers.insert(pair(pid, FIRST_POSIX_TIMER + id), timer);
        Ok(0)
    }

    fn posix_timer(&self, id: u64) -> Outcome<(u32, Timer)> {
        let number = (id as u32).saturating_add(FIRST_POSIX_TIMER);
        Ok((number, *self.tables.timers.get(pair(self.pid(), number)).ok_or(EINVAL)?))
    }

    /// `timer_settime`, or `timer_gettime` if there is no new value.
    pub fn set_timer(&mut self, id: u64, flags: u64, new: Option<u64>, old: u64) -> Outcome {
        let ((number, timer), mut times) = (self.posix_timer(id)?, None);
        require(new.is_some() || old != 0, libc::EFAULT)?;
        if let Some(address) = new {
            require(address != 0, EINVAL)?;
            let (interval, mut time) =
                (self.read_time(address)?, self.read_time(address.wrapping_add(16))?);
            if flags & libc::TIMER_ABSTIME as u64 != 0 && time > 0 {
                time = time.saturating_sub(self.clock(timer.clock)?).max(1);
            }
            times = Some([interval, time]);
        }
        let previous = self.exchange_timer(number, times)?;
        self.offer_fields(old, 8, previous.map(|time| split(time, 1)).as_flattened())
    }

    pub fn timer_overruns(&mut self, id: u64) -> Outcome {
        self.posix_timer(id).map(|(_, timer)| timer.overruns.into())
    }

    pub fn delete_timer(&mut self, id: u64) -> Outcome {
        self.tables.timers.remove(pair(self.pid(), self.posix_timer(id)?.0));
        Ok(0)
    }

    pub fn delete_posix_timers(&mut self) {
        let pid = self.pid();
        for (number, _) in
            self.tables.timers.copies_of(pid).into_iter().filter(|it| it.0 >= FIRST_POSIX_TIMER)
        {
            self.tables.timers.remove(pair(pid, number));
        }
    }
}
