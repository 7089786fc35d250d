#include "ssh/config/tokens.h"

#include <openssl/sha.h>
#include <pthread.h>
#include <pwd.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/file.h"
#include "inventory/names.h"

static char user_name[256];

static void find_user_name(void)
{
    struct passwd account, *found = NULL;
    char buffer[4096];
    getpwuid_r(getuid(), &account, buffer, sizeof(buffer), &found);
    snprintf(user_name, sizeof(user_name), "%s",
             found ? found->pw_name : str_or(getenv("USER"), "root"));
}

const char *local_user_name(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_user_name);
    return user_name;
}

static const char *local_host_name(void)
{
    char name[256] = "";
    gethostname(name, sizeof(name) - 1);
    return str_copy(name);
}

static const char *connection_hash(const struct tokens *tokens)
{
    const char *text = tokens_expand("%l%h%p%r", tokens);
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)text, strlen(text), digest);
    return hex_encode(digest, sizeof(digest));
}

static const char *token_value(char token, const struct tokens *tokens)
{
    switch (token) {
    case '%':
        return "%";
    case 'C':
        return connection_hash(tokens);
    case 'd':
        return path_home();
    case 'h':
        return tokens->hostname;
    case 'i':
        return str_format("%lu", (unsigned long)getuid());
    case 'k':
        return str_or(tokens->key_alias, tokens->alias);
    case 'L':
        return str_split(local_host_name(), '.').items[0];
    case 'l':
        return local_host_name();
    case 'n':
        return tokens->alias;
    case 'p':
        return str_format("%d", tokens->port);
    case 'r':
        return tokens->user;
    case 'u':
        return local_user_name();
    default:
        return NULL;
    }
}

enum use {
    AS_TEXT,
    AS_PATH,
    AS_COMMAND
};

/* A token may stand inside the command's own quotes, so no quoting of ours could make it safe. */
static bool is_shell_safe(const char *name)
{
    return made_of(name, ALPHANUMERIC "._-:@%+/") && *name != '-';
}

static const char *expand(const char *text, const struct tokens *tokens, enum use use)
{
    struct strbuf expanded = {0};
    for (; *text; text++) {
        const char *value = *text == '%' ? token_value(text[1], tokens) : NULL;
        size_t variable =
            use == AS_PATH && str_starts(text, "${") ? strspn(text + 2, ALPHANUMERIC "_") : 0;
        if (value) {
            text++;
            if (use == AS_COMMAND && strchr("hknr", *text) && !is_shell_safe(value))
                return NULL;
            strbuf_add(&expanded, value);
        } else if (variable && text[variable + 2] == '}') {
            strbuf_add(&expanded, str_or(getenv(str_copy_bytes(text + 2, variable)), ""));
            text += variable + 2;
        } else {
            strbuf_add_bytes(&expanded, text, 1);
        }
        /* No system takes a path or a command of this size, and tokens must not multiply it. */
        if (expanded.length > FILE_SIZE_LIMIT / 64)
            break;
    }
    return strbuf_text(&expanded);
}

const char *tokens_expand(const char *text, const struct tokens *tokens)
{
    return expand(text, tokens, AS_TEXT);
}

const char *tokens_expand_path(const char *text, const struct tokens *tokens)
{
    return path_resolve(expand(text, tokens, AS_PATH), ".");
}

const char *tokens_expand_command(const char *text, const struct tokens *tokens)
{
    return expand(text, tokens, AS_COMMAND);
}
