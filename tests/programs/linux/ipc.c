// Prints what System V IPC, splices and the corners of some other calls do, which is the same on every Linux.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define show(call) ({ long result = (long)(call); printf("%s = %ld\n", #call, result < 0 ? -errno : result); })

static void drain(int fd) {
    char text[64];
    printf("[%.*s]\n", (int)read(fd, text, sizeof text), text);
}

static void system_v(void) {
    int segment = shmget(IPC_PRIVATE, 5000, 0600), set = semget(IPC_PRIVATE, 2, 0600), queue = msgget(IPC_PRIVATE, 0600);
    char *first = shmat(segment, 0, 0), *second = shmat(segment, 0, SHM_RDONLY);
    struct { long kind; char text[16]; } letter = {7, "ping"};
    struct shmid_ds of_segment;
    struct semid_ds of_set;
    struct msqid_ds of_queue;
    unsigned short values[2] = {0, 3};
    show(semctl(set, 0, SETALL, values));
    int child = fork();
    if (!child) {
        semop(set, &(struct sembuf){1, -2, SEM_UNDO}, 1);
        msgrcv(queue, &letter, 16, 7, 0);
        strcpy(first + 4500, letter.text);
        _exit(semop(set, &(struct sembuf){0, 1, 0}, 1));
    }
    show(msgsnd(queue, &letter, 5, 0));
    show(semop(set, &(struct sembuf){0, -1, 0}, 1));
    wait(0), puts(second + 4500);
    show(semctl(set, 1, GETVAL));
    show(semtimedop(set, &(struct sembuf){0, -1, 0}, 1, &(struct timespec){0, 1000000}));
    show(msgrcv(queue, &letter, 16, 0, IPC_NOWAIT));
    msgsnd(queue, &letter, 3, 0);
    shmctl(segment, IPC_STAT, &of_segment), semctl(set, 0, IPC_STAT, &of_set), msgctl(queue, IPC_STAT, &of_queue);
    printf("%zu %ld %o, %ld, %ld %ld\n", of_segment.shm_segsz, of_segment.shm_nattch, of_segment.shm_perm.mode,
           of_set.sem_nsems, of_queue.msg_qnum, of_queue.msg_cbytes);
    show(of_queue.msg_lrpid == child), show(semctl(set, 0, GETPID) == child);
    show(shmdt(first)), show(shmdt(first)), show(shmdt(second));
    // With no one attached, only the host has the bytes.
    puts((char *)shmat(segment, 0, 0) + 4500);
    show(shmctl(segment, IPC_RMID, 0)), show(semctl(set, 0, IPC_RMID)), show(msgctl(queue, IPC_RMID, 0));
}

static void splices(void) {
    int a[2], b[2], pair[2], file = open("spliced", O_RDWR | O_CREAT | O_TRUNC, 0600);
    loff_t at = 2;
    pipe(a), pipe(b), socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    show(splice(a[0], 0, file, 0, 9, SPLICE_F_NONBLOCK));
    show(vmsplice(a[1], (struct iovec[]){{"abc", 3}, {"defgh", 5}}, 2, 0));
    show(tee(a[0], b[1], 4, 0)), drain(b[0]);
    show(splice(a[0], 0, file, 0, 5, 0));
    show(splice(a[0], 0, pair[0], 0, 99, 0));
    show(splice(file, &at, b[1], 0, 99, 0)), show(at);
    show(splice(pair[1], 0, b[1], 0, 2, 0)), drain(b[0]), drain(pair[1]);
    show(splice(file, 0, pair[0], 0, 1, 0)), show(splice(a[0], &at, file, 0, 1, 0)), show(tee(file, b[1], 1, 0));
    close(a[1]), show(splice(a[0], 0, file, 0, 1, 0));
}

static void corners(void) {
    enum { WAKE = 1, PRIVATE = 128, REGISTER = 16, EXPEDITED = 8 };
    int ends[2], timer, own = open("spliced", O_RDONLY);
    sigset_t all;
    cpu_set_t cores;
    show(syscall(SYS_futex, 4096, WAKE, 1)), show(syscall(SYS_futex, 4096, WAKE | PRIVATE, 1));
    show(syscall(SYS_membarrier, EXPEDITED, 0)), show(syscall(SYS_membarrier, REGISTER, 0));
    show(syscall(SYS_membarrier, EXPEDITED, 0)), show(syscall(SYS_membarrier, 3, 0));
    show(getpgid(1)), show(waitpid(INT_MIN, 0, 0)), show(sched_getaffinity(INT_MAX, sizeof cores, &cores));
    show(mmap(0, 1, PROT_READ, MAP_SHARED_VALIDATE | 1 << 10, own, 0));
    syscall(SYS_timer_create, CLOCK_MONOTONIC, 0, &timer), show(syscall(SYS_timer_gettime, timer, 0));
    char path[32], state;
    int child = fork();
    if (!child) _exit(0);
    waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT), sprintf(path, "/proc/%d/stat", child);
    fscanf(fopen(path, "r"), "%*d %*s %c", &state), show(state);
    show(prctl(PR_SET_NO_NEW_PRIVS, 1, 1, 0, 0));
    show(pipe2(ends, O_DIRECT)), write(ends[1], "one", 3), write(ends[1], "two", 3), drain(ends[0]);
    sigfillset(&all), sigprocmask(SIG_BLOCK, &all, 0), setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0});
    show(raise(SIGRTMIN));
    char *room = mmap(0, 4 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(room, 4 << 20);
    volatile char *top = mmap(room + (3 << 20), 4096, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN, -1, 0);
    top[-5000] = 9, show(top[-5000]);
}

int main(void) {
    setvbuf(stdout, 0, _IONBF, 0);
    system_v(), splices(), corners();
}
