/* Whether a node should isolate its GPUs, and whether it does. */
#include "base/defaults.h"
#include "components/component.h"
#include "components/gpu/isolation/isolation.h"
#include "components/gpu/sharing/allocatable.h"
#include "components/kubernetes/node/node.h"
#include "components/network/network.h"
#include "components/test_pods.h"

bool host_wants_isolation(const struct step_context *ctx, const struct host *host)
{
    bool is_default =
        !ctx->target->adopted && !str_equal(ctx->cluster->plugin.list_strategy, LIST_BY_VARIABLE);
    return (host->isolation ? host->isolation == ISOLATION_ON : is_default) &&
           !str_equal(host->sharing.mode, SHARING_GPUSHARE);
}

bool wants_isolation(const struct step_context *ctx)
{
    return on_gpu_hosts(ctx) && host_wants_isolation(ctx, ctx->host);
}

bool pod_sees_other_gpus(const struct facts *facts, const struct pod *pod)
{
    /* gpushare's plugin needs them, and is removed when the node's sharing mode changes. */
    return !str_starts(pod_name(pod), "kube-system/" GPUSHARE_PLUGIN "-") &&
           !pod_holds_devices(pod) && strlist_has(facts_found(facts, "pod-with-gpu"), pod->uid);
}

int check_isolation_is_on(const struct step_context *ctx, struct error *err)
{
    if (!on_gpu_hosts(ctx) || ctx->host->isolation == ISOLATION_OFF ||
        shares_by(ctx, SHARING_GPUSHARE) || facts_text(ctx->facts, ISOLATED_CONFIG))
        return 0;
    error_set(err, ERROR_CHECK, "any pod that sets NVIDIA_VISIBLE_DEVICES gets the node's GPUs");
    if (wants_isolation(ctx))
        return fail_hint(err, "`gkube up` isolates them without stopping jobs");
    return fail_hint(err, "%s and run `gkube up`; or accept that with `gpu: {isolation: false}`",
                     ctx->target->adopted ? "write `gpu: {isolation: true}`"
                                          : "remove `plugin.list_strategy` from the inventory");
}

static int decide_is_on(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    (void)plan;
    return check_isolation_is_on(ctx, err);
}

static int decide_test(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    const char *config = facts_text(ctx->facts, ISOLATED_CONFIG);
    if (!config && !ctx->ahead)
        return 0;
    struct test test = {
        .name = "isolation",
        .key = ISOLATION_VERIFIED,
        .summary = "check that a pod gets no GPU through NVIDIA_VISIBLE_DEVICES",
        .image = DNS_TEST_IMAGE,
        .command = json_pack("[s, s, s]", "sh", "-c", template_text("steps/gpu/isolation-test.sh")),
        .env = json_pack("[{s:s, s:s}]", "name", "NVIDIA_VISIBLE_DEVICES", "value", "all"),
        .expected = "no GPU is visible",
        .hint = "`gkube plan` shows whether the runtime's settings have drifted; a toolkit "
                "before " OLDEST_SAFE_TOOLKIT " may need `gkube upgrade`",
    };
    return plan_test_once(plan, test, json_pack("[s?]", config), err);
}

const struct step step_isolation_is_on = {
    .name = "isolation",
    .applies = wants_isolation,
    .if_adopted = on_gpu_hosts,
    .decide = decide_is_on,
    .files = LIST_OF(ISOLATED_CONFIG),
    .is_check = true,
};

const struct step step_isolation_test = {
    .name = "isolation-test",
    .applies = wants_isolation,
    .if_adopted = on_gpu_hosts,
    .decide = decide_test,
    .needs = STEPS(&step_isolation, &step_isolation_is_on, &step_ready),
    .files = LIST_OF(ISOLATED_CONFIG),
    .objects = LIST_OF(NETWORK_RECORD),
    .reads_node = true,
    .is_check = true,
};
