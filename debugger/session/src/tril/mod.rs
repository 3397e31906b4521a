//! TRIL as a subject and as the source stratum.
//!
//! A session runs the compiled code, so time travel, recordings and every mode come with it. The
//! compiler's map says where the trees, symbols and nodes are (`places`). Stepping by node (`steps`)
//! carries the machine's state into the interpreter at the start of a tree (`rehearsal`), and then
//! moves both along.

mod checks;
pub(crate) mod places;
mod rehearsal;
mod steps;

pub use checks::{Aim, Validation, equiv, synth, validate};
pub(crate) use places::Spot;
pub(crate) use rehearsal::TreeRun;
pub use strata_algebraic::DEFAULT_TIMEOUT;
pub use strata_tril::{Compiled, Finding, FunctionId, Round};

use crate::subject::load_model;
use crate::{Error, ModelOptions, OpenOptions, RunOutcome, Subject};
use std::sync::Arc;
use strata_base::{Control, Source};
use strata_isa::{Environment, Model};
use strata_program::{format_buffer, format_scalar};
use strata_tril::{Event, Interpreter, LoadOptions, Unit};

const NODES_BETWEEN_CHECKS: u64 = 1 << 14;
const SIGSEGV: i32 = 11;

pub(crate) fn load_options(options: &OpenOptions) -> LoadOptions {
    LoadOptions { function: options.function.clone(), signatures: options.signature.clone() }
}

/// The model that runs a unit, and the one that encodes it. Each model spells assembly in its own
/// way, so the second is always the built-in one.
fn models(options: &OpenOptions) -> Result<[Arc<Model>; 2], Error> {
    let is_bare = options.platform == Some(crate::Platform::Bare) || !options.memory.is_empty();
    let environment = if is_bare { Environment::Bare } else { Environment::User };
    let model = load_model(options, Some(64), environment)?;
    if options.model.spec.is_none() {
        return Ok([model.clone(), model]);
    }
    let built_in = OpenOptions { model: ModelOptions::default(), ..options.clone() };
    Ok([model, load_model(&built_in, Some(64), environment)?])
}

/// A file with this ending is read as TRIL even if it does not start like it, to say what is wrong.
pub(crate) fn has_extension(file: &std::path::Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tril"))
}

impl Subject {
    pub(crate) fn load_tril(bytes: &[u8], options: &OpenOptions) -> Result<Self, Error> {
        let source =
            Source::from_file(options.file.display().to_string(), bytes).map_err(Error::part)?;
        let unit = Unit::from_source(source, &load_options(options))?;
        unit.require_callees()?;
        Self::of_tril(unit, &[], options)
    }

    pub(crate) fn of_tril(
        unit: Unit,
        patches: &[String],
        options: &OpenOptions,
    ) -> Result<Self, Error> {
        let (compiled, model) = compile_unit(unit, patches, options)?;
        Ok(Self::of_compiled(compiled, model, options))
    }

    fn of_compiled(compiled: Compiled, model: Arc<Model>, options: &OpenOptions) -> Self {
        Self {
            program: Arc::new(compiled.program()),
            model,
            function: Some(compiled.declaration(compiled.unit.entry())),
            tril: Some(Arc::new(compiled)),
            recording: None,
            options: options.clone(),
        }
    }

    /// The same subject, with the code of TRIL starting at `base`. Any other stays where it is.
    pub fn placed_at(&self, base: u64) -> Self {
        match &self.tril {
            Some(compiled) => {
                Self::of_compiled(compiled.moved_to(base), self.model.clone(), &self.options)
            }
            None => self.clone(),
        }
    }
}

/// Compiles a unit, and then replaces the instructions that `patches` name. The model is to run it.
fn compile_unit(
    unit: Unit,
    patches: &[String],
    options: &OpenOptions,
) -> Result<(Compiled, Arc<Model>), Error> {
    unit.require_no_holes()?;
    let [model, assembler] = models(options)?;
    let mut compiled = strata_tril::compile(unit, &assembler)?;
    patches.iter().try_for_each(|patch| compiled.patch(patch, &assembler))?;
    Ok((compiled, model))
}

/// Reads TRIL and compiles it. A callee that no file defines is left for a linker.
pub fn compile(options: &OpenOptions) -> Result<Compiled, Error> {
    Ok(compile_unit(read_unit(options)?, &[], options)?.0)
}

/// Reads a file that must be TRIL.
fn read_unit(options: &OpenOptions) -> Result<Unit, Error> {
    let source = Source::read(&options.file)?;
    if source.text().starts_with("\x7fELF") {
        return Err(Error::refused(format!(
            "{} is an ELF file, and this command takes TRIL",
            source.name()
        )));
    }
    Ok(Unit::from_source(source, &load_options(options))?)
}

/// Runs the subject's function in the interpreter, on the memory that its code would start with.
pub(crate) fn interpret(subject: &Subject, control: &Control) -> Result<RunOutcome, Error> {
    let only_tril = || {
        Error::refused(format!(
            "{} is not TRIL, so it runs only as machine code",
            subject.program.name
        ))
    };
    let compiled = subject.tril.as_ref().ok_or_else(only_tril)?;
    let launched = subject.launch(subject.arguments()?, None)?;
    let (call, mut memory) = (launched.call.ok_or_else(only_tril)?, launched.beginning.memory);
    let (stack, unit) = (call.stack.start..call.stack_pointer, &compiled.unit);
    let mut interpreter = Interpreter::new(unit, &compiled.addresses, stack);
    interpreter.enter(unit.entry(), &call.arguments, &mut memory).map_err(Error::part)?;
    let mut outcome = RunOutcome::default();
    let (status, why) = loop {
        outcome.instructions += 1;
        match interpreter.step(&mut memory) {
            Ok(Event::Finished(result)) => {
                let bits = result.and_then(|result| result.as_u64()).unwrap_or_default();
                outcome.result.push(format_scalar(&call.signature.result, bits));
                for buffer in &call.buffers {
                    let mut bytes = vec![0; buffer.size as usize];
                    memory.peek(buffer.address, &mut bytes).map_err(Error::part)?;
                    outcome.result.push(format_buffer(&buffer.element, &bytes));
                }
                return Ok(outcome);
            }
            Ok(_)
                if outcome.instructions.is_multiple_of(NODES_BETWEEN_CHECKS)
                    && control.check().is_err() =>
            {
                break (
                    crate::run::GAVE_UP,
                    "the time limit was reached, so the outcome is UNKNOWN".to_owned(),
                );
            }
            Ok(_) => {}
            Err(fault) => break (crate::run::SIGNALLED + SIGSEGV, fault.to_string()),
        }
    };
    let function = &unit[interpreter.top().function];
    let node = interpreter.top().next_node();
    let place = node.map(|node| {
        format!(
            " at {} ({}:{})",
            function.describe(node),
            function.source.name(),
            function[node].line
        )
    });
    let message = format!("stopped in {}{}: {why}", function.name, place.unwrap_or_default());
    Ok(RunOutcome { status, messages: vec![message], ..outcome })
}
