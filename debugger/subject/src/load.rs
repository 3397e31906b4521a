//! Opening a file, told apart by content.

use crate::tril::{compile_unit, load_options};
use crate::{Contents, OpenOptions, PlatformKind, Subject, load_model, platform_options};
use std::sync::Arc;
use strata_base::Source;
use strata_isa::Environment;
use strata_languages::Ending;
use strata_program::{Bytes, Program};
use strata_protocol::Error;
use strata_tril::{Compiled, Unit};

/// The largest file that is opened.
const LARGEST_FILE: u64 = 8 << 30;

fn read(options: &OpenOptions) -> Result<Vec<u8>, Error> {
    use std::io::Read;
    let failed = |cause| Error::File { action: "read", path: options.file.clone(), cause };
    let mut bytes = Vec::new();
    strata_base::note_input(&options.file);
    let file = std::fs::File::open(&options.file).map_err(failed)?;
    let length = file.metadata().map_err(failed)?.len();
    // A pipe or a device has no length, and may have no end.
    let most = if length == 0 { strata_base::MAX_SOURCE_BYTES } else { LARGEST_FILE };
    if length > most || file.take(most + 1).read_to_end(&mut bytes).map_err(failed)? as u64 > most {
        return Err(failed(std::io::Error::other(format!(
            "it is over the limit of {} MiB",
            most >> 20
        ))));
    }
    Ok(bytes)
}

/// A recording can be far larger than memory, so it is left on disk, unless it comes down a pipe.
fn open_recording(options: &OpenOptions) -> Option<std::fs::File> {
    let file = (options.file.is_file() && options.load_address.is_none())
        .then(|| std::fs::File::open(&options.file))?
        .ok()?;
    let mut head = [0; 12];
    let length = std::os::unix::fs::FileExt::read_at(&file, &mut head, 0).ok()?;
    strata_base::note_input(&options.file);
    crate::is_recording(&head[..length]).then_some(file)
}

impl Subject {
    /// Reads the file and loads the model. Nothing runs yet.
    pub fn load(options: &OpenOptions) -> Result<Self, Error> {
        if let Some(file) = open_recording(options) {
            return crate::recorded::subject(file, options);
        }
        if options.platform == Some(PlatformKind::Virt) || options.board.is_given() {
            return Self::of_board(options);
        }
        // A program can be large, and this way it is in memory once.
        if let Some(bytes) =
            options.load_address.map_or_else(|| Bytes::read_elf(&options.file), |_| None)
        {
            strata_base::note_input(&options.file);
            let program = Program::from_elf(&options.file.display().to_string(), bytes);
            return Self::of_program(program.map_err(Error::part)?, None, options);
        }
        let bytes = read(options)?;
        let is_text = !crate::is_recording(&bytes) && options.load_address.is_none();
        if is_text && Ending::of(&options.file).is_some() {
            let source = Source::from_file(options.file.display().to_string(), &bytes)?;
            return Self::of_source(&source, &[], options);
        }
        options.language.require_only("")?;
        match options.load_address {
            Some(address) => Self::of(Contents::Raw { bytes, address }, options),
            None if crate::is_recording(&bytes) => {
                let spool = |mut file: std::fs::File| {
                    std::io::Write::write_all(&mut file, &bytes).map(|()| file)
                };
                let failed =
                    |cause| Error::File { action: "write", path: std::env::temp_dir(), cause };
                crate::recorded::subject(
                    tempfile::tempfile().and_then(spool).map_err(failed)?,
                    options,
                )
            }
            None if strata_program::is_elf(&bytes) => Self::of(Contents::Elf(bytes), options),
            None if strata_tril::is_tril(&bytes) || crate::tril::has_extension(&options.file) => {
                Self::load_tril(&bytes, options)
            }
            None => Err(Error::UnknownFormat { path: options.file.clone() }),
        }
    }

    pub fn of(contents: Contents, options: &OpenOptions) -> Result<Self, Error> {
        let name = options.file.display().to_string();
        let (program, model) = match contents {
            Contents::Tril { texts, patches } => {
                let unit = Unit::from_texts(&texts, &load_options(options))?;
                return Self::of_tril(unit, &patches, options);
            }
            Contents::Language { name, text, options: language, patches } => {
                let options = OpenOptions { language, ..options.clone() };
                return Self::of_source(&Source::new(name, &text), &patches, &options);
            }
            Contents::Elf(bytes) => (Program::from_elf(&name, bytes).map_err(Error::part)?, None),
            Contents::Nothing { xlen } => {
                (Program::from_parts(&name, xlen, Vec::new(), Vec::new()), None)
            }
            Contents::Raw { bytes, address } => {
                // Only the model knows how wide a raw image's registers are.
                let environment = if options.platform == Some(PlatformKind::Linux) {
                    Environment::User
                } else {
                    Environment::Bare
                };
                let model = load_model(options, None, environment)?;
                (
                    Program::from_raw(&name, bytes, address, model.xlen()).map_err(Error::part)?,
                    Some(model),
                )
            }
        };
        Self::of_program(program, model, options)
    }

    pub(crate) fn of_program(
        program: Program,
        model: Option<Arc<strata_isa::Model>>,
        options: &OpenOptions,
    ) -> Result<Self, Error> {
        let function = options
            .function
            .as_ref()
            .map(|name| program.function(name))
            .transpose()
            .map_err(Error::part)?;
        let environment = platform_options(options)?.model_environment(&program);
        let model =
            model.map_or_else(|| load_model(options, Some(program.xlen), environment), Ok)?;
        Ok(Self {
            program: Arc::new(program),
            model,
            function,
            tril: None,
            language: None,
            source_maps: Vec::new(),
            recording: None,
            preparations: Vec::new(),
            options: options.clone(),
        })
    }
}

/// Reads TRIL and compiles it. A callee that no file defines is left for a linker.
pub fn compile_tril(options: &OpenOptions) -> Result<Compiled, Error> {
    Ok(compile_unit(read_tril(options)?, &[], options)?.0)
}

/// Reads a file that must be TRIL, or in a language that lowers to it.
pub fn read_tril(options: &OpenOptions) -> Result<Unit, Error> {
    let source = Source::read(&options.file)?;
    if let Some(language) = crate::languages::open(&source, options)? {
        return Ok(language.lowered().unit()?);
    } else if source.text().starts_with("\x7fELF") {
        return Err(Error::refused(format!(
            "{} is an ELF file, and this command takes TRIL",
            source.name()
        )));
    }
    Ok(Unit::from_source(source, &load_options(options))?)
}
