// memcpy overruns a name into two pointers. With an argument one is called; else the other is read.
// Tests name its line numbers.
#include <stdlib.h>
#include <string.h>

struct connection { char name[16]; void (*handler)(void); int *slot; };
static int cell;

static void greet(void) { cell++; }

__attribute__((noinline)) void rename_to(struct connection *c, const char *name, int length) {
    memcpy(c->name, name, length);
    cell = length;
}

__attribute__((noinline)) int work(int rounds) {
    for (volatile int i = 0; i < rounds; i++) {}
    return rounds;
}

__attribute__((noinline)) int use(int *slot) {
    int rounds = work(10);
    return *slot + rounds;
}

int main(int argc, char **argv) {
    struct connection *c = malloc(sizeof *c);
    c->handler = greet;
    c->slot = &cell;
    rename_to(c, "AAAAAAAAAAAAAAAABBBBBBBBCCCCCCCC", argc > 1 ? 24 : 32);
    work(100000);
    if (argc > 1) c->handler();
    return use(c->slot) + 1;
}
