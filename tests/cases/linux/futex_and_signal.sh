# A handler restarts FUTEX_WAIT only with SA_RESTART and no timeout; otherwise the wait gives EINTR.
# Oracle: the host.
source "$CASE/lib.sh"
build waits <<'C'
static atomic_int word, handled, returned;
static void on_signal(int signal) { handled++; }
static void *wait_once(void *timed) {
    long result = syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, timed ? &(struct timespec){60} : 0);
    returned = 1;
    return result == 0 || errno == EAGAIN ? "woken" : (void *)strerrorname_np(errno);
}
static void trial(int flags, long timed) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, 0);
    word = handled = returned = 0;
    pthread_t waiter = spawn(wait_once, timed);
    while (handled < 20 && !returned) usleep(10000), pthread_kill(waiter, SIGUSR1);
    word = 1;
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
    say("%s\n", (char *)join(waiter));
}
int main(void) { trial(SA_RESTART, 0), trial(0, 0), trial(SA_RESTART, 1); }
C
try guest ./waits
status_is 0; out_is $'woken\nEINTR\nEINTR'
