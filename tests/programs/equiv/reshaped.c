/* Loops whose rounds do not match one for one. A function is compared with itself under other flags,
   or with the one whose name adds a suffix to its own. */
#include <stdint.h>

long stride(long start, long step, long n) {
    for (long i = 0; i < n; i++) start += step;
    return start;
}

long sum(const int *p, long n) {
    long total = 0;
    for (long i = 0; i < n; i++) total += p[i];
    return total;
}

long sum_by_pairs(const int *p, long n) {
    long total = 0, i = 0;
    for (; i + 1 < n; i += 2) total += (long)p[i] + p[i + 1];
    return i < n ? total + p[i] : total;
}

long sum_recursive(const int *p, long n) { return n <= 0 ? 0 : *p + sum_recursive(p + 1, n - 1); }

long checker(long rows, long columns) {
    long mix = 0;
    for (long r = 0; r < rows; r++)
        for (long c = 0; c < columns; c++) mix = (mix << 1) ^ (r + c);
    return mix;
}

long ticks;
__attribute__((noinline)) void tick(void) { ticks++; }
void wait_for(long n) {
    for (long i = 0; i < n; i++) tick();
}
void wait_for_at_once(long n) { ticks += n > 0 ? n : 0; }

#define STEP(c) ((c) >> 1 ^ ((c) & 1 ? 0xa001u : 0))
#define ENTRY(c) STEP(STEP(STEP(STEP(c))))
#define FOUR(c) ENTRY(c), ENTRY(c + 1), ENTRY(c + 2), ENTRY(c + 3)
static const uint32_t nibbles[16] = {FOUR(0u), FOUR(4u), FOUR(8u), FOUR(12u)};

uint32_t crc(uint32_t state, const uint8_t *p, long n) {
    for (long i = 0; i < n; i++) {
        state ^= p[i];
        for (int bit = 0; bit < 8; bit++) state = STEP(state);
    }
    return state;
}

uint32_t crc_by_table(uint32_t state, const uint8_t *p, long n) {
    for (long i = 0; i < n; i++) {
        state ^= p[i];
        state = state >> 4 ^ nibbles[state & 15];
        state = state >> 4 ^ nibbles[state & 15];
    }
    return state;
}

int has_seven(unsigned n) {
    for (; n; n /= 10)
        if (n % 10 == 7) return 1;
    return 0;
}

int has_seven_by_flag(unsigned n) {
    int found = 0;
    for (; n && !found; n /= 10) found = n % 10 == 7;
    return found;
}

long factorial(long n) { return n < 2 ? 1 : n * factorial(n - 1); }

long factorial_downwards(long n) {
    long product = 1;
    for (; n > 1; n--) product *= n;
    return product;
}

long fibonacci(long n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

long fibonacci_by_loop(long n) {
    long a = 0, b = 1;
    if (n < 2) return n;
    for (long i = 1; i < n; i++) {
        long next = a + b;
        a = b;
        b = next;
    }
    return b;
}

struct link { long value; struct link *next; };

long total(const struct link *list) {
    long all = 0;
    for (; list; list = list->next) all += list->value;
    return all;
}

long total_recursive(const struct link *list) { return list ? list->value + total_recursive(list->next) : 0; }

long two_passes(const int *p, long n) {
    long all = 0, mixed = 0;
    for (long i = 0; i < n; i++) all += p[i];
    for (long i = 0; i < n; i++) mixed = 3 * mixed ^ p[i];
    return all - mixed;
}

long two_passes_merged(const int *p, long n) {
    long all = 0, mixed = 0;
    for (long i = 0; i < n; i++) all += p[i], mixed = 3 * mixed ^ p[i];
    return all - mixed;
}

int counts[16];
void histogram(const uint8_t *p, long n) {
    for (long i = 0; i < n; i++) counts[p[i] & 15]++;
}

int contains(const int *p, long n, int key) {
    for (long i = 0; i < n; i++)
        if (p[i] == key) return 1;
    return 0;
}

int contains_to_the_end(const int *p, long n, int key) {
    int found = 0;
    for (long i = 0; i < n; i++) found |= p[i] == key;
    return found;
}
