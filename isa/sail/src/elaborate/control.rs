//! Blocks, branches, loops and exceptions.

use strata_base::Span;

use super::body::{Body, Typed};
use crate::error::{Result, fail};
use crate::ir::Failure;
use crate::syntax::ast::{Arm, Expr, Foreach, PatternKind, Statement};
use crate::tree::{Case, Node, NodeKind, Pat};
use crate::types::{Head, Type};

impl Body<'_, '_> {
    pub fn block(&mut self, statements: &[Statement], hint: &Type, span: Span) -> Result<Typed> {
        let (mut nodes, mut ty) = (Vec::new(), Type::Unit);
        for (index, statement) in statements.iter().enumerate() {
            let mark = self.holes.mark();
            match statement {
                Statement::Expr(last) if index + 1 == statements.len() => {
                    let typed = self.expression(last, hint)?;
                    nodes.push(typed.0);
                    ty = typed.1;
                }
                Statement::Expr(expr) => {
                    let node = self.check(expr, &Type::Unit)?.0;
                    self.holes.settle(mark);
                    self.alive &= !matches!(node.kind, NodeKind::Fail(..) | NodeKind::Return(_));
                    nodes.push(node);
                }
                Statement::Let { pattern, value, mutable, span } => {
                    let (node, ty) = self.check(value, &self.pattern_type(pattern)?)?;
                    self.holes.settle(mark);
                    // A variable may later hold any value of its declared type.
                    let ty = match &pattern.kind {
                        PatternKind::Annotated(_, written) if *mutable => self.declared(written)?,
                        _ => ty,
                    };
                    let pattern = self.pattern(pattern, &ty, *mutable)?;
                    nodes.push(Node {
                        kind: NodeKind::Let(self.join_pieces(pattern)?, Box::new(node)),
                        span: *span,
                    });
                }
            }
        }
        Ok((
            if nodes.is_empty() {
                Node::unit(span)
            } else {
                Node { kind: NodeKind::Block(nodes), span }
            },
            ty,
        ))
    }

    pub fn join(&mut self, so_far: &Type, next: &Type, span: Span) -> Result<Type> {
        match self.holes.join(so_far, next) {
            Some(joined) => Ok(joined),
            None => self.mismatch(&self.show(so_far), next, span),
        }
    }

    /// The type of several branches, each of which may be dead. A dead one gives only a shape.
    fn join_branches(&mut self, branches: &[(Type, bool, Span)], hint: &Type) -> Result<Type> {
        let mut joined = self.holes.fresh();
        for (ty, _, span) in branches.iter().filter(|branch| branch.1) {
            if ty.head() == Some(Head::Bits) && hint.head() == Some(Head::Bits) {
                self.require(ty, hint, *span)?;
            }
            joined = self.join(&joined, ty, *span)?;
        }
        for (ty, _, span) in branches.iter().filter(|branch| !branch.1) {
            self.join(&joined, ty, *span)?;
        }
        Ok(self.holes.resolve(&joined).filled_from(hint))
    }

    fn branch(&mut self, expr: &Expr, alive: bool, hint: &Type) -> Result<Typed> {
        self.scoped(|body| {
            body.alive &= alive;
            body.expression(expr, hint)
        })
    }

    pub fn conditional(
        &mut self,
        condition: &Expr,
        then: &Expr,
        otherwise: Option<&Expr>,
        hint: &Type,
        span: Span,
    ) -> Result<Typed> {
        let condition = self.check(condition, &Type::Bool)?.0;
        let [first, second] = [false, true].map(|dead_if| condition.truth() != Some(dead_if));
        let Some(otherwise) = otherwise else {
            let (node, ty) = self.branch(then, first, &Type::Unit)?;
            self.require(&ty, &Type::Unit, then.span)?;
            return Ok((Node::conditional(condition, node, Node::unit(span), span), Type::Unit));
        };
        let (yes, no) = (self.branch(then, first, hint)?, self.branch(otherwise, second, hint)?);
        let ty =
            self.join_branches(&[(yes.1, first, then.span), (no.1, second, otherwise.span)], hint)?;
        Ok((Node::conditional(condition, yes.0, no.0, span), ty))
    }

    /// Leaves out the arms that a known value rules out, and adds the type of each to `branches`.
    fn cases(
        &mut self,
        (value, ty): (Option<&Node>, &Type),
        arms: &[Arm],
        hint: &Type,
        branches: &mut Vec<(Type, bool, Span)>,
    ) -> Result<Vec<Case>> {
        let (known, mut cases, mut reachable) =
            (value.and_then(Node::as_constant), Vec::new(), true);
        for arm in arms {
            let ((case, alive), ty) = self.scoped(|body| {
                let pattern = body.pattern(&arm.pattern, ty, false)?;
                let pattern = body.join_pieces(pattern)?;
                let matches = match (&pattern, known) {
                    (Pat::Constant(own), Some(known)) => Some(own == known),
                    _ => None,
                };
                let possible = reachable && matches != Some(false);
                body.alive &= possible;
                let guards = body.guards(&arm.guards)?;
                reachable &= matches != Some(true) || !guards.is_empty();
                let alive = possible && guards.iter().all(|guard| guard.truth() != Some(false));
                let (node, ty) = body.expression(&arm.body, hint)?;
                Ok(((Case { pattern, guards, body: node }, alive), ty))
            })?;
            branches.push((ty, alive, arm.body.span));
            cases.extend(alive.then_some(case));
        }
        Ok(cases)
    }

    pub fn matching(
        &mut self,
        value: &Expr,
        arms: &[Arm],
        hint: &Type,
        span: Span,
    ) -> Result<Typed> {
        let ((value, ty), mut branches) = (self.infer(value)?, Vec::new());
        let cases = self.cases((Some(&value), &ty), arms, hint, &mut branches)?;
        Ok((
            Node { kind: NodeKind::Match(Box::new(value), cases), span },
            self.join_branches(&branches, hint)?,
        ))
    }

    fn exception(&self, span: Span) -> Result<Type> {
        let ty = self.environment.constant_type("exception");
        ty.map_or_else(
            || fail(span, "to throw or catch, a model must define the union `exception`"),
            Ok,
        )
    }

    pub fn attempt(&mut self, body: &Expr, arms: &[Arm], hint: &Type, span: Span) -> Result<Typed> {
        let (node, ty) = self.branch(body, true, hint)?;
        let mut branches = vec![(ty, true, body.span)];
        let cases = self.cases((None, &self.exception(span)?), arms, hint, &mut branches)?;
        Ok((
            Node { kind: NodeKind::Try(Box::new(node), cases), span },
            self.join_branches(&branches, hint)?,
        ))
    }

    pub fn throw(&mut self, value: &Expr, span: Span) -> Result<Typed> {
        let kind = NodeKind::Fail(Failure::Throw, self.part(value, &self.exception(span)?)?);
        Ok((Node { kind, span }, self.holes.fresh()))
    }

    pub fn early_return(&mut self, value: &Expr, span: Span) -> Result<Typed> {
        let kind = NodeKind::Return(self.part(value, &self.result.clone())?);
        Ok((Node { kind, span }, self.holes.fresh()))
    }

    pub fn foreach(
        &mut self,
        Foreach { variable, from, to, step, descending, body }: &Foreach,
        span: Span,
    ) -> Result<Typed> {
        let int = Type::int(Type::Unknown);
        let (from, to) = (self.check(from, &int)?.0, self.check(to, &int)?.0);
        let by = match step {
            Some(step) => self.check(step, &int)?.0,
            None => Node::number(1, span),
        };
        let variable = self.bind(variable.name, &int, false, variable.span)?;
        let (from_to_by, body) = (Box::new([from, to, by]), self.part(body, &Type::Unit)?);
        Ok((
            Node {
                kind: NodeKind::Foreach { variable, from_to_by, descending: *descending, body },
                span,
            },
            Type::Unit,
        ))
    }
}
