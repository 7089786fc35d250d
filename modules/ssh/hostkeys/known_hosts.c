/*
 * Logins read the files side by side, since hashed entries are slow to search. A new key is checked
 * again and appended under the exclusive lock, so two logins to one new host record it once, and
 * the second is checked against the first.
 */
#include "ssh/hostkeys/known_hosts.h"

#include "base/file.h"
#include "ssh/hostkeys/known_hosts_file.h"
#include "ssh/public_key.h"

struct known_hosts {
    pthread_rwlock_t lock;
    struct arena *arena;
    struct strbuf unsaved; /* the lines that could not be written to a file */
};

struct known_hosts *known_hosts_new(void)
{
    WITHIN(arena_new());
    struct known_hosts *known = NEW(struct known_hosts);
    known->arena = arena_current();
    pthread_rwlock_init(&known->lock, NULL);
    return known;
}

void known_hosts_free(struct known_hosts *known)
{
    pthread_rwlock_destroy(&known->lock);
    arena_free(known->arena);
}

static const char *read_text(const char *file, struct error *err)
{
    size_t length;
    char *text = file_read(file, &length, err);
    if (!text) {
        err->code = ERROR_HOST_KEY;
        error_set_hint(err, "host keys are checked against this file; make it readable");
        return NULL;
    }
    /* A crash can leave zero bytes in a file, and they must not hide the lines below. */
    for (size_t at = 0; at < length; at++)
        if (!text[at])
            text[at] = ' ';
    return text;
}

static int read_revoked(const char *file, struct entries *entries, struct error *err)
{
    const char *text = read_text(file, err);
    if (!text)
        return -1;
    if (str_starts(text, "SSHKRL\n")) {
        error_set(err, ERROR_HOST_KEY, "%s is a binary revocation list, which gkube cannot read",
                  file);
        return fail_hint(err, "point RevokedHostKeys at a text file with one public key a line");
    }
    entries_collect_revoked(entries, text, file);
    return 0;
}

static int read_entries(const struct known_hosts *known, const struct route *route,
                        const char *name, struct entries *entries, struct error *err)
{
    STRLIST_EACH(file, route->known_hosts) {
        const char *text = file_exists(file) ? read_text(file, err) : "";
        if (!text)
            return -1;
        entries_collect(entries, text, file, name);
    }
    entries_collect(entries, strbuf_text(&known->unsaved), NULL, name);
    return route->revoked_keys ? read_revoked(route->revoked_keys, entries, err) : 0;
}

/* Of that kind and, unless `type` is NULL, of that type. */
static const struct entry *first_of(struct entries entries, enum entry_kind kind, const char *type)
{
    for (size_t at = 0; at < entries.count; at++)
        if (entries.items[at].kind == kind &&
            (!type || str_equal(public_key_type(entries.items[at].key), type)))
            return &entries.items[at];
    return NULL;
}

/* As in ssh, a host without an entry for its port falls back to the entry without a port. */
static struct entries entries_without_port(const struct known_hosts *known,
                                           const struct route *route, struct entries own)
{
    struct entries entries = {0};
    if (!str_equal(route->bare_name, route->known_hosts_name) && !first_of(own, ENTRY_KEY, NULL))
        read_entries(known, route, route->bare_name, &entries, &(struct error){0});
    return entries;
}

const char *known_hosts_algorithms(struct known_hosts *known, const struct route *route,
                                   struct strlist skipped)
{
    struct entries entries = {0};
    struct error ignored;
    pthread_rwlock_rdlock(&known->lock);
    read_entries(known, route, route->known_hosts_name, &entries, &ignored);
    struct entries fallback = entries_without_port(known, route, entries);
    pthread_rwlock_unlock(&known->lock);
    entries = fallback.count ? fallback : entries;

    struct strlist recorded = {0}, others = {0};
    STRLIST_EACH(algorithm, route->host_key_algorithms) {
        const char *type = str_starts(algorithm, "rsa-") ? "ssh-rsa" : algorithm;
        if (!strlist_has(skipped, type))
            strlist_add(first_of(entries, ENTRY_KEY, type) ? &recorded : &others, algorithm);
    }
    STRLIST_EACH(algorithm, others)
        strlist_add(&recorded, algorithm);
    return strlist_join(recorded, ",");
}

static void record(struct known_hosts *known, const struct route *route, struct bytes key)
{
    const char *line = entry_line(route->known_hosts_name, route->records_hashed, key);
    if (entry_append(route->record_in, line))
        return;
    WITHIN(known->arena);
    strbuf_add(&known->unsaved, line);
}

static const char *entry_place(const struct entry *entry)
{
    return entry->file ? str_format("%s:%zu", entry->file, entry->line) : "this run's first login";
}

static const char *key_text(struct bytes key)
{
    return str_format("%s %s", public_key_type(key), public_key_fingerprint(key));
}

static int refuse_revoked(const struct route *route, struct bytes key, const struct entry *entry,
                          struct error *err)
{
    error_set(err, ERROR_HOST_KEY, "the host key of %s (%s) is revoked by %s",
              route->known_hosts_name, key_text(key), entry_place(entry));
    return fail_hint(err, "give the host a new key; a revoked one is never accepted");
}

static int refuse_changed(const struct route *route, struct bytes key, const struct entry *entry,
                          struct error *err)
{
    error_set(err, ERROR_HOST_KEY, "the host key of %s has changed: it offers %s, but %s has %s",
              route->known_hosts_name, key_text(key), entry_place(entry), key_text(entry->key));
    if (!entry->file)
        return fail_hint(err, "someone may be intercepting the connection");
    return fail_hint(err,
                     "someone may be intercepting the connection; if the host was reinstalled, "
                     "run `ssh-keygen -R %s -f %s`",
                     shell_quote(route->known_hosts_name), shell_quote(entry->file));
}

static int refuse_unknown(const struct route *route, struct bytes key, bool has_ca,
                          struct error *err)
{
    error_set(err, ERROR_HOST_KEY, "the host key of %s (%s) is not in %s", route->known_hosts_name,
              key_text(key), str_or(route->record_in, "any known_hosts file"));
    if (has_ca)
        return fail_hint(err, "gkube cannot check host certificates (@cert-authority): pin the "
                              "key in `ssh.fingerprint`, or add it to known_hosts");
    return fail_hint(
        err, "host key checking is strict: verify the fingerprint, then log in once with ssh "
             "or pin it in `ssh.fingerprint`; or set `host_keys: accept-new`");
}

static int refuse_unpinned(const struct route *route, struct bytes key, struct error *err)
{
    error_set(err, ERROR_HOST_KEY, "the host key of %s (%s) does not match `ssh.fingerprint`",
              route->known_hosts_name, key_text(key));
    return fail_hint(err, "someone may be intercepting the connection; if the host was "
                          "reinstalled, correct the fingerprint in the inventory");
}

bool known_hosts_misses_pin(const struct route *route, struct bytes key)
{
    return route->fingerprints.count &&
           !strlist_has(route->fingerprints, public_key_fingerprint(key));
}

static int check_key(struct known_hosts *known, const struct route *route, struct bytes key,
                     bool *is_new, struct error *err)
{
    struct entries entries = {0};
    if (read_entries(known, route, route->known_hosts_name, &entries, err))
        return -1;
    const struct entry *entry = entries_find(entries, ENTRY_REVOKED, key);
    if (entry)
        return refuse_revoked(route, key, entry, err);
    if (route->fingerprints.count)
        return known_hosts_misses_pin(route, key) ? refuse_unpinned(route, key, err) : 0;

    struct entries fallback = entries_without_port(known, route, entries);
    if (entries_find(entries, ENTRY_KEY, key) || entries_find(fallback, ENTRY_KEY, key))
        return 0;
    if ((entry = first_of(entries, ENTRY_KEY, public_key_type(key))) ||
        (entry = first_of(entries, ENTRY_KEY, NULL)))
        return refuse_changed(route, key, entry, err);
    if (route->host_keys == HOST_KEYS_STRICT)
        return refuse_unknown(
            route, key, first_of(entries, ENTRY_CA, NULL) || first_of(fallback, ENTRY_CA, NULL),
            err);
    *is_new = true;
    return 0;
}

int known_hosts_check(struct known_hosts *known, const struct route *route, struct bytes key,
                      const char **recorded, struct error *err)
{
    *recorded = NULL;
    bool is_new = false;
    pthread_rwlock_rdlock(&known->lock);
    int result = check_key(known, route, key, &is_new, err);
    pthread_rwlock_unlock(&known->lock);
    if (!is_new)
        return result;

    is_new = false;
    pthread_rwlock_wrlock(&known->lock);
    result = check_key(known, route, key, &is_new, err);
    if (is_new) {
        record(known, route, key);
        *recorded = public_key_fingerprint(key);
    }
    pthread_rwlock_unlock(&known->lock);
    return result;
}
