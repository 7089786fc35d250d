/* What the host's own automatic updates may do to a node. Holds keep its packages: see holds.c. */
#include "format/template.h"
#include "steps/steps.h"

#define NEEDRESTART "/etc/needrestart/needrestart.conf"
#define EXCEPTIONS "/etc/needrestart/conf.d/gkube.conf"

static int decide_updates(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    if (facts_has_path(scene->facts, NEEDRESTART))
        plan_file(plan, (struct file_change){EXCEPTIONS, template_text("files/needrestart.conf"),
                                             .mode = 0644});
    if (facts_found(scene->facts, "automatic-reboot").count)
        plan_note(plan, "unattended-upgrades reboots this host by itself, under whatever jobs run: "
                        "set Unattended-Upgrade::Automatic-Reboot to false in /etc/apt/apt.conf.d");
    return 0;
}

static int undo_updates(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)scene, (void)err;
    plan_file(plan, (struct file_change){.path = EXCEPTIONS});
    return 0;
}

const struct step step_updates = {
    .name = "updates",
    .decide = decide_updates,
    .needs = LIST_OF("nouveau", "identity"),
    .files = LIST_OF(EXCEPTIONS),
    .paths = LIST_OF(NEEDRESTART),
    .probes = LIST_OF("probes/updates.sh"),
};

const struct step step_undo_updates = {
    .name = "undo-updates",
    .decide = undo_updates,
    .needs = LIST_OF("reset"),
    .files = LIST_OF(EXCEPTIONS),
};
