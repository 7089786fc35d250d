#include "tests/unit/components/adopted.h"

json_t *node_of(const char *name, const char *host, const char *address, const char *more)
{
    json_t *node = tree_of(
        str_format("metadata: {name: %s}\n"
                   "status:\n"
                   "  nodeInfo: {bootID: boot-%s, machineID: cloned, containerRuntimeVersion: "
                   "containerd://1.7.2}\n"
                   "  addresses: [{type: InternalIP, address: %s}]\n"
                   "  conditions: [{type: Ready, status: 'True', lastHeartbeatTime: before}]\n",
                   name, host, address));
    json_object_update_recursive(node, tree_of(str_format("{%s}", more)));
    return node;
}

json_t *kubeadm_objects(const char *version)
{
    const char *cluster = "imageRepository: mirror.example.com/k8s\n"
                          "networking: {dnsDomain: corp.test, podSubnet: 'fd00::/56,10.32.0.0/12',"
                          " serviceSubnet: 10.100.0.0/16}\n";
    return json_pack("{s:{s:s}, s:{s:{s:s}}, s:{s:{s:s}}}", SERVER_VERSION, "gitVersion",
                     str_format("v%s+vendor.1", version), KUBEADM_CONFIG_MAP, "data",
                     "ClusterConfiguration", cluster, KUBELET_DEFAULTS, "data", "kubelet",
                     "cgroupDriver: cgroupfs\n");
}

void set_daemonset(json_t *objects, const char *name, const char *image)
{
    json_set_member(
        objects, ALL_DAEMONSETS,
        tree_of(str_format(
            "items:\n"
            "- metadata: {namespace: gpu, name: %s}\n"
            "  spec: {template: {spec: {\n"
            "    volumes: [{name: v, hostPath: {path: /var/lib/kubelet/device-plugins}}],\n"
            "    containers: [{image: '%s', volumeMounts: [{name: v}]}]}}}\n",
            name, image)));
}

static void aim_at(struct target *target, const struct cluster *cluster, const json_t *objects)
{
    struct error err = {0};
    const struct facts *master = facts_of(MASTER_BY_HAND);
    json_t *record = json_object();
    if (adoption_describe(master, node_of("m1", "m1", "192.0.2.10", ""), objects, record, target,
                          &err) ||
        target_resolve(cluster, master, record, target, &err))
        fail_msg("%s", err.message);
}

struct step_context *in_adopted(struct step_context *ctx, json_t *objects)
{
    struct target *target = NEW(struct target);
    *target = *ctx->target;
    aim_at(target, ctx->cluster, objects);
    ctx->target = target;
    ctx->objects = objects;
    if (facts_joined(ctx->facts))
        ctx->node.node = node_of(ctx->host->name, ctx->host->name, ctx->host->address, "");
    return ctx;
}

struct run *adopted_run(const struct workflow *workflow, const char *master, const char *worker,
                        json_t *objects)
{
    struct run *run = run_of(workflow, master, worker);
    run->objects = objects;
    aim_at(&run->target, run->cluster, objects);
    EACH_HOST(run_host, run)
        if (facts_joined(run_host->facts))
            run_host->node.node =
                node_of(run_host->host->name, run_host->host->name, run_host->host->address, "");
    return run;
}
