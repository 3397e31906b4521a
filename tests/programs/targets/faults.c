/* Every kind of trap but page faults, from three privilege levels, through a vectored handler, and
   CSR fields that an implementation may choose. For QEMU's virt board; it prints "!" at its end. */

#include "virt.h"

/* Each instruction is four bytes long, so that a handler can skip it. */
#define TRY(code) \
  __asm__ volatile(".option push\n.option norvc\n" code "\n.option pop" ::: "memory", "t0", "t1")

enum { SUPERVISOR_SOFTWARE = 1, SOFTWARE = 3, EXTERNAL = 11, UART_SOURCE = 10, FLOATS = 0x6000 };
enum { PLIC_ENABLE = 0x2000, PLIC_CLAIM = 0x200004 };

volatile word seen, interrupts;
word cells[2] __attribute__((aligned(8)));
extern char vectors[];

__asm__(".balign 256\nvectors: .option push\n.option norvc\n.rept 16\nj machine_trap\n.endr\n.option pop");

__attribute__((interrupt("machine"))) void machine_trap(void) {
  word cause = READ(mcause);
  seen = READ(mtval) + READ(mstatus);
  if ((long)cause >= 0) {
    WRITE(mepc, READ(mepc) + 4);
    return;
  }
  *MSIP = 0;
  UART[1] = 0;
  if ((cause & 15) == EXTERNAL) PLIC(PLIC_CLAIM) = PLIC(PLIC_CLAIM);
  interrupts++;
}

__attribute__((interrupt("supervisor"), aligned(4))) static void supervisor_trap(void) {
  seen = READ(stval) + READ(sstatus);
  if ((long)READ(scause) >= 0) {
    WRITE(sepc, READ(sepc) + 4);
    return;
  }
  CLEAR(sip, 1 << SUPERVISOR_SOFTWARE);
  interrupts++;
}

static void user(void) {
  TRY("csrr t0, sstatus\nsret\nsfence.vma\nrdinstret t0\necall\nebreak");
  UART[0] = '!';
  *FINISHER = 0x5555;
}

static void supervisor(void) {
  WRITE(stvec, supervisor_trap);
  SET(sie, 1 << SUPERVISOR_SOFTWARE);
  SET(sstatus, 2);
  SET(sip, 1 << SUPERVISOR_SOFTWARE);
  while (interrupts < 3) {}
  TRY("mret\necall");
  CLEAR(sstatus, 1 << 8);
  WRITE(sepc, user);
  TRY("sret");
}

void boot(void) {
  WRITE(mtvec, vectors + 1);
  WRITE(pmpaddr0, -1);
  WRITE(pmpcfg0, 0x1f);
  WRITE(medeleg, -1);
  WRITE(mie, -1);
  WRITE(mepc, -1);
  seen = READ(medeleg) + READ(mie) + READ(mepc) + READ(marchid) + READ(misa);
  WRITE(medeleg, 1 << 8);
  WRITE(mideleg, 1 << SUPERVISOR_SOFTWARE);
  WRITE(mie, 1 << SOFTWARE | 1 << EXTERNAL);

  TRY(".word 0\nebreak\necall\ncsrw mhartid, t0\nlw t0, 0(zero)\nsw t0, 0(zero)");
  TRY("lla t1, cells + 1\nlw t0, 0(t1)\nsw t0, 0(t1)\nlr.w t0, (t1)");
  TRY("lla t1, cells\nlr.w t0, (t1)\necall\nsc.w t0, t0, (t1)");
  TRY("fadd.s ft1, ft0, ft0");
  SET(mstatus, FLOATS);
  TRY("fdiv.s ft1, ft0, ft0\ncsrwi frm, 5\nfadd.s ft1, ft0, ft0");

  SET(mstatus, 8);
  *MSIP = 1;
  while (interrupts < 1) {}
  PLIC(4 * UART_SOURCE) = 1;
  PLIC(PLIC_ENABLE) = 1 << UART_SOURCE;
  UART[1] = 2;
  while (interrupts < 2) {}

  CLEAR(mstatus, 8 | 3 << 11);
  SET(mstatus, 1 << 11);
  WRITE(mepc, supervisor);
  TRY("mret");
}
