/* A supervisor with its RAM mapped twice, by fresh entries, adds vectors through the high mapping. */
#include "board.h"
#define HIGH(pointer) ((void *)((u64)(pointer) + 0x40000000))
static u64 root[512] __attribute__((aligned(4096)));
volatile u32 numbers[4], sums[4];

/* What a hart with Svade leaves to software. */
HANDLER("machine") void handler(void) {
    CHECK(GET(mcause) == 13 || GET(mcause) == 15);
    put(GET(mcause) == 13 ? 'A' : 'D');
    root[3] |= GET(mcause) == 13 ? 0x40 : 0xc0;
    DO("sfence.vma");
}

__attribute__((noipa)) void done(void) { leave((AT(u64, &root[3]) & 0xc0) == 0xc0 ? sums[2] : 1); }

void main(void) {
    root[0] = 0xcf, root[2] = 0x20000000 | 0xcf, root[3] = 0x20000000 | 0x07;
    PUT(mtvec, handler); PUT(satp, 8ul << 60 | (u64)root >> 12); SET(mstatus, 1 << 9);
    enter_supervisor();
    numbers[1] = 11;
    numbers[2] = 22;
    asm volatile(".option arch, +v; vsetivli zero, 4, e32, m1, ta, ma; vle32.v v1, (%0); vadd.vi v2, v1, 3; vse32.v v2, (%1)"
                 :: "r"(HIGH(numbers)), "r"(HIGH(sums)) : "memory");
    done();
}
