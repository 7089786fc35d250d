#include "components/kubernetes/membership/membership.h"
#include "components/kubernetes/node/node.h"
#include "components/os/packages/packages.h"
#include "components/rdma/rdma.h"

#define MODULES_FILE "/etc/modules-load.d/gkube-rdma.conf"
#define MODULES "ib_uverbs rdma_ucm ib_umad"
#define DEBS "rdma-core", "ibverbs-providers", "ibverbs-utils", "infiniband-diags", "perftest"
#define RPMS "rdma-core", "libibverbs", "libibverbs-utils", "infiniband-diags", "perftest"

/* Pods bring their own libraries, so a host can do without these. */
static void plan_packages(struct plan *plan)
{
    const struct step_context *ctx = plan->ctx;
    struct strlist packages =
        list_of(platform_uses_rpm(ctx->platform) ? LIST_OF(RPMS) : LIST_OF(DEBS));
    if (probed(ctx, "rdma-vendor-stack") || platform_is_retired(ctx->platform))
        return;
    if (!ctx->options->bundle || ctx->host->rdma == RDMA_ON)
        plan_install(plan, packages);
    else if (!facts_package(ctx->facts, "perftest"))
        plan_note(plan,
                  "the RDMA tools are not installed; a bundle has them only with `rdma: true`");
}

/* It does not look at the ports again: after a reboot in this run they take a while to come up. */
static int decide_host(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (ctx->host->rdma == RDMA_OFF) {
        plan_file(plan, (struct file_change){.path = MODULES_FILE});
        return 0;
    }
    plan_packages(plan);
    plan_file(plan, (struct file_change){
                        MODULES_FILE,
                        str_format("# Written by gkube.\n%s\n", str_replace(MODULES, " ", "\n")),
                        .mode = 0644});
    struct strlist modules = str_words(MODULES), missing = {0};
    STRLIST_EACH(module, modules)
        if (!strlist_has(facts_found(ctx->facts, "rdma-module"), module))
            strlist_add(&missing, module);
    if (missing.count)
        plan_script(plan, "load the RDMA modules", "steps/os/load-modules.sh",
                    json_pack("{s:o}", "modules", json_from_strlist(missing)))
            ->hint = "install the kernel's other modules, which on Ubuntu are linux-modules-extra; "
                     "or write `rdma: false`";
    return 0;
}

/* A port that is down now must not undo the set-up. */
static bool has_work(const struct step_context *ctx)
{
    return uses_rdma(ctx) || (ctx->host->rdma == RDMA_OFF && facts_text(ctx->facts, MODULES_FILE));
}

static int decide_record(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)err;
    if (!ctx->node.node)
        return plan_defer(plan, "record the RDMA ports");
    json_t *ports = ctx->host->rdma == RDMA_OFF ? NULL : ports_to_record(ctx);
    const char *text = json_object_size(ports) ? json_compact(ports) : NULL;
    if (str_equal(text, api_annotation(ctx->node.node, RDMA_PORTS)))
        return 0;
    json_t *patch = annotation_patch(RDMA_PORTS, text);
    json_object_update_recursive(patch, label_patch(RDMA_LABEL, text ? "true" : NULL));
    plan_patch(plan, text ? "record the RDMA ports" : "forget the RDMA ports",
               node_path(node_name(ctx->host)), patch);
    return 0;
}

static int undo_rdma(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)ctx, (void)err;
    plan_file(plan, (struct file_change){.path = MODULES_FILE});
    return 0;
}

static int report(struct strlist problems, const char *hint, struct error *err)
{
    return problems.count ? found(err, NULL, hint, "%s", strlist_join(problems, "; ")) : 0;
}

static int diagnose_ports(const struct step_context *ctx, struct error *err)
{
    return report(
        rdma_port_problems(ctx),
        str_format("look at the cable and the switch; `kubectl annotate node %s " RDMA_PORTS
                   "-` forgets what the ports have been",
                   node_name(ctx->host)),
        err);
}

static int diagnose_gpudirect(const struct step_context *ctx, struct error *err)
{
    return report(gpudirect_problems(ctx), "docs/training.md says what GPUDirect needs", err);
}

static const struct step step_rdma = {
    .name = "rdma",
    .applies = has_work,
    .decide = decide_host,
    .needs = STEPS(&step_tools),
    .files = LIST_OF(MODULES_FILE),
    .packages = LIST_OF(DEBS, RPMS),
    .probes = LIST_OF(RDMA_PROBE),
};

static const struct step step_record = {
    .name = "rdma-ports",
    .applies = has_work,
    .decide = decide_record,
    .needs = STEPS(&step_rdma, &step_node),
    .uses = STEPS(&step_rdma),
    .reads_node = true,
};

static const struct step step_undo_rdma = {
    .name = "undo-rdma",
    .decide = undo_rdma,
    .needs = STEPS(&step_reset),
    .files = LIST_OF(MODULES_FILE),
};

const struct step step_read_rdma = {
    .name = "rdma",
    .if_adopted = on_any_host,
    .probes = LIST_OF(RDMA_PROBE),
    .objects = LIST_OF(RDMA_NODES),
    .is_check = true,
};

const struct component component_rdma = {
    .name = "rdma",
    .steps = {[PREPARE] = STEPS(&step_rdma),
              [INSTALL] = STEPS(&step_record),
              [DOCTOR] = STEPS(&step_read_rdma),
              [UNINSTALL] = STEPS(&step_undo_rdma)},
    .checks = (const struct check[]){{"rdma", diagnose_ports, .needs = MEMBERSHIP},
                                     {"gpudirect", diagnose_gpudirect, .needs = MEMBERSHIP},
                                     {0}},
};
