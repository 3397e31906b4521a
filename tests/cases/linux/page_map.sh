# A page that is mapped only for writing can be read, and shows as such in maps. pagemap tells pages from holes.
# Oracle: the host.
source "$CASE/lib.sh"
build pages <<'C'
int main(void) {
    char *pages = mmap(0, 3 * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), line[256];
    uint64_t entries[3];
    int map = open("/proc/self/pagemap", O_RDONLY);
    pages[0] = pages[8192] = 7;
    must(munmap(pages + 4096, 4096) == 0 && *(volatile char *)pages == 7);
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        if (strtoul(line, 0, 16) == (uintptr_t)pages) say("%.4s ", strchr(line, ' ') + 1);
    must(lseek(map, (uintptr_t)pages / 4096 * 8, SEEK_SET) > 0 && read(map, entries, 8) == 8 && read(map, entries + 1, 16) == 16);
    say("%d %d %d", (int)(entries[0] >> 63), (int)(entries[1] >> 63), (int)(entries[2] >> 63));
    must(read(map, entries, 3) == -1 && errno == EINVAL);
}
C
try guest ./pages
status_is 0; out_is '-w-p 1 0 1'
