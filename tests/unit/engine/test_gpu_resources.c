/* Pods and nodes are counted as the scheduler counts them. */
#include "tests/unit/components/context.h"

#include "cluster/gpu_resources.h"

#define ASKS_FOR(count) "resources: {limits: {" GPU_RESOURCE ": '" count "'}}"
#define SIDECAR(count) "{restartPolicy: Always, " ASKS_FOR(count) "}"
#define CONTAINER(count) "{" ASKS_FOR(count) "}"

static long gpus_of(const char *init_containers, const char *containers)
{
    struct node_facts node = {0};
    node_facts_add_pod(&node, tree_of(str_format("spec: {initContainers: [%s], containers: [%s]}",
                                                 init_containers, containers)));
    assert_int_equal(amount_of(node_gpu_use(&node), GPU_RESOURCE), node_gpus_in_use(&node));
    return node_gpus_in_use(&node);
}

TEST(a_sidecar_keeps_its_gpus_and_an_init_container_does_not)
{
    assert_int_equal(gpus_of(CONTAINER("1"), CONTAINER("2")), 2);
    assert_int_equal(gpus_of(SIDECAR("1"), CONTAINER("2")), 3);
    assert_int_equal(gpus_of(SIDECAR("1") "," CONTAINER("4"), CONTAINER("2")), 5);
    assert_int_equal(gpus_of(CONTAINER("4") "," SIDECAR("1"), CONTAINER("2")), 4);
}

TEST(a_thousand_comes_with_a_suffix)
{
    assert_int_equal(gpus_of("", CONTAINER("1k")), 1000);
    assert_int_equal(
        node_allocatable_gpus(tree_of("status: {allocatable: {" GPU_RESOURCE ": 1k}}")), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sidecar_keeps_its_gpus_and_an_init_container_does_not),
        cmocka_unit_test(a_thousand_comes_with_a_suffix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
