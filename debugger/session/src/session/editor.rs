//! What an editor asks beside commands. Unlike a view, each answer is small and of the editor's choosing.

use super::Session;
use std::path::PathBuf;
use std::sync::Arc;
use strata_machine::HartId;
use strata_protocol::command::{Completion, Location, Vocabulary, complete, holder};
use strata_protocol::view::{BreakpointRow, InstructionRow, MemoryView};
use strata_protocol::{Error, ViewRequest};
use strata_subject::{SourceLine, lines_of};

impl Session {
    /// Breakpoints and watchpoints, the latest last.
    pub fn breakpoints(&self) -> Vec<BreakpointRow> {
        self.stops.rows()
    }

    /// The number and name of each thread that can be chosen.
    pub fn thread_names(&self) -> Vec<(u32, String)> {
        let threads = self.threads();
        let named = |hart: HartId| {
            let name = match threads.iter().find(|thread| thread.hart == hart) {
                Some(it) => format!("{} {}.{}", it.name, it.process_id, it.thread_id),
                None => format!("hart {}", hart.0),
            };
            (hart.0 + 1, name)
        };
        self.harts().unwrap_or_default().into_iter().map(named).collect()
    }

    /// The addresses that a location stands for.
    pub fn locate(&mut self, location: &Location) -> Result<Vec<u64>, Error> {
        self.look().locate(location)
    }

    pub fn line_at(&self, address: u64) -> Option<SourceLine> {
        self.code.place_at(address)
    }

    /// Where the host has one of the program's source files.
    pub fn source_path(&self, file: &str) -> Option<PathBuf> {
        self.code.texts.find(file).filter(|_| self.sail_source(file).is_none())
    }

    /// The lines of one of the program's source files, or of the model's.
    pub fn source_text(&self, file: &Arc<str>) -> Option<Arc<[String]>> {
        self.sail_source(file).map(lines_of).or_else(|| self.code.texts.lines(file))
    }

    fn sail_source(&self, file: &str) -> Option<&strata_base::Source> {
        self.code.model.sources().iter().find(|source| source.name() == file)
    }

    /// So many instructions before an address, and so many from it on, as far as they can be read.
    pub fn instructions_around(
        &mut self,
        address: u64,
        before: usize,
        after: usize,
    ) -> [Vec<InstructionRow>; 2] {
        self.look().rows_around(address, before, after)
    }

    pub fn memory(&mut self, address: u64, bytes: usize) -> MemoryView {
        let request =
            ViewRequest { memory_at: Some(address), memory_bytes: bytes, ..ViewRequest::default() };
        self.drawing(|session| session.look().memory_view(&request))
    }

    /// Completes the word that `line` ends with, in the selected frame.
    pub fn complete(&mut self, line: &str) -> Completion {
        let (known, mut look) = (self.vocabulary(), self.look());
        let variables =
            look.scope().variables().into_iter().map(|variable| variable.name).collect();
        let members = holder(line).map(|holder| look.members_of(holder));
        complete(line, &Vocabulary { variables, members, ..known })
    }
}
