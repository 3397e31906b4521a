// Works on the file `board` together with a build of this program for the host: sharing WHAT ROLE [COUNT].
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 1 << 20 };
struct board {
    // These have one layout on RISC-V and x86-64.
    pthread_mutex_t mutex;
    sem_t turns[2];
    atomic_int arrived, finished, spin;
    atomic_long added, swapped, made;
    volatile long guarded, spun;
} *board;

static void meet(void) {
    board->arrived++;
    while (board->arrived < 2) usleep(100);
}

static void count_once(void) {
    board->added++;
    pthread_mutex_lock(&board->mutex);
    board->guarded++;
    pthread_mutex_unlock(&board->mutex);
    while (atomic_exchange(&board->spin, 1)) sched_yield();
    board->spun++;
    board->spin = 0;
    for (long seen = board->swapped; !atomic_compare_exchange_weak(&board->swapped, &seen, seen + 1);) {}
}

static sigjmp_buf escape;
static void on_bus(int signal) { siglongjmp(escape, 1); }

int main(int argc, char **argv) {
    int is_guest = !strcmp(argv[2], "guest"), fd = open("board", O_RDWR | O_CREAT, 0600);
    long count = argc > 3 ? atol(argv[3]) : 0, seen = 0, done = 0;
    int is_viewer = is_guest && !strcmp(argv[1], "view");
    if (is_viewer) close(fd), fd = open("board", O_RDONLY);
    else ftruncate(fd, SIZE);
    board = mmap(0, SIZE, is_viewer ? PROT_READ : PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    volatile char *bytes = (char *)board;
    setvbuf(stdout, 0, _IONBF, 0);
    if (!is_guest) {
        pthread_mutexattr_t shared;
        pthread_mutexattr_init(&shared);
        pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
        if (!strcmp(argv[1], "die")) pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
        if (!strcmp(argv[1], "inherit")) pthread_mutexattr_setprotocol(&shared, PTHREAD_PRIO_INHERIT);
        pthread_mutex_init(&board->mutex, &shared);
        sem_init(&board->turns[0], 1, 0), sem_init(&board->turns[1], 1, 0);
        memset(board + 1, 1, SIZE - sizeof *board);
        puts("ready");
    }
    if (!strcmp(argv[1], "count")) {
        meet();
        // The host goes on for as long as the guest does, so that the two always overlap.
        for (; is_guest ? done < count : !board->finished; done++) {
            count_once(), seen += board->guarded;
            if (!is_guest && done % 64 == 0) usleep(20);
        }
        board->made += done, board->finished++;
        while (board->finished < 2) usleep(100);
        printf("lost %ld %ld %ld %ld\n", board->made - board->added, board->made - board->guarded,
               board->made - board->spun, board->made - board->swapped);
        printf("seen %ld\n", seen);
    } else if (!strcmp(argv[1], "hammer")) {
        meet();
        for (; is_guest ? done < count : !board->finished; done++) seen += board->added++;
        board->made += done, board->finished++;
        while (board->finished < 2) usleep(100);
        printf("lost %ld\nseen %ld\n", board->made - board->added, seen);
    } else if (!strcmp(argv[1], "turns")) {
        for (; done < count; done++) {
            if (is_guest) sem_wait(&board->turns[0]);
            board->guarded = board->guarded * 3 + is_guest;
            sem_post(&board->turns[is_guest]);
            if (!is_guest) sem_wait(&board->turns[1]);
        }
        if (!is_guest) printf("played %ld\n", board->guarded);
    } else if (!strcmp(argv[1], "shrink")) {
        signal(SIGBUS, on_bus);
        seen = bytes[SIZE / 2] + bytes[SIZE - 1];
        meet();
        if (!is_guest) return ftruncate(fd, 4096), board->finished = 1, 0;
        while (!board->finished) {}
        if (!sigsetjmp(escape, 1)) seen += bytes[SIZE / 2]; else puts("no load");
        if (!sigsetjmp(escape, 1)) bytes[SIZE - 1] = 2; else puts("no store");
    } else if (!strcmp(argv[1], "die")) {
        if (is_guest) pthread_mutex_lock(&board->mutex);
        meet();
        if (!is_guest) puts(pthread_mutex_lock(&board->mutex) == EOWNERDEAD ? "owner died" : "taken");
    } else if (!strcmp(argv[1], "inherit")) {
        struct timespec soon;
        if (!is_guest) pthread_mutex_lock(&board->mutex);
        meet();
        if (!is_guest) {
            while (!board->finished) usleep(100);
            return usleep(50000), board->guarded = 42, pthread_mutex_unlock(&board->mutex);
        }
        clock_gettime(CLOCK_REALTIME, &soon), soon.tv_nsec = soon.tv_nsec / 2 + 500000000 - 1;
        puts(pthread_mutex_timedlock(&board->mutex, &soon) == ETIMEDOUT ? "timed out" : "taken");
        board->finished = 1;
        if (!pthread_mutex_lock(&board->mutex)) printf("saw %ld\n", board->guarded);
    } else if (!strcmp(argv[1], "view")) {
        // The host's pages are dirty already, so its stores give the file no new time of change.
        for (int at = 4096; is_guest && at < SIZE; at += 4096) seen += bytes[at];
        if (is_guest) close(open("looked", O_CREAT, 0600));
        while (access("looked", F_OK)) usleep(100);
        if (!is_guest) bytes[SIZE - 1] = 7;
        while (bytes[SIZE - 1] != 7) {}
        printf("saw %ld\n", seen);
    }
}
