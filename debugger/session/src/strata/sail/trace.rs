//! One instruction, rehearsed in the evaluator on a copy of the state.

use crate::scope::Overlay;
use std::sync::Arc;
use strata_base::Span;
use strata_history::Execution;
use strata_isa::ir::GlobalId;
use strata_isa::{Evaluation, Hart, Host, HostStop, Model, Progress, Request, Value};
use strata_program::Type;
use strata_protocol::{Error, view};
use strata_term::Term;

/// A vector instruction can take millions of steps. Only the first so many can be visited.
const MOST_STEPS: usize = 200_000;

/// A place at which a person stepping would stop.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// How many stops of the evaluator come before it, plumbing included.
    index: usize,
    pub span: Span,
    pub depth: usize,
    in_execute: bool,
}

pub(crate) struct Trace {
    /// Never empty.
    pub steps: Vec<Step>,
    /// The answer to each symbolic branch, in order.
    decisions: Vec<Term>,
}

/// The state at one step.
pub(crate) struct Inside {
    pub hart: Hart,
    /// The selected frame's function, place and variables.
    pub function: String,
    pub span: Span,
    pub clause: Span,
    pub locals: Vec<view::Variable>,
    terms: Vec<Option<Term>>,
    pub stack: Vec<view::FrameRow>,
    stores: Vec<(u64, Term)>,
}

impl Overlay for Inside {
    fn hart(&self) -> Option<&Hart> {
        Some(&self.hart)
    }

    fn memory(&self, address: u64, value: Term) -> Term {
        let mut bytes: Vec<_> = value.to_bytes().collect();
        for (start, stored) in &self.stores {
            for (offset, byte) in (0..).zip(stored.to_bytes()) {
                let index = usize::try_from(start.wrapping_add(offset).wrapping_sub(address))
                    .unwrap_or(usize::MAX);
                bytes.get_mut(index).into_iter().for_each(|old| *old = byte);
            }
        }
        Term::from_bytes(&bytes)
    }

    /// Only a number of up to 64 bits can be one.
    fn variable(&self, name: &str) -> Option<strata_property::Value> {
        let term = self.terms[self.locals.iter().position(|local| local.name == name)?]?;
        let as_value = || strata_property::Value::new(Type::unsigned(64), term.resize(64, false));
        (term.width() <= 64).then(as_value)
    }

    fn locals(&self) -> &[view::Variable] {
        &self.locals
    }
}

/// Runs the evaluator, showing `visit` each stop until it says false. Gives the first symbolic
/// branch that `decisions` does not answer, and whether the hart trapped.
fn rehearse(
    model: &Arc<Model>,
    execution: &mut dyn Execution,
    decisions: &[Term],
    visit: &mut dyn FnMut(&Evaluation, &Hart, &Spy) -> bool,
) -> Result<(Option<Term>, bool), Error> {
    let mut evaluation = Evaluation::new(model).map_err(Error::part)?;
    let (mut decisions, mut open, mut trapped) = (decisions.iter(), None, false);
    execution.rehearse(&mut |hart, host| {
        let mut spy = Spy { host, trapped: false, stores: Vec::new() };
        loop {
            match evaluation.step(hart, &mut spy) {
                Ok(Progress::Running) if visit(&evaluation, hart, &spy) => {}
                Ok(Progress::Branch(_)) if let Some(decision) = decisions.next() => {
                    evaluation.assume(*decision)
                }
                Ok(Progress::Branch(condition)) => break open = Some(condition),
                // A step that fails is the last one; running the instruction then says why.
                _ => break,
            }
        }
        trapped = spy.trapped;
    })?;
    Ok((open, trapped))
}

impl Trace {
    /// Without `plumbing`, the steps are those of the instruction's clause and of any trap.
    pub fn record(
        model: &Arc<Model>,
        execution: &mut dyn Execution,
        plumbing: bool,
    ) -> Result<Self, Error> {
        let mut decisions = Vec::new();
        loop {
            let (mut steps, mut execute_depth) = (Vec::new(), None);
            let (open, trapped) =
                rehearse(model, execution, &decisions, &mut |evaluation, _, _| {
                    let depth = evaluation.depth();
                    execute_depth = execute_depth
                        .filter(|&entered| depth >= entered)
                        .or(evaluation.is_in_execute().then_some(depth));
                    steps.push(Step {
                        index: steps.len(),
                        span: evaluation.span().unwrap_or_default(),
                        depth,
                        in_execute: execute_depth.is_some(),
                    });
                    steps.len() < MOST_STEPS
                })?;
            match open {
                Some(condition) => decisions.push(if execution.decide(condition) {
                    condition
                } else {
                    condition.not()
                }),
                None if steps.is_empty() => {
                    return Err(Error::refused("the model's step has no expression to stop at"));
                }
                None => {
                    return Ok(Self {
                        steps: if plumbing { steps } else { of_interest(steps, model, trapped) },
                        decisions,
                    });
                }
            }
        }
    }

    /// Re-runs the instruction up to a step. `level` selects a frame, 0 being the innermost.
    pub fn inside(
        &self,
        model: &Arc<Model>,
        execution: &mut dyn Execution,
        substep: usize,
        level: usize,
        plumbing: bool,
    ) -> Result<Inside, Error> {
        let (mut remaining, mut inside) =
            (self.steps[substep.min(self.steps.len() - 1)].index, None);
        rehearse(model, execution, &self.decisions, &mut |evaluation, hart, spy| {
            if remaining == 0 {
                inside = describe(model, evaluation, hart, spy, level, plumbing);
            }
            remaining.checked_sub(1).map(|fewer| remaining = fewer).is_some()
        })?;
        inside.ok_or_else(|| {
            Error::refused("the instruction took another path when it was run again")
        })
    }
}

fn of_interest(steps: Vec<Step>, model: &Model, trapped: bool) -> Vec<Step> {
    let first = steps.iter().position(|step| step.in_execute);
    let is_wanted = |step: &&Step| {
        !model.is_plumbing(step.span.file)
            && first.is_none_or(|first| step.in_execute || (trapped && step.index > first))
    };
    let wanted: Vec<_> = steps.iter().filter(is_wanted).copied().collect();
    if wanted.is_empty() { steps } else { wanted }
}

fn describe(
    model: &Model,
    evaluation: &Evaluation,
    hart: &Hart,
    spy: &Spy,
    level: usize,
    plumbing: bool,
) -> Option<Inside> {
    let shown = evaluation
        .frames()
        .enumerate()
        .filter(|(level, frame)| *level == 0 || plumbing || !model.is_plumbing(frame.span.file));
    let frames: Vec<_> = shown.map(|(_, frame)| frame).collect();
    let selected = frames.get(level).or(frames.first())?;
    let row = |(number, frame): (usize, &strata_isa::Frame)| view::FrameRow {
        function: frame.function.to_owned(),
        place: Some(format!(
            "{}:{}",
            model.sources().get(frame.span.file).name(),
            model.sources().position(frame.span).line
        )),
        file: Some(model.sources().get(frame.span.file).name().into()),
        line: Some(model.sources().position(frame.span).line as u32),
        selected: number == level,
        ..view::FrameRow::default()
    };
    Some(Inside {
        hart: hart.clone(),
        function: selected.function.to_owned(),
        span: selected.span,
        clause: selected.clause,
        locals: selected
            .variables
            .iter()
            .map(|(name, value)| view::Variable {
                name: (*name).to_owned(),
                value: model.show(value).into(),
            })
            .collect(),
        terms: selected
            .variables
            .iter()
            .map(|(_, value)| value.as_term().or_else(|| value.as_u64().map(Term::word)))
            .collect(),
        stack: frames.iter().enumerate().map(row).collect(),
        stores: spy.stores.clone(),
    })
}

/// Passes everything on, and notes traps and stores.
struct Spy<'a> {
    host: &'a mut dyn Host,
    trapped: bool,
    stores: Vec<(u64, Term)>,
}

#[deny(clippy::missing_trait_methods)]
impl Host for Spy<'_> {
    fn permits(&mut self, request: &Request) -> Result<Term, HostStop> {
        self.host.permits(request)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        self.host.read(request)
    }

    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop> {
        self.stores.extend(request.address.as_u64().map(|address| (address, value)));
        self.host.write(request, value)
    }

    fn trap(&mut self, cause: Term, value: Term) -> Result<(), HostStop> {
        self.trapped = true;
        self.host.trap(cause, value)
    }

    fn fence(&mut self, before: u8, after: u8) {
        self.host.fence(before, after);
    }

    fn wait(&mut self) {
        self.host.wait();
    }

    fn timer_changed(&mut self) {
        self.host.timer_changed();
    }

    fn tracks_agnostic(&self) -> bool {
        self.host.tracks_agnostic()
    }

    fn agnostic(&mut self, part: usize, bits: Term) {
        self.host.agnostic(part, bits);
    }

    fn settle(&mut self, condition: Term) -> Option<bool> {
        self.host.settle(condition)
    }

    fn element(
        &mut self,
        register: GlobalId,
        index: &Value,
        is_write: bool,
    ) -> Result<Option<u32>, HostStop> {
        self.host.element(register, index, is_write)
    }

    fn random(&mut self) -> Result<u16, HostStop> {
        self.host.random()
    }

    fn print(&mut self, text: &str) {
        self.host.print(text);
    }

    fn register_read(&mut self, register: GlobalId, index: Option<u32>, value: &mut Value) {
        self.host.register_read(register, index, value);
    }

    fn register_written(&mut self, register: GlobalId, index: Option<u32>) {
        self.host.register_written(register, index);
    }
}
