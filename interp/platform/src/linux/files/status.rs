//! What `stat`, `statfs` and `getdents64` say about files.

use super::places::{At, Intent, Target};
use crate::host::sys::{self, Record};
use crate::linux::errno::Outcome;
use crate::linux::kernel::{Kernel, field, pack};
use crate::linux::memory::Occasion;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::symlink;
use strata_machine::Use;
use tempfile::TempDir;

const BASIC_STATS: u64 = libc::STATX_BASIC_STATS as u64;
const MOST_LISTED: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub(super) enum EntryKind {
    File,
    Folder,
    Link,
}

impl From<std::fs::FileType> for EntryKind {
    fn from(kind: std::fs::FileType) -> Self {
        match kind.is_dir() {
            true => Self::Folder,
            false if kind.is_symlink() => Self::Link,
            false => Self::File,
        }
    }
}

/// A folder with empty entries of these names, for the host to list.
pub(super) fn made_up_folder(
    entries: impl Iterator<Item = (OsString, EntryKind)>,
) -> io::Result<TempDir> {
    let folder = TempDir::with_prefix("strata-listing-")?;
    for (name, kind) in entries {
        let path = folder.path().join(name);
        match kind {
            EntryKind::File => File::create(path).map(drop),
            EntryKind::Folder => std::fs::create_dir(path),
            EntryKind::Link => symlink(".", path),
        }?;
    }
    Ok(folder)
}

/// RISC-V's `struct stat`, from a `struct statx`, which is the same everywhere.
pub(in crate::linux) fn stat_of(statx: &Record) -> [u64; 16] {
    let at = |offset, size| field(statx, offset, size);
    let device = |offset| {
        let (major, minor) = (at(offset, 4), at(offset + 4, 4));
        (major & 0xfff) << 8 | (major & !0xfff) << 32 | minor & 0xff | (minor & !0xff) << 12
    };
    let [block_size, links, user, group] = [4, 16, 20, 24].map(|offset| at(offset, 4));
    let [inode, size, blocks] = [32, 40, 48].map(|offset| at(offset, 8));
    let [owner, mode] = [user | group << 32, at(28, 2) | links << 32];
    let mut fields = [0; 16];
    fields[..9].copy_from_slice(&[
        device(136),
        inode,
        mode,
        owner,
        device(128),
        0,
        size,
        block_size,
        blocks,
    ]);
    // Those of access, modification and change.
    let times = [64, 112, 96].map(|offset| [at(offset, 8), at(offset + 8, 4)]);
    fields[9..15].copy_from_slice(times.as_flattened());
    fields
}

impl Kernel<'_, '_> {
    fn status_of_descriptor(&mut self, fd: u64, mask: u64) -> Outcome<Record> {
        let mut status = [0; _];
        sys::statx(
            Some(&*self.handle_of(fd)?),
            c"",
            libc::AT_EMPTY_PATH as u64,
            mask,
            &mut status,
        )?;
        Ok(status)
    }

    fn status(&mut self, (at, path): At, flags: u64, mask: u64) -> Outcome<Record> {
        let may_mean_descriptor =
            flags & libc::AT_EMPTY_PATH as u64 != 0 && at as i32 != libc::AT_FDCWD;
        if may_mean_descriptor && (path == 0 || self.read_fields(path, 1)? == [0]) {
            return self.status_of_descriptor(at, mask);
        }
        let (place, mut status) =
            (self.locate(Target::At((at, path), flags), Intent::Look)?, [0; _]);
        let flags = place.flags() | libc::AT_NO_AUTOMOUNT as u64;
        let answer = sys::statx(place.at(), &place.path, flags, mask, &mut status);
        self.refresh_shared(Occasion::Input)?;
        Ok(answer.map(|_| status)?)
    }

    pub fn stat(&mut self, fd: u64, address: u64) -> Outcome {
        let status = self.status_of_descriptor(fd, BASIC_STATS)?;
        self.write_fields(address, 8, &stat_of(&status))
    }

    pub fn stat_at(&mut self, at: At, flags: u64, address: u64) -> Outcome {
        let status = self.status(at, flags, BASIC_STATS)?;
        self.write_fields(address, 8, &stat_of(&status))
    }

    pub fn statx(&mut self, at: At, flags: u64, mask: u64, address: u64) -> Outcome {
        let status = self.status(at, flags, mask)?;
        self.write_bytes(address, status).map(|()| 0)
    }

    /// RV32 passes the structure's size before its address.
    pub fn file_system(&mut self, target: Target, [address, rv32_address]: [u64; 2]) -> Outcome {
        let (place, mut status) = (self.locate(target, Intent::Look)?, [0; 15]);
        sys::fstatfs(
            &sys::openat(place.at(), &place.path, libc::O_PATH | libc::O_CLOEXEC, 0)?,
            &mut status,
        )?;
        if self.xlen() == 64 {
            return self.write_fields(address, 8, &status);
        }
        let sizes = [4, 4, 8, 8, 8, 8, 8, 8, 4, 4, 4, 4, 4, 4, 4];
        self.write_bytes(rv32_address, pack(status.into_iter().zip(sizes))).map(|()| 0)
    }

    pub fn list_folder(&mut self, fd: u64, address: u64, size: u64) -> Outcome {
        let (id, name) = (self.file_id(fd)?, self.file(fd)?.path().to_owned());
        let is_at_start = self.tables.offsets.get(id).is_none_or(|offset| *offset == 0);
        let world = self.world();
        if let Some(overlay) =
            world.overlay.as_ref().filter(|it| is_at_start && it.changes_folder(&name))
        {
            let listing = made_up_folder(
                overlay.list(&name)?.into_iter().map(|(name, it)| (name, it.into())),
            )?;
            world.files.insert(id, File::open(listing.path())?.into());
            world.listings.insert(id, listing);
        }
        let (handle, size) = (self.handle(id)?, u64::from(size as u32).min(MOST_LISTED));
        self.require_usable(address, size.min(1), Use::Write)?;
        let mut entries = vec![0; self.usable(address, size, Use::Write)? as usize];
        let length = sys::getdents(&handle, &mut entries)?;
        entries.truncate(length as usize);
        self.note_offset(id, sys::lseek(&handle, 0, libc::SEEK_CUR as u64)?);
        self.write_bytes(address, entries).map(|()| length)
    }
}
