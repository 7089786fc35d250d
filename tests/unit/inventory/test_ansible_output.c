/* What gkube writes about an Ansible inventory: edits to make by hand, and its conversion. */
#include "tests/unit/test.h"

#include "base/file.h"
#include "cli/cli.h"
#include "inventory/ansible/ansible.h"
#include "inventory/inventory.h"
#include "tests/unit/inventory/ansible_files.h"

#define YAML_PAIR \
    "kube-master: {hosts: m}\nkube-node:\n  vars: {node_labels: {rack: 7}}\n  hosts:\n    g:\n"

static struct error err;
static const struct cluster *changed;

static const char *edit_for(const char *text, struct inventory_change change)
{
    const char *by_hand = NULL;
    changed = ansible_change(text, "/none/i", &change, &by_hand, &err);
    return changed ? by_hand : error_text(&err);
}

/* The lines to add are pasted at the end, and must give the cluster that the command used. */
static void assert_addition(const char *text, struct new_host host, const char *expected)
{
    const char *edit = edit_for(text, (struct inventory_change){.added = &host, .added_count = 1});
    assert_string_equal(edit, expected);
    const struct cluster *pasted =
        inventory_parse(str_format("%s%s", text, strchr(edit, '\n') + 1), "/none/i", &err);
    assert_non_null(pasted);
    assert_true(json_equal(inventory_describe(pasted), inventory_describe(changed)));
}

TEST(a_new_host_gets_lines_that_can_be_pasted)
{
    struct new_host host = {"ada@192.0.2.9:23", "h", json_pack("{s:s}", "team", "007")};
    assert_addition("[all:vars]\nansible_ssh_user=ops\nnode_labels={'rack': 7}\n" INI_PAIR, host,
                    "/none/i:6: add under [kube_node]:\n"
                    "    h ansible_host=192.0.2.9 ansible_ssh_user=ada ansible_port=23 "
                    "node_labels=\"{'rack': '7', 'team': '007'}\"\n");
    assert_addition(YAML_PAIR, host,
                    "/none/i:2: add under the hosts of kube-node:\n"
                    "    h: {ansible_host: 192.0.2.9, ansible_user: ada, ansible_port: 23, "
                    "node_labels: {rack: \"7\", team: \"007\"}}\n");
    assert_addition(YAML_PAIR, (struct new_host){.entry = "h[1-2]"},
                    "/none/i:2: add under the hosts of kube-node:\n    h1:\n    h2:\n");

    assert_addition("Spare ansible_host=192.0.2.9\n" INI_PAIR, (struct new_host){.entry = "spare"},
                    "/none/i:4: add under [kube_node]:\n    Spare\n");
    assert_string_equal(changed->hosts[2].address, "192.0.2.9");
}

static const char *adding(const char *text, struct new_host host)
{
    return edit_for(text, (struct inventory_change){.added = &host, .added_count = 1});
}

TEST(a_new_host_is_checked)
{
    assert_contains(adding("[kube-master]\nm", (struct new_host){.entry = "h"}),
                    "add under [kube_node], a new group:\n    h\n");
    assert_contains(adding(INI_PAIR, (struct new_host){.entry = "h", .name = "g"}),
                    "already has a host named g");
    assert_contains(adding(INI_PAIR, (struct new_host){.entry = "g", .name = "h"}), "two names");
    assert_contains(adding(INI_PAIR, (struct new_host){.entry = "$(id)"}), "not a valid address");
    assert_contains(
        adding("h kube_override_hostname=n\n" INI_PAIR, (struct new_host){.entry = "h"}),
        "as the Node n");
}

TEST(a_removal_names_every_line_and_splits_ranges)
{
    const char *text = INI_PAIR "h[08:13]:23 ansible_password=hunter2\n"
                                "[gpu]\nG2 kube_override_hostname=n\n[slurm]\nh10\n"
                                "[kube_node:children]\ngpu\n";
    assert_string_equal(
        edit_for(text, (struct inventory_change){.removed = str_words("h10 h12 n")}),
        "/none/i:5: remove h[10,12] from kube_node; in place of h[08:13] list "
        "these, with the same variables:\n    h[08:09]:23\n    h11:23\n    h13:23\n"
        "/none/i:7: remove G2 from gpu\n");
    assert_true(cluster_host(changed, "h11") && !cluster_host(changed, "h10"));
}

TEST(the_plugins_version_is_set_where_it_stands)
{
    struct inventory_change change = {.plugin_version = "v0.17.1"};
    assert_string_equal(edit_for(INI_PAIR, change), "/none/i: add under [all:vars]:\n"
                                                    "    k8s_gpu_plugin_chart_version=0.17.1\n");
    assert_string_equal(changed->plugin.version, "0.17.1");
    assert_contains(edit_for(YAML_PAIR, change), "\n    k8s_gpu_plugin_chart_version: 0.17.1\n");
    assert_string_equal(edit_for(INI_PAIR "[all:vars]\ngkube_plugin={'version': '0.9.0'}", change),
                        "/none/i:6: set gkube_plugin.version to 0.17.1\n");
    assert_string_equal(
        edit_for(INI_PAIR "[all:vars]\nk8s_gpu_plugin_chart_version=0.17.1", change), "");
    assert_contains(edit_for(INI_PAIR, (struct inventory_change){.plugin_version = "x"}), "X.Y.Z");
}

TEST(a_conversion_shares_settings_and_names_passwords)
{
    const char *text = INI_PAIR "m\nh ansible_host=192.0.2.9 ansible_password=hunter3 "
                                "node_labels=\"{'a': '1', 'b': ''}\"\n"
                                "[all:vars]\nansible_user=ops\nansible_password=hunter2\n"
                                "kube_version=1.30\nnvidia_driver_branch=580\n"
                                "ansible_private_key_file='~/$(id) \"k\"'\n";
    struct strlist warnings;
    assert_string_equal(ansible_convert(text, "/none/i", "i.yml", &warnings, &err),
                        "version: 1\n"
                        "ssh:\n  user: ops\n  key: \"~/$(id) \\\"k\\\"\"\n"
                        "driver:\n  branch: 580\n"
                        "kubernetes:\n  version: 1.30\n"
                        "masters:\n  - {name: m, ssh: {password_env: GKUBE_PASSWORD}}\n"
                        "nodes:\n  - {name: m}\n"
                        "  - {name: g, ssh: {password_env: GKUBE_PASSWORD}}\n"
                        "  - {name: h, address: 192.0.2.9, ssh: {password_env: GKUBE_PASSWORD_2}, "
                        "labels: {a: \"1\", b: \"\"}}\n");
    assert_string_equal(warnings.items[1],
                        "/none/i:6: the password in ansible_password is not copied: export it as "
                        "GKUBE_PASSWORD_2 before running gkube");
}

TEST(init_converts_and_never_replaces_its_source)
{
    const char *from = ANSIBLE_FILES(INI_PAIR), *to = str_format("%s.yml", from);
    const struct command *init = find_command("init", &err);
    struct options options = {init, .from = from, .inventory = from, .force = true, .quiet = true};
    assert_int_equal(command_run(&options), EXIT_USAGE);
    assert_string_equal(file_read(from, NULL, &err), INI_PAIR);

    options.inventory = to;
    assert_int_equal(command_run(&options), EXIT_DONE);
    assert_string_equal(cluster_in(to)->hosts[1].name, "g");

    options = (struct options){init, .from = to, .inventory = str_format("%s.2", to)};
    assert_int_equal(command_run(&options), EXIT_USAGE);
    assert_false(file_exists(options.inventory));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_host_gets_lines_that_can_be_pasted),
        cmocka_unit_test(a_new_host_is_checked),
        cmocka_unit_test(a_removal_names_every_line_and_splits_ranges),
        cmocka_unit_test(the_plugins_version_is_set_where_it_stands),
        cmocka_unit_test(a_conversion_shares_settings_and_names_passwords),
        cmocka_unit_test(init_converts_and_never_replaces_its_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
