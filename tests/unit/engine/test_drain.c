/* Drains of m1, against an API server that expects exactly the requests of its script. */
#include "tests/unit/steps/scene.h"

#include "engine/internal.h"
#include "tests/unit/engine/api.h"

#define READY "status: {conditions: [{type: Ready, status: 'True'}]}"
#define NODE(name, spec) \
    "{metadata: {name: " name ", labels: {kubernetes.io/os: linux}}, " READY ", spec: {" spec "}}"
#define TAINT(key, effect) "taints: [{key: " key ", value: v, effect: " effect "}]"
#define CONTROL_PLANE_KEY "node-role.kubernetes.io/control-plane"
#define KUBEADMS_RULES                                                                            \
    "nodeSelector: {kubernetes.io/os: linux}, tolerations: [{key: CriticalAddonsOnly, operator: " \
    "Exists}, {key: " CONTROL_PLANE_KEY ", effect: NoSchedule}]"

#define GET_NODE "GET /api/v1/nodes/m1"
#define LIST_PODS "GET " UNFINISHED_PODS ",spec.nodeName=m1&limit=100"
#define LIST_NODES "GET /api/v1/nodes?fieldSelector=spec.unschedulable=false&limit=100"
#define EVICT(pod) "POST /api/v1/namespaces/kube-system/pods/" pod "/eviction"

static const struct step step = {.name = "reboot"};
static const struct workflow workflow = {(const struct step *const[]){&step}, .step_count = 1};
static struct server *server;

static const char *listing(const char *items)
{
    return json_compact(tree_of(str_format("items: [%s]", items)));
}

static const char *dns_pod(const char *name, const char *rules)
{
    return str_format("{metadata: {namespace: kube-system, name: %s, labels: {k8s-app: kube-dns}}, "
                      "spec: {%s}}",
                      name, rules);
}

static struct job *job_against(const struct exchange *script)
{
    struct run *run = run_of(&workflow, "", "");
    run->kube = api_start(script, &server);
    run->objects = json_object();
    run->master->node.node = tree_of("spec: {unschedulable: true}");
    run->master->approved = EFFECT_DISRUPT;
    struct job *job = NEW(struct job);
    *job = (struct job){run, run->master->tasks, run->master, .alone = true};
    job->scene = member_scene(run, run->master);
    job->plan.scene = &job->scene;
    plan_add(&job->plan, ACTION_PATCH, "disrupt")->effects = EFFECT_DISRUPT;
    return job;
}

static void finish(struct job *job)
{
    run_free(job->run);
    server_finish(server);
}

static void drain(struct job *job)
{
    struct error err = {0};
    int result = disruption_begin(job, &err);
    finish(job);
    assert_int_equal(result, 0);
    assert_true(job->drained);
}

/* The Nodes are listed once, however many of CoreDNS's pods there are. */
static struct job *expect(bool moves, const char *rules, const char *nodes)
{
    const char *pods = listing(str_format("%s, %s", dns_pod("a", rules), dns_pod("b", rules)));
    const struct exchange all[] = {
        {GET_NODE, 200, .body = "{}"},
        {LIST_PODS, 200, .body = pods},
        {LIST_NODES, 200, .body = listing(nodes)},
        {EVICT("a"), 201, .body = "{}"},
        {EVICT("b"), 201, .body = "{}"},
        {GET_NODE, 200, .body = "{}"},
        {LIST_PODS, 200, .body = listing("")},
    };
    struct exchange *script = NEW_ARRAY(struct exchange, LENGTH(all) + 1);
    for (size_t i = 0; i < (moves ? LENGTH(all) : 3); i++)
        script[i] = all[i];
    return job_against(script);
}

#define assert_stays(rules, nodes) drain(expect(false, rules, nodes))
#define assert_moves(rules, nodes) drain(expect(true, rules, nodes))

TEST(coredns_stays_on_the_last_node_that_can_run_it)
{
    assert_stays(KUBEADMS_RULES, "");
    assert_stays(KUBEADMS_RULES, NODE("m1", ""));
    assert_stays(KUBEADMS_RULES, NODE("n1", TAINT("nvidia.com/gpu", "NoSchedule")) "," NODE(
                                     "n2", TAINT("team", "NoExecute")));
    assert_stays(KUBEADMS_RULES, NODE("n1", "unschedulable: true"));
    assert_stays("",
                 "{metadata: {name: n1}, status: {conditions: [{type: Ready, status: Unknown}]}}");
}

TEST(coredns_moves_to_a_worker_or_another_master)
{
    assert_moves(KUBEADMS_RULES, NODE("n1", TAINT("nvidia.com/gpu", "NoSchedule")) "," NODE(
                                     "stray", TAINT("spot", "PreferNoSchedule")));
    assert_moves(KUBEADMS_RULES,
                 NODE("m2", "taints: [{key: " CONTROL_PLANE_KEY ", effect: NoSchedule}]"));
}

TEST(coredns_is_judged_by_its_own_tolerations_and_selector)
{
    const char *node = NODE("n1", TAINT("gpu", "NoSchedule"));
    assert_moves("tolerations: [{operator: Exists}]", node);
    assert_moves("tolerations: [{key: gpu, value: v}]", node);
    assert_stays("tolerations: [{key: gpu, value: other}]", node);
    assert_stays("tolerations: [{key: gpu, operator: Exists, effect: NoExecute}]", node);
    assert_stays("nodeSelector: {pool: system}", NODE("n1", ""));
}

TEST(a_node_that_is_about_to_be_drained_too_is_no_place_for_coredns)
{
    struct job *job = expect(false, KUBEADMS_RULES, NODE("n1", ""));
    struct member *worker = &job->run->members[1];
    struct job other = {job->run, worker->tasks, worker, .scene = member_scene(job->run, worker)};
    other.plan = job->plan;
    worker->facts = facts_of(JOINED);
    worker->working = job->run->options.max_unavailable = 1;
    assert_int_equal(disruption_reserve(&other, &(struct error){0}), 0);
    drain(job);
}

TEST(a_drain_without_coredns_lists_no_nodes)
{
    const struct exchange script[] = {
        {GET_NODE, 200, .body = "{}"},
        {LIST_PODS, 200,
         .body = listing("{metadata: {namespace: kube-system, name: web, "
                         "ownerReferences: [{controller: true, kind: ReplicaSet}]}}")},
        {EVICT("web"), 201, .body = "{}"},
        {GET_NODE, 200, .body = "{}"},
        {LIST_PODS, 200, .body = listing("")},
        {0},
    };
    drain(job_against(script));
}

TEST(coredns_is_not_evicted_if_the_nodes_cannot_be_listed)
{
    const struct exchange script[] = {
        {GET_NODE, 200, .body = "{}"},
        {LIST_PODS, 200, .body = listing(dns_pod("a", ""))},
        {LIST_NODES, 403, .body = "{\"message\":\"forbidden\"}"},
        {0},
    };
    struct error err = {0};
    struct job *job = job_against(script);
    int result = disruption_begin(job, &err);
    finish(job);
    assert_int_equal(result, -1);
    assert_contains(err.message, "forbidden");
}

TEST(a_step_gets_the_open_nodes_only_when_it_is_about_to_disrupt)
{
    const struct exchange script[] = {
        {LIST_NODES, 200, .body = listing(NODE("m1", "") "," NODE("n1", ""))},
        {0},
    };
    struct error err = {0};
    struct job *job = job_against(script);
    job->task->step = &(struct step){"upgrade", .reads_open_nodes = on_masters};
    job->alone = false;
    assert_int_equal(job_observe(job, false, &err), 0);
    assert_null(job->scene.open_nodes);
    job->alone = true;
    assert_int_equal(job_observe(job, false, &err), 0);
    finish(job);
    assert_int_equal(json_array_size(job->scene.open_nodes), 1);
}

static char evicted[100];

static void keep_eviction(const struct event *event, void *context)
{
    (void)context;
    if (event->evicted && event->type == EVENT_WARNING)
        snprintf(evicted, sizeof(evicted), "%s", json_compact(event->evicted));
}

TEST(each_evicted_pod_is_reported)
{
    const struct exchange script[] = {
        {GET_NODE, 200, .body = "{}"},
        {LIST_PODS, 200,
         .body = listing("{metadata: {namespace: kube-system, name: web, "
                         "ownerReferences: [{controller: true, kind: ReplicaSet}]}}")},
        {EVICT("web"), 201, .body = "{}"},
        {GET_NODE, 200, .body = "{}"},
        {LIST_PODS, 200, .body = listing("")},
        {0},
    };
    struct job *job = job_against(script);
    job->run->options.on_event = keep_eviction;
    drain(job);
    assert_tree(tree_of(evicted), "{namespace: kube-system, name: web, node: m1}");
}

TEST(a_drained_gpu_node_stays_cordoned_and_keeps_its_slot_until_it_has_passed)
{
    struct job *job = job_against((struct exchange[]){{0}});
    struct run *run = job->run;
    *job->task = (struct task){&step_uncordon, job->member, .applies = true};
    job->scene.facts = facts_of(T4_CARD);
    job->cordoned = job->acted = job->took_slot = true;
    run->unavailable = job->member->running = 1;
    assert_int_equal(disruption_end(job, true, &(struct error){0}), 0);
    disruption_review_slot(run, job->member);
    assert_int_equal(run->unavailable, 1);

    job->task->outcome = OUTCOME_SKIPPED;
    disruption_review_slot(run, job->member);
    assert_ptr_equal(run->left_broken, job->member->host);
    finish(job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(coredns_stays_on_the_last_node_that_can_run_it),
        cmocka_unit_test(coredns_moves_to_a_worker_or_another_master),
        cmocka_unit_test(coredns_is_judged_by_its_own_tolerations_and_selector),
        cmocka_unit_test(a_node_that_is_about_to_be_drained_too_is_no_place_for_coredns),
        cmocka_unit_test(a_drain_without_coredns_lists_no_nodes),
        cmocka_unit_test(coredns_is_not_evicted_if_the_nodes_cannot_be_listed),
        cmocka_unit_test(a_step_gets_the_open_nodes_only_when_it_is_about_to_disrupt),
        cmocka_unit_test(each_evicted_pod_is_reported),
        cmocka_unit_test(a_drained_gpu_node_stays_cordoned_and_keeps_its_slot_until_it_has_passed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
