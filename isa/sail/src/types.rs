//! Types and the sizes inside them.
//!
//! A size is a pure expression over constants and a clause's variables, so an implicit argument
//! can be computed at run time. Sizes are computed and never proved: there is no solver, and
//! constraints are dropped. Types are compared by *shape*, which is what is left without sizes.

use std::rc::Rc;

use crate::ir::Primitive;

/// A variable or named intermediate value in one clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Var(pub usize);

/// A struct, union, enum or bitfield.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeId(pub usize);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Unit,
    Bool,
    String,
    /// A size that has no expression.
    Unknown,
    Number(i128),
    Truth(bool),
    /// The value of a variable, in a size.
    Value(Var),
    /// The variable at this position in a quantifier: a type or a size.
    Parameter(usize),
    /// A type or size that unification has yet to find.
    Hole(usize),
    Apply(Head, Rc<[Type]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Head {
    /// (value)
    Int,
    /// (width)
    Bits,
    /// (length, element)
    Vector,
    /// (element)
    List,
    Tuple,
    Named(TypeId),
    /// A size computed from others.
    Operation(Primitive),
    /// A size: (condition, then, else).
    If,
}

impl Type {
    pub fn int(value: Type) -> Type {
        Type::Apply(Head::Int, [value].into())
    }

    pub fn bits(width: Type) -> Type {
        Type::Apply(Head::Bits, [width].into())
    }

    pub fn vector(length: Type, element: Type) -> Type {
        Type::Apply(Head::Vector, [length, element].into())
    }

    pub fn list(element: Type) -> Type {
        Type::Apply(Head::List, [element].into())
    }

    pub fn count(count: usize) -> Type {
        Type::Number(count as i128)
    }

    /// One type stands for itself, and none for unit.
    pub fn tuple(mut items: Vec<Type>) -> Type {
        match items.len() {
            0 => Type::Unit,
            1 => items.remove(0),
            _ => Type::Apply(Head::Tuple, items.into()),
        }
    }

    /// The parameters of a function from this type.
    pub fn spread(&self) -> Vec<Type> {
        match self {
            Type::Unit => Vec::new(),
            Type::Apply(Head::Tuple, items) => items.to_vec(),
            other => vec![other.clone()],
        }
    }

    pub fn operation<const N: usize>(primitive: Primitive, operands: [Type; N]) -> Type {
        Type::apply(Head::Operation(primitive), operands.into())
    }

    /// Folds a size whose operands are constants. One with an unknown operand is unknown.
    pub fn apply(head: Head, items: Rc<[Type]>) -> Type {
        match (head, &*items) {
            (Head::If, [Type::Truth(holds), then, otherwise]) => {
                if *holds {
                    then.clone()
                } else {
                    otherwise.clone()
                }
            }
            (Head::If | Head::Operation(_), _) if items.contains(&Type::Unknown) => Type::Unknown,
            (Head::Operation(primitive), _) => {
                fold(primitive, &items).unwrap_or(Type::Apply(head, items))
            }
            _ => Type::Apply(head, items),
        }
    }

    pub fn is_size(&self) -> bool {
        match self {
            Type::Apply(head, _) => matches!(head, Head::Operation(_) | Head::If),
            _ => matches!(self, Type::Unknown | Type::Number(_) | Type::Truth(_) | Type::Value(_)),
        }
    }

    /// Whether a size is a constraint, and not a number.
    pub fn is_truth(&self) -> bool {
        use Primitive::{
            And, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Not, NotEqual, Or,
        };
        match self.head() {
            Some(Head::Operation(operation)) => {
                matches!(
                    operation,
                    Not | And
                        | Or
                        | Equal
                        | NotEqual
                        | Less
                        | LessOrEqual
                        | Greater
                        | GreaterOrEqual
                )
            }
            Some(Head::If) => self.items()[1].is_truth(),
            _ => matches!(self, Type::Truth(_)),
        }
    }

    pub fn head(&self) -> Option<Head> {
        match self {
            Type::Apply(head, _) => Some(*head),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Type] {
        match self {
            Type::Apply(_, items) => items,
            _ => &[],
        }
    }

    pub fn any(&self, test: &mut impl FnMut(&Type) -> bool) -> bool {
        test(self) || self.items().iter().any(|item| item.any(test))
    }

    pub fn has_holes(&self) -> bool {
        self.any(&mut |part| matches!(part, Type::Hole(_)))
    }

    pub fn has_more_parts_than(&self, limit: usize) -> bool {
        let mut parts = 0;
        self.any(&mut |_| {
            parts += 1;
            parts > limit
        })
    }

    /// Replaces each outermost part for which `replace` has an answer.
    pub fn map(&self, replace: &impl Fn(&Type) -> Option<Type>) -> Type {
        self.mapped(replace).unwrap_or_else(|| self.clone())
    }

    /// `None` when nothing changes, which saves most allocations.
    fn mapped(&self, replace: &impl Fn(&Type) -> Option<Type>) -> Option<Type> {
        replace(self).or_else(|| {
            let items = self.items();
            let (first, new) =
                items.iter().enumerate().find_map(|(i, t)| Some((i, t.mapped(replace)?)))?;
            let rest = items[first + 1..].iter().map(|item| item.map(replace));
            Some(Type::apply(
                self.head()?,
                items[..first].iter().cloned().chain([new]).chain(rest).collect(),
            ))
        })
    }

    pub fn substitute(&self, arguments: &[Type]) -> Type {
        self.map(&|part| match part {
            Type::Parameter(index) => arguments.get(*index).cloned(),
            _ => None,
        })
    }

    /// Forgets the values of integers, as for something that may be assigned another.
    pub fn widen(&self) -> Type {
        self.map(&|part| (part.head() == Some(Head::Int)).then(|| Type::int(Type::Unknown)))
    }

    /// Forgets every size that needs `first` or a later variable, as they go out of scope.
    pub fn forget(&self, first: Var) -> Type {
        self.map(&|part| matches!(part, Type::Value(var) if *var >= first).then_some(Type::Unknown))
    }

    /// Forgets each width, length or integer value that passes the test.
    pub fn without_sizes(&self, test: &impl Fn(&Type) -> bool) -> Type {
        self.map(&|part| match part {
            Type::Apply(head @ (Head::Int | Head::Bits | Head::Vector), items)
                if test(&items[0]) =>
            {
                let rest = items[1..].iter().map(|item| item.without_sizes(test));
                Some(Type::Apply(*head, [Type::Unknown].into_iter().chain(rest).collect()))
            }
            _ => None,
        })
    }

    /// Fills what is unknown from another type of the same value.
    pub fn filled_from(&self, other: &Type) -> Type {
        match (self, other) {
            (Type::Unknown, _) => other.clone(),
            (Type::Apply(head, own), Type::Apply(same, others))
                if head == same && own.len() == others.len() && !self.is_size() =>
            {
                Type::Apply(
                    *head,
                    own.iter().zip(others.iter()).map(|(a, b)| a.filled_from(b)).collect(),
                )
            }
            _ => self.clone(),
        }
    }

    /// Fills unknown sizes with those of `value`, which has this type.
    pub fn measured(&self, value: &Type) -> Type {
        let length = |size: &Type| match size {
            Type::Unknown => Type::operation(Primitive::Length, [value.clone()]),
            known => known.clone(),
        };
        match (self.head(), self.items()) {
            (Some(Head::Int), [Type::Unknown]) => Type::int(value.clone()),
            (Some(Head::Bits), [width]) => Type::bits(length(width)),
            (Some(Head::Vector), [size, element]) if element.head() == Some(Head::Bits) => {
                let first = Type::operation(Primitive::Index, [value.clone(), Type::Number(0)]);
                Type::vector(length(size), element.measured(&first))
            }
            (Some(Head::Vector), [size, element]) => Type::vector(length(size), element.clone()),
            _ => self.clone(),
        }
    }
}

/// The constant result, unless it would overflow or fail.
pub fn fold(primitive: Primitive, operands: &[Type]) -> Option<Type> {
    use Primitive as P;
    use Type::{Number, Truth};
    Some(match (primitive, operands) {
        (P::Not, [Truth(a)]) => Truth(!a),
        (P::And, [Truth(a), Truth(b)]) => Truth(a & b),
        (P::Or, [Truth(a), Truth(b)]) => Truth(a | b),
        (P::Negate, [Number(a)]) => Number(a.checked_neg()?),
        (P::Absolute, [Number(a)]) => Number(a.checked_abs()?),
        (_, &[Number(a), Number(b)]) => match primitive {
            P::Add => Number(a.checked_add(b)?),
            P::Subtract => Number(a.checked_sub(b)?),
            P::Multiply => Number(a.checked_mul(b)?),
            P::Quotient => Number(a.checked_div(b)?),
            P::Remainder => Number(a.checked_rem(b)?),
            P::Divide => Number(a.checked_div_euclid(b)?),
            P::Modulo => Number(a.checked_rem_euclid(b)?),
            P::Power => Number(a.checked_pow(b.try_into().ok()?)?),
            P::Minimum => Number(a.min(b)),
            P::Maximum => Number(a.max(b)),
            P::Equal => Truth(a == b),
            P::NotEqual => Truth(a != b),
            P::Less => Truth(a < b),
            P::LessOrEqual => Truth(a <= b),
            P::Greater => Truth(a > b),
            P::GreaterOrEqual => Truth(a >= b),
            _ => return None,
        },
        _ => return None,
    })
}
