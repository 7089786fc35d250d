/* One thread serves one connection at a time; its findings are read after it has been joined. */
#include "tests/unit/http/server.h"

#include <openssl/ssl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/unit/ssh/sshd.h"
#include "tests/unit/test.h"

struct server {
    const char *folder;
    const struct exchange *next;
    SSL_CTX *tls;
    pthread_t thread;
    int listener, port, connections;
    char surprise[1024];
};

static const char *read_request(SSL *stream)
{
    struct strbuf request = {0};
    char byte;
    while (!str_ends(request.data, "\r\n\r\n")) {
        if (SSL_read(stream, &byte, 1) <= 0)
            return NULL;
        strbuf_add_bytes(&request, &byte, 1);
    }
    const char *length = strstr(strbuf_text(&request), "Content-Length:");
    long left = length ? strtol(strchr(length, ':') + 1, NULL, 10) : 0;
    while (left-- > 0 && SSL_read(stream, &byte, 1) > 0)
        strbuf_add_bytes(&request, &byte, 1);
    return request.data;
}

static const char *answer_for(const struct exchange *exchange)
{
    const char *body = str_or(exchange->body, "");
    const char *start = str_format("HTTP/1.1 %ld X\r\n", exchange->status);
    if (exchange->stays_open)
        return str_format("%s\r\n%s", start, body);
    if (exchange->status / 100 == 3)
        return str_format("%sLocation: %s\r\nContent-Length: 0\r\n\r\n", start, body);
    return str_format("%sContent-Length: %zu\r\n\r\n%s", start, strlen(body), body);
}

static void converse(struct server *server, SSL *stream)
{
    for (const char *request; (request = read_request(stream));) {
        const struct exchange *exchange = server->next;
        if (!exchange->request ||
            !str_starts(request, str_format("%s HTTP/1.1\r\n", exchange->request)) ||
            !str_contains(request, str_or(exchange->holds, ""))) {
            snprintf(server->surprise, sizeof(server->surprise), "%s", request);
            return;
        }
        server->next++;
        if (!exchange->status)
            return;
        const char *answer = answer_for(exchange);
        SSL_write(stream, answer, (int)strlen(answer));
    }
}

static void *serve(void *argument)
{
    struct server *server = argument;
    SCRATCH(scratch);
    for (int client; (client = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        server->connections++;
        SSL *stream = SSL_new(server->tls);
        SSL_set_fd(stream, client);
        if (SSL_accept(stream) == 1)
            converse(server, stream);
        SSL_free(stream);
        close(client);
    }
    return NULL;
}

const char *server_file(const struct server *server, const char *name)
{
    return str_format("%s/%s", server->folder, name);
}

struct server *server_start(const char *name, bool wants_client, const struct exchange *script)
{
    struct server *server = NEW(struct server);
    server->folder = test_directory();
    server->next = script;
    must_run("cd %s; new() { n=$1; shift; openssl req -x509 -nodes -newkey ec -subj /CN=$n "
             "-pkeyopt ec_paramgen_curve:P-256 -keyout $n.key -out $n.crt \"$@\"; }\n"
             "new ca; new client -CA ca.crt -CAkey ca.key\n"
             "new server -CA ca.crt -CAkey ca.key -addext subjectAltName=%s",
             server->folder, name);
    SSL_CTX *tls = server->tls = SSL_CTX_new(TLS_server_method());
    assert_true(SSL_CTX_use_certificate_chain_file(tls, server_file(server, "server.crt")));
    assert_true(
        SSL_CTX_use_PrivateKey_file(tls, server_file(server, "server.key"), SSL_FILETYPE_PEM));
    assert_true(SSL_CTX_load_verify_file(tls, server_file(server, "ca.crt")));
    SSL_CTX_set_num_tickets(tls, 0);
    if (wants_client)
        SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    server->listener = listen_on_loopback(&server->port);
    assert_int_equal(pthread_create(&server->thread, NULL, serve, server), 0);
    return server;
}

int server_port(const struct server *server)
{
    return server->port;
}

int server_finish(struct server *server)
{
    shutdown(server->listener, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    close(server->listener);
    SSL_CTX_free(server->tls);
    assert_string_equal(server->surprise, "");
    assert_string_equal(str_or(server->next->request, ""), "");
    return server->connections;
}
