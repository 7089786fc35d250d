/* Taking gkube's settings out of files that others also own. */
#include "tests/unit/components/context.h"

#include "components/gpu/toolkit/toolkit.h"
#include "components/os/system/system.h"
#include "components/runtime/runtime.h"
#include "format/toml.h"
#include "format/toml/syntax.h"

#define CONTAINERD "/etc/containerd/config.toml"
#define DROP_IN "/etc/containerd/conf.d/99-nvidia.toml"
#define DAEMON_JSON "/etc/docker/daemon.json"
#define TOOLKIT "/etc/nvidia-container-runtime/config.toml"
#define FSTAB "/etc/fstab"
#define CRI "plugins.\"io.containerd.grpc.v1.cri\""
#define DEBIANS "version = 2 # theirs\n[" CRI ".cni]\n  bin_dir = '/usr/lib/cni'\n"
#define OUTSIDER "workload container db\n"

/* A GPU host on which `step` has edited a file that held `original`. */
static struct step_context *after(const struct step *step, const char *lines, const char *path,
                                  const char *original)
{
    struct step_context *ctx =
        worker_context("plugin: {list_strategy: volume-mounts}",
                       str_format(T4_CARD "program containerd 1.7.27\n%s", lines));
    context_set_file(ctx, path, original);
    context_run(ctx, step);
    assert_false(str_equal(facts_text(ctx->facts, path), original));
    return ctx;
}

/* Someone else replaces a part of a file. */
static void edit(struct step_context *ctx, const char *path, const char *old, const char *new)
{
    const char *text = facts_text(ctx->facts, path), *at = strstr(text, old);
    assert_non_null(at);
    context_set_file(ctx, path,
                     str_format("%.*s%s%s", (int)(at - text), text, new, at + strlen(old)));
}

/* The file afterwards. A second pass must leave it alone. */
static const char *undone(const struct step *step, struct step_context *ctx, const char *path)
{
    context_run(ctx, step);
    assert_lacks(summaries(plan_of(step, ctx)), path);
    return str_or(facts_text(ctx->facts, path), "no text");
}

static const char *setting(const char *text, const char *key)
{
    struct error err = {0};
    struct toml *document = toml_parse(text, "", &err);
    assert_non_null(document);
    return toml_get(document, key) ? json_compact(toml_get(document, key)) : "unset";
}

TEST(containerds_file_is_restored_exactly)
{
    for (const char *const *text = LIST_OF(DEBIANS, "disabled_plugins = [ 'cri' ]\r\n#x"); *text;
         text++) {
        struct step_context *ctx = after(&step_containerd, "", CONTAINERD, *text);
        assert_string_equal(undone(&step_undo_containerd, ctx, CONTAINERD), *text);
    }
}

TEST(a_file_that_gkube_created_is_removed)
{
    assert_plan(&step_undo_containerd, after(&step_containerd, "", CONTAINERD, NULL),
                "remove " CONTAINERD);
    assert_plan(&step_undo_docker, after(&step_docker, "", DAEMON_JSON, NULL),
                "remove " DAEMON_JSON);
}

TEST(a_file_that_gkube_never_edited_is_left_alone)
{
    struct step_context *ctx = worker_context("", T4_CARD RUNNING("docker") RUNNING("containerd"));
    context_set_file(ctx, CONTAINERD, "version = 2\n[" CRI ".cni]\nbin_dir = '/opt/cni/bin'\n");
    context_set_file(ctx, DAEMON_JSON, "{\"default-runtime\": \"nvidia\"}");
    assert_plan(&step_undo_containerd, ctx, "");
    assert_plan(&step_undo_docker, ctx, "");
}

TEST(later_edits_to_containerds_file_stay)
{
    struct step_context *ctx = after(&step_containerd, "", CONTAINERD, DEBIANS);
    edit(ctx, CONTAINERD, "# theirs\n", "# theirs\nroot = '/data' # later\n");
    const char *text = undone(&step_undo_containerd, ctx, CONTAINERD);
    assert_contains(text, "# theirs\nroot = '/data' # later\n");
    assert_string_equal(setting(text, CRI), "{\"cni\":{\"bin_dir\":\"/usr/lib/cni\"}}");
}

TEST(a_toml_key_that_someone_changed_since_stays)
{
    struct step_context *ctx = after(&step_containerd, "", CONTAINERD, "");
    edit(ctx, CONTAINERD, "/opt/cni/bin", "/own");
    const char *text = undone(&step_undo_containerd, ctx, CONTAINERD);
    assert_string_equal(setting(text, CRI), "{\"cni\":{\"bin_dir\":\"/own\"}}");
    assert_string_equal(setting(text, "version"), "2");
}

TEST(drop_ins_are_restored_too)
{
    const char *original = "version = 2\n[" CRI ".containerd]\ndefault_runtime_name = 'runc'\n";
    const char *importer = with_file("", CONTAINERD, "imports = ['conf.d/*.toml']");
    struct step_context *ctx = after(&step_containerd, importer, DROP_IN, original);
    context_set_file(ctx, "/etc/containerd/conf.d/later.toml", DEBIANS);
    assert_plan(&step_undo_containerd, ctx, "change " CONTAINERD "; change " DROP_IN);
    assert_string_equal(undone(&step_undo_containerd, ctx, DROP_IN), original);
}

TEST(a_file_that_someone_broke_since_is_refused)
{
    struct step_context *ctx = after(&step_containerd, "", CONTAINERD, DEBIANS);
    context_run(ctx, &step_docker);
    context_set_file(ctx, CONTAINERD, "[plugins");
    context_set_file(ctx, DAEMON_JSON, "{");
    assert_contains(refusal_of(&step_undo_containerd, ctx)->hint, "leaves the file alone");
    assert_contains(refusal_of(&step_undo_docker, ctx)->hint, "leaves the file alone");
}

TEST(containerd_restarts_unless_that_stops_outside_containers)
{
    struct step_context *ctx =
        after(&step_containerd, OUTSIDER RUNNING("containerd") "unit KillMode=process\n",
              CONTAINERD, DEBIANS);
    assert_plan(&step_undo_containerd, ctx, "change " CONTAINERD "; restart containerd");
    ctx = after(&step_containerd, OUTSIDER RUNNING("containerd") "unit RequiredBy=docker.service\n",
                CONTAINERD, DEBIANS);
    assert_plan(&step_undo_containerd, ctx, "change " CONTAINERD);
    assert_contains(notes_of(plan_of(&step_undo_containerd, ctx)), "would stop container db");
}

TEST(docker_restarts_only_on_an_idle_host)
{
    struct step_context *ctx = after(&step_docker, RUNNING("docker"), DAEMON_JSON, "{}");
    assert_plan(&step_undo_docker, ctx, "change " DAEMON_JSON "; restart docker");
    ctx = after(&step_docker, OUTSIDER RUNNING("docker"), DAEMON_JSON, "{}");
    assert_plan(&step_undo_docker, ctx, "change " DAEMON_JSON);
    assert_contains(notes_of(plan_of(&step_undo_docker, ctx)), "would stop container db");
}

TEST(daemon_json_is_restored_exactly)
{
    const char *original = "{\t\"exec-opts\":[\"native.cgroupdriver=cgroupfs\"],\n\"default-"
                           "runtime\":\"kata\",\"runtimes\":{\"kata\":{\"path\":\"k\"}}}";
    struct step_context *ctx = after(&step_docker, "", DAEMON_JSON, original);
    assert_string_equal(undone(&step_undo_docker, ctx, DAEMON_JSON), original);
}

TEST(later_edits_to_daemon_json_stay)
{
    struct step_context *ctx = after(&step_docker, "", DAEMON_JSON, NULL);
    edit(ctx, DAEMON_JSON, "{", "{\"debug\": true,");
    edit(ctx, DAEMON_JSON, "[", "[\"a=b\",");
    edit(ctx, DAEMON_JSON, "\"runtimes\": {", "\"runtimes\": {\"kata\": {\"path\": \"k\"},");
    edit(ctx, DAEMON_JSON, "runtime\": \"nvidia", "runtime\": \"kata");
    assert_tree(
        tree_of(undone(&step_undo_docker, ctx, DAEMON_JSON)),
        "{debug: true, exec-opts: [a=b], default-runtime: kata, runtimes: {kata: {path: k}}}");
}

TEST(the_toolkits_setting_is_taken_back)
{
    const char *original =
        "#accept-nvidia-visible-devices-as-volume-mounts = false\na = 1\n[cli]\n";
    struct step_context *ctx = after(&step_toolkit, "", TOOLKIT, original);
    assert_string_equal(
        setting(facts_text(ctx->facts, TOOLKIT), "accept-nvidia-visible-devices-as-volume-mounts"),
        "true");
    assert_string_equal(text_written(plan_of(&step_undo_toolkit, ctx), TOOLKIT), original);
    edit(ctx, TOOLKIT, "[cli]\n", "[cli]\nb = 2\n");
    assert_string_equal(undone(&step_undo_toolkit, ctx, TOOLKIT),
                        str_format("%sb = 2\n", original));
}

TEST(only_gkubes_own_comments_in_fstab_are_lifted)
{
    struct step_context *ctx =
        after(&step_system, "", FSTAB, "#old none swap\n /swap.img\tnone swap");
    edit(ctx, FSTAB, "#old", "/dev/b /b ext4\n#old");
    assert_plan(&step_undo_system, ctx,
                "change " FSTAB "; turn swap on again; remove /etc/modules-load.d/gkube.conf; "
                "remove /etc/sysctl.d/99-zz-gkube.conf");
    assert_string_equal(undone(&step_undo_system, ctx, FSTAB),
                        "/dev/b /b ext4\n#old none swap\n /swap.img\tnone swap");
}

TEST(swap_is_turned_on_only_where_gkube_turned_it_off)
{
    assert_plan(&step_undo_system, worker_context("", with_file("", FSTAB, "a / ext4\n")), "");
    assert_plan(&step_undo_system, worker_context("", "path " STATE_DIR "/masked-swap\n"),
                "turn swap on again");
}

TEST(undo_leaves_no_docker_runtime_without_a_path)
{
    struct step_context *ctx = worker_context("", T4_CARD);
    context_run(ctx, &step_docker);
    json_t *config = tree_of(facts_text(ctx->facts, DAEMON_JSON));
    json_set(config, "runtimes.nvidia.runtimeArgs", tree_of("[--debug]"));
    context_set_file(ctx, DAEMON_JSON, json_pretty(config));
    config = tree_of(undone(&step_undo_docker, ctx, DAEMON_JSON));
    assert_true(!json_at(config, "runtimes.nvidia") || json_at(config, "runtimes.nvidia.path"));
}

/* The host's facts become `lines`, and its files stay. */
static void change_host(struct step_context *ctx, const char *lines)
{
    struct facts *facts = facts_of(lines);
    facts->files = ctx->facts->files;
    facts->file_count = ctx->facts->file_count;
    ctx->facts = facts;
}

TEST(undo_works_after_the_gpu_was_detached)
{
    struct step_context *ctx = worker_context("", T4_CARD);
    context_run(ctx, &step_docker);
    change_host(ctx, "");
    assert_lacks(undone(&step_undo_docker, ctx, DAEMON_JSON), "nvidia");
}

#define CONFIG "/etc/containerd/config.toml"

TEST(undo_works_after_containerd_was_upgraded)
{
    struct step_context *ctx =
        worker_context("", with_file(CONTAINERD, CONFIG, "disabled_plugins = ['cri']\n"));
    context_run(ctx, &step_containerd);
    change_host(ctx, T4_CARD "program containerd 2.1.4\n");
    assert_lacks(undone(&step_undo_containerd, ctx, CONFIG), "nvidia");
}

TEST(undo_gives_docker_its_cgroup_driver_back_beside_a_later_option)
{
    struct step_context *ctx = worker_context(
        "", with_file("", DAEMON_JSON, "{\"exec-opts\": [\"native.cgroupdriver=cgroupfs\"]}"));
    context_run(ctx, &step_docker);
    context_set_file(ctx, DAEMON_JSON,
                     "{\"exec-opts\": [\"native.cgroupdriver=systemd\", \"a=b\"]}");
    assert_contains(undone(&step_undo_docker, ctx, DAEMON_JSON), "cgroupfs");
}

TEST(undo_takes_back_what_it_put_in_an_inline_table)
{
    struct step_context *ctx = worker_context(
        "", with_file(CONTAINERD, CONFIG, "version = 2\n[" CRI "]\ncni = { conf_dir = '/a' }\n"));
    context_run(ctx, &step_containerd);
    context_set_file(ctx, CONFIG, str_format("# later\n%s", facts_text(ctx->facts, CONFIG)));
    assert_lacks(undone(&step_undo_containerd, ctx, CONFIG), "nvidia");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(containerds_file_is_restored_exactly),
        cmocka_unit_test(a_file_that_gkube_created_is_removed),
        cmocka_unit_test(a_file_that_gkube_never_edited_is_left_alone),
        cmocka_unit_test(later_edits_to_containerds_file_stay),
        cmocka_unit_test(a_toml_key_that_someone_changed_since_stays),
        cmocka_unit_test(drop_ins_are_restored_too),
        cmocka_unit_test(a_file_that_someone_broke_since_is_refused),
        cmocka_unit_test(containerd_restarts_unless_that_stops_outside_containers),
        cmocka_unit_test(docker_restarts_only_on_an_idle_host),
        cmocka_unit_test(daemon_json_is_restored_exactly),
        cmocka_unit_test(later_edits_to_daemon_json_stay),
        cmocka_unit_test(the_toolkits_setting_is_taken_back),
        cmocka_unit_test(only_gkubes_own_comments_in_fstab_are_lifted),
        cmocka_unit_test(swap_is_turned_on_only_where_gkube_turned_it_off),
        cmocka_unit_test(undo_leaves_no_docker_runtime_without_a_path),
        cmocka_unit_test(undo_works_after_the_gpu_was_detached),
        cmocka_unit_test(undo_works_after_containerd_was_upgraded),
        cmocka_unit_test(undo_gives_docker_its_cgroup_driver_back_beside_a_later_option),
        cmocka_unit_test(undo_takes_back_what_it_put_in_an_inline_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
