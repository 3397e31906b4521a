    # Prints `hello` through semihosting, and exits with 7.
    .macro ask operation, parameter
    li a0, \operation
    lla a1, \parameter
    .balign 16
    .option push
    .option norvc
    slli zero, zero, 31
    ebreak
    srai zero, zero, 7
    .option pop
    .endm

    .section .text.start, "ax"
    .globl _start
_start:
    csrwi mcause, 5
    ask 0x04, text
    # The call is no trap, so this is still 5.
    csrr t0, mcause
    addi t0, t0, 2
    sd t0, status, t1
    ask 0x18, reason

    .data
reason: .dword 0x20026
status: .dword 0
text: .asciz "hello\n"
