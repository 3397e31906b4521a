/* Exits with 2 * 20 + 2, on a hart that has Zba. See docs/targets.md. */

        .globl  _start
_start:
        li      a0, 20
        li      a1, 2
        sh1add  a0, a0, a1
        li      a7, 93                  # exit
        ecall
