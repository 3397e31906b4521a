//! Why a tick traps: the check that failed, and what the trap did to the hart.
//!
//! The tick runs one IR instruction at a time. The binding's `[checks]` names the calls and
//! constructors with which its model starts a trap; the first of them to run is the failure, and the
//! last branch taken in the same call is its condition.

use crate::thread::{Progress, Thread, World};
use crate::{
    AccessKind, Excerpt, Hart, Host, HostStop, Model, Request, SailError, SlotKind, Value,
    error::Fault,
};
use std::fmt;
use strata_base::Span;
use strata_sail::ir::{GlobalId, Instruction, Operand, Primitive};
use strata_term::Term;

/// A condition further than this above its failure is not shown with it.
const MOST_LINES: usize = 8;
/// Longer values, such as whole tables, are left out.
const LONGEST_VALUE: usize = 48;

#[derive(Clone, Debug, serde::Serialize)]
pub struct TrapReport {
    /// Such as `load page fault`.
    pub trap: String,
    pub pc: String,
    /// What goes to `mtval` or `stval`.
    pub value: String,
    /// `None` if the binding's `[checks]` does not cover this trap.
    pub check: Option<FailedCheck>,
    /// The address and value of each page-table entry that was read for the access that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub walk: Vec<(u64, u64)>,
    pub changed: Vec<Change>,
    pub unchanged: Vec<String>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct FailedCheck {
    /// Such as `PMP`.
    pub kind: String,
    /// In the model's own words, if it has any.
    pub reason: Option<String>,
    pub function: String,
    #[serde(flatten)]
    pub source: Excerpt,
    pub variables: Vec<(String, String)>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Change {
    pub name: String,
    /// `None` for memory, and for a register too large to show.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Model {
    /// Runs one tick, and explains it if it traps.
    pub fn explain_trap(
        &self,
        hart: &mut Hart,
        host: &mut dyn Host,
    ) -> Result<Option<TrapReport>, SailError> {
        let before = hart.clone();
        let mut witness = Witness { host, trap: None, stores: Vec::new(), walk: Vec::new() };
        let mut thread = Thread::start(self, self.step_function, &[])?;
        let mut detective = Detective { model: self, branches: Vec::new(), found: None };
        loop {
            if witness.trap.is_none() && detective.found.is_none() {
                detective.inspect(&thread);
            }
            match thread.run(&mut World { model: self, hart, host: &mut witness }, true) {
                Ok(Progress::Running) => {}
                Ok(Progress::Done(_)) => break,
                Ok(Progress::Branch(condition)) => {
                    return Err(thread.place(self, Fault::Undecided(condition)));
                }
                Err(SailError::Host) if witness.trap.is_some() => break,
                Err(error) => return Err(error),
            }
        }
        let Some((cause, value)) = witness.trap else { return Ok(None) };
        let mut changed = self.changes(&before, hart);
        let unchanged = self.untouched(&before, hart, witness.stores.is_empty());
        changed.append(&mut witness.stores);
        let (pc, value) = (hex(before.term(self.pc())), hex(value));
        Ok(Some(TrapReport {
            trap: cause.as_u64().map_or_else(|| format!("trap {cause}"), trap_name),
            pc,
            value,
            check: detective.found,
            walk: witness.walk,
            changed,
            unchanged,
        }))
    }

    /// Counters are left out: time passes in every tick.
    fn changes(&self, before: &Hart, after: &Hart) -> Vec<Change> {
        let slots = self.slots().iter().filter(|info| info.kind != SlotKind::Counter);
        let slots =
            slots.map(|info| (info.name.clone(), before.term(info.slot), after.term(info.slot)));
        let mut changes: Vec<_> = slots.filter_map(Change::of_bits).collect();
        for (register, name) in
            self.registers().filter(|(register, _)| !self.holds_slots[register.index()])
        {
            let (old, new) = (before.register(register), after.register(register));
            if old != new {
                changes.extend(self.register_changes(register, name, old, new));
            }
        }
        changes
    }

    fn register_changes(
        &self,
        register: GlobalId,
        name: &str,
        old: &Value,
        new: &Value,
    ) -> Vec<Change> {
        let Some((old, new)) = old.as_term().zip(new.as_term()) else {
            let [before, after] = [old, new]
                .map(|value| Some(self.show(value)).filter(|text| text.len() <= LONGEST_VALUE));
            return vec![Change { name: name.into(), before, after }];
        };
        let fields = self.program.globals[register.index()].fields.iter();
        let fields = fields.filter(|(_, high, low)| low <= high && *high < old.width());
        let fields = fields.map(|(field, high, low)| {
            (format!("{name}.{field}"), old.extract(*high, *low), new.extract(*high, *low))
        });
        let changes: Vec<_> = fields.filter_map(Change::of_bits).collect();
        if changes.is_empty() {
            Change::of_bits((name.into(), old, new)).into_iter().collect()
        } else {
            changes
        }
    }

    fn untouched(&self, before: &Hart, after: &Hart, memory_is_kept: bool) -> Vec<String> {
        let kept = |wanted: &dyn Fn(&crate::SlotInfo) -> bool| {
            let mut slots = self.slots().iter().filter(|info| wanted(info)).peekable();
            slots.peek().is_some()
                && slots.all(|info| before.term(info.slot) == after.term(info.slot))
        };
        let parts = [
            ("pc", kept(&|info| info.kind == SlotKind::Pc)),
            ("every integer register", kept(&|info| matches!(info.kind, SlotKind::Integer(_)))),
            ("every float register", kept(&|info| matches!(info.kind, SlotKind::Float(_)))),
            ("every vector register", kept(&|info| info.kind.is_vector())),
            ("memory", memory_is_kept),
            ("instret (the instruction did not retire)", kept(&|info| info.name == "instret")),
        ];
        parts.into_iter().filter(|part| part.1).map(|part| part.0.into()).collect()
    }
}

impl Change {
    fn of_bits((name, old, new): (String, Term, Term)) -> Option<Self> {
        (old != new).then(|| Self { name, before: Some(hex(old)), after: Some(hex(new)) })
    }
}

fn hex(term: Term) -> String {
    term.as_constant().map_or_else(|| term.to_string(), |value| format!("{value:#x}"))
}

/// Hosts are told of traps in RISC-V's numbering, whatever the model.
pub fn trap_name(cause: u64) -> String {
    const INTERRUPT: u64 = 1 << 63;
    let name = match (cause & INTERRUPT != 0, cause & !INTERRUPT) {
        (false, 0) => "misaligned jump",
        (false, 1) => "instruction access fault",
        (false, 2) => "illegal instruction",
        (false, 3) => "breakpoint",
        (false, 4) => "misaligned load",
        (false, 5) => "load access fault",
        (false, 6) => "misaligned store",
        (false, 7) => "store access fault",
        (false, 8) => "environment call from user mode",
        (false, 9) => "environment call from supervisor mode",
        (false, 11) => "environment call from machine mode",
        (false, 12) => "instruction page fault",
        (false, 13) => "load page fault",
        (false, 15) => "store page fault",
        (true, 1) => "supervisor software interrupt",
        (true, 3) => "machine software interrupt",
        (true, 5) => "supervisor timer interrupt",
        (true, 7) => "machine timer interrupt",
        (true, 9) => "supervisor external interrupt",
        (true, 11) => "machine external interrupt",
        (false, code) => return format!("exception {code}"),
        (true, code) => return format!("interrupt {code}"),
    };
    name.into()
}

struct Detective<'a> {
    model: &'a Model,
    /// For each call in progress, the last branch that it took.
    branches: Vec<Option<Span>>,
    found: Option<FailedCheck>,
}

impl Detective<'_> {
    /// Looks at the instruction that is about to run.
    fn inspect(&mut self, thread: &Thread) {
        let (model, checks) = (self.model, &self.model.binding.checks);
        self.branches.resize(thread.stack.len(), None);
        let Some(top) = thread.stack.last() else { return };
        let Some(instruction) = top.clause(model).code.get(top.next as usize) else { return };
        let value = |operand: &Operand| match *operand {
            Operand::Local(local) => &thread.locals[(top.base + local.0) as usize],
            Operand::Constant(constant) => &model.constants[constant.index()],
            Operand::Global(global) => &model.lets[global.index()],
        };
        let marked_constant = |operand: &Operand| match operand {
            Operand::Constant(_) => self.marked_value(value(operand)),
            _ => None,
        };
        let mut reason = None;
        let kind = match instruction {
            Instruction::Branch { .. } => {
                self.branches[thread.stack.len() - 1] = Some(top.span(model));
                None
            }
            Instruction::Call { function, arguments, .. } => {
                reason = arguments.iter().find_map(|argument| value(argument).as_str());
                let called = checks.failures.get(&model.program.functions[function.index()].name);
                called.or_else(|| arguments.iter().find_map(marked_constant))
            }
            Instruction::Primitive { primitive: Primitive::Construct(tag), arguments, .. } => {
                checks
                    .failures
                    .get(&model.program.tags[tag.index()])
                    .or_else(|| arguments.iter().find_map(marked_constant))
            }
            Instruction::Primitive { primitive: Primitive::Tuple, arguments, .. } => {
                arguments.iter().find_map(marked_constant)
            }
            Instruction::Return(result) if *value(result) == Value::Bool(false) => {
                checks.tests.get(&model.program.functions[top.function.index()].name)
            }
            Instruction::Return(from) | Instruction::Move { from, .. } => marked_constant(from),
            _ => None,
        };
        self.found = kind.map(|kind| self.describe(thread, kind, reason));
    }

    fn marked_value(&self, value: &Value) -> Option<&String> {
        let own = value.tag().and_then(|tag| {
            self.model.binding.checks.failures.get(&self.model.program.tags[tag.index()])
        });
        own.or_else(|| match value {
            Value::Union(_, payload) => self.marked_value(payload),
            Value::Tuple(parts) => parts.iter().find_map(|part| self.marked_value(part)),
            _ => None,
        })
    }

    fn describe(&self, thread: &Thread, kind: &String, reason: Option<&str>) -> FailedCheck {
        let model = self.model;
        let frame = thread.stack[thread.stack.len() - 1].frame(model, thread);
        let line = |span| model.sources().position(span).line;
        let is_near = |branch: &Span| {
            branch.file == frame.span.file
                && branch.start <= frame.span.start
                && line(frame.span) - line(*branch) < MOST_LINES
        };
        let condition = self.branches.last().copied().flatten().filter(is_near);
        let source =
            Excerpt::of(model, condition.map_or(frame.span, |condition| condition.to(frame.span)));

        let subjects = &model.binding.checks.subjects;
        let words = source.text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let kind = [frame.function]
            .into_iter()
            .chain(words)
            .find_map(|word| subjects.get(word))
            .unwrap_or(kind);
        let variables =
            frame.variables.iter().map(|(name, value)| ((*name).to_owned(), model.show(value)));
        let variables = variables.filter(|(_, value)| value.len() <= LONGEST_VALUE).collect();
        FailedCheck {
            kind: kind.clone(),
            reason: reason.map(Into::into),
            function: frame.function.into(),
            source,
            variables,
        }
    }
}

/// Passes everything on, and remembers the trap and the stores.
struct Witness<'a> {
    host: &'a mut dyn Host,
    trap: Option<(Term, Term)>,
    stores: Vec<Change>,
    /// Since the latest access that succeeded.
    walk: Vec<(u64, u64)>,
}

impl Host for Witness<'_> {
    fn permits(&mut self, request: &Request) -> Result<Term, HostStop> {
        self.host.permits(request)
    }

    fn read(&mut self, request: &Request) -> Result<Term, HostStop> {
        let value = self.host.read(request)?;
        match request.kind {
            AccessKind::Walk => self.walk.extend(request.address.as_u64().zip(value.as_u64())),
            _ => self.walk.clear(),
        }
        Ok(value)
    }

    fn write(&mut self, request: &Request, value: Term) -> Result<(), HostStop> {
        let what = if request.kind == AccessKind::Walk {
            "page-table entry".into()
        } else {
            format!("{} bytes", request.size)
        };
        self.stores.push(Change {
            name: format!("{what} at {}", hex(request.address)),
            before: None,
            after: Some(hex(value)),
        });
        self.host.write(request, value)
    }

    fn trap(&mut self, cause: Term, value: Term) -> Result<(), HostStop> {
        self.trap = Some((cause, value));
        self.host.trap(cause, value)
    }

    fn random(&mut self) -> Result<u16, HostStop> {
        self.host.random()
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => write!(out, "{}: {before} -> {after}", self.name),
            (None, Some(after)) => write!(out, "{}: now {after}", self.name),
            (_, None) => out.write_str(&self.name),
        }
    }
}

impl fmt::Display for TrapReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{} at pc {}, with value {}", self.trap, self.pc, self.value)?;
        if let Some(check) = &self.check {
            let reason =
                check.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            writeln!(
                out,
                "check: {}{reason}\nin {} at {}",
                check.kind, check.function, check.source
            )?;
            let variables: Vec<_> =
                check.variables.iter().map(|(name, value)| format!("{name} = {value}")).collect();
            if !variables.is_empty() {
                writeln!(out, "with {}", variables.join(", "))?;
            }
        }
        writeln!(out, "changed:{}", if self.changed.is_empty() { " nothing" } else { "" })?;
        self.changed.iter().try_for_each(|change| writeln!(out, "  {change}"))?;
        write!(out, "unchanged: {}", self.unchanged.join(", "))
    }
}
