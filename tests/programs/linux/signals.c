// Handles faults, its own signals and a timer, then aborts.
#define _GNU_SOURCE
#include <errno.h>
#include <fenv.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

static char *page, spare_stack[65536];
static sigjmp_buf escape;
static volatile int alarms;

static void repair(int number, siginfo_t *about, void *context) {
    printf("signal %d, code %d, offset %ld\n", number, about->si_code, (char *)about->si_addr - page);
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
    fesetround(FE_UPWARD);
    asm volatile("fmv.d.x ft0, zero" ::: "ft0");
}

static void skip(int number, siginfo_t *about, void *context) {
    unsigned long *registers = ((ucontext_t *)context)->uc_mcontext.__gregs;
    printf("signal %d, a0 %lu\n", number, registers[REG_A0]);
    registers[REG_PC] += 4;
    registers[REG_A0] = 77;
}

static void leave(int number, siginfo_t *about, void *context) {
    char *here = __builtin_frame_address(0);
    printf("code %d, on the spare stack: %d\n", about->si_code, here > spare_stack && here < spare_stack + sizeof spare_stack);
    siglongjmp(escape, 1);
}

static void report(int number, siginfo_t *about, void *context) {
    sigset_t now;
    sigprocmask(SIG_BLOCK, NULL, &now);
    printf("signal %d, from self %d, blocked %d\n", number, about->si_pid == getpid(), sigismember(&now, number));
}

static void count(int number, siginfo_t *about, void *context) { alarms++; }

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags}, NULL);
}

int main(void) {
    long kept;
    page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, repair, 0);
    asm volatile("fmv.d.x ft0, %2; sb %2, 9(%1); fmv.x.d %0, ft0" : "=r"(kept) : "r"(page), "r"(5L) : "ft0", "memory");
    printf("stored %d, kept %ld, rounding %d\n", page[9], kept, fegetround());

    register long a0 asm("a0");
    handle(SIGILL, skip, 0);
    asm volatile("li a0, 12; .word 0xc0001073" : "=r"(a0));
    printf("a0 %ld\n", a0);

    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    handle(SIGSEGV, leave, SA_ONSTACK);
    if (!sigsetjmp(escape, 1))
        asm volatile("li sp, 64; sd zero, 0(sp)");

    sigset_t only, none;
    sigemptyset(&none), sigemptyset(&only), sigaddset(&only, SIGUSR1);
    handle(SIGUSR1, report, 0);
    sigprocmask(SIG_BLOCK, &only, NULL);
    raise(SIGUSR1), raise(SIGUSR1), puts("held");
    sigsuspend(&none);
    raise(SIGUSR1), printf("ppoll %d\n", ppoll(NULL, 0, NULL, &none));
    raise(SIGUSR1), printf("pselect %d\n", pselect(0, NULL, NULL, NULL, NULL, &none));
    raise(SIGUSR1), puts("held again");
    sigprocmask(SIG_UNBLOCK, &only, NULL);

    handle(SIGALRM, count, 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    while (alarms < 1)
        ;
    int paused = pause();
    printf("pause %d, errno %d\n", paused, errno);
    fflush(stdout);
    abort();
}
