//! Debug information that is kept outside its program: in a file found by build id or by
//! `.gnu_debuglink`, in a file that `dwz` shares among programs, and in split DWARF.
//!
//! A file is taken only if its build id, checksum or unit id is the one that the program names.

use crate::bytes::little_endian;
use crate::dwarf::{DebugInfo, Outside};
use crate::sections::{self, Section};
use crate::{Bytes, Program, Symbol, Symbols, elf};
use goblin::elf::{Symtab, sym::Sym};
use goblin::strtab::Strtab;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

struct Search<'a> {
    xlen: u32,
    /// The program's folder.
    folder: &'a Path,
    sysroot: &'a Path,
    read: &'a mut dyn FnMut(&Path) -> Option<Bytes>,
    taken: Vec<(PathBuf, Bytes)>,
}

impl Program {
    /// The program with the debug information that lies in other files, if any does, and those files.
    pub fn with_debug_files(
        &self,
        sysroot: Option<&Path>,
        read: &mut dyn FnMut(&Path) -> Option<Bytes>,
    ) -> Option<(Self, Vec<(PathBuf, Bytes)>)> {
        let (mut sections, xlen) = (self.debug.as_ref()?.sections().to_vec(), self.xlen);
        let mut more_symbols = None;
        let folder = Path::new(&self.name).parent().unwrap_or(Path::new(""));
        let sysroot = sysroot.unwrap_or(Path::new("/"));
        let mut search = Search { xlen, folder, sysroot, read, taken: Vec::new() };
        if sections.iter().all(|section| section.name != ".debug_info")
            && let Some(separate) = search.separate(&sections)
        {
            let known = self.symbols.iter().cloned();
            let mut all: Vec<Symbol> = known.chain(symbols(&separate, self.bias, xlen)).collect();
            all.sort_by(|a, b| (a.address, &a.name).cmp(&(b.address, &b.name)));
            all.dedup_by(|a, b| (a.address, &a.name) == (b.address, &b.name));
            more_symbols = Some(Symbols::new(all));
            sections.retain(|own| {
                separate.iter().all(|other| !is_debug(other) || other.name != own.name)
            });
            sections.extend(separate.into_iter().filter(is_debug));
        }
        let mut outside = Outside { shared: search.shared(&sections), ..Outside::default() };
        let linked = DebugInfo::new(sections.clone(), self.bias, xlen);
        let skeletons = linked.skeletons();
        if !skeletons.is_empty() {
            let holds_units =
                |_: &Bytes, it: &[Section]| it.iter().any(|it| it.name == ".debug_cu_index");
            outside.package = search.first([format!("{}.dwp", self.name).into()], holds_units);
        }
        for (path, id) in skeletons.into_iter().filter(|_| outside.package.is_none()) {
            let beside = folder.join(path.file_name().unwrap_or_default());
            let has_unit = |_: &Bytes, sections: &[Section]| linked.has_split_unit(sections, id);
            outside.split.extend(search.first([path, beside], has_unit));
        }
        search.taken.first()?;
        let mut program = self.clone();
        program.debug = Some(Arc::new(DebugInfo::new(sections, self.bias, xlen).with(outside)));
        program.symbols = more_symbols.unwrap_or(program.symbols);
        Some((program, search.taken))
    }
}

impl Search<'_> {
    fn first(
        &mut self,
        paths: impl IntoIterator<Item = PathBuf>,
        is_wanted: impl Fn(&Bytes, &[Section]) -> bool,
    ) -> Option<Vec<Section>> {
        paths.into_iter().find_map(|path| {
            let file = (self.read)(&path)?;
            let sections = sections::of_debug_file(&file, self.xlen)?;
            is_wanted(&file, &sections).then(|| self.taken.push((path, file)))?;
            Some(sections)
        })
    }

    fn debug_folder(&self) -> PathBuf {
        self.sysroot.join("usr/lib/debug")
    }

    /// Looks where the id says, and then at `named`.
    fn by_build_id(&mut self, id: &[u8], named: Vec<PathBuf>) -> Option<Vec<Section>> {
        let (first, rest) = id.split_first()?;
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        let path = self.debug_folder().join(format!(".build-id/{first:02x}/{rest}.debug"));
        self.first([path].into_iter().chain(named), |_, sections| build_id(sections) == Some(id))
    }

    /// The places are GDB's.
    fn separate(&mut self, sections: &[Section]) -> Option<Vec<Section>> {
        build_id(sections).and_then(|id| self.by_build_id(id, Vec::new())).or_else(|| {
            let (name, rest) = link(sections, ".gnu_debuglink")?;
            let checksum = u32::from_le_bytes(*rest.last_chunk()?);
            let inside = self.folder.strip_prefix(self.sysroot).unwrap_or(self.folder);
            let mirrored = self.debug_folder().join(inside.strip_prefix("/").unwrap_or(inside));
            let folders = [self.folder.to_owned(), self.folder.join(".debug"), mirrored];
            self.first(folders.map(|folder| folder.join(name)), |file, _| {
                crc32fast::hash(file) == checksum
            })
        })
    }

    fn shared(&mut self, sections: &[Section]) -> Option<Vec<Section>> {
        let (name, id) = link(sections, ".gnu_debugaltlink")?;
        let in_sysroot = self.sysroot.join(name.strip_prefix("/").unwrap_or(name));
        let linking = self.taken.last().and_then(|(path, _)| path.parent()).unwrap_or(self.folder);
        self.by_build_id(id, vec![in_sysroot, linking.join(name)])
    }
}

fn is_debug(section: &Section) -> bool {
    section.name.starts_with(".debug_") || section.name == ".gnu_debugaltlink"
}

fn data<'a>(sections: &'a [Section], name: &str) -> Option<&'a [u8]> {
    sections.iter().find(|section| section.name == name).map(|section| &section.data[..])
}

/// The note has three words, the name `GNU`, and then the id.
fn build_id(sections: &[Section]) -> Option<&[u8]> {
    let note = data(sections, ".note.gnu.build-id")?;
    note.get(16..)?.get(..little_endian(note.get(4..8)?) as usize)
}

/// The path that a section starts with, and the bytes after it.
fn link<'a>(sections: &'a [Section], name: &str) -> Option<(&'a Path, &'a [u8])> {
    let bytes = data(sections, name)?;
    let path = CStr::from_bytes_until_nul(bytes).ok()?.to_bytes();
    Some((Path::new(OsStr::from_bytes(path)), &bytes[path.len() + 1..]))
}

fn symbols(sections: &[Section], bias: u64, xlen: u32) -> Vec<Symbol> {
    let read = || {
        let (table, names) = (data(sections, ".symtab")?, data(sections, ".strtab")?);
        let context = sections::context(xlen);
        let table =
            Symtab::parse(table, 0, table.len() / Sym::size(context.container), context).ok()?;
        let names = Strtab::parse(names, 0, names.len(), 0).ok()?;
        let symbol = |entry: Sym| elf::symbol(&entry, names.get_at(entry.st_name)?, bias);
        Some(table.iter().filter_map(symbol).collect())
    };
    read().unwrap_or_default()
}
