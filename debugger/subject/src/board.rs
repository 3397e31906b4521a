//! Opening what a whole board boots.

use crate::{OpenOptions, PlatformKind, Subject, SymbolFile, load_model};
use std::path::PathBuf;
use strata_isa::Environment;
use strata_program::{Bytes, Program};
use strata_protocol::Error;

impl Subject {
    /// Those of a board's images that have symbols, but for the program itself.
    pub fn other_images(&self) -> Result<Vec<SymbolFile>, Error> {
        let images = strata_platform::board_images(&self.options.board, self.model.xlen());
        let mut images = images.map_err(Error::part)?;
        let is_program =
            |it: &Program| it.name == self.program.name && !self.program.symbols.is_empty();
        images.retain(|image| !image.symbols.is_empty() && !is_program(image));
        Ok(images.into_iter().map(SymbolFile::of_image).collect())
    }

    /// The file is the kernel. If another is given as that, the file only lends its symbols.
    pub(crate) fn of_board(given: &OpenOptions) -> Result<Self, Error> {
        if given.platform.is_some_and(|platform| platform != PlatformKind::Virt) {
            return Err(Error::refused(
                "--bios, --kernel, --initrd, --append, --drive, --harts, --ram and --no-reboot need --platform virt",
            ));
        } else if given.load_address.is_some() || given.hardware.is_some() {
            return Err(Error::refused("--load-address and --rtl cannot go with --platform virt"));
        }
        let mut options = OpenOptions { platform: Some(PlatformKind::Virt), ..given.clone() };
        let file = Some(given.file.clone()).filter(|file| *file != PathBuf::new());
        let lender = file.clone().filter(|_| given.board.kernel.is_some());
        options.board.kernel = options.board.kernel.or(file.clone());
        let paths = [file, options.board.kernel.clone(), options.board.bios.clone()];
        let (mut xlen, mut program) = (None, None);
        for path in paths.iter().flatten() {
            let Some(bytes) = Bytes::read_elf(path) else {
                if Some(path) == lender.as_ref() {
                    let path = path.display();
                    let problem = format!(
                        "beside --kernel, {path} only lends its symbols, so it must be an ELF file"
                    );
                    return Err(Error::refused(problem));
                }
                continue;
            };
            strata_base::note_input(path);
            let elf = Program::from_elf(&path.display().to_string(), bytes).map_err(Error::part)?;
            xlen = Some(elf.xlen);
            // One that can be anywhere is only among the board's images.
            if elf.bias == 0 {
                (options.file, program) = (path.clone(), Some(elf));
                break;
            }
        }
        if options.file == PathBuf::new() {
            options.file = paths.into_iter().flatten().next().unwrap_or_default();
        }
        let model = load_model(&options, xlen, Environment::Bare)?;
        let name = options.file.display().to_string();
        let nothing = || Program::from_parts(&name, model.xlen(), Vec::new(), Vec::new());
        Self::of_program(program.unwrap_or_else(nothing), Some(model), &options)
    }
}
