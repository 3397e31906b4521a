//! What a client asks about a Linux process: its program, its libraries and its system calls.

use super::stub::{Stub, copy_part, supports};
use gdbstub::common::{Endianness, Pid};
use gdbstub::target::ext::auxv::Auxv;
use gdbstub::target::ext::catch_syscalls::{CatchSyscalls, SyscallNumbers};
use gdbstub::target::ext::exec_file::ExecFile;
use gdbstub::target::ext::host_io::*;
use gdbstub::target::ext::process_info::{ProcessInfo, ProcessInfoResponse};
use gdbstub::target::{TargetError, TargetResult};
use std::convert::Infallible;

/// How many files a client may have open.
const MOST_OPEN: u32 = 4096;

impl Auxv for Stub<'_> {
    fn get_auxv(&self, offset: u64, length: usize, out: &mut [u8]) -> TargetResult<usize, Self> {
        let process = self.debuggee.process().ok_or(TargetError::NonFatal)?;
        Ok(copy_part(&process.auxiliary_vector, offset, length, out))
    }
}

impl ExecFile for Stub<'_> {
    fn get_exec_file(
        &self,
        _: Option<Pid>,
        offset: u64,
        length: usize,
        out: &mut [u8],
    ) -> TargetResult<usize, Self> {
        let process = self.debuggee.process().ok_or(TargetError::NonFatal)?;
        Ok(copy_part(process.executable.as_bytes(), offset, length, out))
    }
}

/// LLDB learns from this that there is a dynamic loader to ask about libraries.
impl ProcessInfo for Stub<'_> {
    fn process_info(&self, write: &mut dyn FnMut(&ProcessInfoResponse)) -> Result<(), Infallible> {
        let bits = self.debuggee.registers()[0].bits;
        write(&ProcessInfoResponse::Pid(Pid::MIN));
        write(&ProcessInfoResponse::Triple(&format!("riscv{bits}-unknown-linux-gnu")));
        write(&ProcessInfoResponse::Endianness(Endianness::Little));
        write(&ProcessInfoResponse::PointerSize(bits as usize / 8));
        Ok(())
    }
}

impl CatchSyscalls for Stub<'_> {
    fn enable_catch_syscalls(
        &mut self,
        numbers: Option<SyscallNumbers<'_, u64>>,
    ) -> TargetResult<(), Self> {
        self.interests.system_calls = Some(numbers.into_iter().flatten().collect());
        Ok(())
    }

    fn disable_catch_syscalls(&mut self) -> TargetResult<(), Self> {
        self.interests.system_calls = None;
        Ok(())
    }
}

impl HostIo for Stub<'_> {
    supports! {
        support_open: HostIoOpenOps<'_, Self>,
        support_close: HostIoCloseOps<'_, Self>,
        support_pread: HostIoPreadOps<'_, Self>,
        support_fstat: HostIoFstatOps<'_, Self>,
    }
}

impl Stub<'_> {
    fn contents(&self, descriptor: u32) -> HostIoResult<&[u8], Self> {
        let file = self.files.get(&descriptor);
        file.map(|file| &***file).ok_or(HostIoError::Errno(HostIoErrno::EBADF))
    }
}

impl HostIoOpen for Stub<'_> {
    fn open(
        &mut self,
        path: &[u8],
        flags: HostIoOpenFlags,
        _: HostIoOpenMode,
    ) -> HostIoResult<u32, Self> {
        if flags.bits() != 0 {
            return Err(HostIoError::Errno(HostIoErrno::EROFS));
        }
        let file = self.debuggee.file(&String::from_utf8_lossy(path));
        let file = file.ok_or(HostIoError::Errno(HostIoErrno::ENOENT))?;
        let unused = (1..=MOST_OPEN).find(|descriptor| !self.files.contains_key(descriptor));
        let descriptor = unused.ok_or(HostIoError::Errno(HostIoErrno::EMFILE))?;
        self.files.insert(descriptor, file);
        Ok(descriptor)
    }
}

impl HostIoClose for Stub<'_> {
    fn close(&mut self, descriptor: u32) -> HostIoResult<(), Self> {
        self.files.remove(&descriptor).map(drop).ok_or(HostIoError::Errno(HostIoErrno::EBADF))
    }
}

impl HostIoPread for Stub<'_> {
    fn pread(
        &mut self,
        descriptor: u32,
        length: usize,
        offset: u64,
        out: &mut [u8],
    ) -> HostIoResult<usize, Self> {
        Ok(copy_part(self.contents(descriptor)?, offset, length, out))
    }
}

impl HostIoFstat for Stub<'_> {
    fn fstat(&mut self, descriptor: u32) -> HostIoResult<HostIoStat, Self> {
        let size = self.contents(descriptor)?.len() as u64;
        Ok(HostIoStat {
            st_dev: 0,
            st_ino: descriptor,
            st_mode: HostIoOpenMode::S_IFREG | HostIoOpenMode::S_IRUSR,
            st_nlink: 1,
            st_uid: 0,
            st_gid: 0,
            st_rdev: 0,
            st_size: size,
            st_blksize: 4096,
            st_blocks: size.div_ceil(512),
            st_atime: 0,
            st_mtime: 0,
            st_ctime: 0,
        })
    }
}
