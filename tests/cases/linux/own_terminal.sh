# A session that a guest begins has a controlling terminal, whose keys, size and hang-up signal its foreground group.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build terminal <<'C'
#include <pty.h>
void note(int number) { dprintf(1, "got %d\n", number); }
void expect(int master, char *text) {
    char seen[256] = "";
    for (int count = 0; !strstr(seen, text); count++) must(count < 255 && read(master, seen + count, 1) == 1);
}
int main(void) {
    int master;
    pid_t leader = forkpty(&master, 0, 0, 0), job;
    if (!leader) {
        must(tcgetpgrp(0) == getpid() && tcgetsid(0) == getpid());
        signal(SIGINT, note), signal(SIGWINCH, note);
        if (!(job = fork())) for (;;) pause();
        must(setpgid(job, job) == 0 && tcsetpgrp(0, job) == 0 && tcsetpgrp(0, getppid()) == -1);
        dprintf(open("/dev/tty", O_WRONLY), "ready\n");
        dprintf(1, "job %d\n", reap(job));
        for (;;) pause();
    }
    expect(master, "ready");
    must(tcgetpgrp(master) != leader && write(master, "\3", 1) == 1), expect(master, "got 2");
    must(ioctl(master, TIOCSWINSZ, &(struct winsize){30, 90}) == 0), expect(master, "got 28");
    must(write(master, "\34", 1) == 1), expect(master, "job 131");
    close(master);
    say("%d", reap(leader));
}
C
ulimit -c 0
try guest ./terminal
status_is 0; out_is 129
