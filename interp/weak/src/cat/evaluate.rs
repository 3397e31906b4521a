//! Runs a model on one candidate execution.

use super::CatModel;
use super::resolve::{Action, Kind, Node};
use super::syntax::{Binary, Test};
use super::value::{List, MOST_ORDERS, Misuse, Value};
use crate::WeakError;
use crate::execution::{Graph, Subject};
use crate::relation::{Relation, members};
use std::ops::ControlFlow;
use std::rc::Rc;
use strata_base::Control;

/// Expressions under evaluation at once. A library function recurses once for each coherence order.
const DEEPEST: usize = 200_000;
/// How many evaluations pass between looks at the clock.
const CHECK_PERIOD: u32 = 1 << 12;

type Outcome<T> = Result<T, WeakError>;

/// The end of one run of the model, for one choice at each `with`.
pub(crate) struct Judgement<'a, 'm> {
    evaluator: &'a mut Evaluator<'m>,
    /// The step whose check failed, if one did.
    pub failed: Option<usize>,
}

pub(super) struct Evaluator<'m> {
    model: &'m CatModel,
    graph: &'m Graph<'m>,
    control: &'m Control,
    globals: Vec<Value<'m>>,
    depth: usize,
    work: u32,
}

impl<'m> Evaluator<'m> {
    pub fn new(model: &'m CatModel, graph: &'m Graph, control: &'m Control) -> Self {
        Self {
            model,
            graph,
            control,
            globals: vec![Value::EMPTY; model.steps.len()],
            depth: 0,
            work: 0,
        }
    }

    pub fn run(
        &mut self,
        first: usize,
        visit: &mut dyn FnMut(Judgement) -> Outcome<ControlFlow<()>>,
    ) -> Outcome<ControlFlow<()>> {
        for (index, step) in
            self.model.steps.iter().enumerate().skip(first).filter(|(_, step)| step.is_used)
        {
            let mut value = self.evaluate(&step.node, &List::default())?;
            match step.action {
                Action::Define => self.globals[index] = value,
                Action::Check { test, negated } => {
                    if Some(index) == self.model.order_step
                        && let Value::Relation(order) = value
                    {
                        // However it is split, an aligned access has one place in that order.
                        value = Value::Relation(self.graph.to_whole_accesses(order));
                    }
                    let passes = self
                        .passes(test, &value)
                        .map_err(|misuse| self.blame(&step.node, misuse))?;
                    self.globals[index] = value;
                    if passes == negated {
                        return visit(Judgement { evaluator: self, failed: Some(index) });
                    }
                }
                Action::Choose => {
                    while let Some((choice, rest)) =
                        value.split().map_err(|misuse| self.blame(&step.node, misuse))?
                    {
                        (self.globals[index], value) = (choice, rest);
                        if self.run(index + 1, visit)?.is_break() {
                            return Ok(ControlFlow::Break(()));
                        }
                    }
                    return Ok(ControlFlow::Continue(()));
                }
            }
        }
        visit(Judgement { evaluator: self, failed: None })
    }

    fn passes(&self, test: Test, value: &Value) -> Result<bool, Misuse> {
        Ok(match test {
            Test::Empty => value.is_empty(),
            Test::Acyclic => value.relation(self.graph.size())?.is_acyclic(),
            Test::Irreflexive => value.relation(self.graph.size())?.is_irreflexive(),
        })
    }

    fn blame(&self, node: &Node, misuse: Misuse) -> WeakError {
        match misuse {
            Misuse::Kinds => self
                .model
                .sources
                .error(node.span, "this mixes up sets, relations and functions")
                .with_help("`[S]` makes a relation of a set")
                .into(),
            Misuse::TooManyOrders => {
                WeakError::TooLarge { what: "the number of coherence orders", limit: MOST_ORDERS }
            }
        }
    }

    fn evaluate(&mut self, node: &'m Node, scope: &List<'m>) -> Outcome<Value<'m>> {
        self.work += 1;
        if self.work.is_multiple_of(CHECK_PERIOD) {
            self.control.check()?;
        }
        if self.depth >= DEEPEST {
            let what = "the depth of recursion in the Cat model";
            return Err(WeakError::TooLarge { what, limit: DEEPEST });
        }
        self.depth += 1;
        let result = super::with_stack(|| self.reduce(node, scope));
        self.depth -= 1;
        result
    }

    fn reduce(&mut self, node: &'m Node, scope: &List<'m>) -> Outcome<Value<'m>> {
        let size = self.graph.size();
        let result = match &node.kind {
            Kind::Primitive(primitive) => Ok(match self.graph.primitive(*primitive) {
                Subject::Set(events) => Value::Events(events),
                Subject::Relation(relation) => Value::Relation(relation),
            }),
            Kind::Builtin(builtin) => Ok(Value::Builtin(*builtin)),
            Kind::Global(global) => Ok(self.globals[*global].clone()),
            Kind::Local(distance) => scope.iter().nth(*distance).cloned().ok_or(Misuse::Kinds),
            Kind::EmptyRelation => Ok(Relation::empty(size).into()),
            Kind::Set(members) => self
                .all(members, scope)?
                .iter()
                .try_fold(Value::EMPTY, |set, member| member.binary(Binary::Insert, &set, size)),
            Kind::Tuple(parts) => Ok(Value::Tuple(self.all(parts, scope)?.into())),
            Kind::Part(index, tuple) => match self.evaluate(tuple, scope)? {
                Value::Tuple(parts) => parts.get(*index).cloned().ok_or(Misuse::Kinds),
                _ => Err(Misuse::Kinds),
            },
            Kind::Unary(operator, operand) => {
                self.evaluate(operand, scope)?.unary(*operator, self.graph)
            }
            Kind::Binary(operator, operands) => match (
                operator,
                self.evaluate(&operands[0], scope)?,
                self.evaluate(&operands[1], scope)?,
            ) {
                (Binary::Apply, function, argument) => return self.call(node, function, argument),
                (_, left, right) => left.binary(*operator, &right, size),
            },
            Kind::Function(..) => Ok(Value::Function {
                group: std::slice::from_ref(node),
                index: 0,
                is_recursive: false,
                scope: scope.clone(),
            }),
            Kind::Let { is_recursive, values, body } => {
                let inner = if *is_recursive {
                    self.recursive(values, scope)?
                } else {
                    scope.extended(self.all(values, scope)?)
                };
                return self.evaluate(body, &inner);
            }
            Kind::Match(parts) => match self.evaluate(&parts[0], scope)?.split() {
                Ok(None) => return self.evaluate(&parts[1], scope),
                Ok(Some((first, rest))) => {
                    return self.evaluate(&parts[2], &scope.extended([first, rest]));
                }
                Err(misuse) => Err(misuse),
            },
            Kind::Try(parts) => match self.evaluate(&parts[0], scope) {
                Err(WeakError::Input(_)) => return self.evaluate(&parts[1], scope),
                attempt => return attempt,
            },
        };
        result.map_err(|misuse| self.blame(node, misuse))
    }

    fn all(&mut self, nodes: &'m [Node], scope: &List<'m>) -> Outcome<Vec<Value<'m>>> {
        nodes.iter().map(|node| self.evaluate(node, scope)).collect()
    }

    /// Binds functions that can call each other, or else the least fixed point of sets and relations.
    fn recursive(&mut self, group: &'m [Node], scope: &List<'m>) -> Outcome<List<'m>> {
        if group.iter().all(|node| matches!(node.kind, Kind::Function(..))) {
            return Ok(scope.extended((0..group.len()).map(|index| Value::Function {
                group,
                index,
                is_recursive: true,
                scope: scope.clone(),
            })));
        }
        let (size, mut values) = (self.graph.size(), vec![Value::EMPTY; group.len()]);
        loop {
            let inner = scope.extended(values.clone());
            let mut has_grown = false;
            for (value, node) in values.iter_mut().zip(group) {
                let next = self.evaluate(node, &inner)?;
                has_grown |= !next
                    .binary(Binary::Difference, value, size)
                    .map_err(|misuse| self.blame(node, misuse))?
                    .is_empty();
                *value = next
                    .binary(Binary::Union, value, size)
                    .map_err(|misuse| self.blame(node, misuse))?;
            }
            if !has_grown {
                return Ok(scope.extended(values));
            }
        }
    }

    fn call(
        &mut self,
        node: &Node,
        function: Value<'m>,
        argument: Value<'m>,
    ) -> Outcome<Value<'m>> {
        let (group, index, is_recursive, scope) = match function {
            Value::Builtin(builtin) => {
                return builtin
                    .apply(&argument, self.graph)
                    .map_err(|misuse| self.blame(node, misuse));
            }
            Value::Function { group, index, is_recursive, scope } => {
                (group, index, is_recursive, scope)
            }
            _ => {
                return Err(self
                    .model
                    .sources
                    .error(node.span, "this is not a function; is an operator missing?")
                    .into());
            }
        };
        let scope = if is_recursive { self.recursive(group, &scope)? } else { scope };
        let (body, scope) = match (&group[index].kind, &argument) {
            (Kind::Function(1, body), _) => (body, scope.with(argument)),
            (Kind::Function(count, body), Value::Tuple(parts)) if parts.len() == *count => {
                (body, scope.extended(parts.iter().cloned()))
            }
            _ => {
                return Err(self
                    .model
                    .sources
                    .error(node.span, "the function takes a different number of arguments")
                    .into());
            }
        };
        self.evaluate(body, &scope)
    }
}

type NamedEdge = (usize, String, usize);

impl<'m> Judgement<'_, 'm> {
    fn relation_of(&self, step: usize) -> Option<Rc<Relation>> {
        if let Value::Relation(relation) = &self.evaluator.globals[step] {
            Some(relation.clone())
        } else {
            None
        }
    }

    /// The relation that the model last gave this name.
    pub fn relation(&self, name: &str) -> Option<Rc<Relation>> {
        self.relation_of(
            self.evaluator
                .model
                .steps
                .iter()
                .rposition(|step| step.name == name && step.is_used)?,
        )
    }

    /// What the last `acyclic` check is about: by convention, the global memory order.
    pub fn order(&self) -> Option<Rc<Relation>> {
        self.relation_of(self.evaluator.model.order_step?)
    }

    /// Whether it passes every check but, perhaps, that one.
    pub fn passes_all_but_order(&self) -> bool {
        self.failed.is_none() || self.failed == self.evaluator.model.order_step
    }

    /// The name of the check that failed, and the edges that fail it, each with the model's name for it.
    pub fn failure(&mut self) -> Option<(&'m str, Vec<NamedEdge>)> {
        let (step, relation) =
            (&self.evaluator.model.steps[self.failed?], self.relation_of(self.failed?));
        let edges: Vec<_> = match relation.as_ref().and_then(|relation| relation.shortest_cycle()) {
            Some(cycle) => {
                cycle.iter().copied().zip(cycle.iter().copied().cycle().skip(1)).collect()
            }
            None => relation.iter().flat_map(|relation| relation.pairs()).take(1).collect(),
        };
        let events = self.evaluator.graph.events;
        let mut name = |from, to: usize| {
            let parts = members(events.select(|part| part.is_same_operation(&events.0[to])));
            ([to].into_iter().chain(parts))
                .find_map(|part| self.name_edge(&step.node, from, part))
                .unwrap_or_else(|| self.evaluator.model.sources.text(step.node.span).into())
        };
        Some((&step.name, edges.into_iter().map(|(from, to)| (from, name(from, to), to)).collect()))
    }

    /// The most particular name, within unions, of a relation that has the edge.
    fn name_edge(&mut self, node: &'m Node, from: usize, to: usize) -> Option<String> {
        let model = self.evaluator.model;
        let has_edge = matches!(self.evaluator.evaluate(node, &List::default()), Ok(Value::Relation(relation)) if relation.contains(from, to));
        match &node.kind {
            _ if !has_edge => None,
            Kind::Binary(Binary::Union, sides) => {
                sides.iter().find_map(|side| self.name_edge(side, from, to))
            }
            Kind::Global(global) => {
                let step = &model.steps[*global];
                let is_union = matches!(step.node.kind, Kind::Binary(Binary::Union, _));
                is_union
                    .then(|| self.name_edge(&step.node, from, to))
                    .flatten()
                    .or(Some(step.name.clone()))
            }
            Kind::Primitive(_) => Some(model.sources.text(node.span).into()),
            _ => None,
        }
    }
}
