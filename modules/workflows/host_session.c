#include "workflows/host_session.h"

#include <errno.h>

#include "base/crypto.h"
#include "format/template.h"

enum {
    PIECE = 4 * 1024 * 1024
};

static millis deadline_in(const struct host_session *session, millis timeout)
{
    return MIN(clock_now() + timeout, session->run->options.deadline);
}

int session_open(struct host_session *session, struct error *err)
{
    session->remote =
        remote_open(session->run->pool, session->host, deadline_in(session, SECONDS(30)), err);
    if (session->remote)
        return 0;
    error_prefix(err, session->host->name);
    return -1;
}

void session_close(struct host_session *session, const char *directory)
{
    struct remote_output output;
    if (session->remote && directory)
        remote_run(session->remote, str_format("rm -rf %s", shell_quote(directory)),
                   clock_now() + MINUTES(2), &output, &(struct error){0});
    remote_close(session->remote);
    session->remote = NULL;
}

void session_announce(const struct host_session *session, const char *summary)
{
    run_emit(session->run,
             (struct event){EVENT_ACTION, session->host, session->step, .message = summary});
}

static const char *output_of(struct host_session *session, const char *summary, const char *script,
                             struct error *err)
{
    struct remote_output output;
    millis deadline = deadline_in(session, MINUTES(120));
    if (!deadline_check(deadline, str_format("the chance to %s", summary), err) &&
        !remote_run(session->remote, script, deadline, &output, err)) {
        if (output.status == 0)
            return output.out;
        error_set(err, ERROR_COMMAND, "could not %s (exit status %d)", summary, output.status);
        error_set_detail(err, output.errors);
    }
    error_prefix(err, str_format("%s: %s", session->host->name, session->step));
    return NULL;
}

const char *session_run(struct host_session *session, const char *summary, const char *script,
                        struct error *err)
{
    session_announce(session, summary);
    return output_of(session, summary, script, err);
}

/* NULL on a failure. Only the last has fewer than PIECE bytes. */
static const char *read_piece(struct host_session *session, const char *path, size_t number,
                              size_t *length, struct error *err)
{
    const char *text = output_of(
        session, str_format("read %s", path),
        template_script("host/read-piece.sh", json_pack("{s:s, s:i, s:I}", "path", path, "size",
                                                        PIECE, "number", (json_int_t)number)),
        err);
    *length = 0;
    const char *bytes = text ? base64_decode(text, length) : NULL;
    return text && !bytes ? "" : bytes;
}

int session_download(struct host_session *session, const char *path, int descriptor,
                     struct error *err)
{
    for (size_t number = 0, length = PIECE; length == PIECE; number++) {
        SCRATCH(scratch);
        const char *bytes = read_piece(session, path, number, &length, err);
        if (!bytes)
            return -1;
        if (!write_bytes(descriptor, bytes, length)) {
            error_set(err, ERROR_LOCAL_FILE, "cannot copy %s: %s", path, strerror(errno));
            return fail_hint(err, "set TMPDIR to a directory with enough space");
        }
    }
    return 0;
}

int session_fetch(struct host_session *session, const char *path, struct pack_writer *writer,
                  const char *name, struct error *err)
{
    const char *expected = output_of(
        session, str_format("read %s", path),
        str_format("sha256sum <%s && stat -L -c %%s %s", shell_quote(path), shell_quote(path)),
        err);
    if (!expected)
        return -1;
    pack_begin(writer, name, strtoll(str_last_lines(expected, 1), NULL, 10));
    for (size_t number = 0, length = PIECE; length == PIECE; number++) {
        SCRATCH(scratch);
        const char *bytes = read_piece(session, path, number, &length, err);
        if (!bytes)
            return -1;
        pack_add(writer, bytes, length);
    }
    const char *found = pack_end(writer, err);
    if (found && !str_starts(expected, found))
        return fail(err, ERROR_DOWNLOAD,
                    "%s: the copy of %s has a different checksum than the file on the host",
                    session->host->name, path);
    return found ? 0 : -1;
}
