//! Follows includes and procedure calls, turns names into places, and drops what no check uses.

use super::syntax::{self, Binary, Bindings, Expression, Form, Statement, Test, Unary};
use super::value::Builtin;
use crate::execution::Primitive;
use std::path::Path;
use strata_base::{Diagnostic, FileId, Source, Sources, Span};

const DEEPEST_INCLUDE: usize = 32;
const MOST_STEPS: usize = 10_000;

#[derive(Debug)]
pub(super) struct Node {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Debug)]
pub(super) enum Kind {
    Primitive(Primitive),
    Builtin(Builtin),
    Global(usize),
    /// Counted from the innermost.
    Local(usize),
    EmptyRelation,
    Set(Vec<Node>),
    Tuple(Vec<Node>),
    Unary(Unary, Box<Node>),
    Binary(Binary, Box<[Node; 2]>),
    /// With its number of parameters.
    Function(usize, Box<Node>),
    /// Binds each value in turn, and then gives the last node.
    Let {
        is_recursive: bool,
        values: Vec<Node>,
        body: Box<Node>,
    },
    Match(Box<[Node; 3]>),
    Try(Box<[Node; 2]>),
    /// One part of a tuple.
    Part(usize, Box<Node>),
}

/// The step at index N defines global N.
#[derive(Debug)]
pub(super) struct Step {
    pub name: String,
    pub action: Action,
    pub node: Node,
    pub is_used: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Define,
    /// Runs the rest once for each member.
    Choose,
    Check {
        test: Test,
        negated: bool,
    },
}

#[derive(Default)]
pub(super) struct Resolver {
    pub sources: Sources,
    pub steps: Vec<Step>,
    globals: Vec<(String, usize)>,
    locals: Vec<String>,
    procedures: Vec<(String, FileId, Vec<String>, Vec<Statement>)>,
    included: Vec<String>,
    file: FileId,
    depth: usize,
}

/// The file of this name beside the model, or else strata's own.
pub(super) fn find(folder: Option<&Path>, name: &str) -> Option<Result<Source, Diagnostic>> {
    let beside = folder.map(|folder| folder.join(name)).filter(|path| path.is_file());
    let own = || strata_specs::file(&format!("cat/{name}")).map(|text| Ok(Source::new(name, text)));
    beside.map(|path| Source::read(&path)).or_else(own)
}

impl Resolver {
    pub fn add_file(&mut self, source: Source, folder: Option<&Path>) -> Result<(), Diagnostic> {
        if self.included.iter().any(|name| name == source.name()) {
            return Ok(());
        }
        self.included.push(source.name().into());
        let (statements, file) = (syntax::parse(&source)?, self.sources.add(source));
        self.add_all(file, &statements, folder)
    }

    fn add_all(
        &mut self,
        file: FileId,
        statements: &[Statement],
        folder: Option<&Path>,
    ) -> Result<(), Diagnostic> {
        let outer = std::mem::replace(&mut self.file, file);
        self.depth += 1;
        for statement in statements {
            if self.depth > DEEPEST_INCLUDE || self.steps.len() > MOST_STEPS {
                return Err(self.error(0..0, format!("the model has over {MOST_STEPS} definitions, or nests includes and calls over {DEEPEST_INCLUDE} deep")));
            }
            self.add(statement, folder)?;
        }
        (self.file, self.depth) = (outer, self.depth - 1);
        Ok(())
    }

    fn error(&self, at: std::ops::Range<usize>, message: String) -> Diagnostic {
        self.sources.error(Span::new(self.file, at), message)
    }

    fn push(&mut self, name: &str, action: Action, node: Node) -> usize {
        self.steps.push(Step {
            name: name.into(),
            action,
            node,
            is_used: action != Action::Define,
        });
        self.steps.len() - 1
    }

    fn define(&mut self, name: &str, action: Action, node: Node) {
        let global = self.push(name, action, node);
        self.globals.push((name.into(), global));
    }

    /// Gives each name one part of a tuple, or the one name the whole value.
    fn define_parts(&mut self, names: &[String], whole: Node) {
        if let [name] = names {
            return self.define(name, Action::Define, whole);
        }
        let (span, tuple) = (whole.span, self.push("", Action::Define, whole));
        for (index, name) in names.iter().enumerate() {
            self.define(
                name,
                Action::Define,
                Node {
                    kind: Kind::Part(index, Box::new(Node { kind: Kind::Global(tuple), span })),
                    span,
                },
            );
        }
    }

    fn add(&mut self, statement: &Statement, folder: Option<&Path>) -> Result<(), Diagnostic> {
        match statement {
            Statement::Let(bindings) if bindings.is_recursive => {
                let at = bindings.values[0].at.clone();
                let mut names: Vec<_> = bindings
                    .names
                    .iter()
                    .map(|name| Expression { form: Form::Name(name.clone()), at: at.clone() })
                    .collect();
                let body = if names.len() == 1 {
                    names.remove(0)
                } else {
                    Expression { form: Form::Tuple(names), at: at.clone() }
                };
                let whole = self
                    .node(&Expression { form: Form::Let(bindings.clone(), Box::new(body)), at })?;
                self.define_parts(&bindings.names, whole);
            }
            Statement::Let(Bindings { names, values, .. }) => {
                for (name, node) in names.iter().zip(self.nodes(values)?) {
                    self.define(name, Action::Define, node);
                }
            }
            Statement::Include(name, at) => {
                let source = find(folder, name).ok_or_else(|| {
                    self.error(at.clone(), format!("there is no {name} beside the model"))
                })?;
                self.add_file(source?, folder)?;
            }
            &Statement::Check { test, negated, ref subject, ref name } => {
                let node = self.node(subject)?;
                let name = name.clone().unwrap_or_else(|| self.sources.text(node.span).into());
                self.push(&name, Action::Check { test, negated }, node);
            }
            Statement::With(name, choices) => {
                self.node(choices).map(|node| self.define(name, Action::Choose, node))?
            }
            Statement::Procedure(name, parameters, body) => {
                self.procedures.push((name.clone(), self.file, parameters.clone(), body.clone()))
            }
            Statement::Call(name, argument) => {
                let procedure =
                    self.procedures.iter().rfind(|procedure| procedure.0 == *name).cloned();
                let (_, file, parameters, body) = procedure.ok_or_else(|| {
                    self.error(argument.at.clone(), format!("there is no procedure `{name}`"))
                })?;
                let (visible, argument) = (self.globals.len(), self.node(argument)?);
                self.define_parts(&parameters, argument);
                self.add_all(file, &body, folder)?;
                self.globals.truncate(visible);
            }
        }
        Ok(())
    }

    fn nodes(&mut self, expressions: &[Expression]) -> Result<Vec<Node>, Diagnostic> {
        expressions.iter().map(|expression| self.node(expression)).collect()
    }

    fn within<T>(&mut self, names: &[String], inner: impl FnOnce(&mut Self) -> T) -> T {
        self.locals.extend_from_slice(names);
        let result = inner(self);
        self.locals.truncate(self.locals.len() - names.len());
        result
    }

    fn node(&mut self, expression: &Expression) -> Result<Node, Diagnostic> {
        let kind = match &expression.form {
            Form::Name(name) => self.name(name).ok_or_else(|| {
                self.error(expression.at.clone(), format!("`{name}` is not defined"))
            })?,
            Form::EmptyRelation => Kind::EmptyRelation,
            Form::Set(members) => Kind::Set(self.nodes(members)?),
            Form::Tuple(parts) => Kind::Tuple(self.nodes(parts)?),
            Form::Unary(operator, operand) => Kind::Unary(*operator, Box::new(self.node(operand)?)),
            Form::Binary(operator, operands) => Kind::Binary(
                *operator,
                Box::new([self.node(&operands[0])?, self.node(&operands[1])?]),
            ),
            Form::Function(parameters, body) => Kind::Function(
                parameters.len(),
                Box::new(self.within(parameters, |inner| inner.node(body))?),
            ),
            Form::Let(Bindings { is_recursive, names, values }, body) => {
                let values = self
                    .within(if *is_recursive { names } else { &[] }, |inner| inner.nodes(values))?;
                Kind::Let {
                    is_recursive: *is_recursive,
                    values,
                    body: Box::new(self.within(names, |inner| inner.node(body))?),
                }
            }
            Form::Match(names, parts) => Kind::Match(Box::new([
                self.node(&parts[0])?,
                self.node(&parts[1])?,
                self.within(names, |inner| inner.node(&parts[2]))?,
            ])),
            Form::Try(parts) => match self.node(&parts[0]) {
                Ok(attempt) => Kind::Try(Box::new([attempt, self.node(&parts[1])?])),
                Err(_undefined) => self.node(&parts[1])?.kind,
            },
        };
        Ok(Node { kind, span: Span::new(self.file, expression.at.clone()) })
    }

    fn name(&self, name: &str) -> Option<Kind> {
        let local = self.locals.iter().rev().position(|local| local == name).map(Kind::Local);
        local
            .or_else(|| {
                self.globals
                    .iter()
                    .rfind(|global| global.0 == name)
                    .map(|global| Kind::Global(global.1))
            })
            .or_else(|| Primitive::named(name).map(Kind::Primitive))
            .or_else(|| Builtin::named(name).map(Kind::Builtin))
    }

    pub fn mark_used(&mut self) {
        for index in (0..self.steps.len()).rev() {
            let (earlier, [step, ..]) = self.steps.split_at_mut(index) else { continue };
            let mut open = if step.is_used { vec![&step.node] } else { Vec::new() };
            while let Some(node) = open.pop() {
                match &node.kind {
                    Kind::Global(global) => earlier[*global].is_used = true,
                    Kind::Set(nodes) | Kind::Tuple(nodes) => open.extend(nodes),
                    Kind::Unary(_, node) | Kind::Function(_, node) | Kind::Part(_, node) => {
                        open.push(node)
                    }
                    Kind::Binary(_, nodes) | Kind::Try(nodes) => open.extend(&**nodes),
                    Kind::Match(nodes) => open.extend(&**nodes),
                    Kind::Let { values, body, .. } => open.extend(values.iter().chain([&**body])),
                    Kind::Primitive(_)
                    | Kind::Builtin(_)
                    | Kind::Local(_)
                    | Kind::EmptyRelation => {}
                }
            }
        }
    }
}
