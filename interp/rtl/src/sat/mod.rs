//! Questions about a clocked system, put to CaDiCaL: terms become gates, and gates become clauses.

pub mod blast;
pub mod gates;
pub mod unroll;
