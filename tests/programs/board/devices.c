/* The clock's alarm after an idle hour, the entropy device, and the supervisor's external interrupt. */
#include "board.h"
#define RTC(offset) AT(u32, 0x101000 + (offset))
#define REG(offset) AT(u32, 0x10001000 + (offset))
static volatile struct { u64 address; u32 length; u16 flags, next; } table[2] __attribute__((aligned(16)));
static volatile struct { u16 flags, index, ring[2], event; } offered;
static volatile struct { u16 flags, index; struct { u32 id, length; } ring[2]; u16 event; } used;
static volatile u64 noise[2];

static u64 date(void) { u64 low = RTC(0); return (u64)RTC(4) << 32 | low; }
static void offer(void) { DO("fence"); offered.index++; DO("fence"); REG(0x50) = 0; }

void main(void) {
    u64 due = date() + 3600000000000;
    CHECK(due > 1700000000000000000);
    PLIC_PRIORITY(11) = 1; PLIC_ENABLE(1) = 1 << 11; SET(mie, 1 << 9);
    RTC(0x10) = 1; RTC(0xc) = due >> 32; RTC(8) = due;
    while (!(GET(mip) & 1 << 9)) DO("wfi");
    CHECK(date() >= due && date() < due + 1000000);
    /* Setting another bit of mip must not latch the controller's line. */
    SET(mip, 2);
    CHECK(PLIC_CLAIM(1) == 11);
    RTC(0x1c) = 1; PLIC_CLAIM(1) = 11;
    CHECK((GET(mip) & 0x202) == 2);

    CHECK(REG(8) == 4 && AT(u32, 0x10002000) == 0x74726976 && AT(u32, 0x10002008) == 0);
    REG(0x70) = 11; REG(0x38) = 2;
    REG(0x80) = (u64)table; REG(0x90) = (u64)&offered; REG(0xa0) = (u64)&used;
    REG(0x44) = 1; REG(0x70) = 15;
    table[0].address = (u64)noise; table[0].length = 16; table[0].flags = 2;
    offer();
    CHECK(used.index == 1 && used.ring[0].length == 16 && noise[0] != noise[1]);
    /* A chain that loops is refused, and the device asks for a reset. */
    table[0].flags = 3;
    offer();
    CHECK(used.index == 1 && REG(0x70) & 0x40);
    print("noise "); print_number(noise[0]); put('\n');
    leave(0);
}
