//! From the number of a system call to what carries it out.

use super::errno::{ECHILD, EINTR, ENOSYS, Failure, Outcome};
use super::kernel::{A0, A7, Kernel, T0};
use crate::SystemCall;
use strata_machine::Halt;

const ECALL_BYTES: u64 = 4;
const FUTEX_TIME64: u64 = 422;

impl Kernel<'_, '_> {
    pub fn system_call(&mut self) -> Result<(), Halt> {
        let number = self.register(if self.process.identity.embedded_abi { T0 } else { A7 });
        let arguments: [u64; 6] = std::array::from_fn(|index| self.register(A0 + index as u8));
        let (pc, name) = (self.pc(), SystemCall::numbered(number).map_or("", |call| call.name));
        // Under its RV32 name, this call was not restarted.
        let name = if number == FUTEX_TIME64 { "futex_time64" } else { name };
        self.request = number;
        self.set_pc(pc.wrapping_add(ECALL_BYTES));
        match self.carry_out(name, arguments) {
            Ok(result) => self.set_register(A0, result),
            Err(Failure::Errno(EINTR)) if is_restartable(name) && self.next_handler_restarts() => {
                self.set_pc(pc)
            }
            Err(Failure::Errno(errno)) => self.set_register(A0, u64::from(errno.0).wrapping_neg()),
            Err(Failure::Halt(halt)) => return Err(halt),
        }
        self.process.timers.hold_off(self.guest.tick);
        Ok(())
    }

    fn carry_out(&mut self, name: &str, arguments: [u64; 6]) -> Outcome {
        self.descriptor_call(name, arguments)
            .or_else(|| self.path_call(name, arguments))
            .or_else(|| self.memory_call(name, arguments))
            .or_else(|| self.signal_call(name, arguments))
            .or_else(|| self.time_call(name, arguments))
            .or_else(|| self.process_call(name, arguments))
            .unwrap_or_else(|| self.unsupported(name))
    }

    fn descriptor_call(&mut self, name: &str, [a, b, c, d, e, f]: [u64; 6]) -> Option<Outcome> {
        let fd = a as i32;
        Some(match name {
            "read" => self.read(fd, &[(b, c)], None),
            "write" => self.write(fd, &[(b, c)], None),
            "pread64" => self.read(fd, &[(b, c)], Some(self.wide(d, e))),
            "pwrite64" => self.write(fd, &[(b, c)], Some(self.wide(d, e))),
            "readv" => self.vectors(b, c).and_then(|parts| self.read(fd, &parts, None)),
            "writev" => self.vectors(b, c).and_then(|parts| self.write(fd, &parts, None)),
            "preadv" => {
                self.vectors(b, c).and_then(|parts| self.read(fd, &parts, Some(self.wide(d, e))))
            }
            "pwritev" => {
                self.vectors(b, c).and_then(|parts| self.write(fd, &parts, Some(self.wide(d, e))))
            }
            "lseek" if self.xlen() == 32 => self
                .seek(fd, self.wide(c, b), e)
                .and_then(|offset| self.write_fields(d, 8, &[offset]))
                .map(|()| 0),
            "lseek" => self.seek(fd, b as i64, c),
            "close" => self.close(fd),
            "close_range" => self.close_range(a as u32..=b as u32, c),
            "dup" => self.duplicate(fd, 0, false),
            "dup3" => self.duplicate_onto(fd, b as i32, c),
            "fcntl" => self.control(fd, b, c),
            "pipe2" => self.pipe(a, b),
            "ioctl" => self.device_control(fd, b as u32, c),
            "getdents64" => self.list_directory(fd, b, c),
            "fstat" => self.status_of_descriptor(fd).and_then(|status| self.write_stat(b, &status)),
            "ftruncate" => self.truncate(fd, self.wide(b, c)),
            "fsync" | "fdatasync" => self.synchronise(fd),
            "fchmod" => self.change_file(fd),
            "fchown" => self.change_file(fd),
            "fstatfs" if self.xlen() == 64 => self.file_system_of_descriptor(fd, b),
            "flock" | "fadvise64" => self.process.files.get(fd).map(|_| 0),
            "ppoll" => self.poll(a, b, (c, d)),
            "pselect6" => self.select(fd, [b, c, d], e, f),
            "memfd_create" => self.open_anonymous(b),
            "fallocate" if self.xlen() == 32 => {
                self.allocate(fd, b, self.wide(c, d), self.wide(e, f))
            }
            "fallocate" => self.allocate(fd, b, c as i64, d as i64),
            "sendfile" => self.copy((b as i32, c), (fd, 0), d),
            "copy_file_range" => self.copy((fd, b), (c as i32, d), e),
            "sync" | "syncfs" => self.write_back_shared().map(|()| 0),
            _ => return None,
        })
    }

    fn path_call(&mut self, name: &str, [a, b, c, d, e, _]: [u64; 6]) -> Option<Outcome> {
        let at = a as i32;
        Some(match name {
            "openat" => self.open(at, b, c),
            "newfstatat" => self.status_at(at, b, d).and_then(|status| self.write_stat(c, &status)),
            "statx" => self.status_at(at, b, c).and_then(|status| self.write_statx(e, &status)),
            "faccessat" | "faccessat2" => self.ask_about((at, b)),
            "readlinkat" => self.read_link(at, b, c, d),
            "mkdirat" => self.change_name((at, b)),
            "unlinkat" => self.change_name((at, b)),
            "renameat2" => self.rename((at, b), (c as i32, d), e),
            "linkat" => self.link((at, b), (c as i32, d)),
            "symlinkat" => self.symbolic_link(a, (b as i32, c)),
            "fchmodat" => self.ask_about((at, b)),
            "fchownat" => self.ask_about((at, b)),
            "statfs" if self.xlen() == 64 => self.file_system_at(a, b),
            "truncate" => self.truncate_path(a, self.wide(b, c)),
            "utimensat" => self.set_times(at, b, c),
            "getcwd" => self.working_directory(a, b),
            "chdir" => self.change_directory(a),
            "fchdir" => self.enter_directory(at),
            "umask" => Ok(self.set_umask(a as u32)),
            _ => return None,
        })
    }

    fn memory_call(&mut self, name: &str, [a, b, c, d, e, f]: [u64; 6]) -> Option<Outcome> {
        Some(match name {
            "brk" => Ok(self.set_break(a)),
            "mmap" => self.map(a, b, c, d, (e as i32, if self.xlen() == 32 { f << 12 } else { f })),
            "munmap" => self.unmap(a, b),
            "mprotect" => self.protect(a, b, c),
            "mremap" => self.remap(a, b, c, d, e),
            "madvise" => self.advise(a, b, c),
            // Code is never run stale, but it may have been written through another view of a file.
            "msync" | "riscv_flush_icache" => self.write_back_shared().map(|()| 0),
            "mlock" | "munlock" | "mlockall" | "munlockall" | "membarrier" => Ok(0),
            _ => return None,
        })
    }

    fn signal_call(&mut self, name: &str, [a, b, c, d, ..]: [u64; 6]) -> Option<Outcome> {
        Some(match name {
            "rt_sigaction" => self.set_action(a, b, c, d),
            "rt_sigprocmask" => self.set_blocked(a, b, c, d),
            "rt_sigpending" => self.pending_signals(a),
            "rt_sigsuspend" => self.suspend(a),
            "rt_sigtimedwait" => self.await_signal(a, b, c),
            "rt_sigreturn" => self.return_from_signal(),
            "sigaltstack" => self.set_alternate_stack(a, b),
            "kill" => self.kill(a as i32, b),
            "tkill" => self.kill_thread(a as i32, b),
            "tgkill" => self.kill_thread(b as i32, c),
            "rt_sigqueueinfo" => self.queue_signal(a as i32, b, c),
            _ => return None,
        })
    }

    fn time_call(&mut self, name: &str, [a, b, c, d, ..]: [u64; 6]) -> Option<Outcome> {
        Some(match name {
            "clock_gettime" => self.get_time(a as i32, b),
            "clock_getres" => self.clock_resolution(b),
            "gettimeofday" => self.time_of_day(a, b),
            "nanosleep" => self.sleep(super::time::MONOTONIC, 0, a, b),
            "clock_nanosleep" => self.sleep(a as i32, b, c, d),
            "setitimer" => self.set_timer(a, Some(b), c),
            "getitimer" => self.set_timer(a, None, b),
            "times" => self.process_times(a),
            "getrusage" => self.resource_usage(b),
            _ => return None,
        })
    }

    fn process_call(&mut self, name: &str, [a, b, c, d, ..]: [u64; 6]) -> Option<Outcome> {
        let identity = &self.process.identity;
        Some(match name {
            "exit" | "exit_group" => self
                .write_back_shared()
                .and(Err(Halt::Exited { status: i32::from(a as u8) }.into())),
            "clone" => Err(refuse_clone(a)),
            "clone3" => self.read_fields(a, 8).and_then(|[flags]| Err(refuse_clone(flags))),
            "execve" | "execveat" => Err(Halt::Unsupported {
                what: format!(
                    "the program runs another program ({name}), and strata runs only one"
                ),
            }
            .into()),
            "wait4" | "waitid" => Err(ECHILD.into()),
            "getpid" | "gettid" | "set_tid_address" | "getpgid" | "getsid" => {
                Ok(identity.pid.into())
            }
            "getppid" => Ok(1),
            // The kernel's way to say a niceness of zero.
            "getpriority" => Ok(20),
            "getuid" | "geteuid" => Ok(identity.user.into()),
            "getgid" | "getegid" => Ok(identity.group.into()),
            "getresuid" | "getresgid" => {
                let id = if name == "getresuid" { identity.user } else { identity.group };
                let mut addresses = [a, b, c].into_iter();
                addresses.try_for_each(|at| self.write_fields(at, 4, &[id.into()])).map(|()| 0)
            }
            "set_robust_list" | "sched_yield" | "sched_getscheduler" | "getgroups" => Ok(0),
            // A C library asks for these at start-up, and does without them.
            "rseq" | "riscv_hwprobe" => Err(ENOSYS.into()),
            "sched_getparam" => self.write_fields(b, 4, &[0]).map(|()| 0),
            "futex" | "futex_time64" => self.futex(a, b, c, d),
            "getrandom" => self.random_bytes(a, b),
            "uname" => self.system_name(a),
            "sysinfo" => self.system_information(a),
            "prlimit64" => self.resource_limit(b, d),
            "getrlimit" => self.resource_limit(a, b),
            "sched_getaffinity" => self.affinity(b, c),
            "getcpu" => [a, b]
                .into_iter()
                .filter(|&address| address != 0)
                .try_for_each(|address| self.write_fields(address, 4, &[0]))
                .map(|()| 0),
            _ => return None,
        })
    }

    fn unsupported(&mut self, name: &str) -> Outcome {
        let (tick, number) = (self.guest.tick, self.request);
        let call = if name.is_empty() { number.to_string() } else { format!("{name} ({number})") };
        let answer = self.answer::<u64>();
        if !matches!(answer, Err(Failure::Halt(_))) {
            self.host.echo_notice(
                tick,
                &format!("system call {call} is not supported, and returns ENOSYS"),
            );
        }
        answer
    }
}

fn is_restartable(name: &str) -> bool {
    matches!(name, "read" | "readv" | "write" | "writev" | "futex")
}

fn refuse_clone(flags: u64) -> Failure {
    const CLONE_THREAD: u64 = 0x1_0000;
    let made = if flags & CLONE_THREAD != 0 { "thread" } else { "process" };
    Halt::Unsupported {
        what: format!(
            "the program creates a {made} (clone), and strata runs only one process with one thread"
        ),
    }
    .into()
}
