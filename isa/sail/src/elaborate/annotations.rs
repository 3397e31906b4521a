//! Types as they are written, in both directions.

use super::{Environment, unknown};
use crate::error::{Result, fail};
use crate::ir::Primitive;
use crate::limits::MAX_TYPE_PARTS;
use crate::syntax::ast::{Ident, Name, TypeExpr, TypeKind};
use crate::types::{Head, Type};

/// The type variables in scope, the innermost last.
pub type TypeScope = [(Name, Type)];

pub fn quantified(variables: &[Name]) -> Vec<(Name, Type)> {
    variables.iter().copied().zip((0..).map(Type::Parameter)).collect()
}

impl Environment<'_> {
    /// A type, where a size would be a mistake.
    pub(super) fn value_type(&self, written: &TypeExpr, scope: &TypeScope) -> Result<Type> {
        match self.annotation(written, scope)? {
            size if size.is_size() => fail(written.span, "expected a type, found a size"),
            ty => Ok(ty),
        }
    }

    pub(super) fn size(&self, written: &TypeExpr, scope: &TypeScope) -> Result<Type> {
        match self.annotation(written, scope)? {
            size if size.is_size() || matches!(size, Type::Parameter(_)) => Ok(size),
            ty => fail(written.span, format!("expected a size, found the type {}", self.show(&ty))),
        }
    }

    /// A type, a size or a constraint.
    pub(super) fn annotation(&self, written: &TypeExpr, scope: &TypeScope) -> Result<Type> {
        let span = written.span;
        let ty = match &written.kind {
            TypeKind::Variable(name) => match scope.iter().rfind(|variable| variable.0 == *name) {
                Some((_, ty)) => ty.clone(),
                None => {
                    return Err(unknown(
                        "type variable",
                        Ident { name, span },
                        scope.iter().map(|v| &v.0),
                    ));
                }
            },
            TypeKind::Number(value) => Type::Number(*value),
            TypeKind::Truth(value) => Type::Truth(*value),
            TypeKind::Config(path) => self.config_size(path, span)?,
            TypeKind::Tuple(items) => Type::tuple(
                items.iter().map(|item| self.value_type(item, scope)).collect::<Result<_>>()?,
            ),
            TypeKind::Set(_) => Type::int(Type::Unknown),
            TypeKind::Exists(variables, body) => {
                let hidden = variables.iter().map(|name| (*name, Type::Unknown));
                self.annotation(body, &scope.iter().cloned().chain(hidden).collect::<Vec<_>>())?
            }
            TypeKind::If(parts) => Type::apply(
                Head::If,
                parts.iter().map(|part| self.annotation(part, scope)).collect::<Result<_>>()?,
            ),
            TypeKind::Apply(name, arguments) => {
                self.applied(Ident { name, span }, arguments, scope)?
            }
        };
        if ty.has_more_parts_than(MAX_TYPE_PARTS) {
            return fail(span, format!("this type has more than {MAX_TYPE_PARTS} parts"));
        }
        Ok(ty)
    }

    fn applied(&self, name: Ident, arguments: &[TypeExpr], scope: &TypeScope) -> Result<Type> {
        let size = |written| self.size(written, scope);
        let given = arguments.len();
        if let Some((wanted, ty)) = self.type_names.get(name.name) {
            if given != *wanted {
                return fail(
                    name.span,
                    format!("`{}` takes {wanted} arguments, not {given}", name.name),
                );
            }
            let arguments = arguments.iter().map(|argument| self.annotation(argument, scope));
            return Ok(ty.substitute(&arguments.collect::<Result<Vec<_>>>()?));
        }
        Ok(match (name.name, arguments) {
            ("unit", []) => Type::Unit,
            ("bool", [] | [_]) => Type::Bool,
            ("string", []) => Type::String,
            ("bit", []) => Type::bits(Type::Number(1)),
            ("bits", [width]) | ("bitvector", [width] | [width, _]) => Type::bits(size(width)?),
            ("int" | "nat", []) => Type::int(Type::Unknown),
            ("range", [low, high]) => {
                size(low).and(size(high)).map(|_| Type::int(Type::Unknown))?
            }
            ("int" | "atom" | "implicit", [value]) => Type::int(size(value)?),
            ("vector", [length, element] | [length, _, element]) => {
                Type::vector(size(length)?, self.value_type(element, scope)?)
            }
            ("list", [element]) => Type::list(self.value_type(element, scope)?),
            ("in", [value, TypeExpr { kind: TypeKind::Set(members), .. }]) => {
                let (value, mut found) = (size(value)?, Type::Truth(false));
                for member in members {
                    let equal = Type::operation(Primitive::Equal, [value.clone(), size(member)?]);
                    found = Type::operation(Primitive::Or, [found, equal]);
                    if found.has_more_parts_than(MAX_TYPE_PARTS) {
                        break;
                    }
                }
                found
            }
            (operator, _)
                if let Some(primitive) = size_operation(operator)
                    && primitive.arity() == Some(given) =>
            {
                Type::apply(
                    Head::Operation(primitive),
                    arguments.iter().map(size).collect::<Result<_>>()?,
                )
            }
            (known, _) if BUILT_IN.contains(&known) => {
                return fail(name.span, format!("`{known}` does not take {given} arguments"));
            }
            _ => return Err(unknown("type", name, self.type_names.keys().chain(&BUILT_IN))),
        })
    }

    /// The size that a name without parameters stands for.
    pub(crate) fn constant_type(&self, name: &str) -> Option<Type> {
        self.type_names.get(name).map(|(_, ty)| ty.clone())
    }

    /// For messages. A size that is not a constant is `_`.
    pub(crate) fn show(&self, ty: &Type) -> String {
        let name = match ty {
            Type::Unit => "unit",
            Type::Bool => "bool",
            Type::String => "string",
            Type::Number(value) => return value.to_string(),
            Type::Apply(Head::Int, _) => return "int".into(),
            Type::Apply(Head::Bits, _) => "bits",
            Type::Apply(Head::Vector, _) => "vector",
            Type::Apply(Head::List, _) => "list",
            Type::Apply(Head::Tuple, _) => "",
            Type::Apply(Head::Named(id), _) => self.types[id.0].name,
            _ => return "_".into(),
        };
        if ty.items().is_empty() {
            name.into()
        } else {
            format!("{name}{}", self.show_all(ty.items()))
        }
    }

    pub(super) fn show_all(&self, types: &[Type]) -> String {
        format!("({})", types.iter().map(|ty| self.show(ty)).collect::<Vec<_>>().join(", "))
    }
}

const BUILT_IN: [Name; 10] =
    ["unit", "bool", "string", "bit", "bits", "int", "nat", "range", "vector", "list"];

fn size_operation(name: &str) -> Option<Primitive> {
    use Primitive::*;
    Some(match name {
        "+" => Add,
        "-" => Subtract,
        "*" => Multiply,
        "^" => Power,
        "div" => Divide,
        "mod" => Modulo,
        "negate" => Negate,
        "abs" => Absolute,
        "min" => Minimum,
        "max" => Maximum,
        "==" => Equal,
        "!=" => NotEqual,
        "<" => Less,
        "<=" => LessOrEqual,
        ">" => Greater,
        ">=" => GreaterOrEqual,
        "&" => And,
        "|" => Or,
        "not" => Not,
        _ => return None,
    })
}
