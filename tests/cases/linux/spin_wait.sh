# A thread that spins, with no system call, does not keep the others from running or a sleeper from waking.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build rally <<'C'
static atomic_int turn;
static void *play(void *side) {
    if (side) usleep(20000);
    for (int stroke = (long)side; stroke < 40; stroke += 2) {
        while (turn != stroke) {}
        turn = stroke + 1;
    }
    return 0;
}
int main(void) {
    pthread_t other = spawn(play, 1);
    play(0);
    join(other);
    say("%d\n", turn);
}
C
try guest ./rally
status_is 0; out_is 40
