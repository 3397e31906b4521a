/* Short functions of the kinds that proofs.c has. kinds.tsv holds the properties and verdicts. */

typedef unsigned long ulong;
#define OPAQUE(v) __asm__ volatile("" : "+r"(v))

long nabs(long x) { return x < 0 ? x : -x; }

long sign_of(long x) { return (x >> 63) | (long)((ulong)-x >> 63); }

ulong align_to(ulong n, ulong a) { return (n + a - 1) & -a; }

long sext12(long x) { return ((x & 0xfff) ^ 0x800) - 0x800; }

long sat_add(long a, long b) {
    long s = a + b;
    return ((a ^ s) & (b ^ s)) < 0 ? (a < 0 ? -0x7fffffffffffffff - 1 : 0x7fffffffffffffff) : s;
}

long mod16(long x) { return x & 15; }

int times_ten(int x) { return (x << 3) + (x << 1); }

ulong mul_checked(ulong a, ulong b) { return b && a > -1UL / b ? 0 : a * b; }

long countdown(long n) {
    long s = 0;
    while (n != 0) {
        n--;
        s += 7;
        OPAQUE(s);
    }
    return s;
}

long sum_down(long n) {
    long s = 0;
    for (; n > 0; n--) {
        s += n;
        OPAQUE(s);
    }
    return s;
}

long sum_squares(long n) {
    long s = 0;
    for (long i = 1; i <= n; i++) {
        s += i * i;
        OPAQUE(s);
    } return s;
}

long sum_range(long lo, long hi) {
    long c = 0;
    for (long i = lo; i < hi; i++) {
        c++;
        OPAQUE(c);
    } return c;
}

long upto_incl(long lo, long hi) {
    long c = 0;
    for (long i = lo; i <= hi; i++) {
        c++;
        OPAQUE(c);
    } return c;
}

ulong by_eight(ulong n) {
    ulong i = 0;
    while (i != n) {
        i += 8;
        OPAQUE(i);
    }
    return i;
}

ulong by_six(ulong n) {
    ulong i = 0;
    while (i != n) {
        i += 6;
        OPAQUE(i);
    }
    return i;
}

ulong by_three(ulong n) {
    ulong i = 0;
    while (i != n) {
        i += 3;
        OPAQUE(i);
    }
    return i;
}

ulong down_two(ulong n) {
    while (n > 0) {
        n -= 2;
        OPAQUE(n);
    }
    return n;
}

long parity(ulong x) {
    long p = 0;
    while (x) {
        p ^= 1;
        x &= x - 1;
        OPAQUE(x);
    }
    return p;
}

long leading(ulong x) {
    long n = 0;
    while (!(x >> 63)) {
        x <<= 1;
        n++;
        OPAQUE(x);
    }
    return n;
}

long fill_ones(ulong x) {
    long n = 0;
    while (x != -1UL) {
        x |= x + 1;
        n++;
        OPAQUE(x);
    }
    return n;
}

long nibbles(ulong x) {
    long n = 0;
    do {
        x >>= 4;
        n++;
        OPAQUE(x);
    } while (x);
    return n;
}

ulong reverse_bits(ulong x) {
    ulong r = 0;
    for (int i = 0; i < 64; i++) {
        r = r << 1 | (x & 1);
        x >>= 1;
        OPAQUE(r);
    } return r;
}

long divmod(long a, long b) {
    long q = 0;
    while (a >= b) {
        a -= b;
        q++;
        OPAQUE(a);
    }
    return q;
}

long mod_ten(long a) {
    while (a >= 10) {
        a -= 10;
        OPAQUE(a);
    }
    return a;
}

long normalise(long a, long m) {
    while (a < 0) {
        a += m;
        OPAQUE(a);
    }
    while (a >= m) {
        a -= m;
        OPAQUE(a);
    }
    return a;
}

unsigned gcd32(unsigned a, unsigned b) {
    while (a != b) {
        if (a > b)
            a -= b;
        else
            b -= a;
        OPAQUE(a);
    }
    return a;
}

long min_by_steps(long a, long b) {
    long c = 0;
    while (a > 0 && b > 0) {
        a--;
        b--;
        c++;
        OPAQUE(c);
    }
    return c;
}

long distance(long a, long b) {
    long d = 0;
    while (a != b) {
        if (a < b)
            a++;
        else
            a--;
        d++;
        OPAQUE(d);
    }
    return d;
}

long toward_zero(long x) {
    while (x != 0) {
        x += x > 0 ? -1 : 1;
        OPAQUE(x);
    }
    return x;
}

long late_flag(long n) {
    long f = 0, acc = 0;
    for (long i = 0; i < n; i++) {
        acc += 3;
        if (acc == 30000)
            f = 1;
        OPAQUE(acc);
    }
    return f;
}

long late_pair(long n, long m) {
    long bad = 0;
    for (long i = 0; i < n; i++)
        for (long j = 0; j < m; j++) {
            if (i == 70 && j == 900)
                bad = 1;
            OPAQUE(bad);
        }
    return bad;
}

long wrap_index(long n) {
    long at = 0;
    for (long i = 0; i < n; i++) {
        at++;
        if (at > 7000)
            at = 0;
        OPAQUE(at);
    }
    return at;
}

long square_count(long n) {
    long c = 0;
    for (long i = 0; i < n; i++)
        for (long j = 0; j <= i; j++) {
            c++;
            OPAQUE(c);
        } return c;
}

long inner_down(long n) {
    long last = 0;
    for (long i = n; i > 0; i--)
        for (long j = i; j > 0; j--) {
            last = i - j;
            OPAQUE(last);
        } return last;
}

long inner_double(long n) {
    long c = 0;
    for (long i = 0; i < n; i++)
        for (long j = 1; j < n; j *= 2) {
            c = j;
            OPAQUE(c);
        } return c;
}

long isqrt_odd(long n) {
    long r = 0, odd = 1;
    while (n >= odd) {
        n -= odd;
        odd += 2;
        r++;
        OPAQUE(r);
    }
    return r;
}

long power(long b, long e) {
    long r = 1;
    while (e > 0) {
        if (e & 1)
            r *= b;
        b *= b;
        e >>= 1;
        OPAQUE(r);
    }
    return r;
}

long alternate(long n) {
    long a = 0, b = 0;
    for (long i = 0; i < n; i++) {
        if (a == b)
            a++;
        else
            b++;
        OPAQUE(a);
    }
    return a - b;
}

long split(long n, ulong bits) {
    long a = 0, b = 0;
    for (long i = 0; i < n; i++) {
        if (bits & 1)
            a++;
        else
            b++;
        bits = bits >> 1 | bits << 63;
        OPAQUE(a);
    }
    return a + b;
}

long race(long x, long y) {
    while (x > 0) {
        x += y;
        y--;
        OPAQUE(x);
    }
    return x;
}

long flip(long x) {
    while (x != 0) {
        x = -x;
        OPAQUE(x);
    }
    return x;
}

long halve_up(long n) {
    while (n > 1) {
        n = (n + 1) / 2;
        OPAQUE(n);
    }
    return n;
}

long stuck_half(long n) {
    while (n > 0) {
        n = (n + 1) / 2;
        OPAQUE(n);
    }
    return n;
}

long sum_rec(long n) {
    if (n == 0)
        return 0;
    long b = sum_rec(n - 1);
    OPAQUE(b);
    return b + n;
}

long down_rec(long n, long acc) {
    if (n <= 0)
        return acc;
    long b = down_rec(n - 1, acc + 1);
    OPAQUE(b);
    return b;
}

long bits_rec(ulong x) {
    if (x == 0)
        return 0;
    long b = bits_rec(x >> 1);
    OPAQUE(b);
    return b + (x & 1);
}

long pow2_rec(long n) {
    if (n == 0)
        return 1;
    long b = pow2_rec(n - 1);
    OPAQUE(b);
    return 2 * b;
}

long m51(long n) { return n > 60 ? n - 10 : m51(m51(n + 11)); }

long m7(long n) { return n > 1000 ? n - 3 : m7(m7(n + 4)); }

long ack(long m, long n) {
    if (m == 0)
        return n + 1;
    if (n == 0)
        return ack(m - 1, 1);
    return ack(m - 1, ack(m, n - 1));
}

long fib2(long n) { return n < 2 ? 1 : fib2(n - 1) + fib2(n - 2); }

ulong euclid_rec(ulong a, ulong b) {
    if (b == 0)
        return a;
    ulong g = euclid_rec(b, a % b);
    OPAQUE(g);
    return g;
}

long between(long lo, long hi) {
    if (lo >= hi)
        return 0;
    long b = between(lo + 1, hi);
    OPAQUE(b);
    return b + 1;
}

long tak(long x, long y, long z) {
    return y < x ? tak(tak(x - 1, y, z), tak(y - 1, z, x), tak(z - 1, x, y)) : z;
}

int depth32(int n) {
    if (n == 0)
        return 0;
    int b = depth32(n - 1);
    OPAQUE(b);
    return b + 1;
}

struct {
    int cells[3000];
    int fence;
} yard = {.fence = 11 };

long paint(long from, long to, int v) {
    volatile int *c = (volatile int *) &yard;
    for (long i = from; i < to; i++)
        c[i] = v;
    return *(volatile int *) &yard.fence;
}

long paint_ptr(long n, int v) {
    volatile int *c = (volatile int *) &yard, *e = c + n;
    while (c < e)
        *c++ = v;
    return *(volatile int *) &yard.fence;
}

long shift_up(long n) {
    volatile int *c = (volatile int *) &yard;
    for (long i = n; i > 0; i--)
        c[i] = c[i - 1];
    return *(volatile int *) &yard.fence;
}

long paint_grid(long r, long w) {
    volatile int *c = (volatile int *) &yard;
    for (long i = 0; i < r; i++)
        for (long j = 0; j < w; j++)
            c[i * 50 + j] = 0;
    return *(volatile int *) &yard.fence;
}

long upper_bound(long n, int key) {
    long lo = 0;
    while (n > 0) {
        long h = n / 2;
        if (yard.cells[lo + h] <= key) {
            lo += h + 1;
            n -= h + 1;
        } else
            n = h;
    }
    return lo;
}

ulong ubsearch(ulong n, int key) {
    ulong lo = 0, hi = n;
    while (lo < hi) {
        ulong m = (lo + hi) >> 1;
        if (yard.cells[m] < key)
            lo = m + 1;
        else
            hi = m;
    }
    return lo;
}

long scan(long n, int key) {
    long i = 0;
    while (i < n && yard.cells[i] != key)
        i++;
    return i;
}

long table[256];

long histogram(const unsigned char *p, long n) {
    for (long i = 0; i < n; i++)
        table[p[i]]++;
    return n;
}

long partition(long *a, long n, long pivot) {
    long k = 0;
    for (long i = 0; i < n; i++)
        if (a[i] < pivot) {
            long t = a[i];
            a[i] = a[k];
            a[k++] = t;
        }
    return k;
}

void bubble(int *a, int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j + 1 < n - i; j++)
            if (a[j] > a[j + 1]) {
                int t = a[j];
                a[j] = a[j + 1];
                a[j + 1] = t;
            }
}

long str_len(const char *s, long n) {
    long i = 0;
    while (s[i]) {
        i++;
        OPAQUE(i);
    }
    return i;
}

void iota(long *a, long n, long k) {
    for (long i = 0; i < n; i++)
        a[i] = i;
}

struct stack {
    long top;
    long items[16];
};

long push(struct stack *s, long v) {
    if (s->top >= 16)
        return -1;
    s->items[s->top++] = v;
    return s->top;
}

int greatest(const int *a, int n) {
    int best = a[0];
    for (int i = 1; i < n; i++)
        if (a[i] > best)
            best = a[i];
    return best;
}

int main(void) { return 0; }
