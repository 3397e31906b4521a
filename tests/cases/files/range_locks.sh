# fcntl's byte-range locks hold between processes, and OFD locks between two opens in one process.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build ranges <<'C'
#define RANGE(from, bytes) (&(struct flock){.l_type = F_WRLCK, .l_start = from, .l_len = bytes})
static const char *verdict(int result) { return result == 0 ? "free" : errno == EAGAIN || errno == EACCES ? "held" : "error"; }
int main(int argc, char **argv) {
    int fd = open("ledger", O_RDWR);
    if (argc > 1) {
        must(fcntl(fd, F_SETLK, RANGE(10, 20)) == 0);
        await_line();
        return 0;
    }
    struct flock *holder = RANGE(0, 0);
    must(fcntl(fd, F_GETLK, holder) == 0);
    say("%s %ld+%ld\n", holder->l_type == F_WRLCK ? "locked" : "unlocked", (long)holder->l_start, (long)holder->l_len);
    say("%s ", verdict(fcntl(fd, F_SETLK, RANGE(29, 2))));
    say("%s ", verdict(fcntl(fd, F_SETLK, RANGE(30, 2))));
    say("%s ", verdict(fcntl(fd, F_OFD_SETLK, RANGE(50, 1))));
    say("%s\n", verdict(fcntl(open("ledger", O_RDWR), F_OFD_SETLK, RANGE(50, 1))));
}
C
touch ledger
start ./ranges hold
expect waiting
try guest ./ranges
out_is $'locked 10+20\nheld free free held'
send go; finish; status_is 0
