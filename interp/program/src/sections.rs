//! The sections of an ELF file, however they are compressed.

use crate::Bytes;
use crate::bytes::little_endian;
use goblin::container::{Container, Ctx, Endian};
use goblin::elf::section_header::{SHF_COMPRESSED, SHT_NOBITS};
use goblin::elf::{Elf, SectionHeader};
use goblin::strtab::Strtab;
use miniz_oxide::inflate::decompress_slice_iter_to_slice;

/// The most that a compressed section may claim to hold.
const MAX_SECTION_BYTES: u64 = 1 << 30;
const ZLIB_BEST_RATIO: usize = 1032;
const ELFCOMPRESS_ZLIB: u64 = 1;
const ELFCOMPRESS_ZSTD: u64 = 2;

/// A section that has bytes in the file, at its address before any bias.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    pub name: String,
    pub address: u64,
    pub data: Bytes,
    pub is_text: bool,
    packing: Packing,
}

#[derive(Clone, Copy, Debug)]
enum Packing {
    Plain,
    /// Behind a header that names the method.
    Standard,
    /// GNU's older form: `.zdebug_info` for `.debug_info`.
    Gnu,
}

pub(crate) fn of(headers: &[SectionHeader], names: &Strtab, file: &Bytes) -> Vec<Section> {
    let section = |header: &SectionHeader| {
        let name = names.get_at(header.sh_name)?;
        let (name, packing) = match name.strip_prefix(".zdebug_") {
            Some(rest) => (format!(".debug_{rest}"), Packing::Gnu),
            None if header.sh_flags & u64::from(SHF_COMPRESSED) != 0 => {
                (name.to_owned(), Packing::Standard)
            }
            None => (name.to_owned(), Packing::Plain),
        };
        let data = file.slice(header.sh_offset, header.sh_size)?;
        Some(Section {
            name,
            address: header.sh_addr,
            data,
            is_text: header.is_executable(),
            packing,
        })
    };
    headers.iter().filter(|header| header.sh_type != SHT_NOBITS).filter_map(section).collect()
}

pub(crate) fn context(xlen: u32) -> Ctx {
    Ctx::new(if xlen == 32 { Container::Little } else { Container::Big }, Endian::Little)
}

/// The sections of a file that holds only debug information, and so cannot be loaded as a program.
pub(crate) fn of_debug_file(file: &Bytes, xlen: u32) -> Option<Vec<Section>> {
    let header = Elf::parse_header(file).ok()?;
    let (offset, count) = (header.e_shoff as usize, header.e_shnum.into());
    let headers = SectionHeader::parse(file, offset, count, context(xlen)).ok()?;
    let names = headers.get(usize::from(header.e_shstrndx))?;
    let names = Strtab::parse(file, names.sh_offset as usize, names.sh_size as usize, 0).ok()?;
    Some(of(&headers, &names, file))
}

/// The bytes of the sections with this name, one after the other. Each type unit of a file that has
/// not been linked has a section to itself.
pub(crate) fn contents(sections: &[Section], name: &str, xlen: u32) -> Bytes {
    let named = sections.iter().filter(|section| section.name == name);
    let mut parts: Vec<Bytes> = named.filter_map(|section| section.contents(xlen)).collect();
    match parts.len() {
        0 | 1 => parts.pop().unwrap_or_default(),
        _ => parts.iter().map(|part| &part[..]).collect::<Vec<_>>().concat().into(),
    }
}

impl Section {
    fn contents(&self, xlen: u32) -> Option<Bytes> {
        let (data, word) = (&self.data, xlen as usize / 8);
        let (method, size, stream) = match self.packing {
            Packing::Plain => return Some(data.clone()),
            Packing::Standard => (
                little_endian(data.get(..4)?),
                little_endian(data.get(word..2 * word)?),
                data.get(3 * word..)?,
            ),
            Packing::Gnu => {
                let (size, stream) = data.strip_prefix(b"ZLIB")?.split_first_chunk()?;
                (ELFCOMPRESS_ZLIB, u64::from_be_bytes(*size), stream)
            }
        };
        let size = (size <= MAX_SECTION_BYTES).then_some(size as usize)?;
        match method {
            ELFCOMPRESS_ZLIB if size / ZLIB_BEST_RATIO <= stream.len() => {
                Bytes::filled(size, |out| {
                    decompress_slice_iter_to_slice(out, [stream].into_iter(), true, false).ok()
                })
            }
            ELFCOMPRESS_ZSTD => zstd::bulk::decompress(stream, size).ok().map(Bytes::from),
            _ => None,
        }
    }
}
