#include "tests/unit/components/context.h"

#include "components/gpu/driver/driver.h"
#include "components/gpu/toolkit/toolkit.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/node/node.h"
#include "components/runtime/runtime.h"
#include "workflows/upgrade.h"

#define OLD_DRIVER                                                                                \
    JOINED WORKING_T4 INSTALLED("nvidia-kernel-open-dkms", "580.95.05-1")                         \
        INSTALLED("libcuda1",                                                                     \
                  "580.95.05-1") "boot-id first\nprogram containerd 1.7.24\npath " NVIDIA_RUNTIME \
                                 "\n"
#define OWN(lines) with_file(lines, INSTALLED_RECORD, "curl\nlibcuda1\nnvidia-kernel-open-dkms\n")

static json_t *node_at(const char *name, const char *version)
{
    return tree_of(str_format("{metadata: {name: %s}, status: {nodeInfo: {kubeletVersion: v%s}}}",
                              name, version));
}

/* The versions, or why there are none. */
static const char *path_of(const char *master, const char *worker, const char *goal,
                           size_t left_out)
{
    struct error err = {0};
    struct strlist versions;
    struct run *run = run_of(&workflow_upgrade, "", "");
    ((struct cluster *)run->cluster)->kubernetes.version = goal;
    run->target.kubernetes_version = master;
    run->hosts[0].node.node = node_at("m1", master);
    run->hosts[1].node.node = node_at("n1", worker);
    if (left_out < 2)
        run->hosts[left_out].selected = false;
    const char *text =
        upgrade_path(run, &versions, &err) ? str_copy(err.message) : strlist_join(versions, " ");
    run_free(run);
    return text;
}

TEST(kubernetes_goes_through_each_minor_version)
{
    assert_string_equal(path_of("1.33.4", "1.33.4", NULL, 2), "1.33.4");
    assert_string_equal(path_of("1.33.4", "1.33.4", "1.33", 2), "1.33.4");
    assert_string_equal(path_of("1.33.4", "1.33.1", "1.33.9", 2), "1.33.9");
    assert_string_equal(path_of("1.31.2", "1.31.2", "1.34.3", 2), "1.32.13 1.33.13 1.34.3");
    assert_string_equal(path_of("1.32.13", "1.31.2", "1.34", 2), "1.32.13 1.33.13 1.34.12");
}

TEST(the_skew_rules_hold_for_nodes_that_are_left_out)
{
    assert_contains(path_of("1.34.3", "1.34.3", "1.33.4", 2), "cannot be downgraded");
    assert_contains(path_of("1.33.4", "1.33.4", "1.34.3", 0), "m1 is left out");
    assert_string_equal(path_of("1.33.4", "1.31.0", "1.34.3", 1), "1.34.3");
    assert_contains(path_of("1.33.4", "1.30.0", "1.34.3", 1), "only 3 minor versions");
    assert_contains(path_of("1.26.1", "1.24.0", "1.27.1", 1), "only 2 minor versions");
}

static const char *first_action(struct step_context *ctx, const char *in_kubeadm)
{
    context_add_object(
        ctx, KUBEADM_CONFIG_MAP,
        tree_of(str_format("data: {ClusterConfiguration: 'kubernetesVersion: %s'}", in_kubeadm)));
    struct plan *plan = plan_of(&step_upgrade_kubernetes, ctx);
    return plan->count ? plan->actions[0].summary : "";
}

TEST(only_the_first_master_applies_and_the_kubelet_comes_last)
{
    const char *wanted = "kubernetes: {version: 1.34.3}", *old = JOINED "program kubelet v1.33.4\n";
    assert_string_equal(first_action(master_context(wanted, old), "v1.33.4"),
                        "run kubeadm upgrade apply v1.34.3");
    assert_string_equal(first_action(master_context(wanted, old), "v1.34.3"),
                        "run kubeadm upgrade node");
    assert_string_equal(first_action(worker_context(wanted, old), "v1.33.4"),
                        "run kubeadm upgrade node");
    assert_string_equal(
        first_action(worker_context(wanted, "program kubelet v1.34.3\n"), "v1.34.3"), "");
    struct plan *plan = plan_of(&step_upgrade_kubernetes, worker_context(wanted, old));
    assert_string_equal(script_variable(action_with(plan, "install"), "programs"),
                        "kubeadm\nkubelet");
}

static struct step_context *first_master(const char *in_kubeadm)
{
    struct step_context *ctx =
        master_context("kubernetes: {version: 1.34.3}", JOINED "program kubelet v1.33.4\n");
    first_action(ctx, in_kubeadm);
    return ctx;
}

static const char *kubeadm_arguments(struct step_context *ctx, const char *open_nodes)
{
    ctx->open_nodes = open_nodes ? tree_of(open_nodes) : NULL;
    return script_variable(plan_of(&step_upgrade_kubernetes, ctx)->actions, "arguments");
}

#define TAINTED(key) "{spec: {taints: [{key: " key ", effect: NoSchedule}]}}"

TEST(kubeadms_job_is_waived_only_if_it_could_run_nowhere)
{
    struct step_context *ctx = first_master("v1.33.4");
    const char *plain = "upgrade apply v1.34.3 --yes";
    const char *waived = "upgrade apply v1.34.3 --yes --ignore-preflight-errors=CreateJob";
    assert_string_equal(kubeadm_arguments(ctx, "[]"), waived);
    assert_string_equal(kubeadm_arguments(ctx, "[" TAINTED("nvidia.com/gpu") "]"), waived);
    assert_string_equal(kubeadm_arguments(ctx, "[" TAINTED("CriticalAddonsOnly") "]"), waived);
    assert_string_equal(kubeadm_arguments(ctx, "[" TAINTED("nvidia.com/gpu") ", {}]"), plain);
    assert_string_equal(
        kubeadm_arguments(ctx, "[" TAINTED("node-role.kubernetes.io/control-plane") "]"), plain);
    assert_string_equal(kubeadm_arguments(ctx, NULL), plain);
    ((struct step_options *)ctx->options)->skipped_checks = str_words("cpu");
    assert_contains(kubeadm_arguments(ctx, "[]"), "errors=NumCPU,CreateJob");
    assert_string_equal(kubeadm_arguments(first_master("v1.34.3"), "[]"), "upgrade node");
}

TEST(only_the_master_that_applies_lists_the_nodes)
{
    assert_non_null(step_upgrade_kubernetes.reads_open_nodes);
    assert_true(step_upgrade_kubernetes.reads_open_nodes(first_master("v1.33.4")));
    assert_false(step_upgrade_kubernetes.reads_open_nodes(first_master("v1.34.3")));
    struct step_context *worker = first_master("v1.33.4");
    worker->host = &worker->cluster->hosts[1];
    assert_false(step_upgrade_kubernetes.reads_open_nodes(worker));
}

static char warnings[2048];

static void keep_warning(const struct event *event, void *unused)
{
    (void)unused;
    size_t used = strlen(warnings);
    if (event->type == EVENT_WARNING)
        snprintf(warnings + used, sizeof(warnings) - used, "%s: %s\n", event->host->name,
                 event->message);
}

/* What planning an upgrade warns of. The plan must succeed all the same. */
static const char *warnings_of(const char *from, const char *to, const char *etcd_image)
{
    const char *lines = str_format(JOINED "program kubelet v%s\n", from);
    const char *manifest =
        str_format("spec: {containers: [{name: etcd, image: '%s'}]}", etcd_image);
    struct run *run = run_of(&workflow_upgrade, with_file(lines, ETCD_MANIFEST, manifest), lines);
    assert_contains(run->facts_script, ETCD_MANIFEST);
    ((struct cluster *)run->cluster)->kubernetes.version = to;
    run->target.kubernetes_version = from;
    run->options.on_event = keep_warning;
    run->options.step_options.skipped_checks = str_words("cpu memory disk");
    EACH_HOST(run_host, run) {
        run_host->node.node = node_at(run_host->host->name, from);
        json_set(run_host->node.node, "status.conditions",
                 tree_of("[{type: Ready, status: 'True'}]"));
    }
    struct error err = {0};
    struct upgrade upgrade;
    *warnings = '\0';
    if (upgrade_plan(run, &upgrade, &err))
        fail_msg("%s", err.message);
    run_free(run);
    return str_copy(warnings);
}

TEST(the_plan_warns_of_an_etcd_that_is_too_old_for_the_next)
{
    const char *text = warnings_of("1.36.2", "1.37.3", "registry.k8s.io/etcd:3.6.8-0");
    assert_contains(text, "m1: etcd is 3.6.8, and the etcd 3.7 of Kubernetes 1.37 needs 3.6.11");
    assert_lacks(text, "n1");
    assert_contains(warnings_of("1.35.1", "1.37.3", "10.0.0.1:5000/etcd:v3.6.6@sha256:ab"),
                    "etcd is 3.6.6");
    assert_contains(warnings_of("1.33.4", "1.34.3", "etcd:3.5.21-0"), "needs 3.5.26");
    assert_contains(warnings_of("1.36.2", "1.37.3", "10.0.0.1:5000/etcd@sha256:ab"),
                    "etcd's version is unknown");

    assert_string_equal(warnings_of("1.36.2", "1.37.3", "etcd:3.6.11-0"), "");
    assert_string_equal(warnings_of("1.35.1", "1.36.4", "etcd:3.6.6-0"), "");
    assert_string_equal(warnings_of("1.37.0", "1.37.3", "etcd@sha256:ab"), "");
}

TEST(versions_that_the_inventory_leaves_out_stay)
{
    assert_tree(upgrades_of(worker_context("", OLD_DRIVER)), "[]");
    assert_tree(
        upgrades_of(worker_context("driver: {branch: 580}\nruntime: {version: '1.7'}", OLD_DRIVER)),
        "[]");
    assert_tree(
        upgrades_of(worker_context("driver: {branch: 595}\nruntime: {version: 2.1.4}", OLD_DRIVER)),
        "[{component: containerd, from: 1.7.24, to: 2.1.4},"
        " {component: driver, from: 580.95.05, to: '595'}]");
}

TEST(what_gkube_did_not_install_is_not_replaced)
{
    struct error err = {0};
    assert_int_equal(
        check_driver_upgradable(worker_context("driver: {branch: 595}", OLD_DRIVER), &err), -1);
    assert_contains(err.message, "did not install driver 580.95.05");
    assert_int_equal(
        check_packages_upgradable(worker_context("runtime: {version: 2.1.4}", OLD_DRIVER), &err),
        -1);
    assert_contains(err.message, "containerd.io");
}

TEST(dockers_version_reaches_apt_with_its_epoch)
{
    struct step_context *ctx =
        worker_context("runtime: {name: docker, version: 28.5.1}",
                       "program dockerd 27.0.1\n" INSTALLED("docker-ce", "27.0.1-1"));
    assert_contains(
        script_variable(action_with(plan_of(&step_upgrade_packages, ctx), "install"), "packages"),
        "docker-ce=5:28.5.1-*\ndocker-ce-cli=5:28.5.1-*");
}

TEST(the_way_back_is_downloaded_and_recorded_before_the_driver_goes)
{
    struct step_context *ctx = worker_context("driver: {branch: 595}", OWN(OLD_DRIVER));
    struct plan *downloads = plan_of(&step_upgrade_downloads, ctx);
    assert_contains(summaries(downloads), "download nvidia-driver-pinning-595");
    assert_contains(summaries(downloads), "download libcuda1=580.95.05-1");
    assert_int_equal(plan_effects(downloads), 0);

    struct plan *plan = plan_of(&step_upgrade_driver, ctx);
    assert_string_equal(plan->actions[0].file.path, DRIVER_RECORD);
    assert_true(plan_effects(plan) & EFFECT_DISRUPT);

    const char *failed = T4_CARD DRIVER_LOADED INSTALLED("libcuda1", "595.91.07-1");
    ctx->facts = facts_of(with_file(OWN(failed), DRIVER_RECORD, plan->actions[0].file.text));
    assert_string_equal(driver_wanted(ctx), "595");
    assert_plan(&step_restore_driver, ctx,
                "unload the driver; remove libcuda1; "
                "install libcuda1=580.95.05-1, nvidia-kernel-open-dkms=580.95.05-1");
    assert_contains(text_written(plan_of(&step_upgrade_driver, ctx), DRIVER_RECORD), "580.95.05");
}

TEST(only_gkubes_own_cordon_is_lifted)
{
    struct step_context *ctx = worker_context("", JOINED);
    ctx->node.node = tree_of("spec: {unschedulable: true}");
    assert_null(json_at(plan_of(&step_upgrade_end, ctx)->actions[0].object, "spec"));
    ctx->node.node = cordon_patch(CORDONED_TO_DRAIN);
    assert_plan(&step_upgrade_end, ctx, "uncordon the node");
}

TEST(jobs_that_are_waited_for_are_no_victims)
{
    struct strlist affected;
    struct step_context *ctx = worker_context("", JOINED);
    struct pod job = {"ml", "train", .gpu_limits = json_object(), .is_workload = true,
                      .loses_data = true};
    ctx->node = (struct node_facts){json_object(), &job, 1};
    assert_true(effects_on_workloads(EFFECT_DISRUPT, ctx, &affected) & EFFECT_DELETE_DATA);
    ((struct step_options *)ctx->options)->waits_for_jobs = true;
    assert_int_equal(effects_on_workloads(EFFECT_DISRUPT, ctx, &affected), 0);
    /* Nobody waits for a DaemonSet's pod. */
    job.stays = true;
    assert_true(effects_on_workloads(EFFECT_DISRUPT, ctx, &affected) & EFFECT_DISRUPT);
}

TEST(the_plan_warns_of_an_untested_kubernetes)
{
    assert_contains(warnings_of("1.37.0", "1.37.99", "etcd:3.7.0-0"),
                    "Kubernetes 1.37.99 is untested");
}

/* kubeadm writes the kubelet's configuration, which an interrupted upgrade may have left out. */
static bool is_stopped_without_kubelet_config(const char *node)
{
    struct run *run =
        run_of(workflow_upgrade.stages[1], JOINED, JOINED "program kubelet v1.33.4\n");
    run->master->selected = false;
    run->hosts[1].node.node = tree_of(node);
    run->objects = json_pack("{s:o}", KUBEADM_CONFIG_MAP,
                             tree_of("data: {ClusterConfiguration: 'kubernetesVersion: v1.34.3'}"));
    run_predict(run);
    bool is_stopped = run->hosts[1].stopped;
    run_free(run);
    return is_stopped;
}

TEST(a_resumed_upgrade_is_not_stopped_by_what_it_will_repair)
{
    assert_true(is_stopped_without_kubelet_config("{}"));
    assert_false(is_stopped_without_kubelet_config("spec: {unschedulable: true}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kubernetes_goes_through_each_minor_version),
        cmocka_unit_test(the_skew_rules_hold_for_nodes_that_are_left_out),
        cmocka_unit_test(only_the_first_master_applies_and_the_kubelet_comes_last),
        cmocka_unit_test(kubeadms_job_is_waived_only_if_it_could_run_nowhere),
        cmocka_unit_test(only_the_master_that_applies_lists_the_nodes),
        cmocka_unit_test(the_plan_warns_of_an_etcd_that_is_too_old_for_the_next),
        cmocka_unit_test(versions_that_the_inventory_leaves_out_stay),
        cmocka_unit_test(what_gkube_did_not_install_is_not_replaced),
        cmocka_unit_test(dockers_version_reaches_apt_with_its_epoch),
        cmocka_unit_test(the_way_back_is_downloaded_and_recorded_before_the_driver_goes),
        cmocka_unit_test(only_gkubes_own_cordon_is_lifted),
        cmocka_unit_test(jobs_that_are_waited_for_are_no_victims),
        cmocka_unit_test(the_plan_warns_of_an_untested_kubernetes),
        cmocka_unit_test(a_resumed_upgrade_is_not_stopped_by_what_it_will_repair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
