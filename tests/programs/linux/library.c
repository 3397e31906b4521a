// A tour of the C library. Everything that it prints is the same on any RISC-V Linux.
#define _GNU_SOURCE
#include <complex.h>
#include <errno.h>
#include <fenv.h>
#include <ftw.h>
#include <glob.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <wchar.h>

static int by_value(const void *a, const void *b) { return *(int *)a - *(int *)b; }

static void heap(void) {
    int count = 500, *numbers = malloc(count * sizeof *numbers);
    for (int i = 0; i < count; i++)
        numbers[i] = rand() % 1000;
    qsort(numbers, count, sizeof *numbers, by_value);
    for (size_t size = 4096; size < 1 << 26; size *= 8)
        numbers = realloc(numbers, size);
    char *zeros = calloc(1 << 20, 1), *aligned = aligned_alloc(4096, 4096);
    printf("%d %d %d %ld\n", numbers[0], numbers[count / 2], zeros[99999], (long)aligned % 4096);
    free(numbers), free(zeros), free(aligned);
    printf("%d\n", malloc((size_t)1 << 62) == NULL && errno == ENOMEM);
}

static void mathematics(void) {
    volatile double x = 0.7, zero = 0;
    volatile long double quad = 1;
    printf("%a %a %a %a %a\n", sin(x), exp(x), pow(x, 9.5), tgamma(x), cabs(csqrt(x + 2 * I)));
    printf("%g %.25Lf %ld %.9g\n", strtod("1e-320", NULL), quad / 3, lround(x * 5), logf(x));
    feclearexcept(FE_ALL_EXCEPT), fesetround(FE_DOWNWARD);
    x = x / 3 + 1 / zero;
    printf("%f %x\n", x, fetestexcept(FE_ALL_EXCEPT));
    fesetround(FE_TONEAREST);
}

static int show_entry(const char *path, const struct stat *about, int kind) {
    return printf("%s %d\n", path, kind) < 0;
}

static void text(void) {
    char word[64];
    int number;
    FILE *file = tmpfile();
    fprintf(file, "%-6s%+05d\n", "left", 42), rewind(file);
    printf("%d ", fscanf(file, "%s %d", word, &number));
    printf("%s %d %ld %s\n", word, number, ftell(file), strerror(ENOENT));
    regex_t pattern;
    regmatch_t match[2];
    regcomp(&pattern, "a(b+)c", REG_EXTENDED), regexec(&pattern, "xxabbbc", 2, match, 0);
    printf("%d %zu %s\n", match[1].rm_eo, wcslen(L"wide"), setlocale(LC_ALL, "C"));
    glob_t found;
    mkdir("tree", 0777), fclose(fopen("tree/leaf", "w")), glob("t*/l???", 0, NULL, &found);
    puts(found.gl_pathv[0]), ftw("tree", show_entry, 4);
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    strftime(word, sizeof word, "%F %T %Z", localtime(&(time_t){1500000000}));
    printf("%s %d\n", word, clock() >= 0);
}

static jmp_buf escape;
static ucontext_t outer, inner;

static void descend(int depth) { depth ? descend(depth - 1) : longjmp(escape, 7); }
static void coroutine(void) { puts("inner"), swapcontext(&inner, &outer); }
static void farewell(void) { puts("farewell"); }

static void control(void) {
    static char stack[65536];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static atomic_char narrow;
    int value = setjmp(escape);
    if (!value)
        descend(100);
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&inner, coroutine, 0), swapcontext(&outer, &inner);
    pthread_mutex_lock(&lock), narrow += 3;
    printf("%d %d %d\n", value, pthread_mutex_trylock(&lock), narrow);
    atexit(farewell);
}

int main(void) {
    heap();
    mathematics();
    text();
    control();
}
