/* Add-ons whose objects others wrote: MetalLB, and the user's own. */
#include "base/version.h"
#include "format/template.h"
#include "inventory/mirrors.h"
#include "steps/addon.h"

#define METALLB_CONTROLLER "/apis/apps/v1/namespaces/metallb-system/deployments/controller"

static bool has_balancer(const struct cluster *cluster)
{
    return cluster->addons.load_balancer;
}

static bool where_balanced(const struct scene *scene)
{
    return addon_applies(scene, "load-balancer", has_balancer(scene->cluster));
}

#define FIRST_TO_IGNORE_EXCLUSION "0.14.4"

static bool has_master_as_node(const struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->host_count; i++)
        if (cluster->hosts[i].is_master && cluster->hosts[i].is_node)
            return true;
    return false;
}

/*
 * Some node must announce each address. As upstream ships it, MetalLB skips masters, which kubeadm
 * labels as excluded from load balancers, and does not run on tainted nodes.
 */
static void fit_pod(const struct scene *scene, json_t *pod, bool is_on_every_node)
{
    /* A Deployment that tolerated everything would return to a node that is being drained. */
    const char *key = release_master_taint(scene->target->kubernetes_version);
    json_append_under(pod, "tolerations",
                      json_pack("{s:s*, s:s, s:s}", "key", is_on_every_node ? NULL : key,
                                "operator", "Exists", "effect", "NoSchedule"));
    JSON_EACH(container, json_at(pod, "containers")) {
        const char *image = str_or(json_text(container, "image"), "");
        const char *version = version_find(strrchr(image, ':'));
        bool knows_flag = !version || version_at_least(version, FIRST_TO_IGNORE_EXCLUSION);
        json_put(container, "image", mirror_image(scene->cluster, image));
        if (str_equal(json_text(container, "name"), "speaker") && knows_flag &&
            has_master_as_node(scene->cluster))
            json_append_under(container, "args", json_string("--ignore-exclude-lb"));
    }
}

static json_t *metallb_objects(const struct scene *scene)
{
    json_t *objects = json_deep_copy(scene->target->inputs.load_balancer);
    JSON_EACH(object, objects)
        if (json_at(object, "spec.template.spec"))
            fit_pod(scene, json_at(object, "spec.template.spec"),
                    str_equal(json_text(object, "kind"), "DaemonSet"));
    json_t *addresses = json_from_strlist(scene->cluster->addons.load_balancer->addresses);
    json_array_extend(objects, template_objects("manifests/address-pool.yaml",
                                                json_pack("{s:o}", "addresses", addresses)));
    return objects;
}

/* The controller's webhook must judge the pool, so the wait goes before that. */
static void wait_before_pool(struct plan *plan)
{
    size_t place = 0;
    while (place < plan->count &&
           !str_equal(json_text(plan->actions[place].object, "kind"), "IPAddressPool"))
        place++;
    if (place == plan->count)
        return;
    struct action wait = *plan_wait(plan, ACTION_WAIT_FOR_POD, "MetalLB's controller");
    wait.suspects = "app=metallb,component=controller";
    wait.anywhere = true;
    memmove(&plan->actions[place + 1], &plan->actions[place],
            (plan->count - 1 - place) * sizeof(wait));
    plan->actions[place] = wait;
}

static int decide_balancer(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (!has_balancer(scene->cluster)) {
        plan_foreign_addon(plan, "load-balancer", NULL);
        return 0;
    }
    json_t *controller = json_object_get(scene->objects, METALLB_CONTROLLER);
    if (controller && !api_annotation(controller, OWNER_MARK)) {
        error_set(err, ERROR_UNSUPPORTED, "the cluster has a MetalLB that gkube did not install");
        return fail_hint(err, "leave `load_balancer` out, and give that one the addresses");
    }
    plan_foreign_addon(plan, "load-balancer", metallb_objects(scene));
    wait_before_pool(plan);
    return 0;
}

static bool with_manifests(const struct scene *scene)
{
    return addon_applies(scene, "manifests", scene->cluster->addons.manifest_count);
}

static int decide_manifests(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    plan_foreign_addon(plan, "manifests", scene->target->inputs.manifests);
    return 0;
}

static json_t *balancer_to_compare(const struct scene *scene)
{
    return has_balancer(scene->cluster)
               ? addon_to_compare(scene, "load-balancer", metallb_objects(scene))
               : NULL;
}

static json_t *manifests_to_compare(const struct scene *scene)
{
    return addon_to_compare(scene, "manifests", scene->target->inputs.manifests);
}

const struct step step_load_balancer = {
    .name = "load-balancer",
    .applies = where_balanced,
    .decide = decide_balancer,
    .needs = LIST_OF("cluster"),
    .follows = STEP_UNCORDON,
    .compares = balancer_to_compare,
    .objects = LIST_OF(CLUSTER_RECORD, METALLB_CONTROLLER),
    .has_objects_in = has_balancer,
};

/* After the GPUs' proofs, which its pods might leave no room for. */
const struct step step_manifests = {
    .name = "manifests",
    .applies = with_manifests,
    .decide = decide_manifests,
    .needs = LIST_OF("cluster", "load-balancer", "jupyter"),
    .follows = STEP_UNCORDON,
    .compares = manifests_to_compare,
    .objects = LIST_OF(CLUSTER_RECORD),
};
