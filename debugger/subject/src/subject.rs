//! A program, with the model that will run it.

use crate::{OpenOptions, Sections, SourceMap};
use std::sync::Arc;
use strata_isa::Model;
use strata_program::{Argument, Function, Program, parse_arguments};
use strata_protocol::Error;

/// What a session, a run or a proof is about.
#[derive(Clone)]
pub struct Subject {
    /// The machine code, with its symbols and debug information.
    pub program: Arc<Program>,
    /// What gives its instructions their meaning.
    pub model: Arc<Model>,
    /// The function to call: the one named, or a TRIL file's first.
    pub function: Option<Function>,
    /// The TRIL that the program was compiled from, with the compiler's map.
    pub tril: Option<Arc<strata_tril::Compiled>>,
    /// The program that the TRIL was lowered from, if any.
    pub language: Option<Arc<dyn strata_languages::Language>>,
    /// The sources that the program was compiled from here, highest first. With none, DWARF speaks.
    pub source_maps: Vec<Arc<dyn SourceMap>>,
    /// The file's sections, if it was a recording.
    pub recording: Option<Arc<Sections>>,
    /// What a counterexample changes before its first instruction.
    pub preparations: Vec<strata_platform::Preparation>,
    /// How it was opened. For a recording, these are the options that made it.
    pub options: OpenOptions,
}

/// What a program is rebuilt from.
pub enum Contents {
    Elf(Vec<u8>),
    Raw {
        bytes: Vec<u8>,
        address: u64,
    },
    /// A target that was attached to with no file.
    Nothing {
        xlen: u32,
    },
    /// Each file's path and text, and the instructions that were replaced.
    Tril {
        texts: Vec<(String, String)>,
        patches: Vec<String>,
    },
    /// A program in the language that the ending of `name` tells.
    Language {
        name: String,
        text: String,
        options: strata_languages::Options,
        patches: Vec<String>,
    },
}

impl Subject {
    pub fn contents(&self) -> Contents {
        if let Some((language, compiled)) = self.language.as_ref().zip(self.tril.as_ref()) {
            let source = &language.lowered().layers[0].source;
            return Contents::Language {
                name: source.name().to_owned(),
                text: source.text().to_owned(),
                options: self.options.language.clone(),
                patches: compiled.patches.clone(),
            };
        } else if let Some(compiled) = &self.tril {
            return Contents::Tril {
                texts: compiled.unit.texts(),
                patches: compiled.patches.clone(),
            };
        }
        let bytes = self.program.file().to_vec();
        match self.program.format {
            strata_program::Format::Elf => Contents::Elf(bytes),
            strata_program::Format::Raw => Contents::Raw { bytes, address: self.program.entry },
            _ => Contents::Nothing { xlen: self.program.xlen },
        }
    }

    /// The program's file if a recording holds it as it is, and else no bytes.
    pub fn recorded_file(&self) -> strata_program::Bytes {
        let is_file = self.tril.is_none() && self.program.format == strata_program::Format::Elf;
        if is_file { self.program.file().clone() } else { Default::default() }
    }

    /// The arguments that the options give.
    pub fn arguments(&self) -> Result<Vec<Argument>, Error> {
        if let Some(arguments) = self.arguments_of_language()? {
            return Ok(arguments);
        }
        match (&self.function, &self.options.args) {
            (Some(function), text) => Ok(parse_arguments(
                text.as_deref().unwrap_or_default(),
                function,
                self.program.xlen,
            )?),
            (None, None) => Ok(Vec::new()),
            (None, Some(_)) => Err(Error::refused(
                "--args are a function's, so they need --function; a program's own go after `--`",
            )),
        }
    }

    /// A function that is given no arguments gets zeros, since a proof needs none.
    pub fn arguments_or_zeros(&self) -> Result<Vec<Argument>, Error> {
        let zero = |parameter: &strata_program::Parameter| Argument::Scalar {
            ty: parameter.ty.clone(),
            bits: 0,
        };
        if let Some(arguments) = self.arguments_of_language()? {
            return Ok(arguments);
        }
        match &self.function {
            Some(function) if self.options.args.is_none() && function.signature.declared => {
                Ok(function.signature.parameters.iter().map(zero).collect())
            }
            _ => self.arguments(),
        }
    }
}
