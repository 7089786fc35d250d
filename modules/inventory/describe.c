/* Scripts read these field names, so they never change. */
#include "inventory/inventory.h"

#include "inventory/draft.h"
#include "inventory/hosts/settings.h"
#include "inventory/proxy.h"
#include "inventory/registries.h"
#include "inventory/sections/cloud_settings.h"

static json_t *number_unless(int number, int left_out)
{
    return number == left_out ? json_null() : json_integer(number);
}

json_t *inventory_describe_host(const struct host *host)
{
    json_t *roles = json_array(), *out = json_object();
    if (host->is_master)
        json_push(roles, json_string("master"));
    if (host->is_node)
        json_push(roles, json_string("node"));

    json_put(out, "name", host->name);
    json_put(out, "address", host->ssh.absence ? NULL : host->address);
    json_set(out, "port", number_unless(host->ssh.port, 0));
    json_put(out, "user", host->ssh.user);
    json_set(out, "roles", roles);
    json_put(out, "internal_address", host->internal_address);
    json_set(out, "maintenance", json_boolean(host->maintenance));
    json_set(out, "gpu.count", number_unless(host->gpu_count, GPU_COUNT_ANY));
    json_set(out, "gpu.exclude", json_from_strlist(host->excluded_gpus));
    json_set(out, "gpu.isolation",
             host->isolation ? json_boolean(host->isolation == ISOLATION_ON) : json_null());
    json_put(out, "gpu.allocator", host->uses_dra ? ALLOCATOR_DRA : ALLOCATOR_PLUGIN);
    sharing_describe(&host->sharing, out);
    json_object_update(out, driver_settings_describe(host));
    json_set(out, "rdma", host->rdma ? json_boolean(host->rdma == RDMA_ON) : json_null());
    json_put(out, "data_dir", host->data_dir);
    json_set(out, "labels", labels_with(host->labels, host->own_labels));
    json_set(out, "taints", taints_with(host->taints, host->own_taints));
    return out;
}

json_t *inventory_describe(const struct cluster *cluster)
{
    const struct kubernetes_settings *kubernetes = &cluster->kubernetes;
    json_t *hosts = json_array(), *out = json_object();
    for (size_t i = 0; i < cluster->host_count; i++)
        json_push(hosts, inventory_describe_host(&cluster->hosts[i]));

    json_put(out, "name", cluster->name);
    json_put(out, "runtime", cluster->runtime);
    json_put(out, "runtime_version", cluster->runtime_version);
    json_put(out, "kubernetes.endpoint", kubernetes->endpoint);
    json_put(out, "kubernetes.version", kubernetes->version);
    json_put(out, "kubernetes.pod_cidr", kubernetes->pod_cidr);
    json_put(out, "kubernetes.service_cidr", kubernetes->service_cidr);
    json_put(out, "kubernetes.network",
             kubernetes->network ? str_printable(kubernetes->network) : NULL);
    json_put(out, "kubernetes.network_sha256", kubernetes->network_sha256);
    json_put(out, "kubernetes.network_version", kubernetes->network_chart.version);
    json_set(out, "kubernetes.network_mtu", number_unless((int)kubernetes->network_mtu, 0));
    json_set(out, "kubernetes.api_server", api_server_describe(&kubernetes->api_server));
    json_set(out, "kubernetes.feature_gates", json_deep_copy(kubernetes->feature_gates));
    json_set(out, "kubernetes.kubelet", json_deep_copy(kubernetes->kubelet));
    json_put(out, "plugin.version", cluster->plugin.version);
    json_put(out, "plugin.id_strategy", cluster->plugin.id_strategy);
    json_put(out, "plugin.list_strategy", cluster->plugin.list_strategy);
    json_set(out, "gpushare", gpushare_describe(&cluster->gpushare));
    json_set(out, "health",
             json_pack("{s:b, s:s, s:b}", "quarantine", cluster->health.quarantine,
                       "max_quarantined", cluster->health.max_quarantined, "webhook",
                       cluster->health.webhook.key != NULL));
    json_set(out, "mirrors", cluster->mirrors ? json_deep_copy(cluster->mirrors) : json_object());
    json_set(out, "proxy", proxy_describe(cluster->proxy));
    json_set(out, "registries", registries_describe(cluster));
    json_set(out, "cloud", cloud_describe(cluster->cloud));
    json_set(out, "addons", addons_describe(cluster));
    json_set(out, "teams", teams_describe(cluster));
    json_set(out, "hosts", hosts);
    return out;
}
