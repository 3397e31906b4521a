//! Unification. Shapes must agree; sizes only fill holes.

use crate::ir::Primitive;
use crate::types::{Head, Type};

#[derive(Default)]
pub struct Holes {
    filled: Vec<Option<Type>>,
    /// Equal sizes that are not used until [`Holes::settle`]: they have too many holes, or they come
    /// from another branch, which knows less than the context does.
    postponed: Vec<(Type, Type)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    Same,
    /// Two constant widths or lengths differ.
    OtherSize,
    OtherShape,
}

impl Holes {
    pub fn fresh(&mut self) -> Type {
        self.filled.push(None);
        Type::Hole(self.filled.len() - 1)
    }

    pub fn several(&mut self, count: usize) -> Vec<Type> {
        (0..count).map(|_| self.fresh()).collect()
    }

    pub fn resolve(&self, ty: &Type) -> Type {
        ty.map(&|part| match part {
            Type::Hole(hole) => self.filled[*hole].as_ref().map(|ty| self.resolve(ty)),
            _ => None,
        })
    }

    /// What is known so far of an expected type. It has no holes, so a branch cannot commit it.
    pub fn hint(&self, ty: &Type) -> Type {
        self.resolve(ty).map(&|part| match part {
            Type::Hole(_) => Some(Type::Unknown),
            Type::Apply(Head::Int, value) if value[0] != Type::Unknown => {
                Some(Type::int(Type::Unknown))
            }
            _ => None,
        })
    }

    /// Fills the holes of `ty` from a hint, unless the hint is for another shape.
    pub fn suggest(&mut self, ty: &Type, hint: &Type) {
        if *hint != Type::Unknown && ty.has_holes() && fits(hint, &self.resolve(ty)) {
            let open = self.open(hint);
            self.unify(ty, &open);
        }
    }

    fn open(&mut self, hint: &Type) -> Type {
        match hint {
            Type::Unknown => self.fresh(),
            Type::Apply(head, items) if *head != Head::Int && !hint.is_size() => {
                Type::Apply(*head, items.iter().map(|item| self.open(item)).collect())
            }
            _ => hint.clone(),
        }
    }

    pub fn unify(&mut self, a: &Type, b: &Type) -> Agreement {
        match (a, b) {
            (Type::Hole(hole), other) | (other, Type::Hole(hole))
                if let Some(filled) = self.filled[*hole].clone() =>
            {
                self.unify(&filled, other)
            }
            _ if a.is_size() || b.is_size() => self.equate(a, b),
            _ if a == b => Agreement::Same,
            // A type variable stands for a type, whichever integer first gave it.
            (Type::Hole(hole), other) | (other, Type::Hole(hole)) => {
                let ty = self.resolve(other).widen();
                if self.fill(*hole, ty) { Agreement::Same } else { Agreement::OtherShape }
            }
            (Type::Apply(head, left), Type::Apply(other, right))
                if head == other && left.len() == right.len() =>
            {
                let pairs = left.iter().zip(right.iter()).enumerate();
                let worst = pairs.map(|(index, (a, b))| match (head, index) {
                    (Head::Int | Head::Bits | Head::Vector, 0) => self.equate(a, b),
                    _ => self.unify(a, b),
                });
                worst.max().filter(|_| *head != Head::Int).unwrap_or(Agreement::Same)
            }
            _ => Agreement::OtherShape,
        }
    }

    fn fill(&mut self, hole: usize, ty: Type) -> bool {
        let circular = ty.any(&mut |part| *part == Type::Hole(hole));
        if !circular {
            self.filled[hole] = Some(ty);
        }
        !circular
    }

    fn equate(&mut self, a: &Type, b: &Type) -> Agreement {
        let (a, b) = (self.resolve(a), self.resolve(b));
        if matches!((&a, &b), (Type::Number(a), Type::Number(b)) if a != b) {
            return Agreement::OtherSize;
        }
        let unsolved =
            a != b && ![&a, &b].contains(&&Type::Unknown) && (a.has_holes() || b.has_holes());
        if unsolved && !self.solve(&a, &b) && !self.solve(&b, &a) {
            self.postponed.push((a, b));
        }
        Agreement::Same
    }

    /// Solves `size = value` for a hole that is all of `size`, or its only one under `+`, `-` and `*`.
    fn solve(&mut self, size: &Type, value: &Type) -> bool {
        use Primitive::{Add, Divide, Multiply, Subtract};
        let (Some(Head::Operation(operation)), [left, right]) = (size.head(), size.items()) else {
            return matches!(size, Type::Hole(hole) if self.fill(*hole, value.clone()));
        };
        let undo = |inverse, known: &Type| Type::operation(inverse, [value.clone(), known.clone()]);
        match (operation, left.has_holes(), right.has_holes()) {
            _ if value.has_holes() => false,
            (Add, true, false) => self.solve(left, &undo(Subtract, right)),
            (Add, false, true) => self.solve(right, &undo(Subtract, left)),
            (Multiply, true, false) => self.solve(left, &undo(Divide, right)),
            (Multiply, false, true) => self.solve(right, &undo(Divide, left)),
            (Subtract, true, false) => self.solve(left, &undo(Add, right)),
            (Subtract, false, true) => {
                self.solve(right, &Type::operation(Subtract, [left.clone(), value.clone()]))
            }
            _ => false,
        }
    }

    /// A mark for [`Holes::settle`].
    pub fn mark(&self) -> usize {
        self.postponed.len()
    }

    /// Uses what was postponed since the mark, now that the context has had its say.
    pub fn settle(&mut self, mark: usize) {
        loop {
            let waiting = self.postponed.split_off(mark.min(self.postponed.len()));
            for (a, b) in &waiting {
                self.equate(a, b);
            }
            if self.postponed.len() >= mark + waiting.len() || waiting.is_empty() {
                return;
            }
        }
    }

    /// The type of a value that comes from either of two branches, unless their shapes differ.
    pub fn join(&mut self, a: &Type, b: &Type) -> Option<Type> {
        let (a, b) = (self.resolve(a), self.resolve(b));
        match (&a, &b) {
            _ if a == b => Some(a),
            _ if a.is_size() || b.is_size() => Some(self.join_sizes(a, b)),
            (Type::Hole(_), other) | (other, Type::Hole(_)) => {
                (self.unify(&a, &b) != Agreement::OtherShape).then(|| other.clone())
            }
            (Type::Apply(Head::Int, _), Type::Apply(Head::Int, _)) => {
                Some(Type::int(Type::Unknown))
            }
            (Type::Apply(head, left), Type::Apply(other, right))
                if head == other && left.len() == right.len() =>
            {
                let items = left.iter().zip(right.iter()).map(|(a, b)| self.join(a, b));
                Some(Type::Apply(*head, items.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    fn join_sizes(&mut self, a: Type, b: Type) -> Type {
        let (open, other) = if a.has_holes() { (a, b) } else { (b, a) };
        if !open.has_holes() {
            return Type::Unknown;
        }
        self.fall_back(&open, &other);
        open
    }

    /// Makes two sizes equal: at once if both have holes, or else unless the context says otherwise.
    fn fall_back(&mut self, open: &Type, other: &Type) {
        if other.has_holes() {
            self.equate(open, other);
        } else {
            self.postponed.push((open.clone(), other.clone()));
        }
    }
}

/// Whether `actual` has the shape of `wanted`, whose parameters stand for anything.
pub fn fits(wanted: &Type, actual: &Type) -> bool {
    match (wanted, actual) {
        (Type::Parameter(_) | Type::Hole(_), _) | (_, Type::Hole(_)) => true,
        _ if wanted.is_size() || actual.is_size() => true,
        (Type::Apply(head, left), Type::Apply(other, right)) => {
            head == other
                && left.len() == right.len()
                && left.iter().zip(right.iter()).all(|(a, b)| fits(a, b))
        }
        _ => wanted == actual,
    }
}
