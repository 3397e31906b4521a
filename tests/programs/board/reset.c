/* Resets the board twice. Each boot finds its image and the devices as new, and the rest of RAM as it was left. */
#include "board.h"
#define BOOTS AT(u64, 0x81000000)
static volatile u64 given = 7, zero, arrived;

void main(u64 hart, u32 *tree) {
    CHECK((GET(mstatus) & 8) == 0 && *tree == 0xedfe0dd0);
    SET(mstatus, 8);
    if (hart == 0) { arrived = 1; return; }
    while (!arrived) {}
    CHECK(given == 7 && zero == 0 && PLIC_PRIORITY(10) == 0);
    given = zero = PLIC_PRIORITY(10) = 1, *tree = 0;
    print("boot "), print_number(++BOOTS), print("\n");
    if (BOOTS == 3) leave(5);
    AT(u32, 0x100000) = 0x7777;
    for (;;) {}
}
