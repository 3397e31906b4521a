//! What a file asks of a dynamic linker.

use crate::{Symbol, SymbolKind};
use goblin::elf::{Elf, Reloc, reloc, sym::STB_WEAK, sym::STT_GNU_IFUNC};

#[derive(Clone, Debug, Default)]
pub struct DynamicInfo {
    /// The names of the libraries that it needs.
    pub libraries: Vec<String>,
    /// The folders that it wants searched for them first.
    pub search_paths: Vec<String>,
    /// Indirect functions are left out: their symbols name the code that chooses them.
    pub exports: Vec<Symbol>,
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Debug)]
pub struct Relocation {
    pub address: u64,
    pub kind: RelocationKind,
    pub symbol: Option<String>,
    pub weak: bool,
    pub addend: i64,
}

/// What is stored at a relocation's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// The file's bias plus the addend.
    Relative,
    /// The symbol's address plus the addend, in so many bytes.
    Address { bytes: usize },
    /// The symbol's initial bytes.
    Copy,
    /// The symbol's offset from `tp`.
    ThreadOffset,
    /// Something that only running the real loader can give.
    Other,
}

impl DynamicInfo {
    pub(super) fn read(elf: &Elf, bias: u64) -> Self {
        let entries = elf.dynrelas.iter().chain(elf.pltrelocs.iter());
        let paths = elf.runpaths.iter().chain(&elf.rpaths).flat_map(|list| list.split(':'));
        Self {
            libraries: elf.libraries.iter().map(|&name| name.to_owned()).collect(),
            search_paths: paths.map(str::to_owned).collect(),
            exports: elf
                .dynsyms
                .iter()
                .filter(|entry| entry.st_type() != STT_GNU_IFUNC)
                .filter_map(|entry| {
                    super::symbol(&entry, elf.dynstrtab.get_at(entry.st_name)?, bias)
                })
                .collect(),
            relocations: entries
                .filter(|entry| entry.r_type != reloc::R_RISCV_NONE)
                .map(|entry| relocation(elf, &entry, bias))
                .collect(),
        }
    }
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
        _ => RelocationKind::Other,
    };
    let symbol = elf.dynsyms.get(entry.r_sym).filter(|_| entry.r_sym != 0);
    Relocation {
        address: entry.r_offset.wrapping_add(bias),
        kind,
        symbol: symbol.and_then(|symbol| elf.dynstrtab.get_at(symbol.st_name)).map(str::to_owned),
        weak: symbol.is_some_and(|symbol| symbol.st_bind() == STB_WEAK),
        addend: entry.r_addend.unwrap_or(0),
    }
}
