/* A host's SSH target, for display. */
#include "base/secret.h"
#include "inventory/names.h"
#include "ssh/remote.h"
#include "ssh/route.h"

static struct remote_target target_of(const struct config *config, const struct host *host)
{
    if (host->ssh.is_local)
        return (struct remote_target){host->address, local_user_name(), USUAL_SSH_PORT};
    SCRATCH(scratch);
    struct tokens found =
        config_for_host(config, host->address, host->ssh.user, host->ssh.port).tokens;
    arena_use(scratch.outer);
    return (struct remote_target){str_copy(found.hostname), str_copy(found.user), found.port};
}

struct remote_target remote_resolve(const struct host *host)
{
    return target_of(config_load(), host);
}

struct remote_target *remote_resolve_all(const struct cluster *cluster)
{
    const struct config *config = config_load();
    struct remote_target *targets = NEW_ARRAY(struct remote_target, cluster->host_count);
    for (size_t at = 0; at < cluster->host_count; at++)
        targets[at] = target_of(config, &cluster->hosts[at]);
    return targets;
}

/* Only the inventory's values are spelled out: ssh reads its own configuration. */
const char *remote_login_command(const struct host *host)
{
    const struct ssh_settings *ssh = &host->ssh;
    if (ssh->is_local)
        return NULL;
    struct strbuf command = {0};
    strbuf_add(&command, "ssh");
    if (ssh->key)
        strbuf_addf(&command, " -i %s", shell_quote(ssh->key));
    if (ssh->port)
        strbuf_addf(&command, " -p %d", ssh->port);
    if (ssh->key_alias)
        strbuf_addf(&command, " -o HostKeyAlias=%s", shell_quote(ssh->key_alias));
    if (ssh->bastion)
        strbuf_addf(&command, " -J %s", shell_quote(ssh->bastion));
    if (ssh->proxy_command)
        strbuf_addf(&command, " -o ProxyCommand=%s", shell_quote(ssh->proxy_command));
    const char *login = ssh->user ? str_format("%s@%s", ssh->user, host->address) : host->address;
    strbuf_addf(&command, " %s", shell_quote(login));
    return secret_redact(command.data);
}
