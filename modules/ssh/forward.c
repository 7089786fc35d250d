#include "ssh/forward.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "ssh/transport/dial.h"

static int bind_loopback(int listener, int port)
{
    struct sockaddr_in place = {.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    return bind(listener, (struct sockaddr *)&place, sizeof(place));
}

int forward_listen(struct forward *forward, int port, bool insists, struct error *err)
{
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in place = {0};
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        (bind_loopback(listener, port) && (insists || bind_loopback(listener, 0))) ||
        listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&place, &(socklen_t){sizeof(place)})) {
        error_set(err, ERROR_USAGE, "cannot listen on port %d: %s", port, strerror(errno));
        if (listener >= 0)
            close(listener);
        return fail_hint(err, "choose another with --port");
    }
    forward->listener = listener;
    forward->local_port = ntohs(place.sin_port);
    return 0;
}

static bool goes_on(millis deadline)
{
    return !interrupt_requested() && clock_now() < deadline;
}

void forward_serve(const struct forward *forward, millis deadline)
{
    while (goes_on(deadline)) {
        if (poll(&(struct pollfd){.fd = forward->listener, .events = POLLIN}, 1, WAIT_SLICE) <= 0)
            continue;
        int socket = accept4(forward->listener, NULL, NULL, SOCK_CLOEXEC);
        if (socket < 0) {
            clock_sleep(WAIT_SLICE);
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
