//! The system calls that take a path.

use super::descriptors::{O_CLOEXEC, O_RDWR, OpenFile, Source};
use super::errno::{EINVAL, ENAMETOOLONG, ENOENT, ENOTDIR, EOPNOTSUPP, ERANGE, Outcome, require};
use super::kernel::Kernel;
use super::state::FileHandle;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use strata_machine::wire::Bytes;

pub(super) const AT_FDCWD: i32 = -100;
const RENAME_NOREPLACE: u64 = 1;
const PATH_MAX: u64 = 4096;
const O_TMPFILE: u64 = 0o20000000;

/// A directory's descriptor, and the address of a path that is relative to it.
type At = (i32, u64);

pub(super) fn path_of(bytes: &Bytes) -> &Path {
    Path::new(OsStr::from_bytes(&bytes.0))
}

pub(super) fn bytes_of(path: &Path) -> Bytes {
    Bytes(path.as_os_str().as_bytes().to_vec())
}

impl Kernel<'_, '_> {
    pub fn read_path(&self, address: u64) -> Outcome<PathBuf> {
        let mut bytes = Vec::new();
        for offset in 0..PATH_MAX {
            match self.read_fields(address.wrapping_add(offset), 1)? {
                [0] => return Ok(OsStr::from_bytes(&bytes).into()),
                [byte] => bytes.push(byte as u8),
            }
        }
        Err(ENAMETOOLONG.into())
    }

    fn directory(&self, fd: i32) -> Outcome<&Path> {
        match (fd, self.process.files.get(fd).map(|file| &file.source)) {
            (AT_FDCWD, _) => Ok(path_of(&self.process.files.directory)),
            (_, Ok(Source::Host(handle))) if handle.is_directory => Ok(handle.path()),
            (_, other) => other.and(Err(ENOTDIR.into())),
        }
    }

    /// An absolute path. The guest's own executable takes the place of strata's.
    pub fn resolve(&self, (fd, address): At) -> Outcome<PathBuf> {
        let path = self.unresolved((fd, address))?;
        Ok(if self.own_file(&path) == Some(Path::new("exe")) {
            path_of(&self.process.identity.executable).to_owned()
        } else {
            path
        })
    }

    fn unresolved(&self, (fd, address): At) -> Outcome<PathBuf> {
        let path = self.read_path(address)?;
        require(!path.as_os_str().is_empty(), ENOENT)?;
        Ok(if path.is_absolute() { path } else { self.directory(fd)?.join(path) })
    }

    /// The rest of a path inside the process's own folder of `/proc`.
    fn own_file<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let inside = path.strip_prefix("/proc").ok()?;
        ["self", "thread-self", &self.process.identity.pid.to_string()]
            .into_iter()
            .find_map(|folder| inside.strip_prefix(folder).ok())
    }

    /// The descriptor that a path such as `/dev/stdin` or `/proc/self/fd/3` stands for.
    pub fn named_descriptor(&self, path: &Path) -> Option<i32> {
        let standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"]
            .into_iter()
            .position(|name| path == Path::new(name));
        let number = || {
            path.strip_prefix("/dev/fd")
                .ok()
                .or_else(|| self.own_file(path)?.strip_prefix("fd").ok())?
                .to_str()?
                .parse()
                .ok()
        };
        standard.map(|fd| fd as i32).or_else(number)
    }

    pub fn open(&mut self, fd: i32, address: u64, flags: u64) -> Outcome {
        let path = self.resolve((fd, address))?;
        require(flags & O_TMPFILE == 0, EOPNOTSUPP)?;
        self.process.files.lowest_free(0)?;
        if let Some(original) = self.named_descriptor(&path) {
            return self.duplicate(original, 0, flags & O_CLOEXEC != 0);
        }
        let made = match self.own_file(&path).and_then(Path::to_str) {
            Some("maps") => Some(self.describe_mappings().into_bytes()),
            Some("cmdline") => Some(self.process.identity.command_line.0.clone()),
            _ => None,
        };
        let mut file =
            OpenFile::new(Source::Text(Arc::new(Bytes(made.clone().unwrap_or_default()))), flags);
        if made.is_none() {
            file.source = Source::Host(self.answer::<FileHandle>()?);
        }
        self.files().install(file, flags)
    }

    /// A call on a file whose only result is the host's.
    pub fn ask_about(&mut self, at: At) -> Outcome {
        self.resolve(at).and_then(|_| self.answer())
    }

    pub fn read_link(&mut self, fd: i32, address: u64, buffer: u64, size: u64) -> Outcome {
        require(size as i32 > 0, EINVAL)?;
        let path = self.unresolved((fd, address))?;
        let named = self
            .named_descriptor(&path)
            .and_then(|fd| self.process.files.get(fd).ok())
            .map(|file| &file.source);
        let target = match (self.own_file(&path).and_then(Path::to_str), named) {
            (Some("exe"), _) => self.process.identity.executable.clone(),
            (Some("cwd"), _) => self.process.files.directory.clone(),
            (_, Some(Source::Host(handle))) => bytes_of(handle.path()),
            _ => self.answer::<Bytes>()?,
        };
        let shown = &target.0[..target.0.len().min(size as usize)];
        self.write_bytes(buffer, shown).map(|()| shown.len() as u64)
    }

    /// The same for a call on a name.
    pub fn change_name(&mut self, at: At) -> Outcome {
        self.unresolved(at).and_then(|_| self.answer())
    }

    pub fn rename(&mut self, from: At, to: At, flags: u64) -> Outcome {
        self.unresolved(from).and_then(|_| self.unresolved(to))?;
        require(flags & !RENAME_NOREPLACE == 0, EINVAL)?;
        if flags != 0 {
            self.answer::<()>()?;
        }
        self.answer()
    }

    pub fn link(&mut self, original: At, link: At) -> Outcome {
        self.resolve(original).and_then(|_| self.change_name(link))
    }

    pub fn symbolic_link(&mut self, target: u64, link: At) -> Outcome {
        self.read_path(target).and_then(|_| self.change_name(link))
    }

    /// `fchmod` and `fchown`.
    pub fn change_file(&mut self, fd: i32) -> Outcome {
        if matches!(self.process.files.get(fd)?.source, Source::Host(_)) {
            self.answer()
        } else {
            Ok(0)
        }
    }

    /// `utimensat`. With no path, it is about the descriptor.
    pub fn set_times(&mut self, fd: i32, address: u64, times: u64) -> Outcome {
        match address {
            0 => _ = self.regular_file(fd)?,
            _ => _ = self.resolve((fd, address))?,
        }
        (times != 0).then(|| self.read_fields::<4>(times, 8)).transpose()?;
        self.answer()
    }

    /// `memfd_create`.
    pub fn open_anonymous(&mut self, flags: u64) -> Outcome {
        const MFD_CLOEXEC: u64 = 1;
        self.process.files.lowest_free(0)?;
        let handle = self.answer::<FileHandle>()?;
        let flags = if flags & MFD_CLOEXEC != 0 { O_CLOEXEC } else { 0 };
        self.files().install(OpenFile::new(Source::Host(handle), O_RDWR), flags)
    }

    pub fn truncate_path(&mut self, address: u64, length: i64) -> Outcome {
        let fd = self.open(AT_FDCWD, address, super::descriptors::O_WRONLY)? as i32;
        let outcome = self.truncate(fd, length);
        self.close(fd).and(outcome)
    }

    pub fn working_directory(&mut self, buffer: u64, size: u64) -> Outcome {
        let text = [&self.process.files.directory.0[..], &[0]].concat();
        require(text.len() as u64 <= size, ERANGE)?;
        self.write_bytes(buffer, &text).map(|()| text.len() as u64)
    }

    /// Only the guest moves. strata stays in its own working directory.
    pub fn change_directory(&mut self, address: u64) -> Outcome {
        self.resolve((AT_FDCWD, address))?;
        self.files().directory = self.answer::<Bytes>()?;
        Ok(0)
    }

    pub fn enter_directory(&mut self, fd: i32) -> Outcome {
        self.files().directory = bytes_of(self.directory(fd)?);
        Ok(0)
    }

    pub fn set_umask(&mut self, mask: u32) -> u64 {
        std::mem::replace(&mut self.files().umask, mask & 0o777).into()
    }
}
