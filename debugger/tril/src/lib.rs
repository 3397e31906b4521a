//! TRIL: front end, interpreter, compiler and validator.
//!
//! `front` reads either syntax into a verified [`Unit`]. `semantics` says what each opcode computes,
//! and the [`Interpreter`] runs a unit by it. `back` compiles a unit to RV64, with a map of its own
//! reasons. `validate` checks that code, `compare` compares two functions and `synth` fills holes.
//!
//! Internal to strata: use the `strata` crate instead.

mod addresses;
mod back;
mod check;
mod compare;
mod flow;
mod front;
mod holes;
mod interpreter;
mod ir;
mod opcode;
mod semantics;
mod synth;
mod types;
mod unit;
mod validate;

pub use addresses::Addresses;
pub use back::{
    Compiled, Frame, Home, INSTRUCTION_BYTES, Instruction, NodeCode, Origin, Phase, Place,
    Register, Routine, compile,
};
pub use check::{Finding, Input};
pub use compare::{Comparison, Side, equiv};
pub use flow::Edge;
pub use front::{MAX_DEPTH, is_tril};
pub use holes::Hole;
pub use interpreter::{Activation, Event, Fault, Interpreter, World};
pub use ir::{
    Block, BlockId, Function, FunctionId, Node, NodeId, Operand, Symbol, SymbolId, Tree, TreeId,
};
pub use opcode::{Opcode, Operation};
pub use synth::{Round, Sketch, Synthesis, Wanted, synthesise};
pub use types::Type;
pub use unit::{LoadOptions, Unit};
pub use validate::{Divergence, Validation, validate};
