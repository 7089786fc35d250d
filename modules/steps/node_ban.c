/* A removed node's kubelet may still have its certificate, so the API is told to refuse it. */
#include "base/version.h"
#include "format/template.h"
#include "steps/steps.h"

#define BAN_NAME "gkube-removed-%s"
#define FIRST_WITH_POLICIES "1.30"
#define FIRST_WITH_WEBHOOKS "1.16"

static json_t *ban_objects(const struct scene *scene, const char *host, const char *node)
{
    const char *version = scene->target->kubernetes_version;
    /* A JSON string is a string in CEL too. */
    const char *user = json_dumps(json_string(str_format("system:node:%s", node)), JSON_ENCODE_ANY);
    json_t *values =
        json_pack("{s:s, s:s, s:s, s:s}", "name", str_format(BAN_NAME, host), "node", node,
                  "expression", str_format("request.userInfo.username != %s", user), "message",
                  str_format("this node was removed; `gkube add-node %s` brings it back", host));
    json_t *all = template_objects("manifests/removed-node.yaml", values), *objects = json_array();
    JSON_EACH(object, all) {
        bool is_webhook = json_at(object, "webhooks");
        if (version_at_least(version, FIRST_WITH_WEBHOOKS) &&
            is_webhook != version_at_least(version, FIRST_WITH_POLICIES))
            json_array_append(objects, object);
    }
    return objects;
}

void plan_node_ban(struct plan *plan)
{
    const struct host *host = plan->scene->host;
    json_t *objects = ban_objects(plan->scene, host->name, node_name(host));
    JSON_EACH(object, objects)
        plan_apply(plan, object);
    if (!json_array_size(objects))
        plan_note(plan, "Kubernetes before " FIRST_WITH_WEBHOOKS
                        " cannot refuse this node's kubelet: keep it stopped");
}

static struct strlist removed_hosts(const struct scene *scene)
{
    const char *prefix = str_format(REMOVED_KEY, "");
    struct strlist keys =
                       json_keys(json_at(json_object_get(scene->objects, CLUSTER_RECORD), "data")),
                   hosts = {0};
    STRLIST_EACH(key, keys)
        if (str_starts(key, prefix))
            strlist_add(&hosts, key + strlen(prefix));
    return hosts;
}

/* An upgrade of Kubernetes may have come in between, so every kind goes. */
void plan_ban_removal(struct plan *plan, const char *host)
{
    struct strlist removed = removed_hosts(plan->scene);
    if (host ? !strlist_has(removed, host) : !removed.count)
        return;
    const char *which = host ? str_format("/" BAN_NAME, host) : "?labelSelector=gkube/removed-node";
    for (const char *const *resource =
             LIST_OF("validatingadmissionpolicybindings", "validatingadmissionpolicies",
                     "validatingwebhookconfigurations");
         *resource; resource++)
        plan_delete(
            plan,
            str_format("delete the %s that refuse %s", *resource, str_or(host, "removed nodes")),
            str_format("/apis/admissionregistration.k8s.io/v1/%s%s", *resource, which));
}

static json_t *bans_to_compare(const struct scene *scene)
{
    struct strlist hosts = removed_hosts(scene);
    json_t *objects = json_array();
    STRLIST_EACH(host, hosts)
        if (!strlist_has(scene->wishes->readmitted, host))
            json_array_extend(objects, ban_objects(scene, host, host));
    return objects;
}

/* One that is there may name a Node that is not called as its host was. */
static int decide_removed_nodes(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    JSON_EACH(entry, scene->drift)
        if (json_at(entry, "missing"))
            plan_apply(plan, json_at(entry, "object"));
    return 0;
}

const struct step step_removed_nodes = {
    .name = "removed-nodes",
    .applies = on_the_master,
    .decide = decide_removed_nodes,
    .needs = LIST_OF("cluster"),
    .objects = LIST_OF(CLUSTER_RECORD),
    .compares = bans_to_compare,
};
