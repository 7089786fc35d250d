/* Random inventories must mean to gkube what they mean to the real ansible-inventory. */
#include "tests/unit/test.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "inventory/ansible/ansible.h"
#include "inventory/inventory.h"

#define CASES "80" /* unless $ORACLE_CASES says otherwise, as under `make test-slow` */

static const json_t *cases_from_ansible(void)
{
    const char *folder = test_directory();
    const char *command[] = {"/usr/bin/python3",
                             "-B",
                             "tests/oracle/cases.py",
                             folder,
                             str_or(getenv("ORACLE_CASES"), CASES),
                             NULL};
    /* Ansible insists on UTF-8, and on streams that block. */
    const char *environment[] = {"LC_ALL=C.UTF-8", "PATH=/usr/bin:/bin",
                                 str_format("HOME=%s", folder), NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    pid_t child;
    int status;
    assert_int_equal(
        posix_spawn(&child, *command, &actions, NULL, (char **)command, (char **)environment), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);

    struct error err;
    return json_parse(file_read(str_format("%s/expected.json", folder), NULL, &err), "cases", &err);
}

static json_t *host_as_read(const struct host *host)
{
    json_t *taints = json_array();
    JSON_EACH(taint, host->taints)
        json_push(taints,
                  json_string(str_format("%s=%s:%s", json_text(taint, "key"),
                                         json_text(taint, "value"), json_text(taint, "effect"))));
    return json_pack("{s:s, s:s?, s:i, s:s?, s:s?, s:s?, s:i, s:O, s:O, s:b, s:b}", "address",
                     host->address, "user", host->ssh.user, "port", host->ssh.port, "key",
                     host->ssh.key, "password", host->ssh.password.text, "ip",
                     host->internal_address, "branch", host->driver.branch, "labels", host->labels,
                     "taints", taints, "master", host->is_master, "node", host->is_node);
}

static void compare(const char *path, const struct cluster *cluster, const json_t *expected)
{
    const json_t *hosts = json_at(expected, "hosts");
    if (cluster->host_count != json_object_size(hosts))
        fail_msg("%s has %zu hosts, not those of %s", path, cluster->host_count,
                 json_compact(hosts));
    for (size_t i = 0; i < cluster->host_count; i++) {
        const struct host *host = &cluster->hosts[i];
        if (!json_equal(host_as_read(host), json_object_get(hosts, host->name)))
            fail_msg("%s: %s\n  gkube: %s\nAnsible: %s", path, host->name,
                     json_compact(host_as_read(host)),
                     json_compact(json_object_get(hosts, host->name)));
    }
    assert_string_equal(str_or(cluster->kubernetes.version, ""), json_text(expected, "version"));
}

static void check_conversion(const char *path, const struct cluster *cluster)
{
    struct error err = {0};
    struct strlist warnings;
    const char *text = ansible_convert(file_read(path, NULL, &err), path, "i.yml", &warnings, &err);
    const struct cluster *converted = text ? inventory_parse(text, "i.yml", &err) : NULL;
    if (!converted)
        fail_msg("%s: %s", path, error_text(&err));
    assert_true(json_equal(inventory_describe(converted), inventory_describe(cluster)));
}

TEST(gkube_reads_what_ansible_reads)
{
    const json_t *cases = cases_from_ansible();
    struct strlist paths = json_keys(cases);
    size_t accepted = 0;
    STRLIST_EACH(path, paths) {
        SCRATCH(scratch);
        struct error err = {0};
        const json_t *expected = json_object_get(cases, path);
        const struct cluster *cluster = inventory_load(path, &err);
        const char *refusal = json_text(expected, "refusal");
        if (cluster ? refusal != NULL : !refusal || !str_contains(err.message, refusal))
            fail_msg("%s: expected %s, and got \"%s\"", path, json_compact(expected), err.message);
        if (cluster) {
            compare(path, cluster, expected);
            check_conversion(path, cluster);
            accepted++;
        }
    }
    assert_in_range(accepted, paths.count / 2 + 1, paths.count - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(gkube_reads_what_ansible_reads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
