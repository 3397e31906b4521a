//! The property and expression language: C expressions over 64-bit values that wrap.
//!
//! An [`Expression`] is evaluated to terms through a [`Scope`]. A proof's scope answers with symbols
//! and the debugger's with constants, which fold, so both use the same evaluator.
//!
//! Internal to strata: use the `strata` crate instead.

mod evaluate;
mod expression;
mod format;
mod lexer;
mod names;
mod operators;
mod parser;
mod phrases;
mod scope;
mod syntax;
mod type_names;
mod value;

pub use expression::{Buffer, Expression, Goal, parse_goal};
pub use format::Radix;
pub use scope::{Moment, Scope};
pub use value::{Place, Value};
