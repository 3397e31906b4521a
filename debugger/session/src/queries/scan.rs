//! One machine's run over a stretch of history, noting each moment that answers a question.

use super::question::Question;
use super::system_calls::Made;
use crate::look::{MOST_INLINED, function_result};
use crate::scope::{FrameScope, Unwound};
use crate::stops::{Placement, Sample, Site, Watched, Waypoint, return_site};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use strata_base::Control;
use strata_history::Execution;
use strata_machine::{Breakpoint, HartId, Stop, Tick, Triggers};
use strata_program::Function;
use strata_property::{Expression, Radix};
use strata_protocol::Error;
use strata_protocol::reply::{HistoryRow, Sofar};
use strata_subject::CodeMap;

pub(super) const MOST_ROWS: usize = 100_000;
/// A larger one is not shown.
const LARGEST_ARGUMENT: u64 = 32;
/// How many of its parts are.
const ARGUMENT_BUDGET: usize = 8;
/// A scan pauses after this long, to be reported on. It looks at the clock after so many ticks.
const TURN: Duration = Duration::from_millis(100);
const SLICE: u64 = 1 << 24;
/// The length of the instruction that makes a system call.
const CALL_BYTES: u64 = 4;

#[derive(Default)]
pub(super) struct Findings {
    pub rows: Vec<HistoryRow>,
    /// The calls that have a row and have not returned.
    open: Vec<OpenCall>,
}

/// How a scan's turn ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Arrived,
    Paused,
    /// The program has ended, the user has interrupted, or there are too many rows.
    Over,
}

struct OpenCall {
    row: usize,
    hart: HartId,
    exit: Waypoint,
    callee: Callee,
}

enum Callee {
    Function(Arc<Function>),
    System(Made),
}

pub(super) struct Scan<'a> {
    question: &'a Question,
    code: &'a CodeMap,
    control: &'a Control,
    triggers: Triggers,
    findings: Findings,
    /// Cleared while it only waits for results, in a stretch that another machine has.
    adds_rows: bool,
    /// The ticks in that stretch at which a call came back to its own first line.
    repeats: Vec<u64>,
    /// The latest value of what is watched.
    sample: Option<Sample>,
    /// By address, what is slow to look up and the same at every visit.
    functions: HashMap<u64, Option<Arc<Function>>>,
    places: HashMap<u64, String>,
}

impl<'a> Scan<'a> {
    pub fn new(question: &'a Question, code: &'a CodeMap, control: &'a Control) -> Self {
        Self {
            question,
            code,
            control,
            triggers: question.triggers(),
            findings: Findings::default(),
            adds_rows: true,
            repeats: Vec::new(),
            sample: None,
            functions: HashMap::new(),
            places: HashMap::new(),
        }
    }

    pub fn into_findings(self) -> Findings {
        self.findings
    }

    /// A run reports nothing at the tick that it starts from.
    pub fn look_here(&mut self, execution: &mut dyn Execution) {
        let address = execution.pc();
        self.note(execution, &Stop::Breakpoint { address });
    }

    pub fn sofar(&self) -> Sofar<'_> {
        let Findings { rows, open } = &self.findings;
        let rows = &rows[..rows.len().min(MOST_ROWS)];
        Sofar { rows, settled: open.iter().map(|call| call.row).fold(rows.len(), usize::min) }
    }

    /// Runs towards `limit`, for a short while.
    pub fn take_turn(&mut self, execution: &mut dyn Execution, limit: Tick) -> Result<Turn, Error> {
        if let Question::Writes(watched) = self.question {
            self.resample(watched, execution);
        }
        let began = Instant::now();
        while execution.tick() < limit {
            let Findings { rows, open } = &self.findings;
            if rows.len() > MOST_ROWS {
                return Ok(Turn::Over);
            } else if !self.adds_rows && open.is_empty() {
                break;
            } else if began.elapsed() > TURN {
                return Ok(Turn::Paused);
            }
            let goal = limit.min(execution.tick().after(SLICE));
            match execution.advance(goal, &self.triggers, self.control)? {
                Stop::Cancelled | Stop::Halted(_) => return Ok(Turn::Over),
                Stop::Limit | Stop::Forked => {}
                stop => self.note(execution, &stop),
            }
        }
        Ok(Turn::Arrived)
    }

    /// From now on another machine finds the rows. This one arrives once its own calls have returned.
    pub fn only_await_results(&mut self) {
        self.adds_rows = false;
    }

    /// Adds what the other machine found, and goes back to finding rows itself.
    pub fn append(&mut self, later: Findings) {
        let mut open = later.open.into_iter().peekable();
        for (index, row) in later.rows.into_iter().enumerate() {
            let call = open.next_if(|call| call.row == index);
            if self.repeats.binary_search(&row.tick).is_err() {
                call.into_iter().for_each(|call| {
                    self.expect(OpenCall { row: self.findings.rows.len(), ..call })
                });
                self.findings.rows.push(row);
            }
        }
        self.adds_rows = true;
    }

    fn note(&mut self, execution: &mut dyn Execution, stop: &Stop) {
        self.note_returns(execution);
        match (self.question, stop) {
            (Question::Calls(placement), _) => self.note_call(placement, execution),
            (Question::Visits(placement, shown), _) => {
                self.note_visit(placement, shown.as_ref(), execution)
            }
            (Question::Writes(watched), stop) => self.note_write(watched, stop, execution),
            (Question::SystemCalls(_, condition), &Stop::SystemCall { number })
                if self.adds_rows =>
            {
                let scope = &mut FrameScope::new(self.code, execution);
                if condition.as_ref().is_none_or(|it| it.truth(scope).is_ok_and(|it| !it.is_zero()))
                {
                    let exit = Waypoint::at(execution.pc().wrapping_add(CALL_BYTES));
                    let call = Made::new(number, self.code, execution);
                    self.open(call.to_string(), exit, Callee::System(call), execution);
                }
            }
            (Question::SystemCalls(..), _) => {}
        }
    }

    fn add(&mut self, tick: Tick, what: String, value: Option<String>) {
        self.findings.rows.push(HistoryRow { tick: tick.0, what, value });
    }

    fn open(
        &mut self,
        what: String,
        exit: Waypoint,
        callee: Callee,
        execution: &mut dyn Execution,
    ) {
        let hart = execution.machine().current_hart();
        // A call that is no deeper than an earlier one shows that the earlier has gone by a jump.
        self.findings
            .open
            .retain(|call| call.hart != hart || call.exit.least_stack > exit.least_stack);
        self.expect(OpenCall { row: self.findings.rows.len(), hart, exit, callee });
        self.add(execution.tick(), what, None);
    }

    /// A breakpoint stays once it is set, since each change makes the engine check its code.
    fn expect(&mut self, call: OpenCall) {
        let breakpoint = Breakpoint::at(call.exit.address);
        if !self.triggers.breakpoints.contains(&breakpoint) {
            self.triggers.breakpoints.push(breakpoint);
        }
        self.findings.open.push(call);
    }

    fn note_returns(&mut self, execution: &mut dyn Execution) {
        let (hart, code) = (execution.machine().current_hart(), self.code);
        let stack = code.registers.stack_pointer(execution.machine());
        let has_returned = |call: &OpenCall| {
            call.hart == hart
                && call.exit.address == execution.pc()
                && (matches!(call.callee, Callee::System(_))
                    || stack == Some(call.exit.least_stack))
        };
        let Some(index) = self.findings.open.iter().rposition(has_returned) else { return };
        let call = self.findings.open.remove(index);
        let row = &mut self.findings.rows[call.row];
        match call.callee {
            Callee::Function(function) => {
                let scope = &mut FrameScope::new(code, execution);
                row.value = function_result(&function, None, scope).map(|it| it.to_string());
            }
            Callee::System(mut call) => {
                row.value = call.finish(code, execution);
                row.what = call.to_string();
            }
        }
    }

    fn site_here(
        &self,
        placement: &'a Placement,
        execution: &mut dyn Execution,
    ) -> Option<&'a Site> {
        let pc = execution.pc();
        let site = placement.sites.iter().find(|site| site.address == pc)?;
        site.condition
            .as_ref()
            .is_none_or(|it| it.holds(self.code, execution).unwrap_or(false))
            .then_some(site)
    }

    fn note_call(&mut self, placement: &'a Placement, execution: &mut dyn Execution) {
        let Some(site) = self.site_here(placement, execution) else { return };
        let inlined = self.code.inline_stack(site.address).map_or(0, |calls| calls.calls.len());
        let mut frames = Unwound::new(self.code, execution).frames(inlined + 2);
        if frames.last().is_some_and(|caller| caller.is_tail_call()) {
            frames = Unwound::new(self.code, execution).frames(MOST_INLINED);
        }
        let Some(frame) = frames.get(site.unentered) else { return };
        let (exit, hart) =
            (return_site(&frames).filter(|_| !frame.inlined), execution.machine().current_hart());
        // A loop may come back to the function's first line.
        let latest = self.findings.open.iter().rfind(|call| call.hart == hart);
        if latest.is_some_and(|call| Some(call.exit) == exit)
            && !self.starts_afresh(site, execution)
        {
            self.repeats.extend((!self.adds_rows).then(|| execution.tick().0));
        } else if self.adds_rows {
            let scope =
                &mut FrameScope::new(self.code, execution).with_frame(site.unentered, frame);
            let parameters = scope.variables().into_iter().filter(|variable| variable.is_parameter);
            let argument = |parameter: strata_program::Variable| {
                let value = scope.value_of(&parameter);
                // What a reference leads to is left out, as in a backtrace.
                let budget = if value.ty.is_scalar() { 1 } else { ARGUMENT_BUDGET };
                let shown = (value.ty.size() <= LARGEST_ARGUMENT).then(|| {
                    scope.reader(Radix::Natural).with_budget(budget).tree(&value).to_string()
                });
                format!("{}={}", parameter.name, shown.as_deref().unwrap_or("..."))
            };
            let arguments = parameters.map(argument).collect::<Vec<_>>().join(", ");
            let what = format!("{}({arguments})", self.code.function_of(frame).unwrap_or_default());
            let describe = || frame.image()?.function_at(frame.pc).map(Arc::new);
            match exit.zip(self.functions.entry(frame.pc).or_insert_with(describe).clone()) {
                Some((exit, function)) => {
                    self.open(what, exit, Callee::Function(function), execution)
                }
                None => self.add(execution.tick(), what, None),
            }
        }
    }

    /// Whether no jump of the function's own leads to the site, so that each arrival is a new call.
    fn starts_afresh(&self, site: &Site, execution: &mut dyn Execution) -> bool {
        let Some((symbol, _)) = self.code.symbol_at(site.address) else { return true };
        let rest = site.address..symbol.address.saturating_add(symbol.size);
        let instructions = crate::instruction::sweep(self.code, execution, rest, usize::MAX);
        !instructions.into_iter().any(|instruction| {
            let summary = instruction.summary(self.code, execution);
            let is_call = crate::instruction::flow(self.code, execution, instruction.address)
                != crate::instruction::Flow::Other;
            let loops = |next: Option<u64>| {
                next.is_some_and(|next| (symbol.address..=site.address).contains(&next))
            };
            !is_call
                && summary
                    .is_some_and(|it| instruction.successors(&it, self.code).into_iter().any(loops))
        })
    }

    fn note_visit(
        &mut self,
        placement: &'a Placement,
        shown: Option<&Expression>,
        execution: &mut dyn Execution,
    ) {
        let Some(site) = self.site_here(placement, execution) else { return };
        let scope = &mut FrameScope::new(self.code, execution).in_frame(site.unentered);
        let value = shown.map(|expression| match expression.evaluate(scope) {
            Ok(value) => scope.tree(&value, Radix::Natural).to_string(),
            Err(error) => format!("<{}>", error.message),
        });
        let place = self.place(site.address);
        self.add(execution.tick(), place, value);
    }

    /// Gives the earlier value, and follows the pointers that lead to it.
    fn resample(&mut self, watched: &Watched, execution: &mut dyn Execution) -> Option<Sample> {
        if !watched.is_fixed() {
            self.triggers.watches = watched.present_memory(self.code, execution);
        }
        self.sample.replace(watched.sample(self.code, execution))
    }

    /// The row's tick is that of the instruction that wrote.
    fn note_write(&mut self, watched: &Watched, stop: &Stop, execution: &mut dyn Execution) {
        let (before, code) = (self.resample(watched, execution), self.code);
        let is_written = if watched.is_fixed() {
            !matches!(stop, Stop::Breakpoint { .. })
        } else {
            before.is_some() && before != self.sample
        };
        if is_written
            && watched.is_in_reach_of(execution.last_actor())
            && watched.condition_holds(code, execution)
            && watched.lifetime.as_ref().is_none_or(|lifetime| !lifetime.is_over(code, execution))
        {
            let value = self
                .sample
                .as_ref()
                .map(|it| watched.show(it, &mut FrameScope::new(code, execution)));
            let writer = self.place(execution.pc().wrapping_sub(1));
            self.add(Tick(execution.tick().0 - 1), writer, value);
        }
    }

    /// Such as `push at machine.c:14`.
    fn place(&mut self, address: u64) -> String {
        let describe = || {
            let symbol = self.code.symbol_at(address);
            let function = symbol.map(|(symbol, _)| symbol.display_name().into_owned());
            let mut place = function.unwrap_or_else(|| format!("{address:#x}"));
            place.extend(self.code.place_at(address).map(|line| format!(" at {line}")));
            place
        };
        self.places.entry(address).or_insert_with(describe).clone()
    }
}
