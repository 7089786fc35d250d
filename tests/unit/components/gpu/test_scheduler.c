/* Registering gpushare's extender with kube-scheduler, and taking that back. */
#include "tests/unit/components/probe.h"

#include "components/gpu/gpushare/gpushare.h"
#include "workflows/workflows.h"

#define GPUSHARE "gpu: {sharing: gpushare}\n"
#define GUARD_SCRIPT "/etc/gkube/extender-guard.sh"
#define EXTENDER                                                                              \
    "{urlPrefix: 'http://127.0.0.1:12345/gpushare-scheduler', filterVerb: filter, bindVerb: " \
    "bind, "                                                                                  \
    "nodeCacheCapable: true, managedResources: [{name: aliyun.com/gpu-mem}]}"
#define OWN_FILE "/srv/scheduling/a/own.yaml"

static const char *manifest_with(const char *flags)
{
    return str_format("# Kept by hand.\n"
                      "metadata: {name: kube-scheduler}\n"
                      "spec:\n"
                      "  containers:\n"
                      "  - command: [kube-scheduler, --kubeconfig=/k.conf, %s--leader-elect=true]\n"
                      "    livenessProbe: {httpGet: {path: /livez, port: probe, scheme: HTTPS}}\n"
                      "    ports: [{name: probe, containerPort: 10260}]\n"
                      "    volumeMounts: [{name: own, mountPath: /config/}]\n"
                      "  volumes:\n"
                      "  - name: own\n"
                      "    hostPath: {path: /srv/scheduling}\n",
                      flags);
}

static struct step_context *master_with(const char *version, const char *flags, const char *own)
{
    struct step_context *ctx = master_context(GPUSHARE, JOINED);
    ((struct target *)ctx->target)->kubernetes_version = version;
    context_set_file(ctx, SCHEDULER_MANIFEST, manifest_with(flags));
    context_set_file(ctx, OWN_FILE, own);
    context_set_file(ctx, GUARD_SCRIPT, "");
    return ctx;
}

/* Does to the scene what scheduler.sh does to the host, and gives the new configuration. */
static json_t *restart(struct step_context *ctx, const struct step *step)
{
    const struct action *action = action_with(plan_of(step, ctx), "restart the scheduler");
    if (*script_variable(action, "original"))
        context_set_file(ctx, SCHEDULER_ORIGINAL, facts_text(ctx->facts, SCHEDULER_MANIFEST));
    context_set_file(ctx, SCHEDULER_MANIFEST, script_variable(action, "manifest"));
    context_set_file(ctx, SCHEDULER_CONFIG, script_variable(action, "config"));
    return tree_of(script_variable(action, "config"));
}

TEST(each_version_gets_its_form)
{
    struct step_context *ctx = master_with("1.22.17", "", NULL);
    assert_tree(restart(ctx, &step_scheduler),
                "{apiVersion: v1, kind: Policy, extenders: [" EXTENDER "]}");
    assert_string_equal(scheduler_flag_in_use(ctx->facts), POLICY_FLAG);

    ((struct target *)ctx->target)->kubernetes_version = "1.23.0";
    assert_string_equal(json_text(restart(ctx, &step_scheduler), "apiVersion"),
                        "kubescheduler.config.k8s.io/v1beta3");
    assert_false(str_contains(facts_text(ctx->facts, SCHEDULER_MANIFEST), POLICY_FLAG));

    ctx = master_with("1.25.0", "--profiling=false, --kube-api-qps, '80', ", NULL);
    assert_string_equal(script_variable(plan_of(&step_scheduler, ctx)->actions, "health"),
                        "https://127.0.0.1:10260/livez");
    assert_tree(restart(ctx, &step_scheduler),
                "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, "
                "clientConnection: {kubeconfig: /k.conf, qps: 80}, enableProfiling: false, "
                "extenders: [" EXTENDER "]}");
    assert_plan(&step_scheduler, ctx, "");
}

TEST(the_user_s_configuration_is_followed_and_comes_back)
{
    const char *flags = "--config=/config/a/own.yaml, ";
    struct step_context *ctx = master_with(
        "1.34.3", flags, "{kind: KubeSchedulerConfiguration, extenders: [{filterVerb: f}]}");
    assert_tree(restart(ctx, &step_scheduler),
                "{kind: KubeSchedulerConfiguration, extenders: [{filterVerb: f}, " EXTENDER "]}");
    assert_plan(&step_scheduler, ctx, "");

    const char *first = facts_text(ctx->facts, SCHEDULER_MANIFEST);
    context_set_file(ctx, OWN_FILE, "{kind: KubeSchedulerConfiguration, parallelism: 4}");
    assert_int_equal(json_long(restart(ctx, &step_scheduler), "parallelism"), 4);
    assert_string_not_equal(facts_text(ctx->facts, SCHEDULER_MANIFEST), first);

    struct step_context edited = *ctx;
    assert_null(restart(ctx, &step_gpushare_off));
    assert_string_equal(facts_text(ctx->facts, SCHEDULER_MANIFEST), manifest_with(flags));

    context_set_file(&edited, SCHEDULER_MANIFEST, replaced(first, "elect=true", "elect=false"));
    restart(&edited, &step_gpushare_off);
    assert_tree(tree_of(facts_text(edited.facts, SCHEDULER_MANIFEST)),
                replaced(manifest_with(flags), "elect=true", "elect=false"));
}

static const char *refusal(const char *flags, const char *own)
{
    return refusal_of(&step_extender_guard, master_with("1.22.0", flags, own))->message;
}

TEST(a_scheduler_that_cannot_take_the_extender_is_refused_first)
{
    const char *policy = "--policy-config-file, /config/a/own.yaml, ";
    assert_contains(refusal(policy, NULL), "is not a file on this host");
    assert_contains(refusal(policy, "kind: Pod"), "is not a valid Policy");
    assert_contains(refusal(policy, "{kind: Policy, extenders: [" EXTENDER "]}"), "already");
    assert_contains(refusal(policy, "{kind: Policy, extenders: [{bindVerb: b}]}"), "only one");
    assert_contains(refusal("--policy-configmap=p, ", NULL), "in a ConfigMap");

    struct step_context *ctx = master_context(GPUSHARE, "found scheduler-rival /m/scheduler.bak\n");
    assert_contains(refusal_of(&step_extender_guard, ctx)->message, "/m/scheduler.bak is also");
    context_add_object(ctx, NODES_WITH("node-role.kubernetes.io/master"),
                       tree_of("items: [{metadata: {name: m1}}, {metadata: {name: m2}}]"));
    assert_contains(refusal_of(&step_extender_guard, ctx)->message, "cannot reach m2");
}

TEST(the_probe_finds_the_user_s_file_and_a_backup_among_the_manifests)
{
    const char *root = str_trim(shell_output("mktemp -d", NULL));
    const char *manifest = replaced(manifest_with("--config=/config/a/own.yaml, "), "/srv", root);
    write_file(str_format("%s/scheduling/a/own.yaml", root), "kind: x");
    write_file(str_format("%s/manifests/kube-scheduler.yaml", root), manifest);
    write_file(str_format("%s/manifests/old.bak", root), "metadata:\n  name: kube-scheduler\n");
    const char *output = shell_output(
        str_format("root=%s\n{ %s\n} 2>/dev/null; rm -r \"$root\"", root,
                   replaced(replaced(probe_script(SCHEDULER_PROBE), "=/etc/kubernetes/", "=$root/"),
                            " /etc/kubernetes/manifests/*", " $root/manifests/*")),
        NULL);
    struct facts *facts = facts_of(output);
    assert_string_equal(facts_text(facts, str_format("%s/scheduling/a/own.yaml", root)), "kind: x");
    assert_string_equal(strlist_join(facts_found(facts, "scheduler-rival"), " "),
                        str_format("%s/manifests/old.bak", root));
}

/* Gives the ClusterConfiguration's `scheduler` afterwards. */
static json_t *set_in_kubeadm(struct step_context *ctx, const char *flag)
{
    struct error err = {0};
    struct plan plan = {.ctx = ctx};
    assert_int_equal(plan_kubeadm_flag(&plan, flag, &err), 0);
    for (size_t i = 0; i < plan.count; i++)
        context_add_object(ctx, plan.actions[i].path, plan.actions[i].object);
    json_t *map = json_object_get(ctx->objects, KUBEADM_CONFIG_MAP);
    return json_at(tree_of(json_text(map, "data.ClusterConfiguration")), "scheduler");
}

TEST(kubeadm_learns_the_flag_and_gets_its_own_back)
{
    const char *forms[][2] = {{"v1beta3", "{extraArgs: {config: /own, v: '2'}}"},
                              {"v1beta4", "{extraArgs: [{name: config, value: /own}]}"},
                              {"v1beta4", "{}"}};
    for (size_t i = 0; i < LENGTH(forms); i++) {
        struct step_context *ctx = master_context(GPUSHARE, "");
        const char *text =
            str_format("{apiVersion: kubeadm.k8s.io/%s, scheduler: %s}", forms[i][0], forms[i][1]);
        context_add_object(ctx, KUBEADM_CONFIG_MAP,
                           json_pack("{s:{s:s}}", "data", "ClusterConfiguration", text));
        json_t *scheduler = set_in_kubeadm(ctx, CONFIG_FLAG);
        assert_int_equal(json_is_object(json_at(scheduler, "extraArgs")), i == 0);
        assert_contains(json_compact(json_at(scheduler, "extraArgs")), SCHEDULER_CONFIG);
        assert_non_null(json_find(json_at(scheduler, "extraVolumes"), "hostPath", SCHEDULER_DIR));
        assert_true(json_equal(set_in_kubeadm(ctx, CONFIG_FLAG), scheduler));
        assert_tree(set_in_kubeadm(ctx, NULL), forms[i][1]);
    }
}

TEST(the_extender_stays_while_a_node_uses_it)
{
    struct step_context *ctx = master_with("1.34.3", "", NULL);
    restart(ctx, &step_scheduler);
    context_add_object(ctx, NODES_WITH(SHARING_MARK "=gpushare"),
                       tree_of("items: [{metadata: {name: n1}}]"));
    assert_plan(&step_gpushare_off, ctx, "");
    assert_contains(notes_of(plan_of(&step_gpushare_off, ctx)), "is turned off on n1");
}

TEST(a_first_run_with_gpushare_can_be_planned_and_asks_nothing)
{
    struct run *run = run_of(&workflow_up, "", T4_CARD);
    run->cluster = cluster_of(GPUSHARE);
    EACH_HOST(run_host, run)
        run_host->host = &run->cluster->hosts[run_host - run->hosts];
    run_predict(run);
    struct strlist all = {0};
    EACH_HOST(run_host, run) {
        assert_string_equal(run_host->error ? run_host->error->message : "", "");
        EACH_TASK(task, run_host, run) {
            assert_int_equal(plan_effects(&task->predicted), 0);
            strlist_add(&all, summaries(&task->predicted));
        }
    }
    assert_contains(strlist_join(all, "; "), "restart the scheduler with gpushare's extender");
    run_free(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_version_gets_its_form),
        cmocka_unit_test(the_user_s_configuration_is_followed_and_comes_back),
        cmocka_unit_test(a_scheduler_that_cannot_take_the_extender_is_refused_first),
        cmocka_unit_test(the_probe_finds_the_user_s_file_and_a_backup_among_the_manifests),
        cmocka_unit_test(kubeadm_learns_the_flag_and_gets_its_own_back),
        cmocka_unit_test(the_extender_stays_while_a_node_uses_it),
        cmocka_unit_test(a_first_run_with_gpushare_can_be_planned_and_asks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
