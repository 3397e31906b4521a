/* Runs seeded instruction words on seeded operands, and prints a line for each: the word, vtype, and a
 * hash of all that it could change, or "illegal". The arguments are `vector` or `scalar`, and how many. */
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { A0 = 10, A1 = 11, A2 = 12, RET = 0x8067, MOST_VLENB = 128, ROOM = 1 << 16 };
#define COUNT(array) (sizeof(array) / sizeof *(array))

static uint64_t seed = 1;
static uint64_t any(void) { seed ^= seed << 13; seed ^= seed >> 7; return seed ^= seed << 17; }
static uint64_t below(uint64_t bound) { return (any() >> 20) % bound; }

/* An integer or a float of this width, often at an edge. */
static uint64_t edge(int width) {
    int fraction = width == 16 ? 10 : width == 32 ? 23 : width == 64 ? 52 : 3;
    uint64_t top = 1ull << (width - 1), ones = top | (top - 1), sign = below(2) * top;
    uint64_t infinity = (top - 1) >> fraction << fraction, one = (top - 1) >> (fraction + 1) << fraction;
    uint64_t near_one = one + (below(40) << fraction) + (any() >> (64 - fraction)), subnormal = any() >> (64 - fraction);
    uint64_t choices[] = {0, ones, top - 1, below(20), infinity, infinity + 1, infinity - 1, one, near_one, subnormal, any(), any()};
    return (choices[below(COUNT(choices))] ^ sign) & ones;
}

static uint64_t part_of(int width) {
    uint64_t part = 0;
    for (int low = 0; low < 64; low += width) part |= edge(width) << low;
    return part;
}

/* Fixed bits, and those that vary. rd is a0 or fa0, rs1 a1 or fa1, and rs2, if it is a register, a2 or fa2. */
#define R(funct7, funct3, opcode) ((uint32_t)(funct7) << 25 | A2 << 20 | A1 << 15 | (funct3) << 12 | A0 << 7 | (opcode))
#define UNARY(funct7, code, funct3, opcode) ((R(funct7, funct3, opcode) & ~(31 << 20)) | (code) << 20)
#define SHORT(word) (0x10000 | (word))
static const uint32_t SCALARS[][2] = {
    {R(5, 0, 0x33), 3 << 12}, {R(7, 5, 0x33), 2 << 12}, {R(4, 4, 0x33), 3 << 12 | 8}, {R(0x14, 0, 0x33), 6 << 12},
    {UNARY(0x34, 7, 5, 0x13), 0}, {UNARY(0x40, 28, 4, 0x73), 0x4c300000}, {R(0x41, 4, 0x73), 0x4c000000},
    {R(2, 0, 0x53), 3 << 27 | 7 << 12}, {R(0x12, 0, 0x53), 3 << 12}, {R(0x14, 0, 0x53), 3 << 25 | 3 << 12},
    {R(0x50, 0, 0x53), 3 << 25 | 7 << 12}, {UNARY(0x2e, 0, 0, 0x53), 7 << 12}, {R(13 << 2 | 2, 0, 0x43), 7 << 12 | 12},
    {UNARY(0x20, 0, 0, 0x53), 3 << 25 | 7 << 20 | 3 << 12}, {UNARY(0x62, 0, 0, 0x53), 1 << 28 | 3 << 20 | 7 << 12},
    {UNARY(0x72, 0, 0, 0x53), 1 << 28 | 1 << 12}, {UNARY(0x61, 8, 1, 0x53), 0}, {UNARY(0x78, 1, 0, 0x53), 3 << 25 | 31 << 15},
    {SHORT(0x9d61), 7 << 2}, {SHORT(0x9d51), 0}, {SHORT(0x6081), 7 << 8},
};

/* A load or store has its base in a1 and its stride in a2. */
static uint32_t vector_word(int grouping, int *is_access) {
    uint32_t align = ~0u << (below(8) ? (grouping > 0 ? grouping : 0) + below(2) : 0);
    uint32_t vd = below(32) & align, vs2 = below(32) & align, vs1 = below(32) & align, vm = below(2);
    if ((*is_access = below(6) == 0)) {
        uint32_t mode = below(4), units[] = {0, 0, 8, 11, 16}, widths[] = {0, 5, 6, 7};
        vs2 = mode == 0 ? units[below(5)] : mode == 2 ? A2 : vs2;
        return (below(2) ? 0 : below(8)) << 29 | mode << 26 | vm << 25 | vs2 << 20 | A1 << 15 | widths[below(4)] << 12 | vd << 7
            | (below(2) ? 0x07 : 0x27);
    }
    /* Three rows of the tables hold many instructions each, told apart by vs1. */
    uint32_t funct3 = below(7), funct6 = below(64), rows[] = {16, 18, 18, 18, 19, 20};
    if (below(4) == 0) funct3 = 1 + below(2), funct6 = rows[below(6)], vs1 = below(24);
    if (funct3 >= 4) vs1 = A1;
    if (funct6 == 16 && (funct3 == 1 || funct3 == 2)) vd = A0, vs1 = (uint32_t[]){0, 16, 17}[below(3)];
    if (below(4) == 0 && funct6 >= 16 && funct6 <= 23) vs2 = 0;
    return funct6 << 26 | vm << 25 | vs2 << 20 | vs1 << 15 | funct3 << 12 | vd << 7 | 0x57;
}

static struct { uint64_t integers[3], floats[4], fcsr, vcsr, vl, vtype; } state;
static uint64_t pools[5][32 * MOST_VLENB / 8 + 64], vectors[32 * MOST_VLENB / 8], memory[ROOM / 8];
static sigjmp_buf refusal;
static void refuse(int number) { siglongjmp(refusal, 1); }

static void run(const uint32_t *code, const uint64_t *start) {
    asm volatile(
        "csrr t1, vlenb; slli t1, t1, 3; mv t0, %2;"
        ".irp r, 0, 8, 16, 24; vl8re64.v v\\r, (t0); add t0, t0, t1; .endr;"
        "ld a0, 0(%0); ld a1, 8(%0); ld a2, 16(%0); fld fa0, 24(%0); fld fa1, 32(%0); fld fa2, 40(%0); fld fa3, 48(%0);"
        "ld t0, 72(%0); ld t2, 80(%0); vsetvl zero, t0, t2; ld t0, 56(%0); csrw fcsr, t0; ld t0, 64(%0); csrw vcsr, t0;"
        "jalr %1;"
        "sd a0, 0(%0); fsd fa0, 24(%0); csrrw t0, fcsr, zero; sd t0, 56(%0); csrr t0, vcsr; sd t0, 64(%0); csrr t0, vl; sd t0, 72(%0);"
        "mv t0, %3; .irp r, 0, 8, 16, 24; vs8r.v v\\r, (t0); add t0, t0, t1; .endr"
        :: "r"(&state), "r"(code), "r"(start), "r"(vectors)
        : "t0", "t1", "t2", "ra", "a0", "a1", "a2", "fa0", "fa1", "fa2", "fa3", "memory");
}

static uint64_t mix(uint64_t hash, const uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i++) hash = (hash ^ hash >> 29 ^ words[i]) * 0x9e3779b97f4a7c15;
    return hash;
}

int main(int argc, char **argv) {
    int is_vector = strcmp(argv[1], "vector") == 0, count = atoi(argv[2]);
    struct { uint32_t word, ret; int width, grouping, is_access; } *cases =
        mmap(0, count * sizeof *cases, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < count; i++) {
        const uint32_t *scalar = SCALARS[below(COUNT(SCALARS))];
        cases[i].width = below(4);
        cases[i].grouping = cases[i].width - 3 + below(7 - cases[i].width);
        cases[i].word = is_vector ? vector_word(cases[i].grouping, &cases[i].is_access) : scalar[0] ^ (any() & scalar[1]);
        cases[i].ret = RET;
    }
    __builtin___clear_cache((char *)cases, (char *)(cases + count));
    /* A pool for each width, and one of small offsets. */
    for (size_t i = 0; i < COUNT(pools[0]); i++) {
        for (int width = 0; width < 4; width++) pools[width][i] = part_of(8 << (width < 3 && below(4) == 0 ? width + 1 : width));
        pools[4][i] = below(256);
    }
    for (size_t i = 0; i < COUNT(memory); i++) memory[i] = any();
    sigaction(SIGILL, &(struct sigaction){.sa_handler = refuse, .sa_flags = SA_NODEFER}, 0);
    uint64_t vlenb;
    asm("csrr %0, vlenb" : "=r"(vlenb));

    for (volatile int i = 0; i < count; i++) {
        int width = is_vector ? 8 << cases[i].width : 16 << below(3), is_access = cases[i].is_access;
        uint64_t *base = memory + COUNT(memory) / 2, most = vlenb << (cases[i].grouping + 3) >> (cases[i].width + 3);
        for (int r = 0; r < 3; r++) state.integers[r] = below(2) ? edge(64) : edge(8 << below(3));
        for (int r = 0; r < 4; r++) state.floats[r] = edge(width) | (width < 64 && below(16) ? ~0ull << width : 0);
        if (is_access) state.integers[1] = (uint64_t)base, state.integers[2] = below(16);
        state.fcsr = below(5) << 5, state.vcsr = below(4) << 1;
        state.vl = below(2) ? most : below(most + 1), state.vtype = cases[i].width << 3 | (cases[i].grouping & 7);
        const uint64_t *start = pools[is_access && cases[i].word >> 26 & 1 ? 4 : cases[i].width] + below(64);
        /* What a store wrote is undone, so that one case has no effect on the next. */
        static uint64_t saved[16 * MOST_VLENB + 64];
        size_t reach = is_access ? 16 * vlenb + 64 : 0;
        memcpy(saved, base, 8 * reach);
        printf("%08x %02lx ", cases[i].word, state.vtype);
        if (sigsetjmp(refusal, 0)) {
            puts("illegal");
            continue;
        }
        run(&cases[i].word, start);
        uint64_t results[] = {state.integers[0], state.floats[0], state.fcsr, state.vcsr, state.vl};
        printf("%016lx\n", mix(mix(mix(0, results, COUNT(results)), vectors, 4 * vlenb), base, reach));
        memcpy(base, saved, 8 * reach);
    }
}
