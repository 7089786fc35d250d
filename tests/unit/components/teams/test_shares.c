/* Shares as quotas and as queues, the teams' notebooks, and why a job waits. */
#include "tests/unit/components/teams/store.h"

#include "components/helm/helm.h"
#include "diagnosis/team_use.h"
#include "format/yaml.h"
#include "inventory/inventory.h"

#define TEAM(keys) "teams: {vision: {" keys "}}\n"
#define SLICED "gpu: {sharing: time-slicing, replicas: 3}\n"
#define MIG "gpu: {sharing: mig, profiles: {3g.20gb: 1, 1g.5gb: 4}}\n"
#define CLAIMS "gpu.nvidia.com.deviceclass.resource.k8s.io/devices"

static struct store *running(const char *settings)
{
    struct store *store = store_new(settings);
    store_up(store);
    return store;
}

static json_t *limits_of(const struct store *store)
{
    return json_at(store_get(store, "ResourceQuota", "vision", "gkube-share"), "spec.hard");
}

static json_t *queue_of(const struct store *store)
{
    return store_get(store, "ClusterQueue", NULL, "vision");
}

static json_t *flavor_of(const struct store *store)
{
    return json_array_get(
        json_at(json_array_get(json_at(queue_of(store), "spec.resourceGroups"), 0), "flavors"), 0);
}

static void set_use(struct store *store, int gpus)
{
    json_set(queue_of(store), "status",
             tree_of(str_format("{reservingWorkloads: %d, flavorsReservation: [{resources: [{name: "
                                "nvidia.com/gpu, total: '%d'}]}]}",
                                gpus, gpus)));
}

static json_t *weights_of(const char *nodes, const char *with_gpus)
{
    struct error err = {0};
    const struct cluster *cluster =
        inventory_parse(str_format("masters: m1\nnodes: %s\n", nodes), "i.yml", &err);
    assert_non_null(cluster);
    return gpu_weights(cluster, tree_of(str_format("[{metadata: {name: '%s'}}]", with_gpus)));
}

static json_t *kueue_configuration(const char *settings)
{
    const struct plan *plan = store_plan(store_new(settings), &step_kueue);
    struct error err = {0};
    json_t *values = json_loads(script_variable(action_with(plan, "install"), "values"), 0, NULL);
    return yaml_read_map(json_text(values, "managerConfig.controllerManagerConfigYaml"), "values",
                         &err);
}

TEST(a_quota_has_the_share_in_each_resources_own_units)
{
    assert_tree(limits_of(running(TEAM("gpus: 1000"))),
                "{requests.nvidia.com/gpu: 1k, " CLAIMS ": 1k}");
    assert_tree(limits_of(running(SLICED TEAM("gpus: 2"))),
                "{requests.nvidia.com/gpu: '6', " CLAIMS ": '2'}");
    assert_tree(limits_of(running(MIG TEAM("gpus: 2"))),
                "{requests.nvidia.com/mig-3g.20gb: '2', requests.nvidia.com/mig-1g.5gb: '8', "
                "requests.nvidia.com/gpu: '2', " CLAIMS ": '2'}");
    assert_string_equal(notes_of(store_plan(running(MIG TEAM("gpus: 2")), &step_shares)), "");
}

TEST(a_name_for_slices_and_for_whole_gpus_counts_as_a_whole_one)
{
    const char *nodes = "[{name: a, gpu: {sharing: time-slicing, replicas: 4}}, b]";
    assert_tree(json_object_get(weights_of(nodes, "b"), GPU_RESOURCE),
                "{weight: 1000, per_gpu: 1, differs: true}");
    assert_tree(json_object_get(weights_of(nodes, "a"), GPU_RESOURCE),
                "{weight: 250, per_gpu: 4, differs: false}");
}

TEST(nodes_without_isolation_are_named)
{
    assert_contains(
        notes_of(store_plan(running("gpu: {isolation: false}\n" TEAM("gpus: 2")), &step_shares)),
        "beyond their share on n1");
}

TEST(the_quota_is_lifted_only_once_the_queue_counts)
{
    struct store *store = running(TEAM("gpus: 2"));
    store_set_inventory(store, TEAM("gpus: 2, borrow: 1"));
    assert_string_equal(summaries(store_run(store, &step_shares)), "");
    assert_contains(
        summaries(store_run(store, &step_queues)),
        "apply LocalQueue default; wait for the queue of the team vision; queue the jobs of "
        "the team vision; lift the quota of the team vision");
    assert_null(limits_of(store));
    assert_string_equal(store_up(store), "");
}

TEST(a_lower_share_needs_consent_only_if_jobs_would_become_borrowers)
{
    struct store *store = running(TEAM("gpus: 4, borrow: 2"));
    set_use(store, 3);
    store_set_inventory(store, TEAM("gpus: 3, borrow: 0"));
    assert_string_equal(harms_of(store_plan(store, &step_queues)), "");
    store_set_inventory(store, TEAM("gpus: 2, borrow: 2"));
    assert_contains(harms_of(store_plan(store, &step_queues)), "which holds 3 GPUs");
    set_use(store, 6);
    store_set_inventory(store, TEAM("gpus: 5, borrow: 0"));
    assert_string_equal(harms_of(store_plan(store, &step_queues)), "");
}

TEST(a_removed_teams_jobs_cannot_be_preempted_and_keep_their_queue)
{
    struct store *store = running(TEAM("gpus: 2, borrow: 2"));
    set_use(store, 3);
    store_set_inventory(store, "teams: {nlp: {gpus: 4, borrow: 0}}\n");
    assert_lacks(store_up(store), "stop tracking");
    assert_null(json_at(queue_of(store), "spec.cohortName"));
    assert_tree(json_array_get(json_at(flavor_of(store), "resources"), 0),
                "{name: nvidia.com/gpu, nominalQuota: '0'}");
    assert_string_equal(store_up(store), "");
    set_use(store, 0);
    assert_contains(store_up(store), "stop tracking the team vision");
    assert_null(queue_of(store));
    assert_null(json_member(
        json_at(store_get(store, "Namespace", NULL, "vision"), "metadata.labels"), QUEUED_LABEL));
}

TEST(kueue_chooses_nodes_only_where_it_knows_enough)
{
    const char *team = TEAM("gpus: 2, borrow: 0");
    assert_string_equal(json_text(flavor_of(running(team)), "name"), "gkube-nodes");
    assert_string_equal(json_text(kueue_configuration(team), "waitForPodsReady.timeout"), "87600h");
    for (const char *const *more =
             LIST_OF("addons: {local_storage: true}\n", "gpu: {allocator: dra}\n");
         *more; more++) {
        const char *settings = str_format("%s%s", *more, team);
        assert_string_equal(json_text(flavor_of(running(settings)), "name"), "gkube-gpus");
        assert_string_equal(
            json_text(kueue_configuration(settings), "waitForPodsReady.recoveryTimeout"), "0s");
    }
}

TEST(kueue_adds_up_parts_of_gpus)
{
    const char *settings = MIG TEAM("gpus: 2, borrow: 1");
    const json_t *rules = json_at(kueue_configuration(settings), "resources.transformations");
    assert_tree(json_at(json_find(rules, "input", "nvidia.com/mig-3g.20gb"), "outputs"),
                "gkube/milligpu: '428'");
    assert_tree(json_at(json_find(rules, "input", GPU_RESOURCE), "outputs"), "gkube/milligpu: 1k");
    assert_tree(json_array_get(json_at(flavor_of(running(settings)), "resources"), 0),
                "{name: gkube/milligpu, nominalQuota: 2k, borrowingLimit: 1k}");
}

TEST(a_notebook_restarts_only_for_its_own_settings)
{
    struct store *store = running(TEAM("gpus: 2, notebook: true"));
    json_t *notebook = store_get(store, "Deployment", "vision", "jupyter");
    json_set(notebook, "status.readyReplicas", json_integer(1));
    json_put(first_container(json_at(notebook, "spec.template.spec")), "image", "a members own");
    assert_string_equal(store_up(store), "");
    store_set_inventory(store, TEAM("gpus: 2, notebook: {gpus: 2}"));
    assert_contains(harms_of(store_plan(store, &step_team_notebooks)), "the kernels");
    store_set_inventory(store, TEAM("gpus: 2"));
    assert_contains(harms_of(store_run(store, &step_team_notebooks)), "the kernels");
    assert_null(store_get(store, "Deployment", "vision", "jupyter"));
    assert_non_null(store_get(store, "PersistentVolumeClaim", "vision", "jupyter"));

    notebook =
        store_get(running(MIG TEAM("gpus: 2, notebook: true")), "Deployment", "vision", "jupyter");
    assert_tree(json_at(first_container(json_at(notebook, "spec.template.spec")), "resources"),
                "limits: {nvidia.com/mig-1g.5gb: '1'}");
}

static const char *reason_for(const char *conditions, int used)
{
    json_t *workload = tree_of(str_format(
        "{spec: {podSets: [{count: 3, template: {spec: {containers: [{resources: {limits: "
        "{nvidia.com/gpu: '1'}}}]}}}]}, status: {conditions: [%s]}}",
        conditions));
    json_t *team = tree_of(str_format("{share: 2, borrow: 2, used: %d}", used));
    return json_text(workload_waiting(workload, weights_of("a", "a"), team), "reason");
}

#define PENDING(message) "{type: QuotaReserved, status: 'False', message: '" message "'}"
#define NO_QUOTA \
    PENDING("insufficient unused quota for nvidia.com/gpu in flavor gkube-nodes, 1 more needed")

TEST(a_queued_job_says_why_it_waits)
{
    assert_string_equal(reason_for(NO_QUOTA, 2), "the team uses 2 of the 4 that it can have");
    assert_contains(reason_for(NO_QUOTA, 0), "the other teams use theirs");
    assert_contains(reason_for(NO_QUOTA ", {type: Preempted, status: 'True'}", 0),
                    "the owner needed");
    assert_string_equal(reason_for(PENDING("something new"), 0), "something new");
    assert_null(reason_for("{type: QuotaReserved, status: 'True'}", 0));
    assert_null(reason_for(NO_QUOTA ", {type: Finished, status: 'True'}", 0));
}

TEST(a_refusal_counts_only_while_pods_are_missing)
{
    json_t *weights = weights_of("[{name: a, gpu: {sharing: time-slicing, replicas: 3}}]", "a");
    json_t *job = tree_of(
        "{kind: Job, metadata: {name: j, uid: u}, spec: {parallelism: 4, completions: 5, template: "
        "{spec: {containers: [{resources: {limits: {nvidia.com/gpu: '1'}}}]}}}, status: {active: "
        "1}}");
    json_t *event = tree_of(
        "{involvedObject: {uid: u}, message: 'pods \"j-x\" is forbidden: violates PodSecurity'}");
    assert_tree(refused_waiting(job, event, weights),
                "{kind: Job, name: j, gpus: 1, reason: violates PodSecurity}");
    json_set(job, "status.succeeded", json_integer(4));
    assert_null(refused_waiting(job, event, weights));
    assert_null(refused_waiting(NULL, event, weights));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quota_has_the_share_in_each_resources_own_units),
        cmocka_unit_test(a_name_for_slices_and_for_whole_gpus_counts_as_a_whole_one),
        cmocka_unit_test(nodes_without_isolation_are_named),
        cmocka_unit_test(the_quota_is_lifted_only_once_the_queue_counts),
        cmocka_unit_test(a_lower_share_needs_consent_only_if_jobs_would_become_borrowers),
        cmocka_unit_test(a_removed_teams_jobs_cannot_be_preempted_and_keep_their_queue),
        cmocka_unit_test(kueue_chooses_nodes_only_where_it_knows_enough),
        cmocka_unit_test(kueue_adds_up_parts_of_gpus),
        cmocka_unit_test(a_notebook_restarts_only_for_its_own_settings),
        cmocka_unit_test(a_queued_job_says_why_it_waits),
        cmocka_unit_test(a_refusal_counts_only_while_pods_are_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
