/* Instructions that a faulty model or target gets wrong, each at a known tick.
   The loops give a stride something to run through. */

        .option norvc
        .option norelax
        .globl  _start
_start:
        li      a0, 11                  # rt_sigaction(SIGSEGV, &action, 0, 8)
        lla     a1, action
        li      a2, 0
        li      a3, 8
        li      a7, 134
        ecall                           # tick 6
        lla     s0, buffer
        li      t0, 100
1:      addi    s1, s1, 3
        xor     s2, s2, s1
        sd      s2, 8(s0)
        addi    t0, t0, -1
        bnez    t0, 1b

        sub     s3, s1, t0              # tick 510
        sh      s1, 0(s0)               # tick 511
        fcvt.d.l ft0, s1
        fsqrt.d ft1, ft0                # tick 513, which is inexact
        sh1add  s4, s1, s2              # tick 514

        li      t0, 100
2:      addi    s5, s5, 1
        addi    t0, t0, -1
        bnez    t0, 2b
        rdcycle s7                      # tick 816
        lhu     s5, 0(zero)             # tick 817, which faults

on_segv:
        li      a0, 7
        li      a7, 93                  # exit(7)
        ecall

        .data
        .balign 8
action: .quad   on_segv, 0, 0, 0
buffer: .quad   0, 0
