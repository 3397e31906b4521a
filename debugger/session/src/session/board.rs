//! The commands for firmware and kernels.

use super::Session;
use strata_base::Control;
use strata_machine::{Translator, Walk};
use strata_protocol::command::BoardCommand;
use strata_protocol::{Confirmation, Error, Reply, Report};
use strata_subject::{Keyboard, Shift, SymbolFile};

/// The entries of a page walk, one to a line.
pub(super) fn walk_lines(walk: &Walk) -> impl Iterator<Item = String> {
    let entries = walk.iter().map(|(address, entry)| format!("  [{address:#x}] = {entry:#x}"));
    (!walk.is_empty()).then(|| "page walk, from the root:".to_owned()).into_iter().chain(entries)
}

impl Session {
    /// The keys of the console, if the program runs on a board.
    pub fn keyboard(&self) -> Option<Keyboard> {
        self.code.is_board.then(|| self.subject.options.board.keyboard.clone())
    }

    /// Takes the names of all that a board boots.
    pub(super) fn meet_board(&mut self) -> Result<(), Error> {
        let platform = self.beginning.as_ref().map(|beginning| &beginning.platform);
        self.code.is_board = platform.is_some_and(strata_platform::is_board);
        self.subject.other_images()?.into_iter().for_each(|it| self.code.add_symbol_file(it));
        Ok(())
    }

    pub(super) fn command_board(&mut self, command: &BoardCommand) -> Result<Reply, Error> {
        let confirmation = match command {
            BoardCommand::AddSymbolFile { path, place, is_offset } => {
                let shift = match place {
                    Some(text) if *is_offset => Shift::By(self.integer(text)? as u64),
                    Some(text) => Shift::To(self.look().address_of(text)?),
                    None => Shift::By(0),
                };
                let file = SymbolFile::read(path, shift, self.code.model.xlen())?;
                let (count, path) = (file.program.symbols.iter().len(), file.program.name.clone());
                self.code.add_symbol_file(file);
                Confirmation::SymbolsAdded { count, path }
            }
            BoardCommand::RemoveSymbolFile(path) => {
                let is_meant = |name: &str| std::path::Path::new(name).ends_with(path);
                match self.code.remove_symbol_files(|file| is_meant(&file.name)) {
                    0 => return Err(Error::not_found("symbol file", path.display(), [])),
                    count => Confirmation::SymbolFilesRemoved { count },
                }
            }
            BoardCommand::Translate(text) => return self.translate(text).map(Reply::from),
            BoardCommand::Console(text) => return self.type_line(text),
        };
        self.kept.vocabulary = None;
        self.code.seen_frames.clear();
        self.travel(&Control::default()).1.learn_of_new_code();
        Ok(confirmation.into())
    }

    fn type_line(&mut self, text: &str) -> Result<Reply, Error> {
        let keyboard = self.keyboard().ok_or_else(|| {
            Error::refused("only a board has a console; a program's input comes from --stdin")
        })?;
        if self.subject.recording.is_some() {
            return Err(Error::refused("a recording takes no new input"));
        }
        keyboard.type_in(format!("{text}\n").as_bytes());
        Ok(Confirmation::Typed { bytes: text.len() + 1 }.into())
    }

    fn translate(&mut self, text: &str) -> Result<Report, Error> {
        self.modes.need_concrete("page walks")?;
        let address = self.look().address_of(text)?;
        let machine = self.modes.concrete.concrete();
        let (model, hart, memory) = (&*self.code.model, machine.hart(), machine.memory());
        let read = &|address, size| memory.peek_value(address, size).ok();
        let (physical, walk) = Translator { model, hart, memory, read }.translate(address);
        let title = match physical {
            Some(physical) => format!("{address:#x} is at the physical address {physical:#x}"),
            None => format!("{address:#x} is not mapped"),
        };
        Ok(Report::titled(title).lines(walk_lines(&walk)))
    }
}
