//! Scanning all of history: telling of rows as they are found, and sharing the work with a second machine.

use super::RowListener;
use super::question::Question;
use super::scan::{Findings, Scan, Turn};
use crate::modes::Modes;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use strata_base::Control;
use strata_history::{Execution, Timeline};
use strata_machine::Tick;
use strata_protocol::reply::HistoryRow;
use strata_protocol::{Error, Mode};
use strata_subject::CodeMap;

/// A second machine must compile the program's code again, which does not pay for less work than this.
const WORTH_SHARING: Duration = Duration::from_millis(300);

pub(super) struct Sweep<'a> {
    question: &'a Question,
    code: &'a CodeMap,
    control: &'a Control,
    listener: Option<&'a mut RowListener>,
    scan: Scan<'a>,
}

/// How the second machine is getting on.
#[derive(Default)]
struct Helper {
    ticks: AtomicU64,
    rows: AtomicUsize,
    /// The tick at which it stands.
    reached: AtomicU64,
    is_recalled: AtomicBool,
}

impl<'a> Sweep<'a> {
    pub fn new(
        question: &'a Question,
        code: &'a CodeMap,
        listener: Option<&'a mut RowListener>,
        control: &'a Control,
    ) -> Self {
        Self { question, code, control, listener, scan: Scan::new(question, code, control) }
    }

    pub fn run(mut self, modes: &mut Modes) -> Result<Vec<HistoryRow>, Error> {
        let is_simulated = modes.current() == Mode::Concrete && modes.witness.is_none();
        let can_share =
            is_simulated && std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        let (start, end) = (modes.active().start(), modes.active().end());
        // What has not been run yet is part of the run too, unless it takes a real target to run it.
        let limit = if is_simulated { Tick::MAX } else { end };
        modes.active().seek(start, self.control)?;
        self.scan.look_here(modes.active());
        loop {
            let (began, from) = (Instant::now(), modes.active().tick());
            if self.scan.take_turn(modes.active(), limit)? != Turn::Paused {
                break;
            }
            let now = modes.active().tick();
            self.tell(now, end, &Helper::default());
            let turns_left = end.0.saturating_sub(now.0) as f64 / (now.0 - from.0).max(1) as f64;
            let is_long = began.elapsed().as_secs_f64() * turns_left > WORTH_SHARING.as_secs_f64();
            if can_share && is_long && self.share(&mut modes.concrete, end)? == Turn::Over {
                break;
            }
        }
        Ok(self.scan.into_findings().rows)
    }

    fn tell(&mut self, now: Tick, end: Tick, helper: &Helper) {
        let (sofar, done) = (self.scan.sofar(), now.0 + helper.ticks.load(Relaxed));
        let found = sofar.rows.len() + helper.rows.load(Relaxed);
        let activity = format!("searching history, {found} found");
        self.control.report(&activity, done, (done < end.0).then_some(end.0));
        self.listener.iter_mut().for_each(|listener| listener(sofar));
    }

    /// Has a second machine start half way to `end`. Once the first gets there, it takes over from
    /// wherever the second has come to, so neither waits for the other.
    fn share(&mut self, first: &mut Timeline, end: Tick) -> Result<Turn, Error> {
        let half_way = Tick(first.tick().0.midpoint(end.0));
        let mut second = first.scout(half_way);
        let middle = second.tick();
        if middle <= first.tick() {
            return Ok(Turn::Paused);
        }
        let (question, code, control, helper) =
            (self.question, self.code.clone(), self.control.without_progress(), &Helper::default());
        let later = std::thread::scope(|threads| {
            let later = threads
                .spawn(move || helper.scan(Scan::new(question, &code, &control), &mut second, end));
            let turn = self.run_to(first, middle, end, helper);
            helper.is_recalled.store(true, Relaxed);
            let later = later.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok::<_, Error>((turn? == Turn::Arrived).then_some(later?))
        })?;
        let Some(later) = later else { return Ok(Turn::Over) };
        let reached = Tick(helper.reached.load(Relaxed));
        self.scan.only_await_results();
        self.run_to(first, reached, end, &Helper::default())?;
        self.scan.append(later);
        first.seek(reached, self.control)?;
        Ok(if first.tick() == reached { Turn::Paused } else { Turn::Over })
    }

    fn run_to(
        &mut self,
        timeline: &mut Timeline,
        limit: Tick,
        end: Tick,
        helper: &Helper,
    ) -> Result<Turn, Error> {
        loop {
            match self.scan.take_turn(timeline, limit)? {
                Turn::Paused => self.tell(timeline.tick(), end, helper),
                last => return Ok(last),
            }
        }
    }
}

impl Helper {
    fn scan(&self, mut scan: Scan, timeline: &mut Timeline, end: Tick) -> Result<Findings, Error> {
        let start = timeline.tick();
        loop {
            let turn = scan.take_turn(timeline, end)?;
            self.reached.store(timeline.tick().0, Relaxed);
            self.ticks.store(timeline.tick().0 - start.0, Relaxed);
            self.rows.store(scan.sofar().rows.len(), Relaxed);
            if turn != Turn::Paused || self.is_recalled.load(Relaxed) {
                return Ok(scan.into_findings());
            }
        }
    }
}
