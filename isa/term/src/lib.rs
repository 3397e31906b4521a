//! Hash-consed bit-vector terms.
//!
//! A [`Term`] is a bit-vector of 1 to 128 bits, or a memory. A truth value is one bit. Operations
//! mean what they mean in SMT-LIB, so every one is total. Constructors fold constants and apply
//! local rewrites, and equal terms are one node, so `==` is cheap and structural.
//!
//! Nodes live as long as the process, which is what lets a term be `Copy` and of any depth.
//! Constants of up to 64 bits take no node, so concrete work allocates nothing. Work that can make
//! terms without bound watches [`Term::allocated_bytes`].
//!
//! Internal to strata: use the `strata` crate instead.

mod arithmetic;
mod bits;
mod compare;
mod logic;
mod memory;
mod node;
mod print;
mod quantifier;
mod slice;
#[cfg(test)]
mod tests;
mod walk;

pub use bits::{mask, to_signed};
pub use node::{MAX_WIDTH, Name, Op, Term};
pub use quantifier::Forall;
pub use strata_float::Operation as FloatOperation;
pub use walk::{Substitution, TermMap, TermSet, post_order};
