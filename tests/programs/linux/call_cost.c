// Makes one system call many times: call_cost NAME COUNT.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int own = open(argv[0], O_RDONLY), which = argv[1][0];
    char bytes[64];
    struct stat status;
    struct timespec now;
    for (long left = atol(argv[2]); left > 0; left--) {
        if (which == 'g') getppid();
        if (which == 'p') pread(own, bytes, sizeof bytes, 0);
        if (which == 's') stat(argv[0], &status);
        if (which == 'c') clock_gettime(CLOCK_MONOTONIC, &now);
    }
}
