//! Saving a session, and taking on what a recording brings.

use super::Session;
use std::collections::BTreeMap;
use std::path::Path;
use strata_base::Control;
use strata_base::{Output, OutputKind};
use strata_history::Execution;
use strata_history::recording::{Recording, put_history};
use strata_isa::Environment;
use strata_machine::Tick;
use strata_program::Argument;
use strata_protocol::Error;
use strata_protocol::Reply;
use strata_subject::Sections;
use strata_subject::platform_options;
use strata_subject::recorded::{FILES, MADE_BY, MadeBy, PROGRAM, ProgramSection, SOURCES};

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
        self.subject.options.hardware.iter().for_each(|hardware| hardware.put_in(&mut sections));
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
        sections.put(SOURCES, &self.code.texts.shareable(self.code.program().source_files()));
        sections.put(FILES, &self.loaded.files());
        sections
    }

    pub(super) fn save(&mut self, path: &Path, control: &Control) -> Result<Reply, Error> {
        let is_opened = self.subject.recording.is_some()
            && path.canonicalize().ok() == self.subject.options.file.canonicalize().ok();
        let kind = if is_opened { OutputKind::ExtendedRecording } else { OutputKind::Recording };
        let (output, sections) = (Output::new(path, kind)?, self.sections(control)?);
        let mut size = 0;
        output.write_with(|file| {
            sections.write_to(file, control)?;
            size = file.metadata()?.len();
            Ok(())
        })?;
        let ticks = self.modes.active().end();
        let saved = format!("saved {ticks} ticks to {} ({size} bytes)", path.display());
        Ok(Reply::message(
            [saved].into_iter().chain(self.inventory(&sections)?).collect::<Vec<_>>().join("\n"),
        ))
    }

    /// What a recording holds, for someone who is about to send it on.
    fn inventory(&self, sections: &Sections) -> Result<Vec<String>, Error> {
        let recording = Recording::new(sections, &self.subject);
        let sources: BTreeMap<String, Vec<String>> = recording.read(SOURCES)?;
        let files: BTreeMap<String, Vec<u8>> = recording.read(FILES)?;
        let tril = self.subject.source_maps.iter().flat_map(|map| map.sources());
        let sources = sources.into_keys().chain(tril.map(|source| source.name().to_owned()));
        let is_own_process = self.subject.recording.is_none()
            && self.beginning.is_some()
            && self.call.is_none()
            && self.code.model.environment() == Environment::User;
        let name = |variable: &Vec<u8>| {
            let name = variable.split(|&byte| byte == b'=').next().unwrap_or_default();
            String::from_utf8_lossy(name).into_owned()
        };
        let variables = platform_options(&self.subject.options)?.environment;
        let design = self.subject.options.hardware.iter();
        let kinds: [(&str, Vec<String>); 5] = [
            ("program", vec![self.subject.program.name.clone()]),
            ("source files", sources.collect()),
            ("design", design.flat_map(|it| it.design.file_names()).map(str::to_owned).collect()),
            ("libraries", files.into_keys().collect()),
            ("variables", variables.iter().filter(|_| is_own_process).map(name).collect()),
        ];
        let held = kinds.into_iter().filter(|(_, names)| !names.is_empty());
        let lines = held.map(|(kind, names)| format!("  {kind}: {}", names.join(", ")));
        Ok(lines.chain(["  all that the program was given, read and printed".to_owned()]).collect())
    }
}
