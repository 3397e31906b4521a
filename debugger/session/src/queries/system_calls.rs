//! A system call and its result in words, much as strace has them.

use crate::stops::system_call_name;
use strata_history::Execution;
use strata_program::sign_extend;
use strata_subject::CodeMap;
use syscalls::Errno;
use syscalls::riscv64::Sysno;

/// `a0`, by its DWARF number.
const FIRST_ARGUMENT: u16 = 10;
/// How much of a buffer, and of a path, is shown.
const LONGEST_BUFFER: u64 = 32;
const LONGEST_PATH: u64 = 256;

/// A letter for each argument: `d` an int, `l` a long, `x` an address or flags, `o` a mode, `s` a
/// string, `a` a folder's descriptor, and `b` a buffer whose length comes next.
fn parameters(call: Sysno) -> &'static str {
    use Sysno::*;
    match call {
        getpid | getppid | gettid | getuid | geteuid | getgid | getegid | sched_yield
        | rt_sigreturn => "",
        close | dup | exit | exit_group | fsync | fdatasync | fchdir => "d",
        brk | uname | set_tid_address | sysinfo | times | epoll_create1 => "x",
        chdir => "s",
        umask => "o",
        kill | tkill | listen | shutdown => "dd",
        fstat | clock_gettime | clock_getres | getrusage | eventfd2 => "dx",
        ftruncate => "dl",
        munmap | getcwd | set_robust_list | clone3 => "xl",
        pipe2 | nanosleep | gettimeofday | sigaltstack => "xx",
        read | getdents64 | readv | writev | connect | bind => "dxl",
        write => "dbl",
        pread64 => "dxll",
        pwrite64 => "dbll",
        lseek => "dld",
        tgkill | socket => "ddd",
        dup3 | fcntl => "ddx",
        ioctl | setitimer | accept | sendmsg | recvmsg => "dxx",
        mprotect | madvise | getrandom | msync => "xlx",
        execve => "sxx",
        faccessat | mkdirat | fchmodat => "aso",
        unlinkat => "asx",
        symlinkat => "sas",
        openat => "asxo",
        newfstatat => "asxx",
        readlinkat => "asxl",
        statx => "asxxx",
        renameat2 | linkat => "asasx",
        rt_sigaction | rt_sigprocmask => "dxxl",
        prlimit64 => "ddxx",
        wait4 | clock_nanosleep => "dxxx",
        futex => "xxdx",
        ppoll => "xlxx",
        mmap => "xlxxdx",
        mremap => "xllx",
        clone => "xxxxx",
        _ => "xxxxxx",
    }
}

fn argument(index: usize, code: &CodeMap, execution: &mut dyn Execution) -> Option<u64> {
    let slot = code.registers.by_dwarf_number(FIRST_ARGUMENT + index as u16)?;
    execution.hart().term(slot).as_u64()
}

/// None if it cannot be read. A string has no length, and ends at a zero.
fn quoted(address: u64, length: Option<u64>, execution: &mut dyn Execution) -> Option<String> {
    let (mut bytes, most) = (Vec::new(), length.map_or(LONGEST_PATH, |it| it.min(LONGEST_BUFFER)));
    for offset in 0..most {
        match execution.machine().load(address.wrapping_add(offset), 1).ok()?.known()? {
            0 if length.is_none() => return Some(format!("\"{}\"", bytes.escape_ascii())),
            byte => bytes.push(byte as u8),
        }
    }
    Some(format!("\"{}\"{}", bytes.escape_ascii(), if length == Some(most) { "" } else { "..." }))
}

/// The machine must be about to make the call.
pub(super) fn decoded(number: u64, code: &CodeMap, execution: &mut dyn Execution) -> String {
    const AT_FDCWD: i32 = -100;
    let letters = Sysno::new(number as usize).map_or("xxxxxx", parameters);
    let show = |(index, letter)| {
        let value = argument(index, code, execution).unwrap_or_default();
        let shown = match letter {
            'a' if value as i32 == AT_FDCWD => Some("AT_FDCWD".to_owned()),
            'd' | 'a' => Some((value as i32).to_string()),
            'l' => Some(sign_extend(value, code.program().xlen).to_string()),
            'o' => Some(format!("0{value:o}")),
            's' => quoted(value, None, execution),
            'b' => quoted(value, argument(index + 1, code, execution), execution),
            _ => (value == 0).then(|| "0".to_owned()),
        };
        shown.unwrap_or_else(|| format!("{value:#x}"))
    };
    let arguments: Vec<_> = letters.chars().enumerate().map(show).collect();
    format!("{}({})", system_call_name(number), arguments.join(", "))
}

/// The machine must be just after the call.
pub(super) fn result(number: u64, code: &CodeMap, execution: &mut dyn Execution) -> Option<String> {
    let value = argument(0, code, execution)?;
    let gives_address = matches!(
        Sysno::new(number as usize),
        Some(Sysno::brk | Sysno::mmap | Sysno::mremap | Sysno::shmat)
    );
    Some(match sign_extend(value, code.program().xlen) {
        error @ -4095..0 => {
            format!("{error} {}", Errno::new(-error as i32).name().unwrap_or_default())
        }
        _ if gives_address => format!("{value:#x}"),
        result => result.to_string(),
    })
}
