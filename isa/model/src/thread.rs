//! The evaluator: a stack machine over the core IR that can stop before any instruction.
//!
//! An instruction that needs to know a symbolic condition changes nothing and reports it. The
//! caller then assumes the condition or its negation, perhaps in a clone, and runs it again.

use crate::error::{Fault, SailError};
use crate::hart::Home;
use crate::model::Target;
use crate::{Hart, Host, Model, Value, primitive};
use smallvec::SmallVec;
use strata_base::Span;
use strata_sail::ir::{
    Clause, Failure, Filter, FunctionId, GlobalId, Instruction, Label, Local, Operand, Primitive,
};
use strata_term::{Op, Term};

/// Far above what a model needs, so that a mistaken one ends with a message.
const DEEPEST_CALL: usize = 2000;
const MOST_LOOPS_AND_CALLS: u32 = 50_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Running,
    Done(Value),
    /// Nothing can happen until this condition, or its negation, is assumed.
    Branch(Term),
}

/// A call in progress. While its callee runs, `next` stays on the call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Activation {
    pub function: FunctionId,
    pub clause: u32,
    pub next: u32,
    pub base: u32,
}

impl Activation {
    pub fn clause<'m>(&self, model: &'m Model) -> &'m Clause {
        &model.program.functions[self.function.index()].clauses[self.clause as usize]
    }

    pub fn span(&self, model: &Model) -> Span {
        let clause = self.clause(model);
        clause.places.get(self.next as usize).map_or(clause.span, |place| place.span)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Thread {
    pub stack: Vec<Activation>,
    pub locals: Vec<Value>,
    /// Conditions assumed so far, none of them a conjunction.
    pub facts: Vec<Term>,
    /// The instruction being summarised, if any.
    pub instruction: Option<Term>,
    pub is_tracing: bool,
    /// Whether the trace is of a fault.
    pub is_faulting: bool,
    /// What the host of a trace has settled. It holds on every path.
    given: Vec<Term>,
    work: u32,
}

/// The things that an instruction can reach outside its thread.
pub(crate) struct World<'a> {
    pub model: &'a Model,
    pub hart: &'a mut Hart,
    pub host: &'a mut dyn Host,
}

enum Flow {
    Next,
    Jump(Label),
    /// The stack has changed.
    Switched,
    Done(Value),
}

impl Thread {
    pub fn start(
        model: &Model,
        function: FunctionId,
        arguments: &[Value],
    ) -> Result<Self, SailError> {
        let mut thread = Self {
            locals: Vec::with_capacity(256),
            stack: Vec::with_capacity(16),
            ..Self::default()
        };
        thread.locals.extend_from_slice(arguments);
        let definition = &model.program.functions[function.index()];
        if arguments.len() != definition.arity as usize || !thread.enter(model, function, 0, 0) {
            let message = format!("no clause of `{}` matches its arguments", definition.name);
            return Err(SailError::Failed(model.sources().error(definition.span, message)));
        }
        Ok(thread)
    }

    pub fn assume(&mut self, condition: Term) {
        match (condition.op(), condition.args()) {
            (Op::And, both) => both.iter().for_each(|&part| self.assume(part)),
            (Op::Not, [inner]) if inner.op() == Op::Or => {
                inner.args().iter().for_each(|part| self.assume(part.not()))
            }
            _ if condition == Term::TRUE || self.facts.contains(&condition) => {}
            _ => self.facts.push(condition),
        }
    }

    /// Whether the facts settle a condition, by its connectives alone.
    fn settled(&self, condition: Term, depth: u32) -> Option<bool> {
        let direct = || {
            let mut facts = self.facts.iter().chain(&self.given);
            facts.find(|fact| **fact == condition || fact.is_complement_of(condition))
        };
        if let Some(known) = condition.as_bool().or_else(|| direct().map(|fact| *fact == condition))
        {
            return Some(known);
        }
        let part = |term| self.settled(term, depth.checked_sub(1)?);
        match (condition.op(), condition.args()) {
            (Op::Not, &[inner]) => self.settled(inner, depth).map(|known| !known),
            (op @ (Op::And | Op::Or), &[a, b]) => {
                let (decisive, a, b) = (Some(op == Op::Or), part(a), part(b));
                if a == decisive || b == decisive { decisive } else { a.and(b) }
            }
            _ => None,
        }
    }

    fn decide(&self, condition: Term) -> Result<bool, Fault> {
        /// A condition that is nested more deeply is a fact of its own.
        const DEPTH: u32 = 8;
        self.settled(condition, DEPTH).ok_or(Fault::Undecided(condition))
    }

    /// Runs to the end, or for one instruction.
    pub fn run(&mut self, world: &mut World, single: bool) -> Result<Progress, SailError> {
        let model = world.model;
        while let Some(&top) = self.stack.last() {
            let (code, base, depth) =
                (&top.clause(model).code, top.base as usize, self.stack.len() - 1);
            loop {
                let at = self.stack[depth].next;
                let flow = match code.get(at as usize) {
                    Some(instruction) => self.execute(world, instruction, base),
                    None => Err(Fault::Failed("the function ends without a result".into())),
                };
                match flow {
                    Ok(Flow::Next) => self.stack[depth].next = at + 1,
                    Ok(Flow::Jump(label)) => self.stack[depth].next = label.0,
                    Ok(Flow::Switched) if !single => break,
                    Ok(Flow::Switched) => {}
                    Ok(Flow::Done(value)) => return Ok(Progress::Done(value)),
                    Err(Fault::Undecided(condition)) => match world.host.settle(condition) {
                        Some(holds) => {
                            self.given.push(if holds { condition } else { condition.not() });
                            continue;
                        }
                        None => return Ok(Progress::Branch(condition)),
                    },
                    Err(fault) => return Err(self.place(model, fault)),
                }
                if single {
                    return Ok(Progress::Running);
                }
            }
        }
        Ok(Progress::Done(Value::Unit))
    }

    /// Blames the innermost place outside the library, which is what the model's author can mend.
    pub fn place(&self, model: &Model, fault: Fault) -> SailError {
        let spans = || self.stack.iter().rev().map(|activation| activation.span(model));
        let span = spans()
            .find(|span| !model.is_library(span.file))
            .or(spans().next())
            .unwrap_or_default();
        let at = |message| model.sources().error(span, message);
        match fault {
            Fault::Host => SailError::Host,
            Fault::Failed(message) => SailError::Failed(at(message)),
            Fault::Symbolic(what) => {
                SailError::Symbolic(at(format!("{what} depends on an unknown value")))
            }
            Fault::Undecided(condition) => {
                SailError::Symbolic(at(format!("the model branches on {condition}")))
            }
        }
    }

    #[inline(always)]
    fn operand<'a>(&'a self, model: &'a Model, base: usize, operand: Operand) -> &'a Value {
        match operand {
            Operand::Local(local) => &self.locals[base + local.index()],
            Operand::Constant(constant) => &model.constants[constant.index()],
            Operand::Global(global) => &model.lets[global.index()],
        }
    }

    /// The side of a choice that the facts select.
    #[inline]
    fn chosen<'a>(&self, mut value: &'a Value) -> Result<&'a Value, Fault> {
        while let Value::Choice(choice) = value {
            value = if self.decide(choice.0)? { &choice.1 } else { &choice.2 };
        }
        Ok(value)
    }

    #[inline]
    fn truth(&self, value: &Value) -> Result<bool, Fault> {
        match self.chosen(value)? {
            Value::Bool(known) => Ok(*known),
            Value::SymbolicBool(condition) => self.decide(*condition),
            _ => Err(Fault::Failed("a condition is not a bool".into())),
        }
    }

    #[inline]
    fn execute(
        &mut self,
        world: &mut World,
        instruction: &Instruction,
        base: usize,
    ) -> Result<Flow, Fault> {
        let model = world.model;
        let operand = |operand: &Operand| self.operand(model, base, *operand);
        let (to, value): (&Local, Value) = match instruction {
            Instruction::Move { to, from } => {
                (to, self.operand(model, base, *from).clone_quickly())
            }
            Instruction::Primitive { to, primitive, arguments } => {
                let mut first = [&Value::Unit; 3];
                for (value, &argument) in first.iter_mut().zip(arguments) {
                    *value = self.operand(model, base, argument);
                }
                match primitive::apply_quickly(*primitive, first[0], first[1], first[2]) {
                    Some(value) => (to, value),
                    None => (to, self.apply(world, *primitive, arguments, base)?),
                }
            }
            Instruction::Branch { condition, when, target } => {
                return if self.truth(operand(condition))? == *when {
                    self.jump(*target)
                } else {
                    Ok(Flow::Next)
                };
            }
            Instruction::Jump(target) => return self.jump(*target),
            Instruction::Switch { on, cases, otherwise } => {
                return Ok(Flow::Jump(self.switch(operand(on), cases)?.unwrap_or(*otherwise)));
            }
            Instruction::Call { to, function, arguments, otherwise } => {
                match self.target(model, *function) {
                    Target::Sail(callee) => {
                        return self.call(model, callee, arguments, *otherwise, base);
                    }
                    Target::Extern(callee) => (
                        to,
                        callee.call(
                            &model.access_tags,
                            world.host,
                            (self.instruction, self.is_tracing),
                            &self.resolved(model, arguments, base)?,
                        )?,
                    ),
                    Target::Ignored => (to, Value::Unit),
                    Target::Missing => {
                        let name = &model.program.functions[function.index()].name;
                        return Err(Fault::Failed(format!(
                            "`{name}` has no body, and the binding gives it none"
                        )));
                    }
                }
            }
            Instruction::Read { to, register, index } => {
                (to, self.read(world, *register, index.as_ref().map(operand))?)
            }
            Instruction::Write { register, index, from } => {
                self.write(world, *register, index.as_ref().map(operand), operand(from))?;
                return Ok(Flow::Next);
            }
            Instruction::Return(result) => {
                return Ok(self.finish(model, operand(result).clone_quickly()));
            }
            Instruction::NextClause => return self.next_clause(model),
            Instruction::Fail(Failure::Throw, thrown) => {
                return self.throw(model, operand(thrown).clone());
            }
            Instruction::Fail(failure, detail) => {
                return Err(failed(model, *failure, operand(detail)));
            }
        };
        self.locals[base + to.index()].assign(value);
        Ok(Flow::Next)
    }

    fn resolved<'a>(
        &'a self,
        model: &'a Model,
        arguments: &[Operand],
        base: usize,
    ) -> Result<SmallVec<[&'a Value; 6]>, Fault> {
        arguments.iter().map(|&argument| self.chosen(self.operand(model, base, argument))).collect()
    }

    #[inline(never)]
    fn apply(
        &self,
        world: &mut World,
        primitive: Primitive,
        arguments: &[Operand],
        base: usize,
    ) -> Result<Value, Fault> {
        let model = world.model;
        let arguments: SmallVec<_> = match primitive::only_stores(primitive) {
            true => arguments.iter().map(|&argument| self.operand(model, base, argument)).collect(),
            false => self.resolved(model, arguments, base)?,
        };
        if let (Primitive::Print, [Value::String(text)]) = (primitive, &*arguments) {
            world.host.print(text);
            return Ok(Value::Unit);
        }
        primitive::apply(primitive, &arguments)
    }

    fn spend(&mut self) -> Result<(), Fault> {
        self.work += 1;
        if self.work > MOST_LOOPS_AND_CALLS {
            Err(Fault::Failed("this does not seem to end".into()))
        } else {
            Ok(())
        }
    }

    #[inline]
    fn jump(&mut self, target: Label) -> Result<Flow, Fault> {
        self.spend().map(|()| Flow::Jump(target))
    }

    fn switch(&self, on: &Value, cases: &[(i64, Label)]) -> Result<Option<Label>, Fault> {
        let on = self.chosen(on)?;
        if let Value::Int(known) = on {
            return Ok(cases.iter().find(|case| case.0 == *known).map(|case| case.1));
        }
        for &(number, target) in cases {
            if self.decide(primitive::equal(on, &Value::Int(number))?)? {
                return Ok(Some(target));
            }
        }
        Ok(None)
    }

    #[inline]
    fn index_instead(
        &self,
        world: &mut World,
        register: GlobalId,
        index: Option<&Value>,
        is_write: bool,
    ) -> Result<Option<Value>, Fault> {
        let Some(index) = index.filter(|_| self.is_tracing) else { return Ok(None) };
        Ok(world.host.element(register, index, is_write)?.map(|it| Value::Int(it.into())))
    }

    fn read(
        &self,
        world: &mut World,
        register: GlobalId,
        index: Option<&Value>,
    ) -> Result<Value, Fault> {
        let index = index.map(|index| self.chosen(index)).transpose()?;
        let instead = self.index_instead(world, register, index, false)?;
        let index = instead.as_ref().or(index);
        if let Some(unknown @ Value::SymbolicInt(_)) = index {
            return primitive::apply(
                Primitive::Index,
                &[&self.read(world, register, None)?, unknown],
            );
        }
        let element = index.map(Value::size).transpose()?;
        let mut value =
            world.hart.at(Home { register, element }).ok_or_else(no_such_element)?.clone_quickly();
        world.host.register_read(register, element, &mut value);
        Ok(value)
    }

    fn write(
        &self,
        world: &mut World,
        register: GlobalId,
        index: Option<&Value>,
        new: &Value,
    ) -> Result<(), Fault> {
        let index = index.map(|index| self.chosen(index)).transpose()?;
        let instead = self.index_instead(world, register, index, true)?;
        let index = instead.as_ref().or(index);
        if let Some(unknown @ Value::SymbolicInt(_)) = index {
            let whole = primitive::apply(
                Primitive::UpdateIndex,
                &[world.hart.register(register), unknown, new],
            )?;
            return self.write(world, register, None, &whole);
        }
        let (element, new) = (index.map(Value::size).transpose()?, self.chosen(new)?);
        let old = world.hart.at_mut(Home { register, element }).ok_or_else(no_such_element)?;
        if let (Some(old), Some(new)) = (old.width(), new.width())
            && old != new
        {
            return Err(Fault::Failed(format!(
                "bits({new}) is written to a register of bits({old})"
            )));
        }
        *old = new.clone();
        world.host.register_written(register, element);
        Ok(())
    }

    /// The last replacement that is not already running, so that a replacement can call its original.
    #[inline]
    fn target(&self, model: &Model, function: FunctionId) -> Target {
        let [original, replaced, in_summary, in_trace, in_fault] = model.targets[function.index()];
        let in_trace = if self.is_faulting { in_fault } else { in_trace };
        let in_summary = if self.is_tracing { in_trace } else { in_summary };
        let is_free =
            |target| !self.stack.iter().any(|active| Target::Sail(active.function) == target);
        if self.instruction.is_some() && in_summary != replaced && is_free(in_summary) {
            in_summary
        } else if replaced == original || is_free(replaced) {
            replaced
        } else {
            original
        }
    }

    fn call(
        &mut self,
        model: &Model,
        callee: FunctionId,
        arguments: &[Operand],
        otherwise: Option<Label>,
        base: usize,
    ) -> Result<Flow, Fault> {
        self.spend()?;
        if self.stack.len() >= DEEPEST_CALL {
            return Err(Fault::Failed(format!("calls are nested over {DEEPEST_CALL} deep")));
        }
        let callee_base = self.locals.len();
        for &argument in arguments {
            let value = self.operand(model, base, argument).clone_quickly();
            self.locals.push(value);
        }
        if self.enter(model, callee, 0, callee_base) {
            return Ok(Flow::Switched);
        }
        self.unmatched(model, callee, callee_base, otherwise)
    }

    /// Starts the first clause from `first` that can match the arguments at `base`.
    fn enter(&mut self, model: &Model, function: FunctionId, first: u32, base: usize) -> bool {
        let filters = &model.filters[function.index()][first as usize..];
        let argument = self.locals.get(base).unwrap_or(&Value::Unit);
        let found = match (argument, argument.tag()) {
            (_, Some(tag)) => filters
                .iter()
                .position(|filter| !matches!(filter, Filter::Tag(other) if *other != tag)),
            (&Value::Bits { value, .. }, _) => {
                filters.iter().position(|filter| admits(filter, value, value))
            }
            (Value::SymbolicBits(term), _) => filters
                .iter()
                .position(|filter| admits(filter, term.minimum() as u64, term.maximum() as u64)),
            _ => (!filters.is_empty()).then_some(0),
        };
        let Some(offset) = found else { return false };
        let activation =
            Activation { function, clause: first + offset as u32, next: 0, base: base as u32 };
        let length = self.locals.len().max(base + activation.clause(model).locals as usize);
        self.locals.resize_with(length, Value::default);
        self.stack.push(activation);
        true
    }

    fn next_clause(&mut self, model: &Model) -> Result<Flow, Fault> {
        let Some(Activation { function, clause, base, .. }) = self.stack.pop() else {
            return Ok(Flow::Switched);
        };
        self.locals.truncate((base + model.program.functions[function.index()].arity) as usize);
        if self.enter(model, function, clause + 1, base as usize) {
            return Ok(Flow::Switched);
        }
        let otherwise = match self
            .stack
            .last()
            .map(|caller| &caller.clause(model).code[caller.next as usize])
        {
            Some(Instruction::Call { otherwise, .. }) => *otherwise,
            _ => None,
        };
        self.unmatched(model, function, base as usize, otherwise)
    }

    fn unmatched(
        &mut self,
        model: &Model,
        callee: FunctionId,
        base: usize,
        otherwise: Option<Label>,
    ) -> Result<Flow, Fault> {
        let (Some(label), Some(caller)) = (otherwise, self.stack.last_mut()) else {
            let arguments: Vec<_> =
                self.locals.drain(base..).map(|argument| model.show(&argument)).collect();
            let name = &model.program.functions[callee.index()].name;
            return Err(Fault::Failed(format!(
                "no clause of `{name}` matches ({})",
                arguments.join(", ")
            )));
        };
        caller.next = label.0;
        self.locals.truncate(base);
        Ok(Flow::Switched)
    }

    fn throw(&mut self, model: &Model, thrown: Value) -> Result<Flow, Fault> {
        let catches = |(depth, active): (usize, &Activation)| {
            let handler = active
                .clause(model)
                .handlers
                .iter()
                .find(|handler| handler.covers.contains(&active.next));
            handler.map(|handler| (depth, *active, handler))
        };
        let Some((depth, active, handler)) = self.stack.iter().enumerate().rev().find_map(catches)
        else {
            return Err(failed(model, Failure::Throw, &thrown));
        };
        self.stack.truncate(depth + 1);
        self.stack[depth].next = handler.target.0;
        self.locals.truncate((active.base + active.clause(model).locals) as usize);
        self.locals[(active.base + handler.exception.0) as usize] = thrown;
        Ok(Flow::Switched)
    }

    fn finish(&mut self, model: &Model, result: Value) -> Flow {
        let base = self.stack.pop().map_or(0, |callee| callee.base);
        Value::drop_from(&mut self.locals, base as usize);
        let Some(caller) = self.stack.last_mut() else { return Flow::Done(result) };
        if let Instruction::Call { to, .. } = caller.clause(model).code[caller.next as usize] {
            self.locals[(caller.base + to.0) as usize].assign(result);
        }
        caller.next += 1;
        Flow::Switched
    }
}

/// Whether a filter lets through some value that has all of `certain` and only bits of `possible`.
#[inline]
fn admits(filter: &Filter, certain: u64, possible: u64) -> bool {
    !matches!(*filter, Filter::Bits { mask, value } if (certain & mask & !value) | (value & !possible) != 0)
}

fn no_such_element() -> Fault {
    Fault::Failed("the register has no such element".into())
}

#[cold]
fn failed(model: &Model, failure: Failure, detail: &Value) -> Fault {
    let what = match failure {
        Failure::Assertion => "an assertion of the model failed",
        Failure::Throw => "the model threw",
        Failure::Exit => "the model called exit",
        Failure::NoMatch => "no pattern matches",
    };
    Fault::Failed(if *detail == Value::Unit {
        what.into()
    } else {
        format!("{what}: {}", model.show(detail))
    })
}
