// Calls, inlining, recursion, a callback and data of many types. Tests name its line numbers.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
enum color { RED, GREEN = 5, BLUE };
typedef struct node { int key; struct node *next; char name[8]; } node;
union word { unsigned u; float f; unsigned char b[4]; };
struct flags { unsigned a : 3; int b : 5; _Bool c; };
struct shape { enum color color; double area; struct { short w, h; } size; int (*op)(int, int); };
int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
const char *greeting = "hello\n";
static unsigned char bytes[4] = {1, 200, 'a', 0};
struct flags fl = {5, -3, 1};
union word uw = {0x3f800000};
long counter;
int zeros[40];

static int add(int a, int b) { return a + b; }

static inline int clamp(int v, int lo, int hi) {
    if (v < lo)
        return lo;
    if (v > hi)
        return hi;
    return v;
}

static inline int scale(int v) {
    int c = clamp(v * 3, 2, 20);
    counter += c;
    return c + 1;
}

__attribute__((noinline)) node *push(node *head, int key) {
    node *n = malloc(sizeof *n);
    n->key = scale(key);
    n->next = head;
    strcpy(n->name, "item");
    return n;
}

__attribute__((noinline)) long fib(int n) {
    if (n < 2)
        return n;
    long a = fib(n - 1);
    long b = fib(n - 2);
    counter++;
    return a + b;
}

static int compare(const void *x, const void *y) {
    int l = *(const int *)x, r = *(const int *)y;
    return l - r;
}

__attribute__((noinline)) double area(struct shape *s, float factor) {
    double result = s->size.w * s->size.h;
    switch (s->color) {
    case RED:
        result *= 2;
        break;
    case GREEN:
        result *= factor;
        break;
    default:
        result = 0;
    }
    return result;
}

__attribute__((noinline)) int tail(int x) {
    counter += x;
    return fib(x + 1);
}

int main(int argc, char **argv) {
    node *head = NULL;
    struct shape s = {GREEN, 0, {3, 4}, add};
    int values[4] = {9, 2, 7, argc};
    for (int i = 0; i < 3; i++)
        head = push(head, i * 4 + argc);
    s.area = area(&s, 1.5f);
    qsort(values, 4, sizeof values[0], compare);
    long f = fib(3);
    int sum = 0;
    for (node *p = head; p; p = p->next) {
        sum = s.op(sum, p->key);
    }
    sum += tail(argc);
    printf("%d %ld %g %d\n", sum, f, s.area, values[0] + bytes[argc]);
    return 0;
}
