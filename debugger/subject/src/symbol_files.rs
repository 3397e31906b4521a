//! Files that only lend their names: a board's other images, and those of `add-symbol-file`.

use std::path::Path;
use std::sync::Arc;
use strata_base::Source;
use strata_machine::wire;
use strata_program::{Bytes, Program, is_elf};
use strata_protocol::Error;

/// Where a symbol file's code is.
#[derive(Clone, Copy)]
pub enum Shift {
    /// This much above the addresses in the file.
    By(u64),
    /// With its `.text` here.
    To(u64),
}

#[derive(Clone)]
pub struct SymbolFile {
    pub program: Arc<Program>,
    /// What a recording makes it from again.
    bytes: Bytes,
    offset: u64,
}

impl SymbolFile {
    /// Reads an ELF file or a list of symbols.
    pub fn read(path: &Path, shift: Shift, xlen: u32) -> Result<Self, Error> {
        strata_base::note_input(path);
        let bytes = match Bytes::read_elf(path) {
            Some(elf) => elf,
            None => Source::read(path)?.text().as_bytes().into(),
        };
        let at = |offset| Self::new(&path.display().to_string(), bytes.clone(), offset, xlen);
        at(match shift {
            Shift::By(offset) => offset,
            Shift::To(address) => address.wrapping_sub(at(0)?.program.text_address().unwrap_or(0)),
        })
    }

    pub fn recorded(stored: wire::SymbolFile, xlen: u32) -> Result<Self, Error> {
        Self::new(&stored.path, stored.bytes.0.into(), stored.offset, xlen)
    }

    /// An ELF file that has been loaded already.
    pub(crate) fn of_image(image: Program) -> Self {
        Self { bytes: image.file().clone(), offset: image.bias, program: image.into() }
    }

    fn new(name: &str, bytes: Bytes, offset: u64, xlen: u32) -> Result<Self, Error> {
        let file = match is_elf(&bytes) {
            true => Program::from_elf_moved(name, bytes.clone(), offset).map_err(Error::part)?,
            false => Program::from_symbol_list(&Source::from_bytes(name, &bytes), xlen, offset)?,
        };
        let problem = if file.is_object {
            "is an object file, whose sections have no addresses; link it first".to_owned()
        } else if file.xlen != xlen {
            format!("is for RV{}, and this hart is RV{xlen}", file.xlen)
        } else {
            return Ok(Self { program: file.into(), bytes, offset });
        };
        Err(Error::refused(format!("{name} {problem}")))
    }

    pub(crate) fn stored(&self) -> wire::SymbolFile {
        let (path, bytes) = (self.program.name.clone(), wire::Bytes(self.bytes.to_vec()));
        wire::SymbolFile { path, bytes, offset: self.offset }
    }
}
