// A bare machine whose timer interrupts a loop that rewrites itself, and that prints to its console.
typedef unsigned long word;

#define MTIMECMP (*(volatile unsigned *)0x2004000)
#define MTIMECMP_HIGH (*(volatile unsigned *)0x2004004)
#define MTIME (*(volatile unsigned *)0x200bff8)
#define CONSOLE (*(volatile char *)0x10000000)

volatile unsigned long long tohost, fromhost;
volatile struct {
    word round, sum, interrupts, cells[22];
} state;
unsigned code[2];
char stack[1024] __attribute__((aligned(16)));

// Where and when each interrupt comes goes into the state.
__attribute__((interrupt, aligned(4))) static void on_timer(void) {
    word pc, retired;
    asm volatile("csrr %0, mepc; csrr %1, minstret" : "=r"(pc), "=r"(retired));
    state.interrupts = state.interrupts * 31 + pc + retired;
    MTIMECMP = MTIME + STEPS + state.sum % 50;
}

void run(void) {
    MTIMECMP = 30, MTIMECMP_HIGH = 0;
    asm volatile("csrw mtvec, %0; csrs mie, %1; csrsi mstatus, 8" ::"r"(on_timer), "r"(0x80));
    while (++state.round <= 8) {
        code[0] = (state.interrupts & 0x7ff) << 20 | 0x50513; // addi a0, a0, INTERRUPTS
        code[1] = 0x8067;                                     // ret
        asm volatile("fence.i" ::: "memory");
        for (word i = 0; i < STEPS; i++) {
            state.sum = ((word(*)(word))code)(state.sum * 33 ^ state.cells[state.sum % 16]);
            state.cells[i % 16] += state.sum >> 7;
        }
        asm volatile("wfi");
        CONSOLE = 'a' + state.sum % 26;
    }
    CONSOLE = '\n';
    tohost = state.interrupts ? 1 : 3;
    for (;;)
        ;
}

asm(".globl _start; _start: la sp, stack + 1024; j run");
