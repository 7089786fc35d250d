#include "ssh/auth/credentials.h"

#include <libssh/libssh.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "base/secret.h"
#include "base/table.h"

struct read_secret {
    struct named_secret name;
    const char *text;
};

struct credentials {
    struct prompter prompter;
    pthread_mutex_t lock; /* for all that follows */
    struct arena *arena;
    const char *sudo_password;
    struct table cache, keys;
    struct read_secret *secrets;
    size_t secret_count;
};

struct credentials *credentials_new(struct prompter prompter)
{
    WITHIN(arena_new());
    struct credentials *credentials = NEW(struct credentials);
    *credentials =
        (struct credentials){prompter, PTHREAD_MUTEX_INITIALIZER, .arena = arena_current()};
    return credentials;
}

void credentials_free(struct credentials *credentials)
{
    if (!credentials)
        return;
    for (size_t at = 0; at < credentials->keys.count; at++)
        ssh_key_free(credentials->keys.items[at]);
    pthread_mutex_destroy(&credentials->lock);
    arena_free(credentials->arena);
}

void credentials_set_sudo_password(struct credentials *credentials, const char *password)
{
    secret_register(password);
    WITH_LOCK(&credentials->lock);
    WITHIN(credentials->arena);
    credentials->sudo_password = str_copy(password);
}

int credentials_secret(struct credentials *credentials, struct named_secret secret,
                       const char **text, struct error *err)
{
    *text = NULL;
    if (!secret.key)
        return 0;
    WITH_LOCK(&credentials->lock);
    WITHIN(credentials->arena);
    for (size_t at = 0; at < credentials->secret_count && !*text; at++)
        if (named_secret_equal(credentials->secrets[at].name, secret))
            *text = credentials->secrets[at].text;
    if (!*text && (*text = named_secret_read(secret, err)))
        APPEND(credentials->secrets, credentials->secret_count) =
            (struct read_secret){secret, *text};
    return *text ? 0 : -1;
}

int credentials_sudo_password(struct credentials *credentials, struct named_secret named,
                              const char **text, struct error *err)
{
    *text = credentials->sudo_password;
    if (!*text && credentials_secret(credentials, named, text, err))
        return -1;
    /* sudo would take the second line for another try, or hand it to the shell. */
    if (!*text || !strpbrk(*text, "\r\n"))
        return 0;
    error_set(err, ERROR_USAGE, "%s: the password has more than one line", str_or(named.key, "-K"));
    return fail_hint(err, "remove everything but the password");
}

int credentials_read(struct credentials *credentials, const struct ssh_settings *settings,
                     struct error *err)
{
    const char *text;
    struct named_secret for_ssh[] = {settings->key_text, settings->passphrase, settings->password};
    for (size_t at = 0; at < LENGTH(for_ssh) && !settings->is_local; at++)
        if (credentials_secret(credentials, for_ssh[at], &text, err))
            return -1;
    return credentials_sudo_password(credentials, settings->sudo_password, &text, err);
}

bool credentials_can_ask(const struct credentials *credentials)
{
    return credentials->prompter.ask && !interrupt_requested();
}

const char *credentials_ask(struct credentials *credentials, const char *question, bool is_secret)
{
    if (!credentials_can_ask(credentials))
        return NULL;
    const char *answer = credentials->prompter.ask(str_printable(question), is_secret,
                                                   credentials->prompter.context);
    /* Redacting a typo of one or two characters would garble all later output. */
    if (is_secret && answer && strlen(answer) > 2)
        secret_register(answer);
    return answer;
}

void credentials_cache_put(struct credentials *credentials, enum cache_kind kind,
                           const char *subject, const char *text)
{
    const char *key = str_format("%d %s", kind, subject);
    WITH_LOCK(&credentials->lock);
    WITHIN(credentials->arena);
    if (!str_equal(table_get(&credentials->cache, key), text))
        table_put(&credentials->cache, key, str_copy(text));
}

const char *credentials_cache_get(struct credentials *credentials, enum cache_kind kind,
                                  const char *subject)
{
    WITH_LOCK(&credentials->lock);
    return table_get(&credentials->cache, str_format("%d %s", kind, subject));
}

void credentials_keep_key(struct credentials *credentials, const char *name, ssh_key key)
{
    WITH_LOCK(&credentials->lock);
    WITHIN(credentials->arena);
    table_put(&credentials->keys, name, key);
}

ssh_key credentials_copy_key(struct credentials *credentials, const char *name)
{
    WITH_LOCK(&credentials->lock);
    ssh_key key = table_get(&credentials->keys, name);
    return key ? ssh_key_dup(key) : NULL;
}
