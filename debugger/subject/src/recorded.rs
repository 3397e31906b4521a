//! The part of a recording that says what the program is, and which model ran it.

pub use crate::options::damaged;
use crate::{CodeMap, Contents, LoadedFiles, OpenOptions, RecordingError, SectionWriter, Sections};
use crate::{Subject, Tag, libraries, platform_options};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Write};
use strata_isa::{Environment, Model};
use strata_languages::Course;
use strata_machine::wire::{self, Bytes, MadeBy, ProgramFile};
use strata_program::Argument;
use strata_protocol::Error;

pub const MADE_BY: Tag = *b"MADE";

pub const PROGRAM: Tag = *b"PROG";

pub const SOURCES: Tag = *b"TEXT";

pub const SYMBOL_FILE: Tag = *b"SYMS";

/// What a target did, in the recording of one.
pub const TRACE: Tag = *b"TRCE";

/// What a recording holds, for someone who is about to send it on.
#[derive(Default)]
pub struct Inventory {
    program: String,
    sources: Vec<String>,
    design: Vec<String>,
    libraries: BTreeSet<String>,
    symbol_files: BTreeSet<String>,
    variables: Vec<String>,
}

impl Inventory {
    /// Of the recording that was opened.
    pub fn of(subject: &Subject, sections: &Sections) -> Result<Self, RecordingError> {
        let (sources, libraries) =
            (sections.joined(SOURCES)?, libraries::paths(sections)?.into_iter().collect());
        Ok(Self { libraries, ..Self::new(subject, &sources) })
    }

    fn new(subject: &Subject, sources: &wire::Sources) -> Self {
        let compiled = subject.source_maps.iter().flat_map(|map| map.sources());
        let sources = sources
            .iter()
            .map(|(path, _)| path.clone())
            .chain(compiled.map(|it| it.name().to_owned()));
        let design = subject.options.hardware.iter().flat_map(|it| it.design.file_names());
        let design = design.map(str::to_owned).collect();
        Self {
            design,
            program: subject.program.name.clone(),
            sources: sources.collect(),
            ..Self::default()
        }
    }

    /// A recording of a target holds none of this process's variables.
    pub fn forget_variables(&mut self) {
        self.variables.clear();
    }

    pub fn lines(&self) -> Vec<String> {
        let kinds = [
            ("program", self.program.clone()),
            ("design", self.design.join(", ")),
            ("source files", self.sources.join(", ")),
            ("libraries", Vec::from_iter(self.libraries.iter().cloned()).join(", ")),
            ("symbol files", Vec::from_iter(self.symbol_files.iter().cloned()).join(", ")),
            ("variables", self.variables.join(", ")),
        ];
        let held = kinds.into_iter().filter(|(_, names)| !names.is_empty());
        let lines = held.map(|(kind, names)| format!("  {kind}: {names}"));
        lines.chain(["  all that the program was given, read and printed".to_owned()]).collect()
    }
}

/// Writes what every recording begins with.
pub fn put_program(
    out: &mut SectionWriter<impl Write>,
    subject: &Subject,
    arguments: &[Argument],
    code: &mut CodeMap,
) -> io::Result<Inventory> {
    let (model, options) = (&subject.model, &subject.options);
    let made_by = MadeBy {
        strata_version: env!("CARGO_PKG_VERSION").to_owned(),
        model: model.name().to_owned(),
        model_version: model.version().to_owned(),
        fingerprint: model.fingerprint(),
        is_built_in: options.model.spec.is_none(),
        is_riscv: model.is_riscv(),
        isa: options.model.spec.is_none().then(|| model.isa()).or(options.model.isa.clone()),
        config: options.model.config.as_ref().and_then(|path| std::fs::read(path).ok()).map(Bytes),
    };
    let args = arguments.iter().map(Argument::to_string).collect::<Vec<_>>().join(",");
    let program = wire::Program {
        name: options.file.display().to_string(),
        file: subject.contents().into(),
        function: subject.function.as_ref().map(|function| function.name.clone()),
        args: subject.function.is_some().then_some(args),
        signatures: options.signature.clone(),
        is_bare: model.environment() == Environment::Bare,
        regions: options.memory.clone(),
    };
    let (mut named, mut seen) = (code.program().source_files(), BTreeSet::new());
    named.extend(code.symbol_files().iter().flat_map(|file| file.program.source_files()));
    named.retain(|file| seen.insert(file.clone()));
    let sources: wire::Sources = code
        .texts
        .shareable(named)
        .into_iter()
        .map(|(path, lines)| (path.to_string(), lines.to_vec()))
        .collect();
    out.put(MADE_BY, &made_by)?;
    out.put(PROGRAM, &program)?;
    out.put(SOURCES, &sources)?;
    options.hardware.iter().try_for_each(|hardware| hardware.put_in(out))?;
    let name = |variable: &Vec<u8>| {
        String::from_utf8_lossy(variable.split(|&byte| byte == b'=').next().unwrap_or_default())
            .into_owned()
    };
    let is_process = subject.function.is_none() && !program.is_bare;
    let variables = platform_options(options).map_err(io::Error::other)?.environment;
    Ok(Inventory {
        variables: variables.iter().filter(|_| is_process).map(name).collect(),
        ..Inventory::new(subject, &sources)
    })
}

/// Writes those of the libraries that the recording lacks. See [`libraries::put`] for `unsaved`.
pub fn put_files(
    out: &mut SectionWriter<impl Write>,
    loaded: &LoadedFiles,
    inventory: &mut Inventory,
    unsaved: Option<(&strata_machine::Journal, usize)>,
) -> io::Result<()> {
    for (path, bytes) in loaded.files() {
        if inventory.libraries.insert(path.to_owned()) {
            libraries::put(out, path, bytes, unsaved)?;
        }
    }
    Ok(())
}

pub fn put_symbol_files(
    out: &mut SectionWriter<impl Write>,
    code: &CodeMap,
    inventory: &mut Inventory,
) -> io::Result<()> {
    code.symbol_files().iter().try_for_each(|file| {
        inventory.symbol_files.insert(file.program.name.clone());
        out.put(SYMBOL_FILE, &file.stored())
    })
}

impl From<Contents> for ProgramFile {
    fn from(contents: Contents) -> Self {
        match contents {
            Contents::Elf(bytes) => Self::Elf(Bytes(bytes)),
            Contents::Raw { bytes, address } => Self::Raw { bytes: Bytes(bytes), address },
            Contents::Nothing { xlen } => Self::Nothing { xlen },
            Contents::Tril { texts, patches } => Self::Tril { texts, patches },
            Contents::Language { name, text, options, patches } => {
                let strata_languages::Options { steps, inputs, bits, trace } = options;
                let trace =
                    trace.map(|it| if let Course::Events(text) = it { Some(text) } else { None });
                Self::Language {
                    name,
                    text,
                    options: wire::LanguageOptions { steps, inputs, bits, trace },
                    patches,
                }
            }
        }
    }
}

impl From<ProgramFile> for Contents {
    fn from(file: ProgramFile) -> Self {
        match file {
            ProgramFile::Elf(Bytes(bytes)) => Self::Elf(bytes),
            ProgramFile::Raw { bytes: Bytes(bytes), address } => Self::Raw { bytes, address },
            ProgramFile::Nothing { xlen } => Self::Nothing { xlen },
            ProgramFile::Tril { texts, patches } => Self::Tril { texts, patches },
            ProgramFile::Language { name, text, options, patches } => {
                let wire::LanguageOptions { steps, inputs, bits, trace } = options;
                let trace = trace.map(|text| text.map_or(Course::Counterexample, Course::Events));
                Self::Language {
                    name,
                    text,
                    options: strata_languages::Options { steps, inputs, bits, trace },
                    patches,
                }
            }
        }
    }
}

/// The program in a recording. The user's options choose the model, and the recording the rest.
pub fn subject(file: File, given: &OpenOptions) -> Result<Subject, Error> {
    if given.function.is_some() || given.args.is_some() || !given.program_args.is_empty() {
        return Err(Error::refused(
            "a recording holds its own function and arguments, so none can be given",
        ));
    }
    if given.board.is_given() {
        return Err(Error::refused("a recording holds its own board, so none can be described"));
    }
    let sections = Sections::open(file).map_err(damaged(given))?;
    let made_by: MadeBy = sections.get(MADE_BY).map_err(damaged(given))?;
    let program: wire::Program = sections.get(PROGRAM).map_err(damaged(given))?;
    let mut options = OpenOptions {
        file: program.name.into(),
        function: program.function,
        args: program.args,
        signature: program.signatures,
        platform: Some(if program.is_bare {
            crate::PlatformKind::Bare
        } else {
            crate::PlatformKind::Linux
        }),
        memory: program.regions,
        hardware: given
            .hardware
            .clone()
            .map_or_else(|| crate::Hardware::recorded_in(&sections, given), |own| Ok(Some(own)))?,
        ..given.clone()
    };
    options.model.isa = options.model.isa.or(made_by.isa);
    // One model's configuration means nothing to another.
    let config = made_by.config.filter(|_| {
        given.model.config.is_none() && given.model.spec.is_none() == made_by.is_built_in
    });
    let config = config.map(|text| temporary_file(&text.0)).transpose()?;
    options.model.config =
        options.model.config.or(config.as_ref().map(|file| file.path().to_owned()));
    if options.model.isa.is_none() && made_by.is_built_in && given.model.spec.is_none() {
        options.model.isa =
            Some(first_default_isa(&Subject::of(program.file.clone().into(), &options)?.model));
    }
    let subject = Subject::of(program.file.into(), &options)?;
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
        language: subject.options.language.clone(),
        model: crate::ModelOptions { isa: options.model.isa.clone(), ..given.model.clone() },
        ..options
    };
    Ok(Subject { recording: Some(sections.into()), options, ..subject })
}

/// A recording of the built-in model that names no ISA was made when these were all that it had, less
/// any that the configuration turned off.
fn first_default_isa(model: &Model) -> String {
    const EXTENSIONS: [&str; 8] = ["m", "a", "f", "d", "c", "zba", "zbb", "zbs"];
    let kept = EXTENSIONS.iter().filter(|&name| model.extensions().iter().any(|it| it == name));
    kept.fold(format!("rv{}i", model.xlen()), |isa, name| format!("{isa}_{name}"))
}

fn temporary_file(text: &[u8]) -> Result<tempfile::NamedTempFile, Error> {
    let write = |file: tempfile::NamedTempFile| std::fs::write(file.path(), text).map(|()| file);
    let file = tempfile::Builder::new().suffix(".json").tempfile().and_then(write);
    file.map_err(|cause| Error::File { action: "write", path: std::env::temp_dir(), cause })
}

impl Subject {
    /// Whether it is the recording of a target, rather than of a simulated run.
    pub fn is_trace(&self) -> bool {
        self.recording.as_ref().is_some_and(|sections| sections.has(TRACE))
    }
}
