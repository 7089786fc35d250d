/* A node takes no work while it is in maintenance, nor before its GPUs have passed their checks. */
#include "checks/offer.h"
#include "steps/steps.h"

/* The precondition keeps gkube from claiming a cordon that someone has just set. */
static void plan_cordon_patch(struct plan *plan, const char *reason, const char *summary)
{
    const json_t *node = plan->scene->node.node;
    json_t *patch = cordon_patch(reason);
    if (json_text(node, "metadata.resourceVersion"))
        json_put(patch, "metadata.resourceVersion", json_text(node, "metadata.resourceVersion"));
    plan_patch(plan, summary, node_path(node_name(plan->scene->host)), patch);
}

void plan_cordon(struct plan *plan, const char *reason, const char *summary)
{
    if (!node_is_cordoned(plan->scene->node.node))
        plan_cordon_patch(plan, reason, summary);
}

static bool has_a_node(const struct scene *scene)
{
    return scene->purpose == TO_BUILD && scene->api_answers && scene->node.node;
}

static int decide_maintenance(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    const char *reason = node_cordon_reason(scene->node.node);
    if (scene->node.node && (!node_is_cordoned(scene->node.node) ||
                             (reason && !str_equal(reason, CORDONED_FOR_MAINTENANCE))))
        plan_cordon_patch(plan, CORDONED_FOR_MAINTENANCE,
                          "cordon the node, which is in maintenance");
    return 0;
}

/* The first master of a cluster that is not finished must be able to take CoreDNS. */
static bool needs_repair(const struct scene *scene)
{
    const json_t *node = scene->node.node;
    const struct facts *facts = scene->facts;
    if (!scene->api_answers || !node || !on_gpu_hosts(scene) ||
        (on_the_master(scene) && !api_annotation(node, DNS_PROOF)))
        return false;
    bool offers =
        node_is_ready(node) && (amounts_total(node_gpu_offer(node)) || has_foreign_plugin(scene));
    return !offers || !facts->driver.works || facts->driver.gpu_count < facts->card_count ||
           (facts->has_nvswitch && !facts_service(facts, FABRIC_MANAGER).active);
}

static int decide_cordon(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    if (scene->node.node)
        plan_cordon(plan, CORDONED_UNTIL_VERIFIED, "cordon the node until its GPUs have passed");
    return 0;
}

/* Only `up` and `add-node` finish what any other cordon was for. */
static int decide_uncordon(const struct scene *scene, struct plan *plan, struct error *err)
{
    const char *reason = node_cordon_reason(scene->node.node);
    if (!scene->node.node && has_cards(scene) && !on_the_master(scene))
        return plan_defer(plan, "uncordon the node once its GPUs have passed");
    if (!reason || (scene->purpose == TO_OPERATE && !str_equal(reason, CORDONED_UNTIL_VERIFIED)))
        return 0;
    if (require_network(scene, err) || require_plugin(scene, err)) {
        error_prefix(err, "the node stays cordoned");
        return -1;
    }
    plan_cordon_patch(plan, NULL, "uncordon the node");
    return 0;
}

static bool awaits_verification(const struct scene *scene)
{
    return str_equal(node_cordon_reason(scene->node.node), CORDONED_UNTIL_VERIFIED);
}

const struct step step_maintenance = {
    .name = "maintenance",
    .applies = has_a_node,
    .decide = decide_maintenance,
    .reads_node = true,
    .is_for_maintenance = true,
};

const struct step step_cordon = {
    .name = "cordon",
    .applies = needs_repair,
    .decide = decide_cordon,
    .needs = LIST_OF("preflight", "adoption"),
    .reads_node = true,
};

#define UNCORDONS                                                                                 \
    .name = STEP_UNCORDON, .decide = decide_uncordon,                                             \
    .needs = LIST_OF("gpu-count", "ready", "gpus", "cuda", "isolation-test"), .reads_node = true, \
    .objects = LIST_OF(NETWORK_RECORD)

const struct step step_uncordon = {UNCORDONS};
const struct step step_uncordon_verified = {UNCORDONS, .applies = awaits_verification,
                                            .is_check = true};
