//! The files of a branch of history: its own changes, over the host's files.
//!
//! A name that the branch changes gets a slot in a temporary folder, which starts as a copy of what
//! the host has there. The change is then made to the slot, so a slot that is empty is a file that
//! has been removed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};
use tempfile::TempDir;

const MOST_LINKS: u32 = 40;
/// A folder is copied only to be renamed, removed or given a mode, and only up to this many files.
const MOST_COPIED: u32 = 1000;

#[derive(Default)]
pub(super) struct Overlay {
    folder: Option<TempDir>,
    slots: BTreeMap<PathBuf, PathBuf>,
    made: u64,
}

impl Overlay {
    /// An overlay that starts as this one stands now.
    pub fn copy(&self) -> io::Result<Self> {
        let mut copy = Self::default();
        for name in self.slots.keys() {
            let slot = copy.new_slot()?;
            self.copy_tree(name, &slot, &mut u32::MAX.clone())?;
            copy.slots.insert(name.clone(), slot);
        }
        Ok(copy)
    }

    /// Where the file with this [resolved](Self::resolve) name is.
    pub fn locate(&self, name: &Path) -> PathBuf {
        let in_slot = |owner: &Path| {
            let (slot, rest) = (self.slots.get(owner)?, name.strip_prefix(owner).ok()?);
            Some(if rest == Path::new("") { slot.clone() } else { slot.join(rest) })
        };
        name.ancestors().find_map(in_slot).unwrap_or_else(|| name.to_owned())
    }

    /// An absolute path without links or dots. A link at the end stays unless it is `followed`.
    pub fn resolve(&self, path: &Path, followed: bool) -> io::Result<PathBuf> {
        let (mut name, mut rest, mut links) = (PathBuf::from("/"), path.to_owned(), 0);
        loop {
            let mut components = rest.components();
            let Some(first) = components.next() else { return Ok(name) };
            let mut after = components.as_path().to_owned();
            match first {
                Component::RootDir => name = "/".into(),
                Component::ParentDir => _ = name.pop(),
                Component::CurDir | Component::Prefix(_) => {}
                Component::Normal(part) => {
                    name.push(part);
                    let (is_last, place) = (after == Path::new(""), self.locate(&name));
                    if let Some(target) = place.read_link().ok().filter(|_| followed || !is_last) {
                        links += 1;
                        if links > MOST_LINKS {
                            return Err(io::Error::from_raw_os_error(libc::ELOOP));
                        }
                        name.pop();
                        after = target.join(after);
                    } else if !is_last && !place.metadata()?.is_dir() {
                        return Err(io::Error::from_raw_os_error(libc::ENOTDIR));
                    }
                }
            }
            rest = after;
        }
    }

    /// Where a change to this name is to be made.
    pub fn claim(&mut self, name: &Path) -> io::Result<PathBuf> {
        if self.locate(name) == name {
            let slot = self.new_slot()?;
            self.copy_tree(name, &slot, &mut MOST_COPIED.clone())?;
            self.slots.retain(|other, _| !other.starts_with(name));
            self.slots.insert(name.to_owned(), slot);
        }
        Ok(self.locate(name))
    }

    /// Gives a name to a copy of a file that has none.
    pub fn adopt(&mut self, name: &Path, contents: &Path) -> io::Result<()> {
        let slot = self.new_slot()?;
        fs::copy(contents, &slot)?;
        self.slots.insert(name.to_owned(), slot);
        Ok(())
    }

    pub fn changes_folder(&self, name: &Path) -> bool {
        self.slots.keys().any(|other| other.parent() == Some(name))
    }

    /// The entries of a folder, each with its type.
    pub fn list(&self, name: &Path) -> io::Result<BTreeMap<OsString, fs::FileType>> {
        let on_host = self.locate(name).read_dir()?.flatten().map(|entry| entry.file_name());
        let own = self.slots.keys().filter(|other| other.parent() == Some(name));
        let entries = on_host.chain(own.filter_map(|other| Some(other.file_name()?.to_owned())));
        let with_type = |entry: OsString| {
            let kind = self.locate(&name.join(&entry)).symlink_metadata().ok()?.file_type();
            Some((entry, kind))
        };
        Ok(entries.filter_map(with_type).collect())
    }

    fn new_slot(&mut self) -> io::Result<PathBuf> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            None => self.folder.insert(TempDir::with_prefix("strata-branch-")?),
        };
        self.made += 1;
        Ok(folder.path().join(self.made.to_string()))
    }

    /// A device or a named pipe becomes an empty file, so that nothing that is written leaves.
    fn copy_tree(&self, name: &Path, slot: &Path, allowance: &mut u32) -> io::Result<()> {
        *allowance = allowance.checked_sub(1).ok_or(io::Error::from_raw_os_error(libc::EROFS))?;
        let place = self.locate(name);
        let Ok(status) = place.symlink_metadata() else { return Ok(()) };
        if status.is_symlink() {
            std::os::unix::fs::symlink(place.read_link()?, slot)
        } else if status.is_dir() {
            fs::create_dir(slot)?;
            let mut entries = self.list(name)?.into_keys();
            entries.try_for_each(|it| self.copy_tree(&name.join(&it), &slot.join(&it), allowance))
        } else if status.is_file() {
            fs::copy(place, slot).map(drop)
        } else {
            fs::write(slot, "")
        }
    }
}
