// Does with threads and processes what its argument says.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_locked;
volatile long loose, guarded, rounds = 3000, message, received;
atomic_int is_sent;

void *cross(void *side) {
    pthread_mutex_lock(&locks[!!side]), pthread_barrier_wait(&both_locked), pthread_mutex_lock(&locks[!side]);
    return 0;
}

void *count(void *races) {
    for (int round = 0; round < rounds; round++) {
        if (races) loose = loose + 1;
        pthread_mutex_lock(locks);
        guarded = guarded + 1;
        pthread_mutex_unlock(locks);
    }
    return 0;
}

void *hand_over(void *sends) {
    if (sends) return message = 42, atomic_store_explicit(&is_sent, 1, memory_order_release), NULL;
    while (!atomic_load_explicit(&is_sent, memory_order_acquire)) sched_yield();
    received = message;
    return 0;
}

__attribute__((noinline)) void done(void) { asm volatile(""); }

__attribute__((noinline)) void compose(long seed) { message = seed * 7; }

static void through_a_pipe(long seed) {
    int ends[2];
    pipe(ends);
    if (!fork()) received = 1, compose(seed), write(ends[1], "ab", 2), write(ends[1], (void *)&message, 8), _exit(0);
    wait(0), read(ends[0], (void *)&loose, 2), read(ends[0], (void *)&received, 8);
    done();
}

static void through_lists(long seed) {
    int ends[2];
    pipe(ends);
    if (!fork()) compose(seed), writev(ends[1], (struct iovec[]){{"abc", 3}, {(void *)&message, 8}}, 2), _exit(0);
    wait(0), read(ends[0], (void *)&loose, 1);
    readv(ends[0], (struct iovec[]){{(void *)&loose, 2}, {(void *)&received, 8}}, 2);
    done();
}

// The first word is ordered by the fork and the wait, the second by a pipe, and the third by nothing.
static void in_two_processes(int races) {
    volatile long *words = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];
    pipe(ends), words[0] = 1;
    if (!fork()) words[1]++, write(ends[1], "", 1), words[0]++, words[2]++, _exit(0);
    read(ends[0], ends, 1), words[1]++;
    if (races) words[2]++;
    wait(0), words[0]++;
}

static void in_two_threads(void *(*body)(void *), void *first, void *second) {
    pthread_t threads[2];
    pthread_create(&threads[0], 0, body, first), pthread_create(&threads[1], 0, body, second);
    pthread_join(threads[0], 0), pthread_join(threads[1], 0);
}

int main(int argc, char **argv) {
    pthread_barrier_init(&both_locked, 0, 2);
    if (argc > 2) rounds = atoi(argv[2]);
    if (!strcmp(argv[1], "atomic")) in_two_threads(hand_over, 0, argv);
    if (!strcmp(argv[1], "pipe")) through_a_pipe(argc);
    if (!strcmp(argv[1], "lists")) through_lists(argc);
    if (!strcmp(argv[1], "processes")) in_two_processes(argc > 2);
    if (!strcmp(argv[1], "become")) execv(argv[2], argv + 2);
    if (!strcmp(argv[1], "deadlock")) in_two_threads(cross, 0, argv);
    if (!strcmp(argv[1], "guarded")) in_two_threads(count, 0, 0);
    if (!strcmp(argv[1], "race")) return in_two_threads(count, argv, argv), loose != 2 * rounds;
    if (!strcmp(argv[1], "host")) printf("status %d\n", WEXITSTATUS(system("echo from the host; echo x >>made; exit 5")));
}
