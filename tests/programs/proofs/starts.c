/* Functions whose verdict depends on what a call finds: globals, addresses, the heap and the C
   library. starts.tsv holds the properties. */

#include <assert.h>
#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noipa))

/* Globals. */

unsigned used;
APART unsigned next_slot(void) { return used++; }

long steps[4] = {1, 2, 4, 8};
APART long step_of(unsigned i) { return steps[i & 3]; }

long limit = 10;
APART long get_limit(void) { return limit; }

long weights[4] = {1, 2, 4, 8};
APART void overwrite(long *p) { *p = 0; }
APART void lose_weight(long i) { overwrite(&weights[i & 3]); }
APART long weight_of(unsigned i) { return weights[i & 3]; }

long level = 1, *level_address = &level;
APART long get_level(void) { return level; }

_Thread_local long depth;
APART long descend(void) { return ++depth; }

APART int is_letter(unsigned char c) { return isalpha(c) != 0; }

/* Addresses. */

APART void move_down(long *to, const long *from) { if (to < from) *to = *from; }
APART void move_up(long *to, const long *from) { if (to > from) *to = *from; }
APART int first_byte(const unsigned char *p) { return *(const uint64_t *)((uintptr_t)p & -8) & 255; }
APART long low_bits(const long *p) { return (uintptr_t)p & 15; }
APART int adjoin(const char *p, const char *q) { return p + 8 == q; }
APART int same(const char *p, const char *q) { return p == q; }

APART long frame_bits(void) {
    volatile uintptr_t address = (uintptr_t)__builtin_frame_address(0);
    return address & 63;
}

APART int below_stack(const char *p) { return p < (char *)__builtin_frame_address(0); }

APART long walk(const char *p, long n) {
    long count = 0;
    for (const char *end = p + n; p < end; p++) count += *(const volatile char *)p >= 0;
    return count;
}

struct node {
    struct node *next;
    long key;
} *head;

APART long second_key(struct node *p) { return p->next->key; }
APART long first_key(void) { return head->key; }
APART void unlink_next(struct node **from) { *from = (*from)->next; }

/* Properties that would hold for no reason. */

APART int never(int x) {
    volatile int sum = 0;
    for (unsigned char i = 0; i < 255 || sum | 1; i++) sum += x;
    return sum;
}

APART size_t payload(size_t size) { return size - 16; }

/* The heap and the C library. */

APART long boxed(long x) {
    volatile long *box = malloc(sizeof *box);
    if (!box) return x;
    *box = x;
    x = *box;
    free((void *)box);
    return x;
}

APART long unchecked(long x) {
    volatile long *box = malloc(sizeof *box);
    return *box = x;
}

APART long dangling(long x) {
    volatile long *volatile box = calloc(1, sizeof *box);
    if (!box) return 0;
    if (x == 77) free((void *)box);
    return *box;
}

APART void twice_freed(long x) {
    void *volatile block = malloc(8);
    free(block);
    if (x == 77) free(block);
}

APART void fill_block(long n, long count) {
    volatile char *block = malloc(n);
    for (long i = 0; block && i < count; i++) block[i] = 1;
    free((void *)block);
}

APART void copy_in(char *to, const char *from, size_t n) { memcpy(to, from, n); }
APART void slide(char *p, size_t n) { memmove(p + 1, p, n); }
APART size_t length_of(const char *s) { return strlen(s); }
APART void insist(long x) { assert(x != 1234567); }

/* Quantifiers. */

APART long largest(const long *a, long n) {
    long best = a[0];
    for (long i = 1; i < n; i++)
        if (a[i] > best) best = a[i];
    return best;
}

APART void number(int *a, int n) {
    for (int i = 0; i < n; i++) a[i] = i;
}

APART void bump_all(long *a, long n) {
    for (long i = 0; i < n; i++) a[i]++;
}

APART long find(const int *a, long n, int key) {
    for (long i = 0; i < n; i++)
        if (a[i] == key) return i;
    return n;
}

APART long any_of(const long *a, long n) {
    long bits = 1;
    for (long i = 0; i < n; i++) bits = a[i] > bits ? bits : a[i];
    return bits;
}

int main(void) { return 0; }
