/* Routines that align their pointers and then take a word at a time, each after its plain loop. */
#include <stddef.h>
#include <stdint.h>

typedef uint64_t __attribute__((may_alias)) word;
#define ONES 0x0101010101010101u

void fill_plain(char *to, char byte, size_t n) {
    while (n--) *to++ = byte;
}

void fill(char *to, char byte, size_t n) {
    for (; n && (uintptr_t)to & 7; n--) *to++ = byte;
    for (; n >= 8; n -= 8, to += 8) *(word *)to = ONES * (uint8_t)byte;
    while (n--) *to++ = byte;
}

/* It stores the whole of its last word, which another hart may have a part of. */
void fill_widely(char *to, char byte, size_t n) {
    for (; n && (uintptr_t)to & 7; n--) *to++ = byte;
    for (; n >= 8; n -= 8, to += 8) *(word *)to = ONES * (uint8_t)byte;
    if (n) *(word *)to = *(word *)to >> 8 * n << 8 * n | ONES * (uint8_t)byte >> (64 - 8 * n);
}

char last_plain(const char *p, size_t n) { return p[n - 1]; }

#define BYTE_OF_WORD(p, more) (*(volatile word *)(((uintptr_t)(p) & -8) + more) >> 8 * ((uintptr_t)(p) & 7))
char last(const char *p, size_t n) { return BYTE_OF_WORD(p + n - 1, 0); }

/* The next word may be on another page. */
char last_and_beyond(const char *p, size_t n) {
    (void)BYTE_OF_WORD(p + n - 1, 8);
    return BYTE_OF_WORD(p + n - 1, 0);
}
