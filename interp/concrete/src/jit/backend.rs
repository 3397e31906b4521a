//! Cranelift, which turns a planned region into the bytes of a host function.

use super::emit::{self, Surroundings};
use super::plan::Plan;
use super::regions::Checks;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

/// The plan and the checks must be kept for as long as their code can run.
pub struct Job {
    pub plan: Plan,
    pub checks: Checks,
    pub float_flags: Option<u16>,
    pub spread: bool,
}

pub struct Backend {
    isa: OwnedTargetIsa,
    context: Context,
    builder_context: FunctionBuilderContext,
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

impl Backend {
    /// `None` on a host that Cranelift does not support.
    pub fn for_host() -> Option<Self> {
        let mut flags = settings::builder();
        let verify = if cfg!(test) { "true" } else { "false" };
        // Tail calls need frame pointers. The emitter folds what Cranelift's optimiser would.
        let choices = [
            ("opt_level", "none"),
            ("preserve_frame_pointers", "true"),
            ("enable_verifier", verify),
            ("unwind_info", "false"),
        ];
        choices.iter().try_for_each(|(name, value)| flags.set(name, value)).ok()?;
        let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
        Some(Self { isa, context: Context::new(), builder_context: FunctionBuilderContext::new() })
    }

    /// Takes a frame, fuel and a region in the host's convention, and calls the region in its own,
    /// which allows tail calls.
    pub fn entry(&mut self) -> Option<Vec<u8>> {
        self.adapter(signature(self.isa.default_call_conv(), 3, 1), region_signature(), None)
    }

    /// Calls a host function of two words and keeps every register, so that a rare call costs the
    /// common path nothing.
    pub fn preserving(&mut self, function: u64) -> Option<Vec<u8>> {
        let host = signature(self.isa.default_call_conv(), 2, 0);
        self.adapter(soft_float_signature(), host, Some(function))
    }

    pub fn region(&mut self, job: &Job, soft_float: u64) -> Option<Vec<u8>> {
        let has_fused_multiply_add = self.isa.has_native_fma();
        let has_rounding = self.isa.has_round();
        self.compile(region_signature(), |builder| {
            let surroundings = Surroundings {
                float_flags: job.float_flags,
                spread: job.spread,
                has_fused_multiply_add,
                has_rounding,
                soft_float,
                soft_float_signature: builder.import_signature(soft_float_signature()),
                region_signature: builder.import_signature(region_signature()),
            };
            emit::region(builder, &job.plan, &job.checks, surroundings);
        })
    }

    fn compile(
        &mut self,
        signature: Signature,
        write: impl FnOnce(&mut FunctionBuilder),
    ) -> Option<Vec<u8>> {
        self.context.clear();
        self.context.func.signature = signature;
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.builder_context);
        write(&mut builder);
        builder.seal_all_blocks();
        builder.finalize(self.isa.frontend_config());
        let compiled = self.context.compile(&*self.isa, &mut ControlPlane::default());
        debug_assert!(compiled.is_ok(), "{:?}", compiled.as_ref().err());
        // A relocation is a call to a library routine that stands in for a missing instruction.
        Some(compiled.ok().filter(|code| code.buffer.relocs().is_empty())?.code_buffer().to_vec())
    }

    /// Calls `target`, or else its own last argument, in another convention.
    fn adapter(
        &mut self,
        outer: Signature,
        inner: Signature,
        target: Option<u64>,
    ) -> Option<Vec<u8>> {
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
