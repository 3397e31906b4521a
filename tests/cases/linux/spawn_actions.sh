# posix_spawn carries out its file actions, and reports a missing program to the caller.
# Oracle: the host.
source "$CASE/lib.sh"
build upper <<'C'
int main(void) { for (int c; (c = getchar()) != EOF;) putchar(c >= 'a' && c <= 'z' ? c - 32 : c); }
C
build parent <<'C'
int main(void) {
    int ends[2];
    pid_t child;
    char text[32] = "", *arguments[] = {"upper", 0};
    posix_spawn_file_actions_t actions;
    must(pipe2(ends, O_CLOEXEC) == 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, "words", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 1);
    say("%s\n", strerrorname_np(posix_spawn(&child, "./absent", &actions, 0, arguments, environ)));
    must(posix_spawn(&child, "./upper", &actions, 0, arguments, environ) == 0);
    close(ends[1]);
    must(read(ends[0], text, 31) > 0 && read(ends[0], text, 1) == 0);
    say("%s %d\n", text, reap(child));
}
C
printf 'quiet words' >words
try guest ./parent
status_is 0; out_is $'ENOENT\nQUIET WORDS 0'
