//! The property and expression language: C expressions over 64-bit values that wrap.
//!
//! An [`Expression`] is evaluated to terms through a [`Scope`]. A proof's scope answers with symbols
//! and the debugger's with constants, which fold, so both use the same evaluator.
//!
//! A [`Value`] is a type and a place. A [`Reader`] reads it into a [`Tree`], which becomes text last.
//!
//! Internal to strata: use the `strata` crate instead.

mod access;
mod containers;
mod descriptions;
mod evaluate;
mod expression;
mod lexer;
mod names;
mod notation;
mod objects;
mod operators;
mod overloads;
mod parser;
mod phrases;
mod problem;
mod reader;
mod scope;
mod strings;
mod syntax;
mod tree;
mod type_names;
mod value;

pub use containers::{Label, Style};
pub use descriptions::Descriptions;
pub use expression::{Buffer, Expression, Goal, parse_goal};
pub use problem::{Missing, Problem};
pub use reader::Reader;
pub use scope::{Moment, Scope};
pub use tree::{Child, Radix, Shape, Text, Tree};
pub use value::{Place, Value};
