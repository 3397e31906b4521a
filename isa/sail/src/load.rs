//! Reads the files of a model in order and hands each definition to the elaborator.

use rustc_hash::FxHashSet;
use serde_json::Value;
use strata_base::{Diagnostic, Source};

use crate::cache::{CachedModel, Input};
use crate::elaborate::Environment;
use crate::ir::Program;
use crate::limits::{MAX_ERRORS, MAX_NESTING, STACK_BYTES};
use crate::syntax::{Dialect, Item, Parser};
use crate::{Location, Sources, project};

/// Loads a model under a configuration. A syntax error ends the load; other errors do not.
pub fn load(sources: &Sources, config: &Value) -> Result<Program, Vec<Diagnostic>> {
    elaborate(sources, config).map(|(program, _)| program)
}

/// The same, through the user's cache.
pub fn load_cached(sources: &Sources, config: &Value) -> Result<Program, Vec<Diagnostic>> {
    let Some(cache) = CachedModel::of(sources, config) else { return load(sources, config) };
    if let Some(program) = cache.read() {
        return Ok(program);
    }
    let (program, inputs) = elaborate(sources, config)?;
    cache.write(&inputs, &program);
    Ok(program)
}

type Elaborated = Result<(Program, Vec<Input>), Vec<Diagnostic>>;

fn elaborate(sources: &Sources, config: &Value) -> Elaborated {
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || load_here(sources, config))
            .map_err(|error| vec![Diagnostic::unplaced(format!("cannot load Sail: {error}"))])?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn load_here(sources: &Sources, config: &Value) -> Elaborated {
    let mut loader = Loader {
        environment: Environment::new(config, sources.strict_sizes),
        dialect: Dialect::default(),
        seen: FxHashSet::default(),
        inputs: Vec::new(),
        errors: Vec::new(),
    };
    if let Err(error) = loader.model(sources) {
        loader.errors.push(error);
    }
    if loader.errors.is_empty() {
        Ok((loader.environment.finish(), loader.inputs))
    } else {
        Err(loader.errors)
    }
}

struct Loader<'a> {
    environment: Environment<'a>,
    dialect: Dialect,
    seen: FxHashSet<Location>,
    inputs: Vec<Input>,
    errors: Vec<Diagnostic>,
}

impl Loader<'_> {
    fn model(&mut self, sources: &Sources) -> Result<(), Diagnostic> {
        let entry = sources.entry.read()?;
        if entry.name().ends_with(".sail_project") {
            self.inputs.push(Input::new(&sources.entry, &entry, false));
            for (path, place) in project::files(&entry)? {
                let location = sources.entry.parent().join(&path);
                let source = location.read().map_err(|error| entry.error(place, error.message))?;
                self.file(&location, &source, 0)?;
            }
        } else {
            self.file(&sources.entry, &entry, 0)?;
        }
        sources.adapters.iter().try_for_each(|adapter| self.file(adapter, &adapter.read()?, 0))
    }

    /// Does nothing for a file that was loaded before.
    fn file(
        &mut self,
        location: &Location,
        source: &Source,
        depth: usize,
    ) -> Result<(), Diagnostic> {
        if !self.seen.insert(location.identity()) {
            return Ok(());
        }
        self.inputs.push(Input::new(location, source, true));
        let file = self.environment.program.sources.add(source.clone());
        let mut parser = Parser::new(file, source.name(), source.text())
            .map_err(|error| error.place(&self.environment.program.sources))?;
        loop {
            let item = parser.next_item(&mut self.dialect);
            match item.map_err(|error| error.place(&self.environment.program.sources))? {
                None => return Ok(()),
                Some(Item::Definition(definition)) => {
                    if let Err(error) = self.environment.define(&definition) {
                        self.errors.push(error.place(&self.environment.program.sources));
                    }
                    if self.errors.len() >= MAX_ERRORS {
                        return Err(Diagnostic::unplaced(format!(
                            "stopped after {MAX_ERRORS} errors"
                        )));
                    }
                }
                Some(Item::Include { path, library, span }) => {
                    if depth >= MAX_NESTING {
                        let message = format!("includes are nested more than {MAX_NESTING} deep");
                        return Err(source.error(span.range(), message));
                    }
                    let folder =
                        if library { Location::Embedded("lib".into()) } else { location.parent() };
                    let included = folder.join(&path);
                    let text =
                        included.read().map_err(|e| source.error(span.range(), e.message))?;
                    self.file(&included, &text, depth + 1)?;
                }
            }
        }
    }
}
