#include "tests/unit/components/context.h"

#include "base/crypto.h"
#include "base/secret.h"
#include "cluster/encryption.h"
#include "components/kubernetes/backup/backup.h"
#include "components/kubernetes/control_plane/api_server.h"
#include "components/kubernetes/control_plane/kubeadm.h"
#include "engine/internal.h"
#include "observe/internal.h"
#include "workflows/workflows.h"

#define KEY_FLAG "--encryption-provider-config=" ENCRYPTION_CONFIG

static const char *master_with(const char *flags)
{
    return with_file(JOINED CONTROL_PLANE, API_SERVER_MANIFEST,
                     str_format("spec: {containers: [{name: kube-apiserver, command: "
                                "[kube-apiserver, --secure-port=6443, %s]}]}",
                                flags));
}

static struct step_context *with_key(struct step_context *ctx, const char *config)
{
    ((struct target *)ctx->target)->encryption = config;
    return ctx;
}

static const char *key_for(const char *master)
{
    struct run *run = run_of(&workflow_up, master, "");
    encryption_resolve(run);
    const char *config = run->target.encryption;
    run_free(run);
    return config;
}

TEST(only_a_new_cluster_starts_with_a_new_key)
{
    const char *config = key_for("");
    size_t length = 0;
    base64_decode(encryption_key(config), &length);
    assert_int_equal(length, 32);
    assert_true(encryption_writes(config));
    assert_lacks(secret_redact(config), encryption_key(config));
    assert_string_not_equal(config, key_for(""));
    assert_string_equal(key_for(with_file("", ENCRYPTION_CONFIG, config)), config);
    assert_null(key_for(master_with("")));

    struct step_context *ctx = with_key(master_context("", ""), config);
    assert_int_equal(plan_of(&step_api_server_files, ctx)->actions->file.mode, 0600);
    json_t *cluster = json_array_get(kubeadm_init_documents(ctx, kubeadm_values(ctx)), 1);
    assert_string_equal(kubeadm_flag(cluster, "apiServer", "encryption-provider-config"),
                        ENCRYPTION_CONFIG);
    assert_string_equal(kubeadm_flag(cluster, "apiServer", "audit-log-maxbackup"), "10");
    assert_int_equal(json_array_size(json_at(cluster, "apiServer.extraVolumes")), 2);
}

TEST(a_running_master_reads_with_the_key_before_it_writes_with_it)
{
    struct step_context *ctx = with_key(master_context("", master_with("--oidc-client-id=mine")),
                                        encryption_config(NULL, false));
    assert_int_equal(plan_of(&step_api_server_survey, ctx)->count, 3);
    assert_int_equal(check_api_server(ctx, &(struct error){0}), -1);
    assert_lacks(summaries(plan_of(&step_snapshots, ctx)), "start a snapshot");
    struct plan *plan = plan_of(&step_api_server, ctx);
    assert_false(encryption_writes(text_written(plan, ENCRYPTION_CONFIG)));
    const char *manifest = script_variable(action_with(plan, "restart"), "manifest");
    assert_contains(manifest, "- --secure-port=6443\n");
    assert_contains(manifest, "- --oidc-client-id=mine\n");
    assert_contains(manifest, KEY_FLAG);
    assert_int_equal(plan_effects(plan), 0);

    context_follow(ctx, plan);
    context_set_file(ctx, API_SERVER_MANIFEST, manifest);
    assert_plan(&step_api_server, ctx, "");
    plan = plan_of(&step_encryption, ctx);
    assert_true(encryption_writes(text_written(plan, ENCRYPTION_CONFIG)));
    assert_string_equal(encryption_key(text_written(plan, ENCRYPTION_CONFIG)),
                        encryption_key(ctx->target->encryption));
    context_follow(ctx, plan);
    assert_plan(&step_api_server_survey, ctx, "");
    assert_int_equal(check_api_server(ctx, &(struct error){0}), 0);
}

TEST(kubeadm_keeps_the_flags_and_the_old_secrets_are_rewritten)
{
    struct step_context *ctx = master_context("", master_with(KEY_FLAG));
    context_add_object(
        ctx, KUBEADM_CONFIG_MAP,
        tree_of("data: {ClusterConfiguration: 'apiVersion: kubeadm.k8s.io/v1beta3'}"));
    assert_plan(&step_encrypt_secrets, ctx, "");
    json_t *patch = plan_of(&step_api_server_defaults, ctx)->actions->object;
    assert_contains(json_text(patch, "data.ClusterConfiguration"),
                    "encryption-provider-config: " ENCRYPTION_CONFIG);
    context_add_object(ctx, KUBEADM_CONFIG_MAP, patch);
    assert_plan(&step_api_server_defaults, ctx, "");
    assert_true(plan_of(&step_encrypt_secrets, ctx)->actions->to_each);
}

TEST(a_users_own_encryption_and_audit_settings_stay)
{
    struct step_context *ctx = master_context(
        "", master_with("--encryption-provider-config=/own.yaml, --audit-policy-file=/own"));
    assert_plan(&step_api_server_survey, ctx, "");
    assert_plan(&step_api_server, ctx, "");
    assert_plan(&step_encryption, ctx, "");
}

TEST(a_lost_or_different_key_is_never_replaced)
{
    assert_contains(
        refusal_of(&step_api_server_files, master_context("", master_with(KEY_FLAG)))->message,
        "is missing");
    struct step_context *ctx = master_context(
        "", with_file(master_with(KEY_FLAG), ENCRYPTION_CONFIG, encryption_config(NULL, true)));
    assert_contains(
        refusal_of(&step_api_server_files, with_key(ctx, encryption_config(NULL, true)))->message,
        "a different key");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_new_cluster_starts_with_a_new_key),
        cmocka_unit_test(a_running_master_reads_with_the_key_before_it_writes_with_it),
        cmocka_unit_test(kubeadm_keeps_the_flags_and_the_old_secrets_are_rewritten),
        cmocka_unit_test(a_users_own_encryption_and_audit_settings_stay),
        cmocka_unit_test(a_lost_or_different_key_is_never_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
