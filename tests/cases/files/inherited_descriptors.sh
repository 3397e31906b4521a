# Descriptors above 2 are inherited, by number and as /dev/fd/N, and strata's own are not seen.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build heir <<'C'
int main(int argc, char **argv) {
    char word[16] = "";
    must(read(3, word, 5) == 5);
    must(read(open(argv[1], O_RDONLY), word + 5, 5) == 5);
    must(dprintf(6, "%s", word) == 10);
    must(fcntl(5, F_GETFD) == -1);
}
C
printf 'three' >input
try guest ./heir <(printf piped) 3<input 4<&- 5<&- 6>output
status_is 0; file_is output threepiped
