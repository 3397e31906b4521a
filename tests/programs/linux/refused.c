// Asks for one of the things that strata does not do, as its argument says.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void *work(void *nothing) { return nothing; }

int main(int argc, char **argv) {
    pthread_t thread;
    if (!strcmp(argv[1], "thread"))
        pthread_create(&thread, NULL, work, NULL);
    if (!strcmp(argv[1], "fork"))
        fork();
    if (!strcmp(argv[1], "pause"))
        pause();
    if (!strcmp(argv[1], "privileged"))
        asm volatile("csrr a0, mhartid" ::: "a0");
    for (int round = 0; round < 2 && !strcmp(argv[1], "socket"); round++)
        printf("%d\n", socket(AF_UNIX, SOCK_STREAM, 0) < 0 && errno == ENOSYS);
    if (!strcmp(argv[1], "open"))
        printf("%d\n", open(argv[2], O_RDONLY) < 0 && errno == EACCES);
}
