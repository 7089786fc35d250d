#include "workflows/adoption.h"

/* A step in neither list runs only on hosts that gkube joins. */
static const char steps_for_gpu_hosts[] =
    "nouveau updates sources selinux fabric-manager tools repositories "
    "runtime-packages containerd docker toolkit "
    "proxy data-disk data-dir registries "
    "nvidia-docker-1 driver-packages driver host-record nvidia-smi device-links "
    "cordon isolation isolation-test";
static const char steps_for_all_hosts[] =
    "doctor certificates preflight adoption identity readmit kubelet cluster plugin join node "
    "join-master bundled-images ready uncordon removed-nodes "
    "gpus dns cuda extender-guard extender scheduler gpushare-plugin gpushare-off "
    "sharing-fit sharing-host sharing gpushare inspect-plugin "
    "load-balancer dashboard dcgm-exporter jupyter-home jupyter manifests";

static bool lists(const char *names, const struct step *step)
{
    return strlist_has(str_words(names), step->name);
}

bool adoption_admits(const struct step *step, const struct scene *scene)
{
    return !facts_adopted(scene->facts) || lists(steps_for_all_hosts, step) ||
           (lists(steps_for_gpu_hosts, step) && on_gpu_hosts(scene));
}
