/* One connection to a host, which runs scripts. One thread at a time may use it. */
#pragma once

#include "base/clock.h"
#include "base/file.h"
#include "inventory/cluster.h"
#include "ssh/auth/credentials.h"

/* Where a connection goes, once ~/.ssh/config and the defaults have filled the gaps. */
struct remote_target {
    const char *hostname, *user;
    int port;
};

/* Makes no connection. */
struct remote_target remote_resolve(const struct host *host);
struct remote_target *remote_resolve_all(const struct cluster *cluster);
/* The OpenSSH command that logs in to the host, quoted for a shell; NULL for this machine. */
const char *remote_login_command(const struct host *host);

/* The public keys of the key files that a login would try, as "TYPE BASE64". */
struct strlist remote_public_keys(const struct host *host);

/* What connections share: bastion logins and the known hosts file. Safe on any thread. */
struct remote_pool;
/* `credentials` must outlive it. With NULL it has its own, and asks nobody. */
struct remote_pool *remote_pool_new(struct credentials *credentials);
/* After every connection and tunnel is closed. Accepts NULL. */
void remote_pool_free(struct remote_pool *pool);

struct remote;

/*
 * Fails with ERROR_UNREACHABLE, ERROR_HOST_KEY or ERROR_AUTHENTICATION.
 * A bastion that forbids forwarding and a route that cannot be followed give ERROR_UNSUPPORTED. An
 * interruption ends a login in progress (ERROR_INTERRUPTED), but not a later one for cleanup.
 */
struct remote *remote_open(struct remote_pool *pool, const struct host *host, millis deadline,
                           struct error *err);
void remote_close(struct remote *remote); /* accepts NULL */
/* False once the connection is known to be lost. Makes no round trip. */
bool remote_is_alive(struct remote *remote);
/* The IP address that answered, or NULL if it was not reached directly. */
const char *remote_peer_address(const struct remote *remote);
/* The fingerprint of the host's key if this connection was the one that recorded it, or NULL. */
const char *remote_recorded_key(const struct remote *remote);

struct remote_output {
    int status;
    const char *out, *errors; /* never NULL */
};

/*
 * Runs a POSIX shell script as root, in one exec, with LC_ALL=C, a system PATH, umask 022, / as
 * its directory and no input. The script reaches no command line. Whatever the login prints is left
 * out of the output. Returns 0 when the script ran, whatever its status; otherwise fails with
 * ERROR_SUDO, ERROR_TIMEOUT or ERROR_UNREACHABLE. An interruption does not end it.
 * An account that starts no shell, and more than 32 MB of output, give ERROR_COMMAND.
 */
int remote_run(struct remote *remote, const char *script, millis deadline,
               struct remote_output *output, struct error *err);

struct remote_command {
    const char *script;
    size_t output_limit;
    const struct file_part *input; /* or NULL; the script must not read beyond its size */
    bool as_login_user;            /* in the login's own environment, and without sudo */
    bool can_be_stopped; /* an interruption, the deadline or the limit ends it on the host */
};

/* remote_run() for an operator's command. After a failure, `output` has what came before it. */
int remote_run_command(struct remote *remote, const struct remote_command *command, millis deadline,
                       struct remote_output *output, struct error *err);
