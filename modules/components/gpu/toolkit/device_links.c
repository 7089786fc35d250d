/*
 * runc tells systemd a container's devices as /dev/char/MAJOR:MINOR. Where such a path must exist
 * for that, NVIDIA's devices need links, which older drivers do not make.
 */
#include "components/component.h"
#include "components/gpu/driver/driver.h"
#include "components/gpu/toolkit/toolkit.h"
#include "components/kubernetes/membership/membership.h"
#include "components/runtime/runtime.h"

#define SERVICE "gkube-device-links"
#define UNIT "/etc/systemd/system/" SERVICE ".service"
#define NVIDIA_CTK "/usr/bin/nvidia-ctk"

/* NULL if neither systemd nor runc needs the paths. */
static const char *software_that_needs_links(const struct step_context *ctx)
{
    const char *systemd = probed(ctx, "systemd"), *runc = probed(ctx, "runc");
    if (version_at_least(systemd, "1") && !version_at_least(systemd, "240"))
        return str_format("systemd %s", systemd);
    if (version_at_least(runc, "1.1.3") && !version_at_least(runc, "1.1.7"))
        return str_format("runc %s", runc);
    return NULL;
}

static int decide_device_links(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    const struct facts *facts = ctx->facts;
    struct strlist pods = facts_found(facts, HOOKED_PODS);
    if (pods.count)
        plan_note(
            plan,
            "`systemctl daemon-reload` would take the GPUs from %s (%s); a device plugin that "
            "passes device specs, or the toolkit's CDI mode, protects pods that start later",
            str_count(pods.count, "pod"), strlist_summary(pods, 3));

    const char *software = software_that_needs_links(ctx);
    if (!software)
        return 0;
    if (!facts_has_path(facts, NVIDIA_CTK) && facts_has_path(facts, NVIDIA_RUNTIME)) {
        plan_note(plan,
                  "with %s, containers lose their GPUs when systemd reloads, and this toolkit has "
                  "no nvidia-ctk to prevent it; upgrade the toolkit",
                  software);
        return 0;
    }
    /* systemd finds a new unit without the reload that this is meant to make safe. */
    plan_file(plan, (struct file_change){UNIT, template_text("files/device-links.service"),
                                         .mode = 0644});
    plan_service(plan, (struct service_state){.name = SERVICE});
    return 0;
}

static int undo_device_links(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    plan_unit_removal(plan, SERVICE, UNIT);
    return 0;
}

const struct step step_device_links = {
    .name = "device-links",
    .applies = on_gpu_hosts,
    .if_adopted = on_gpu_hosts,
    .decide = decide_device_links,
    .needs = STEPS(&step_runtime_packages, &step_nvidia_smi),
    .files = LIST_OF(UNIT),
    .paths = LIST_OF(NVIDIA_CTK, NVIDIA_RUNTIME),
    .services = LIST_OF(SERVICE ".service"),
    .probes = LIST_OF(RELOAD_PROBE),
};

const struct step step_undo_device_links = {
    .name = "undo-device-links",
    .decide = undo_device_links,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(UNIT),
};
