/*
 * Logs in with a password, or by answering sshd's questions. Wrong passwords lock accounts, so a
 * host that refused one never gets it again, and a typed one is tried on a single host, with the
 * others waiting, before they all use it.
 */
#include "ssh/auth/login.h"

enum {
    TYPED_TRIES = 3,
    QUESTION_ROUNDS = 16,
};

struct guessing {
    struct login *login;
    const char *account, *named;
    const char *sent; /* in the attempt that is under way */
    int typed_count;
    bool has_turn, is_over;
    bool was_questioned;
};

static void take_turn(struct guessing *guessing)
{
    if (!guessing->has_turn)
        prompt_begin();
    guessing->has_turn = true;
}

static const char *recall(const struct guessing *guessing, enum memory kind, const char *subject)
{
    return credentials_recall(guessing->login->credentials, kind, subject);
}

static const char *with_account(const struct guessing *guessing, const char *password)
{
    return str_format("%s\n%s", guessing->account, password);
}

static const char *unless_refused(const struct guessing *guessing, const char *password)
{
    return password && !recall(guessing, PASSWORD_REFUSED, with_account(guessing, password))
               ? password
               : NULL;
}

static const char *known_password(struct guessing *guessing)
{
    const char *password = recall(guessing, PASSWORD_THAT_WORKS, guessing->account);
    /* If it fails now, the host is booting or the like, and no other would do better. */
    guessing->is_over = password != NULL;
    password = str_or(password, unless_refused(guessing, guessing->named));
    return str_or(password, unless_refused(guessing, recall(guessing, PASSWORD_OF_USER,
                                                            guessing->login->route->user)));
}

static const char *typed_password(struct guessing *guessing)
{
    struct login *login = guessing->login;
    const char *user = login->route->user;
    bool is_the_first = !recall(guessing, PASSWORD_OF_USER, user);
    const char *subject = is_the_first ? user : guessing->account;
    if (recall(guessing, PASSWORD_NOT_GIVEN, subject))
        return NULL;
    const char *question =
        str_format("%sPassword for %s%s: ", guessing->typed_count ? "That is not it. " : "",
                   guessing->account, is_the_first ? " (and other hosts that ask)" : "");
    const char *typed = guessing->typed_count++ < TYPED_TRIES
                            ? credentials_ask(login->credentials, question, true)
                            : NULL;
    if (str_empty(typed))
        credentials_remember(login->credentials, PASSWORD_NOT_GIVEN, subject, "");
    return str_or(typed, NULL);
}

static const char *next_password(struct guessing *guessing)
{
    const char *password = known_password(guessing);
    if (password || !login_can_ask(guessing->login))
        return password;
    take_turn(guessing);
    password = known_password(guessing);
    return password ? password : typed_password(guessing);
}

static void note_no_password(struct guessing *guessing)
{
    struct login *login = guessing->login;
    const char *key = login->route->password.key;
    guessing->is_over = true;
    if (key)
        login_note_problem(login, str_format("it refused the password from %s", key),
                           "check `ssh.user` and the password; sshd's PermitRootLogin usually "
                           "keeps root from using one");
    else if (guessing->typed_count > 1)
        login_note_problem(login, "it refused the password", "check `ssh.user` and the password");
    else
        login_note_problem(login, "it would take a password",
                           "check `ssh.user` and `ssh.key`; for a password, set `ssh.password_env` "
                           "or `ssh.password_file`, or type it on a terminal");
}

static int request_with_password(ssh_session session, const void *password)
{
    return ssh_userauth_password(session, NULL, password);
}

static enum login_outcome send_password(struct guessing *guessing)
{
    int answer;
    if (!(guessing->sent = next_password(guessing))) {
        note_no_password(guessing);
        return LOGIN_TRY_NEXT;
    }
    return login_await(guessing->login, request_with_password, guessing->sent, &answer)
               ? LOGIN_FAILED
               : login_outcome_of(answer);
}

static bool asks_for_the_password(const char *question)
{
    const char *lower = str_lower(question);
    return str_contains(lower, "passw") && !str_contains(lower, "one-time") &&
           !str_contains(lower, "otp") && !str_contains(lower, "new password");
}

static const char *answer_question(struct guessing *guessing, const char *preamble,
                                   const char *question, bool is_secret)
{
    struct login *login = guessing->login;
    guessing->was_questioned = true;
    if (is_secret && !guessing->sent && asks_for_the_password(question)) {
        if (!(guessing->sent = next_password(guessing)))
            note_no_password(guessing);
        return guessing->sent;
    }

    const char *answer = NULL;
    if (login_can_ask(login)) {
        take_turn(guessing);
        answer = credentials_ask(login->credentials,
                                 str_format("%s(%s) %s", preamble, guessing->account, question),
                                 is_secret);
    }
    if (!answer) {
        login_note_problem(login, str_format("it asks \"%s\"", str_trim(question)),
                           "only a person can answer that: run gkube on a terminal");
        guessing->sent = NULL;
        guessing->is_over = true;
    }
    return answer;
}

static bool answer_round(struct guessing *guessing)
{
    ssh_session session = guessing->login->connection->session;
    const char *instruction = str_trim(str_or(ssh_userauth_kbdint_getinstruction(session), ""));
    for (int at = 0; at < ssh_userauth_kbdint_getnprompts(session); at++) {
        char echo = 0;
        const char *question = ssh_userauth_kbdint_getprompt(session, (unsigned)at, &echo);
        const char *answer =
            answer_question(guessing, !at && *instruction ? str_format("%s\n", instruction) : "",
                            str_or(question, ""), !echo);
        if (!answer || ssh_userauth_kbdint_setanswer(session, (unsigned)at, answer) < 0)
            return false;
    }
    return true;
}

static int request_questions(ssh_session session, const void *unused)
{
    (void)unused;
    return ssh_userauth_kbdint(session, NULL, NULL);
}

static enum login_outcome converse(struct guessing *guessing)
{
    for (int round = 0; round < QUESTION_ROUNDS; round++) {
        int answer;
        if (login_await(guessing->login, request_questions, NULL, &answer))
            return LOGIN_FAILED;
        if (answer != SSH_AUTH_INFO)
            return login_outcome_of(answer);
        if (!answer_round(guessing))
            break;
    }
    guessing->is_over = true;
    return LOGIN_TRY_NEXT;
}

static void learn(struct guessing *guessing, enum login_outcome outcome)
{
    struct login *login = guessing->login;
    const char *password = guessing->sent, *user = login->route->user;
    if (!password)
        return;
    if (outcome == LOGIN_ACCEPTED || outcome == LOGIN_WANTS_MORE) {
        credentials_remember(login->credentials, PASSWORD_THAT_WORKS, guessing->account, password);
        if (guessing->typed_count && !recall(guessing, PASSWORD_OF_USER, user))
            credentials_remember(login->credentials, PASSWORD_OF_USER, user, password);
    } else if (outcome == LOGIN_TRY_NEXT || login->err->code == ERROR_AUTHENTICATION) {
        credentials_remember(login->credentials, PASSWORD_REFUSED, with_account(guessing, password),
                             "");
        if (guessing->is_over)
            login_note_problem(login, "it refused the password that it took before", NULL);
    }
}

/* Both methods usually end at the same check, so a password goes through only one of them. */
enum login_outcome login_with_password(struct login *login, unsigned methods)
{
    struct guessing guessing = {.login = login, .account = route_account(login->route)};
    if (credentials_secret(login->credentials, login->route->password, &guessing.named, login->err))
        return LOGIN_FAILED;

    enum login_outcome outcome = LOGIN_TRY_NEXT;
    for (int tries = 0;
         outcome == LOGIN_TRY_NEXT && !guessing.is_over && tries < 2 * TYPED_TRIES + 1; tries++) {
        guessing.sent = NULL;
        if (methods & SSH_AUTH_METHOD_INTERACTIVE)
            outcome = converse(&guessing);
        else if (methods & SSH_AUTH_METHOD_PASSWORD)
            outcome = send_password(&guessing);
        learn(&guessing, outcome);
        if (guessing.sent || guessing.is_over || !(methods & SSH_AUTH_METHOD_INTERACTIVE))
            continue;
        if (guessing.was_questioned)
            login_note_problem(login, "it refused the answers", "run the command again");
        methods = guessing.was_questioned ? 0 : methods & ~SSH_AUTH_METHOD_INTERACTIVE;
    }
    if (guessing.has_turn)
        prompt_end();
    return outcome;
}
