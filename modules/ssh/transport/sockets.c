#include "ssh/transport/sockets.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/file.h"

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

static struct sockaddr_in loopback_address(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int loopback_listen(int *port, int flags)
{
    struct sockaddr_in address = loopback_address(*port);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){*port != 0}, sizeof(int)) ||
        bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
        listen(listener, SOMAXCONN) || !own_address(listener, &address))
        descriptor_close(&listener);
    *port = ntohs(address.sin_port);
    return listener;
}

int pair_tcp(int ends[2])
{
    int port = 0;
    CLEANUP(descriptor_close) int listener = loopback_listen(&port, 0);
    struct sockaddr_in address = loopback_address(port);
    ends[0] = listener < 0 ? -1 : socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (ends[0] < 0 || connect(ends[0], (struct sockaddr *)&address, sizeof(address)) ||
        (ends[1] = accept_only(listener, ends[0])) < 0) {
        descriptor_close(&ends[0]);
        return -1;
    }
    for (int end = 0; end < 2; end++)
        setsockopt(ends[end], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return 0;
}
