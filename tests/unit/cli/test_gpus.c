#include "tests/unit/components/context.h"

#include "cli/render/render.h"
#include "diagnosis/gpu_use.h"

#define CHECKPOINT "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
#define MEMORY(amount) GPUSHARE_RESOURCE ": '" #amount "'"
#define ON_GPU(index) "ALIYUN_COM_GPU_MEM_IDX: '" #index "'"
#define TWO_GPUS "found gpu-list GPU 0: T4 (UUID: GPU-a)\nfound gpu-list GPU 1: T4 (UUID: GPU-b)\n"

static struct gpu_use use;

static void add_node(const char *name, const char *labels, const char *allocatable)
{
    gpu_use_add_node(&use, tree_of(str_format(
                               "metadata: {name: %s, labels: {%s}}\nstatus:\n  allocatable: {%s}\n"
                               "  addresses: [{type: InternalIP, address: 192.0.2.21}]\n"
                               "  conditions: [{type: Ready, status: 'True'}]\n",
                               name, labels, allocatable)));
}

static void add_pod(const char *name, const char *node, const char *limits, const char *annotations)
{
    gpu_use_add_pod(
        &use, tree_of(str_format("metadata: {name: %s, uid: %s, namespace: ml, annotations: {%s}}\n"
                                 "spec: {nodeName: %s, containers: [{resources: {limits: {%s}}}]}\n"
                                 "status: {conditions: [{type: PodScheduled, message: full}]}\n",
                                 name, name, annotations, node, limits)));
}

static void locate(const char *node, const char *list, const char *data)
{
    const char *checkpoint = json_compact(json_pack("{s:o}", "Data", tree_of(data)));
    gpu_use_locate(&use, node, facts_of(with_file(list, CHECKPOINT, checkpoint)));
}

static void begin_with_gpushare(void)
{
    use = gpu_use_new();
    add_node("cpu", "", "cpu: '4'");
    add_node("g1", "", MEMORY(30) ", aliyun.com/gpu-count: '2', nvidia.com/gpu: '0'");
    add_pod("a", "g1", MEMORY(3), ON_GPU(0));
    add_pod("b", "g1", MEMORY(6), ON_GPU(0));
}

static json_t *first_resource(void)
{
    json_t *node = json_array_get(json_at(gpu_use_report(&use), "nodes"), 0);
    return json_array_get(json_at(node, "resources"), 0);
}

TEST(every_mode_is_in_one_table)
{
    begin_with_gpushare();
    add_node("g2", "gkube/sharing: time-slicing", "nvidia.com/gpu: '4'");
    add_node("g3", "", "nvidia.com/gpu: '2'");
    add_pod("c", "g2", "nvidia.com/gpu: '1'", "");
    add_pod("d", "g3", "nvidia.com/gpu: '2'", "");
    add_pod("e", "~", MEMORY(16), "");
    locate("g2", TWO_GPUS,
           "RegisteredDevices: {nvidia.com/gpu: ['GPU-b::0', 'GPU-a::0', 'GPU-a::1', 'GPU-b::1']}\n"
           "PodDeviceEntries:\n"
           "- {PodUID: c, ResourceName: nvidia.com/gpu, DeviceIDs: {'-1': ['GPU-b::1']}}\n"
           "- {PodUID: gone, ResourceName: nvidia.com/gpu, DeviceIDs: {'-1': ['GPU-a::0']}}\n");
    assert_string_equal(
        gpus_text(gpu_use_report(&use), true),
        "NODE   SHARING       RESOURCE            GPU  USE                 ALLOCATED\n"
        "g1     gpushare      aliyun.com/gpu-mem  0    [#########.......]  9/15 GiB\n"
        "                                                                    ml/a: 3 GiB\n"
        "                                                                    ml/b: 6 GiB\n"
        "                                         1    [................]  0/15 GiB\n"
        "g2     time-slicing  nvidia.com/gpu      0    [................]  0/2\n"
        "                                         1    [########........]  1/2\n"
        "                                                                    ml/c: 1\n"
        "g3     none          nvidia.com/gpu      all  [################]  2/2\n"
        "                                                                    ml/d: 2\n"
        "Total                aliyun.com/gpu-mem       [####............]  9/30 GiB\n"
        "Total                nvidia.com/gpu           [########........]  3/6\n"
        "\nPENDING  REQUESTS               REASON\nml/e     16 aliyun.com/gpu-mem  full\n");
    assert_contains(gpus_text(gpu_use_report(&use), false), "3/6\n\nPending: 1 pod;");
}

TEST(mig_devices_count_against_their_gpu)
{
    use = gpu_use_new();
    add_node("g1", "", "nvidia.com/mig-1g.5gb: '2'");
    add_pod("a", "g1", "nvidia.com/mig-1g.5gb: '1'", "");
    locate("g1",
           TWO_GPUS "found gpu-list   MIG 1g.5gb Device 0: (UUID: MIG-x)\n"
                    "found gpu-list   MIG 1g.5gb Device 1: (UUID: MIG-GPU-b/2/0)\n",
           "RegisteredDevices: {nvidia.com/mig-1g.5gb: [MIG-x, MIG-GPU-b/2/0]}\nPodDeviceEntries:\n"
           "- {PodUID: a, ResourceName: nvidia.com/mig-1g.5gb, DeviceIDs: [MIG-x]}\n"
           "- {PodUID: a, ResourceName: nvidia.com/mig-1g.5gb, DeviceIDs: [MIG-x]}\n");
    assert_tree(first_resource(), "{name: nvidia.com/mig-1g.5gb, unit: ~, allocated: 1, total: 2,"
                                  " gpus: [{index: 1, allocated: 1, total: 2}],"
                                  " pods: [{namespace: ml, name: a, uid: a, allocated: 1,"
                                  " gpus: [{index: 1, allocated: 1}]}]}");
    assert_contains(gpus_text(gpu_use_report(&use), false), "g1     mig ");
}

TEST(init_containers_count_as_the_scheduler_counts_them)
{
    use = gpu_use_new();
    add_node("g1", "", "nvidia.com/gpu: '8'");
    gpu_use_add_pod(
        &use, tree_of("metadata: {name: a}\nspec:\n  nodeName: g1\n  initContainers:\n"
                      "  - {restartPolicy: Always, resources: {limits: {nvidia.com/gpu: '1'}}}\n"
                      "  - {resources: {limits: {nvidia.com/gpu: '4'}}}\n"
                      "  containers: [{resources: {limits: {nvidia.com/gpu: '2'}}}]\n"));
    assert_int_equal(json_long(first_resource(), "allocated"), 5);
}

TEST(mebibytes_come_with_suffixes)
{
    use = gpu_use_new();
    add_node("g1", "", MEMORY(15k) ", aliyun.com/gpu-count: '1'");
    add_pod("a", "g1", MEMORY(2Ki), ON_GPU(0));
    assert_contains(gpus_text(gpu_use_report(&use), false), "2048/15000 MiB");
}

TEST(a_node_whose_plugin_is_down_still_shows)
{
    use = gpu_use_new();
    assert_string_equal(gpus_text(gpu_use_report(&use), true), "No GPUs are allocatable.\n");
    add_node("g1", "nvidia.com/gpu.present: 'true'", "");
    assert_contains(gpus_text(gpu_use_report(&use), true), "all  [................]  0/0\n");
}

TEST(inspect_prints_that_tools_summary)
{
    begin_with_gpushare();
    add_node("g2", "", MEMORY(15) ", aliyun.com/gpu-count: '1'");
    add_pod("lost", "g2", MEMORY(2), ON_GPU(7));
    assert_string_equal(
        inspect_text(gpu_use_report(&use), false),
        "NAME  IPADDRESS   GPU0(Allocated/Total)  GPU1(Allocated/Total)  PENDING(Allocated)  GPU "
        "Memory(GiB)\n"
        "g1    192.0.2.21  9/15                   0/15                                       9/30\n"
        "g2    192.0.2.21  0/15                   0/0                    2                   2/15\n"
        "--------------------------------------------------\n"
        "Allocated/Total GPU Memory In Cluster:\n11/45 (24%)\n");
}

TEST(inspect_prints_that_tools_details)
{
    begin_with_gpushare();
    add_pod("wide", "g1", MEMORY(4),
            "scheduler.framework.gpushare.allocation: '{\"0\": {\"0\": 1, \"1\": 2}, \"1\": "
            "{\"1\": 1}}'");
    add_pod("new", "g1", MEMORY(2), "scheduler.framework.gpushare.allocation: '['");
    assert_string_equal(
        inspect_text(gpu_use_report(&use), true),
        "\nNAME:       g1\nIPADDRESS:  192.0.2.21\n\n"
        "NAME         NAMESPACE  GPU0(Allocated)  GPU1(Allocated)  Pending(Allocated)\n"
        "a            ml         3                0                0\n"
        "b            ml         6                0                0\n"
        "wide         ml         1                3                0\n"
        "new          ml         0                0                2\n"
        "Allocated :  15 (50%)\nTotal :      30\n"
        "--------------------------------------------------\n"
        "\n\nAllocated/Total GPU Memory In Cluster:  15/30 (50%)\n");
}

static const char *first_model(void)
{
    return json_text(json_array_get(json_at(gpu_use_report(&use), "nodes"), 0), "model");
}

TEST(a_model_is_spelled_as_by_nvidia_smi)
{
    const char *const labels[][2] = {{"Tesla-T4", "Tesla T4"},
                                     {"NVIDIA-H100-80GB-HBM3-SHARED", "NVIDIA H100 80GB HBM3"},
                                     {"NVIDIA-A100-SXM4-80GB-MIG-1g.10gb", "NVIDIA A100-SXM4-80GB"},
                                     {"Tesla-V100-PCIE-16GB", "Tesla V100-PCIE-16GB"}};
    for (size_t i = 0; i < LENGTH(labels); i++) {
        use = gpu_use_new();
        add_node("g1", str_format("nvidia.com/gpu.product: %s", labels[i][0]),
                 "nvidia.com/gpu: '1'");
        assert_string_equal(first_model(), labels[i][1]);
    }
    gpu_use_locate(&use, "g1", facts_of("smi GPU-a, 143771, NVIDIA H20-3e\n"));
    assert_string_equal(first_model(), "NVIDIA H20-3e");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mode_is_in_one_table),
        cmocka_unit_test(mig_devices_count_against_their_gpu),
        cmocka_unit_test(init_containers_count_as_the_scheduler_counts_them),
        cmocka_unit_test(mebibytes_come_with_suffixes),
        cmocka_unit_test(a_node_whose_plugin_is_down_still_shows),
        cmocka_unit_test(inspect_prints_that_tools_summary),
        cmocka_unit_test(inspect_prints_that_tools_details),
        cmocka_unit_test(a_model_is_spelled_as_by_nvidia_smi),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
