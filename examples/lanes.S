# Adds 100 to those of three numbers that are over 1. See docs/vectors.md.
    .globl _start, masked, stored
_start:
    vsetivli zero, 3, e32, m1, ta, mu
    lla a1, numbers
    vle32.v v1, (a1)
    vmsgt.vi v0, v1, 1
    li a2, 100
masked:
    vadd.vx v1, v1, a2, v0.t
    vslidedown.vi v2, v1, 1
    vse32.v v2, (a1)
stored:
    li a0, 0
    li a7, 93
    ecall

    .data
    .balign 4
numbers:
    .word 7, 1, 9, 5
