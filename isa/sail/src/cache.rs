//! Elaborated models on disk, since elaborating one takes longer than many programs run.
//!
//! A file is named for the front end, the configuration and where the model is, and is used only if
//! every text that went into it is still the same. Otherwise the model is elaborated again.

use crate::ir::{Packed, Program};
use crate::{Location, Sources};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use strata_base::{CacheFile, Source, stable_hash as hash};

/// A file that was read.
#[derive(Serialize, Deserialize)]
pub(crate) struct Input {
    location: Location,
    hash: u64,
    /// As a project file is not.
    is_source: bool,
}

impl Input {
    pub fn new(location: &Location, text: &Source, is_source: bool) -> Self {
        Self { location: location.clone(), hash: hash(text.text()), is_source }
    }
}

/// The inputs, the program, the length of each body, and the bodies.
pub(crate) struct CachedModel(CacheFile);

impl CachedModel {
    pub fn of(sources: &Sources, config: &serde_json::Value) -> Option<Self> {
        let key = (env!("FRONT_END"), sources, sources.entry.identity(), config.to_string());
        CacheFile::of("models", key).map(Self)
    }

    pub fn read(&self) -> Option<Program> {
        let bytes = Arc::new(self.0.read()?);
        let ((inputs, mut program, lengths), bodies): ((Vec<Input>, Program, Vec<usize>), _) =
            postcard::take_from_bytes(&bytes).ok()?;
        for input in inputs {
            let text = input.location.read().ok().filter(|it| hash(it.text()) == input.hash)?;
            if input.is_source {
                program.sources.add(text);
            }
        }
        let mut end = bytes.len() - bodies.len();
        let clauses = program.functions.iter_mut().flat_map(|function| &mut function.clauses);
        for (clause, length) in clauses.zip(lengths) {
            end += length;
            clause.packed = Some(Packed { bytes: bytes.clone(), part: end - length..end });
        }
        Some(program)
    }

    /// `None` if it could not be written, which costs only time.
    pub fn write(&self, inputs: &[Input], program: &Program) -> Option<()> {
        let (mut bodies, mut lengths) = (Vec::new(), Vec::new());
        for clause in program.functions.iter().flat_map(|function| &function.clauses) {
            let start = bodies.len();
            bodies = postcard::to_extend(&**clause, bodies).ok()?;
            lengths.push(bodies.len() - start);
        }
        self.0.write(&[postcard::to_stdvec(&(inputs, program, lengths)).ok()?, bodies].concat())
    }
}
