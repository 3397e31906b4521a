// Uses files in the current folder, and prints what each call gave.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define SHOW(call) (errno = 0, result = (long)(call), printf("%s = %ld, errno %d\n", #call, result, result < 0 ? errno : 0))
static long result;

static void descriptors(void) {
    char text[32] = {0};
    int fd = open("data", O_RDWR | O_CREAT | O_EXCL, 0640), copy = dup(fd);
    struct iovec parts[] = {{"hello ", 6}, {"world", 5}};
    SHOW(writev(fd, parts, 2));
    SHOW(lseek(copy, -5, SEEK_CUR));
    SHOW(read(fd, text, sizeof text));
    SHOW(pwrite(fd, "J", 1, 0));
    SHOW(pread(copy, text + 5, 5, 0));
    SHOW(open("data", O_CREAT | O_EXCL, 0600));
    SHOW(read(fd, (void *)8, 0));
    SHOW(write(fd, (void *)8, 1));
    SHOW(write(99, text, 1));
    SHOW(fcntl(fd, F_SETFL, O_APPEND));
    SHOW(lseek(fd, 0, SEEK_SET) + write(fd, "!", 1) + lseek(fd, 0, SEEK_CUR));
    SHOW(close(fd) + close(copy) + close(copy));
    puts(text);
}

static void names(void) {
    struct stat about;
    struct statx more;
    struct dirent **entries;
    char target[16] = {0};
    SHOW(mkdir("folder", 0755) + rename("data", "folder/kept") + chdir("folder") + symlink("kept", "link"));
    SHOW(readlink("link", target, sizeof target));
    SHOW(stat("link", &about) + statx(AT_FDCWD, "kept", 0, STATX_BASIC_STATS, &more));
    printf("%s %ld %o %d\n", target, about.st_size, about.st_mode, more.stx_size == about.st_size && more.stx_mtime.tv_sec == about.st_mtime);
    for (int n = scandir(".", &entries, NULL, alphasort); n-- > 0;)
        printf("%s %d\n", entries[n]->d_name, entries[n]->d_type);
    SHOW(utimensat(AT_FDCWD, "link", (struct timespec[]){{5, 0}, {7, 9}}, 0) + stat("kept", &about) + about.st_mtime);
    SHOW(access("missing", R_OK));
    SHOW(rmdir("../folder"));
    SHOW(unlink("link"));
}

static void mappings(void) {
    char text[16] = {0};
    int fd = open("kept", O_RDWR);
    char *shared = mmap(NULL, 12, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    char *private = mmap(NULL, 12, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    char *second = mmap(NULL, 12, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    private[1] = 'p';
    shared[2] = 's';
    SHOW(read(fd, text, 15) + pwrite(fd, "w", 1, 3));
    printf("%s %s %s %s\n", text, shared, second, private);
    SHOW(close(fd));
    shared[4] = 'x';
    char *block = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    block[5000] = 7;
    block = mremap(block, 8192, 1 << 20, MREMAP_MAYMOVE);
    SHOW(block[5000] + block[900000]);
    SHOW(munmap(block + 1, 4096));
    SHOW(munmap(block, 4096) + mprotect(block, 8192, PROT_READ));
}

static void copies(void) {
    char text[16] = {0};
    int from = open("kept", O_RDONLY), to = open("copy", O_RDWR | O_CREAT, 0600);
    off_t position = 6;
    SHOW(sendfile(to, from, &position, 3));
    SHOW(position + copy_file_range(from, NULL, to, NULL, 2, 0));
    SHOW(posix_fallocate(to, 4, 6));
    SHOW(pread(to, text, 15, 0));
    puts(text);
}

static void controls(void) {
    int fd = open("kept", O_RDWR), null = open("/dev/null", O_RDWR), count;
    struct statfs by_name, by_number;
    SHOW(lseek(fd, 2, SEEK_DATA) + ioctl(fd, FIONREAD, &count));
    SHOW(count + lseek(fd, 2, SEEK_HOLE));
    SHOW(lseek(fd, 99, SEEK_DATA));
    SHOW(lseek(null, 5, SEEK_END) + pwrite(null, "gone", 4, 9));
    SHOW(ioctl(fd, FIOCLEX) + ioctl(fd, FIONBIO, &(int){1}));
    SHOW(fcntl(fd, F_GETFD) + (fcntl(fd, F_GETFL) & O_NONBLOCK));
    SHOW(fchown(fd, -1, getgid()) + chown("kept", getuid(), -1));
    SHOW(statfs(".", &by_name) + fstatfs(fd, &by_number));
    printf("%lx %ld %ld\n", by_name.f_type, by_name.f_bsize, by_number.f_namelen);
    SHOW(close_range(fd, null, 0));
    SHOW(close(null));
}

static void sparse(void) {
    /* No larger, because QEMU keeps a record of each page. */
    size_t size = 1ul << 33;
    char *vast = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    SHOW(mprotect(vast + size / 2, 4096, PROT_READ | PROT_WRITE));
    vast[size / 2 + 5] = 9;
    SHOW(vast[size / 2 + 5]);
    SHOW(madvise(vast, size, MADV_DONTNEED));
    SHOW(munmap(vast, size));
}

static void pipes(void) {
    int ends[2];
    char text[8] = {0};
    SHOW(pipe2(ends, O_NONBLOCK));
    struct pollfd ready = {ends[0], POLLIN};
    SHOW(read(ends[0], text, 7));
    SHOW(poll(&ready, 1, 0));
    SHOW(write(ends[1], "abc", 3));
    SHOW(poll(&ready, 1, -1));
    fd_set readers = {0}, writers = {0};
    FD_SET(ends[0], &readers), FD_SET(ends[1], &writers);
    SHOW(select(ends[1] + 1, &readers, &writers, NULL, NULL) + FD_ISSET(ends[0], &readers));
    SHOW(close(ends[1]));
    SHOW(read(ends[0], text, 7));
    SHOW(read(ends[0], text, 7));
}

int main(void) {
    descriptors();
    names();
    mappings();
    copies();
    controls();
    sparse();
    pipes();
}
