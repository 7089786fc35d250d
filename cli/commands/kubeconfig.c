#include "kube/kubeconfig.h"

#include "base/file.h"
#include "cli/invocation.h"
#include "format/yaml.h"
#include "inventory/names.h"
#include "ssh/route.h"
#include "workflows/member.h"

#define DAYS(count) MINUTES((count)*24 * 60)

/* NULL where the address alone says which machine it is. */
static const char *route_text(const struct route *route)
{
    if (route->bastion)
        return str_format("%s %s", route_place(route->bastion),
                          str_or(route_text(route->bastion), ""));
    if (route->proxy_command || route->is_local || route->port == USUAL_SSH_PORT)
        return route->proxy_command;
    return route_place(route);
}

static json_t *credentials(const struct run *run, const struct host *master, const char *name,
                           struct error *err)
{
    const char *admin_conf = facts_text(run->master->facts, ADMIN_CONF);
    const struct route *route = route_for_host(master);
    struct target target = run->target;
    if (master != run->master->host)
        target.external_address = route->hostname;
    if (!admin_conf) {
        error_set(err, ERROR_CHECK, "%s has no " ADMIN_CONF, run->master->host->name);
        error_set_hint(err, "`%s` writes it again",
                       target.adopted ? "kubeadm init phase kubeconfig admin" : "gkube up");
        return NULL;
    }
    json_t *config = kubeconfig_for_operator(admin_conf, name, target_external_url(&target), err);
    /* A certificate that gkube did not ask for may lack the address that the operator uses, and
     * a cloud's address may have changed since. */
    if (config && (run->cluster->cloud || target_uses_api_proxy(&target) ||
                   (target.adopted && !target.adopted->endpoint)))
        json_put(json_array_get(json_at(config, "clusters"), 0), "cluster.tls-server-name",
                 KUBE_SERVER_NAME);
    if (config && route_text(route))
        kubeconfig_set_route(config, route_text(route));
    return config;
}

/* Beside the inventory only as a last resort: that directory is often in git. */
struct strlist default_kubeconfigs(const struct cluster *cluster, const char *name)
{
    struct strlist paths = {0};
    if (path_home())
        strlist_add(&paths, str_format("%s/.kube/gkube/%s.yaml", path_home(), name));
    strlist_add(&paths, str_format("%s/%s.kubeconfig", path_directory(cluster->path), name));
    return paths;
}

static const char *default_path(const struct cluster *cluster, const char *name)
{
    struct error ignored = {0};
    struct strlist paths = default_kubeconfigs(cluster, name);
    return paths
        .items[directory_create(path_directory(paths.items[0]), &ignored) ? paths.count - 1 : 0];
}

const char *admin_conf_of(const struct run *run)
{
    return run && run->master->facts ? str_copy(facts_text(run->master->facts, ADMIN_CONF)) : NULL;
}

void remove_default_kubeconfig(const struct cluster *cluster, const char *admin_conf)
{
    const char *unique = kubeconfig_unique_name(admin_conf, cluster->name);
    kubeconfig_remove(default_path(cluster, cluster->name), admin_conf);
    kubeconfig_remove(default_path(cluster, unique), admin_conf);
}

static bool name_is_taken(const struct run *run, const char *path)
{
    struct error ignored = {0};
    json_t *configs = json_array();
    EACH_HOST(run_host, run)
        if (run_host->host->is_master && run_host->host->address)
            json_push(configs, credentials(run, run_host->host, run->cluster->name, &ignored));
    return json_array_size(configs) && kubeconfig_name_is_taken(path, configs);
}

/* The first cluster to use a name has it, and a later one keeps the name that it got instead. */
static const char *context_name(struct invocation *invocation, const char *path)
{
    const struct cluster *cluster = invocation->cluster;
    const char *unique = kubeconfig_unique_name(admin_conf_of(invocation->run), cluster->name);
    if (kubeconfig_has_cluster(path ? path : default_path(cluster, unique), unique))
        return unique;
    path = path ? path : default_path(cluster, cluster->name);
    if (!name_is_taken(invocation->run, path))
        return cluster->name;
    invocation_warn(invocation, str_format("%s has another cluster named %s, so this one is saved "
                                           "as %s",
                                           path, cluster->name, unique));
    return unique;
}

static void warn_of_backup(struct invocation *invocation, const char *path, const char *backup)
{
    if (backup)
        invocation_warn(invocation,
                        str_format("%s had content that could not be preserved; the old file is %s",
                                   path, backup));
}

static const char *save_as(struct invocation *invocation, const char *name, const char *path,
                           struct error *err)
{
    json_t *config = credentials(invocation->run, invocation->run->master->host, name, err);
    const char *backup = NULL, *usual = invocation->cluster->name;
    path = path ? path : default_path(invocation->cluster, name);
    if (!config || kubeconfig_save(config, path, &backup, err))
        return NULL;
    warn_of_backup(invocation, path, backup);
    /* A script that names a file goes on to use it, and must not reach the other cluster. */
    return !invocation->options->merge && kubeconfig_switch(path, usual, name, err) ? NULL : path;
}

const char *save_kubeconfig(struct invocation *invocation, const char *path, struct error *err)
{
    return save_as(invocation, context_name(invocation, path), path, err);
}

/* Of a list, kubectl itself writes to the first. */
const char *kubectl_config_path(void)
{
    const char *first = str_split(str_or(getenv("KUBECONFIG"), ""), ':').items[0];
    return str_or(first, path_resolve("~/.kube/config", "."));
}

static int print_config(struct invocation *invocation, json_t *config)
{
    if (!config)
        return -1;
    json_set(invocation->result, "config", config);
    invocation_print(invocation, "%s", yaml_write(config));
    return 0;
}

static void report_saved(struct invocation *invocation, const char *name, const char *path)
{
    if (!invocation->options->quiet)
        invocation_print(invocation, "Saved the context %s in %s.\n", name, path);
    json_put(invocation->result, "kubeconfig", str_printable(path));
    json_put(invocation->result, "context", name);
}

static const char *chosen_path(const struct options *options)
{
    return options->merge ? kubectl_config_path() : options->output;
}

static int for_the_operator(struct invocation *invocation, struct error *err)
{
    if (invocation_observe_master(invocation, err))
        return -1;
    invocation_end_progress(invocation);
    const struct run *run = invocation->run;
    const char *path = chosen_path(invocation->options);
    if (!path)
        return print_config(invocation,
                            credentials(run, run->master->host, run->cluster->name, err));
    const char *name = context_name(invocation, path);
    if (!save_as(invocation, name, path, err))
        return -1;
    report_saved(invocation, name, path);
    return 0;
}

static json_t *members_credentials(struct invocation *invocation, struct member *member,
                                   const char *name, struct error *err)
{
    if (invocation_observe_master(invocation, err))
        return NULL;
    invocation_end_progress(invocation);
    struct run *run = invocation->run;
    millis lifetime = invocation->options->valid_for;
    json_t *config = credentials(run, run->master->host, name, err);
    struct kube *kube = config ? run_api(run, err) : NULL;
    if (!kube || member_certify(kube, member, lifetime ? lifetime : DAYS(30), err))
        return NULL;
    kubeconfig_set_user(config, member->pair, member->teams.items[0]);
    json_put(invocation->result, "user", member->user);
    json_set(invocation->result, "namespaces", json_from_strlist(member->teams));
    json_put(invocation->result, "expires", certificate_expiry(member->pair.certificate));
    return config;
}

static int for_a_member(struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->options;
    struct member member;
    if (member_find(invocation->cluster, options->user, &member, err))
        return -1;
    const char *name = str_format("%s@%s", member.name, invocation->cluster->name),
               *path = chosen_path(options), *backup;
    if (options->output && kubeconfig_has_other_users(path, name)) {
        error_set(err, ERROR_USAGE, "%s has someone else's credentials, which %s would get too",
                  path, member.name);
        return fail_hint(err, "name a new file");
    }
    json_t *config = members_credentials(invocation, &member, name, err);
    if (!path || !config)
        return print_config(invocation, config);
    if (kubeconfig_save(config, path, &backup, err))
        return -1;
    warn_of_backup(invocation, path, backup);
    report_saved(invocation, name, path);
    if (!options->quiet)
        invocation_print(invocation, "It lets %s work in %s until %s.\n", member.name,
                         strlist_join(member.teams, " and "),
                         json_text(invocation->result, "expires"));
    return 0;
}

int command_kubeconfig(struct invocation *invocation, struct error *err)
{
    const struct options *options = invocation->options;
    if (options->output && options->merge) {
        error_set(err, ERROR_USAGE, "--output and --merge name two different files");
        return fail_hint(err, "use only --output: it also keeps the file's other entries");
    }
    if (options->valid_for && !options->user) {
        error_set(err, ERROR_USAGE, "--valid-for is only for a member's credentials");
        return fail_hint(err, "add --user NAME");
    }
    /* The limits of Kubernetes' signer. */
    if (options->valid_for &&
        (options->valid_for < MINUTES(10) || options->valid_for > DAYS(365))) {
        error_set(err, ERROR_USAGE, "--valid-for must be from 10m to 365d");
        return fail_hint(err, "write it with a unit, as in 12h or 90d");
    }
    if (invocation_load(invocation, err))
        return -1;
    return options->user ? for_a_member(invocation, err) : for_the_operator(invocation, err);
}
