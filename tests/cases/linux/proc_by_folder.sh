# /proc lists a guest's children, and the kernel's files are the same by a path from an open folder.
# Oracle: the host, but for the one core.
source "$CASE/lib.sh"
build near <<'C'
void show(char *folder, char *name) {
    char text[64] = "";
    must(read(openat(open(folder, O_RDONLY | O_DIRECTORY), name, O_RDONLY), text, 63) > 0);
    say("%s", text);
}
int main(void) {
    char folder[32], byte;
    int ends[2], listed = 0;
    must(pipe(ends) == 0);
    pid_t child = fork();
    if (!child) prctl(PR_SET_NAME, "child"), write(ends[1], "", 1), pause();
    read(ends[0], &byte, 1), sprintf(folder, "/proc/%d", child);
    DIR *all = opendir("/proc");
    for (struct dirent *entry; (entry = readdir(all));) listed += atoi(entry->d_name) == child;
    must(listed == 1 && faccessat(dirfd(all), "meminfo", R_OK, 0) == 0);
    show(folder, "comm"), show("/", "proc/self/comm"), show("/sys/devices/system/cpu", "possible");
    kill(child, SIGKILL);
}
C
try guest ./near
status_is 0; out_is $'child\nnear\n0'
