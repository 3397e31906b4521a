/* More functions to prove things about. more.tsv holds the properties and verdicts. */

typedef unsigned long ulong;
#define OPAQUE(v) __asm__ volatile("" : "+r"(v))

/* Straight-line code, and narrow types. */

int abs32(int x) { return x < 0 ? -x : x; }

long clamp(long x, long lo, long hi) { return x < lo ? lo : x > hi ? hi : x; }

ulong average(ulong a, ulong b) { return (a & b) + ((a ^ b) >> 1); }

unsigned char saturate(unsigned char a, unsigned char b) { return a + b > 255 ? 255 : a + b; }

short negate(short x) { return -x; }

unsigned third(unsigned char x) { return (x * 171u) >> 9; }

long days(int month) {
    static const char table[12] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return table[month];
}

long dispatch(unsigned op, long a) {
    switch (op) {
    case 0: return a & 7;
    case 1: return a & 9;
    case 2: return (a >> 3) & 3;
    case 3: return a == 5;
    case 4: return 12;
    case 5: return a & 15;
    default: return 0;
    }
}

long checked(long x) {
    if (x == 1234567) __builtin_trap();
    return x;
}

/* Loops. */

long thrice(long n) {
    long sum = 0;
    while (n > 0) {
        sum += 3;
        n--;
        OPAQUE(sum);
    }
    return sum;
}

int count32(int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) {
        sum += 2;
        OPAQUE(sum);
    }
    return sum;
}

long transfer(long a, long b) {
    while (a > 0) {
        a--;
        b++;
        OPAQUE(b);
    }
    return b;
}

long ring(long n) {
    long at = 0;
    for (long i = 0; i < n; i++) {
        at = at == 9 ? 0 : at + 1;
        OPAQUE(at);
    }
    return at;
}

long product(long a, long b) {
    long sum = 0;
    for (long i = 0; i < b; i++) {
        sum += a;
        OPAQUE(sum);
    }
    return sum;
}

long quotient(long a, long b) {
    long q = 0;
    for (; a >= b; q++) {
        a -= b;
        OPAQUE(a);
    }
    return q;
}

ulong euclid(ulong a, ulong b) {
    while (b != 0) {
        ulong rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

long bit_length(ulong x) {
    long length = 0;
    for (; x != 0; x >>= 1) {
        length++;
        OPAQUE(length);
    }
    return length;
}

long digits(ulong x) {
    long count = 1;
    for (; x >= 10; x /= 10) count++;
    return count;
}

ulong power_above(ulong n) {
    ulong power = 1;
    while (power < n) {
        power <<= 1;
        OPAQUE(power);
    }
    return power;
}

long down_by_three(long n) {
    while (n != 0) {
        n -= 3;
        OPAQUE(n);
    }
    return n;
}

long down_by_four(long n) {
    while (n != 0) {
        n -= 4;
        OPAQUE(n);
    }
    return n;
}

long up_to_byte(long n) {
    unsigned char i = 0;
    while (i < n) {
        i++;
        OPAQUE(i);
    }
    return i;
}

long meet(long lo, long hi) {
    while (lo < hi) {
        lo++;
        hi--;
        OPAQUE(lo);
    }
    return lo;
}

long cross(long lo, long hi) {
    while (lo != hi) {
        lo++;
        hi--;
        OPAQUE(lo);
    }
    return lo;
}

long two_phases(long n) {
    long x = 0, y = 0;
    for (; x < n; x++) OPAQUE(x);
    for (; y < x; y++) OPAQUE(y);
    return y;
}

long turning(long n) {
    long y = 50;
    for (long x = 0; x < n;) {
        if (++x > 50) y++;
        OPAQUE(y);
    }
    return y;
}

long rare_overflow(long n) {
    short total = 0;
    for (long i = 0; i < n; i++) {
        total += 3;
        OPAQUE(total);
    }
    return total;
}

long rare_key(long n, long key) {
    long flag = 0;
    for (long i = 0; i < n; i++) {
        if (i == 3000 && key == 0x5eed5eed) flag = 1;
        OPAQUE(flag);
    }
    return flag;
}

long grid(long rows, long columns) {
    long count = 0;
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < columns; j++) {
            count = j + 1;
            OPAQUE(count);
        }
    return count;
}

long odometer(long high, long low) {
    while (high > 0) {
        if (low > 0) low--;
        else high--, low = high * 7;
        OPAQUE(low);
    }
    return high;
}

long root(long n) {
    long r = 0;
    while ((r + 1) * (r + 1) <= n) {
        r++;
        OPAQUE(r);
    }
    return r;
}

long gauss(long n) {
    long sum = 0;
    for (long i = 1; i <= n; i++) {
        sum += i;
        OPAQUE(sum);
    }
    return sum;
}

/* Recursion. */

long gauss_rec(long n) { return n <= 0 ? 0 : n + gauss_rec(n - 1); }

long add_rec(long a, long b) {
    if (b == 0) return a;
    long sum = add_rec(a, b - 1);
    OPAQUE(sum);
    return sum + 1;
}

long fib(long n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

long is_odd(ulong n);
__attribute__((noinline)) long is_even(ulong n) { return n == 0 ? 1 : is_odd(n - 1); }
__attribute__((noinline)) long is_odd(ulong n) { return n == 0 ? 0 : is_even(n - 1); }

long skip(long n) {
    if (n == 0) return 0;
    long below = skip(n - 2);
    OPAQUE(below);
    return below + 1;
}

int halvings(unsigned n) {
    if (n <= 1) return 0;
    int below = halvings(n / 2);
    OPAQUE(below);
    return below + 1;
}

long calls;
void tally(long n) {
    if (n <= 0) return;
    tally(n - 1);
    OPAQUE(n);
    calls++;
}

/* Memory. */

long counter = 5;
long bump(long n) {
    for (long i = 0; i < n; i++) *(volatile long *)&counter += 1;
    return counter;
}

struct {
    char bytes[100];
    char canary;
} line = {.canary = 9};

long blank(long n) {
    volatile char *at = line.bytes;
    for (long i = 0; i <= n; i++) at[i] = 0;
    return *(volatile char *)&line.canary;
}

int queue[16];
unsigned enqueue(unsigned tail, long n) {
    for (long i = 0; i < n; i++) {
        *(volatile int *)&queue[tail] = i;
        tail = (tail + 1) & 15;
    }
    return tail;
}

void swap(long *p, long *q) {
    long first = *p;
    *p = *q;
    *q = first;
}

long total(const int *a, long n) {
    long sum = 0;
    for (long i = 0; i < n; i++) sum += a[i];
    return sum;
}

long total_past(const int *a, long n) {
    long sum = 0;
    for (long i = 0; i <= n; i++) sum += a[i];
    return sum;
}

long find(const long *a, long n, long key) {
    for (long i = 0; i < n; i++)
        if (a[i] == key) return i;
    return -1;
}

int largest(const int *a, int n) {
    int best = a[0];
    for (int i = 1; i < n; i++)
        if (a[i] > best) best = a[i];
    return best;
}

void set_all(volatile long *a, long n, long value) {
    for (long i = 0; i < n; i++) a[i] = value;
}

long length(const volatile char *text, long most) {
    long n = 0;
    while (n < most && text[n]) n++;
    return n;
}

void reverse(long *a, long n) {
    for (long i = 0, j = n - 1; i < j; i++, j--) swap(&a[i], &a[j]);
}

long scratch(long n) {
    volatile long slots[32];
    for (long i = 0; i < n; i++) slots[i] = i;
    return n;
}

int main(void) { return 0; }
