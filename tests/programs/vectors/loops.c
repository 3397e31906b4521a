/* Strip-mined loops, each after its scalar form. */
#include "../../cases/vector/check.h"

void saturate_scalar(uint8_t *to, const uint8_t *from, size_t n) {
    EACH(i, n) to[i] = to[i] + from[i] > 255 ? 255 : to[i] + from[i];
}
void saturate_vector(uint8_t *to, const uint8_t *from, size_t n) {
    STRIPS(n, "e8, m2, ta, ma")
        V("vle8.v v2, (%0); vle8.v v4, (%1); vsaddu.vv v2, v2, v4; vse8.v v2, (%0)", "r"(to + i), "r"(from + i));
}

void scale_scalar(int16_t *to, const int16_t *from, int n, int16_t k) {
    for (int i = 0; i < n; i++) to[i] += k * from[i];
}
void scale_vector(int16_t *to, const int16_t *from, int n, int16_t k) {
    if (n > 0) STRIPS(n, "e16, mf2, ta, ma")
        V("vle16.v v1, (%0); vle16.v v2, (%1); vmacc.vx v1, %2, v2; vse16.v v1, (%0)", "r"(to + i), "r"(from + i), "r"(k));
}

void widen_scalar(int64_t *to, const int32_t *from, size_t n) { EACH(i, n) to[i] = (int64_t)from[i] * from[i]; }
void widen_vector(int64_t *to, const int32_t *from, size_t n) {
    STRIPS(n, "e32, m4, ta, ma") V("vle32.v v4, (%1); vwmul.vv v8, v4, v4; vse64.v v8, (%0)", "r"(to + i), "r"(from + i));
}

void masked_scalar(int32_t *to, const int32_t *from, size_t n) { EACH(i, n) if (from[i] < 0) to[i] -= from[i]; }
void masked_vector(int32_t *to, const int32_t *from, size_t n) {
    STRIPS(n, "e32, m1, ta, ma")
        V("vle32.v v2, (%1); vmslt.vx v0, v2, zero; vle32.v v1, (%0), v0.t; vsub.vv v1, v1, v2, v0.t; vse32.v v1, (%0), v0.t",
          "r"(to + i), "r"(from + i));
}

/* One accumulator for each lane, so the tail must be kept. */
#define DOT(policy) \
    RESULT("vsetvli %0, zero, e32, m1, ta, ma; vmv.v.i v3, 0"); \
    STRIPS(n, "e32, m1, " policy) V("vle32.v v1, (%0); vle32.v v2, (%1); vmacc.vv v3, v1, v2", "r"(to + i), "r"(from + i)); \
    return RESULT("vsetvli %0, zero, e32, m1, ta, ma; vmv.s.x v4, zero; vredsum.vs v4, v3, v4; vmv.x.s %0, v4")
int32_t dot_scalar(int32_t *to, const int32_t *from, size_t n) {
    int32_t sum = 0;
    EACH(i, n) sum += to[i] * from[i];
    return sum;
}
int32_t dot_vector(int32_t *to, const int32_t *from, size_t n) { DOT("tu, ma"); }
int32_t dot_agnostic(int32_t *to, const int32_t *from, size_t n) { DOT("ta, ma"); }

uint8_t largest_scalar(uint8_t *to, const uint8_t *from, size_t n) {
    uint8_t best = 0;
    EACH(i, n) if (from[i] > best) best = from[i];
    return best;
}
uint8_t largest_vector(uint8_t *to, const uint8_t *from, size_t n) {
    uint8_t best = 0;
    STRIPS(n, "e8, m1, ta, ma")
        best = RESULT("vle8.v v1, (%1); vmv.s.x v2, %2; vredmaxu.vs v2, v1, v2; vmv.x.s %0, v2", "r"(from + i), "r"(best));
    return best;
}

size_t count_scalar(uint8_t *to, const uint8_t *from, size_t n) {
    size_t count = 0;
    EACH(i, n) count += to[i] == from[i];
    return count;
}
size_t count_vector(uint8_t *to, const uint8_t *from, size_t n) {
    size_t count = 0;
    STRIPS(n, "e8, m1, ta, ma")
        count += RESULT("vle8.v v1, (%1); vle8.v v2, (%2); vmseq.vv v0, v1, v2; vcpop.m %0, v0", "r"(to + i), "r"(from + i));
    return count;
}

long find_scalar(uint8_t *to, const uint8_t *from, size_t n) {
    EACH(i, n) if (to[i] != from[i]) return i;
    return -1;
}
long find_vector(uint8_t *to, const uint8_t *from, size_t n) {
    STRIPS(n, "e8, m1, ta, ma") {
        long at = RESULT("vle8.v v1, (%1); vle8.v v2, (%2); vmsne.vv v0, v1, v2; vfirst.m %0, v0", "r"(to + i), "r"(from + i));
        if (at >= 0) return i + at;
    }
    return -1;
}

void reverse_scalar(int64_t *to, const int64_t *from, size_t n) { EACH(i, n) to[i] = from[n - 1 - i]; }
void reverse_vector(int64_t *to, const int64_t *from, size_t n) {
    STRIPS(n, "e64, m8, ta, ma") V("vlse64.v v8, (%1), %2; vse64.v v8, (%0)", "r"(to + i), "r"(from + n - 1 - i), "r"(-8L));
}

void floats_scalar(float *to, const float *from, size_t n) { EACH(i, n) to[i] = to[i] * from[i]; }
void floats_vector(float *to, const float *from, size_t n) {
    STRIPS(n, "e32, m1, ta, ma") V("vle32.v v1, (%0); vle32.v v2, (%1); vfmul.vv v1, v1, v2; vse32.v v1, (%0)", "r"(to + i), "r"(from + i));
}

size_t filter_scalar(int32_t *to, const int32_t *from, size_t n) {
    size_t kept = 0;
    EACH(i, n) if (from[i] > 0) to[kept++] = from[i];
    return kept;
}
size_t filter_vector(int32_t *to, const int32_t *from, size_t n) {
    size_t kept = 0;
    STRIPS(n, "e32, m1, ta, ma") {
        size_t count = RESULT("vle32.v v1, (%1); vmsgt.vx v0, v1, zero; vcompress.vm v2, v1, v0; vcpop.m %0, v0", "r"(from + i));
        V("vsetvli zero, %1, e32, m1, ta, ma; vse32.v v2, (%0)", "r"(to + kept), "r"(count));
        kept += count;
    }
    return kept;
}
