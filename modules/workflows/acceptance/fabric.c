/*
 * `verify --fabric`: an all-reduce across nodes, with PyTorch, which needs no launcher between
 * pods. Nodes with RDMA use NCCL and all their GPUs. The others use Gloo over the pod network, and
 * no GPU.
 */
#include "base/defaults.h"
#include "cluster/claims.h"
#include "components/rdma/rdma.h"
#include "format/hostlist.h"
#include "workflows/acceptance/acceptance.h"
#include "workflows/acceptance/outputs.h"
#include "workflows/acceptance/search.h"

#define TEST "fabric"
#define WHOLE "fabric-all"
#define TCP "TCP"
#define ROUND_LIMIT MINUTES(4)
#define PULL_LIMIT MINUTES(45)
/* Other traffic shares the network, so only a large change counts. */
#define LEAST 0.5

/* Nodes that can be compared. */
struct fabric {
    struct acceptance *acceptance;
    json_t *checks;
    const char *hardware;
    struct run_host **nodes;
    size_t count;
    double known; /* in GB/s, by the ports' rates; or 0 */
};

static bool uses_tcp(const struct fabric *fabric)
{
    return str_equal(fabric->hardware, TCP);
}

static const char *name_of(const struct fabric *fabric, size_t node)
{
    return fabric->nodes[node]->host->name;
}

json_t *all_reduce_pod(const struct run *run, const struct run_host *run_host, bool over_tcp,
                       size_t rank, size_t nodes)
{
    struct step_context ctx = host_context(run, run_host);
    long gpus = over_tcp ? 0 : (long)run_host->facts->pci_gpu_count;
    json_t *variables =
        json_pack("{s:s, s:I, s:I, s:I, s:s}", "backend", over_tcp ? "gloo" : "nccl", "node_rank",
                  (json_int_t)rank, "nodes", (json_int_t)nodes, "processes",
                  (json_int_t)MAX(gpus, 1), "program", template_text("acceptance/all_reduce.py"));
    json_t *pod =
        acceptance_pod(run, run_host, PYTORCH_IMAGE, "acceptance/all-reduce.sh", variables, gpus);
    if (over_tcp)
        return pod;
    pod_set_variable(pod, "NVIDIA_MOFED", "enabled");
    pod_set_variable(pod, "NCCL_NET", "IB");
    /* A RoCE port's addresses belong to the host's network namespace. */
    if (!json_find(active_ports(&ctx), "layer", INFINIBAND)) {
        json_set(pod, "spec.hostNetwork", json_true());
        pod_set_variable(pod, "NCCL_SOCKET_IFNAME",
                         "^lo,docker,cni,flannel,veth,cali,vxlan,cilium,lxc");
    }
    return pod;
}

static struct pod_group group_of(const struct fabric *fabric, const size_t *nodes, size_t count)
{
    struct pod_group group = {.pods = json_array()};
    for (size_t i = 0; i < count; i++)
        json_push(group.pods, all_reduce_pod(fabric->acceptance->run, fabric->nodes[nodes[i]],
                                             uses_tcp(fabric), i, count));
    return group;
}

/* 0 and a note, unless it worked. */
static double figure_of(const struct fabric *fabric, const struct pod_group *group,
                        const char **note)
{
    struct all_reduce result = all_reduce_parse(group->log);
    *note = result.used_tcp && !uses_tcp(fabric) ? "NCCL fell back to TCP"
            : result.is_wrong                    ? "the sums were wrong"
            : group->end != GROUP_SUCCEEDED      ? group_trouble(group)
            : result.bandwidth > 0               ? NULL
                                                 : "it gave no figure";
    return *note ? 0 : result.bandwidth;
}

static int measure_pairs(struct pair *pairs, size_t count, void *context, struct error *err)
{
    const struct fabric *fabric = context;
    struct pod_group *groups = NEW_ARRAY(struct pod_group, count);
    for (size_t i = 0; i < count; i++)
        groups[i] = group_of(fabric, pairs[i].nodes, 2);
    acceptance_announce(
        fabric->acceptance->run, TEST,
        str_format("round %zu: measure %s", pairs->round, str_count(count, "pair")));
    if (pod_groups_run(fabric->acceptance->run, groups, count, ROUND_LIMIT, err))
        return -1;
    for (size_t i = 0; i < count; i++) {
        pairs[i].figure = figure_of(fabric, &groups[i], &pairs[i].note);
        pairs[i].is_absent[groups[i].cause] = groups[i].end == GROUP_DISPLACED;
    }
    return 0;
}

/* Each node alone, so that no round waits for an image. Those that fail take no further part. */
static int prepare(struct fabric *fabric, struct error *err)
{
    struct pod_group *groups = NEW_ARRAY(struct pod_group, fabric->count);
    for (size_t i = 0; i < fabric->count; i++)
        groups[i] = group_of(fabric, &i, 1);
    acceptance_announce(fabric->acceptance->run, TEST,
                        str_format("start PyTorch on %s, for %s", str_count(fabric->count, "node"),
                                   fabric->hardware));
    if (pod_groups_run(fabric->acceptance->run, groups, fabric->count, PULL_LIMIT, err))
        return -1;
    size_t kept = 0;
    for (size_t i = 0; i < fabric->count; i++)
        if (groups[i].end == GROUP_SUCCEEDED)
            fabric->nodes[kept++] = fabric->nodes[i];
        else
            check_add(fabric->checks, name_of(fabric, i), TEST, NULL,
                      groups[i].end == GROUP_DISPLACED ? UNTESTED : FAILED,
                      str_format("even alone, %s", group_trouble(&groups[i])));
    fabric->count = kept;
    return 0;
}

static const char *pairs_text(const struct fabric *fabric, const struct search *search, size_t node)
{
    struct strlist parts = {0};
    for (const struct pair *pair = search->pairs; pair < search->pairs + search->pair_count; pair++)
        for (int side = 0; side < 2; side++)
            if (pair->nodes[side] == node && parts.count < 2)
                strlist_add(&parts,
                            str_format("with %s %s", name_of(fabric, pair->nodes[!side]),
                                       str_or(pair->note,
                                              str_format("%s GB/s", figure_text(pair->figure)))));
    const char *text = strlist_join(parts, ", and ");
    return search->usual > 0
               ? str_format("%s; other pairs have %s GB/s", text, figure_text(search->usual))
               : text;
}

static void report_nodes(struct fabric *fabric, const struct search *search)
{
    for (size_t i = 0; i < fabric->count; i++) {
        enum standing standing = search->standings[i];
        const char *pairs = pairs_text(fabric, search, i);
        json_t *check = check_add(
            fabric->checks, name_of(fabric, i), TEST, NULL,
            standing == GOOD                ? PASSED
            : standing == ABSENT || !*pairs ? UNTESTED
                                            : FAILED,
            standing == GOOD     ? NULL
            : standing == ABSENT ? "the test gave way to a job"
            : standing == BAD    ? pairs
                                 : str_format("not confirmed, for lack of good nodes: %s", pairs));
        if (search->best[i] > 0)
            check_set_figure(check, search->best[i], "GB/s", fabric->hardware);
        if (standing == BAD) {
            json_set(check, "others", json_real(search->usual));
            strlist_add(&fabric->acceptance->suspects, name_of(fabric, i));
        }
    }
    for (const struct pair *pair = search->pairs; pair < search->pairs + search->pair_count; pair++)
        json_push(fabric->acceptance->pairs,
                  json_pack("{s:I, s:[s, s], s:o?, s:b}", "round", (json_int_t)pair->round, "nodes",
                            name_of(fabric, pair->nodes[0]), name_of(fabric, pair->nodes[1]),
                            "value", pair->figure > 0 ? json_real(pair->figure) : NULL, "slow",
                            pair_is_slow(search, pair)));
}

/* Every node is good with its neighbour, so the cause is between switches. */
static int explain_whole(struct fabric *fabric, struct search *search, json_t *check,
                         struct error *err)
{
    if (search_across(search, err))
        return -1;
    struct strlist slow = {0};
    for (const struct pair *pair = search->pairs; pair < search->pairs + search->pair_count; pair++)
        if (pair_is_slow(search, pair) && search->standings[pair->nodes[0]] == GOOD &&
            search->standings[pair->nodes[1]] == GOOD)
            strlist_add(&slow, str_format("%s with %s", name_of(fabric, pair->nodes[0]),
                                          name_of(fabric, pair->nodes[1])));
    json_put(check, "message",
             str_format("%s. No single node is the cause; look at the switches%s%s",
                        json_text(check, "message"), slow.count ? " between " : "",
                        strlist_summary(slow, 5)));
    return 0;
}

/* Without the suspects, whose pace it would only repeat. */
static int test_whole(struct fabric *fabric, struct search *search, struct error *err)
{
    size_t *nodes = NEW_ARRAY(size_t, fabric->count), count = 0;
    struct strlist names = {0};
    for (size_t i = 0; i < fabric->count; i++)
        if (search->standings[i] == GOOD) {
            nodes[count++] = i;
            strlist_add(&names, name_of(fabric, i));
        }
    if (count < 2)
        return 0;
    struct pod_group group = group_of(fabric, nodes, count);
    acceptance_announce(fabric->acceptance->run, TEST,
                        str_format("measure %s together", str_count(count, "node")));
    if (pod_groups_run(fabric->acceptance->run, &group, 1, ROUND_LIMIT, err))
        return -1;
    const char *note;
    double figure = figure_of(fabric, &group, &note);
    if (!note && figure < LEAST * search->usual)
        note = str_format("%s GB/s, and pairs have %s", figure_text(figure),
                          figure_text(search->usual));
    json_t *check = check_add(fabric->checks, names.items[0], WHOLE, hostlist_fold(names),
                              group.end == GROUP_DISPLACED ? UNTESTED
                              : note                       ? FAILED
                                                           : PASSED,
                              note);
    if (figure > 0)
        check_set_figure(check, figure, "GB/s",
                         str_format("%s, %s", str_count(count, "node"), fabric->hardware));
    if (figure > 0 && fabric->known > 0)
        json_set(check, "known", json_real(fabric->known));
    return note && group.end != GROUP_DISPLACED ? explain_whole(fabric, search, check, err) : 0;
}

static int test_fabric(struct fabric *fabric, struct error *err)
{
    if (fabric->count > 1 && prepare(fabric, err))
        return -1;
    if (fabric->count == 1)
        check_add(fabric->checks, name_of(fabric, 0), TEST, NULL, UNTESTED,
                  str_format("no other node that could be tested has %s", fabric->hardware));
    if (fabric->count < 2)
        return 0;
    struct search search = {.count = fabric->count, .measure = measure_pairs, .context = fabric};
    if (search_run(&search, err) || test_whole(fabric, &search, err))
        return -1;
    report_nodes(fabric, &search);
    return 0;
}

/* NCCL gives each GPU one port, so further ones add nothing. */
static double port_bandwidth(const json_t *ports, size_t gpus)
{
    long fastest = 0;
    size_t count = 0;
    JSON_EACH(port, ports)
        fastest =
            MAX(fastest, json_is_true(json_at(port, "is_hardware")) ? json_long(port, "gbits") : 0);
    JSON_EACH(port, ports)
        count += json_long(port, "gbits") == fastest;
    return (double)MIN(count, gpus) * (double)fastest / 8;
}

static const char *obstacle_to_rdma(const struct run_host *run_host)
{
    if (node_uses_dra(run_host->node.node))
        return "a pod gets no RDMA devices on a node with DRA";
    return idle_gpus(run_host) < (long)run_host->facts->pci_gpu_count
               ? "it needs all GPUs whole and idle"
               : NULL;
}

static void add_node(struct fabric **fabrics, size_t *count, struct fabric empty,
                     struct run_host *run_host)
{
    struct step_context ctx = host_context(empty.acceptance->run, run_host);
    const json_t *ports = active_ports(&ctx);
    /* One whose ports are all down is not for that reason a node without RDMA. */
    bool has_rdma = uses_rdma(&ctx) ||
                    (ctx.host->rdma != RDMA_OFF && api_annotation(ctx.node.node, RDMA_PORTS));
    if (has_rdma && !json_array_size(ports)) {
        check_add(empty.checks, ctx.host->name, TEST, NULL, FAILED,
                  "no RDMA port is active, so NCCL would fall back to TCP");
        strlist_add(&empty.acceptance->suspects, ctx.host->name);
        return;
    }
    if (has_rdma && obstacle_to_rdma(run_host)) {
        check_add(empty.checks, ctx.host->name, TEST, NULL, UNTESTED, obstacle_to_rdma(run_host));
        return;
    }
    empty.hardware =
        !has_rdma ? TCP
                  : str_format("%zu x %s with %s", ctx.facts->pci_gpu_count, gpu_model(run_host),
                               json_find(ports, "layer", INFINIBAND) ? INFINIBAND : "RoCE");
    size_t at = 0;
    while (at < *count && !str_equal((*fabrics)[at].hardware, empty.hardware))
        at++;
    if (at == *count)
        APPEND(*fabrics, *count) = empty;
    struct fabric *fabric = &(*fabrics)[at];
    APPEND(fabric->nodes, fabric->count) = run_host;
    fabric->known = MAX(fabric->known, port_bandwidth(ports, ctx.facts->pci_gpu_count));
}

int acceptance_fabric(struct acceptance *acceptance, struct error *err)
{
    json_t *checks = json_array();
    struct fabric *fabrics = NULL;
    size_t count = 0;
    EACH_HOST(run_host, acceptance->run)
        if (node_is_testable(acceptance->run, run_host, checks, TEST))
            add_node(&fabrics, &count, (struct fabric){acceptance, .checks = checks}, run_host);
    for (size_t i = 0; i < count; i++)
        if (test_fabric(&fabrics[i], err))
            return -1;
    return acceptance_conclude(acceptance, checks, LEAST, err);
}
