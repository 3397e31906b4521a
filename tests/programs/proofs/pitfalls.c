/* Functions on which a careless prover says SAFE. pitfalls.tsv holds the properties. */

#define OPAQUE(v) __asm__ volatile("" : "+r"(v))
#define APART __attribute__((noipa))

/* Aliasing. */

struct {
    long items[4];
    long limit;
} record = {.limit = 3};

long store_then_read(long i) {
    ((volatile long *)&record)[i] = 9;
    return *(volatile long *)&record.limit;
}

long moving_limit(long at) {
    long rounds = 0;
    for (; rounds < *(volatile long *)&record.limit; rounds++) ((volatile long *)&record)[at] = rounds + 2;
    return rounds;
}

long word = 0x1111;
long poke_byte(long i, long n) {
    for (long k = 0; k < n; k++) ((volatile char *)&word)[i] = 0;
    return *(volatile long *)&word;
}

long first = 1, second = 2;
long through_either(long which, long n) {
    volatile long *p = which == 77777 ? &first : &second;
    for (long k = 0; k < n; k++) *p = 0;
    return *(volatile long *)&first;
}

long same_element(volatile long *a, long i, long j) {
    a[i] = 1;
    a[j] = 2;
    return a[i];
}

long straddle(volatile char *p, long i) {
    *(volatile int *)(p + 4) = 0;
    *(volatile short *)(p + i) = -1;
    return *(volatile int *)(p + 4);
}

/* Stack slots. */

long local_overrun(long n) {
    volatile struct {
        long items[40];
        long kept;
    } local;
    local.kept = 5;
    for (long i = 0; i < n; i++) ((volatile long *)&local)[i] = 0;
    return local.kept;
}

long smash(long n) {
    volatile long items[8];
    for (long i = 0; i < n; i++) items[i] = 0;
    record.items[0] = store_then_read(0);
    return 1;
}

APART void count_into(long *total, long n) {
    if (n <= 0) return;
    count_into(total, n - 1);
    *total += 1;
}

long escaped_slot(long n) {
    long total = 0;
    count_into(&total, n);
    return total;
}

long ninth(long a, long b, long c, long d, long e, long f, long g, long h, int i) { return i; }

/* Callees. */

long deepest;
APART long mark_depth(long n) {
    if (n == 3000) deepest = 1;
    if (n <= 0) return 0;
    long below = mark_depth(n - 1);
    OPAQUE(below);
    return below;
}

APART long wrong_far_down(long n, long level) {
    if (n <= 0) return level == 777;
    long below = wrong_far_down(n - 1, level + 1);
    OPAQUE(below);
    return below;
}

APART long trap_far_down(long n, long level) {
    if (level == 4000) __builtin_trap();
    if (n <= 0) return 0;
    long below = trap_far_down(n - 1, level + 1);
    OPAQUE(below);
    return below;
}

/* Traps. */

long late_null(long n) {
    volatile long *p = &first;
    for (long i = 0; i < n; i++) {
        if (i == 20000) p = 0;
        OPAQUE(p);
        second = *p;
    }
    return 0;
}

const long constants[2] = {1, 2};
void write_constant(long i) { ((volatile long *)constants)[i & 1] = 0; }

long past_the_end(const volatile char *p, long n) { return p[n]; }

/* Narrow types. */

long widen_unsigned(unsigned x) { return (int)x; }

int byte_counter(int n) {
    signed char count = 0;
    for (int i = 0; i < n; i++) {
        count++;
        OPAQUE(count);
    }
    return count;
}

unsigned short next_port(unsigned short port) { return port + 1; }

int count_to(int n) {
    int i = 0;
    while (i <= n) {
        i++;
        OPAQUE(i);
    }
    return i;
}

int divide(int a, int b) { return a / b; }

int flag(_Bool b) { return b; }

int main(void) { return 0; }
