/* The pod network and the device plugin. */
#include "tests/unit/components/context.h"

#include "base/crypto.h"
#include "components/gpu/plugin/plugin.h"
#include "components/network/network.h"

#define OWN_NETWORK "kubernetes: {network: e2e/files/own-network.yaml}"
#define URL "https://example.com/network.yaml"
#define ONE_OBJECT "{apiVersion: v1, kind: Namespace, metadata: {name: own}}"

static void set_manifest(struct step_context *ctx, const char *manifest)
{
    struct target *target = NEW(struct target);
    *target = *ctx->target;
    target->inputs.network = manifest;
    ctx->target = target;
}

TEST(flannel_gets_the_pod_network_and_is_applied_once)
{
    struct step_context *ctx = master_context("kubernetes: {pod_cidr: 10.32.0.0/16}", "");
    struct plan *plan = plan_of(&step_network, ctx);
    assert_contains(json_compact(action_with(plan, "kube-flannel-cfg")->object), "10.32.0.0/16");
    context_follow(ctx, plan);
    assert_plan(&step_network, ctx, "");
}

TEST(no_network_stays_none_when_the_setting_is_left_out)
{
    struct step_context *ctx = master_context("kubernetes: {network: none}", "");
    assert_plan(&step_network, ctx, "apply ConfigMap gkube-network");
    context_follow(ctx, plan_of(&step_network, ctx));
    ctx->cluster = cluster_of("");
    assert_plan(&step_network, ctx, "");
}

TEST(a_manifest_is_applied_when_its_text_changes)
{
    struct step_context *ctx = master_context(OWN_NETWORK, "");
    set_manifest(ctx, ONE_OBJECT);
    context_follow(ctx, plan_of(&step_network, ctx));
    assert_plan(&step_network, ctx, "");
    set_manifest(ctx, "{kind: List, items: [" ONE_OBJECT "]}");
    assert_plan(&step_network, ctx, "apply Namespace own; apply ConfigMap gkube-network");
}

TEST(a_manifest_without_objects_is_refused)
{
    struct step_context *ctx = master_context(OWN_NETWORK, "");
    set_manifest(ctx, "# nothing\n");
    assert_contains(refusal_of(&step_network, ctx)->message, "no Kubernetes object");
    set_manifest(ctx, ONE_OBJECT "\n---\n<html>Not found</html>\n");
    assert_contains(refusal_of(&step_network, ctx)->message, "document 2");
}

TEST(a_running_network_is_not_swapped)
{
    struct step_context *ctx = master_context("", "");
    context_follow(ctx, plan_of(&step_network, ctx));
    ctx->cluster = cluster_of(OWN_NETWORK);
    set_manifest(ctx, ONE_OBJECT);
    assert_contains(refusal_of(&step_network, ctx)->message, "disconnect every pod");
}

static json_t *deployed_container(const char *settings)
{
    const struct action *apply =
        action_with(plan_of(&step_plugin, master_context(settings, "")), "apply");
    return json_array_get(json_at(apply->object, "spec.template.spec.containers"), 0);
}

TEST(the_plugin_gets_the_options_that_its_version_knows)
{
    assert_tree(json_at(deployed_container(""), "env"),
                "[{name: DEVICE_ID_STRATEGY, value: index}, {name: DEVICE_LIST_STRATEGY, value: "
                "volume-mounts},"
                " {name: PASS_DEVICE_SPECS, value: 'true'}]");
    assert_contains(json_compact(deployed_container("plugin: {version: 0.9.0, id_strategy: uuid}")),
                    "\"uuid\"");

    json_t *early = deployed_container("plugin: {version: 0.7.3}");
    assert_string_equal(json_text(early, "image"), "docker.io/nvidia/k8s-device-plugin:v0.7.3");
    assert_tree(json_at(early, "args"),
                "[--device-list-strategy=volume-mounts, --pass-device-specs]");
    assert_null(json_at(early, "env"));
}

TEST(an_installed_plugin_keeps_its_version)
{
    struct step_context *ctx = master_context("plugin: {version: 0.17.0}", "");
    context_follow(ctx, plan_of(&step_plugin, ctx));
    context_add_object(
        ctx, ALL_DAEMONSETS,
        json_pack("{s:[o]}", "items", json_object_get(ctx->objects, PLUGIN_DAEMONSET)));
    ctx->cluster = cluster_of("");
    assert_plan(&step_plugin, ctx, "");
    ctx->cluster = cluster_of("plugin: {version: 0.18.0}");
    assert_contains(notes_of(plan_of(&step_plugin, ctx)), "0.17.0 is kept");
}

static const char *pinned_to(const char *text)
{
    return str_format("network: {url: \"" URL "\", sha256: %s}", sha256_hex(text));
}

static struct cluster *cluster_with(const char *line)
{
    return cluster_of(str_format("kubernetes: {%s}", line));
}

TEST(a_url_is_applied_only_with_its_checksum)
{
    assert_contains(inventory_refusal("kubernetes: {network: {url: '" URL "'}}"), "`sha256`");
    struct step_context *ctx = master_context("kubernetes: {network: '" URL "'}", "");
    assert_contains(strlist_join(ctx->cluster->warnings, ""), "`sha256`");
    set_manifest(ctx, ONE_OBJECT);
    assert_contains(refusal_of(&step_network, ctx)->hint, pinned_to(ONE_OBJECT));

    ctx->cluster = cluster_with("network: 'https://ann:hunter2@example.com/a?key=hunter2'");
    assert_lacks(error_text(refusal_of(&step_network, ctx)), "hunter2");

    ctx->cluster = cluster_with(pinned_to("other"));
    assert_contains(refusal_of(&step_network, ctx)->message, "wrong checksum");
    ctx->cluster = cluster_with(pinned_to(ONE_OBJECT));
    assert_int_equal(ctx->cluster->warnings.count, 0);
    assert_plan(&step_network, ctx, "apply Namespace own; apply ConfigMap gkube-network");
}

TEST(a_running_network_stays_when_its_url_serves_another)
{
    struct step_context *ctx = master_context(OWN_NETWORK, JOINED);
    set_manifest(ctx, ONE_OBJECT);
    context_follow(ctx, plan_of(&step_network, ctx));
    set_manifest(ctx, "{apiVersion: v1, kind: Namespace, metadata: {name: other}}");

    ctx->cluster = cluster_with("network: '" URL "'");
    assert_contains(refusal_of(&step_network, ctx)->hint, pinned_to(ONE_OBJECT));
    assert_contains(refusal_of(&step_network, ctx)->detail, "serves another text");
    ctx->cluster = cluster_with(pinned_to(ONE_OBJECT));
    assert_plan(&step_network, ctx, "");

    /* `up` must get to repair a control plane that is down. */
    ctx->objects = NULL;
    ctx->api_answers = false;
    assert_int_equal(plan_of(&step_network, ctx)->actions[0].kind, ACTION_DEFERRED);
}

TEST(a_missing_object_of_the_users_network_is_applied_again)
{
    struct step_context *ctx = master_context("", "");
    ((struct cluster *)ctx->cluster)->kubernetes.network = "own.yaml";
    ((struct target *)ctx->target)->inputs.network =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    assert_null(step_network.compares(ctx));
    context_follow(ctx, plan_of(&step_network, ctx));
    json_t *object = json_array_get(step_network.compares(ctx), 0);
    ctx->drift = json_pack("[{s:O}]", "object", object);
    assert_plan(&step_network, ctx, "");
    ctx->drift = json_pack("[{s:O, s:b}]", "object", object, "missing", true);
    assert_plan(&step_network, ctx, "apply ConfigMap a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flannel_gets_the_pod_network_and_is_applied_once),
        cmocka_unit_test(no_network_stays_none_when_the_setting_is_left_out),
        cmocka_unit_test(a_manifest_is_applied_when_its_text_changes),
        cmocka_unit_test(a_manifest_without_objects_is_refused),
        cmocka_unit_test(a_running_network_is_not_swapped),
        cmocka_unit_test(the_plugin_gets_the_options_that_its_version_knows),
        cmocka_unit_test(an_installed_plugin_keeps_its_version),
        cmocka_unit_test(a_url_is_applied_only_with_its_checksum),
        cmocka_unit_test(a_running_network_stays_when_its_url_serves_another),
        cmocka_unit_test(a_missing_object_of_the_users_network_is_applied_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
