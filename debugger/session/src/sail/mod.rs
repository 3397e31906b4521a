//! The Sail stratum. The machine stays before the instruction, and a sub-step is a place in a
//! rehearsal of it; stepping off either end moves the machine by one tick.

mod trace;

pub(crate) use trace::{Inside, Trace};

use crate::atlas::lines_of;
use crate::motion::Moved;
use crate::view::{Language, SailView, SourceView};
use crate::{Direction, Error, Motion, Session};
use strata_base::{Control, Span};

impl Session {
    fn trace(&mut self) -> Result<&Trace, Error> {
        let trace = match self.cursor.trace.take() {
            Some(trace) => trace,
            None => Trace::record(&self.atlas.model, self.modes.active(), self.plumbing)?,
        };
        Ok(self.cursor.trace.insert(trace))
    }

    /// The state at the present sub-step, as the selected Sail frame sees it.
    pub(crate) fn inside(&mut self) -> Result<&Inside, Error> {
        let wanted = (self.cursor.substep, self.cursor.sail_frame);
        self.trace()?;
        let inside = match (self.cursor.inside.take(), &self.cursor.trace) {
            (Some((known, inside)), _) if known == wanted => inside,
            (_, Some(trace)) => trace.inside(
                &self.atlas.model,
                self.modes.active(),
                wanted.0,
                wanted.1,
                self.plumbing,
            )?,
            (_, None) => unreachable!("the trace has just been recorded"),
        };
        Ok(&self.cursor.inside.insert((wanted, inside)).1)
    }

    pub(crate) fn step_sail(
        &mut self,
        motion: Motion,
        direction: Direction,
        control: &Control,
    ) -> Moved {
        let here = self.cursor.substep;
        let steps = &self.trace()?.steps;
        let deepest = |depth: usize| match motion {
            Motion::Step => usize::MAX,
            Motion::Finish => depth.saturating_sub(1),
            _ => depth,
        };
        let limit = deepest(steps[here].depth);
        let found = match direction {
            Direction::Forward => (here + 1..steps.len()).find(|&step| steps[step].depth <= limit),
            Direction::Backward => (0..here).rfind(|&step| steps[step].depth <= limit || step == 0),
        };
        if let Some(step) = found {
            self.cursor.substep = step;
            return Ok(());
        }
        let tick = self.modes.active().tick();
        let moved = self.step_instructions(direction, 1, control);
        if self.modes.active().tick() == tick {
            self.cursor.substep = here;
        } else if direction == Direction::Backward && motion != Motion::Finish {
            let steps = &self.trace()?.steps;
            self.cursor.substep =
                steps.iter().rposition(|step| step.depth <= deepest(steps[0].depth)).unwrap_or(0);
        }
        moved
    }

    /// `trace`.
    pub(crate) fn sail_path(&mut self) -> Result<crate::Report, Error> {
        let (model, pc) = (self.atlas.model.clone(), self.modes.active().pc());
        let title = self.instruction_at(pc).map(|instruction| self.instruction_line(instruction));
        let (sources, steps) = (model.sources(), &self.trace()?.steps);
        let least = steps.iter().map(|step| step.depth).min().unwrap_or(0);
        let row = |step: &trace::Step| {
            let (source, line) = (sources.get(step.span.file), sources.position(step.span).line);
            let (indent, text) =
                ("  ".repeat(step.depth - least), source.line(line).unwrap_or_default());
            [format!("{}:{line}", source.name()), indent + text.trim()]
        };
        let mut rows: Vec<_> = steps.iter().map(row).collect();
        rows.dedup();
        Ok(crate::Report::titled(title.unwrap_or_default()).table(["", ""], rows))
    }

    /// A Sail span's file and line.
    pub(crate) fn sail_place(&self, span: Span) -> (String, u32) {
        let sources = self.atlas.model.sources();
        (sources.get(span.file).name().to_owned(), sources.position(span).line as u32)
    }

    /// The line of a Sail span, with the span marked under it.
    pub(crate) fn marked_sail_line(&self, span: Span) -> String {
        let sources = self.atlas.model.sources();
        let position = sources.position(span);
        let line = sources.get(span.file).line(position.line).unwrap_or_default();
        let indent = line.chars().take_while(|c| c.is_whitespace()).count();
        let width =
            sources.text(span).lines().next().map_or(1, |first| first.chars().count().max(1));
        format!(
            "{}\n{}{}",
            line.trim(),
            " ".repeat((position.column - 1).saturating_sub(indent)),
            "^".repeat(width)
        )
    }

    pub(crate) fn sail_view(&mut self) -> Result<SailView, Error> {
        let Inside { span, clause, locals, stack, .. } = self.inside()?;
        let (span, clause, locals, stack) = (*span, *clause, locals.clone(), stack.clone());
        let (model, here) = (self.atlas.model.clone(), self.cursor.substep);
        let source = model.sources().get(span.file);
        let place = |offset: u32| {
            let line = source.position(offset as usize).line;
            (line as u32, offset as usize - source.line_range(line).map_or(0, |range| range.start))
        };
        let taken = self.trace()?.steps[..here].iter().filter(|step| step.span.file == span.file);
        let mut related: Vec<_> =
            taken.map(|step| place(step.span.start).0).chain([place(clause.start).0]).collect();
        related.sort_unstable();
        related.dedup();
        let lines =
            self.atlas.sail_texts.entry(span.file).or_insert_with(|| lines_of(source)).clone();
        let source = SourceView {
            file: source.name().to_owned(),
            language: Language::Sail,
            lines,
            current: Some(place(span.start).0),
            span: Some(place(span.start)..place(span.end)),
            related,
            ..SourceView::default()
        };
        Ok(SailView { source, stack, locals })
    }
}
