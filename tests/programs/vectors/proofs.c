/* Functions for the provers. */
#include "../../cases/vector/check.h"
#define LAST_LANE(policy) RESULT("vsetivli zero, 4, e32, m1, tu, mu; vmv.v.i v1, 5; vsetivli zero, 3, e32, m1, " policy ";" \
    "vadd.vx v1, v1, %1; vsetivli zero, 4, e32, m1, tu, mu; vslidedown.vi v2, v1, 3; vmv.x.s %0, v2", "r"(x))
#define MASKED_LANE(policy) RESULT("vsetivli zero, 4, e32, m1, " policy "; vmv.v.i v1, 5; vmv.v.i v0, 2;" \
    "vadd.vx v1, v1, %1, v0.t; vmv.x.s %0, v1", "r"(x))

long kept_tail(long x) { return LAST_LANE("tu, mu"); }
long agnostic_tail(long x) { return LAST_LANE("ta, mu"); }
long kept_lane(long x) { return MASKED_LANE("ta, mu"); }
long agnostic_lane(long x) { return MASKED_LANE("ta, ma"); }
long unwritten(long x) { return RESULT("vsetivli zero, 1, e64, m1, ta, ma; vmv.x.s %0, v9"); }
long five(long x) { return 5; }

long count_ones(size_t n) {
    long sum = 0;
    STRIPS(n, "e8, m1, ta, ma") sum += RESULT("vmv.v.i v1, 1; vmseq.vi v0, v1, 1; vcpop.m %0, v0");
    return sum;
}

int main(void) {}
