//! The Sail front end: source text to core IR.
//!
//! `load` follows project files and includes, `syntax` parses, `elaborate` resolves names, overloads
//! and implicit sizes into a `tree`, and `lower` flattens that into the [`ir`].
//!
//! Internal to strata: use the `strata` crate instead.

mod builtins;
mod cache;
mod config;
mod elaborate;
mod error;
pub mod ir;
mod limits;
mod load;
mod location;
mod lower;
mod project;
mod syntax;
mod tree;
mod types;

pub use config::parse_json;
pub use load::{load, load_cached};
pub use location::{Location, Sources};
