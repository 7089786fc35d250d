#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ssh/forward.h"
#include "tests/unit/ssh/sshd.h"
#include "tests/unit/test.h"

static struct error err;

/* The two ends of one connection through a tunnel. */
struct pair {
    int near, far;
};

static struct pair connect_pair(struct tunnel *tunnel)
{
    int port, listener = listen_on_loopback(&port);
    int near = tunnel_connect(tunnel, "127.0.0.1", port, soon(), &err);
    if (near < 0)
        fail_msg("%s", error_text(&err));
    struct pair pair = {near, accept4(listener, NULL, NULL, SOCK_CLOEXEC)};
    close(listener);
    struct timeval limit = {.tv_sec = 20};
    setsockopt(pair.near, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    setsockopt(pair.far, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    return pair;
}

static void assert_passes(int from, int to)
{
    char got[5] = "";
    assert_int_equal(write(from, "ping", 4), 4);
    assert_int_equal(read(to, got, 4), 4);
    assert_string_equal(got, "ping");
}

/* Writes until nothing more is taken, and returns how much was. */
static size_t flood(int descriptor)
{
    static char chunk[65536];
    size_t total = 0;
    for (int refusals = 0; refusals < 20; assert_true(total < 100000000)) {
        ssize_t sent = send(descriptor, chunk, sizeof(chunk), MSG_DONTWAIT);
        refusals = sent < 0 ? refusals + 1 : 0;
        total += (size_t)MAX(sent, 0);
        clock_sleep(sent < 0 ? 10 : 0);
    }
    shutdown(descriptor, SHUT_WR);
    return total;
}

static size_t drain(int descriptor)
{
    char chunk[65536];
    size_t total = 0;
    for (ssize_t got; (got = read(descriptor, chunk, sizeof(chunk))); total += (size_t)got)
        assert_true(got > 0);
    return total;
}

TEST(a_stalled_stream_holds_up_no_other_and_loses_nothing)
{
    struct tunnel *tunnel = tunnel_new(test_pool, &sshd_start("RekeyLimit 2M")->host);
    struct pair stalled = connect_pair(tunnel), lively = connect_pair(tunnel);
    size_t down = flood(stalled.far), up = flood(stalled.near);
    assert_passes(lively.near, lively.far);
    assert_passes(lively.far, lively.near);

    clock_t before = clock();
    clock_sleep(300);
    assert_true(clock() - before < CLOCKS_PER_SEC / 5);

    assert_int_equal(drain(stalled.far), up);
    assert_int_equal(drain(stalled.near), down);
    close(lively.near);
    assert_int_equal(drain(lively.far), 0);
    tunnel_free(tunnel);
}

TEST(a_tunnel_logs_in_again_after_a_loss)
{
    struct sshd *sshd = sshd_start("");
    struct tunnel *tunnel = tunnel_new(test_pool, &sshd->host);
    struct pair before = connect_pair(tunnel);
    sshd_drop_connections(sshd);
    assert_int_equal(drain(before.near), 0);
    struct pair after = connect_pair(tunnel);
    assert_passes(after.near, after.far);
    assert_int_equal(sshd_login_count(sshd), 2);
    tunnel_free(tunnel);
}

TEST(a_tunnel_inherits_a_login_and_replaces_it_when_it_is_lost)
{
    struct sshd *sshd = sshd_start("");
    struct tunnel *tunnel = tunnel_new(test_pool, &sshd->host);
    assert_true(tunnel_inherit(tunnel, remote_open(test_pool, &sshd->host, soon(), &err)));
    struct pair before = connect_pair(tunnel);
    assert_passes(before.near, before.far);
    assert_int_equal(sshd_login_count(sshd), 1);
    sshd_drop_connections(sshd);
    assert_int_equal(drain(before.near), 0);
    struct pair after = connect_pair(tunnel);
    assert_passes(after.near, after.far);
    tunnel_free(tunnel);
}

TEST(a_closed_port_and_a_ban_on_forwarding_are_told_apart)
{
    struct tunnel *open = tunnel_new(test_pool, &sshd_start("")->host);
    struct tunnel *banned = tunnel_new(test_pool, &sshd_start("AllowTcpForwarding no")->host);
    int port;
    close(listen_on_loopback(&port));
    assert_int_equal(tunnel_connect(open, "127.0.0.1", port, soon(), &err), -1);
    assert_int_equal(err.code, ERROR_UNREACHABLE);
    assert_contains(err.message, "Connection refused");
    assert_int_equal(tunnel_connect(banned, "127.0.0.1", port, soon(), &err), -1);
    assert_int_equal(err.code, ERROR_UNSUPPORTED);
    assert_contains(err.message, "AllowTcpForwarding");
    tunnel_free(open);
    tunnel_free(banned);
}

static void keep_failure(const struct error *failure, void *context)
{
    *(struct error *)context = *failure;
}

static void *serve_forward(void *forward)
{
    forward_serve(forward, soon());
    return NULL;
}

static int connect_to_port(int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 20},
               sizeof(struct timeval));
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof(address)), 0);
    return client;
}

static void check_forward(const struct host *host)
{
    struct error failure = {0};
    struct forward forward = {.tunnel = tunnel_new(test_pool, host),
                              .address = "127.0.0.1",
                              .on_failure = keep_failure,
                              .context = &failure};
    int listener = listen_on_loopback(&forward.port);
    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 20},
               sizeof(struct timeval));
    assert_int_equal(forward_listen(&forward, 0, false, &err), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, serve_forward, &forward), 0);

    struct pair pairs[2];
    for (size_t at = 0; at < LENGTH(pairs); at++) {
        pairs[at].near = connect_to_port(forward.local_port);
        pairs[at].far = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    }
    size_t up = flood(pairs[0].near);
    assert_passes(pairs[1].near, pairs[1].far);
    assert_int_equal(drain(pairs[0].far), up);
    assert_passes(pairs[0].far, pairs[0].near);
    for (size_t at = 0; at < LENGTH(pairs); at++) {
        close(pairs[at].far);
        assert_int_equal(drain(pairs[at].near), 0);
        close(pairs[at].near);
    }

    /* The second is accepted only after the first one's failure was reported. */
    close(listener);
    for (int refused = 0; refused < 2; refused++)
        assert_int_equal(drain(connect_to_port(forward.local_port)), 0);
    interrupt_request();
    pthread_join(thread, NULL);
    interrupt_forget();
    assert_contains(failure.message, "Connection refused");
    tunnel_free(forward.tunnel);
}

TEST(a_forwarded_port_passes_data_half_closes_and_refusals)
{
    check_forward(&sshd_start("")->host);
    check_forward(&(struct host){.address = "127.0.0.1", .ssh.is_local = true});
}

struct visit {
    pthread_t thread;
    const struct host *host;
    struct error err;
    size_t length;
};

static void *visit_host(void *argument)
{
    struct visit *visit = argument;
    SCRATCH(scratch);
    struct remote *remote = remote_open(test_pool, visit->host, soon(), &visit->err);
    struct remote_output output;
    if (remote && !remote_run(remote, "yes | head -c 500000", soon(), &output, &visit->err))
        visit->length = strlen(output.out);
    remote_close(remote);
    return NULL;
}

TEST(hosts_share_one_login_to_each_of_two_bastions)
{
    struct sshd *outer = sshd_start(""), *inner = sshd_start(""), *target = sshd_start("");
    target->host.ssh.bastion =
        str_format("ops@127.0.0.1:%d,ops@127.0.0.1:%d", outer->host.ssh.port, inner->host.ssh.port);
    struct visit *visits = NEW_ARRAY(struct visit, 12);
    for (size_t at = 0; at < 12; at++) {
        visits[at].host = &target->host;
        pthread_create(&visits[at].thread, NULL, visit_host, &visits[at]);
    }
    for (size_t at = 0; at < 12; at++)
        pthread_join(visits[at].thread, NULL);
    for (size_t at = 0; at < 12; at++) {
        assert_string_equal(visits[at].err.message, "");
        assert_int_equal(visits[at].length, 500000);
    }
    assert_int_equal(sshd_login_count(outer), 1);
    assert_int_equal(sshd_login_count(inner), 1);
    assert_string_equal(must_run("wc -l <~/.ssh/known_hosts"), "3\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(a_stalled_stream_holds_up_no_other_and_loses_nothing),
        SSH_TEST(a_tunnel_logs_in_again_after_a_loss),
        SSH_TEST(a_tunnel_inherits_a_login_and_replaces_it_when_it_is_lost),
        SSH_TEST(a_closed_port_and_a_ban_on_forwarding_are_told_apart),
        SSH_TEST(a_forwarded_port_passes_data_half_closes_and_refusals),
        SSH_TEST(hosts_share_one_login_to_each_of_two_bastions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
