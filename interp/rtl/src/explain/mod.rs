//! Says, in the design's own names and lines, what happens in a cycle and where a bit came from.

pub mod firing;
mod lines;
pub mod origin;
pub mod path;
pub mod vcd;
mod walk;
