//! The host files that a guest has open.
//!
//! A guest's descriptor outlives the host's: a branch in the past may read a file that the run has
//! since closed. So a handle also holds what is needed to open the file again.

use super::{Blob, Host, lock};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use strata_machine::HostAccess;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileHandle {
    id: u64,
    /// Absolute, on the host.
    path: Blob,
    writes: bool,
    /// Whether it has positions, as a regular file does and a pipe does not.
    pub is_seekable: bool,
    pub is_directory: bool,
}

impl FileHandle {
    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path.0))
    }

    /// Whether it is a device on which any seek succeeds and changes nothing.
    pub fn ignores_position(&self) -> bool {
        let devices = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
        devices.map(Path::new).contains(&self.path())
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct OpenRequest {
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    pub append: bool,
    pub directory: bool,
    pub no_follow: bool,
    pub mode: u32,
}

#[derive(Default)]
pub(super) struct Table {
    open: HashMap<u64, Arc<File>>,
    next_id: u64,
}

impl Host {
    /// Unless the reach is full, the file is opened only to read, and one that would have been created
    /// or emptied is stood in for by an empty one.
    pub fn open(
        &self,
        path: &Path,
        request: OpenRequest,
        reach: HostAccess,
    ) -> io::Result<FileHandle> {
        let may_write = reach == HostAccess::Full;
        let is_stand_in = !may_write
            && ((request.create && (request.exclusive || !path.exists()))
                || (request.truncate && request.write));
        let permitted = if may_write {
            request
        } else {
            OpenRequest {
                read: true,
                directory: request.directory,
                no_follow: request.no_follow,
                ..OpenRequest::default()
            }
        };
        let file = open_file(if is_stand_in { Path::new("/dev/null") } else { path }, permitted)?;
        let kind = file.metadata()?.file_type();
        let path = Blob(
            path.canonicalize().unwrap_or_else(|_| path.to_owned()).as_os_str().as_bytes().to_vec(),
        );
        Ok(FileHandle {
            id: self.keep(file),
            path,
            writes: permitted.write,
            is_seekable: kind.is_file() || is_stand_in,
            is_directory: kind.is_dir(),
        })
    }

    /// A file with no name. Its path only tells it from others.
    pub fn open_anonymous(&self) -> io::Result<FileHandle> {
        let id = self.keep(tempfile::tempfile()?);
        let path = Blob(format!("/dev/null/memfd:{id}").into_bytes());
        Ok(FileHandle { id, path, writes: true, is_seekable: true, is_directory: false })
    }

    fn keep(&self, file: File) -> u64 {
        let mut table = lock(&self.files);
        let id = table.next_id;
        table.next_id += 1;
        table.open.insert(id, Arc::new(file));
        id
    }

    pub fn file(&self, handle: &FileHandle, reach: HostAccess) -> io::Result<Arc<File>> {
        match lock(&self.files).open.get(&handle.id) {
            Some(file) => Ok(file.clone()),
            None => open_file(
                handle.path(),
                OpenRequest {
                    read: true,
                    write: handle.writes && reach == HostAccess::Full,
                    ..OpenRequest::default()
                },
            )
            .map(Arc::new),
        }
    }

    /// A branch leaves open what the run that it came from may still use.
    pub fn close(&self, handle: &FileHandle, reach: HostAccess) {
        if reach == HostAccess::Full || !handle.writes {
            lock(&self.files).open.remove(&handle.id);
        }
    }
}

/// Opening never blocks, even on a named pipe, so that every wait can be cancelled.
fn open_file(path: &Path, request: OpenRequest) -> io::Result<File> {
    let flags = [
        (request.create, libc::O_CREAT),
        (request.exclusive, libc::O_EXCL),
        (request.truncate, libc::O_TRUNC),
        (request.append, libc::O_APPEND),
        (request.directory, libc::O_DIRECTORY),
        (request.no_follow, libc::O_NOFOLLOW),
    ];
    let flags = flags
        .into_iter()
        .filter(|(wanted, _)| *wanted)
        .fold(libc::O_NONBLOCK | libc::O_NOCTTY, |all, (_, flag)| all | flag);
    let file = OpenOptions::new()
        .read(request.read)
        .write(request.write)
        .custom_flags(flags)
        .mode(request.mode)
        .open(path)?;
    // The check is on the file that was opened, so no link or race gets round it.
    let opened = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
        .or_else(|_| path.canonicalize());
    if opened.is_ok_and(|opened| exposes_a_process(&opened)) {
        return Err(io::Error::from_raw_os_error(libc::EACCES));
    }
    Ok(file)
}

/// The files that would show the debugger's memory, or another process's, to the guest.
fn exposes_a_process(path: &Path) -> bool {
    let is_process = |part: &OsStr| part.as_bytes().iter().all(u8::is_ascii_digit);
    let in_process_folder =
        path.strip_prefix("/proc").is_ok_and(|rest| rest.iter().next().is_some_and(is_process));
    in_process_folder
        || ["/proc/kcore", "/dev/mem", "/dev/kmem"].iter().any(|device| path == Path::new(device))
}
