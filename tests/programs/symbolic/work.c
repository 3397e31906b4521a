/* Work for the symbolic benchmark. */

#define OPAQUE(v) __asm__ volatile("" : "+r"(v))

/* 20,000 instructions with no branch. angr takes minutes over five times as many. */
unsigned long hash(unsigned long x) {
    unsigned long h = 0xcbf29ce484222325, t;
    __asm__(".rept 4000\n xor %0,%0,%2\n mul %0,%0,%3\n srli %1,%0,29\n xor %0,%0,%1\n add %2,%2,%1\n .endr"
            : "+&r"(h), "=&r"(t), "+&r"(x)
            : "r"(0x100000001b3));
    return h;
}

/* Ten branches, each on a bit of its own: 1,024 paths. */
long branches(unsigned long x) {
    long sum = 0;
    for (int bit = 0; bit < 10; bit++) {
        if (x >> bit & 1) {
            sum += bit + 1;
            OPAQUE(sum);
        }
    }
    return sum;
}

long abs64(long x) { return x <= 0 ? -x : x; }

int main(void) { return 0; }
