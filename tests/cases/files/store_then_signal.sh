# A store to a shared mapping is in the file even if SIGINT or SIGTERM then ends the run.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build keeper <<'C'
int main(int argc, char **argv) {
    memcpy(map_shared(open(argv[1], O_RDWR), PAGE, PROT_READ | PROT_WRITE), "dirty", 5);
    await_line();
}
C
for signal in INT TERM; do
    printf clean >$signal
    start ./keeper $signal
    expect waiting; kill -$signal $pid; finish
    file_is $signal dirty
    status_is $((128 + $(kill -l $signal)))
done
