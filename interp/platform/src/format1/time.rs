//! Clocks, sleeping and interval timers.
//!
//! Real time is the host's, through the journal. Processor time is one nanosecond for each tick.

use super::errno::{EINTR, EINVAL, Failure, Outcome, require};
use super::kernel::Kernel;
use super::signals::Signal;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use strata_machine::{Halt, Tick};

pub(super) const MONOTONIC: i32 = 1;
const TIMER_ABSTIME: u64 = 1;
const SI_KERNEL: i32 = 0x80;
/// `SIGALRM`, `SIGVTALRM` and `SIGPROF`. All three timers count real time.
const TIMER_SIGNALS: [u8; 3] = [14, 26, 27];
/// While a timer runs, the clock is read, and journalled, once in so many ticks.
const POLL_INTERVAL: u64 = 200_000;
/// The longest time that is waited for. It keeps sums of times from overflowing.
const FOR_EVER: Duration = Duration::from_secs(1 << 40);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Timer {
    /// On the host's monotonic clock.
    expiry: Duration,
    interval: Duration,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Timers {
    running: [Option<Timer>; 3],
    poll_at: Tick,
}

impl Timers {
    pub fn next_poll(&self) -> Option<Tick> {
        self.running.iter().any(Option::is_some).then_some(self.poll_at)
    }

    /// Keeps a poll out of the step of a system call. If the poll ended the program, that step
    /// would be rolled back after the call had taken effect.
    pub fn hold_off(&mut self, tick: Tick) {
        self.poll_at = self.poll_at.max(tick.after(2));
    }
}

fn microseconds(time: Duration) -> [u64; 2] {
    [time.as_secs(), time.subsec_micros().into()]
}

impl Kernel<'_, '_> {
    fn monotonic(&mut self) -> Result<Duration, Halt> {
        Ok(self.recorded::<Duration>()?.min(FOR_EVER))
    }

    fn processor_time(&self) -> Duration {
        Duration::from_nanos(self.guest.tick.0)
    }

    fn now(&mut self, clock: i32) -> Outcome<Duration> {
        match clock {
            0 | 5 | 8 | 11 => self.answer::<Duration>(),
            MONOTONIC | 4 | 6 | 7 | 9 => Ok(self.monotonic()?),
            ..0 | 2 | 3 => Ok(self.processor_time()),
            _ => Err(EINVAL.into()),
        }
    }

    /// A `timespec`, which has 64-bit fields on RV32 too.
    pub fn read_duration(&self, address: u64) -> Outcome<Duration> {
        let [seconds, nanoseconds] = self.read_fields(address, 8)?;
        let nanoseconds = self.signed(nanoseconds);
        require(seconds as i64 >= 0 && (0..1_000_000_000).contains(&nanoseconds), EINVAL)?;
        Ok(Duration::new(seconds, nanoseconds as u32).min(FOR_EVER))
    }

    fn write_duration(&mut self, address: u64, time: Duration) -> Outcome {
        self.write_fields(address, 8, &[time.as_secs(), time.subsec_nanos().into()]).map(|()| 0)
    }

    pub fn get_time(&mut self, clock: i32, address: u64) -> Outcome {
        let now = self.now(clock)?;
        self.write_duration(address, now)
    }

    pub fn clock_resolution(&mut self, address: u64) -> Outcome {
        if address == 0 { Ok(0) } else { self.write_duration(address, Duration::from_nanos(1)) }
    }

    pub fn time_of_day(&mut self, time: u64, zone: u64) -> Outcome {
        if time != 0 {
            let now = self.now(0)?;
            self.write_fields(time, self.word(), &microseconds(now))?;
        }
        if zone != 0 {
            self.write_fields(zone, 4, &[0, 0])?;
        }
        Ok(0)
    }

    pub fn process_times(&mut self, address: u64) -> Outcome {
        let hundredths = |time: Duration| (time.as_millis() / 10) as u64;
        if address != 0 {
            self.write_fields(address, self.word(), &[hundredths(self.processor_time()), 0, 0, 0])?;
        }
        Ok(hundredths(self.monotonic()?))
    }

    pub fn resource_usage(&mut self, address: u64) -> Outcome {
        let mut usage = [0; 18];
        usage[..2].copy_from_slice(&microseconds(self.processor_time()));
        self.write_fields(address, self.word(), &usage).map(|()| 0)
    }

    pub fn sleep(&mut self, clock: i32, flags: u64, request: u64, remainder: u64) -> Outcome {
        let (asked, start) = (self.read_duration(request)?, self.now(clock)?);
        let is_absolute = flags & TIMER_ABSTIME != 0;
        let slept = self.pause();
        if matches!(slept, Err(Failure::Errno(EINTR))) && remainder != 0 && !is_absolute {
            let left = asked.saturating_sub(self.now(clock)?.saturating_sub(start));
            self.write_duration(remainder, left)?;
        }
        slept.map(|()| 0)
    }

    pub fn pause(&mut self) -> Outcome<()> {
        self.answer_after_waiting::<()>()
    }

    /// Blocks where only a signal can end the wait. With one thread, only a timer can send one.
    pub fn wait_for_signal(&mut self, doing: &str) -> Failure {
        if self.next_interruption().is_none() {
            return Halt::Unsupported {
                what: format!("the program {doing}, and nothing can end that wait"),
            }
            .into();
        }
        self.pause().err().unwrap_or(EINTR.into())
    }

    /// When the alarm will end a wait. The other two timers are for time spent running.
    pub fn next_interruption(&self) -> Option<Duration> {
        self.process.timers.running[0]
            .filter(|_| self.process.signals.interrupts(TIMER_SIGNALS[0]))
            .map(|timer| timer.expiry)
    }

    pub fn expire_timers(&mut self) -> Result<(), Halt> {
        let now = self.monotonic()?;
        self.process.timers.poll_at = self.guest.tick.after(POLL_INTERVAL);
        for (slot, number) in self.process.timers.running.iter_mut().zip(TIMER_SIGNALS) {
            if let Some(timer) = slot.take_if(|timer| timer.expiry <= now) {
                *slot = (!timer.interval.is_zero())
                    .then(|| Timer { expiry: now.saturating_add(timer.interval), ..timer });
                self.process.signals.send(Signal {
                    number,
                    code: SI_KERNEL,
                    fields: Vec::new(),
                    cause: "its timer ran out".to_owned(),
                });
            }
        }
        Ok(())
    }

    /// `setitimer`, or `getitimer` if there is no new value.
    pub fn set_timer(&mut self, which: u64, new: Option<u64>, old: u64) -> Outcome {
        let (now, word) = (self.monotonic()?, self.word());
        let previous = *self.process.timers.running.get(which as usize).ok_or(EINVAL)?;
        if let Some(address) = new {
            let [repeat_seconds, repeat_micros, seconds, micros] =
                if address == 0 { [0; 4] } else { self.read_fields(address, word)? };
            require(repeat_micros.max(micros) < 1_000_000, EINVAL)?;
            let time = |seconds, micros| Duration::new(seconds, micros as u32 * 1000).min(FOR_EVER);
            let timer = Timer {
                expiry: now + time(seconds, micros),
                interval: time(repeat_seconds, repeat_micros),
            };
            self.process.timers.running[which as usize] = (timer.expiry > now).then_some(timer);
            self.process.timers.poll_at = self.guest.tick.after(POLL_INTERVAL);
        }
        if old != 0 {
            let left = |timer: Timer| {
                [timer.interval, timer.expiry.saturating_sub(now).max(Duration::from_micros(1))]
            };
            self.write_fields(
                old,
                word,
                previous.map(left).unwrap_or_default().map(microseconds).as_flattened(),
            )?;
        }
        Ok(0)
    }
}
