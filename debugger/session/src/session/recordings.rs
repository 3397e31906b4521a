//! Saving a session, and taking on what a recording brings.

use super::Session;
use std::io::{self, Write};
use std::path::Path;
use strata_base::{Control, Output, OutputKind};
use strata_history::recording::{is_history, put_history};
use strata_machine::{Tick, wire};
use strata_protocol::{Confirmation, Error, Mode, Reply};
use strata_subject::recorded::{
    Inventory, MADE_BY, SOURCES, SYMBOL_FILE, TRACE, damaged, put_files, put_program,
    put_symbol_files,
};
use strata_subject::{SectionWriter, SymbolFile};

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
        let damaged = damaged(&self.subject.options);
        if !sections.is_finished {
            self.cursor.notes.push(
                "note: this recording is unfinished, and lacks the last moments of its run"
                    .to_owned(),
            );
        }
        let texts: wire::Sources = sections.joined(SOURCES).map_err(&damaged)?;
        for (path, lines) in texts {
            self.code.texts.insert(path.into(), lines.into());
        }
        let files = strata_subject::libraries::read(sections).map_err(&damaged)?;
        self.loaded = strata_subject::LoadedFiles::recorded(
            files.into_iter().map(|(path, bytes)| (path, bytes.0)).collect(),
        );
        for section in sections.iter().filter(|section| section.tag == SYMBOL_FILE) {
            let stored = section.decode().map_err(&damaged)?;
            self.code.add_symbol_file(SymbolFile::recorded(stored, self.code.model.xlen())?);
        }
        let made_by: wire::MadeBy = sections.get(MADE_BY).map_err(&damaged)?;
        let recorded_on = format!("{} {}", made_by.model, made_by.model_version);
        if made_by.fingerprint != self.code.model.fingerprint() {
            self.cursor.notes.push(format!("note: recorded on {recorded_on}, which is not exactly the model in use; the replay is checked against the recording"));
        }
        self.kept.recorded_on = Some(recorded_on);
        Ok(())
    }

    /// Writes a recording of this session. Gives its length, and what it holds.
    pub fn write_recording(
        &mut self,
        file: impl Write,
        control: &Control,
    ) -> io::Result<(u64, Inventory)> {
        self.check_savable().map_err(io::Error::other)?;
        let (mut out, is_trace) = (SectionWriter::new(file)?, self.modes.current() == Mode::Remote);
        let beginning = self.beginning.clone().filter(|_| !is_trace);
        let mut inventory = match &self.subject.recording {
            // Any sections that this version does not know go on too.
            Some(sections) => {
                for section in sections.iter().filter(|section| {
                    !is_history(section.tag) && ![TRACE, SYMBOL_FILE].contains(&section.tag)
                }) {
                    out.put_bytes(section.tag, &section.bytes().map_err(io::Error::other)?)?;
                }
                Inventory::of(&self.subject, sections).map_err(io::Error::other)?
            }
            None => {
                let arguments = beginning.as_ref().map_or_else(
                    || self.subject.arguments_or_zeros(),
                    |it| Ok(it.arguments.clone()),
                );
                put_program(
                    &mut out,
                    &self.subject,
                    &arguments.map_err(io::Error::other)?,
                    &mut self.code,
                )?
            }
        };
        self.loaded.include(self.modes.concrete.code_files(), false);
        put_symbol_files(&mut out, &self.code, &mut inventory)?;
        put_files(&mut out, &self.loaded, &mut inventory, None)?;
        match beginning {
            Some(beginning) => {
                put_history(&mut out, &beginning, &mut self.modes.concrete, control)?
            }
            None => {
                inventory.forget_variables();
                out.put(TRACE, &self.trace_section().map_err(io::Error::other)?)?;
            }
        }
        Ok((out.finish()?, inventory))
    }

    fn check_savable(&mut self) -> Result<(), Error> {
        if self.modes.current() == Mode::Remote {
            return Ok(());
        }
        self.modes.need_concrete("recordings")?;
        if self.beginning.is_none()
            || strata_history::Execution::start(&self.modes.concrete) != Tick(0)
        {
            return Err(Error::refused(
                "this run took its state from elsewhere, so it cannot be saved; in `mode remote`, what the target did can be",
            ));
        }
        Ok(())
    }

    pub(super) fn save(&mut self, path: &Path, control: &Control) -> Result<Reply, Error> {
        let is_opened = self.subject.recording.is_some()
            && path.canonicalize().ok() == self.subject.options.file.canonicalize().ok();
        let kind = if is_opened { OutputKind::ExtendedRecording } else { OutputKind::Recording };
        let (output, mut written) = (Output::new(path, kind)?, Default::default());
        self.check_savable()?;
        output.write_with(|file| self.write_recording(file, control).map(|done| written = done))?;
        let ((bytes, inventory), ticks): ((u64, Inventory), _) =
            (written, self.modes.active().end().0);
        let (path, contents) =
            (path.display().to_string(), inventory.lines().into_iter().collect());
        Ok(Confirmation::Saved { ticks, path, bytes, contents }.into())
    }
}
