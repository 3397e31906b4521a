/* Common idioms of synchronisation. Each is sound with -DFIXED, and relaxed without. */
#include <stdatomic.h>

#ifdef FIXED
#define ORDER(order) memory_order_##order
#else
#define ORDER(order) memory_order_relaxed
#endif
#define LOAD(place, order) atomic_load_explicit(&place, ORDER(order))
#define STORE(place, value, order) atomic_store_explicit(&place, value, ORDER(order))

volatile int total;

atomic_int wants[2], turn;
static void peterson(int me)
{
    STORE(wants[me], 1, seq_cst);
    STORE(turn, 1 - me, seq_cst);
    while (LOAD(wants[1 - me], seq_cst) && LOAD(turn, seq_cst) != me) {
    }
    total++;
    STORE(wants[me], 0, seq_cst);
}
void peterson0(void) { peterson(0); }
void peterson1(void) { peterson(1); }

atomic_int next_ticket, serving;
void ticket(void)
{
    int mine = atomic_fetch_add_explicit(&next_ticket, 1, memory_order_relaxed);
    while (LOAD(serving, acquire) != mine) {
    }
    total++;
    STORE(serving, mine + 1, release);
}

atomic_int lock;
void test_then_swap(void)
{
    do {
        while (LOAD(lock, relaxed)) {
        }
    } while (atomic_exchange_explicit(&lock, 1, ORDER(acquire)));
    total++;
    STORE(lock, 0, release);
}

/* The store-conditional writes a 1 even if the lock is held. */
void reserve_then_set(void)
{
    int was_held, failed;
    do
        __asm__ volatile("lr.w %0, %2\n\tsc.w %1, %3, %2"
                         : "=&r"(was_held), "=&r"(failed), "+A"(lock)
                         : "r"(1));
    while (was_held | failed);
    atomic_thread_fence(ORDER(acquire));
    total++;
    STORE(lock, 0, release);
}

atomic_int sequence, left, right;
int torn;
void sequence_writer(void)
{
    STORE(sequence, 1, relaxed);
    atomic_thread_fence(ORDER(release));
    STORE(left, 1, relaxed);
    STORE(right, 1, relaxed);
    STORE(sequence, 2, release);
}
void sequence_reader(void)
{
    int before, difference;
    do {
        before = LOAD(sequence, acquire);
        difference = LOAD(left, relaxed) - LOAD(right, relaxed);
        atomic_thread_fence(ORDER(acquire));
    } while (before & 1 || before != LOAD(sequence, relaxed));
    torn = difference;
}

/* Every round overwrites globals that no other thread touches. */
volatile int seen_left, seen_right;
void copying_reader(void)
{
    int before;
    do {
        before = LOAD(sequence, acquire);
        seen_left = LOAD(left, relaxed);
        seen_right = LOAD(right, relaxed);
        atomic_thread_fence(ORDER(acquire));
    } while (before & 1 || before != LOAD(sequence, relaxed));
}

/* Only a round that does not leave the loop writes the global. */
volatile int has_waited;
void noting_reader(void)
{
    while (!LOAD(sequence, acquire))
        has_waited = 1;
}
