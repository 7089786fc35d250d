/* Telling whose cluster it is, which Node is which host, and what the cluster runs. */
#include "tests/unit/components/adopted.h"

#include "engine/internal.h"
#include "observe/internal.h"
#include "workflows/workflows.h"

#define RECORD \
    "{\"format\": 1, \"cluster_name\": \"gkube\", \"cluster_id\": \"ours\", \"adopted\": true"

static struct run *observed(const char *master, const char *worker)
{
    return adopted_run(&workflow_up, master, worker, kubeadm_objects("1.30.2"));
}

/* Why the whole run ends, or why the worker alone is stopped, or "ok". Frees the run. */
static const char *verdict(struct run *run)
{
    struct error err = {0};
    const struct run_host *n1 = &run->hosts[1];
    const char *text = identity_check_hosts(run, &err) || identity_check_api(run, &err)
                           ? str_format("all: %s", error_text(&err))
                       : n1->stopped ? str_format("n1: %s", error_text(n1->read_error))
                                     : "ok";
    run_free(run);
    return text;
}

TEST(a_host_is_adopted_unless_gkube_ran_kubeadm_on_it)
{
    assert_true(facts_adopted(facts_of(BY_HAND)));
    assert_true(facts_adopted(facts_of("path " ADOPTED_MARK "\n")));
    assert_false(facts_adopted(facts_of(BY_HAND "path " KUBEADM_MARK "\n")));
    assert_false(facts_adopted(facts_of(JOINED)));
    assert_false(facts_adopted(facts_of("")));
}

TEST(the_clusters_own_nodes_and_bare_hosts_are_accepted)
{
    assert_string_equal(verdict(observed(MASTER_BY_HAND, WORKER_BY_HAND)), "ok");
    assert_string_equal(verdict(observed(MASTER_BY_HAND, "")), "ok");
}

TEST(a_node_of_another_cluster_is_refused_even_with_the_same_authority_and_name)
{
    const char *master = with_file(MASTER_BY_HAND, CLUSTER_CA, "ours");
    assert_contains(verdict(observed(master, with_file(WORKER_BY_HAND, CLUSTER_CA, "theirs"))),
                    "is in a cluster with another CA certificate");
    const char *twin = BY_HAND "boot-id other\nmachine-id cloned\naddress 198.51.100.21\n";
    assert_contains(verdict(observed(master, with_file(twin, CLUSTER_CA, "ours"))),
                    "is not a Node of the one on m1");
}

TEST(a_host_that_has_just_rebooted_is_known_by_machine_and_address)
{
    const char *rebooted = BY_HAND "boot-id new\nmachine-id cloned\naddress 192.0.2.21\n";
    assert_string_equal(verdict(observed(MASTER_BY_HAND, rebooted)), "ok");
}

TEST(roles_must_be_listed_as_they_are)
{
    assert_contains(verdict(observed(BY_HAND "boot-id boot-m1\n", "")),
                    "all: error: m1: identity: this host joined the cluster as a worker");
    assert_contains(
        verdict(observed(MASTER_BY_HAND, WORKER_BY_HAND "path " API_SERVER_MANIFEST "\n")),
        "list it under `masters`");
}

static struct run *with_two_masters(struct run *run)
{
    run->cluster->hosts[1].is_master = true;
    return run;
}

TEST(several_masters_are_adopted)
{
    const char *second = WORKER_BY_HAND "path " API_SERVER_MANIFEST "\n";
    assert_string_equal(verdict(with_two_masters(observed(MASTER_BY_HAND, second))), "ok");
}

TEST(hosts_of_other_distributions_do_not_look_bare)
{
    assert_contains(
        verdict(run_of(&workflow_up, "path /var/lib/rancher/k3s/agent/kubelet.kubeconfig\n", "")),
        "all: error: m1: identity: this host is in a cluster made by k3s");
    assert_contains(verdict(run_of(&workflow_up, "", "path /var/lib/kubelet/kubeconfig\n")),
                    "n1: error: this host is in a cluster made by a cloud provider");
    assert_contains(
        verdict(
            run_of(&workflow_up, "",
                   "found kubelet-argument --kubeconfig\nfound kubelet-argument /opt/k.conf\n")),
        "it has /opt/k.conf");
    assert_string_equal(
        verdict(run_of(&workflow_up, "", "found kubelet-argument --kubeconfig=" KUBELET_CONF "\n")),
        "ok");
}

static struct run *known_to_api(const char *data)
{
    struct run *run = observed(MASTER_BY_HAND, "");
    json_set_member(run->objects, CLUSTER_RECORD,
                    tree_of(str_format("data: {format: '1', id: known, %s}", data)));
    return run;
}

TEST(any_master_of_an_adopted_cluster_may_come_first)
{
    assert_string_equal(verdict(known_to_api("name: gkube, adopted: 'true'")), "ok");
    assert_contains(verdict(known_to_api("name: other, adopted: 'true'")),
                    "knows this cluster as other");
    assert_contains(verdict(known_to_api("name: gkube")), "restore " STATE_DIR);
}

TEST(a_wiped_master_of_an_adopted_cluster_is_not_initialised)
{
    const char *worker =
        with_file(WORKER_BY_HAND, HOST_RECORD, RECORD ", \"master_address\": \"192.0.2.10\"}");
    assert_contains(verdict(run_of(&workflow_up, "", worker)), "the control plane's data is gone");

    struct error err = {0};
    struct run *run = run_of(&workflow_down, "", worker);
    assert_int_equal(identity_check_hosts(run, &err), 0);
    assert_true(identity_is_adopted(run));
    run_free(run);
}

TEST(a_new_host_does_not_take_another_machines_node)
{
    struct run *run = observed(MASTER_BY_HAND, "address 192.0.2.21\n");
    run->hosts[1].node.node = node_of("n1", "other", "192.0.2.99", "");
    assert_contains(verdict(run), "already has a Node n1, at 192.0.2.99");

    run = observed(MASTER_BY_HAND, "address 192.0.2.21\n");
    run->hosts[1].node.node = node_of("n1", "before-the-wipe", "192.0.2.21", "");
    assert_string_equal(verdict(run), "ok");
}

TEST(a_listed_host_is_removed_under_the_inventorys_name)
{
    struct run *run = adopted_run(&workflow_remove_node, MASTER_BY_HAND, WORKER_BY_HAND,
                                  kubeadm_objects("1.30.2"));
    run->cluster->hosts[1].address = NULL;
    run->hosts[1].node.node =
        node_of("n1", "n1", "192.0.2.21", "metadata: {annotations: {gkube/host: m1}}");
    assert_contains(verdict(run), "the inventory calls this node m1");
}

/* The name of n1's Node, first from the API alone and then from the host too. */
static const char *names(const char *worker, json_t *nodes)
{
    struct run *run = run_of(&workflow_up, "", worker);
    struct run_host *n1 = &run->hosts[1];
    node_names_guess(run, nodes);
    const char *guess = node_name(n1->host);
    n1->node.node = json_find(nodes, "metadata.name", guess);
    node_names_settle(run, nodes);
    const char *text = str_format("%s %s", guess, node_name(n1->host));
    run_free(run);
    return text;
}

TEST(a_node_is_found_under_the_name_that_it_has)
{
    json_t *same_address = json_pack("[o]", node_of("gpu-a", "n1", "192.0.2.21", ""));
    assert_string_equal(names(WORKER_BY_HAND, same_address), "gpu-a gpu-a");
    assert_string_equal(names("", same_address), "gpu-a n1");

    json_t *namesake = node_of("n1", "other", "10.0.0.2", "");
    assert_string_equal(names(WORKER_BY_HAND, json_pack("[o, o]", namesake,
                                                        node_of("gpu-a", "n1", "10.0.0.1", ""))),
                        "n1 gpu-a");
    json_t *noted = node_of("gpu-a", "n1", "10.0.0.1", "metadata: {annotations: {gkube/host: n1}}");
    assert_string_equal(names("", json_pack("[o, o]", namesake, noted)), "gpu-a gpu-a");
}

TEST(the_target_is_what_the_cluster_runs)
{
    const struct target *target =
        in_adopted(master_context("", MASTER_BY_HAND), kubeadm_objects("1.27.3"))->target;
    assert_string_equal(str_format("%s %s %s %s %s", target->kubernetes_version, target->runtime,
                                   target->pod_cidr, target->service_cidr,
                                   target_cgroup_driver(target)),
                        "1.27.3 containerd 10.32.0.0/12 10.100.0.0/16 cgroupfs");
    assert_string_equal(target_cgroup_driver(master_context("", "")->target), "systemd");
}

static const char *refusal(const char *settings, json_t *objects)
{
    struct error err = {0};
    struct target target = {0};
    json_t *record = json_object(), *node = node_of("m1", "m1", "192.0.2.10", "");
    const struct facts *master = facts_of(MASTER_BY_HAND);
    assert_true(adoption_describe(master, node, objects, record, &target, &err) ||
                target_resolve(cluster_of(settings), master, record, &target, &err));
    return error_text(&err);
}

TEST(an_inventory_that_contradicts_the_cluster_is_refused)
{
    json_t *objects = kubeadm_objects("1.27.3");
    assert_contains(refusal("kubernetes: {version: '1.30'}", objects),
                    "runs with kubernetes.version 1.27.3");
    assert_contains(refusal("kubernetes: {pod_cidr: 10.244.0.0/16}", objects), "to 10.32.0.0/12");
    assert_contains(refusal("runtime: docker", objects), "runs with runtime containerd");
    assert_contains(refusal("", kubeadm_objects("1.5.8")), "too old");
    json_put(json_object_get(objects, KUBEADM_CONFIG_MAP), "data.ClusterConfiguration", "a: [");
    assert_contains(refusal("", objects), KUBEADM_CONFIG_MAP);
}

static const char *url_with(const char *endpoint)
{
    const char *lines =
        with_file("address 192.0.2.10\n", API_SERVER_MANIFEST,
                  "spec: {containers: [{command: [kube-apiserver, --secure-port=7443]}]}");
    lines = with_file(lines, ADMIN_CONF,
                      str_format("clusters: [{cluster: {server: 'https://%s'}}]", endpoint));
    json_t *objects = kubeadm_objects("1.30.2");
    json_put(json_object_get(objects, KUBEADM_CONFIG_MAP), "data.ClusterConfiguration",
             str_format("controlPlaneEndpoint: '%s'", endpoint));
    struct error err = {0};
    struct target target = {0};
    assert_int_equal(
        adoption_describe(facts_of(lines), NULL, objects, json_object(), &target, &err), 0);
    target.external_address = "m1.example.com";
    return target_external_url(&target);
}

TEST(the_operator_gets_the_load_balancer_and_gkube_the_masters_own_port)
{
    assert_string_equal(url_with("api.example.com:443"), "https://api.example.com:443");
    assert_string_equal(url_with("192.0.2.10:7443"), "https://m1.example.com:7443");
    assert_string_equal(url_with("127.0.0.1:6443"), "https://m1.example.com:7443");

    struct listener listener = api_server_listener(facts_of(with_file(
        "", API_SERVER_MANIFEST,
        "spec: {containers: [{command: [--bind-address=192.0.2.10, --secure-port=7443]}]}")));
    assert_string_equal(str_format("%s %d", listener.address, listener.port), "192.0.2.10 7443");
    assert_null(
        api_server_listener(
            facts_of(with_file("", API_SERVER_MANIFEST,
                               "spec: {containers: [{command: [--bind-address=0.0.0.0]}]}")))
            .address);
}

static const char *plugin_seen_in(const char *image)
{
    json_t *objects = kubeadm_objects("1.30.2");
    set_daemonset(objects, "theirs", image);
    return in_adopted(master_context("", MASTER_BY_HAND), objects)->target->adopted->foreign_plugin;
}

TEST(only_plugins_for_nvidia_gpus_count_as_the_clusters_own)
{
    assert_string_equal(plugin_seen_in("nvcr.io/nvidia/k8s-device-plugin:v0.14.0"), "gpu/theirs");
    assert_string_equal(plugin_seen_in("docker.io/projecthami/hami:v2.10.0"), "gpu/theirs");
    assert_string_equal(plugin_seen_in("acs/k8s-gpushare-plugin:v2-1.11"), "gpu/theirs");
    assert_null(plugin_seen_in("rocm/k8s-device-plugin"));
    assert_null(plugin_seen_in("nvcr.io/nvidia/mellanox/k8s-rdma-shared-dev-plugin:1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_is_adopted_unless_gkube_ran_kubeadm_on_it),
        cmocka_unit_test(the_clusters_own_nodes_and_bare_hosts_are_accepted),
        cmocka_unit_test(
            a_node_of_another_cluster_is_refused_even_with_the_same_authority_and_name),
        cmocka_unit_test(a_host_that_has_just_rebooted_is_known_by_machine_and_address),
        cmocka_unit_test(roles_must_be_listed_as_they_are),
        cmocka_unit_test(several_masters_are_adopted),
        cmocka_unit_test(hosts_of_other_distributions_do_not_look_bare),
        cmocka_unit_test(any_master_of_an_adopted_cluster_may_come_first),
        cmocka_unit_test(a_wiped_master_of_an_adopted_cluster_is_not_initialised),
        cmocka_unit_test(a_new_host_does_not_take_another_machines_node),
        cmocka_unit_test(a_listed_host_is_removed_under_the_inventorys_name),
        cmocka_unit_test(a_node_is_found_under_the_name_that_it_has),
        cmocka_unit_test(the_target_is_what_the_cluster_runs),
        cmocka_unit_test(an_inventory_that_contradicts_the_cluster_is_refused),
        cmocka_unit_test(the_operator_gets_the_load_balancer_and_gkube_the_masters_own_port),
        cmocka_unit_test(only_plugins_for_nvidia_gpus_count_as_the_clusters_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
