// Firmware in ROM, with no tohost: it copies its data, takes interrupts, and echoes one line.
#define UART ((volatile unsigned char *)0x10000000)
#define MSIP (*(volatile unsigned *)0x2000000)
#define MTIMECMP ((volatile unsigned *)0x2004000)
#define MTIME ((volatile unsigned *)0x200bff8)
#define FINISHER (*(volatile unsigned *)0x100000)

extern char data_start[], data_end[], data_image[];
char greeting[] = "booted\n";
static volatile int interrupts;

static void put(char c) {
    while (!(UART[5] & 0x20))
        ;
    UART[0] = c;
}

static void print(const char *text) {
    while (*text)
        put(*text++);
}

static void arm_timer(unsigned delay) {
    MTIMECMP[0] = MTIME[0] + delay;
    MTIMECMP[1] = 0;
}

__attribute__((interrupt, aligned(4))) static void handler(void) {
    long cause;
    asm volatile("csrr %0, mcause" : "=r"(cause));
    print(cause >= 0 ? "exception\n" : (cause & 15) == 7 ? "timer\n" : "software\n");
    MTIMECMP[1] = -1;
    MSIP = 0;
    interrupts++;
    if (cause >= 0)
        FINISHER = 9 << 16 | 0x3333;
}

void start(void) {
    for (volatile char *to = data_start, *from = data_image; to < data_end;)
        *to++ = *from++;
    print(greeting);
#ifdef TOUCH
    *(volatile unsigned *)TOUCH = 1;
#endif
    arm_timer(100000);
    asm volatile("csrw mtvec, %0; csrs mie, %1; wfi; csrsi mstatus, 8" ::"r"(handler), "r"(0x88));
    while (interrupts < 1)
        ;
    MSIP = 1;
    while (interrupts < 2)
        ;
    arm_timer(3000);
    while (interrupts < 3)
        ;
    for (char c = 0; c != '\n'; put(c = UART[0]))
        while (!(UART[5] & 1))
            ;
    FINISHER = 0x5555;
}

asm(".section .reset, \"ax\"; .globl reset; reset: la sp, stack_top; j start; .text");
