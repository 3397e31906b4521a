//! A file, told apart by content, with the model that will run it.

use crate::recording::{self, Recording, Sections};
use crate::timeline::Tap;
use crate::{Engine, Error, OpenOptions, Platform};
use serde::{Deserialize, Serialize};
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;
use strata_concrete::ConcreteMachine;
use strata_isa::{Environment, Hart, Model, ModelRequest};
use strata_machine::{Journal, Memory, Reach};
use strata_platform::{Call, CallLayout, PlatformKind};
use strata_program::{Argument, Function, Program, parse_arguments};

/// The largest file that is opened.
const LARGEST_FILE: u64 = 8 << 30;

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
    /// The file's sections, if it was a recording.
    pub recording: Option<Arc<Sections>>,
    /// How it was opened. For a recording, these are the options that made it.
    pub options: OpenOptions,
}

/// What a program is rebuilt from.
#[derive(Serialize, Deserialize)]
pub(crate) enum Contents {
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
}

/// The state in which a run begins.
#[derive(Clone)]
pub(crate) struct Beginning {
    pub hart: Hart,
    pub memory: Memory,
    /// As the platform saved itself.
    pub platform: Vec<u8>,
    pub arguments: Vec<Argument>,
}

/// A machine that is about to run its first instruction.
pub(crate) struct Launched {
    pub machine: ConcreteMachine,
    pub call: Option<CallLayout>,
    pub beginning: Beginning,
}

fn read(options: &OpenOptions) -> Result<Vec<u8>, Error> {
    use std::io::Read;
    let failed = |cause| Error::File { action: "read", path: options.file.clone(), cause };
    let mut bytes = Vec::new();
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

pub(crate) fn load_model(
    options: &OpenOptions,
    xlen: Option<u32>,
    environment: Environment,
) -> Result<Arc<Model>, Error> {
    let crate::ModelOptions { spec, isa, config } = options.model.clone();
    Model::load(&ModelRequest { spec, xlen, isa, config, environment }).map_err(Error::part)
}

impl Subject {
    /// Reads the file and loads the model. Nothing runs yet.
    pub fn load(options: &OpenOptions) -> Result<Self, Error> {
        let bytes = read(options)?;
        match options.load_address {
            Some(address) => Self::of(Contents::Raw { bytes, address }, options),
            None if recording::is_recording(&bytes) => Recording::subject(&bytes, options),
            None if strata_program::is_elf(&bytes) => Self::of(Contents::Elf(bytes), options),
            None if strata_tril::is_tril(&bytes) || crate::tril::has_extension(&options.file) => {
                Self::load_tril(&bytes, options)
            }
            None => Err(Error::UnknownFormat { path: options.file.clone() }),
        }
    }

    pub(crate) fn of(contents: Contents, options: &OpenOptions) -> Result<Self, Error> {
        let name = options.file.display().to_string();
        let (program, model) = match contents {
            Contents::Tril { texts, patches } => {
                let unit =
                    strata_tril::Unit::from_texts(&texts, &crate::tril::load_options(options))?;
                return Self::of_tril(unit, &patches, options);
            }
            Contents::Elf(bytes) => (Program::from_elf(&name, bytes).map_err(Error::part)?, None),
            Contents::Nothing { xlen } => {
                (Program::from_parts(&name, xlen, Vec::new(), Vec::new()), None)
            }
            Contents::Raw { bytes, address } => {
                // Only the model knows how wide a raw image's registers are.
                let environment = if options.platform == Some(Platform::Linux) {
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
            recording: None,
            options: options.clone(),
        })
    }

    pub(crate) fn contents(&self) -> Contents {
        if let Some(compiled) = &self.tril {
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

    /// The arguments that the options give.
    pub fn arguments(&self) -> Result<Vec<Argument>, Error> {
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
    pub(crate) fn arguments_or_zeros(&self) -> Result<Vec<Argument>, Error> {
        let zero = |parameter: &strata_program::Parameter| Argument::Scalar {
            ty: parameter.ty.clone(),
            bits: 0,
        };
        match &self.function {
            Some(function) if self.options.args.is_none() && function.signature.declared => {
                Ok(function.signature.parameters.iter().map(zero).collect())
            }
            _ => self.arguments(),
        }
    }

    /// Output goes to `tap`, or without one to the host. A recording begins as it was recorded.
    pub(crate) fn launch(
        &self,
        arguments: Vec<Argument>,
        tap: Option<&Tap>,
    ) -> Result<Launched, Error> {
        let mut options = platform_options(&self.options)?;
        options.call =
            self.function.clone().map(|function| Call { function, arguments: arguments.clone() });
        options.console = tap.map(Tap::console);
        let mut journal = Journal::new();
        let (beginning, platform, call) = match &self.recording {
            Some(sections) => {
                let beginning = Recording::new(sections, self).beginning(arguments)?;
                let platform =
                    strata_platform::resume(&beginning.platform, &options).map_err(Error::part)?;
                let call = options
                    .call
                    .as_ref()
                    .map(|call| CallLayout::unlinked(&self.program, call))
                    .transpose()
                    .map_err(Error::part)?;
                journal.set_reach(Reach::Sealed);
                (beginning, platform, call)
            }
            None => {
                let launch = strata_platform::launch(&self.program, &self.model, &options)
                    .map_err(Error::part)?;
                (
                    Beginning {
                        hart: launch.hart,
                        memory: launch.memory,
                        platform: launch.state,
                        arguments,
                    },
                    launch.platform,
                    launch.call,
                )
            }
        };
        let platform = if let Some(tap) = tap { tap.observe(platform) } else { platform };
        let engine = if self.options.engine == Engine::Jit {
            strata_concrete::Engine::Jit
        } else {
            strata_concrete::Engine::Sail
        };
        let machine = ConcreteMachine::new(
            self.model.clone(),
            beginning.hart.clone(),
            beginning.memory.clone(),
            platform,
            journal,
            engine,
        );
        Ok(Launched { machine, call, beginning })
    }
}

/// What the platform needs to know of the options, the call and the console apart.
pub fn platform_options(options: &OpenOptions) -> Result<strata_platform::Options, Error> {
    let variable = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        [name.into_vec(), value.into_vec()].join(&b'=')
    };
    Ok(strata_platform::Options {
        platform: options.platform.map(|platform| {
            if platform == Platform::Linux { PlatformKind::Linux } else { PlatformKind::Bare }
        }),
        regions: options
            .memory
            .iter()
            .map(|region| region.parse())
            .collect::<Result<_, _>>()
            .map_err(Error::part)?,
        sysroot: options.sysroot.clone(),
        arguments: options.program_args.iter().cloned().map(OsStringExt::into_vec).collect(),
        environment: std::env::vars_os().map(variable).collect(),
        no_stdin: options.detach_stdin,
        ..strata_platform::Options::default()
    })
}
