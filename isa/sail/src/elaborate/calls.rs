//! Calls: overloads, mapping directions and implicit arguments.
//!
//! Each argument is elaborated once, with a hint from the best candidate so far, and then rules out
//! the candidates of another shape. Trying each candidate afresh would be exponential in a chain.

use std::rc::Rc;

use strata_base::Span;

use super::body::{Body, Typed};
use super::holes::fits;
use super::{Signature, unknown};
use crate::builtins::Target;
use crate::error::{Result, fail};
use crate::ir::{Constant, Failure, Primitive};
use crate::syntax::ast::{Expr, ExprKind, Ident, Name};
use crate::tree::{Node, NodeKind};
use crate::types::{Type, Var};

/// A candidate, with a hole for each of its type variables.
struct Instance<'s> {
    signature: &'s Signature,
    /// Those that the call leaves out come first.
    parameters: Vec<Type>,
    omitted: usize,
    result: Type,
}

struct Argument {
    node: Node,
    ty: Type,
    /// The first variable that was made after it.
    later: Var,
}

impl Signature {
    /// A function of no parameters may be given one unit.
    fn takes(&self, count: usize) -> bool {
        [0, self.implicits].contains(&self.parameters.len().wrapping_sub(count))
            || self.parameters.is_empty() && count == 1
    }

    fn parameter(&self, index: usize, count: usize) -> &Type {
        self.parameters
            .get((self.parameters.len() + index).wrapping_sub(count))
            .unwrap_or(&Type::Unit)
    }
}

impl Body<'_, '_> {
    pub fn call(
        &mut self,
        name: Name,
        written: &[&Expr],
        hint: &Type,
        span: Span,
    ) -> Result<Typed> {
        self.environment.declare_test(name);
        let Some(all) = self.environment.callees.get(name).cloned() else {
            return self.special(name, written, span);
        };
        if let [only] = &all[..]
            && let Target::Primitive(constructor @ Primitive::Construct(_)) = only.target
        {
            return self.construct(only, constructor, written, hint, span);
        }
        let written: Vec<&Expr> = match written {
            [Expr { kind: ExprKind::Tuple(items), .. }]
                if all.iter().any(|c| c.takes(items.len())) =>
            {
                items.iter().collect()
            }
            _ => written.to_vec(),
        };
        let count = written.len();
        let mut candidates: Vec<&Signature> =
            all.iter().map(Rc::as_ref).filter(|c| c.takes(count)).collect();
        let Some(first) = best(&candidates, hint) else {
            return wrong_count(name, &all, count, span);
        };
        let (mut instance, mut arguments) =
            (self.instantiate(first, count, hint), Vec::<Argument>::new());
        for (index, expr) in written.iter().enumerate() {
            let (alive, wanted) =
                (self.alive, self.holes.hint(&instance.parameters[instance.omitted + index]));
            if let (Target::ShortCircuit(decisive), [left]) =
                (instance.signature.target, &arguments[..])
            {
                self.alive &= left.node.truth() != Some(decisive);
            }
            let (node, ty) = self.expression(expr, &wanted)?;
            self.alive = alive;
            let only = candidates.len() == 1 && all.len() == 1;
            candidates.retain(|candidate| fits(candidate.parameter(index, count), &ty));
            let Some(chosen) = best(&candidates, hint) else {
                return match only {
                    true => self.mismatch(&self.show(&wanted), &ty, expr.span),
                    false => self.no_overload(name, &arguments, ty, count, span),
                };
            };
            arguments.push(Argument { node, ty, later: self.next_variable() });
            let changed = !std::ptr::eq(chosen, instance.signature);
            if changed {
                instance = self.instantiate(chosen, count, hint);
            }
            let unmatched = arguments.split_off(if changed { 0 } else { index });
            for argument in unmatched {
                let parameter = &instance.parameters[instance.omitted + arguments.len()];
                arguments.push(self.pass(argument, parameter)?);
            }
        }
        Ok(self.apply(instance, arguments, span))
    }

    fn instantiate<'s>(
        &mut self,
        signature: &'s Signature,
        count: usize,
        hint: &Type,
    ) -> Instance<'s> {
        let holes = self.holes.several(signature.variables.len());
        let result = signature.result.substitute(&holes);
        if !matches!(result, Type::Hole(_)) {
            self.holes.suggest(&result, hint);
        }
        let mut parameters: Vec<Type> =
            signature.parameters.iter().map(|ty| ty.substitute(&holes)).collect();
        parameters.resize(parameters.len().max(count), Type::Unit);
        Instance { signature, omitted: parameters.len() - count, parameters, result }
    }

    fn pass(
        &mut self,
        Argument { node, ty, later }: Argument,
        parameter: &Type,
    ) -> Result<Argument> {
        let wants_size = self.holes.resolve(parameter).has_holes();
        let (node, ty) = if wants_size { self.keep((node, ty)) } else { (node, ty) };
        self.require(&ty, parameter, node.span)?;
        Ok(Argument { later: if wants_size { self.next_variable() } else { later }, node, ty })
    }

    fn apply(
        &mut self,
        Instance { signature, parameters, omitted, result }: Instance,
        arguments: Vec<Argument>,
        span: Span,
    ) -> Typed {
        let late = |node: Node| Node { span: node.span, kind: NodeKind::Late(Box::new(node)) };
        let implicits = parameters[..omitted].iter().map(|ty| {
            let size = Node::size(
                ty.items().first().map_or(Type::Unknown, |size| self.holes.resolve(size)),
                span,
            );
            if size.as_constant().is_some() { size } else { late(size) }
        });
        let given = arguments.into_iter().map(|Argument { node, ty, later }| {
            let needs_later = |part: &Type| matches!(part, Type::Value(var) if *var >= later);
            if ty.has_holes() && self.holes.resolve(&ty).any(&mut { needs_later }) {
                late(node)
            } else {
                node
            }
        });
        let mut nodes: Vec<Node> = implicits.chain(given).collect();
        let unit = nodes.pop_if(|_| signature.parameters.is_empty());
        let node = match signature.target {
            Target::Function(function) => Node { kind: NodeKind::Call(function, nodes), span },
            Target::Primitive(primitive) => Node::primitive(primitive, nodes, span),
            Target::ShortCircuit(decisive) => {
                let (left, right, known) = (
                    nodes.remove(0),
                    nodes.remove(0),
                    Node::constant(Constant::Bool(decisive), span),
                );
                if decisive {
                    Node::conditional(left, known, right, span)
                } else {
                    Node::conditional(left, right, known, span)
                }
            }
            Target::PowerOfTwo => Node::primitive(
                Primitive::Power,
                vec![Node::number(2, span), nodes.remove(0)],
                span,
            ),
            Target::Identity => nodes.remove(0),
            Target::UpdateBits { high, low } => {
                nodes.splice(1..1, [high, low].map(|bit| Node::number(bit.into(), span)));
                Node::primitive(Primitive::UpdateSlice, nodes, span)
            }
        };
        match unit.filter(|unit| unit.as_constant().is_none()) {
            Some(unit) => (Node { kind: NodeKind::Block(vec![unit, node]), span }, result),
            None => (node, result),
        }
    }

    /// Several arguments are one tuple, and none are unit.
    fn construct(
        &mut self,
        signature: &Signature,
        constructor: Primitive,
        written: &[&Expr],
        hint: &Type,
        span: Span,
    ) -> Result<Typed> {
        let Instance { parameters, result, .. } = self.instantiate(signature, 1, hint);
        let wanted = self.holes.hint(&parameters[0]);
        let (payload, ty) = match written {
            [only] => self.expression(only, &wanted)?,
            _ => self.tuple(written, &wanted, span)?,
        };
        self.require(&ty, &parameters[0], payload.span)?;
        Ok((Node::primitive(constructor, vec![payload], span), result))
    }

    /// The calls that are part of the language.
    fn special(&mut self, name: Name, written: &[&Expr], span: Span) -> Result<Typed> {
        let failure =
            |failure, detail| Node { kind: NodeKind::Fail(failure, Box::new(detail)), span };
        match (name, written) {
            ("exit", [] | [_]) => {
                Ok((failure(Failure::Exit, Node::unit(span)), self.holes.fresh()))
            }
            ("assert", [condition] | [condition, _]) => {
                let condition = self.check(condition, &Type::Bool)?.0;
                let message = match written.get(1) {
                    Some(message) => self.check(message, &Type::String)?.0,
                    None => Node::unit(span),
                };
                Ok((
                    Node::conditional(
                        condition,
                        Node::unit(span),
                        failure(Failure::Assertion, message),
                        span,
                    ),
                    Type::Unit,
                ))
            }
            ("assert", _) => fail(span, "`assert` takes a condition and perhaps a message"),
            _ => Err(unknown("function", Ident { name, span }, self.environment.callees.keys())),
        }
    }

    fn no_overload<T>(
        &self,
        name: Name,
        earlier: &[Argument],
        last: Type,
        count: usize,
        span: Span,
    ) -> Result<T> {
        let types = earlier.iter().map(|argument| self.holes.resolve(&argument.ty)).chain([last]);
        let types: Vec<Type> = types.chain(std::iter::repeat(Type::Unknown)).take(count).collect();
        fail(span, format!("no meaning of `{name}` takes {}", self.environment.show_all(&types)))
    }
}

/// The first that gives what the hint wants, or else the first.
fn best<'s>(candidates: &[&'s Signature], hint: &Type) -> Option<&'s Signature> {
    candidates
        .iter()
        .find(|candidate| fits(&candidate.result, hint))
        .or(candidates.first())
        .copied()
}

fn wrong_count<T>(name: Name, all: &[Rc<Signature>], count: usize, span: Span) -> Result<T> {
    fail(
        span,
        match all {
            [only] => format!(
                "`{name}` takes {} arguments, not {count}",
                only.parameters.len() - only.implicits
            ),
            _ => format!("no meaning of `{name}` takes {count} arguments"),
        },
    )
}
