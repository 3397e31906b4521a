/* Code that is compared path by path, and code that changes the rounding mode.
   -DOTHER changes what each function does on one input in 2^64, which no run finds by chance. */
#define APART __attribute__((noipa))
#ifdef OTHER
#define RARELY(x) ((x) == 0x1234567890abcdef)
#else
#define RARELY(x) 0
#endif

static APART long increment(long x) { return x + 1; }
static APART long doubled(long x) { return x * 2 + RARELY(x * 3); }

long local_calls(long i, long x) {
    long (*volatile table[2])(long) = {increment, doubled};
    return table[i & 1](x);
}

static APART void descend(long n, long x, long *total) {
    long own = RARELY(x * 3);
    if (n > 0) {
        descend(n - 1, x, &own);
        *total = own + n;
    }
}

long into_caller(long n, long x) {
    long total = 0;
    descend(n & 3, x, &total);
    return total;
}

long global;

long local_or_global(long i, long x) {
    long local = 1, *volatile places[2] = {&local, &global};
    *places[i & 1] = x + RARELY(x * 3);
    return local;
}

struct node { struct node *next; long value; };

void local_list(long x, long *out) {
    struct node last = {0, x}, middle = {&last, RARELY(x * 3)}, first = {&middle, 3};
    long sum = 0;
    for (struct node *volatile node = &first; node; node = node->next) sum += node->value;
    *out = sum;
}

static inline long swap_rounding(long mode) {
    __asm__ volatile("fsrm %0,%0" : "+r"(mode));
    return mode;
}

double rounded_up(double a, long n, long x) {
    long old = swap_rounding(RARELY(x * 3) ? 2 : 3);
    for (long i = 0; i < n; i++) __asm__ volatile("fadd.d %0,%0,%1" : "+f"(a) : "f"(0.1));
    swap_rounding(old);
    return a;
}

void restored(long mode, long x) {
    long old = swap_rounding(mode & 3);
    if (!RARELY(x * 3)) swap_rounding(old);
}

/* For preconditions. The first two are equal where n is even. */
long halved(long n) { return n / 2; }
long shifted(long n) { return n >> 1; }
int is_even(long n) { return (n & 1) == 0; }
unsigned long digits(unsigned long n) { return n == 0 ? 0 : 1 + digits(n >> 1); }
