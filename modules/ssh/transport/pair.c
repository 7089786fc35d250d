#include "ssh/transport/pair.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <unistd.h>

int pair_local(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
}

static bool own_address(int descriptor, struct sockaddr_in *address)
{
    return getsockname(descriptor, (struct sockaddr *)address, &(socklen_t){sizeof(*address)}) == 0;
}

/* Any local user could connect while the port is open, and must not be handed the tunnel. */
static int accept_only(int listener, int client)
{
    struct sockaddr_in expected = {0}, peer = {0};
    while (own_address(client, &expected)) {
        int accepted =
            accept4(listener, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}, SOCK_CLOEXEC);
        if (accepted < 0 || (peer.sin_port == expected.sin_port &&
                             peer.sin_addr.s_addr == expected.sin_addr.s_addr))
            return accepted;
        close(accepted);
    }
    return -1;
}

static int connect_through(int listener, int client)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
        listen(listener, SOMAXCONN) || !own_address(listener, &address) ||
        connect(client, (struct sockaddr *)&address, sizeof(address)))
        return -1;
    return accept_only(listener, client);
}

int pair_tcp(int ends[2])
{
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -1;
    ends[0] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ends[1] = ends[0] < 0 ? -1 : connect_through(listener, ends[0]);
    close(listener);
    if (ends[1] < 0) {
        if (ends[0] >= 0)
            close(ends[0]);
        return -1;
    }
    for (int end = 0; end < 2; end++)
        setsockopt(ends[end], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return 0;
}
