#include "tests/unit/components/context.h"

#include "base/file.h"
#include "base/secret.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "tests/unit/golden.h"

#define MANIFESTS "/etc/kubernetes/manifests/"
#define SETTINGS(version)                                     \
    "taints: ['team=vision:PreferNoSchedule']\nkubernetes:\n" \
    "  kubelet: {maxPods: 64}\n  feature_gates: {CPUManagerPolicyAlphaOptions: true}\n" version

static struct plan *join_plan(const char *settings)
{
    struct step_context *ctx = worker_context(settings, "");
    context_add_object(ctx, "/api/v1/namespaces/kube-public/configmaps/cluster-info",
                       tree_of("data:\n  kubeconfig: |\n    clusters:\n    - cluster:\n"
                               "        server: https://192.0.2.10:6443\n"
                               "        certificate-authority-data: Q0E=\n"));
    return plan_of(&step_join, ctx);
}

static const char *config_of(const struct plan *plan)
{
    return script_variable(action_with(plan, "run kubeadm"), "config");
}

static const char *token_id(const struct plan *plan)
{
    return strrchr(action_with(plan, "delete the join token")->path, '-') + 1;
}

/* ID.SECRET, found by the id that the plan deletes. */
static const char *token_in(const char *text, const struct plan *plan)
{
    const char *token = strstr(text, str_format("%s.", token_id(plan)));
    assert_non_null(token);
    return str_copy_bytes(token, strlen("abcdef.0123456789abcdef"));
}

/* Whether YAML quotes a token depends on its random letters, so its whole value is replaced. */
static const char *with_fixed_token(const struct plan *plan)
{
    struct strbuf text = {0};
    const char *token = token_in(config_of(plan), plan);
    struct strlist lines = str_lines(config_of(plan));
    STRLIST_EACH(line, lines) {
        if (str_contains(line, token))
            line = str_format("%s: abcdef.0123456789abcdef", str_split(line, ':').items[0]);
        strbuf_addf(&text, "%s\n", line);
    }
    return strbuf_text(&text);
}

static void check_golden(const char *name, const char *settings)
{
    const char *text = str_format(
        "%s---\n%s", with_fixed_token(plan_of(&step_control_plane, master_context(settings, ""))),
        with_fixed_token(join_plan(settings)));
    assert_golden(str_format("kubeadm-%s.yaml", name), text);
}

TEST(the_configuration_is_as_in_the_golden_files)
{
    check_golden("1.23-docker", SETTINGS("  version: 1.23.17\n") "runtime: docker\n");
    check_golden("1.30", SETTINGS("  version: 1.30.14\n"));
    check_golden("default", SETTINGS(""));
}

TEST(a_token_is_new_each_time_and_never_shown)
{
    struct plan *plans[] = {plan_of(&step_control_plane, master_context("", "")), join_plan("")};
    assert_string_not_equal(token_id(plans[0]), token_id(plans[1]));
    for (size_t i = 0; i < LENGTH(plans); i++) {
        const char *secret = strchr(token_in(config_of(plans[i]), plans[i]), '.') + 1;
        assert_lacks(summaries(plans[i]), secret);
        assert_lacks(secret_redact(config_of(plans[i])), secret);
    }
}

TEST(a_join_deletes_its_token_even_after_a_failure)
{
    struct plan *plan = join_plan("");
    const struct action *creation = action_with(plan, "create a join token");
    const struct action *removal = action_with(plan, "delete the join token");
    assert_true(removal->always);
    assert_true(removal > action_with(plan, "run kubeadm join"));
    assert_string_equal(removal->path, api_object_path(creation->object));
    assert_true(strcmp(json_text(creation->object, "stringData.expiration"),
                       clock_timestamp(MINUTES(16))) < 0);
}

static const char *init_arguments(const char *lines)
{
    struct plan *plan = plan_of(&step_control_plane, master_context("", lines));
    return script_variable(action_with(plan, "run kubeadm init"), "arguments");
}

TEST(an_unfinished_init_is_resumed)
{
    assert_string_equal(init_arguments(""), "init --skip-token-print");
    assert_contains(init_arguments(CONTROL_PLANE "path " ADMIN_CONF "\n"),
                    "--skip-phases=preflight");
}

TEST(a_finished_init_only_gets_missing_files_back)
{
    assert_plan(&step_control_plane,
                master_context("", JOINED CONTROL_PLANE
                               "path " ADMIN_CONF "\npath " API_SERVER_MANIFEST "\npath " MANIFESTS
                               "etcd.yaml\npath " MANIFESTS "kube-controller-manager.yaml\n"),
                "run kubeadm init phase control-plane scheduler; wait for the API server");
}

TEST(a_deleted_node_registers_again_without_a_token)
{
    struct step_context *ctx = worker_context("", JOINED RUNNING("kubelet"));
    assert_plan(&step_join, ctx, "restart kubelet; wait for the node to register");
    ctx->node.node = json_object();
    assert_plan(&step_join, ctx, "");
}

TEST(the_token_of_init_is_deleted_even_after_a_failure)
{
    assert_true(
        action_with(plan_of(&step_control_plane, master_context("", "")), "delete")->always);
}

TEST(the_kubelets_cluster_domain_is_the_clusters_too)
{
    struct step_context *ctx =
        master_context("kubernetes: {kubelet: {clusterDomain: lab.example}}", "");
    assert_contains(config_of(plan_of(&step_control_plane, ctx)), "dnsDomain: lab.example\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_configuration_is_as_in_the_golden_files),
        cmocka_unit_test(a_token_is_new_each_time_and_never_shown),
        cmocka_unit_test(a_join_deletes_its_token_even_after_a_failure),
        cmocka_unit_test(an_unfinished_init_is_resumed),
        cmocka_unit_test(a_finished_init_only_gets_missing_files_back),
        cmocka_unit_test(a_deleted_node_registers_again_without_a_token),
        cmocka_unit_test(the_token_of_init_is_deleted_even_after_a_failure),
        cmocka_unit_test(the_kubelets_cluster_domain_is_the_clusters_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
