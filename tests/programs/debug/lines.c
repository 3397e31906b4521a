// Calls, recursion, loops and data for stepping by line. Tests name its line numbers.
#include <stdio.h>

struct point { int x, y; };
struct point corners[2] = {{1, 2}, {3, 4}};
long total;

__attribute__((noinline)) int factorial(int n) {
    if (n <= 1)
        return 1;
    int rest = factorial(n - 1);
    return n * rest;
}

static inline int square(int side) {
    return side * side;
}

__attribute__((noinline)) void add(int amount) {
    total += amount;
}

int main(int argc, char **argv) {
    int product = factorial(argc + 3);
    for (int i = 0; i < 3; i++)
        add(square(i + argc));
    printf("%d %ld\n", product, total);
    for (volatile long spin = 0; spin < 200000; spin++) total ^= spin;
    corners[1].y = product;
    return corners[1].y == 24 ? 0 : 1;
}
