# A read-only shared mapping never writes to its file, so a change that another process made meanwhile stays.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build reader <<'C'
int main(void) {
    char *view = map_shared(open("motd", O_RDWR), PAGE, PROT_READ);
    say("%.5s\n", view);
    await_line();
    must(munmap(view, PAGE) == 0);
}
C
printf 'first' >motd
start ./reader
expect first; expect waiting
printf 'later' 1<>motd
send go; finish; status_is 0
file_is motd later
