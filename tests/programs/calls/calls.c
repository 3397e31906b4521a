// Functions that depend on each part of the calling convention.
int small_global = 30;
static int table[] = {5, 6, 7};
int *pointer = &table[1];

int globals(void) { return small_global + *pointer; }
int widened(unsigned a, signed char b, unsigned short c) { return (a == 0xffffffffu) + b + c; }
float mixed(int a, float b, double c) { return a + b * (float)c; }

long long many(int a, int b, int c, int d, int e, int f, int g, long long h, int i, long long j) {
    return a + b + c + d + e + f + g + h + 100 * i + j;
}

double spilled(double a, double b, double c, double d, double e, double f, double g, double h, double i, float j) {
    return a + b + c + d + e + f + g + h + 100 * i + 1000 * j;
}

void scale(int *values, int count, const double *by) {
    for (int i = 0; i < count; i++)
        values[i] *= by[i];
}

int choose(int which) {
    switch (which) {
    case 0: return globals();
    case 1: return small_global++;
    case 2: return table[which];
    case 3: return widened(1, 2, 3);
    case 4: return *pointer ^ 9;
    default: return -1;
    }
}

#if __STDC_HOSTED__
#include <stdlib.h>
#include <string.h>

__thread int per_thread = 40;
int thread_storage(int by) { return per_thread += by; }

long through_libc(int length) {
    char *volatile text = calloc(length + 1, 1);
    memset(text, '7', length);
    return strlen(text);
}

int main(void) {}
#endif
