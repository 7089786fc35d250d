#include "ssh/remote.h"

#include <unistd.h>

#include "base/crypto.h"
#include "ssh/config/match_exec.h"
#include "ssh/exec/exchange.h"
#include "ssh/pool.h"

enum {
    OUTPUT_LIMIT = 32 * 1024 * 1024
};

struct remote {
    struct arena *arena;
    const struct route *route;
    struct credentials *credentials;
    struct connection connection; /* not open for this machine */
};

struct remote *remote_open(struct remote_pool *pool, const struct host *host, millis deadline,
                           struct error *err)
{
    struct timeout timeout = timeout_until(deadline);
    millis matching_before = match_exec_time();
    struct arena *arena = arena_new(), *callers = arena_use(arena);
    struct remote *remote = NEW(struct remote);
    remote->arena = arena;
    remote->route = route_for_host(host);
    remote->credentials = pool->credentials;
    arena_use(callers);
    /* A `Match exec` may have waited for the operator, which does not count against the host. */
    timeout.deadline = prompt_extend(deadline, match_exec_time() - matching_before);
    timeout.prompt_time = prompt_time();

    if (!remote->route->is_local &&
        connection_open(&remote->connection, pool, remote->route, timeout, err)) {
        arena_free(arena);
        return NULL;
    }
    return remote;
}

void remote_close(struct remote *remote)
{
    if (!remote)
        return;
    connection_close(&remote->connection);
    arena_free(remote->arena);
}

struct connection *remote_connection(struct remote *remote)
{
    return &remote->connection;
}

bool remote_is_alive(struct remote *remote)
{
    if (remote->route->is_local)
        return true;
    /* The end of the stream may stand behind packets that nobody has read yet. */
    struct connection *connection = &remote->connection;
    uint64_t before;
    do {
        before = connection->traffic.in_bytes;
        connection_wait(connection, 0);
    } while (connection->traffic.in_bytes != before);
    return !connection_is_lost(connection);
}

const char *remote_peer_address(const struct remote *remote)
{
    return str_copy(str_or(remote->connection.peer, NULL));
}

const char *remote_recorded_key(const struct remote *remote)
{
    return str_copy(str_or(remote->connection.recorded_key, NULL));
}

static int run_once(struct remote *remote, const struct remote_command *command,
                    const struct sudo *sudo, millis deadline, struct exchange *exchange,
                    struct error *err)
{
    *exchange = (struct exchange){
        .transport = remote->route->is_local ? transport_local()
                                             : transport_ssh(&remote->connection, remote->route),
        .route = remote->route,
        .command = command,
        .sudo = sudo,
    };
    return exchange_run(exchange, deadline, err);
}

static int run_with_sudo(struct remote *remote, const struct remote_command *command,
                         millis deadline, struct exchange *exchange, struct error *err)
{
    struct credentials *credentials = remote->credentials;
    const char *account = route_account(remote->route);
    struct sudo *sudo = NEW(struct sudo);
    *sudo = (struct sudo){
        .user = remote->route->user,
        .with_terminal = credentials_cache_get(credentials, SUDO_WANTS_TERMINAL, account),
        .in_own_group = command->can_be_stopped,
        .marker = str_format("gkube_%s", random_text(12)),
    };
    if (credentials_sudo_password(credentials, remote->route->sudo_password, &sudo->password, err))
        return -1;
    if (sudo->password &&
        str_equal(credentials_cache_get(credentials, SUDO_PASSWORD_REFUSED, account),
                  sudo->password))
        return sudo_fail_password(sudo, err);

    struct error problem;
    int result = run_once(remote, command, sudo, deadline, exchange, &problem);
    if (exchange->wants_terminal && !sudo->with_terminal) {
        credentials_cache_put(credentials, SUDO_WANTS_TERMINAL, account, "");
        sudo->with_terminal = true;
        result = run_once(remote, command, sudo, deadline, exchange, &problem);
    }
    if (exchange->password_was_refused)
        credentials_cache_put(credentials, SUDO_PASSWORD_REFUSED, account, sudo->password);
    if (result)
        *err = problem;
    return result;
}

static int run(struct remote *remote, const struct remote_command *command, millis deadline,
               struct exchange *exchange, struct error *err)
{
    const struct route *route = remote->route;
    bool is_root = route->is_local ? geteuid() == 0 : str_equal(route->user, "root");
    *exchange = (struct exchange){0};
    return is_root || command->as_login_user
               ? run_once(remote, command, NULL, deadline, exchange, err)
               : run_with_sudo(remote, command, deadline, exchange, err);
}

static struct remote_output output_of(const struct exchange *exchange,
                                      const char *(*text_of)(const struct capture *capture))
{
    const struct capture *out = &exchange->out, *errors = &exchange->errors;
    return (struct remote_output){
        .status = errors->has_ended ? errors->status : out->status,
        .out = out->has_begun ? text_of(out) : "",
        .errors = errors->has_begun ? text_of(errors) : "",
    };
}

int remote_run(struct remote *remote, const char *script, millis deadline,
               struct remote_output *output, struct error *err)
{
    *output = (struct remote_output){.status = -1, .out = "", .errors = ""};
    SCRATCH(scratch);
    struct exchange exchange;
    struct remote_command command = {.script = script, .output_limit = OUTPUT_LIMIT};
    if (run(remote, &command, deadline, &exchange, err))
        return -1;
    arena_use(scratch.outer);
    *output = output_of(&exchange, capture_text);
    return 0;
}

int remote_run_command(struct remote *remote, const struct remote_command *command, millis deadline,
                       struct remote_output *output, struct error *err)
{
    SCRATCH(scratch);
    struct exchange exchange;
    int result = run(remote, command, deadline, &exchange, err);
    arena_use(scratch.outer);
    *output = output_of(&exchange, capture_whole_text);
    if (result)
        output->status = -1;
    if (result && exchange.errors.has_begun)
        *err->detail = '\0';
    return result;
}
