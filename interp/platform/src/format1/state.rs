//! The state of a process, as format 1 stores it.

use super::{descriptors, mappings, signals, time};
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use strata_machine::wire::Bytes;

/// It is copied at every system call and checkpoint, so its large parts are shared.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Process {
    pub identity: Arc<Identity>,
    pub space: mappings::AddressSpace,
    pub files: Arc<descriptors::Descriptors>,
    pub signals: signals::Signals,
    pub timers: time::Timers,
}

/// What never changes about a process.
#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    pub pid: u32,
    pub user: u32,
    pub group: u32,
    pub executable: Bytes,
    pub command_line: Bytes,
    sysroot: Option<Bytes>,
    pub embedded_abi: bool,
    /// Where a called function returns to.
    pub return_address: Option<u64>,
    /// The addresses that stand for undefined symbols.
    pub missing: Vec<(u64, String)>,
}

/// A file that was open on the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FileHandle {
    id: u64,
    path: Bytes,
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
