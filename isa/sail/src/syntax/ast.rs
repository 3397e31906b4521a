//! The syntax tree. Constraints on quantifiers, kinds and termination measures are parsed and dropped.

use num_bigint::{BigInt, BigUint};
use strata_base::Span;

/// An interned identifier or operator. A type variable keeps its quote.
pub type Name = &'static str;

#[derive(Clone, Copy, Debug)]
pub struct Ident {
    pub name: Name,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Literal {
    Unit,
    Bool(bool),
    Int(BigInt),
    Bits { width: u32, value: BigUint },
    String(String),
}

/// A type, a size or a constraint: Sail writes all three in one grammar.
#[derive(Clone, Debug)]
pub struct TypeExpr {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TypeKind {
    Variable(Name),
    Number(i128),
    Truth(bool),
    /// A name with any arguments, or an operator with its operands.
    Apply(Name, Vec<TypeExpr>),
    Tuple(Vec<TypeExpr>),
    Set(Vec<TypeExpr>),
    Exists(Vec<Name>, Box<TypeExpr>),
    If(Box<[TypeExpr; 3]>),
    Config(Vec<Name>),
}

/// `forall variables. from -> to`, or with `<->`.
#[derive(Clone, Debug)]
pub struct Scheme {
    pub variables: Vec<Name>,
    pub from: TypeExpr,
    pub to: TypeExpr,
    pub bidirectional: bool,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Wildcard,
    Literal(Literal),
    Name(Name),
    TypeVariable(Name),
    /// A constructor or a mapping, with its arguments as one pattern.
    Apply(Name, Box<Pattern>),
    Tuple(Vec<Pattern>),
    Annotated(Box<Pattern>, TypeExpr),
    As(Box<Pattern>, Box<Pattern>),
    Concat(Vec<Pattern>),
    Append(Vec<Pattern>),
    Subrange {
        name: Name,
        high: u32,
        low: u32,
    },
    Struct(Vec<(Ident, Pattern)>),
    Vector(Vec<Pattern>),
    List(Vec<Pattern>),
    Cons(Box<Pattern>, Box<Pattern>),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Literal),
    Undefined,
    Name(Name),
    /// A call of a function, constructor, mapping or operator.
    Call(Name, Vec<Expr>),
    Tuple(Vec<Expr>),
    Vector(Vec<Expr>),
    List(Vec<Expr>),
    Struct(Vec<(Ident, Expr)>),
    /// `{base with field = value}` and `[base with index = value]`.
    Update(Box<Expr>, Vec<(Selector, Expr)>),
    Select(Box<Expr>, Box<Selector>),
    Annotated(Box<Expr>, TypeExpr),
    If(Box<Expr>, Box<Expr>, Option<Box<Expr>>),
    Match(Box<Expr>, Vec<Arm>),
    Try(Box<Expr>, Vec<Arm>),
    Block(Vec<Statement>),
    Assign(Box<Expr>, Box<Expr>),
    Return(Box<Expr>),
    Throw(Box<Expr>),
    Foreach(Box<Foreach>),
    While(Box<Expr>, Box<Expr>),
    Repeat(Box<Expr>, Box<Expr>),
    /// `sizeof(..)`, `constraint(..)` or a bare type variable.
    Sizeof(TypeExpr),
    Config(Vec<Name>),
}

#[derive(Clone, Debug)]
pub enum Selector {
    Field(Ident),
    Index(Expr),
    Range(Expr, Expr),
}

#[derive(Clone, Debug)]
pub struct Foreach {
    pub variable: Ident,
    pub from: Expr,
    pub to: Expr,
    pub step: Option<Expr>,
    pub descending: bool,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Let { pattern: Pattern, value: Expr, mutable: bool, span: Span },
    Expr(Expr),
}

/// An arm of a match, a clause of a function, or one direction of a mapping's clause.
#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guards: Vec<Expr>,
    pub body: Expr,
    pub span: Span,
}

/// One side of `<->`.
#[derive(Clone, Debug)]
pub struct Side {
    pub pattern: Pattern,
    pub guards: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub enum MappingClause {
    Both(Side, Side),
    Forwards(Arm),
    Backwards(Arm),
}

#[derive(Clone, Debug)]
pub struct FunctionClause {
    pub variables: Vec<Name>,
    pub result: Option<TypeExpr>,
    pub arm: Arm,
}

#[derive(Clone, Debug)]
pub struct BitfieldField {
    pub name: Ident,
    pub high: TypeExpr,
    pub low: TypeExpr,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: Ident,
    pub kind: DefinitionKind,
    pub attributes: Vec<Name>,
    pub span: Span,
}

/// A scattered definition is an empty one followed by clauses.
#[derive(Clone, Debug)]
pub enum DefinitionKind {
    Synonym(Vec<Name>, TypeExpr),
    Struct(Vec<Name>, Vec<(Ident, TypeExpr)>),
    Union(Vec<Name>, Vec<(Ident, TypeExpr)>),
    UnionClause(Ident, TypeExpr),
    Enum(Vec<Ident>),
    EnumClause(Ident),
    Bitfield(TypeExpr, Vec<BitfieldField>),
    /// The second field is the name given to the host, if there is one.
    Val(Scheme, Option<String>),
    Function(Vec<FunctionClause>),
    FunctionClause(FunctionClause),
    Mapping(Option<Scheme>, Vec<MappingClause>),
    MappingClause(MappingClause),
    Overload(Vec<Ident>),
    Register(TypeExpr, Option<Expr>),
    Let(Pattern, Expr),
    Constraint(TypeExpr),
}
