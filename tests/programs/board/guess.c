/* A supervisor whose data is at a high address, and which likes one number. */
#include "board.h"
static u64 root[512] __attribute__((aligned(4096)));
static volatile u64 guess[2] = { 1 };
#define HIGH 0xffffffff00000000

__attribute__((noipa)) void found(void) { leave(9); }
__attribute__((noipa)) void judge(volatile u64 *number) { number[1] = number[0] * 3; if (number[1] + 4 == 130) found(); }

void main(void) {
    root[0] = 0xc7; root[2] = 0x200000cf; root[510] = 0x200000c7;
    enter_supervisor();
    PUT(satp, 8ul << 60 | (u64)root >> 12);
    judge((volatile u64 *)((u64)guess + HIGH));
    leave(0);
}
