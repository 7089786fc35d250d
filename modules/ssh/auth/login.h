/* The state of one login, shared by the authentication methods. */
#pragma once

#include "ssh/auth/agent.h"
#include "ssh/transport/connection.h"

enum login_outcome {
    LOGIN_ACCEPTED,
    LOGIN_WANTS_MORE, /* accepted, but sshd has further AuthenticationMethods */
    LOGIN_TRY_NEXT,
    LOGIN_FAILED, /* with the error set */
};

struct login {
    struct connection *connection;
    const struct route *route;
    struct credentials *credentials;
    struct timeout timeout;
    struct error *err;

    struct auth_key *auth_keys; /* keys that are still to be tried */
    size_t auth_key_count;
    struct strlist refused, problems;
    const char *hint; /* for the first problem */
};

/* authenticate.c */
/* Logs in with keys, then with a password or keyboard-interactive, until sshd is satisfied. */
int authenticate(struct connection *connection, struct credentials *credentials,
                 const struct route *route, struct timeout timeout, struct error *err);
/* Repeats a libssh call until the server has answered. -1, with the error set, if it does not. */
int login_await(struct login *login, int (*request)(ssh_session session, const void *argument),
                const void *argument, int *answer);
enum login_outcome login_outcome_of(int answer);
void login_note_problem(struct login *login, const char *problem, const char *hint);
bool login_can_ask(const struct login *login);

/* identities.c */
struct identity {
    const char *name;
    const char *text; /* of the private key; NULL if only the agent has it */
    bool is_encrypted;
    struct bytes public_key; /* unknown for an encrypted PEM file without a .pub */
    struct bytes in_agent;   /* what the agent lists, if it holds this key */
};
struct auth_key {
    const struct identity *identity;
    struct bytes certificate;
    const char *name;
};
int login_list_keys(struct login *login);
/* For the caller to free. NULL, with a problem noted, if it cannot be decrypted. */
ssh_key identity_private_key(struct login *login, const struct identity *identity);

/* keys.c and passwords.c */
enum login_outcome login_with_keys(struct login *login);
enum login_outcome login_with_password(struct login *login, unsigned methods);
