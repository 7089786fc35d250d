#include "tests/unit/components/context.h"

#include "engine/internal.h"
#include "observe/internal.h"
#include "workflows/workflows.h"

#define M1 "node: m1, master: true"
#define N1 "node: n1"

/* `fields` are YAML, and replace those of a record of this cluster. */
static const char *stamped(const char *lines, const char *fields)
{
    json_t *record =
        tree_of("{format: 1, cluster_id: ours, cluster_name: gkube, master_address: 192.0.2.10}");
    json_object_update(record, tree_of(str_format("{%s}", fields)));
    return with_file(lines, HOST_RECORD, json_pretty(record));
}

static const char *our_master(void)
{
    return stamped(JOINED CONTROL_PLANE, M1);
}

/* Why the whole run ends, or why the worker alone is stopped, or the cluster's id. */
static const char *verdict(const char *master, const char *worker)
{
    struct error err = {0};
    struct run *run = run_of(&workflow_up, master, worker);
    int result = identity_check_hosts(run, &err);
    const struct run_host *n1 = &run->hosts[1];
    const char *text = result        ? str_format("all: %s", err.message)
                       : n1->stopped ? str_format("n1: %s", n1->read_error->message)
                                     : str_format("id %s", run->target.id);
    run_free(run);
    return text;
}

TEST(bare_hosts_get_a_new_id_and_stamped_ones_keep_theirs)
{
    assert_string_not_equal(verdict("", ""), verdict("", ""));
    assert_string_equal(verdict(our_master(), ""), "id ours");
    assert_string_equal(verdict(our_master(), stamped(JOINED, N1)), "id ours");
    assert_string_equal(verdict("", stamped("", N1)), "id ours");
}

TEST(a_foreign_host_is_stopped_alone)
{
    assert_contains(verdict(our_master(), stamped(JOINED, N1 ", cluster_id: theirs")),
                    "n1: this host belongs to the cluster gkube (id theirs)");
    assert_contains(verdict(our_master(), "path " KUBELET_CONF "\n"),
                    "n1: this host is in a Kubernetes cluster");
}

TEST(a_foreign_master_ends_the_run)
{
    assert_contains(verdict(stamped(JOINED CONTROL_PLANE, M1 ", cluster_name: other"), ""),
                    "all: m1: identity: this host belongs to the cluster other");
    assert_contains(verdict(CONTROL_PLANE, ""), "all: m1: identity: " ETCD_DATA " holds the data");
}

TEST(a_wiped_master_is_not_initialised_again)
{
    const char *gone = "all: the control plane's data is gone from m1";
    assert_contains(verdict("", stamped(JOINED, N1)), gone);
    assert_contains(verdict("", stamped(JOINED, N1 ", cluster_name: renamed")), gone);
    assert_contains(verdict(stamped("path " JOINED_MARK "\n", M1), ""), gone);
}

TEST(an_init_that_never_finished_is_no_wiped_master)
{
    assert_string_equal(
        verdict(stamped("path " KUBELET_CONF "\npath " KUBEADM_MARK "\n", M1), stamped("", N1)),
        "id ours");
}

TEST(a_node_keeps_its_name_and_role_once_it_has_joined)
{
    assert_string_equal(verdict(our_master(), stamped("", "node: old")), "id ours");
    assert_contains(verdict(our_master(), stamped(JOINED, "node: old")), "the cluster as old");
    assert_contains(verdict(stamped(JOINED, "node: m1"), ""), "the cluster as a worker");
}

TEST(a_newer_or_damaged_record_is_refused)
{
    assert_contains(verdict(our_master(), stamped("", N1 ", format: 3")), "has format 3");
    assert_contains(verdict(our_master(), with_file("", HOST_RECORD, "{")), "is damaged");
}

TEST(one_machine_cannot_be_two_nodes)
{
    assert_contains(verdict("boot-id same\n", "boot-id same\n"), "the same machine as m1");
}

static const char *api_verdict(const char *record)
{
    struct error err = {0};
    struct run *run = run_of(&workflow_up, our_master(), "");
    run->objects = json_pack("{s:{s:o}}", CLUSTER_RECORD, "data", tree_of(record));
    int result = identity_check_api(run, &err);
    run_free(run);
    return result ? str_copy(err.message) : "ok";
}

TEST(the_api_must_be_this_clusters)
{
    assert_string_equal(api_verdict("{format: '1', id: ours}"), "ok");
    assert_contains(api_verdict("{format: '1', id: theirs}"), "that of cluster theirs");
    assert_contains(api_verdict("{format: '3', id: ours}"), "has format 3");
}

TEST(a_new_cluster_does_not_take_another_clusters_id)
{
    struct error err = {0};
    struct run *run =
        run_of(&workflow_up, "",
               with_file("", HOST_RECORD,
                         "{\"format\": 1, \"cluster_id\": \"theirs\", \"node\": \"n1\","
                         " \"cluster_name\": \"gkube\", \"master_address\": \"192.0.2.99\"}"));
    identity_check_hosts(run, &err);
    const char *id = run->target.id;
    run_free(run);
    assert_string_not_equal(id, "theirs");
}

/* The id for a master without a record, whose worker's record has `fields`. */
static const char *id_from_worker(const struct workflow *workflow, const char *fields)
{
    struct error err = {0};
    struct run *run = run_of(workflow, "", stamped("", fields));
    assert_int_equal(identity_check_hosts(run, &err), 0);
    const char *id = run->hosts[1].stopped ? "refused" : run->target.id;
    run_free(run);
    return id;
}

TEST(only_a_run_that_builds_nothing_knows_a_master_by_its_ssh_address)
{
    const char *moved = N1 ", master_ssh_address: 192.0.2.10, master_address: 192.0.2.99";
    assert_string_equal(id_from_worker(&workflow_down, moved), "ours");
    assert_string_equal(id_from_worker(&workflow_status, moved), "ours");
    assert_string_equal(id_from_worker(&workflow_up, moved), "refused");
}

TEST(down_refuses_the_nodes_of_another_master_or_cluster)
{
    assert_string_equal(id_from_worker(&workflow_down, N1), "ours");
    assert_string_equal(
        id_from_worker(&workflow_down,
                       N1 ", master_ssh_address: 192.0.2.99, master_address: 192.0.2.99"),
        "refused");
    assert_string_equal(id_from_worker(&workflow_down, N1 ", cluster_name: other"), "refused");
}

TEST(down_goes_on_when_the_master_is_wiped_or_dead)
{
    for (int dead = 0; dead < 2; dead++) {
        struct error err = {0};
        struct run *run =
            run_of(&workflow_down, "", stamped(JOINED, N1 ", master_ssh_address: 192.0.2.10"));
        if (dead) {
            run->master->facts = NULL;
            run->master->address = NULL;
        }
        assert_int_equal(identity_check_hosts(run, &err), 0);
        assert_string_equal(run->target.id, "ours");
        run_free(run);
    }
}

TEST(a_renamed_host_is_no_stray_node)
{
    struct run *run = run_of(&workflow_plan, our_master(), stamped(JOINED, "node: old"));
    run->unlisted_nodes = tree_of("[{metadata: {name: old}}, {metadata: {name: other}}]");
    assert_ptr_equal(run_renamed_host(run, json_array_get(run->unlisted_nodes, 0)), &run->hosts[1]);
    json_t *differences = run_differences(run);
    assert_int_equal(json_array_size(differences), 1);
    assert_string_equal(json_text(json_array_get(differences, 0), "command"),
                        "gkube remove-node other");
    run_free(run);
}

TEST(a_report_can_tell_that_the_control_plane_is_gone)
{
    struct error err = {0};
    struct run *run = run_of(&workflow_status, "", stamped(JOINED, N1));
    assert_int_equal(identity_check_hosts(run, &err), 0);
    assert_int_equal(run_check_control_plane(run, &err), -1);
    assert_contains(err.hint, "`gkube restore`");
    run_free(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bare_hosts_get_a_new_id_and_stamped_ones_keep_theirs),
        cmocka_unit_test(a_foreign_host_is_stopped_alone),
        cmocka_unit_test(a_foreign_master_ends_the_run),
        cmocka_unit_test(a_wiped_master_is_not_initialised_again),
        cmocka_unit_test(an_init_that_never_finished_is_no_wiped_master),
        cmocka_unit_test(a_node_keeps_its_name_and_role_once_it_has_joined),
        cmocka_unit_test(a_newer_or_damaged_record_is_refused),
        cmocka_unit_test(one_machine_cannot_be_two_nodes),
        cmocka_unit_test(the_api_must_be_this_clusters),
        cmocka_unit_test(a_new_cluster_does_not_take_another_clusters_id),
        cmocka_unit_test(only_a_run_that_builds_nothing_knows_a_master_by_its_ssh_address),
        cmocka_unit_test(down_refuses_the_nodes_of_another_master_or_cluster),
        cmocka_unit_test(down_goes_on_when_the_master_is_wiped_or_dead),
        cmocka_unit_test(a_renamed_host_is_no_stray_node),
        cmocka_unit_test(a_report_can_tell_that_the_control_plane_is_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
