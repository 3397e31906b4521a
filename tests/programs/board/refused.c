/* A supervisor's store that the second PMP entry refuses. */
#include "board.h"
static volatile u64 secret[512] __attribute__((aligned(4096)));

HANDLER("machine") void handler(void) { leave(GET(mcause)); }

void main(void) {
    PUT(mtvec, handler);
    PUT(pmpaddr0, 0); PUT(pmpaddr1, ((u64)secret + 2047) >> 2); PUT(pmpaddr2, -1); PUT(pmpcfg0, 0x1f1900);
    CLEAR(mstatus, 3 << 11); SET(mstatus, 1 << 11);
    asm volatile("la t0, 1f; csrw mepc, t0; mret; 1:" ::: "t0", "memory");
    secret[5] = secret[4] + 1;
    leave(0);
}
