# A write stops at the limit on a file's size, and the next one raises SIGXFSZ. Priorities are remembered.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build limited <<'C'
#include <sys/resource.h>
volatile int raised;
void note(int number) { raised++; }
int main(void) {
    static char bytes[600] = {1};
    int file = open("file", O_WRONLY | O_CREAT, 0600), attributes[14];
    signal(SIGXFSZ, note);
    must(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, 1000}) == 0);
    must(write(file, bytes, 600) == 600 && write(file, bytes, 600) == 400 && !raised);
    must(write(file, bytes, 1) == -1 && errno == EFBIG && ftruncate(file, 1001) == -1 && ftruncate(file, 10) == 0);
    must(syscall(SYS_ioprio_set, 1, 0, 3 << 13) == 0 && syscall(SYS_ioprio_get, 1, 0) == 3 << 13);
    must(setpriority(PRIO_PROCESS, 0, 19) == 0 && syscall(SYS_sched_getattr, 0, attributes, 56, 0) == 0);
    say("%d %d", raised, attributes[4]);
}
C
try guest ./limited
status_is 0; out_is '2 19'
