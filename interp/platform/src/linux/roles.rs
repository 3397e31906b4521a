//! What system calls mean to a debugger that follows order and data between threads.

use super::calls::identify;
use syscalls::riscv64::Sysno;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallRole {
    /// Makes a thread or a process. The flags are its first argument, and its fifth is the word that
    /// is cleared as the thread ends.
    Starts,
    EndsThread,
    /// Waits or wakes at the address that is its first argument.
    Futex,
    /// May show memory that another process has.
    Maps,
    /// Gives back the range that is its first two arguments.
    Unmaps,
    /// Tells another thread something through the kernel. If it can write to a pipe, the descriptor
    /// is its first argument, and the next two give the bytes.
    Sends(Option<Buffers>),
    Receives(Option<Buffers>),
    /// Does both, as with a lock.
    Exchanges,
}

/// How two arguments give a call's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffers {
    /// An address and a length.
    One,
    /// The address of a list of `struct iovec`, and their number.
    Listed,
}

impl CallRole {
    pub fn of(number: u64) -> Option<Self> {
        use Sysno::*;
        Some(match identify(number)? {
            clone => Self::Starts,
            exit => Self::EndsThread,
            futex => Self::Futex,
            mmap | mprotect | shmat => Self::Maps,
            munmap | mremap | madvise => Self::Unmaps,
            write => Self::Sends(Some(Buffers::One)),
            writev | pwritev2 | vmsplice => Self::Sends(Some(Buffers::Listed)),
            read => Self::Receives(Some(Buffers::One)),
            readv | preadv2 => Self::Receives(Some(Buffers::Listed)),
            epoll_ctl | close | shutdown | connect | kill | tkill | tgkill | rt_sigqueueinfo
            | rt_tgsigqueueinfo | sendto | sendmsg | sendmmsg | msgsnd => Self::Sends(None),
            epoll_pwait | epoll_pwait2 | pselect6 | ppoll | rt_sigsuspend | rt_sigtimedwait
            | accept | accept4 | recvfrom | recvmsg | recvmmsg | msgrcv | wait4 | waitid => {
                Self::Receives(None)
            }
            flock | fcntl | semop | semtimedop | splice | tee => Self::Exchanges,
            _ => return None,
        })
    }

    /// The numbers of the calls, on RV64 and RV32, whose roles are `wanted`.
    pub fn numbers(wanted: impl Fn(Self) -> bool) -> Vec<u64> {
        (0..=Sysno::last().id() as u64).filter(|&it| Self::of(it).is_some_and(&wanted)).collect()
    }
}
