//! TRIL as a subject.
//!
//! A session runs the compiled code, so time travel, recordings and every mode come with it. The
//! compiler's map says where the trees, symbols and nodes are.

mod map;

pub use map::{Spot, TrilMap};
pub use strata_tril::{Compiled, FunctionId};

use crate::{ModelOptions, OpenOptions, Subject, load_model};
use std::sync::Arc;
use strata_base::Source;
use strata_isa::{Environment, Model};
use strata_protocol::{Error, StratumName};
use strata_tril::{LoadOptions, Unit};

pub fn load_options(options: &OpenOptions) -> LoadOptions {
    LoadOptions { function: options.function.clone(), signatures: options.signature.clone() }
}

/// The model that runs a unit, and the one that encodes it. Each model spells assembly in its own
/// way, so the second is always the built-in one.
pub fn models(options: &OpenOptions) -> Result<[Arc<Model>; 2], Error> {
    let is_bare = options.platform == Some(crate::PlatformKind::Bare) || !options.memory.is_empty();
    let environment = if is_bare { Environment::Bare } else { Environment::User };
    let model = load_model(options, Some(64), environment)?;
    if options.model.spec.is_none() {
        return Ok([model.clone(), model]);
    }
    let built_in = OpenOptions { model: ModelOptions::default(), ..options.clone() };
    Ok([model, load_model(&built_in, Some(64), environment)?])
}

/// A file with this ending is read as TRIL even if it does not start like it, to say what is wrong.
pub fn has_extension(file: &std::path::Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tril"))
}

impl Subject {
    pub fn load_tril(bytes: &[u8], options: &OpenOptions) -> Result<Self, Error> {
        let source =
            Source::from_file(options.file.display().to_string(), bytes).map_err(Error::part)?;
        let unit = Unit::from_source(source, &load_options(options))?;
        unit.require_callees()?;
        Self::of_tril(unit, &[], options)
    }

    pub fn of_tril(unit: Unit, patches: &[String], options: &OpenOptions) -> Result<Self, Error> {
        let (compiled, model) = compile_unit(unit, patches, options)?;
        Ok(Self::of_compiled(compiled, model, options))
    }

    pub fn of_compiled(compiled: Compiled, model: Arc<Model>, options: &OpenOptions) -> Self {
        let compiled = Arc::new(compiled);
        let map = TrilMap { compiled: compiled.clone(), stratum: StratumName::Source };
        Self {
            program: Arc::new(compiled.program()),
            model,
            function: Some(compiled.declaration(compiled.unit.entry())),
            tril: Some(compiled),
            language: None,
            source_maps: vec![Arc::new(map)],
            recording: None,
            preparations: Vec::new(),
            options: options.clone(),
        }
    }

    /// The same subject, with the code of TRIL starting at `base`. Any other stays where it is.
    pub fn placed_at(&self, base: u64) -> Self {
        match &self.tril {
            Some(compiled) => {
                let moved =
                    Self::of_compiled(compiled.moved_to(base), self.model.clone(), &self.options);
                Self { language: self.language.clone(), ..moved }
            }
            None => self.clone(),
        }
    }
}

/// Compiles a unit, and then replaces the instructions that `patches` name. The model is to run it.
pub fn compile_unit(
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
