/* Sv48, Sv57, Svnapot, Svpbmt, Svinval and Svadu, as the privileged manual gives them. */
#include "board.h"
#define PAGE __attribute__((aligned(4096)))
#define ENTRY(address, flags) ((u64)(address) >> 12 << 10 | (flags))
#define PBMTE (1ul << 62)
#define ADUE (1ul << 61)
#define NAPOT (1ul << 63)
enum { TABLE = 1, FRESH = 0x07, DATA = 0xc7, LOAD_PAGE_FAULT = 13 };
static u64 tables[5][512] PAGE;
static volatile u64 frames[16][512] __attribute__((aligned(65536)));
static volatile u64 cause;

HANDLER("machine") static void handler(void) { cause = GET(mcause); PUT(mepc, after(GET(mepc))); }

/* A load as supervisor mode would make it. Gives its value, or the cause of its fault. */
static u64 load(u64 address) {
    u64 value;
    cause = 0;
    /* sfence.w.inval, sinval.vma and sfence.inval.ir */
    DO(".word 0x18000073, 0x16000073, 0x18100073");
    CHECK(cause == 0);
    CLEAR(mstatus, 3 << 11); SET(mstatus, 1 << 11);
    asm volatile("csrs mstatus, %2; ld %0, (%1); csrc mstatus, %2" : "=&r"(value) : "r"(address), "r"(1 << 17) : "memory");
    return cause ? cause : value;
}

void main(void) {
    PUT(mtvec, handler); PUT(pmpaddr0, -1); PUT(pmpcfg0, 0x1f);
    for (int i = 0; i < 16; i++) frames[i][0] = 100 + i;
    /* tables[n] is of level n. Entries 0 and 1 of each lead on. */
    for (int level = 1; level < 5; level++) tables[level][0] = tables[level][1] = ENTRY(tables[level - 1], TABLE);
    tables[0][0] = ENTRY(frames[3], DATA);
    for (u64 levels = 3; levels <= 5; levels++) {
        u64 satp = (5 + levels) << 60 | (u64)tables[levels - 1] >> 12, highest = 1ul << (3 + 9 * levels);
        PUT(satp, satp);
        CHECK(GET(satp) == satp && load(0) == 103 && load(highest) == 103);
        CHECK(load(highest << 9) == LOAD_PAGE_FAULT);
    }

    for (int i = 0; i < 16; i++) tables[0][i] = ENTRY(frames[8], DATA) | NAPOT;
    CHECK(load(0) == 100 && load(0xd000) == 113);
    tables[0][0] = ENTRY(frames[4], DATA) | NAPOT;
    CHECK(load(0) == LOAD_PAGE_FAULT);

    tables[0][0] = ENTRY(frames[5], DATA) | 1ul << 61;
    PUT(0x30a, 0);
    CHECK(load(0) == LOAD_PAGE_FAULT);
    PUT(0x30a, PBMTE);
    CHECK(load(0) == 105);

    tables[0][0] = ENTRY(frames[6], FRESH);
    CHECK(load(0) == LOAD_PAGE_FAULT && (AT(u64, tables[0]) & 0xc0) == 0);
    PUT(0x30a, ADUE);
    CHECK(load(0) == 106 && (AT(u64, tables[0]) & 0xc0) == 0x40);
    print("ok\n");
    leave(0);
}
