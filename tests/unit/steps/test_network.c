/* The pod network and the device plugin. */
#include "tests/unit/steps/scene.h"

#include "base/crypto.h"
#include "steps/plugin.h"

#define OWN_NETWORK "kubernetes: {network: e2e/files/own-network.yaml}"
#define URL "https://example.com/network.yaml"
#define ONE_OBJECT "{apiVersion: v1, kind: Namespace, metadata: {name: own}}"

static void set_manifest(struct scene *scene, const char *manifest)
{
    struct target *target = NEW(struct target);
    *target = *scene->target;
    target->inputs.network = manifest;
    scene->target = target;
}

TEST(flannel_gets_the_pod_network_and_is_applied_once)
{
    struct scene *scene = master_scene("kubernetes: {pod_cidr: 10.32.0.0/16}", "");
    struct plan *plan = plan_of(&step_network, scene);
    assert_contains(json_compact(action_with(plan, "kube-flannel-cfg")->object), "10.32.0.0/16");
    scene_follow(scene, plan);
    assert_plan(&step_network, scene, "");
}

TEST(no_network_stays_none_when_the_setting_is_left_out)
{
    struct scene *scene = master_scene("kubernetes: {network: none}", "");
    assert_plan(&step_network, scene, "apply ConfigMap gkube-network");
    scene_follow(scene, plan_of(&step_network, scene));
    scene->cluster = cluster_of("");
    assert_plan(&step_network, scene, "");
}

TEST(a_manifest_is_applied_when_its_text_changes)
{
    struct scene *scene = master_scene(OWN_NETWORK, "");
    set_manifest(scene, ONE_OBJECT);
    scene_follow(scene, plan_of(&step_network, scene));
    assert_plan(&step_network, scene, "");
    set_manifest(scene, "{kind: List, items: [" ONE_OBJECT "]}");
    assert_plan(&step_network, scene, "apply Namespace own; apply ConfigMap gkube-network");
}

TEST(a_manifest_without_objects_is_refused)
{
    struct scene *scene = master_scene(OWN_NETWORK, "");
    set_manifest(scene, "# nothing\n");
    assert_contains(refusal_of(&step_network, scene)->message, "no Kubernetes object");
    set_manifest(scene, ONE_OBJECT "\n---\n<html>Not found</html>\n");
    assert_contains(refusal_of(&step_network, scene)->message, "document 2");
}

TEST(a_running_network_is_not_swapped)
{
    struct scene *scene = master_scene("", "");
    scene_follow(scene, plan_of(&step_network, scene));
    scene->cluster = cluster_of(OWN_NETWORK);
    set_manifest(scene, ONE_OBJECT);
    assert_contains(refusal_of(&step_network, scene)->message, "cut every pod off");
}

static json_t *deployed_container(const char *settings)
{
    const struct action *apply =
        action_with(plan_of(&step_plugin, master_scene(settings, "")), "apply");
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
    struct scene *scene = master_scene("plugin: {version: 0.17.0}", "");
    scene_follow(scene, plan_of(&step_plugin, scene));
    scene_add_object(
        scene, ALL_DAEMONSETS,
        json_pack("{s:[o]}", "items", json_object_get(scene->objects, PLUGIN_DAEMONSET)));
    scene->cluster = cluster_of("");
    assert_plan(&step_plugin, scene, "");
    scene->cluster = cluster_of("plugin: {version: 0.18.0}");
    assert_contains(notes_of(plan_of(&step_plugin, scene)), "0.17.0 is kept");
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
    struct scene *scene = master_scene("kubernetes: {network: '" URL "'}", "");
    assert_contains(strlist_join(scene->cluster->warnings, ""), "`sha256`");
    set_manifest(scene, ONE_OBJECT);
    assert_contains(refusal_of(&step_network, scene)->hint, pinned_to(ONE_OBJECT));

    scene->cluster = cluster_with("network: 'https://ann:hunter2@example.com/a?key=hunter2'");
    assert_lacks(error_text(refusal_of(&step_network, scene)), "hunter2");

    scene->cluster = cluster_with(pinned_to("other"));
    assert_contains(refusal_of(&step_network, scene)->message, "wrong checksum");
    scene->cluster = cluster_with(pinned_to(ONE_OBJECT));
    assert_int_equal(scene->cluster->warnings.count, 0);
    assert_plan(&step_network, scene, "apply Namespace own; apply ConfigMap gkube-network");
}

TEST(a_running_network_stays_when_its_url_serves_another)
{
    struct scene *scene = master_scene(OWN_NETWORK, JOINED);
    set_manifest(scene, ONE_OBJECT);
    scene_follow(scene, plan_of(&step_network, scene));
    set_manifest(scene, "{apiVersion: v1, kind: Namespace, metadata: {name: other}}");

    scene->cluster = cluster_with("network: '" URL "'");
    assert_contains(refusal_of(&step_network, scene)->hint, pinned_to(ONE_OBJECT));
    assert_contains(refusal_of(&step_network, scene)->detail, "serves another text");
    scene->cluster = cluster_with(pinned_to(ONE_OBJECT));
    assert_plan(&step_network, scene, "");

    /* `up` must get to repair a control plane that is down. */
    scene->objects = NULL;
    scene->api_answers = false;
    assert_int_equal(plan_of(&step_network, scene)->actions[0].kind, ACTION_DEFERRED);
}

TEST(a_missing_object_of_the_users_network_is_applied_again)
{
    struct scene *scene = master_scene("", "");
    ((struct cluster *)scene->cluster)->kubernetes.network = "own.yaml";
    ((struct target *)scene->target)->inputs.network =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    assert_null(step_network.compares(scene));
    scene_follow(scene, plan_of(&step_network, scene));
    json_t *object = json_array_get(step_network.compares(scene), 0);
    scene->drift = json_pack("[{s:O}]", "object", object);
    assert_plan(&step_network, scene, "");
    scene->drift = json_pack("[{s:O, s:b}]", "object", object, "missing", true);
    assert_plan(&step_network, scene, "apply ConfigMap a");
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
