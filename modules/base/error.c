#include "base/error.h"

#include "base/secret.h"
#include "base/str.h"

enum {
    DETAIL_LINES = 15
};

/* Redacts before truncating: half of a secret would no longer be recognised. */
static void store(char *field, size_t size, const char *text)
{
    snprintf(field, size, "%s", secret_redact(text));
}

int error_set(struct error *err, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = str_vformat(format, arguments);
    va_end(arguments);

    *err = (struct error){.code = code};
    store(err->message, sizeof(err->message), message);
    return -1;
}

int error_set_hint(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    store(err->hint, sizeof(err->hint), str_vformat(format, arguments));
    va_end(arguments);
    return -1;
}

void error_set_detail(struct error *err, const char *output)
{
    const char *tail = str_last_lines(secret_redact(str_or(output, "")), DETAIL_LINES);
    size_t length = strlen(tail), room = sizeof(err->detail) - 1;
    store(err->detail, sizeof(err->detail), length > room ? tail + length - room : tail);
}

void error_set_check(struct error *err, const char *name)
{
    snprintf(err->check, sizeof(err->check), "%s", name);
}

void error_prefix(struct error *err, const char *prefix)
{
    store(err->message, sizeof(err->message), str_format("%s: %s", prefix, err->message));
}

const char *error_code_name(enum error_code code)
{
    static const char *const names[] = {
        [ERROR_NONE] = "none",
        [ERROR_USAGE] = "usage",
        [ERROR_INVENTORY] = "inventory",
        [ERROR_LOCAL_FILE] = "local-file",
        [ERROR_INVALID_FILE] = "invalid-file",
        [ERROR_UNREACHABLE] = "unreachable",
        [ERROR_HOST_KEY] = "host-key",
        [ERROR_AUTHENTICATION] = "authentication",
        [ERROR_SUDO] = "sudo",
        [ERROR_UNSUPPORTED] = "unsupported",
        [ERROR_IDENTITY] = "identity",
        [ERROR_CONSENT] = "consent",
        [ERROR_COMMAND] = "command",
        [ERROR_DOWNLOAD] = "download",
        [ERROR_API] = "api",
        [ERROR_CONFLICT] = "conflict",
        [ERROR_CHECK] = "check",
        [ERROR_BUSY] = "busy",
        [ERROR_LOCKED] = "locked",
        [ERROR_TIMEOUT] = "timeout",
        [ERROR_INTERRUPTED] = "interrupted",
        [ERROR_CLOUD] = "cloud",
    };
    return names[code];
}

const char *error_text(const struct error *err)
{
    struct strbuf text = {0};
    strbuf_addf(&text, "error: %s\n", err->message);
    struct strlist lines = str_lines(err->detail);
    STRLIST_EACH(line, lines)
        strbuf_addf(&text, "  | %s\n", line);
    if (*err->hint)
        strbuf_addf(&text, "  hint: %s\n", err->hint);
    return str_printable(secret_redact(text.data));
}
