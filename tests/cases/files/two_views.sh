# Two shared mappings of one file are the same memory, and the stores through both reach the file.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build views <<'C'
int main(void) {
    int fd = open("board", O_RDWR);
    volatile char *left = map_shared(fd, PAGE, PROT_READ | PROT_WRITE), *right = map_shared(fd, PAGE, PROT_READ | PROT_WRITE);
    left[0] = 'L';
    right[5] = 'R';
    say("%c%c\n", right[0], left[5]);
}
C
printf '......' >board
try guest ./views
status_is 0; file_is board L....R; out_is LR
