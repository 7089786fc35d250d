#include "tests/unit/cli/gkube.h"

#include "cli/flags.h"

/* Nothing is reached: a command that gets as far as the host fails at once, with status 1. */
#define SSH "ssh: {proxy_command: 'false', key: key, sudo_password_file: sudo}\n"

static const char *const inputs[] = {
    "inventory.yml", "key",           "key.pub",    "sudo",        "network.yaml",
    "app.yaml",      "balancer.yaml", "ca.crt",     "robot",       "proxy",
    "jupyter",       ".ssh/config",   ".ssh/other", ".ssh/second", ".ssh/known_hosts",
};

static void write_inputs(void)
{
    for (size_t i = 0; i < LENGTH(inputs); i++)
        write_home_file(str_format("~/%s", inputs[i]), "# kept\n");
    write_home_file("~/.ssh/config", "Include other\n");
    write_home_file("~/.ssh/other", "IdentityFile ~/.ssh/second\n");
    write_home_file("~/inventory.yml", SSH
                    "masters: [m1]\nkubernetes: {network: network.yaml}\n"
                    "proxy: {url: 'http://proxy.invalid:3128', user: u, password_file: proxy}\n"
                    "registries: {r.invalid: {user: u, password_file: robot, ca_file: ca.crt}}\n"
                    "addons: {manifests: [app.yaml], jupyter: {password_file: jupyter},\n"
                    "  load_balancer: {addresses: [192.0.2.64/28], manifest: balancer.yaml}}\n");
}

static const char *home_contents(void)
{
    return must_run("cd ~ && find . -type f ! -name out ! -name errors | sort | xargs cksum");
}

static void assert_refused(const char *line, const char *role)
{
    const char *before = home_contents();
    if (gkube("%s", line) != EXIT_USAGE || !str_contains(errors, "would overwrite"))
        fail_msg("`%s` was not refused: %s", line, errors);
    assert_contains(errors, role);
    assert_string_equal(home_contents(), before);
}

TEST(no_flag_of_any_command_overwrites_the_inventory)
{
    write_inputs();
    write_home_file("~/old", "");
    const json_t *operands =
        json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:s, s:s}", "verify", "--deep", "drain", "m1",
                  "uncordon", "m1", "restore", "--from old", "exec", "--rolling -- true", "open",
                  "api", "remove-node", "n1", "bundle", "-o new");
    size_t tried = 0;
    EACH_COMMAND(command) {
        EACH_FLAG(flag, command) {
            if (!str_equal(flag->value, "FILE") || flag->letter == 'i' || flag->kind == INPUT_FILE)
                continue;
            const char *rest = flag->letter == 'o' ? NULL : json_member(operands, command->name);
            assert_refused(str_format("%s --%s inventory.yml %s %s", command->name, flag->name,
                                      flag_named(command, "--force") ? "--force" : "",
                                      str_or(rest, "")),
                           "which is the inventory");
            tried++;
        }
    }
    assert_true(tried > 30);
}

TEST(no_file_that_a_run_reads_is_overwritten)
{
    write_inputs();
    for (size_t i = 0; i < LENGTH(inputs); i++)
        assert_refused(str_format("backup --force -o %s", inputs[i]), inputs[i]);
    write_home_file("~/old", "kept");
    assert_refused("up --bundle old --trace old", "the file of --bundle");
    assert_refused("restore --from old --log old", "the file of --from");
    setenv("KUBECONFIG", "app.yaml", 1);
    assert_refused("kubeconfig --merge", "a manifest");
    unsetenv("KUBECONFIG");

    write_home_file("~/cloud.yml",
                    "masters: [{count: 1, type: ecs.g7.large}]\n"
                    "cloud: {provider: aliyun, zone: cn-hangzhou-k, allow_from: 192.0.2.1/32}\n");
    write_home_file("~/.aliyun/config.json", "{}");
    assert_refused("status cloud.yml --log .aliyun/config.json", "the cloud's credentials");
}

TEST(another_name_for_an_input_does_not_help)
{
    write_inputs();
    must_run("cd ~ && ln -s inventory.yml soft && ln inventory.yml hard && ln -s . here");
    for (const char *const *name = LIST_OF("soft", "hard", "here/./soft", "new/../inventory.yml");
         *name; name++)
        assert_refused(str_format("backup --force -o %s", *name), "the inventory");
}

TEST(two_outputs_are_two_files)
{
    write_inputs();
    must_run("cd ~ && ln -s new/file dangling && ln -s loop loop");
    assert_refused("verify --junit new/file --log new//./file", "also the file of --junit");
    assert_refused("verify --junit new/file --trace dangling", "also the file of --junit");
    assert_refused("verify --junit loop --trace loop", "also the file of --junit");
    assert_refused("up --log .kube/gkube/gkube.yaml", "the cluster's kubeconfig");
    assert_int_equal(gkube("verify --log /dev/null --trace /dev/null --junit new/file"), 1);
    assert_lacks(errors, "overwrite");
}

TEST(a_conversion_replaces_nothing_of_its_source)
{
    write_home_file("~/hosts", "[kube_control_plane]\nm1 ansible_ssh_private_key_file=~/key\n");
    write_home_file("~/group_vars/all.yml", "ansible_user: ops\n");
    write_home_file("~/key", "kept");
    assert_refused("init --force --from hosts ./hosts", "the file of --from");
    assert_refused("init --force --from hosts group_vars/all.yml", "variables");
    assert_refused("init --force --from hosts key", "an SSH key");
    assert_refused("status hosts --log group_vars/all.yml", "variables");
    assert_int_equal(gkube("init --from hosts new.yml"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SSH_TEST(no_flag_of_any_command_overwrites_the_inventory),
        SSH_TEST(no_file_that_a_run_reads_is_overwritten),
        SSH_TEST(another_name_for_an_input_does_not_help),
        SSH_TEST(two_outputs_are_two_files),
        SSH_TEST(a_conversion_replaces_nothing_of_its_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
