// Reads a file to its end, and prints how long it is: long_read FILE.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static char buffer[1 << 16];

int main(int argc, char **argv) {
    long total = 0, count;
    for (int file = open(argv[1], O_RDONLY); (count = read(file, buffer, sizeof buffer)) > 0;) total += count;
    printf("%ld\n", total);
}
