//! The host's descriptor for each open file. The first run keeps those that it opened. A branch must
//! not move their offsets or take their data, so it makes its own from what the tables say.

use crate::host::{Host, link_to, path_of_open, sys};
use crate::linux::errno::{Outcome, stuck};
use crate::linux::table::pair;
use crate::linux::tables::{FileId, Kind, OpenFile, Tables};
use crate::linux::world::{World, Worlds};
use std::ffi::CString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use strata_machine::wire::Bytes;
use strata_machine::{HostAccess, Line};

/// The flags that RISC-V and x86 number alike, and Arm otherwise: each as the guest and the host have it.
const MOVED_FLAGS: [(i32, i32); 3] =
    [(O_DIRECT, libc::O_DIRECT), (0o200000, libc::O_DIRECTORY), (0o400000, libc::O_NOFOLLOW)];
pub(super) const O_DIRECT: i32 = 0o40000;
pub(super) const O_LARGEFILE: i32 = 0o100000;
pub(super) const O_DIRECTORY: i32 = 0o200000;
pub(super) const O_NOFOLLOW: i32 = 0o400000;
pub(super) const O_TMPFILE: i32 = 0o20000000;

/// `O_DIRECT` is dropped, since the bytes pass through buffers that are not aligned.
pub(super) fn host_flags(flags: i32) -> i32 {
    let kept = MOVED_FLAGS.iter().fold(flags & !O_LARGEFILE, |kept, (guest, _)| kept & !guest);
    let moved = MOVED_FLAGS[1..].iter().filter(|(guest, _)| flags & guest != 0);
    moved.fold(kept, |all, (_, host)| all | host)
}

pub(super) fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).expect("a path has no zero byte")
}

/// The row for a file that has just been opened with these flags.
pub(in crate::linux) fn describe_file(file: &File, flags: i32) -> io::Result<OpenFile> {
    let status = file.metadata()?;
    let kind = match status.file_type() {
        kind if kind.is_file() || kind.is_block_device() => Kind::Regular,
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_socket() => Kind::Socket,
        _ => Kind::Other,
    };
    let passing = libc::O_CREAT | libc::O_EXCL | libc::O_NOCTTY | libc::O_TRUNC | libc::O_CLOEXEC;
    let (path, identity) = (Bytes(path_of_open(file)?), (status.dev(), status.ino()));
    Ok(OpenFile { kind, path, flags: (flags & !passing) as u32, identity, inherited: None })
}

pub(super) fn text_file(text: &[u8]) -> io::Result<File> {
    let mut file = sys::memfd_create(c"text", libc::MFD_CLOEXEC.into())?;
    file.write_all(text)?;
    file.rewind().map(|()| file)
}

pub(in crate::linux) struct Handles<'a> {
    pub tables: &'a Tables,
    pub host: &'a Host,
    pub worlds: &'a mut Worlds,
    pub branch: Option<(Line, HostAccess)>,
}

impl Handles<'_> {
    pub fn world(&mut self) -> &mut World {
        self.worlds.of(self.branch)
    }

    pub fn get(&mut self, id: FileId) -> Outcome<Arc<File>> {
        let handle = match self.world().files.get(&id) {
            Some(handle) => handle.clone(),
            None => {
                let handle = Arc::new(self.open_again(id)?);
                self.world().files.insert(id, handle.clone());
                handle
            }
        };
        if self.branch.is_some() && self.tables.files.get(id).is_some_and(OpenFile::is_stored) {
            sys::lseek(&handle, self.offset(id) as i64, libc::SEEK_SET as u64).ok();
        }
        Ok(handle)
    }

    fn offset(&self, id: FileId) -> u64 {
        self.tables.offsets.get(id).copied().unwrap_or_default()
    }

    fn open_again(&mut self, id: FileId) -> Outcome<File> {
        let file = self.tables.files.get(id).ok_or(libc::EBADF)?;
        let flags = (libc::O_CLOEXEC | file.flags as i32 & libc::O_NONBLOCK) as u64;
        let opened = match &file.kind {
            _ if let Some(stream) = file.output_stream() => self.host.open_stream(stream.into()),
            Kind::Other | Kind::Socket if file.inherited == Some(0) => self.host.open_stream(0),
            Kind::Text(text) => text_file(&text.0),
            &Kind::Pipe(pipe) => self.refill_pipe(pipe, id),
            &Kind::Event { is_semaphore } => sys::eventfd(0, flags | u64::from(is_semaphore))
                .and_then(|event| {
                    sys::write(&event, &self.offset(id).to_ne_bytes()).map(|_| event)
                }),
            Kind::Signals(_) => sys::eventfd(0, flags | libc::O_NONBLOCK as u64),
            Kind::Epoll => {
                let epoll = sys::epoll_create(libc::O_CLOEXEC as u64)?;
                for (fd, watch) in self.tables.watches.of(id) {
                    let copy = self.get(watch.file)?.try_clone()?;
                    let event = sys::epoll_event { events: watch.events, u64: watch.data };
                    sys::epoll_ctl(&epoll, libc::EPOLL_CTL_ADD, &copy, &event).ok();
                    self.world().watches.insert(pair(id, fd), copy);
                }
                Ok(epoll)
            }
            Kind::Regular | Kind::Folder => self.open_stored(id, file),
            Kind::Other if is_harmless_device(file.path()) => sys::openat(
                None,
                &c_path(file.path()),
                host_flags(file.flags as i32) | libc::O_CLOEXEC,
                0,
            ),
            Kind::Socket | Kind::Other => Err(io::Error::other("only the first run has it")),
        };
        let path = file.path().display();
        opened.map_err(|cause| {
            stuck(format!("the program uses {path}, which this branch cannot open again: {cause}"))
        })
    }

    fn open_stored(&mut self, id: FileId, file: &OpenFile) -> io::Result<File> {
        // The first run's own descriptor still leads to the file if it has been renamed or removed.
        let first = self.worlds.first.files.get(&id).map(|handle| link_to(handle));
        let mut path: PathBuf = file.path().to_owned();
        if let Some(overlay) = &mut self.world().overlay {
            if let Some(first) = first.filter(|_| file.kind == Kind::Regular)
                && overlay.locate(&path) == path
                && !path.exists()
            {
                path = Path::new("/proc/0/removed").join(file.identity.1.to_string());
                if overlay.locate(&path) == path {
                    overlay.adopt(&path, &first)?;
                }
            }
            path = if file.writes() { overlay.claim(&path)? } else { overlay.locate(&path) };
        }
        let flags = host_flags(file.flags as i32 & !O_TMPFILE & !O_DIRECTORY) | libc::O_CLOEXEC;
        sys::openat(None, &c_path(&path), flags, 0)
    }

    /// Makes a pipe again, with what it held. Gives one end, and keeps the other if a guest has it.
    fn refill_pipe(&mut self, pipe: FileId, wanted: FileId) -> io::Result<File> {
        let [reader, writer] = sys::pipe(libc::O_NONBLOCK as u64)?;
        let pieces = self.tables.piped.of(pipe);
        let mut pieces: Vec<_> = pieces
            .map(|(start, bytes)| (start.wrapping_sub(self.offset(pipe) as u32) as i32, bytes))
            .collect();
        pieces.sort_by_key(|(start, _)| *start);
        let unread = |(start, bytes): (i32, &Bytes)| {
            bytes.0.get(start.min(0).unsigned_abs() as usize..).unwrap_or_default().to_vec()
        };
        let held: Vec<u8> = pieces.into_iter().flat_map(unread).collect();
        sys::fcntl(&writer, libc::F_SETPIPE_SZ, held.len().max(1 << 16) as u64)?;
        (&writer).write_all(&held)?;
        let (mut ends, mut asked) = (Vec::new(), None);
        for (id, end) in [(pipe, reader), (pipe + 1, writer)] {
            let Some(file) = self.tables.files.get(id) else { continue };
            sys::fcntl(&end, libc::F_SETFL, file.flags.into())?;
            if id == wanted { asked = Some(end) } else { ends.push((id, Arc::new(end))) }
        }
        self.world().files.extend(ends);
        asked.ok_or(io::ErrorKind::NotFound.into())
    }
}

/// Whether using a device changes nothing for anyone else.
pub(in crate::linux) fn is_harmless_device(path: &Path) -> bool {
    let name = path.as_os_str().as_bytes().strip_prefix(b"/dev/");
    matches!(name, Some(b"null" | b"zero" | b"full" | b"random" | b"urandom"))
}
