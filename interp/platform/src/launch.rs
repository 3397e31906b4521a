//! From a program to a machine that is ready to run.

use crate::host::Host;
use crate::{CallLayout, LaunchError, Options, PlatformKind, bare, format1, linux, virt};
use std::sync::Arc;
use strata_isa::{Hart, Model};
use strata_machine::wire::PlatformState;
use strata_machine::{HartId, MachineState, Memory, NoPlatform, Permissions, Platform, Region};
use strata_program::{Format, Program};

pub struct Launch {
    pub hart: Hart,
    /// A board's other harts, from number 1 on.
    pub other_harts: Vec<Hart>,
    pub memory: Memory,
    pub platform: Box<dyn Platform>,
    pub call: Option<CallLayout>,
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
    let hart = model.reset(call.as_ref().map_or(program.entry, |layout| layout.entry))?;
    let mut machine = MachineState::new(hart, Memory::new());
    let platform = if model.is_riscv() {
        start(options.kind(program), program, model, options, call.as_ref(), &mut machine)?
    } else {
        machine.memory.map(Region::ram(0, u64::MAX, Permissions::RWX, "ram"));
        machine.memory.poke(program.entry, program.file())?;
        Box::new(NoPlatform)
    };
    let other_harts = (1..).map_while(|id| machine.hart_of(HartId(id)).cloned()).collect();
    let MachineState { hart, memory, .. } = machine;
    Ok(Launch { hart, other_harts, memory, platform, call })
}

fn start(
    kind: PlatformKind,
    program: &Program,
    model: &Model,
    options: &Options,
    call: Option<&CallLayout>,
    machine: &mut MachineState,
) -> Result<Box<dyn Platform>, LaunchError> {
    Ok(match kind {
        PlatformKind::Linux => Box::new(linux::start(program, model, options, call, machine)?),
        PlatformKind::Virt => Box::new(virt::start(model, options, machine)?),
        PlatformKind::Bare => {
            let board =
                bare::start(program, model, options, call, &mut machine.hart, &mut machine.memory)?;
            Box::new(bare::Bare { board, host: Host::new(options).into() })
        }
    })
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
    let scratch = &mut MachineState::new(model.reset(0)?, Memory::new());
    call.iter().for_each(|layout| memory.unmap(layout.return_address, 4));
    let kind = if model.environment() == strata_isa::Environment::User {
        // No stub lists a process's mappings. Real kernels leave these ranges empty.
        let (start, size) =
            if program.xlen == 32 { (0x6000_0000, 1 << 28) } else { (1 << 37, 1 << 35) };
        memory.unmap(0, strata_machine::PAGE_SIZE);
        memory.unmap(start, size);
        PlatformKind::Linux
    } else {
        PlatformKind::Bare
    };
    start(kind, &names, model, &plain, call, scratch)
}

/// The platform that [`Platform::save`] described. It touches no file, and uses only the options'
/// console and echo.
pub fn resume(state: &PlatformState, options: &Options) -> Result<Box<dyn Platform>, LaunchError> {
    let (bytes, host) = (&state.bytes.0, Host::new(options));
    Ok(match &*state.name {
        NoPlatform::NAME => Box::new(NoPlatform),
        linux::NAME => Box::new(linux::Linux::resume(bytes, host)?),
        format1::NAME => Box::new(format1::Linux::resume(bytes, host)?),
        bare::NAME => Box::new(bare::Bare::resume(bytes, host)?),
        virt::NAME => Box::new(virt::Virt::resume(bytes, options)?),
        name => return Err(LaunchError::UnknownPlatform(name.to_owned())),
    })
}

fn check(program: &Program, model: &Model, options: &Options) -> Result<(), LaunchError> {
    let file = program.name.clone();
    if !model.is_riscv() {
        let is_plain = program.format == Format::Raw && options.call.is_none();
        let (address, bits) = (program.entry, model.xlen());
        return if options.platform == Some(PlatformKind::Virt) {
            Err(LaunchError::BadBoard(format!(
                "the board needs RISC-V harts, and `{}` is not",
                model.name()
            )))
        } else if !is_plain {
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
        && options.platform != Some(PlatformKind::Virt)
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
