// Misbehaves as the first letter of its argument says.
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

volatile unsigned long progress;

__attribute__((noinline)) static long descend(long depth) {
    progress = depth;
    return descend(depth + 1) + progress;
}

static char *reserve(unsigned long size) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

int main(int argc, char **argv) {
    static char line[4096];
    const unsigned long terabyte = 1ul << 40, scribbled = 48 << 20;
    char *memory;
    switch (argv[1][0]) {
    case 'm': // Maps a terabyte, and writes to one page of it after another.
        if ((memory = reserve(terabyte)) == MAP_FAILED)
            return 1;
        for (memory[terabyte - 1] = 1;; progress++)
            memory[progress << 12] = 1;
    case 'd': // Divides a mapping into as many as it may.
        for (memory = reserve(terabyte); !mprotect(memory + (progress << 13), 4096, PROT_READ);)
            progress++;
        return 2;
    case 'g': // Gulps input without end.
        memory = reserve(1 << 16);
        for (int zeros = open("/dev/zero", O_RDONLY); read(zeros, memory, 1 << 16) > 0;)
            progress++;
        return 1;
    case 'r':
        return descend(0);
    case 'f': // Floods its output.
        for (memset(line, '.', sizeof line);; progress++)
            write(1, line, sizeof line);
    case 's': // Scribbles on every page of 48 MiB, again and again.
        for (memory = reserve(scribbled); progress < 1000000; progress++)
            memory[(progress << 12) % scribbled]++;
        return 0;
    default: // Never ends.
        for (write(1, "spinning\n", 9);;)
            progress++;
    }
}
