#include "workflows/courier.h"

#include <errno.h>

#include "base/crypto.h"
#include "format/template.h"

enum {
    PIECE = 4 * 1024 * 1024
};

static millis deadline_in(const struct courier *courier, millis patience)
{
    return MIN(clock_now() + patience, courier->run->options.deadline);
}

int courier_open(struct courier *courier, struct error *err)
{
    courier->remote =
        remote_open(courier->run->pool, courier->host, deadline_in(courier, SECONDS(30)), err);
    if (courier->remote)
        return 0;
    error_prefix(err, courier->host->name);
    return -1;
}

void courier_close(struct courier *courier, const char *folder)
{
    struct remote_output output;
    if (courier->remote && folder)
        remote_run(courier->remote, str_format("rm -rf %s", shell_quote(folder)),
                   clock_now() + MINUTES(2), &output, &(struct error){0});
    remote_close(courier->remote);
    courier->remote = NULL;
}

void courier_announce(const struct courier *courier, const char *summary)
{
    run_emit(courier->run,
             (struct event){EVENT_ACTION, courier->host, courier->step, .message = summary});
}

static const char *output_of(struct courier *courier, const char *summary, const char *script,
                             struct error *err)
{
    struct remote_output output;
    millis deadline = deadline_in(courier, MINUTES(120));
    if (!deadline_check(deadline, str_format("the chance to %s", summary), err) &&
        !remote_run(courier->remote, script, deadline, &output, err)) {
        if (output.status == 0)
            return output.out;
        error_set(err, ERROR_COMMAND, "could not %s (exit status %d)", summary, output.status);
        error_set_detail(err, output.errors);
    }
    error_prefix(err, str_format("%s: %s", courier->host->name, courier->step));
    return NULL;
}

const char *courier_run(struct courier *courier, const char *summary, const char *script,
                        struct error *err)
{
    courier_announce(courier, summary);
    return output_of(courier, summary, script, err);
}

/* NULL on a failure. Only the last has fewer than PIECE bytes. */
static const char *read_piece(struct courier *courier, const char *path, size_t number,
                              size_t *length, struct error *err)
{
    const char *text = output_of(
        courier, str_format("read %s", path),
        template_script("host/read-piece.sh", json_pack("{s:s, s:i, s:I}", "path", path, "size",
                                                        PIECE, "number", (json_int_t)number)),
        err);
    *length = 0;
    const char *bytes = text ? base64_decode(text, length) : NULL;
    return text && !bytes ? "" : bytes;
}

int courier_download(struct courier *courier, const char *path, int descriptor, struct error *err)
{
    for (size_t number = 0, length = PIECE; length == PIECE; number++) {
        SCRATCH(scratch);
        const char *bytes = read_piece(courier, path, number, &length, err);
        if (!bytes)
            return -1;
        if (!write_bytes(descriptor, bytes, length)) {
            error_set(err, ERROR_LOCAL_FILE, "cannot copy %s: %s", path, strerror(errno));
            return fail_hint(err, "name a folder with room for it in TMPDIR");
        }
    }
    return 0;
}

int courier_fetch(struct courier *courier, const char *path, struct pack_writer *writer,
                  const char *name, struct error *err)
{
    const char *expected = output_of(
        courier, str_format("read %s", path),
        str_format("sha256sum <%s && stat -L -c %%s %s", shell_quote(path), shell_quote(path)),
        err);
    if (!expected)
        return -1;
    pack_begin(writer, name, strtoll(str_last_lines(expected, 1), NULL, 10));
    for (size_t number = 0, length = PIECE; length == PIECE; number++) {
        SCRATCH(scratch);
        const char *bytes = read_piece(courier, path, number, &length, err);
        if (!bytes)
            return -1;
        pack_add(writer, bytes, length);
    }
    const char *found = pack_end(writer, err);
    if (found && !str_starts(expected, found))
        return fail(err, ERROR_DOWNLOAD, "%s: %s did not arrive as it is on the host",
                    courier->host->name, path);
    return found ? 0 : -1;
}
