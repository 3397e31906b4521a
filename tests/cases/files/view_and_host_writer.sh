# A shared mapping shows what another process writes, and a store to one byte leaves the rest of its page alone.
# A recording replays what was seen, without the file. Oracle: QEMU and the host.
source "$CASE/lib.sh"
build player <<'C'
int main(void) {
    char *view = map_shared(open("slots", O_RDWR), PAGE, PROT_READ | PROT_WRITE);
    view[0] = 'g';
    await_line();
    say("saw %.4s\n", view);
}
C
change() { printf h | dd of=slots bs=1 seek=3 conv=notrunc status=none; }
printf -- '----' >slots
start ./player
expect waiting; change; send go; finish
status_is 0; file_is slots g--h; out_is 'saw g--h'
[[ -z ${GUEST:-} ]] || exit 0

printf -- '----' >slots
{ for _ in {1..300}; do grep -qs waiting log && break; sleep 0.1; done; change; echo go; } |
    strata ./player --batch -e continue -e 'save x.strata' >log
rm slots
try strata run x.strata
status_is 0; out_is $'waiting\nsaw g--h'
