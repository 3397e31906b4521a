# The rest of a file's last page reads as zeros, and the next page raises SIGBUS at its address.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build overrun <<'C'
static volatile char *view;
static void on_bus(int signal, siginfo_t *info, void *context) {
    say("SIGBUS at %ld, %s\n", (char *)info->si_addr - view, info->si_code == BUS_ADRERR ? "BUS_ADRERR" : "another code");
    _exit(0);
}
int main(void) {
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus, .sa_flags = SA_SIGINFO}, 0);
    view = map_shared(open("short", O_RDONLY), 2 * PAGE, PROT_READ);
    say("%d\n", view[PAGE - 1]);
    say("%d\n", view[PAGE + 8]);
}
C
printf abc >short
try guest ./overrun
out_is $'0\nSIGBUS at 4104, BUS_ADRERR'
