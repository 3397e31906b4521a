//! The system calls that take a path.

use super::handles::{
    O_DIRECTORY, O_NOFOLLOW, O_TMPFILE, c_path, describe_file, host_flags, is_harmless_device,
};
use super::places::{At, Intent, Place, Target, as_path};
use super::procfs::{Own, exposes_the_debugger};
use crate::host::{events_now, link_to, sys};
use crate::linux::errno::{Failure, Outcome, fail, quietly, require};
use crate::linux::kernel::Kernel;
use crate::linux::memory::Occasion;
use crate::linux::tables::{Awaited, FileId, Kind, OpenFile, bytes_of};
use crate::linux::tasks::Restart;
use libc::{AT_SYMLINK_NOFOLLOW, EINVAL, O_CLOEXEC, O_CREAT, O_NONBLOCK, O_TRUNC};
use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

const NO_FOLLOW: u64 = AT_SYMLINK_NOFOLLOW as u64;
const LARGEST_ATTRIBUTE: u64 = 1 << 16;

/// What is done with a file's extended attributes. Each name is given by its address.
#[derive(Clone, Copy)]
pub(in crate::linux) enum Attribute {
    Get(u64),
    /// With flags.
    Set(u64, u64),
    Remove(u64),
    List,
}

/// Whether a named pipe that is open for reading has had a writer.
fn has_had_writer(reader: &File) -> io::Result<bool> {
    let [_kept_open, scratch] = sys::pipe(0)?;
    let copied = sys::tee(reader, &scratch, 1, libc::SPLICE_F_NONBLOCK.into());
    Ok(!matches!(copied, Ok(0)) || events_now(reader, libc::POLLIN) != 0)
}

impl Kernel<'_, '_> {
    /// The host has one umask for all guests, so each sets its own while it makes a file.
    pub fn with_umask<T>(&self, make: impl FnOnce() -> io::Result<T>) -> Outcome<T> {
        let own = sys::umask(self.process().umask.into())?;
        let made = make();
        sys::umask(own)?;
        Ok(made?)
    }

    pub fn open(&mut self, (at, address): At, flags: i32, mode: u64) -> Outcome {
        let (path, closes) = (self.read_path(address)?, flags & O_CLOEXEC != 0);
        self.lowest_free(0)?;
        let path = if *path == *c"/dev/tty" { self.own_terminal()?.unwrap_or(path) } else { path };
        let id = match (self.progress(), self.own_path(at, &path)) {
            (0, Some(Own::File(id, rest)))
                if rest == Path::new("") && self.is_reopened_as_copy(id)? =>
            {
                id
            }
            (0, Some(own)) if let Some(id) = self.open_made_up(&own, flags)? => id,
            // The host's folder stands in, under the name of the guest's.
            (0, Some(Own::Entry(hart, rest))) if rest == Path::new("") && self.branch.is_none() => {
                let (id, thread) =
                    (self.open_on_host(at, &path, flags, mode)?, self.tables.threads.get(hart));
                let name = format!("/proc/{}", thread.map_or(0, |thread| thread.id));
                self.tables.files.get_mut(id).ok_or(libc::EBADF)?.path = bytes_of(name.as_ref());
                id
            }
            (0, _) => self.open_on_host(at, &path, flags, mode)?,
            (waiting, _) => waiting as FileId,
        };
        let file = self.open_file(id)?;
        let awaits_writer =
            file.kind == Kind::Other && file.blocks() && !file.writes() && file.inherited.is_none();
        if awaits_writer && file.reads() && file.path().is_absolute() {
            let handle = self.handle(id)?;
            if handle.metadata()?.file_type().is_fifo() && !has_had_writer(&handle)? {
                return Err(match self.block(Awaited::Peer, None, Restart::IfAsked) {
                    Failure::Blocked(_) => self.block_firmly(Awaited::Peer, None, id.into()),
                    interrupted => (self.release_if_unused(id), interrupted).1,
                });
            }
        }
        if flags & libc::O_NOCTTY == 0 && path.to_bytes().starts_with(b"/dev/pts/") {
            quietly(self.take_terminal(id))?;
        }
        self.refresh_shared(Occasion::Input)?;
        self.add_descriptor(id, 0, closes)
    }

    /// Whether `/dev/fd/N` shares the open file, which is all that can be done for a pipe or a socket.
    fn is_reopened_as_copy(&self, id: FileId) -> Outcome<bool> {
        self.open_file(id).map(|file| !file.is_stored() || file.output_stream().is_some())
    }

    /// The file has no descriptor as yet.
    pub fn open_on_host(&mut self, at: u64, path: &CStr, flags: i32, mode: u64) -> Outcome<FileId> {
        let is_exclusive = flags & O_CREAT != 0 && flags & libc::O_EXCL != 0;
        let changes =
            flags & (libc::O_ACCMODE | O_CREAT | O_TRUNC) != 0 && flags & libc::O_PATH == 0;
        let (is_nameless, is_device) = (flags & O_TMPFILE != 0, is_harmless_device(as_path(path)));
        let intent =
            if changes && !is_nameless && !is_device { Intent::Change } else { Intent::Look };
        let place = self.locate_path(at, path, flags & O_NOFOLLOW == 0 && !is_exclusive, intent)?;
        // Opening never blocks, even on a named pipe, since another guest may be what it waits for.
        let on_host = host_flags(flags) | O_CLOEXEC | O_NONBLOCK | libc::O_NOCTTY;
        let open = || sys::openat(place.at(), &place.path, on_host, mode);
        let opened =
            if flags & (O_CREAT | O_TMPFILE) != 0 { self.with_umask(open) } else { Ok(open()?) };
        let handle = match opened {
            Err(Failure::Errno(libc::ENXIO))
                if flags & O_NONBLOCK == 0 && is_named_pipe(&place) =>
            {
                return Err(self.block(Awaited::Peer, None, Restart::IfAsked));
            }
            opened => opened?,
        };
        let mut file = describe_file(&handle, flags)?;
        // The check is on the file that was opened, so no link or race gets round it.
        require(!exposes_the_debugger(file.path()), libc::EACCES)?;
        if !file.is_stored() && flags & libc::O_PATH == 0 && !is_harmless_device(file.path()) {
            self.require_first_run(&format!("opens {}", file.path().display()))?;
        }
        if flags & (O_NONBLOCK | libc::O_PATH) == 0 && !file.is_stored() {
            sys::fcntl(&handle, libc::F_SETFL, (flags & libc::O_APPEND) as u64)?;
        }
        file.path = place.name.filter(|_| !is_nameless).map_or(file.path, |name| bytes_of(&name));
        let id = self.add_file(handle, file);
        self.stir_all(|wait| wait.on == Awaited::Peer);
        if flags & O_TRUNC != 0 {
            self.refresh_views_of(id, 0..u64::MAX)?;
        }
        Ok(id)
    }

    pub fn access(&mut self, at: At, mode: u64, flags: u64) -> Outcome {
        let place = self.locate(Target::At(at, flags), Intent::Look)?;
        let flags = place.flags() | flags & libc::AT_EACCESS as u64;
        let answer = sys::faccessat2(place.at(), &place.path, mode, flags);
        self.refresh_shared(Occasion::Input)?;
        Ok(answer?)
    }

    pub fn read_link(&mut self, (at, address): At, buffer: u64, size: u64) -> Outcome {
        require(size as i32 > 0, EINVAL)?;
        let path = self.read_path(address)?;
        let target = match self.own_path(at, &path) {
            Some(Own::Link(target)) => bytes_of(&target).0,
            Some(Own::File(id, rest)) if rest == Path::new("") => {
                bytes_of(&self.present_path(id)?).0
            }
            _ => {
                let place = self.locate_path(at, &path, false, Intent::Look)?;
                let mut target = vec![0; crate::linux::kernel::PATH_MAX];
                let length = sys::readlinkat(place.at(), &place.path, &mut target)?;
                target[..length as usize].to_vec()
            }
        };
        let shown = &target[..target.len().min(size as usize)];
        self.write_bytes(buffer, shown).map(|()| shown.len() as u64)
    }

    /// Where an open file is now, which is not where it was opened if it has been renamed.
    fn present_path(&mut self, id: FileId) -> Outcome<PathBuf> {
        let file = self.open_file(id)?;
        if self.branch.is_some() || file.path().starts_with("/proc") {
            return Ok(file.path().to_owned());
        }
        Ok(link_to(&*self.handle(id)?).read_link()?)
    }

    pub fn make_folder(&mut self, at: At, mode: u64) -> Outcome {
        let place = self.locate(Target::At(at, NO_FOLLOW), Intent::Create)?;
        self.with_umask(|| sys::mkdirat(place.at(), &place.path, mode))
    }

    pub fn make_node(&mut self, at: At, mode: u64, device: u64) -> Outcome {
        let place = self.locate(Target::At(at, NO_FOLLOW), Intent::Create)?;
        self.with_umask(|| sys::mknodat(place.at(), &place.path, mode, device))
    }

    pub fn unlink(&mut self, at: At, flags: u64) -> Outcome {
        let place = self.locate(Target::At(at, NO_FOLLOW), Intent::Change)?;
        self.keep_open(&place)?;
        Ok(sys::unlinkat(place.at(), &place.path, flags)?)
    }

    /// A branch opens files again by name, so it does that before a name goes.
    fn keep_open(&mut self, place: &Place) -> Outcome<()> {
        let Some(name) = &place.name else { return Ok(()) };
        let open =
            self.tables.files.keys_where(|file| file.is_stored() && file.path().starts_with(name));
        open.into_iter().try_for_each(|id| self.handle(id as FileId).map(drop))
    }

    pub fn rename(&mut self, old: At, new: At, flags: u64) -> Outcome {
        let old = self.locate(Target::At(old, NO_FOLLOW), Intent::Change)?;
        let new = self.locate(Target::At(new, NO_FOLLOW), Intent::Change)?;
        self.keep_open(&old).and_then(|()| self.keep_open(&new))?;
        sys::renameat2(old.at(), &old.path, new.at(), &new.path, flags)?;
        if let Some((old, new)) = old.name.zip(new.name) {
            for id in self.tables.files.keys_where(|file| file.path().starts_with(&old)) {
                let file = self.tables.files.get_mut(id).ok_or(libc::EBADF)?;
                let rest = file.path().iter().skip(old.iter().count());
                file.path = bytes_of(&new.iter().chain(rest).collect::<PathBuf>());
            }
        }
        Ok(0)
    }

    pub fn link(&mut self, old: At, new: At, flags: u64) -> Outcome {
        let follow = libc::AT_SYMLINK_FOLLOW as u64;
        let old_flags =
            flags & libc::AT_EMPTY_PATH as u64 | if flags & follow == 0 { NO_FOLLOW } else { 0 };
        let old = self.locate(Target::At(old, old_flags), Intent::Change)?;
        let new = self.locate(Target::At(new, NO_FOLLOW), Intent::Create)?;
        Ok(sys::linkat(
            old.at(),
            &old.path,
            new.at(),
            &new.path,
            if old.follows { follow } else { 0 },
        )?)
    }

    pub fn symbolic_link(&mut self, target: u64, at: At) -> Outcome {
        let target = self.read_path(target)?;
        let place = self.locate(Target::At(at, NO_FOLLOW), Intent::Create)?;
        Ok(sys::symlinkat(&target, place.at(), &place.path)?)
    }

    pub fn change_mode(&mut self, target: Target, mode: u64) -> Outcome {
        let place = self.locate(target, Intent::Change)?;
        require(place.follows || !as_path(&place.whole()).is_symlink(), libc::EOPNOTSUPP)?;
        Ok(sys::fchmodat(place.at(), &place.path, mode)?)
    }

    pub fn change_owner(&mut self, target: Target, user: u64, group: u64) -> Outcome {
        let place = self.locate(target, Intent::Change)?;
        Ok(sys::fchownat(place.at(), &place.path, user, group, place.flags())?)
    }

    pub fn set_times(&mut self, target: Target, times: u64) -> Outcome {
        let times = (times != 0).then(|| self.read_fields(times, 8)).transpose()?;
        let times = times.map(|[a, b, c, d]| [a as i64, self.signed(b), c as i64, self.signed(d)]);
        let place = self.locate(target, Intent::Change)?;
        Ok(sys::utimensat(place.at(), &place.path, times.as_ref(), place.flags())?)
    }

    pub fn truncate_path(&mut self, address: u64, length: i64) -> Outcome {
        let place = self.locate(Target::Path(address), Intent::Change)?;
        sys::truncate(&place.whole(), length)?;
        let status = as_path(&place.whole()).metadata()?;
        let object = self.tables.object_for((status.dev(), status.ino()), place.name.as_deref());
        object.map_or(Ok(0), |object| self.refresh(object, length as u64..u64::MAX).map(|()| 0))
    }

    pub fn attribute(
        &mut self,
        target: Target,
        request: Attribute,
        (address, size): (u64, u64),
    ) -> Outcome {
        let changes = matches!(request, Attribute::Set(..) | Attribute::Remove(_));
        let place = self.locate(target, if changes { Intent::Change } else { Intent::Look })?;
        let (path, follows) = (place.whole(), place.follows);
        let mut value = vec![0; size.min(LARGEST_ATTRIBUTE) as usize];
        let mut name_at = |address| self.read_text(address, 256, libc::ERANGE);
        let length = match request {
            Attribute::Get(name) => (if follows { sys::getxattr } else { sys::lgetxattr })(
                &path,
                &name_at(name)?,
                &mut value,
            )?,
            Attribute::List => {
                (if follows { sys::listxattr } else { sys::llistxattr })(&path, &mut value)?
            }
            Attribute::Remove(name) => {
                (if follows { sys::removexattr } else { sys::lremovexattr })(
                    &path,
                    &name_at(name)?,
                )?
            }
            Attribute::Set(name, flags) => {
                require(size <= LARGEST_ATTRIBUTE, libc::E2BIG)?;
                let (name, value) = (name_at(name)?, self.read_bytes(address, size)?);
                (if follows { sys::setxattr } else { sys::lsetxattr })(&path, &name, &value, flags)?
            }
        };
        value.truncate(length as usize);
        self.write_bytes(address, value).map(|()| length)
    }

    pub fn working_folder(&mut self, buffer: u64, size: u64) -> Outcome {
        let id = self.process().folder;
        if self.branch.is_none() {
            require(self.handle(id)?.metadata()?.nlink() > 0, libc::ENOENT)?;
        }
        let text = c_path(&self.present_path(id)?).into_bytes_with_nul();
        require(text.len() as u64 <= size, libc::ERANGE)?;
        self.write_bytes(buffer, &text[..]).map(|()| text.len() as u64)
    }

    /// Only the guest moves. strata stays in its own working folder.
    pub fn change_folder(&mut self, (at, address): At) -> Outcome {
        let path = self.read_path(address)?;
        let id = self.open_on_host(at, &path, libc::O_PATH | O_DIRECTORY, 0)?;
        self.move_to_folder(id)
    }

    pub fn enter_folder(&mut self, fd: u64) -> Outcome {
        match self.file(fd)? {
            OpenFile { kind: Kind::Folder, .. } => self.move_to_folder(self.file_id(fd)?),
            _ => fail(libc::ENOTDIR),
        }
    }

    fn move_to_folder(&mut self, id: FileId) -> Outcome {
        let may_search = sys::faccessat2(Some(&*self.handle(id)?), c".", libc::X_OK as u64, 0);
        let left = match may_search {
            Ok(_) => std::mem::replace(&mut self.process_mut().folder, id),
            Err(_) => id,
        };
        self.release_if_unused(left);
        Ok(may_search?)
    }
}

fn is_named_pipe(place: &Place) -> bool {
    as_path(&place.whole()).metadata().is_ok_and(|status| status.file_type().is_fifo())
}
