//! What a file leaves for a loader to do.

use super::Outside;
use crate::bytes::little_endian;
use crate::{Program, Symbol, SymbolKind};
use goblin::elf::dynamic::{
    DF_1_PIE, DT_INIT_ARRAY, DT_INIT_ARRAYSZ, DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ,
};
use goblin::elf::program_header::PT_GNU_RELRO;
use goblin::elf::section_header::{SHN_UNDEF, SHT_INIT_ARRAY, SHT_PREINIT_ARRAY};
use goblin::elf::sym::{STB_WEAK, STT_GNU_IFUNC};
use goblin::elf::{Elf, Reloc, SectionHeader, Sym, reloc};
use std::ops::Range;

const R_RISCV_TLSDESC: u32 = 12;
const DT_RELRSZ: u64 = 35;
const DT_RELR: u64 = 36;
/// The compiler's start files put these in every library, for code that no function reaches.
const START_FILE_HOOKS: [&str; 4] = [
    "__gmon_start__",
    "__cxa_finalize",
    "_ITM_registerTMCloneTable",
    "_ITM_deregisterTMCloneTable",
];

#[derive(Clone, Debug, Default)]
pub struct DynamicInfo {
    /// The names of the libraries that it needs.
    pub libraries: Vec<String>,
    /// The folders that it wants searched for them first.
    pub search_paths: Vec<String>,
    pub exports: Vec<Symbol>,
    /// IFUNCs, exported or not. Each has the address of the code that chooses the function.
    pub indirect_functions: Vec<Symbol>,
    pub relocations: Vec<Relocation>,
    /// Arrays of the addresses of its constructors, in the order that they run.
    pub constructor_tables: Vec<Range<u64>>,
    /// What lies in writable segments, but is written by start-up alone.
    pub settled: Vec<Range<u64>>,
    /// What an object file uses and does not define.
    pub outside: Vec<Outside>,
    /// The same for thread storage. Their addresses are offsets from `tp`.
    pub outside_thread_variables: Vec<Outside>,
    pub(super) weak_imports: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Relocation {
    pub address: u64,
    pub kind: RelocationKind,
    pub symbol: Option<String>,
    /// Whether the symbol is null if nothing defines it.
    pub weak: bool,
    pub is_function: bool,
    pub addend: i64,
}

impl Relocation {
    pub(super) fn without_symbol(address: u64, kind: RelocationKind, addend: u64) -> Self {
        Self { address, kind, symbol: None, weak: false, is_function: false, addend: addend as i64 }
    }
}

/// What is stored at a relocation's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// The file's bias plus the addend.
    Relative,
    /// What the function at the file's bias plus the addend returns.
    Indirect,
    /// The symbol's address plus the addend, in so many bytes.
    Address { bytes: usize },
    /// The symbol's initial bytes.
    Copy,
    /// The symbol's offset from `tp`.
    ThreadOffset,
    /// Which file's block of thread storage holds the symbol, for `__tls_get_addr`.
    ThreadBlock,
    /// The symbol's offset in that block.
    BlockOffset,
    /// Two words: a function that gives the symbol's offset from `tp`, and its argument.
    ThreadDescriptor,
    /// One that the psABI does not give to a loader, with its number.
    Other(u32),
}

impl DynamicInfo {
    /// `program` has its segments already. The weak imports in `defined` may not be null.
    pub(super) fn read(elf: &Elf, program: &Program, defined: &[String]) -> Self {
        let bias = program.bias;
        let paths = elf.runpaths.iter().chain(&elf.rpaths).flat_map(|list| list.split(':'));
        let mut relocations = packed_relocations(elf, program);
        for entry in relocation_entries(elf) {
            let mut relocation = relocation(elf, &entry, bias);
            relocation.weak &= !relocation.symbol.iter().any(|name| defined.contains(name));
            relocations.push(relocation);
        }
        let version = |index| elf.versym.as_ref().and_then(|versions| versions.get_at(index));
        let dynamic_symbols = || {
            let named = |(index, entry): (usize, Sym)| {
                Some((entry, elf.dynstrtab.get_at(entry.st_name)?, version(index)))
            };
            elf.dynsyms.iter().enumerate().filter_map(named)
        };
        // A name's default version comes before those that are kept for old programs.
        let mut exports: Vec<_> = dynamic_symbols().collect();
        exports.sort_by_key(|(_, _, version)| version.as_ref().is_some_and(|it| it.is_hidden()));
        let own_symbols =
            elf.syms.iter().filter_map(|entry| Some((entry, elf.strtab.get_at(entry.st_name)?)));
        // An import that has a version was found in a library when the file was linked.
        let weak_imports = dynamic_symbols().filter(|(entry, name, version)| {
            entry.st_bind() == STB_WEAK
                && entry.st_shndx == SHN_UNDEF as usize
                && version.as_ref().is_none_or(|it| it.is_local() || it.is_global())
                && !START_FILE_HOOKS.contains(name)
                && is_library(elf)
        });
        Self {
            libraries: elf.libraries.iter().map(|&name| name.to_owned()).collect(),
            search_paths: paths.map(str::to_owned).collect(),
            exports: exports
                .iter()
                .filter_map(|(entry, name, _)| super::symbol(entry, name, bias))
                .collect(),
            indirect_functions: own_symbols
                .chain(dynamic_symbols().map(|(entry, name, _)| (entry, name)))
                .filter(|(entry, _)| entry.st_type() == STT_GNU_IFUNC)
                .filter_map(|(entry, name)| super::symbol(&entry, name, bias))
                .collect(),
            relocations,
            constructor_tables: constructor_tables(elf, bias),
            settled: settled(elf, bias),
            weak_imports: weak_imports.map(|(_, name, _)| name.to_owned()).collect(),
            ..Self::default()
        }
    }
}

fn is_library(elf: &Elf) -> bool {
    let is_executable = elf.dynamic.as_ref().is_some_and(|it| it.info.flags_1 & DF_1_PIE != 0);
    elf.is_lib && elf.interpreter.is_none() && !is_executable
}

fn range(start: u64, size: u64, bias: u64) -> Range<u64> {
    let start = start.wrapping_add(bias);
    start..start.saturating_add(size)
}

/// The table whose address and size the dynamic section gives under these tags.
fn tagged_table(elf: &Elf, address_tag: u64, size_tag: u64, bias: u64) -> Option<Range<u64>> {
    let entries = &elf.dynamic.as_ref()?.dyns;
    let value = |tag| Some(entries.iter().find(|entry| entry.d_tag == tag)?.d_val);
    Some(range(value(address_tag)?, value(size_tag)?, bias))
}

/// A static executable has no dynamic section, but may have relocations for its IFUNCs.
fn relocation_entries(elf: &Elf) -> Vec<Reloc> {
    let is_loaded = |index: usize| elf.section_headers.get(index).is_some_and(|it| it.is_alloc());
    let in_sections =
        elf.shdr_relocs.iter().filter(|(index, _)| elf.dynamic.is_none() && is_loaded(*index));
    [&elf.dynrelas, &elf.pltrelocs]
        .into_iter()
        .chain(in_sections.map(|(_, table)| table))
        .flat_map(|table| table.iter())
        .filter(|entry| entry.r_type != reloc::R_RISCV_NONE)
        .collect()
}

/// `DT_RELR`: an even entry is an address, and an odd one is a bitmap of the words that follow.
fn packed_relocations(elf: &Elf, program: &Program) -> Vec<Relocation> {
    let word = u64::from(program.xlen / 8);
    let read = |address| {
        let bytes = &mut [0; 8][..word as usize];
        program.read(address, bytes).then(|| little_endian(bytes))
    };
    let table = tagged_table(elf, DT_RELR, DT_RELRSZ, program.bias).unwrap_or_default();
    let (mut places, mut next) = (Vec::new(), 0);
    // No true entry is zero, so a table that runs into a segment's zeros ends there.
    for entry in table.step_by(word as usize).map_while(read).take_while(|&entry| entry != 0) {
        if entry & 1 == 0 {
            places.push(entry.wrapping_add(program.bias));
            next = entry.wrapping_add(program.bias).wrapping_add(word);
        } else {
            let marked = (0..8 * word - 1).filter(|index| entry >> (index + 1) & 1 == 1);
            places.extend(marked.map(|index| next.wrapping_add(index * word)));
            next = next.wrapping_add((8 * word - 1) * word);
        }
    }
    let relative =
        |place| Some(Relocation::without_symbol(place, RelocationKind::Relative, read(place)?));
    places.into_iter().filter_map(relative).collect()
}

fn constructor_tables(elf: &Elf, bias: u64) -> Vec<Range<u64>> {
    let table = |(address_tag, size_tag, section_type)| {
        tagged_table(elf, address_tag, size_tag, bias).or_else(|| {
            let section = elf.section_headers.iter().find(|it| it.sh_type == section_type)?;
            Some(range(section.sh_addr, section.sh_size, bias))
        })
    };
    let kinds = [
        (DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ, SHT_PREINIT_ARRAY),
        (DT_INIT_ARRAY, DT_INIT_ARRAYSZ, SHT_INIT_ARRAY),
    ];
    kinds.into_iter().filter_map(table).collect()
}

/// Whether only relocation writes the section.
pub(super) fn is_settled(elf: &Elf, section: &SectionHeader) -> bool {
    let name = elf.shdr_strtab.get_at(section.sh_name).unwrap_or_default();
    matches!(name, ".got" | ".got.plt") || name.starts_with(".data.rel.ro")
}

fn settled(elf: &Elf, bias: u64) -> Vec<Range<u64>> {
    let protected = elf.program_headers.iter().filter(|header| header.p_type == PT_GNU_RELRO);
    // Code and constants may share a segment with variables.
    let is_constant = |section: &SectionHeader| section.is_alloc() && !section.is_writable();
    let sections = elf.section_headers.iter().filter(|it| is_settled(elf, it) || is_constant(it));
    protected
        .map(|header| range(header.p_vaddr, header.p_memsz, bias))
        .chain(sections.map(|section| range(section.sh_addr, section.sh_size, bias)))
        .collect()
}

/// A name such as `puts@plt` for each entry of the procedure linkage table.
pub(super) fn stubs(elf: &Elf, bias: u64) -> Vec<Symbol> {
    const HEADER: u64 = 32;
    const ENTRY: u64 = 16;
    let mut sections = elf.section_headers.iter();
    let table = sections.find(|header| elf.shdr_strtab.get_at(header.sh_name) == Some(".plt"));
    let stub = |(entry, index): (Reloc, u64)| {
        Some(Symbol {
            name: format!("{}@plt", relocation(elf, &entry, bias).symbol?),
            address: table?.sh_addr.wrapping_add(bias).wrapping_add(HEADER + index * ENTRY),
            size: ENTRY,
            kind: SymbolKind::Function,
            global: false,
        })
    };
    elf.pltrelocs.iter().zip(0..).filter_map(stub).collect()
}

fn relocation(elf: &Elf, entry: &Reloc, bias: u64) -> Relocation {
    let kind = match entry.r_type {
        reloc::R_RISCV_RELATIVE => RelocationKind::Relative,
        reloc::R_RISCV_32 => RelocationKind::Address { bytes: 4 },
        reloc::R_RISCV_64 => RelocationKind::Address { bytes: 8 },
        reloc::R_RISCV_JUMP_SLOT => {
            RelocationKind::Address { bytes: if elf.is_64 { 8 } else { 4 } }
        }
        reloc::R_RISCV_COPY => RelocationKind::Copy,
        reloc::R_RISCV_TLS_TPREL32 | reloc::R_RISCV_TLS_TPREL64 => RelocationKind::ThreadOffset,
        reloc::R_RISCV_TLS_DTPMOD32 | reloc::R_RISCV_TLS_DTPMOD64 => RelocationKind::ThreadBlock,
        reloc::R_RISCV_TLS_DTPREL32 | reloc::R_RISCV_TLS_DTPREL64 => RelocationKind::BlockOffset,
        R_RISCV_TLSDESC => RelocationKind::ThreadDescriptor,
        reloc::R_RISCV_IRELATIVE => RelocationKind::Indirect,
        other => RelocationKind::Other(other),
    };
    let symbol = elf.dynsyms.get(entry.r_sym).filter(|_| entry.r_sym != 0);
    Relocation {
        address: entry.r_offset.wrapping_add(bias),
        kind,
        symbol: symbol.and_then(|symbol| elf.dynstrtab.get_at(symbol.st_name)).map(str::to_owned),
        weak: symbol.is_some_and(|symbol| symbol.st_bind() == STB_WEAK),
        is_function: entry.r_type == reloc::R_RISCV_JUMP_SLOT
            || symbol.is_some_and(|symbol| symbol.is_function()),
        addend: entry.r_addend.unwrap_or(0),
    }
}
