/* The steps of `up` are decided for a host as it was when new, and their actions say what it needs.
 */
#include "diagnosis/diagnosis.h"
#include "engine/bundle.h"
#include "inventory/url.h"
#include "steps/driver_choice.h"
#include "steps/driver_present.h"
#include "steps/packages.h"
#include "workflows/bundle.h"
#include "workflows/workflows.h"

static bool is_foreign_source(const char *path)
{
    return !str_contains(path, "/gkube-") &&
           (str_starts(path, "/etc/apt/") || str_starts(path, "/usr/share/keyrings/") ||
            str_starts(path, "/etc/yum.repos.d/"));
}

static const struct facts *as_new(const struct facts *host, const struct facts *collector)
{
    struct facts *facts = memcpy(NEW(struct facts), host, sizeof(*facts));
    facts->programs = json_object();
    facts->findings = json_object();
    facts->driver = (struct driver_facts){0};
    facts->has_headers = false;
    facts->paths = facts->unfinished_packages = (struct strlist){0};
    facts->files = NULL;
    facts->packages = NULL;
    facts->file_count = facts->package_count = facts->service_count = 0;
    for (size_t i = 0; i < host->package_count; i++)
        if (str_starts(host->packages[i].name, "linux-image-"))
            APPEND(facts->packages, facts->package_count) = host->packages[i];
    for (size_t i = 0; i < collector->file_count; i++)
        if (is_foreign_source(collector->files[i].path))
            APPEND(facts->files, facts->file_count) = collector->files[i];
    STRLIST_EACH(path, collector->paths)
        if (is_foreign_source(path))
            strlist_add(&facts->paths, path);
    return facts;
}

void needs_add_image(struct needs *needs, const char *image, const char *hosts)
{
    const char *before = json_member(needs->images, image_in_full(image));
    json_object_set(needs->images, image_in_full(image),
                    json_string(before && !str_equal(before, hosts) ? FOR_ALL_HOSTS : hosts));
}

/* In any kind of object: a Pod, a Deployment, or someone's own kind. */
static void add_images_in(struct needs *needs, const json_t *value, const char *hosts)
{
    struct strlist keys = json_keys(value);
    STRLIST_EACH(key, keys) {
        json_t *member = json_object_get(value, key);
        JSON_EACH(container, str_ends(key, "ontainers") ? member : NULL)
            if (!str_empty(json_text(container, "image")))
                needs_add_image(needs, json_text(container, "image"), hosts);
        add_images_in(needs, member, hosts);
    }
    JSON_EACH(item, value)
        add_images_in(needs, item, hosts);
}

static void add_download(struct download **list, size_t *count, const struct download *download)
{
    for (size_t i = 0; i < *count; i++)
        if (str_equal((*list)[i].url, download->url))
            return;
    APPEND(*list, *count) = *download;
}

/* These download nothing, and judge the host or cluster as it is, which made-up facts cannot show.
 * A retired master, which only names the cluster's images here, is never bare. */
static bool only_judges(const struct step *step, const struct scene *scene)
{
    return step == &step_preflight || step == &step_adoption || step == &step_data_dir ||
           step == &step_join_master ||
           (step == &step_tools && platform_is_retired(scene->platform));
}

/* A host that can get no driver from gkube may have one of its own. */
static int judge_failure(struct needs *needs, const struct step *step, const struct scene *scene,
                         const struct error *problem, struct error *err)
{
    const char *name = scene->host->name;
    if (step == &step_driver_packages &&
        !str_equal(scene->host->driver.source, DRIVER_PREINSTALLED))
        strlist_add(&needs->warnings, str_format("the bundle has no driver for %s, which must have "
                                                 "its own: %s",
                                                 name, problem->message));
    if (step == &step_driver_packages || problem->code == ERROR_BUSY)
        return 0;
    *err = *problem;
    error_prefix(err, str_format("what %s needs is not known: %s", name, step->name));
    return -1;
}

static int add_step(struct needs *needs, json_t *packages, const struct step *step,
                    const struct scene *scene, struct error *err)
{
    struct plan plan = {.scene = scene};
    struct error problem = {0};
    if ((step->applies && !step->applies(scene)) || !step->decide || only_judges(step, scene))
        return 0;
    if (step->decide(scene, &plan, &problem))
        return judge_failure(needs, step, scene, &problem, err);
    bool needs_gpus =
        strlist_has(str_words("plugin cuda gpushare-plugin dcgm-exporter"), step->name);
    for (const struct action *action = plan.actions; action < plan.actions + plan.count; action++) {
        json_array_extend(packages, json_from_strlist(action->installs));
        STRLIST_EACH(repository, action->repositories)
            strlist_add_once(&needs->disabled_repositories, repository);
        add_images_in(needs, action->object, needs_gpus ? FOR_GPU_HOSTS : FOR_ALL_HOSTS);
        if (step != &step_repositories && action->download)
            add_download(&needs->files, &needs->file_count, action->download);
        else if (action->download)
            add_download(&needs->keys, &needs->key_count, action->download);
        else if (step == &step_repositories && action->file.text)
            json_object_set(needs->repository_files, action->file.path,
                            json_string(action->file.text));
    }
    return 0;
}

/* Its version is the driver's, of which only the branch may be known. */
static int add_fabric_manager(struct needs *needs, json_t *packages, struct scene scene,
                              struct error *err)
{
    struct driver_choice choice;
    if (!on_gpu_hosts(&scene) || driver_choose(&scene, &choice, &(struct error){0}))
        return 0;
    struct facts facts = *scene.facts;
    facts.driver.installed = str_or(choice.version, str_format("%d.*", choice.branch));
    scene.facts = &facts;
    return add_step(needs, packages, &step_fabric_manager, &scene, err);
}

int needs_add_host(struct needs *needs, const struct run *run, const struct member *member,
                   const struct facts *collector, struct error *err)
{
    struct scene scene = member_scene(run, member);
    scene.facts = as_new(member->facts, collector);
    scene.node = (struct node_facts){0};
    scene.objects = json_object();
    scene.ahead = true;
    scene.wishes = &(struct wishes){.collects = true};

    json_t *packages = json_array();
    for (size_t i = 0; i < workflow_up.step_count; i++)
        if (add_step(needs, packages, workflow_up.steps[i], &scene, err))
            return -1;
    if (add_fabric_manager(needs, packages, scene, err))
        return -1;

    struct strlist first = first_images(&scene), own = node_images(&scene);
    STRLIST_EACH(image, own)
        needs_add_image(needs, image, FOR_ALL_HOSTS);
    STRLIST_EACH(image, first)
        if (!json_object_get(needs->images, image_in_full(image)))
            needs_add_image(needs, image, FOR_ALL_HOSTS);

    JSON_EACH(known, needs->package_sets)
        if (json_equal(known, packages))
            return 0;
    return json_array_append(needs->package_sets, packages);
}
