// LR and SC under Sv39, often enough to be compiled. Link it at 0x80000000.
// The exit status is the number of the check that fails.

#define WINDOW 0x40000000           // two virtual pages, mapped by `leaves`
#define ROUNDS 700

    .option norelax
    .macro map entry, page, flags
    la t0, \page
    srli t0, t0, 2
    ori t0, t0, \flags
    sd t0, \entry, t1
    sfence.vma
    .endm

    .globl _start, tohost
_start:
    la t0, trapped
    csrw mtvec, t0
    li t0, -1
    csrw pmpaddr0, t0
    csrwi pmpcfg0, 0x1f
    li t0, 1 << 61                  // with Svadu, the hart sets A and D bits only if asked
    csrs menvcfg, t0
    map root + 8, middle, 0x01
    map middle, leaves, 0x01
    map leaves + 8, first, 0xc7
    la t0, root
    srli t0, t0, 12
    li t1, 8 << 60
    or t0, t0, t1
    csrw satp, t0
    li t0, 1 << 11                  // return to supervisor mode
    csrw mstatus, t0
    la t0, supervisor
    csrw mepc, t0
    li s0, WINDOW
    li s1, WINDOW + 4096
    li s2, ROUNDS
    mret

supervisor:
    li a0, 1                        // a pair succeeds, and sets the page's A and D bits
    map leaves, first, 0x07
    lr.d t2, (s0)
    addi t2, t2, 1
    sc.d t3, t2, (s0)
    bnez t3, finish
    ld t0, leaves
    andi t0, t0, 0xc0
    li t1, 0xc0
    bne t0, t1, finish

    li a0, 2                        // the reservation is spent
    sc.d t3, zero, (s0)
    beqz t3, finish

    li a0, 3                        // it holds through another address of the same memory
    lr.d t2, (s0)
    addi t2, t2, 1
    sc.d t3, t2, (s1)
    bnez t3, finish

    li a0, 4                        // and not through the same address of other memory
    lr.d t2, (s0)
    map leaves, second, 0xc7
    sc.d t3, t2, (s0)
    beqz t3, finish
    ld t0, second
    bnez t0, finish

    addi s2, s2, -1
    bnez s2, supervisor

    li a0, 5
    ld t0, first
    li t1, 2 * ROUNDS
    bne t0, t1, finish

    li a0, 6                        // SC faults as a store on a page that is only readable
    map leaves, first, 0xc3
    lr.d t2, (s0)
    sc.d t3, zero, (s0)
    j finish

    .balign 4
trapped:
    csrr t0, mcause
    li t1, 15
    bne t0, t1, finish
    addi t0, a0, -6
    bnez t0, finish
    li a0, 0
finish:
    slli a0, a0, 1
    ori a0, a0, 1
    sd a0, tohost, t1
    j .

    .data
    .balign 4096
root:   .quad 0, 0, 0x80000000 >> 2 | 0xcf
    .balign 4096
middle: .skip 4096
leaves: .skip 4096
first:  .skip 4096
second: .skip 4096
tohost: .quad 0, 0
