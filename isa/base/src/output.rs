//! The one way in which strata writes a file for the user.
//!
//! A slip of the hand, as in `-o main.c`, must lose nothing. So a write never replaces a file that
//! this process has read, under whatever name, nor one that is plainly source or a program. And it
//! replaces a file all at once, or leaves it as it was.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// How a recording begins. The first byte is not text, and the line ends show a transfer that
/// rewrote them.
pub const RECORDING_MAGIC: &[u8; 12] = b"\x89strata\r\n\x1a\n\0";

/// The endings of files that people write by hand, and that compilers name as source.
const SOURCE_ENDINGS: &str = "c h i cc cp cpp cxx c++ hh hpp hxx h++ ii tcc inl ipp inc def m mm s sx \
    asm rs go zig d f f90 f95 adb ads pas swift nim ml mli hs java y l ld lds tril hints sail litmus cat \
    v sv vh svh btor btor2 l1 rubevm rwb";

/// Paths are kept in place of identities, since an editor gives a file a new one at each save.
static INPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Protects a file that is being read from every later [`Output`].
pub fn note_input(path: &Path) {
    let mut inputs = INPUTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Ok(path) = path.canonicalize()
        && !inputs.contains(&path)
    {
        inputs.push(path);
    }
}

/// Whether a file's name says that it is source code.
pub fn is_source_name(path: &Path) -> bool {
    ending(path).is_some_and(|own| SOURCE_ENDINGS.split(' ').any(|known| known == own))
}

fn ending(path: &Path) -> Option<String> {
    Some(path.extension()?.to_str()?.to_ascii_lowercase())
}

/// What is being written, which decides what it may replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    /// A certificate, a graph, a waveform or a script.
    Text,
    /// Source code, which may replace a file of this ending that is no input.
    Source(&'static str),
    /// A relocatable ELF file.
    Object,
    /// It replaces only another recording, and only its owner can read it.
    Recording,
    /// The recording that was opened, with more history. It may replace the one that it came from.
    ExtendedRecording,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", .path.display())]
pub struct OutputError {
    pub path: PathBuf,
    pub cause: WriteFault,
}

#[derive(Debug, thiserror::Error)]
pub enum WriteFault {
    #[error("it is an input of this command; choose another name")]
    Input,
    #[error("it is source code; choose another name, or remove it first")]
    Source,
    #[error("it is a program; choose another name, or remove it first")]
    Program,
    #[error("it is a recording; choose another name, or remove it first")]
    Recording,
    #[error("it is not a recording; choose another name, or remove it first")]
    NoRecording,
    #[error("it is a folder")]
    Folder,
    #[error("its folder does not exist")]
    NoFolder,
    #[error("it is read-only")]
    ReadOnly,
    #[error(transparent)]
    System(#[from] io::Error),
}

/// A place that may be written.
#[derive(Clone, Debug)]
pub struct Output {
    path: PathBuf,
    kind: OutputKind,
}

impl Output {
    /// Checks the place now, so that long work is not lost. Each write checks it again.
    pub fn new(path: impl Into<PathBuf>, kind: OutputKind) -> Result<Self, OutputError> {
        let output = Self { path: path.into(), kind };
        output.check().map_err(|cause| output.error(cause))?;
        Ok(output)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, contents: impl AsRef<[u8]>) -> Result<(), OutputError> {
        self.write_with(|file| file.write_all(contents.as_ref())).map(drop)
    }

    /// The file takes its place once `fill` has succeeded. It stays open, for a writer that appends.
    pub fn write_with(
        &self,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<File, OutputError> {
        self.replace(fill).map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: WriteFault) -> OutputError {
        OutputError { path: self.path.clone(), cause }
    }

    fn is_recording(&self) -> bool {
        matches!(self.kind, OutputKind::Recording | OutputKind::ExtendedRecording)
    }

    /// Gives what is there now, if anything is.
    fn check(&self) -> Result<Option<Metadata>, WriteFault> {
        let existing = match self.path.metadata() {
            Ok(existing) => existing,
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            Err(_) if folder_of(&self.path).is_dir() => return Ok(None),
            Err(_) => return Err(WriteFault::NoFolder),
        };
        if existing.is_dir() {
            return Err(WriteFault::Folder);
        } else if existing.is_file() {
            self.check_replaceable(&existing)?;
        }
        Ok(Some(existing))
    }

    fn check_replaceable(&self, existing: &Metadata) -> Result<(), WriteFault> {
        if is_input(existing) && self.kind != OutputKind::ExtendedRecording {
            return Err(WriteFault::Input);
        } else if existing.permissions().readonly() {
            return Err(WriteFault::ReadOnly);
        }
        let mut head = Vec::new();
        File::open(&self.path)?.take(18).read_to_end(&mut head)?;
        let real = self.path.canonicalize()?;
        let is_own_source = |own| ending(&real).is_some_and(|ending| ending == own);
        match (self.kind, &head[..]) {
            (_, []) => Ok(()),
            _ if head.starts_with(RECORDING_MAGIC) && self.is_recording() => Ok(()),
            _ if head.starts_with(RECORDING_MAGIC) => Err(WriteFault::Recording),
            // The last two bytes are `e_type`, and 1 is `ET_REL`.
            (OutputKind::Object, [0x7f, b'E', b'L', b'F', .., 1, 0]) => Ok(()),
            (_, [0x7f, b'E', b'L', b'F', ..]) => Err(WriteFault::Program),
            (OutputKind::Source(own), _) if is_own_source(own) => Ok(()),
            _ if is_source_name(&real) => Err(WriteFault::Source),
            _ if self.is_recording() => Err(WriteFault::NoRecording),
            _ => Ok(()),
        }
    }

    fn replace(&self, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<File, WriteFault> {
        let existing = self.check()?;
        // A device or a pipe cannot be replaced, and `/dev/stdout` must stay the file that it is.
        let is_stream = ["/dev/std", "/dev/fd/"].map(str::as_bytes);
        let name = self.path.as_os_str().as_encoded_bytes();
        if existing.as_ref().is_some_and(|it| !it.is_file())
            || is_stream.iter().any(|prefix| name.starts_with(prefix))
        {
            let mut file = File::options().append(true).open(&self.path)?;
            fill(&mut file)?;
            return Ok(file);
        }
        // A link stays a link.
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let mode = Permissions::from_mode(if self.is_recording() { 0o600 } else { 0o666 });
        let mut builder = tempfile::Builder::new();
        let mut file =
            builder.prefix(".strata-").permissions(mode).tempfile_in(folder_of(&path))?;
        if let Some(existing) = existing.filter(|_| !self.is_recording()) {
            file.as_file().set_permissions(existing.permissions())?;
        }
        fill(file.as_file_mut())?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map_err(io::Error::from)?)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn is_input(file: &Metadata) -> bool {
    let is_same = |other: Metadata| (other.dev(), other.ino()) == (file.dev(), file.ino());
    let inputs = INPUTS.lock().unwrap_or_else(PoisonError::into_inner);
    inputs.iter().any(|input| input.metadata().is_ok_and(is_same))
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let output = Output::new(folder.path().join("proof.smt2"), OutputKind::Text).unwrap();
    output.write("old").unwrap();
    let half = |file: &mut File| file.write_all(b"ne").and(Err(io::Error::other("full")));
    assert!(output.write_with(half).is_err());
    assert_eq!(std::fs::read(output.path()).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
