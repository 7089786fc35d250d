#include "tests/unit/components/adopted.h"

#include "components/kubernetes/control_plane/control_plane.h"
#include "components/preflight/preflight.h"

#define EL8 "kernel 4.18.0-553.el8_10.x86_64\n"
#define EL9 "kernel 5.14.0-585.el9.x86_64\n"

static struct step_context *host_for(const char *settings, const char *lines, bool has_cgroup_v2)
{
    struct step_context *ctx = master_context(str_format("kubernetes: {%s}", settings), "");
    struct facts *facts = facts_of(lines);
    facts->has_cgroup_v2 = has_cgroup_v2;
    ctx->facts = facts;
    return ctx;
}

/* Passes the preflight, and says whether kubeadm is told to overlook its own check. */
static bool waives(const struct step_context *ctx)
{
    plan_of(&step_preflight, ctx);
    const struct action *init = action_with(plan_of(&step_control_plane, ctx), "kubeadm init");
    return str_contains(script_variable(init, "config"), "SystemVerification");
}

TEST(only_1_32_and_1_33_need_persuading_of_a_backported_kernel)
{
    assert_false(waives(host_for("version: 1.31.14", EL8, false)));
    assert_true(waives(host_for("version: 1.32.0", EL8, false)));
    assert_true(waives(host_for("version: 1.33.13", EL8, true)));
    assert_false(waives(host_for("version: 1.34.0", EL8, false)));
    assert_false(waives(host_for("version: 1.33.1", EL9, true)));
    assert_contains(
        refusal_of(&step_preflight, host_for("version: 1.32.0", "kernel 3.10.0-1160.el7\n", false))
            ->message,
        "kernel 3.10.0-1160.el7 is too old");
}

TEST(cgroup_v1_from_1_35_takes_the_kubelets_own_setting)
{
    assert_contains(refusal_of(&step_preflight, host_for("version: 1.35.0", EL8, false))->hint,
                    "failCgroupV1");
    assert_true(waives(host_for("version: 1.35.0, kubelet: {failCgroupV1: false}", EL8, false)));
    assert_false(waives(host_for("version: 1.35.0, kubelet: {failCgroupV1: false}", EL8, true)));
}

TEST(in_an_adopted_cluster_that_setting_is_the_clusters)
{
    json_t *objects = kubeadm_objects("1.35.0");
    const char *settings = "kubelet: {failCgroupV1: false}";
    assert_contains(
        refusal_of(&step_preflight, in_adopted(host_for(settings, EL8, false), objects))->hint,
        "kube-system/kubelet-config");
    assert_plan(&step_preflight, in_adopted(host_for("", EL8 BY_HAND, false), objects), "");
    json_put(json_object_get(objects, KUBELET_DEFAULTS), "data.kubelet", "failCgroupV1: false");
    assert_plan(&step_preflight, in_adopted(host_for("", EL8, false), objects), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_1_32_and_1_33_need_persuading_of_a_backported_kernel),
        cmocka_unit_test(cgroup_v1_from_1_35_takes_the_kubelets_own_setting),
        cmocka_unit_test(in_an_adopted_cluster_that_setting_is_the_clusters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
