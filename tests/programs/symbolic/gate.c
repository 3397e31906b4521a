/* Small things to run on symbols. */

#include <stdio.h>
#include <unistd.h>

int digits[4] = {3, 1, 4, 5};
int digit(unsigned long i) { return digits[i]; }

long fetch(long *p) { return *p; }

static long one(void) { return 1; }
static long two(void) { return 2; }
long (*handlers[2])(void) = {one, two};
long dispatch(unsigned long k) { return handlers[k & 1](); }

double halve(double x) { return x > 1.5 ? x / 2 : x; }

int is_magic(const unsigned char *header) { return header[0] == 0x7f && header[1] + header[2] == 300; }

void open_gate(void) { puts("open"); }

__attribute__((noipa)) void try_code(long code) {
    if (code * 3 == 126) open_gate();
}

int main(void) {
    unsigned char key[4];
    try_code(0);
    if (read(0, key, 4) == 4 && key[0] == 's' && key[1] + key[2] == 200 && (key[3] ^ 0x55) == 7) open_gate();
    return 0;
}
