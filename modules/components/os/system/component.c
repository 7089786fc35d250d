/* The host's kernel, disks and network, as Kubernetes needs them. */
#include <string.h>

#include "components/component.h"
#include "components/os/system/system.h"

static int check_search_domains(const struct step_context *ctx, struct error *err)
{
    const char *domain = probed(ctx, "wildcard-domain");
    if (!domain || json_text(ctx->cluster->kubernetes.kubelet, "resolvConf"))
        return 0;
    return found(err, NULL, "name a file without that domain in `kubernetes.kubelet.resolvConf`",
                 "every name under the search domain %s resolves, so pods would get that address "
                 "for names outside the cluster",
                 str_lines(domain).items[0]);
}

/* Each node gets a /24. */
static int check_pod_cidr(const struct step_context *ctx, struct error *err)
{
    long prefix = 0;
    const char *slash = strchr(ctx->target->pod_cidr, '/');
    if (!slash || !str_to_long(slash + 1, &prefix) || prefix < 1 || prefix > 24 ||
        facts_joined(ctx->facts) || ctx->target->adopted ||
        ctx->cluster->host_count <= 1UL << (24 - prefix))
        return 0;
    error_set(err, ERROR_CHECK, "the pod network %s has room for %lu nodes, not for %zu",
              ctx->target->pod_cidr, 1UL << (24 - prefix), ctx->cluster->host_count);
    return fail_hint(err, "set a larger `kubernetes.pod_cidr` before the cluster is first built");
}

static const struct check checks[] = {
    {"cpu", check_cpu, .preflight = BEFORE_JOINING},
    {"memory", check_memory, .preflight = BEFORE_JOINING},
    {"disk", check_disk, BEFORE_JOINING, MEMBERSHIP, BASICS},
    {"mounts", check_mounts, .preflight = ALWAYS},
    {"clock", check_clock, BEFORE_JOINING, MEMBERSHIP, BASICS},
    {"machine-id", check_machine_id, BEFORE_JOINING, .needs = MEMBERSHIP},
    {"kernel-settings", check_kernel_settings, WARNS_ONCE_JOINED, MEMBERSHIP, SETTINGS},
    {"duplicate-address", check_address_is_own, .preflight = BEFORE_JOINING},
    {"interface", check_interface, .preflight = BEFORE_JOINING},
    {"subnets", check_subnets_are_free, .preflight = ON_FIRST_RUN},
    {"service-route", check_service_route, .preflight = BEFORE_JOINING},
    {"name-server", check_name_server, .preflight = BEFORE_JOINING},
    {"ports", check_ports, .preflight = ON_FIRST_RUN},
    {"leftovers", check_leftovers, .preflight = ON_FIRST_RUN},
    {"search-domain", check_search_domains, .preflight = BEFORE_JOINING},
    {"ssh-forwarding", .preflight = BEFORE_JOINING},
    {"fapolicyd", .preflight = BEFORE_JOINING},
    {"kernel", check_kernel, .preflight = ON_OWN_HOSTS},
    {"cgroups", check_cgroups, .preflight = ON_OWN_HOSTS},
    {"pod-cidr", check_pod_cidr, .preflight = ON_OWN_HOSTS},
    {0},
};

const struct component component_host_settings = {
    .name = "system",
    .steps = {[PREPARE] = STEPS(&step_system, &step_inotify, &step_selinux, &step_disks),
              [UNINSTALL] = STEPS(&step_undo_selinux, &step_undo_disks, &step_undo_inotify,
                                  &step_undo_system)},
    .checks = checks,
};
