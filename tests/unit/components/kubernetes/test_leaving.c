/* Nodes that leave the cluster, and that come back. */
#include "tests/unit/components/context.h"

#include "components/kubernetes/control_plane/control_plane.h"
#include "components/kubernetes/membership/membership.h"
#include "components/os/packages/packages.h"

static struct step_context *purged_host(const char *installed_by_gkube)
{
    static const struct step_options purge = {.purge = true};
    struct strbuf packages = {0};
    for (const char *const *name = LIST_OF("nvidia-kernel-open-dkms", "nvidia-container-toolkit",
                                           "containerd.io", "libnvme1");
         *name; name++)
        strbuf_addf(&packages, INSTALLED("%s", "1"), *name);
    strbuf_add(&packages, "path " NOUVEAU_BLACKLIST "\n");
    strbuf_add(&packages, "path /etc/dnf/modules.d/nvidia-driver.module\n");
    struct step_context *ctx =
        worker_context("", with_file(packages.data, STATE_DIR "/installed", installed_by_gkube));
    ctx->options = &purge;
    return ctx;
}

TEST(purge_keeps_a_driver_that_gkube_found)
{
    struct plan *plan =
        plan_of(&step_purge, purged_host("containerd.io\nlibnvme1\nnvidia-gone\nnvidia-container-"
                                         "toolkit\nnvidia-container-toolkit\n"));
    assert_string_equal(summaries(plan), "remove nvidia-container-toolkit");
}

TEST(purge_removes_gkubes_driver_with_its_settings)
{
    struct plan *plan = plan_of(&step_purge, purged_host("nvidia-kernel-open-dkms\n"));
    assert_string_equal(summaries(plan), "unload the driver; remove nvidia-kernel-open-dkms; "
                                         "remove /etc/dnf/modules.d/nvidia-driver.module; "
                                         "remove " NOUVEAU_BLACKLIST "; rebuild the initramfs");
    assert_int_equal(plan_effects(plan), EFFECT_DISRUPT);
}

TEST(nothing_is_purged_without_the_flag)
{
    struct step_context *ctx = purged_host("nvidia-kernel-open-dkms\n");
    assert_true(step_purge.applies(ctx));
    ctx->options = NEW(struct step_options);
    assert_false(step_purge.applies(ctx));
}

/* The worker, after the cluster has recorded the removal of the host of `removed`. */
static struct step_context *after_removal_of(const struct step_context *removed)
{
    struct step_context *ctx = worker_context("", JOINED);
    const struct action *patch = plan_of(&step_drain, removed)->actions;
    context_add_object(ctx, patch->path, patch->object);
    ctx->node.node = json_object();
    return ctx;
}

TEST(a_removed_node_does_not_join)
{
    assert_contains(refusal_of(&step_join, after_removal_of(worker_context("", "")))->hint,
                    "`gkube add-node n1`");
    assert_plan(&step_join, after_removal_of(master_context("", "")), "");
}

TEST(only_add_node_readmits_and_only_its_own_host)
{
    struct step_context *ctx = after_removal_of(worker_context("", ""));
    assert_false(step_readmit.applies(ctx));
    ctx->purpose = TO_GROW;
    assert_true(step_readmit.applies(ctx));
    const struct action *patch = action_with(plan_of(&step_readmit, ctx), "clear the record");
    assert_string_equal(patch->path, CLUSTER_RECORD);
    assert_tree(patch->object, "data: {removed.n1: null}");
    assert_plan(&step_readmit, after_removal_of(master_context("", "")), "");
}

TEST(purge_uninstalls_gkubes_runfile)
{
    struct step_context *ctx = worker_context("", "path " STATE_DIR "/runfile\n");
    assert_plan(&step_purge, ctx, "unload and uninstall the driver; rebuild the initramfs");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(purge_keeps_a_driver_that_gkube_found),
        cmocka_unit_test(purge_removes_gkubes_driver_with_its_settings),
        cmocka_unit_test(nothing_is_purged_without_the_flag),
        cmocka_unit_test(a_removed_node_does_not_join),
        cmocka_unit_test(only_add_node_readmits_and_only_its_own_host),
        cmocka_unit_test(purge_uninstalls_gkubes_runfile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
