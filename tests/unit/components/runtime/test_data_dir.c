/* Moving the runtimes' data to data_dir, and not losing it. */
#include "tests/unit/components/context.h"

#include "components/runtime/runtime.h"
#include "inventory/inventory.h"

#define DATA_DIR "data_dir: /data\n"
#define CONFIG "/etc/containerd/config.toml"
#define DAEMON "/etc/docker/daemon.json"
#define DROP_IN(name) "/etc/systemd/system/" name ".service.d/gkube-data-dir.conf"
#define MARK "/var/lib/gkube/moving-containerd"

/* Lines as templates/probes/data-dir.sh prints them. */
#define DISK_OF(type) "found /data:real /data\nfound /data:type " type "\nfound /data:mount /data\n"
#define DISK DISK_OF("xfs")
#define ROOT(name, path) \
    RUNNING(name) "found " name "-root " path "\nfound " name "-real-root " path "\n"
#define CONTAINERD ROOT("containerd", "/var/lib/containerd")
#define DOCKER ROOT("docker", "/var/lib/docker")
#define IN_USE "found containerd-holds data\n"
#define TAKEN "found /data/containerd taken\n"

TEST(a_hosts_own_data_dir_wins)
{
    struct error err = {0};
    const struct cluster *cluster = inventory_parse(
        "data_dir: /data//k8s/\nmasters: m\nnodes: [{name: n, data_dir: /big}]\n", "i.yml", &err);
    assert_string_equal(cluster->hosts[0].data_dir, "/data/k8s");
    assert_string_equal(cluster->hosts[1].data_dir, "/big");
    for (const char *const *path = LIST_OF("data", "/", "/a/../b", "/a b", "/a,b"); *path; path++)
        assert_contains(inventory_refusal(str_format("data_dir: '%s'\n", *path)),
                        "absolute directory path");
    assert_contains(inventory_refusal("data_dir: /dev/sdb\n"), "mount the disk");
}

TEST(old_data_is_set_aside_only_after_the_runtime_runs_from_the_copy)
{
    struct step_context *ctx = worker_context(DATA_DIR, DISK CONTAINERD IN_USE JOINED);
    assert_plan(&step_data_disk, ctx, "check that the data fits into /data");
    struct plan *plan = plan_of(&step_data_dir, ctx);
    assert_string_equal(
        summaries(plan),
        "stop all containers and copy their data to /data; create " DROP_IN(
            "containerd") "; create " CONFIG
                          "; restart containerd; start what was stopped; set aside the old data in "
                          "/var/lib/containerd");
    assert_int_equal(plan->actions->effects, EFFECT_DISRUPT);
    assert_true(action_with(plan, "start what")->always);
    assert_false(action_with(plan, "set aside")->always);
    assert_contains(text_written(plan, CONFIG), "root = \"/data/containerd\"");
    assert_contains(text_written(plan, DROP_IN("containerd")),
                    "RequiresMountsFor=/data/containerd\n");
    assert_contains(notes_of(plan), "/var/lib/containerd/before-data-dir");
}

TEST(a_fresh_runtime_moves_without_consent)
{
    assert_plan(&step_data_dir, worker_context(DATA_DIR, DISK CONTAINERD TAKEN),
                "create " DROP_IN("containerd") "; create " CONFIG "; restart containerd");
    struct plan *plan = plan_of(
        &step_data_dir, worker_context(DATA_DIR, DISK CONTAINERD "workload GPU process 1\n"));
    assert_int_equal(plan_effects(plan), 0);
    assert_string_equal(notes_of(plan), "");
}

TEST(docker_moves_together_with_its_containerd)
{
    const char *lines =
        with_file(DISK CONTAINERD DOCKER, DAEMON, "{\"graph\": \"/x\", \"mtu\": 1}");
    struct plan *plan = plan_of(&step_data_dir, worker_context(DATA_DIR WITH_DOCKER, lines));
    assert_tree(tree_of(text_written(plan, DAEMON)), "{mtu: 1, data-root: /data/docker}");
    assert_string_equal(script_variable(plan->actions, "containerd_root"), "/var/lib/containerd");
    plan = plan_of(&step_data_dir, worker_context(DATA_DIR, lines));
    assert_string_equal(script_variable(plan->actions, "docker_root"), "");
}

TEST(data_that_is_on_the_disk_already_stays_where_it_is)
{
    assert_plan(&step_data_dir,
                worker_context(DATA_DIR, DISK ROOT("containerd", "/data/own") IN_USE), "");
    assert_plan(&step_data_dir,
                worker_context(DATA_DIR, DISK CONTAINERD IN_USE "found /data/containerd same\n"),
                "");
    assert_contains(
        summaries(
            plan_of(&step_data_dir, worker_context(DATA_DIR, DISK ROOT("containerd", "/data2/c")))),
        "copy");
}

TEST(an_unfinished_move_goes_on)
{
    const char *mark = "/var/lib/containerd\n/data/containerd\n";
    assert_contains(
        summaries(
            plan_of(&step_data_dir,
                    worker_context(DATA_DIR, with_file(DISK CONTAINERD IN_USE TAKEN, MARK, mark)))),
        "copy their data");
    const char *switched = DISK ROOT("containerd", "/data/containerd") IN_USE
        "path /var/lib/gkube/pending/containerd\npath /var/lib/gkube/stopped-for-move\n";
    assert_plan(&step_data_dir, worker_context(DATA_DIR, with_file(switched, MARK, mark)),
                "restart containerd; start what was stopped; set aside the old data in "
                "/var/lib/containerd");
}

TEST(what_could_lose_data_is_refused)
{
    static const char *const cases[][2] = {
        {CONTAINERD, "there is no directory /data"},
        {DISK_OF("nfs") CONTAINERD, "/data is on nfs"},
        {DISK CONTAINERD IN_USE TAKEN, "/data/containerd is not empty"},
        {DISK RUNNING("containerd"), "cannot tell where"},
        {DISK CONTAINERD "unit ExecStart={ argv[]=/usr/bin/containerd --root=/x }\n",
         "the flag --root"},
        {"found /data:real /mnt/a\nfound /data:type xfs\n" ROOT("containerd", "/mnt"),
         "inside /mnt"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const struct step_context *ctx = worker_context(DATA_DIR, cases[i][0]);
        assert_plan(&step_data_disk, ctx, "");
        assert_contains(refusal_of(&step_data_dir, ctx)->message, cases[i][1]);
    }
}

/* The files stay, and all other facts are new. */
static void look_again(struct step_context *ctx, const char *lines)
{
    struct facts *facts = facts_of(lines);
    facts->files = ctx->facts->files;
    facts->file_count = ctx->facts->file_count;
    ctx->facts = facts;
}

/* The plan of `down` for a host that moved while it was like `before`, and is now like `after`. */
static struct plan *undo_of(const char *before, const char *after)
{
    struct step_context *ctx =
        worker_context(DATA_DIR WITH_DOCKER, str_format(DISK CONTAINERD DOCKER "%s", before));
    context_set_file(ctx, CONFIG, "root = '/own'\n");
    context_run(ctx, &step_data_dir);
    look_again(ctx, str_format(ROOT("containerd", "/data/containerd")
                                   ROOT("docker", "/data/docker") "%s",
                               after));
    return plan_of(&step_undo_data_dir, ctx);
}

TEST(down_goes_back_to_the_old_root_and_says_where_the_images_are)
{
    struct plan *plan = undo_of(IN_USE JOINED, "found containerd-users moby\n");
    assert_contains(text_written(plan, CONFIG), "/own");
    assert_tree(tree_of(text_written(plan, DAEMON)), "{}");
    assert_null(text_written(plan, DROP_IN("docker")));
    assert_contains(notes_of(plan), "docker's images stay in /data/docker");
}

TEST(down_restores_a_file_that_two_steps_have_edited)
{
    const char *own = "# Packaged.\n\ndisabled_plugins = [\"cri\"]\n\n#root = \"/x\"\n";
    struct step_context *ctx = worker_context(
        DATA_DIR, with_file(DISK CONTAINERD "program containerd 1.7.24\n", CONFIG, own));
    context_run(ctx, &step_data_dir);
    context_run(ctx, &step_containerd);
    look_again(ctx, ROOT("containerd", "/data/containerd"));
    context_run(ctx, &step_undo_data_dir);
    assert_string_equal(text_written(plan_of(&step_undo_containerd, ctx), CONFIG), own);
}

TEST(down_leaves_the_setting_that_other_peoples_data_needs)
{
    static const char *const cases[][3] = {
        {"", "found docker-users volumes\n", "Docker's volumes"},
        {"", "found containerd-users default\n", "namespace default"},
        {"found docker-holds data\n", "", "from before the cluster"},
        {"", "path " ADOPTED_MARK "\n", "the node's pods"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct plan *plan = undo_of(cases[i][0], cases[i][1]);
        assert_string_equal(summaries(plan), "");
        assert_contains(notes_of(plan), cases[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hosts_own_data_dir_wins),
        cmocka_unit_test(old_data_is_set_aside_only_after_the_runtime_runs_from_the_copy),
        cmocka_unit_test(a_fresh_runtime_moves_without_consent),
        cmocka_unit_test(docker_moves_together_with_its_containerd),
        cmocka_unit_test(data_that_is_on_the_disk_already_stays_where_it_is),
        cmocka_unit_test(an_unfinished_move_goes_on),
        cmocka_unit_test(what_could_lose_data_is_refused),
        cmocka_unit_test(down_goes_back_to_the_old_root_and_says_where_the_images_are),
        cmocka_unit_test(down_restores_a_file_that_two_steps_have_edited),
        cmocka_unit_test(down_leaves_the_setting_that_other_peoples_data_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
