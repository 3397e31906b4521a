//! The memory map of a bare machine, and what is in it at reset.

use super::{Board, FINISHER, Htif, clint, uart};
use crate::image::{page_ceiling, page_floor};
use crate::{CallLayout, LaunchError, Options, Region, RegionKind};
use strata_isa::{Hart, Model};
use strata_machine::{Backing, Memory, Permissions};
use strata_program::{Format, Program, Segment};

/// As on Spike.
const DEFAULT_RAM: Region = Region { kind: RegionKind::Ram, base: 0x8000_0000, size: 2 << 30 };
/// A raw image does not say how much memory follows it.
const RAW_IMAGE_HEADROOM: u64 = 512 << 10;
/// In `mstatus`: the float registers are usable.
const FLOATS_ON: u64 = 3 << 13;

pub(crate) fn start(
    program: &Program,
    model: &Model,
    options: &Options,
    call: Option<&CallLayout>,
    hart: &mut Hart,
    memory: &mut Memory,
) -> Result<Board, LaunchError> {
    check_regions(&options.regions, program.xlen)?;
    let is_users_map = options.regions.iter().any(|region| region.kind != RegionKind::Device);
    // What is mapped later replaces what is mapped earlier, so memory hides a device in its way.
    memory.map(strata_machine::Region::device(FINISHER, 4, "test finisher"));
    memory.map(strata_machine::Region::device(clint::BASE, clint::END - clint::BASE, "clint"));
    memory.map(strata_machine::Region::device(uart::BASE, uart::END - uart::BASE, "uart"));
    if let Some(layout) = call {
        layout.map_files(memory)?;
    }
    let defaults = if is_users_map { Vec::new() } else { default_regions(program) };
    defaults.iter().chain(&options.regions).for_each(|region| memory.map(mapped(region)));
    for segment in &program.segments {
        load(program, segment, memory)?;
    }
    if let Some(layout) = call {
        // The start-up code that would copy data into place does not run.
        layout
            .image
            .iter()
            .filter(|segment| segment.address != segment.physical || !segment.executable)
            .for_each(|segment| _ = memory.poke(segment.address, &segment.data));
        layout.enter(model, hart, memory)?;
        enable_floats(model, hart)?;
    } else if !is_memory(memory, program.entry) {
        return Err(LaunchError::OutsideMemory {
            file: program.name.clone(),
            what: "its entry point",
            address: program.entry,
        });
    }
    let tohost =
        program.symbols.address_of("tohost").filter(|address| address.checked_add(8).is_some());
    if let Some(address) = tohost {
        memory.map(strata_machine::Region::device(address, 8, "tohost"));
    }
    let htif = tohost.map(|tohost| Htif::new(tohost, program.symbols.address_of("fromhost")));
    Ok(Board {
        htif,
        return_address: call.map(|layout| layout.return_address),
        reports_hole: is_users_map,
        ..Board::default()
    })
}

fn check_regions(regions: &[Region], xlen: u32) -> Result<(), LaunchError> {
    let physical_bits = if xlen == 32 { 34 } else { 64 };
    for (index, region) in regions.iter().enumerate() {
        if region.last().checked_shr(physical_bits).is_some_and(|above| above != 0) {
            return Err(LaunchError::RegionTooHigh { region: region.to_string(), xlen });
        }
        // A device may be cut out of memory.
        let clashes = |other: &&Region| {
            other.overlaps(region.base, region.size)
                && (region.kind != RegionKind::Device || other.kind == RegionKind::Device)
        };
        if let Some(earlier) = regions[..index].iter().find(clashes) {
            return Err(LaunchError::Overlap {
                first: earlier.to_string(),
                second: region.to_string(),
            });
        }
    }
    Ok(())
}

/// The usual RAM, and more wherever the program lies outside it.
fn default_regions(program: &Program) -> Vec<Region> {
    let headroom = if program.format == Format::Raw { RAW_IMAGE_HEADROOM } else { 0 };
    let around = |address: u64, size: u64| {
        let base = page_floor(address);
        Region {
            kind: RegionKind::Ram,
            base,
            size: page_ceiling(address.saturating_add(size).saturating_add(headroom))
                .saturating_sub(base)
                .max(1),
        }
    };
    let own = program.segments.iter().flat_map(|segment| {
        [around(segment.address, segment.size), around(segment.physical, segment.size)]
    });
    own.chain([DEFAULT_RAM]).collect()
}

fn mapped(region: &Region) -> strata_machine::Region {
    match region.kind {
        RegionKind::Ram => {
            strata_machine::Region::ram(region.base, region.size, Permissions::RWX, "ram")
        }
        RegionKind::Rom => {
            strata_machine::Region::ram(region.base, region.size, Permissions::RX, "rom")
        }
        RegionKind::Device => strata_machine::Region::device(region.base, region.size, "device"),
    }
}

fn is_memory(memory: &Memory, address: u64) -> bool {
    memory.region_at(address).is_some_and(|region| region.backing != Backing::Device)
}

/// Puts a segment's bytes at its physical address. A linker often starts the first segment with the
/// ELF headers, below the code and outside memory; those and their padding are left out.
pub(crate) fn load(
    program: &Program,
    segment: &Segment,
    memory: &mut Memory,
) -> Result<(), LaunchError> {
    let headers = if strata_program::is_elf(&segment.data) {
        strata_machine::PAGE_SIZE.min(segment.data.len() as u64)
    } else {
        0
    };
    let skipped = (0..headers)
        .find(|&offset| is_memory(memory, segment.physical + offset))
        .unwrap_or(headers);
    memory.poke(segment.physical + skipped, &segment.data[skipped as usize..]).map_err(|error| {
        match error {
            strata_machine::MemoryError::Exhausted { .. } => error.into(),
            _ => LaunchError::OutsideMemory {
                file: program.name.clone(),
                what: "contents",
                address: error.address(),
            },
        }
    })
}

fn enable_floats(model: &Model, hart: &mut Hart) -> Result<(), LaunchError> {
    if let Some(status) = model.csr("mstatus") {
        let present = model.read_csr(hart, status.number)?.as_u64().unwrap_or(0);
        model.write_csr(hart, status.number, present | FLOATS_ON)?;
    }
    Ok(())
}
