/* Every component, in the order in which `doctor` checks a host. A step waits for what it needs,
 * and otherwise keeps this order too. */
#pragma once

struct component;

/* clang-format off */
#define COMPONENTS(X) \
    X(preflight) \
    X(membership) \
    X(host_settings) \
    X(certificates) \
    X(packages) \
    X(driver) \
    X(health) \
    X(rdma) \
    X(toolkit) \
    X(runtime) \
    X(kubelet) \
    X(control_plane) \
    X(helm) \
    X(network) \
    X(firewall) \
    X(node) \
    X(sharing) \
    X(gpushare) \
    X(backup) \
    X(dra) \
    X(plugin) \
    X(isolation) \
    X(jupyter) \
    X(load_balancer) \
    X(dashboard) \
    X(dcgm_exporter) \
    X(gpu_operator) \
    X(local_storage) \
    X(nfs) \
    X(metrics_server) \
    X(monitoring) \
    X(teams) \
    X(kueue) \
    X(charts) \
    X(manifests)
/* clang-format on */

#define DECLARE_COMPONENT(name) extern const struct component component_##name;
COMPONENTS(DECLARE_COMPONENT)
