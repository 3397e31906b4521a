/* Crashes on a pointer that was overwritten 100 million instructions earlier.
   See docs/scenarios/overwrite.md. */
#include <stdio.h>

#define BUCKETS 8

struct histogram {
    long counts[BUCKETS];
    long *total;
};

static long total;
static struct histogram histogram = { .total = &total };

static void clear(struct histogram *h)
{
    for (int i = 0; i <= BUCKETS; i++)
        h->counts[i] = 0;
}

static void sample(struct histogram *h, long rounds)
{
    unsigned long state = 1;
    while (rounds-- > 0) {
        state = state * 6364136223846793005 + 1442695040888963407;
        h->counts[state >> 61]++;
    }
}

static void sum(struct histogram *h)
{
    for (int i = 0; i < BUCKETS; i++)
        *h->total += h->counts[i];
}

int main(void)
{
    clear(&histogram);
    sample(&histogram, 4000000);
    sum(&histogram);
    printf("%ld samples\n", total);
    return 0;
}
