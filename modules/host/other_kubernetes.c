/* Hosts of clusters that kubeadm did not make, which would otherwise look bare. */
#include "host/other_kubernetes.h"
#include "host/kubelet_facts.h"

/* Where each keeps its kubelet's credentials. */
static const struct {
    const char *name, *path;
} kinds[] = {
    {"k3s", "/var/lib/rancher/k3s/agent/kubelet.kubeconfig"},
    {"RKE2", "/var/lib/rancher/rke2/agent/kubelet.kubeconfig"},
    {"RKE", "/etc/kubernetes/ssl/kubecfg-kube-node.yaml"},
    {"k0s", "/var/lib/k0s/kubelet.conf"},
    {"MicroK8s", "/var/snap/microk8s/current/credentials/kubelet.config"},
    {"a cloud provider or another installer", "/var/lib/kubelet/kubeconfig"},
};

struct strlist other_kubernetes_paths(void)
{
    struct strlist paths = {0};
    for (size_t i = 0; i < LENGTH(kinds); i++)
        strlist_add(&paths, kinds[i].path);
    return paths;
}

int refuse_other_kubernetes(const struct facts *facts, struct error *err)
{
    const char *installer = "another installer";
    const char *path = flag_value(kubelet_facts(facts).arguments, "--kubeconfig");
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        if (facts_has_path(facts, kinds[i].path)) {
            installer = kinds[i].name;
            path = kinds[i].path;
        }
    }
    if (!path || str_equal(path, KUBELET_CONF) || facts_joined(facts))
        return 0;
    error_set(err, ERROR_IDENTITY, "this host is in a cluster made by %s: it has %s", installer,
              path);
    return fail_hint(err, "gkube adopts only clusters that kubeadm made; check the address, or if "
                          "that cluster is no longer needed, uninstall it from the host");
}
