//! Processor cores in Verilog: reading them, simulating them, and checking them against a Sail model.
//!
//! Yosys gives BTOR2, which becomes a [`Netlist`] with names and positions, and then a circuit of
//! terms. Cranelift compiles those for a [`Core`] that runs, and CaDiCaL is asked about them by
//! [`check`]. No instruction has a meaning here: each is the model's.
//!
//! Internal to strata: use the `strata` crate instead.

mod check;
mod circuit;
mod design;
mod effects;
mod explain;
mod forms;
mod lockstep;
mod ports;
mod read;
mod referee;
mod sat;
mod sim;

pub use check::report::{Counterexample, Outcome, Proof, Retirement, Row};
pub use check::{DEEPEST, LONGEST_SILENCE, Request, check};
pub use circuit::Values;
pub use design::{Design, DesignFiles};
pub use effects::Effects;
pub use explain::firing::Firing;
pub use explain::origin::{Link, Origin};
pub use explain::path::{Part, PathError, spell};
pub use lockstep::{Judgement, Lockstep};
pub use read::binding::{Binding, Mnemonics, Traps};
pub use read::netlist::{Netlist, NodeId, Signal, Sort, Span};
pub use referee::Mismatch;
pub use sim::core::{Core, CoreState, Devices};
pub use sim::history::History;
pub use sim::seed::Seed;

/// Makes room on the stack for one more level of a recursion whose depth a design decides.
fn deeply<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, work)
}
