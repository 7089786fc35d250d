/*
 * The kubelet's unit and settings. kubeadm writes a node's configuration from a ConfigMap when it
 * joins; from then on gkube merges its settings into both.
 */
#include "steps/kubelet.h"

#include "format/template.h"
#include "host/resolver.h"
#include "steps/shared_file.h"

json_t *kubelet_settings(const struct scene *scene)
{
    const struct kubernetes_settings *wanted = &scene->cluster->kubernetes;
    json_t *settings = json_deep_copy(wanted->kubelet);
    if (!scene->target->adopted && !facts_adopted(scene->facts))
        json_put(settings, "cgroupDriver", "systemd");
    if (json_object_size(wanted->feature_gates))
        json_set(settings, "featureGates", json_deep_copy(wanted->feature_gates));
    set_cri_dockerd_gate(settings, scene);
    return settings;
}

/* An adopted cluster may have moved the kubelet's health port, or closed it. */
struct service_state kubelet_service(const struct scene *scene)
{
    const char *answers = "curl -fsS --noproxy '*' http://127.0.0.1:10248/healthz";
    const char *lasts = "pid=$(systemctl show -p MainPID kubelet); sleep 5; systemctl is-active "
                        "kubelet && [ \"$(systemctl show -p MainPID kubelet)\" = \"$pid\" ]";
    bool is_foreign = scene->target->adopted || facts_adopted(scene->facts);
    return (struct service_state){.name = "kubelet", .health = is_foreign ? lasts : answers};
}

static void plan_record(struct plan *plan)
{
    const char *text = json_pretty(kubelet_record(kubelet_settings(plan->scene)));
    plan_file(plan, (struct file_change){MERGED_RECORD, text, .mode = 0644});
}

#define KUBEADM_FLAGS "/var/lib/kubelet/kubeadm-flags.env"
#define FLAGS_BEGIN "KUBELET_KUBEADM_ARGS=\""

/* For a node that joined without its name among the flags. It matters from the next start on. */
static void plan_node_name(const struct scene *scene, struct plan *plan)
{
    const char *flags = facts_text(scene->facts, KUBEADM_FLAGS);
    if (str_starts(flags, FLAGS_BEGIN) && !str_contains(flags, "--hostname-override"))
        plan_file(plan,
                  (struct file_change){.path = KUBEADM_FLAGS,
                                       .text = str_format(FLAGS_BEGIN "--hostname-override=%s %s",
                                                          node_name(scene->host),
                                                          flags + strlen(FLAGS_BEGIN))});
}

static int decide_kubelet(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (check_gates(scene, err))
        return -1;
    if (facts_adopted(scene->facts))
        return plan_adopted_kubelet(plan, err);

    plan_file(plan, (struct file_change){KUBELET_UNIT, template_text("files/kubelet.service"),
                                         .mode = 0644, .pending = "kubelet", .is_unit = true});
    if (!facts_joined(scene->facts) || !facts_has_path(scene->facts, JOINED_MARK)) {
        plan_service(plan, (struct service_state){.name = "kubelet", .only_enable = true});
        return 0;
    }
    if (plan_kubelet_config(plan, KUBELET_CONFIG, kubelet_settings(scene), err))
        return -1;
    plan_kubelet_in_turn(plan, kubelet_service(scene));
    plan_node_name(scene, plan);
    plan_record(plan);
    return 0;
}

/* The same for a node that has just joined, and runs nothing yet. */
static int decide_kubelet_settings(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (scene->ahead && !facts_joined(scene->facts))
        return plan_defer(plan, "merge the inventory's settings into " KUBELET_CONFIG
                                ", which kubeadm writes");
    if (scene->ahead)
        return 0;
    if (plan_kubelet_config(plan, KUBELET_CONFIG, kubelet_settings(scene), err))
        return -1;
    plan_service(plan, kubelet_service(scene));
    plan_record(plan);
    return 0;
}

static int decide_kubelet_defaults(const struct scene *scene, struct plan *plan, struct error *err)
{
    const char *path = release_kubelet_defaults(scene->target->kubernetes_version);
    json_t *live = json_object_get(scene->objects, path), *settings = kubelet_settings(scene);
    const char *summary = "set the kubelet's settings for nodes that join later";
    if (!live)
        return plan_defer(plan, summary);

    const char *record = api_annotation(live, MERGED_ANNOTATION),
               *before = json_text(live, "data.kubelet");
    /* kubeadm stores the master's resolvConf here. Without one, it chooses on each node. */
    struct kubelet_merge merge = {path, str_or(before, ""), .record = record, .wanted = settings,
                                  .resolv_conf = RESOLV_CONF};
    const char *text = kubelet_merged(merge, err);
    if (!text)
        return -1;
    const char *new_record = json_compact(kubelet_record(settings));
    if (text == before && str_equal(record, new_record))
        return 0;
    json_t *patch = annotation_patch(MERGED_ANNOTATION, new_record);
    json_put(patch, "data.kubelet", text);
    plan_patch(plan, summary, path, patch);
    return 0;
}

const struct step step_kubelet = {
    .name = "kubelet",
    .decide = decide_kubelet,
    .needs = LIST_OF("binaries", "containerd", "docker", "cri-dockerd", "firewall", "selinux",
                     "inotify", "disks"),
    .files = LIST_OF(KUBELET_UNIT, KUBELET_DROP_IN, KUBELET_CONFIG, ORIGINAL(KUBELET_CONFIG),
                     MERGED_RECORD, KUBEADM_FLAGS),
    .paths = LIST_OF(RESOLVEDS_CONF),
    .services = LIST_OF("kubelet.service", RESOLVED_SERVICE),
};

const struct step step_kubelet_settings = {
    .name = "kubelet-settings",
    .decide = decide_kubelet_settings,
    .needs = LIST_OF("join-master", "join"),
    .files = LIST_OF(KUBELET_CONFIG, ORIGINAL(KUBELET_CONFIG), MERGED_RECORD),
    .paths = LIST_OF(RESOLVEDS_CONF),
    .services = LIST_OF(RESOLVED_SERVICE),
    .objects = LIST_OF(KUBELET_DEFAULTS, KUBELET_DEFAULTS_1_23),
};

const struct step step_kubelet_defaults = {
    .name = "kubelet-defaults",
    .applies = on_the_master,
    .decide = decide_kubelet_defaults,
    .needs = LIST_OF("control-plane"),
    .objects = LIST_OF(KUBELET_DEFAULTS, KUBELET_DEFAULTS_1_23),
};
