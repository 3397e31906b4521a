// Prints what a process is given at start-up, copies its input, and exits with status 3.
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

extern char _start[];
static __thread int counter = 41;

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        printf("argument %d: %s\n", i, argv[i]);
    printf("%s %d\n", getenv("GREETING"), ++counter);
    unsigned long vectors = 1 << ('V' - 'A'); // QEMU 7.2 has none by default.
    printf("%lu %d %lx\n", getauxval(AT_PAGESZ), getauxval(AT_ENTRY) == (unsigned long)_start, getauxval(AT_HWCAP) & ~vectors);

    struct utsname system;
    char self[4096] = {0};
    uname(&system);
    printf("%s %s %d\n", system.sysname, system.machine, readlink("/proc/self/exe", self, sizeof self) > 0 && strstr(self, "/process"));

    unsigned long first, second;
    struct timespec before, after, pause = {0, 2000000};
    getrandom(&first, sizeof first, 0), getrandom(&second, sizeof second, 0);
    clock_gettime(CLOCK_MONOTONIC, &before), nanosleep(&pause, NULL), clock_gettime(CLOCK_MONOTONIC, &after);
    long waited = (after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec;
    printf("%d %d %d\n", first != second, waited >= pause.tv_nsec, time(NULL) > 1600000000);

    for (int c; (c = getchar()) != EOF;)
        putchar(c);
    fputs("done\n", stderr);
    return 3;
}
