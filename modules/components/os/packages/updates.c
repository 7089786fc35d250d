/* What the host's own automatic updates may do to a node. Holds keep its packages: see holds.c. */
#include "components/component.h"
#include "components/kubernetes/membership/membership.h"
#include "components/os/packages/packages.h"

#define NEEDRESTART "/etc/needrestart/needrestart.conf"
#define EXCEPTIONS "/etc/needrestart/conf.d/gkube.conf"

static int decide_updates(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (facts_has_path(ctx->facts, NEEDRESTART))
        plan_file(plan, (struct file_change){EXCEPTIONS, template_text("files/needrestart.conf"),
                                             .mode = 0644});
    if (facts_found(ctx->facts, "automatic-reboot").count)
        plan_note(plan, "unattended-upgrades reboots this host automatically, even while jobs run: "
                        "set Unattended-Upgrade::Automatic-Reboot to false in /etc/apt/apt.conf.d");
    return 0;
}

static int undo_updates(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    plan_file(plan, (struct file_change){.path = EXCEPTIONS});
    return 0;
}

const struct step step_updates = {
    .name = "updates",
    .if_adopted = on_gpu_hosts,
    .decide = decide_updates,
    .needs = STEPS(&step_nouveau, &step_identity),
    .files = LIST_OF(EXCEPTIONS),
    .paths = LIST_OF(NEEDRESTART),
    .probes = LIST_OF("probes/updates.sh"),
};

const struct step step_undo_updates = {
    .name = "undo-updates",
    .decide = undo_updates,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(EXCEPTIONS),
};
