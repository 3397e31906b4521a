// Makes a seeded sequence of calls on files, locks and mappings, and prints each result.
// The host's build of this file must print the same, and leave the same files.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, SLOTS = 5, VIEWS = 4, SPAN = 4 * PAGE };
static unsigned long state;
static int fds[SLOTS] = {-1, -1, -1, -1, -1};
static struct { volatile unsigned char *bytes; long size; int writable; } views[VIEWS];
static unsigned char buffer[2 * PAGE];
static sigjmp_buf escape;

static long pick(long below) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % below;
}

static const char *name(void) { return (const char *[]){"a", "b", "c", "folder/d", "folder", "link"}[pick(6)]; }
static void on_bus(int signal) { siglongjmp(escape, 1); }

static long sum(long count) {
    long total = count;
    for (long at = 0; at < count; at++) total = (total * 31 + buffer[at]) % 1000003;
    return total;
}

static struct flock range(void) {
    struct flock lock = {.l_type = (short[]){F_RDLCK, F_WRLCK, F_UNLCK}[pick(3)]};
    lock.l_start = pick(8);
    lock.l_len = pick(4);
    return lock;
}

// Whether another process could take a lock.
static long try_as_child(int fd) {
    struct flock lock = range();
    int status;
    fflush(stdout);
    if (fork() == 0) _exit(fcntl(fd, F_SETLK, &lock) == 0 ? 0 : errno);
    wait(&status);
    return WEXITSTATUS(status);
}

static long one_call(int kind) {
    // Each is drawn in a statement of its own, since C leaves the order of arguments open.
    int slot = pick(SLOTS), view = pick(VIEWS), fd = fds[slot], other = fds[pick(SLOTS)];
    long length = pick(sizeof buffer), offset = pick(SPAN), choice = pick(1000);
    const char *first = name(), *second = name();
    struct flock lock = range();
    struct stat status;
    memset(buffer, 'a' + choice % 26, sizeof buffer);
    switch (kind) {
    case 0 ... 2:
        close(fd);
        fds[slot] = open(first, (int[]){O_RDWR | O_CREAT, O_RDWR | O_CREAT, O_RDONLY, O_WRONLY | O_APPEND,
            O_RDWR | O_TRUNC, O_RDWR | O_CREAT | O_EXCL, O_RDWR | O_NOFOLLOW}[choice % 7], 0640);
        return fds[slot];
    case 3: return other == fd ? 0 : (close(fd), fds[slot] = dup(other));
    case 4 ... 5: return write(fd, buffer, length);
    case 6: return pwrite(fd, buffer, length, offset);
    case 7: return sum(read(fd, buffer, length));
    case 8: return sum(pread(fd, buffer, length, offset));
    case 9: return fstat(fd, &status) ?: S_ISDIR(status.st_mode) ? 0 : lseek(fd, offset - PAGE, choice % 3);
    case 10: return ftruncate(fd, offset);
    case 11: return lstat(first, &status) ?: S_ISDIR(status.st_mode) ? 0 : status.st_size << 20 | status.st_nlink << 16 | status.st_mode;
    case 12: return choice % 2 ? unlink(first) : rename(first, second);
    case 13: return choice % 3 == 0 ? link(first, second) : choice % 3 == 1 ? symlink("a", "link") : mkdir("folder", 0750);
    case 14: return fcntl(fd, choice % 2 ? F_SETLK : F_OFD_SETLK, &lock);
    case 15: return try_as_child(fd);
    case 16: return flock(fd, LOCK_NB | (int[]){LOCK_SH, LOCK_EX, LOCK_UN}[choice % 3]);
    case 17 ... 18: {
        // A mapping keeps its open file, and so the locks of that, which is not compared here.
        char path[32];
        sprintf(path, "/proc/self/fd/%d", fd);
        int own = open(path, choice % 5 ? O_RDWR : O_RDONLY), writable = choice % 3 > 0;
        if (views[view].bytes) munmap((void *)views[view].bytes, views[view].size);
        views[view].size = (1 + length % 3) * PAGE;
        views[view].writable = writable;
        void *bytes = mmap(0, views[view].size, PROT_READ | (writable ? PROT_WRITE : 0),
            choice % 4 ? MAP_SHARED : MAP_PRIVATE, own, offset % 2 * PAGE);
        int error = errno;
        close(own), errno = error;
        views[view].bytes = bytes == MAP_FAILED ? 0 : bytes;
        // What a private copy keeps when its file is cut short is not specified.
        if (choice % 4 == 0) views[view].writable = 0;
        return bytes == MAP_FAILED ? -1 : 0;
    }
    case 19 ... 21: return views[view].bytes ? views[view].bytes[offset % views[view].size] : 0;
    case 22 ... 24: {
        if (!views[view].bytes || !views[view].writable) return 0;
        // Nor is what becomes of a store past the end of a file, so only bytes that were written change.
        volatile unsigned char *byte = &views[view].bytes[offset % views[view].size];
        return *byte ? *byte = 'A' + choice % 26 : 0;
    }
    default: return views[view].bytes ? msync((void *)views[view].bytes, views[view].size, MS_ASYNC) : 0;
    }
}

int main(int argc, char **argv) {
    state = atol(argv[1]);
    signal(SIGBUS, on_bus);
    for (volatile int step = 0; step < 1500; step++) {
        volatile int kind = pick(26);
        if (sigsetjmp(escape, 1)) {
            printf("%d: call %d raised SIGBUS\n", step, kind);
            continue;
        }
        long result = one_call(kind);
        printf("%d: call %d gave %ld, error %d\n", step, kind, result, result == -1 ? errno : 0);
    }
}
