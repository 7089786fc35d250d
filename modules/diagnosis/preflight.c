/* Reasons not to touch a host at all, all of them at once. */
#include "base/defaults.h"
#include "base/version.h"
#include "checks/checks.h"
#include "diagnosis/checks.h"
#include "host/mounts.h"
#include "host/resolver.h"

static int check_kubelet_package(const struct scene *scene, struct error *err)
{
    if (!facts_package(scene->facts, "kubelet"))
        return 0;
    error_set(err, ERROR_UNSUPPORTED,
              "the package kubelet is installed, and its unit would override gkube's");
    return fail_hint(err, "run `%s kubelet kubeadm` on the host",
                     platform_uses_rpm(scene->platform) ? "dnf remove" : "apt-get purge");
}

static int check_runtime(const struct scene *scene, struct error *err)
{
    const char *version = scene->target->kubernetes_version;
    const char *docker = facts_program(scene->facts, "dockerd");
    const char *containerd = facts_program(scene->facts, "containerd");
    const char *oldest = release_for(version)->oldest_containerd;

    if (str_equal(scene->target->runtime, RUNTIME_DOCKER)) {
        bool is_too_new = version_at_least(docker, LAST_DOCKER_FOR_DOCKERSHIM) &&
                          !version_in(docker, LAST_DOCKER_FOR_DOCKERSHIM);
        if (!is_too_new || !release_has_dockershim(version))
            return 0;
        error_set(err, ERROR_UNSUPPORTED, "Docker %s is too new for the kubelet of Kubernetes %s",
                  docker, version);
        return fail_hint(err, "install Docker " LAST_DOCKER_FOR_DOCKERSHIM
                              " or older, or choose Kubernetes 1.24 or newer");
    }
    if (!containerd || version_at_least(containerd, oldest))
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "containerd %s is too old for Kubernetes %s", containerd,
              version);
    return fail_hint(err, "upgrade it to %s or newer, or remove it so that gkube installs one",
                     oldest);
}

/* Each node gets a /24. */
static int check_pod_cidr(const struct scene *scene, struct error *err)
{
    long prefix = 0;
    const char *slash = strchr(scene->target->pod_cidr, '/');
    if (!slash || !str_to_long(slash + 1, &prefix) || prefix < 1 || prefix > 24 ||
        facts_joined(scene->facts) || scene->target->adopted ||
        scene->cluster->host_count <= 1UL << (24 - prefix))
        return 0;
    error_set(err, ERROR_CHECK, "the pod network %s has room for %lu nodes, not for %zu",
              scene->target->pod_cidr, 1UL << (24 - prefix), scene->cluster->host_count);
    return fail_hint(err, "set a larger `kubernetes.pod_cidr` before the cluster is first built");
}

enum occasion {
    WARNS_ONCE_JOINED,
    ALWAYS,
    ON_OWN_HOSTS,   /* a node that someone else joined has shown that it can run */
    BEFORE_JOINING, /* a running node is doctor's patient, and must stay open to repair */
    AT_FIRST_SIGHT, /* gkube's own unfinished work must not count against a host */
};

static const struct {
    const char *name;
    host_check *check; /* beside the obstacles under its name; may be NULL */
    enum occasion occasion;
} checks[] = {
    {"gpu-count", check_gpu_count, ALWAYS},
    {"cpu", check_cpu, BEFORE_JOINING},
    {"memory", check_memory, BEFORE_JOINING},
    {"disk", check_disk, BEFORE_JOINING},
    {"mounts", check_mounts, ALWAYS},
    {"kernel-settings", check_kernel_settings, WARNS_ONCE_JOINED},
    {"clock", check_clock, BEFORE_JOINING},
    {"machine-id", check_machine_id, BEFORE_JOINING},
    {"duplicate-address", check_address_is_own, BEFORE_JOINING},
    {"interface", check_interface, BEFORE_JOINING},
    {"subnets", check_subnets_are_free, AT_FIRST_SIGHT},
    {"service-route", check_service_route, BEFORE_JOINING},
    {"name-server", check_name_server, BEFORE_JOINING},
    {"ports", check_ports, AT_FIRST_SIGHT},
    {"leftovers", check_leftovers, AT_FIRST_SIGHT},
    {"kubelet-flags", check_kubelet_flags, BEFORE_JOINING},
    {"runtime-disk", check_runtime_disk, BEFORE_JOINING},
    {"search-domain", check_search_domains, BEFORE_JOINING},
    {"packet-filter", check_packet_filter, BEFORE_JOINING},
    {"ssh-forwarding", NULL, BEFORE_JOINING},
    {"fapolicyd", NULL, BEFORE_JOINING},
    {"packages", check_packages, BEFORE_JOINING},
    {"kernel", check_kernel, ON_OWN_HOSTS},
    {"cgroups", check_cgroups, ON_OWN_HOSTS},
    {"kubelet-package", check_kubelet_package, ON_OWN_HOSTS},
    {"runtime-version", check_runtime, ON_OWN_HOSTS},
    {"pod-cidr", check_pod_cidr, ON_OWN_HOSTS},
    {"driver-choice", check_driver_choice, ALWAYS},
    {"secure-boot", check_secure_boot, ALWAYS},
    {"headers", check_headers, BEFORE_JOINING},
    {"repositories", check_repositories, BEFORE_JOINING},
    {"registries", check_registries, BEFORE_JOINING},
};

struct strlist preflight_names(void)
{
    struct strlist names = list_of(LIST_OF(CHECK_ACCESS, CHECK_PLATFORM));
    for (size_t i = 0; i < LENGTH(checks); i++)
        strlist_add(&names, checks[i].name);
    return names;
}

static enum occasion occasion_of(const struct facts *facts)
{
    if (facts_joined(facts))
        return facts_adopted(facts) ? ALWAYS : ON_OWN_HOSTS;
    bool has_begun = facts_has_path(facts, KUBEADM_MARK) && facts_has_path(facts, HOST_RECORD);
    return has_begun ? BEFORE_JOINING : AT_FIRST_SIGHT;
}

static int decide_preflight(const struct scene *scene, struct plan *plan, struct error *err)
{
    int result = 0;
    for (size_t i = 0; i < LENGTH(checks); i++) {
        struct error problem = {0};
        if (checks[i].occasion > occasion_of(scene->facts) || skips_check(scene, checks[i].name))
            continue;
        if (!(checks[i].check && checks[i].check(scene, &problem)) &&
            !check_obstacles(scene, checks[i].name, &problem))
            continue;
        if (problem.code == ERROR_BUSY) {
            plan_note(plan, "%s", problem.message);
            continue;
        }
        if (checks[i].occasion == WARNS_ONCE_JOINED && facts_joined(scene->facts)) {
            plan_note(plan, "%s; %s", problem.message, problem.hint);
            continue;
        }
        error_set_check(&problem, checks[i].name);
        error_set_hint(&problem, "%s (`--skip-check %s` goes on regardless)", problem.hint,
                       checks[i].name);
        *(result ? &APPEND(plan->problems, plan->problem_count) : err) = problem;
        result = -1;
    }
    return result;
}

const struct step step_preflight = {
    .name = "preflight",
    .decide = decide_preflight,
    .inquiry = supplies_inquiry,
    .files = LIST_OF(RESOLV_CONF, RESOLVEDS_CONF),
    .services = LIST_OF(RESOLVED_SERVICE),
    .packages = LIST_OF("kubelet", "runc"),
    .probes = LIST_OF("probes/preflight.sh", SPACE_PROBE, MOUNTS_PROBE, KERNEL_SETTINGS_PROBE,
                      OBSTACLES_PROBE),
};
