//! What is validated.

use crate::l1::l0::L0;
use crate::l1::syntax::Program;
use std::sync::Arc;
use strata_isa::Model;
use strata_tril::Compiled;

/// A program, and what was made of it.
pub struct Build<'a> {
    pub program: &'a Program,
    /// The count of steps that it was lowered for, unless the caller gives that.
    pub limit: Option<u64>,
    pub l0: &'a L0,
    pub compiled: &'a Compiled,
    pub model: &'a Arc<Model>,
}
