//! Cat's values, and the operators and built-in functions on them.

use super::resolve::Node;
use super::syntax::{Binary, Unary};
use crate::execution::Graph;
use crate::relation::{Relation, Set, members};
use std::rc::Rc;

/// The most coherence orders of one candidate, and of one location.
pub(super) const MOST_ORDERS: usize = 200_000;

#[derive(Clone)]
pub(super) enum Value<'m> {
    Event(usize),
    Events(Set),
    Relation(Rc<Relation>),
    /// A set of anything else. The empty one also serves as no events and as the empty relation.
    Set(List<'m>),
    Tuple(Rc<[Value<'m>]>),
    Builtin(Builtin),
    /// Function `index` of some that were defined together, and that can call each other if `is_recursive`.
    Function {
        group: &'m [Node],
        index: usize,
        is_recursive: bool,
        scope: List<'m>,
    },
}

/// Shares its tail, so that adding a member and taking one away cost nothing.
#[derive(Clone, Default)]
pub(super) struct List<'m>(pub Option<Rc<(Value<'m>, List<'m>)>>);

/// The derived drop would recurse once for each member.
impl Drop for List<'_> {
    fn drop(&mut self) {
        while let Some((first, mut rest)) = self.0.take().and_then(Rc::into_inner) {
            super::with_stack(|| drop(first));
            self.0 = rest.0.take();
        }
    }
}

impl<'m> List<'m> {
    pub fn with(&self, first: Value<'m>) -> Self {
        Self(Some(Rc::new((first, self.clone()))))
    }

    pub fn extended(&self, values: impl IntoIterator<Item = Value<'m>>) -> Self {
        values.into_iter().fold(self.clone(), |list, value| list.with(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Value<'m>> {
        std::iter::successors(self.0.as_deref(), |cell| cell.1.0.as_deref()).map(|cell| &cell.0)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Builtin {
    Domain,
    Range,
    ClassesByLocation,
    Linearisations,
    CoherenceOrders,
    /// Bound for the sake of herd's library. RISC-V's events have no tags.
    Tagged,
}

/// Why an operation has no result.
pub(super) enum Misuse {
    Kinds,
    TooManyOrders,
}

impl From<Relation> for Value<'_> {
    fn from(relation: Relation) -> Self {
        Self::Relation(Rc::new(relation))
    }
}

impl<'m> Value<'m> {
    pub const EMPTY: Self = Self::Set(List(None));

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Set(List(None)) | Self::Events(0))
            || matches!(self, Self::Relation(relation) if relation.is_empty())
    }

    pub fn events(&self) -> Result<Set, Misuse> {
        match self {
            Self::Events(events) => Ok(*events),
            _ => self.is_empty().then_some(0).ok_or(Misuse::Kinds),
        }
    }

    pub fn relation(&self, size: usize) -> Result<Rc<Relation>, Misuse> {
        match self {
            Self::Relation(relation) => Ok(relation.clone()),
            Self::Set(List(None)) => Ok(Rc::new(Relation::empty(size))),
            _ => Err(Misuse::Kinds),
        }
    }

    /// One member and the rest, unless the set is empty.
    pub fn split(&self) -> Result<Option<(Self, Self)>, Misuse> {
        match self {
            Self::Events(events) => Ok(members(*events)
                .next()
                .map(|first| (Self::Event(first), Self::Events(events & !(1 << first))))),
            Self::Set(list) => {
                Ok(list.0.as_deref().map(|(first, rest)| (first.clone(), Self::Set(rest.clone()))))
            }
            _ => Err(Misuse::Kinds),
        }
    }

    pub fn unary(&self, operator: Unary, graph: &Graph) -> Result<Self, Misuse> {
        let (size, all) = (graph.size(), graph.all());
        let reflexive =
            |relation: &Relation| Relation::from_rows(size, |event| relation.0[event] | 1 << event);
        Ok(match (operator, self) {
            (Unary::Identity, _) => Relation::identity(size, self.events()?).into(),
            (Unary::Complement, Self::Relation(relation)) => {
                Relation::from_rows(size, |event| all & !relation.0[event]).into()
            }
            (Unary::Complement, _) => Self::Events(all & !self.events()?),
            (Unary::Closure, _) => self.relation(size)?.closure().into(),
            (Unary::ReflexiveClosure, _) => reflexive(&self.relation(size)?.closure()).into(),
            (Unary::Optional, _) => reflexive(&*self.relation(size)?).into(),
            (Unary::Inverse, _) => self.relation(size)?.inverse().into(),
        })
    }

    /// Any operator but application.
    pub fn binary(&self, operator: Binary, other: &Self, size: usize) -> Result<Self, Misuse> {
        let rows = |a: Set, b: Set| match operator {
            Binary::Union => a | b,
            Binary::Intersection => a & b,
            _ => a & !b,
        };
        Ok(match (operator, self, other) {
            (Binary::Insert, Self::Event(event), _) => Self::Events(other.events()? | 1 << event),
            (Binary::Insert, _, Self::Set(rest)) => Self::Set(rest.with(self.clone())),
            (Binary::Insert, ..) => return Err(Misuse::Kinds),
            (Binary::Product, ..) => {
                Relation::product(size, self.events()?, other.events()?).into()
            }
            (Binary::Sequence, ..) => self.relation(size)?.then(&*other.relation(size)?).into(),
            (_, Self::Relation(_), _) | (_, _, Self::Relation(_)) => {
                self.relation(size)?.combine(&*other.relation(size)?, rows).into()
            }
            (Binary::Union, Self::Set(a), Self::Set(b)) => Self::Set(b.extended(a.iter().cloned())),
            _ => Self::Events(rows(self.events()?, other.events()?)),
        })
    }
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "domain" => Self::Domain,
            "range" => Self::Range,
            "classes-loc" => Self::ClassesByLocation,
            "linearisations" => Self::Linearisations,
            "coherence-orders" => Self::CoherenceOrders,
            "tag2events" => Self::Tagged,
            _ => return None,
        })
    }

    pub fn apply<'m>(self, argument: &Value<'m>, graph: &Graph) -> Result<Value<'m>, Misuse> {
        let size = graph.size();
        let classes = match (self, argument) {
            (Self::Domain, _) => return Ok(Value::Events(argument.relation(size)?.domain())),
            (Self::Range, _) => return Ok(Value::Events(argument.relation(size)?.range())),
            (Self::ClassesByLocation, _) => {
                return Ok(Value::Set(
                    List::default()
                        .extended(graph.by_location(argument.events()?).map(Value::Events)),
                ));
            }
            (Self::Linearisations, Value::Tuple(pair)) if pair.len() == 2 => {
                (vec![pair[0].events()?], &pair[1])
            }
            (Self::CoherenceOrders, _) if let Some(chosen) = &graph.coherence => {
                return Ok(Value::Set(List::default().with(Value::Relation(chosen.clone()))));
            }
            (Self::CoherenceOrders, Value::Tuple(pair)) if pair.len() == 2 => {
                (graph.by_location(pair[0].events()?).collect(), &pair[1])
            }
            _ => return Err(Misuse::Kinds),
        };
        let (forced, mut orders) = (classes.1.relation(size)?, vec![Relation::empty(size)]);
        for class in classes.0 {
            let own = forced
                .linearisations(class, MOST_ORDERS / orders.len().max(1))
                .ok_or(Misuse::TooManyOrders)?;
            orders = orders
                .iter()
                .flat_map(|order| own.iter().map(|own| order.combine(own, |a, b| a | b)))
                .collect();
        }
        Ok(Value::Set(List::default().extended(orders.into_iter().map(Value::from))))
    }
}
