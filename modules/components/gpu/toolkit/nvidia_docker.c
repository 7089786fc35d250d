/*
 * Removes nvidia-docker 1 from a host, in the order that NVIDIA gives: the containers that use its
 * volumes, the volumes, and then the package.
 */
#include "components/component.h"
#include "components/os/packages/packages.h"
#include "components/runtime/runtime.h"

#define PACKAGE "nvidia-docker"
#define PLUGIN "/usr/bin/nvidia-docker-plugin"

static bool has_package(const struct facts *facts)
{
    const struct package *package = facts_package(facts, PACKAGE);
    return package && !version_at_least(package->version, "2");
}

static bool has_version_1(const struct step_context *ctx)
{
    return on_gpu_hosts(ctx) && (has_package(ctx->facts) || facts_has_path(ctx->facts, PLUGIN));
}

/* What a container has written outside its volumes goes with it, whether it runs or not. */
static void plan_volume_removal(struct plan *plan)
{
    struct strlist lines = facts_found(plan->ctx->facts, "nvidia-docker-container");
    struct strlist ids = {0}, names = {0};
    unsigned effects = 0;
    STRLIST_EACH(line, lines) {
        struct strlist words = str_words(line);
        if (words.count < 3)
            continue;
        strlist_add(&ids, words.items[0]);
        strlist_add(&names, words.items[1]);
        effects |= EFFECT_DELETE_DATA | (str_equal(words.items[2], "true") ? EFFECT_DISRUPT : 0);
    }

    const char *summary = "remove the volumes of nvidia-docker 1";
    if (ids.count)
        summary = str_format("%s with %s (%s)", summary, str_count(ids.count, "container"),
                             strlist_summary(names, 12));
    struct action *action = plan_script(plan, summary, "steps/gpu/remove-nvidia-docker-volumes.sh",
                                        json_pack("{s:o}", "containers", json_from_strlist(ids)));
    action->effects = effects;
    action->hint = "a container may have been started meanwhile; run the command again";
}

static int decide_nvidia_docker(const struct step_context *ctx, struct plan *plan,
                                struct error *err)
{
    const struct facts *facts = ctx->facts;
    if (!has_package(facts)) {
        plan_note(plan, "nvidia-docker 1 was installed without its package, and is left alone");
        return 0;
    }
    if (!uses_docker(ctx) && !str_equal(ctx->host->toolkit.package, NVIDIA_DOCKER2)) {
        plan_note(plan, "nvidia-docker 1 is left alone, since Kubernetes does not use Docker here; "
                        "`toolkit: {package: " NVIDIA_DOCKER2 "}` replaces it");
        return 0;
    }
    if (facts_program(facts, "dockerd") && !facts_found(facts, "nvidia-docker-listed").count) {
        error_set(
            err, ERROR_CHECK,
            "nvidia-docker 1 must be removed, and Docker cannot list the containers that use it");
        return fail_hint(err, "run `systemctl start docker` on the host, and the command again");
    }
    plan_volume_removal(plan);
    plan_remove(plan, list_of(LIST_OF(PACKAGE)));
    return 0;
}

/* Nothing is removed before its successor's repository is in place. */
const struct step step_nvidia_docker = {
    .name = "nvidia-docker-1",
    .applies = has_version_1,
    .if_adopted = on_gpu_hosts,
    .decide = decide_nvidia_docker,
    .needs = STEPS(&step_repositories),
    .paths = LIST_OF(PLUGIN),
    .packages = LIST_OF(PACKAGE),
    .probes = LIST_OF("probes/nvidia-docker.sh"),
};
