//! The part of a recording that says what the program is, and which model ran it.
//!
//! These types are the format: changing one needs a new version.

use crate::{Contents, OpenOptions, RecordingError, Sections, Subject, Tag};
use serde::{Deserialize, Serialize};
use strata_isa::Environment;
use strata_program::Argument;
use strata_protocol::Error;

pub const MADE_BY: Tag = *b"MADE";

pub const PROGRAM: Tag = *b"PROG";

pub const SOURCES: Tag = *b"TEXT";

pub const FILES: Tag = *b"LIBS";

/// What a target did, in the recording of one.
pub const TRACE: Tag = *b"TRCE";

#[derive(Default, Serialize, Deserialize)]
pub struct MadeBy {
    strata_version: String,
    pub model: String,
    pub model_version: String,
    pub fingerprint: u32,
    pub is_built_in: bool,
    pub is_riscv: bool,
    pub isa: Option<String>,
    pub config: Option<Vec<u8>>,
}

impl MadeBy {
    pub fn of(subject: &Subject) -> Self {
        let (model, options) = (&subject.model, &subject.options.model);
        Self {
            strata_version: env!("CARGO_PKG_VERSION").to_owned(),
            model: model.name().to_owned(),
            model_version: model.version().to_owned(),
            fingerprint: model.fingerprint(),
            is_built_in: options.spec.is_none(),
            is_riscv: model.is_riscv(),
            isa: options.isa.clone(),
            config: options.config.as_ref().and_then(|path| std::fs::read(path).ok()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct ProgramSection {
    pub name: String,
    pub contents: Contents,
    pub function: Option<String>,
    pub args: Option<String>,
    pub signatures: Vec<String>,
    pub is_bare: bool,
    pub regions: Vec<String>,
}

impl ProgramSection {
    pub fn of(subject: &Subject, arguments: &[Argument]) -> Self {
        let args = arguments.iter().map(Argument::to_string).collect::<Vec<_>>().join(",");
        Self {
            name: subject.options.file.display().to_string(),
            contents: subject.contents(),
            function: subject.function.as_ref().map(|function| function.name.clone()),
            args: subject.function.is_some().then_some(args),
            signatures: subject.options.signature.clone(),
            is_bare: subject.model.environment() == Environment::Bare,
            regions: subject.options.memory.clone(),
        }
    }
}

/// Makes the error for a recording that cannot be read.
pub fn damaged(options: &OpenOptions) -> impl Fn(RecordingError) -> Error {
    |cause| Error::Recording { path: options.file.clone(), cause: cause.into() }
}

/// The program in a recording. The user's options choose the model, and the recording the rest.
pub fn subject(file: &[u8], given: &OpenOptions) -> Result<Subject, Error> {
    if given.function.is_some() || given.args.is_some() || !given.program_args.is_empty() {
        return Err(Error::refused(
            "a recording holds its own function and arguments, so none can be given",
        ));
    }
    let sections = Sections::from_bytes(file).map_err(damaged(given))?;
    let made_by: MadeBy = sections.get(MADE_BY).map_err(damaged(given))?;
    let program: ProgramSection = sections.get(PROGRAM).map_err(damaged(given))?;
    let mut options = OpenOptions {
        file: program.name.into(),
        function: program.function,
        args: program.args,
        signature: program.signatures,
        platform: Some(if program.is_bare {
            crate::Platform::Bare
        } else {
            crate::Platform::Linux
        }),
        memory: program.regions,
        hardware: given
            .hardware
            .clone()
            .map_or_else(|| crate::Hardware::recorded_in(&sections, given), |own| Ok(Some(own)))?,
        ..given.clone()
    };
    options.model.isa = options.model.isa.or(made_by.isa);
    // One model's configuration means nothing to another.
    let config = made_by.config.filter(|_| {
        given.model.config.is_none() && given.model.spec.is_none() == made_by.is_built_in
    });
    let config = config.map(|text| temporary_file(&text)).transpose()?;
    options.model.config =
        options.model.config.or(config.as_ref().map(|file| file.path().to_owned()));
    let subject = Subject::of(program.contents, &options)?;
    let is_riscv = made_by.is_riscv && subject.model.is_riscv();
    if !is_riscv && made_by.model != subject.model.name() {
        return Err(Error::refused(format!(
            "{} was recorded on the model {} {}, which is of another architecture than {}; \
                 --spec chooses the model",
            given.file.display(),
            made_by.model,
            made_by.model_version,
            subject.model.name()
        )));
    }
    let options = OpenOptions {
        file: given.file.clone(),
        language: subject.options.language.clone(),
        model: crate::ModelOptions { isa: options.model.isa.clone(), ..given.model.clone() },
        ..options
    };
    Ok(Subject { recording: Some(sections.into()), options, ..subject })
}

fn temporary_file(text: &[u8]) -> Result<tempfile::NamedTempFile, Error> {
    let write = |file: tempfile::NamedTempFile| std::fs::write(file.path(), text).map(|()| file);
    let file = tempfile::Builder::new().suffix(".json").tempfile().and_then(write);
    file.map_err(|cause| Error::File { action: "write", path: std::env::temp_dir(), cause })
}

impl Subject {
    /// Whether it is the recording of a target, rather than of a simulated run.
    pub fn is_trace(&self) -> bool {
        self.recording.as_ref().is_some_and(|sections| sections.has(TRACE))
    }
}
