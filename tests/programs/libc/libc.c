/* A large code footprint: formats, parses, matches, sorts and allocates through the C library.
 * Scale: rounds of all of it. Prints a checksum, as the programs of ../bench do. */
#define _GNU_SOURCE
#include "../bench/bench.h"
#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <regex.h>
#include <search.h>
#include <time.h>
#include <wchar.h>

enum { LINES = 24, WIDTH = 160 };

static uint64_t state = 1, sum;

static void absorb(const char *text) {
    sum = fold(sum, strlen(text) + strspn(text, "abcdef0123") + strcspn(text, "=."));
}

static void make_line(char *line) {
    static const char *const words[] = {"alpha", "Beta", "gamma.c", "delta_7", "e@x.org", "zeta"};
    time_t when = next_random(&state);
    struct tm parts;
    char date[48];
    strftime(date, sizeof date, "%a %d %b %Y %H:%M:%S", gmtime_r(&when, &parts));
    double value = exp(sin(when % 1000) * 20) + log1p(when) + pow(1.5, when % 17) + atan2(when, 3e9);
    snprintf(line, WIDTH, "%s %d %#x %.9g %8.3f [%s]", words[when % 6], (int)(when % 100000) - 500,
             next_random(&state), value, cbrt(value), date);
}

static void parse_line(const char *line, const regex_t *pattern) {
    char word[32];
    int number;
    unsigned bits;
    double value;
    if (sscanf(line, "%31s %d %x %lf", word, &number, &bits, &value) == 4)
        sum = fold(sum, number + bits + double_bits(value));
    struct tm parts = {0};
    if (strptime(strchr(line, '[') + 1, "%a %d %b %Y %T", &parts))
        sum = fold(sum, timegm(&parts));
    regmatch_t groups[3];
    if (regexec(pattern, line, 3, groups, 0) == 0)
        sum = fold(sum, groups[1].rm_so + groups[2].rm_eo);
    wchar_t wide[WIDTH];
    sum = fold(sum, mbstowcs(wide, line, WIDTH) + fnmatch("*[a-d]?*Mar*", line, FNM_CASEFOLD));
    sum = fold(sum, wcstol(wcschr(wide, ' '), NULL, 10) + (strcasestr(line, "SUN") != NULL));
}

static int by_version(const void *a, const void *b) {
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int by_text(const void *a, const void *b) {
    return strcasecmp(a, b);
}

static void visit(const void *node, VISIT order, int depth) {
    if (order == postorder || order == leaf)
        sum = fold(sum, depth + toupper(**(char *const *)node));
}

static void index_words(char *text) {
    void *tree = NULL;
    for (char *rest, *word = strtok_r(text, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest))
        if (!tfind(word, &tree, by_text))
            tsearch(checked(strdup(word)), &tree, by_text);
    twalk(tree, visit);
    tdestroy(tree, free);
}

static void one_round(void) {
    regex_t pattern;
    regcomp(&pattern, "([a-z]+[._@][a-z0-9]+|Beta).* ([0-9]{2}):", REG_EXTENDED);
    char *lines[LINES], *text;
    for (int i = 0; i < LINES; i++) {
        make_line(lines[i] = checked(malloc(WIDTH)));
        parse_line(lines[i], &pattern);
    }
    qsort(lines, LINES, sizeof *lines, by_version);
    size_t size;
    FILE *stream = checked(open_memstream(&text, &size));
    for (int i = 0; i < LINES; i++) {
        fprintf(stream, "%3d %-100s\n", i, lines[i]);
        absorb(lines[i]);
        free(lines[i]);
    }
    fclose(stream);
    index_words(text);
    free(text);
    regfree(&pattern);
}

int main(int argc, char **argv) {
    for (uint64_t rounds = scale_arg(argc, argv, 400); rounds > 0; rounds--)
        one_round();
    return report("libc", sum);
}
