//! How the user wants a program started.

use crate::{Console, Keyboard};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use strata_isa::Environment;
use strata_program::{Argument, Format, Function, Program, parse_unsigned};

#[derive(Clone, Default)]
pub struct Options {
    pub platform: Option<PlatformKind>,
    pub regions: Vec<Region>,
    pub sysroot: Option<PathBuf>,
    /// Those after the program's own name.
    pub arguments: Vec<Vec<u8>>,
    /// Each as `NAME=value`.
    pub environment: Vec<Vec<u8>>,
    /// Calls one function instead of starting at the entry point.
    pub call: Option<Call>,
    /// Takes the guest's output instead of the host's standard streams.
    pub console: Option<Console>,
    /// Takes the output that a replay makes again.
    pub echo: Option<Console>,
    /// Gives the guest an empty standard input.
    pub no_stdin: bool,
    /// Gives it this file instead.
    pub stdin: Option<PathBuf>,
    /// Whether strata stands for the program: signals that are sent to it are the guest's.
    pub is_foreground: bool,
    /// Schedules threads at random, from this seed.
    pub chaos: Option<u64>,
    pub board: BoardOptions,
}

/// What a whole board has, and what it boots.
#[derive(Clone, Debug, Default)]
pub struct BoardOptions {
    /// Firmware, raw or ELF, in which every hart starts.
    pub bios: Option<PathBuf>,
    /// What the firmware starts, raw or ELF. With no firmware, the harts start in it.
    pub kernel: Option<PathBuf>,
    /// An initial RAM disk for the kernel.
    pub initrd: Option<PathBuf>,
    /// The kernel's command line.
    pub append: Option<String>,
    /// Raw images of disks.
    pub drives: Vec<PathBuf>,
    /// Whether the guest's writes reach those files.
    pub keeps_writes: bool,
    /// Whether a reset ends the run, in place of booting again.
    pub ends_at_reset: bool,
    /// Default: 1.
    pub harts: Option<u32>,
    /// In bytes. Default: 256 MiB.
    pub ram: Option<u64>,
    /// Keys for the console, which come before standard input.
    pub keyboard: Keyboard,
}

impl BoardOptions {
    pub(crate) const LARGEST_RAM: u64 = 64 << 30;

    /// Whether anything is said that only a board has.
    pub fn is_given(&self) -> bool {
        let has_file = [&self.bios, &self.kernel, &self.initrd].iter().any(|it| it.is_some());
        let has_size = self.harts.is_some() || self.ram.is_some();
        has_file
            || has_size
            || self.append.is_some()
            || !self.drives.is_empty()
            || self.ends_at_reset
    }

    pub(crate) fn hart_count(&self) -> u32 {
        self.harts.unwrap_or(1)
    }

    pub(crate) fn ram_size(&self) -> u64 {
        self.ram.unwrap_or(256 << 20)
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub function: Function,
    pub arguments: Vec<Argument>,
}

impl Options {
    pub fn kind(&self, program: &Program) -> PlatformKind {
        let looks_bare = program.format == Format::Raw
            || !self.regions.is_empty()
            || program.symbols.named("tohost").is_some();
        self.platform.unwrap_or(if looks_bare { PlatformKind::Bare } else { PlatformKind::Linux })
    }

    /// What the model must be loaded for.
    pub fn model_environment(&self, program: &Program) -> Environment {
        match self.kind(program) {
            PlatformKind::Linux => Environment::User,
            PlatformKind::Bare | PlatformKind::Virt => Environment::Bare,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum PlatformKind {
    Linux,
    Bare,
    Virt,
}

/// Why the text of an option cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError {
    #[error("expected linux, bare or virt, but found `{0}`")]
    Platform(String),
    #[error("expected KIND:BASE:SIZE, such as ram:0x80000000:64K")]
    RegionForm,
    #[error("expected ram, rom or device, but found `{0}`")]
    RegionKind(String),
    #[error("`{0}` is not an address")]
    Address(String),
    #[error("`{0}` is not a size, such as 0x1000 or 64K")]
    RegionSize(String),
    #[error("the region runs past the end of the address space")]
    RegionWraps,
    #[error("expected a size, such as 256M or 2G")]
    RamSize,
}

impl FromStr for PlatformKind {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, OptionError> {
        match text.trim().to_ascii_lowercase().as_str() {
            "linux" => Ok(Self::Linux),
            "bare" => Ok(Self::Bare),
            "virt" => Ok(Self::Virt),
            _ => Err(OptionError::Platform(text.to_owned())),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum RegionKind {
    Ram,
    Rom,
    Device,
}

/// One `--memory`. It is not empty, and does not wrap around.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Region {
    pub kind: RegionKind,
    pub base: u64,
    pub size: u64,
}

impl Region {
    pub fn last(&self) -> u64 {
        self.base + (self.size - 1)
    }

    pub fn overlaps(&self, base: u64, size: u64) -> bool {
        size > 0 && base <= self.last() && self.base <= base.saturating_add(size - 1)
    }
}

impl FromStr for Region {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, OptionError> {
        let lower = text.to_ascii_lowercase();
        let [kind, base, size] = lower.split(':').map(str::trim).collect::<Vec<_>>()[..] else {
            return Err(OptionError::RegionForm);
        };
        let kind = match kind {
            "ram" => RegionKind::Ram,
            "rom" => RegionKind::Rom,
            "device" => RegionKind::Device,
            _ => return Err(OptionError::RegionKind(kind.to_owned())),
        };
        let base = scaled(base).ok_or_else(|| OptionError::Address(base.to_owned()))?;
        let size = scaled(size)
            .filter(|&size| size > 0)
            .ok_or_else(|| OptionError::RegionSize(size.to_owned()))?;
        base.checked_add(size - 1).ok_or(OptionError::RegionWraps)?;
        Ok(Self { kind, base, size })
    }
}

impl fmt::Display for Region {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{}:{:#x}:{:#x}",
            format!("{:?}", self.kind).to_lowercase(),
            self.base,
            self.size
        )
    }
}

/// A size of RAM, such as `256M`. As for QEMU, a plain decimal number counts MiB.
pub fn parse_size(text: &str) -> Result<u64, OptionError> {
    let lower = text.trim().to_ascii_lowercase();
    let size = lower.parse::<u64>().map_or_else(|_| scaled(&lower), |it| it.checked_mul(1 << 20));
    size.filter(|&size| size > 0).ok_or(OptionError::RamSize)
}

/// A number with an optional binary multiple: `64k`, `64kb` or `64kib`.
fn scaled(text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at(text.find(['k', 'm', 'g']).unwrap_or(text.len()));
    let power = ["", "k", "m", "g"]
        .iter()
        .position(|known| *known == unit.trim_end_matches('b').trim_end_matches('i'))?;
    u64::try_from(parse_unsigned(digits)?).ok()?.checked_mul(1 << (10 * power))
}

#[test]
fn regions_take_units_and_refuse_nonsense() {
    assert_eq!(
        "ROM: 0x2000_0000 :64KiB".parse(),
        Ok(Region { kind: RegionKind::Rom, base: 0x2000_0000, size: 65536 })
    );
    for bad in [
        "ram:0:0",
        "ram:0",
        "flash:0:1",
        "ram:-1:1",
        "ram:0xffffffffffffffff:2",
        "ram:0:1kk",
        "ram:0:99999999999g",
    ] {
        assert!(bad.parse::<Region>().is_err(), "{bad}");
    }
}
