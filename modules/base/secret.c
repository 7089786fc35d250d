#include "base/secret.h"

#include <ctype.h>

#include "base/parallel.h"
#include "base/str.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct arena *storage;
static struct strlist secrets;

/* A secret that holds a shorter one must be hidden first, or the rest of it would show. */
static int longest_first(const void *a, const void *b)
{
    size_t left = strlen(*(const char *const *)a), right = strlen(*(const char *const *)b);
    return (left < right) - (left > right);
}

void secret_register(const char *secret)
{
    WITH_LOCK(&lock);
    if (str_empty(secret) || strlist_has(secrets, secret))
        return;
    if (!storage)
        storage = arena_new();
    WITHIN(storage);
    strlist_add(&secrets, str_copy(secret));
    qsort(secrets.items, secrets.count, sizeof(*secrets.items), longest_first);
}

const char *secret_redact(const char *text)
{
    WITH_LOCK(&lock);
    STRLIST_EACH(secret, secrets)
        text = str_replace(text, secret, "[secret]");
    return text;
}

/* Where "user:password@" begins, with or without a scheme before it. */
static const char *userinfo_start(const char *line)
{
    const char *at = strchr(line, '@'), *scheme = strstr(line, "://"), *start = at;
    if (scheme && at > scheme)
        return scheme + strlen("://");
    while (start && start > line && !strchr(" \t\"'=", start[-1]))
        start--;
    return at && memchr(start, ':', (size_t)(at - start)) ? start : NULL;
}

/* A Go program's log names a source file, and has prose, before its values. */
static const char *value_after(const char *line, const char *mark)
{
    if (!str_contains(line, ".go:"))
        return strpbrk(mark, "=:");
    while (isalnum((unsigned char)*mark) || *mark == '_' || *mark == '-')
        mark++;
    mark += strspn(mark, "\\\"' ");
    return *mark == '=' || *mark == ':' ? mark : NULL;
}

/* As in the kubelet's "cacheAuthorizedTTL: 5m0s". */
static bool is_ttl(const char *line, const char *value)
{
    return str_ends(str_copy_bytes(line, (size_t)(value - line)), "TTL") &&
           !value[1 + strspn(value + 1, " \"0123456789hms")];
}

/* Files that others own hold registry passwords and proxy logins, which a diff's context shows. */
static const char *masked(const char *line)
{
    static const char *const marks[] = {"pass", "token", "secret", "auth", "credential"};
    const char *lower = str_lower(line), *first = userinfo_start(line);
    for (size_t i = 0; i < LENGTH(marks); i++)
        for (const char *mark = lower; (mark = strstr(mark, marks[i])); mark++) {
            const char *value = value_after(line, line + (mark - lower));
            if (value && value[1 + strspn(value + 1, " \t\r")] && !is_ttl(line, value) &&
                (!first || value < first))
                first = value + 1;
            if (value)
                break;
        }
    return first ? str_format("%.*s[secret]", (int)(first - line), line) : line;
}

/* A JSON Web Token, or kubeadm's six and sixteen characters. */
static bool begins_token(const char *text)
{
    const char *alphabet = "abcdefghijklmnopqrstuvwxyz0123456789";
    return str_starts(text, "eyJ") ||
           (strspn(text, alphabet) == 6 && text[6] == '.' && strspn(text + 7, alphabet) == 16);
}

static const char *without_token(const char *line)
{
    for (const char *at = line; *at; at++)
        if ((at == line || !isalnum((unsigned char)at[-1])) && begins_token(at))
            return str_format("%.*s[secret]", (int)(at - line), line);
    return line;
}

const char *secret_mask(const char *text)
{
    struct strbuf clean = {0};
    struct strlist lines = str_lines(secret_redact(text));
    bool in_key = false;
    STRLIST_EACH(line, lines) {
        bool is_edge = str_contains(line, "PRIVATE KEY-----");
        if (is_edge)
            in_key = !str_contains(line, "-----END");
        strbuf_addf(&clean, "%s\n", in_key || is_edge ? "[secret]" : without_token(masked(line)));
    }
    return strbuf_text(&clean);
}
