#include "tests/unit/components/context.h"

#include "components/gpu/plugin/plugin.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/kubernetes/node/node.h"
#include "workflows/workflows.h"

#define READY "conditions: [{type: Ready, status: 'True'}]"
#define SERVING "status: {allocatable: {nvidia.com/gpu: '1'}, " READY "}"
#define USERS_CORDON "spec: {unschedulable: true}"

static struct step_context *gpu_node(const char *facts, json_t *node)
{
    struct step_context *ctx = worker_context("", facts);
    ctx->node.node = node;
    return ctx;
}

TEST(maintenance_cordons_a_host_that_is_not_read)
{
    struct run_options options = {.deadline = NEVER};
    struct cluster *cluster = cluster_of("");
    cluster->hosts[0].maintenance = cluster->hosts[1].maintenance = true;
    struct run *run = run_new(cluster, &workflow_up, &options);
    run->objects = json_object();
    run->hosts[0].node.node = tree_of(USERS_CORDON);
    run->hosts[1].node.node = tree_of(SERVING);
    run_predict(run);
    assert_int_equal(run_host_task(run, &run->hosts[0], &step_maintenance)->predicted.count, 0);
    assert_string_equal(
        node_cordon_reason(
            run_host_task(run, &run->hosts[1], &step_maintenance)->predicted.actions->object),
        CORDONED_FOR_MAINTENANCE);
    assert_string_equal(run->hosts[1].skipped, SKIPPED_IN_MAINTENANCE);
    run_free(run);
}

TEST(only_gkubes_own_cordon_is_lifted)
{
    assert_plan(&step_uncordon, gpu_node(WORKING_T4, tree_of(USERS_CORDON)), "");
    for (const char *const *reason =
             LIST_OF(CORDONED_TO_DRAIN, CORDONED_FOR_MAINTENANCE, CORDONED_UNTIL_VERIFIED);
         *reason; reason++) {
        struct step_context *ctx = gpu_node(WORKING_T4, cordon_patch(*reason));
        assert_plan(&step_uncordon, ctx, "uncordon the node");
        ctx->purpose = TO_OPERATE;
        assert_int_equal(plan_of(&step_uncordon, ctx)->count,
                         str_equal(*reason, CORDONED_UNTIL_VERIFIED));
    }
}

TEST(a_node_whose_gpus_could_not_be_tested_stays_cordoned)
{
    struct step_context *ctx = gpu_node(WORKING_T4, cordon_patch(CORDONED_UNTIL_VERIFIED));
    json_object_update_recursive(ctx->node.node, label_patch(PLUGIN_GATE, GATE_NONE));
    assert_contains(refusal_of(&step_uncordon, ctx)->message, "stays cordoned");
}

TEST(a_node_is_cordoned_before_its_gpus_are_repaired)
{
    assert_false(step_cordon.applies(gpu_node(WORKING_T4, tree_of(SERVING))));
    assert_true(step_cordon.applies(gpu_node(T4_CARD, tree_of(SERVING))));
    assert_true(step_cordon.applies(gpu_node(T4_CARD WORKING_T4, tree_of(SERVING))));
    struct step_context *ctx = gpu_node(WORKING_T4, tree_of("status: {" READY "}"));
    assert_true(step_cordon.applies(ctx));
    assert_string_equal(node_cordon_reason(plan_of(&step_cordon, ctx)->actions->object),
                        CORDONED_UNTIL_VERIFIED);
}

TEST(a_gpu_node_registers_with_a_taint)
{
    for (int has_gpu = 0; has_gpu < 2; has_gpu++) {
        struct step_context *ctx = worker_context("", has_gpu ? WORKING_T4 : "");
        context_add_object(ctx, CLUSTER_INFO, tree_of("data: {kubeconfig: 'clusters: []'}"));
        const char *config =
            script_variable(action_with(plan_of(&step_join, ctx), "kubeadm join"), "config");
        assert_int_equal(str_contains(config, UNVERIFIED_TAINT), has_gpu);
    }
}

TEST(a_gpu_node_takes_no_pod_while_its_kubelet_restarts)
{
    struct step_context *ctx = gpu_node(JOINED RUNNING("kubelet"), tree_of(SERVING));
    struct plan plan = {.ctx = ctx};
    plan_kubelet_in_turn(&plan, (struct service_state){"kubelet", .restart = true});
    assert_string_equal(summaries(&plan), "cordon the node; restart kubelet; wait for the kubelet "
                                          "to report again; uncordon the node");
    assert_false(action_with(&plan, "uncordon")->always);

    json_set(ctx->node.node, "spec.unschedulable", json_true());
    plan = (struct plan){.ctx = ctx};
    plan_kubelet_in_turn(&plan, (struct service_state){"kubelet", .restart = true});
    assert_lacks(summaries(&plan), "cordon");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maintenance_cordons_a_host_that_is_not_read),
        cmocka_unit_test(only_gkubes_own_cordon_is_lifted),
        cmocka_unit_test(a_node_whose_gpus_could_not_be_tested_stays_cordoned),
        cmocka_unit_test(a_node_is_cordoned_before_its_gpus_are_repaired),
        cmocka_unit_test(a_gpu_node_registers_with_a_taint),
        cmocka_unit_test(a_gpu_node_takes_no_pod_while_its_kubelet_restarts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
