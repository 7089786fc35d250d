#include "ssh/forward.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "ssh/transport/sockets.h"
#include "ssh/transport/tcp.h"

int forward_listen(struct forward *forward, int port, bool exact_port, struct error *err)
{
    forward->local_port = port;
    forward->listener = loopback_listen(&forward->local_port, SOCK_NONBLOCK);
    if (forward->listener >= 0)
        return 0;
    if (port && !exact_port)
        return forward_listen(forward, 0, true, err);
    error_set(err, ERROR_USAGE, "cannot listen on port %d: %s", port, strerror(errno));
    return fail_hint(err, "choose another with --port");
}

static bool goes_on(millis deadline)
{
    return !interrupt_requested() && clock_now() < deadline;
}

void forward_serve(const struct forward *forward, millis deadline)
{
    while (goes_on(deadline)) {
        if (poll(&(struct pollfd){.fd = forward->listener, .events = POLLIN}, 1, INTERRUPT_POLL) <=
            0)
            continue;
        int socket = accept4(forward->listener, NULL, NULL, SOCK_CLOEXEC);
        if (socket < 0) {
            clock_sleep(INTERRUPT_POLL);
            continue;
        }
        SCRATCH(scratch);
        setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        struct error err = {0};
        if (tunnel_attach(forward->tunnel, socket, forward->address, forward->port,
                          MIN(deadline, clock_now() + SECONDS(30)), &err) &&
            goes_on(deadline))
            forward->on_failure(&err, forward->context);
    }
    close(forward->listener);
}
