#include "ssh/transport/proxy_command.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/str.h"
#include "ssh/process.h"
#include "ssh/transport/sockets.h"

enum {
    ERRORS_LIMIT = 64 * 1024
};

/* Nobody reads it while the connection lasts, so a pipe would fill up and block the process. */
static int bounded_file(void)
{
    int file = memfd_create("proxy-errors", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file >= 0 && ftruncate(file, ERRORS_LIMIT) == 0)
        fcntl(file, F_ADD_SEALS, F_SEAL_GROW);
    return file;
}

int proxy_command_start(struct proxy_command *proxy, const char *command, struct error *err)
{
    int ends[2];
    if (pair_local(ends))
        return fail(err, ERROR_UNREACHABLE, "cannot make a socket: %s", strerror(errno));
    int errors = bounded_file();
    /* It may prompt on the terminal, but must survive Ctrl-C so that running actions finish. */
    const char *line = process_in_users_shell(str_format("exec %s", command));
    pid_t process = process_start(
        str_format("trap '' INT; %s", line),
        (struct process_setup){.input = ends[1], .output = ends[1], .errors = errors});
    descriptor_close(&ends[1]);
    if (process > 0) {
        *proxy = (struct proxy_command){process, errors};
        return ends[0];
    }
    descriptor_close(&ends[0]);
    descriptor_close(&errors);
    return fail(err, ERROR_UNREACHABLE, "cannot start the ProxyCommand: %s", strerror(errno));
}

const char *proxy_command_errors(const struct proxy_command *proxy)
{
    char *text = arena_alloc(ERRORS_LIMIT + 1, 1);
    return proxy->process && pread(proxy->errors, text, ERRORS_LIMIT, 0) > 0 ? text : "";
}

void proxy_command_end(struct proxy_command *proxy)
{
    if (proxy->process) {
        process_end(proxy->process);
        close(proxy->errors);
    }
    *proxy = (struct proxy_command){0};
}
