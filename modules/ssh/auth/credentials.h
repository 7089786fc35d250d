/* A run's secrets: each is read, typed or unlocked once, whatever the number of logins. */
#pragma once

#include "inventory/ssh_settings.h"

struct prompter {
    /* What the operator types, or NULL. Called on any thread, one call at a time. */
    const char *(*ask)(const char *question, bool is_secret, void *context);
    void *context;
};

/* Safe on any thread. `prompter.ask` is NULL when nobody can be asked. */
struct credentials;
struct credentials *credentials_new(struct prompter prompter);
void credentials_free(struct credentials *credentials); /* accepts NULL */

/* For every host, in place of the inventory's. */
void credentials_set_sudo_password(struct credentials *credentials, const char *password);
/* Reads the secrets that a host names, so that a missing one is an ERROR_USAGE from the start. */
int credentials_read(struct credentials *credentials, const struct ssh_settings *settings,
                     struct error *err);

/* The rest is for this module. */

/* `*text` is NULL for a secret that is left out. */
int credentials_secret(struct credentials *credentials, struct named_secret secret,
                       const char **text, struct error *err);
int credentials_sudo_password(struct credentials *credentials, struct named_secret named,
                              const char **text, struct error *err);

bool credentials_can_ask(const struct credentials *credentials);
/* Between prompt_begin() and prompt_end(). A secret answer is redacted from then on. */
const char *credentials_ask(struct credentials *credentials, const char *question, bool is_secret);

/* What one login has learnt about a key file or an account, cached for the others. */
enum cache_kind {
    KEY_FILE_TEXT,
    KEY_NOT_DECRYPTED,
    PASSWORD_THAT_WORKS,
    PASSWORD_REFUSED,
    PASSWORD_OF_USER,
    PASSWORD_NOT_GIVEN,
    SUDO_PASSWORD_REFUSED,
    SUDO_WANTS_TERMINAL,
};
void credentials_cache_put(struct credentials *credentials, enum cache_kind kind,
                           const char *subject, const char *text);
const char *credentials_cache_get(struct credentials *credentials, enum cache_kind kind,
                                  const char *subject);

struct ssh_key_struct;
/* Takes the key over. */
void credentials_keep_key(struct credentials *credentials, const char *name,
                          struct ssh_key_struct *key);
/* A copy for the caller to free, or NULL. */
struct ssh_key_struct *credentials_copy_key(struct credentials *credentials, const char *name);
