// Makes every system call that release 0.1.0 supports, and prints each result. It needs no C library.
// With an argument, it ends as that says: `fault`, `clone` or `exec`.

typedef unsigned long word;
typedef long long wide;
#define IS_64 (__riscv_xlen == 64)
#define EITHER(rv64, rv32) (IS_64 ? (rv64) : (rv32))
enum { CWD = -100, PAGE = 4096 };

static long call(long number, long a, long b, long c, long d, long e, long f) {
    register long a0 asm("a0") = a, a1 asm("a1") = b, a2 asm("a2") = c, a3 asm("a3") = d;
    register long a4 asm("a4") = e, a5 asm("a5") = f, a7 asm("a7") = number;
    asm volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a7) : "memory");
    return a0;
}
#define SIX(n, a, b, c, d, e, f, ...) call(n, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define CALL(...) SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SHOW(name, ...) show(#name, CALL(__VA_ARGS__))

static unsigned char buffer[1024] __attribute__((aligned(16)));

static char *hex(char *end, word value) {
    for (int shift = __riscv_xlen - 4; shift >= 0; shift -= 4)
        if (value >> shift || !shift) *end++ = "0123456789abcdef"[value >> shift & 15];
    return end;
}

// The line also has a sum of the buffer, so that it shows what the call wrote there.
long show(const char *name, long result) {
    char line[96], *end = line;
    word sum = 0;
    for (word at = 0; at < sizeof buffer / sizeof(word); at++) sum = sum * 33 + ((word *)buffer)[at];
    while (*name) *end++ = *name++;
    *end++ = ' ', end = hex(end, result), *end++ = ' ', end = hex(end, sum), *end++ = '\n';
    CALL(64, 1, line, end - line);
    return result;
}

static long map(word size, int rights, int flags, int fd) { return SHOW(mmap, 222, 0, size, rights, flags, fd, 0); }

void descriptors(void) {
    word parts[] = {(word)buffer, 3, (word)buffer + 8, 5};
    wide position = 1, zero[2] = {0, 0};
    SHOW(read, 63, 0, buffer, 5);
    SHOW(write, 64, 2, "to standard error\n", 18);
    long fd = SHOW(openat, 56, CWD, "data", 0102, 0644);
    SHOW(write, 64, fd, "the quick brown fox jumps", 25);
    SHOW(pwrite64, 68, fd, "QUICK", 5, 4);
    SHOW(pread64, 67, fd, buffer, 12, 2);
    if (IS_64) SHOW(lseek, 62, fd, 3, 0); else SHOW(llseek, 62, fd, 0, 3, buffer, 0);
    SHOW(readv, 65, fd, parts, 2);
    SHOW(writev, 66, fd, parts, 2);
    SHOW(preadv, 69, fd, parts, 2, 1);
    SHOW(pwritev, 70, fd, parts, 2, 30);
    long copy = SHOW(dup, 23, fd);
    SHOW(dup3, 24, fd, 20, 02000000);
    SHOW(fcntl, 25, 20, 1), SHOW(fcntl, 25, fd, 3), SHOW(fcntl, 25, fd, 0, 30), SHOW(fcntl, 25, fd, 2, 1);
    SHOW(fcntl, 25, fd, 5, buffer), SHOW(fcntl, 25, fd, 6, buffer), SHOW(fcntl, 25, fd, 4, 04000);
    SHOW(close_range, 436, 20, 40, 0);
    SHOW(close, 57, copy), SHOW(close, 57, copy);
    SHOW(ioctl, 29, fd, 0x541b, buffer), SHOW(ioctl, 29, 1, 0x5401, buffer), SHOW(ioctl, 29, fd, 0x5451);
    SHOW(fstat, 80, fd, buffer), SHOW(fstat, 80, 0, buffer), SHOW(fstatfs, 44, fd, buffer);
    SHOW(ftruncate, 46, fd, 32), SHOW(fsync, 82, fd), SHOW(fdatasync, 83, fd);
    SHOW(fchmod, 52, fd, 0600), SHOW(fchown, 55, fd, -1, -1), SHOW(flock, 32, fd, 2), SHOW(fadvise64, 223, fd);
    SHOW(fallocate, 47, fd, 0, 0, EITHER(64, 0), 64, 0);
    long other = SHOW(memfd_create, 279, "scratch", 1);
    SHOW(sendfile, 71, other, fd, &position, 9), SHOW(copy_file_range, 285, fd, &position, other, 0, 9);
    SHOW(pread64, 67, other, buffer, 64, 0);
    SHOW(sync, 81), SHOW(syncfs, 267, fd);

    int ends[2];
    SHOW(pipe2, 59, ends, 04000), SHOW(read, 63, ends[0], buffer, 1), SHOW(write, 64, ends[1], "piped", 5);
    int polled[] = {ends[0], 1, 0, 1};
    show("ppoll", CALL(EITHER(73, 414), polled, 2, zero) + polled[1]);
    word set = 1 << ends[0];
    show("pselect6", CALL(EITHER(72, 413), 16, &set, 0, 0, zero) + set);
    SHOW(read, 63, ends[0], buffer, 2), SHOW(fstat, 80, ends[0], buffer);
    long device = SHOW(openat, 56, CWD, "/dev/zero", 2);
    SHOW(read, 63, device, buffer, 7), SHOW(write, 64, device, buffer, 7), SHOW(close, 57, device);
}

void paths(void) {
    wide times[] = {1000, 0, 2000, 0};
    SHOW(umask, 166, 077), SHOW(mkdirat, 34, CWD, "folder", 0777);
    SHOW(linkat, 37, CWD, "data", CWD, "folder/hard", 0), SHOW(symlinkat, 36, "hard", CWD, "folder/soft");
    long folder = SHOW(openat, 56, CWD, "folder", 0200000);
    SHOW(readlinkat, 78, folder, "soft", buffer, 64), SHOW(getdents64, 61, folder, buffer, 56);
    SHOW(getdents64, 61, folder, buffer, 512);
    SHOW(newfstatat, 79, folder, "soft", buffer, 0x100), SHOW(statx, 291, folder, "soft", 0, 0x7ff, buffer);
    SHOW(faccessat, 48, folder, "hard", 4), SHOW(faccessat2, 439, folder, "none", 4, 0);
    SHOW(renameat2, 276, folder, "hard", folder, "moved", 1), SHOW(fchmodat, 53, folder, "moved", 0640);
    SHOW(fchownat, 54, folder, "moved", -1, -1, 0), SHOW(statfs, 43, ".", buffer);
    SHOW(truncate, 45, "data", 48), SHOW(utimensat, EITHER(88, 412), folder, "moved", times, 0);
    SHOW(fchdir, 50, folder), SHOW(getcwd, 17, buffer, 256), SHOW(chdir, 49, "..");
    SHOW(unlinkat, 35, folder, "moved", 0), SHOW(unlinkat, 35, folder, "soft", 0);
    SHOW(unlinkat, 35, CWD, "folder", 0x200);
    SHOW(readlinkat, 78, CWD, "/proc/self/exe", buffer, 256), SHOW(readlinkat, 78, CWD, "/proc/self/cwd", buffer, 256);
    SHOW(read, 63, CALL(56, CWD, "/proc/self/maps", 0), buffer, 512);
    SHOW(read, 63, CALL(56, CWD, "/proc/self/cmdline", 0), buffer, 512);
    SHOW(write, 64, CALL(56, CWD, "/dev/stdout", 1), "by name\n", 8);
}

void memory(void) {
    long heap = SHOW(brk, 214, 0);
    SHOW(brk, 214, heap + 3 * PAGE), ((char *)heap)[PAGE] = 1, SHOW(brk, 214, heap + PAGE);
    char *own = (char *)map(4 * PAGE, 3, 0x22, -1);
    own[0] = 5, own[PAGE] = 6;
    SHOW(mprotect, 226, own + 3 * PAGE, PAGE, 1), SHOW(madvise, 233, own + PAGE, PAGE, 4);
    own = (char *)SHOW(mremap, 216, own, 2 * PAGE, 9 * PAGE, 1);
    show("moved", own[0] + own[PAGE]);
    SHOW(mlock, 228, own, PAGE), SHOW(munlock, 229, own, PAGE), SHOW(mlockall, 230, 1), SHOW(munlockall, 231);
    SHOW(membarrier, 283), SHOW(munmap, 215, own, 9 * PAGE);

    long fd = CALL(56, CWD, "data", 2);
    volatile char *first = (char *)map(PAGE, 3, 1, fd), *second = (char *)map(PAGE, 3, 1, fd);
    volatile char *private = (char *)map(PAGE, 3, 2, fd);
    first[0] = 'T', private[1] = 'H';
    SHOW(msync, 227, first, PAGE, 4), show("shared", second[0]);
    SHOW(pwrite64, 68, fd, "E", 1, 2), show("shared", first[2]);
    second[3] = '_';
    SHOW(riscv_flush_icache, 259, 0, 0, 0), SHOW(pread64, 67, fd, buffer, 8, 0);
    SHOW(munmap, 215, second, PAGE), SHOW(close, 57, fd);
    first[4] = 'q';
}

static volatile int alarms;
static char other_stack[8192] __attribute__((aligned(16)));

void handler(int number, int *information, word *context) {
    show("signal", number << 8 | (information[2] & 0xff));
    alarms += number == 14;
    // A fault goes on after the instruction that made it.
    if (number == 11 || number == 4) context[EITHER(22, 40)] += 4;
}

void signals(void) {
    word action[4] = {(word)handler, 0x08000004}, stack[] = {(word)other_stack, 0, sizeof other_stack};
    wide mask = 1 << 9, none = 0, zero[2] = {0, 0};
    long pid = CALL(172);
    for (const char *number = "\4\12\13\14\15\16"; *number; number++) SHOW(rt_sigaction, 134, *number, action, buffer, 8);
    SHOW(sigaltstack, 132, stack, buffer);
    SHOW(kill, 129, pid, 10), SHOW(tkill, 130, pid, 12), SHOW(tgkill, 131, pid, pid, 12);
    int information[32];
    for (volatile int at = 0; at < 32; at++) information[at] = -1;
    SHOW(rt_sigqueueinfo, 138, pid, 12, information);
    SHOW(rt_sigprocmask, 135, 0, &mask, buffer, 8), CALL(129, pid, 10), SHOW(rt_sigpending, 136, buffer, 8);
    SHOW(rt_sigtimedwait, EITHER(137, 421), &mask, buffer, zero, 8);
    CALL(129, pid, 10), SHOW(rt_sigsuspend, 133, &none, 8);
    asm volatile(".option push\n.option norvc\nsw zero, 0(zero)\n.word 0\n.option pop");
    int ends[2];
    CALL(59, ends, 0), CALL(57, ends[0]), SHOW(write, 64, ends[1], "x", 1);
}

void clocks(void) {
    wide brief[2] = {0, 1000}, long_time[2] = {9, 0};
    word soon[] = {0, 0, 0, 2000};
    int lock = 1;
    for (int clock = 0; clock < 3; clock++) SHOW(clock_gettime, EITHER(113, 403), clock, buffer);
    SHOW(clock_getres, EITHER(114, 406), 1, buffer), SHOW(gettimeofday, 169, buffer, buffer + 16);
    SHOW(nanosleep, 101, brief, 0), SHOW(clock_nanosleep, EITHER(115, 407), 1, 0, brief, 0);
    SHOW(times, 153, buffer), SHOW(getrusage, 165, 0, buffer), SHOW(getitimer, 102, 0, buffer);
    SHOW(futex, EITHER(98, 422), &lock, 1, 1), SHOW(futex, EITHER(98, 422), &lock, 0, 1, brief);
    CALL(103, 0, soon, 0), SHOW(nanosleep, 101, long_time, buffer);
    SHOW(setitimer, 103, 0, soon, buffer);
    while (alarms < 2) {}
}

void process(void) {
    SHOW(getpid, 172), SHOW(gettid, 178), SHOW(set_tid_address, 96, buffer), SHOW(getpgid, 155), SHOW(getsid, 156);
    SHOW(getppid, 173), SHOW(getpriority, 141), SHOW(getuid, 174), SHOW(geteuid, 175), SHOW(getgid, 176);
    SHOW(getegid, 177), SHOW(getresuid, 148, buffer, buffer + 4, buffer + 8);
    SHOW(getresgid, 150, buffer, buffer + 4, buffer + 8), SHOW(set_robust_list, 99), SHOW(sched_yield, 124);
    SHOW(sched_getscheduler, 120), SHOW(getgroups, 158), SHOW(sched_getparam, 121, 0, buffer);
    SHOW(getrandom, 278, buffer, 16, 0), SHOW(uname, 160, buffer), SHOW(sysinfo, 179, buffer);
    SHOW(prlimit64, 261, 0, 3, 0, buffer), SHOW(getrlimit, 163, 7, buffer);
    SHOW(sched_getaffinity, 123, 0, 8, buffer), SHOW(getcpu, 168, buffer, buffer + 4);
    SHOW(wait4, 260, -1), SHOW(waitid, 95);
    // These were all answered with ENOSYS.
    SHOW(rseq, 293), SHOW(riscv_hwprobe, 258), SHOW(socket, 198, 1, 1, 0), SHOW(epoll_create1, 20);
    SHOW(eventfd2, 19), SHOW(prctl, 167, 15, "name"), SHOW(mknodat, 33, CWD, "fifo", 010600), SHOW(unknown, 9999);
}

#ifdef DYNAMIC
// Maps the library as a loader would, and calls the function at its entry point.
void library(void) {
    long fd = SHOW(openat, 56, CWD, "/lib/library.so", 0);
    char *base = (char *)map(PAGE, 5, 2, fd);
    show("triple", ((long (*)(long))(base + *(word *)(base + 24)))(14));
}
#endif

void begin(word *stack) {
    char ending = stack[0] > 1 ? *(char *)stack[2] : 0;
#ifdef DYNAMIC
    library();
#else
    if (!ending) descriptors(), paths(), memory(), signals(), clocks(), process();
#endif
    show("ending", ending);
    if (ending == 'f') *(volatile int *)8 = 0;
    if (ending == 'c') CALL(220, 17);
    if (ending == 'e') CALL(221, "calls", 0, 0);
    CALL(EITHER(94, 93), 3);
}

asm(".globl _start\n_start:\nmv a0, sp\ncall begin");
