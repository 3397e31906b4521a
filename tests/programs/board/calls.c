/* Firmware with a handler in assembly that has no call-frame information, and a caller that it starts. */
#include "board.h"
#ifdef PAYLOAD
__attribute__((noipa)) u64 ask(u64 question) { register u64 a0 asm("a0") = question; asm volatile("ecall" : "+r"(a0) :: "memory"); return a0 + 1; }
void main(void) { leave(ask(1) + ask(20)); }
#else
__attribute__((noipa)) u64 serve(u64 question) { PUT(mepc, GET(mepc) + 4); return 2 * question; }
u8 own_stack[1024] __attribute__((aligned(16)));
asm(".balign 4\nentry: csrw mscratch, sp; la sp, own_stack + 1008; sd ra, (sp); call serve\n"
    "ld ra, (sp); csrr sp, mscratch\nleaving: mret");

void main(void) {
    extern char entry[];
    PUT(mtvec, entry);
    enter_supervisor();
    ((void (*)(u64))0x80200000)(0);
}
#endif
