//! Decides whether a program can reach a bad state or a deadlock.

use super::graph::Graphs;
use super::lemmas::arrays::{Pruner, is_cell};
use super::lemmas::congruence::Time;
use super::lemmas::looped::Looped;
use super::lemmas::schedule::Schedule;
use super::lemmas::tasks::{Policy, TaskSet};
use super::notation::LONGEST_TEXT;
use super::search::Search;
use super::syntax::{Local, Program};
use super::trace::{Part, Shortcut, Trace};
use itertools::Itertools;
use strata_base::{Control, Undecided, Verdict};

/// The most dead events that a report names.
const MOST_NAMED: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    Bad,
    Deadlock,
}

/// A shortest run to a violation.
#[derive(Clone)]
pub struct Counterexample {
    pub violation: Violation,
    pub trace: Trace,
    /// The state that it ends in.
    pub locals: Vec<Local>,
}

/// The threads that match one pattern, and what its lemma showed.
#[derive(Clone, Debug)]
pub struct Lemma {
    /// `looped`, `array` or `periodic`.
    pub name: &'static str,
    pub threads: Vec<usize>,
    pub showed: Vec<String>,
}

pub struct Proof {
    pub verdict: Verdict<(), Counterexample>,
    /// The composite states that were stored.
    pub states: u64,
    pub lemmas: Vec<Lemma>,
}

pub fn prove(program: &Program, uses_lemmas: bool, control: &Control) -> Proof {
    let graphs = &mut Graphs::new(program);
    let mut proof = Proof { verdict: Verdict::Safe(()), states: 0, lemmas: Vec::new() };
    proof.verdict = match find_violation(graphs, uses_lemmas, &mut proof, control) {
        Ok(None) => Verdict::Safe(()),
        Ok(Some(trace)) => {
            replay(graphs, trace, control).map_or_else(Verdict::Unknown, Verdict::Unsafe)
        }
        Err(undecided) => Verdict::Unknown(undecided),
    };
    proof
}

fn gave_up(why: impl ToString) -> Undecided {
    Undecided { reasons: vec![why.to_string()], established: Vec::new() }
}

fn find_violation(
    graphs: &mut Graphs,
    uses_lemmas: bool,
    proof: &mut Proof,
    control: &Control,
) -> Result<Option<Trace>, Undecided> {
    graphs.explore(control).map_err(gave_up)?;
    let looped = uses_lemmas.then(|| Looped::find(graphs)).flatten();
    proof.lemmas.extend(looped.iter().map(|looped| Lemma {
        name: "looped",
        threads: looped.orbits.iter().map(|(thread, _)| *thread).collect(),
        showed: vec![format!(
            "their periods are {}",
            looped.orbits.iter().map(|(_, orbit)| orbit.period()).format(", ")
        )],
    }));
    if let Some(tasks) = uses_lemmas.then(|| TaskSet::find(graphs)).flatten() {
        let schedule = tasks.analyse(graphs, control).map_err(gave_up)?;
        proof.lemmas.push(periodic_lemma(&tasks, &schedule));
        match schedule {
            Schedule::Meets(_) => return Ok(None),
            Schedule::MissesAt(time) if time > LONGEST_TEXT as Time => {
                return Ok(Some(Trace {
                    parts: vec![Part::Unspelt(time)],
                    shortcut: Shortcut::Tasks(tasks),
                }));
            }
            Schedule::MissesAt(_) | Schedule::Overloaded => {
                return run_to_the_miss(graphs, control).map(Some);
            }
            Schedule::Undecided => {}
        }
    }
    let pruner = uses_lemmas.then(|| Pruner::new(graphs)).flatten();
    let is_looped = looped.is_some();
    let mut search = Search::new(graphs, looped, pruner);
    let found = search.run(control);
    let Search { store, now, skips, endless, pruner, .. } = search;
    proof.states = store.len().into();
    if let Some(lemma) = proof.lemmas.first_mut().filter(|_| is_looped) {
        let skipped: Time = skips.values().fold(0, |sum, &steps| sum.saturating_add(steps));
        lemma.showed.extend((skipped > 0).then(|| {
            format!("nothing else can happen in {skipped} steps, which took {} skips", skips.len())
        }));
        lemma.showed.extend(
            (endless > 0)
                .then(|| format!("from {endless} of the states, nothing else ever happens")),
        );
    }
    proof.lemmas.extend(pruner.and_then(|pruner| array_lemma(graphs, &pruner)));
    found.map_err(|why| Undecided {
        established: vec![format!("no run of under {now} steps has a violation")],
        ..gave_up(why)
    })
}

fn periodic_lemma(tasks: &TaskSet, schedule: &Schedule) -> Lemma {
    let policy = match tasks.policy {
        Policy::FixedPriority => "they have fixed priorities, in this order",
        Policy::EarliestDeadline => "the earliest deadline goes first",
    };
    let figures = tasks
        .tasks
        .iter()
        .map(|task| format!("{}/{}/{}+{}", task.cost, task.deadline, task.period, task.offset));
    let mut showed =
        vec![format!("{policy}; cost/deadline/period+offset are {}", figures.format(", "))];
    match schedule {
        Schedule::Meets(reasons) => showed.extend(reasons.iter().cloned()),
        Schedule::MissesAt(time) => {
            showed.push(format!("the first deadline is missed after {time} slots"))
        }
        Schedule::Overloaded => {
            showed.push("a deadline must be missed, at the same slot in every run".to_owned())
        }
        Schedule::Undecided => showed.push("their deadlines are left to the search".to_owned()),
    }
    Lemma {
        name: "periodic",
        threads: tasks.tasks.iter().map(|task| task.thread).collect(),
        showed,
    }
}

fn array_lemma(graphs: &Graphs, pruner: &Pruner) -> Option<Lemma> {
    let mut showed = Vec::new();
    if let Some(dead) = &pruner.first_dead {
        showed.push(format!(
            "{} of the states can lead to no violation, and were not searched further",
            pruner.pruned
        ));
        let names = dead
            .ones()
            .take(MOST_NAMED)
            .map(|event| graphs.program.event_name(event as u32))
            .join(", ");
        showed.extend((!dead.is_clear()).then(|| {
            format!("in the first, {} events are dead, among them {names}", dead.count_ones(..))
        }));
    }
    let threads = graphs.of.iter().positions(is_cell).collect_vec();
    (!threads.is_empty() || !showed.is_empty()).then_some(Lemma { name: "array", threads, showed })
}

/// All runs of a task set miss their first deadline at the same slot, so any one is a shortest.
fn run_to_the_miss(graphs: &mut Graphs, control: &Control) -> Result<Trace, Undecided> {
    let (mut state, mut trace, mut steps) = (graphs.first(), Trace::default(), 0);
    while let Some(event) = graphs.first_enabled(&state) {
        control.check().map_err(|why| {
            gave_up(format!("a deadline is missed, but not in the first {steps} slots: {why}"))
        })?;
        graphs.step(&mut state, event);
        steps += 1;
        if trace.parts.len() <= LONGEST_TEXT {
            trace.push(vec![event], 1);
        }
    }
    if trace.steps() < steps {
        trace.parts = vec![Part::Unspelt(steps)];
    }
    Ok(trace)
}

fn replay(
    graphs: &mut Graphs,
    trace: Trace,
    control: &Control,
) -> Result<Counterexample, Undecided> {
    let unconfirmed = |why: &str| {
        gave_up(format!("a trace of {} steps was found, but did not replay: {why}", trace.steps()))
    };
    let state = trace
        .state_at(graphs, trace.steps(), control)
        .map_err(|error| unconfirmed(&error.message))?;
    let mut enabled = graphs.program.no_events();
    let violation = match graphs.survey(&state, &mut enabled) {
        true => Violation::Bad,
        false if enabled.is_clear() && !graphs.program.allows_deadlock => Violation::Deadlock,
        false => return Err(unconfirmed("it ends in no violation")),
    };
    Ok(Counterexample { violation, locals: graphs.locals(&state), trace })
}
