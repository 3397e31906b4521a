//! Links one object file on its own, so that its functions can be run and proved.
//!
//! Alignment padding is trimmed, and nothing else is relaxed. In memory come code, outside
//! functions, constants, variables and outside variables.

use super::padding::Cuts;
use super::stubs::{self, THREAD_ADDRESS_FUNCTION};
use super::{Outside, OutsideKind, Relocation, RelocationKind, dynamic, fields, malformed};
use crate::{Bytes, Program, ProgramError, Segment, Symbol, SymbolKind, Symbols, TlsTemplate};
use goblin::elf::section_header::{SHF_TLS, SHN_COMMON, SHN_UNDEF, SHT_NOBITS};
use goblin::elf::sym::{STB_WEAK, STT_GNU_IFUNC, STT_TLS};
use goblin::elf::{Elf, Reloc, SectionHeader, Sym, reloc::*};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

const FIRST_ADDRESS: u64 = 0x1_0000;
const PAGE: u64 = 0x1000;
const MIB: u64 = 1 << 20;
/// Everything stays within reach of an absolute `lui`.
const LAST_ADDRESS: u64 = 0x7000_0000;
const STUB_BYTES: u64 = 32;
const OUTSIDE_VARIABLE_BYTES: u64 = 128 * MIB;
/// As offsets from `tp`: past the largest thread storage.
const OUTSIDE_THREAD_VARIABLES: Range<u64> = 65 * MIB..97 * MIB;

/// Gives the sections of `elf` their addresses, fills `program`, and returns the relocated file.
/// An undefined weak symbol is null unless it is in `defined`.
pub(super) fn link(
    elf: &mut Elf,
    file: &Bytes,
    defined: &[String],
    program: &mut Program,
) -> Result<Bytes, ProgramError> {
    let name = program.name.clone();
    let mut linker = Linker::new(elf, file, program.xlen);
    linker.trim_padding().ok_or_else(|| malformed(&name, "its alignment padding is impossible"))?;
    let spans = linker
        .lay_out(defined, program)
        .ok_or_else(|| malformed(&name, "its sections are too large"))?;
    linker.relocate(&name)?;
    for (class, span) in spans.into_iter().filter(|(_, span)| !span.is_empty()) {
        let data = linker
            .gather(class, &span)
            .ok_or_else(|| malformed(&name, "a section lies outside the file"))?;
        program.segments.push(Segment {
            size: span.end - span.start,
            executable: class == Class::Code,
            writable: class == Class::Variables,
            ..Segment::data(span.start, data)
        });
    }
    program.entry = FIRST_ADDRESS;
    program.symbols = linker.named_symbols(&program.dynamic.outside);
    program.is_object = true;
    let Linker { sections, contents, .. } = linker;
    elf.section_headers = sections;
    Ok(contents.into())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Code,
    Constants,
    /// What each thread's storage starts as.
    ThreadTemplate,
    Variables,
}

fn is_stored(section: &SectionHeader) -> bool {
    section.sh_type != SHT_NOBITS
}

struct Linker<'a> {
    elf: &'a Elf<'a>,
    xlen: u32,
    contents: Vec<u8>,
    sections: Vec<SectionHeader>,
    symbols: Vec<Sym>,
    /// Each table of relocations, with the index of the section that it changes.
    relocations: Vec<(usize, Vec<Reloc>)>,
    next_address: u64,
    /// What a reference to each symbol gives. For thread storage, that is an offset from `tp`.
    addresses: Vec<u64>,
    /// The global offset table has two words for each symbol. The first is its address.
    offset_table: u64,
    /// What the linker adds to the sections, by address.
    additions: Vec<(u64, Vec<u8>)>,
}

impl<'a> Linker<'a> {
    fn new(elf: &'a Elf<'a>, file: &[u8], xlen: u32) -> Self {
        let relocations = elf.shdr_relocs.iter().filter_map(|(index, entries)| {
            let target = elf.section_headers.get(*index)?.sh_info as usize;
            (target < elf.section_headers.len()).then(|| (target, entries.to_vec()))
        });
        Self {
            elf,
            xlen,
            contents: file.to_vec(),
            sections: elf.section_headers.clone(),
            symbols: elf.syms.to_vec(),
            relocations: relocations.collect(),
            next_address: FIRST_ADDRESS,
            addresses: vec![0; elf.syms.len()],
            offset_table: 0,
            additions: Vec::new(),
        }
    }

    fn name_of(&self, symbol: usize) -> &'a str {
        self.elf.strtab.get_at(self.symbols[symbol].st_name).unwrap_or_default()
    }

    fn class_of(&self, section: &SectionHeader) -> Option<Class> {
        section.is_alloc().then(|| match section {
            _ if section.sh_flags & u64::from(SHF_TLS) != 0 => Class::ThreadTemplate,
            _ if section.is_executable() => Class::Code,
            _ if section.is_writable() && !dynamic::is_settled(self.elf, section) => {
                Class::Variables
            }
            _ => Class::Constants,
        })
    }

    fn word(&self) -> u64 {
        u64::from(self.xlen / 8)
    }

    fn table_entry(&self, symbol: usize) -> u64 {
        self.offset_table + 2 * symbol as u64 * self.word()
    }

    fn trim_padding(&mut self) -> Option<()> {
        let mut cuts = vec![Cuts::default(); self.sections.len()];
        for (index, entries) in &mut self.relocations {
            if entries.iter().any(|entry| entry.r_type == R_RISCV_ALIGN) {
                let section = &mut self.sections[*index];
                let made = Cuts::make(self.contents.get_mut(section.file_range()?)?, entries)?;
                entries.iter_mut().for_each(|entry| entry.r_offset = made.moved(entry.r_offset));
                section.sh_size = made.moved(section.sh_size);
                cuts[*index] = made;
            }
        }
        for symbol in &mut self.symbols {
            if let Some(made) = cuts.get(symbol.st_shndx) {
                let end = made.moved(symbol.st_value.saturating_add(symbol.st_size));
                symbol.st_value = made.moved(symbol.st_value);
                symbol.st_size = end.saturating_sub(symbol.st_value);
            }
        }
        Some(())
    }

    fn allocate(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let start = self.next_address.checked_next_multiple_of(alignment.max(1));
        let start = start.filter(|_| alignment <= 1 << 16)?;
        self.next_address = start.checked_add(size).filter(|&end| end <= LAST_ADDRESS)?;
        Some(start)
    }

    /// Places one class from a new page, and returns where it starts. Zeros come last, where they
    /// take no memory until they are written.
    fn place_sections(&mut self, class: Class) -> Option<u64> {
        let mut members: Vec<usize> = (0..self.sections.len())
            .filter(|&index| self.class_of(&self.sections[index]) == Some(class))
            .collect();
        members.sort_by_key(|&index| !is_stored(&self.sections[index]));
        let start = self.allocate(0, PAGE)?;
        for index in members {
            let SectionHeader { sh_size, sh_addralign, .. } = self.sections[index];
            self.sections[index].sh_addr = self.allocate(sh_size, sh_addralign)?;
        }
        Some(start)
    }

    /// Gives every section and symbol its address. `None` if they do not fit.
    fn lay_out(
        &mut self,
        defined: &[String],
        program: &mut Program,
    ) -> Option<[(Class, Range<u64>); 4]> {
        let stored = self.sections.iter().filter(|it| it.is_alloc() && is_stored(it));
        if stored.map(|it| it.sh_size).fold(0, u64::saturating_add) > self.contents.len() as u64 {
            return None;
        }
        let undefined = self.undefined(defined);
        let indirect: Vec<usize> = (0..self.symbols.len())
            .filter(|&index| self.symbols[index].st_type() == STT_GNU_IFUNC)
            .collect();

        let start = self.place_sections(Class::Code)?;
        let first_stub = self.allocate(STUB_BYTES * indirect.len() as u64, 1)?;
        if let Some(index) = undefined.thread_address {
            self.addresses[index] = self.allocate(STUB_BYTES, 4)?;
            self.additions.push((self.addresses[index], stubs::thread_address_code(self.xlen)));
        }
        let code = start..self.next_address;
        // Next to the code, a plain jump reaches them.
        let functions = Outside::functions(&undefined.functions, self.allocate(0, PAGE)?);
        self.allocate(functions.iter().map(|function| function.size).sum(), 1)?;

        let start = self.place_sections(Class::Constants)?;
        self.offset_table = self.allocate(2 * self.symbols.len() as u64 * self.word(), 8)?;
        let constants = start..self.next_address;
        let template = self.place_sections(Class::ThreadTemplate)?..self.next_address;
        let start = self.place_sections(Class::Variables)?;
        self.place_symbols(template.start)?;
        let variables = start..self.next_address;

        let room = self.allocate(0, 1 << 16)? + MIB;
        let loader = &mut program.dynamic;
        loader.outside = functions;
        loader
            .outside
            .extend(Outside::variables(&undefined.variables, room..room + OUTSIDE_VARIABLE_BYTES));
        loader.outside_thread_variables =
            Outside::variables(&undefined.thread_variables, OUTSIDE_THREAD_VARIABLES);
        loader.weak_imports = undefined.weak;
        self.refer_to(loader.outside.iter().chain(&loader.outside_thread_variables));
        for (index, stub) in indirect.into_iter().zip((first_stub..).step_by(STUB_BYTES as usize)) {
            // References go to a stub, which jumps to what start-up puts in the table's second word.
            let (chooser, slot) = (self.addresses[index], self.table_entry(index) + self.word());
            let relocation = Relocation::without_symbol(slot, RelocationKind::Indirect, chooser);
            loader.relocations.push(relocation);
            loader.indirect_functions.extend(self.defined_symbol(index));
            self.additions.push((stub, stubs::jump_through(slot - stub, self.xlen)));
            self.addresses[index] = stub;
        }
        self.additions.push((self.offset_table, self.offset_table_contents()));
        let size = template.end - template.start;
        program.tls = (size > 0).then_some(TlsTemplate {
            address: template.start,
            data_size: size,
            size,
            alignment: 1,
        });
        (size <= super::MAX_TLS_BYTES).then_some([
            (Class::Code, code),
            (Class::Constants, constants),
            (Class::ThreadTemplate, template),
            (Class::Variables, variables),
        ])
    }

    /// Common symbols follow the other zeros.
    fn place_symbols(&mut self, thread_template: u64) -> Option<()> {
        for index in 0..self.symbols.len() {
            let entry = self.symbols[index];
            if entry.st_shndx == SHN_COMMON as usize {
                self.symbols[index].st_value = self.allocate(entry.st_size, entry.st_value)?;
            } else if let Some(section) = self.sections.get(entry.st_shndx) {
                let is_threads = self.class_of(section) == Some(Class::ThreadTemplate);
                let base = section.sh_addr - if is_threads { thread_template } else { 0 };
                self.symbols[index].st_value = entry.st_value.wrapping_add(base);
            }
            if entry.st_shndx != SHN_UNDEF as usize {
                self.addresses[index] = self.symbols[index].st_value;
            }
        }
        Some(())
    }

    fn undefined_symbols(&self) -> Vec<usize> {
        let is_undefined = |&index: &usize| self.symbols[index].st_shndx == SHN_UNDEF as usize;
        (1..self.symbols.len()).filter(is_undefined).collect()
    }

    fn undefined(&self, defined: &[String]) -> Undefined<'a> {
        let entries = self.relocations.iter().flat_map(|(_, entries)| entries);
        let called: FxHashSet<usize> =
            entries.filter(|it| fields::is_jump(it.r_type)).map(|it| it.r_sym).collect();
        let mut undefined = Undefined::default();
        for index in self.undefined_symbols() {
            let (entry, name) = (self.symbols[index], self.name_of(index));
            if entry.st_type() == STT_TLS {
                undefined.thread_variables.push(name);
            } else if name == THREAD_ADDRESS_FUNCTION {
                undefined.thread_address = Some(index);
            } else if entry.st_bind() == STB_WEAK && !defined.iter().any(|it| it == name) {
                undefined.weak.push(name.to_owned());
            } else if called.contains(&index) {
                undefined.functions.push(name);
            } else {
                undefined.variables.push(name);
            }
        }
        undefined
    }

    fn refer_to<'o>(&mut self, outside: impl Iterator<Item = &'o Outside>) {
        let places: FxHashMap<&str, u64> = outside.map(|it| (&*it.name, it.address)).collect();
        for index in self.undefined_symbols() {
            if let Some(&address) = places.get(self.name_of(index)) {
                self.addresses[index] = address;
            }
        }
    }

    /// For thread storage, an entry serves as an offset from `tp`, and also as the argument of
    /// `__tls_get_addr`, which adds its two words.
    fn offset_table_contents(&self) -> Vec<u8> {
        let words = self.addresses.iter().flat_map(|&address| [address, 0]);
        words.flat_map(|word| word.to_le_bytes().into_iter().take(self.word() as usize)).collect()
    }

    fn defined_symbol(&self, index: usize) -> Option<Symbol> {
        super::symbol(&self.symbols[index], self.name_of(index), 0)
    }

    /// An outside variable keeps its name, so that a property can speak of it.
    fn named_symbols(&self, outside: &[Outside]) -> Symbols {
        let stand_in = |outside: &Outside| {
            let (name, size) = match outside.kind {
                OutsideKind::Function => (format!("{}@undefined", outside.name), outside.size),
                OutsideKind::Variable => (outside.name.clone(), 0),
            };
            Symbol { name, address: outside.address, size, kind: SymbolKind::Label, global: false }
        };
        let defined = (0..self.symbols.len()).filter_map(|index| self.defined_symbol(index));
        Symbols::new(defined.chain(outside.iter().map(stand_in)).collect())
    }

    fn gather(&self, class: Class, span: &Range<u64>) -> Option<Vec<u8>> {
        let mut data = Vec::new();
        let mut put = |address: u64, bytes: &[u8]| {
            let start = (address - span.start) as usize;
            data.resize(data.len().max(start + bytes.len()), 0);
            data[start..][..bytes.len()].copy_from_slice(bytes);
        };
        for section in &self.sections {
            if self.class_of(section) == Some(class) && is_stored(section) {
                put(section.sh_addr, self.contents.get(section.file_range()?)?);
            }
        }
        for (address, bytes) in self.additions.iter().filter(|(at, _)| span.contains(at)) {
            put(*address, bytes);
        }
        Some(data)
    }

    fn relocate(&mut self, file: &str) -> Result<(), ProgramError> {
        for (index, entries) in &self.relocations {
            let section = &self.sections[*index];
            let place = |entry: &Reloc| section.sh_addr.wrapping_add(entry.r_offset);
            let high_parts: FxHashMap<u64, u64> = entries
                .iter()
                .filter(|entry| fields::is_high_part(entry.r_type))
                .map(|entry| (place(entry), self.target(entry).wrapping_sub(place(entry))))
                .collect();
            for entry in entries {
                let offset = section.sh_offset.saturating_add(entry.r_offset) as usize;
                let target = self.target(entry);
                let applied = self.contents.get_mut(offset..).and_then(|field| {
                    fields::apply(entry.r_type, field, target, place(entry), &high_parts)
                });
                if applied.is_none() && section.is_alloc() {
                    let name = r_to_str(entry.r_type, goblin::elf::header::EM_RISCV);
                    return Err(ProgramError::NeedsLinker {
                        file: file.to_owned(),
                        relocation: name,
                    });
                }
            }
        }
        Ok(())
    }

    fn target(&self, entry: &Reloc) -> u64 {
        let symbol = match entry.r_type {
            R_RISCV_GOT_HI20 | R_RISCV_TLS_GOT_HI20 | R_RISCV_TLS_GD_HI20 => {
                self.table_entry(entry.r_sym)
            }
            _ => self.addresses.get(entry.r_sym).copied().unwrap_or(0),
        };
        symbol.wrapping_add_signed(entry.r_addend.unwrap_or(0))
    }
}

/// The symbols that the file does not define, by what becomes of them.
#[derive(Default)]
struct Undefined<'a> {
    functions: Vec<&'a str>,
    variables: Vec<&'a str>,
    thread_variables: Vec<&'a str>,
    /// Those that are null.
    weak: Vec<String>,
    /// The index of `__tls_get_addr`, which the linker supplies.
    thread_address: Option<usize>,
}
