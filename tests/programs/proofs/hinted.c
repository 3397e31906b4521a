/* Functions for which hinted.hints gives an invariant, a metric and a contract. */

long mix(long a, long b) {
    long x = a, y = b;
    while (y != 0) {
        long lowest = y & -y;
        x ^= lowest;
        y ^= lowest;
    }
    return x;
}

void drain(long a, long b) {
    while (a > 0 || b > 0) {
        if (a > 0 && b < 100) a -= 1, b += 2;
        else if (b >= 4) b -= 4, a += 1;
        else b -= 1;
    }
}

long clamp(long x) { return x < 0 ? 0 : x > 100 ? 100 : x; }

long clamped_sum(long a, long b) { return clamp(a) + clamp(b); }

int main(void) { return 0; }
