//! The board as it is switched on: what is in its memory, and in each hart's registers.

use super::Virt;
use super::device::{CLINT, FINISHER, PLIC, RAM_BASE, RTC, UART, virtio_places};
use super::images::{self, Image, refusal, unreadable};
use super::outside::{Outside, host_entropy};
use super::reset::{BOOT_INFO, PowerOn, reset_hart};
use super::schedule::draw;
use super::tree::Description;
use super::virtio::SECTOR;
use super::wire::{Board, MOST_HARTS, VIRTIO_SLOTS, Virtio, VirtioKind};
use crate::image::page_ceiling;
use crate::{BoardOptions, LaunchError, Options};
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};
use strata_isa::Model;
use strata_machine::{
    HartId, LARGEST_OBJECT, MachineState, Memory, PAGE_SIZE, Permissions, Region, SpaceId, Tick,
};

const ROM: Range<u64> = 0x1000..0x1_0000;
const BOOT_INFO_MAGIC: u64 = 0x4942_534f;
const SUPERVISOR_MODE: u64 = 1;
const TREE_ALIGNMENT: u64 = 2 << 20;
/// The tree stays below this, where RV32 can reach it too.
const TREE_CEILING: u64 = 3 << 30;
/// How far past the kernel's start the initial RAM disk goes, if half of RAM is more.
const INITRD_DISTANCE: u64 = 512 << 20;
const SEED_BYTES: usize = 32;
/// The date under `--chaos`, where one seed must give one run: the start of 2025.
const FIXED_DATE: Duration = Duration::from_secs(1_735_689_600);

/// What has a part of RAM.
struct Plan {
    ram: Range<u64>,
    taken: Vec<(String, Range<u64>)>,
}

impl Plan {
    fn take(&mut self, name: &str, range: Range<u64>) -> Result<(), LaunchError> {
        let overlaps = |other: &Range<u64>| other.start < range.end && range.start < other.end;
        let problem = if range.start < self.ram.start || range.end > self.ram.end {
            format!(
                "but RAM is from {:#x} to {:#x}; --ram sets its size",
                self.ram.start, self.ram.end
            )
        } else if let Some((other, at)) = self.taken.iter().find(|(_, other)| overlaps(other)) {
            format!("but {other} is from {:#x} to {:#x}", at.start, at.end)
        } else {
            self.taken.push((name.to_owned(), range));
            return Ok(());
        };
        let problem = format!("goes from {:#x} to {:#x}, {problem}", range.start, range.end);
        Err(LaunchError::BadImage { file: name.to_owned(), problem })
    }

    /// The highest place for the tree: at a superpage's start, or else at a page's.
    fn place_for_tree(&self, size: u64) -> u64 {
        let highest = self.ram.end.min(TREE_CEILING).saturating_sub(size);
        let aligned = highest - highest % TREE_ALIGNMENT;
        let is_free =
            self.taken.iter().all(|(_, it)| it.end <= aligned || aligned + size <= it.start);
        if is_free && aligned >= self.ram.start { aligned } else { highest - highest % PAGE_SIZE }
    }
}

fn check(options: &Options) -> Result<(), LaunchError> {
    let board = &options.board;
    let problem = if options.call.is_some() {
        "--function calls one function, so it cannot go with --platform virt".to_owned()
    } else if !options.regions.is_empty() {
        "--memory describes a bare machine; on --platform virt, --ram sets the size of RAM"
            .to_owned()
    } else if !options.arguments.is_empty() {
        "a board takes no arguments; --append gives a kernel its command line".to_owned()
    } else if !(1..=MOST_HARTS as u32).contains(&board.hart_count()) {
        format!("--harts must be from 1 to {MOST_HARTS}")
    } else if board.ram_size() > BoardOptions::LARGEST_RAM
        || !board.ram_size().is_multiple_of(PAGE_SIZE)
    {
        format!("--ram must be a multiple of 4K, and at most {}G", BoardOptions::LARGEST_RAM >> 30)
    } else if board.drives.len() >= VIRTIO_SLOTS {
        format!("the board has room for {} drives", VIRTIO_SLOTS - 1)
    } else if board.keeps_writes && !options.is_foreground {
        "--keep-writes is for `run` and `record`: a session can go back, and a file cannot"
            .to_owned()
    } else {
        return Ok(());
    };
    Err(LaunchError::BadBoard(problem))
}

/// Gives the file and its length in sectors.
fn open_drive(path: &Path, keeps_writes: bool) -> Result<(File, u64), LaunchError> {
    strata_base::note_input(path);
    let kind = path.metadata().map_err(unreadable(path))?.file_type();
    if !kind.is_file() && !std::os::unix::fs::FileTypeExt::is_block_device(&kind) {
        return Err(refusal(path, "is neither a regular file nor a disk"));
    }
    let mut file =
        File::options().read(true).write(keeps_writes).open(path).map_err(unreadable(path))?;
    let mut magic = [0; 4];
    if std::io::Read::read_exact(&mut file, &mut magic).is_ok() && magic == *b"QFI\xfb" {
        return Err(refusal(
            path,
            "is a qcow2 image; make a raw one with `qemu-img convert -O raw`",
        ));
    }
    match file.seek(SeekFrom::End(0)).map_err(unreadable(path))? {
        LARGEST_OBJECT.. => Err(refusal(path, format!("is over {} TiB", LARGEST_OBJECT >> 40))),
        length => Ok((file, length.div_ceil(SECTOR))),
    }
}

fn map(memory: &mut Memory, ram: u64) {
    memory.map(Region::ram(ROM.start, ROM.end - ROM.start, Permissions::RX, "rom"));
    memory.map(Region::ram(RAM_BASE, ram, Permissions::RWX, "ram"));
    for place in [FINISHER, RTC, CLINT, PLIC, UART].into_iter().chain(virtio_places()) {
        memory.map(Region::device(place.base, place.size, place.node()));
    }
}

fn load_image(
    image: &Image,
    model: &Model,
    plan: &mut Plan,
    memory: &mut Memory,
) -> Result<(), LaunchError> {
    let program = &image.program;
    if program.xlen != model.xlen() {
        let (file, other) = (program.name.clone(), "the board".to_owned());
        return Err(LaunchError::WrongWidth {
            file,
            program: program.xlen,
            other,
            expected: model.xlen(),
        });
    } else if !plan.ram.contains(&image.entry) {
        let problem =
            format!("starts at {:#x}, outside the board's RAM at {RAM_BASE:#x}", image.entry);
        return Err(LaunchError::BadImage { file: program.name.clone(), problem });
    }
    plan.take(&program.name, image.extent.clone())?;
    program.segments.iter().try_for_each(|segment| {
        crate::bare::load(program, segment, memory).map_err(|error| match error {
            LaunchError::OutsideMemory { file, address, .. } => {
                let problem =
                    format!("has contents at {address:#x}, where the board has no memory");
                LaunchError::BadImage { file, problem }
            }
            other => other,
        })
    })
}

fn load_initrd(
    path: &Path,
    kernel: &Image,
    plan: &mut Plan,
    memory: &mut Memory,
) -> Result<Range<u64>, LaunchError> {
    let bytes = images::read(path)?;
    let (length, earliest) = (bytes.len() as u64, page_ceiling(kernel.extent.end));
    let usual = kernel.extent.start + INITRD_DISTANCE.min((plan.ram.end - RAM_BASE) / 2);
    let usual = page_ceiling(usual).max(earliest);
    let start = if usual + length + TREE_ALIGNMENT <= plan.ram.end { usual } else { earliest };
    plan.take(&path.display().to_string(), start..start + length)?;
    memory.poke(start, &bytes)?;
    Ok(start..start + length)
}

/// The date in nanoseconds, and a seed for the kernel's random numbers.
fn date_and_seed(chaos: Option<u64>) -> Result<(u64, Vec<u8>), LaunchError> {
    let (date, seed) = match chaos {
        Some(seed) => {
            (FIXED_DATE, (0..SEED_BYTES as u64).map(|at| draw([seed, at, 0]) as u8).collect())
        }
        None => {
            let date = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            (date, host_entropy(SEED_BYTES).map_err(LaunchError::Host)?)
        }
    };
    Ok((date.as_nanos() as u64, seed))
}

pub(crate) fn start(
    model: &Model,
    options: &Options,
    machine: &mut MachineState,
) -> Result<Virt, LaunchError> {
    check(options)?;
    let (given, memory) = (&options.board, &mut machine.memory);
    let (harts, ram) = (given.hart_count(), given.ram_size());
    let images = images::load_all(given, model.xlen())?;
    let (Some(first), Some(kernel)) = (images.first(), images.last()) else {
        return Err(LaunchError::BadBoard("a board needs a FILE, --bios or --kernel".to_owned()));
    };
    map(memory, ram);
    let mut plan = Plan { ram: RAM_BASE..RAM_BASE + ram, taken: Vec::new() };
    images.iter().try_for_each(|image| load_image(image, model, &mut plan, memory))?;
    let initrd = given.initrd.as_deref().map(|path| load_initrd(path, kernel, &mut plan, memory));

    let drives = given.drives.iter().map(|path| open_drive(path, given.keeps_writes));
    let (files, sizes): (Vec<_>, Vec<_>) = drives.collect::<Result<_, _>>()?;
    let kinds = (0..).zip(sizes).map(|(number, sectors)| VirtioKind::Drive { number, sectors });
    let virtio =
        kinds.chain([VirtioKind::Entropy]).map(|kind| Virtio { kind, ..Virtio::default() });
    let mut board = Board { virtio: virtio.collect(), deadline: Tick(1), ..Board::default() };
    let (date, seed) = date_and_seed(options.chaos)?;
    (board.schedule.hart_count, board.schedule.chaos, board.rtc.origin) =
        (harts as u8, options.chaos, date);
    board.schedule.start_turn(Tick(0));

    let misa =
        model.csr("misa").map(|csr| model.read_csr(&machine.hart, csr.number)).transpose()?;
    let description = Description {
        model,
        misa: misa.and_then(|misa| misa.as_u64()).unwrap_or(0),
        harts,
        ram,
        virtio_devices: board.virtio.len(),
        command_line: given.append.as_deref(),
        initrd: initrd.transpose()?,
        seed: &seed,
    };
    let failed = |error| LaunchError::BadBoard(format!("the device tree cannot be made: {error}"));
    let tree = description.flatten().map_err(failed)?;
    let tree_address = plan.place_for_tree(tree.len() as u64);
    plan.take("the device tree", tree_address..tree_address + tree.len() as u64)?;
    memory.poke(tree_address, &tree)?;

    // The version, the next stage with its mode, no options, and the hart that boots.
    let next_stage = if images.len() > 1 { kernel.entry } else { 0 };
    let word = model.xlen() / 8;
    for (index, value) in (0..).zip([BOOT_INFO_MAGIC, 2, next_stage, SUPERVISOR_MODE, 0, 0]) {
        memory.poke_value(BOOT_INFO + index * u64::from(word), word, value)?;
    }
    machine.hart = reset_hart(model, first.entry, 0, tree_address)?;
    for number in 1..harts {
        let hart = reset_hart(model, first.entry, number, tree_address)?;
        machine.add_hart(HartId(number), hart, SpaceId(0));
    }
    let loaded = plan.taken.into_iter().map(|(_, range)| range).collect();
    let power_on = (!given.ends_at_reset).then(|| PowerOn {
        memory: machine.memory.clone(),
        loaded,
        entry: first.entry,
        tree: tree_address,
    });
    Ok(Virt::new(board, Outside::new(options, files, power_on)))
}
