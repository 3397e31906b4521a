// Appends numbered lines to `written` and to its output, until it is stopped or has written as many as it is told.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int file = open("written", O_WRONLY | O_CREAT | O_TRUNC, 0600), counter = open("count", O_RDWR | O_CREAT, 0600);
    ftruncate(counter, 8);
    volatile long *count = mmap(0, 8, PROT_WRITE, MAP_SHARED, counter, 0);
    for (long line = 1; argc < 2 || line <= atol(argv[1]); line++) {
        char noise[4096];
        getrandom(noise, sizeof noise, 0);
        *count = line;
        dprintf(file, "%ld\n", line);
        dprintf(1, "%ld\n", line);
        usleep(500);
    }
}
