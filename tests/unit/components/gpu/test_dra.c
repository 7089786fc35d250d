/* Moving a node between the device plugin and DRA, and who holds a GPU there. */
#include "tests/unit/components/context.h"

#include "components/gpu/dra/dra.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/sharing/sharing.h"
#include "diagnosis/gpu_use.h"

#define DRA "gpu: {allocator: dra}\n"
#define NODE(gate)                                                             \
    "metadata: {name: n1, labels: {nvidia.com/gpu.present: 'true'" gate "}}\n" \
    "status: {conditions: [{type: Ready, status: 'True'}]}"
#define ON_DRA NODE(", gkube/plugin: dra")
#define GPU(name, uuid) \
    "{name: " name ", attributes: {type: {string: gpu}, uuid: {string: " uuid "}}}"
#define SLICE(generation, devices) \
    "{spec: {nodeName: n1, pool: {generation: " generation "}, devices: [" devices "]}}"
#define SLICES "items: [" SLICE("2", GPU("gpu-0", "GPU-aa") ", " GPU("gpu-1", "GPU-bb")) "]"
#define CLAIM(name, result)                 \
    "{metadata: {namespace: a, name: " name \
    "}, status: {allocation: {devices: {results: [{" result "}]}}}}"

static struct step_context *node_with(const char *settings, const char *node)
{
    struct step_context *ctx = worker_context(settings, JOINED WORKING_T4),
                        *before = worker_context(DRA, "");
    context_follow(ctx, plan_of(&step_plugin, ctx));
    context_follow(ctx, plan_of(&step_dra_driver, before));
    ctx->node.node = tree_of(node);
    return ctx;
}

static json_t *test_pod_in(const struct plan *plan)
{
    return json_at(action_with(plan, "CUDA")->object, "spec");
}

TEST(unsupported_combinations_are_refused_by_the_inventory)
{
    static const char *const cases[][2] = {
        {"gpu: {allocator: dra, sharing: time-slicing, replicas: 2}", "needs the device plugin"},
        {DRA "kubernetes: {version: 1.34.1}", "needs Kubernetes 1.34.2"},
        {DRA "kubernetes: {version: 1.33}", "needs Kubernetes 1.34.2"},
        {DRA "runtime: docker", "needs containerd 2"},
        {DRA "runtime: {name: containerd, version: 1.7.28}", "needs containerd 2"},
        {DRA "addons: {gpu_operator: true}", "gpu_operator"},
        {DRA "driver: {branch: 550}", "needs driver 565"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_contains(inventory_refusal(str_format("%s\n", cases[i][0])), cases[i][1]);
    assert_true(cluster_of(DRA "kubernetes: {version: 1.34}\n")->hosts[1].uses_dra);
}

TEST(a_host_with_an_old_runtime_is_refused_before_any_change)
{
    struct step_context *ctx =
        worker_context(DRA, JOINED WORKING_T4 "program containerd containerd v1.7.24\n");
    assert_contains(refusal_of(&step_dra_fit, ctx)->message,
                    "containerd 2, and the host has 1.7.24");
}

TEST(one_has_stopped_before_the_other_starts)
{
    const struct plan *there = plan_of(&step_sharing, node_with(DRA, NODE()));
    assert_string_equal(
        summaries(there),
        "replace the device plugin with the DRA driver; wait for the old device plugin to stop; "
        "wait for the node to stop advertising GPUs; delete the node's ResourceSlices; label the "
        "node for the DRA driver; wait for the DRA driver to offer 1 GPU; make a CUDA call in a "
        "pod");
    assert_int_equal(there->actions[0].effects, EFFECT_STOP_DEVICE_PODS);
    assert_contains(there->actions[1].pod_selector, DRA_DRIVER);
    assert_tree(json_at(first_container(test_pod_in(there)), "resources"),
                "limits: {nvidia.com/gpu: '1'}");
    assert_plan(&step_sharing, node_with(DRA, ON_DRA), "");

    const struct plan *back = plan_of(&step_sharing, node_with("", ON_DRA));
    assert_contains(summaries(back),
                    "delete the node's ResourceSlices; label the node for sharing: none");
    assert_true(json_is_null(json_object_get(
        json_at(action_with(back, "label")->object, "metadata.labels"), PLUGIN_GATE)));
}

TEST(limits_are_served_only_where_kubernetes_can)
{
    const char *settings = DRA "kubernetes: {version: 1.35}\n";
    const struct plan *plan = plan_of(&step_dra_driver, master_context(settings, ""));
    assert_null(json_at(action_with(plan, "DeviceClass")->object, "spec.extendedResourceName"));
    assert_contains(notes_of(plan), "only through a claim");
    assert_non_null(json_at(test_pod_in(plan_of(&step_sharing, node_with(settings, NODE()))),
                            "resourceClaims"));
}

TEST(a_node_is_verified_only_with_the_inventorys_allocator)
{
    assert_contains(refusal_of(&step_gpus, node_with(DRA, NODE()))->message, "allocator, dra");
    assert_contains(refusal_of(&step_gpus, node_with("", ON_DRA))->message,
                    "allocator, device-plugin");
}

TEST(a_daemonsets_claim_keeps_the_driver)
{
    struct step_context *ctx = node_with("", ON_DRA);
    APPEND(ctx->node.pods, ctx->node.pod_count) =
        (struct pod){"a", "monitor", .stays = true, .claimed_gpus = list_of(LIST_OF("GPU-aa"))};
    assert_contains(refusal_of(&step_sharing, ctx)->message, "a/monitor");
}

TEST(only_the_newest_generation_of_a_pool_counts)
{
    json_t *slices = tree_of("items: [" SLICE("1", GPU("gpu-7", "GPU-old")) ", " SLICE(
        "2", GPU("gpu-0",
                 "GPU-aa")) ", " SLICE("1", GPU("gpu-8",
                                                "GPU-older")) ", " SLICE("2", GPU("gpu-1",
                                                                                  "GPU-bb")) "]");
    assert_tree(slices_gpus(slices), "n1: {gpu-0: GPU-aa, gpu-1: GPU-bb}");
}

TEST(a_shared_claim_counts_once_and_other_devices_not_at_all)
{
    struct gpu_use use = gpu_use_new();
    use.slices = slices_gpus(tree_of(SLICES));
    use.claims = claims_by_path(
        tree_of("items: [" CLAIM("shared", "driver: gpu.nvidia.com, device: gpu-1") ", " CLAIM(
            "nic", "driver: net, device: gpu-0") ", " CLAIM("watch",
                                                            "driver: gpu.nvidia.com, device: "
                                                            "gpu-0, adminAccess: true") "]"));
    gpu_use_add_node(&use, tree_of(ON_DRA));
    STRLIST_EACH(claim, str_words("shared shared nic watch"))
        gpu_use_add_pod(
            &use, tree_of(str_format(
                      "{metadata: {namespace: a, name: p%zu, uid: u%zu}, spec: {nodeName: n1, "
                      "resourceClaims: [{resourceClaimName: %s}]}}",
                      claim_at, claim_at, claim)));
    assert_tree(json_at(gpu_use_report(&use), "totals"),
                "[{name: nvidia.com/gpu, unit: null, allocated: 1, total: 2}]");
    assert_tree(use.claimed, "{u0: [GPU-bb], u1: []}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unsupported_combinations_are_refused_by_the_inventory),
        cmocka_unit_test(a_host_with_an_old_runtime_is_refused_before_any_change),
        cmocka_unit_test(one_has_stopped_before_the_other_starts),
        cmocka_unit_test(limits_are_served_only_where_kubernetes_can),
        cmocka_unit_test(a_node_is_verified_only_with_the_inventorys_allocator),
        cmocka_unit_test(a_daemonsets_claim_keeps_the_driver),
        cmocka_unit_test(only_the_newest_generation_of_a_pool_counts),
        cmocka_unit_test(a_shared_claim_counts_once_and_other_devices_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
