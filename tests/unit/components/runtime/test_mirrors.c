/* Mirrors, from the inventory to what hosts fetch. */
#include "tests/unit/components/context.h"

#include "base/defaults.h"
#include "components/gpu/plugin/plugin.h"
#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/kubernetes/node/node.h"
#include "components/network/network.h"
#include "components/runtime/runtime.h"
#include "inventory/mirrors.h"

TEST(keys_never_come_over_plain_http)
{
    const struct cluster *cluster =
        cluster_of("mirrors: {docker: 'http://m.test/d/', cuda: 'https://m.test:8443/c'}\n");
    assert_string_equal(mirror_url(cluster, SOURCE_DOCKER), "http://m.test/d");
    assert_string_equal(mirror_trusted_url(cluster, SOURCE_DOCKER), DOCKER_REPOSITORY);
    assert_string_equal(mirror_trusted_url(cluster, SOURCE_CUDA), "https://m.test:8443/c");
    assert_string_equal(mirror_url(cluster, SOURCE_EPEL), EPEL_REPOSITORY);
}

TEST(the_longest_whole_prefix_renames_an_image)
{
    const struct cluster *cluster =
        cluster_of("mirrors: {images: {a.io: m.test/a, a.io/b/c: m.test/c}}\n");
    assert_string_equal(mirror_image(cluster, "a.io"), "m.test/a");
    assert_string_equal(mirror_image(cluster, "a.io/b/c:1"), "m.test/c:1");
    assert_string_equal(mirror_image(cluster, "a.io/b/cd:1"), "m.test/a/b/cd:1");
    assert_string_equal(mirror_image(cluster, "a.io:5000/b"), "a.io:5000/b");
    assert_string_equal(mirror_image(cluster, "a.io.test/b"), "a.io.test/b");
}

#define IMAGE_MIRRORS \
    "mirrors: {images: {registry.k8s.io: m.test/k8s, ghcr.io: m.test/gh, nvcr.io: m.test/nv}}\n"

/* Everything that the plan would run or send. */
static const char *contents(const struct plan *plan)
{
    struct strbuf all = {0};
    for (size_t i = 0; i < plan->count; i++)
        strbuf_addf(&all, "%s%s\n", str_or(plan->actions[i].script, ""),
                    plan->actions[i].object ? json_compact(plan->actions[i].object) : "");
    return strbuf_text(&all);
}

TEST(a_download_over_http_takes_its_checksum_from_upstream)
{
    struct plan *plan = plan_of(
        &step_binaries, worker_context("kubernetes: {version: 1.30.14}\nmirrors: {kubernetes: "
                                       "'http://m.test/k', crictl: 'https://m.test/c', "
                                       "cni_plugins: 'https://m.test/n'}\n",
                                       ""));
    const struct action *kubelet = action_with(plan, "kubelet");
    assert_string_equal(script_variable(kubelet, "url"),
                        "http://m.test/k/v1.30.14/bin/linux/amd64/kubelet");
    assert_string_equal(script_variable(kubelet, "checksum_url"),
                        "https://dl.k8s.io/release/v1.30.14/bin/linux/amd64/kubelet.sha256");
    assert_string_equal(script_variable(action_with(plan, "crictl"), "checksum_url"),
                        "https://m.test/c/v1.30.1/crictl-v1.30.1-linux-amd64.tar.gz.sha256");
    assert_contains(script_variable(action_with(plan, "CNI"), "url"), "https://m.test/n/v");
}

TEST(no_step_names_an_image_that_has_a_mirror)
{
    const struct step *const steps[] = {&step_images,  &step_control_plane, &step_containerd,
                                        &step_network, &step_plugin,        &step_dns};
    for (size_t i = 0; i < LENGTH(steps); i++) {
        struct step_context *ctx =
            master_context(IMAGE_MIRRORS, T4_CARD "program containerd 1.7.24\n");
        struct plan *plan = plan_of(steps[i], ctx);
        const char *text = str_format("%s%s", contents(plan), str_or(plan->actions->file.text, ""));
        assert_contains(text, "m.test/");
        for (const char *const *name = LIST_OF("registry.k8s.io", "ghcr.io", "nvcr.io"); *name;
             name++)
            assert_lacks(text, *name);
    }
    assert_contains(contents(plan_of(&step_images, worker_context(IMAGE_MIRRORS, ""))),
                    "m.test/k8s/kube-proxy:v");
}

TEST(coredns_can_live_in_a_flat_repository)
{
    assert_string_equal(mirror_dns_repository(cluster_of(IMAGE_MIRRORS)), "m.test/k8s/coredns");
    assert_string_equal(mirror_dns_repository(cluster_of(
                            "mirrors: {images: {registry.k8s.io/coredns: m.test/flat}}\n")),
                        "m.test/flat");
}

TEST(the_preset_gives_way_to_the_inventorys_own_entries)
{
    const struct cluster *china = cluster_of("mirrors: china\n");
    assert_string_equal(mirror_url(china, SOURCE_KUBERNETES),
                        "https://files.m.daocloud.io/dl.k8s.io/release");
    assert_string_equal(mirror_url(china, SOURCE_DOCKER),
                        "https://mirrors.ustc.edu.cn/docker-ce/linux");
    assert_string_equal(mirror_url(china, SOURCE_CUDA), CUDA_REPOSITORY);
    assert_string_equal(mirror_image(china, "nvcr.io/nvidia/x:1"),
                        "m.daocloud.io/nvcr.io/nvidia/x:1");

    const struct cluster *mixed = cluster_of(
        "mirrors: {epel: 'https://m.test/e', preset: china, images: {nvcr.io: m.test}}\n");
    assert_string_equal(mirror_url(mixed, SOURCE_EPEL), "https://m.test/e");
    assert_string_equal(mirror_image(mixed, "nvcr.io/x"), "m.test/x");
    assert_string_equal(mirror_image(mixed, "ghcr.io/x"), "m.daocloud.io/ghcr.io/x");
}

TEST(mirrors_that_cannot_work_are_refused)
{
    static const char *const cases[][2] = {
        {"chnia", "did you mean \"china\"?"},
        {"{runfiles: 'http://m.test'}", "must be an https URL"},
        {"{docker: 'm.test/d'}", "must be an http or https URL"},
        {"{docker: 'https://m.test/a b'}", "must be an http or https URL"},
        {"{images: {nvidia: m.test}}", "is not the prefix of a full image name"},
        {"{images: {nvcr.io: 'https://m.test'}}", "without a scheme"},
        {"{images: {registry.k8s.io/etcd: m.test/etcd}}", "a mirror for all of registry.k8s.io"},
        {"{images: {nvcr.io/nvidia/k8s-device-plugin: m.test/p}}", "end in /k8s-device-plugin"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_contains(inventory_refusal(str_format("mirrors: %s\n", cases[i][0])), cases[i][1]);
    assert_lacks(inventory_refusal("mirrors: {docker: 'https://u:hunter2@m.test'}\n"), "hunter2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_never_come_over_plain_http),
        cmocka_unit_test(the_longest_whole_prefix_renames_an_image),
        cmocka_unit_test(a_download_over_http_takes_its_checksum_from_upstream),
        cmocka_unit_test(no_step_names_an_image_that_has_a_mirror),
        cmocka_unit_test(coredns_can_live_in_a_flat_repository),
        cmocka_unit_test(the_preset_gives_way_to_the_inventorys_own_entries),
        cmocka_unit_test(mirrors_that_cannot_work_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
