//! Finding self-similarity in a run: the rounds of its loops and recursions.
//!
//! Each call keeps the instructions that it has run, with its loops erased. Coming back to one of
//! them closes a round, whose shape is what is erased. So an outer round has the same shape however
//! often its inner loops went round.

mod round;

use crate::instruction::Flow;
use crate::look::Look;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use strata_base::{Control, counted};
use strata_history::Execution;
use strata_machine::{Stop, Tick, Triggers};
use strata_protocol::{Error, Report};

/// How much of a run is folded: its last so many instructions.
const WINDOW: u64 = 250_000;
const MOST_PATTERNS: usize = 12;
const MOST_SHAPES: usize = 6;
/// A relation is read off this many rounds, and kept where they all agree.
const SAMPLED_ROUNDS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Loop,
    Recursion,
}

/// Rounds are ranges of indices into the trace.
#[derive(Default)]
struct Pattern {
    shapes: BTreeMap<Vec<u64>, Vec<Range<usize>>>,
    /// For a loop, how often it was entered; for a recursion, how deep it went.
    extent: usize,
    latest_end: Option<usize>,
}

impl Pattern {
    fn rounds(&self) -> impl Iterator<Item = &Range<usize>> {
        self.shapes.values().flatten()
    }
}

#[derive(Default)]
struct Activation {
    entry: u64,
    began: usize,
    /// The instructions run, each with its index in the trace, and where each is in that list.
    path: Vec<(u64, usize)>,
    places: HashMap<u64, usize>,
}

fn patterns(trace: &[u64], flows: &HashMap<u64, Flow>) -> BTreeMap<(Kind, u64), Pattern> {
    let mut found = BTreeMap::<_, Pattern>::new();
    let (mut stack, mut active) = (Vec::<Activation>::new(), HashMap::<u64, Vec<usize>>::new());
    for (now, &pc) in trace.iter().enumerate() {
        let flow = now.checked_sub(1).and_then(|before| flows.get(&trace[before]));
        if flow == Some(&Flow::Return)
            && let Some(left) = stack.pop()
        {
            active.entry(left.entry).or_default().pop();
        }
        if stack.is_empty() || matches!(flow, Some(Flow::Call { .. })) {
            let calls = active.entry(pc).or_default();
            if let Some(caller) = calls.last().map(|&level| &stack[level]) {
                let pattern = found.entry((Kind::Recursion, pc)).or_default();
                pattern
                    .shapes
                    .entry(caller.path.iter().map(|step| step.0).collect())
                    .or_default()
                    .push(caller.began..now);
                pattern.extent = pattern.extent.max(calls.len() + 1);
            }
            calls.push(stack.len());
            stack.push(Activation { entry: pc, began: now, ..Activation::default() });
        }
        let Activation { path, places, .. } =
            stack.last_mut().expect("one has just been pushed if there was none");
        if let Some(&head) = places.get(&pc) {
            let (pattern, began) = (found.entry((Kind::Loop, pc)).or_default(), path[head].1);
            let shape: Vec<u64> = path.drain(head..).map(|step| step.0).collect();
            shape.iter().for_each(|address| _ = places.remove(address));
            pattern.extent += usize::from(pattern.latest_end.replace(now) != Some(began));
            pattern.shapes.entry(shape).or_default().push(began..now);
        }
        places.insert(pc, path.len());
        path.push((pc, now));
    }
    found.retain(|_, pattern| pattern.rounds().nth(1).is_some());
    found
}

impl Look<'_> {
    /// Folds the run so far; at its start, the run to come.
    pub(crate) fn fold(&mut self, control: &Control) -> Result<Report, Error> {
        if self.modes.symbolic.is_some() {
            return Err(Error::refused("`fold` reads a concrete run; try `concretize`"));
        }
        let (start, now) = (self.modes.concrete.start(), self.modes.concrete.tick());
        let ticks = if now == start {
            start..start.after(WINDOW)
        } else {
            Tick(now.0.saturating_sub(WINDOW)).max(start)..now
        };
        let report = self.fold_between(ticks, control);
        self.modes.concrete.seek(now, &Control::default())?;
        report
    }

    fn fold_between(&mut self, ticks: Range<Tick>, control: &Control) -> Result<Report, Error> {
        let timeline = &mut self.modes.concrete;
        let (mut trace, mut flows) = (Vec::new(), HashMap::new());
        let mut stop = timeline.seek(ticks.start, control)?;
        while stop == Stop::Limit {
            let (pc, next) = (timeline.pc(), timeline.tick().next());
            trace.push(pc);
            flows.entry(pc).or_insert_with(|| crate::instruction::flow(self.code, timeline, pc));
            if next > ticks.end {
                break;
            }
            stop = timeline.advance(next, &Triggers::default(), control)?;
        }
        control.check().map_err(Error::part)?;
        let mut found: Vec<_> = patterns(&trace, &flows).into_iter().collect();
        let end = ticks.start.after(trace.len().saturating_sub(1) as u64);
        let mut report = Report::titled(format!(
            "ticks {} to {end} fold into {}",
            ticks.start,
            counted(found.len(), "pattern")
        ));
        found.sort_by_cached_key(|(_, pattern)| std::cmp::Reverse(pattern.rounds().count()));
        let hidden = found.split_off(found.len().min(MOST_PATTERNS)).len();
        found.sort_by_cached_key(|(_, pattern)| pattern.rounds().map(|round| round.start).min());
        for (head, pattern) in found {
            report = report.lines(self.describe_pattern(
                head,
                &pattern,
                &trace,
                ticks.start,
                control,
            )?);
        }
        Ok(report.lines((hidden > 0).then(|| format!("and {hidden} more, with fewer rounds"))))
    }

    fn describe_pattern(
        &mut self,
        (kind, pc): (Kind, u64),
        pattern: &Pattern,
        trace: &[u64],
        first: Tick,
        control: &Control,
    ) -> Result<Vec<String>, Error> {
        let name = self.code.describe(pc).unwrap_or_else(|| format!("{pc:#x}"));
        let place = self.code.place_at(pc).map(|place| format!(" ({place})")).unwrap_or_default();
        let count = pattern.rounds().count();
        let mut lines = vec![match (kind, pattern.extent) {
            (Kind::Loop, 1) => format!("loop at {name}{place}: {count} rounds"),
            (Kind::Loop, entries) => {
                format!("loop at {name}{place}: {count} rounds, over {entries} entries")
            }
            (Kind::Recursion, depth) => {
                format!("recursion of {name}{place}: {count} rounds, {depth} calls deep")
            }
        }];
        let mut shapes: Vec<_> = pattern.shapes.iter().collect();
        shapes.sort_by_key(|(_, rounds)| (std::cmp::Reverse(rounds.len()), rounds[0].start));
        for (shape, rounds) in shapes.iter().take(MOST_SHAPES) {
            let mut agreed: Option<Vec<(String, Option<String>)>> = None;
            for round in rounds.iter().step_by(rounds.len().div_ceil(SAMPLED_ROUNDS)) {
                self.modes.concrete.seek(first.after(round.start as u64), control)?;
                let changes =
                    round::relation(self.code, &mut self.modes.concrete, &trace[round.clone()]);
                let agreed = agreed.get_or_insert_with(|| changes.clone());
                agreed
                    .iter_mut()
                    .filter(|change| !changes.contains(change))
                    .for_each(|change| change.1 = None);
            }
            let said = |(name, value): (String, Option<String>)| {
                value.map_or(format!("{name} varies"), |value| format!("{name}' = {value}"))
            };
            let relation: Vec<_> = agreed.into_iter().flatten().map(said).collect();
            let relation = if relation.is_empty() {
                String::new()
            } else {
                format!(": {}", relation.join(", "))
            };
            lines.push(format!(
                "  {} × {}{relation}",
                rounds.len(),
                counted(shape.len(), "instruction")
            ));
        }
        lines.extend(
            (shapes.len() > MOST_SHAPES)
                .then(|| format!("  and {}", counted(shapes.len() - MOST_SHAPES, "rarer shape"))),
        );
        Ok(lines)
    }
}
