//! The Sail stratum. The machine stays before the instruction, and a sub-step is a place in a
//! rehearsal of it; stepping off either end moves the machine by one tick.

mod trace;

use super::Stratum;
use crate::look::{Look, PerVisit};
use crate::scope::Overlay;
use crate::travel::{Calls, Moved, Travel};
use std::collections::HashMap;
use std::sync::Arc;
use strata_base::FileId;
use strata_protocol::view::{Language, SailView, SourceView};
use strata_protocol::{Direction, Error, Position, Report, StratumName, View};
use strata_subject::{Lines, lines_of};
use trace::{Inside, Step, Trace};

#[derive(Default)]
pub(crate) struct Sail {
    /// Whether steps enter the library, the adapter, and fetch and decode.
    pub shows_plumbing: bool,
    rehearsal: PerVisit<Rehearsal>,
    texts: HashMap<FileId, Lines>,
}

/// The place inside the present instruction. Its steps and state are worked out once needed.
#[derive(Default)]
struct Rehearsal {
    substep: usize,
    trace: Option<Arc<Trace>>,
    /// The state at one sub-step, as one frame sees it.
    inside: Option<((usize, usize), Arc<Inside>)>,
}

impl Sail {
    fn substep(&mut self, look: &Look) -> &mut usize {
        &mut self.rehearsal.at(look.cursor).substep
    }

    fn trace(&mut self, look: &mut Look) -> Result<Arc<Trace>, Error> {
        let known = &mut self.rehearsal.at(look.cursor).trace;
        let trace = match known.take() {
            Some(trace) => trace,
            None => {
                Trace::record(&look.code.model, look.modes.active(), self.shows_plumbing)?.into()
            }
        };
        Ok(known.insert(trace).clone())
    }

    /// The state at the present sub-step, as the selected Sail frame sees it.
    fn inside(&mut self, look: &mut Look) -> Result<Arc<Inside>, Error> {
        let trace = self.trace(look)?;
        let rehearsal = self.rehearsal.at(look.cursor);
        let (substep, level) = (rehearsal.substep, look.cursor.inner_frame);
        let inside = match rehearsal.inside.take() {
            Some((known, inside)) if known == (substep, level) => inside,
            _ => {
                let (model, execution) = (&look.code.model, look.modes.active());
                trace.inside(model, execution, substep, level, self.shows_plumbing)?.into()
            }
        };
        Ok(rehearsal.inside.insert(((substep, level), inside)).1.clone())
    }

    /// Goes to the nearest step that is no deeper than `deepest` of the present depth.
    fn seek_depth(
        &mut self,
        deepest: impl Fn(usize) -> usize,
        direction: Direction,
        travel: &mut Travel,
    ) -> Moved {
        let here = *self.substep(&travel.look());
        let steps = &self.trace(&mut travel.look())?.steps;
        let limit = deepest(steps[here].depth);
        let found = match direction {
            Direction::Forward => (here + 1..steps.len()).find(|&step| steps[step].depth <= limit),
            Direction::Backward => (0..here).rfind(|&step| steps[step].depth <= limit || step == 0),
        };
        if let Some(step) = found {
            *self.substep(&travel.look()) = step;
            return Ok(());
        }
        let tick = travel.modes.active().tick();
        let moved = travel.step_instructions(direction, 1);
        if travel.modes.active().tick() == tick {
            *self.substep(&travel.look()) = here;
        }
        moved
    }

    /// `trace`: the lines that the next instruction runs.
    pub fn path(&mut self, look: &mut Look) -> Result<Report, Error> {
        let pc = look.pc();
        let title =
            look.instruction_at(pc).map(|instruction| look.code_row(instruction).to_string());
        let (sources, steps) = (look.code.model.sources(), &self.trace(look)?.steps);
        let least = steps.iter().map(|step| step.depth).min().unwrap_or(0);
        let row = |step: &Step| {
            let (source, line) = (sources.get(step.span.file), sources.position(step.span).line);
            let (indent, text) =
                ("  ".repeat(step.depth - least), source.line(line).unwrap_or_default());
            [format!("{}:{line}", source.name()), indent + text.trim()]
        };
        let mut rows: Vec<_> = steps.iter().map(row).collect();
        rows.dedup();
        Ok(Report::titled(title.unwrap_or_default()).table(["", ""], rows))
    }

    fn view(&mut self, look: &mut Look) -> Result<SailView, Error> {
        let Inside { span, clause, locals, stack, .. } = &*self.inside(look)?;
        let source = look.code.model.sources().get(span.file);
        let place = |offset: u32| {
            let line = source.position(offset as usize).line;
            (line as u32, offset as usize - source.line_range(line).map_or(0, |range| range.start))
        };
        let taken = &self.trace(look)?.steps[..*self.substep(look)];
        let taken = taken.iter().filter(|step| step.span.file == span.file);
        let mut related: Vec<_> =
            taken.map(|step| place(step.span.start).0).chain([place(clause.start).0]).collect();
        related.sort_unstable();
        related.dedup();
        let source = SourceView {
            file: source.name().to_owned(),
            language: Language::Sail,
            lines: self.texts.entry(span.file).or_insert_with(|| lines_of(source)).clone(),
            current: Some(place(span.start).0),
            span: Some(place(span.start)..place(span.end)),
            related,
            ..SourceView::default()
        };
        Ok(SailView { source, stack: stack.clone(), locals: locals.clone() })
    }
}

impl Stratum for Sail {
    fn name(&self) -> StratumName {
        StratumName::Sail
    }

    fn exists(&self, look: &mut Look) -> bool {
        !look.modes.witness.as_ref().is_some_and(|witness| witness.has_finished())
    }

    fn enter(&mut self, look: &mut Look) -> Result<(), Error> {
        self.inside(look).map(drop)
    }

    fn step(&mut self, calls: Calls, direction: Direction, travel: &mut Travel) -> Moved {
        let deepest = |depth| if calls == Calls::Enter { usize::MAX } else { depth };
        let began = travel.modes.active().tick();
        let moved = self.seek_depth(deepest, direction, travel);
        // A step back into the instruction before lands on its last step.
        if travel.modes.active().tick() < began {
            let steps = &self.trace(&mut travel.look())?.steps;
            let last = steps.iter().rposition(|step| step.depth <= deepest(steps[0].depth));
            *self.substep(&travel.look()) = last.unwrap_or(0);
        }
        moved
    }

    fn finish(&mut self, direction: Direction, travel: &mut Travel) -> Moved {
        self.seek_depth(|depth| depth.saturating_sub(1), direction, travel)
    }

    /// The line of the next expression, with that marked under it.
    fn next_text(&mut self, look: &mut Look) -> Result<String, Error> {
        let (sources, span) = (look.code.model.sources(), self.inside(look)?.span);
        let position = sources.position(span);
        let line = sources.get(span.file).line(position.line).unwrap_or_default();
        let indent = line.chars().take_while(|c| c.is_whitespace()).count();
        let width =
            sources.text(span).lines().next().map_or(1, |first| first.chars().count().max(1));
        let margin = " ".repeat((position.column - 1).saturating_sub(indent));
        Ok(format!("{}\n{margin}{}", line.trim(), "^".repeat(width)))
    }

    fn interior(&mut self, look: &mut Look) -> Result<Option<SailView>, Error> {
        self.view(look).map(Some)
    }

    fn overlay(&mut self, is_present: bool, look: &mut Look) -> Option<Arc<dyn Overlay>> {
        let is_inside = is_present || *self.substep(look) > 0;
        Some(is_inside.then(|| self.inside(look).ok())??)
    }

    fn add_to_position(&mut self, position: &mut Position, is_present: bool, look: &mut Look) {
        position.substep = *self.substep(look);
        if is_present && let Ok(inside) = self.inside(look) {
            let sources = look.code.model.sources();
            position.function = Some(inside.function.clone());
            position.file = Some(sources.get(inside.span.file).name().to_owned());
            position.line = Some(sources.position(inside.span).line as u32);
        }
    }

    fn add_to_view(&mut self, view: &mut View, is_present: bool, look: &mut Look) {
        if is_present || !look.has_returned() {
            view.sail = self.view(look).ok();
        }
    }
}
