# Pipes take the lowest free descriptors up to the limit, and a file stays open until its last descriptor is closed.
# /dev/zero fills a pipe in one splice.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build many <<'C'
#include <sys/resource.h>
int main(void) {
    int ends[2], made = 0;
    char byte;
    must(syscall(SYS_close_range, 3, ~0, 0) == 0 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){1000, 1000}) == 0);
    for (; pipe2(ends, O_NONBLOCK) == 0; made++) must(ends[0] == 3 + 2 * made && ends[1] == ends[0] + 1);
    must(errno == EMFILE && close(700) == 0 && close(40) == 0);
    must(dup(4) == 40 && open("/dev/zero", O_RDONLY) == 700);
    must(close(4) == 0 && read(3, &byte, 1) == -1 && close(40) == 0 && read(3, &byte, 1) == 0);
    say("%d %ld", made, splice(700, 0, 6, 0, 9000, 0));
}
C
try guest ./many
status_is 0; out_is '498 9000'

build all <<'C'
int main(void) {
    int last = 0;
    for (int fd; (fd = open("/dev/null", O_RDONLY)) >= 0;) last = fd;
    say("%d", getdtablesize() - last);
}
C
ulimit -n 600
try guest ./all
status_is 0; out_is 1
