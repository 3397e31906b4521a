//! Host code that works on a circuit's cells.
//!
//! Invariant: a [`Routine`] is code that [`super::emit`] wrote, which touches only the first
//! `cells` words at its argument. It reads a bank at an index whose width bounds it.
#![allow(unsafe_code)]

use super::emit;
use crate::circuit::{Circuit, Values};
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{AbiParam, types};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use memmap2::{Mmap, MmapMut};
use strata_term::Term;

/// Gives a cell the value of a term. No term reads a cell that one of them assigns.
#[derive(Clone, Copy)]
pub struct Assignment {
    pub cell: usize,
    pub value: Term,
    /// What the cell is known to hold already.
    pub holds: Option<Term>,
}

pub struct Routine {
    assignments: Vec<Assignment>,
    /// `None` on a host that Cranelift does not support, or that forbids executable memory.
    code: Option<Mmap>,
    cells: usize,
}

impl Routine {
    pub fn new(circuit: &Circuit, assignments: Vec<Assignment>) -> Self {
        let cells = assignments.iter().map(|it| it.cell + 1).fold(circuit.cell_count(), usize::max);
        Self { code: compile(circuit, &assignments), assignments, cells }
    }

    #[inline]
    pub fn run(&self, circuit: &Circuit, cells: &mut [u64]) {
        let Some(code) = &self.code else { return self.interpret(circuit, cells) };
        assert!(cells.len() >= self.cells);
        // SAFETY: the code has this signature, and stays within the cells, as the module says.
        unsafe {
            let entry: unsafe extern "C" fn(*mut u64) = std::mem::transmute(code.as_ptr());
            entry(cells.as_mut_ptr());
        }
    }

    fn interpret(&self, circuit: &Circuit, cells: &mut [u64]) {
        for Assignment { cell, value, .. } in &self.assignments {
            cells[*cell] = Values::new(circuit, cells).get(*value);
        }
    }
}

fn compile(circuit: &Circuit, assignments: &[Assignment]) -> Option<Mmap> {
    let mut flags = settings::builder();
    let choices = [("opt_level", "none"), ("enable_verifier", "false"), ("unwind_info", "false")];
    choices.iter().try_for_each(|(name, value)| flags.set(name, value)).ok()?;
    let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
    let (mut context, mut scratch) = (Context::new(), FunctionBuilderContext::new());
    context.func.signature.call_conv = isa.default_call_conv();
    context.func.signature.params.push(AbiParam::new(types::I64));
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    emit::routine(&mut builder, circuit, assignments);
    builder.seal_all_blocks();
    builder.finalize(isa.frontend_config());
    let compiled = context.compile(&*isa, &mut ControlPlane::default());
    debug_assert!(compiled.is_ok(), "{:?}", compiled.as_ref().err());
    let code = compiled.ok().filter(|code| code.buffer.relocs().is_empty())?.code_buffer();
    let mut pages = MmapMut::map_anon(code.len()).ok()?;
    pages.copy_from_slice(code);
    pages.make_exec().ok()
}
