//! Sail text to syntax trees.

pub mod ast;
mod definitions;
mod expressions;
mod lexer;
mod parser;
mod patterns;
mod types;

pub use lexer::intern;
pub use parser::{Dialect, Item, Parser};
