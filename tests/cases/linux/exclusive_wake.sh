# Each write wakes one of those that wait with EPOLLEXCLUSIVE, and the others keep their other events.
# Oracle: QEMU and the host.
source "$CASE/lib.sh"
build wake <<'C'
int ends[2], other;
atomic_int woken, told;
void *waiter(void *unused) {
    int epoll = epoll_create1(0);
    struct epoll_event event = {EPOLLIN | EPOLLET | EPOLLEXCLUSIVE, {.fd = ends[0]}};
    must(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event) == 0);
    event = (struct epoll_event){EPOLLIN | EPOLLET, {.fd = other}};
    must(epoll_ctl(epoll, EPOLL_CTL_ADD, other, &event) == 0);
    must(epoll_wait(epoll, &event, 1, -1) == 1);
    event.data.fd == other ? told++ : woken++;
}
int main(void) {
    must(pipe(ends) == 0), other = eventfd(0, 0);
    for (int count = 0; count < 6; count++) spawn(waiter, 0);
    usleep(200000);
    must(write(ends[1], "x", 1) == 1), usleep(100000), say("%d ", woken);
    must(write(ends[1], "x", 1) == 1 && write(ends[1], "x", 1) == 1), usleep(100000), say("%d ", woken);
    must(eventfd_write(other, 1) == 0 && write(ends[1], "x", 1) == 1);
    while (woken + told < 6) usleep(1000);
}
C
try guest ./wake
status_is 0; out_is '1 3 '
