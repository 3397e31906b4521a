# Each thread and process has its own processor time, and a parent gets that of the children that it waits for.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build clocks <<'C'
#include <sys/resource.h>
long used(clockid_t clock) {
    struct timespec time;
    must(clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}
void *work(void *unused) { while (used(CLOCK_THREAD_CPUTIME_ID) < 100) for (volatile int turn = 0; turn < 100000; turn++) {} }
int main(void) {
    struct rusage child, children;
    join(spawn(work, 0));
    must(used(CLOCK_THREAD_CPUTIME_ID) < 90 && used(CLOCK_PROCESS_CPUTIME_ID) >= 100);
    if (!fork()) must(used(CLOCK_PROCESS_CPUTIME_ID) < 50), work(0), _exit(0);
    int status;
    must(wait4(-1, &status, 0, &child) > 0 && status == 0 && getrusage(RUSAGE_CHILDREN, &children) == 0);
    must(used(CLOCK_PROCESS_CPUTIME_ID) < 195);
    say("%d %d", child.ru_utime.tv_usec > 50000, children.ru_utime.tv_usec > 50000);
}
C
try guest ./clocks
status_is 0; out_is '1 1'
