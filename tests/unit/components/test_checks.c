#include "tests/unit/components/context.h"

#include "components/gpu/driver/driver.h"
#include "components/gpu/plugin/plugin.h"
#include "components/kubernetes/node/node.h"
#include "components/preflight/preflight.h"

#define READY_NODE                                                             \
    "status: {allocatable: {nvidia.com/gpu: '1'}, nodeInfo: {bootID: this},\n" \
    "         conditions: [{type: Ready, status: 'True'}]}"
#define CUDA_TEST "make a CUDA call in a pod; record that the test passed"

static const char *preflight_refusal(const char *settings, const char *lines)
{
    return refusal_of(&step_preflight, worker_context(settings, lines))->message;
}

TEST(preflight_refuses_hosts_that_cannot_work)
{
    assert_plan(&step_preflight, worker_context("gpu: {count: 1}", T4_CARD), "");
    assert_contains(preflight_refusal("gpu: {count: 2}", T4_CARD), "has 1 NVIDIA GPU");
    assert_contains(preflight_refusal("", INSTALLED("kubelet", "1.30.0")), "package kubelet");
    assert_contains(preflight_refusal("", "program containerd 1.6.20~ds1\n"), "too old");
    assert_contains(preflight_refusal(WITH_DOCKER, "program dockerd 29.0.1\n"), "too new");
}

TEST(cgroup_v1_is_refused_from_1_35)
{
    struct facts *facts = facts_of("");
    facts->has_cgroup_v2 = false;
    struct step_context *old = worker_context("kubernetes: {version: 1.34.1}", "");
    struct step_context *new = worker_context("kubernetes: {version: 1.35.0}", "");
    old->facts = new->facts = facts;
    assert_plan(&step_preflight, old, "");
    assert_contains(refusal_of(&step_preflight, new)->message, "cgroup v1");
}

TEST(a_card_that_the_driver_lost_fails_the_host)
{
    const struct error *err =
        refusal_of(&step_nvidia_smi, worker_context("", WORKING_T4 T4_CARD "smi GPU is lost\n"));
    assert_contains(err->message, "lists 1 of the 2 GPUs");
    assert_contains(err->detail, "GPU is lost");
}

static struct step_context *gpu_node(const char *lines)
{
    struct step_context *ctx =
        worker_context("", str_format(JOINED WORKING_T4 "boot-id this\n%s", lines));
    ctx->node.node = tree_of(READY_NODE);
    return ctx;
}

/* A node that passed the CUDA test before `lines` became true of it. */
static struct step_context *proven_node(const char *lines)
{
    struct step_context *ctx = gpu_node(lines);
    json_object_update(ctx->node.node,
                       action_with(plan_of(&step_cuda, gpu_node("")), "record")->object);
    return ctx;
}

static void take_the_gpu(struct step_context *ctx)
{
    node_facts_add_pod(
        &ctx->node, tree_of("spec: {containers: [{resources: {limits: {nvidia.com/gpu: '1'}}}]}"));
}

TEST(ready_from_before_a_reboot_does_not_count)
{
    assert_plan(&step_ready, gpu_node(""), "");
    assert_contains(summaries(plan_of(&step_ready, gpu_node("boot-id next\n"))),
                    "wait for the node to be Ready");
}

TEST(a_new_node_waits_for_flannel_and_replaces_pods_that_did_not)
{
    json_t *flannel = tree_of("{type: NetworkUnavailable, status: 'False', reason: FlannelIsUp}");
    struct step_context *ctx = master_context("", JOINED T4_CARD "boot-id this\n");
    const struct plan *plan = plan_of(&step_ready, ctx);
    assert_contains(action_with(plan, "CoreDNS")->path, "status.phase=Pending,spec.nodeName=m1");
    assert_contains(action_with(plan, "plugin")->path, "status.phase=Pending,spec.nodeName=m1");

    const struct action *wait = action_with(plan, "Ready");
    json_t *node = tree_of(READY_NODE);
    assert_false(wait->done(node, wait->context));
    json_push(json_at(node, "status.conditions"), flannel);
    assert_true(wait->done(node, wait->context));

    struct step_context *rebooted = master_context("", JOINED "boot-id next\n");
    rebooted->node.node = node;
    assert_plan(&step_ready, rebooted, "wait for the node to be Ready");
}

TEST(a_node_must_offer_every_card)
{
    assert_plan(&step_gpus, gpu_node(""), "");
    assert_plan(&step_gpus, gpu_node(T4_CARD), "wait for the node to advertise 2 GPUs");
}

TEST(a_proof_lasts_until_something_changes)
{
    assert_plan(&step_cuda, gpu_node(""), CUDA_TEST);
    assert_plan(&step_cuda, proven_node("boot-id next\n"), "");
    for (const char *const *change = LIST_OF("kernel 6.2\n", "driver-loaded 595.80\n",
                                             "program containerd 2.0.0\n", "smi GPU-b, 1, T4\n");
         *change; change++)
        assert_plan(&step_cuda, proven_node(*change), "clear the last test result; " CUDA_TEST);

    struct step_context *changed = proven_node(""), *verified = proven_node("");
    changed->host_changed = verified->verify_again = true;
    assert_contains(summaries(plan_of(&step_cuda, changed)), CUDA_TEST);
    assert_contains(summaries(plan_of(&step_cuda, verified)), CUDA_TEST);
}

TEST(a_node_whose_gpus_are_taken_is_busy_unless_proven)
{
    struct step_context *unproven = gpu_node(""), *proven = proven_node("");
    take_the_gpu(unproven);
    take_the_gpu(proven);
    assert_int_equal(refusal_of(&step_cuda, unproven)->code, ERROR_BUSY);
    assert_plan(&step_cuda, proven, "");
}

TEST(without_a_network_up_does_not_wait_but_verify_does)
{
    struct step_context *ctx = worker_context("kubernetes: {network: none}", JOINED);
    ctx->node.node = tree_of(
        "status: {conditions: [{type: Ready, status: 'False', message: NetworkPluginNotReady}]}");
    assert_int_equal(refusal_of(&step_ready, ctx)->code, ERROR_BUSY);
    assert_int_equal(refusal_of(&step_dns, ctx)->code, ERROR_BUSY);
    ctx->verify_again = true;
    assert_plan(&step_ready, ctx, "wait for the node to be Ready");
}

TEST(a_legacy_display_card_beside_modern_ones_does_not_count)
{
    const char *legacy = "pci 0000:00:02.0 0x030000 0x128b \n";
    struct step_context *ctx =
        worker_context("gpu: {count: 1}", str_format("%s" WORKING_T4, legacy));
    assert_plan(&step_preflight, ctx, "");
    assert_plan(&step_nvidia_smi, ctx, "");
    assert_int_equal(ctx->facts->pci_gpus[0].device_id, 0x1eb8);
    assert_int_equal(facts_of(legacy)->pci_gpu_count, 1);
    assert_int_equal(
        facts_of(str_format("%s" WORKING_T4 "smi GPU-b, 2048, GT 710\n", legacy))->pci_gpu_count,
        2);
}

static struct step_context *in_pod_network(const char *cidr, const char *lines)
{
    struct step_context *ctx = worker_context("", lines);
    struct target *target = NEW(struct target);
    *target = *ctx->target;
    target->pod_cidr = cidr;
    ctx->target = target;
    return ctx;
}

TEST(a_new_node_needs_room_in_the_running_pod_network)
{
    assert_contains(refusal_of(&step_preflight, in_pod_network("10.1.0.0/24", ""))->message,
                    "not for 2");
    assert_plan(&step_preflight, in_pod_network("10.1.0.0/23", ""), "");
    assert_plan(&step_preflight, in_pod_network("10.1.0.0/24", JOINED), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(preflight_refuses_hosts_that_cannot_work),
        cmocka_unit_test(cgroup_v1_is_refused_from_1_35),
        cmocka_unit_test(a_card_that_the_driver_lost_fails_the_host),
        cmocka_unit_test(ready_from_before_a_reboot_does_not_count),
        cmocka_unit_test(a_new_node_waits_for_flannel_and_replaces_pods_that_did_not),
        cmocka_unit_test(a_node_must_offer_every_card),
        cmocka_unit_test(a_proof_lasts_until_something_changes),
        cmocka_unit_test(a_node_whose_gpus_are_taken_is_busy_unless_proven),
        cmocka_unit_test(without_a_network_up_does_not_wait_but_verify_does),
        cmocka_unit_test(a_legacy_display_card_beside_modern_ones_does_not_count),
        cmocka_unit_test(a_new_node_needs_room_in_the_running_pod_network),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
