/* Has an error branch that its own input never takes. See docs/scenarios/attach.md. */
#include <stdio.h>

static int reject(unsigned header)
{
    printf("corrupt header %#x\n", header);
    return 1;
}

static int receive(unsigned header)
{
    if (header * 2654435761u == 0xdeadbeef)
        return reject(header);
    puts("accepted");
    return 0;
}

int main(void)
{
    return receive(0x1001);
}
