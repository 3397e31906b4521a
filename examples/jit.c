/* A JIT that compiles `return CONSTANT`, and gets some constants wrong.
   See docs/scenarios/jit.md. */
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

enum { A0 = 10, LUI = 0x37, ADDI = 0x13, RET = 0x8067 };

typedef long function(void);

static uint32_t *cursor;

static void emit(uint32_t instruction)
{
    *cursor++ = instruction;
}

/* addi sign-extends its 12 bits, so `upper` should be one more when bit 11 is set. */
static void emit_constant(int rd, uint32_t value)
{
    uint32_t upper = value >> 12, lower = value & 0xfff;
    emit(upper << 12 | rd << 7 | LUI);
    emit(lower << 20 | rd << 15 | rd << 7 | ADDI);
}

static function *compile(uint32_t constant)
{
    uint32_t *start = cursor;
    emit_constant(A0, constant);
    emit(RET);
    __builtin___clear_cache((char *)start, (char *)cursor);
    return (function *)start;
}

static void wrong(long expected, long result)
{
    printf("expected %#lx, got %#lx\n", expected, result);
}

int main(void)
{
    static const uint32_t constants[] = { 0x1234, 0x12345678, 0x12345abc };
    cursor = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 3; i++) {
        long result = compile(constants[i])();
        if (result != constants[i])
            wrong(constants[i], result);
    }
    return 0;
}
