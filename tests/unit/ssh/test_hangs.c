/* What this machine does before a login must not outlast --timeout or Ctrl-C, or hold others up. */
#include <netdb.h>
#include <poll.h>

#include "base/parallel.h"
#include "ssh/prompt.h"
#include "ssh/route.h"
#include "tests/unit/ssh/sshd.h"
#include "tests/unit/test.h"

enum {
    HANG = SECONDS(20),
    PROMPTLY = SECONDS(10),
};

/* Stands in for a name server that does not answer. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    (void)name, (void)service, (void)req, (void)pai;
    poll(NULL, 0, HANG);
    return EAI_AGAIN;
}

static void *interrupt_soon(void *unused)
{
    poll(NULL, 0, 200);
    interrupt_request();
    return unused;
}

/* How the login fails. It must do so promptly. */
static enum error_code failure_of(const char *address, millis limit, bool is_interrupted)
{
    pthread_t thread;
    millis began = clock_now();
    if (is_interrupted)
        pthread_create(&thread, NULL, interrupt_soon, NULL);
    struct remote *remote =
        remote_open(test_pool, &(struct host){.address = address}, began + limit, &test_error);
    if (is_interrupted)
        pthread_join(thread, NULL);
    interrupt_forget();
    prompt_set_deadline(NEVER);
    assert_null(remote);
    assert_true(clock_now() - began < PROMPTLY);
    return test_error.code;
}

TEST(a_slow_name_server_is_not_waited_for)
{
    assert_int_equal(failure_of("gpu1.invalid", 200, false), ERROR_UNREACHABLE);
    assert_contains(test_error.message, "cannot resolve gpu1.invalid");
    assert_int_equal(failure_of("gpu1.invalid", HANG, true), ERROR_INTERRUPTED);
}

#define HANGING "Match originalhost hung* exec \"echo $$ >%d/%n; exec sleep 20\"\n Port 2\n"

TEST(a_hung_match_exec_ends_with_the_run_and_decides_nothing)
{
    write_home_file("~/.ssh/config", HANGING "Host behind\n ProxyJump hung1\n");
    prompt_set_deadline(clock_now() + 500);
    assert_int_equal(failure_of("hung1", 500, false), ERROR_UNREACHABLE);
    assert_contains(test_error.message, "`Match exec`");
    must_run("! kill -0 $(cat ~/hung1) 2>/dev/null");
    assert_int_equal(failure_of("behind", 500, false), ERROR_UNREACHABLE);
    assert_contains(test_error.message, "`Match exec`");

    assert_int_equal(failure_of("hung2", HANG, true), ERROR_INTERRUPTED);
}

static void resolve_one(size_t index, void *port)
{
    if (!index) {
        route_for_host(&(struct host){.address = "hung3"});
        return;
    }
    poll(NULL, 0, 200);
    *(int *)port = route_for_host(&(struct host){.address = "quick"})->port;
    interrupt_request();
}

TEST(a_hung_match_exec_does_not_hold_other_hosts_up)
{
    write_home_file("~/.ssh/config", HANGING "Match originalhost quick exec true\n Port 3\n");
    int port = 0;
    millis began = clock_now();
    parallel_for(2, 2, resolve_one, &port);
    interrupt_forget();
    assert_int_equal(port, 3);
    assert_true(clock_now() - began < PROMPTLY);
}

TEST(time_at_a_prompt_does_not_extend_a_login_beyond_the_run)
{
    millis deadline = clock_now();
    prompt_set_deadline(deadline + 10);
    millis extended = prompt_extend(deadline, 50);
    prompt_set_deadline(NEVER);
    assert_int_equal(extended, deadline + 10);
    assert_int_equal(prompt_extend(deadline, 50), deadline + 50);
}

/* A run makes the master's tunnel before it reads any host. */
TEST(making_a_tunnel_runs_no_match_exec)
{
    write_home_file("~/.ssh/config", "Match originalhost m1 exec \"echo >%d/ran\"\n Port 2\n");
    tunnel_free(tunnel_new(test_pool, &(struct host){.address = "m1"}));
    must_run("! test -e ~/ran");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(a_slow_name_server_is_not_waited_for),
        SSH_TEST(a_hung_match_exec_ends_with_the_run_and_decides_nothing),
        SSH_TEST(a_hung_match_exec_does_not_hold_other_hosts_up),
        SSH_TEST(time_at_a_prompt_does_not_extend_a_login_beyond_the_run),
        SSH_TEST(making_a_tunnel_runs_no_match_exec),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
