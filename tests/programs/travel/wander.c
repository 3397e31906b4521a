// Does all that makes a replay hard: it reads files, clocks and entropy, writes a file, takes
// faults and timer signals, and rewrites hot code. It has no library, so a recording of it is small.
typedef unsigned long word;

enum { READ = 1, WRITE = 2, EXECUTE = 4, PRIVATE = 2, ANONYMOUS = 0x20, HERE = -100 };
enum { SIGUSR1 = 10, SIGSEGV = 11, SIGALRM = 14, SIGVTALRM = 26 };

struct {
    word round, sum, signals, entropy, time[2], text[2], cells[16];
    double mean;
} state;
word started, *guarded;
unsigned *code;

static long call(long number, long a, long b, long c, long d, long e) {
    register long a0 asm("a0") = a, a1 asm("a1") = b, a2 asm("a2") = c, a3 asm("a3") = d;
    register long a4 asm("a4") = e, a5 asm("a5") = 0, a7 asm("a7") = number;
    asm volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a7) : "memory");
    return a0;
}

#define FIRST_FIVE(number, a, b, c, d, e, ...) call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))
#define SYSTEM(...) FIRST_FIVE(__VA_ARGS__, 0, 0, 0, 0, 0)
enum { OPENAT = 56, CLOSE = 57, LSEEK = 62, READ_FILE, WRITE_FILE, FSTAT = 80, EXIT = 93 };
enum { SETITIMER = 103, CLOCK_GETTIME = 113, KILL = 129, SIGACTION = 134, GETPID = 172 };
enum { BRK = 214, MMAP = 222, MPROTECT = 226, GETRANDOM = 278 };

static void on_signal(int number) {
    state.signals = state.signals * 31 + number;
    if (number == SIGSEGV)
        SYSTEM(MPROTECT, guarded, 4096, READ | WRITE);
}

static void print(int file, word value) {
    char line[17];
    for (int at = 0; at < 16; at++)
        line[at] = "0123456789abcdef"[value >> (60 - 4 * at) & 15];
    line[16] = '\n';
    SYSTEM(WRITE_FILE, file, line, sizeof line);
}

static void set_up(void) {
    static const int handled[] = {SIGUSR1, SIGSEGV, SIGALRM, SIGVTALRM};
    static word action[3] = {(word)on_signal}, status[16];
    static const word every_20_us[4] = {0, 20, 0, 20}, every_2_ms[4] = {0, 2000, 0, 2000};
    for (int i = 0; i < 4; i++)
        SYSTEM(SIGACTION, handled[i], action, 0, 8);
    code = (unsigned *)SYSTEM(MMAP, 0, 4096, READ | WRITE | EXECUTE, PRIVATE | ANONYMOUS, -1);
    guarded = (word *)SYSTEM(MMAP, 0, 4096, READ, PRIVATE | ANONYMOUS, -1);
    long input = SYSTEM(OPENAT, HERE, "input");
    SYSTEM(FSTAT, input, status);
    SYSTEM(LSEEK, input, 1);
    SYSTEM(READ_FILE, input, &state.text[0], 8);
    state.sum = status[6] + *(word *)SYSTEM(MMAP, 0, 4096, READ, PRIVATE, input);
    SYSTEM(CLOSE, input);
    SYSTEM(READ_FILE, 0, &state.text[1], 8);
    SYSTEM(BRK, SYSTEM(BRK, 0) + 8192);
    SYSTEM(SETITIMER, 0, every_2_ms);
    SYSTEM(SETITIMER, 1, every_20_us);
}

__attribute__((noinline)) void one_round(word round) {
    state.round = round;
    SYSTEM(GETRANDOM, &state.entropy, 8);
    SYSTEM(CLOCK_GETTIME, 1, state.time);
    code[0] = (state.entropy & 0x7ff) << 20 | 0x50513; // addi a0, a0, ENTROPY
    code[1] = 0x8067;                                  // ret
    asm volatile("fence.i" ::: "memory");
    for (word i = 0; i < STEPS; i++) {
        state.sum = ((word(*)(word))code)(state.sum * 33 ^ state.cells[state.sum % 16]);
        state.cells[i % 16] += state.sum >> 7;
        state.mean += (state.sum % 1000 - state.mean) / 3;
    }
    SYSTEM(MPROTECT, guarded, 4096, READ);
    *(volatile word *)guarded += state.time[1];
    SYSTEM(KILL, SYSTEM(GETPID), SIGUSR1);
    state.sum += *guarded + state.signals + state.text[round % 2];
}

void run(void) {
    started = 1;
    set_up();
    long log = SYSTEM(OPENAT, HERE, "log", 02101, 0644); // Appends, and creates.
    for (word round = 1; round <= 8; round++) {
        one_round(round);
        print(1, state.sum);
        print(log, state.sum);
    }
    SYSTEM(EXIT, 7);
}

asm(".globl _start; _start: .option push; .option norelax; lla gp, __global_pointer$; .option pop; call run");
