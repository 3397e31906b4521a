# A process whose limit allows it leaves a core file that GDB reads, and its parent is told.
# Oracle: the host for the status, and GDB for the file.
source "$CASE/lib.sh"
build crash -static <<'C'
#include <sys/resource.h>
long kept;
void *sleeper(void *unused) { pause(); }
NOINLINE void doomed(long *on_heap, double real) { *(volatile double *)8 = real; }
int dies(rlim_t limit, int signal) {
    siginfo_t news;
    pid_t child = fork();
    if (!child) {
        long *on_heap = malloc(8);
        must(setrlimit(RLIMIT_CORE, &(struct rlimit){limit, limit}) == 0);
        spawn(sleeper, 0);
        kept = 4711, *on_heap = 815;
        signal == SIGSEGV ? doomed(on_heap, kept / 2.0) : raise(signal);
    }
    must(waitid(P_PID, child, &news, WEXITED) == 0 && news.si_status == signal);
    return news.si_code == CLD_DUMPED;
}
int main(void) { say("%d %d %d", dies(0, SIGSEGV), dies(1 << 30, SIGTERM), dies(1 << 30, SIGSEGV)); }
C
try guest ./crash
status_is 0; out_is '0 0 1'
try gdb-multiarch -nx -batch -ex bt -ex 'print kept' -ex 'print *on_heap' -ex 'info threads' crash core.*
out_has SIGSEGV; out_has '#0 .*doomed .*=2355.5'; out_has '#1 .*dies'; out_has '= 4711'; out_has '= 815'; out_has '^ +2 '
