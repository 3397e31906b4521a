// Assembles a function in a buffer, copies it into place, and names it in a perf map.
// Tests name its line numbers.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

long result;
char input[8];

__attribute__((noinline)) void assemble(uint32_t *buffer, int value) {
    buffer[0] = 0x00000513 | value << 20;  // li a0, value
    buffer[1] = 0x00008067;                // ret
}

int main(int argc, char **argv) {
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint32_t buffer[2];
    assemble(buffer, 41 + argc);
    memcpy(code, buffer, 8 * argc);
    __builtin___clear_cache(code, code + 8);
    char path[32];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 8 answer\n", (long)code);
    fclose(map);
    result = ((long (*)(void))code)();
    unlink(path);
    return read(0, input, sizeof input);
}
