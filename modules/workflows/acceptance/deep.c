/* `verify --deep`: each idle GPU, the links between them, and the node's RDMA ports. */
#include "base/defaults.h"
#include "components/rdma/rdma.h"
#include "engine/exec.h"
#include "workflows/acceptance/acceptance.h"
#include "workflows/acceptance/outputs.h"

#define LEAST 0.85
/* With the time to pull images of many gigabytes. */
#define LIMIT MINUTES(45)
#define ALL_REDUCE "all-reduce"
#define LOOPBACK "rdma-loopback"

/* Bus bandwidths of eight GPUs in GB/s: the least that Azure's node health checks accept, and for
 * the B200 what stas00/ml-engineering measured. */
static const struct {
    const char *model;
    double bandwidth;
} known_systems[] = {
    {"V100-SXM", 110}, {"A100-SXM", 228}, {"H100 80GB HBM3", 460}, {"H200", 431}, {"B200", 838},
};

static double known_bandwidth(const char *model, long gpus)
{
    for (size_t i = 0; gpus == 8 && !str_contains(model, "NVL") && i < LENGTH(known_systems); i++)
        if (str_contains(model, known_systems[i].model))
            return known_systems[i].bandwidth;
    return 0;
}

struct node {
    struct run_host *run_host;
    const char *name;
    long gpus;
};

/* The same GPU is slower in another machine, behind another PCIe generation. */
static const char *hardware_of(const struct node *node, const char *part)
{
    struct strlist model = facts_found(node->run_host->facts, "machine-model");
    return model.count && *model.items[0] ? str_format("%s in %s", part, model.items[0]) : part;
}

/* The script first prints "gpu INDEX, UUID" for each, in DCGM's order. */
static struct strlist uuids_in(const char *log)
{
    struct strlist lines = str_lines(log), uuids = {0};
    STRLIST_EACH(line, lines)
        if (str_starts(line, "gpu ") && strstr(line, "GPU-"))
            strlist_add(&uuids, strstr(line, "GPU-"));
    return uuids;
}

static const struct gpu *gpu_with(const struct node *node, const char *uuid)
{
    const struct driver_facts *driver = &node->run_host->facts->driver;
    for (size_t i = 0; i < driver->gpu_count; i++)
        if (str_equal(driver->gpus[i].uuid, uuid))
            return &driver->gpus[i];
    return NULL;
}

/* By the host's own index, and not by the one within the pod. */
static const char *title_of(const struct node *node, const char *uuid)
{
    const struct gpu *gpu = gpu_with(node, uuid);
    return gpu ? str_format("GPU %td (%s)", gpu - node->run_host->facts->driver.gpus, uuid) : uuid;
}

static bool report_trouble(json_t *checks, const struct node *node, const char *test,
                           const struct pod_group *group, const char *problem)
{
    if (group->end == GROUP_SUCCEEDED && !problem)
        return false;
    check_add(checks, node->name, test, NULL, group->end == GROUP_DISPLACED ? UNTESTED : FAILED,
              group->end == GROUP_SUCCEEDED ? problem : group_trouble(group));
    return true;
}

static void add_dcgm_result(json_t *checks, const struct node *node, const json_t *result,
                            const char *uuid)
{
    const char *status = json_text(result, "status"), *subject = uuid ? title_of(node, uuid) : NULL;
    const struct gpu *gpu = gpu_with(node, uuid);
    bool is_skipped = str_equal(status, "Skip"),
         has_passed = str_equal(status, "Pass") || str_equal(status, "Warn");
    check_add(checks, node->name, str_format("dcgm-%s", json_text(result, "test")), subject,
              is_skipped   ? UNTESTED
              : has_passed ? PASSED
                           : FAILED,
              str_or(json_text(result, "message"), is_skipped
                                                       ? "DCGM does not run this test on such a GPU"
                                                   : has_passed ? NULL
                                                                : "DCGM gave no reason"));
    struct strlist names = json_keys(has_passed ? json_at(result, "figures") : NULL);
    STRLIST_EACH(name, names)
        check_set_figure(check_add(checks, node->name, name, subject, PASSED, NULL),
                         json_number_value(json_object_get(json_at(result, "figures"), name)),
                         str_equal(name, COMPUTE) ? "GFLOPS" : "GB/s",
                         hardware_of(node, gpu ? gpu->name : gpu_model(node->run_host)));
}

static void read_dcgm(json_t *checks, const struct node *node, const struct pod_group *group)
{
    const char *problem = NULL;
    const json_t *results = dcgm_parse(group->log, &problem);
    struct strlist uuids = uuids_in(group->log), reported = {0};
    if (report_trouble(checks, node, "dcgm", group,
                       results ? NULL
                               : str_or(problem, str_format("DCGM gave no results: %s",
                                                            str_last_lines(group->log, 3)))))
        return;
    JSON_EACH(result, results) {
        size_t index = (size_t)json_long(result, "gpu");
        const char *uuid = json_is_integer(json_at(result, "gpu")) && index < uuids.count
                               ? uuids.items[index]
                               : NULL;
        strlist_add_once(&reported, uuid);
        add_dcgm_result(checks, node, result, uuid);
    }
    const struct driver_facts *driver = &node->run_host->facts->driver;
    for (const struct gpu *gpu = driver->gpus; gpu < driver->gpus + driver->gpu_count; gpu++)
        if (!strlist_has(reported, gpu->uuid))
            check_add(checks, node->name, "dcgm", title_of(node, gpu->uuid), UNTESTED,
                      strlist_has(uuids, gpu->uuid)
                          ? "DCGM did not report on it"
                          : "a pod has it, or the node does not offer it");
}

static void read_nccl(json_t *checks, const struct node *node, const struct pod_group *group)
{
    struct all_reduce result = nccl_tests_parse(group->log);
    struct pod_group seen = *group;
    seen.end = result.is_wrong ? GROUP_SUCCEEDED : seen.end;
    if (report_trouble(checks, node, ALL_REDUCE, &seen,
                       result.is_wrong        ? "some sums were wrong"
                       : result.bandwidth > 0 ? NULL
                                              : "nccl-tests gave no figure"))
        return;
    const char *model = gpu_model(node->run_host);
    /* Which GPUs are idle decides which links they use, so only a whole node is compared. */
    bool is_whole = node->gpus == (long)node->run_host->facts->pci_gpu_count;
    json_t *check = check_add(
        checks, node->name, ALL_REDUCE, NULL, PASSED,
        is_whole ? NULL
                 : str_format("%s GB/s among %ld idle GPUs, which is compared with nothing",
                              figure_text(result.bandwidth), node->gpus));
    if (is_whole)
        check_set_figure(check, result.bandwidth, "GB/s",
                         hardware_of(node, str_format("%ld x %s", node->gpus, model)));
    if (is_whole && known_bandwidth(model, node->gpus) > 0)
        json_set(check, "known", json_real(known_bandwidth(model, node->gpus)));
}

static json_t *dcgm_pod(const struct run *run, const struct node *node)
{
    json_t *pod = acceptance_pod(run, node->run_host, DCGM_IMAGE, "acceptance/dcgm.sh",
                                 json_pack("{s:I}", "gpus", (json_int_t)node->gpus), node->gpus);
    /* As NVIDIA runs that image. Kubernetes refuses it beside allowPrivilegeEscalation: false. */
    json_set(first_container(json_at(pod, "spec")), "securityContext",
             json_pack("{s:{s:[s]}}", "capabilities", "add", "SYS_ADMIN"));
    return pod;
}

/* It needs room for three buffers. The known figures are for 8 GiB. */
static json_t *nccl_pod(const struct run *run, const struct node *node)
{
    const struct driver_facts *driver = &node->run_host->facts->driver;
    long mib = 8192;
    while (mib > 256 && mib * 4 > (driver->gpu_count ? driver->gpus[0].memory_mib : 0))
        mib /= 2;
    return node->gpus < 2 ? NULL
                          : acceptance_pod(run, node->run_host, PYTORCH_IMAGE, "acceptance/nccl.sh",
                                           json_pack("{s:I, s:s}", "gpus", (json_int_t)node->gpus,
                                                     "size", str_format("%ldM", mib)),
                                           node->gpus);
}

struct tool {
    const char *summary;
    json_t *(*pod)(const struct run *run, const struct node *node);
    void (*read)(json_t *checks, const struct node *node, const struct pod_group *group);
};

static int run_tool(struct run *run, json_t *checks, const struct node *nodes, size_t count,
                    struct tool tool, struct error *err)
{
    struct pod_group *groups = NEW_ARRAY(struct pod_group, count);
    size_t *owners = NEW_ARRAY(size_t, count), used = 0;
    for (size_t i = 0; i < count; i++) {
        json_t *pod = nodes[i].gpus ? tool.pod(run, &nodes[i]) : NULL;
        if (!pod)
            continue;
        owners[used] = i;
        groups[used++].pods = json_pack("[o]", pod);
    }
    if (used)
        acceptance_announce(run, "deep",
                            str_format("%s on %s", tool.summary, str_count(used, "node")));
    if (pod_groups_run(run, groups, used, LIMIT, err))
        return -1;
    for (size_t i = 0; i < used; i++)
        tool.read(checks, &nodes[owners[i]], &groups[i]);
    return 0;
}

/* The script's output has a part for each port, from "port DEVICE NUMBER" on. */
static void read_loopback(json_t *checks, const struct node *node, const json_t *port,
                          const struct exec_result *result)
{
    const char *start =
        result->error ? NULL
                      : strstr(result->out, str_format("port %s %ld\n", json_text(port, "device"),
                                                       json_long(port, "port")));
    const char *end = start ? strstr(start, "\nport ") : NULL;
    const char *log = end ? str_copy_bytes(start, (size_t)(end - start)) : str_or(start, "");
    double gbits = ib_write_bw_parse(log);
    json_t *check = check_add(checks, node->name, LOOPBACK, port_title(port),
                              gbits > 0 ? PASSED
                              : start   ? FAILED
                                        : UNTESTED,
                              gbits > 0       ? NULL
                              : result->error ? result->error->message
                              : start         ? str_trim(str_last_lines(log, 3))
                                              : "the host has no ib_write_bw");
    if (gbits > 0)
        check_set_figure(check, gbits, "Gb/s",
                         hardware_of(node, str_or(json_text(port, "model"), "soft-RoCE")));
    if (gbits > 0 && json_is_true(json_at(port, "is_hardware")))
        json_set(check, "known", json_real(0.9 * (double)json_long(port, "gbits")));
}

static void test_ports(struct run *run, json_t *checks, const struct node *nodes, size_t count)
{
    struct exec_result *results = NEW_ARRAY(struct exec_result, count);
    size_t *owners = NEW_ARRAY(size_t, count), used = 0;
    for (size_t i = 0; i < count; i++) {
        struct step_context ctx = host_context(run, nodes[i].run_host);
        /* A job may have come during the other tests. */
        if (!json_array_size(active_ports(&ctx)) ||
            !node_is_testable(run, nodes[i].run_host, checks, LOOPBACK))
            continue;
        if (node_gpus_in_use(&nodes[i].run_host->node)) {
            check_add(checks, nodes[i].name, LOOPBACK, NULL, UNTESTED,
                      "it would slow the node's jobs");
        } else {
            owners[used] = i;
            results[used++].host = nodes[i].run_host->login;
        }
    }
    if (!used)
        return;
    acceptance_announce(run, "deep",
                        str_format("run ib_write_bw on the ports of %s", str_count(used, "node")));
    exec_on_hosts(
        results, used,
        &(struct exec_options){.script = template_text("acceptance/loopback.sh"),
                               .as_root = true,
                               .parallel = run->options.parallel,
                               .total_limit = EXEC_TOTAL_LIMIT,
                               .deadline = MIN(run->options.deadline, clock_now() + MINUTES(30)),
                               .credentials = run->options.credentials});
    for (size_t i = 0; i < used; i++) {
        struct step_context ctx = host_context(run, nodes[owners[i]].run_host);
        const json_t *ports = active_ports(&ctx);
        JSON_EACH(port, ports)
            read_loopback(checks, &nodes[owners[i]], port, &results[i]);
    }
}

int acceptance_deep(struct acceptance *acceptance, struct error *err)
{
    struct run *run = acceptance->run;
    json_t *checks = json_array();
    struct node *nodes = NULL;
    size_t count = 0;
    EACH_HOST(run_host, run) {
        if (!node_is_testable(run, run_host, checks, "dcgm"))
            continue;
        struct node node = {run_host, run_host->host->name, idle_gpus(run_host)};
        if (!node.gpus)
            check_add(checks, node.name, "dcgm", NULL, UNTESTED,
                      node_label(run_host->node.node, SHARING_MARK)
                          ? "the node shares its GPUs, so no pod gets a whole one"
                          : "every GPU is in use");
        if (node.gpus < (long)run_host->facts->pci_gpu_count && run_host->facts->pci_gpu_count > 1)
            check_add(checks, node.name, ALL_REDUCE, NULL, UNTESTED,
                      "not all GPUs are idle, so some links were left out");
        APPEND(nodes, count) = node;
    }
    if (run_tool(run, checks, nodes, count,
                 (struct tool){"run DCGM's diagnostics", dcgm_pod, read_dcgm}, err) ||
        run_tool(run, checks, nodes, count, (struct tool){"run nccl-tests", nccl_pod, read_nccl},
                 err))
        return -1;
    test_ports(run, checks, nodes, count);
    return acceptance_conclude(acceptance, checks, LEAST, err);
}
