//! From a guest's path to the host's: through the sysroot, `/proc/self` and a branch's overlay.

use super::handles::c_path;
use super::procfs::Own;
use crate::host::link_to;
use crate::linux::errno::{Outcome, require};
use crate::linux::kernel::Kernel;
use crate::linux::tables::{FileId, Kind, OpenFile, System, path_of};
use crate::sysroot::redirect;
use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, ENOENT};
use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A folder's descriptor, and the address of a path that is relative to it.
pub(in crate::linux) type At = (u64, u64);

/// How a call names its file.
#[derive(Clone, Copy)]
pub(in crate::linux) enum Target {
    Descriptor(u64),
    Path(u64),
    /// With the call's `AT_` flags.
    At(At, u64),
}

impl Target {
    /// A path whose last link is not followed.
    pub fn link(path: u64) -> Self {
        Self::At((AT_FDCWD as u64, path), AT_SYMLINK_NOFOLLOW as u64)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::linux) enum Intent {
    Look,
    Change,
    /// The call fails if the name is taken.
    Create,
}

/// A path as the host is to be given it.
pub(in crate::linux) struct Place {
    folder: Option<Arc<File>>,
    pub path: CString,
    /// Whether a link at its end is followed.
    pub follows: bool,
    /// On a branch, the file's name in the overlay.
    pub name: Option<PathBuf>,
}

impl Place {
    fn absolute(path: &Path, follows: bool) -> Self {
        Self { folder: None, path: c_path(path), follows, name: None }
    }

    pub fn at(&self) -> Option<&File> {
        self.folder.as_deref()
    }

    pub fn flags(&self) -> u64 {
        if self.follows { 0 } else { AT_SYMLINK_NOFOLLOW as u64 }
    }

    /// For a call that takes no folder. It is good for as long as this place is kept.
    pub fn whole(&self) -> CString {
        self.at()
            .map_or(self.path.clone(), |folder| c_path(&link_to(folder).join(as_path(&self.path))))
    }
}

pub(super) fn as_path(text: &CStr) -> &Path {
    Path::new(OsStr::from_bytes(text.to_bytes()))
}

/// Whether the first run can give a path to the host as it is: it is sure to be neither the kernel's
/// own nor the sysroot's.
pub(in crate::linux) fn is_plain_path(system: &System, folder: &OpenFile, path: &CStr) -> bool {
    match path.to_bytes() {
        [] => false,
        [b'/', rest @ ..] => {
            let tops: [&[u8]; 5] = [b"proc", b"dev", b"sys", b"/", b"."];
            system.sysroot.is_none() && !tops.iter().any(|top| rest.starts_with(top))
        }
        _ => !may_lead_to_kernels(folder, path),
    }
}

/// Whether a relative path may end among the files that the kernel makes up.
fn may_lead_to_kernels(folder: &OpenFile, path: &CStr) -> bool {
    let is_under = |path: &Path, tops: &[&str]| tops.iter().any(|top| path.starts_with(top));
    match &folder.path.0[..] {
        b"/" => is_under(
            as_path(path).strip_prefix(".").unwrap_or(as_path(path)),
            &["proc", "dev", "sys"],
        ),
        b"/dev" => true,
        [b'/', b'p' | b's', ..] => is_under(folder.path(), &["/proc", "/sys"]),
        _ => false,
    }
}

impl Kernel<'_, '_> {
    fn folder_of(&self, at: u64) -> Outcome<FileId> {
        if at as i32 == AT_FDCWD { Ok(self.process().folder) } else { self.file_id(at) }
    }

    pub fn locate(&mut self, target: Target, intent: Intent) -> Outcome<Place> {
        let ((at, address), flags) = match target {
            Target::Descriptor(fd) => return self.locate_file(self.file_id(fd)?, intent),
            Target::Path(address) => ((AT_FDCWD as u64, address), 0),
            Target::At(at, flags) => (at, flags as i32),
        };
        let may_be_empty = flags & AT_EMPTY_PATH != 0;
        let path = if may_be_empty && address == 0 {
            CString::default()
        } else {
            self.read_path(address)?
        };
        if may_be_empty && path.is_empty() {
            return self.locate_file(self.folder_of(at)?, intent);
        }
        self.locate_path(at, &path, flags & AT_SYMLINK_NOFOLLOW == 0, intent)
    }

    fn locate_file(&mut self, id: FileId, intent: Intent) -> Outcome<Place> {
        let file = self.open_file(id)?;
        if intent != Intent::Look {
            // The debugger's own streams are not the guest's to change, nor a device a branch's.
            require(
                !self.is_console(file) && (file.is_stored() || self.branch.is_none()),
                libc::EPERM,
            )?;
            if self.branch.is_some() && !file.writes() {
                return self.locate_path(AT_FDCWD as u64, &c_path(file.path()), true, intent);
            }
        }
        Ok(Place::absolute(&link_to(&*self.handle(id)?), true))
    }

    /// The absolute path that the guest means, if it is one of the kernel's own.
    pub fn own_path(&self, at: u64, path: &CStr) -> Option<Own> {
        self.classify(as_path(self.made_absolute(at, path).as_deref().unwrap_or(path)))
    }

    /// A relative path that may be one of the kernel's own, whose folders on the host only stand in.
    fn made_absolute(&self, at: u64, path: &CStr) -> Option<CString> {
        let is_relative = path.to_bytes().first().is_some_and(|&first| first != b'/');
        let folder = self.open_file(is_relative.then(|| self.folder_of(at))?.ok()?).ok()?;
        (matches!(folder.kind, Kind::Folder) && may_lead_to_kernels(folder, path))
            .then(|| c_path(&folder.path().join(as_path(path))))
    }

    pub fn locate_path(
        &mut self,
        at: u64,
        text: &CStr,
        follows: bool,
        intent: Intent,
    ) -> Outcome<Place> {
        require(!text.is_empty(), ENOENT)?;
        self.require_host()?;
        let absolute = self.made_absolute(at, text);
        let text = absolute.as_deref().unwrap_or(text);
        let mut path = match self.classify(as_path(text)) {
            Some(Own::File(id, rest)) if rest == Path::new("") && follows => {
                return self.locate_file(id, intent);
            }
            Some(Own::File(id, rest)) if self.branch.is_some() && follows => {
                self.open_file(id)?.path().join(rest)
            }
            Some(Own::File(id, rest)) if rest == Path::new("") => link_to(&*self.handle(id)?),
            Some(Own::File(id, rest)) => link_to(&*self.handle(id)?).join(rest),
            Some(Own::Link(target)) if follows => target,
            Some(Own::Link(_)) => "/proc/self/exe".into(),
            Some(Own::Entry(_, rest)) => Path::new("/proc/self").join(rest),
            Some(Own::Missing) => return Err(ENOENT.into()),
            Some(Own::Machine(_)) | None if as_path(text).is_absolute() => {
                let sysroot = self.system().sysroot.as_ref().filter(|_| intent == Intent::Look);
                redirect(sysroot.map(path_of), as_path(text))
            }
            _ if self.branch.is_none() => {
                let folder = Some(self.handle(self.folder_of(at)?)?);
                return Ok(Place { folder, path: text.to_owned(), follows, name: None });
            }
            _ => {
                let folder = self.open_file(self.folder_of(at)?)?;
                require(folder.kind == Kind::Folder, libc::ENOTDIR)?;
                folder.path().join(as_path(text))
            }
        };
        let (tables, world) = (&*self.tables, self.worlds.of(self.branch));
        let Some(overlay) = &mut world.overlay else { return Ok(Place::absolute(&path, follows)) };
        let name = overlay.resolve(&path, follows)?;
        path = overlay.locate(&name);
        let is_taken = intent == Intent::Create && path.symlink_metadata().is_ok();
        require(!is_taken, libc::EEXIST)?;
        if intent != Intent::Look && path == name {
            path = overlay.claim(&name)?;
            // Those who have it open must see the copy from now on.
            let is_it = |id: FileId| {
                tables.files.get(id).is_some_and(|file| file.path() == name && file.is_stored())
            };
            world.files.retain(|id, _| !is_it(*id));
        }
        Ok(Place { name: Some(name), ..Place::absolute(&path, follows) })
    }
}
