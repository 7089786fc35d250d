/* Knowing the device plugin, its options, and the pods that it gave a UUID. */
#include "tests/unit/components/context.h"

#include "base/crypto.h"
#include "components/gpu/isolation/isolation.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/toolkit/toolkit.h"

#define IMAGE "nvcr.io/nvidia/k8s-device-plugin"
#define VARIABLES                                                                          \
    "env: [{name: DEVICE_ID_STRATEGY, value: index}, {name: DEVICE_LIST_STRATEGY, value: " \
    "volume-mounts}, {name: PASS_DEVICE_SPECS, value: 'true'}]"
#define FLAGS "args: [--device-list-strategy=volume-mounts, --pass-device-specs]"
#define OWNED "ownerReferences: [{kind: Job, controller: true}]"

/* A sidecar of the same image stands first, as in NVIDIA's chart. */
static json_t *plugin_in(const char *image, const char *folder)
{
    return plugin_container(
        tree_of(str_format("volumes: [{name: v, hostPath: {path: %s}}]\ncontainers:\n- {image: "
                           "'%s', args: [sidecar]}\n"
                           "- {image: '%s', args: [main], volumeMounts: [{name: v}]}\n",
                           folder, image, image)));
}

TEST(the_plugin_is_the_container_that_talks_to_the_kubelet)
{
    const char *sockets = "/var/lib/kubelet/device-plugins";
    assert_tree(plugin_in(IMAGE ":v0.17.0", sockets), "{image: '" IMAGE ":v0.17.0', args: [main]}");
    assert_null(plugin_in(IMAGE ":v0.17.0", "/etc/kubernetes/node-feature-discovery/features.d"));
    assert_null(plugin_in(IMAGE ":v0.17.0", "/run/nvidia/mps"));
    assert_null(plugin_in("rocm/k8s-device-plugin:1.25", sockets));
    assert_null(plugin_in("example.com/rdma-plugin:1.0", sockets));
}

TEST(the_version_comes_from_the_tag_alone)
{
    assert_string_equal(
        plugin_version(tree_of("image: 192.0.2.1:5000/k8s-device-plugin:v0.14.1-ubi8")), "0.14.1");
    assert_null(plugin_version(tree_of("image: 192.0.2.1:5000/k8s-device-plugin")));
    assert_null(plugin_version(tree_of("image: " IMAGE "@sha256:12ab")));
}

static json_t *container_for(const char *version)
{
    return daemonset_plugin(plugin_daemonset(cluster_of(""), version, VOLUME_MOUNTS));
}

TEST(each_release_gets_its_registry_and_its_form_of_options)
{
    assert_tree(container_for("0.7.0"),
                "{image: 'docker.io/nvidia/k8s-device-plugin:v0.7.0', " FLAGS "}");
    assert_tree(container_for("0.8.2"), "{image: '" IMAGE ":v0.8.2', " FLAGS "}");
    assert_tree(container_for("0.9.0"), "{image: '" IMAGE ":v0.9.0', " VARIABLES "}");
    assert_tree(container_for("0.20.0"), "{image: '" IMAGE ":v0.20.0', " VARIABLES "}");
}

TEST(an_installed_list_strategy_stays_unless_the_inventory_names_one)
{
    for (const char *const *version = LIST_OF("0.7.0", "0.9.0"); *version; version++) {
        struct step_context *ctx = worker_context("gpu: {isolation: false}", T4_CARD);
        assert_plan(&step_toolkit, ctx, "create " ISOLATING_RUNTIME);
        context_add_object(ctx, PLUGIN_DAEMONSET,
                           plugin_daemonset(ctx->cluster, *version, VOLUME_MOUNTS));
        assert_contains(summaries(plan_of(&step_toolkit, ctx)), "config.toml");
        assert_contains(json_compact(upgraded_daemonset(ctx)), VOLUME_MOUNTS);
        ctx->cluster = cluster_of("plugin: {list_strategy: envvar}");
        assert_lacks(json_compact(upgraded_daemonset(ctx)), VOLUME_MOUNTS);
    }
}

/* The kubelet keeps a plugin's answer as protobuf, which may hold zero bytes. */
static struct step_context *with_checkpoint(const char *settings, const char *resource,
                                            const char *device)
{
    struct strbuf answer = {0};
    strbuf_add_bytes(&answer, "\n\0", 2);
    strbuf_addf(&answer, "NVIDIA_VISIBLE_DEVICES%s", device);
    json_t *checkpoint = tree_of(str_format("Data: {PodDeviceEntries: [{PodUID: u, ResourceName: "
                                            "%s, DeviceIDs: [GPU-aa], AllocResp: '%s'}]}",
                                            resource, base64_encode(answer.data, answer.length)));
    return worker_context(settings,
                          with_file("", *step_recreate_pods.files, json_compact(checkpoint)));
}

TEST(a_pod_holds_a_uuid_if_the_plugins_answer_named_one)
{
    struct pod pod = {.uid = "u"}, other = {.uid = "v"};
    assert_true(pod_uuid(with_checkpoint("", GPU_RESOURCE, "GPU-aa")->facts, &pod));
    assert_false(pod_uuid(with_checkpoint("", GPU_RESOURCE, "GPU-aa")->facts, &other));
    assert_false(pod_uuid(with_checkpoint("", GPU_RESOURCE, "0")->facts, &pod));
    assert_false(pod_uuid(with_checkpoint("", "example.com/x", "GPU-aa")->facts, &pod));
    assert_false(pod_uuid(facts_of(with_file("", *step_recreate_pods.files, "{")), &pod));
    assert_false(pod_uuid(facts_of(""), &pod));
}

static size_t evictions(const char *settings, struct step_options step_options,
                        const char *metadata, const char *volumes)
{
    struct step_context *ctx = with_checkpoint(settings, GPU_RESOURCE, "GPU-aa");
    ctx->options = &step_options;
    node_facts_add_pod(
        &ctx->node,
        tree_of(str_format(
            "metadata: {namespace: ml, name: p, uid: u, %s}\n"
            "spec: {volumes: [%s], containers: [{resources: {limits: {nvidia.com/gpu: '1'}}}]}",
            metadata, volumes)));
    return plan_of(&step_recreate_pods, ctx)->count;
}

TEST(pods_are_recreated_only_on_request_and_only_where_it_helps)
{
    struct step_options none = {0}, recreate = {.recreate_pods = true},
                        all = {.recreate_pods = true, .may_delete_data = true};
    assert_int_equal(evictions("", recreate, OWNED, ""), 1);
    assert_int_equal(evictions("", none, OWNED, ""), 0);
    assert_int_equal(evictions("", all, "labels: {}", ""), 0);
    assert_int_equal(evictions("plugin: {version: 0.8.2}", all, OWNED, ""), 0);
    assert_int_equal(evictions("", recreate, OWNED, "{emptyDir: {}}"), 0);
    assert_int_equal(evictions("", all, OWNED, "{emptyDir: {}}"), 1);
}

TEST(a_daemonsets_local_data_is_not_deleted_without_consent)
{
    const char *checkpoint = json_compact(tree_of(str_format(
        "Data: {PodDeviceEntries: [{PodUID: u, ResourceName: nvidia.com/gpu, AllocResp: '%s'}]}",
        base64_encode("GPU-aa", 6))));
    struct step_context *ctx =
        worker_context("", with_file("", *step_recreate_pods.files, checkpoint));
    ctx->options = &(struct step_options){.recreate_pods = true};
    node_facts_add_pod(&ctx->node,
                       tree_of("metadata: {namespace: ml, name: p, uid: u, ownerReferences: "
                               "[{kind: DaemonSet, controller: true}]}\n"
                               "spec: {volumes: [{emptyDir: {}}], containers: [{resources: "
                               "{limits: {nvidia.com/gpu: '1'}}}]}"));
    assert_plan(&step_recreate_pods, ctx, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_plugin_is_the_container_that_talks_to_the_kubelet),
        cmocka_unit_test(the_version_comes_from_the_tag_alone),
        cmocka_unit_test(each_release_gets_its_registry_and_its_form_of_options),
        cmocka_unit_test(an_installed_list_strategy_stays_unless_the_inventory_names_one),
        cmocka_unit_test(a_pod_holds_a_uuid_if_the_plugins_answer_named_one),
        cmocka_unit_test(pods_are_recreated_only_on_request_and_only_where_it_helps),
        cmocka_unit_test(a_daemonsets_local_data_is_not_deleted_without_consent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
