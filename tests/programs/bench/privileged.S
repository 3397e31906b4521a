# A supervisor under Sv39 that does one thing ROUNDS times: -DCALL, -DFAULT, -DCSR, -DATOMIC, -DSWITCH or -DREMAP.
# Virtual page 1 is data, and page 2 is absent.

#define LEAF 0xcf

    .option norvc
    .globl _start
_start:
    li t0, -1
    csrw pmpaddr0, t0
    li t0, 0x1f
    csrw pmpcfg0, t0
    li t0, 1 << 13              # the supervisor takes its own load page faults
    csrw medeleg, t0
    la t0, in_machine
    csrw mtvec, t0
    la t0, in_supervisor
    csrw stvec, t0

    .macro enter table, index, page, flags
    la t0, \page
    srli t0, t0, 2
    ori t0, t0, \flags
    la t1, \table
    sd t0, 8 * \index(t1)
    .endm
    enter root, 2, _start, LEAF
    enter other_root, 2, _start, LEAF
    enter root, 0, middle, 1
    enter other_root, 0, middle, 1
    enter middle, 0, leaves, 1
    enter leaves, 1, data, LEAF

    .macro paging register, table
    la \register, \table
    srli \register, \register, 12
    li t0, 8 << 60
    or \register, \register, t0
    .endm
    paging s2, root
    paging s3, other_root
    csrw satp, s2
    li t0, 1 << 11
    csrw mstatus, t0
    la t0, supervisor
    csrw mepc, t0
    mret

supervisor:
    li s0, ROUNDS
    li s1, 0x1000
    li s4, 0x2000
    la s5, leaves
    li a7, 0
1:
#if defined CALL
    ecall
#elif defined FAULT
    ld a0, 0(s4)
#elif defined CSR
    csrrci a0, sstatus, 2
    csrw sscratch, s0
#elif defined ATOMIC
    amoadd.d a0, s0, (s1)
#elif defined SWITCH
    csrrw s3, satp, s3
    sfence.vma
    ld a0, 0(s1)
#elif defined REMAP
    ld a0, 8(s5)
    xori a0, a0, 1 << 10
    sd a0, 8(s5)
    sfence.vma s1
    ld a0, 0(s1)
#endif
    addi s0, s0, -1
    bnez s0, 1b
    li a7, 1
    ecall

in_supervisor:
    csrr t0, sepc
    addi t0, t0, 4
    csrw sepc, t0
    sret

in_machine:
    bnez a7, 2f
    csrr t0, mepc
    addi t0, t0, 4
    csrw mepc, t0
    mret
2:  li t0, 0x100000             # the test finisher
    li t1, 0x5555
    sw t1, 0(t0)
    j 2b

    .bss
    .balign 8192
data: .skip 8192
root: .skip 4096
other_root: .skip 4096
middle: .skip 4096
leaves: .skip 4096
