// Writes code through one view of a file and runs it through another, as a hardened JIT does.
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
    int fd = memfd_create("code", 0);
    ftruncate(fd, 4096);
    unsigned *written = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    char *run = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    close(fd);
    for (unsigned value = 1; value <= 3; value++) {
        written[0] = value << 20 | 0x513; // li a0, value
        written[1] = 0x8067;              // ret
        __builtin___clear_cache(run, run + 8);
        printf("%d", ((int (*)(void))run)());
    }
}
