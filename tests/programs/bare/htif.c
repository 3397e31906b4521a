// Prints through both of HTIF's routes, and reports STATUS.
volatile unsigned long long tohost, fromhost;
char stack[1024] __attribute__((aligned(16)));

static void send(unsigned long long command) {
    tohost = command;
    while (!fromhost)
        ;
    fromhost = 0;
}

void start(void) {
    static volatile unsigned long long call[8] = {64, 1};
    send(0x0101ull << 48 | '>');
    call[2] = (unsigned long)"proxied\n", call[3] = 8;
    send((unsigned long)call);
    // Only the low word, as older tests write it.
    *(volatile unsigned *)&tohost = (call[0] == 8 ? STATUS : 99) << 1 | 1;
    for (;;)
        ;
}

asm(".globl _start; _start: la sp, stack + 1024; j start");
