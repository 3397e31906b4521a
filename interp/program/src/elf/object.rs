//! Links one object file on its own, so that its functions can be run and proved.
//!
//! Nothing is relaxed. A symbol that the file does not define gets an address with nothing behind
//! it. The fields that relocations fill are those of the psABI's chapter "Relocations".

use super::malformed;
use crate::bytes::little_endian;
use crate::{
    Bytes, Program, ProgramError, Segment, Symbol, SymbolKind, Symbols, low_bits, sign_extend,
};
use goblin::elf::section_header::{SHF_TLS, SHN_COMMON, SHN_UNDEF, SHT_NOBITS};
use goblin::elf::{Elf, Reloc, SectionHeader, Sym, reloc::*};
use rustc_hash::FxHashMap;

const FIRST_ADDRESS: u64 = 0x1_0000;
const PAGE: u64 = 0x1000;
/// Everything stays within reach of an absolute `lui`.
const LAST_ADDRESS: u64 = 0x7000_0000;
const R_RISCV_32_PCREL: u32 = 57;
const R_RISCV_SET_ULEB128: u32 = 60;
const R_RISCV_SUB_ULEB128: u32 = 61;

/// Gives the sections of `elf` their addresses, fills `program`, and returns the relocated file.
pub(super) fn link(
    elf: &mut Elf,
    file: &Bytes,
    program: &mut Program,
) -> Result<Bytes, ProgramError> {
    let too_large = || malformed(&program.name, "its sections are too large");
    let mut layout = Layout { next: FIRST_ADDRESS };
    let is_stored = |section: &SectionHeader| section.sh_type != SHT_NOBITS;
    let stored = elf.section_headers.iter().filter(|it| class_of(it).is_some() && is_stored(it));
    if stored.map(|section| section.sh_size).fold(0, u64::saturating_add) > file.len() as u64 {
        return Err(too_large());
    }
    let word = u64::from(program.xlen / 8);
    let (mut spans, mut offset_table) = (Vec::new(), 0);
    for class in [(true, false), (false, false), (false, true)] {
        let start = layout.allocate(0, PAGE).ok_or_else(too_large)?;
        // Zeros come last, where they take no memory until they are written.
        for has_bytes in [true, false] {
            let is_next =
                |it: &&mut SectionHeader| class_of(it) == Some(class) && is_stored(it) == has_bytes;
            for section in elf.section_headers.iter_mut().filter(is_next) {
                section.sh_addr =
                    layout.allocate(section.sh_size, section.sh_addralign).ok_or_else(too_large)?;
            }
            if class == (false, true) && has_bytes {
                // It has a slot for each symbol.
                offset_table =
                    layout.allocate(elf.syms.len() as u64 * word, word).ok_or_else(too_large)?;
            }
        }
        spans.push((class, start..layout.next));
    }
    // Common symbols follow the other zeros.
    let mut addresses: Vec<u64> = elf
        .syms
        .iter()
        .map(|entry| defined_address(elf, &entry, &mut layout))
        .collect::<Option<_>>()
        .ok_or_else(too_large)?;
    spans[2].1.end = layout.next;
    layout.allocate(PAGE, PAGE).ok_or_else(too_large)?;
    let mut symbols = Vec::new();
    for (entry, address) in elf.syms.iter().zip(&mut addresses).skip(1) {
        let name = elf.strtab.get_at(entry.st_name).unwrap_or_default();
        if entry.st_shndx == SHN_UNDEF as usize {
            *address = layout.allocate(PAGE, PAGE).ok_or_else(too_large)?;
            symbols.push(Symbol {
                name: format!("{name}@undefined"),
                address: *address,
                size: PAGE,
                kind: SymbolKind::Label,
                global: false,
            });
        } else {
            symbols.extend(super::symbol(&Sym { st_value: *address, ..entry }, name, 0));
        }
    }

    let linker = Linker { elf, addresses: &addresses, offset_table, word };
    let contents = Bytes::from(
        linker
            .relocate(file)
            .map_err(|cause| ProgramError::Unsupported { file: program.name.clone(), cause })?,
    );
    for (class, span) in spans.into_iter().filter(|(_, span)| !span.is_empty()) {
        let data = linker
            .gather(&contents, class, span.start)
            .ok_or_else(|| malformed(&program.name, "a section lies outside the file"))?;
        let (executable, writable) = class;
        program.segments.push(Segment {
            size: span.end - span.start,
            executable,
            writable,
            ..Segment::data(span.start, data)
        });
    }
    program.entry = FIRST_ADDRESS;
    program.symbols = Symbols::new(symbols);
    program.is_object = true;
    Ok(contents)
}

/// Whether a section that takes memory is executable, and whether it is writable.
fn class_of(section: &SectionHeader) -> Option<(bool, bool)> {
    let is_placed = section.is_alloc() && section.sh_flags & u64::from(SHF_TLS) == 0;
    is_placed.then(|| (section.is_executable(), section.is_writable() && !section.is_executable()))
}

struct Layout {
    next: u64,
}

impl Layout {
    fn allocate(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let start = self
            .next
            .checked_next_multiple_of(alignment.max(1))
            .filter(|_| alignment <= 1 << 16)?;
        self.next = start.checked_add(size).filter(|&end| end <= LAST_ADDRESS)?;
        Some(start)
    }
}

fn defined_address(elf: &Elf, entry: &Sym, layout: &mut Layout) -> Option<u64> {
    if entry.st_shndx == SHN_COMMON as usize {
        return layout.allocate(entry.st_size, entry.st_value);
    }
    Some(
        elf.section_headers
            .get(entry.st_shndx)
            .map_or(0, |section| section.sh_addr)
            .wrapping_add(entry.st_value),
    )
}

struct Linker<'a> {
    elf: &'a Elf<'a>,
    /// By symbol index.
    addresses: &'a [u64],
    offset_table: u64,
    word: u64,
}

impl Linker<'_> {
    fn gather(&self, contents: &Bytes, class: (bool, bool), start: u64) -> Option<Vec<u8>> {
        let mut data = Vec::new();
        let stored = |section: &&SectionHeader| {
            class_of(section) == Some(class) && section.sh_type != SHT_NOBITS
        };
        for section in self.elf.section_headers.iter().filter(stored) {
            let bytes = contents.slice(section.sh_offset, section.sh_size)?;
            data.resize((section.sh_addr - start) as usize, 0);
            data.extend_from_slice(&bytes);
        }
        if class == (false, true) {
            data.resize((self.offset_table - start) as usize, 0);
            data.extend(
                self.addresses
                    .iter()
                    .flat_map(|address| address.to_le_bytes().into_iter().take(self.word as usize)),
            );
        }
        Some(data)
    }

    fn relocate(&self, file: &[u8]) -> Result<Vec<u8>, String> {
        let mut contents = file.to_vec();
        for (index, entries) in &self.elf.shdr_relocs {
            let sections = &self.elf.section_headers;
            let Some(section) =
                sections.get(*index).and_then(|table| sections.get(table.sh_info as usize))
            else {
                continue;
            };
            let place = |entry: &Reloc| section.sh_addr.wrapping_add(entry.r_offset);
            // The low part of a pc-relative pair names the instruction that holds the high part.
            let is_high =
                |entry: &Reloc| matches!(entry.r_type, R_RISCV_PCREL_HI20 | R_RISCV_GOT_HI20);
            let high_parts: FxHashMap<u64, u64> = entries
                .iter()
                .filter(is_high)
                .map(|entry| (place(&entry), self.target(&entry).wrapping_sub(place(&entry))))
                .collect();
            for entry in entries.iter() {
                let offset = section.sh_offset.saturating_add(entry.r_offset) as usize;
                let applied = contents.get_mut(offset..).and_then(|field| {
                    apply(entry.r_type, field, self.target(&entry), place(&entry), &high_parts)
                });
                if applied.is_none() && section.is_alloc() {
                    let name = r_to_str(entry.r_type, goblin::elf::header::EM_RISCV);
                    return Err(format!(
                        "it is an object file whose relocation {name} needs a linker; link it first"
                    ));
                }
            }
        }
        Ok(contents)
    }

    fn target(&self, entry: &Reloc) -> u64 {
        let slot = self.offset_table + entry.r_sym as u64 * self.word;
        let symbol = if entry.r_type == R_RISCV_GOT_HI20 {
            slot
        } else {
            self.addresses.get(entry.r_sym).copied().unwrap_or(0)
        };
        symbol.wrapping_add_signed(entry.r_addend.unwrap_or(0))
    }
}

/// Where the bits of a value go: its lowest bit, the number of bits, and their place in the field.
type Scatter = [(u32, u32, u32)];
const I_TYPE: &Scatter = &[(0, 12, 20)];
const S_TYPE: &Scatter = &[(0, 5, 7), (5, 7, 25)];
const U_TYPE: &Scatter = &[(12, 20, 12)];
const B_TYPE: &Scatter = &[(11, 1, 7), (1, 4, 8), (5, 6, 25), (12, 1, 31)];
const J_TYPE: &Scatter = &[(12, 8, 12), (11, 1, 20), (1, 10, 21), (20, 1, 31)];
const CB_TYPE: &Scatter = &[(5, 1, 2), (1, 2, 3), (6, 2, 5), (3, 2, 10), (8, 1, 12)];
const CJ_TYPE: &Scatter =
    &[(5, 1, 2), (1, 3, 3), (7, 1, 6), (6, 1, 7), (10, 1, 8), (8, 2, 9), (4, 1, 11), (11, 1, 12)];

fn apply(
    kind: u32,
    field: &mut [u8],
    target: u64,
    place: u64,
    high_parts: &FxHashMap<u64, u64>,
) -> Option<()> {
    let distance = target.wrapping_sub(place);
    let within = |bits| (sign_extend(distance, bits) as u64 == distance).then_some(distance);
    let rounded = |value: u64| value.wrapping_add(0x800);
    match kind {
        R_RISCV_NONE | R_RISCV_RELAX | R_RISCV_ALIGN => Some(()),
        R_RISCV_BRANCH => scatter(field, B_TYPE, within(13)?),
        R_RISCV_JAL => scatter(field, J_TYPE, within(21)?),
        R_RISCV_RVC_BRANCH => scatter(field, CB_TYPE, within(9)?),
        R_RISCV_RVC_JUMP => scatter(field, CJ_TYPE, within(12)?),
        R_RISCV_CALL | R_RISCV_CALL_PLT => scatter(field, U_TYPE, rounded(distance)).and(scatter(
            field.get_mut(4..)?,
            I_TYPE,
            distance,
        )),
        R_RISCV_PCREL_HI20 | R_RISCV_GOT_HI20 => scatter(field, U_TYPE, rounded(distance)),
        R_RISCV_PCREL_LO12_I => scatter(field, I_TYPE, *high_parts.get(&target)?),
        R_RISCV_PCREL_LO12_S => scatter(field, S_TYPE, *high_parts.get(&target)?),
        R_RISCV_HI20 => scatter(field, U_TYPE, rounded(target)),
        R_RISCV_LO12_I => scatter(field, I_TYPE, target),
        R_RISCV_LO12_S => scatter(field, S_TYPE, target),
        R_RISCV_32_PCREL => update(field, 32, |_| distance),
        R_RISCV_32 | R_RISCV_SET32 => update(field, 32, |_| target),
        R_RISCV_64 => update(field, 64, |_| target),
        R_RISCV_SET6 => update(field, 6, |_| target),
        R_RISCV_SET8 => update(field, 8, |_| target),
        R_RISCV_SET16 => update(field, 16, |_| target),
        R_RISCV_ADD8..=R_RISCV_ADD64 => {
            update(field, 8 << (kind - R_RISCV_ADD8), |old| old.wrapping_add(target))
        }
        R_RISCV_SUB8..=R_RISCV_SUB64 => {
            update(field, 8 << (kind - R_RISCV_SUB8), |old| old.wrapping_sub(target))
        }
        R_RISCV_SUB6 => update(field, 6, |old| old.wrapping_sub(target)),
        R_RISCV_SET_ULEB128 => update_leb128(field, |_| target),
        R_RISCV_SUB_ULEB128 => update_leb128(field, |old| old.wrapping_sub(target)),
        _ => None,
    }
}

fn scatter(field: &mut [u8], layout: &Scatter, value: u64) -> Option<()> {
    let insert = |word: u64, &(from, count, to): &(u32, u32, u32)| {
        word & !(low_bits(u64::MAX, count) << to) | low_bits(value >> from, count) << to
    };
    update(field, layout.iter().map(|&(_, count, to)| to + count).max()?, |old| {
        layout.iter().fold(old, insert)
    })
}

fn update(field: &mut [u8], bits: u32, change: impl FnOnce(u64) -> u64) -> Option<()> {
    let bytes = field.get_mut(..bits.div_ceil(8) as usize)?;
    let old = little_endian(bytes);
    let new = old ^ low_bits(old ^ change(old), bits);
    bytes.copy_from_slice(&new.to_le_bytes()[..bytes.len()]);
    Some(())
}

/// The number keeps its length in bytes.
fn update_leb128(field: &mut [u8], change: impl FnOnce(u64) -> u64) -> Option<()> {
    let length = field.iter().take(9).position(|byte| byte & 0x80 == 0)? + 1;
    let new = change(
        field[..length].iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)),
    );
    for (index, byte) in field[..length].iter_mut().enumerate() {
        *byte = *byte & 0x80 | (new >> (7 * index)) as u8 & 0x7f;
    }
    Some(())
}
