//! A run of any length, and the state at any step of it.

use super::graph::{Graphs, NodeId};
use super::lemmas::congruence::{Orbit, Time, Times, first_of};
use super::lemmas::looped::Looped;
use super::lemmas::tasks::TaskSet;
use super::syntax::{Event, Local, Program};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use strata_base::{Control, Diagnostic};

/// A repeat of up to this many steps is simply run.
const SHORT_REPEAT: Time = 1 << 12;
const LONGEST_ORBIT: usize = 1 << 23;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Repeat {
        word: Vec<Event>,
        times: Time,
    },
    /// So many steps, each by the first event that is enabled.
    Unspelt(Time),
}

/// What finds a state deep in an unspelt part, without running up to it.
#[derive(Clone, Default)]
pub(super) enum Shortcut {
    #[default]
    None,
    Looped(Looped),
    Tasks(TaskSet),
}

/// A shortcut refers to the nodes of whole graphs, which every exploration numbers alike.
#[derive(Clone, Default)]
pub struct Trace {
    pub(super) parts: Vec<Part>,
    pub(super) shortcut: Shortcut,
}

/// The state at one step, and the events that follow.
pub struct Window {
    pub start: Time,
    pub locals: Vec<Local>,
    pub events: Vec<Event>,
}

impl Part {
    fn steps(&self) -> Time {
        match self {
            Self::Repeat { word, times } => word.len() as Time * times,
            Self::Unspelt(steps) => *steps,
        }
    }
}

impl Trace {
    pub fn steps(&self) -> Time {
        self.parts.iter().map(Part::steps).sum()
    }

    pub(super) fn push(&mut self, word: Vec<Event>, times: Time) {
        match self.parts.last_mut() {
            _ if word.is_empty() || times == 0 => {}
            Some(Part::Repeat { word: last, times: before }) if *last == word => *before += times,
            _ => self.parts.push(Part::Repeat { word, times }),
        }
    }

    /// Each part, with the step at which it starts.
    fn timed(&self) -> impl Iterator<Item = (Time, &Part)> {
        self.parts
            .iter()
            .scan(0, |now, part| Some((std::mem::replace(now, *now + part.steps()), part)))
    }

    /// The state after so many steps. On the way, each event that is spelt must be enabled.
    pub(super) fn state_at(
        &self,
        graphs: &mut Graphs,
        step: Time,
        control: &Control,
    ) -> Result<Vec<NodeId>, Diagnostic> {
        let mut replay = Replay { state: graphs.first(), graphs, now: 0, control };
        for (start, part) in self.timed().take_while(|&(start, _)| start < step) {
            let end = step.min(start + part.steps());
            match part {
                Part::Repeat { word, .. } => replay.repeat(word, end)?,
                Part::Unspelt(_) => replay.run_on(&self.shortcut, end)?,
            }
        }
        Ok(replay.state)
    }

    /// The state at `start`, and up to `length` events from there.
    pub fn window(
        &self,
        program: &Program,
        start: Time,
        length: Time,
        control: &Control,
    ) -> Result<Window, Diagnostic> {
        let graphs = &mut Graphs::new(program);
        if !matches!(self.shortcut, Shortcut::None) {
            graphs.explore(control).map_err(crate::native::refusal)?;
        }
        let mut state = self.state_at(graphs, start, control)?;
        let mut window = Window { start, locals: graphs.locals(&state), events: Vec::new() };
        for (from, part) in self.timed() {
            for step in from.max(start)..(from + part.steps()).min(start + length) {
                let event = match part {
                    Part::Repeat { word, .. } => {
                        word[((step - from) % word.len() as Time) as usize]
                    }
                    Part::Unspelt(_) => {
                        graphs.first_enabled(&state).ok_or_else(|| has_ended(step))?
                    }
                };
                graphs.step(&mut state, event);
                window.events.push(event);
            }
        }
        Ok(window)
    }
}

fn has_ended(step: Time) -> Diagnostic {
    Diagnostic::unplaced(format!("the run ends after {step} steps, before its trace does"))
}

struct Replay<'a, 'p> {
    graphs: &'a mut Graphs<'p>,
    state: Vec<NodeId>,
    now: Time,
    control: &'a Control,
}

impl Replay<'_, '_> {
    fn take(&mut self, event: Event) -> Result<(), Diagnostic> {
        self.control.check().map_err(crate::native::refusal)?;
        let mut enabled = self.graphs.program.no_events();
        if self.graphs.survey(&self.state, &mut enabled) {
            return Err(has_ended(self.now));
        } else if !enabled[event as usize] {
            let name = self.graphs.program.event_name(event);
            return Err(Diagnostic::unplaced(format!(
                "`{name}` is not enabled after {} steps of the trace",
                self.now
            )));
        }
        self.graphs.step(&mut self.state, event);
        self.now += 1;
        Ok(())
    }

    fn run_on(&mut self, shortcut: &Shortcut, end: Time) -> Result<(), Diagnostic> {
        match shortcut {
            Shortcut::Looped(looped) => {
                self.now = end;
                looped.move_to(&mut self.state, end);
            }
            Shortcut::Tasks(tasks) if let Some((now, nodes)) = tasks.state_near(end) => {
                self.now = now;
                nodes.into_iter().for_each(|(thread, id)| self.state[thread] = id);
            }
            _ => {}
        }
        while self.now < end {
            let event =
                self.graphs.first_enabled(&self.state).ok_or_else(|| has_ended(self.now))?;
            self.take(event)?;
        }
        Ok(())
    }

    /// Under one word again and again every thread is looped, so congruences find the first step
    /// that cannot be taken.
    fn repeat(&mut self, word: &[Event], end: Time) -> Result<(), Diagnostic> {
        let (start, length) = (self.now, end - self.now);
        let event_at = |step: Time| word[(step % word.len() as Time) as usize];
        let orbits = (length > SHORT_REPEAT.max(word.len() as Time))
            .then(|| self.orbits(word, length))
            .flatten();
        let Some(orbits) = orbits else {
            return (0..length).try_for_each(|step| self.take(event_at(step)));
        };
        let lead_in =
            orbits.iter().map(|orbit| orbit.lead_in as Time).max().unwrap_or(0).min(length);
        (0..lead_in).try_for_each(|step| self.take(event_at(step)))?;

        let (mut stuck, mut unasked) = (Vec::new(), Vec::new());
        for (graph, orbit) in self.graphs.of.iter().zip(&orbits) {
            let event = |step: usize| event_at(step as Time) as usize;
            stuck.push(Times::in_all([orbit
                .phases(|step, id| graph.node(id).is_bad || graph.node(id).blocks[event(step)])]));
            unasked.push(orbit.phases(|step, id| !graph.node(id).requests[event(step)]));
        }
        stuck.push(Times::in_all(unasked));
        let mut step = lead_in;
        while step < length && !stuck.iter().any(|times| times.contains(step)) {
            self.control.check().map_err(crate::native::refusal)?;
            step = first_of(&stuck, step, length).unwrap_or(length);
        }
        (self.now, self.state) =
            (start + step, orbits.iter().map(|orbit| orbit.at(step)).collect());
        if step < length { self.take(event_at(step)) } else { Ok(()) }
    }

    /// Each thread's orbit under the word, unless one has no short cycle within `length` steps.
    fn orbits(&mut self, word: &[Event], length: Time) -> Option<Vec<Orbit>> {
        let most = length.min(LONGEST_ORBIT as Time) as usize;
        let orbit = |(thread, mut id): (usize, NodeId)| {
            let (mut nodes, mut starts) = (Vec::new(), FxHashMap::default());
            while nodes.len() <= most {
                if let Some(lead_in) = starts.insert(id, nodes.len()) {
                    return Some(Orbit { nodes, lead_in });
                }
                for &event in word {
                    nodes.push(id);
                    id = self.graphs.visit(thread, id).next(event);
                }
            }
            None
        };
        self.state.iter().copied().enumerate().collect_vec().into_iter().map(orbit).collect()
    }
}
