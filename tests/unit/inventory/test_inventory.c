/* Inventories that are accepted. */
#include "tests/unit/test.h"

#include "base/defaults.h"
#include "base/file.h"
#include "format/yaml.h"
#include "inventory/inventory.h"
#include "inventory/source.h"
#include "inventory/starter.h"

static struct error err;

static struct cluster *parsed(const char *text)
{
    struct cluster *cluster = inventory_parse(text, "conf/i.yml", &err);
    if (!cluster)
        fail_msg("%s in:\n%s", error_text(&err), text);
    return cluster;
}

static void assert_tree(const json_t *value, const char *yaml)
{
    assert_string_equal(json_compact(value),
                        json_compact(json_array_get(yaml_read_all(yaml, "test", &err), 0)));
}

TEST(the_description_has_every_field)
{
    assert_tree(
        inventory_describe(parsed("masters: M1")),
        "{name: gkube, runtime: ~, runtime_version: ~, "
        "kubernetes: {endpoint: ~, version: ~, pod_cidr: ~, service_cidr: ~, "
        "network: ~, network_sha256: ~, network_version: ~, network_mtu: ~, "
        "api_server: {sans: [], args: {}, oidc: ~}, feature_gates: {}, kubelet: {}}, "
        "plugin: {version: ~, id_strategy: ~, "
        "list_strategy: ~},"
        "gpushare: {memory_unit: ~, extender_image: ~, plugin_image: ~},"
        "health: {quarantine: true, max_quarantined: 20%, webhook: false},"
        "mirrors: {}, proxy: ~, registries: {}, cloud: ~,"
        "addons: {helm: ~, jupyter: ~, load_balancer: ~, dashboard: ~, dcgm_exporter: ~, "
        "gpu_operator: ~, local_storage: ~, nfs: ~, metrics_server: ~, monitoring: ~, kueue: ~, "
        "charts: [], manifests: []}, teams: {},"
        "hosts: [{name: m1, address: m1, port: ~, user: ~, roles: [master, node], "
        "internal_address: ~, maintenance: false, "
        "gpu: {count: ~, exclude: [], isolation: ~, allocator: device-plugin, sharing: none, "
        "replicas: ~, rename: false, profiles: [], strategy: ~}, "
        "driver: {source: ~, module: ~, branch: ~, version: ~, sha256: ~}, "
        "toolkit: {package: ~, version: ~}, "
        "rdma: ~, data_dir: ~, labels: {}, taints: []}]}");
}

TEST(entries_take_many_forms)
{
    const struct cluster *cluster = parsed("nodes:\n"
                                           "- ada@g[1:2]:2222\n"
                                           "- '[2001:DB8::1]:23'\n"
                                           "- {name: T4, address: 192.0.2.3, maintenance: yes}\n"
                                           "- {name: t5, internal_address: 192.0.2.5}\n"
                                           "masters: [m]\n");
    const struct host *hosts = cluster->hosts;
    assert_int_equal(cluster->host_count, 6);
    assert_true(hosts[0].is_master && !hosts[0].is_node && hosts[1].is_node);
    assert_string_equal(hosts[2].name, "g2");
    assert_string_equal(hosts[2].ssh.user, "ada");
    assert_int_equal(hosts[2].ssh.port, 2222);
    assert_string_equal(hosts[3].address, "2001:db8::1");
    assert_string_equal(hosts[3].name, "ip6-2001-db8-0-0-0-0-0-1");
    assert_string_equal(hosts[4].name, "t4");
    assert_true(hosts[4].maintenance);
    assert_string_equal(hosts[5].address, "t5");
    assert_string_equal(hosts[5].internal_address, "192.0.2.5");
}

TEST(the_nearer_setting_wins)
{
    const struct host *hosts =
        parsed("masters: m\n"
               "nodes:\n"
               "- hosts: g\n"
               "  ssh: {port: 23, host_keys: accept-new}\n"
               "  gpu: {count: 0}\n"
               "  labels: {a: null, b: 1.30, c: ''}\n"
               "  taints: [{key: k, value: near, effect: NoSchedule}, k:NoExecute]\n"
               "ssh: {user: ada, key: id, host_keys: strict, bastion: 'a@j:22, k'}\n"
               "gpu: {count: 8, sharing: none}\n"
               "driver: {branch: 580}\n"
               "labels: {a: x, b: x}\n"
               "taints: k=far:NoSchedule\n")
            ->hosts;
    assert_int_equal(hosts[0].ssh.host_keys, HOST_KEYS_STRICT);
    assert_int_equal(hosts[0].gpu_count, 8);
    assert_tree(hosts[0].labels, "{a: x, b: x}");
    assert_int_equal(hosts[1].ssh.host_keys, HOST_KEYS_ACCEPT_NEW);
    assert_string_equal(hosts[1].ssh.key, "conf/id");
    assert_string_equal(hosts[1].ssh.bastion, "a@j:22,k");
    assert_int_equal(hosts[1].gpu_count, 0);
    assert_int_equal(hosts[1].driver.branch, 580);
    assert_tree(hosts[1].labels, "{b: '1.30', c: ''}");
    assert_tree(hosts[1].taints,
                "[{key: k, value: near, effect: NoSchedule}, {key: k, effect: NoExecute}]");
}

TEST(a_master_under_nodes_is_one_host)
{
    const char *mentions[] = {"m1", "192.0.2.1", "{name: m1, labels: {a: b}}", "'m[1:1]'"};
    for (size_t i = 0; i < LENGTH(mentions); i++) {
        const struct cluster *cluster = parsed(
            str_format("masters: {name: m1, address: 192.0.2.1}\nnodes: [g, %s]", mentions[i]));
        assert_int_equal(cluster->host_count, 2);
        assert_true(cluster->hosts->is_master && cluster->hosts->is_node);
        assert_string_equal(cluster->hosts->name, "m1");
        assert_string_equal(cluster->hosts->address, "192.0.2.1");
    }
}

TEST(ports_tell_hosts_apart)
{
    const struct cluster *cluster = parsed("masters: {name: a, address: '192.0.2.1:2201'}\n"
                                           "nodes: {name: b, address: '192.0.2.1:2202'}");
    assert_int_equal(cluster->host_count, 2);
}

TEST(kubernetes_settings_keep_spelling_and_types)
{
    const struct kubernetes_settings *settings =
        &parsed("masters: m\n"
                "kubernetes:\n"
                "  version: 1.30\n"
                "  network: https://example.com/net.yml\n"
                "  feature_gates: {A: True, B: no}\n"
                "  kubelet: {maxPods: 50, failSwapOn: no, kubeReserved: {cpu: '1'}}\n")
             ->kubernetes;
    assert_string_equal(settings->version, "1.30");
    assert_string_equal(settings->network, "https://example.com/net.yml");
    assert_tree(settings->feature_gates, "{A: true, B: false}");
    assert_tree(settings->kubelet, "{maxPods: 50, failSwapOn: false, kubeReserved: {cpu: '1'}}");
    assert_string_equal(parsed("{masters: m, runtime: docker, kubernetes: {version: v1.23.17}}")
                            ->kubernetes.version,
                        "1.23.17");
}

static const char *saved(const char *folder, const char *name, const char *bytes, size_t length)
{
    const char *path = str_format("%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    if (!file)
        fail_msg("cannot write %s", path);
    fwrite(bytes, 1, length, file);
    fclose(file);
    return path;
}

TEST(a_manifest_is_found_beside_the_inventory)
{
    const char *folder = test_directory(), *text = "{masters: m, kubernetes: {network: net.yml}}";
    const char *manifest = saved(folder, "net.yml", "", 0);
    const struct cluster *cluster = inventory_load(saved(folder, "i", text, strlen(text)), &err);
    assert_string_equal(cluster->kubernetes.network, manifest);
}

static void assert_loads_as(const char *bytes, size_t length, const char *clean)
{
    const struct cluster *cluster =
        inventory_load(saved(test_directory(), "i", bytes, length), &err);
    if (!cluster)
        fail_msg("%s", err.message);
    assert_true(json_equal(inventory_describe(cluster), inventory_describe(parsed(clean))));
}

TEST(files_as_people_save_them)
{
    const char *clean = "masters: [m]\nnodes: [{name: g, maintenance: true}]\n";
    const char *variants[] = {
        "\ufeff---\r\nmasters:\r\n- M\r\nnodes:\r\n  name: G\r\n  maintenance: Yes",
        "x-a: &a {maintenance: True}\nmasters: m\nssh:\nname: ''\nnodes:\n-\n- {<<: *a, name: g}\n",
    };
    for (size_t i = 0; i < LENGTH(variants); i++)
        assert_loads_as(variants[i], strlen(variants[i]), clean);

    for (size_t low = 0; low < 2; low++) {
        size_t length = 2 * strlen(clean);
        char *wide = arena_alloc(length + 2, 1);
        wide[low] = '\xff';
        wide[!low] = '\xfe';
        for (size_t i = 0; clean[i]; i++)
            wide[2 + 2 * i + low] = clean[i];
        assert_loads_as(wide, length + 2, clean);
        assert_null(inventory_load(saved(test_directory(), "i", wide + 2, length), &err));
        assert_contains(err.message, "UTF-16 without a byte order mark");
        assert_contains(err.hint, "save it as UTF-8");
    }
}

TEST(utf16_is_decoded_up_to_its_first_invalid_character)
{
    /* U+20AC, which grows in UTF-8, and a surrogate pair. */
    const char valid[] = "\xff\xfe\xac\x20\x3d\xd8\x00\xde";
    assert_string_equal(source_read(saved(test_directory(), "i", valid, sizeof(valid) - 1), &err),
                        "\u20ac\U0001f600");

    const char unpaired[] = "\xff\xfe#\0\n\0#\0\x3d\xd8#\0";
    assert_null(source_read(saved(test_directory(), "i", unpaired, sizeof(unpaired) - 1), &err));
    assert_contains(err.message, "i:2:2: cannot decode the file as UTF-16");
}

TEST(the_largest_inventory_is_read)
{
    assert_int_equal(parsed("masters: g1\nnodes: g[1:20000]")->host_count, 20000);
}

TEST(the_starter_is_valid_with_and_without_its_options)
{
    const char *text = starter_text(str_words("192.0.2.10"), str_words("192.0.2.[21:22]"), &err);
    assert_int_equal(parsed(text)->host_count, 3);

    /* An option is commented out without a blank after the '#', or with its indentation. */
    struct strlist lines = str_lines(text);
    struct strbuf all = {0};
    bool in_header = true;
    STRLIST_EACH(line, lines) {
        in_header = in_header && *line;
        bool option = !in_header && *line == '#' && (line[1] != ' ' || line[2] == ' ');
        strbuf_addf(&all, "%s\n", line + option);
    }
    assert_int_equal(parsed(strbuf_text(&all))->host_count, 6);
}

TEST(the_documents_state_the_real_defaults)
{
    const char *defaults[] = {DEFAULT_KUBERNETES_VERSION, DEFAULT_PLUGIN_VERSION, DEFAULT_POD_CIDR,
                              DEFAULT_SERVICE_CIDR};
    for (size_t i = 0; i < LENGTH(defaults); i++) {
        assert_contains(file_read("docs/inventory.md", NULL, &err), defaults[i]);
        assert_contains(file_read("inventory.example", NULL, &err), defaults[i]);
    }
}

static const char *selected(const char *pattern)
{
    const struct cluster *cluster = parsed("masters: {name: m, address: 192.0.2.1}\n"
                                           "nodes: ['g[1:3]', {name: t4, labels: {team: x}}]");
    const bool *chosen = inventory_select(cluster, pattern, &err);
    if (!chosen)
        return error_text(&err);
    struct strlist names = {0};
    for (size_t i = 0; i < cluster->host_count; i++)
        if (chosen[i])
            strlist_add(&names, cluster->hosts[i].name);
    return strlist_join(names, " ");
}

TEST(a_host_outside_the_inventory_is_neither_local_nor_pinned)
{
    struct ssh_settings master =
        parsed("masters: m\nssh: {user: ops, connection: local, host_keys: accept-new,\n"
               "  fingerprint: 'SHA256:kqOClV74+pe8Z8Mq7suAFEJPlu4XgL63rKsCztgTdzA'}")
            ->hosts[0]
            .ssh;
    assert_true(master.is_local && master.names_host_keys && master.fingerprints.count);
    struct ssh_settings other = ssh_settings_for_others(master);
    assert_false(other.is_local || other.fingerprints.count);
    assert_string_equal(other.user, "ops");
}

TEST(limits_select_hosts)
{
    assert_string_equal(selected("G[1,3-9], 192.0.2.1"), "m g1 g3");
    assert_string_equal(selected("masters,team=x"), "m t4");
    assert_string_equal(selected("nodes"), "g1 g2 g3 t4");
    assert_string_equal(selected("g*"), "g1 g2 g3");
    assert_string_equal(selected("!g2,nodes,!team=x"), "g1 g3");
    assert_string_equal(selected("!g[1:2]"), "m g3 t4");
    assert_contains(selected("g1,!g*"), "leaves no host");
    assert_contains(selected("!g9"), "matches no host");
    assert_contains(selected("m,node"), "did you mean \"nodes\"?");
    assert_contains(selected("team=other"), "the hosts are g[1-3],m,t4");
    assert_contains(selected(""), "matches no host");
    assert_int_equal(err.code, ERROR_USAGE);
}

TEST(the_plugins_list_strategy_is_read)
{
    const struct cluster *cluster = parsed("masters: m\nplugin: {list_strategy: volume-mounts}");
    assert_string_equal(json_text(inventory_describe(cluster), "plugin.list_strategy"),
                        "volume-mounts");
}

TEST(excluded_gpus_are_spelled_as_the_driver_does)
{
    const struct cluster *cluster =
        parsed("masters: m\nnodes: [{name: g, gpu: {exclude: [gpu-0A1B2C3D-0000-1111-2222-"
               "333344445555, ' GPU-0a1b2c3d-0000-1111-2222-333344445555']}}]");
    assert_int_equal(cluster->hosts[0].excluded_gpus.count, 0);
    assert_string_equal(strlist_join(cluster->hosts[1].excluded_gpus, " "),
                        "GPU-0a1b2c3d-0000-1111-2222-333344445555");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_description_has_every_field),
        cmocka_unit_test(entries_take_many_forms),
        cmocka_unit_test(the_nearer_setting_wins),
        cmocka_unit_test(a_master_under_nodes_is_one_host),
        cmocka_unit_test(ports_tell_hosts_apart),
        cmocka_unit_test(kubernetes_settings_keep_spelling_and_types),
        cmocka_unit_test(a_manifest_is_found_beside_the_inventory),
        cmocka_unit_test(files_as_people_save_them),
        cmocka_unit_test(utf16_is_decoded_up_to_its_first_invalid_character),
        cmocka_unit_test(the_largest_inventory_is_read),
        cmocka_unit_test(the_starter_is_valid_with_and_without_its_options),
        cmocka_unit_test(the_documents_state_the_real_defaults),
        cmocka_unit_test(a_host_outside_the_inventory_is_neither_local_nor_pinned),
        cmocka_unit_test(limits_select_hosts),
        cmocka_unit_test(the_plugins_list_strategy_is_read),
        cmocka_unit_test(excluded_gpus_are_spelled_as_the_driver_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
