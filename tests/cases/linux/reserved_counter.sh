# A counter made of lr and sc loses no update when threads are switched between the two.
# Oracle: QEMU.
source "$CASE/lib.sh"
build counter <<'C'
static long total;
static void *count(void *unused) {
    for (int i = 0; i < 3000000; i++) {
        long value, failed;
        __asm__ volatile("1: lr.d %0, (%2); addi %0, %0, 3; addi %0, %0, -1; addi %0, %0, -1; sc.d %1, %0, (%2); bnez %1, 1b"
                         : "=&r"(value), "=&r"(failed) : "r"(&total) : "memory");
    }
    return 0;
}
int main(void) {
    pthread_t a = spawn(count, 0), b = spawn(count, 0), c = spawn(count, 0);
    join(a), join(b), join(c);
    say("%ld\n", total);
}
C
try guest ./counter
status_is 0; out_is 9000000
