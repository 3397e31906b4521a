//! From a program to a machine that is ready to run.

use crate::bare::Board;
use crate::host::Host;
use crate::linux::Process;
use crate::{CallLayout, LaunchError, Options, PlatformKind, bare, linux};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use strata_isa::{Hart, Model};
use strata_machine::{Memory, NoPlatform, Permissions, Platform, Region};
use strata_program::{Format, Program};

pub struct Launch {
    pub hart: Hart,
    pub memory: Memory,
    pub platform: Box<dyn Platform>,
    pub call: Option<CallLayout>,
    /// The platform as it starts, for [`resume`].
    pub state: Vec<u8>,
}

/// Recordings hold this, so a change to it or to the types in it needs a new version of their format.
#[derive(Serialize, Deserialize)]
enum State {
    None,
    Linux(Box<Process>),
    Bare(Board),
}

impl State {
    fn into_platform(self, options: &Options) -> Box<dyn Platform> {
        let host = Arc::new(Host::new(options));
        match self {
            Self::None => Box::new(NoPlatform),
            Self::Linux(process) => Box::new(linux::Linux { process: *process, host }),
            Self::Bare(board) => Box::new(bare::Bare { board, host }),
        }
    }
}

/// `model` must have been loaded for [`Options::model_environment`].
pub fn launch(
    program: &Arc<Program>,
    model: &Arc<Model>,
    options: &Options,
) -> Result<Launch, LaunchError> {
    check(program, model, options)?;
    let call = options
        .call
        .as_ref()
        .map(|call| CallLayout::for_call(program, call, options.sysroot.as_deref()))
        .transpose()?;
    launch_with(program, model, options, call)
}

/// As [`launch`], with the layout of the call, if there is one, already made.
pub(crate) fn launch_with(
    program: &Program,
    model: &Arc<Model>,
    options: &Options,
    call: Option<CallLayout>,
) -> Result<Launch, LaunchError> {
    let mut hart = model.reset(call.as_ref().map_or(program.entry, |layout| layout.entry))?;
    let mut memory = Memory::new();
    let state = match options.kind(program) {
        _ if !model.is_riscv() => {
            memory.map(Region::ram(0, u64::MAX, Permissions::RWX, "ram"));
            memory.poke(program.entry, program.file())?;
            State::None
        }
        PlatformKind::Linux => State::Linux(Box::new(linux::start(
            program,
            model,
            options,
            call.as_ref(),
            &mut hart,
            &mut memory,
        )?)),
        PlatformKind::Bare => State::Bare(bare::start(
            program,
            model,
            options,
            call.as_ref(),
            &mut hart,
            &mut memory,
        )?),
    };
    let encoded = postcard::to_stdvec(&state)?;
    Ok(Launch { hart, memory, platform: state.into_platform(options), call, state: encoded })
}

/// A kernel or devices for a run whose hart and `memory` come from a real target.
pub fn take_over(
    program: &Program,
    model: &Model,
    options: &Options,
    call: Option<&CallLayout>,
    memory: &mut Memory,
) -> Result<Box<dyn Platform>, LaunchError> {
    // The target has loaded the program already, so only its names matter here.
    let mut names = program.clone();
    (names.segments, names.interpreter, names.entry) = (Vec::new(), None, 0x8000_0000);
    let plain = Options { regions: Vec::new(), sysroot: None, ..options.clone() };
    let (hart, scratch) = (&mut model.reset(0)?, &mut Memory::new());
    call.iter().for_each(|layout| memory.unmap(layout.return_address, 4));
    let state = if model.environment() == strata_isa::Environment::User {
        // No stub lists a process's mappings. Real kernels leave these ranges empty.
        let (start, size) =
            if program.xlen == 32 { (0x6000_0000, 1 << 28) } else { (1 << 37, 1 << 35) };
        memory.unmap(0, strata_machine::PAGE_SIZE);
        memory.unmap(start, size);
        State::Linux(Box::new(linux::start(&names, model, &plain, call, hart, scratch)?))
    } else {
        State::Bare(bare::start(&names, model, &plain, call, hart, scratch)?)
    };
    Ok(state.into_platform(options))
}

/// The platform that [`Launch::state`] describes. It touches no file, and uses only the console and
/// `no_stdin` of the options.
pub fn resume(state: &[u8], options: &Options) -> Result<Box<dyn Platform>, LaunchError> {
    Ok(postcard::from_bytes::<State>(state)?.into_platform(options))
}

fn check(program: &Program, model: &Model, options: &Options) -> Result<(), LaunchError> {
    let file = program.name.clone();
    if !model.is_riscv() {
        let is_plain = program.format == Format::Raw && options.call.is_none();
        let (address, bits) = (program.entry, model.xlen());
        return if !is_plain {
            Err(LaunchError::NeedsRawImage(model.name().to_owned()))
        } else if strata_program::low_bits(address, bits) != address {
            Err(LaunchError::BeyondPc { address, bits })
        } else {
            Ok(())
        };
    }
    if program.xlen != model.xlen() {
        return Err(LaunchError::WrongWidth {
            file,
            program: program.xlen,
            other: "the model".to_owned(),
            expected: model.xlen(),
        });
    }
    if options.call.is_none()
        && (program.is_object
            || (program.format == Format::Elf
                && program.bias != 0
                && program.entry == program.bias))
    {
        return Err(LaunchError::NoEntry(file));
    }
    match options.kind(program) {
        PlatformKind::Linux if !options.regions.is_empty() => Err(LaunchError::MemoryOnLinux),
        PlatformKind::Bare if program.interpreter.is_some() => Err(LaunchError::NeedsLinux(file)),
        _ => Ok(()),
    }
}
