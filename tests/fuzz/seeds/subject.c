/* Small, with one of each kind of type that the debugger can show. */
enum colour { RED, BLUE = 5 };
typedef struct node {
    struct node *next;
    unsigned tag : 3;
    enum colour colour;
    union { double real; short halves[4]; } as;
} node;

node nodes[2] = {{&nodes[1], 1, BLUE, {1.5}}, {0, 2, RED, {-0.25}}};
const char *name = "walk";
int (*chosen)(int);

static inline __attribute__((always_inline)) int twice(int x) { return x + x; }

int walk(int total) {
    for (node *at = nodes; at; at = at->next) total += twice(at->tag++);
    return total < 0 ? -total : total;
}
