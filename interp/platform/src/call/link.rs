//! Binds a program to its libraries without running their loader, so that one function can be
//! called on its own. An import that is not found becomes an [`Outside`].

use super::process::{Areas, MAX_THREAD_BYTES, MappedFile, ProcessImage, THREAD_CONTROL_BYTES};
use crate::LaunchError;
use crate::image::{PROGRAM, extent, page_ceiling};
use std::collections::{BTreeMap, HashMap};
use strata_program::{
    Outside, Program, ProgramError, Relocation, RelocationKind, Segment, Symbol,
    THREAD_ADDRESS_FUNCTION, THREAD_OFFSET_BIAS, thread_address_code, thread_descriptor_code,
};

/// The most bytes that one relocation copies, and how far into a segment's zeros it may lie.
const MAX_PATCH_BYTES: u64 = 1 << 24;
/// How far into the code for thread storage the function of TLS descriptors is.
const DESCRIPTOR_FUNCTION: u64 = 32;

pub(crate) struct Linked {
    pub image: ProcessImage,
    /// The words that only running code can fill. Until then, each points to an outside function.
    pub choices: Vec<Choice>,
}

/// A word that is to hold what `chooser` returns, plus `addend`.
pub(crate) struct Choice {
    pub address: u64,
    pub chooser: u64,
    pub addend: i64,
}

pub(crate) fn link(program: &Program, libraries: &[Program]) -> Result<Linked, LaunchError> {
    let files: Vec<&Program> = std::iter::once(program).chain(libraries).collect();
    let mut linker = Linker::new(&files, Areas::of(program)?)?;
    // A copy relocation takes the relocated bytes of a library, so the program comes last.
    let mut relocated = vec![Vec::new(); files.len()];
    for index in (0..files.len()).rev() {
        relocated[index] = linker.relocate(index, &relocated)?;
    }
    let storage = linker.thread_storage(&relocated);
    let names = std::iter::once(PROGRAM).chain(libraries.iter().map(|library| &*library.name));
    let file = |(name, segments): (&str, _)| MappedFile { name: name.to_owned(), segments };
    let mut mapped: Vec<MappedFile> = names.zip(relocated).map(file).collect();
    if linker.needs_thread_code {
        let mut code = thread_address_code(program.xlen);
        code.resize(DESCRIPTOR_FUNCTION as usize, 0);
        code.extend(thread_descriptor_code(program.xlen));
        mapped.push(file(("[thread code]", vec![Segment::code(linker.areas.thread_code, code)])));
    }
    mapped.push(file(("[thread storage]", vec![storage])));

    let imported = files.iter().enumerate().flat_map(|(index, file)| {
        let functions = file.dynamic.relocations.iter().filter(|it| it.is_function);
        functions.filter_map(|it| linker.definition(index, it)).collect::<Vec<_>>()
    });
    let imports = imported.map(|it| (it.symbol.name.clone(), it.symbol.address)).collect();
    let thread_pointer = linker.areas.thread_pointer;
    let mut outside: Vec<Outside> = linker.outside.into_values().collect();
    outside.extend_from_slice(&program.dynamic.outside);
    outside.extend(program.dynamic.outside_thread_variables.iter().map(|variable| Outside {
        address: thread_pointer + variable.address,
        ..variable.clone()
    }));
    let mut settled: Vec<_> = files.iter().flat_map(|file| file.dynamic.settled.clone()).collect();
    settled.push(thread_pointer - THREAD_CONTROL_BYTES..thread_pointer);
    let own_ends = program.dynamic.outside.iter().map(|it| it.address + 2 * it.size);
    let image = ProcessImage {
        files: mapped,
        outside,
        settled,
        thread_pointer,
        thread_variables: thread_pointer..thread_pointer + linker.thread_bytes,
        heap_start: page_ceiling(own_ends.fold(extent(&program.segments).end, u64::max)),
        stack: None,
        imports,
        chosen: BTreeMap::new(),
        skipped: Vec::new(),
    };
    Ok(Linked { image, choices: linker.choices })
}

fn read(segments: &[Segment], address: u64, size: u64) -> Vec<u8> {
    let byte = |at| segments.iter().find_map(|segment| segment.byte(at)).unwrap_or(0);
    (0..size).map(|offset| byte(address.wrapping_add(offset))).collect()
}

#[derive(Clone, Copy)]
struct Definition<'a> {
    file: usize,
    symbol: &'a Symbol,
}

struct Linker<'a> {
    files: &'a [&'a Program],
    areas: Areas,
    /// Every definition of a name, in the order of search.
    exports: HashMap<&'a str, Vec<Definition<'a>>>,
    outside: BTreeMap<String, Outside>,
    /// Where each file's block of thread storage is, from `tp`.
    thread_offsets: Vec<u64>,
    thread_bytes: u64,
    needs_thread_code: bool,
    choices: Vec<Choice>,
}

/// The name of the outside function that stands for an IFUNC until its chooser has run.
const UNCHOSEN: &str = "an indirect function";

impl<'a> Linker<'a> {
    fn new(files: &'a [&'a Program], areas: Areas) -> Result<Self, LaunchError> {
        let mut exports: HashMap<&str, Vec<Definition>> = HashMap::new();
        let (mut thread_offsets, mut thread_bytes) = (Vec::new(), 0u64);
        for (index, file) in files.iter().enumerate() {
            let (size, alignment) = file.tls.map_or((0, 1), |it| (it.size, it.alignment));
            thread_offsets.push(thread_bytes.next_multiple_of(alignment));
            thread_bytes = thread_offsets[index] + size;
            for symbol in &file.dynamic.exports {
                exports.entry(&symbol.name).or_default().push(Definition { file: index, symbol });
            }
        }
        if thread_bytes > MAX_THREAD_BYTES {
            let file = files[0].name.clone();
            return Err(LaunchError::NoRoom { file, what: "its thread storage" });
        }
        let mut linker = Self {
            files,
            areas,
            exports,
            outside: BTreeMap::new(),
            thread_offsets,
            thread_bytes,
            needs_thread_code: false,
            choices: Vec::new(),
        };
        linker.place_outside();
        Ok(linker)
    }

    fn place_outside(&mut self) {
        let mut is_function = BTreeMap::new();
        let mut copies = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            for relocation in &file.dynamic.relocations {
                let definition = self.definition(index, relocation);
                if relocation.kind == RelocationKind::Indirect
                    || definition.is_some_and(|it| self.is_indirect(it))
                {
                    is_function.insert(UNCHOSEN, true);
                }
                let is_missing = definition.is_none() && !relocation.weak;
                match relocation.symbol.as_deref().filter(|_| is_missing) {
                    None | Some(THREAD_ADDRESS_FUNCTION) => {}
                    Some(name) if relocation.kind == RelocationKind::Copy => copies.push(name),
                    Some(name) => *is_function.entry(name).or_default() |= relocation.is_function,
                }
            }
        }
        let names = |wanted: bool| -> Vec<&str> {
            is_function.iter().filter(|it| *it.1 == wanted).map(|(name, _)| *name).collect()
        };
        let mut outside = Outside::functions(&names(true), self.areas.outside_functions);
        outside.extend(Outside::variables(&names(false), self.areas.outside_variables.clone()));
        // The program has room of its own for a variable that it copies from a library.
        outside.extend(copies.into_iter().filter_map(|name| {
            let Symbol { address, size, .. } = *self.exports.get(name)?.first()?.symbol;
            let kind = strata_program::OutsideKind::Variable;
            Some(Outside { name: name.to_owned(), kind, address, size })
        }));
        self.outside = outside.into_iter().map(|it| (it.name.clone(), it)).collect();
    }

    fn definition(&self, file: usize, relocation: &Relocation) -> Option<Definition<'a>> {
        let is_copy = relocation.kind == RelocationKind::Copy;
        let all = self.exports.get(relocation.symbol.as_deref()?)?;
        all.iter().find(|definition| !is_copy || definition.file > file).copied()
    }

    fn is_indirect(&self, definition: Definition) -> bool {
        self.files[definition.file].is_indirect_function(&definition.symbol.name)
    }

    fn relocate(
        &mut self,
        index: usize,
        relocated: &[Vec<Segment>],
    ) -> Result<Vec<Segment>, LaunchError> {
        let file = self.files[index];
        let mut patched: Vec<Option<Vec<u8>>> = vec![None; file.segments.len()];
        for relocation in &file.dynamic.relocations {
            let bytes = self.contents(index, relocation, relocated)?;
            let Some(holder) =
                file.segments.iter().position(|segment| segment.contains(relocation.address))
            else {
                continue;
            };
            let segment = &file.segments[holder];
            let start = relocation.address - segment.address;
            let end = start.saturating_add(bytes.len() as u64);
            if end <= segment.size.min(segment.data.len() as u64 + MAX_PATCH_BYTES) {
                let data = patched[holder].get_or_insert_with(|| segment.data.to_vec());
                data.resize(data.len().max(end as usize), 0);
                data[start as usize..end as usize].copy_from_slice(&bytes);
            }
        }
        let updated = |(segment, data): (&Segment, Option<Vec<u8>>)| Segment {
            data: data.map_or(segment.data.clone(), Into::into),
            ..segment.clone()
        };
        Ok(file.segments.iter().zip(patched).map(updated).collect())
    }

    /// What goes at a relocation's address.
    fn contents(
        &mut self,
        index: usize,
        relocation: &Relocation,
        relocated: &[Vec<Segment>],
    ) -> Result<Vec<u8>, LaunchError> {
        let file = self.files[index];
        let word = |value: u64| value.to_le_bytes()[..file.xlen as usize / 8].to_vec();
        let with_addend = |value: u64| value.wrapping_add_signed(relocation.addend);
        let (block, offset) = self.thread_place(index, relocation);
        let thread_offset = with_addend(block.wrapping_add(offset));
        Ok(match relocation.kind {
            RelocationKind::Relative => word(with_addend(file.bias)),
            RelocationKind::Indirect => {
                word(self.choose_later(relocation.address, with_addend(file.bias), 0))
            }
            RelocationKind::Address { bytes } => {
                with_addend(self.address(index, relocation)).to_le_bytes()[..bytes].to_vec()
            }
            RelocationKind::Copy => {
                self.definition(index, relocation).map_or_else(Vec::new, |original| {
                    let Symbol { address, size, .. } = *original.symbol;
                    read(&relocated[original.file], address, size.min(MAX_PATCH_BYTES))
                })
            }
            RelocationKind::ThreadOffset => word(thread_offset),
            RelocationKind::ThreadBlock => word(block.wrapping_add(THREAD_OFFSET_BIAS)),
            RelocationKind::BlockOffset => {
                word(with_addend(offset).wrapping_sub(THREAD_OFFSET_BIAS))
            }
            RelocationKind::ThreadDescriptor => {
                self.needs_thread_code = true;
                [word(self.areas.thread_code + DESCRIPTOR_FUNCTION), word(thread_offset)].concat()
            }
            RelocationKind::Other(number) => {
                let cause = format!("it has a relocation of type {number}, which no loader knows");
                return Err(ProgramError::Unsupported { file: file.name.clone(), cause }.into());
            }
        })
    }

    fn outside_address(&self, relocation: &Relocation) -> Option<u64> {
        Some(self.outside.get(relocation.symbol.as_deref()?)?.address)
    }

    fn address(&mut self, index: usize, relocation: &Relocation) -> u64 {
        if relocation.symbol.as_deref() == Some(THREAD_ADDRESS_FUNCTION) {
            // The loader's own needs tables that only the loader makes.
            self.needs_thread_code = true;
            return self.areas.thread_code;
        }
        match self.definition(index, relocation) {
            Some(it) if self.is_indirect(it) => {
                self.choose_later(relocation.address, it.symbol.address, relocation.addend)
            }
            Some(it) => it.symbol.address,
            None => self.outside_address(relocation).unwrap_or(0),
        }
    }

    fn choose_later(&mut self, address: u64, chooser: u64, addend: i64) -> u64 {
        self.choices.push(Choice { address, chooser, addend });
        self.outside[UNCHOSEN].address
    }

    /// The offset from `tp` of the block that holds a relocation's variable, and its offset in that.
    fn thread_place(&self, index: usize, relocation: &Relocation) -> (u64, u64) {
        match (self.definition(index, relocation), self.outside_address(relocation)) {
            (Some(it), _) => (self.thread_offsets[it.file], it.symbol.address),
            (None, Some(address)) => (address.wrapping_sub(self.areas.thread_pointer), 0),
            (None, None) => (self.thread_offsets[index], 0),
        }
    }

    fn thread_storage(&self, relocated: &[Vec<Segment>]) -> Segment {
        let mut bytes = vec![0; (THREAD_CONTROL_BYTES + self.thread_bytes) as usize];
        for (index, file) in self.files.iter().enumerate() {
            let Some(template) = file.tls else { continue };
            let data = read(&relocated[index], template.address, template.data_size);
            let start = (THREAD_CONTROL_BYTES + self.thread_offsets[index]) as usize;
            bytes[start..][..data.len()].copy_from_slice(&data);
        }
        let storage = Segment::data(self.areas.thread_pointer - THREAD_CONTROL_BYTES, bytes);
        Segment { size: page_ceiling(storage.size + 1), ..storage }
    }
}
