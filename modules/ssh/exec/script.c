#include "ssh/exec/script.h"

/* The end marker is followed by the status in three digits. */
enum {
    STATUS_DIGITS = 3
};

#define FIXED_ENVIRONMENT                                                 \
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n" \
    "LC_ALL=C; export LC_ALL PATH; unset LANGUAGE; umask 022; cd /\n"

/* The end of the input is only a lost connection, which leaves the script to finish. */
#define START_WATCHER "exec 4<&0; { read -r _ && kill 0; } <&4 >/dev/null 2>&1 & exec 4<&-\n"
#define END_WATCHER "kill $! 2>/dev/null\n"

static const char *on_two_streams(const char *run, const char *marker, const char *afterwards)
{
    return str_format("printf %s; printf %s >&2\n"
                      "%s\n"
                      "set -- $?\n"
                      "%sprintf %s%%03d \"$1\"; printf %s%%03d \"$1\" >&2",
                      marker, marker, run, afterwards, marker, marker);
}

/* sed ends at the marker, not at the end of the pipe, which a child in the background may hold. */
static const char *on_one_stream(const char *run, const char *marker, const char *afterwards,
                                 size_t limit)
{
    return str_format("printf %s\n"
                      "{ set -- \"$({ %s 2>&1 >&3 3>&-; printf '%s%%03d\\n' $?; } |\n"
                      "    sed /%s/q | head -c %zu)\"; } 3>&1\n"
                      "%sprintf %s000%s%%s \"$1\"",
                      marker, run, marker, marker, limit + 1, afterwards, marker, marker);
}

/*
 * A shell runs nothing of a { } group until it has read the closing brace. So a script that was
 * cut short does not start, and no child can eat the rest of it. Inside eval, the script's own
 * syntax errors stay its own. The status travels with the end marker because a child left in the
 * background may keep the channel open.
 */
const char *script_wrap(const char *script, struct wrapping wrapping)
{
    const char *run =
        str_format("(eval %s)%s", shell_quote(script), wrapping.takes_input ? "" : " </dev/null");
    const char *afterwards = wrapping.can_be_stopped ? END_WATCHER : "";
    return str_format("{ %s%s%s; exit\n}\n", wrapping.keeps_environment ? "" : FIXED_ENVIRONMENT,
                      wrapping.can_be_stopped ? START_WATCHER : "",
                      wrapping.errors_limit
                          ? on_one_stream(run, wrapping.marker, afterwards, wrapping.errors_limit)
                          : on_two_streams(run, wrapping.marker, afterwards));
}

static const char *find(const struct strbuf *buffer, size_t from, const char *marker)
{
    return memmem(buffer->data + from, buffer->length - from, marker, strlen(marker));
}

size_t capture_add(struct capture *capture, const char *marker, const char *bytes, size_t length)
{
    if (capture->has_ended || !length)
        return length;
    /* A marker may straddle two reads. */
    struct strbuf *received = &capture->received;
    size_t from = received->length - MIN(received->length, strlen(marker) + STATUS_DIGITS);
    strbuf_add_bytes(received, bytes, length);

    if (!capture->has_begun) {
        const char *begin = find(received, from, marker);
        if (!begin)
            return 0;
        capture->has_begun = true;
        capture->begin = (size_t)(begin - received->data) + strlen(marker);
    }
    const char *end = find(received, MAX(from, capture->begin), marker);
    if (!end || (size_t)(received->data + received->length - end) < strlen(marker) + STATUS_DIGITS)
        return 0;
    capture->has_ended = true;
    capture->end = (size_t)(end - received->data);
    /* A child in the background can write between the marker and its status: that is no success. */
    const char *digits = str_copy_bytes(end + strlen(marker), STATUS_DIGITS);
    capture->status =
        strspn(digits, "0123456789") == STATUS_DIGITS ? (int)strtol(digits, NULL, 10) : 255;
    return received->length - capture->end - strlen(marker) - STATUS_DIGITS;
}

static size_t text_length(const struct capture *capture)
{
    return (capture->has_ended ? capture->end : capture->received.length) - capture->begin;
}

const char *capture_text(const struct capture *capture)
{
    return str_copy_bytes(strbuf_text(&capture->received) + capture->begin, text_length(capture));
}

const char *capture_whole_text(const struct capture *capture)
{
    size_t length = text_length(capture);
    char *text = str_copy_bytes(strbuf_text(&capture->received) + capture->begin, length);
    for (size_t at = 0; at < length; at++)
        if (!text[at])
            text[at] = '?';
    return text;
}
