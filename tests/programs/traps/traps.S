// Takes one trap, chosen with -D, into `handler`. Link it at 0x80000000.
    .globl _start, tohost
_start:
    la t0, handler
    csrw mtvec, t0
    li t0, -1
    csrw pmpaddr0, t0
#ifdef PMP
    csrwi pmpcfg0, 0x1d         // all memory, but not for writing
#else
    csrwi pmpcfg0, 0x1f
#endif
    la t0, table
    srli t0, t0, 12
    li t1, 8 << 60              // Sv39
    or t0, t0, t1
    csrw satp, t0
    li t0, 1 << 11              // return to supervisor mode
    csrw mstatus, t0
    la t0, supervisor
    csrw mepc, t0
    la a1, tohost
    mret

supervisor:
    nop                         // so that the trap changes mepc
#if defined PMP
    sd a0, 8(a1)
#elif defined UNMAPPED
    ld a0, 8(zero)
#elif defined READ_ONLY
    li a1, 0x40000000
    sd a0, 0(a1)
#elif defined MISALIGNED
    addi a1, a1, 10
    lr.w a0, (a1)
#elif defined PRIVILEGED_CSR
    csrr a0, mstatus
#elif defined PRIVILEGED_RETURN
    mret
#endif

    .balign 4
handler:
    li t0, 1
    la t1, tohost
    sd t0, 0(t1)
    j handler

    .data
    .balign 4096
table:
    .quad 0
    .quad 0x80000000 >> 2 | 0xc3    // 0x40000000: readable only
    .quad 0x80000000 >> 2 | 0xcf
    .balign 4096
tohost:
    .quad 0, 0
