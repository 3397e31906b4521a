//! Saving a session, and taking on what a recording brings.

use super::Session;
use std::path::Path;
use strata_base::Control;
use strata_history::Execution;
use strata_history::recording::{Recording, put_history};
use strata_machine::Tick;
use strata_program::Argument;
use strata_protocol::Error;
use strata_protocol::Reply;
use strata_subject::Sections;
use strata_subject::recorded::{FILES, MADE_BY, MadeBy, PROGRAM, ProgramSection, SOURCES};

/// How much source text a recording takes along.
const MOST_SOURCE_BYTES: usize = 16 << 20;

impl Session {
    /// Takes on the files of the recording that was opened, if one was.
    pub(super) fn adopt_recording(&mut self) -> Result<(), Error> {
        if self.subject.recording.is_some() && self.subject.tril.is_some() && !self.holds_own_code()
        {
            let warning = "warning: this strata compiles the recording's TRIL differently; \
                the recorded code runs, and names and source lines may not match it";
            self.cursor.notes.push(warning.to_owned());
        }

        self.adopt_files()
    }

    /// Whether memory has the program's code as the subject does.
    fn holds_own_code(&self) -> bool {
        let memory = self.modes.concrete.concrete().memory();
        self.subject.program.segments.iter().filter(|segment| segment.executable).all(|segment| {
            let mut held = vec![0; segment.data.len()];
            memory.peek(segment.address, &mut held).is_ok() && held[..] == segment.data[..]
        })
    }

    /// Takes on a recording's sources and libraries, and notes which model made it.
    pub(super) fn adopt_files(&mut self) -> Result<(), Error> {
        let Some(sections) = &self.subject.recording else { return Ok(()) };
        let recording = Recording::new(sections, &self.subject);
        let texts: Vec<(String, Vec<String>)> = recording.read(SOURCES)?;
        for (path, lines) in texts {
            self.code.texts.insert(path.into(), lines.into());
        }
        self.loaded = strata_subject::LoadedFiles::recorded(recording.read(FILES)?);
        let made_by: MadeBy = recording.read(MADE_BY)?;
        let recorded_on = format!("{} {}", made_by.model, made_by.model_version);
        if made_by.fingerprint != self.code.model.fingerprint() {
            self.cursor.notes.push(format!("note: recorded on {recorded_on}, which is not exactly the model in use; the replay is checked against the recording"));
        }
        self.kept.recorded_on = Some(recorded_on);
        Ok(())
    }

    /// The sections of a recording of this session. A feature may add its own before saving them.
    pub fn sections(&mut self, control: &Control) -> Result<Sections, Error> {
        if self.modes.current() == strata_protocol::Mode::Remote {
            return self.trace_sections();
        }
        self.modes.need_concrete("recordings")?;
        let beginning = self.beginning.clone().filter(|_| self.modes.concrete.start() == Tick(0));
        let beginning = beginning.ok_or_else(|| Error::refused("this run took its state from elsewhere, so it cannot be saved; in `mode remote`, what the target did can be"))?;
        let mut sections = self.program_sections(&beginning.arguments);
        let first_state = self.subject.recording.is_none().then_some(&beginning);
        put_history(&mut sections, first_state, &mut self.modes.concrete, control)?;
        Ok(sections)
    }

    /// What every recording holds. Those of an opened one include any that this version does not know.
    pub(super) fn program_sections(&mut self, arguments: &[Argument]) -> Sections {
        if let Some(sections) = &self.subject.recording {
            return Sections::clone(sections);
        }
        let mut sections = Sections::default();
        sections.put(MADE_BY, &MadeBy::of(&self.subject));
        sections.put(PROGRAM, &ProgramSection::of(&self.subject, arguments));
        sections.put(SOURCES, &self.source_texts());
        sections.put(FILES, self.loaded.files());
        sections
    }

    fn source_texts(&mut self) -> Vec<(String, Vec<String>)> {
        let mut room = MOST_SOURCE_BYTES;
        let files = self
            .code
            .program()
            .source_files()
            .into_iter()
            .filter(|file| !file.starts_with("/usr/"));
        let texts = files
            .filter_map(|file| Some((file.to_string(), self.code.texts.lines(&file)?.to_vec())));
        texts
            .filter(|(_, lines)| {
                room.checked_sub(lines.iter().map(String::len).sum())
                    .map(|left| room = left)
                    .is_some()
            })
            .collect()
    }

    pub(super) fn save(&mut self, path: &Path, control: &Control) -> Result<Reply, Error> {
        let is_the_program = path.canonicalize().is_ok_and(|path| {
            self.subject.options.file.canonicalize().is_ok_and(|own| own == path)
        });
        if is_the_program && self.subject.recording.is_none() {
            return Err(Error::refused(format!(
                "{} is the program that is being debugged; choose another name",
                path.display()
            )));
        }
        let size = self.sections(control)?.save(path, control).map_err(|cause| Error::File {
            action: "write",
            path: path.to_owned(),
            cause,
        })?;
        Ok(Reply::message(format!(
            "saved {} ticks to {} ({size} bytes)",
            self.modes.active().end(),
            path.display()
        )))
    }
}
