/*
 * gkube merges its settings into a kubelet's configuration, and remembers what it merged, so that
 * a setting dropped from the inventory goes and other people's stay.
 */
#include "cluster/claims.h"
#include "components/component.h"
#include "components/gpu/plugin/plugin.h"
#include "components/kubernetes/kubelet/kubelet.h"
#include "components/shared_file.h"
#include "format/yaml.h"
#include "host/resolver.h"

static void merge_maps(json_t *config, const json_t *original, const json_t *previous,
                       const json_t *wanted)
{
    struct strlist keys = json_keys(previous), wanted_keys = json_keys(wanted);
    STRLIST_EACH(key, wanted_keys)
        strlist_add_once(&keys, key);

    STRLIST_EACH(key, keys) {
        json_t *old = json_object_get(previous, key), *new = json_object_get(wanted, key);
        json_t *live = json_object_get(config, key), *first = json_object_get(original, key);
        if (json_is_object(live) && json_is_object(new ? new : old)) {
            merge_maps(live, first, old, new);
            if (!new && !first && !json_object_size(live))
                json_object_del(config, key);
        } else if (new || first) {
            json_set_member(config, key, json_deep_copy(new ? new : first));
        } else {
            json_object_del(config, key);
        }
    }
}

/* The kubelet's default stays unwritten, as kubeadm leaves it. */
static void set_resolv_conf(json_t *config, const char *path)
{
    if (str_equal(path, RESOLV_CONF))
        json_object_del(config, "resolvConf");
    else
        json_put(config, "resolvConf", path);
}

json_t *kubelet_record(const json_t *settings)
{
    return json_pack("{s:i, s:o}", "format", RECORD_FORMAT, "settings", settings);
}

/* yaml_write() quotes values such as 0s. Lines that had no quotes get none, for a short diff. */
static const char *written_like(const json_t *config, const char *old_text)
{
    const char *quoted = yaml_write(config);
    struct strlist lines = str_lines(quoted), old_lines = str_lines(old_text);
    struct strbuf text = {0};
    STRLIST_EACH(line, lines) {
        const char *plain = str_replace(line, "\"", "");
        strbuf_addf(&text, "%s\n", strlist_has(old_lines, plain) ? plain : line);
    }
    const json_t *reread = yaml_read_map(strbuf_text(&text), "", &(struct error){0});
    return json_equal(reread, config) ? text.data : quoted;
}

const char *kubelet_merged(struct kubelet_merge merge, struct error *err)
{
    json_t *before = yaml_read_map(merge.text, merge.source, err), *config = json_deep_copy(before);
    json_t *previous = config ? json_parse(str_or(merge.record, "{}"),
                                           "gkube's record of the kubelet's settings", err)
                              : NULL;
    if (!previous) {
        error_set_hint(err, "gkube leaves it alone: correct it, and run the command again");
        return NULL;
    }
    struct error ignored = {0};
    json_t *original = merge.original ? yaml_read_map(merge.original, "", &ignored) : NULL;
    merge_maps(config, original, json_at(previous, "settings"), merge.wanted);
    if (merge.resolv_conf && !json_at(merge.wanted, "resolvConf") &&
        !has_chosen_resolv_conf(config))
        set_resolv_conf(config, merge.resolv_conf);
    if (json_equal(before, config))
        return merge.text;
    return json_equal(original, config) ? merge.original : written_like(config, merge.text);
}

static int check_resolv_conf(const struct facts *facts, const json_t *wanted, struct error *err)
{
    const char *path = json_text(wanted, "resolvConf");
    if (str_empty(path) || facts_has_path(facts, path))
        return 0;
    error_set(err, ERROR_CHECK, "%s does not exist, and no pod starts without it", path);
    return fail_hint(
        err, "create it on the host, or remove `kubernetes.kubelet.resolvConf` from the inventory");
}

int plan_kubelet_config(struct plan *plan, const char *path, const json_t *wanted,
                        struct error *err)
{
    const struct step_context *ctx = plan->ctx;
    struct kubelet_merge merge = {path, facts_text(ctx->facts, path),
                                  .record = facts_text(ctx->facts, MERGED_RECORD),
                                  .wanted = wanted};
    if (!merge.text) {
        error_set(err, ERROR_CHECK, "%s is missing", path);
        return fail_hint(err,
                         "`kubeadm upgrade node phase kubelet-config` on the host writes it again");
    }
    if (!facts_adopted(ctx->facts)) {
        merge.resolv_conf = host_resolv_conf(ctx->facts);
        /* A node that has just joined has a copy of the ConfigMap, with what was merged there. */
        const char *copied = release_kubelet_defaults(ctx->target->kubernetes_version);
        merge.record =
            str_or(merge.record, api_annotation(context_object(ctx, copied), MERGED_ANNOTATION));
    }
    /* In a cluster of gkube's own, the first file had the inventory's settings of that day. */
    if ((ctx->target->adopted || facts_adopted(ctx->facts)) &&
        !was_edited(ctx->facts, path, &merge.original))
        merge.original = merge.text;
    const char *text = kubelet_merged(merge, err);
    if (!text || (text != merge.text && check_resolv_conf(ctx->facts, wanted, err)))
        return -1;
    plan_file(plan, (struct file_change){path, text, .pending = "kubelet"});
    return 0;
}

static const char *last_report(const json_t *node)
{
    return json_text(ready_condition(node), "lastHeartbeatTime");
}

/* A Node stays Ready for a while without its kubelet, so only a new heartbeat counts. */
static bool is_back(const json_t *node, const void *before)
{
    return node_is_ready(node) && !str_equal(last_report(node), last_report(before)) &&
           (node_allocatable_gpus(node) || !node_allocatable_gpus(before));
}

void plan_kubelet_in_turn(struct plan *plan, struct service_state service)
{
    const struct step_context *ctx = plan->ctx;
    service.restart_effects = EFFECT_TAKE_TURNS;
    const struct action *restart = plan_service(plan, service);
    if (!restart || !(restart->effects & EFFECT_TAKE_TURNS) || !ctx->api_answers ||
        !node_is_ready(ctx->node.node) || !cluster_outlives_run(ctx))
        return;
    /* Until the device plugin has registered again, the kubelet rejects a GPU pod that arrives. */
    bool has_plugin = !node_uses_dra(ctx->node.node);
    bool cordons = has_plugin && amounts_total(node_allocatable(ctx->node.node)) &&
                   !node_is_cordoned(ctx->node.node) && ctx->purpose != TO_DESTROY;
    if (cordons) {
        struct action moved = plan->actions[--plan->count];
        plan_patch(plan, "cordon the node", node_path(node_name(ctx->host)),
                   cordon_patch(CORDONED_UNTIL_VERIFIED));
        APPEND(plan->actions, plan->count) = moved;
    }
    /* Meanwhile `down` is taking the device plugin away. */
    json_t *before = json_deep_copy(ctx->node.node);
    if (ctx->purpose == TO_DESTROY || !has_plugin)
        json_object_del(json_at(before, "status"), "allocatable");
    struct action *wait = plan_wait_for_node(plan, "the kubelet to report again", is_back, before);
    wait->timeout = MINUTES(6);
    wait->pod_selector = node_allocatable_gpus(before) ? PLUGIN_PODS : NULL;
    wait->hint = "`journalctl -u kubelet` on the host has more";
    if (cordons)
        plan_patch(plan, "uncordon the node", node_path(node_name(ctx->host)), cordon_patch(NULL));
}
