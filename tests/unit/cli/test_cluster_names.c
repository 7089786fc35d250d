/* Clusters that have one name, and share an operator. */
#include "tests/unit/components/context.h"

#include "cli/invocation.h"
#include "format/yaml.h"
#include "inventory/inventory.h"
#include "workflows/workflows.h"

static struct error err;

static int new_home(void **state)
{
    (void)state;
    return setenv("HOME", test_directory(), 1);
}

static const char *admin_conf(const char *ca_certificate)
{
    return str_format("clusters: [{cluster: {certificate-authority-data: %s}}]\n"
                      "users: [{user: {client-key-data: a2V5}}]\n",
                      ca_certificate);
}

static const char *save(const char *ca_certificate, const char *masters, const char *path,
                        bool merges)
{
    struct options options = {find_command("kubeconfig", &err), .merge = merges};
    struct invocation invocation = {
        &options, inventory_parse(str_format("masters: [%s]", masters), "i.yml", &err),
        .log = tmpfile()};
    struct run *run = invocation.run =
        run_new(invocation.cluster, &workflow_credentials, &(struct run_options){.parallel = 1});
    run->master->facts = facts_of(with_file("", ADMIN_CONF, admin_conf(ca_certificate)));
    run->target.external_address = run->master->host->address;
    const char *saved = str_copy(save_kubeconfig(&invocation, path, &err));
    assert_non_null(saved);
    fclose(invocation.log);
    run_free(run);
    return saved;
}

static const char *up(const char *ca_certificate, const char *masters)
{
    return save(ca_certificate, masters, NULL, false);
}

static json_t *config_at(const char *path)
{
    return yaml_read_map(file_read(path, NULL, &err), path, &err);
}

/* Of the current context. */
static const char *ca_certificate_at(const char *path)
{
    const json_t *config = config_at(path);
    return json_text(
        json_find(json_at(config, "clusters"), "name", json_text(config, "current-context")),
        "cluster.certificate-authority-data");
}

TEST(each_keeps_a_file_of_its_own_and_down_removes_only_that)
{
    const char *first = up("one", "192.0.2.1"), *second = up("two", "192.0.2.2");
    assert_string_equal(first, path_resolve("~/.kube/gkube/gkube.yaml", "."));
    assert_string_equal(up("one", "192.0.2.7"), first);
    assert_string_equal(up("two", "192.0.2.2"), second);
    assert_string_equal(ca_certificate_at(first), "one");
    assert_string_equal(ca_certificate_at(second), "two");

    remove_default_kubeconfig(cluster_of(""), admin_conf("one"));
    assert_false(file_exists(first));
    assert_string_equal(up("two", "192.0.2.2"), second);
    assert_string_equal(up("three", "192.0.2.3"), first);
    remove_default_kubeconfig(cluster_of(""), admin_conf("two"));
    assert_false(file_exists(second));
    assert_string_equal(ca_certificate_at(first), "three");
}

TEST(a_cluster_that_is_rebuilt_in_place_keeps_the_path)
{
    const char *first = up("one", "192.0.2.1");
    assert_string_equal(up("two", "192.0.2.2, 192.0.2.1, 192.0.2.3"), first);
    assert_string_equal(ca_certificate_at(first), "two");
}

TEST(one_address_behind_two_bastions_or_ports_is_two_clusters)
{
    const char *first = up("one", "{address: 10.0.0.1, ssh: {bastion: a.invalid}}");
    assert_string_not_equal(up("two", "{address: 10.0.0.1, ssh: {bastion: b.invalid}}"), first);
    assert_string_not_equal(up("three", "'10.0.0.1:2222'"), first);
    assert_string_equal(up("four", "{address: 10.0.0.1, ssh: {bastion: a.invalid}}"), first);
}

TEST(a_shared_file_has_a_context_for_each)
{
    const char *path = path_resolve("~/.kube/config", ".");
    save("one", "192.0.2.1", path, true);
    save("two", "192.0.2.2", path, true);
    save("two", "192.0.2.2", path, true);
    assert_int_equal(json_array_size(json_at(config_at(path), "contexts")), 2);
    assert_string_equal(ca_certificate_at(path), "one");

    save("two", "192.0.2.2", path, false);
    assert_string_equal(ca_certificate_at(path), "two");
    save("one", "192.0.2.1", path, false);
    assert_string_equal(ca_certificate_at(path), "one");
    assert_false(file_exists(str_format("%s.backup", path)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_keeps_a_file_of_its_own_and_down_removes_only_that, new_home),
        cmocka_unit_test_setup(a_cluster_that_is_rebuilt_in_place_keeps_the_path, new_home),
        cmocka_unit_test_setup(one_address_behind_two_bastions_or_ports_is_two_clusters, new_home),
        cmocka_unit_test_setup(a_shared_file_has_a_context_for_each, new_home),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
