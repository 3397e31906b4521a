//! The system calls that take a path.

use super::descriptors::{O_APPEND, O_CLOEXEC, O_RDWR, OpenFile, Source};
use super::errno::{
    EEXIST, EINVAL, ENAMETOOLONG, ENOENT, ENOTDIR, EOPNOTSUPP, ERANGE, Outcome, require,
};
use super::kernel::Kernel;
use crate::host::{Blob, OpenRequest, sys};
use crate::sysroot::redirect;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, chown, fchown, lchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use strata_machine::HostAccess;

pub(super) const AT_FDCWD: i32 = -100;
pub(super) const AT_SYMLINK_NOFOLLOW: u64 = 0x100;
const AT_REMOVEDIR: u64 = 0x200;
const RENAME_NOREPLACE: u64 = 1;
const PATH_MAX: u64 = 4096;
const O_CREAT: u64 = 0o100;
const O_EXCL: u64 = 0o200;
const O_TRUNC: u64 = 0o1000;
const O_DIRECTORY: u64 = 0o200000;
const O_NOFOLLOW: u64 = 0o400000;
const O_TMPFILE: u64 = 0o20000000;

/// A directory's descriptor, and the address of a path that is relative to it.
type At = (i32, u64);

pub(super) fn path_of(bytes: &Blob) -> &Path {
    Path::new(OsStr::from_bytes(&bytes.0))
}

pub(super) fn bytes_of(path: &Path) -> Blob {
    Blob(path.as_os_str().as_bytes().to_vec())
}

/// A user or group of -1 stays as it is.
fn new_identifier(argument: u64) -> Option<u32> {
    Some(argument as u32).filter(|&identifier| identifier != u32::MAX)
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

    /// A function that finds a path to be read in the sysroot, for use inside a question to the host.
    pub fn in_sysroot(&self) -> impl Fn(&Path) -> PathBuf + use<> {
        let identity = self.process.identity.clone();
        move |path| redirect(identity.sysroot.as_ref().map(path_of), path)
    }

    pub fn open(&mut self, fd: i32, address: u64, flags: u64, mode: u32) -> Outcome {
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
            OpenFile::new(Source::Text(Arc::new(Blob(made.clone().unwrap_or_default()))), flags);
        if made.is_none() {
            let has = |flag| flags & flag != 0;
            let request = OpenRequest {
                read: file.reads(),
                write: file.writes(),
                create: has(O_CREAT),
                exclusive: has(O_EXCL),
                truncate: has(O_TRUNC),
                append: has(O_APPEND),
                directory: has(O_DIRECTORY),
                no_follow: has(O_NOFOLLOW),
                mode: mode & !self.process.files.umask,
            };
            let (locate, changes) =
                (self.in_sysroot(), request.write || request.create || request.truncate);
            file.source = Source::Host(self.ask(|host, reach| {
                Ok(host.open(&if changes { path } else { locate(&path) }, request, reach)?)
            })?);
        }
        self.files().install(file, flags)
    }

    pub fn access(&mut self, fd: i32, address: u64, mode: i32) -> Outcome {
        let (path, locate) = (self.resolve((fd, address))?, self.in_sysroot());
        self.ask(|_, _| Ok(sys::check_access(&locate(&path), mode).map(|()| 0)?))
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
            _ => self.ask(|_, _| Ok(bytes_of(&path.read_link()?)))?,
        };
        let shown = &target.0[..target.0.len().min(size as usize)];
        self.write_bytes(buffer, shown).map(|()| shown.len() as u64)
    }

    pub fn make_directory(&mut self, fd: i32, address: u64, mode: u32) -> Outcome {
        let (path, mode) = (self.unresolved((fd, address))?, mode & !self.process.files.umask);
        self.change_host(&path, |_| fs::DirBuilder::new().mode(mode).create(&path))
    }

    pub fn unlink(&mut self, fd: i32, address: u64, flags: u64) -> Outcome {
        let path = self.unresolved((fd, address))?;
        self.change_host(&path, |_| {
            if flags & AT_REMOVEDIR != 0 { fs::remove_dir(&path) } else { fs::remove_file(&path) }
        })
    }

    pub fn rename(&mut self, from: At, to: At, flags: u64) -> Outcome {
        let (from, to) = (self.unresolved(from)?, self.unresolved(to)?);
        require(flags & !RENAME_NOREPLACE == 0, EINVAL)?;
        if flags != 0 {
            self.ask(|_, _| if to.symlink_metadata().is_ok() { Err(EEXIST) } else { Ok(()) })?;
        }
        self.change_host(&from, |_| fs::rename(&from, &to))
    }

    pub fn link(&mut self, original: At, link: At) -> Outcome {
        let (original, link) = (self.resolve(original)?, self.unresolved(link)?);
        self.change_host(&link, |_| fs::hard_link(&original, &link))
    }

    pub fn symbolic_link(&mut self, target: u64, link: At) -> Outcome {
        let (target, link) = (self.read_path(target)?, self.unresolved(link)?);
        self.change_host(&link, |_| std::os::unix::fs::symlink(&target, &link))
    }

    pub fn change_mode(&mut self, fd: i32, address: u64, mode: u32) -> Outcome {
        let path = self.resolve((fd, address))?;
        self.change_host(&path, |_| fs::set_permissions(&path, fs::Permissions::from_mode(mode)))
    }

    pub fn change_mode_of_descriptor(&mut self, fd: i32, mode: u32) -> Outcome {
        let Source::Host(handle) = self.process.files.get(fd)?.source.clone() else { return Ok(0) };
        self.change_host(handle.path(), |host| {
            host.file(&handle, HostAccess::Full)?.set_permissions(fs::Permissions::from_mode(mode))
        })
    }

    pub fn change_owner(&mut self, at: At, owner: [u64; 2], flags: u64) -> Outcome {
        let (path, [user, group]) = (self.resolve(at)?, owner.map(new_identifier));
        self.change_host(&path, |_| match flags & AT_SYMLINK_NOFOLLOW {
            0 => chown(&path, user, group),
            _ => lchown(&path, user, group),
        })
    }

    pub fn change_owner_of_descriptor(&mut self, fd: i32, owner: [u64; 2]) -> Outcome {
        let Source::Host(handle) = self.process.files.get(fd)?.source.clone() else { return Ok(0) };
        let [user, group] = owner.map(new_identifier);
        self.change_host(handle.path(), |host| {
            fchown(host.file(&handle, HostAccess::Full)?, user, group)
        })
    }

    /// `utimensat`. With no path, it is about the descriptor.
    pub fn set_times(&mut self, fd: i32, address: u64, times: u64, flags: u64) -> Outcome {
        let path = match address {
            0 => self.regular_file(fd)?.path().to_owned(),
            _ => self.resolve((fd, address))?,
        };
        let times = (times != 0).then(|| self.read_fields(times, 8)).transpose()?;
        let times =
            times.map(|[a, b, c, d]| [(a, b), (c, d)].map(|(s, n)| (s as i64, self.signed(n))));
        self.change_host(&path, |_| sys::set_times(&path, times, flags as i32))
    }

    /// `memfd_create`.
    pub fn open_anonymous(&mut self, flags: u64) -> Outcome {
        const MFD_CLOEXEC: u64 = 1;
        self.process.files.lowest_free(0)?;
        let handle = self.ask(|host, _| Ok(host.open_anonymous()?))?;
        let flags = if flags & MFD_CLOEXEC != 0 { O_CLOEXEC } else { 0 };
        self.files().install(OpenFile::new(Source::Host(handle), O_RDWR), flags)
    }

    pub fn truncate_path(&mut self, address: u64, length: i64) -> Outcome {
        let fd = self.open(AT_FDCWD, address, super::descriptors::O_WRONLY, 0)? as i32;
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
        let path = self.resolve((AT_FDCWD, address))?;
        self.files().directory = self.ask(|_, _| {
            Some(path.canonicalize()?)
                .filter(|path| path.is_dir())
                .map(|path| bytes_of(&path))
                .ok_or(ENOTDIR)
        })?;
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
