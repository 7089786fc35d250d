#include "tests/unit/components/context.h"

#include "components/kubernetes/control_plane/kubeadm.h"
#include "components/os/system/system.h"
#include "host/mounts.h"

#define DROP_IN "/etc/systemd/system/kubelet.service.d/gkube-disks.conf"
#define ON_ROOT "found mount /var/lib/kubelet /var/lib/kubelet / ext4 rw\n"
#define ETCD_ON(point, options) \
    "found mount /var/lib/etcd " point "/etcd " point " xfs " options "\n"

TEST(a_service_waits_only_for_disks_of_its_own)
{
    assert_plan(&step_disks, worker_context("", ON_ROOT ETCD_ON("/fast", "rw")), "");
    struct plan *plan =
        plan_of(&step_disks, master_context("", JOINED ON_ROOT ETCD_ON("/100%", "rw")));
    assert_string_equal(summaries(plan), "create " DROP_IN "; reload systemd");
    assert_contains(text_written(plan, DROP_IN), "ExecStartPre=/bin/mountpoint /100%%\n");
    assert_contains(notes_of(plan), "not in /etc/fstab");
    assert_int_equal(plan_effects(plan), 0);
    plan = plan_of(&step_disks, master_context("", ON_ROOT ETCD_ON("/fast", "rw,listed")));
    assert_string_equal(notes_of(plan), "");
}

TEST(a_missing_disk_is_named_and_up_is_not_advised)
{
    struct error err = {0};
    assert_int_equal(check_missing_disks(facts_of(""), &err), 0);
    assert_int_equal(
        check_missing_disks(facts_of("found missing-disk /fast /fast/etcd " DROP_IN "\n"), &err),
        -1);
    assert_contains(err.message, "no disk is mounted at /fast");
    assert_contains(err.hint, DROP_IN);
    assert_lacks(err.hint, "gkube up");
}

TEST(kubeadm_accepts_a_new_disk_but_no_old_data)
{
    const char *disk = "path /var/lib/etcd/lost+found\n";
    assert_tree(kubeadm_waivers(master_context("", disk)), "[DirAvailable--var-lib-etcd]");
    assert_tree(kubeadm_waivers(master_context("", str_format(CONTROL_PLANE "%s", disk))), "[]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_service_waits_only_for_disks_of_its_own),
        cmocka_unit_test(a_missing_disk_is_named_and_up_is_not_advised),
        cmocka_unit_test(kubeadm_accepts_a_new_disk_but_no_old_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
