# A descriptor stands for its directory, not for the directory's name. Oracle: QEMU and the host.
source "$CASE/lib.sh"
build rotate <<'C'
int main(void) {
    int stale = open("live", O_RDONLY | O_DIRECTORY);
    must(rename("live", "retired") == 0 && rename("staged", "live") == 0);
    must(unlinkat(stale, "index", 0) == 0);
}
C
mkdir live staged; echo old >live/index; echo new >staged/index
try guest ./rotate
status_is 0
[[ -e live/index ]] || fail "the file in the other directory was removed"
[[ ! -e retired/index ]] || fail "the file was not removed"
