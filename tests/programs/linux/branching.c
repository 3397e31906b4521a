// Has files, a pipe and a mapping in use at `decide`, and goes on to use and change them all.
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

volatile char letter = 'a';
__attribute__((noipa)) void decide(void) {}

int main(void) {
    int ends[2], data = open("data", O_RDWR);
    char text[32] = "", *view = mmap(0, 10, PROT_READ | PROT_WRITE, MAP_SHARED, data, 0);
    pipe(ends), write(ends[1], "piped", 5), read(ends[0], text, 2), read(data, text + 2, 2);
    decide();
    read(ends[0], text + 4, 3), read(data, text + 7, 2);
    view[9] = letter, pread(data, text + 9, 1, 9);
    char made[] = {letter, 0};
    mkdir(made, 0700), chdir(made), close(creat("new", 0600)), chdir("..");
    if (letter != 'a') rename("data", "moved"), unlink("kept");
    printf("%s", text);
    struct dirent **entries;
    for (int at = 2, count = scandir(".", &entries, 0, alphasort); at < count; at++) printf(" %s", entries[at]->d_name);
    printf(".\n");
}
