/* Built with and without -DOTHER. The two builds of each function differ, but only just. */
#include <stdint.h>

#ifdef OTHER
#define EITHER(one, other) other
#else
#define EITHER(one, other) one
#endif

int one_input(uint64_t x) { return x * 0x9e3779b97f4a7c15 == 12345 ? EITHER(1, 2) : 0; }

int rounding(int x) { return EITHER(x / 2, x >> 1); }

int not_a_number(double a, double b) { return EITHER(a < b, !(a >= b)); }

double negative_zero(double x) { return EITHER(-x, 0 - x); }

void aliased(int *a, int *b) { EITHER((*a = 1, *b = 2), (*b = 2, *a = 1)); }

void extra_store(char *p, long x) {
    p[0] = 1;
    if (EITHER(0, x == 0x123456789)) p[40] = 7;
}

int only_one_faults(volatile int *p) { return EITHER(0, (*p, 0)); }

long global;
void global_store(long x) { global = x == 987654321 ? EITHER(1, 2) : x; }

/* The code is the same in both builds, and so is the table's address. */
static const char table[64] = {[53] = EITHER(1, 2)};
int table_by_distance(const char *start, const char *end) {
    return (unsigned long)(end - start) - 1000 < 64 ? table[end - start - 1000] : 0;
}

int table_at_a_distance(const char *start, const char *end) {
    return start + 53 == end ? *(const volatile char *)((long)table + (long)end - (long)start) : 0;
}

unsigned long late(unsigned long n) {
    unsigned long sum = 0;
    for (unsigned long i = 0; i < n; i++) sum += i == 5000 ? EITHER(0, 1) : i;
    return sum;
}

long recursive(long n) { return n <= 0 ? 0 : (n == 3000 ? EITHER(1, 2) : 3) ^ 5 * recursive(n - 1); }

/* No run gets as far as these differences, and none of them may be called equal. */

unsigned long very_late(unsigned long n) {
    unsigned long sum = 0;
    for (unsigned long i = 0; i < n; i++) sum += i == 1ul << 40 ? EITHER(0, 1) : i;
    return sum;
}

unsigned long narrow_counter(unsigned long n) {
    EITHER(uint64_t, uint32_t) count = 0;
    while (n--) count++;
    return count;
}

/* One side tests a byte that it loaded before the store, which may have changed it. */
long stale_load(char *p, char *q) {
    long count = 0;
    for (char next = *p; next; count++) {
        char early = *(volatile char *)++p;
        *(volatile char *)q = count >> 33;
        next = EITHER(*(volatile char *)p, count == 1l << 33 ? early : *(volatile char *)p);
    }
    return count;
}

long never_returns(long x) {
    while (EITHER(0, x == 77)) {}
    return x;
}

long system_call(long x) {
    register long a0 __asm__("a0") = x, a7 __asm__("a7") = EITHER(172, 173);
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a7));
    return 0;
}

/* The flags are raised before the loop and read after it. */
long float_flags(double x, unsigned long n) {
    long flags;
    __asm__ volatile(EITHER("fmv.d ft0,%0", "fsqrt.d ft0,%0") ::"f"(x == -123.25 ? x : 4.0) : "ft0");
    do __asm__ volatile(""); while (n--);
    __asm__ volatile("frflags %0" : "=r"(flags));
    return flags;
}
