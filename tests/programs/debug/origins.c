// A pointer that is overwritten long before it is used, and a value that generated code computes.
#include <stdint.h>
#include <sys/mman.h>

struct account { long history[4]; long *balance; } account;
long balance;

__attribute__((noinline)) void record(int slot, long amount) {
    account.history[slot] = amount;
}

__attribute__((noinline)) void emit_constant(uint32_t *code, int value) {
    code[0] = 0x00000513 | value << 20;  // li a0, value
    code[1] = 0x00008067;                // ret
    __builtin___clear_cache((char *)code, (char *)(code + 2));
}

__attribute__((noinline)) long use(long generated) {
    return *account.balance + generated;
}

int main(int argc, char **argv) {
    uint32_t *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    account.balance = &balance;
    for (int slot = 0; slot <= 4; slot++) record(slot, slot * 16 + argc);
    emit_constant(code, 42);
    for (volatile int spin = 0; spin < 300000; spin++) {}
    return use(((long (*)(void))code)());
}
