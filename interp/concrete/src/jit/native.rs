//! Host machine code: compiling it, keeping it, and calling it.
//!
//! Code is written to fresh pages, which then become executable and are never writable again.
//! Invariant: only functions that [`super::emit`] wrote are called, with a [`Frame`] whose jump table
//! holds only such functions, all of them still alive.
#![allow(unsafe_code)]

use super::emit::{self, Exit, Surroundings};
use super::frame::{Frame, cell};
use super::plan::Plan;
use super::regions::Checks;
use super::template::Node;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use memmap2::{Mmap, MmapMut};

pub struct Function(Mmap);

impl Function {
    pub fn address(&self) -> u64 {
        self.0.as_ptr().expose_provenance() as u64
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }
}

struct Backend {
    isa: OwnedTargetIsa,
    context: Context,
    builder_context: FunctionBuilderContext,
}

pub struct Compiler {
    backend: Backend,
    /// From the host's calling convention to the regions', which allows tail calls.
    entry: Function,
    /// To [`soft_float`], keeping every register, so that a rare call costs the common path nothing.
    soft_float: Function,
}

fn signature(convention: CallConv, parameters: usize, results: usize) -> Signature {
    let words = |count| vec![AbiParam::new(I64); count];
    Signature { params: words(parameters), returns: words(results), call_conv: convention }
}

fn region_signature() -> Signature {
    signature(CallConv::Tail, 2, 1)
}

fn soft_float_signature() -> Signature {
    signature(CallConv::PreserveAll, 2, 0)
}

unsafe extern "C" fn soft_float(cells: *mut u64, node: *const Node) {
    // SAFETY: compiled code passes its frame, and a node of a template that its region keeps.
    let (call, node) = unsafe { (&mut *cells.add(cell::FLOAT_CALL).cast::<[u64; 4]>(), &*node) };
    if let Node::Float(float) = node {
        let (flags, result) = float.operation.apply(call[0] as u8, &call[1..]);
        (call[0], call[1]) = (flags.into(), result);
    }
}

impl Backend {
    fn for_host() -> Option<Self> {
        let mut flags = settings::builder();
        let verify = if cfg!(test) { "true" } else { "false" };
        // Tail calls need frame pointers. The emitter folds what Cranelift's optimiser would.
        let choices = [
            ("opt_level", "none"),
            ("preserve_frame_pointers", "true"),
            ("enable_verifier", verify),
        ];
        choices.iter().try_for_each(|(name, value)| flags.set(name, value)).ok()?;
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        Some(Self { isa, context: Context::new(), builder_context: FunctionBuilderContext::new() })
    }

    fn compile(
        &mut self,
        signature: Signature,
        write: impl FnOnce(&mut FunctionBuilder),
    ) -> Option<Function> {
        self.context.clear();
        self.context.func.signature = signature;
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.builder_context);
        write(&mut builder);
        builder.seal_all_blocks();
        builder.finalize(self.isa.frontend_config());
        let compiled = self.context.compile(&*self.isa, &mut ControlPlane::default());
        debug_assert!(compiled.is_ok(), "{:?}", compiled.as_ref().err());
        // A relocation is a call to a library routine that stands in for a missing instruction.
        let code = compiled.ok().filter(|code| code.buffer.relocs().is_empty())?.code_buffer();
        let mut pages = MmapMut::map_anon(code.len()).ok()?;
        pages.copy_from_slice(code);
        pages.make_exec().ok().map(Function)
    }

    /// Calls `target`, or else its own last argument, in another convention.
    fn adapter(
        &mut self,
        outer: Signature,
        inner: Signature,
        target: Option<u64>,
    ) -> Option<Function> {
        self.compile(outer, |builder| {
            let entry = builder.create_block();
            builder.append_block_params_for_function_params(entry);
            builder.switch_to_block(entry);
            let arguments = builder.block_params(entry).to_vec();
            let callee = match target {
                Some(address) => builder.ins().iconst(I64, address as i64),
                None => arguments[2],
            };
            let inner = builder.import_signature(inner);
            let call = builder.ins().call_indirect(inner, callee, &arguments[..2]);
            let results = builder.inst_results(call).to_vec();
            builder.ins().return_(&results);
        })
    }
}

impl Compiler {
    /// `None` on a host that Cranelift does not support, or that forbids executable memory.
    pub fn new() -> Option<Self> {
        let mut backend = Backend::for_host()?;
        let host = backend.isa.default_call_conv();
        let entry = backend.adapter(signature(host, 3, 1), region_signature(), None)?;
        let routine = Some(soft_float as *const () as u64);
        let soft_float = backend.adapter(soft_float_signature(), signature(host, 2, 0), routine)?;
        Some(Self { backend, entry, soft_float })
    }

    /// The plan and the checks must be kept for as long as the function is.
    pub fn compile(
        &mut self,
        plan: &Plan,
        checks: &Checks,
        float_flags: Option<u16>,
        spread: bool,
    ) -> Option<Function> {
        let has_fused_multiply_add = self.backend.isa.has_native_fma();
        let soft_float = self.soft_float.address();
        self.backend.compile(region_signature(), |builder| {
            let surroundings = Surroundings {
                float_flags,
                spread,
                has_fused_multiply_add,
                soft_float,
                soft_float_signature: builder.import_signature(soft_float_signature()),
                region_signature: builder.import_signature(region_signature()),
            };
            emit::region(builder, plan, checks, surroundings);
        })
    }

    /// Runs the code that is linked at the frame's pc, for at most `fuel` instructions. Gives the
    /// fuel that is left, and why it came back.
    pub fn run(&self, frame: &mut Frame, fuel: u64) -> (u64, Exit) {
        let Some(code) = frame.linked(frame.cells[cell::PC]) else { return (fuel, Exit::Unlinked) };
        // SAFETY: `entry` was compiled with this signature, and the module's invariant covers `code`.
        let left = unsafe {
            let entry: unsafe extern "C" fn(*mut u64, u64, u64) -> u64 =
                std::mem::transmute(self.entry.0.as_ptr());
            entry(frame.cells.as_mut_ptr(), fuel, code)
        };
        let exits = [Exit::Unlinked, Exit::Declined, Exit::OutOfFuel];
        (left, exits[frame.cells[cell::EXIT] as usize])
    }
}
