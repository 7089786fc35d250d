/* The protocol is that of PROTOCOL.agent in OpenSSH's source. */
#include "ssh/auth/agent.h"

#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "ssh/transport/sockets.h"

enum {
    AGENT_FAILURE = 5,
    REQUEST_IDENTITIES = 11,
    IDENTITIES_ANSWER = 12,
    SIGN_REQUEST = 13,
    MESSAGE_LIMIT = 256 * 1024,
    ANSWER_SECONDS = 60, /* an agent may ask for a touch or a PIN */
};

struct agent_proxy {
    ssh_session session;
    const char *socket;
    struct bytes listed, signing;
    int ends[2]; /* libssh's and the thread's */
    pthread_t thread;
};

static struct bytes receive_exactly(int descriptor, size_t length)
{
    char *data = arena_alloc(length, 1);
    bool is_whole = length && recv(descriptor, data, length, MSG_WAITALL) == (ssize_t)length;
    return is_whole ? (struct bytes){data, length} : (struct bytes){0};
}

static struct bytes receive_message(int descriptor)
{
    struct bytes header = receive_exactly(descriptor, 4);
    uint64_t length = wire_take_number(&header, 4);
    return length <= MESSAGE_LIMIT ? receive_exactly(descriptor, length) : (struct bytes){0};
}

static bool send_message(int descriptor, struct bytes message)
{
    struct strbuf framed = {0};
    wire_put_string(&framed, message);
    return send(descriptor, framed.data, framed.length, MSG_NOSIGNAL) == (ssize_t)framed.length;
}

static struct strbuf message_of_type(char type)
{
    struct strbuf message = {0};
    strbuf_add_bytes(&message, &type, 1);
    return message;
}

static struct bytes ask_agent(const char *path, struct strbuf request)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    CLEANUP(descriptor_close) int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || !path || strlen(path) >= sizeof(address.sun_path))
        return (struct bytes){0};
    memcpy(address.sun_path, path, strlen(path));
    struct timeval limit = {.tv_sec = ANSWER_SECONDS};
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    if (connect(descriptor, (struct sockaddr *)&address, sizeof(address)) ||
        !send_message(descriptor, bytes_in(&request)))
        return (struct bytes){0};
    return receive_message(descriptor);
}

struct agent_keys agent_parse_list(struct bytes answer)
{
    struct agent_keys keys = {0};
    if (wire_take_number(&answer, 1) != IDENTITIES_ANSWER)
        return keys;
    for (uint64_t left = wire_take_number(&answer, 4); left && answer.length; left--) {
        struct agent_key key = {.blob = wire_take_string(&answer)};
        key.comment = str_printable(wire_take_text(&answer));
        if (answer.data && key.blob.length)
            APPEND(keys.items, keys.count) = key;
    }
    return keys;
}

struct agent_keys agent_list(const char *socket)
{
    return agent_parse_list(ask_agent(socket, message_of_type(REQUEST_IDENTITIES)));
}

static struct bytes answer_for(const struct agent_proxy *proxy, struct bytes request)
{
    uint64_t type = wire_take_number(&request, 1);
    if (type == REQUEST_IDENTITIES) {
        struct strbuf list = message_of_type(IDENTITIES_ANSWER);
        wire_put_number(&list, 1);
        wire_put_string(&list, proxy->listed);
        wire_put_string(&list, bytes_of("key"));
        return bytes_in(&list);
    }

    struct bytes signature = {0};
    if (type == SIGN_REQUEST && wire_take_string(&request).length) {
        struct strbuf forwarded = message_of_type(SIGN_REQUEST);
        wire_put_string(&forwarded, proxy->signing);
        strbuf_add_bytes(&forwarded, request.data, request.length);
        signature = ask_agent(proxy->socket, forwarded);
    }
    struct strbuf failure = message_of_type(AGENT_FAILURE);
    return signature.length ? signature : bytes_in(&failure);
}

/* libssh blocks while it talks to an agent, so a thread has to answer. */
static void *serve(void *argument)
{
    const struct agent_proxy *proxy = argument;
    SCRATCH(scratch);
    for (struct bytes request; (request = receive_message(proxy->ends[1])).length;)
        if (!send_message(proxy->ends[1], answer_for(proxy, request)))
            break;
    shutdown(proxy->ends[1], SHUT_RDWR);
    return NULL;
}

struct agent_proxy *agent_proxy_start(ssh_session session, const char *socket, struct bytes listed,
                                      struct bytes signing)
{
    struct agent_proxy *proxy = NEW(struct agent_proxy);
    *proxy = (struct agent_proxy){
        .session = session, .socket = socket, .listed = listed, .signing = signing};
    if (pair_local(proxy->ends))
        return NULL;
    if (pthread_create(&proxy->thread, NULL, serve, proxy)) {
        close(proxy->ends[0]);
        close(proxy->ends[1]);
        return NULL;
    }
    ssh_set_agent_socket(session, proxy->ends[0]);
    return proxy;
}

void agent_proxy_stop(struct agent_proxy *proxy)
{
    ssh_set_agent_socket(proxy->session, SSH_INVALID_SOCKET);
    shutdown(proxy->ends[0], SHUT_RDWR);
    pthread_join(proxy->thread, NULL);
    close(proxy->ends[0]);
    close(proxy->ends[1]);
}
