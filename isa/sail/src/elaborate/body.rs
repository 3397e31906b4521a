//! The state of one clause while it is elaborated: its variables, their scopes, and its holes.

use strata_base::Span;

use super::holes::Agreement;
use super::patterns::Piece;
use super::{Environment, Holes, Shape, Signature};
use crate::error::{Result, fail};
use crate::ir::Primitive;
use crate::limits::MAX_TYPE_PARTS;
use crate::lower::{Lowered, lower};
use crate::syntax::ast::{Arm, Expr, Literal, Name, Pattern, PatternKind};
use crate::tree::{Clause, Node, NodeKind, Pat, Variable};
use crate::types::{Head, Type, Var};

pub type Typed = (Node, Type);

pub struct Body<'e, 'a> {
    pub environment: &'e mut Environment<'a>,
    pub holes: Holes,
    pub variables: Vec<Variable>,
    /// The innermost last.
    pub names: Vec<(Name, Var, Type)>,
    pub type_variables: Vec<(Name, Type)>,
    /// The `v[high..low]` of the pattern in hand.
    pub pieces: Vec<Piece>,
    parameters: Vec<Type>,
    pub result: Type,
    /// False in code that the configuration rules out.
    pub alive: bool,
}

/// A clause of a function, or one direction of a mapping's clause.
pub struct Rule<'r> {
    pub pattern: &'r Pattern,
    pub guards: &'r [Expr],
    pub body: &'r Expr,
    pub span: Span,
}

impl<'r> From<&'r Arm> for Rule<'r> {
    fn from(Arm { pattern, guards, body, span }: &'r Arm) -> Self {
        Rule { pattern, guards, body, span: *span }
    }
}

impl<'e, 'a> Body<'e, 'a> {
    /// Each size in the signature's quantifier becomes a measurement of the arguments.
    pub(super) fn new(environment: &'e mut Environment<'a>, signature: &Signature) -> Self {
        let mut holes = Holes::default();
        let sizes = holes.several(signature.variables.len());
        let mut order: Vec<_> =
            signature.parameters.iter().enumerate().filter(|_| !sizes.is_empty()).collect();
        order.sort_by_key(|(_, ty)| ty.head() != Some(Head::Int));
        for (index, ty) in order {
            measure(environment, &mut holes, &ty.substitute(&sizes), Type::Value(Var(index)));
        }
        holes.settle(0);
        let found = |(index, size)| {
            Some(holes.resolve(size))
                .filter(|size| !size.has_holes())
                .unwrap_or(Type::Parameter(index))
        };
        let sizes: Vec<Type> = sizes.iter().enumerate().map(found).collect();
        Body {
            environment,
            holes: Holes::default(),
            variables: signature
                .parameters
                .iter()
                .map(|_| Variable { name: None, mutable: false })
                .collect(),
            names: Vec::new(),
            pieces: Vec::new(),
            parameters: signature.parameters.iter().map(|ty| ty.substitute(&sizes)).collect(),
            result: signature.result.substitute(&sizes),
            type_variables: signature.variables.iter().copied().zip(sizes).collect(),
            alive: true,
        }
    }

    /// `own` are the clause's names for the signature's type variables, if it repeats the quantifier.
    pub fn clause(mut self, own: &[Name], rule: Rule) -> Result<Lowered> {
        let is_new = |name: &Name| self.type_variables.iter().all(|known| known.0 != *name);
        let renamed = own.iter().zip(&self.type_variables).filter(|(name, _)| is_new(name));
        let renamed: Vec<_> = renamed.map(|(name, known)| (*name, known.1.clone())).collect();
        self.type_variables.extend(renamed);
        let mut patterns = self.arguments(rule.pattern)?;
        if let Some((argument, last)) = patterns.pop() {
            patterns.push((argument, self.join_pieces(last)?));
        }
        let guards = self.guards(rule.guards)?;
        let body = self.check(rule.body, &self.result.clone())?.0;
        self.finish(rule.span, patterns, guards, body)
    }

    fn arguments(&mut self, pattern: &Pattern) -> Result<Vec<(Option<usize>, Pat)>> {
        let types = self.parameters.clone();
        let each = match &pattern.kind {
            PatternKind::Wildcard => &[],
            PatternKind::Literal(Literal::Unit) if types.is_empty() => &[],
            _ if types.len() == 1 => std::slice::from_ref(pattern),
            PatternKind::Tuple(items) if items.len() == types.len() => &items[..],
            _ => return Ok(vec![(None, self.pattern(pattern, &Type::tuple(types), false)?)]),
        };
        let each = each.iter().zip(&types).enumerate();
        each.map(|(index, (pattern, ty))| Ok((Some(index), self.pattern(pattern, ty, false)?)))
            .collect()
    }

    pub fn finish(
        mut self,
        span: Span,
        patterns: Vec<(Option<usize>, Pat)>,
        guards: Vec<Node>,
        body: Node,
    ) -> Result<Lowered> {
        self.holes.settle(0);
        let clause = Clause {
            span,
            arity: self.parameters.len(),
            variables: self.variables,
            patterns,
            guards,
            body,
        };
        lower(self.environment, &clause, &self.holes)
    }

    /// What follows a guard that cannot hold is dead.
    pub fn guards(&mut self, guards: &[Expr]) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for guard in guards {
            nodes.push(self.check(guard, &Type::Bool)?.0);
            self.alive &= nodes.last().and_then(Node::truth) != Some(false);
        }
        Ok(nodes)
    }

    pub fn next_variable(&self) -> Var {
        Var(self.variables.len())
    }

    pub fn new_variable(&mut self, name: Option<Name>, mutable: bool) -> Var {
        self.variables.push(Variable { name, mutable });
        Var(self.variables.len() - 1)
    }

    /// A new variable in scope. Where its type has no short expression for a size, it is its own measure.
    pub fn bind(&mut self, name: Name, ty: &Type, mutable: bool, span: Span) -> Result<Var> {
        const LONGEST_SIZE: usize = 16;
        let (var, ty) = (self.new_variable(Some(name), mutable), self.holes.resolve(ty));
        if ty.has_more_parts_than(MAX_TYPE_PARTS) {
            return fail(
                span,
                format!("the type of this variable has more than {MAX_TYPE_PARTS} parts"),
            );
        }
        let ty = match (ty.head(), ty.items()) {
            (Some(Head::Int), _) if mutable => Type::int(Type::Unknown),
            (Some(Head::Int), [Type::Number(_)]) => ty,
            (Some(Head::Int), _) => Type::int(Type::Value(var)),
            _ => {
                let ty = if mutable { ty.widen() } else { ty };
                let useless = |size: &Type| {
                    size.has_more_parts_than(LONGEST_SIZE)
                        || size.any(&mut |part| matches!(part, Type::Hole(_) | Type::Parameter(_)))
                };
                ty.without_sizes(&useless).measured(&Type::Value(var))
            }
        };
        self.names.push((name, var, ty));
        Ok(var)
    }

    /// Names a value whose size has no expression, so that other sizes can depend on it.
    pub fn keep(&mut self, (node, ty): Typed) -> Typed {
        let measured = ty.measured(&Type::Value(self.next_variable()));
        if measured == ty {
            return (node, ty);
        }
        let (var, span) = (self.new_variable(None, false), node.span);
        (Node { kind: NodeKind::Keep(var, Box::new(node)), span }, measured)
    }

    /// Elaborates in a scope of its own, which the type outlives.
    pub fn scoped<T>(
        &mut self,
        elaborate: impl FnOnce(&mut Self) -> Result<(T, Type)>,
    ) -> Result<(T, Type)> {
        let (first, names, type_variables, alive) =
            (self.next_variable(), self.names.len(), self.type_variables.len(), self.alive);
        let (result, ty) = elaborate(self)?;
        self.names.truncate(names);
        self.type_variables.truncate(type_variables);
        self.alive = alive;
        Ok((result, self.holes.resolve(&ty).forget(first)))
    }

    pub fn is_strict(&self) -> bool {
        self.alive && self.environment.strict_sizes
    }

    pub fn require(&mut self, actual: &Type, expected: &Type, span: Span) -> Result<()> {
        match self.holes.unify(actual, expected) {
            Agreement::Same => Ok(()),
            Agreement::OtherSize if !self.is_strict() => Ok(()),
            _ => self.mismatch(&self.show(expected), actual, span),
        }
    }

    pub fn mismatch<T>(&self, expected: &str, actual: &Type, span: Span) -> Result<T> {
        fail(span, format!("expected {expected}, found {}", self.show(actual)))
    }

    pub fn show(&self, ty: &Type) -> String {
        self.environment.show(&self.holes.resolve(ty))
    }
}

/// Fills the holes in the sizes of `ty` with measurements of `value`, which has that type.
fn measure(environment: &Environment, holes: &mut Holes, ty: &Type, value: Type) {
    let fields = match (ty.head(), environment.shape(ty)) {
        _ if !holes.resolve(ty).has_holes() => return,
        (Some(Head::Tuple), _) => ty.items().to_vec(),
        (_, Some(Shape::Struct(_, fields))) => {
            fields.iter().map(|field| field.1.substitute(ty.items())).collect()
        }
        _ => {
            holes.unify(ty, &ty.without_sizes(&|_| true).measured(&value));
            return;
        }
    };
    for (field, index) in fields.iter().zip(0..) {
        measure(
            environment,
            holes,
            field,
            Type::operation(Primitive::Field(index), [value.clone()]),
        );
    }
}
