// A run that depends on everything that replay must get right: input, the clock, randomness, a
// signal handler, a file that is appended to, and code that is rewritten.
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

uint64_t state = 1;
int round_number;

static void mix(uint64_t value) { state = (state ^ value) * 0x9e3779b97f4a7c15u + 1; }

static void on_signal(int number) { mix(number); }

__attribute__((noinline)) void log_round(int log) {
    if (log >= 0 && write(log, "x", 1) != 1) mix(0);
}

int main(int argc, char **argv) {
    int log = argc > 1 ? open(argv[1], O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    uint32_t *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGUSR1, on_signal);
    for (round_number = 0; round_number < 8; round_number++) {
        struct timespec now;
        uint64_t input = 0;
        clock_gettime(CLOCK_REALTIME, &now);
        mix(now.tv_nsec);
        mix(read(0, &input, 2));
        mix(input);
        mix(getrandom(&input, 8, 0));
        mix(input);
        raise(SIGUSR1);
        code[0] = 0x00050513 | (state & 0x7ff) << 20;  // addi a0, a0, N
        code[1] = 0x00008067;                          // ret
        __builtin___clear_cache((char *)code, (char *)(code + 2));
        for (int i = 0; i < 20000; i++) mix(((uint64_t (*)(uint64_t))code)(i));
        log_round(log);
    }
    printf("state %llx\n", (unsigned long long)state);
    return 7;
}
