//! Locks on files. They are the host's, so they hold against every other process.

use super::handles::c_path;
use crate::host::{link_to, sys};
use crate::linux::errno::{Failure, Outcome, require};
use crate::linux::kernel::{Kernel, field};
use crate::linux::memory::Occasion;
use crate::linux::tables::Awaited;
use crate::linux::tasks::Restart;
use libc::{EAGAIN, EBADF, F_RDLCK, F_UNLCK, F_WRLCK, O_CLOEXEC};
use std::fs::File;
use std::sync::Arc;

/// The places of `l_whence`, `l_start` and `l_pid` in a `struct flock`.
const WHENCE: usize = 2;
const START: usize = 8;
const PID: usize = 24;

impl Kernel<'_, '_> {
    /// Whether locks are only pretended, since the files are a branch's own.
    fn locks_nothing(&mut self) -> bool {
        self.branch.is_some()
    }

    /// Acts on the host's answer to a request for a lock.
    fn after_locking(&mut self, answer: std::io::Result<u64>, waits: bool) -> Outcome {
        match answer.map_err(Failure::from) {
            Err(Failure::Errno(EAGAIN)) if waits => {
                Err(self.block(Awaited::Lock, None, Restart::IfAsked))
            }
            Err(failure) => Err(failure),
            Ok(_) => {
                self.stir_all(|wait| wait.on == Awaited::Lock);
                self.refresh_shared(Occasion::Lock).map(|()| 0)
            }
        }
    }

    /// `flock`.
    pub fn lock_whole(&mut self, fd: u64, operation: u64) -> Outcome {
        let (handle, at_once) = (self.handle_of(fd)?, libc::LOCK_NB as u64);
        let answer =
            if self.locks_nothing() { Ok(0) } else { sys::flock(&handle, operation | at_once) };
        self.after_locking(answer, operation & at_once == 0)
    }

    /// The commands of `fcntl` for locks. They come in threes: to test, to take, and to wait.
    pub fn lock_range(&mut self, fd: u64, command: i32, address: u64) -> Outcome {
        let first =
            [libc::F_OFD_GETLK, 12, 5].into_iter().find(|&first| first <= command).unwrap_or(5);
        let (takes, waits, is_of_process) =
            (command > first, command == first + 2, first != libc::F_OFD_GETLK);
        let mut range = [0; 32];
        range.copy_from_slice(&self.read_bytes(address, 32)?);
        let (file, kind) = (self.file(fd)?, field(&range, 0, 2) as i32);
        require(
            !takes || (kind != F_RDLCK || file.reads()) && (kind != F_WRLCK || file.writes()),
            EBADF,
        )?;
        let mut owner = self.handle_of(fd)?;
        if self.locks_nothing() {
            return if takes { Ok(0) } else { self.write_fields(address, 2, &[F_UNLCK as u64]) };
        } else if is_of_process {
            range[PID..].fill(0);
            if field(&range, WHENCE as u64, 2) == libc::SEEK_CUR as u64 {
                let offset = sys::lseek(&owner, 0, libc::SEEK_CUR as u64)?;
                let start = field(&range, START as u64, 8).wrapping_add(offset);
                range[START..][..8].copy_from_slice(&start.to_le_bytes());
                range[WHENCE] = libc::SEEK_SET as u8;
            }
            owner = self.lock_holder(fd, &owner)?;
        }
        let answer = sys::lock(&owner, takes, &mut range);
        if takes {
            return self.after_locking(answer, waits);
        }
        answer?;
        self.refresh_shared(Occasion::Lock)?;
        if field(&range, 0, 2) == F_UNLCK as u64 {
            return self.write_fields(address, 2, &[F_UNLCK as u64]);
        }
        // The host names no process for a lock of an open file, which a guest's is.
        let (pid, identity) = (self.pid(), self.file(fd)?.identity);
        let other = self.world().locks.keys().filter(|key| key.0 != pid && key.1 == identity).min();
        if let Some((holder, _)) = other.filter(|_| field(&range, PID as u64, 4) as i32 == -1) {
            range[PID..][..4].copy_from_slice(&holder.to_le_bytes());
        }
        self.write_bytes(address, range).map(|()| 0)
    }

    /// The open file that holds this process's locks on a file.
    fn lock_holder(&mut self, fd: u64, handle: &File) -> Outcome<Arc<File>> {
        let (file, path) = (self.file(fd)?, c_path(&link_to(handle)));
        let (key, mode) = ((self.pid(), file.identity), file.flags as i32 & libc::O_ACCMODE);
        if let Some(holder) = self.world().locks.get(&key) {
            return Ok(holder.clone());
        }
        // A later lock may need either mode, whatever this descriptor has.
        let open = |mode: i32| sys::openat(None, &path, mode | O_CLOEXEC | libc::O_NONBLOCK, 0);
        let holder =
            Arc::new(open(libc::O_RDWR).or_else(|_| open(mode)).or_else(|_| handle.try_clone())?);
        self.world().locks.insert(key, holder.clone());
        Ok(holder)
    }
}
