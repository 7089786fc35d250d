#include "ssh/auth/login.h"

enum {
    METHOD_LIMIT = 8,
    /* Deadlines pause during a prompt, so a slow server needs a limit of its own. */
    ANSWER_LIMIT = SECONDS(90),
};

void login_note_problem(struct login *login, const char *problem, const char *hint)
{
    strlist_add_once(&login->problems, problem);
    login->hint = str_or(login->hint, hint);
}

bool login_can_ask(const struct login *login)
{
    return login->route->may_ask && credentials_can_ask(login->credentials);
}

static int fail_login(const struct login *login)
{
    const struct route *route = login->route;
    if (login->timeout.interruptible && interrupt_requested())
        return timeout_check(login->timeout, route_place(route), login->err);
    struct strlist reasons = {0};
    if (login->refused.count)
        strlist_add(&reasons, str_format("it refused %s", strlist_summary(login->refused, 6)));
    STRLIST_EACH(problem, login->problems)
        strlist_add(&reasons, problem);
    error_set(login->err, ERROR_AUTHENTICATION, "cannot log in to %s as %s: %s", route_place(route),
              route->user, str_or(strlist_join(reasons, "; "), "there is no key and no agent"));
    return fail_hint(login->err, "%s",
                     str_or(login->hint, "check `ssh.user` and `ssh.key`; the public key must be "
                                         "in that user's ~/.ssh/authorized_keys on the host"));
}

static int fail_disconnected(struct login *login)
{
    if (!str_contains(ssh_get_error(login->connection->session), "Too many authentication"))
        return connection_fail_lost(login->connection, login->route, login->err);
    login_note_problem(login, "sshd allows no more attempts",
                       "sshd stopped after too many keys (MaxAuthTries); name the right one in "
                       "`ssh.key`, and check `ssh.user`");
    return fail_login(login);
}

int login_await(struct login *login, int (*request)(ssh_session session, const void *argument),
                const void *argument, int *answer)
{
    const char *place = route_place(login->route);
    for (millis limit = clock_now() + ANSWER_LIMIT;;) {
        *answer = request(login->connection->session, argument);
        if (*answer != SSH_AUTH_SUCCESS && connection_is_lost(login->connection))
            return fail_disconnected(login);
        if (*answer != SSH_AUTH_AGAIN)
            return 0;
        if (clock_now() >= limit)
            return fail(login->err, ERROR_UNREACHABLE, "%s did not answer in time", place);
        if (timeout_check(login->timeout, place, login->err))
            return -1;
        connection_wait(login->connection, clock_now() + INTERRUPT_POLL);
    }
}

enum login_outcome login_outcome_of(int answer)
{
    if (answer == SSH_AUTH_SUCCESS)
        return LOGIN_ACCEPTED;
    return answer == SSH_AUTH_PARTIAL ? LOGIN_WANTS_MORE : LOGIN_TRY_NEXT;
}

static int request_methods(ssh_session session, const void *unused)
{
    (void)unused;
    return ssh_userauth_none(session, NULL);
}

static enum login_outcome try_methods(struct login *login)
{
    const struct route *route = login->route;
    unsigned offered = (unsigned)ssh_userauth_list(login->connection->session, NULL);
    unsigned methods = offered & ((route->tries_keys ? SSH_AUTH_METHOD_PUBLICKEY : 0) |
                                  (route->tries_password ? SSH_AUTH_METHOD_PASSWORD : 0) |
                                  (route->tries_interactive ? SSH_AUTH_METHOD_INTERACTIVE : 0));
    if (!methods)
        login_note_problem(login, "sshd accepts no authentication method that gkube may use",
                           "gkube supports publickey, password and keyboard-interactive, subject "
                           "to PreferredAuthentications; `ssh -v` lists what the host accepts");
    bool takes_password = offered & (SSH_AUTH_METHOD_PASSWORD | SSH_AUTH_METHOD_INTERACTIVE);
    enum login_outcome outcome =
        methods & SSH_AUTH_METHOD_PUBLICKEY ? login_with_keys(login) : LOGIN_TRY_NEXT;
    if (outcome == LOGIN_TRY_NEXT && route->password.key && !takes_password)
        login_note_problem(login, "it does not accept passwords", NULL);
    return outcome == LOGIN_TRY_NEXT ? login_with_password(login, methods) : outcome;
}

int authenticate(struct connection *connection, struct credentials *credentials,
                 const struct route *route, struct timeout timeout, struct error *err)
{
    struct login login = {.connection = connection,
                          .route = route,
                          .credentials = credentials,
                          .timeout = timeout,
                          .err = err};
    int answer;
    if (login_await(&login, request_methods, NULL, &answer))
        return -1;
    if (answer == SSH_AUTH_SUCCESS)
        return 0;
    if (route->tries_keys && login_list_keys(&login))
        return -1;

    enum login_outcome outcome = LOGIN_WANTS_MORE;
    for (int passed = 0; outcome == LOGIN_WANTS_MORE && passed < METHOD_LIMIT; passed++) {
        if (passed) {
            login.refused = login.problems = (struct strlist){0};
            login.hint = NULL;
            login_note_problem(&login, "sshd requires another method (AuthenticationMethods)",
                               NULL);
        }
        outcome = try_methods(&login);
    }
    if (outcome == LOGIN_FAILED)
        return -1;
    return outcome == LOGIN_ACCEPTED ? 0 : fail_login(&login);
}
