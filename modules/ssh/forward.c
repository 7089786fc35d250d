/* The calling thread accepts; each connection gets a thread that copies both ways. */
#include "ssh/forward.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include "ssh/transport/dial.h"

enum {
    CHUNK = 32768
};

struct service {
    const struct forward *forward;
    millis deadline;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    size_t open;
};

struct visit {
    struct service *service;
    int socket;
};

/* One direction. */
struct flow {
    int from, to;
    char bytes[CHUNK];
    size_t length, sent;
    bool has_ended;
};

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

static bool goes_on(const struct service *service)
{
    return !interrupt_requested() && clock_now() < service->deadline;
}

/* False if the connection is broken. */
static bool advance(struct flow *flow)
{
    bool reads = flow->sent == flow->length;
    ssize_t moved = reads ? recv(flow->from, flow->bytes, CHUNK, MSG_DONTWAIT)
                          : send(flow->to, flow->bytes + flow->sent, flow->length - flow->sent,
                                 MSG_DONTWAIT | MSG_NOSIGNAL);
    if (moved < 0)
        return errno == EAGAIN || errno == EINTR;
    flow->sent = reads ? 0 : flow->sent + (size_t)moved;
    flow->length = reads ? (size_t)moved : flow->length;
    flow->has_ended = reads && !moved;
    if (flow->has_ended)
        shutdown(flow->to, SHUT_WR);
    return true;
}

static struct pollfd interest(const struct flow *flow)
{
    if (flow->sent < flow->length)
        return (struct pollfd){.fd = flow->to, .events = POLLOUT};
    return (struct pollfd){.fd = flow->has_ended ? -1 : flow->from, .events = POLLIN};
}

static void copy_both_ways(const struct service *service, int near, int far)
{
    struct flow *flows = NEW_ARRAY(struct flow, 2);
    flows[0].from = flows[1].to = near;
    flows[0].to = flows[1].from = far;
    while (goes_on(service) && !(flows[0].has_ended && flows[1].has_ended)) {
        struct pollfd ready[] = {interest(&flows[0]), interest(&flows[1])};
        poll(ready, LENGTH(ready), WAIT_SLICE);
        for (size_t i = 0; i < LENGTH(ready); i++)
            if (ready[i].revents && !advance(&flows[i]))
                return;
    }
}

static void *attend(void *context)
{
    struct visit visit = *(struct visit *)context;
    free(context);
    SCRATCH(scratch);
    struct service *service = visit.service;
    const struct forward *forward = service->forward;
    struct error err = {0};
    int far = tunnel_connect(forward->tunnel, forward->address, forward->port,
                             MIN(service->deadline, clock_now() + SECONDS(30)), &err);
    if (far >= 0) {
        copy_both_ways(service, visit.socket, far);
        close(far);
    }
    close(visit.socket);

    pthread_mutex_lock(&service->lock);
    if (far < 0 && goes_on(service))
        forward->on_failure(&err, forward->context);
    service->open--;
    pthread_cond_signal(&service->ended);
    pthread_mutex_unlock(&service->lock);
    return NULL;
}

static void admit(struct service *service, int socket)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct visit *visit = malloc(sizeof(*visit));
    if (!visit)
        abort();
    *visit = (struct visit){service, socket};
    pthread_t thread;
    pthread_mutex_lock(&service->lock);
    if (pthread_create(&thread, NULL, attend, visit) == 0) {
        pthread_detach(thread);
        service->open++;
    } else {
        close(socket);
        free(visit);
    }
    pthread_mutex_unlock(&service->lock);
}

void forward_serve(const struct forward *forward, millis deadline)
{
    struct service service = {forward, deadline, PTHREAD_MUTEX_INITIALIZER,
                              PTHREAD_COND_INITIALIZER, 0};
    while (goes_on(&service)) {
        if (poll(&(struct pollfd){.fd = forward->listener, .events = POLLIN}, 1, WAIT_SLICE) <= 0)
            continue;
        int socket = accept4(forward->listener, NULL, NULL, SOCK_CLOEXEC);
        if (socket >= 0)
            admit(&service, socket);
        else
            clock_sleep(WAIT_SLICE);
    }
    close(forward->listener);
    pthread_mutex_lock(&service.lock);
    while (service.open)
        pthread_cond_wait(&service.ended, &service.lock);
    pthread_mutex_unlock(&service.lock);
}
