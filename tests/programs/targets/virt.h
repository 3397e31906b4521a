/* CSRs, and the devices of QEMU's virt board. */

typedef unsigned long word;

#define READ(csr) ({ word value; __asm__ volatile("csrr %0, " #csr : "=r"(value)); value; })
#define WRITE(csr, value) __asm__ volatile("csrw " #csr ", %0" ::"r"((word)(value)) : "memory")
#define SET(csr, bits) __asm__ volatile("csrs " #csr ", %0" ::"r"((word)(bits)) : "memory")
#define CLEAR(csr, bits) __asm__ volatile("csrc " #csr ", %0" ::"r"((word)(bits)) : "memory")

#define UART ((volatile unsigned char *)0x10000000)
#define FINISHER ((volatile unsigned *)0x100000)
#define MSIP ((volatile unsigned *)0x2000000)
#define MTIMECMP ((volatile unsigned *)0x2004000)
#define MTIME ((volatile unsigned *)0x200bff8)
#define PLIC(offset) (*(volatile unsigned *)(0xc000000 + (offset)))

char stack[4096] __attribute__((aligned(16)));

__asm__(".section .text.start, \"ax\"\n.globl _start\n_start: lla sp, stack + 4096\nj boot\n.text");
