/* `kubeadm upgrade` regenerates the scheduler's manifest from the ClusterConfiguration. */
#include "components/component.h"
#include "components/gpu/gpushare/gpushare.h"
#include "components/kubernetes/control_plane/kubeadm.h"

/* In the cluster's record: the user's value of a flag, for as long as gkube's replaces it. */
#define DISPLACED_KEY "scheduler.%s"

static void plan_record(struct plan *plan, const char *flag, const char *value)
{
    plan_patch(
        plan, str_format("%s kubeadm's own --%s", value ? "record" : "drop the record of", flag),
        CLUSTER_RECORD, json_pack("{s:{s:s?}}", "data", str_format(DISPLACED_KEY, flag), value));
}

int plan_kubeadm_flag(struct plan *plan, const char *flag, struct error *err)
{
    json_t *record = json_at(context_object(plan->ctx, CLUSTER_RECORD), "data");
    json_t *config = cluster_configuration(plan->ctx, err);
    if (!config)
        return -1;
    if (!json_object_size(config))
        return 0;

    json_t *before = json_deep_copy(json_object_at(config, "scheduler"));
    const char *restored = NULL;
    for (const char *const *name = LIST_OF(CONFIG_FLAG, POLICY_FLAG); *name; name++) {
        const char *value = kubeadm_flag(config, "scheduler", *name);
        const char *displaced = json_member(record, str_format(DISPLACED_KEY, *name));
        bool is_ours = str_equal(value, SCHEDULER_CONFIG), wanted = str_equal(*name, flag);
        if (wanted && !is_ours && !str_equal(value, displaced))
            plan_record(plan, *name, value);
        if (wanted != is_ours)
            kubeadm_set_flag(config, "scheduler", *name, wanted ? SCHEDULER_CONFIG : displaced);
        if (!wanted && displaced)
            restored = *name;
    }
    json_t *volume = json_pack("{s:s, s:s, s:s, s:s, s:b}", "hostPath", SCHEDULER_DIR, "mountPath",
                               SCHEDULER_DIR, "name", SCHEDULER_VOLUME, "pathType",
                               "DirectoryOrCreate", "readOnly", true);
    set_named_item(json_at(config, "scheduler"), "extraVolumes", SCHEDULER_VOLUME,
                   flag ? volume : NULL);

    if (!json_equal(before, json_at(config, "scheduler")))
        plan_cluster_configuration(plan,
                                   flag ? "make `kubeadm upgrade` keep the extender"
                                        : "remove the extender from kubeadm's configuration",
                                   config);
    if (restored)
        plan_record(plan, restored, NULL);
    return 0;
}
