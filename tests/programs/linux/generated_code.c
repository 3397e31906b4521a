// Writes a function, runs it until it is hot, and rewrites it in place.
#include <stdio.h>
#include <sys/mman.h>

int main(void) {
    unsigned *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long total = 0;
    for (unsigned step = 1; step <= 6; step++) {
        code[0] = step << 20 | 0x50513; // addi a0, a0, step
        code[1] = 0x8067;               // ret
        // Odd rounds keep the page writable, and even ones protect it.
        mprotect(code, 4096, PROT_READ | PROT_EXEC | (step % 2 ? PROT_WRITE : 0));
        __builtin___clear_cache((char *)code, (char *)(code + 2));
        for (int round = 0; round < 3000; round++)
            total = ((long (*)(long))code)(total);
        printf("%ld\n", total);
        if (step % 2 == 0)
            mprotect(code, 4096, PROT_READ | PROT_WRITE);
    }
}
