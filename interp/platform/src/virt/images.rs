//! The firmware and the kernel: reading them, and where each goes in RAM.

use super::device::RAM_BASE;
use crate::{BoardOptions, LaunchError};
use std::ops::Range;
use std::path::Path;
use strata_program::{Bytes, Program, Segment};

/// The largest raw image or initial RAM disk.
const LARGEST_FILE: u64 = 2 << 30;
/// Where the header of a Linux image has its size in memory, and its magic number.
const LINUX_SIZE: Range<usize> = 16..24;
const LINUX_MAGIC: Range<usize> = 56..60;

/// A file, with the physical addresses of its segments as they are on the board.
pub(super) struct Image {
    pub program: Program,
    pub entry: u64,
    /// All that it uses of RAM.
    pub extent: Range<u64>,
}

pub(super) fn refusal(path: &Path, problem: impl Into<String>) -> LaunchError {
    LaunchError::BadImage { file: path.display().to_string(), problem: problem.into() }
}

pub(super) fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> LaunchError {
    |cause| LaunchError::Unreadable { path: path.display().to_string(), cause }
}

pub(super) fn read(path: &Path) -> Result<Bytes, LaunchError> {
    strata_base::note_input(path);
    if let Some(elf) = Bytes::read_elf(path) {
        return Ok(elf);
    }
    let metadata = path.metadata().map_err(unreadable(path))?;
    if !metadata.is_file() {
        return Err(refusal(path, "is not a regular file"));
    } else if metadata.len() > LARGEST_FILE {
        return Err(refusal(path, format!("is over the limit of {} GiB", LARGEST_FILE >> 30)));
    }
    Ok(std::fs::read(path).map_err(unreadable(path))?.into())
}

/// The size in memory that a Linux image declares.
fn linux_size(bytes: &[u8]) -> Option<u64> {
    let size = u64::from_le_bytes(bytes.get(LINUX_SIZE)?.try_into().ok()?);
    (bytes.get(LINUX_MAGIC)? == b"RSC\x05").then_some(size)
}

fn physical_entry(program: &Program) -> u64 {
    let home = program.segments.iter().find(|segment| segment.contains(program.entry));
    home.map_or(program.entry, |it| it.physical.wrapping_add(program.entry - it.address))
}

impl Image {
    /// One that does not say where in RAM it belongs goes to `place`.
    fn load(path: &Path, place: u64, xlen: u32) -> Result<Self, LaunchError> {
        let (name, bytes) = (path.display().to_string(), read(path)?);
        if bytes.starts_with(b"\x1f\x8b") {
            return Err(refusal(path, "is compressed; unpack it with gunzip first"));
        }
        let declared_size = linux_size(&bytes).unwrap_or(0);
        let mut program = match strata_program::is_elf(&bytes) {
            true => Program::from_elf_at(&name, bytes.clone(), 0)?,
            false => Program::from_raw(&name, bytes.clone(), place, xlen)?,
        };
        if program.is_object
            || program.interpreter.is_some() && program.imports("__libc_start_main")
        {
            return Err(refusal(path, "is neither firmware nor a kernel"));
        }
        let lowest = |program: &Program| program.segments.iter().map(|it| it.physical).min();
        if let (Some(lowest), false) = (lowest(&program), is_in_low_ram(physical_entry(&program))) {
            // Position-independent firmware moves whole. A kernel keeps its virtual addresses.
            let is_kernel = (program.entry << (64 - program.xlen)) >> 63 == 1;
            let shift = place.wrapping_sub(lowest);
            if is_kernel {
                let moved = |it: &mut Segment| it.physical = it.physical.wrapping_add(shift);
                program.segments.iter_mut().for_each(moved);
            } else {
                program = Program::from_elf_at(&name, bytes, shift)?;
            }
        }
        let entry = physical_entry(&program);
        let start = lowest(&program).unwrap_or(entry).max(RAM_BASE);
        let ends = program.segments.iter().map(|it| it.physical.saturating_add(it.size));
        let end = ends.fold(start.saturating_add(declared_size), u64::max);
        Ok(Self { program, entry, extent: start..end })
    }
}

/// Whether an address can be in RAM at all, whatever its size.
fn is_in_low_ram(address: u64) -> bool {
    (RAM_BASE..RAM_BASE + BoardOptions::LARGEST_RAM).contains(&address)
}

/// The firmware, if there is any, and then the kernel. Harts start in the first.
pub(super) fn load_all(options: &BoardOptions, xlen: u32) -> Result<Vec<Image>, LaunchError> {
    let bios = options.bios.as_deref().map(|path| Image::load(path, RAM_BASE, xlen)).transpose()?;
    // A kernel is aligned to a superpage.
    let alignment = if xlen == 32 { 4 << 20 } else { 2 << 20 };
    let after = |bios: &Image| bios.extent.end.checked_next_multiple_of(alignment);
    let place = bios.as_ref().and_then(after).unwrap_or(RAM_BASE);
    let kernel =
        options.kernel.as_deref().map(|path| Image::load(path, place, xlen)).transpose()?;
    if let (None, Some(kernel), Some(path)) = (&bios, &kernel, &options.kernel)
        && linux_size(kernel.program.file()).is_some()
    {
        let problem =
            "is a Linux image, which needs firmware: give OpenSBI's fw_dynamic.bin as --bios";
        return Err(refusal(path, problem));
    }
    Ok(bios.into_iter().chain(kernel).collect())
}

/// The firmware and the kernel, each where it is on the board.
pub fn board_images(options: &BoardOptions, xlen: u32) -> Result<Vec<Program>, LaunchError> {
    Ok(load_all(options, xlen)?.into_iter().map(|image| image.program).collect())
}
