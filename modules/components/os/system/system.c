/* Swap, kernel modules and sysctls: now, and after every boot. */
#include "components/os/system/system.h"

#include "components/kubernetes/membership/membership.h"
#include "components/os/packages/packages.h"

#define FSTAB "/etc/fstab"
#define DISABLED "#gkube# "
#define MASKED_SWAP STATE_DIR "/masked-swap"
#define SWAP_DROP_IN "/etc/systemd/system/kubelet.service.d/gkube-swap.conf"
#define MODULES_FILE "/etc/modules-load.d/gkube.conf"

static const char *const modules[] = {"overlay", "br_netfilter", NULL};
static const char *const sysctls[] = {"net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables",
                                      "net.bridge.bridge-nf-call-ip6tables", NULL};

static const char *without_swap(const char *fstab)
{
    struct strlist lines = str_split(fstab, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        struct strlist fields = str_words(lines.items[i]);
        if (fields.count >= 3 && *fields.items[0] != '#' && str_equal(fields.items[2], "swap"))
            lines.items[i] = str_format(DISABLED "%s", lines.items[i]);
    }
    return strlist_join(lines, "\n");
}

/* cloud-init writes its line again, commented out or not, when Azure has replaced the disk. */
static bool has_cloud_inits_swap(const char *fstab)
{
    struct strlist lines = str_lines(fstab);
    STRLIST_EACH(line, lines)
        if (strlist_has(str_words(line), "swap") && str_contains(line, "comment=cloudconfig"))
            return true;
    return false;
}

static void turn_swap_off(const struct step_context *ctx, struct plan *plan)
{
    const struct facts *facts = ctx->facts;
    if (json_is_false(json_at(ctx->cluster->kubernetes.kubelet, "failSwapOn"))) {
        plan_file(plan, (struct file_change){
                            .path = SWAP_DROP_IN, .pending = "kubelet", .is_unit = true});
        return;
    }
    const char *fstab = facts_text(facts, FSTAB);
    bool was_listed =
        fstab && plan_file(plan, (struct file_change){.path = FSTAB, .text = without_swap(fstab)});
    /* What is in no line and no unit, a service has turned on. */
    if ((facts->swaps.count && !was_listed && !facts->swap_units.count) ||
        has_cloud_inits_swap(fstab))
        plan_file(plan, (struct file_change){SWAP_DROP_IN, template_text("files/swap.conf"),
                                             .mode = 0644});
    if (!was_listed && !facts->swaps.count && !facts->swap_units.count)
        return;
    struct action *action =
        plan_script(plan, "turn swap off", "steps/os/swap-off.sh",
                    json_pack("{s:o}", "units", json_from_strlist(facts->swap_units)));
    action->hint = "free enough memory to hold what is in swap";
    action->effects = facts->swap_units.count ? reload_effects(facts) : 0;
}

struct action *plan_modules(struct plan *plan, struct strlist names)
{
    struct strlist missing = {0};
    STRLIST_EACH(name, names)
        if (!strlist_has(plan->ctx->facts->modules, name))
            strlist_add(&missing, name);
    if (!missing.count)
        return NULL;
    return plan_script(plan, str_format("load %s", strlist_join(missing, ", ")),
                       "steps/os/load-modules.sh",
                       json_pack("{s:o}", "modules", json_from_strlist(missing)));
}

static void set_sysctls(const struct step_context *ctx, struct plan *plan)
{
    struct strbuf text = {0};
    bool in_force = true;
    strbuf_add(&text, "# Written by gkube: Kubernetes routes and filters pod traffic.\n");
    for (const char *const *key = sysctls; *key; key++) {
        strbuf_addf(&text, "%s = 1\n", *key);
        in_force &= str_equal(json_member(ctx->facts->sysctls, *key), "1");
    }
    plan_file(plan, (struct file_change){SYSCTL_FILE, text.data, .mode = 0644});
    if (!in_force)
        plan_script(plan, "apply " SYSCTL_FILE, "steps/os/apply-sysctls.sh",
                    json_pack("{s:s}", "file", SYSCTL_FILE));
}

static int decide_system(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    turn_swap_off(ctx, plan);

    const char *text =
        str_format("# Written by gkube.\n%s\n", strlist_join(list_of(modules), "\n"));
    plan_file(plan, (struct file_change){MODULES_FILE, text, .mode = 0644});
    struct action *load = plan_modules(plan, list_of(modules));
    if (load)
        load->hint = "install the modules of the running kernel, or reboot into one that has them";

    set_sysctls(ctx, plan);
    return 0;
}

/* Modules stay loaded and forwarding on until the next boot: other containers may rely on them. */
static int undo_system(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    struct strlist lines = str_split(facts_text(ctx->facts, FSTAB), '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (str_starts(lines.items[i], DISABLED))
            lines.items[i] += strlen(DISABLED);
    bool had_swap =
        lines.count &&
        plan_file(plan, (struct file_change){.path = FSTAB, .text = strlist_join(lines, "\n")});
    if (had_swap || facts_has_path(ctx->facts, MASKED_SWAP))
        plan_script(plan, "turn swap on again", "steps/os/swap-on.sh", NULL);

    plan_file(plan, (struct file_change){.path = SWAP_DROP_IN});
    plan_file(plan, (struct file_change){.path = MODULES_FILE});
    plan_file(plan, (struct file_change){.path = SYSCTL_FILE});
    return 0;
}

const struct step step_system = {
    .name = "system",
    .decide = decide_system,
    .needs = STEPS(&step_tools),
    .files = LIST_OF(FSTAB, SWAP_DROP_IN, MODULES_FILE, SYSCTL_FILE),
    .sysctls = sysctls,
};

const struct step step_undo_system = {
    .name = "undo-system",
    .decide = undo_system,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(FSTAB, SWAP_DROP_IN, MODULES_FILE, SYSCTL_FILE),
    .paths = LIST_OF(MASKED_SWAP),
};
