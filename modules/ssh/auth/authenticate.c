#include "ssh/auth/login.h"

enum {
    METHOD_LIMIT = 8,
    /* Deadlines stand still during a prompt, so the server's own slowness needs a bound. */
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

static int refuse(const struct login *login)
{
    const struct route *route = login->route;
    if (login->patience.interruptible && interrupt_requested())
        return patience_check(login->patience, route_place(route), login->err);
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
    login_note_problem(login, "sshd allows no more tries",
                       "sshd stopped after too many keys (MaxAuthTries); name the right one in "
                       "`ssh.key`, and check `ssh.user`");
    return refuse(login);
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
        if (patience_check(login->patience, place, login->err))
            return -1;
        connection_wait(login->connection, clock_now() + WAIT_SLICE);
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

static enum login_outcome pass_one_method(struct login *login)
{
    const struct route *route = login->route;
    unsigned offered = (unsigned)ssh_userauth_list(login->connection->session, NULL);
    unsigned methods = offered & ((route->tries_keys ? SSH_AUTH_METHOD_PUBLICKEY : 0) |
                                  (route->tries_password ? SSH_AUTH_METHOD_PASSWORD : 0) |
                                  (route->tries_questions ? SSH_AUTH_METHOD_INTERACTIVE : 0));
    if (!methods)
        login_note_problem(login, "sshd takes no method that gkube may use",
                           "gkube knows keys, passwords and keyboard-interactive, and follows "
                           "PreferredAuthentications; `ssh -v` lists what the host takes");
    bool takes_password = offered & (SSH_AUTH_METHOD_PASSWORD | SSH_AUTH_METHOD_INTERACTIVE);
    enum login_outcome outcome =
        methods & SSH_AUTH_METHOD_PUBLICKEY ? login_with_keys(login) : LOGIN_TRY_NEXT;
    if (outcome == LOGIN_TRY_NEXT && route->password.key && !takes_password)
        login_note_problem(login, "it takes no password", NULL);
    return outcome == LOGIN_TRY_NEXT ? login_with_password(login, methods) : outcome;
}

int authenticate(struct connection *connection, struct credentials *credentials,
                 const struct route *route, struct patience patience, struct error *err)
{
    struct login login = {.connection = connection,
                          .route = route,
                          .credentials = credentials,
                          .patience = patience,
                          .err = err};
    int answer;
    if (login_await(&login, request_methods, NULL, &answer))
        return -1;
    if (answer == SSH_AUTH_SUCCESS)
        return 0;
    if (route->tries_keys && login_list_offers(&login))
        return -1;

    enum login_outcome outcome = LOGIN_WANTS_MORE;
    for (int passed = 0; outcome == LOGIN_WANTS_MORE && passed < METHOD_LIMIT; passed++) {
        if (passed) {
            login.refused = login.problems = (struct strlist){0};
            login.hint = NULL;
            login_note_problem(&login, "sshd wants a further proof (AuthenticationMethods)", NULL);
        }
        outcome = pass_one_method(&login);
    }
    if (outcome == LOGIN_FAILED)
        return -1;
    return outcome == LOGIN_ACCEPTED ? 0 : refuse(&login);
}
