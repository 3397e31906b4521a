//! What `execve` does: maps the program and its loader, and builds the first stack.

use super::descriptors::Descriptors;
use super::kernel::pack;
use super::mappings::{AddressSpace, mapping_top};
use super::paths::bytes_of;
use super::signal_frame::TRAMPOLINE;
use super::{Process, trampoline_address};
use crate::host::{Blob, sys};
use crate::image::{PROGRAM, extent, map_segments, overlaps, page_ceiling};
use crate::{CallLayout, LaunchError, Options, sysroot};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::sync::Arc;
use strata_isa::{Hart, Model};
use strata_machine::{Memory, PAGE_SIZE, Permissions, Region};
use strata_program::Program;

pub(super) const STACK_BYTES: u64 = 8 << 20;
const MAX_ARGUMENT_BYTES: usize = 2 << 20;
/// The room for the loader, at the top of the mappings.
const LOADER_BYTES: u64 = 16 << 20;
/// The seed of the C library's stack guard. It is fixed, so that two runs of a program that asks
/// nothing of the host pass through the same states.
const START_UP_RANDOM: [u8; 16] =
    *b"\x5c\xe1\x07\x9a\x3d\xb4\x62\xf8\x11\xc7\x8e\x2b\xd9\x46\xa3\x70";

/// What never changes about a process.
#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    pub pid: u32,
    pub user: u32,
    pub group: u32,
    pub executable: Blob,
    pub command_line: Blob,
    pub sysroot: Option<Blob>,
    pub embedded_abi: bool,
    /// Where a called function returns to.
    pub return_address: Option<u64>,
    /// The addresses that stand for undefined symbols.
    pub missing: Vec<(u64, String)>,
}

pub(crate) fn start(
    program: &Program,
    model: &Model,
    options: &Options,
    call: Option<&CallLayout>,
    hart: &mut Hart,
    memory: &mut Memory,
) -> Result<Process, LaunchError> {
    let root = sysroot::choose(program, options.sysroot.as_deref())?;
    let trampoline = trampoline_address(program.xlen);
    if overlaps(
        &program.segments,
        &(mapping_top(program.xlen) - LOADER_BYTES..trampoline + PAGE_SIZE),
    ) && call.is_none()
    {
        return Err(LaunchError::NoRoom {
            file: program.name.clone(),
            what: "a Linux stack; if it is firmware, give --platform bare",
        });
    }
    memory.map(Region::ram(trampoline, PAGE_SIZE, Permissions::RX, "[sigreturn]"));
    memory.poke(trampoline, &TRAMPOLINE)?;
    let arguments: Vec<&[u8]> = std::iter::once(program.name.as_bytes())
        .chain(options.arguments.iter().map(Vec::as_slice))
        .collect();
    let (user, group) = sys::user_and_group();
    let identity = Identity {
        pid: std::process::id(),
        user,
        group,
        executable: bytes_of(
            &Path::new(&program.name)
                .canonicalize()
                .or_else(|_| std::path::absolute(&program.name))
                .unwrap_or_default(),
        ),
        command_line: Blob(
            arguments.iter().flat_map(|argument| argument.iter().copied().chain([0])).collect(),
        ),
        sysroot: root.as_deref().map(bytes_of),
        embedded_abi: program.embedded_abi,
        return_address: call.map(|layout| layout.return_address),
        missing: call.map(|layout| layout.missing.clone()).unwrap_or_default(),
    };
    match call {
        Some(layout) => {
            layout.map_files(memory)?;
            layout.enter(model, hart, memory)?;
        }
        None => {
            let loader = program
                .interpreter
                .as_deref()
                .map(|name| load_loader(program, name, root.as_deref()))
                .transpose()?;
            map_segments(memory, &program.segments, PROGRAM)?;
            if let Some(loader) = &loader {
                map_segments(memory, &loader.segments, &loader.name)?;
                hart.set(model.pc(), loader.entry);
            }
            let auxiliary =
                auxiliary_vector(program, loader.as_ref(), &identity, capabilities(model, hart));
            let pointer =
                build_stack(program, &arguments, &options.environment, &auxiliary, memory)?;
            hart.set(
                model.slot("sp").ok_or_else(|| LaunchError::MissingRegister("sp".to_owned()))?,
                pointer,
            );
        }
    }
    let heap = call.map_or(page_ceiling(extent(&program.segments).end), |layout| layout.heap_start);
    Ok(Process {
        identity: Arc::new(identity),
        space: AddressSpace::new(heap),
        files: Arc::new(Descriptors::standard(bytes_of(
            &std::env::current_dir().unwrap_or_else(|_| "/".into()),
        ))),
        signals: Default::default(),
        timers: Default::default(),
    })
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
    sysroot::load(program, &path, mapping_top(program.xlen) - LOADER_BYTES)
}

/// `AT_HWCAP`: the letters of `misa` that a user program can use.
fn capabilities(model: &Model, hart: &Hart) -> u64 {
    let letters = b"imafdcv".iter().fold(0, |letters, letter| letters | 1 << (letter - b'a'));
    model.csr("misa").and_then(|misa| model.read_csr(hart, misa.number).ok()?.as_u64()).unwrap_or(0)
        & letters
}

const AT_NULL: u64 = 0;
const AT_PHDR: u64 = 3;
const AT_PHENT: u64 = 4;
const AT_PHNUM: u64 = 5;
const AT_PAGESZ: u64 = 6;
const AT_BASE: u64 = 7;
const AT_FLAGS: u64 = 8;
const AT_ENTRY: u64 = 9;
const AT_UID: u64 = 11;
const AT_EUID: u64 = 12;
const AT_GID: u64 = 13;
const AT_EGID: u64 = 14;
const AT_HWCAP: u64 = 16;
const AT_CLKTCK: u64 = 17;
const AT_SECURE: u64 = 23;
const AT_RANDOM: u64 = 25;
const AT_EXECFN: u64 = 31;

/// The entries that do not point into the stack.
fn auxiliary_vector(
    program: &Program,
    loader: Option<&Program>,
    identity: &Identity,
    capabilities: u64,
) -> Vec<[u64; 2]> {
    vec![
        [AT_PHDR, program.headers.address],
        [AT_PHENT, program.headers.entry_size],
        [AT_PHNUM, program.headers.count],
        [AT_PAGESZ, PAGE_SIZE],
        [AT_BASE, loader.map_or(0, |loader| loader.bias)],
        [AT_FLAGS, 0],
        [AT_ENTRY, program.entry],
        [AT_UID, identity.user.into()],
        [AT_EUID, identity.user.into()],
        [AT_GID, identity.group.into()],
        [AT_EGID, identity.group.into()],
        [AT_HWCAP, capabilities],
        [AT_CLKTCK, 100],
        [AT_SECURE, 0],
    ]
}

/// Returns the stack pointer, which points to `argc`.
fn build_stack(
    program: &Program,
    arguments: &[&[u8]],
    environment: &[Vec<u8>],
    auxiliary: &[[u64; 2]],
    memory: &mut Memory,
) -> Result<u64, LaunchError> {
    let (top, word) = (trampoline_address(program.xlen), u64::from(program.xlen / 8));
    let texts: Vec<&[u8]> =
        arguments.iter().copied().chain(environment.iter().map(Vec::as_slice)).collect();
    let text_bytes: usize = texts.iter().map(|text| text.len() + 1).sum();
    if text_bytes + texts.len() * word as usize > MAX_ARGUMENT_BYTES {
        return Err(LaunchError::ArgumentsTooLong(text_bytes));
    }
    memory.map(Region::ram(
        top - STACK_BYTES,
        STACK_BYTES,
        Permissions { execute: program.executable_stack, ..Permissions::RW },
        "[stack]",
    ));
    let random = (top - word - (text_bytes + START_UP_RANDOM.len()) as u64) & !15;
    let (mut block, mut addresses) = (START_UP_RANDOM.to_vec(), Vec::new());
    for text in texts {
        addresses.push(random + block.len() as u64);
        block.extend(text.iter().chain(&[0]));
    }
    let (argv, envp) = addresses.split_at(arguments.len());
    let last = [[AT_RANDOM, random], [AT_EXECFN, argv[0]], [AT_NULL, 0]];
    let words = [
        &[argv.len() as u64],
        argv,
        &[0],
        envp,
        &[0],
        auxiliary.as_flattened(),
        last.as_flattened(),
    ]
    .concat();
    let pointer = (random - words.len() as u64 * word) & !15;
    memory.poke(random, &block)?;
    memory.poke(pointer, &pack(words.into_iter().map(|value| (value, word))))?;
    Ok(pointer)
}
