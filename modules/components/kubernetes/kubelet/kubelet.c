/*
 * The kubelet's unit and settings. kubeadm writes a node's configuration from a ConfigMap when it
 * joins; from then on gkube merges its settings into both.
 */
#include "components/kubernetes/kubelet/kubelet.h"

#include "components/kubernetes/control_plane/control_plane.h"
#include "components/os/firewall/firewall.h"
#include "components/os/system/system.h"
#include "components/runtime/runtime.h"
#include "components/shared_file.h"
#include "host/resolver.h"

json_t *kubelet_settings(const struct step_context *ctx)
{
    const struct kubernetes_settings *wanted = &ctx->cluster->kubernetes;
    json_t *settings = json_deep_copy(wanted->kubelet);
    if (!ctx->target->adopted && !facts_adopted(ctx->facts))
        json_put(settings, "cgroupDriver", "systemd");
    if (json_object_size(wanted->feature_gates))
        json_set(settings, "featureGates", json_deep_copy(wanted->feature_gates));
    set_cri_dockerd_gate(settings, ctx);
    return settings;
}

/* An adopted cluster may have moved the kubelet's health port, or closed it. */
struct service_state kubelet_service(const struct step_context *ctx)
{
    const char *answers = "curl -fsS --noproxy '*' http://127.0.0.1:10248/healthz";
    const char *lasts = "pid=$(systemctl show -p MainPID kubelet); sleep 5; systemctl is-active "
                        "kubelet && [ \"$(systemctl show -p MainPID kubelet)\" = \"$pid\" ]";
    bool is_foreign = ctx->target->adopted || facts_adopted(ctx->facts);
    return (struct service_state){.name = "kubelet", .health = is_foreign ? lasts : answers};
}

static void plan_record(struct plan *plan)
{
    const char *text = json_pretty(kubelet_record(kubelet_settings(plan->ctx)));
    plan_file(plan, (struct file_change){MERGED_RECORD, text, .mode = 0644});
}

#define KUBEADM_FLAGS "/var/lib/kubelet/kubeadm-flags.env"
#define FLAGS_BEGIN "KUBELET_KUBEADM_ARGS=\""

/* For a node that joined without its name among the flags. It matters from the next start on. */
static void plan_node_name(const struct step_context *ctx, struct plan *plan)
{
    const char *flags = facts_text(ctx->facts, KUBEADM_FLAGS);
    if (str_starts(flags, FLAGS_BEGIN) && !str_contains(flags, "--hostname-override"))
        plan_file(plan, (struct file_change){
                            .path = KUBEADM_FLAGS,
                            .text = str_format(FLAGS_BEGIN "--hostname-override=%s %s",
                                               node_name(ctx->host), flags + strlen(FLAGS_BEGIN))});
}

static int decide_kubelet(const struct step_context *ctx, struct plan *plan, struct error *err)
{
    if (check_gates(ctx, err))
        return -1;
    if (facts_adopted(ctx->facts))
        return plan_adopted_kubelet(plan, err);

    plan_file(plan, (struct file_change){KUBELET_UNIT, template_text("files/kubelet.service"),
                                         .mode = 0644, .pending = "kubelet", .is_unit = true});
    if (!facts_joined(ctx->facts) || !facts_has_path(ctx->facts, JOINED_MARK)) {
        plan_service(plan, (struct service_state){.name = "kubelet", .only_enable = true});
        return 0;
    }
    if (plan_kubelet_config(plan, KUBELET_CONFIG, kubelet_settings(ctx), err))
        return -1;
    plan_kubelet_in_turn(plan, kubelet_service(ctx));
    plan_node_name(ctx, plan);
    plan_record(plan);
    return 0;
}

/* The same for a node that has just joined, and runs nothing yet. */
static int decide_kubelet_settings(const struct step_context *ctx, struct plan *plan,
                                   struct error *err)
{
    if (ctx->ahead && !facts_joined(ctx->facts))
        return plan_defer(plan, "merge the inventory's settings into " KUBELET_CONFIG
                                ", which kubeadm writes");
    if (ctx->ahead)
        return 0;
    if (plan_kubelet_config(plan, KUBELET_CONFIG, kubelet_settings(ctx), err))
        return -1;
    plan_service(plan, kubelet_service(ctx));
    plan_record(plan);
    return 0;
}

static int decide_kubelet_defaults(const struct step_context *ctx, struct plan *plan,
                                   struct error *err)
{
    const char *path = release_kubelet_defaults(ctx->target->kubernetes_version);
    json_t *live = context_object(ctx, path), *settings = kubelet_settings(ctx);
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
    .if_adopted = on_any_host,
    .decide = decide_kubelet,
    .needs = STEPS(&step_binaries, &step_containerd, &step_docker, &step_cri_dockerd,
                   &step_firewall, &step_selinux, &step_inotify, &step_disks),
    .files = LIST_OF(KUBELET_UNIT, KUBELET_DROP_IN, KUBELET_CONFIG, ORIGINAL(KUBELET_CONFIG),
                     MERGED_RECORD, KUBEADM_FLAGS),
    .paths = LIST_OF(RESOLVEDS_CONF),
    .services = LIST_OF("kubelet.service", RESOLVED_SERVICE),
    .uses = STEPS(&step_kubelet_defaults),
};

const struct step step_kubelet_settings = {
    .name = "kubelet-settings",
    .decide = decide_kubelet_settings,
    .needs = STEPS(&step_join_master, &step_join),
    .files = LIST_OF(KUBELET_CONFIG, ORIGINAL(KUBELET_CONFIG), MERGED_RECORD),
    .paths = LIST_OF(RESOLVEDS_CONF),
    .services = LIST_OF(RESOLVED_SERVICE),
    .objects = LIST_OF(KUBELET_DEFAULTS, KUBELET_DEFAULTS_1_23),
};

const struct step step_kubelet_defaults = {
    .name = "kubelet-defaults",
    .applies = on_the_master,
    .decide = decide_kubelet_defaults,
    .needs = STEPS(&step_control_plane),
    .objects = LIST_OF(KUBELET_DEFAULTS, KUBELET_DEFAULTS_1_23),
};
