/* A kernel for two harts that panics if it is given a long name. */
typedef unsigned long u64;
#define UART ((volatile char *)0x10000000)
#define FINISHER ((volatile int *)0x100000)
#define GET(csr) ({ u64 value; asm volatile("csrr %0, " #csr : "=r"(value)); value; })
#define PUT(csr, value) asm volatile("csrw " #csr ", %0" :: "r"((u64)(value)) : "memory")
#define STIMECMP(value) PUT(0x14d, value)
#define ALIAS 0xffffffff00000000

u64 uptime;
volatile struct task { char name[8]; u64 *clock; } task = { "idle", &uptime };

void panic(const char *why) {
    while (*why) UART[0] = *why++;
    *FINISHER = 1 << 16 | 0x3333;
}

void account(volatile struct task *task) {
    ++*task->clock;
}

__attribute__((interrupt("supervisor"), aligned(4))) void trap(void) {
    if ((long)GET(scause) >= 0) panic("panic: page fault in the kernel\n");
    account(&task);
    STIMECMP(GET(time) + 50000);
}

void idle(void) {
    STIMECMP(0);
    PUT(sie, 32);
    PUT(sstatus, GET(sstatus) | 2);
    for (;;) asm("wfi");
}

void read_name(volatile char *name) {
    for (;;) {
        while (!(UART[5] & 1)) {}
        char key = UART[0];
        if (key == '\n') return;
        *name++ = key;
    }
}

/* Three pages of a gigabyte: the devices, RAM, and RAM again at a high address. */
__attribute__((aligned(4096))) u64 page_table[512] = { [0] = 0xc7, [2] = 0x200000cf, [510] = 0x200000c7 };
__attribute__((aligned(16))) char stacks[2][4096];

void main(u64 hart) {
    PUT(satp, 8ul << 60 | (u64)page_table >> 12);
    PUT(stvec, trap);
    if (hart == 0) idle();
    read_name(task.name + ALIAS);
    for (;;) asm("wfi");
}

/* Machine mode hands all memory, the traps and the timer to supervisor mode. */
asm(".text\n.globl _start\n_start:\n"
    "la sp, stacks; addi t0, a0, 1; slli t0, t0, 12; add sp, sp, t0\n"
    "li t0, -1; csrw pmpaddr0, t0; csrw medeleg, t0; csrw mideleg, t0; csrw mcounteren, t0\n"
    "slli t0, t0, 63; csrs 0x30a, t0; csrwi pmpcfg0, 0x1f\n"
    "li t0, 0x2800; csrw mstatus, t0; la t0, main; csrw mepc, t0; mret");
