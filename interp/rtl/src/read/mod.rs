//! From a user's files to a netlist, and the binding that says what its signals mean.

pub mod binding;
pub mod btor;
pub mod netlist;
pub mod yosys;
