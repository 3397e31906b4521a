// The system calls whose form differs on RV32, with no C library. The status is the first check that failed.
static long call(long number, long a, long b, long c, long d, long e, long f) {
    register long a0 asm("a0") = a, a1 asm("a1") = b, a2 asm("a2") = c, a3 asm("a3") = d, a4 asm("a4") = e, a5 asm("a5") = f;
    register long a7 asm("a7") = number;
    asm volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a7) : "memory");
    return a0;
}

#define CHECK(condition) if (!(condition)) call(93, __COUNTER__ + 1, 0, 0, 0, 0, 0)

static volatile long fault_address;

static void skip(int number, long *about, long *context) {
    fault_address = about[3];
    context[40] += 4;
}

void run(long *stack) {
    char **argv = (char **)stack + 1, magic[4];
    long long position, now[2], status[32];
    CHECK(stack[0] == 2 && call(64, 1, (long)argv[1], 3, 0, 0, 0) == 3);
    long fd = call(56, -100, (long)argv[0], 0, 0, 0, 0);
    CHECK(call(62, fd, 1, 5, (long)&position, 0, 0) == 0 && position == 0x100000005);
    CHECK(call(67, fd, (long)magic, 3, 1, 0, 0) == 3 && magic[0] == 'E');
    CHECK(call(291, fd, (long)"", 0x1000, 0x7ff, (long)status, 0) == 0 && status[5] > 4096);
    char *second_page = (char *)call(222, 0, 4096, 1, 2, fd, 1);
    CHECK(call(67, fd, (long)magic, 1, 4097, 0, 0) == 1 && magic[0] == second_page[1]);
    CHECK(call(403, 0, (long)now, 0, 0, 0, 0) == 0 && now[0] > 1600000000);
    long end = call(214, 0, 0, 0, 0, 0, 0);
    CHECK(call(214, end + 8192, 0, 0, 0, 0, 0) == end + 8192 && ((char *)end)[8191] == 0);
    long action[5];
    action[0] = (long)skip, action[1] = 4, action[2] = action[3] = action[4] = 0;
    CHECK(call(134, 11, (long)action, 0, 8, 0, 0) == 0);
    asm volatile(".option push; .option norvc; lw zero, 24(zero); .option pop");
    CHECK(fault_address == 24);
    call(93, 0, 0, 0, 0, 0, 0);
}

asm(".globl _start; _start: .option push; .option norelax; la gp, __global_pointer$; .option pop; mv a0, sp; j run");
