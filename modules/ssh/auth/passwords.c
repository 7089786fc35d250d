/*
 * Logs in with a password, or with keyboard-interactive. Wrong passwords lock accounts, so a
 * host that refused one never gets it again, and a typed one is tried on a single host, with the
 * others waiting, before they all use it.
 */
#include "ssh/auth/login.h"

enum {
    TYPED_TRIES = 3,
    QUESTION_ROUNDS = 16,
};

struct attempt {
    struct login *login;
    const char *account, *named;
    const char *sent; /* in the attempt that is under way */
    int typed_count;
    bool has_prompt_lock, is_over;
    bool was_prompted;
};

static void lock_prompt(struct attempt *attempt)
{
    if (!attempt->has_prompt_lock)
        prompt_begin();
    attempt->has_prompt_lock = true;
}

static const char *cached(const struct attempt *attempt, enum cache_kind kind, const char *subject)
{
    return credentials_cache_get(attempt->login->credentials, kind, subject);
}

static const char *with_account(const struct attempt *attempt, const char *password)
{
    return str_format("%s\n%s", attempt->account, password);
}

static const char *unless_refused(const struct attempt *attempt, const char *password)
{
    return password && !cached(attempt, PASSWORD_REFUSED, with_account(attempt, password))
               ? password
               : NULL;
}

static const char *known_password(struct attempt *attempt)
{
    const char *password = cached(attempt, PASSWORD_THAT_WORKS, attempt->account);
    /* If it fails now, the host is booting or the like, and no other would do better. */
    attempt->is_over = password != NULL;
    password = str_or(password, unless_refused(attempt, attempt->named));
    return str_or(password, unless_refused(attempt, cached(attempt, PASSWORD_OF_USER,
                                                           attempt->login->route->user)));
}

static const char *typed_password(struct attempt *attempt)
{
    struct login *login = attempt->login;
    const char *user = login->route->user;
    bool is_the_first = !cached(attempt, PASSWORD_OF_USER, user);
    const char *subject = is_the_first ? user : attempt->account;
    if (cached(attempt, PASSWORD_NOT_GIVEN, subject))
        return NULL;
    const char *question =
        str_format("%sPassword for %s%s: ", attempt->typed_count ? "Wrong password. " : "",
                   attempt->account, is_the_first ? " (and other hosts that ask)" : "");
    const char *typed = attempt->typed_count++ < TYPED_TRIES
                            ? credentials_ask(login->credentials, question, true)
                            : NULL;
    if (str_empty(typed))
        credentials_cache_put(login->credentials, PASSWORD_NOT_GIVEN, subject, "");
    return str_or(typed, NULL);
}

static const char *next_password(struct attempt *attempt)
{
    const char *password = known_password(attempt);
    if (password || !login_can_ask(attempt->login))
        return password;
    lock_prompt(attempt);
    password = known_password(attempt);
    return password ? password : typed_password(attempt);
}

static void note_no_password(struct attempt *attempt)
{
    struct login *login = attempt->login;
    const char *key = login->route->password.key;
    attempt->is_over = true;
    if (key)
        login_note_problem(login, str_format("it refused the password from %s", key),
                           "check `ssh.user` and the password; sshd's PermitRootLogin usually "
                           "keeps root from using one");
    else if (attempt->typed_count > 1)
        login_note_problem(login, "it refused the password", "check `ssh.user` and the password");
    else
        login_note_problem(login, "it would accept a password",
                           "check `ssh.user` and `ssh.key`; for a password, set `ssh.password_env` "
                           "or `ssh.password_file`, or type it on a terminal");
}

static int request_with_password(ssh_session session, const void *password)
{
    return ssh_userauth_password(session, NULL, password);
}

static enum login_outcome send_password(struct attempt *attempt)
{
    int answer;
    if (!(attempt->sent = next_password(attempt))) {
        note_no_password(attempt);
        return LOGIN_TRY_NEXT;
    }
    return login_await(attempt->login, request_with_password, attempt->sent, &answer)
               ? LOGIN_FAILED
               : login_outcome_of(answer);
}

static bool asks_for_the_password(const char *question)
{
    const char *lower = str_lower(question);
    return str_contains(lower, "passw") && !str_contains(lower, "one-time") &&
           !str_contains(lower, "otp") && !str_contains(lower, "new password");
}

static const char *answer_question(struct attempt *attempt, const char *preamble,
                                   const char *question, bool is_secret)
{
    struct login *login = attempt->login;
    attempt->was_prompted = true;
    if (is_secret && !attempt->sent && asks_for_the_password(question)) {
        if (!(attempt->sent = next_password(attempt)))
            note_no_password(attempt);
        return attempt->sent;
    }

    const char *answer = NULL;
    if (login_can_ask(login)) {
        lock_prompt(attempt);
        answer = credentials_ask(login->credentials,
                                 str_format("%s(%s) %s", preamble, attempt->account, question),
                                 is_secret);
    }
    if (!answer) {
        login_note_problem(login, str_format("it asks \"%s\"", str_trim(question)),
                           "run gkube on a terminal to answer the prompt");
        attempt->sent = NULL;
        attempt->is_over = true;
    }
    return answer;
}

static bool answer_round(struct attempt *attempt)
{
    ssh_session session = attempt->login->connection->session;
    const char *instruction = str_trim(str_or(ssh_userauth_kbdint_getinstruction(session), ""));
    for (int at = 0; at < ssh_userauth_kbdint_getnprompts(session); at++) {
        char echo = 0;
        const char *question = ssh_userauth_kbdint_getprompt(session, (unsigned)at, &echo);
        const char *answer =
            answer_question(attempt, !at && *instruction ? str_format("%s\n", instruction) : "",
                            str_or(question, ""), !echo);
        if (!answer || ssh_userauth_kbdint_setanswer(session, (unsigned)at, answer) < 0)
            return false;
    }
    return true;
}

static int request_interactive(ssh_session session, const void *unused)
{
    (void)unused;
    return ssh_userauth_kbdint(session, NULL, NULL);
}

static enum login_outcome run_interactive(struct attempt *attempt)
{
    for (int round = 0; round < QUESTION_ROUNDS; round++) {
        int answer;
        if (login_await(attempt->login, request_interactive, NULL, &answer))
            return LOGIN_FAILED;
        if (answer != SSH_AUTH_INFO)
            return login_outcome_of(answer);
        if (!answer_round(attempt))
            break;
    }
    attempt->is_over = true;
    return LOGIN_TRY_NEXT;
}

static void cache_outcome(struct attempt *attempt, enum login_outcome outcome)
{
    struct login *login = attempt->login;
    const char *password = attempt->sent, *user = login->route->user;
    if (!password)
        return;
    if (outcome == LOGIN_ACCEPTED || outcome == LOGIN_WANTS_MORE) {
        credentials_cache_put(login->credentials, PASSWORD_THAT_WORKS, attempt->account, password);
        if (attempt->typed_count && !cached(attempt, PASSWORD_OF_USER, user))
            credentials_cache_put(login->credentials, PASSWORD_OF_USER, user, password);
    } else if (outcome == LOGIN_TRY_NEXT || login->err->code == ERROR_AUTHENTICATION) {
        credentials_cache_put(login->credentials, PASSWORD_REFUSED, with_account(attempt, password),
                              "");
        if (attempt->is_over)
            login_note_problem(login, "it refused the password that it accepted earlier", NULL);
    }
}

/* Both methods usually end at the same check, so a password goes through only one of them. */
enum login_outcome login_with_password(struct login *login, unsigned methods)
{
    struct attempt attempt = {.login = login, .account = route_account(login->route)};
    if (credentials_secret(login->credentials, login->route->password, &attempt.named, login->err))
        return LOGIN_FAILED;

    enum login_outcome outcome = LOGIN_TRY_NEXT;
    for (int tries = 0;
         outcome == LOGIN_TRY_NEXT && !attempt.is_over && tries < 2 * TYPED_TRIES + 1; tries++) {
        attempt.sent = NULL;
        if (methods & SSH_AUTH_METHOD_INTERACTIVE)
            outcome = run_interactive(&attempt);
        else if (methods & SSH_AUTH_METHOD_PASSWORD)
            outcome = send_password(&attempt);
        cache_outcome(&attempt, outcome);
        if (attempt.sent || attempt.is_over || !(methods & SSH_AUTH_METHOD_INTERACTIVE))
            continue;
        if (attempt.was_prompted)
            login_note_problem(login, "it refused the answers", "run the command again");
        methods = attempt.was_prompted ? 0 : methods & ~SSH_AUTH_METHOD_INTERACTIVE;
    }
    if (attempt.has_prompt_lock)
        prompt_end();
    return outcome;
}
