// Runs the steps of a random stream ROUNDS times, on other operands each time. Then it writes its
// log, every register and its memory to standard output. The test appends `steps` and `operands`.
#if __riscv_xlen == 64
#define STORE sd
#define LOAD ld
#else
#define STORE sw
#define LOAD lw
#endif

// gp walks through the operands, and tp through the log. Only what a step names is compressed.
    .option norvc
    .option norelax

    .macro compressed instruction:vararg
    .option push
    .option rvc
    \instruction
    .option pop
    .endm

    .macro log register, store=STORE
    \store \register, 0(tp)
    addi tp, tp, 8
    .endm

    .globl _start
_start:
    la sp, memory + 4096 - 16
    la gp, operands
    la tp, logged
    .irp n, 1,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    LOAD x\n, 8 * \n(gp)
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    fld f\n, 8 * \n(gp)
    .endr
round:
    jump steps, s11

next_round:
    addi gp, gp, 8
    la s11, operands + 8 * ROUNDS
    bne gp, s11, round

    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    log x\n
    log f\n, fsd
    .endr
    la a1, logged
    sub a2, tp, a1
    jal write
    la a1, memory
    li a2, 8192
    jal write
    li a0, 0
    li a7, 93
    ecall

write:
    li a0, 1
    li a7, 64
    ecall
    ret

    .bss
    .balign 8
logged:
    .space 8 << 20
