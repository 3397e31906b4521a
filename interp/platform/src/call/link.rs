//! Binds a program to its libraries without running their loader, so that one function can be
//! called on its own. No initialiser runs. An import that is not found points at unmapped memory.

use crate::image::{extent, page_ceiling};
use crate::{LaunchError, sysroot};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use strata_machine::PAGE_SIZE;
use strata_program::{Program, Relocation, RelocationKind, Segment, Symbol};

const MAX_LIBRARIES: usize = 64;
/// The space between two libraries, and between the program and the first, where its heap grows.
const LIBRARY_GAP: u64 = 1 << 20;
const HEAP_GAP: u64 = 1 << 26;

pub(super) struct Linked {
    /// The program's segments, then those of each library, with the library's path.
    pub files: Vec<(Option<String>, Vec<Segment>)>,
    /// The initial contents of thread storage.
    pub thread_storage: Vec<u8>,
    /// Each import that was not found, with the address that stands for it.
    pub missing: Vec<(u64, String)>,
}

pub(super) fn libraries(
    program: &Program,
    sysroot: Option<&Path>,
) -> Result<Vec<Program>, LaunchError> {
    let (mut wanted, mut loaded) = (program.dynamic.libraries.clone(), Vec::<Program>::new());
    let mut next = page_ceiling(extent(&program.segments).end).saturating_add(HEAP_GAP);
    for index in 0..MAX_LIBRARIES {
        let Some(name) = wanted.get(index) else { break };
        let Some(path) = find(program, name, sysroot) else { continue };
        let library = sysroot::load(program, &path, next)?;
        next = page_ceiling(extent(&library.segments).end).saturating_add(LIBRARY_GAP);
        let further: Vec<String> = library
            .dynamic
            .libraries
            .iter()
            .filter(|name| !wanted.contains(name))
            .cloned()
            .collect();
        wanted.extend(further);
        loaded.push(library);
    }
    Ok(loaded)
}

fn find(program: &Program, name: &str, sysroot: Option<&Path>) -> Option<PathBuf> {
    let origin = Path::new(&program.name)
        .canonicalize()
        .ok()
        .and_then(|path| Some(path.parent()?.display().to_string()))
        .unwrap_or_default();
    let own = program
        .dynamic
        .search_paths
        .iter()
        .map(|folder| PathBuf::from(folder.replace("$ORIGIN", &origin)));
    let triple = format!("riscv{}-linux-gnu", program.xlen);
    let system = ["lib", "usr/lib"]
        .into_iter()
        .flat_map(|folder| {
            [triple.as_str(), ""].map(|inner| Some(sysroot?.join(folder).join(inner)))
        })
        .flatten();
    own.chain(system)
        .map(|folder| sysroot::redirect(sysroot, &folder.join(name)))
        .find(|path| path.is_file())?
        .canonicalize()
        .ok()
}

/// `missing_base` starts an unmapped range.
pub(super) fn link(program: &Program, libraries: &[Program], missing_base: u64) -> Linked {
    let files: Vec<&Program> = std::iter::once(program).chain(libraries).collect();
    let mut linker = Linker {
        files: &files,
        exports: HashMap::new(),
        thread_offsets: Vec::new(),
        missing: Vec::new(),
        missing_base,
    };
    let mut thread_bytes = 0u64;
    for (index, file) in files.iter().enumerate() {
        let (size, alignment) =
            file.tls.map_or((0, 1), |template| (template.size, template.alignment));
        linker.thread_offsets.push(thread_bytes.next_multiple_of(alignment));
        thread_bytes = linker.thread_offsets[index] + size;
        for symbol in &file.dynamic.exports {
            linker.exports.entry(&symbol.name).or_default().push((index, symbol));
        }
    }
    // A copy relocation takes the relocated bytes of a library, so the program comes last.
    let mut relocated = vec![Vec::new(); files.len()];
    for index in (0..files.len()).rev() {
        relocated[index] = linker.relocate(index, &relocated);
    }
    let mut thread_storage = vec![0; thread_bytes as usize];
    for (index, template) in
        files.iter().enumerate().filter_map(|(index, file)| Some((index, file.tls?)))
    {
        let start = linker.thread_offsets[index] as usize;
        thread_storage[start..][..template.data_size as usize].copy_from_slice(&read(
            &relocated[index],
            template.address,
            template.data_size,
        ));
    }
    let names =
        std::iter::once(None).chain(libraries.iter().map(|library| Some(library.name.clone())));
    Linked { files: names.zip(relocated).collect(), thread_storage, missing: linker.missing }
}

fn read(segments: &[Segment], address: u64, size: u64) -> Vec<u8> {
    (0..size)
        .map(|offset| {
            segments
                .iter()
                .find_map(|segment| segment.byte(address.wrapping_add(offset)))
                .unwrap_or(0)
        })
        .collect()
}

/// The most bytes that one relocation copies, and how far into a segment's zeros it may lie.
const MAX_PATCH_BYTES: u64 = 1 << 24;

struct Linker<'a> {
    files: &'a [&'a Program],
    /// Every definition of a name, in the order of search, with the index of its file.
    exports: HashMap<&'a str, Vec<(usize, &'a Symbol)>>,
    thread_offsets: Vec<u64>,
    missing: Vec<(u64, String)>,
    missing_base: u64,
}

impl Linker<'_> {
    fn relocate(&mut self, index: usize, relocated: &[Vec<Segment>]) -> Vec<Segment> {
        let file = self.files[index];
        let mut patched: Vec<Option<Vec<u8>>> = vec![None; file.segments.len()];
        for relocation in &file.dynamic.relocations {
            let bytes = self.value(index, relocation, relocated);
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
        file.segments.iter().zip(patched).map(updated).collect()
    }

    fn value(
        &mut self,
        index: usize,
        relocation: &Relocation,
        relocated: &[Vec<Segment>],
    ) -> Vec<u8> {
        let file = self.files[index];
        let definitions = relocation
            .symbol
            .as_deref()
            .and_then(|name| self.exports.get(name))
            .map_or(&[][..], Vec::as_slice);
        let (word, first) = (file.xlen as usize / 8, definitions.first().copied());
        let (base, bytes) = match (relocation.kind, first) {
            (RelocationKind::Relative, _) => (file.bias, word),
            (RelocationKind::Address { bytes }, Some((_, symbol))) => (symbol.address, bytes),
            (RelocationKind::Address { bytes }, None)
                if relocation.weak || relocation.symbol.is_none() =>
            {
                (0, bytes)
            }
            (RelocationKind::Address { bytes }, None) => (self.stand_in(relocation), bytes),
            (RelocationKind::ThreadOffset, Some((owner, symbol))) => {
                (self.thread_offsets[owner].wrapping_add(symbol.address), word)
            }
            (RelocationKind::ThreadOffset, None) => (self.thread_offsets[index], word),
            (RelocationKind::Copy, _) => {
                let original = definitions.iter().find(|(owner, _)| *owner > index);
                return original.map_or_else(Vec::new, |(owner, symbol)| {
                    read(&relocated[*owner], symbol.address, symbol.size.min(MAX_PATCH_BYTES))
                });
            }
            (RelocationKind::Other, _) => (self.stand_in(relocation), word),
        };
        base.wrapping_add_signed(relocation.addend).to_le_bytes()[..bytes].to_vec()
    }

    fn stand_in(&mut self, relocation: &Relocation) -> u64 {
        let address = self.missing_base + (self.missing.len() as u64 * 16) % (64 * PAGE_SIZE);
        self.missing.push((
            address,
            relocation.symbol.clone().unwrap_or_else(|| "an indirect function".to_owned()),
        ));
        address
    }
}
