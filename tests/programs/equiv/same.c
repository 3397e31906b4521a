/* Each function is compared with itself at another level of optimisation. Those named like a file
   in tests/tril are also compared with that file. */
#include <stdint.h>

int64_t absolute(int64_t x) { return x <= 0 ? 0 - (uint64_t)x : x; }

int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }

unsigned third(unsigned x) { return x / 3; }

int times_ten(int x) { return (unsigned)x * 10; }

uint8_t narrow_sum(uint8_t a, int16_t b) { return a + b; }

double blend(double a, double b, float t) { return t < 0 ? a : a / b; }

long tenth_argument(long a, long b, long c, long d, long e, long f, long g, long h, long i, int j) {
    return a - b + c - d + e - f + g - h + i - j;
}

void swap(long *a, long *b) {
    long old = *a;
    *a = *b;
    *b = old;
}

int64_t gcd(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

int collatz(uint64_t n) {
    int steps = 0;
    for (; n > 1 && steps < 1000; steps++) n = n & 1 ? 3 * n + 1 : n >> 1;
    return steps;
}

int calc(int operation, int x, int y) {
    switch (operation) {
    case 0: return (unsigned)x + y;
    case 1: return (unsigned)x * y;
    case 2: return (unsigned)x << (y & 31);
    case 7: return x < y ? x : y;
    case 100: return x ? y : -7;
    default: return -1;
    }
}

int64_t checked_add(int a, int b) {
    int sum;
    return __builtin_add_overflow(a, b, &sum) ? 9999999999 : sum;
}

int fact_rec(int n) { return n > 1 ? (unsigned)n * fact_rec(n - 1) : 1; }

unsigned triangle(int n) {
    unsigned sum = 0;
    for (int i = 0; i < n; i++) sum += i;
    return sum;
}

int ones(uint64_t x) {
    int count = 0;
    for (; x; x &= x - 1) count++;
    return count;
}

uint64_t power(uint64_t base, unsigned exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

uint64_t fibonacci(unsigned n) {
    uint64_t a = 0, b = 1;
    while (n--) {
        uint64_t next = a + b;
        a = b;
        b = next;
    }
    return a;
}

unsigned long grid(long rows) {
    unsigned long sum = 0;
    for (long i = 0; i < rows; i++)
        for (long j = 0; j <= i; j++) sum += i ^ j;
    return sum;
}

unsigned long sum(const unsigned long *p, long n) {
    unsigned long total = 0;
    for (long i = 0; i < n; i++) total += p[i];
    return total;
}

int largest(const int *p, int n) {
    int best = 0;
    for (int i = 0; i < n; i++)
        if (p[i] > best) best = p[i];
    return best;
}

void scale(unsigned *to, const unsigned *from, unsigned long n) {
    for (unsigned long i = 0; i < n; i++) to[i] = 3 * from[i];
}

/* GCC loads these constants from the program's data. */
uint64_t hash(const unsigned char *text) {
    uint64_t state = 0xcbf29ce484222325;
    for (; *text; text++) state = (state ^ *text) * 0x100000001b3;
    return state;
}

long counter;
long bump(long by) { return counter += by; }
