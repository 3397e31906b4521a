/* Functions of the kinds that people prove things about. varied.tsv holds the properties. */

typedef unsigned long ulong;
#define OPAQUE(v) __asm__ volatile("" : "+r"(v))

long min_branchless(long a, long b) { return b ^ ((a ^ b) & -(long)(a < b)); }

long min_by_difference(long a, long b) { return b + ((a - b) & ((a - b) >> 63)); }

ulong round_up_to_power(ulong x) {
    x--;
    x |= x >> 1, x |= x >> 2, x |= x >> 4, x |= x >> 8, x |= x >> 16, x |= x >> 32;
    return x + 1;
}

long zigzag_and_back(long x) {
    ulong coded = ((ulong)x << 1) ^ (ulong)(x >> 63);
    OPAQUE(coded);
    return (long)(coded >> 1) ^ -(long)(coded & 1);
}

ulong tenth(ulong x) { return ((unsigned __int128)x * 0xcccccccccccccccdUL) >> 67; }

unsigned fifth32(unsigned x) { return ((ulong)x * 0xcccccccdUL) >> 34; }

long seventh(long x) { return x / 7; }

int third32(int x) { return x / 3; }

long last_digit(long x) { return x % 10; }

ulong ceiling_of(ulong a, ulong b) { return (a + b - 1) / b; }

long floor_modulo(long a, long b) {
    long rest = a % b;
    return rest < 0 ? rest + b : rest;
}

ulong swar_count(ulong x) {
    x -= (x >> 1) & 0x5555555555555555;
    x = (x & 0x3333333333333333) + ((x >> 2) & 0x3333333333333333);
    x = (x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f;
    return (x * 0x0101010101010101) >> 56;
}

int square32(int x) { return x * x; }

long five_times(long n) {
    long sum = 0;
    for (long i = n; i > 0; i--) {
        sum += 5;
        OPAQUE(sum);
    }
    return sum;
}

long odd_sum(long n) {
    long sum = 0;
    for (long i = 0; i < n; i++) {
        sum += 2 * i + 1;
        OPAQUE(sum);
    }
    return sum;
}

long halve(long n) {
    long half = 0;
    for (; n >= 2; n -= 2) {
        half++;
        OPAQUE(half);
    }
    return half;
}

long evens(long n) {
    long count = 0;
    for (long i = 0; i < n; i++) {
        if ((i & 1) == 0) count++;
        OPAQUE(count);
    }
    return count;
}

long ones(ulong x) {
    long count = 0;
    for (; x; x >>= 1) {
        count += x & 1;
        OPAQUE(count);
    }
    return count;
}

long signed_ones(long x) {
    long count = 0;
    for (; x; x >>= 1) {
        count += x & 1;
        OPAQUE(count);
    }
    return count;
}

long trailing_zeros(ulong x) {
    long count = 0;
    for (; (x & 1) == 0; x >>= 1) {
        count++;
        OPAQUE(count);
    }
    return count;
}

int ones32(unsigned x) {
    int count = 0;
    for (; x; count++) {
        x &= x - 1;
        OPAQUE(x);
    }
    return count;
}

long varint_size(ulong x) {
    long size = 1;
    for (; x >= 128; x >>= 7) {
        size++;
        OPAQUE(size);
    }
    return size;
}

long log2_floor(long n) {
    long log = 0;
    for (; n > 1; n /= 2) {
        log++;
        OPAQUE(log);
    }
    return log;
}

long up_by_three(long n) {
    long i = 0;
    while (i < n) {
        i += 3;
        OPAQUE(i);
    }
    return i;
}

long up_by(long n, long step) {
    long i = 0;
    while (i < n) {
        i += step;
        OPAQUE(i);
    }
    return i;
}

ulong down_past_zero(ulong n) {
    ulong rounds = 0;
    for (ulong i = n; i >= 0; i--) {
        rounds++;
        OPAQUE(rounds);
    }
    return rounds;
}

long chase(long a, long b) {
    while (a < b) {
        a += 2;
        b += 1;
        OPAQUE(a);
    }
    return a - b;
}

long bounded_counter(long n) {
    long level = 0;
    for (long i = 0; i < n; i++) {
        if (level < 1000) level++;
        OPAQUE(level);
    }
    return level;
}

long seesaw(long n) {
    long sign = 1;
    for (long i = 0; i < n; i++) {
        sign = -sign;
        OPAQUE(sign);
    }
    return sign;
}

long very_late(long n) {
    long total = 0;
    for (long i = 0; i < n; i++) {
        total += i == 250000 ? 2 : 1;
        OPAQUE(total);
    }
    return total;
}

int sum32(int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) {
        sum += i;
        OPAQUE(sum);
    }
    return sum;
}

long doubling(long n) {
    long x = 1;
    for (long i = 0; i < n; i++) {
        x *= 2;
        OPAQUE(x);
    }
    return x;
}

long area(long rows, long columns) {
    long count = 0;
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < columns; j++) {
            count++;
            OPAQUE(count);
        }
    return count;
}

long cube(long n) {
    long last = 0;
    for (long i = 0; i < n; i++)
        for (long j = i; j < n; j++)
            for (long k = j; k < n; k++) {
                last = k - i;
                OPAQUE(last);
            }
    return last;
}

long root_by_halving(long n) {
    long lo = 0, hi = n + 1;
    while (hi - lo > 1) {
        long mid = lo + (hi - lo) / 2;
        if (mid * mid <= n) lo = mid;
        else hi = mid;
    }
    return lo;
}

long peasant(long a, ulong b) {
    long sum = 0;
    for (; b; b >>= 1, a += a)
        if (b & 1) sum += a;
    return sum;
}

long gcd_signed(long a, long b) {
    while (b != 0) {
        long rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

long fib_loop(long n) {
    long a = 0, b = 1;
    for (long i = 0; i < n; i++) {
        long next = a + b;
        a = b;
        b = next;
        OPAQUE(b);
    }
    return a;
}

long digit_sum(ulong x) {
    long sum = 0;
    for (; x; x /= 10) sum += x % 10;
    return sum;
}

long double_rec(long n) {
    if (n <= 0) return 0;
    long below = double_rec(n - 1);
    OPAQUE(below);
    return below + 2;
}

long accumulate(long n, long total) { return n == 0 ? total : accumulate(n - 1, total + 3); }

long gcd_rec(long a, long b) { return a == b ? a : a > b ? gcd_rec(a - b, b) : gcd_rec(a, b - a); }

long factorial(long n) {
    if (n <= 1) return 1;
    long below = factorial(n - 1);
    OPAQUE(below);
    return n * below;
}

long hanoi(long n) { return n == 0 ? 0 : hanoi(n - 1) + 1 + hanoi(n - 1); }

long leaves(long lo, long hi) {
    if (hi - lo <= 1) return 1;
    long mid = lo + (hi - lo) / 2;
    return leaves(lo, mid) + leaves(mid, hi);
}

long nested_zero(long n) { return n <= 0 ? 0 : nested_zero(nested_zero(n - 1)); }

long ninety_five(long n) { return n > 200 ? n - 5 : ninety_five(ninety_five(n + 6)); }

long choose(long n, long k) { return k <= 0 || k >= n ? 1 : choose(n - 1, k - 1) + choose(n - 1, k); }

long times_rec(long a, long b) {
    if (b == 0) return 0;
    long below = times_rec(a, b - 1);
    OPAQUE(below);
    return below + a;
}

struct {
    long before;
    int items[1000];
    long after;
} box = {.before = 3, .after = 4};

long fill_down(long n, int value) {
    volatile int *items = box.items;
    for (long i = 999; i >= 1000 - n; i--) items[i] = value;
    return *(volatile long *)&box.before;
}

long fill_strided(long n, int value) {
    volatile int *items = box.items;
    for (long i = 0; i < n; i += 2) items[i] = value;
    return *(volatile long *)&box.after;
}

struct {
    unsigned char from[512], to[512];
    long guard;
} pair = {.guard = 42};

long copy(ulong n) {
    volatile unsigned char *to = pair.to;
    for (ulong i = 0; i < n; i++) to[i] = pair.from[i] + 1;
    return *(volatile long *)&pair.guard;
}

struct {
    long slots[64];
    long guard;
} circle = {.guard = 1};

long spin(long n, long value) {
    volatile long *slots = circle.slots;
    long at = 0;
    for (long i = 0; i < n; i++) {
        slots[at] = value;
        if (++at == 64) at = 0;
    }
    return *(volatile long *)&circle.guard;
}

long spin_past(long n, long value) {
    volatile long *slots = circle.slots;
    long at = 0;
    for (long i = 0; i < n; i++) {
        slots[at] = value;
        if (at++ == 64) at = 0;
    }
    return *(volatile long *)&circle.guard;
}

long sorted[2048];

long search(long n, long key) {
    long lo = 0, hi = n - 1;
    while (lo <= hi) {
        long mid = (lo + hi) / 2;
        if (sorted[mid] == key) return mid;
        if (sorted[mid] < key) lo = mid + 1;
        else hi = mid - 1;
    }
    return -1;
}

long search_stuck(long n, long key) {
    long lo = 0, hi = n;
    while (lo < hi) {
        long mid = (lo + hi) / 2;
        if (sorted[mid] < key) lo = mid;
        else hi = mid;
    }
    return lo;
}

long search_rec(long lo, long hi, long key) {
    if (lo >= hi) return lo;
    long mid = lo + (hi - lo) / 2;
    return sorted[mid] < key ? search_rec(mid + 1, hi, key) : search_rec(lo, mid, key);
}

long count_equal(long n, long key) {
    long count = 0;
    for (long i = 0; i < n; i++) count += sorted[i] == key;
    return count;
}

long position_of_least(const long *a, long n) {
    long best = 0;
    for (long i = 1; i < n; i++)
        if (a[i] < a[best]) best = i;
    return best;
}

void insertion_sort(int *a, int n) {
    for (int i = 1; i < n; i++) {
        int item = a[i], j = i;
        for (; j > 0 && a[j - 1] > item; j--) a[j] = a[j - 1];
        a[j] = item;
    }
}

void clear(long *a, long n) {
    for (long i = 0; i < n; i++) a[i] = 0;
}

void copy_words(int *to, const int *from, int n) {
    for (int i = 0; i < n; i++) to[i] = from[i];
}

long byte_sum(const unsigned char *p, long n) {
    long sum = 0;
    while (n-- > 0) sum += *p++;
    return sum;
}

long sum_rec(const long *a, long n) {
    if (n == 0) return 0;
    long rest = sum_rec(a + 1, n - 1);
    OPAQUE(rest);
    return rest + *a;
}

int main(void) { return 0; }
