//! The compiled unit as a relocatable ELF file.

use super::{Compiled, INSTRUCTION_BYTES};
use object::write::{Object, Relocation, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, RelocationFlags, SectionKind, SymbolFlags,
    SymbolKind, SymbolScope, elf,
};
use rustc_hash::FxHashMap;

impl Compiled {
    /// Functions from the files beside this one are weak, so their own objects may be linked too.
    pub fn object(&self) -> Result<Vec<u8>, object::write::Error> {
        let mut file = Object::new(BinaryFormat::Elf, Architecture::Riscv64, Endianness::Little);
        file.flags = FileFlags::Elf {
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            e_flags: elf::EF_RISCV_FLOAT_ABI_DOUBLE,
        };
        let text = file.section_id(StandardSection::Text);
        file.append_section_data(text, &self.bytes(), INSTRUCTION_BYTES);
        file.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);

        let symbol = |name: &str, address: u64| Symbol {
            name: name.replace('\0', "_").into_bytes(),
            value: address - self.start(),
            size: 0,
            kind: SymbolKind::Text,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Section(text),
            flags: SymbolFlags::None,
        };
        let mut symbols = FxHashMap::default();
        for id in self.unit.function_ids() {
            let (name, code) = (self.unit[id].name.as_str(), &self.routine(id).code);
            let defined = Symbol {
                size: code.end - code.start,
                weak: !self.unit.is_own(id),
                ..symbol(name, code.start)
            };
            symbols.insert(name, file.add_symbol(defined));
        }
        let statics = self.unit.statics().keys().map(String::as_str);
        for name in self.unit.outside_callees().into_iter().chain(statics) {
            symbols.insert(
                name,
                file.add_symbol(Symbol {
                    section: SymbolSection::Undefined,
                    ..symbol(name, self.start())
                }),
            );
        }
        for reference in &self.references {
            let (address, target) = (reference.address, symbols[reference.name.as_str()]);
            let mut relocations = vec![(address, target, elf::R_RISCV_CALL_PLT)];
            if !reference.is_call {
                // The low part of a pair names the instruction that has the high part.
                let label = symbol(&format!(".Lpcrel{address:x}"), address);
                let label = file.add_symbol(Symbol {
                    kind: SymbolKind::Label,
                    scope: SymbolScope::Compilation,
                    ..label
                });
                relocations = vec![
                    (address, target, elf::R_RISCV_PCREL_HI20),
                    (address + INSTRUCTION_BYTES, label, elf::R_RISCV_PCREL_LO12_I),
                ];
            }
            for (address, symbol, r_type) in relocations {
                let flags = RelocationFlags::Elf { r_type };
                file.add_relocation(
                    text,
                    Relocation { offset: address - self.start(), symbol, addend: 0, flags },
                )?;
            }
        }
        file.write()
    }
}
