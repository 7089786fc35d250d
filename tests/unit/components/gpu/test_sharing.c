/* Moving a node between the modes of sharing, and what is refused beforehand. */
#include "tests/unit/components/context.h"

#include "components/gpu/gpushare/gpushare.h"
#include "components/gpu/plugin/plugin.h"
#include "components/gpu/sharing/allocatable.h"
#include "engine/internal.h"
#include "inventory/inventory.h"

#define SLICED "gpu: {sharing: time-slicing, replicas: 4}\n"
#define RENAMED "gpu: {sharing: time-slicing, replicas: 4, rename: true}\n"
#define GPUSHARE "gpu: {sharing: gpushare}\n"
#define MIG(profiles) "gpu: {sharing: mig, profiles: " profiles "}\n"
#define CARD(id, memory) \
    "pci 0000:01:00.0 0x030200 0x" id " \n" DRIVER_LOADED "smi GPU-aa, " memory ", GPU\nsmi =0\n"
#define A100 CARD("20b0", "40960")
#define MIG_OFF "found mig-mode Disabled, Disabled\n"
#define MIG_ON(instances) "found mig-mode Enabled, Enabled\nfound mig-instances 0: " instances "\n"
#define IN_SERVICE                                                     \
    "metadata: {name: n1, labels: {nvidia.com/gpu.present: 'true'}}\n" \
    "status: {allocatable: {nvidia.com/gpu: '1'}, conditions: [{type: Ready, status: 'True'}]}"

/* A worker in a cluster whose master has run its steps for the same inventory. */
static struct step_context *node_with(const char *settings, const char *lines)
{
    struct step_context *ctx = worker_context(settings, str_format(JOINED "%s", lines));
    context_follow(ctx, plan_of(&step_plugin, ctx));
    if (shares_by(ctx, SHARING_GPUSHARE))
        context_follow(ctx, plan_of(&step_gpushare_plugin, ctx));
    ctx->node.node = tree_of(IN_SERVICE);
    return ctx;
}

static void carry_out(struct step_context *ctx, struct plan plan, size_t actions)
{
    plan.count = MIN(plan.count, actions);
    context_follow(ctx, &plan);
    for (size_t i = 0; i < plan.count; i++)
        if (plan.actions[i].kind == ACTION_PATCH)
            merge_patch(ctx->node.node, plan.actions[i].object);
}

static void change_inventory(struct step_context *ctx, const char *settings)
{
    struct step_context *next = node_with(settings, "");
    ctx->cluster = next->cluster;
    ctx->host = next->host;
    ctx->objects = next->objects;
}

static const struct step *mover(const struct step_context *ctx)
{
    return step_gpushare.applies(ctx) ? &step_gpushare : &step_sharing;
}

static const char *refusal(const struct step *step, const struct step_context *ctx)
{
    const struct error *err = refusal_of(step, ctx);
    return str_format("%s; %s", err->message, err->hint);
}

TEST(the_inventory_gives_each_mode_its_own_keys)
{
    assert_contains(inventory_refusal("gpu: {sharing: mps}"), "gpushare or time-slicing or mig");
    assert_contains(inventory_refusal("gpu: {sharing: time-slicing}"), "needs gpu.replicas");
    assert_contains(inventory_refusal("gpu: {replicas: 1}"), "from 2 to 1000");
    assert_contains(inventory_refusal(MIG("[]")), "needs gpu.profiles");
    assert_contains(inventory_refusal(MIG("['1g.5gb; reboot']")), "is not a MIG profile");
    assert_contains(inventory_refusal(MIG("[{1g.5gb: 2}]")), "names of profiles");
    assert_contains(inventory_refusal(MIG("{1g.5gb: 7, 2g.10gb: 1}")), "more than 7");
    assert_contains(inventory_refusal(MIG("[1g.5gb, 2g.10gb], strategy: single")), "both 2g.10gb");
    assert_contains(inventory_refusal("gpushare: {plugin_image: 'a b'}"), "an image name");

    struct error err = {0};
    assert_null(inventory_parse("masters: [{name: m, gpu: {replicas: 2}}]", "i.yml", &err));
    assert_contains(err.message, "gpu.replicas has no effect on m");
    struct cluster *cluster = inventory_parse(
        SLICED "masters: [{name: m, gpu: {sharing: none}}]\nnodes: [{name: n, gpu: {replicas: 8}}]",
        "i.yml", &err);
    assert_null(sharing_text(&cluster->hosts[0].sharing));
    assert_string_equal(sharing_text(&cluster->hosts[1].sharing), "time-slicing with 8 replicas");
    assert_string_equal(
        sharing_text(&cluster_of(MIG("[1g.5gb, 3G.20GB, 1g.10gb]"))->hosts[1].sharing),
        "mig (mixed) with 3g.20gb,1g.10gb,1g.5gb");
}

TEST(the_old_plugin_is_gone_before_the_host_changes)
{
    struct step_context *ctx = node_with(SLICED, WORKING_T4);
    struct plan *plan = plan_of(&step_sharing, ctx);
    assert_string_equal(
        summaries(plan),
        "change how the GPUs are shared, to time-slicing with 4 replicas; "
        "wait for the old device plugin to stop; wait for the node to stop advertising GPUs; "
        "create " PLUGIN_CONFIG "; "
        "label the node for sharing: time-slicing with 4 replicas; "
        "wait for the node to advertise 4 nvidia.com/gpu; make a CUDA call in a pod; "
        "record the node's sharing mode");
    assert_tree(tree_of(text_written(plan, PLUGIN_CONFIG)),
                "{version: v1, sharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, "
                "replicas: 4}]}}}");

    ctx->node.node = tree_of("metadata: {name: n1}");
    assert_int_equal(plan_effects(plan_of(&step_sharing, ctx)), 0);
}

TEST(a_move_that_is_cut_short_anywhere_can_go_on_to_any_mode)
{
    const char *modes[] = {"", SLICED, GPUSHARE};
    const char *labels[] = {
        "{nvidia.com/gpu.present: 'true'}",
        "{nvidia.com/gpu.present: 'true', gkube/sharing: time-slicing, nvidia.com/gpu.replicas: "
        "'4'}",
        "{nvidia.com/gpu.present: 'true', gkube/sharing: gpushare, gpushare: 'true', "
        "gkube/plugin: gpushare}"};
    for (size_t route = 0; route < 27; route++) {
        size_t stops[] = {route % 3, route / 3 % 3, route / 9};
        for (size_t cut = 1; cut < 8 && stops[0] != stops[1]; cut += 2) {
            struct step_context *ctx = node_with("", WORKING_T4);
            for (size_t i = 0; i < LENGTH(stops); i++) {
                change_inventory(ctx, modes[stops[i]]);
                if (mover(ctx)->applies(ctx))
                    carry_out(ctx, *plan_of(mover(ctx), ctx), i == 1 ? cut : SIZE_MAX);
            }
            struct error err = {0};
            assert_true(
                json_equal(json_at(ctx->node.node, "metadata.labels"), tree_of(labels[stops[2]])));
            assert_int_equal(check_sharing_is_applied(ctx->host, ctx->node.node, &err), 0);
            assert_int_equal(str_empty(facts_text(ctx->facts, PLUGIN_CONFIG)), stops[2] != 1);
            assert_plan(mover(ctx), ctx, "");
        }
    }
}

TEST(only_pods_with_gpus_are_at_stake)
{
    struct step_context *ctx = node_with(SLICED, WORKING_T4);
    for (const char *const *name = LIST_OF("cpu", GPUSHARE_RESOURCE, "nvidia.com/mig-1g.5gb");
         *name; name++)
        node_facts_add_pod(
            &ctx->node,
            tree_of(str_format("metadata: {namespace: ml, name: %.3s, ownerReferences: [{kind: "
                               "%s, controller: true}]}\n"
                               "spec: {containers: [{resources: {limits: {%s: 2k}}}]}",
                               *name, **name == 'n' ? "DaemonSet" : "Job", *name)));
    struct strlist affected;
    struct plan *plan = plan_of(&step_sharing, ctx);
    assert_int_equal(effects_on_workloads(plan_effects(plan), ctx, &affected), EFFECT_DISRUPT);
    assert_string_equal(strlist_join(affected, ", "), "pod ml/ali, pod ml/nvi");
    assert_contains(summaries(plan), "stop advertising GPUs; delete pod ml/nvi; create");
    assert_int_equal(amount_of(node_gpu_use(&ctx->node), GPUSHARE_RESOURCE), 2000);
}

TEST(the_plugin_reads_a_node_s_file_from_the_first_need_on)
{
    json_t *plain = daemonset_plugin(upgraded_daemonset(node_with(GPUSHARE, "")));
    assert_false(plugin_reads_config(plain));
    struct step_context *ctx = node_with(SLICED, WORKING_T4);
    ctx->cluster = cluster_of("");
    assert_true(plugin_reads_config(daemonset_plugin(upgraded_daemonset(ctx))));

    ctx->objects = json_object();
    assert_contains(refusal(&step_sharing, ctx), "not set up for time-slicing");
    ctx->target = worker_context("plugin: {version: 0.11.0}", "")->target;
    assert_contains(refusal(&step_sharing_fit, ctx), "0.12.0 or later, not 0.11.0");
}

TEST(gpushare_is_refused_where_it_cannot_work)
{
    const char *mib = GPUSHARE "gpushare: {memory_unit: MiB}";
    assert_plan(&step_sharing_fit, node_with(mib, WORKING_T4), "fetch gpushare's device plugin");
    assert_contains(refusal(&step_sharing_fit, node_with(mib, CARD("2330", "81559"))),
                    "memory_unit: GiB");
    assert_contains(
        refusal(&step_sharing_fit, node_with(GPUSHARE, "smi GPU-b, 23028, A10\n" WORKING_T4)),
        "as much memory as the first");
    assert_contains(refusal(&step_sharing_fit, node_with(GPUSHARE, WORKING_T4 "machine aarch64\n")),
                    "`gpushare.plugin_image`, or use time-slicing");
    assert_contains(refusal(&step_sharing_fit, node_with(GPUSHARE, A100 MIG_ON("7g.40gb"))),
                    "MIG was turned on outside gkube");

    struct step_context *ctx = node_with(GPUSHARE, WORKING_T4);
    context_set_file(ctx, "/etc/nvidia-container-runtime/config.toml",
                     "\naccept-nvidia-visible-devices-envvar-when-unprivileged = false\n");
    assert_contains(refusal(&step_sharing_fit, ctx), "config.toml:2 makes the runtime ignore");
    context_add_object(ctx, ALL_DAEMONSETS,
                       tree_of("items: [{metadata: {namespace: a, name: theirs}, spec: {template: "
                               "{spec: {containers: [{image: k8s-gpushare-plugin}], volumes: "
                               "[{hostPath: {path: /k/device-plugins}}]}}}}]"));
    assert_contains(refusal(&step_sharing_fit, ctx), "beside theirs");
}

static const char *verdict_on(const char *card, const char *profiles)
{
    struct step_context *ctx = node_with(str_format(MIG("%s"), profiles), card);
    struct error err = {0};
    return check_mig(ctx, &(struct plan){.ctx = ctx}, &err) ? str_copy(err.message) : "fits";
}

TEST(mig_layouts_are_checked_against_the_card)
{
    for (const char *const *layout =
             LIST_OF("{1g.5gb: 7}", "{1g.10gb: 4}", "{3g.20gb: 1, 1g.5gb: 4}", "[4g.20gb, 3g.20gb]",
                     "{2g.10gb: 3, 1g.5gb+me: 1}", "7g.40gb");
         *layout; layout++)
        assert_string_equal(verdict_on(A100, *layout), "fits");
    for (const char *const *layout =
             LIST_OF("{1g.10gb: 5}", "{3g.20gb: 2, 1g.5gb: 1}", "{4g.20gb: 2}", "{2g.10gb: 4}",
                     "{4g.20gb: 1, 1g.5gb: 4}", "{1g.5gb+me: 2}");
         *layout; layout++)
        assert_contains(verdict_on(A100, *layout), "do not fit");
    assert_string_equal(verdict_on(CARD("2330", "81559"), "{1g.10gb: 7}"), "fits");
    assert_contains(verdict_on(CARD("2330", "81559"), "1g.5gb"), "no MIG profile 1g.5gb");
    assert_contains(verdict_on(CARD("20b7", "24576"), "{1g.6gb: 5}"), "do not fit");
    assert_contains(verdict_on(T4_CARD, "1g.5gb"), "without MIG");
    assert_contains(verdict_on(CARD("26b9", "46068") "found mig-mode [N/A], [N/A]\n", "1g.5gb"),
                    "without MIG");
}

TEST(only_a_change_of_mig_mode_may_reboot)
{
    const char *layout = MIG("{1g.5gb+me: 1, 2g.10gb: 2}");
    struct step_context *ctx = node_with(layout, A100 MIG_OFF);
    struct plan *plan = plan_of(&step_sharing, ctx);
    assert_contains(summaries(plan), "enable gkube-mig; reboot if the GPUs cannot turn MIG on");
    assert_contains(text_written(plan, MIG_SCRIPT), "2g.10gb,2g.10gb,1g.5gb+me");
    assert_tree(wanted_allocatable(ctx),
                "{nvidia.com/mig-2g.10gb: 2, nvidia.com/mig-1g.5gb.me: 1}");

    ctx = node_with(layout, A100 MIG_ON("2g.10gb 1g.5gb+me 1g.5gb+me"));
    assert_int_equal(plan_effects(plan_of(&step_sharing, ctx)), EFFECT_STOP_DEVICE_PODS);
    assert_true(mig_differs(ctx));
    assert_false(mig_differs(node_with(layout, A100 MIG_ON("2g.10gb 1g.5gb+me 2g.10gb"))));

    ctx = node_with("", A100 MIG_ON("7g.40gb"));
    assert_false(step_sharing.applies(ctx));
    context_set_file(ctx, MIG_SCRIPT, "layout=7g.40gb");
    assert_contains(summaries(plan_of(&step_sharing, ctx)), "turn MIG off; stop creating");
}

TEST(verify_asks_for_a_share_that_is_free)
{
    struct step_context *ctx = node_with(MIG("[3g.20gb, 1g.5gb]"), A100);
    assert_contains(refusal(&step_gpus, ctx), "has not been switched");
    for (const char *const *profile = LIST_OF("1g.5gb", "3g.20gb"); *profile; profile++) {
        json_t *pod = action_with(plan_of(&step_cuda, ctx), "CUDA")->object;
        assert_contains(json_compact(pod), str_format("mig-%s\":\"1\"", *profile));
        node_facts_add_pod(&ctx->node, pod);
    }
    assert_int_equal(refusal_of(&step_cuda, ctx)->code, ERROR_BUSY);
    assert_contains(summaries(plan_of(&step_cuda, node_with(GPUSHARE, WORKING_T4))),
                    "this node cannot reach the extender; make a CUDA call");
}

TEST(renaming_the_slices_is_a_change_of_mode)
{
    struct step_context *ctx = node_with(SLICED, WORKING_T4);
    carry_out(ctx, *plan_of(&step_sharing, ctx), SIZE_MAX);
    change_inventory(ctx, RENAMED);
    assert_contains(refusal(&step_gpus, ctx), "has not been switched");

    struct plan *plan = plan_of(&step_sharing, ctx);
    assert_int_equal(plan_effects(plan), EFFECT_STOP_DEVICE_PODS);
    assert_true(json_is_true(json_at(tree_of(text_written(plan, PLUGIN_CONFIG)),
                                     "sharing.timeSlicing.renameByDefault")));
    assert_contains(summaries(plan), "wait for the node to advertise 4 nvidia.com/gpu.shared;");
    assert_contains(json_compact(action_with(plan, "CUDA call")->object),
                    "\"limits\":{\"nvidia.com/gpu.shared\":\"1\"}");
    carry_out(ctx, *plan, SIZE_MAX);
    assert_plan(&step_sharing, ctx, "");

    struct error err = {0};
    assert_null(inventory_parse("masters: [{name: m, gpu: {rename: true}}]", "i.yml", &err));
    assert_contains(err.message, "gpu.rename has no effect on m");
}

TEST(a_pod_with_a_renamed_slice_holds_a_gpu)
{
    struct node_facts node = {tree_of("metadata: {labels: {nvidia.com/gpu.count: '2'}}\nstatus: "
                                      "{allocatable: {nvidia.com/gpu: '0', " SHARED_GPU_RESOURCE
                                      ": '8'}}"),
                              .pod_count = 0};
    node_facts_add_pod(
        &node,
        tree_of("spec: {containers: [{resources: {limits: {" SHARED_GPU_RESOURCE ": '3'}}}]}"));
    assert_true(pod_is_job(node.pods));
    assert_int_equal(node_gpus_in_use(&node), 3);
    assert_int_equal(node_allocatable_gpus(node.node), 8);
    assert_int_equal(node_physical_gpus(node.node), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_inventory_gives_each_mode_its_own_keys),
        cmocka_unit_test(the_old_plugin_is_gone_before_the_host_changes),
        cmocka_unit_test(a_move_that_is_cut_short_anywhere_can_go_on_to_any_mode),
        cmocka_unit_test(only_pods_with_gpus_are_at_stake),
        cmocka_unit_test(the_plugin_reads_a_node_s_file_from_the_first_need_on),
        cmocka_unit_test(gpushare_is_refused_where_it_cannot_work),
        cmocka_unit_test(mig_layouts_are_checked_against_the_card),
        cmocka_unit_test(only_a_change_of_mig_mode_may_reboot),
        cmocka_unit_test(verify_asks_for_a_share_that_is_free),
        cmocka_unit_test(renaming_the_slices_is_a_change_of_mode),
        cmocka_unit_test(a_pod_with_a_renamed_slice_holds_a_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
