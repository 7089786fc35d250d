#include "tests/unit/steps/scene.h"

#include "steps/kubelet.h"
#include "workflows/workflows.h"

#define READY "conditions: [{type: Ready, status: 'True'}]"
#define SERVING "status: {allocatable: {nvidia.com/gpu: '1'}, " READY "}"
#define USERS_CORDON "spec: {unschedulable: true}"

static struct scene *gpu_node(const char *facts, json_t *node)
{
    struct scene *scene = worker_scene("", facts);
    scene->node.node = node;
    return scene;
}

TEST(maintenance_cordons_a_host_that_is_not_read)
{
    struct run_options options = {.deadline = NEVER};
    struct cluster *cluster = cluster_of("");
    cluster->hosts[0].maintenance = cluster->hosts[1].maintenance = true;
    struct run *run = run_new(cluster, &workflow_up, &options);
    run->objects = json_object();
    run->members[0].node.node = tree_of(USERS_CORDON);
    run->members[1].node.node = tree_of(SERVING);
    run_predict(run);
    assert_int_equal(run->members[0].tasks->predicted.count, 0);
    assert_string_equal(node_cordon_reason(run->members[1].tasks->predicted.actions->object),
                        CORDONED_FOR_MAINTENANCE);
    assert_string_equal(run->members[1].skipped, SKIPPED_IN_MAINTENANCE);
    run_free(run);
}

TEST(only_gkubes_own_cordon_is_lifted)
{
    assert_plan(&step_uncordon, gpu_node(WORKING_T4, tree_of(USERS_CORDON)), "");
    for (const char *const *reason =
             LIST_OF(CORDONED_TO_DRAIN, CORDONED_FOR_MAINTENANCE, CORDONED_UNTIL_VERIFIED);
         *reason; reason++) {
        struct scene *scene = gpu_node(WORKING_T4, cordon_patch(*reason));
        assert_plan(&step_uncordon, scene, "uncordon the node");
        scene->purpose = TO_OPERATE;
        assert_int_equal(plan_of(&step_uncordon, scene)->count,
                         str_equal(*reason, CORDONED_UNTIL_VERIFIED));
    }
}

TEST(a_node_whose_gpus_could_not_be_tested_stays_cordoned)
{
    struct scene *scene = gpu_node(WORKING_T4, cordon_patch(CORDONED_UNTIL_VERIFIED));
    json_object_update_recursive(scene->node.node, label_patch(PLUGIN_GATE, GATE_NONE));
    assert_contains(refusal_of(&step_uncordon, scene)->message, "stays cordoned");
}

TEST(a_node_is_cordoned_before_its_gpus_are_repaired)
{
    assert_false(step_cordon.applies(gpu_node(WORKING_T4, tree_of(SERVING))));
    assert_true(step_cordon.applies(gpu_node(T4_CARD, tree_of(SERVING))));
    assert_true(step_cordon.applies(gpu_node(T4_CARD WORKING_T4, tree_of(SERVING))));
    struct scene *scene = gpu_node(WORKING_T4, tree_of("status: {" READY "}"));
    assert_true(step_cordon.applies(scene));
    assert_string_equal(node_cordon_reason(plan_of(&step_cordon, scene)->actions->object),
                        CORDONED_UNTIL_VERIFIED);
}

TEST(a_gpu_node_registers_with_a_taint)
{
    for (int has_gpu = 0; has_gpu < 2; has_gpu++) {
        struct scene *scene = worker_scene("", has_gpu ? WORKING_T4 : "");
        scene_add_object(scene, CLUSTER_INFO, tree_of("data: {kubeconfig: 'clusters: []'}"));
        const char *config =
            script_variable(action_with(plan_of(&step_join, scene), "kubeadm join"), "config");
        assert_int_equal(str_contains(config, UNVERIFIED_TAINT), has_gpu);
    }
}

TEST(a_gpu_node_takes_no_pod_while_its_kubelet_restarts)
{
    struct scene *scene = gpu_node(JOINED RUNNING("kubelet"), tree_of(SERVING));
    struct plan plan = {.scene = scene};
    plan_kubelet_in_turn(&plan, (struct service_state){"kubelet", .restart = true});
    assert_string_equal(summaries(&plan), "cordon the node; restart kubelet; wait for the kubelet "
                                          "to report again; uncordon the node");
    assert_false(action_with(&plan, "uncordon")->always);

    json_set(scene->node.node, "spec.unschedulable", json_true());
    plan = (struct plan){.scene = scene};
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
