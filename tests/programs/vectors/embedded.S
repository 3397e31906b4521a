# Each instruction of Zcmp and Zcmt, which this assembler cannot spell. It writes out the stack that they leave.
    .globl _start
    .macro h w
    .insn 2, \w
    .endm
_start: lla sp, top
    .irp r,ra,s0,s1,s2,s3,s4,s5,s6,s7,s8,s9,s10,s11
    addi t0,t0,17; mv \r,t0
    .endr
    h 0xb8f6   # cm.push {ra,s0-s11}, +1
    h 0xb86a   # cm.push {ra,s0-s1}, +2
    h 0xad6e   # cm.mva01s s2,s3
    h 0xac26   # cm.mvsa01 s0,s1
    h 0xb872   # cm.push {ra,s0-s2}
    h 0xba52   # cm.pop {ra,s0}
    jal f
    mv s5,a0
    lla t0, table; csrw 0x17,t0
    h 0xa006   # cm.jt 1
    li s6,1
one: h 0xa082  # cm.jalt 32
    li s7,2
two: mv s8,ra; mv s9,sp
    h 0xb8f2   # cm.push {ra,s0-s11}
    li a0,1; lla a1,stack; li a2,1024; li a7,64; ecall; li a0,0; li a7,93; ecall
f:  h 0xb856   # cm.push {ra,s0}, +1
    li s0,3
    h 0xbc56   # cm.popretz {ra,s0}, +1
    .balign 64
table: .rept 32
    .dc.a one
    .endr
    .dc.a two
    .data
    .balign 16
stack: .zero 1024
top:
