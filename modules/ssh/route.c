#include "ssh/route.h"

#include <sys/socket.h>

#include "base/file.h"
#include "inventory/names.h"

enum {
    HOP_LIMIT = 10,
    ALIVE_INTERVAL = SECONDS(10),
    ALIVE_TIMEOUT = SECONDS(70),
    USUAL_ALIVE_COUNT = 3,
};

/* libssh's defaults, which it has no call to report. */
#define KEX_ALGORITHMS                                                                      \
    "curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,ecdh-sha2-nistp384," \
    "ecdh-sha2-nistp521,diffie-hellman-group18-sha512,diffie-hellman-group16-sha512,"       \
    "diffie-hellman-group-exchange-sha256,diffie-hellman-group14-sha256"
#define CIPHERS                                                                               \
    "chacha20-poly1305@openssh.com,aes256-gcm@openssh.com,aes128-gcm@openssh.com,aes256-ctr," \
    "aes192-ctr,aes128-ctr"
#define MACS \
    "hmac-sha2-256-etm@openssh.com,hmac-sha2-512-etm@openssh.com,hmac-sha2-256,hmac-sha2-512"

#define HOST_KEY_ALGORITHMS                                                                 \
    "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512," \
    "rsa-sha2-256"

static struct strlist configured_paths(const struct host_config *config, const char *keyword)
{
    struct strlist paths = {0}, written = json_to_strlist(json_object_get(config->values, keyword));
    STRLIST_EACH(path, written)
        if (strcasecmp(path, "none") != 0 && !str_equal(path, "/dev/null"))
            strlist_add(&paths, tokens_expand_path(path, &config->tokens));
    return paths;
}

static void add_from_ssh_directory(struct strlist *paths, const char *names)
{
    struct strlist words = str_words(path_home() ? names : "");
    STRLIST_EACH(name, words)
        strlist_add(paths, str_format("%s/.ssh/%s", path_home(), name));
}

static void choose_identities(struct route *route, const struct host_config *config)
{
    route->identities = configured_paths(config, "identityfile");
    route->identities_are_named = config_value(config, "identityfile");
    if (!route->identities_are_named)
        add_from_ssh_directory(&route->identities,
                               "id_ed25519 id_ecdsa id_rsa id_ed25519_sk id_ecdsa_sk");
    route->identities_only = config_flag(config, "identitiesonly", false);
    route->certificates = configured_paths(config, "certificatefile");

    const char *agent = str_or(config_value(config, "identityagent"), "SSH_AUTH_SOCK");
    if ((*agent == '$' && agent[1] != '{') || str_equal(agent, "SSH_AUTH_SOCK"))
        route->agent = str_or(getenv(agent + (*agent == '$')), NULL);
    else if (!str_equal(agent, "none"))
        route->agent = tokens_expand_path(agent, &config->tokens);
}

static bool allows(const struct host_config *config, const char *keyword, const char *method)
{
    const char *preferred = str_or(config_value(config, "preferredauthentications"), method);
    return config_flag(config, keyword, true) && strlist_has(str_split(preferred, ','), method);
}

/* A key or password from the inventory is used even if ssh_config disables its method. */
static void choose_methods(struct route *route, const struct host_config *config)
{
    bool has_key = route->key || route->key_text.key, has_password = route->password.key;
    route->tries_keys = has_key || allows(config, "pubkeyauthentication", "publickey");
    route->tries_password = has_password || allows(config, "passwordauthentication", "password");
    route->tries_interactive =
        has_password || allows(config, "kbdinteractiveauthentication", "keyboard-interactive");
    route->may_ask = !config_flag(config, "batchmode", false);
}

/* "UserKnownHostsFile /dev/null" would hide a changed key, so it counts as left out. */
static void choose_known_hosts(struct route *route, const struct host_config *config)
{
    route->known_hosts_name = route->bare_name =
        str_lower(str_or(config->tokens.key_alias, route->hostname));
    if (!config->tokens.key_alias && route->port != USUAL_SSH_PORT)
        route->known_hosts_name = str_format("[%s]:%d", route->hostname, route->port);

    route->known_hosts = configured_paths(config, "userknownhostsfile");
    if (!route->known_hosts.count)
        add_from_ssh_directory(&route->known_hosts, "known_hosts known_hosts2");
    route->record_in = route->known_hosts.count ? route->known_hosts.items[0] : NULL;
    route->records_hashed = config_flag(config, "hashknownhosts", false);

    struct strlist global = configured_paths(config, "globalknownhostsfile");
    if (!global.count)
        global = str_words("/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2");
    STRLIST_EACH(path, global)
        strlist_add(&route->known_hosts, path);

    struct strlist revoked = configured_paths(config, "revokedhostkeys");
    route->revoked_keys = revoked.count ? revoked.items[0] : NULL;
}

static enum host_key_policy choose_policy(const struct ssh_settings *settings,
                                          const struct host_config *config)
{
    const char *checking = str_lower(str_or(config_value(config, "stricthostkeychecking"), ""));
    bool is_strict = str_equal(checking, "yes") || str_equal(checking, "true");
    return is_strict && !settings->names_host_keys ? HOST_KEYS_STRICT : settings->host_keys;
}

static void choose_keepalive(struct route *route, const struct host_config *config)
{
    route->alive_interval = ALIVE_INTERVAL;
    route->alive_timeout = ALIVE_TIMEOUT;
    millis interval;
    long count;
    if (!duration_parse(str_or(config_value(config, "serveraliveinterval"), "0"), &interval) ||
        !interval)
        return;
    if (!str_to_long(config_value(config, "serveralivecountmax"), &count) || count < 1)
        count = USUAL_ALIVE_COUNT;
    route->alive_interval = MIN(interval, ALIVE_INTERVAL);
    route->alive_timeout = MIN(MIN(interval, MINUTES(60)) * (MIN(count, 10000) + 1), MINUTES(1440));
}

static const char *algorithm_list(const struct host_config *config, const char *keyword,
                                  const char *defaults)
{
    if (!config_value(config, keyword))
        return NULL;
    return strlist_join(config_algorithms(config, keyword, defaults), ",");
}

static void choose_algorithms(struct route *route, const struct host_config *config)
{
    route->kex_algorithms = algorithm_list(config, "kexalgorithms", KEX_ALGORITHMS);
    route->ciphers = algorithm_list(config, "ciphers", CIPHERS);
    route->macs = algorithm_list(config, "macs", MACS);
    struct strlist host_keys = config_algorithms(config, "hostkeyalgorithms", HOST_KEY_ALGORITHMS);
    STRLIST_EACH(name, host_keys)
        if (!str_contains(name, "-cert-")) /* host certificates are not supported */
            strlist_add(&route->host_key_algorithms, name);
}

/* Takes "[user@]host[:port]" apart, and returns the host. An IPv6 address may be in brackets. */
static const char *parse_hop(const char *text, struct ssh_settings *settings)
{
    char *host = str_trim(text);
    if (str_starts(host, "ssh://"))
        host += strlen("ssh://");
    char *at = strrchr(host, '@');
    if (at) {
        settings->user = str_copy_bytes(host, (size_t)(at - host));
        host = at + 1;
    }
    char *colon = strrchr(host, ':');
    if (colon && (colon == strchr(host, ':') || colon[-1] == ']')) {
        settings->port = port_parse(colon + 1);
        *colon = '\0';
    }
    bool bracketed = *host == '[' && str_ends(host, "]");
    return bracketed ? str_copy_bytes(host + 1, strlen(host) - 2) : host;
}

static struct route *resolve(const struct config *files, const char *alias,
                             const struct ssh_settings *settings, int hops);

static void resolve_bastion(struct route *route, const struct config *files, const char *chain,
                            const struct ssh_settings *behind, int hops)
{
    if (hops >= HOP_LIMIT) {
        route->config_error = "the chain of bastions (ProxyJump) is a loop, or too long";
        return;
    }
    const char *comma = strrchr(chain, ',');
    struct ssh_settings settings = {
        .key = behind->key,
        .key_text = behind->key_text,
        .passphrase = behind->passphrase,
        /* A bastion would learn it, so only one that the inventory names is given the password. */
        .password = behind->bastion ? behind->password : (struct named_secret){0},
        .host_keys = behind->host_keys,
        .names_host_keys = behind->names_host_keys,
        .bastion = comma ? str_copy_bytes(chain, (size_t)(comma - chain)) : NULL,
    };
    const char *alias = parse_hop(comma ? comma + 1 : chain, &settings);
    route->bastion = resolve(files, alias, &settings, hops + 1);
    route->config_error = route->bastion->config_error;
    route->unreachable = str_or(route->unreachable, route->bastion->unreachable);
}

static bool is_set(const char *value)
{
    return value && strcasecmp(value, "none") != 0;
}

static void choose_proxy(struct route *route, const struct config *files,
                         const struct host_config *config, const struct ssh_settings *settings,
                         int hops)
{
    bool is_named = settings->bastion || settings->proxy_command;
    const char *chain = is_named ? settings->bastion : config_value(config, "proxyjump");
    const char *command = is_named ? settings->proxy_command : config_value(config, "proxycommand");
    route->gateway = is_set(command) ? command : route_place(route);
    if (is_set(chain))
        resolve_bastion(route, files, tokens_expand(chain, &config->tokens), settings, hops);
    if (!is_set(command))
        return;
    route->proxy_command = tokens_expand_command(command, &config->tokens);
    if (!route->proxy_command)
        route->config_error =
            "the host's or the user's name cannot safely be put into a ProxyCommand";
    else if (!is_named && config_flag(config, "proxyusefdpass", false))
        route->config_error = "ssh_config sets ProxyUseFdpass, which gkube does not support";
}

static struct route *resolve(const struct config *files, const char *alias,
                             const struct ssh_settings *settings, int hops)
{
    struct host_config config = config_for_host(files, alias, settings->user, settings->port);
    const char *family = config_value(&config, "addressfamily");
    struct route *route = NEW(struct route);
    *route = (struct route){
        .hostname = config.tokens.hostname,
        .user = config.tokens.user,
        .port = config.tokens.port,
        .address_family = str_equal(family, "inet")    ? AF_INET
                          : str_equal(family, "inet6") ? AF_INET6
                                                       : AF_UNSPEC,
        .key = settings->key,
        .key_text = settings->key_text,
        .passphrase = settings->passphrase,
        .password = settings->password,
        .sudo_password = settings->sudo_password,
        .host_keys = choose_policy(settings, &config),
        .fingerprints = settings->fingerprints,
        .unreachable = config.is_unfinished
                           ? str_format("ssh_config's `Match exec` for %s did not finish", alias)
                           : settings->absence,
    };
    config.tokens.key_alias = str_or(settings->key_alias, config.tokens.key_alias);
    choose_identities(route, &config);
    choose_methods(route, &config);
    choose_known_hosts(route, &config);
    choose_keepalive(route, &config);
    choose_algorithms(route, &config);
    choose_proxy(route, files, &config, settings, hops);
    return route;
}

struct route *route_resolve(const struct config *config, const struct host *host)
{
    if (!host->ssh.is_local)
        return resolve(config, host->address, &host->ssh, 0);
    struct route *route = NEW(struct route);
    *route = (struct route){
        .is_local = true,
        .hostname = host->address,
        .user = local_user_name(),
        .sudo_password = host->ssh.sudo_password,
        .alive_timeout = ALIVE_TIMEOUT,
    };
    return route;
}

struct route *route_for_host(const struct host *host)
{
    SCRATCH(scratch);
    const struct route *route = route_resolve(config_load(), host);
    arena_use(scratch.outer);
    return route_copy(route);
}

struct route *route_copy(const struct route *route)
{
    struct route *copy = NEW(struct route);
    *copy = *route;
    copy->bastion = route->bastion ? route_copy(route->bastion) : NULL;
    const char **texts[] = {
        &copy->hostname,       &copy->user,      &copy->proxy_command, &copy->gateway,
        &copy->config_error,   &copy->key,       &copy->agent,         &copy->known_hosts_name,
        &copy->bare_name,      &copy->record_in, &copy->revoked_keys,  &copy->unreachable,
        &copy->kex_algorithms, &copy->ciphers,   &copy->macs};
    for (size_t at = 0; at < LENGTH(texts); at++)
        *texts[at] = str_copy(*texts[at]);
    struct strlist *lists[] = {&copy->identities, &copy->certificates, &copy->fingerprints,
                               &copy->known_hosts, &copy->host_key_algorithms};
    for (size_t at = 0; at < LENGTH(lists); at++) {
        struct strlist original = *lists[at];
        *lists[at] = (struct strlist){0};
        STRLIST_EACH(item, original)
            strlist_add(lists[at], str_copy(item));
    }
    return copy;
}

const char *route_place(const struct route *route)
{
    return route->is_local ? "this machine"
                           : str_format("%s port %d", route->hostname, route->port);
}

const char *route_account(const struct route *route)
{
    return str_format("%s@%s", route->user, route_place(route));
}
