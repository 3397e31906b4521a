//! GDB's File-I/O: the system calls that a stub asks its debugger to make, as for semihosting.
//!
//! The target gets the console, the clock, and the files below one folder. It can run no command.

use super::{Client, Result};
use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The most bytes that one call moves, or that a path has.
const LONGEST_TRANSFER: u64 = 1 << 20;
const FIRST_FILE: u64 = 3;
const MOST_FILES: u64 = 256;

const EPERM: u32 = 1;
const EBADF: u32 = 9;
const EACCES: u32 = 13;
const EFAULT: u32 = 14;
const EINVAL: u32 = 22;
const EMFILE: u32 = 24;
const EUNKNOWN: u32 = 9999;

/// By descriptor.
pub(super) type Files = BTreeMap<u64, File>;

/// The protocol's error numbers are Linux's, as far as it has them.
struct Errno(u32);

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        Self(error.raw_os_error().filter(|&number| number <= 30).map_or(EUNKNOWN, |it| it as u32))
    }
}

type Outcome<T = u64> = std::result::Result<T, Errno>;

impl Client {
    /// Makes the call `NAME,ARGUMENT...` and answers it, which lets the target run on.
    pub(super) fn serve_file_io(&mut self, request: &[u8]) -> Result<()> {
        let request = String::from_utf8_lossy(request);
        let mut fields = request.split([',', '/']);
        let name = fields.next().unwrap_or_default();
        let number = |digits| i128::from_str_radix(digits, 16).ok().map(|number| number as u64);
        let arguments: Option<Vec<_>> = fields.map(number).collect();
        let reply = match arguments.ok_or(Errno(EINVAL)).and_then(|it| self.call(name, &it)) {
            Ok(result) => format!("F{result:x}"),
            Err(Errno(number)) => format!("F-1,{number:x}"),
        };
        self.link.send(reply.as_bytes())
    }

    fn call(&mut self, name: &str, arguments: &[u64]) -> Outcome {
        Ok(match (name, arguments) {
            ("write", &[1 | 2, address, length]) => {
                let bytes = self.bytes_at(address, length)?;
                self.link.listener.iter_mut().for_each(|listener| listener(&bytes));
                bytes.len() as u64
            }
            ("write", &[descriptor, address, length]) => {
                let bytes = self.bytes_at(address, length)?;
                self.file(descriptor)?.write(&bytes)? as u64
            }
            // Standard input is the debugger's own.
            ("read", [0, _, _]) => 0,
            ("read", &[descriptor, address, length]) => {
                let mut bytes = Vec::new();
                self.file(descriptor)?
                    .take(length.min(LONGEST_TRANSFER))
                    .read_to_end(&mut bytes)?;
                self.give(address, &bytes)?;
                bytes.len() as u64
            }
            ("open", &[address, length, flags, _]) => {
                let unused = (FIRST_FILE..MOST_FILES).find(|it| !self.files.contains_key(it));
                let descriptor = unused.ok_or(Errno(EMFILE))?;
                let file = opener(flags).open(self.path_at(address, length)?)?;
                self.files.insert(descriptor, file);
                descriptor
            }
            ("close", [..FIRST_FILE]) => 0,
            ("close", [descriptor]) => {
                self.files.remove(descriptor).map(|_| 0).ok_or(Errno(EBADF))?
            }
            ("lseek", &[descriptor, offset, whence]) => {
                self.file(descriptor)?.seek(match whence {
                    0 => SeekFrom::Start(offset),
                    1 => SeekFrom::Current(offset as i64),
                    _ => SeekFrom::End(offset as i64),
                })?
            }
            ("isatty", &[descriptor]) => (descriptor < FIRST_FILE).into(),
            ("fstat", &[..FIRST_FILE, address]) => self.give(address, &status(0o20666, 0))?,
            ("fstat", &[descriptor, address]) => {
                let size = self.file(descriptor)?.metadata()?.len();
                self.give(address, &status(0o100666, size))?
            }
            ("unlink", &[address, length]) => {
                std::fs::remove_file(self.path_at(address, length)?).map(|()| 0)?
            }
            ("rename", &[from, from_length, to, to_length]) => {
                std::fs::rename(self.path_at(from, from_length)?, self.path_at(to, to_length)?)?;
                0
            }
            ("gettimeofday", &[address, _]) => {
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                let (seconds, micros) = (now.as_secs() as u32, u64::from(now.subsec_micros()));
                self.give(address, &[&seconds.to_be_bytes()[..], &micros.to_be_bytes()].concat())?
            }
            _ => return Err(Errno(EPERM)),
        })
    }

    fn file(&mut self, descriptor: u64) -> Outcome<&mut File> {
        self.files.get_mut(&descriptor).ok_or(Errno(EBADF))
    }

    fn bytes_at(&mut self, address: u64, length: u64) -> Outcome<Vec<u8>> {
        self.read_memory(address, length.min(LONGEST_TRANSFER) as usize).map_err(|_| Errno(EFAULT))
    }

    fn give(&mut self, address: u64, bytes: &[u8]) -> Outcome {
        self.write_memory(address, bytes).map(|()| 0).map_err(|_| Errno(EFAULT))
    }

    fn path_at(&mut self, address: u64, length: u64) -> Outcome<PathBuf> {
        let bytes = self.bytes_at(address, length)?;
        let path = str::from_utf8(&bytes).map_err(|_| Errno(EINVAL))?.trim_end_matches('\0');
        confined(Path::new(path), self.shared_folder.as_ref().ok_or(Errno(EACCES))?)
    }
}

/// The path, if it lies below `folder` once its links have been followed.
fn confined(path: &Path, folder: &Path) -> Outcome<PathBuf> {
    let path = folder.join(path);
    let real = match (path.is_symlink(), path.parent(), path.file_name()) {
        (false, Some(parent), Some(name)) => parent.canonicalize()?.join(name),
        _ => path.canonicalize()?,
    };
    real.starts_with(folder.canonicalize()?).then_some(path).ok_or(Errno(EACCES))
}

fn opener(flags: u64) -> OpenOptions {
    let has = |flag: u64| flags & flag != 0;
    let mut options = OpenOptions::new();
    options.read(!has(1)).write(has(3)).append(has(8));
    options.create(has(0x200)).truncate(has(0x400)).create_new(has(0x800));
    options
}

/// The protocol's `struct stat`.
fn status(mode: u32, size: u64) -> [u8; 64] {
    let mut bytes = [0; 64];
    bytes[8..12].copy_from_slice(&mode.to_be_bytes());
    bytes[28..36].copy_from_slice(&size.to_be_bytes());
    bytes
}

#[test]
fn a_target_reaches_only_the_shared_folder() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let is_allowed = |path: &str| confined(Path::new(path), &folder).is_ok();
    assert!(["lib.rs", "new.txt", "client/../lib.rs"].into_iter().all(is_allowed));
    assert!(!["../Cargo.toml", "..", "client/../../new.txt", "/"].into_iter().any(is_allowed));
}
