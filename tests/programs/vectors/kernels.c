/* Three loops in RVV 1.0, for the benchmark. The arguments are the name of one, and the number of rounds. */
#include "../../cases/vector/check.h"
enum { N = 16381 };
static int32_t a[N], b[N], c[N];

static uint64_t copy(size_t round) {
    size_t bytes = sizeof a - round % 4 * 100;
    STRIPS(bytes, "e8, m8, ta, ma") V("vle8.v v8, (%0); vse8.v v8, (%1)", "r"((char *)a + i), "r"((char *)c + i));
    return c[round % 1000];
}

static uint64_t dot(size_t round) {
    SETVL(-1, "e32, m4, ta, ma");
    V("vmv.v.i v24, 0");
    STRIPS(N, "e32, m4, tu, ma") V("vle32.v v8, (%0); vle32.v v16, (%1); vmacc.vv v24, v8, v16", "r"(a + i), "r"(b + i));
    SETVL(-1, "e32, m4, ta, ma");
    return RESULT("vmv.s.x v1, %1; vredsum.vs v1, v24, v1; vmv.x.s %0, v1", "r"(round));
}

/* Adds b to the elements of a that are above a threshold, and stores only those. */
static uint64_t filter(size_t round) {
    STRIPS(N, "e32, m4, ta, mu")
        V("vle32.v v8, (%0); vle32.v v16, (%1); vmsgt.vx v0, v8, %3; vadd.vv v8, v8, v16, v0.t; vse32.v v8, (%2), v0.t",
          "r"(a + i), "r"(b + i), "r"(c + i), "r"(round << 16));
    return c[round % N];
}

int main(int argc, char **argv) {
    uint64_t (*kernel)(size_t) = !strcmp(argv[1], "copy") ? copy : !strcmp(argv[1], "dot") ? dot : filter;
    uint64_t sum = 0, rounds = atol(argv[2]);
    scramble(a, sizeof a); scramble(b, sizeof b);
    EACH(round, rounds) sum = sum * 1000003 + kernel(round);
    printf("%s %016lx\n", argv[1], sum);
}
