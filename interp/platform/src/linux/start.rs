//! The first process: its memory, and what it inherits from strata.

use super::files::describe_file;
use super::kernel::SP;
use super::platform::Linux;
use super::stack::{FirstStack, Loaded, MOST_ARGUMENT_BYTES, STACK_BYTES};
use super::stack::{loader_address, trampoline, trampoline_address};
use super::table::pair;
use super::tables::{
    Action, Counts, Descriptor, Image, Kind, Process, System, Tables, Thread, bytes_of,
};
use super::tasks::name_of_program;
use super::world::{OutsideSignals, Worlds};
use crate::host::{Host, sys};
use crate::image::{PROGRAM, extent, map_segments, overlaps, page_ceiling};
use crate::{CallLayout, LaunchError, Options, sysroot};
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use strata_isa::Model;
use strata_machine::wire::{Effect, Register};
use strata_machine::{MachineState, PAGE_SIZE};
use strata_program::Program;

pub(crate) fn start(
    program: &Program,
    model: &Model,
    options: &Options,
    call: Option<&CallLayout>,
    machine: &mut MachineState,
) -> Result<Linux, LaunchError> {
    let root = sysroot::choose(program, options.sysroot.as_deref())?;
    let outside = call.into_iter().flat_map(|layout| &layout.outside);
    let system = System {
        first: std::process::id(),
        user: sys::getuid().map_err(LaunchError::Host)? as u32,
        group: sys::getgid().map_err(LaunchError::Host)? as u32,
        sysroot: root.as_deref().map(bytes_of),
        embedded_abi: program.embedded_abi,
        return_address: call.map(|layout| layout.return_address),
        undefined: outside.map(|it| (it.address, it.size, it.name.clone())).collect(),
        chaos: options.chaos,
    };
    let mut image = match call {
        Some(layout) => {
            trampoline(program.xlen).iter().try_for_each(|effect| machine.apply(model, effect))?;
            layout.map_files(&mut machine.memory)?;
            layout.enter(model, &mut machine.hart, &mut machine.memory)?;
            Image { heap_start: layout.heap_start, ..Image::default() }
        }
        None => load(program, model, options, &system, machine)?,
    };
    let path = Path::new(&program.name);
    image.executable =
        bytes_of(&path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default());
    image.is_first = true;

    let (host, mut worlds, mut tables) = (Host::new(options), Worlds::default(), Tables::default());
    let pid = system.first;
    tables.system.insert(0u64, system);
    tables.counts.insert(0u64, Counts { harts: 1, spaces: 1, processes: 1 });
    tables.images.insert(0u64, image);
    let name = name_of_program(program.name.as_bytes());
    tables.threads.insert(0u64, Thread { id: pid, process: pid, name, ..Thread::default() });
    if let Some(path) = &options.stdin {
        strata_base::note_input(path);
        path.metadata()
            .map_err(|cause| LaunchError::Unreadable { path: path.display().to_string(), cause })?;
    }
    inherit(&host, &mut tables, &mut worlds, pid, call.is_none()).map_err(LaunchError::Host)?;
    worlds.signals = options
        .is_foreground
        .then(OutsideSignals::caught)
        .transpose()
        .map_err(LaunchError::Host)?;
    tables.each(|number, table| table.commit(number, None));
    let mut linux = Linux::new(host, worlds);
    linux.tables = tables;
    Ok(linux)
}

/// What `execve` does: maps the program and its loader, and builds the first stack.
fn load(
    program: &Program,
    model: &Model,
    options: &Options,
    system: &System,
    machine: &mut MachineState,
) -> Result<Image, LaunchError> {
    if overlaps(
        &program.segments,
        &(loader_address(program.xlen)..trampoline_address(program.xlen) + PAGE_SIZE),
    ) {
        let what = "a Linux stack; if it is firmware, give --platform bare";
        return Err(LaunchError::NoRoom { file: program.name.clone(), what });
    }
    let root = system.sysroot.as_ref().map(super::tables::path_of);
    let loader =
        program.interpreter.as_deref().map(|name| load_loader(program, name, root)).transpose()?;
    map_segments(&mut machine.memory, &program.segments, PROGRAM)?;
    if let Some(loader) = &loader {
        map_segments(&mut machine.memory, &loader.segments, &loader.name)?;
        machine.hart.set(model.pc(), loader.entry);
    }
    let name = program.name.as_bytes();
    let arguments: Vec<&[u8]> =
        [name].into_iter().chain(options.arguments.iter().map(Vec::as_slice)).collect();
    let environment: Vec<&[u8]> = options.environment.iter().map(Vec::as_slice).collect();
    let bytes: usize = arguments.iter().chain(&environment).map(|text| text.len() + 1).sum();
    if bytes + (arguments.len() + environment.len()) * program.xlen as usize / 8
        > MOST_ARGUMENT_BYTES
    {
        return Err(LaunchError::ArgumentsTooLong(bytes));
    }
    let loaded = Loaded {
        entry: program.entry,
        loader_bias: loader.map_or(0, |loader| loader.bias),
        headers: [program.headers.address, program.headers.entry_size, program.headers.count],
        has_executable_stack: program.executable_stack,
    };
    let FirstStack { mut effects, image } =
        FirstStack::new(model, &machine.hart, system, &loaded, name, [&arguments, &environment]);
    effects.push(Effect::Register(Register::Integer(SP), image.stack_start));
    effects.iter().try_for_each(|effect| machine.apply(model, effect))?;
    Ok(Image { heap_start: page_ceiling(extent(&program.segments).end), ..image })
}

fn load_loader(program: &Program, name: &str, root: Option<&Path>) -> Result<Program, LaunchError> {
    let Ok(path) = sysroot::redirect(root, Path::new(name)).canonicalize() else {
        let searched = root.map_or("/".to_owned(), |root| root.display().to_string());
        return Err(LaunchError::MissingLoader {
            file: program.name.clone(),
            loader: name.to_owned(),
            searched,
        });
    };
    sysroot::load(program, &path, loader_address(program.xlen))
}

/// Gives the first process strata's descriptors, folder, umask, limits and ignored signals. A called
/// function gets only the standard streams.
fn inherit(
    host: &Host,
    tables: &mut Tables,
    worlds: &mut Worlds,
    pid: u32,
    is_whole: bool,
) -> io::Result<()> {
    let mut add = |handle: File, inherited: Option<i32>| -> io::Result<u32> {
        let flags = sys::fcntl(&handle, libc::F_GETFL, 0)? as i32;
        let kept = libc::O_ACCMODE | libc::O_APPEND | libc::O_NONBLOCK | libc::O_PATH;
        let (mut file, id) = (describe_file(&handle, flags & kept)?, tables.files.len() as u32 + 1);
        file.inherited = inherited;
        if file.kind == Kind::Regular {
            tables.offsets.insert(id, sys::lseek(&handle, 0, libc::SEEK_CUR as u64).unwrap_or(0));
        }
        tables.files.insert(id, file);
        worlds.first.files.insert(id, handle.into());
        if let Some(number) = inherited {
            tables
                .descriptors
                .insert(pair(pid, number as u32), Descriptor { file: id, closes_on_exec: false });
        }
        Ok(id)
    };
    let folder = add(sys::openat(None, c".", libc::O_PATH | libc::O_CLOEXEC, 0)?, None)?;
    for stream in 0..3 {
        add(host.open_stream(stream)?, Some(stream as i32))?;
    }
    let numbers = std::fs::read_dir("/proc/self/fd")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for number in numbers.filter(|&number| number > 2 && is_whole).collect::<Vec<i32>>() {
        sys::inherited(number).map(|handle| add(handle, Some(number))).transpose()?;
    }

    let status = std::fs::read_to_string("/proc/self/status")?;
    let number = |label, radix| {
        status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix(label)?.trim(), radix).ok())
    };
    // Rust has strata ignore SIGPIPE, which is not the user's doing.
    let is_ignored = |signal: &u32| {
        number("SigIgn:", 16).unwrap_or(0) >> (signal - 1) & 1 == 1
            && *signal != libc::SIGPIPE as u32
    };
    for signal in (1..32).filter(is_ignored) {
        tables.actions.insert(
            pair(pid, signal),
            Action { handler: libc::SIG_IGN as u64, ..Action::default() },
        );
    }
    let process = Process {
        number: 1,
        parent: sys::getppid()? as u32,
        group: sys::getpgid(0)? as u32,
        session: sys::getsid(0)? as u32,
        folder,
        umask: number("Umask:", 8).unwrap_or(0o022) as u32,
        limits: limits()?,
        ..Process::default()
    };
    tables.processes.insert(pid, process);
    Ok(())
}

/// The guests share strata's descriptors, so strata takes all that it may have, and promises them
/// those that it does not need itself.
fn limits() -> io::Result<BTreeMap<u8, [u64; 2]>> {
    const OWN_DESCRIPTORS: u64 = 128;
    let mut limits = BTreeMap::new();
    for resource in 0..16 {
        let mut limit = [0; 2];
        sys::prlimit(0, resource, None, &mut limit)?;
        if resource == u64::from(libc::RLIMIT_NOFILE) {
            sys::prlimit(0, resource, Some(&[limit[1]; 2]), &mut limit)?;
            let spare = limit[1] - OWN_DESCRIPTORS.min(limit[1] / 2);
            limit = limit.map(|most| most.min(spare));
        }
        limits.extend((limit != [u64::MAX; 2]).then_some((resource as u8, limit)));
    }
    limits.insert(libc::RLIMIT_STACK as u8, [STACK_BYTES; 2]);
    Ok(limits)
}
