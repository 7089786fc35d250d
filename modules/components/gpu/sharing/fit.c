/* Checks, before any change, that a host can share its GPUs as the inventory says. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/gpu/driver/driver.h"
#include "components/gpu/gpushare/gpushare.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/gpu/toolkit/toolkit.h"
#include "components/kubernetes/membership/membership.h"
#include "format/toml.h"
#include "format/toml/syntax.h"

/* gpushare lists a device for each unit of memory, in one message that the kubelet limits. */
enum {
    LARGEST_MESSAGE = 4 << 20,
    BYTES_PER_DEVICE = 61
};

static int check_toolkit(const struct facts *facts, struct error *err)
{
    struct toml *config = toml_parse(facts_text(facts, TOOLKIT_CONFIG), TOOLKIT_CONFIG, err);
    if (!config)
        return -1;
    if (!json_is_false(toml_get(config, ACCEPTS_VARIABLE)))
        return 0;
    error_set(err, ERROR_UNSUPPORTED,
              "%s:%zu makes the runtime ignore NVIDIA_VISIBLE_DEVICES, which gpushare uses to give "
              "a pod its GPU",
              TOOLKIT_CONFIG, toml_line(config, ACCEPTS_VARIABLE));
    return fail_hint(err, "set " ACCEPTS_VARIABLE " = true there, or use time-slicing");
}

static int check_memory(const struct step_context *ctx, struct error *err)
{
    const struct driver_facts *driver = &ctx->facts->driver;
    long unit = str_equal(gpushare_unit(ctx), UNIT_MIB) ? 1 : 1024, total = 0;
    for (size_t i = 0; i < driver->gpu_count; i++) {
        long size = driver->gpus[i].memory_mib / unit;
        total += size;
        if (size && size == driver->gpus[0].memory_mib / unit)
            continue;
        error_set(err, ERROR_UNSUPPORTED,
                  "gpushare assumes that every GPU has as much memory as the first, and GPU %zu "
                  "reports %ld MiB",
                  i, driver->gpus[i].memory_mib);
        return fail_hint(err, "use time-slicing on this host");
    }
    if (total * BYTES_PER_DEVICE <= LARGEST_MESSAGE)
        return 0;
    error_set(
        err, ERROR_UNSUPPORTED,
        "gpushare cannot count this host's %ld MiB in MiB: the kubelet accepts at most %d units",
        total, LARGEST_MESSAGE / BYTES_PER_DEVICE);
    return fail_hint(err, "write `gpushare: {memory_unit: GiB}`");
}

static const json_t *foreign_gpushare(const struct step_context *ctx)
{
    JSON_EACH(daemonset, json_at(context_object(ctx, ALL_DAEMONSETS), "items")) {
        json_t *spec = json_at(daemonset, "spec.template.spec");
        const char *text = spec ? json_compact(spec) : NULL;
        if (str_contains(text, "gpushare") && str_contains(text, "/device-plugins") &&
            !daemonset_plugin(daemonset) &&
            !str_equal(daemonset_path(daemonset), GPUSHARE_DAEMONSET(GPUSHARE_PLUGIN)))
            return daemonset;
    }
    return NULL;
}

/* gkube can guarantee one plugin per node only if every plugin respects its label. */
static int check_plugins(const struct step_context *ctx, struct error *err)
{
    struct plugin_daemonsets found = plugin_daemonsets(ctx->objects);
    const json_t *gpushare = foreign_gpushare(ctx);
    if (!on_gpu_hosts(ctx) || gpushare) {
        error_set(err, ERROR_UNSUPPORTED, "gkube cannot share GPUs beside %s",
                  gpushare ? json_text(gpushare, "metadata.name") : "the GPU Operator");
        return fail_hint(err, "configure sharing there, or uninstall it");
    }
    if (reason_to_leave_alone(found)) {
        error_set(err, ERROR_CHECK, "the GPUs cannot be shared, because %s",
                  reason_to_leave_alone(found));
        return fail_hint(
            err, "run `gkube upgrade-plugin` first, before you change the nodes' sharing mode");
    }
    const char *version =
        str_or(plugin_version(daemonset_plugin(found.own)), ctx->target->plugin_version);
    if (!sharing_needs_config(ctx->host) ||
        (version_in(version, "0") && version_at_least(version, FIRST_WITH_CONFIG)))
        return 0;
    error_set(err, ERROR_UNSUPPORTED,
              "%s needs device plugin " FIRST_WITH_CONFIG " or later, not %s",
              ctx->host->sharing.mode, version);
    return fail_hint(err, "run `gkube upgrade-plugin --version " DEFAULT_PLUGIN_VERSION
                          "` first, before you change the nodes' sharing mode");
}

static int decide_fit(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const json_t *node = ctx->node.node;
    if (check_plugins(ctx, err) || check_mig(ctx, plan, err))
        return -1;
    if (!shares_by(ctx, SHARING_GPUSHARE))
        return 0;
    const char *image = gpushare_plugin_image(ctx);
    if (check_gpushare_image(ctx, image, "gpushare.plugin_image", err) ||
        check_toolkit(ctx->facts, err) || check_memory(ctx, err))
        return -1;

    /* NVIDIA's plugin stays until the node is known to get its successor. */
    if (node_is_ready(node) && amounts_total(node_allocatable(node)) &&
        !node_is_closed_to_plugin(node))
        plan_test_pod(
            plan, (struct test){
                      .name = "image",
                      .summary = "fetch gpushare's device plugin",
                      .image = str_or(ctx->cluster->gpushare.plugin_image, GPUSHARE_PLUGIN_IMAGE),
                      .command = json_pack("[s, s, s]", "sh", "-c",
                                           "command -v gpushare-device-plugin-v2"),
                      .expected = "gpushare-device-plugin-v2",
                      .hint = "name an image that works in `gpushare.plugin_image`, or "
                              "use time-slicing",
                  });
    return 0;
}

static bool where_wanted(const struct step_context *ctx)
{
    return has_gpus(ctx) && ctx->host->sharing.mode;
}

const struct step step_sharing_fit = {
    .name = "sharing-fit",
    .applies = where_wanted,
    .if_adopted = on_any_host,
    .decide = decide_fit,
    .needs = STEPS(&step_nvidia_smi, &step_toolkit),
    .needs_master = STEPS(&step_cluster),
    .files = LIST_OF(TOOLKIT_CONFIG, MIG_FILES),
    .probes = LIST_OF(MIG_PROBE),
    .objects = LIST_OF(ALL_DAEMONSETS, GPUSHARE_DAEMONSET(GPUSHARE_PLUGIN)),
    .reads_node = true,
};
