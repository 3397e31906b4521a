//! The one table of system calls: the arguments of each, and what carries it out.
//!
//! Arguments have the names of their manual pages. A 64-bit one takes two registers on RV32.

use super::errno::{Outcome, fail};
use super::files::{Attribute, Lengths, Target};
use super::kernel::Kernel;
use super::tasks::CloneRequest;
use crate::host::sys::Ipc;
use libc::{AT_FDCWD, ENOSYS};
use syscalls::riscv64::Sysno;

const CWD: u64 = AT_FDCWD as u64;

/// RV32 has calls of its own for 64-bit times. They are RV64's under other numbers.
pub(super) fn identify(number: u64) -> Option<Sysno> {
    Some(match number {
        403 => Sysno::clock_gettime,
        406 => Sysno::clock_getres,
        407 => Sysno::clock_nanosleep,
        408 => Sysno::timer_gettime,
        409 => Sysno::timer_settime,
        410 => Sysno::timerfd_gettime,
        411 => Sysno::timerfd_settime,
        412 => Sysno::utimensat,
        413 => Sysno::pselect6,
        414 => Sysno::ppoll,
        417 => Sysno::recvmmsg,
        420 => Sysno::semtimedop,
        421 => Sysno::rt_sigtimedwait,
        422 => Sysno::futex,
        423 => Sysno::sched_rr_get_interval,
        _ => Sysno::new(number.try_into().ok()?)?,
    })
}

/// A system call, as far as it is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SystemCall {
    pub name: &'static str,
    /// The names of the registers' contents, in order. `None` if strata lacks the call.
    pub parameters: Option<&'static [&'static str]>,
}

impl SystemCall {
    pub fn numbered(number: u64) -> Option<Self> {
        identify(number).map(|call| Self { name: call.name(), parameters: parameters(call) })
    }

    /// Its numbers on RV64 and RV32. There are none for an unknown name.
    pub fn numbers_of(name: &str) -> Vec<u64> {
        let is_it = |&number: &u64| identify(number).is_some_and(|call| call.name() == name);
        (0..=Sysno::last().id() as u64).filter(is_it).collect()
    }
}

macro_rules! system_calls {
    ($kernel:ident; $($($call:ident)|+ ($($parameter:ident),*) => $work:expr,)*) => {
        fn parameters(call: Sysno) -> Option<&'static [&'static str]> {
            match call {
                $($(Sysno::$call)|+ => Some(&[$(stringify!($parameter)),*]),)*
                _ => None,
            }
        }

        /// `None` if strata lacks the call.
        #[allow(unused_variables)]
        fn carry_out($kernel: &mut Kernel, call: Sysno, arguments: [u64; 6]) -> Option<Outcome> {
            Some(match call {
                $($(Sysno::$call)|+ => {
                    let [$($parameter,)* ..] = arguments;
                    $work
                })*
                _ => return None,
            })
        }
    };
}

impl Kernel<'_, '_> {
    pub fn dispatch(&mut self, number: u64, arguments: [u64; 6]) -> Outcome {
        let call = identify(number);
        let outcome = call.and_then(|call| carry_out(self, call, arguments));
        outcome.unwrap_or_else(|| {
            let call =
                call.map_or(number.to_string(), |call| format!("{} ({number})", call.name()));
            self.notice(&format!("system call {call} is not supported, and returns ENOSYS"));
            fail(ENOSYS)
        })
    }
}

system_calls! { k;
    // Descriptors
    close(fd) => k.close(fd),
    close_range(first, last, flags) => k.close_range(first as u32..=last as u32, flags),
    dup(fd) => k.duplicate(fd, 0, false),
    dup3(fd, onto, flags) => k.duplicate_onto(fd, onto, flags),
    fcntl(fd, command, argument) => k.control(fd, command as i32, argument),
    ioctl(fd, request, argument) => k.device_control(fd, request as u32, argument),
    flock(fd, operation) => k.lock_whole(fd, operation),
    pipe2(ends, flags) => k.pipe(ends, flags),
    memfd_create(name, flags) => k.open_anonymous(name, flags),
    eventfd2(count, flags) => k.open_event(count, flags),
    signalfd4(fd, mask, size, flags) => k.open_signals(fd, mask, flags),
    timerfd_create(clock, flags) => k.open_timer(clock as i32, flags),
    timerfd_settime(fd, flags, new, old) => k.set_timer_file(fd, flags, new, old),
    timerfd_gettime(fd, left) => k.timer_file(fd, left),
    inotify_init1(flags) => k.open_notifier(flags),
    inotify_add_watch(fd, path, mask) => k.add_notification(fd, path, mask),
    inotify_rm_watch(fd, watch) => k.remove_notification(fd, watch as i32),

    // Contents
    read(fd, buffer, count) => k.read(fd, &[(buffer, count)], None),
    write(fd, buffer, count) => k.write(fd, &[(buffer, count)], None),
    pread64(fd, buffer, count, offset, high) => k.read(fd, &[(buffer, count)], Some(k.wide(offset, high))),
    pwrite64(fd, buffer, count, offset, high) => k.write(fd, &[(buffer, count)], Some(k.wide(offset, high))),
    readv(fd, parts, count) => k.vectors(parts, count).and_then(|parts| k.read(fd, &parts, None)),
    writev(fd, parts, count) => k.vectors(parts, count).and_then(|parts| k.write(fd, &parts, None)),
    preadv(fd, parts, count, offset, high) =>
        k.vectors(parts, count).and_then(|parts| k.read(fd, &parts, Some(k.wide(offset, high)))),
    pwritev(fd, parts, count, offset, high) =>
        k.vectors(parts, count).and_then(|parts| k.write(fd, &parts, Some(k.wide(offset, high)))),
    preadv2(fd, parts, count, offset, high, flags) =>
        k.plain_vectors(parts, count, flags).and_then(|parts| k.read(fd, &parts, k.optional_offset(offset, high))),
    pwritev2(fd, parts, count, offset, high, flags) =>
        k.plain_vectors(parts, count, flags).and_then(|parts| k.write(fd, &parts, k.optional_offset(offset, high))),
    lseek(fd, offset, whence, result, rv32_whence) => match k.xlen() {
        32 => k.seek(fd, k.wide(whence, offset), rv32_whence).and_then(|at| k.write_fields(result, 8, &[at])),
        _ => k.seek(fd, offset as i64, whence),
    },
    sendfile(out_fd, in_fd, offset, count) => k.copy((in_fd, offset), (out_fd, 0), count),
    copy_file_range(in_fd, in_offset, out_fd, out_offset, count, flags) =>
        k.copy_range((in_fd, in_offset), (out_fd, out_offset), count),
    splice(in_fd, in_offset, out_fd, out_offset, count, flags) =>
        k.splice((in_fd, in_offset), (out_fd, out_offset), count, flags),
    tee(in_fd, out_fd, count, flags) => k.tee(in_fd, out_fd, count, flags),
    vmsplice(fd, parts, count, flags) => k.vectors(parts, count).and_then(|parts| k.splice_memory(fd, &parts, flags)),
    ftruncate(fd, length, high) => k.truncate(fd, k.wide(length, high)),
    fallocate(fd, mode, offset, length, rv32_length, high) => match k.xlen() {
        32 => k.allocate(fd, mode, k.wide(offset, length), k.wide(rv32_length, high)),
        _ => k.allocate(fd, mode, offset as i64, length as i64),
    },
    fsync | sync_file_range(fd) => k.on_file(fd, crate::host::sys::fsync),
    fdatasync(fd) => k.on_file(fd, crate::host::sys::fdatasync),
    syncfs(fd) => k.on_file(fd, crate::host::sys::syncfs),
    sync() => k.require_host().and_then(|()| Ok(crate::host::sys::sync()?)),
    fadvise64 | readahead(fd) => k.file_id(fd).map(|_| 0),
    getdents64(fd, entries, size) => k.list_folder(fd, entries, size),

    // Names
    openat(at, path, flags, mode) => k.open((at, path), flags as i32, mode),
    newfstatat(at, path, status, flags) => k.stat_at((at, path), flags, status),
    fstat(fd, status) => k.stat(fd, status),
    statx(at, path, flags, mask, status) => k.statx((at, path), flags, mask, status),
    statfs(path, status, rv32_status) => k.file_system(Target::Path(path), [status, rv32_status]),
    fstatfs(fd, status, rv32_status) => k.file_system(Target::Descriptor(fd), [status, rv32_status]),
    faccessat(at, path, mode) => k.access((at, path), mode, 0),
    faccessat2(at, path, mode, flags) => k.access((at, path), mode, flags),
    readlinkat(at, path, buffer, size) => k.read_link((at, path), buffer, size),
    mkdirat(at, path, mode) => k.make_folder((at, path), mode),
    mknodat(at, path, mode, device) => k.make_node((at, path), mode, device),
    unlinkat(at, path, flags) => k.unlink((at, path), flags),
    symlinkat(target, at, path) => k.symbolic_link(target, (at, path)),
    linkat(old_at, old, new_at, new, flags) => k.link((old_at, old), (new_at, new), flags),
    renameat2(old_at, old, new_at, new, flags) => k.rename((old_at, old), (new_at, new), flags),
    fchmod(fd, mode) => k.change_mode(Target::Descriptor(fd), mode),
    fchmodat(at, path, mode) => k.change_mode(Target::At((at, path), 0), mode),
    fchmodat2(at, path, mode, flags) => k.change_mode(Target::At((at, path), flags), mode),
    fchown(fd, user, group) => k.change_owner(Target::Descriptor(fd), user, group),
    fchownat(at, path, user, group, flags) => k.change_owner(Target::At((at, path), flags), user, group),
    utimensat(at, path, times, flags) =>
        k.set_times(if path == 0 { Target::Descriptor(at) } else { Target::At((at, path), flags) }, times),
    truncate(path, length, high) => k.truncate_path(path, k.wide(length, high)),
    getcwd(buffer, size) => k.working_folder(buffer, size),
    chdir(path) => k.change_folder((CWD, path)),
    fchdir(fd) => k.enter_folder(fd),
    umask(mask) => Ok(std::mem::replace(&mut k.process_mut().umask, mask as u32 & 0o777).into()),
    getxattr(path, name, value, size) => k.attribute(Target::Path(path), Attribute::Get(name), (value, size)),
    lgetxattr(path, name, value, size) => k.attribute(Target::link(path), Attribute::Get(name), (value, size)),
    fgetxattr(fd, name, value, size) => k.attribute(Target::Descriptor(fd), Attribute::Get(name), (value, size)),
    setxattr(path, name, value, size, flags) =>
        k.attribute(Target::Path(path), Attribute::Set(name, flags), (value, size)),
    lsetxattr(path, name, value, size, flags) =>
        k.attribute(Target::link(path), Attribute::Set(name, flags), (value, size)),
    fsetxattr(fd, name, value, size, flags) =>
        k.attribute(Target::Descriptor(fd), Attribute::Set(name, flags), (value, size)),
    listxattr(path, names, size) => k.attribute(Target::Path(path), Attribute::List, (names, size)),
    llistxattr(path, names, size) => k.attribute(Target::link(path), Attribute::List, (names, size)),
    flistxattr(fd, names, size) => k.attribute(Target::Descriptor(fd), Attribute::List, (names, size)),
    removexattr(path, name) => k.attribute(Target::Path(path), Attribute::Remove(name), (0, 0)),
    lremovexattr(path, name) => k.attribute(Target::link(path), Attribute::Remove(name), (0, 0)),
    fremovexattr(fd, name) => k.attribute(Target::Descriptor(fd), Attribute::Remove(name), (0, 0)),

    // Waiting for files
    ppoll(requests, count, timeout, mask) => k.poll(requests, count, timeout, mask),
    pselect6(count, reads, writes, errors, timeout, mask) =>
        k.select(count as i32, [reads, writes, errors], timeout, mask),
    epoll_create1(flags) => k.open_epoll(flags),
    epoll_ctl(epoll, operation, fd, event) => k.change_watch(epoll, operation as i32, fd, event),
    epoll_pwait(epoll, events, count, milliseconds, mask) => {
        let limit = u64::try_from(milliseconds as i32).ok().map(|time| time * 1_000_000);
        k.await_watches(epoll, (events, count as i32), limit, mask)
    },
    epoll_pwait2(epoll, events, count, timeout, mask) =>
        k.optional_time(timeout).and_then(|limit| k.await_watches(epoll, (events, count as i32), limit, mask)),

    // Sockets
    socket(domain, kind, protocol) => k.open_socket(domain, kind, protocol),
    socketpair(domain, kind, protocol, ends) => k.open_socket_pair(domain, kind, protocol, ends),
    bind(fd, address, length) => k.bind(fd, (address, length)),
    listen(fd, backlog) => k.on_file(fd, |socket| crate::host::sys::listen(socket, backlog)),
    accept(fd, address, length) => k.accept(fd, Lengths { address, length }, 0),
    accept4(fd, address, length, flags) => k.accept(fd, Lengths { address, length }, flags),
    connect(fd, address, length) => k.connect(fd, (address, length)),
    shutdown(fd, how) => k.on_file(fd, |socket| crate::host::sys::shutdown(socket, how)),
    getsockname(fd, address, length) =>
        k.socket_name(fd, Lengths { address, length }, crate::host::sys::getsockname),
    getpeername(fd, address, length) =>
        k.socket_name(fd, Lengths { address, length }, crate::host::sys::getpeername),
    setsockopt(fd, level, option, value, length) => k.set_option(fd, level as i32, option as i32, (value, length)),
    getsockopt(fd, level, option, address, length) =>
        k.option(fd, level as i32, option as i32, Lengths { address, length }),
    sendto(fd, buffer, count, flags, address, length) => k.send_to(fd, (buffer, count), flags as i32, (address, length)),
    recvfrom(fd, buffer, count, flags, address, length) =>
        k.receive_from(fd, (buffer, count), flags as i32, Lengths { address, length }),
    sendmsg(fd, message, flags) => k.send_message(fd, message, flags as i32),
    recvmsg(fd, message, flags) => k.receive_message(fd, message, flags as i32),
    sendmmsg(fd, messages, count, flags) => k.each_message(fd, (messages, count), flags as i32, Kernel::send_message),
    recvmmsg(fd, messages, count, flags, timeout) =>
        k.each_message(fd, (messages, count), flags as i32, Kernel::receive_message),

    // Memory
    brk(end) => k.set_break(end),
    mmap(address, length, protection, flags, fd, offset) =>
        k.map((address, length), protection, flags as i32, (fd, if k.xlen() == 32 { offset << 12 } else { offset })),
    munmap(address, length) => k.unmap(address, length),
    mprotect(address, length, protection) => k.protect(address, length, protection),
    mremap(address, old_length, new_length, flags, target) =>
        k.remap((address, old_length), new_length, flags as i32, target),
    madvise(address, length, advice) => k.advise(address, length, advice as i32),
    msync(address, length, flags) => k.synchronise(address, length, flags as i32),
    mincore(address, length, vector) => k.residency(address, length, vector),
    // Code is never run stale, nothing is paged out, and there is one core.
    riscv_flush_icache | mlock | mlock2 | munlock | mlockall | munlockall() => Ok(0),
    membarrier(command, flags) => k.memory_barrier(command as u32, flags as u32),

    // System V
    shmget(key, size, flags) => k.find_segment(key as i32, size, flags as i32),
    shmat(id, address, flags) => k.attach_segment(id as i32, address, flags as i32),
    shmdt(address) => k.detach_segment(address),
    shmctl(id, command, status) => k.control_ipc(Ipc::Segment, id as i32, command as i32, status),
    semget(key, count, flags) => k.find_ipc(|| crate::host::sys::semget(key as i32, count as i32, flags as i32)),
    semop(id, operations, count) => k.operate_semaphores(id as i32, operations, count, 0),
    semtimedop(id, operations, count, timeout) => k.operate_semaphores(id as i32, operations, count, timeout),
    semctl(id, number, command, argument) => k.control_semaphores(id as i32, number as i32, command as i32, argument),
    msgget(key, flags) => k.find_ipc(|| crate::host::sys::msgget(key as i32, flags as i32)),
    msgsnd(id, message, size, flags) => k.send_to_queue(id as i32, message, size, flags as i32),
    msgrcv(id, message, size, kind, flags) => k.receive_from_queue(id as i32, (message, size), kind, flags as i32),
    msgctl(id, command, status) => k.control_ipc(Ipc::Queue, id as i32, command as i32, status),

    // Signals
    rt_sigaction(number, new, old, size) => k.set_action(number, new, old, size),
    rt_sigprocmask(how, new, old, size) => k.set_blocked(how, new, old, size),
    rt_sigpending(set) => k.write_fields(set, 8, &[k.pending_set()]),
    rt_sigsuspend(mask) => k.suspend(mask),
    rt_sigtimedwait(set, information, timeout) => k.await_signal(set, information, timeout),
    rt_sigreturn() => k.return_from_signal(),
    sigaltstack(new, old) => k.set_alternate_stack(new, old),
    kill(pid, number) => k.kill(pid as i32, number),
    tkill(tid, number) => k.kill_thread(None, tid as i32, number, 0),
    tgkill(pid, tid, number) => k.kill_thread(Some(pid as i32), tid as i32, number, 0),
    rt_sigqueueinfo(pid, number, information) => k.queue_signal(pid as i32, number, information),
    rt_tgsigqueueinfo(pid, tid, number, information) =>
        k.kill_thread(Some(pid as i32), tid as i32, number, information),

    // Time
    clock_gettime(clock, time) => k.get_time(clock as i32, time),
    clock_getres(clock, time) => k.clock(clock as i32).and_then(|_| k.offer_fields(time, 8, &[0, 1])),
    gettimeofday(time, zone) => k.time_of_day(time, zone),
    nanosleep(request, remainder) => k.sleep(libc::CLOCK_MONOTONIC, 0, request, remainder),
    clock_nanosleep(clock, flags, request, remainder) => k.sleep(clock as i32, flags, request, remainder),
    setitimer(which, new, old) => k.set_interval_timer(which, Some(new), old),
    getitimer(which, old) => k.set_interval_timer(which, None, old),
    timer_create(clock, event, id) => k.create_timer(clock as i32, event, id),
    timer_settime(id, flags, new, old) => k.set_timer(id, flags, Some(new), old),
    timer_gettime(id, old) => k.set_timer(id, 0, None, old),
    timer_getoverrun(id) => k.timer_overruns(id),
    timer_delete(id) => k.delete_timer(id),
    times(times) => k.process_times(times),
    getrusage(who, usage) => k.resource_usage(who as i32, usage),

    // Threads and processes
    clone(flags, stack, parent_tid, tls, child_tid) =>
        k.clone_task(CloneRequest { flags: flags as i32, stack, parent_tid, tls, child_tid }),
    execve(path, arguments, environment) => k.execute((CWD, path), arguments, environment, 0),
    execveat(at, path, arguments, environment, flags) => k.execute((at, path), arguments, environment, flags),
    exit(status) => k.exit_thread(status as u8),
    exit_group(status) => k.exit_process(status as u8),
    wait4(pid, status, options, usage) => k.wait_for_status(pid as i32, status, options as i32, usage),
    waitid(kind, id, information, options, usage) =>
        k.wait_for_information((kind as u32, id as i32), information, options as i32, usage),
    futex(address, operation, value, timeout, second, third) =>
        k.futex(address, operation as i32, value as u32, [timeout, second, third]),
    set_tid_address(address) => {
        k.thread_mut().clear_at_exit = address;
        Ok(k.thread().id.into())
    },
    set_robust_list(head) => {
        k.thread_mut().robust_list = head;
        Ok(0)
    },
    get_robust_list(tid, head, size) => k.robust_list(tid as i32, head, size),
    sched_yield() => k.give_way(),
    getpid() => Ok(k.pid().into()),
    gettid() => Ok(k.thread().id.into()),
    getppid() => Ok(k.process().parent.into()),
    getpgid(pid) => k.ask_of_process(pid as i32, |process| process.group, crate::host::sys::getpgid),
    getsid(pid) => k.ask_of_process(pid as i32, |process| process.session, crate::host::sys::getsid),
    setpgid(pid, group) => k.set_group(pid as i32, group as i32),
    setsid() => k.start_session(),
    prctl(option, argument, third) => k.process_control(option as i32, argument, third),
    prlimit64(pid, resource, new, old) => k.resource_limit(pid as i32, resource, [new, old], 8),
    getrlimit(resource, old) => k.resource_limit(0, resource, [0, old], k.word()),
    setrlimit(resource, new) => k.resource_limit(0, resource, [new, 0], k.word()),
    // The kernel gives 20 for a niceness of zero.
    getpriority() => Ok((20 - k.process().niceness) as u64),
    setpriority(which, who, niceness) => {
        k.process_mut().niceness = (niceness as i32).clamp(-20, 19) as i8;
        Ok(0)
    },

    // The user and the machine
    getuid | geteuid | setfsuid() => Ok(k.system().user.into()),
    getgid | getegid | setfsgid() => Ok(k.system().group.into()),
    getresuid(real, effective, saved) => k.write_identities([real, effective, saved], k.system().user),
    getresgid(real, effective, saved) => k.write_identities([real, effective, saved], k.system().group),
    setuid(user) => Kernel::keep_identity(&[user], k.system().user),
    setgid(group) => Kernel::keep_identity(&[group], k.system().group),
    setreuid(real, effective) => Kernel::keep_identity(&[real, effective], k.system().user),
    setregid(real, effective) => Kernel::keep_identity(&[real, effective], k.system().group),
    setresuid(real, effective, saved) => Kernel::keep_identity(&[real, effective, saved], k.system().user),
    setresgid(real, effective, saved) => Kernel::keep_identity(&[real, effective, saved], k.system().group),
    getgroups(count, groups) => k.groups(count as i32, groups),
    setgroups | capset | chroot | mount | umount2 | unshare | ptrace() => fail(libc::EPERM),
    capget(header, sets) => k.capabilities(header, sets),
    personality() => Ok(0),
    getrandom(buffer, count, flags) => k.random_bytes(buffer, count, flags),
    uname(names) => k.system_name(names),
    sysinfo(information) => k.system_information(information),
    riscv_hwprobe(pairs, count, cpu_count, cpus, flags) => k.probe_hardware(pairs, count, flags),
    getcpu(cpu, node) => k.offer_fields(cpu, 4, &[0]).and_then(|_| k.offer_fields(node, 4, &[0])),
    sched_getaffinity(pid, size, mask) => k.affinity(pid as i32, size, mask),
    sched_getattr(pid, attributes, size) => k.scheduling(pid as i32, attributes, size),
    ioprio_get(which, who) => k.io_priority(who as i32, None),
    ioprio_set(which, who, priority) => k.io_priority(who as i32, Some(priority)),
    sched_getparam(pid, parameter) => k.write_fields(parameter, 4, &[0]),
    sched_rr_get_interval(pid, time) => k.write_fields(time, 8, &[0, 1_000_000]),
    sched_setaffinity | sched_setparam | sched_getscheduler() => Ok(0),
    sched_setscheduler(pid, policy) => if matches!(policy, 1 | 2) { fail(libc::EPERM) } else { Ok(0) },
    sched_get_priority_max(policy) => Ok(if matches!(policy, 1 | 2) { 99 } else { 0 }),
    sched_get_priority_min(policy) => Ok(matches!(policy, 1 | 2).into()),
    // Libraries try these, and do without them.
    rseq | clone3 | io_uring_setup | landlock_create_ruleset | openat2 | pidfd_open | get_mempolicy
        | seccomp | pkey_alloc() => fail(ENOSYS),
}
