#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

volatile int sum;
char *guard;
void add(int number) {
    sum += number; // handler
}
void open_page(int number) { sum += 1000, mprotect(guard, 4096, PROT_READ | PROT_WRITE); }

int main(void) {
    signal(SIGPROF, add), signal(SIGUSR1, add), signal(40, add), signal(SIGSEGV, open_page);
    guard = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    register long a0 __asm__("a0"), a1 __asm__("a1"), a7 __asm__("a7");
    long self = getpid();
    a0 = self, a1 = SIGPROF, a7 = SYS_kill; __asm__ volatile("ecall; nop" : "+r"(a0) : "r"(a1), "r"(a7) : "memory"); // raises
    raise(SIGUSR1); // after
    raise(40);
    guard[8] = 1; // faults
    dprintf(1, "%d\n", sum); // last
    return 0;
}
