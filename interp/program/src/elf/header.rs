//! Checks an ELF header first, so that the common mistakes get plain errors.

use super::malformed;
use crate::ProgramError;
use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::{self, Header};
use goblin::elf::{Elf, ProgramHeader};

pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(header::ELFMAG)
}

pub(super) fn check(name: &str, bytes: &[u8]) -> Result<(), ProgramError> {
    if bytes.is_empty() {
        return Err(ProgramError::Empty { file: name.to_owned() });
    }
    if !is_elf(bytes) {
        return Err(ProgramError::NotElf { file: name.to_owned() });
    }
    let container = if bytes.get(header::EI_CLASS) == Some(&header::ELFCLASS32) {
        Container::Little
    } else {
        Container::Big
    };
    let context = Ctx::new(container, Endian::Little);
    let within = |part: &str, offset: u64, size: u64| match offset.saturating_add(size) {
        needed if size > 0 && needed > bytes.len() as u64 => Err(ProgramError::Truncated {
            file: name.to_owned(),
            part: part.to_owned(),
            needed,
            length: bytes.len() as u64,
        }),
        _ => Ok(()),
    };
    within("the ELF header", 0, Header::size(context) as u64)?;
    let header = Elf::parse_header(bytes).map_err(|error| malformed(name, error))?;
    check_kind(name, &header)?;
    if header.e_phnum > 0 && usize::from(header.e_phentsize) != ProgramHeader::size(context) {
        return Err(malformed(
            name,
            format!("its program headers claim a size of {} bytes", header.e_phentsize),
        ));
    }
    within(
        "the program header table",
        header.e_phoff,
        u64::from(header.e_phnum) * u64::from(header.e_phentsize),
    )?;
    let segments =
        ProgramHeader::parse(bytes, header.e_phoff as usize, header.e_phnum.into(), context);
    for (index, segment) in segments.map_err(|error| malformed(name, error))?.iter().enumerate() {
        within(&format!("segment {index}"), segment.p_offset, segment.p_filesz)?;
    }
    within(
        "the section header table",
        header.e_shoff,
        u64::from(header.e_shnum) * u64::from(header.e_shentsize),
    )
}

fn check_kind(name: &str, header: &Header) -> Result<(), ProgramError> {
    let unsupported = |cause: &str| {
        Err(ProgramError::Unsupported { file: name.to_owned(), cause: cause.to_owned() })
    };
    if header.e_machine != header::EM_RISCV {
        return Err(ProgramError::OtherArchitecture {
            file: name.to_owned(),
            architecture: architecture_name(header.e_machine),
        });
    }
    if header.e_ident[header::EI_DATA] != header::ELFDATA2LSB {
        return unsupported("it is big-endian, and only little-endian RISC-V is supported");
    }
    match header.e_type {
        header::ET_EXEC | header::ET_DYN | header::ET_REL => Ok(()),
        header::ET_CORE => unsupported("it is a core dump; give the program itself"),
        other => Err(malformed(name, format!("its file type is {other:#x}"))),
    }
}

fn architecture_name(machine: u16) -> String {
    match (machine, header::machine_to_str(machine)) {
        (header::EM_X86_64, _) => "x86-64".to_owned(),
        (header::EM_386, _) => "32-bit x86".to_owned(),
        (header::EM_AARCH64, _) => "AArch64".to_owned(),
        (_, name) if name.contains("UNKNOWN") || name.contains("NONE") => {
            format!("machine number {machine}")
        }
        (_, name) => name.to_owned(),
    }
}
