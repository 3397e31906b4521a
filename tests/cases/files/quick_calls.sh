# Small reads, writes and seeks, which take a short cut, leave a branch the offsets that the first run had.
# Oracle: the file's contents.
source "$CASE/lib.sh"
cat >walk.c <<'C'
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
volatile int flag;
char room[3 * 4096] = {1};
__attribute__((noipa)) void here(void) {}
int main(void) {
    int out = open("made", O_WRONLY | O_CREAT, 0600), in = open("made", O_RDONLY), sum = 0;
    for (int round = 0; round < 3000; round++) write(out, &round, 4);
    for (int round = 0; round < 3; round++) lseek(in, 8, SEEK_SET), read(in, room + 4001, 6000), sum += *(int *)(room + 9997);
    here();
    read(in, room, 4);
    printf("= %d %d %d %ld %d\n", flag, sum, *(int *)room, lseek(out, 0, SEEK_CUR), isatty(in));
}
C
cc -O1 -g -static -w walk.c -o walk
try strata walk --batch -e 'break here' -e continue -e continue -e reverse-continue -e 'set var flag = 1' -e continue
out_has '^= 0 4503 1502 12000 0$'; out_has '^= 1 4503 1502 12000 0$'
