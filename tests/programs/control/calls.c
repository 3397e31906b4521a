#include <string.h>
#include <sys/random.h>
struct wide { long a, b, c; } three = {1, 2, 3};
long seed, count;
double scale(float x, int by) { return x * by; }
struct wide turn(struct wide w) { return (struct wide){w.b, w.c, w.a}; }
long many(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j) { return a + 10 * i + 100 * j; }
long bump(void) { return ++count; }
int length(const char *text) { return strlen(text); }
int crash(void) { return *(volatile int *)8; }
int main(void) {
    seed = length("a") + length("bcd"); // before
    getrandom(&seed, sizeof seed, 0);
    return 0; // after
}
