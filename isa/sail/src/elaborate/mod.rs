//! Resolves names, overloads and implicit sizes, one definition at a time.
//!
//! Overloads are chosen by shape. An implicit size starts as a hole, which unification fills from
//! wherever the clause mentions that size. Sizes never choose or refuse a candidate, because code
//! that a configuration leaves dead is often ill-sized. So this accepts more than Sail does.

mod annotations;
mod body;
mod calls;
mod control;
mod declarations;
mod expressions;
mod functions;
mod holes;
mod parts;
mod patterns;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::builtins::Target;
use crate::error::{Error, Result, fail};
use crate::ir::{Constant, ConstantId, GlobalId, Program, StructId, Tag};
use crate::syntax::ast::{Definition, DefinitionKind as Def, Ident, Name};
use crate::types::{Head, Type, TypeId};
use functions::Half;
pub use holes::Holes;

pub struct Environment<'a> {
    pub program: Program,
    pub config: &'a Value,
    strict_sizes: bool,
    pub types: Vec<NamedType>,
    /// Each with its number of parameters. A struct, union, enum or bitfield stands for itself.
    type_names: FxHashMap<Name, (usize, Type)>,
    values: FxHashMap<Name, Meaning>,
    signatures: FxHashMap<Name, Rc<Signature>>,
    /// The candidates for a call, in order: a function, a mapping's halves, or an overload's members.
    callees: FxHashMap<Name, Rc<Vec<Rc<Signature>>>>,
    /// Forwards, then backwards.
    mappings: FxHashMap<Name, [Rc<Signature>; 2]>,
    halves: FxHashMap<Name, Half>,
    constants: FxHashMap<Constant, ConstantId>,
}

pub struct NamedType {
    name: Name,
    parameters: Vec<Name>,
    pub shape: Shape,
}

pub enum Shape {
    Struct(StructId, Vec<(Name, Type)>),
    Union {
        variants: Vec<(Tag, Type)>,
    },
    Enum(Vec<Tag>),
    /// Each field has its high and low bit.
    Bitfield {
        width: u32,
        fields: Vec<(Name, u32, u32)>,
    },
}

/// What a name means outside a call.
enum Meaning {
    /// An enum member, or a `let` whose value is a known scalar.
    Constant(Constant, Type),
    Let(GlobalId, Type),
    Register(GlobalId, Type),
}

#[derive(Clone)]
struct Signature {
    name: Name,
    /// What each `Type::Parameter` is called.
    variables: Vec<Name>,
    parameters: Vec<Type>,
    /// How many of the first parameters a call may leave out.
    implicits: usize,
    result: Type,
    target: Target,
}

impl<'a> Environment<'a> {
    pub fn new(config: &'a Value, strict_sizes: bool) -> Self {
        Environment {
            program: Program::default(),
            config,
            strict_sizes,
            types: Vec::new(),
            type_names: FxHashMap::default(),
            values: FxHashMap::default(),
            signatures: FxHashMap::default(),
            callees: FxHashMap::default(),
            mappings: FxHashMap::default(),
            halves: FxHashMap::default(),
            constants: FxHashMap::default(),
        }
    }

    pub fn define(&mut self, definition: &Definition) -> Result<()> {
        let Definition { name, kind, attributes, span } = definition;
        match kind {
            Def::Synonym(parameters, body) => self.synonym(*name, parameters, body),
            Def::Struct(parameters, fields) => self.structure(*name, parameters, fields),
            Def::Union(parameters, variants) => self.union(*name, parameters, variants),
            Def::UnionClause(constructor, payload) => self.variant(*name, *constructor, payload),
            Def::Enum(members) => self.enumeration(*name, members),
            Def::EnumClause(member) => self.member(*name, *member),
            Def::Bitfield(bits, fields) => self.bitfield(*name, bits, fields),
            Def::Val(scheme, external) => self.val(*name, scheme, external.as_deref(), attributes),
            Def::Function(clauses) => self.function(definition, clauses),
            Def::FunctionClause(clause) => self.function(definition, std::slice::from_ref(clause)),
            Def::Mapping(scheme, clauses) => self.mapping(*name, scheme.as_ref(), clauses),
            Def::MappingClause(clause) => self.mapping_clause(*name, clause, Some(*span)),
            Def::Overload(members) => self.overload(*name, members),
            Def::Register(ty, initial) => self.register(*name, ty, initial.as_ref(), *span),
            Def::Let(pattern, value) => self.constant(pattern, value, *span),
            Def::Constraint(constraint) => match self.annotation(constraint, &[])? {
                Type::Truth(false) => {
                    fail(constraint.span, "the configuration breaks this constraint")
                }
                _ => Ok(()),
            },
        }
    }

    pub fn finish(mut self) -> Program {
        self.finish_mappings();
        self.program
    }

    pub fn constant_id(&mut self, constant: Constant) -> ConstantId {
        let all = &mut self.program.constants;
        *self.constants.entry(constant).or_insert_with_key(|constant| {
            all.push(constant.clone());
            ConstantId(all.len() as u32 - 1)
        })
    }

    pub fn shape(&self, ty: &Type) -> Option<&Shape> {
        match ty.head()? {
            Head::Named(TypeId(index)) => Some(&self.types[index].shape),
            _ => None,
        }
    }
}

fn already_defined<T>(name: Ident) -> Result<T> {
    fail(name.span, format!("`{}` is already defined", name.name))
}

/// Says that there is no such `what`, and names the closest of those that there are.
fn unknown<'n>(what: &str, name: Ident, known: impl Iterator<Item = &'n Name>) -> Error {
    let within = (name.name.len() / 3).min(3);
    let near = known.filter(|other| other.len().abs_diff(name.name.len()) <= within);
    let closest = near.map(|other| (strsim::osa_distance(name.name, other), other)).min();
    let advice = match closest {
        Some((distance, other)) if distance <= within => format!("; did you mean `{other}`?"),
        _ => String::new(),
    };
    Error::new(name.span, format!("there is no {what} `{}`{advice}", name.name))
}
