#include "tests/unit/components/probe.h"

#include "components/gpu/isolation/isolation.h"
#include "components/runtime/runtime.h"
#include "components/runtime/unit_flags.h"
#include "tests/unit/format/seeded.h"

#define DAEMON_JSON "/etc/docker/daemon.json"

/* `info` is the running daemon's default runtime, cgroup driver and live-restore. */
static struct step_context *gpu_host(const char *info, const char *config)
{
    const char *lines = str_format(T4_CARD RUNNING("docker") "docker %s\n", info);
    return worker_context(WITH_DOCKER, with_file(lines, DAEMON_JSON, config));
}

TEST(other_keys_of_daemon_json_are_kept)
{
    struct step_context *ctx =
        gpu_host("runc cgroupfs false",
                 "{\"data-root\": \"/data\", \"runtimes\": {\"kata\": {\"path\": \"k\"}},"
                 " \"exec-opts\": [\"a=b\", \"native.cgroupdriver=cgroupfs\"]}");
    assert_tree(tree_of(text_written(plan_of(&step_docker, ctx), DAEMON_JSON)),
                "data-root: /data\n"
                "runtimes: {kata: {path: k}, nvidia: {path: " ISOLATING_RUNTIME "}}\n"
                "exec-opts: [a=b, native.cgroupdriver=systemd]\ndefault-runtime: nvidia\n");
}

TEST(a_daemon_json_that_suffices_keeps_its_layout)
{
    assert_plan(&step_docker,
                gpu_host("nvidia systemd false",
                         "{\"exec-opts\":[\"native.cgroupdriver=systemd\"],\n\t\"runtimes\":"
                         "{\"nvidia\":{\"path\":\"" ISOLATING_RUNTIME "\",\"args\":[]}},"
                         "\"default-runtime\":\"nvidia\"}"),
                "");
}

TEST(an_invalid_daemon_json_is_left_alone)
{
    for (const char *const *text = LIST_OF("{\"a\": 1},\n\"b\": 2}", "[]", "{\"a\":1,\"a\":2}");
         *text; text++) {
        const struct error *err = refusal_of(&step_docker, gpu_host("runc systemd false", *text));
        assert_contains(err->message, DAEMON_JSON);
        assert_contains(err->hint, "leaves the file alone");
    }
}

TEST(the_running_daemon_decides_on_a_restart)
{
    assert_plan(&step_docker, gpu_host("nvidia systemd false", "\n"),
                "change " DAEMON_JSON "; reload Docker's runtimes");

    struct step_context *ctx = gpu_host("runc systemd false", "{}");
    context_follow(ctx, plan_of(&step_docker, ctx));
    assert_plan(&step_docker, ctx, "restart docker");
}

TEST(live_restore_spares_containers_unless_their_cgroups_move)
{
    assert_int_equal(plan_effects(plan_of(&step_docker, gpu_host("runc systemd true", ""))), 0);
    assert_int_equal(plan_effects(plan_of(&step_docker, gpu_host("runc cgroupfs true", ""))),
                     EFFECT_DISRUPT);
    assert_int_equal(plan_effects(plan_of(&step_docker, gpu_host("runc systemd false", ""))),
                     EFFECT_DISRUPT);
}

TEST(a_key_of_the_wrong_shape_is_reported_with_its_line)
{
    const char *text = "{\"default-runtime\": \"nvidia\",\n\"runtimes\": {\n\"nvidia\": \"/a\"}}";
    assert_contains(refusal_of(&step_docker, gpu_host("", text))->message,
                    DAEMON_JSON ":3: runtimes.nvidia is not an object");
    assert_contains(refusal_of(&step_docker, gpu_host("", "{\n\"exec-opts\": \"a=b\"}"))->message,
                    DAEMON_JSON ":2: exec-opts is not a list");
    assert_contains(refusal_of(&step_docker, gpu_host("", "{\n\n}}"))->message, DAEMON_JSON ":3:");
}

#define DROP_IN "/etc/systemd/system/docker.service.d/own.conf"

static struct step_context *started_with(const char *flags, const char *info, const char *config)
{
    const char *lines = str_format(
        T4_CARD RUNNING("docker") "unit ExecStart={ path=/d ; argv[]=/d %s ; ignore_errors=no }\n"
                                  "docker %s\nfound docker-unit DropInPaths=" DROP_IN "\n"
                                  "found docker-unit Environment=\"OPTS=--label a -D\" ROOT=/big\n"
                                  "found docker-unit EnvironmentFiles=/etc/default/docker "
                                  "(ignore_errors=yes)\n",
        flags, info);
    lines =
        with_file(lines, DROP_IN, str_format("[Service]\nExecStart=\nExecStart=/d %s\n", flags));
    lines = with_file(lines, "/etc/default/docker",
                      "# it's not --default-runtime\nMORE=\"--dns 192.0.2.1 \\\n"
                      " --exec-opt=native.cgroupdriver=cgroupfs\"\n");
    return worker_context(WITH_DOCKER, with_file(lines, DAEMON_JSON, config));
}

static const char *clash(const char *flags, const char *config)
{
    return refusal_of(&step_docker, started_with(flags, "runc systemd false", config))->message;
}

TEST(a_key_that_clashes_with_a_flag_is_named_with_the_flags_file)
{
    assert_string_equal(clash("--default-runtime runc $MORE_NOT", "{}"),
                        "the key default-runtime of " DAEMON_JSON
                        " conflicts with the flag --default-runtime in " DROP_IN);
    assert_contains(clash("$MORE", "{}"), "the flag --exec-opt in /etc/default/docker");
    assert_contains(clash("$OPTS", "{\"debug\": false}"), "the key debug of");
    assert_contains(clash("-Hfd://", "{\"hosts\": []}"), "the flag -H in");
    assert_contains(clash("--config-file=${ROOT}/d.json", "{}"), "is not read");
    const char *message =
        clash("--http-proxy http://a:hush@b", "{\"proxies\": {\"http-proxy\": \"\"}}");
    assert_contains(message, "the key http-proxy of");
    assert_lacks(message, "hush");
}

TEST(what_a_flag_already_says_is_not_written)
{
    struct step_context *ctx =
        started_with("--exec-opt native.cgroupdriver=systemd --add-runtime a=b "
                     "--default-runtime=nvidia --labels-not",
                     "nvidia systemd false", "{\"labels\": []}");
    assert_tree(tree_of(text_written(plan_of(&step_docker, ctx), DAEMON_JSON)),
                "{labels: [], runtimes: {nvidia: {path: " ISOLATING_RUNTIME "}}}");
}

TEST(a_clash_is_only_a_warning_while_docker_is_left_alone)
{
    struct step_context *ctx = started_with("", "nvidia systemd false", "{\"debug\": true}");
    const char *config = text_written(plan_of(&step_docker, ctx), DAEMON_JSON);
    struct plan *plan = plan_of(&step_docker, started_with("-D", "nvidia systemd false", config));
    assert_string_equal(summaries(plan), "");
    assert_contains(notes_of(plan), "conflicts with the flag -D");
}

TEST(the_probe_reads_the_units_files)
{
    const char *root = test_directory();
    write_file(str_format("%s/options", root), "OPTS=--data-root '/big'\n");
    const char *systemctl = str_format("systemctl() { echo Environment=OPTS=-D; "
                                       "echo 'EnvironmentFiles=%s/options (ignore_errors=no)'; }\n",
                                       root);
    struct facts *facts = facts_of(
        str_format(RUNNING("docker") "unit ExecStart={ argv[]=dockerd $OPTS ; }\n%s",
                   shell_output(str_format("%s%s", systemctl, probe_script(RUNTIME_UNITS)), NULL)));
    struct unit_flag flag = unit_flag(facts, "docker", list_of(LIST_OF("--data-root")));
    assert_string_equal(strlist_join(flag.values, "|"), "/big");
    assert_true(str_ends(flag.file, "/options"));
    assert_null(unit_flag(facts, "docker", list_of(LIST_OF("-D"))).name);
}

static const char *random_config(void)
{
    static const char *const options[] = {
        "\"exec-opts\": [\"a=b\"]", "\"exec-opts\": [\"Native.CgroupDriver = cgroupfs\", \"a=b\"]",
        "\"a.b\": null"};
    static const char *const runtimes[] = {
        "\"runtimes\": {\"kata\": {\"path\": \"k\"}}", "\"runtimes\": null",
        "\"runtimes\": {\"nvidia\": {\"path\": \"/old\", \"runtimeArgs\": [\"-d\"]}}"};
    const char *members[] = {ONE_OF(options),
                             ONE_OF(runtimes),
                             "\"default-runtime\": \"kata\"",
                             "\"labels\": [\"caf\\u00e9=\\\"$(x)\\\"\"]",
                             "\"mtu\":\t9007199254740993",
                             "\"log-opts\": {\"max-size\": \"1m\", \"\": \"\"}"};
    struct strlist chosen = {0};
    for (size_t i = 0, first = below(LENGTH(members)); i < LENGTH(members); i++)
        if (below(2))
            strlist_add(&chosen, members[(first + i) % LENGTH(members)]);
    return str_format("{%s}", strlist_join(chosen, below(2) ? "," : ",\r\n  "));
}

static const char *without_gkubes_keys(const char *text)
{
    json_t *config = json_loads(text, 0, NULL), *rest = json_array();
    JSON_EACH(option, json_at(config, "exec-opts"))
        if (!str_contains(str_lower(json_string_value(option)), "cgroupdriver"))
            json_push(rest, option);
    json_push(rest, json_at(config, "runtimes.kata"));
    json_push(rest, json_at(config, "runtimes.nvidia.runtimeArgs"));
    for (const char *const *key = LIST_OF("exec-opts", "runtimes", "default-runtime"); *key; key++)
        json_object_del(config, *key);
    return str_format("%s %s", json_compact(config), json_compact(rest));
}

TEST(a_merge_keeps_all_else_and_is_made_once_and_can_be_undone)
{
    for (int round = 0; round < 200; round++) {
        SCRATCH(scratch);
        const char *config = random_config();
        const char *original = str_format("%s%s", below(8) ? "" : "\xef\xbb\xbf", config);
        struct step_context *ctx = gpu_host("nvidia systemd false", original);
        context_run(ctx, &step_docker);
        const char *merged = facts_text(ctx->facts, DAEMON_JSON);
        assert_string_equal(without_gkubes_keys(merged), without_gkubes_keys(config));
        assert_lacks(merged, "cgroupfs");
        assert_plan(&step_docker, ctx, "");
        context_run(ctx, &step_undo_docker);
        assert_string_equal(facts_text(ctx->facts, DAEMON_JSON), original);
    }
}

TEST(a_file_that_gkube_did_not_write_is_checked_before_a_restart)
{
    struct step_context *ctx = gpu_host("runc systemd false\nprogram dockerd 26.1.5", "{}");
    context_follow(ctx, plan_of(&step_docker, ctx));
    assert_plan(&step_docker, ctx, "check " DAEMON_JSON "; restart docker");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_keys_of_daemon_json_are_kept),
        cmocka_unit_test(a_daemon_json_that_suffices_keeps_its_layout),
        cmocka_unit_test(an_invalid_daemon_json_is_left_alone),
        cmocka_unit_test(the_running_daemon_decides_on_a_restart),
        cmocka_unit_test(live_restore_spares_containers_unless_their_cgroups_move),
        cmocka_unit_test(a_key_of_the_wrong_shape_is_reported_with_its_line),
        cmocka_unit_test(a_key_that_clashes_with_a_flag_is_named_with_the_flags_file),
        cmocka_unit_test(what_a_flag_already_says_is_not_written),
        cmocka_unit_test(a_clash_is_only_a_warning_while_docker_is_left_alone),
        cmocka_unit_test(the_probe_reads_the_units_files),
        cmocka_unit_test(a_merge_keeps_all_else_and_is_made_once_and_can_be_undone),
        cmocka_unit_test(a_file_that_gkube_did_not_write_is_checked_before_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
