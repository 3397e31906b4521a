/* Threads that call, use their stacks, mix access sizes and loop. */
#include <stdatomic.h>

volatile char flag;
volatile short half;
volatile long data;
long seen = 1;

static __attribute__((noinline)) long sum(const long *values, int count)
{
    long total = 0;
    for (int i = 0; i < count; i++)
        total += values[i];
    return total;
}

void writer(void)
{
    long values[5] = {1, 2, 3, 4, 5};
    data = sum(values, 5);
    half = 7;
#ifdef FIXED
    atomic_thread_fence(memory_order_release);
#endif
    flag = 1;
}

void reader(void)
{
    while (!flag) {
    }
    atomic_thread_fence(memory_order_acquire);
    seen = data + half == 22;
}

/* Its loop counts, so a cut round is no spin. */
long rounds;
void counting_reader(void)
{
    long count = 0;
    while (!flag)
        count++;
    rounds = count;
}

atomic_long counter;
void add_by_exchange(void)
{
    long old = atomic_load_explicit(&counter, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&counter, &old, old + 1)) {
    }
}

void add_plainly(void) { data = data + 1; }

void write_one_byte(void) { *(volatile char *)&data = 1; }

int abandoned = 1, own, own_before;

void wait_for_ever(void) { while (__atomic_exchange_n(&abandoned, 1, __ATOMIC_ACQUIRE)) {} }

/* No other thread uses `own`, and only one of its accesses is atomic. */
void swap_own(void)
{
    *(volatile int *)&own = 5;
    own_before = __atomic_exchange_n(&own, 6, __ATOMIC_ACQUIRE);
}
