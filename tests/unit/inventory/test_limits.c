/* What hosts inherit is kept once, and what could be too large is refused. */
#include "tests/unit/test.h"

#include "inventory/inventory.h"
#include "tests/unit/inventory/ansible_files.h"

#define M "masters: m\n"
#define PIN "SHA256:0123456789012345678901234567890123456789012"

static struct error err;

static const char *long_text(int length)
{
    return str_format("%0*d", length, 0);
}

static const char *numbered(const char *before, const char *after, int count)
{
    struct strbuf all = {0};
    for (int i = 0; i < count; i++)
        strbuf_addf(&all, "%s%d%s", before, i, after);
    return all.data;
}

static const char *refusal_of(const char *path)
{
    assert_null(inventory_load(path, &err));
    assert_int_equal(err.code, ERROR_INVENTORY);
    assert_true(*err.hint);
    return err.message;
}

#define refusal(...) refusal_of(ANSIBLE_FILES(__VA_ARGS__))
#define accepted(...) cluster_in(ANSIBLE_FILES(__VA_ARGS__))

static void assert_shared(const struct host *a, const struct host *b)
{
    assert_true(json_object_size(a->labels) && json_array_size(a->taints) && a->data_dir &&
                a->ssh.key && a->ssh.fingerprints.count);
    assert_ptr_equal(a->labels, b->labels);
    assert_ptr_equal(a->taints, b->taints);
    assert_ptr_equal(a->data_dir, b->data_dir);
    assert_ptr_equal(a->ssh.key, b->ssh.key);
    assert_ptr_equal(a->ssh.fingerprints.items, b->ssh.fingerprints.items);
}

#define SETTINGS \
    "labels: {a: b}, taints: ['c:NoExecute'], data_dir: /d, ssh: {key: k, fingerprint: " PIN "}"

TEST(inherited_values_are_shared)
{
    const struct host *hosts =
        accepted("{" SETTINGS ", masters: m, nodes: [u@g, {name: h, gpu: {count: 1}}]}")->hosts;
    assert_shared(&hosts[0], &hosts[1]);
    assert_shared(&hosts[0], &hosts[2]);

    hosts =
        accepted("x-a: &a {" SETTINGS "}\n" M "nodes: [{<<: *a, name: g}, h, {<<: *a, name: i}]")
            ->hosts;
    assert_shared(&hosts[1], &hosts[3]);
    assert_int_equal(json_object_size(hosts[2].labels), 0);

    hosts = accepted(INI_PAIR, "group_vars/all",
                     "{node_labels: {a: }, node_taints: ['c:NoExecute'], gkube_data_dir: /d,\n"
                     " ansible_private_key_file: k, gkube_ssh: {fingerprint: " PIN "}}")
                ->hosts;
    assert_shared(&hosts[0], &hosts[1]);
}

TEST(a_check_copies_no_labels_and_describes_the_same)
{
    const char *path = ANSIBLE_FILES(
        "labels: {a: b, c: d, e-f: g}\ntaints: ['t=1:NoExecute', 't:NoSchedule']\n"
        "masters: {name: m, labels: {h: ''}, taints: ['u:NoExecute']}\n"
        "nodes:\n- {name: m, labels: {h: '', i: j}, taints: ['v:NoExecute', 'u:NoExecute']}\n"
        "- {name: g, labels: {a: x, e-f: null}, taints: 't=2:NoExecute'}");
    const struct cluster *checked = inventory_check(path, &err), *loaded = cluster_in(path);
    assert_ptr_equal(checked->hosts[0].labels, checked->hosts[1].labels);
    assert_ptr_equal(checked->hosts[0].taints, checked->hosts[1].taints);
    assert_string_equal(json_compact(inventory_describe(checked)),
                        json_compact(inventory_describe(loaded)));

    assert_string_equal(json_compact(loaded->hosts[0].labels),
                        "{\"a\":\"b\",\"c\":\"d\",\"e-f\":\"g\",\"h\":\"\",\"i\":\"j\"}");
    assert_int_equal(json_array_size(loaded->hosts[0].taints), 4);
    assert_string_equal(json_compact(loaded->hosts[1].labels), "{\"a\":\"x\",\"c\":\"d\"}");
    assert_string_equal(json_compact(loaded->hosts[1].taints),
                        "[{\"key\":\"t\",\"value\":\"2\",\"effect\":\"NoExecute\"},"
                        "{\"key\":\"t\",\"effect\":\"NoSchedule\"}]");
    assert_contains(refusal("masters: {name: m, labels: {a: b, c: d}}\n"
                            "nodes: {name: m, labels: {c: null}}"),
                    "with a different labels.c");
}

TEST(a_long_value_is_refused_by_name_and_not_shown)
{
    const char *text = long_text(4096);
    accepted(str_format(M "data_dir: /%s", text + 1));
    assert_contains(refusal(str_format(M "data_dir: /%s", text)),
                    ":2:11: data_dir is 4097 bytes long, and the limit is 4096");
    assert_contains(refusal(str_format(M "nodes: {hosts: g, ssh: {key: /%s}}", text)),
                    ": nodes.ssh.key is 4097 bytes long");
    assert_lacks(error_text(&err), "000");
    assert_contains(err.hint, "goes into a file");
    assert_contains(refusal(str_format(M "labels:\n ? a%s\n : b", text)),
                    "labels has a key of 4097 bytes");

    assert_contains(refusal(INI_PAIR "h[1:9999]", "group_vars/all",
                            str_format("gkube_data_dir: /%s", long_text(1 << 20))),
                    "group_vars/all:1:17: gkube_data_dir is 1048577 bytes long");
    assert_contains(refusal(str_format(INI_PAIR "[all:vars]\nansible_password=a%s", text)),
                    "ansible_password is 4097 bytes long");
    assert_contains(refusal(str_format(INI_PAIR "h gkube_ssh=\"{'key': '/%s'}\"", text)),
                    "gkube_ssh.key is 4097 bytes long");
    assert_contains(refusal(str_format(INI_PAIR "h node_taints=[%s]", numbered("", ",", 30000))),
                    "the limit for a list or a map in an INI file is 131072");
}

TEST(what_may_be_long_is_accepted)
{
    const char *text = long_text(100000), *names = numbered("h", ".example.com,", 1000);
    accepted(str_format("x-unused: %s\n" M, long_text(200000)));
    accepted(str_format(M "kubernetes: {kubelet: {staticPodURLHeader: {a: [b%s]}}}", text));
    accepted(str_format(M "proxy: {url: 'http://p:1', no_proxy: '%sa'}", names));
    assert_int_equal(
        accepted(str_format(M "nodes: g[%s9999]", numbered("", ",", 1500)))->host_count, 1502);
    accepted(INI_PAIR, "group_vars/all",
             str_format("certificate: %s\nhttp_proxy: http://p:1\nno_proxy: %sa\n"
                        "kubelet_config_extra_args: {providerID: a%s}",
                        long_text(200000), names, text));

    assert_contains(refusal(str_format(M "kubernetes: {kubelet: {providerID: %s%s}}", text, text)),
                    "kubernetes.kubelet.providerID is 200000 bytes long, and the limit is 131072");
    assert_contains(refusal(str_format(M "kubernetes: {kubelet: {clusterDNS: [%s]}}",
                                       numbered("", ",", 10000))),
                    "kubernetes has more than 10000 values");
}

static const char *refusal_within_a_megabyte(const char *path)
{
    BUDGET(1 << 20);
    return refusal_of(path);
}

TEST(reading_stops_when_its_memory_is_spent)
{
    const char *values = str_format("x-a: [%s]\n", numbered("", ",", 20000));
    const char *paths[] = {
        ANSIBLE_FILES(str_format(M "%s", values)),
        ANSIBLE_FILES(M "nodes: g[1:1500]"),
        ANSIBLE_FILES(str_format(INI_PAIR "[all:vars]\n%s", numbered("a", "=b\n", 20000))),
        ANSIBLE_FILES(INI_PAIR, "host_vars/g", values),
        ANSIBLE_FILES(INI_PAIR "h[1:1500]"),
    };
    for (size_t i = 0; i < LENGTH(paths); i++) {
        assert_contains(refusal_within_a_megabyte(paths[i]), "takes more than 1 MB of memory");
        cluster_in(paths[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inherited_values_are_shared),
        cmocka_unit_test(a_check_copies_no_labels_and_describes_the_same),
        cmocka_unit_test(a_long_value_is_refused_by_name_and_not_shown),
        cmocka_unit_test(what_may_be_long_is_accepted),
        cmocka_unit_test(reading_stops_when_its_memory_is_spent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
