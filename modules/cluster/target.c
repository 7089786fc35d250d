#include "cluster/target.h"

#include "base/defaults.h"
#include "base/version.h"
#include "cluster/node_facts.h"
#include "format/stored.h"

static const struct release releases[] = {
    {"1.23", "1.23.17", "3.6", "v1beta3", "1.23.0", "1.5", false},
    {"1.24", "1.24.17", "3.7", "v1beta3", "1.24.2", "1.5", false},
    {"1.25", "1.25.16", "3.8", "v1beta3", "1.25.0", "1.5", false},
    {"1.26", "1.26.15", "3.9", "v1beta3", "1.26.1", "1.6", false},
    {"1.27", "1.27.16", "3.9", "v1beta3", "1.27.1", "1.6", false},
    {"1.28", "1.28.15", "3.9", "v1beta3", "1.28.0", "1.6", false},
    {"1.29", "1.29.15", "3.9", "v1beta3", "1.29.0", "1.6", false},
    {"1.30", "1.30.14", "3.9", "v1beta3", "1.30.1", "1.6", false},
    {"1.31", "1.31.14", "3.10", "v1beta4", "1.31.1", "1.6", false},
    {"1.32", "1.32.13", "3.10", "v1beta4", NULL, "1.6", false},
    {"1.33", "1.33.13", "3.10", "v1beta4", NULL, "1.6", false},
    {"1.34", "1.34.12", "3.10.1", "v1beta4", NULL, "1.6", false},
    {"1.35", "1.35.12", "3.10.1", "v1beta4", NULL, "1.7", false},
    {"1.36", "1.36.8", "3.10.2", "v1beta4", NULL, "1.7", true},
    {"1.37", "1.37.3", "3.10.2", "v1beta4", NULL, "1.7", true},
};

const struct release *release_for(const char *version)
{
    const struct release *row = releases;
    while (row + 1 < releases + LENGTH(releases) && version_at_least(version, row[1].minor))
        row++;
    return row;
}

bool release_has_dockershim(const char *version)
{
    return !version_at_least(version, "1.24");
}

bool release_has_websockets_gate(const char *version)
{
    const struct release *release = release_for(version);
    return release->has_websockets_gate && version_in(version, release->minor);
}

const char *release_master_taint(const char *version)
{
    return version_at_least(version, "1.24") ? "node-role.kubernetes.io/control-plane"
                                             : "node-role.kubernetes.io/master";
}

const char *release_kubelet_defaults(const char *version)
{
    return version_in(version, "1.23") ? KUBELET_DEFAULTS_1_23 : KUBELET_DEFAULTS;
}

const char *running_version(const struct facts *master)
{
    const char *manifest = facts_text(master, API_SERVER_MANIFEST);
    const char *image = manifest ? strstr(manifest, "/kube-apiserver:v") : NULL;
    if (image)
        return version_find(image);
    return facts_has_path(master, ETCD_DATA) ? facts_program(master, "kubeadm") : NULL;
}

static int refuse_change(const char *key, const char *running, const char *wanted,
                         struct error *err)
{
    error_set(err, ERROR_UNSUPPORTED, "the cluster runs with %s %s, and the inventory says %s", key,
              running, wanted);
    return fail_hint(err,
                     "gkube does not change this on a running cluster; set `%s` to %s, or "
                     "leave it out",
                     key, running);
}

static int resolve_version(const char *wanted, const char *running, const char **version,
                           struct error *err)
{
    if (running && wanted && !version_in(running, wanted)) {
        refuse_change("kubernetes.version", running, wanted, err);
        if (version_at_least(wanted, running))
            error_set_hint(err,
                           "run `gkube upgrade` to upgrade it; or set `kubernetes.version` to %s",
                           running);
        return -1;
    }
    return release_complete(str_or(running, str_or(wanted, DEFAULT_KUBERNETES_VERSION)), version,
                            err);
}

int release_complete(const char *given, const char **version, struct error *err)
{
    *version = given;
    if (str_split(*version, '.').count > 2)
        return 0;
    const struct release *release = release_for(*version);
    if (!str_equal(release->minor, *version)) {
        error_set(err, ERROR_INVENTORY, "this gkube knows no patch release of Kubernetes %s",
                  *version);
        return fail_hint(err, "give `kubernetes.version` in full, as in %s.0", *version);
    }
    *version = release->newest;
    return 0;
}

/* In format 1 these were what later hosts get, and nothing said what the host itself has. */
static void move_versions_for_new_hosts(json_t *record)
{
    static const char *const keys[] = {"driver_branch", "toolkit_version", "containerd_series"};
    for (size_t i = 0; i < LENGTH(keys); i++) {
        json_put(json_object_at(record, "new_hosts"), keys[i], json_text(record, keys[i]));
        json_object_del(record, keys[i]);
    }
}

int host_record_migrate(json_t *record, const char *source, struct error *err)
{
    static const struct stored_format format = {
        HOST_FORMAT, ERROR_IDENTITY, {[1] = move_versions_for_new_hosts}};
    if (stored_migrate(&format, json_long(record, "format"), record, source, err))
        return -1;
    json_set(record, "format", json_integer(HOST_FORMAT));
    return 0;
}

/* Where no record says, later hosts get what Docker's repository gave the master. */
static const char *containerd_series(const struct cluster *cluster, const struct facts *master,
                                     const json_t *record, const char *kubernetes)
{
    const struct package *installed = record ? facts_package(master, "containerd.io") : NULL;
    const char *version = str_or(json_text(record, "new_hosts.containerd_series"),
                                 installed ? installed->version : CONTAINERD_SERIES);
    if (!version_at_least(version, release_for(kubernetes)->oldest_containerd))
        version = CONTAINERD_SERIES;
    if (cluster->runtime_version && !str_equal(cluster->runtime, RUNTIME_DOCKER))
        version = cluster->runtime_version;
    return str_format("%ld.%ld", strtol(version, NULL, 10), version_minor(version));
}

void target_keep_plugin(struct target *target, const json_t *daemonset)
{
    const char *installed =
        plugin_version(plugin_container(json_at(daemonset, "spec.template.spec")));
    /* The oldest releases are named after Kubernetes, and are not kept. */
    if (version_in(installed, "0"))
        target->plugin_version = installed;
}

int target_resolve(const struct cluster *cluster, const struct facts *master, const json_t *record,
                   struct target *target, struct error *err)
{
    const struct kubernetes_settings *wanted = &cluster->kubernetes;
    const char *running = str_or(json_text(record, "kubernetes_version"), running_version(master));
    target->name = cluster->name;
    target->master_clock_offset = master->clock_offset;
    if (resolve_version(wanted->version, running, &target->kubernetes_version, err))
        return -1;

    const struct {
        const char *key, *recorded_as, *wanted, *fallback, **value;
    } settings[] = {
        {"runtime", "runtime", cluster->runtime, RUNTIME_CONTAINERD, &target->runtime},
        {"kubernetes.pod_cidr", "pod_cidr", wanted->pod_cidr, DEFAULT_POD_CIDR, &target->pod_cidr},
        {"kubernetes.service_cidr", "service_cidr", wanted->service_cidr, DEFAULT_SERVICE_CIDR,
         &target->service_cidr},
        {"", "new_hosts.driver_branch", NULL, str_format("%d", DEFAULT_DRIVER_BRANCH),
         &target->driver_branch},
        {"", "new_hosts.toolkit_version", NULL, TOOLKIT_PACKAGE_VERSION, &target->toolkit_version},
    };
    for (size_t i = 0; i < LENGTH(settings); i++) {
        const char *recorded = running ? json_text(record, settings[i].recorded_as) : NULL;
        if (recorded && settings[i].wanted && !str_equal(recorded, settings[i].wanted))
            return refuse_change(settings[i].key, recorded, settings[i].wanted, err);
        *settings[i].value = str_or(recorded, str_or(settings[i].wanted, settings[i].fallback));
    }
    if (!running)
        record = NULL;
    target->containerd_series =
        containerd_series(cluster, master, record, target->kubernetes_version);
    target->plugin_version = str_or(cluster->plugin.version, DEFAULT_PLUGIN_VERSION);
    target->endpoint = json_text(record, "endpoint");
    target->masters = json_at(record, "masters");
    /* The only master's address is in every node's files and in its certificates. */
    if (!target->endpoint)
        target->master_address =
            str_or(json_text(record, "master_address"), target->master_address);
    return 0;
}

const char *target_host_address(const struct host *host, const struct facts *facts,
                                const char *peer, struct error *err)
{
    if (host->internal_address && !strlist_has(facts->addresses, host->internal_address)) {
        error_set(err, ERROR_CHECK, "no interface has the internal_address %s",
                  host->internal_address);
        error_set_hint(err, "set it to one of: %s", strlist_join(facts->addresses, ", "));
        return NULL;
    }

    /* The pod and service networks are IPv4, so the node's address must be too. */
    const char *candidates[] = {host->internal_address, host->address, peer,
                                facts->default_address};
    for (size_t i = 0; i < LENGTH(candidates); i++)
        if (candidates[i] && !strchr(candidates[i], ':') &&
            strlist_has(facts->addresses, candidates[i]))
            return candidates[i];

    error_set(err, ERROR_CHECK,
              "cannot tell which IPv4 address the other nodes reach this host by");
    error_set_hint(err, "set the host's `internal_address`; it has: %s",
                   strlist_join(facts->addresses, ", "));
    return NULL;
}

const char *target_twins(const struct target *target, const struct host *host, const char *mark)
{
    struct strlist others = {0};
    JSON_EACH(name, mark ? json_object_get(target->claims, mark) : NULL)
        if (!str_equal(json_string_value(name), host->name))
            strlist_add(&others, json_string_value(name));
    return others.count ? strlist_summary(others, 3) : NULL;
}

const char *target_cgroup_driver(const struct target *target)
{
    return target->adopted
               ? str_or(json_text(target->adopted->kubelet_defaults, "cgroupDriver"), "cgroupfs")
               : "systemd";
}

const char *target_endpoint(const struct target *target)
{
    return str_or(target->endpoint, str_format("%s:%d", target->master_address, API_PORT));
}

const char *target_first_master(const struct target *target)
{
    struct strlist names = json_keys(target->masters);
    return names.count ? json_member(target->masters, names.items[0]) : target->master_address;
}

bool target_uses_api_proxy(const struct target *target)
{
    return str_equal(target->endpoint, API_PROXY_ENDPOINT);
}

static const char *api_server_url(const struct target *target, const char *address)
{
    const struct adoption *adopted = target->adopted;
    if (!address)
        return NULL;
    if (target->endpoint && !target_uses_api_proxy(target))
        return str_format("https://%s", target->endpoint);
    if (adopted && adopted->endpoint)
        return adopted->endpoint;
    return str_format(strchr(address, ':') ? "https://[%s]:%d" : "https://%s:%d", address,
                      adopted ? adopted->api_port : API_PORT);
}

const char *target_external_url(const struct target *target)
{
    return api_server_url(target, target->external_address);
}

const char *target_internal_url(const struct target *target)
{
    return api_server_url(target, target->master_address);
}
