/* An atomic add on a page that can be read and not written, on a bare machine.
   See docs/scenarios/page-fault.md. */

        .equ    SV39, 8 << 60
        .equ    MPRV, 1 << 17           # loads and stores are translated as in mode MPP
        .equ    MPP_S, 1 << 11
        .equ    READ_ONLY, 0xc3         # valid, readable, accessed, dirty
        .option norelax                 # gp is never set up

        .text
        .globl  _start
_start:
        lla     t0, handler
        csrw    mtvec, t0
        li      t0, -1                  # physical memory protection allows everything
        csrw    pmpaddr0, t0
        csrwi   pmpcfg0, 0x1f
        lla     t0, page_table
        srli    t0, t0, 12
        li      t1, SV39
        or      t0, t0, t1
        csrw    satp, t0
        li      t0, MPRV | MPP_S
        csrs    mstatus, t0

        lla     a2, counter
        li      a1, 1
        li      a0, 0x5a5a
increment:
        amoadd.d a0, a1, (a2)

handler:
        ld      a3, (a2)
1:      j       1b

        .data
        .balign 4096
page_table:                             # one gigapage maps 0x80000000 to itself
        .quad   0, 0, 0x80000000 >> 2 | READ_ONLY
        .skip   4096 - 3 * 8
counter:
        .quad   41
