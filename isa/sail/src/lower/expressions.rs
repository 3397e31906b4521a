//! Lowers expressions, in the order that Sail evaluates them.

use strata_base::Span;

use super::Lowerer;
use super::patterns::Attempt;
use crate::error::{Result, fail};
use crate::ir::{Constant, Failure, Handler, Instruction, Label, Local, Operand, Primitive};
use crate::tree::{Case, Node, NodeKind, Pat, Place, Root};
use crate::types::Var;

/// What becomes of a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Destination {
    Discard,
    Into(Local),
    Return,
}

/// A match with fewer constant cases than this tests them in turn.
const SMALLEST_SWITCH: usize = 4;

impl Lowerer<'_, '_> {
    /// The result never changes afterwards, even when it is that of a mutable variable.
    fn operand(&mut self, node: &Node) -> Result<Operand> {
        let span = node.span;
        Ok(match &node.kind {
            NodeKind::Constant(constant) => self.constant(constant.clone()),
            NodeKind::Global(id) => Operand::Global(*id),
            NodeKind::Variable(var) if self.source.variables[var.0].mutable => {
                Operand::Local(self.copy(self.variable(*var, span)?))
            }
            NodeKind::Variable(var) => self.variable(*var, span)?,
            NodeKind::Size(size) => self.size(&self.holes.resolve(size), span)?,
            NodeKind::Zero(ty) => self.zero(&self.holes.resolve(ty), span)?,
            NodeKind::Config(path, ty) => {
                self.constant(self.environment.config_value(path, &self.holes.resolve(ty), span)?)
            }
            NodeKind::Late(inner) => self.operand(inner)?,
            NodeKind::Keep(var, inner) => {
                let value = self.operand(inner)?;
                self.define(*var, value);
                value
            }
            _ => {
                let to = self.local();
                self.node(node, Destination::Into(to))?;
                Operand::Local(to)
            }
        })
    }

    fn variable(&self, var: Var, span: Span) -> Result<Operand> {
        self.values[var.0].map_or_else(|| fail(span, "this variable has no value here"), Ok)
    }

    fn operands(&mut self, nodes: &[Node]) -> Result<Box<[Operand]>> {
        let mut operands = vec![Operand::Local(Local(0)); nodes.len()];
        let late = |node: &Node| matches!(node.kind, NodeKind::Late(_));
        let prompt = nodes.iter().enumerate().filter(|(_, node)| !late(node));
        for (index, node) in
            prompt.chain(nodes.iter().enumerate().rev().filter(|(_, node)| late(node)))
        {
            operands[index] = self.operand(node)?;
        }
        Ok(operands.into())
    }

    pub(super) fn node(&mut self, node: &Node, destination: Destination) -> Result<()> {
        let outer = std::mem::replace(&mut self.span, node.span);
        self.dispatch(node, destination)?;
        self.span = outer;
        Ok(())
    }

    fn dispatch(&mut self, node: &Node, destination: Destination) -> Result<()> {
        match &node.kind {
            &NodeKind::Register(register) => {
                self.produce(destination, false, |to| Instruction::Read {
                    to,
                    register,
                    index: None,
                });
            }
            &NodeKind::Element(register, ref index) => {
                let index = Some(self.operand(index)?);
                self.produce(destination, false, |to| Instruction::Read { to, register, index });
            }
            &NodeKind::Primitive(primitive, ref arguments) => {
                let arguments = self.operands(arguments)?;
                let stop = !matches!(primitive, Primitive::Tuple | Primitive::Field(_));
                self.produce(destination, stop, |to| Instruction::Primitive {
                    to,
                    primitive,
                    arguments,
                });
            }
            &NodeKind::Call(function, ref arguments) => {
                let arguments = self.operands(arguments)?;
                self.produce(destination, true, |to| Instruction::Call {
                    to,
                    function,
                    arguments,
                    otherwise: None,
                });
            }
            NodeKind::If(parts) => self.conditional(parts, destination)?,
            NodeKind::Match(value, cases) => self.matching(value, cases, destination)?,
            NodeKind::Try(body, cases) => self.attempt(body, cases, destination)?,
            NodeKind::Block(nodes) => {
                let depth = self.scope.len();
                for (index, node) in nodes.iter().enumerate() {
                    self.node(
                        node,
                        if index + 1 == nodes.len() { destination } else { Destination::Discard },
                    )?;
                }
                self.leave_scope(depth);
            }
            NodeKind::Return(value) => self.node(value, Destination::Return)?,
            NodeKind::Fail(failure, value) => {
                let value = self.operand(value)?;
                self.emit_at(Instruction::Fail(*failure, value), node.span, true);
            }
            _ => {
                let (value, stop) = match self.statement(node)? {
                    true => (self.constant(Constant::Unit), false),
                    false => (self.operand(node)?, true),
                };
                self.deliver(value, destination, stop);
            }
        }
        Ok(())
    }

    /// Lowers a node that has only an effect; false if it is of another kind.
    fn statement(&mut self, node: &Node) -> Result<bool> {
        match &node.kind {
            NodeKind::Assign(place, value) => self.assign(place, value)?,
            NodeKind::Let(pattern, value) => self.binding(pattern, value)?,
            NodeKind::While(condition, body) => {
                let (start, end) = (self.label(), self.label());
                self.place(start);
                self.jump_if(condition, false, end)?;
                self.branch(body, Destination::Discard)?;
                self.emit(Instruction::Jump(start));
                self.place(end);
            }
            NodeKind::Repeat(body, condition) => {
                let (start, end) = (self.label(), self.label());
                self.place(start);
                self.branch(body, Destination::Discard)?;
                self.jump_if(condition, true, end)?;
                self.emit(Instruction::Jump(start));
                self.place(end);
            }
            NodeKind::Foreach { variable, from_to_by, descending, body } => {
                self.foreach(*variable, from_to_by, *descending, body)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn produce(
        &mut self,
        destination: Destination,
        stop: bool,
        instruction: impl FnOnce(Local) -> Instruction,
    ) {
        let to = if let Destination::Into(to) = destination { to } else { self.local() };
        self.emit_at(instruction(to), self.span, stop);
        if destination == Destination::Return {
            self.deliver(Operand::Local(to), destination, !stop);
        }
    }

    fn deliver(&mut self, from: Operand, destination: Destination, stop: bool) {
        match destination {
            Destination::Discard => {}
            Destination::Into(to) => self.emit(Instruction::Move { to, from }),
            Destination::Return => self.emit_at(Instruction::Return(from), self.span, stop),
        }
    }

    fn stopped_since(&self, start: usize) -> bool {
        self.out.places[start..].iter().rev().any(|place| place.stop)
    }

    /// Code that may not run, so nothing that it defines outlives it.
    fn branch(&mut self, node: &Node, destination: Destination) -> Result<()> {
        let depth = self.scope.len();
        self.node(node, destination)?;
        self.leave_scope(depth);
        Ok(())
    }

    /// Jumps when the condition equals `when`. `&` and `|` become jumps, with no value between.
    pub(super) fn jump_if(&mut self, condition: &Node, when: bool, target: Label) -> Result<()> {
        if let Some(truth) = condition.truth() {
            if truth == when {
                self.emit(Instruction::Jump(target));
            }
            return Ok(());
        }
        if let NodeKind::If(parts) = &condition.kind
            && let [left, then, otherwise] = &**parts
            && let Some((decisive, right)) = match (then.truth(), otherwise.truth()) {
                (Some(true), _) => Some((true, otherwise)),
                (_, Some(false)) => Some((false, then)),
                _ => None,
            }
        {
            let (skip, depth) = (self.label(), self.scope.len());
            self.jump_if(left, decisive, if decisive == when { target } else { skip })?;
            self.jump_if(right, when, target)?;
            self.leave_scope(depth);
            self.place(skip);
            return Ok(());
        }
        let start = self.out.code.len();
        let branch = Instruction::Branch { condition: self.operand(condition)?, when, target };
        self.emit_at(branch, condition.span, !self.stopped_since(start));
        Ok(())
    }

    fn conditional(
        &mut self,
        [condition, then, otherwise]: &[Node; 3],
        destination: Destination,
    ) -> Result<()> {
        let (second, end) = (self.label(), self.label());
        self.jump_if(condition, false, second)?;
        self.branch(then, destination)?;
        let empty = destination == Destination::Discard && otherwise.as_constant().is_some();
        if destination != Destination::Return && !empty {
            self.emit(Instruction::Jump(end));
        }
        self.place(second);
        self.branch(otherwise, destination)?;
        self.place(end);
        Ok(())
    }

    fn matching(
        &mut self,
        scrutinee: &Node,
        cases: &[Case],
        destination: Destination,
    ) -> Result<()> {
        let start = self.out.code.len();
        let value = self.operand(scrutinee)?;
        if !self.stopped_since(start) {
            let to = self.local();
            self.emit_at(Instruction::Move { to, from: value }, scrutinee.span, true);
        }
        self.cases(value, cases, destination, Failure::NoMatch)
    }

    /// An exception that no case matches is thrown again.
    fn attempt(&mut self, body: &Node, cases: &[Case], destination: Destination) -> Result<()> {
        let (start, exception, target, end) =
            (self.out.code.len() as u32, self.local(), self.label(), self.label());
        self.branch(body, destination)?;
        let covers = start..self.out.code.len() as u32;
        self.out.handlers.push(Handler { covers, exception, target });
        if destination != Destination::Return {
            self.emit(Instruction::Jump(end));
        }
        self.place(target);
        self.cases(Operand::Local(exception), cases, destination, Failure::Throw)?;
        self.place(end);
        Ok(())
    }

    fn cases(
        &mut self,
        value: Operand,
        cases: &[Case],
        destination: Destination,
        unmatched: Failure,
    ) -> Result<()> {
        let end = self.label();
        let leave = |lowerer: &mut Self| {
            if destination != Destination::Return {
                lowerer.emit(Instruction::Jump(end));
            }
        };
        let (switched, rest) = self.switch(value, cases);
        for (case, label) in cases.iter().zip(&switched) {
            self.place(*label);
            self.branch(&case.body, destination)?;
            leave(self);
        }
        self.place(rest);
        let mut can_fail = true;
        for case in &cases[switched.len()..] {
            let (mut attempt, depth) = (Attempt::new(self.label()), self.scope.len());
            self.pattern(&case.pattern, value, &mut attempt)?;
            self.guards(&case.guards, &mut attempt)?;
            self.node(&case.body, destination)?;
            self.leave_scope(depth);
            leave(self);
            can_fail = self.give_up(attempt);
            if !can_fail {
                break;
            }
        }
        if can_fail {
            self.emit(Instruction::Fail(unmatched, value));
        }
        self.place(end);
        Ok(())
    }

    /// Dispatches on the leading cases that are plain integers. Gives their labels, and that of the rest.
    fn switch(&mut self, on: Operand, cases: &[Case]) -> (Vec<Label>, Label) {
        let key = |case: &Case| match &case.pattern {
            Pat::Constant(Constant::Int(value)) if case.guards.is_empty() => {
                i64::try_from(value).ok()
            }
            _ => None,
        };
        let (keys, otherwise) = (cases.iter().map_while(key).collect::<Vec<_>>(), self.label());
        if keys.len() < SMALLEST_SWITCH {
            return (Vec::new(), otherwise);
        }
        let labels: Vec<Label> = keys.iter().map(|_| self.label()).collect();
        self.emit(Instruction::Switch {
            on,
            cases: keys.into_iter().zip(labels.clone()).collect(),
            otherwise,
        });
        (labels, otherwise)
    }

    fn binding(&mut self, pattern: &Pat, value: &Node) -> Result<()> {
        let start = self.out.code.len();
        let mut value = self.operand(value)?;
        if !self.stopped_since(start) {
            let to = self.local();
            self.emit_at(Instruction::Move { to, from: value }, self.span, true);
            value = Operand::Local(to);
        }
        let (mut attempt, end) = (Attempt::new(self.label()), self.label());
        self.pattern(pattern, value, &mut attempt)?;
        if attempt.can_fail() {
            self.emit(Instruction::Jump(end));
            self.give_up(attempt);
            self.emit(Instruction::Fail(Failure::NoMatch, value));
        }
        self.place(end);
        Ok(())
    }

    fn foreach(
        &mut self,
        variable: Var,
        from_to_by: &[Node; 3],
        descending: bool,
        body: &Node,
    ) -> Result<()> {
        let bounds = self.operands(from_to_by)?;
        let (to, depth) = (self.copy(bounds[0]), self.scope.len());
        let counter = Operand::Local(to);
        self.define(variable, counter);
        let (start, end) = (self.label(), self.label());
        let (beyond, step) = if descending {
            (Primitive::Less, Primitive::Subtract)
        } else {
            (Primitive::Greater, Primitive::Add)
        };
        self.place(start);
        let condition = self.compute(beyond, &[counter, bounds[1]]);
        let header = from_to_by[0].span.to(from_to_by[1].span);
        self.emit_at(Instruction::Branch { condition, when: true, target: end }, header, true);
        self.node(body, Destination::Discard)?;
        self.emit(Instruction::Primitive {
            to,
            primitive: step,
            arguments: [counter, bounds[2]].into(),
        });
        self.emit(Instruction::Jump(start));
        self.place(end);
        self.leave_scope(depth);
        Ok(())
    }

    /// Reads down to the part, then rebuilds each level on the way back up.
    fn assign(&mut self, place: &Place, value: &Node) -> Result<()> {
        let indices = place
            .steps
            .iter()
            .map(|step| self.operands(&step.indices))
            .collect::<Result<Vec<_>>>()?;
        let mut from = self.operand(value)?;
        let mut steps: Vec<_> = place.steps.iter().zip(&indices).collect();
        let by_element = matches!(place.root, Root::Register { is_vector: true, .. })
            && steps.first().is_some_and(|(step, _)| step.read == Primitive::Index);
        let index = by_element.then(|| steps.remove(0).1[0]);
        let mut wholes = Vec::new();
        for depth in 0..steps.len() {
            wholes.push(match (depth.checked_sub(1), place.root) {
                (Some(up), _) => {
                    self.compute(steps[up].0.read, &[&[wholes[up]][..], steps[up].1].concat())
                }
                (None, Root::Variable(var)) => self.variable(var, self.span)?,
                (None, Root::Register { register, .. }) => {
                    let to = self.local();
                    self.emit(Instruction::Read { to, register, index });
                    Operand::Local(to)
                }
            });
        }
        for ((step, indices), whole) in steps.into_iter().zip(wholes).rev() {
            from = self.compute(step.update, &[&[whole][..], indices, &[from]].concat());
        }
        let write = match place.root {
            Root::Register { register, .. } => Instruction::Write { register, index, from },
            Root::Variable(var) => match self.variable(var, self.span)? {
                Operand::Local(to) => Instruction::Move { to, from },
                _ => return fail(self.span, "this variable cannot be assigned"),
            },
        };
        self.emit_at(write, self.span, true);
        Ok(())
    }
}
