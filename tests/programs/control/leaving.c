/* Calls that end in other ways than by returning, and locals that end with their call. */
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>

jmp_buf recover, inner;
int parse(int token) {
    if (token < 0) longjmp(recover, 77);
    return token + 4000; // parsed
}
int recovers_itself(void) {
    if (!setjmp(inner)) longjmp(inner, 1); // inside
    return 5;
}
int sum(int n) {
    int total = 0;
    total += n; // live
    return total; // changed
}
int other(int n) {
    int reused = 500;
    return reused += n;
}
int walk(int depth) {
    int below = depth ? walk(depth - 1) : 0; // descending
    return below + 1; // ascending
}

/* It has made a call, and leaves through an exit whose address is in memory. */
__asm__(".section .rodata; .option push; .option norvc;"
        "body: addi sp, sp, -16; sd ra, 8(sp); sd a2, 0(sp); jalr a1; ld t1, 0(sp); jr t1;"
        "leave: ld ra, 8(sp); addi sp, sp, 16; ret;"
        "end: .option pop; .text");
extern char body[], leave[], end[];
char *code;

int main(void) {
    recovers_itself();
    if (!setjmp(recover)) // landing
        parse(-1); // jumps
    sum(3); // summing
    other(4);
    walk(3);
    code = memcpy(mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), body, end - body);
    __builtin___clear_cache(code, code + 4096);
    ((long (*)(long, void *, void *))code)(21, parse, code + (leave - body)); // generated
    return 0; // last
}
