/* MIG instances: whether a layout fits the GPUs, and making it, now and at every boot. */
#include "components/component.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/gpu/sharing/sharing.h"

enum {
    FIRST_AMPERE_ID = 0x2000
};

/* A shape takes `size` adjacent eighths of a GPU's memory, from one of the `starts`. */
struct shape {
    int size;
    const char *starts;
};

static const struct shape seven_slices[] = {{1, "0123456"}, {2, "0246"}, {2, "024"},
                                            {4, "04"},      {4, "0"},    {8, "0"}};
static const struct shape four_slices[] = {{1, "0123"}, {2, "02"}, {4, "0"}};

/* Profiles are in the order of their shapes. From NVIDIA's MIG user guide and mig-parted. */
static const struct model {
    const char *ids;
    const struct shape *shapes;
    const char *profiles;
} models[] = {
    {"20b0 20b1 20f1 20f6", seven_slices, "1g.5gb 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb"},
    {"20b2 20b5 20f3 20f5 2322 2324 2330 2331", seven_slices,
     "1g.10gb 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"},
    {"2321 233a", seven_slices, "1g.12gb 1g.24gb 2g.24gb 3g.47gb 4g.47gb 7g.94gb"},
    {"20b6 2329 233d 2342", seven_slices, "1g.12gb 1g.24gb 2g.24gb 3g.48gb 4g.48gb 7g.96gb"},
    {"2335 233b", seven_slices, "1g.18gb 1g.35gb 2g.35gb 3g.71gb 4g.71gb 7g.141gb"},
    {"2348", seven_slices, "1g.18gb 1g.36gb 2g.36gb 3g.72gb 4g.72gb 7g.144gb"},
    {"2901", seven_slices, "1g.23gb 1g.45gb 2g.45gb 3g.90gb 4g.90gb 7g.180gb"},
    {"3182", seven_slices, "1g.34gb 1g.67gb 2g.67gb 3g.135gb 4g.135gb 7g.269gb"},
    {"20b7", four_slices, "1g.6gb 2g.12gb 4g.24gb"},
};

static const struct model *model_of(const struct pci_gpu *gpu)
{
    for (size_t i = 0; i < LENGTH(models); i++)
        if (strlist_has(str_words(models[i].ids), str_format("%04lx", gpu->device_id)))
            return &models[i];
    return NULL;
}

/* The smallest profile also comes with the GPU's media engines, and so does an A30's second. */
static const struct shape *shape_of(const struct model *model, const char *profile)
{
    struct strlist names = str_words(model->profiles);
    for (size_t i = 0; i < names.count; i++) {
        bool has_media = i == 0 || (i == 1 && model->shapes == four_slices);
        if (str_equal(profile, names.items[i]) ||
            (has_media && str_equal(profile, str_format("%s+me", names.items[i]))))
            return &model->shapes[i];
    }
    return NULL;
}

static bool fits(const struct model *model, struct strlist profiles, size_t next, unsigned taken)
{
    if (next == profiles.count)
        return true;
    const struct shape *shape = shape_of(model, profiles.items[next]);
    for (const char *start = shape->starts; *start; start++) {
        unsigned place = ((1U << shape->size) - 1) << (*start - '0');
        if (!(taken & place) && fits(model, profiles, next + 1, taken | place))
            return true;
    }
    return false;
}

static int check_layout(const struct model *model, const struct pci_gpu *gpu,
                        struct strlist profiles, struct error *err)
{
    struct strlist names = str_words(model->profiles);
    size_t with_media = 0;
    STRLIST_EACH(profile, profiles) {
        with_media += str_ends(profile, "+me");
        if (shape_of(model, profile))
            continue;
        error_set(err, ERROR_UNSUPPORTED, "the GPU at %s has no MIG profile %s", gpu->slot,
                  profile);
        return fail_hint(err, "it has %s, and %s+me", strlist_join(names, ", "), names.items[0]);
    }
    if (with_media <= 1 && fits(model, profiles, 0, 0))
        return 0;
    error_set(err, ERROR_UNSUPPORTED, "the MIG instances %s do not fit on the GPU at %s together",
              strlist_join(profiles, ", "), gpu->slot);
    return fail_hint(err, "their slices and memory must stay within %s, with at most one +me",
                     names.items[names.count - 1]);
}

/* The probe prints "CURRENT, PENDING" for each GPU. */
static size_t gpus_with_mode(const struct facts *facts, const char *start)
{
    size_t count = 0;
    struct strlist modes = facts_found(facts, "mig-mode");
    STRLIST_EACH(mode, modes)
        count += str_starts(mode, start);
    return count;
}

int check_mig(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const struct facts *facts = ctx->facts;
    if (!shares_by(ctx, SHARING_MIG)) {
        if (facts_text(facts, MIG_SCRIPT) || !gpus_with_mode(facts, "Enabled"))
            return 0;
        error_set(err, ERROR_UNSUPPORTED,
                  "%s needs whole GPUs, and MIG was turned on outside gkube",
                  ctx->host->sharing.mode);
        return fail_hint(err, "turn it off with `nvidia-smi -mig 0`, or write `sharing: mig`");
    }

    bool denied = gpus_with_mode(facts, "[N/A]") || gpus_with_mode(facts, "N/A"), unknown = false;
    for (size_t i = 0; i < facts->pci_gpu_count; i++) {
        const struct pci_gpu *gpu = &facts->pci_gpus[i];
        const struct model *model = model_of(gpu);
        if (denied || gpu->device_id < FIRST_AMPERE_ID) {
            error_set(err, ERROR_UNSUPPORTED, "this host has a GPU without MIG");
            return fail_hint(err, "MIG needs an A30, A100, H100 or newer data center GPU; "
                                  "time-slicing and gpushare work on any");
        }
        if (model && check_layout(model, gpu, ctx->host->sharing.profiles, err))
            return -1;
        unknown |= !model;
    }
    if (unknown && mig_differs(ctx))
        plan_note(plan, "gkube does not know this GPU's MIG profiles, so only the driver will tell "
                        "whether the layout fits");
    return 0;
}

static bool has_layout(const char *instances, struct strlist profiles)
{
    struct strlist found = str_words(instances);
    long balance = 0;
    /* The first word is the GPU's index. */
    STRLIST_EACH(profile, profiles) {
        STRLIST_EACH(other, profiles)
            balance += str_equal(other, profile);
        STRLIST_EACH(other, found)
            balance -= str_equal(other, profile);
        if (balance)
            return false;
    }
    return found.count == profiles.count + 1;
}

static bool mode_differs(const struct step_context *ctx)
{
    const struct facts *facts = ctx->facts;
    if (shares_by(ctx, SHARING_MIG))
        return gpus_with_mode(facts, "Enabled, Enabled") != facts->pci_gpu_count;
    return facts_text(facts, MIG_SCRIPT) &&
           (gpus_with_mode(facts, "Enabled") || gpus_with_mode(facts, "Disabled, Enabled"));
}

bool mig_differs(const struct step_context *ctx)
{
    struct strlist gpus = facts_found(ctx->facts, "mig-instances");
    STRLIST_EACH(instances, gpus)
        if (shares_by(ctx, SHARING_MIG) && !has_layout(instances, ctx->host->sharing.profiles))
            return true;
    return mode_differs(ctx);
}

static const char *script_for(struct strlist profiles)
{
    return template_script("steps/gpu/mig.sh",
                           json_pack("{s:s}", "layout", strlist_join(profiles, ",")));
}

/* A first `up` asks nothing, and so tries a master's GPUs without a reboot as the fallback. */
static bool may_reboot(const struct step_context *ctx)
{
    return !ctx->host->is_master || node_has_gpus(ctx->node.node) ||
           gpus_with_mode(ctx->facts, "Disabled, Enabled");
}

static void plan_boot_files_removal(struct plan *plan)
{
    if (facts_text(plan->ctx->facts, MIG_SCRIPT) || facts_text(plan->ctx->facts, MIG_UNIT))
        plan_script(
            plan, "stop creating MIG instances at boot", "steps/gpu/remove-unit.sh",
            json_pack("{s:s, s:[s, s]}", "service", MIG_SERVICE, "files", MIG_UNIT, MIG_SCRIPT));
}

void plan_mig(struct plan *plan)
{
    const struct step_context *ctx = plan->ctx;
    const char *script = script_for(ctx->host->sharing.profiles);
    bool wanted = shares_by(ctx, SHARING_MIG);
    /* The script stays until MIG is off: it is how gkube knows that the instances are its own. */
    if (wanted || mig_differs(ctx))
        plan_file(plan, (struct file_change){MIG_SCRIPT, script, .mode = 0644});
    if (wanted) {
        plan_file(plan, (struct file_change){MIG_UNIT, template_text("files/" MIG_SERVICE),
                                             .mode = 0644});
        plan_service(plan, (struct service_state){.name = "gkube-mig", .only_enable = true});
    }
    if (mode_differs(ctx) && may_reboot(ctx)) {
        plan_reboot(plan,
                    str_format("if the GPUs cannot turn MIG %s otherwise", wanted ? "on" : "off"))
            ->script = str_format("only_mode=1\n%s", script);
        if (on_the_master(ctx))
            plan_wait(plan, ACTION_WAIT_FOR_API, "the API server");
    }
    if (mig_differs(ctx)) {
        struct action *action =
            plan_add(plan, ACTION_SCRIPT, wanted ? "create the MIG instances" : "turn MIG off");
        action->script = script;
        action->hint = "end any process that still uses a GPU, and run the command again";
    }
    if (!wanted)
        plan_boot_files_removal(plan);
}

/* A host that leaves is not rebooted, and is not held back by GPUs that are in use. */
void plan_mig_undo(struct plan *plan)
{
    if (facts_text(plan->ctx->facts, MIG_SCRIPT))
        plan_script(plan, "turn MIG off, at the latest with the next boot", "steps/gpu/mig.sh",
                    json_pack("{s:s, s:b}", "layout", "", "may_fail", true));
    plan_boot_files_removal(plan);
}
