//! Flattens an elaborated clause into instructions. No two values share a local, except that a
//! variable is another name for the immutable local that it matched.

mod expressions;
mod patterns;
mod values;

use std::ops::Range;

use strata_base::Span;

use crate::elaborate::{Environment, Holes};
use crate::error::Result;
use crate::ir::{
    self, Constant, Filter, FunctionId, Instruction, Label, Local, Operand, Place, Primitive,
};
use crate::tree::Clause;
use crate::types::Var;
use expressions::Destination;
use patterns::Attempt;

pub struct Lowered {
    pub clause: ir::Clause,
    /// The code that runs once the patterns and guards have all passed.
    pub body: Range<usize>,
}

struct Lowerer<'e, 'a> {
    environment: &'e mut Environment<'a>,
    holes: &'e Holes,
    source: &'e Clause,
    out: ir::Clause,
    /// The position of each label, once it is placed.
    labels: Vec<u32>,
    /// Where each variable in scope is.
    values: Vec<Option<Operand>>,
    /// The variables in scope, each with its entry in `out.variables` if it has a name.
    scope: Vec<(Var, Option<usize>)>,
    /// The place of instructions that no expression of their own stands for.
    span: Span,
}

pub fn lower(environment: &mut Environment, source: &Clause, holes: &Holes) -> Result<Lowered> {
    let mut lowerer = Lowerer {
        environment,
        holes,
        source,
        out: empty_clause(source.span, source.arity as u32),
        labels: Vec::new(),
        values: vec![None; source.variables.len()],
        scope: Vec::new(),
        span: source.span,
    };
    let body = lowerer.clause()?;
    let Lowerer { mut out, labels, .. } = lowerer;
    out.code
        .iter_mut()
        .for_each(|instruction| relabel(instruction, |label| labels[label as usize]));
    out.handlers.iter_mut().for_each(|handler| handler.target.0 = labels[handler.target.index()]);
    Ok(Lowered { clause: out, body })
}

fn empty_clause(span: Span, locals: u32) -> ir::Clause {
    ir::Clause::new(span, Filter::Any, locals, ir::Body::default())
}

/// For any arguments: a clause that does not match, and one that answers false.
pub fn never_matching(environment: &mut Environment, span: Span, arity: u32) -> [ir::Clause; 2] {
    let no = Operand::Constant(environment.constant_id(Constant::Bool(false)));
    [Instruction::NextClause, Instruction::Return(no)].map(|only| {
        let (code, places) = (vec![only], vec![Place { span, stop: false }]);
        ir::Clause::new(span, Filter::Any, arity, ir::Body { code, places, ..Default::default() })
    })
}

/// A clause of a function, with its body replaced by `true`.
pub fn matching_test(
    environment: &mut Environment,
    function: FunctionId,
    index: usize,
    body: &Range<usize>,
) -> ir::Clause {
    let yes = Operand::Constant(environment.constant_id(Constant::Bool(true)));
    let clause = &environment.program.functions[function.index()].clauses[index];
    let (mut code, mut places) = (clause.code.clone(), clause.places.clone());
    code.splice(body.clone(), [Instruction::Return(yes)]);
    places.splice(body.clone(), [Place { span: clause.span, stop: false }]);
    let (end, removed) = (body.end as u32, body.len() as u32 - 1);
    code.iter_mut()
        .for_each(|i| relabel(i, |label| if label >= end { label - removed } else { label }));
    let body = ir::Body { code, places, ..Default::default() };
    ir::Clause::new(clause.span, clause.filter, clause.locals, body)
}

fn relabel(instruction: &mut Instruction, new: impl Fn(u32) -> u32) {
    match instruction {
        Instruction::Jump(label)
        | Instruction::Branch { target: label, .. }
        | Instruction::Call { otherwise: Some(label), .. } => label.0 = new(label.0),
        Instruction::Switch { cases, otherwise, .. } => {
            cases
                .iter_mut()
                .map(|case| &mut case.1)
                .chain([otherwise])
                .for_each(|label| label.0 = new(label.0));
        }
        _ => {}
    }
}

impl Lowerer<'_, '_> {
    fn clause(&mut self) -> Result<Range<usize>> {
        let source = self.source;
        let arguments: Vec<Operand> =
            (0..source.arity as u32).map(|index| Operand::Local(Local(index))).collect();
        for (index, argument) in arguments.iter().enumerate() {
            self.define(Var(index), *argument);
        }
        let mut attempt = Attempt::new(self.label());
        for (argument, pattern) in &source.patterns {
            if *argument == Some(0) {
                self.out.filter = self.filter(pattern);
            }
            let value = match argument {
                Some(index) => arguments[*index],
                None if arguments.is_empty() => self.constant(Constant::Unit),
                None => self.compute(Primitive::Tuple, &arguments),
            };
            self.pattern(pattern, value, &mut attempt)?;
        }
        self.guards(&source.guards, &mut attempt)?;
        let matched = self.out.code.len();
        self.node(&source.body, Destination::Return)?;
        self.leave_scope(0);
        let unmatched = self.out.code.len();
        if self.give_up(attempt) {
            self.emit(Instruction::NextClause);
        }
        Ok(matched..unmatched)
    }

    fn emit_at(&mut self, instruction: Instruction, span: Span, stop: bool) {
        self.out.code.push(instruction);
        self.out.places.push(Place { span, stop });
    }

    /// Emits plumbing, where nobody stops.
    fn emit(&mut self, instruction: Instruction) {
        self.emit_at(instruction, self.span, false);
    }

    fn local(&mut self) -> Local {
        self.out.locals += 1;
        Local(self.out.locals - 1)
    }

    fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() as u32 - 1)
    }

    fn place(&mut self, label: Label) {
        self.labels[label.index()] = self.out.code.len() as u32;
    }

    fn constant(&mut self, constant: Constant) -> Operand {
        Operand::Constant(self.environment.constant_id(constant))
    }

    fn number(&mut self, value: i128) -> Operand {
        self.constant(Constant::Int(value.into()))
    }

    fn compute(&mut self, primitive: Primitive, arguments: &[Operand]) -> Operand {
        let to = self.local();
        self.emit(Instruction::Primitive { to, primitive, arguments: arguments.into() });
        Operand::Local(to)
    }

    fn copy(&mut self, from: Operand) -> Local {
        let to = self.local();
        self.emit(Instruction::Move { to, from });
        to
    }

    /// From here to the end of the scope, `var` is `value`.
    fn define(&mut self, var: Var, value: Operand) {
        let entry = match (self.source.variables[var.0].name, value) {
            (Some(name), Operand::Local(local)) => {
                let here = self.out.code.len() as u32;
                self.out.variables.push(ir::Variable {
                    name: name.to_owned(),
                    local,
                    live: here..here,
                });
                Some(self.out.variables.len() - 1)
            }
            _ => None,
        };
        self.values[var.0] = Some(value);
        self.scope.push((var, entry));
    }

    fn leave_scope(&mut self, depth: usize) {
        for (var, entry) in self.scope.drain(depth..) {
            self.values[var.0] = None;
            if let Some(entry) = entry {
                self.out.variables[entry].live.end = self.out.code.len() as u32;
            }
        }
    }
}
