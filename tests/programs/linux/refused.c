// Asks for one of the things that strata does not do, as its argument says.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int ends[2];
    if (!strcmp(argv[1], "pipe"))
        pipe(ends), read(ends[0], ends, 1);
    if (!strcmp(argv[1], "privileged"))
        asm volatile("csrr a0, mhartid" ::: "a0");
    for (int round = 0; round < 2 && !strcmp(argv[1], "unknown"); round++)
        printf("%d\n", syscall(SYS_quotactl, 0, 0, 0, 0) < 0 && errno == ENOSYS);
    if (!strcmp(argv[1], "open"))
        printf("%d\n", open(argv[2], O_RDONLY) < 0 && errno == EACCES);
}
