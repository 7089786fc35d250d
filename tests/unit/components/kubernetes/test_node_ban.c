#include "tests/unit/components/context.h"

#include "components/kubernetes/membership/membership.h"

static struct step_context *cluster_on(const char *version)
{
    struct step_context *ctx =
        worker_context(str_format("kubernetes: {version: %s}", version), JOINED);
    context_add_object(ctx, CLUSTER_RECORD, tree_of("data: {removed.n1: then, id: x}"));
    return ctx;
}

TEST(a_removed_node_is_refused_by_what_the_server_has)
{
    struct step_context *ctx = cluster_on("1.30.2");
    ctx->purpose = TO_SHRINK;
    struct plan *plan = plan_of(&step_drain, ctx);
    assert_contains(
        json_compact(action_with(plan, "ValidatingAdmissionPolicy gkube-removed-n1")->object),
        "username != \\\"system:node:n1\\\"");
    assert_lacks(summaries(plan), "Webhook");
    ctx = cluster_on("1.29.4");
    ctx->purpose = TO_SHRINK;
    assert_plan(
        &step_drain, ctx,
        "remove the node from the cluster; apply ValidatingWebhookConfiguration gkube-removed-n1");
}

TEST(up_bans_the_nodes_that_were_removed_before_unless_they_are_readmitted)
{
    struct step_context *ctx = cluster_on("1.34.3");
    assert_int_equal(json_array_size(step_removed_nodes.compares(ctx)), 2);
    strlist_add(&((struct step_options *)ctx->options)->readmitted, "n1");
    assert_int_equal(json_array_size(step_removed_nodes.compares(ctx)), 0);
    assert_string_equal(
        action_with(plan_of(&step_readmit, ctx), "validatingadmissionpolicies")->path,
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/gkube-removed-n1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_removed_node_is_refused_by_what_the_server_has),
        cmocka_unit_test(up_bans_the_nodes_that_were_removed_before_unless_they_are_readmitted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
