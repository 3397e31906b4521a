//! Whether periodic tasks meet their deadlines, and if not, when the first is missed.

use super::congruence::{Progression, Time};
use super::tasks::{Job, Policy, Task, TaskSet};
use crate::rwb::graph::{Graphs, NodeId};
use num_bigint::BigInt;
use strata_base::{Control, Interruption};

/// A miss within this many slots is found by running the schedule.
const EARLY_SLOTS: i64 = 1 << 16;
const LONGEST_BUSY_PERIOD: i64 = 1 << 20;
/// The most placings of releases that are tried for one task.
const MOST_PLACINGS: usize = 1 << 24;

pub(in crate::rwb) enum Schedule {
    /// With the reasons.
    Meets(Vec<String>),
    MissesAt(Time),
    /// It must miss, and when that is shows only by running it.
    Overloaded,
    Undecided,
}

/// The sign of the sum of these fractions, less one.
fn against_one(fractions: impl Iterator<Item = (i64, i64)>) -> std::cmp::Ordering {
    let add = |(top, bottom): (BigInt, BigInt), (cost, period)| {
        (top * period + &bottom * cost, bottom * period)
    };
    let (top, bottom) = fractions.fold((0.into(), 1.into()), add);
    top.cmp(&bottom)
}

/// The work that a task releases in so many slots, if its first release is `phase` slots in.
fn work(task: &Task, phase: i64, slots: i64) -> i64 {
    ((slots - phase).max(0) + task.period - 1) / task.period * task.cost
}

/// The least time that holds `own` slots and all that `urgent` release in it, from a common start.
fn response(own: i64, urgent: &[Task], most: i64) -> Option<i64> {
    let mut time = own.max(1);
    while time <= most {
        let needed = own + urgent.iter().map(|task| work(task, 0, time)).sum::<i64>();
        if needed <= time {
            return Some(time);
        }
        time = needed;
    }
    None
}

impl TaskSet {
    pub fn analyse(&self, graphs: &Graphs, control: &Control) -> Result<Schedule, Interruption> {
        let is_overloaded =
            against_one(self.tasks.iter().map(|task| (task.cost, task.period))).is_gt();
        let unsolved = if is_overloaded { Schedule::Overloaded } else { Schedule::Undecided };
        if self.policy == Policy::EarliestDeadline {
            let fits =
                against_one(self.tasks.iter().map(|task| (task.cost, task.deadline))).is_le();
            let reason = "the sum of cost / deadline is at most 1".to_owned();
            return Ok(if fits { Schedule::Meets(vec![reason]) } else { unsolved });
        }
        let mut jobs: Vec<_> = self.tasks.iter().map(Task::first_job).collect();
        if let Some(slots) = (1..=EARLY_SLOTS).find(|_| !self.run_a_slot(&mut jobs)) {
            return Ok(Schedule::MissesAt(slots as Time));
        }
        let (mut reasons, mut first_miss) = (Vec::new(), None);
        for (rank, task) in self.tasks.iter().enumerate() {
            let (name, urgent) = (&graphs.program.threads[task.thread].name, &self.tasks[..rank]);
            if let Some(slots) = response(task.cost, urgent, task.deadline) {
                reasons
                    .push(format!("{name} needs at most {slots} of its {} slots", task.deadline));
                continue;
            }
            let mut lateness = Lateness {
                task,
                urgent,
                delay: 0,
                phases: Vec::new(),
                first_miss,
                tried: 0,
                control,
            };
            if lateness.solve().is_none() {
                return control.check().map(|()| unsolved);
            }
            first_miss = lateness.first_miss;
            reasons.push(format!("{name} would be late only if releases met that never do"));
        }
        Ok(match first_miss {
            None => Schedule::Meets(reasons),
            Some(time) if self.tasks.iter().all(Task::forgets) => Schedule::MissesAt(time),
            Some(_) => Schedule::Overloaded,
        })
    }

    /// One slot under fixed priorities. Says whether all deadlines were met.
    fn run_a_slot(&self, jobs: &mut [Job]) -> bool {
        let served = jobs.iter().position(|job| job.left > 0);
        self.tasks.iter().zip(jobs).enumerate().all(|(rank, (task, job))| {
            task.after(*job, served == Some(rank)).map(|next| *job = next).is_some()
        })
    }

    /// A time at most `before`, and a state from which running on to `before` gives the true state
    /// there. No deadline may be missed earlier than that.
    ///
    /// A task's state follows from what the more urgent ones did since its last release. So a run
    /// that starts with no work pending is right after a period of each task in turn.
    pub fn state_near(&self, before: Time) -> Option<(Time, Vec<(usize, NodeId)>)> {
        (self.policy == Policy::FixedPriority && self.tasks.iter().all(Task::forgets))
            .then_some(())?;
        let periods: i64 = self.tasks.iter().map(|task| task.period).sum();
        let start = before.checked_sub(3 * periods as Time)? + periods as Time;
        let at_rest = |task: &Task| Job {
            age: ((start - task.offset as Time) % task.period as Time) as i64,
            left: 0,
        };
        let mut jobs: Vec<_> = self.tasks.iter().map(at_rest).collect();
        (0..periods).all(|_| self.run_a_slot(&mut jobs)).then_some(())?;
        let nodes =
            self.tasks.iter().zip(jobs).map(|(task, job)| Some((task.thread, task.node_of(job)?)));
        Some((start + periods as Time, nodes.collect::<Option<_>>()?))
    }
}

/// The search for the first late job of one task.
///
/// A job that is released `delay` slots after a time s is late if, at each slot up to its deadline,
/// the urgent work released since s and its own do not fit. Each way to place the urgent releases
/// after s that has this effect is a system of congruences on s.
struct Lateness<'a> {
    task: &'a Task,
    urgent: &'a [Task],
    delay: i64,
    /// Of the first few urgent tasks, how long after s each is first released.
    phases: Vec<i64>,
    first_miss: Option<Time>,
    tried: usize,
    control: &'a Control,
}

impl Lateness<'_> {
    /// Gives nothing if there are too many placings.
    fn solve(&mut self) -> Option<()> {
        for delay in 0..=response(0, self.urgent, LONGEST_BUSY_PERIOD)? {
            self.delay = delay;
            let phase = (self.task.offset - delay).rem_euclid(self.task.period);
            self.place(Progression::ALWAYS.and(phase as usize, self.task.period as usize)?)?;
        }
        Some(())
    }

    /// With the tasks that are not yet placed released at s, which is the worst that they can do.
    fn may_be_late(&self) -> bool {
        let phases = || self.phases.iter().copied().chain(std::iter::repeat(0));
        let mut slots = self.delay + 1;
        while slots <= self.delay + self.task.deadline {
            let needed = self.task.cost
                + self
                    .urgent
                    .iter()
                    .zip(phases())
                    .map(|(task, phase)| work(task, phase, slots))
                    .sum::<i64>();
            if needed <= slots {
                return false;
            }
            slots = needed;
        }
        true
    }

    /// `starts` are the times s that fit the phases so far.
    fn place(&mut self, starts: Progression) -> Option<()> {
        let miss = starts.residue + (self.delay + self.task.deadline) as Time;
        if self.first_miss.is_some_and(|first| first <= miss) {
            return Some(());
        }
        let Some(next) = self.urgent.get(self.phases.len()) else {
            self.first_miss = Some(miss);
            return Some(());
        };
        (starts.has_room() && self.tried < MOST_PLACINGS && self.control.check().is_ok())
            .then_some(())?;
        for phase in 0..next.period {
            self.tried += 1;
            self.phases.push(phase);
            // A later release brings less work, so no later phase can make the job late either.
            let may_be_late = self.may_be_late();
            let start = (next.offset - phase).rem_euclid(next.period);
            if may_be_late && let Some(starts) = starts.and(start as usize, next.period as usize) {
                self.place(starts)?;
            }
            self.phases.pop();
            if !may_be_late {
                break;
            }
        }
        Some(())
    }
}
