//! Reads RISC-V ELF files, as the RISC-V psABI 1.0 describes them.

mod attributes;
mod dynamic;
mod fields;
mod header;
mod object;
mod outside;
mod padding;
mod stubs;

pub use dynamic::{DynamicInfo, Relocation, RelocationKind};
pub use header::is_elf;
pub use outside::{Outside, OutsideKind};
pub use stubs::{
    THREAD_ADDRESS_FUNCTION, THREAD_OFFSET_BIAS, thread_address_code, thread_descriptor_code,
};

use crate::dwarf::DebugInfo;
use crate::{
    Bytes, FloatAbi, Format, HeaderTable, Program, ProgramError, Segment, Symbol, SymbolKind,
    Symbols, TlsTemplate, sections,
};
use goblin::elf::program_header::{PT_GNU_STACK, PT_LOAD, PT_TLS};
use goblin::elf::section_header::{SHN_ABS, SHN_UNDEF};
use goblin::elf::sym::{STB_LOCAL, STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE, STT_OBJECT, STT_TLS};
use goblin::elf::{Elf, ProgramHeader, Sym, header::ET_DYN, header::ET_REL};
use std::sync::Arc;

const EF_RISCV_RVE: u32 = 0x8;

/// Where Linux puts a position-independent executable when it does not randomise addresses.
fn default_bias(xlen: u32) -> u64 {
    if xlen == 32 { 0x5555_5000 } else { 0x2a_aaaa_a000 }
}

/// What is added to a file's addresses.
#[derive(Clone, Copy)]
enum Placement {
    Usual,
    IfMovable(u64),
    Moved(u64),
}

impl Program {
    pub fn from_elf(name: &str, bytes: impl Into<Bytes>) -> Result<Self, ProgramError> {
        load(name, bytes.into(), Placement::Usual, &[])
    }

    /// Adds `bias` to the addresses of a position-independent file. Any other file stays in its place.
    pub fn from_elf_at(
        name: &str,
        bytes: impl Into<Bytes>,
        bias: u64,
    ) -> Result<Self, ProgramError> {
        load(name, bytes.into(), Placement::IfMovable(bias), &[])
    }

    /// Adds `offset` to the addresses of any linked file. It may wrap around, and so move it down.
    pub fn from_elf_moved(name: &str, bytes: Bytes, offset: u64) -> Result<Self, ProgramError> {
        load(name, bytes, Placement::Moved(offset), &[])
    }

    /// The address of its `.text` section, or else of its first code.
    pub fn text_address(&self) -> Option<u64> {
        let mut sections = self.debug.iter().flat_map(|debug| debug.sections());
        let text = sections.find(|section| section.name == ".text");
        let first_code = || self.segments.iter().find(|it| it.executable).map(|it| it.address);
        text.map(|text| text.address.wrapping_add(self.bias)).or_else(first_code)
    }

    /// The weak symbols that an object file or a library leaves undefined. Here they are null, but
    /// the program that it becomes part of may define any of them.
    pub fn weak_imports(&self) -> Vec<String> {
        self.dynamic.weak_imports.clone()
    }

    /// The same file, with these of its weak imports defined [`Outside`] it.
    pub fn with_defined(&self, names: &[String]) -> Result<Self, ProgramError> {
        if names.is_empty() {
            return Ok(self.clone());
        }
        load(&self.name, self.file.clone(), Placement::IfMovable(self.bias), names)
    }

    /// Whether the name's symbol is an IFUNC: the address of code that chooses the function.
    pub fn is_indirect_function(&self, name: &str) -> bool {
        self.dynamic.indirect_functions.iter().any(|symbol| symbol.name == name)
    }
}

fn malformed(name: &str, cause: impl ToString) -> ProgramError {
    ProgramError::Malformed { file: name.to_owned(), cause: cause.to_string() }
}

fn load(
    name: &str,
    file: Bytes,
    placement: Placement,
    defined: &[String],
) -> Result<Program, ProgramError> {
    header::check(name, &file)?;
    let mut elf = Elf::parse(&file).map_err(|error| malformed(name, error))?;
    let xlen = if elf.is_64 { 64 } else { 32 };
    let mut program = Program::empty(name, Format::Elf, xlen);
    program.float_abi = [FloatAbi::Soft, FloatAbi::Single, FloatAbi::Double, FloatAbi::Quad]
        [(elf.header.e_flags >> 1 & 3) as usize];
    program.embedded_abi = elf.header.e_flags & EF_RISCV_RVE != 0;
    let contents = if elf.header.e_type == ET_REL {
        object::link(&mut elf, &file, defined, &mut program)?
    } else {
        read_linked(&elf, &file, placement, &mut program)?;
        program.dynamic = DynamicInfo::read(&elf, &program, defined);
        file.clone()
    };
    let sections = sections::of(&elf.section_headers, &elf.shdr_strtab, &contents);
    program.isa = sections
        .iter()
        .find(|section| section.name == ".riscv.attributes")
        .and_then(|section| attributes::architecture(&section.data));
    program.debug = Some(Arc::new(DebugInfo::new(sections, program.bias, xlen)));
    program.file = file.clone();
    Ok(program)
}

fn read_linked(
    elf: &Elf,
    file: &Bytes,
    placement: Placement,
    program: &mut Program,
) -> Result<(), ProgramError> {
    let bias = match placement {
        Placement::Moved(offset) => offset,
        _ if elf.header.e_type != ET_DYN => 0,
        Placement::IfMovable(bias) => bias,
        Placement::Usual => default_bias(program.xlen),
    };
    let of_type = |kind| elf.program_headers.iter().filter(move |header| header.p_type == kind);
    program.bias = bias;
    program.segments = of_type(PT_LOAD)
        .filter(|header| header.p_memsz > 0)
        .map(|header| segment(header, file, program))
        .collect::<Result<_, _>>()?;
    if program.segments.is_empty() {
        return Err(malformed(&program.name, "it has no loadable segment"));
    }
    program.entry = elf.entry.wrapping_add(bias);
    program.interpreter = elf.interpreter.map(str::to_owned);
    program.executable_stack = of_type(PT_GNU_STACK).any(ProgramHeader::is_executable);
    program.tls = of_type(PT_TLS).next().map(|header| tls_template(header, program)).transpose()?;
    let table = elf.header.e_phoff;
    let holder =
        of_type(PT_LOAD).find(|header| table.wrapping_sub(header.p_offset) < header.p_filesz);
    program.headers = HeaderTable {
        address: holder.map_or(0, |header| {
            header.p_vaddr.wrapping_add(bias).wrapping_add(table.wrapping_sub(header.p_offset))
        }),
        entry_size: elf.header.e_phentsize.into(),
        count: elf.header.e_phnum.into(),
    };
    let (table, names) =
        if elf.syms.is_empty() { (&elf.dynsyms, &elf.dynstrtab) } else { (&elf.syms, &elf.strtab) };
    program.symbols = Symbols::new(
        table
            .iter()
            .filter_map(|entry| symbol(&entry, names.get_at(entry.st_name)?, bias))
            .chain(dynamic::stubs(elf, bias))
            .collect(),
    );
    Ok(())
}

fn segment(
    header: &ProgramHeader,
    file: &Bytes,
    program: &Program,
) -> Result<Segment, ProgramError> {
    let problem = |cause: &str| {
        malformed(&program.name, format!("the segment at {:#x} {cause}", header.p_vaddr))
    };
    if header.p_filesz > header.p_memsz {
        return Err(problem("is larger in the file than in memory"));
    }
    let place = |address: u64| {
        let start = address.wrapping_add(program.bias);
        let end = start.checked_add(header.p_memsz);
        Some(start)
            .filter(|_| end.is_some_and(|end| program.xlen == 64 || end <= 1 << 32))
            .ok_or_else(|| problem("runs past the end of the address space"))
    };
    let data = if header.p_filesz == 0 {
        Some(Bytes::default())
    } else {
        file.slice(header.p_offset, header.p_filesz)
    };
    Ok(Segment {
        address: place(header.p_vaddr)?,
        physical: place(header.p_paddr)?,
        size: header.p_memsz,
        data: data.ok_or_else(|| problem("lies outside the file"))?,
        readable: header.is_read(),
        writable: header.is_write(),
        executable: header.is_executable(),
    })
}

const MAX_TLS_BYTES: u64 = 64 << 20;

fn tls_template(header: &ProgramHeader, program: &Program) -> Result<TlsTemplate, ProgramError> {
    let alignment = header.p_align.max(1);
    if header.p_filesz > header.p_memsz
        || header.p_memsz.max(alignment) > MAX_TLS_BYTES
        || !alignment.is_power_of_two()
    {
        return Err(malformed(
            &program.name,
            "its thread storage has an impossible size or alignment (the limit is 64 MiB)",
        ));
    }
    Ok(TlsTemplate {
        address: header.p_vaddr.wrapping_add(program.bias),
        data_size: header.p_filesz,
        size: header.p_memsz,
        alignment,
    })
}

/// A defined symbol that a person would know. `base` is added to addresses.
pub(crate) fn symbol(entry: &Sym, name: &str, base: u64) -> Option<Symbol> {
    let is_assembler_mark = name.is_empty()
        || name.starts_with(".L")
        || name.starts_with("$x")
        || name.starts_with("$d");
    if is_assembler_mark || entry.st_shndx == SHN_UNDEF as usize {
        return None;
    }
    let kind = match entry.st_type() {
        STT_TLS => SymbolKind::ThreadLocal,
        STT_FUNC | STT_GNU_IFUNC => SymbolKind::Function,
        STT_OBJECT => SymbolKind::Object,
        STT_NOTYPE if entry.st_shndx == SHN_ABS as usize => SymbolKind::Absolute,
        STT_NOTYPE => SymbolKind::Label,
        _ => return None,
    };
    // The linker marks the global pointer as absolute, yet it moves with the file.
    let moves = kind <= SymbolKind::Label || name == "__global_pointer$";
    let address = entry.st_value.wrapping_add(if moves { base } else { 0 });
    Some(Symbol {
        name: name.to_owned(),
        address,
        size: entry.st_size,
        kind,
        global: entry.st_bind() != STB_LOCAL,
    })
}
