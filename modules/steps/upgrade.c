/* What an upgrade changes on a host, and its first and last steps there. */
#include "steps/upgrade.h"
#include "base/defaults.h"

#include "base/version.h"
#include "steps/packages.h"

static void add_upgrade(json_t *upgrades, const char *component, const char *from, const char *to)
{
    if (to)
        json_array_append(upgrades, json_pack("{s:s, s:s?, s:s}", "component", component, "from",
                                              from, "to", to));
}

json_t *upgrades_of(const struct scene *scene)
{
    const struct facts *facts = scene->facts;
    const char *behind = kubernetes_behind(scene);
    json_t *upgrades = json_array();
    add_upgrade(upgrades, "kubernetes", behind, behind ? scene->target->kubernetes_version : NULL);
    add_upgrade(upgrades, scene->target->runtime, facts_program(facts, runtime_program(scene)),
                runtime_wanted(scene));
    add_upgrade(upgrades, "toolkit", toolkit_installed(facts), toolkit_wanted(scene));
    add_upgrade(upgrades, "driver", facts->driver.installed, driver_wanted(scene));
    return upgrades;
}

bool upgrade_is_unfinished(const struct scene *scene)
{
    return api_annotation(scene->node.node, UPGRADE_MARK);
}

static int decide_survey(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (!facts_in_cluster(scene->facts) || !scene->node.node) {
        error_set(err, ERROR_CHECK, "the host has not joined the cluster");
        return fail_hint(err, "leave it out with `--limit`, and add it after the upgrade");
    }
    if (!json_array_size(upgrades_of(scene)))
        return 0;
    if (!node_is_ready(scene->node.node) && !upgrade_is_unfinished(scene)) {
        error_set(err, ERROR_CHECK, "the node is not Ready, so nothing could prove its upgrade");
        return fail_hint(err, "`gkube doctor` says why; or set `maintenance: true` on it");
    }
    plan_etcd_notes(plan);
    if (kubernetes_behind(scene))
        plan_note_untested(plan, "Kubernetes", scene->target->kubernetes_version,
                           DEFAULT_KUBERNETES_VERSION);
    plan_untested_packages(scene_without_the_old(scene), plan);
    return check_packages_upgradable(scene, err) || check_driver_upgradable(scene, err) ? -1 : 0;
}

static int decide_repositories(const struct scene *scene, struct plan *plan, struct error *err)
{
    plan->scene = scene_without_the_old(scene);
    int result = step_repositories.decide(plan->scene, plan, err);
    plan->scene = scene;
    return result;
}

static int decide_downloads(const struct scene *scene, struct plan *plan, struct error *err)
{
    if (kubernetes_behind(scene))
        plan_kubernetes_downloads(plan);
    struct plan later = {.scene = scene_without_the_old(scene)};
    if (step_runtime_packages.decide(later.scene, &later, err))
        return -1;
    for (size_t i = 0; i < later.count; i++)
        plan_download_packages(plan, later.actions[i].installs, (struct dnf_extras){0});
    return driver_wanted(scene) ? plan_driver_downloads(plan, err) : 0;
}

/* The engine cordons and drains the node first, because of the effect. */
static int decide_begin(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    plan_patch(plan, "mark the node as being upgraded", node_path(node_name(scene->host)),
               annotation_patch(UPGRADE_MARK, "true"))
        ->effects = EFFECT_DISRUPT;
    return 0;
}

static int decide_end(const struct scene *scene, struct plan *plan, struct error *err)
{
    (void)err;
    if (facts_text(scene->facts, DRIVER_RECORD) || facts_pending(scene->facts, "downloads"))
        plan_script(plan, "discard the way back", "steps/end-upgrade.sh", NULL);
    json_t *patch = annotation_patch(UPGRADE_MARK, NULL);
    bool uncordons = api_annotation(scene->node.node, CORDON_MARK);
    if (uncordons)
        json_object_update_recursive(patch, cordon_patch(NULL));
    plan_patch(plan, uncordons ? "uncordon the node" : "leave the node cordoned, as it was found",
               node_path(node_name(scene->host)), patch);
    return 0;
}

static bool replaces_packages(const struct scene *scene)
{
    return runtime_wanted(scene) || toolkit_wanted(scene) || driver_wanted(scene);
}

const struct step step_upgrade_survey = {
    .name = "upgrade",
    .decide = decide_survey,
    .files = LIST_OF(DRIVER_RECORD, ETCD_MANIFEST),
    .paths = LIST_OF("/usr/local/lib/gkube/*"),
    .reads_node = true,
};

const struct step step_upgrade_repositories = {
    .name = "upgrade-repositories",
    .applies = replaces_packages,
    .decide = decide_repositories,
};

const struct step step_upgrade_downloads = {
    .name = "upgrade-downloads",
    .decide = decide_downloads,
    .needs = LIST_OF("upgrade-repositories"),
};

const struct step step_upgrade_begin = {
    .name = "upgrade-begin",
    .decide = decide_begin,
    .reads_node = true,
};

const struct step step_upgrade_end = {
    .name = "upgrade-end",
    .decide = decide_end,
    .reads_node = true,
};
