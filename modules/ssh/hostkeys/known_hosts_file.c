#include "ssh/hostkeys/known_hosts_file.h"

#include <fcntl.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/file.h"
#include "ssh/config/config.h"
#include "ssh/public_key.h"

/* "|1|SALT|HMAC" */
static const char *hashed_name(const char *name, struct bytes salt)
{
    unsigned char digest[SHA_DIGEST_LENGTH];
    if (!salt.length || !HMAC(EVP_sha1(), salt.data, (int)salt.length, (const unsigned char *)name,
                              strlen(name), digest, NULL))
        return NULL;
    return str_format("|1|%s|%s", base64_encode(salt.data, salt.length),
                      base64_encode(digest, sizeof(digest)));
}

static bool names_match(const char *names, const char *name)
{
    if (*names != '|')
        return patterns_match(str_split(str_lower(names), ','), name);
    struct strlist parts = str_split(names, '|');
    return parts.count == 4 &&
           str_equal(hashed_name(name, bytes_from_base64(parts.items[2])), names);
}

void entries_collect(struct entries *entries, const char *text, const char *file, const char *name)
{
    struct strlist lines = str_lines(text);
    STRLIST_EACH(line, lines) {
        struct strlist words = str_words(line);
        if (words.count < 3 || *words.items[0] == '#')
            continue;
        enum entry_kind kind = str_equal(words.items[0], "@revoked")          ? ENTRY_REVOKED
                               : str_equal(words.items[0], "@cert-authority") ? ENTRY_CA
                                                                              : ENTRY_KEY;
        size_t first = kind != ENTRY_KEY;
        if (words.count < first + 3 ||
            (kind != ENTRY_REVOKED && !names_match(words.items[first], name)))
            continue;
        struct bytes key = bytes_from_base64(words.items[first + 2]);
        APPEND(entries->items, entries->count) = (struct entry){kind, key, file, line_at + 1};
    }
}

void entries_collect_revoked(struct entries *entries, const char *text, const char *file)
{
    struct strlist lines = str_lines(text);
    STRLIST_EACH(line, lines) {
        struct bytes key = public_key_plain(public_key_in_text(line));
        if (key.length)
            APPEND(entries->items, entries->count) =
                (struct entry){ENTRY_REVOKED, key, file, line_at + 1};
    }
}

const struct entry *entries_find(struct entries entries, enum entry_kind kind, struct bytes key)
{
    for (size_t at = 0; at < entries.count; at++)
        if (entries.items[at].kind == kind && bytes_equal(entries.items[at].key, key))
            return &entries.items[at];
    return NULL;
}

const char *entry_line(const char *name, bool hashed, struct bytes key)
{
    if (hashed)
        name = str_or(hashed_name(name, bytes_of(random_text(SHA_DIGEST_LENGTH))), name);
    return str_format("%s %s %s\n", name, public_key_type(key),
                      base64_encode(key.data, key.length));
}

bool entry_append(const char *file, const char *line)
{
    struct error ignored;
    if (!file || directory_create(path_directory(file), &ignored))
        return false;
    int descriptor = open(file, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return false;
    off_t size = lseek(descriptor, 0, SEEK_END);
    char last;
    if (size > 0 && pread(descriptor, &last, 1, size - 1) == 1 && last != '\n')
        line = str_format("\n%s", line);
    bool written = write(descriptor, line, strlen(line)) == (ssize_t)strlen(line);
    return close(descriptor) == 0 && written;
}
