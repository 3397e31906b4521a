//! Templates as x86-64 code, in one pass.
//!
//! The commonest guest registers live in host registers and the rest in the frame, so the guest's
//! state is whole between any two instructions, and any block can jump to any other. An instruction
//! does all that can fail before it has any effect.

mod access;
mod assembler;
mod block;
mod float;
mod homes;
mod idioms;
mod lanes;
mod native;
mod spans;
mod thunks;
mod values;

pub use block::{Plan, Step, Writer, Written};
pub use homes::MOST_PINNED;
pub use native::{Caller, MOST_FUEL, Native};
