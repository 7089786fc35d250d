/* Which keys a login tries, in which order, and how an encrypted one is decrypted. */
#include <sys/stat.h>

#include "base/crypto.h"
#include "base/file.h"
#include "base/parallel.h"
#include "ssh/auth/login.h"
#include "ssh/public_key.h"
#include "ssh/remote.h"

enum {
    PASSPHRASE_TRIES = 3
};

struct search {
    struct login *login;
    struct agent_keys agent;
    struct strlist certificates; /* files */
    struct strlist seen;
    struct identity **identities;
    size_t count;
};

/* Without this callback, OpenSSL would ask on the terminal. */
static int refuse_passphrase(const char *prompt, char *buffer, size_t size, int echo, int verify,
                             void *was_asked)
{
    (void)prompt, (void)buffer, (void)size, (void)echo, (void)verify;
    *(bool *)was_asked = true;
    return -1;
}

static ssh_key import(const char *text, const char *passphrase, bool *is_encrypted)
{
    ssh_key key = NULL;
    ssh_pki_import_privkey_base64(text, passphrase, refuse_passphrase, is_encrypted, &key);
    return key;
}

static struct bytes public_key_in_file(const char *path)
{
    return public_key_in_text(file_read(path, NULL, &(struct error){0}));
}

static struct bytes find_in_agent(struct agent_keys agent, struct bytes key)
{
    for (size_t at = 0; at < agent.count; at++)
        if (bytes_equal(public_key_plain(agent.items[at].blob), key))
            return agent.items[at].blob;
    return (struct bytes){0};
}

static bool is_new(struct search *search, struct bytes key)
{
    for (size_t at = 0; at < search->count; at++)
        if (bytes_equal(search->identities[at]->public_key, key))
            return false;
    return true;
}

/* `text` may be a private key, a public one that names a key of the agent, or NULL. */
static bool add_identity(struct search *search, const char *name, const char *text,
                         struct bytes published)
{
    struct identity *identity = NEW(struct identity);
    identity->name = name;
    struct bytes stated = public_key_plain(public_key_in_text(text));
    bool is_on_a_token = str_starts(public_key_type(stated), "sk-");
    ssh_key key = text && !is_on_a_token ? import(text, NULL, &identity->is_encrypted) : NULL;
    identity->text = key || identity->is_encrypted ? text : NULL;
    identity->public_key = key ? public_key_of(key) : stated.length ? stated : published;
    ssh_key_free(key);
    identity->in_agent = find_in_agent(search->agent, identity->public_key);

    if (is_on_a_token && !identity->in_agent.length) {
        login_note_problem(search->login, str_format("%s is on a security key", name),
                           str_format("load it into ssh-agent: `ssh-add %s`", shell_quote(name)));
    } else if (!identity->text && !identity->in_agent.length) {
        return false;
    } else if (is_new(search, identity->public_key)) {
        APPEND(search->identities, search->count) = identity;
    }
    return true;
}

static void note_no_private_key(struct login *login, const char *name)
{
    login_note_problem(login, str_format("%s is not a private key", name),
                       "use the private key's file, in OpenSSH or PEM format");
}

/* A pipe is read only once. A regular file is read again, since it may have been renewed. */
static const char *read_key_file(struct credentials *credentials, const char *path,
                                 struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct stat status;
    if (stat(path, &status) || !S_ISFIFO(status.st_mode))
        return file_read(path, NULL, err);
    WITH_LOCK(&lock);
    const char *text = credentials_cache_get(credentials, KEY_FILE_TEXT, path);
    if (!text && (text = file_read(path, NULL, err)))
        credentials_cache_put(credentials, KEY_FILE_TEXT, path, text);
    return text;
}

static void add_file(struct search *search, const char *path, bool is_expected)
{
    if (strlist_has(search->seen, path))
        return;
    strlist_add(&search->seen, path);
    strlist_add(&search->certificates, str_format("%s-cert.pub", path));
    struct error unreadable = {0};
    const char *text = read_key_file(search->login->credentials, path, &unreadable);
    if (add_identity(search, path, text, public_key_in_file(str_format("%s.pub", path))))
        return;
    if (text)
        note_no_private_key(search->login, path);
    else if (is_expected || file_exists(path))
        login_note_problem(search->login, str_copy(unreadable.message),
                           "set `ssh.key` to a private key that you can read");
}

static void add_files(struct search *search)
{
    const struct route *route = search->login->route;
    STRLIST_EACH(path, route->identities)
        add_file(search, path, route->identities_are_named);
}

static void add_agent_keys(struct search *search)
{
    for (size_t at = 0; at < search->agent.count; at++) {
        struct agent_key listed = search->agent.items[at];
        struct identity *identity = NEW(struct identity);
        *identity = (struct identity){
            .name = str_format("the agent's %s", str_or(listed.comment, "key")),
            .public_key = public_key_plain(listed.blob),
            .in_agent = listed.blob,
        };
        if (is_new(search, identity->public_key))
            APPEND(search->identities, search->count) = identity;
    }
}

static void add_certificate(struct login *login, const struct identity *identity, struct bytes blob)
{
    struct certificate certificate;
    if (!certificate_parse(blob, &certificate) ||
        !bytes_equal(certificate.key, identity->public_key))
        return;
    for (size_t at = 0; at < login->auth_key_count; at++)
        if (bytes_equal(login->auth_keys[at].certificate, blob))
            return;
    bool has_expired = certificate.valid_before <= (uint64_t)time(NULL);
    APPEND(login->auth_keys, login->auth_key_count) = (struct auth_key){
        identity, blob,
        str_format("the %scertificate of %s", has_expired ? "expired " : "", identity->name)};
}

static void add_auth_keys(const struct search *search, const struct identity *identity)
{
    struct login *login = search->login;
    STRLIST_EACH(path, search->certificates)
        add_certificate(login, identity, public_key_in_file(path));
    for (size_t at = 0; at < search->agent.count; at++)
        add_certificate(login, identity, search->agent.items[at].blob);
    APPEND(login->auth_keys, login->auth_key_count) =
        (struct auth_key){.identity = identity, .name = identity->name};
}

/* Named keys go first, since a full agent can use up MaxAuthTries, and those that ask go last. */
int login_list_keys(struct login *login)
{
    const struct route *route = login->route;
    struct search search = {.login = login, .agent = agent_list(route->agent)};
    STRLIST_EACH(path, route->certificates)
        strlist_add(&search.certificates, path);

    const char *text;
    if (credentials_secret(login->credentials, route->key_text, &text, login->err))
        return -1;
    const char *name = str_format("the key in $%s", str_or(route->key_text.variable, "key_env"));
    if (text && !add_identity(&search, name, text, (struct bytes){0}))
        note_no_private_key(login, name);
    if (route->key)
        add_file(&search, route->key, true);
    size_t from_inventory = search.count;
    if (route->identities_are_named)
        add_files(&search);
    if (!route->identities_only)
        add_agent_keys(&search);
    add_files(&search);

    for (int late = 0; late < 2; late++)
        for (size_t at = 0; at < search.count; at++) {
            const struct identity *identity = search.identities[at];
            bool would_ask = identity->is_encrypted && !identity->in_agent.length &&
                             !route->passphrase.key && at >= from_inventory;
            if (would_ask == late)
                add_auth_keys(&search, identity);
        }
    return 0;
}

static ssh_key unlock(struct login *login, const struct identity *identity, const char *named)
{
    struct credentials *credentials = login->credentials;
    bool ignored;
    ssh_key key = named ? import(identity->text, named, &ignored) : NULL;
    for (int tries = 0; !key && tries < PASSPHRASE_TRIES && login_can_ask(login) &&
                        !credentials_cache_get(credentials, KEY_NOT_DECRYPTED, identity->name);
         tries++) {
        const char *question =
            str_format("%sPassphrase for %s: ", tries ? "Wrong passphrase. " : "", identity->name);
        const char *typed = credentials_ask(credentials, question, true);
        key = str_empty(typed) ? NULL : import(identity->text, typed, &ignored);
        if (!key && (str_empty(typed) || tries + 1 == PASSPHRASE_TRIES))
            credentials_cache_put(credentials, KEY_NOT_DECRYPTED, identity->name, "");
    }
    return key;
}

ssh_key identity_private_key(struct login *login, const struct identity *identity)
{
    struct credentials *credentials = login->credentials;
    bool ignored;
    if (!identity->is_encrypted)
        return import(identity->text, NULL, &ignored);
    const char *id = sha256_hex(identity->text), *named;
    ssh_key key = credentials_copy_key(credentials, id);
    if (key)
        return key;

    struct error problem;
    if (credentials_secret(credentials, login->route->passphrase, &named, &problem))
        login_note_problem(login, str_copy(problem.message), str_copy(problem.hint));
    prompt_begin();
    key = credentials_copy_key(credentials, id);
    if (!key && (key = unlock(login, identity, named)))
        credentials_keep_key(credentials, id, ssh_key_dup(key));
    prompt_end();

    if (!key && named)
        login_note_problem(
            login,
            str_format("%s does not decrypt %s", login->route->passphrase.key, identity->name),
            "correct the passphrase, or load the key into ssh-agent with `ssh-add`");
    else if (!key)
        login_note_problem(login, str_format("%s is encrypted", identity->name),
                           "load it into ssh-agent with `ssh-add`, set `ssh.passphrase_env`, or "
                           "run gkube on a terminal to type the passphrase");
    return key;
}

static void add_public_key(struct strlist *lines, const char *text, const char *path)
{
    bool is_encrypted;
    ssh_key key = text ? import(text, NULL, &is_encrypted) : NULL;
    struct bytes blob = key ? public_key_of(key) : public_key_in_text(text);
    ssh_key_free(key);
    if (!blob.length && path)
        blob = public_key_in_file(str_format("%s.pub", path));
    if (blob.length)
        strlist_add(lines, str_format("%s %s", public_key_type(blob),
                                      base64_encode(blob.data, blob.length)));
}

struct strlist remote_public_keys(const struct host *host)
{
    const struct route *route = route_for_host(host);
    struct strlist lines = {0}, paths = route->identities;
    struct error ignored = {0};
    if (route->key_text.key) {
        add_public_key(&lines, named_secret_read(route->key_text, &ignored), NULL);
        return lines;
    }
    if (route->key) {
        paths = (struct strlist){0};
        strlist_add(&paths, route->key);
    }
    STRLIST_EACH(path, paths) {
        /* A pipe can be read only once, and the login needs it. */
        struct stat status;
        bool is_regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
        add_public_key(&lines, is_regular ? file_read(path, NULL, &ignored) : NULL, path);
    }
    return lines;
}
