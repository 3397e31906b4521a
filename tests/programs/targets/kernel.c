/* A small kernel for QEMU's virt board, RV32 or RV64: paging with a fault that is repaired, traps
   at two levels, timer interrupts, counters, atomics, floats and the UART. It prints "kernel ok". */

#include "virt.h"

#define LAZY ((volatile word *)0x40000000)

enum { VALID = 1, DATA = 0x6, CODE = 0x8, USED = 0xc0, TIMER = 0x80, INTERRUPTS = 0x8 };
enum { ENTRIES = 4096 / sizeof(word), TOP_SHIFT = sizeof(word) == 8 ? 30 : 22 };

static word tables[3][ENTRIES] __attribute__((aligned(4096)));
static word frame[ENTRIES] __attribute__((aligned(4096)));
volatile int alarms, faults, calls, illegals;
int lock;
word total;

static word entry(const void *address, word flags) { return (word)address >> 12 << 10 | flags; }

static void set_alarm(unsigned delay) {
  MTIMECMP[1] = -1;
  MTIMECMP[0] = MTIME[0] + delay;
  MTIMECMP[1] = 0;
}

__attribute__((interrupt("machine"), aligned(256))) static void machine_trap(void) {
  word cause = READ(mcause);
  if ((long)cause < 0) {
    alarms++;
    MTIMECMP[1] = -1;
    return;
  }
  if (cause == 2) illegals++; else calls++;
  WRITE(mepc, READ(mepc) + 4);
}

/* The entry's A and D bits are left for the hart. */
__attribute__((interrupt("supervisor"), aligned(256))) static void page_fault(void) {
  faults += READ(stval) == (word)LAZY;
  tables[2][0] = entry(frame, VALID | DATA | (faults > 1 ? USED : 0));
  __asm__ volatile("sfence.vma" ::: "memory");
}

static void print(const char *text) {
  for (; *text; text++) {
    while (!(UART[5] & 0x20)) {}
    UART[0] = *text;
  }
}

__attribute__((noinline)) word work(word rounds) {
  word sum = 1;
  for (word round = 0; round < rounds; round++) sum = LAZY[round % 16] = sum * 33 + round;
  return sum;
}

static void supervisor(void) {
  *LAZY = 1;
  total = work(100);
  __asm__ volatile("ecall\ncsrr zero, mstatus" ::: "memory");
  set_alarm(1000);
  while (alarms < 3) {}
  int expected = 0;
  __atomic_compare_exchange_n(&lock, &expected, 1, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  volatile double third = 1.0;
  third /= READ(time) ? 3 : 2;
  int is_right = faults >= 1 && calls == 1 && illegals == 1 && lock == 1 && third < 0.4;
  print(is_right && frame[3] == total ? "kernel ok\n" : "kernel wrong\n");
  *FINISHER = 0x5555;
}

void boot(void) {
  WRITE(mtvec, machine_trap);
  WRITE(stvec, page_fault);
  WRITE(pmpaddr0, -1);
  WRITE(pmpcfg0, 0x1f);
  WRITE(medeleg, 1 << 13 | 1 << 15);
  WRITE(mcounteren, 7);
  WRITE(mscratch, READ(misa) + READ(mhartid) + READ(minstret));
  SET(mstatus, 1 << 13);

  /* One wait that ends with interrupts off, and one that ends in the handler. */
  set_alarm(1000);
  WRITE(mie, TIMER);
  while (!(READ(mip) & TIMER)) __asm__ volatile("wfi");
  SET(mstatus, INTERRUPTS);
  while (alarms < 1) {}
  set_alarm(2000000);
  while (alarms < 2) __asm__ volatile("wfi");
  CLEAR(mstatus, INTERRUPTS);

  static const word identity[] = {0, 0x2000000, 0x10000000, 0x80000000};
  for (int index = 0; index < 4; index++) {
    word top = identity[index] >> TOP_SHIFT;
    tables[0][top] = entry((void *)(top << TOP_SHIFT), VALID | DATA | CODE | USED);
  }
  tables[0][(word)LAZY >> TOP_SHIFT] = entry(tables[sizeof(word) == 8 ? 1 : 2], VALID);
  tables[1][0] = entry(tables[2], VALID);
  WRITE(satp, (word)1 << (8 * sizeof(word) - 1) | (word)tables >> 12);
  CLEAR(mstatus, 3 << 11);
  SET(mstatus, 1 << 11);
  WRITE(mepc, supervisor);
  __asm__ volatile("mret");
}
