//! Recordings: a session's program, first state, outside input and bookmarks in one file.
//!
//! Nothing that can be recomputed is stored, so a recording is about as large as its program and
//! its input. Registers are stored by name, so that it can be replayed on another model.

mod container;
mod sections;

pub use container::{RecordingError, Sections, Tag, is_recording};

use crate::modes::Execution;
use crate::subject::Beginning;
use crate::timeline::{Bookmark, Branch, BranchId};
use crate::{Error, OpenOptions, Reply, Session, Subject};
use sections::*;
use std::collections::BTreeMap;
use std::path::Path;
use strata_base::Control;
use strata_machine::Tick;
use strata_program::Argument;

/// How much source text a recording takes along.
const MOST_SOURCE_BYTES: usize = 16 << 20;

/// A recording that is being opened.
pub(crate) struct Recording<'a> {
    sections: &'a Sections,
    subject: &'a Subject,
}

fn damaged(options: &OpenOptions) -> impl Fn(RecordingError) -> Error {
    |cause| Error::Recording { path: options.file.clone(), cause }
}

impl<'a> Recording<'a> {
    pub fn new(sections: &'a Sections, subject: &'a Subject) -> Self {
        Self { sections, subject }
    }

    /// The program in a recording. The user's options choose the model, and the recording the rest.
    pub fn subject(file: &[u8], given: &OpenOptions) -> Result<Subject, Error> {
        if given.function.is_some() || given.args.is_some() || !given.program_args.is_empty() {
            return Err(Error::refused(
                "a recording holds its own function and arguments, so none can be given",
            ));
        }
        let sections = Sections::from_bytes(file).map_err(damaged(given))?;
        let made_by: MadeBy = sections.get(MADE_BY).map_err(damaged(given))?;
        let program: ProgramSection = sections.get(PROGRAM).map_err(damaged(given))?;
        let mut options = OpenOptions {
            file: program.name.into(),
            function: program.function,
            args: program.args,
            signature: program.signatures,
            platform: Some(if program.is_bare {
                crate::Platform::Bare
            } else {
                crate::Platform::Linux
            }),
            memory: program.regions,
            ..given.clone()
        };
        options.model.isa = options.model.isa.or(made_by.isa);
        // One model's configuration means nothing to another.
        let config = made_by.config.filter(|_| {
            given.model.config.is_none() && given.model.spec.is_none() == made_by.is_built_in
        });
        let config = config.map(|text| temporary_file(&text)).transpose()?;
        options.model.config =
            options.model.config.or(config.as_ref().map(|file| file.path().to_owned()));
        let subject = Subject::of(program.contents, &options)?;
        let is_riscv = made_by.is_riscv && subject.model.is_riscv();
        if !is_riscv && made_by.model != subject.model.name() {
            return Err(Error::refused(format!(
                "{} was recorded on the model {} {}, which is of another architecture than {}; \
                 --spec chooses the model",
                given.file.display(),
                made_by.model,
                made_by.model_version,
                subject.model.name()
            )));
        }
        let options = OpenOptions {
            file: given.file.clone(),
            model: crate::ModelOptions { isa: options.model.isa.clone(), ..given.model.clone() },
            ..options
        };
        Ok(Subject { recording: Some(sections.into()), options, ..subject })
    }

    fn read<T: serde::de::DeserializeOwned + Default>(&self, tag: Tag) -> Result<T, Error> {
        Ok(self.sections.find(tag).map_err(damaged(&self.subject.options))?.unwrap_or_default())
    }

    fn malformed(&self, tag: Tag) -> impl Fn(String) -> Error {
        move |why| damaged(&self.subject.options)(RecordingError::Malformed(tag, why))
    }

    pub fn beginning(&self, arguments: Vec<Argument>) -> Result<Beginning, Error> {
        let state: StateSection =
            self.sections.get(STATE).map_err(damaged(&self.subject.options))?;
        state.restore(&self.subject.model, arguments).map_err(self.malformed(STATE))
    }

    /// Its branches, each of which parts from an earlier one at a tick that both have.
    pub fn branches(&self) -> Result<Vec<Branch>, Error> {
        let stored: Vec<StoredBranch> =
            self.sections.get(HISTORY).map_err(damaged(&self.subject.options))?;
        let mut branches: Vec<Branch> = Vec::new();
        for branch in stored {
            let is_sound = match branch.fork {
                Some((parent, tick)) => {
                    branches.get(parent.index()).is_some_and(|parent| tick <= parent.end)
                        && tick <= branch.end
                }
                None => branches.is_empty(),
            };
            let branch = if is_sound {
                branch.restore(&self.subject.model)
            } else {
                Err("a branch has no parent".to_owned())
            };
            branches.push(branch.map_err(self.malformed(HISTORY))?);
        }
        if branches.is_empty() {
            Err(self.malformed(HISTORY)("it has no branch".to_owned()))
        } else {
            Ok(branches)
        }
    }
}

fn temporary_file(text: &[u8]) -> Result<tempfile::NamedTempFile, Error> {
    let write = |file: tempfile::NamedTempFile| std::fs::write(file.path(), text).map(|()| file);
    let file = tempfile::Builder::new().suffix(".json").tempfile().and_then(write);
    file.map_err(|cause| Error::File { action: "write", path: std::env::temp_dir(), cause })
}

impl Session {
    /// Takes on the history, bookmarks and files of the recording that was opened, if one was.
    pub(crate) fn adopt_recording(&mut self) -> Result<(), Error> {
        let Some(sections) = &self.subject.recording else { return Ok(()) };
        let recording = Recording::new(sections, &self.subject);
        let branches = recording.branches()?;
        let mut bookmarks: BTreeMap<String, Bookmark> = recording.read(BOOKMARKS)?;
        bookmarks.retain(|_, mark| mark.branch.index() < branches.len());
        self.modes.concrete.bookmarks = bookmarks;
        if self.subject.tril.is_some() && !self.holds_own_code() {
            let warning = "warning: this strata compiles the recording's TRIL differently; \
                the recorded code runs, and names and source lines may not match it";
            self.cursor.notes.push(warning.to_owned());
        }
        self.modes.concrete.adopt(branches)?;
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
    pub(crate) fn adopt_files(&mut self) -> Result<(), Error> {
        let Some(sections) = &self.subject.recording else { return Ok(()) };
        let recording = Recording::new(sections, &self.subject);
        let texts: Vec<(String, Vec<String>)> = recording.read(SOURCES)?;
        self.atlas
            .texts
            .extend(texts.into_iter().map(|(path, lines)| (path.into(), Some(lines.into()))));
        self.loaded = crate::loaded::Loaded::recorded(recording.read(FILES)?);
        let made_by: MadeBy = recording.read(MADE_BY)?;
        let recorded_on = format!("{} {}", made_by.model, made_by.model_version);
        if made_by.fingerprint != self.atlas.model.fingerprint() {
            self.cursor.notes.push(format!("note: recorded on {recorded_on}, which is not exactly the model in use; the replay is checked against the recording"));
        }
        self.recorded_on = Some(recorded_on);
        Ok(())
    }

    /// The sections of a recording of this session. A feature may add its own before saving them.
    pub fn sections(&mut self, control: &Control) -> Result<Sections, Error> {
        if self.modes.current() == crate::Mode::Remote {
            return self.trace_sections();
        }
        self.need_concrete("recordings")?;
        let beginning = self.beginning.clone().filter(|_| self.modes.concrete.start() == Tick(0));
        let beginning = beginning.ok_or_else(|| Error::refused("this run took its state from elsewhere, so it cannot be saved; in `mode remote`, what the target did can be"))?;
        let mut sections = self.program_sections(&beginning.arguments);
        if self.subject.recording.is_none() {
            sections.put(STATE, &StateSection::of(&beginning, &self.atlas.model)?);
        }
        let timeline = &mut self.modes.concrete;
        let branches = timeline.branches().to_vec().into_iter().zip(0..);
        let stored = branches.map(|(branch, id)| {
            Ok(StoredBranch::of(
                branch,
                timeline.digests(BranchId(id), control)?,
                &self.atlas.model,
            ))
        });
        sections.put(HISTORY, &stored.collect::<Result<Vec<_>, Error>>()?);
        sections.put(BOOKMARKS, &timeline.bookmarks);
        Ok(sections)
    }

    /// What every recording holds. Those of an opened one include any that this version does not know.
    pub(crate) fn program_sections(&mut self, arguments: &[Argument]) -> Sections {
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
            .atlas
            .program()
            .source_files()
            .into_iter()
            .filter(|file| !file.starts_with("/usr/"));
        let texts =
            files.filter_map(|file| Some((file.to_string(), self.atlas.text(&file)?.to_vec())));
        texts
            .filter(|(_, lines)| {
                room.checked_sub(lines.iter().map(String::len).sum())
                    .map(|left| room = left)
                    .is_some()
            })
            .collect()
    }

    pub(crate) fn save(&mut self, path: &Path, control: &Control) -> Result<Reply, Error> {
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
