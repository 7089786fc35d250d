#include "tests/unit/components/context.h"

#include "base/defaults.h"
#include "components/kubernetes/membership/membership.h"

#define RECORD "{runtime: containerd, pod_cidr: 10.32.0.0/16, master_address: 192.0.2.99}"

static const struct facts *running_master(void)
{
    return facts_of(
        with_file("", API_SERVER_MANIFEST, "    image: registry.k8s.io/kube-apiserver:v1.33.4\n"));
}

/* The version and pod network, or why there are none. */
static const char *resolved(const char *settings, const struct facts *master)
{
    struct target target = {0};
    struct error err = {0};
    if (target_resolve(cluster_of(settings), master, tree_of(RECORD), &target, &err))
        return error_text(&err);
    return str_format("%s %s", target.kubernetes_version, target.pod_cidr);
}

TEST(a_new_cluster_gets_the_inventory_then_the_defaults)
{
    assert_string_equal(resolved("", facts_of("")),
                        DEFAULT_KUBERNETES_VERSION " " DEFAULT_POD_CIDR);
    assert_string_equal(
        resolved("kubernetes: {version: '1.30', pod_cidr: 10.8.0.0/16}", facts_of("")),
        "1.30.14 10.8.0.0/16");
    assert_contains(resolved("kubernetes: {version: '1.99'}", facts_of("")), "as in 1.99.0");
}

TEST(a_running_cluster_keeps_what_it_has)
{
    assert_string_equal(resolved("", running_master()), "1.33.4 10.32.0.0/16");
    assert_contains(resolved("kubernetes: {version: '1.33'}", running_master()), "1.33.4 10.32");
    assert_contains(resolved("", facts_of(CONTROL_PLANE "program kubeadm v1.31.2\n")), "1.31.2 ");
}

TEST(what_a_running_cluster_cannot_change_is_refused)
{
    assert_contains(resolved("kubernetes: {version: 1.33.5}", running_master()),
                    "set `kubernetes.version` to 1.33.4");
    assert_contains(resolved("kubernetes: {pod_cidr: 10.8.0.0/16}", running_master()),
                    "set `kubernetes.pod_cidr` to 10.32.0.0/16");
}

TEST(releases_are_found_by_minor_version)
{
    assert_string_equal(release_for("1.30.99")->kubeadm_api, "v1beta3");
    assert_string_equal(release_for("1.31.0")->kubeadm_api, "v1beta4");
    assert_ptr_equal(release_for("1.99.0"), release_for("1.100.0"));
    assert_string_equal(release_for(DEFAULT_KUBERNETES_VERSION)->newest,
                        DEFAULT_KUBERNETES_VERSION);
}

static const char *address_of(struct host host, const char *peer)
{
    struct error err = {0};
    struct facts *facts = facts_of("address 192.0.2.1\naddress 192.0.2.2\naddress 2001:db8::1\n"
                                   "default-address 192.0.2.1\n");
    const char *address = target_host_address(&host, facts, peer, &err);
    return address ? address : error_text(&err);
}

TEST(a_nodes_address_is_an_ipv4_one_that_it_has)
{
    assert_string_equal(address_of((struct host){.address = "gpu"}, "192.0.2.2"), "192.0.2.2");
    assert_string_equal(address_of((struct host){.address = "203.0.113.1"}, NULL), "192.0.2.1");
    assert_string_equal(address_of((struct host){.address = "2001:db8::1"}, NULL), "192.0.2.1");
    assert_contains(address_of((struct host){.internal_address = "192.0.2.3"}, NULL),
                    "no interface has");
}

static const char *series_of(const char *settings, const char *master, const char *record)
{
    struct target target = {0};
    struct error err = {0};
    assert_int_equal(
        target_resolve(cluster_of(settings), facts_of(master), tree_of(record), &target, &err), 0);
    return target.containerd_series;
}

TEST(later_hosts_get_the_containerd_series_of_the_first)
{
    const char *bare = INSTALLED("containerd.io", "1.7.29-1");
    const char *running =
        CONTROL_PLANE "program kubeadm v1.37.3\n" INSTALLED("containerd.io", "2.4.2-1");
    assert_string_equal(series_of("", bare, "{}"), CONTAINERD_SERIES);
    assert_string_equal(series_of("", running, "new_hosts: {containerd_series: '2.2'}"), "2.2");
    assert_string_equal(series_of("", running, RECORD), "2.4");
    assert_string_equal(series_of("", running, "new_hosts: {containerd_series: '1.6'}"),
                        CONTAINERD_SERIES);
    assert_string_equal(series_of("runtime: {name: containerd, version: 2.5.1}", running, RECORD),
                        "2.5");
}

TEST(new_nodes_get_the_plugin_that_the_cluster_runs)
{
    struct step_context *ctx = worker_context("", T4_CARD);
    assert_true(
        strlist_has(host_requirements(ctx).images, PLUGIN_IMAGE ":v" DEFAULT_PLUGIN_VERSION));
    target_keep_plugin(
        (struct target *)ctx->target,
        tree_of(
            "spec: {template: {spec: {volumes: [{name: v, hostPath: {path: /k/device-plugins}}], "
            "containers: [{volumeMounts: [{name: v}], image: '" PLUGIN_IMAGE ":v0.20.0'}]}}}"));
    assert_true(strlist_has(host_requirements(ctx).images, PLUGIN_IMAGE ":v0.20.0"));
}

TEST(a_record_of_format_1_gives_new_hosts_the_same_versions)
{
    struct error err = {0};
    struct target target = {0};
    json_t *record = tree_of(
        "{format: 1, kubernetes_version: 1.34.3, driver_branch: '570', toolkit_version: 1.20.0-1}");
    assert_int_equal(host_record_migrate(record, "host.json", &err), 0);
    assert_int_equal(host_record_migrate(record, "host.json", &err), 0);
    assert_int_equal(target_resolve(cluster_of(""), facts_of(""), record, &target, &err), 0);
    assert_string_equal(target.driver_branch, "570");
    assert_string_equal(target.toolkit_version, "1.20.0-1");
}

TEST(a_hosts_record_says_what_it_has_installed)
{
    struct step_context *ctx = worker_context("", T4_CARD "driver-installed 595.91.07\n");
    json_t *record = tree_of(text_written(plan_of(&step_host_record, ctx), HOST_RECORD));
    assert_string_equal(json_text(record, "driver_branch"), "595");
    assert_string_equal(json_text(record, "new_hosts.driver_branch"), "580");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_cluster_gets_the_inventory_then_the_defaults),
        cmocka_unit_test(a_running_cluster_keeps_what_it_has),
        cmocka_unit_test(what_a_running_cluster_cannot_change_is_refused),
        cmocka_unit_test(releases_are_found_by_minor_version),
        cmocka_unit_test(a_nodes_address_is_an_ipv4_one_that_it_has),
        cmocka_unit_test(later_hosts_get_the_containerd_series_of_the_first),
        cmocka_unit_test(new_nodes_get_the_plugin_that_the_cluster_runs),
        cmocka_unit_test(a_record_of_format_1_gives_new_hosts_the_same_versions),
        cmocka_unit_test(a_hosts_record_says_what_it_has_installed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
