/* The `cloud` section, and what it asks of a cloud that already has some machines. */
#include "tests/unit/test.h"

#include "cloud/provider.h"
#include "inventory/edit.h"
#include "inventory/inventory.h"

#define CLOUD(more) "cloud: {allow_from: 203.0.113.7, " more "}\nmasters: [{count: 1}]\n"
#define ALIYUN CLOUD("provider: aliyun, zone: cn-beijing-h")
#define GCE CLOUD("provider: gce, zone: us-central1-a")

static void refused(const char *text, const char *words)
{
    struct error err = {0};
    struct cluster *cluster = inventory_parse(text, "i.yml", &err);
    if (cluster && !cloud_check(cluster, &err))
        fail_msg("accepted:\n%s", text);
    assert_contains(error_text(&err), words);
    assert_true(str_starts(err.message, "i.yml:") && *err.hint);
}

static struct cloud *cloud_with(const char *text, const char *machines)
{
    struct error err = {0};
    struct cloud *cloud = NEW(struct cloud);
    *cloud = (struct cloud){inventory_parse(text, "i.yml", &err), &provider_gce, .id = "id"};
    if (!cloud->cluster)
        fail_msg("%s", err.message);
    struct strlist names = str_words(machines);
    STRLIST_EACH(name, names)
        APPEND(cloud->resources.machines, cloud->resources.machine_count) =
            (struct machine){name, "i-1", str_format("198.51.100.%zu", name_at + 1),
                             .private_address = str_format("10.0.0.%zu", name_at + 1)};
    return cloud;
}

static const char *order_for(const char *nodes, const char *machines)
{
    struct order order = cloud_order(cloud_with(str_format(GCE "nodes: %s", nodes), machines));
    return str_format("+%s -%s", strlist_join(order.create, ","), strlist_join(order.remove, ","));
}

TEST(nothing_is_open_by_default)
{
    refused("cloud: {provider: gce, zone: a-b}\nmasters: {count: 1}", "needs allow_from");
    refused("cloud: {allow_from: 10.0.0.1/8}", "an IPv4 address or subnet");
    const struct cluster *open =
        cloud_with("cloud: {provider: gce, zone: a-b, allow_from: 0.0.0.0/0}\nmasters: {count: 1}",
                   "")
            ->cluster;
    assert_contains(strlist_join(open->warnings, ""), "whole internet");
}

TEST(entries_are_either_addresses_or_counts)
{
    refused("masters: {count: 1}", "there is no cloud");
    refused("masters: {name: m, type: big}", "for machines that a cloud creates");
    refused(GCE "nodes: [192.0.2.1]", "only machines that gkube creates");
    refused(GCE "nodes: {count: 1, address: a}", "cannot be combined with address");
    refused(GCE "nodes: [{count: 0}, {count: 1}]", "called node too");
    refused(GCE "nodes: {count: 1, name: 4gpu}", "a letter first");
    refused(GCE "ssh: {port: 2222}", "do not apply to new machines");
    refused("cloud: {provider: gce, zone: a-b, allow_from: 10.0.0.1}\nmasters: {count: 3}",
            "more than one master");
    assert_true(cloud_with(GCE "nodes: [master-1, {count: 1}]", "")->cluster->hosts[0].is_node);
}

TEST(names_cannot_steer_a_url)
{
    refused(CLOUD("provider: gce, zone: a-b, project: ../other"), "must be a name");
    refused(CLOUD("provider: gce, zone: 'a-b?x=1'"), "must be a name");
}

TEST(each_provider_refuses_what_it_cannot_do)
{
    refused(ALIYUN "nodes: {count: 1, accelerator: nvidia-tesla-t4}", "no accelerator");
    refused(ALIYUN "kubernetes: {pod_cidr: 192.168.0.0/16}", "overlaps 192.168.0.0/16");
    refused(CLOUD("provider: aliyun, region: cn-shanghai, zone: cn-beijing-h"),
            "zone of the region");
    refused(GCE "nodes: {count: 1, type: g2-standard-4, accelerator: nvidia-l4}", "only N1");
    refused(GCE "addons: {jupyter: {service: LoadBalancer}}", "write NodePort");
    refused(GCE "addons: {load_balancer: {addresses: 10.0.0.1}}", "in a cloud");
    refused(GCE "name: 9lives", "cannot begin with a digit");
}

TEST(new_machines_fill_gaps_and_the_highest_go_first)
{
    assert_string_equal(order_for("{count: 2}", ""), "+master-1,node-1,node-2 -");
    assert_string_equal(order_for("{count: 2}", "master-1 node-7 node-3"), "+ -");
    assert_string_equal(order_for("{count: 3}", "master-1 node-2"), "+node-1,node-3 -");
    assert_string_equal(order_for("{count: 1}", "node-10 master-1 node-9"), "+ -node-10");
    assert_string_equal(order_for("{name: a, count: 1}", "master-1 a-b-1"), "+a-1 -a-b-1");
}

TEST(a_group_in_maintenance_neither_grows_nor_shrinks)
{
    assert_string_equal(order_for("{count: 0, maintenance: true}", "master-1 node-1"), "+ -");
    assert_string_equal(order_for("{count: 2, maintenance: true}", "master-1 node-1"), "+ -");
}

TEST(hosts_get_their_machines_addresses_and_their_entrys_settings)
{
    struct cloud *cloud = cloud_with(GCE "nodes: {count: 2, labels: {a: b}}", "node-4 master-1");
    const struct cluster *cluster = cloud_cluster(cloud, cloud_order(cloud).create);
    assert_int_equal(cluster->host_count, 3);
    assert_string_equal(cluster->hosts[0].address, "198.51.100.2");
    assert_string_equal(cluster->hosts[1].ssh.absence, NO_MACHINE_YET);
    const struct host *node = cluster_host(cluster, "node-4");
    assert_string_equal(node->internal_address, "10.0.0.1");
    assert_string_equal(node->ssh.key_alias, "i-1");
    assert_string_equal(json_member(node->labels, "a"), "b");
    assert_null(node->ssh.absence);
}

TEST(a_renamed_master_is_not_replaced)
{
    struct error err = {0};
    struct cloud *cloud = cloud_with(GCE, "boss-1");
    assert_int_equal(cloud_validate(cloud, cloud_order(cloud), &err), -1);
    assert_int_equal(err.code, ERROR_IDENTITY);
}

TEST(only_this_clusters_tags_are_claimed)
{
    struct error err = {0};
    struct cloud *cloud = cloud_with(GCE, "");
    json_t *tags = cloud_tags(cloud);
    assert_int_equal(cloud_check_tags(cloud, tags, "it", &(struct cloud_resources){0}, &err), 0);
    assert_int_equal(
        cloud_check_tags(cloud, tags, "it", &(struct cloud_resources){.id = "other"}, &err), -1);
    assert_int_equal(cloud_check_tags(cloud, NULL, "it", &(struct cloud_resources){0}, &err), -1);
    json_put(tags, TAG_FORMAT, "2");
    assert_int_equal(cloud_check_tags(cloud, tags, "it", &(struct cloud_resources){0}, &err), -1);
    assert_contains(err.message, "newer gkube");
}

TEST(a_count_is_edited_in_place)
{
    struct error err = {0};
#define WITH_BIG(count) \
    GCE "nodes:\n  - count: 1\n  - name: big  # A100s\n    count: " count "  # n\n"
    assert_string_equal(inventory_set_count(WITH_BIG("2"), "i.yml", "big", 10, &err),
                        WITH_BIG("10"));
    assert_null(inventory_set_count(GCE "nodes: [{count: &n 1}, {name: b, count: *n}]", "i.yml",
                                    "node", 2, &err));
    assert_contains(err.hint, "set `count: 2` for node");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_open_by_default),
        cmocka_unit_test(entries_are_either_addresses_or_counts),
        cmocka_unit_test(names_cannot_steer_a_url),
        cmocka_unit_test(each_provider_refuses_what_it_cannot_do),
        cmocka_unit_test(new_machines_fill_gaps_and_the_highest_go_first),
        cmocka_unit_test(a_group_in_maintenance_neither_grows_nor_shrinks),
        cmocka_unit_test(hosts_get_their_machines_addresses_and_their_entrys_settings),
        cmocka_unit_test(a_renamed_master_is_not_replaced),
        cmocka_unit_test(only_this_clusters_tags_are_claimed),
        cmocka_unit_test(a_count_is_edited_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
