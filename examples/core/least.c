// Finds the least of some numbers, on a bare RV32I core that starts at 0, and exits with 0 if it is right.
//   riscv64-unknown-elf-gcc -march=rv32i -mabi=ilp32 -O1 -g -nostdlib -mno-relax -Wl,-N,-Ttext=0 least.c -o least
__asm__(".globl _start\n_start: la sp, stack + 256\n j main");

volatile long long tohost;
char stack[256];
int numbers[] = {7, -2000000000, 2000000000, 12};

__attribute__((noipa)) int is_less(int a, int b) {
    return a < b;
}

int main(void) {
    int least = numbers[0];
    for (int i = 1; i < 4; i++)
        if (is_less(numbers[i], least)) least = numbers[i];
    tohost = least == -2000000000 ? 1 : 3;
    for (;;) {}
}
