/* Three harts pass a turn round by IPIs, each waiting in wfi. The last uses Zba. */
#include "board.h"
volatile u64 total;

void main(u64 hart) {
    SET(mie, 8);
    while (hart && !(GET(mip) & 8)) DO("wfi");
    MSIP(hart) = 0;
    for (int i = 0; i < 200; i++) total += hart;
    if (hart < 2) { MSIP(hart + 1) = 1; return; }
    asm volatile(".word 0x2052a2b3" ::: "t0"); /* sh1add t0, t0, t0 */
    print_number(total);
    leave(0);
}
